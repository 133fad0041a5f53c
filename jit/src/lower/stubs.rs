//! The stubs, in Cranelift IR so that they serve every processor.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{AtomicRmwOp, Block, Function, InstBuilder, Value};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::allocation::Contents;
use super::emit::{Emitter, TRUSTED, convention, signature};
use crate::profile::{NULLS, OTHER_TYPES, TYPE_ROWS};
use crate::runtime::{Fast, Helper, Layout, ObjectLayout, REGISTER_ARGUMENTS, Routine, Stub};

pub fn stub(
    layout: &'static Layout,
    stub: Stub,
    function: &mut Function,
    scratch: &mut FunctionBuilderContext,
    config: TargetFrontendConfig,
) {
    let mut e = Emitter::new(FunctionBuilder::new(function, scratch), layout);
    let is_java_call = matches!(stub, Stub::Call(Helper::Interpret | Helper::Enter) | Stub::Fast(Fast::Interface));
    let params = vec![I64; if is_java_call { 1 + REGISTER_ARGUMENTS } else { 2 }];
    let args = e.begin(signature(convention(stub), &params, (convention(stub) == CallConv::Tail).then_some(I64)));
    let (a, b) = (args[0], args[1]);
    match stub {
        Stub::Call(helper) | Stub::Preserving(helper) => {
            let (thread, frame) = (e.thread(), e.ins().get_frame_pointer(I64));
            for (index, &arg) in args[1..].iter().enumerate().filter(|_| is_java_call) {
                e.store(arg, thread, layout.thread.arguments + index as i32 * 8);
            }
            let result = e.call_function(helper as usize, &[thread, frame, a, b], Some(I64));
            if let Stub::Call(_) = stub { _ = e.ins().return_(result.as_slice()) } else { e.answer(result) }
        }
        Stub::Fast(Fast::New) => e.new_object(a, None),
        Stub::Fast(Fast::NewArray) => e.new_object(a, Some(b)),
        Stub::Fast(Fast::Interface) => e.call_interface(&args),
        Stub::Fast(Fast::Initialize) => e.unless(Stub::Preserving(Helper::Initialize), &[a], |e, slow| {
            let state = e.pointer(a, layout.class.state);
            let state = e.ins().atomic_load(I8, TRUSTED, state);
            let is_ready =
                e.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, state, i64::from(layout.class.initialized));
            e.leave_if(is_ready, false, slow);
        }),
        Stub::Fast(Fast::FieldBarrier) => {
            let offset = e.long(0);
            e.call_stub(Stub::Fast(Fast::Remember), &[a, offset], None);
            e.answer(None);
        }
        Stub::Fast(Fast::Barrier) => e.unless(Stub::Fast(Fast::Remember), &[a, b], |e, slow| e.test_card(a, b, slow)),
        Stub::Fast(Fast::Remember) => {
            let thread = e.thread();
            e.call_routine(Routine::Barrier, &[thread, a, b], None);
            e.answer(None);
        }
        Stub::Fast(Fast::Wake) => {
            e.call_routine(Routine::Wake, &[a], None);
            e.answer(None);
        }
        Stub::Fast(Fast::Subtype) => e.subtype(a, b),
        Stub::Fast(Fast::Storable) => {
            let (class, array_class) = (e.pointer(b, 0), e.pointer(a, 0));
            let component = e.pointer(array_class, layout.class.component);
            e.subtype(class, component);
        }
        Stub::Fast(Fast::DistantSubtype) => {
            let result = e.call_routine(Routine::IsSubtype, &[a, b], Some(I32));
            e.answer(result);
        }
        Stub::Fast(Fast::ProfileType) => e.profile_type(a, b),
        Stub::Fast(Fast::Lock) => e.unless(Stub::Preserving(Helper::Lock), &[a], |e, slow| e.lock(a, slow)),
        Stub::Fast(Fast::Unlock) => e.unless(Stub::Preserving(Helper::Unlock), &[a], |e, slow| e.unlock(a, slow)),
    }
    e.builder.seal_all_blocks();
    e.builder.finalize(config);
}

impl Emitter<'_> {
    /// Returns from a stub that preserves every register.
    fn answer(&mut self, result: Option<Value>) {
        if let Some(result) = result {
            let thread = self.thread();
            self.store(result, thread, self.layout.thread.result);
        }
        self.ins().return_(&[]);
    }

    /// Calls `stub` unless `fast` gets by without the block that it is given.
    fn unless(&mut self, stub: Stub, args: &[Value], fast: impl FnOnce(&mut Self, Block)) {
        let slow = self.cold_block();
        fast(self, slow);
        self.answer(None);
        self.enter(slow);
        self.call_stub(stub, args, None);
        self.answer(None);
    }

    fn new_object(&mut self, class: Value, length: Option<Value>) {
        let (slow, mut size) = (self.cold_block(), self.pointer(class, self.layout.class.size));
        let count = length.map(|length| self.ins().ireduce(I32, length));
        if let Some(count) = count {
            let shift = self.load(I8, class, self.layout.class.element_shift);
            size = self.array_size(size, count, shift, slow);
        }
        let object = self.allocate(class, Contents::Sized(size), count, slow);
        self.ins().return_(&[object]);
        self.enter(slow);
        let helper = if length.is_some() { Helper::NewArray } else { Helper::New };
        let object = self.call_stub(Stub::Call(helper), &[&[class], length.as_slice()].concat(), Some(I64));
        self.ins().return_(object.as_slice());
    }

    /// The entry slot of what `receiver` runs for a method of an interface, or a jump to `missing`.
    pub(super) fn interface_slot(
        &mut self,
        receiver: Value,
        [interface, hash, method]: [Value; 3],
        missing: Block,
    ) -> Value {
        let class = self.pointer(receiver, 0);
        let cell = self.probe(class, interface, hash, missing);
        let indices = self.pointer(cell, 4);
        let place = self.element_address(indices, method, 1);
        let index = self.ins().uload16(I64, TRUSTED, place, 0);
        let place = self.element_address(class, index, 2);
        self.pointer(place, self.layout.class.vtable)
    }

    fn call_interface(&mut self, args: &[Value]) {
        let (missing, interface) = (self.cold_block(), self.ins().ireduce(I32, args[0]));
        let (interface, method) = (self.ins().uextend(I64, interface), self.ins().ushr_imm_u(args[0], 32));
        let hash = self.pointer(interface, self.layout.class.interface_hash);
        let slot = self.interface_slot(args[1], [interface, hash, method], missing);
        let entry = self.pointer(slot, self.layout.slot_entry);
        let passed = [&[slot], &args[1..]].concat();
        let signature = self.signature_for(CallConv::Tail, &passed, Some(I64));
        self.ins().return_call_indirect(signature, entry, &passed);
        self.enter(missing);
        self.call_stub(Stub::Call(Helper::ThrowIncompatible), &[args[1], interface], None);
        self.unreachable();
    }

    pub(super) fn element_address(&mut self, base: Value, index: Value, shift: u32) -> Value {
        let offset = if shift == 0 { index } else { self.ins().ishl_imm_u(index, i64::from(shift)) };
        self.ins().iadd(base, offset)
    }

    /// Goes to `slow` unless the object is a long array whose card at `offset` is already marked.
    fn test_card(&mut self, object: Value, offset: Value, slow: Block) {
        let layout = self.layout.object;
        let class = self.pointer(object, 0);
        let component = self.load(I32, class, self.layout.class.component);
        self.leave_if(component, false, slow);
        let (length, limit) = (self.load(I32, object, ObjectLayout::LENGTH), self.int(layout.carded_length));
        self.leave_if_compare(IntCC::UnsignedLessThanOrEqual, length, limit, slow);
        let first = self.ins().ushr_imm_u(object, ObjectLayout::SHIFT + i64::from(layout.card_reference_shift));
        let card = self.ins().ushr_imm_u(offset, i64::from(layout.card_shift));
        let card = self.ins().iadd(first, card);
        let card = self.ins().iadd_imm_u(card, layout.card_table as i64);
        let mark = self.load(I8, card, 0);
        self.leave_if(mark, false, slow);
    }

    fn subtype(&mut self, class: Value, target: Value) {
        let layout = self.layout.class;
        let (yes, no, deep, not_array, not_found) =
            (self.block(), self.block(), self.cold_block(), self.block(), self.block());
        let (again, each) = self.block_with(I64);
        let (start, wanted) = (target, self.builder.append_block_param(again, I64));
        self.jump(again, &[class, start]);
        self.builder.switch_to_block(again);
        self.leave_if_compare(IntCC::Equal, each, wanted, yes);
        let component = self.pointer(wanted, layout.component);
        self.leave_if(component, false, not_array);
        let own = self.pointer(each, layout.component);
        self.ins().brif(own, again, &[own.into(), component.into()], no, &[]);

        self.enter(not_array);
        let depth = self.load(I16, wanted, layout.depth);
        let (depth, limit) = (self.ins().uextend(I64, depth), self.long(layout.display_depth));
        self.leave_if_compare(IntCC::UnsignedGreaterThanOrEqual, depth, limit, deep);
        let place = self.element_address(each, depth, 2);
        let ancestor = self.pointer(place, layout.display);
        self.leave_if_compare(IntCC::Equal, ancestor, wanted, yes);
        let hash = self.pointer(wanted, layout.interface_hash);
        self.probe(each, wanted, hash, not_found);
        self.jump(yes, &[]);
        self.enter(not_found);
        self.jump(no, &[]);

        self.enter(deep);
        self.call_stub(Stub::Fast(Fast::DistantSubtype), &[each, wanted], None);
        self.answer(None);
        for (block, truth) in [(yes, 1), (no, 0)] {
            self.enter(block);
            let truth = self.int(truth);
            self.answer(Some(truth));
        }
    }

    fn profile_type(&mut self, cells: Value, object: Value) {
        let count = |e: &mut Self, cell: u32| {
            e.bump(cells, cell as i32 * 4, 1);
            e.answer(None);
        };
        let null = self.block();
        self.leave_if(object, false, null);
        let class = self.load(I32, object, 0);
        for row in 0..TYPE_ROWS {
            let (found, next) = (self.block(), self.block());
            let seen = self.load(I32, cells, row as i32 * 8);
            self.leave_if_compare(IntCC::Equal, seen, class, found);
            self.leave_if(seen, true, next);
            self.store(class, cells, row as i32 * 8);
            self.jump(found, &[]);
            self.enter(found);
            count(self, row * 2 + 1);
            self.enter(next);
        }
        count(self, OTHER_TYPES);
        self.enter(null);
        count(self, NULLS);
    }

    fn status_address(&mut self, object: Value) -> Value {
        self.ins().iadd_imm_s(object, i64::from(ObjectLayout::STATUS))
    }

    pub(super) fn lock(&mut self, object: Value, slow: Block) {
        let (layout, locked) = (self.layout.thread, i64::from(self.layout.object.locked_bit));
        let (top, end) = (self.thread_field(I64, layout.lock_top), self.thread_field(I64, layout.lock_end));
        self.leave_if_compare(IntCC::Equal, top, end, slow);
        let reference = self.ins().ushr_imm_u(object, ObjectLayout::SHIFT);
        let (held, (push, entry)) = (self.block(), self.block_with(I64));
        let status = self.load(I32, object, ObjectLayout::STATUS);
        let is_held = self.ins().band_imm_u(status, locked);
        self.leave_if(is_held, true, held);
        let (taken, address) = (self.ins().bor_imm_u(status, locked), self.status_address(object));
        let found = self.ins().atomic_cas(TRUSTED, address, status, taken);
        self.leave_if_compare(IntCC::NotEqual, found, status, slow);
        self.jump(push, &[reference]);

        self.enter(held);
        let newest = self.pointer(top, -8);
        self.leave_if_compare(IntCC::NotEqual, newest, reference, slow);
        let recursive = self.ins().bor_imm_u(reference, 1_i64 << 32);
        self.jump(push, &[recursive]);

        self.enter(push);
        self.store(entry, top, 0);
        self.move_lock_top(top, 8);
    }

    pub(super) fn unlock(&mut self, object: Value, slow: Block) {
        let (layout, pop) = (self.layout.object, self.block());
        let top = self.thread_field(I64, self.layout.thread.lock_top);
        let (newest, reference) = (self.pointer(top, -8), self.ins().ushr_imm_u(object, ObjectLayout::SHIFT));
        self.leave_if_compare(IntCC::NotEqual, newest, reference, slow);
        let is_recursive = self.load(I32, top, -4);
        self.leave_if(is_recursive, true, pop);
        let (address, change) = (self.status_address(object), self.int(layout.locked_bit.wrapping_neg()));
        let status = self.ins().atomic_rmw(I32, TRUSTED, AtomicRmwOp::Add, address, change);
        let (is_wanted, wake) = (self.ins().band_imm_u(status, i64::from(layout.queued_bit)), self.cold_block());
        self.branch(is_wanted, wake, pop);
        self.enter(wake);
        self.call_stub(Stub::Fast(Fast::Wake), &[object], None);
        self.jump(pop, &[]);
        self.enter(pop);
        self.move_lock_top(top, -8);
    }

    fn move_lock_top(&mut self, top: Value, bytes: i64) {
        let (top, thread) = (self.ins().iadd_imm_s(top, bytes), self.thread());
        self.store(top, thread, self.layout.thread.lock_top);
    }
}
