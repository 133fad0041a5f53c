//! Making objects in the allocation buffer, whose memory holds what earlier objects have left there.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64, I64X2};
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, MemFlagsData, TrapCode};

use super::Lowerer;
use super::emit::{Emitter, UNREACHABLE};
use crate::arch::IS_STRONGLY_ORDERED;
use crate::ir::{Access, Op, Order, Value};
use crate::runtime::ObjectLayout;
use crate::vm::ClassId;

/// The trap code of a load that is to be turned into a prefetch, for which Cranelift has no instruction.
pub const PREFETCH: u8 = UNREACHABLE + 1;
/// The trap code of an access that is to go through the thread's own register, which Cranelift can only copy.
pub const OF_THREAD: u8 = UNREACHABLE + 2;
/// How far beyond a new object the memory is prefetched. On aarch64 it has to fit in twelve bits.
const AHEAD: i32 = 4032;
/// The longest array that is allocated without the VM.
const SHORT_ARRAY: i64 = 1 << 20;
/// The largest object that is zeroed without a loop.
const SMALL: u32 = u128::BITS;
const HEADER: u32 = ObjectLayout::LENGTH as u32;

/// The size of a new object, and what has to be zeroed.
#[derive(Clone, Copy)]
pub enum Contents {
    /// A [`SMALL`] object, with a bit for each of its bytes that does.
    Small { size: u32, unset: u128 },
    /// All of this many bytes.
    Sized(clif::Value),
}

fn marked(code: u8) -> MemFlagsData {
    MemFlagsData::new().with_trap_code(Some(TrapCode::unwrap_user(code)))
}

fn bytes_at(offset: u32, count: u32) -> u128 {
    u128::MAX.unbounded_shr(u128::BITS - count).unbounded_shl(offset)
}

impl Lowerer<'_> {
    /// The contents of the object that `value` allocates, or a jump to `slow` if it is an array that the VM must make.
    pub(super) fn contents(
        &mut self,
        value: Value,
        class: ClassId,
        length: Option<clif::Value>,
        slow: Block,
    ) -> Contents {
        let info = self.vm.class(class);
        let (size, needed) = if let Some((length, component)) = length.zip(info.component) {
            let shift = self.vm.class(component).kind.bytes().ilog2();
            let Some(length @ 0..=4096) = self.graph.bits(self.graph[value].args[0]) else {
                let (base, shift) = (self.e.long(info.size), self.e.int(shift));
                return Contents::Sized(self.e.array_size(base, length, shift, slow));
            };
            let bytes = (length as u32) << shift;
            ((info.size + bytes).next_multiple_of(8), bytes_at(info.size, bytes.min(SMALL)))
        } else {
            let fields = self.vm.instance_fields(class).into_iter();
            (info.size, fields.fold(0, |bytes, field| bytes | bytes_at(field.offset, field.kind.bytes())))
        };
        if size > SMALL {
            return Contents::Sized(self.e.long(size));
        }
        // Elsewhere, another thread could see the object before the stores that follow its header's.
        Contents::Small { size, unset: needed & !if IS_STRONGLY_ORDERED { self.stored_at_once(value) } else { 0 } }
    }

    /// The bytes of a new object that are stored to before anything can see it.
    fn stored_at_once(&self, object: Value) -> u128 {
        let mut stored = 0;
        for &next in self.graph[self.block].nodes.iter().skip_while(|&&node| node != object).skip(1) {
            let node = &self.graph[next];
            match (node.op, &node.args[..]) {
                (Op::Store(Access { kind, offset, order: Order::Plain, .. }), [base, index @ .., _])
                    if *base == object =>
                {
                    let index = index.first().map_or(Some(0), |&index| self.graph.bits(index));
                    let is_plain = node.args.len() == 2 || node.op == Op::Store(Access::element(kind));
                    if let Some(index @ 0..=128) = index.filter(|_| is_plain) {
                        stored |= bytes_at(offset as u32 + index as u32 * kind.bytes(), kind.bytes());
                    }
                }
                (Op::Load(_), [base, ..]) if *base != object => {}
                (Op::Publish, _) => {}
                (op, _) if op.is_harmless() => {}
                _ => break,
            }
        }
        stored
    }
}

impl Emitter<'_> {
    /// Makes an object of `class` in the allocation buffer, or goes to `slow`.
    pub fn allocate(
        &mut self,
        class: clif::Value,
        contents: Contents,
        length: Option<clif::Value>,
        slow: Block,
    ) -> clif::Value {
        let (thread, top_at) = (self.thread(), self.layout.thread.top);
        let object = self.ins().load(I64, marked(OF_THREAD), thread, top_at);
        let top = match contents {
            Contents::Small { size, .. } => self.ins().iadd_imm_u(object, i64::from(size)),
            Contents::Sized(size) => self.ins().iadd(object, size),
        };
        let end = self.load(I64, thread, self.layout.thread.end);
        self.leave_if_compare(IntCC::UnsignedGreaterThan, top, end, slow);
        self.ins().store(marked(OF_THREAD), top, thread, top_at);

        self.ins().uload8(I32, marked(PREFETCH), top, AHEAD);
        match contents {
            Contents::Small { size, unset } => self.zero_words(object, size, unset),
            Contents::Sized(_) => self.zero_up_to(object, top),
        }
        self.store(class, object, 0);
        if let Some(length) = length {
            self.store(length, object, ObjectLayout::LENGTH);
        }
        self.publish();
        object
    }

    /// Zeroes the words of `object` that hold any of the `unset` bytes, two at once where it can.
    fn zero_words(&mut self, object: clif::Value, size: u32, unset: u128) {
        let (mut offset, mut pair) = (HEADER, None);
        while offset < size {
            let [first, second] = [offset, offset + 8].map(|word| unset & bytes_at(word, 8) != 0);
            if first {
                let zero = if second { *pair.get_or_insert_with(|| self.zero_vector()) } else { self.long(0) };
                self.store(zero, object, offset as i32);
            }
            offset += if first && second { 16 } else { 8 };
        }
    }

    fn zero_up_to(&mut self, object: clif::Value, top: clif::Value) {
        let (zero, (again, next), done) = (self.zero_vector(), self.block_with(I64), self.block());
        self.jump(again, &[object]);
        self.builder.switch_to_block(again);
        (0..self.layout.object.overrun as i32).step_by(16).for_each(|offset| self.store(zero, next, offset));
        let stride = i64::from(self.layout.object.overrun);
        let next = self.ins().iadd_imm_u(next, stride);
        let has_more = self.ins().icmp(IntCC::UnsignedLessThan, next, top);
        self.ins().brif(has_more, again, &[next.into()], done, &[]);
        self.builder.seal_block(again);
        self.enter(done);
    }

    fn zero_vector(&mut self) -> clif::Value {
        let zeros = self.builder.func.dfg.constants.insert([0; 16][..].into());
        self.ins().vconst(I64X2, zeros)
    }

    /// The size of an array, or a jump to `slow` if it is negative or long.
    pub fn array_size(
        &mut self,
        base: clif::Value,
        length: clif::Value,
        shift: clif::Value,
        slow: Block,
    ) -> clif::Value {
        let is_long = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, length, SHORT_ARRAY);
        self.leave_if(is_long, true, slow);
        let length = self.ins().uextend(I64, length);
        let bytes = self.ins().ishl(length, shift);
        let size = self.ins().iadd(bytes, base);
        let size = self.ins().iadd_imm_u(size, 7);
        self.ins().band_imm_s(size, -8)
    }
}
