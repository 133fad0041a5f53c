//! Verification (JVMS 4.10): by type checking, or for old class files by type inference.
//!
//! Both drive the same rules for each instruction, in `step`. Classes are loaded only to decide an assignment that
//! names can't, and in HotSpot's order, since a program can see which are asked for.

mod checking;
mod frame;
mod inference;
mod members;
mod stack_map;
mod step;
mod types;

use crate::bytecode::{CodeError, opcode};
use crate::{ClassFile, Code, Method, access};
use frame::Frame;
use types::{Type, Types};

/// The loaded classes, as the defining loader of the class under verification sees them.
pub trait Hierarchy {
    type Class: Copy + PartialEq;

    /// The class under verification.
    fn current(&self) -> Self::Class;
    /// Loads a class. On `None` verification stops with [`Failure::Loading`].
    fn load(&self, name: &[u8]) -> Option<Self::Class>;
    fn name(&self, class: Self::Class) -> &[u8];
    fn superclass(&self, class: Self::Class) -> Option<Self::Class>;
    fn is_interface(&self, class: Self::Class) -> bool;
    /// Whether the member that `class` declares or inherits is protected, and of another run-time package than the
    /// class under verification.
    fn is_protected_elsewhere(&self, class: Self::Class, name: &[u8], descriptor: &[u8]) -> bool;
}

/// Why a class did not verify.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The message of a `VerifyError`.
    #[error("{0}")]
    Rejected(String),
    /// The message of a `ClassFormatError`.
    #[error("{0}")]
    Format(String),
    /// [`Hierarchy::load`] failed.
    #[error("a class could not be loaded")]
    Loading,
}

/// Verifies a class that has passed [`ClassFile::check`].
pub fn verify<'a>(class: &'a ClassFile<'a>, hierarchy: &'a impl Hierarchy) -> Result<(), Failure> {
    let types = &mut Types::new(class, hierarchy);
    match class.version.major {
        ..50 => verify_methods(types, Mode::Inference),
        // JVMS 4.10 lets version 50 fall back, for tools that rewrote code and not its stack maps.
        50 => verify_methods(types, Mode::Checking).or_else(|failure| match failure {
            Failure::Loading => Err(failure),
            _ => verify_methods(types, Mode::Inference),
        }),
        _ => verify_methods(types, Mode::Checking),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Checking,
    Inference,
}

fn verify_methods<H: Hierarchy>(types: &mut Types<'_, H>, mode: Mode) -> Result<(), Failure> {
    let class = types.class;
    let (mut frame, mut maps) = (Frame::default(), stack_map::StackMaps::default());
    for method in &class.methods {
        let Some(code) = &method.code else { continue };
        let mut verifier = Verifier { types, method, code, mode, frame: &mut frame, result: None, bci: 0 };
        let outcome = match mode {
            Mode::Checking => verifier.check_types(&mut maps),
            Mode::Inference => verifier.infer_types(),
        };
        outcome.map_err(|fault| verifier.describe(*fault))?;
    }
    Ok(())
}

/// A failure within a method.
enum Fault {
    Rejected { what: &'static str, reason: Option<String> },
    Format(&'static str),
    Loading,
}

type Verdict<T = ()> = Result<T, Box<Fault>>;

#[cold]
fn reject<T>(what: &'static str) -> Verdict<T> {
    Err(Box::new(Fault::Rejected { what, reason: None }))
}

#[cold]
fn reject_because<T>(what: &'static str, reason: String) -> Verdict<T> {
    Err(Box::new(Fault::Rejected { what, reason: Some(reason) }))
}

#[inline]
fn require(condition: bool, what: &'static str) -> Verdict {
    if condition { Ok(()) } else { reject(what) }
}

impl From<CodeError> for Box<Fault> {
    fn from(error: CodeError) -> Box<Fault> {
        Box::new(Fault::Rejected { what: error.reason, reason: None })
    }
}

/// How many types the frames of one method may hold in all, which bounds the memory that hostile code can demand.
const TYPE_BUDGET: usize = 1 << 24;
const TOO_COMPLEX: &str = "Method is too complex to verify";

/// The verification of one method.
struct Verifier<'v, 'a, H: Hierarchy> {
    types: &'v mut Types<'a, H>,
    method: &'a Method<'a>,
    code: &'a Code<'a>,
    mode: Mode,
    /// The state before the instruction at `bci`.
    frame: &'v mut Frame,
    /// What the method returns.
    result: Option<Type>,
    bci: u32,
}

impl<H: Hierarchy> Verifier<'_, '_, H> {
    fn is_constructor(&self) -> bool {
        self.types.class.utf8(self.method.name) == b"<init>"
    }

    /// Makes the frame on entry, and gives the number of locals that the arguments fill.
    fn enter(&mut self) -> usize {
        let signature = self.types.signature(self.method.descriptor);
        self.result = signature.result;
        let constructs = self.is_constructor() && Type::CURRENT != self.types.object;
        let frame = &mut *self.frame;
        frame.stack.clear();
        frame.locals.clear();
        frame.constructing = constructs;
        if self.method.access & access::STATIC == 0 {
            frame.locals.push(if constructs { Type::UNINITIALIZED_THIS } else { Type::CURRENT });
        }
        for parameter in signature.parameters() {
            self.types.parameter(parameter).push_onto(&mut frame.locals);
        }
        let arguments = frame.locals.len();
        frame.locals.resize(self.code.max_locals.into(), Type::TOP);
        arguments
    }

    /// The class that each handler catches.
    fn caught_types(&mut self) -> Verdict<Vec<Type>> {
        let code = self.code;
        let caught = code.handlers.iter().map(|handler| {
            self.bci = handler.handler.into();
            let throwable = self.types.named(b"java/lang/Throwable");
            let caught = if handler.catch_type == 0 { throwable } else { self.types.of_class(handler.catch_type)? };
            let fits = self.types.is_assignable(caught, throwable)?;
            require(fits, "Catch type is not a subclass of Throwable in exception handler").map(|()| caught)
        });
        caught.collect()
    }

    #[cold]
    fn describe(&self, fault: Fault) -> Failure {
        let class = self.types.class;
        let [owner, name, descriptor] =
            [class.name(), class.utf8(self.method.name), class.utf8(self.method.descriptor)]
                .map(String::from_utf8_lossy);
        let bci = self.bci;
        match fault {
            Fault::Loading => Failure::Loading,
            Fault::Format(what) => Failure::Format(format!("{what} in method {owner}.{name}{descriptor}")),
            Fault::Rejected { what, reason } => {
                let instruction = self.code.bytes.get(bci as usize).and_then(|&op| opcode::name(op));
                let instruction = instruction.as_deref().unwrap_or("<invalid>");
                let location = format!("{owner}.{name}{descriptor} @{bci}: {instruction}");
                let reason = reason.map_or(String::new(), |reason| format!("  Reason:\n    {reason}\n"));
                Failure::Rejected(format!("{what}\nException Details:\n  Location:\n    {location}\n{reason}"))
            }
        }
    }
}
