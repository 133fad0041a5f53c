//! Walking compiled frames by their frame pointers: for stack traces, for the collector and for exceptions.

use std::ops::ControlFlow;

use carafe_heap::Ref;
use carafe_heap::map::CODE;
use carafe_jit::tables::{Catch, Hint, Site};

use super::space::{self, Code};
use super::{arch, listing};
use crate::meta::{Class, Method, P};
use crate::runtime::frames::{Frame, FrameKind, JavaFrame};
use crate::runtime::{Result, fatal};
use crate::thread::Thread;

/// Marks a return address that is really that of a faulting instruction.
pub const FAULT: usize = 1 << 63;

/// By a hash of a return address, where its code and its site were found.
static HINTS: [[Hint; 2]; 1024] = [const { [Hint::new(), Hint::new()] }; 1024];

/// What a frame pointer points at.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    pub fp: usize,
    pub pc: usize,
}

impl Link {
    fn at(fp: usize) -> Link {
        // SAFETY: compiled code, its stubs and `arch::enter` all keep frame pointers, and the frames are alive.
        unsafe { (fp as *const Link).read() }
    }
}

/// A frame of compiled code.
pub struct Activation {
    pub fp: usize,
    pub code: Code,
    pub site: Site<'static>,
}

/// The compiled frames above a stub's, newest first. Once it is done, its link leads into `arch::enter`.
pub struct Activations(Link);

impl Activations {
    pub fn above(fp: usize) -> Activations {
        Activations(Link::at(fp))
    }
}

impl Iterator for Activations {
    type Item = Activation;

    #[inline]
    fn next(&mut self) -> Option<Activation> {
        loop {
            let (fp, pc, is_fault) = (self.0.fp, self.0.pc & !FAULT, self.0.pc & FAULT != 0);
            if !CODE.contains(pc) {
                return None;
            }
            self.0 = Link::at(fp);
            // A call may be the last instruction of its code.
            let [code_hint, site_hint] = &HINTS[(pc ^ pc >> 9) % HINTS.len()];
            if let Some(code) = space::find(pc - usize::from(!is_fault), code_hint) {
                let site = code.tables().site(pc as u32 - code.start, is_fault, site_hint);
                return Some(Activation { fp, code, site: site.unwrap_or_else(|| lost(code, pc)) });
            }
        }
    }
}

#[cold]
fn lost(code: Code, pc: usize) -> ! {
    let (name, first) = (listing::name_of(code.method()), pc.saturating_sub(48).max(code.start as usize));
    // SAFETY: the bytes are code, which is followed by its tables.
    let bytes = unsafe { std::slice::from_raw_parts(first as *const u8, pc + 8 - first) };
    fatal(format_args!("the compiled code of {name} has failed at {pc:#x}; from {first:#x} it is {bytes:02x?}"))
}

/// Visits the activations between an exit record and the record before it.
pub fn walk_frames(exit: &Frame, visit: &mut dyn FnMut(JavaFrame) -> ControlFlow<()>) -> ControlFlow<()> {
    let sites = Activations::above(exit.pc).map(|activation| activation.site).filter(|site| !site.is_exit());
    let frames = sites.flat_map(Site::frames).map(|(method, bci)| JavaFrame { method: P::<Method>::at(method.0), bci });
    // A native's compiled form calls the native, which has a record of its own.
    frames.filter(|frame| frame.method.runs_bytecode()).try_for_each(visit)
}

/// The classes that the code of the frames between an exit record and the record before it needs to stay loaded.
pub fn classes_in_use(exit: &Frame) -> impl Iterator<Item = P<Class>> {
    Activations::above(exit.pc).flat_map(|activation| activation.code.classes()).copied()
}

/// Visits the references in the frames between an exit record and the record before it.
pub fn visit_roots(exit: &mut Frame, visit: &mut dyn FnMut(*mut Ref)) {
    for Activation { fp, site, .. } in Activations::above(exit.pc) {
        site.references(|offset| {
            // SAFETY: the tables name slots of the frame, whose thread is stopped.
            let slot = unsafe { &mut *((fp - offset) as *mut usize) };
            let mut object = Ref::from_address(*slot);
            visit(&raw mut object);
            *slot = object.address();
        });
    }
}

/// Does `work` for the stub whose frame pointer is `fp`. If that throws, control goes to the handler, and does not come
/// back unless the calling code tests for the exception itself.
#[inline(always)]
pub fn serve(thread: &mut Thread, fp: usize, work: impl FnOnce(&mut Thread) -> Result<u64>) -> u64 {
    let mut record = Frame { previous: thread.frame, pc: fp, kind: FrameKind::Exit, method: None, locked: Ref::NULL };
    thread.frame = &raw mut record;
    let outcome = work(thread);
    thread.frame = record.previous;
    outcome.unwrap_or_else(|_| unwind(thread, fp))
}

#[cold]
fn unwind(thread: &mut Thread, fp: usize) -> u64 {
    let mut activations = Activations::above(fp);
    for Activation { fp, code, site } in &mut activations {
        match site.catch() {
            Catch::No => {}
            Catch::Tested => return 0,
            Catch::At(offset) => {
                let (sp, exception) = (fp - code.tables().frame_size() as usize, std::mem::take(&mut thread.exception));
                // SAFETY: the handler expects no register to have been kept, and newer frames hold nothing to drop.
                unsafe { arch::land(thread, fp, sp, (code.start + offset) as usize, exception.address()) }
            }
        }
    }
    let Link { fp, pc } = activations.0;
    // SAFETY: the link leads into `enter`, whose saved registers lie within this distance of its frame pointer.
    unsafe { arch::land(thread, fp, fp - 48, pc, 0) }
}
