//! Archive and training-record files: write, validate, map.
