//! Stand-ins for objects, classes and exceptions.

use std::sync::Mutex;

use shuttle::sync::atomic::AtomicU32;

pub type Visit<'a> = dyn FnMut(&mut [Ref]) + 'a;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ref(pub u32);

/// The status word of the one object that there is.
static STATUS: Mutex<Option<&'static AtomicU32>> = Mutex::new(None);

impl Ref {
    pub const NULL: Ref = Ref(0);

    pub fn new() -> Ref {
        *STATUS.lock().unwrap() = Some(Box::leak(Box::default()));
        Ref(1)
    }

    pub fn status(self) -> &'static AtomicU32 {
        STATUS.lock().unwrap().unwrap()
    }
}

pub mod object {
    pub mod status {
        pub const THIN: u32 = 1;
        pub const INFLATED: u32 = 2;
    }
}

pub mod runtime {
    #[derive(Debug)]
    pub struct Thrown;

    pub type Result<T = ()> = std::result::Result<T, Thrown>;

    #[derive(Clone, Copy)]
    pub struct Local(pub super::Ref);

    impl Local {
        pub fn get(self) -> super::Ref {
            self.0
        }
    }
}

pub mod meta {
    use shuttle::sync::atomic::AtomicUsize;
    use shuttle::sync::atomic::Ordering::SeqCst;

    pub type P<T> = &'static T;

    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
    pub enum InitState {
        Linked,
        Initializing,
        Initialized,
    }

    pub struct Class(AtomicUsize);

    impl PartialEq for Class {
        fn eq(&self, other: &Class) -> bool {
            std::ptr::eq(self, other)
        }
    }

    impl Class {
        pub fn linked() -> P<Class> {
            Box::leak(Box::new(Class(AtomicUsize::new(InitState::Linked as usize))))
        }

        pub fn init_state(&self) -> InitState {
            [InitState::Linked, InitState::Initializing, InitState::Initialized][self.0.load(SeqCst)]
        }

        pub fn set_init_state(&self, state: InitState) {
            self.0.store(state as usize, SeqCst);
        }
    }
}

#[macro_export]
macro_rules! raise {
    ($thread:expr, $($text:literal),+) => {{
        let _ = $thread;
        $crate::runtime::Thrown
    }};
}

#[macro_export]
macro_rules! throw {
    ($($arguments:tt)+) => { return Err($crate::raise!($($arguments)+)) };
}

#[macro_export]
macro_rules! log {
    ($tag:ident, $($message:tt)+) => { _ = format_args!($($message)+) };
}
