//! Bytecode and profile in; machine code and its tables out.
