//! Class files, descriptors, bytecode and the module image.
