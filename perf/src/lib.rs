//! Names for generated code in `perf`.
