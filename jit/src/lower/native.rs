//! Wrappers that take a Java call to a C function, outside the VM.
//!
//! A wrapper links frame records of its own and no table describes its frame, so it leaves by a tail call whenever the
//! VM has to throw or to make the call itself.

use carafe_classfile::Kind;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{AtomicRmwOp, Block, Function, InstBuilder, StackSlotData, StackSlotKind, Value};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::emit::{Emitter, TRUSTED, signature};
use super::machine_type;
use crate::arch::IS_STRONGLY_ORDERED;
use crate::ir::Ty;
use crate::runtime::{Helper, Layout, REGISTER_ARGUMENTS, Routine, Stub};
use crate::{CFunction, NativeCall};

pub fn wrapper(
    layout: &'static Layout,
    call: &NativeCall,
    function: &mut Function,
    scratch: &mut FunctionBuilderContext,
    config: TargetFrontendConfig,
) {
    let mut e = Emitter::new(FunctionBuilder::new(function, scratch), layout);
    let parameters = e.begin(signature(CallConv::Tail, &[I64; 1 + REGISTER_ARGUMENTS], Some(I64)));
    let passed = |index: usize| match parameters.get(index + 1) {
        Some(&parameter) => parameter,
        None => e.thread_field(I64, layout.thread.arguments + index as i32 * 8),
    };
    let mut arguments: Vec<_> = call.arguments.iter().copied().zip((0..call.arguments.len()).map(passed)).collect();
    let [declined, thrown] = [e.cold_block(), e.cold_block()];
    let callee = e.find_function(call, &mut arguments, declined);

    let (thread, previous) = (e.thread(), e.thread_field(I64, layout.thread.frame));
    let [handles, floor] = [layout.thread.handles, layout.thread.handle_floor].map(|at| e.thread_field(I64, at));
    e.store(handles, thread, layout.thread.handle_floor);
    let arguments = e.link_records(call, previous, &arguments);
    let result = e.call_outside(call, callee, &arguments);

    let thread = e.thread();
    e.store(previous, thread, layout.thread.frame);
    e.store(handles, thread, layout.thread.handles);
    e.store(floor, thread, layout.thread.handle_floor);
    let exception = e.thread_field(I32, layout.thread.exception);
    e.leave_if(exception, true, thrown);
    let result = e.java_result(call.result, result);
    e.ins().return_(&[result]);

    for (block, helper, arguments) in [(declined, Helper::Interpret, &parameters[..]), (thrown, Helper::Unwind, &[])] {
        e.enter(block);
        let signature = e.signature_for(CallConv::Tail, arguments, Some(I64));
        let stub = e.import(Stub::Call(helper), signature);
        e.ins().return_call(stub, arguments);
    }
    e.builder.seal_all_blocks();
    e.builder.finalize(config);
}

impl Emitter<'_> {
    /// The address of the C function, or a jump to `declined`. Only that function's own `arguments` are left.
    fn find_function(&mut self, call: &NativeCall, arguments: &mut Vec<(Kind, Value)>, declined: Block) -> Value {
        match call.function {
            CFunction::Jni { cell, .. } => {
                let cell = self.long(cell);
                let function = self.load(I64, cell, 0);
                self.leave_if(function, false, declined);
                function
            }
            CFunction::Foreign { downcall } => {
                let (_, entry_point) = arguments.pop().expect("the entry point comes last");
                let downcall = self.load(I64, entry_point, downcall);
                let is_plain = self.load(I8, downcall, 0);
                self.leave_if(is_plain, false, declined);
                arguments.remove(0).1
            }
        }
    }

    /// Links the record of an exit from compiled code and, for JNI, that of the native, whose slots are its first local
    /// references. Gives the arguments as C takes them.
    fn link_records(&mut self, call: &NativeCall, previous: Value, arguments: &[(Kind, Value)]) -> Vec<Value> {
        let layout = self.layout.frame;
        let slots: u32 = arguments.iter().map(|argument| u32::from(argument.0.slots())).sum();
        let memory = StackSlotData::new(StackSlotKind::ExplicitSlot, layout.size as u32 * 2 + slots * 8, 3);
        let memory = self.builder.create_sized_stack_slot(memory);
        let [exit, native] = [0, layout.size].map(|offset| self.ins().stack_addr(I64, memory, offset));
        let link = |e: &mut Self, record: Value, previous: Value, kind: u32, method: u32| {
            let (kind, method) = (e.int(kind), e.int(method));
            e.store(previous, record, layout.previous);
            e.store(kind, record, layout.kind);
            e.store(method, record, layout.method);
            record
        };
        let (mut newest, mut passed) = (link(self, exit, previous, layout.exit_kind, 0), Vec::new());
        let frame = self.ins().get_frame_pointer(I64);
        self.store(frame, exit, layout.pc);
        if let CFunction::Jni { mirror, .. } = call.function {
            newest = link(self, native, exit, layout.native_kind, call.method.0);
            passed.push(self.thread_field(I64, self.layout.thread.carrier));
            let root = mirror.map(|root| self.long(root));
            let class = root.map(|root| self.load(I32, root, 0)).unwrap_or_else(|| self.int(0));
            self.store(class, native, layout.object);
            passed.extend(mirror.map(|_| self.ins().iadd_imm_s(native, i64::from(layout.object))));
        }
        let mut offset = layout.size;
        for &(kind, bits) in arguments {
            let ty = machine_type(Ty::of(kind)).expect("an argument has a type");
            let bits = if ty.bits() == 32 { self.ins().ireduce(I32, bits) } else { bits };
            passed.push(if kind == Kind::Reference {
                let (reference, slot) = (self.compress(bits), self.ins().iadd_imm_s(native, i64::from(offset)));
                self.store(reference, native, offset);
                self.ins().select(bits, slot, bits)
            } else {
                self.recast(bits, ty)
            });
            offset += i32::from(kind.slots()) * 8;
        }
        let thread = self.thread();
        self.store(newest, thread, self.layout.thread.frame);
        passed
    }

    /// Calls `function` with the thread pinned to its carrier, which counts as stopped meanwhile.
    fn call_outside(&mut self, call: &NativeCall, function: Value, arguments: &[Value]) -> Option<Value> {
        let (layout, thread) = (self.layout.thread, self.thread());
        let running = |e: &mut Self| {
            let carrier = e.thread_field(I64, layout.carrier);
            e.ins().iadd_imm_s(carrier, i64::from(layout.carrier_running))
        };
        self.bump(thread, layout.pins, 1);
        let (no, flag) = (self.ins().iconst(I8, 0), running(self));
        if IS_STRONGLY_ORDERED {
            self.store(no, flag, 0)
        } else {
            _ = self.ins().atomic_store(TRUSTED, no, flag)
        }

        let signature = self.signature_for(CallConv::SystemV, arguments, machine_type(Ty::of(call.result)));
        let instruction = self.ins().call_indirect(signature, function, arguments);

        let (yes, flag, stopping) = (self.ins().iconst(I8, 1), running(self), self.long(call.stopping as i64));
        self.ins().atomic_rmw(I8, TRUSTED, AtomicRmwOp::Xchg, flag, yes);
        let (is_stopping, wait, done) =
            (self.ins().atomic_load(I32, TRUSTED, stopping), self.cold_block(), self.block());
        self.branch(is_stopping, wait, done);
        self.enter(wait);
        let thread = self.thread();
        self.call_routine(Routine::EnterVm, &[thread], None);
        self.jump(done, &[]);
        self.enter(done);
        let thread = self.thread();
        self.bump(thread, layout.pins, -1);
        self.result(instruction)
    }

    /// What C has returned, as a Java method returns it.
    fn java_result(&mut self, kind: Kind, result: Option<Value>) -> Value {
        let Some(result) = result else { return self.long(0) };
        let word = match kind {
            Kind::Reference => {
                let (done, object) = self.block_with(I64);
                let present = self.block();
                self.ins().brif(result, present, &[], done, &[result.into()]);
                self.enter(present);
                let slot = self.ins().band_imm_s(result, !CFunction::TAG as i64);
                let found = self.reference(slot, 0);
                self.jump(done, &[found]);
                self.enter(done);
                return object;
            }
            Kind::Boolean => {
                let byte = self.ins().ireduce(I8, result);
                self.ins().icmp_imm_u(IntCC::NotEqual, byte, 0)
            }
            Kind::Byte => self.ins().ireduce(I8, result),
            Kind::Char | Kind::Short => self.ins().ireduce(I16, result),
            _ => self.recast(result, self.type_of(result).as_int()),
        };
        match kind {
            Kind::Long | Kind::Double => word,
            Kind::Byte | Kind::Short => self.ins().sextend(I64, word),
            _ => self.ins().uextend(I64, word),
        }
    }
}
