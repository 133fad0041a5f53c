//! What is fixed for the life of the process: the options and the JDK.

use std::sync::OnceLock;

use crate::options::{Jdk, Options};

/// The process's configuration.
pub struct Vm {
    pub options: Options,
    pub jdk: Jdk,
}

static VM: OnceLock<Vm> = OnceLock::new();

impl Vm {
    /// Fixes the configuration. Only the first call has an effect.
    pub fn install(self) -> &'static Vm {
        VM.get_or_init(|| self)
    }
}

/// The process's configuration.
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the configuration is installed before the VM starts")
}

/// The VM, unless the command line is still being read.
pub fn installed() -> Option<&'static Vm> {
    VM.get()
}
