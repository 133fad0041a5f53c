//! Loads, stores, barriers and atomic operations.

use carafe_classfile::Kind;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, Type};

use super::Lowerer;
use super::emit::TRUSTED;
use crate::arch::IS_STRONGLY_ORDERED;
use crate::ir::{Access, Atomic, Fence, Node, Op, Order, Ty, Value};
use crate::runtime::{Fast, ObjectLayout, Stub};

/// An access this near to address zero is sure to fault.
const UNMAPPED: i32 = 4096;

fn integer_type(kind: Kind) -> Type {
    Type::int_with_byte_size(kind.bytes() as u16).expect("the kind has a size")
}

impl Lowerer<'_> {
    /// Makes the null check that is still owed, unless `next` makes it or may come first.
    pub(super) fn settle_null_check(&mut self, next: Value) {
        let (Some((object, _)), node) = (self.unchecked, &self.graph[next]) else { return };
        let waits = match node.op {
            Op::Binary(_) | Op::Unary(_) => node.op.is_harmless(),
            Op::Count(_) | Op::ProfileType(_) => true,
            Op::ClassOf | Op::Length => node.args[0] == object,
            Op::Load(access) => node.args[..] == [object] && access.offset < UNMAPPED,
            Op::Store(access) => node.args.len() == 2 && node.args[0] == object && access.offset < UNMAPPED,
            _ => false,
        };
        if !waits {
            let (address, flags) = (self.get(object), self.access_flags());
            self.e.ins().load(I32, flags, address, 0);
        }
    }

    /// The flags for the next access, which makes the null check if one is owed.
    fn access_flags(&mut self) -> MemFlagsData {
        self.unchecked.take().map_or(TRUSTED, |(_, at)| MemFlagsData::new().with_trap_code(Some(self.sites.fault(at))))
    }

    /// The address of a location, in two parts.
    fn locate(&mut self, access: Access, operands: &[Value]) -> (clif::Value, i32) {
        let base = self.get(operands[0]);
        let Some(&index) = operands.get(1) else { return (base, access.offset) };
        let shift = if self.graph[index].ty == Ty::Int { access.kind.bytes().ilog2() } else { 0 };
        if let Some(bytes) = self.graph.bits(index).filter(|bits| (0..1 << 24).contains(bits)) {
            return (base, access.offset + ((bytes as i32) << shift));
        }
        let index = if self.graph[index].ty == Ty::Int { self.get_extended(index) } else { self.get(index) };
        (self.e.element_address(base, index, shift), access.offset)
    }

    /// An index in 64 bits. Extending it takes an instruction on x86-64, so neighbouring accesses share that.
    fn get_extended(&mut self, index: Value) -> clif::Value {
        if let Some(&(_, extended)) = self.extended.iter().rev().take(4).find(|known| known.0 == index) {
            return extended;
        }
        let narrow = self.get(index);
        let extended = self.e.ins().uextend(I64, narrow);
        self.extended.push((index, extended));
        extended
    }

    pub(super) fn read(&mut self, node: &Node) -> clif::Value {
        if let Op::Load(access) = node.op {
            return self.load(access, node);
        }
        let base = self.get(node.args[0]);
        match node.op {
            Op::Pointer(offset) => self.e.pointer(base, offset),
            Op::Address => {
                let offset = self.get(node.args[1]);
                self.e.ins().iadd(base, offset)
            }
            Op::ClassOf => {
                let flags = self.access_flags();
                self.e.ins().uload32(flags, base, 0)
            }
            _ => {
                let flags = self.access_flags();
                self.e.ins().load(I32, flags, base, ObjectLayout::LENGTH)
            }
        }
    }

    fn load(&mut self, access: Access, node: &Node) -> clif::Value {
        let ((base, offset), flags) = (self.locate(access, &node.args), self.access_flags());
        if !IS_STRONGLY_ORDERED && matches!(access.order, Order::Ordered | Order::Volatile) {
            let address = self.e.ins().iadd_imm_s(base, i64::from(offset));
            let value = self.e.ins().atomic_load(integer_type(access.kind), flags, address);
            return self.widen(access.kind, value);
        }
        let (ins, ty) = (self.e.ins(), super::machine_type(node.ty).expect("a load has a value"));
        match access.kind {
            _ if ty.is_vector() => ins.load(ty, flags, base, offset),
            Kind::Boolean => ins.uload8(ty, flags, base, offset),
            Kind::Byte => ins.sload8(ty, flags, base, offset),
            Kind::Char => ins.uload16(ty, flags, base, offset),
            Kind::Short => ins.sload16(ty, flags, base, offset),
            Kind::Reference => self.e.load_reference(flags, base, offset),
            _ => ins.load(ty, flags, base, offset),
        }
    }

    /// A value as memory holds it.
    fn get_stored(&mut self, kind: Kind, value: Value) -> clif::Value {
        if let Some(bits) = self.graph.bits(value).filter(|_| kind.bytes() < 4) {
            return self.e.ins().iconst(integer_type(kind), bits & !(-1 << (kind.bytes() * 8)));
        }
        let value = if kind == Kind::Reference { self.get_compressed(value) } else { self.get(value) };
        if kind.bytes() < 4 && !self.e.type_of(value).is_vector() {
            self.e.ins().ireduce(integer_type(kind), value)
        } else {
            value
        }
    }

    /// The write barrier, for a store at `address` plus `offset`. A field's place in its object doesn't matter.
    fn barrier(&mut self, object: Value, element: Option<(clif::Value, i32)>) {
        if self.graph[object].ty != Ty::Ref || self.residence.fresh.contains(&object) {
            return;
        }
        self.residence.fresh.extend(element.is_none().then_some(object));
        let (object, flags) = (self.get(object), self.access_flags());
        let status = self.e.ins().load(I8, flags, object, ObjectLayout::STATUS);
        let bit = i64::from(self.e.layout.object.barrier_bit);
        let is_due = self.e.ins().band_imm_u(status, bit);
        let (slow, done) = (self.e.cold_block(), self.e.block());
        self.e.branch(is_due, slow, done);
        self.e.enter(slow);
        if let Some((address, offset)) = element {
            let distance = self.e.ins().isub(address, object);
            let distance = self.e.ins().iadd_imm_s(distance, i64::from(offset));
            self.e.call_stub(Stub::Fast(Fast::Barrier), &[object, distance], None);
        } else {
            self.e.call_stub(Stub::Fast(Fast::FieldBarrier), &[object], None);
        }
        self.e.jump(done, &[]);
        self.e.enter(done);
    }

    pub(super) fn store(&mut self, access: Access, args: &[Value]) {
        let (&value, operands) = args.split_last().expect("a store has a value");
        let (base, offset) = self.locate(access, operands);
        if access.kind == Kind::Reference {
            self.barrier(operands[0], (operands.len() > 1).then_some((base, offset)));
        }
        let (value, flags) = (self.get_stored(access.kind, value), self.access_flags());
        if access.order == Order::Plain || IS_STRONGLY_ORDERED && access.order != Order::Volatile {
            self.e.ins().store(flags, value, base, offset);
            return;
        }
        let (ty, address) = (integer_type(access.kind), self.e.ins().iadd_imm_s(base, i64::from(offset)));
        let value = self.e.recast(value, ty);
        if IS_STRONGLY_ORDERED {
            // An exchange costs a quarter of a store and a fence.
            self.e.ins().atomic_rmw(ty, flags, AtomicRmwOp::Xchg, address, value);
        } else {
            self.e.ins().atomic_store(flags, value, address);
        }
    }

    pub(super) fn atomic(&mut self, op: Atomic, kind: Kind, args: &[Value]) -> clif::Value {
        let (base, offset) = (self.get(args[0]), self.get(args[1]));
        let address = self.e.ins().iadd(base, offset);
        if kind == Kind::Reference {
            self.barrier(args[0], Some((address, 0)));
        }
        let (ty, operand) = (integer_type(kind), self.get_stored(kind, args[2]));
        let old = match op {
            Atomic::Exchange => {
                let new = self.get_stored(kind, args[3]);
                self.e.ins().atomic_cas(TRUSTED, address, operand, new)
            }
            Atomic::Swap => self.e.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Xchg, address, operand),
            Atomic::Add => self.e.ins().atomic_rmw(ty, TRUSTED, AtomicRmwOp::Add, address, operand),
        };
        self.widen(kind, old)
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        if fence == Fence::Ordered && IS_STRONGLY_ORDERED {
            self.e.ins().sequence_point()
        } else {
            self.e.ins().fence()
        };
    }
}
