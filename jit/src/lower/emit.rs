//! Pieces of Cranelift IR that methods and stubs share.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, ExtFuncData, ExternalName, FuncRef, Inst, InstBuilder, MemFlagsData, SigRef, Signature,
    TrapCode, Type, UserExternalName, Value,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder};
use smallvec::SmallVec;

use crate::arch;
use crate::runtime::{Fast, Layout, ObjectLayout, Routine, Stub};

/// An access that can't fault. It may be unaligned, and is never moved.
pub const TRUSTED: MemFlagsData = MemFlagsData::new().with_notrap();
/// The trap after a call that never returns. The codes below it mark null checks.
pub const UNREACHABLE: u8 = 248;

type Shape = (CallConv, SmallVec<Type, 6>, Option<Type>);

pub struct Emitter<'a> {
    pub builder: FunctionBuilder<'a>,
    pub layout: &'static Layout,
    signatures: Vec<(Shape, SigRef)>,
    functions: Vec<((Stub, SigRef), FuncRef)>,
}

/// The convention of a stub.
pub fn convention(stub: Stub) -> CallConv {
    match stub {
        Stub::Call(_) | Stub::Fast(Fast::New | Fast::NewArray | Fast::Interface) => CallConv::Tail,
        _ => CallConv::PreserveAll,
    }
}

pub fn signature(call_conv: CallConv, params: &[Type], result: Option<Type>) -> Signature {
    let params = params.iter().copied().map(AbiParam::new).collect();
    Signature { params, returns: result.map(AbiParam::new).into_iter().collect(), call_conv }
}

impl<'a> Emitter<'a> {
    pub fn new(builder: FunctionBuilder<'a>, layout: &'static Layout) -> Emitter<'a> {
        Emitter { builder, layout, signatures: Vec::new(), functions: Vec::new() }
    }

    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    /// Starts the function, and gives its parameters.
    pub fn begin(&mut self, signature: Signature) -> Vec<Value> {
        self.builder.func.signature = signature;
        let entry = self.block();
        self.builder.append_block_params_for_function_params(entry);
        self.enter(entry);
        self.builder.block_params(entry).to_vec()
    }

    pub fn block(&mut self) -> Block {
        self.builder.create_block()
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.block();
        self.builder.set_cold_block(block);
        block
    }

    /// A block with one parameter.
    pub fn block_with(&mut self, ty: Type) -> (Block, Value) {
        let block = self.block();
        (block, self.builder.append_block_param(block, ty))
    }

    /// Goes on in a block all of whose predecessors are known.
    pub fn enter(&mut self, block: Block) {
        self.builder.switch_to_block(block);
        self.builder.seal_block(block);
    }

    pub fn jump(&mut self, block: Block, args: &[Value]) {
        let args: SmallVec<BlockArg, 8> = args.iter().map(|&arg| arg.into()).collect();
        self.ins().jump(block, &args);
    }

    pub fn branch(&mut self, flag: Value, yes: Block, no: Block) {
        self.ins().brif(flag, yes, &[], no, &[]);
    }

    /// Goes to `target` if whether `flag` is set equals `when`, and otherwise goes on.
    pub fn leave_if(&mut self, flag: Value, when: bool, target: Block) {
        let next = self.block();
        if when {
            self.branch(flag, target, next)
        } else {
            self.branch(flag, next, target)
        }
        self.enter(next);
    }

    pub fn leave_if_compare(&mut self, code: IntCC, a: Value, b: Value, target: Block) {
        let flag = self.ins().icmp(code, a, b);
        self.leave_if(flag, true, target);
    }

    pub fn unreachable(&mut self) {
        self.ins().trap(TrapCode::unwrap_user(UNREACHABLE));
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn int(&mut self, value: u32) -> Value {
        self.ins().iconst(I32, i64::from(value))
    }

    pub fn long(&mut self, value: impl Into<i64>) -> Value {
        self.ins().iconst(I64, value.into())
    }

    pub fn thread(&mut self) -> Value {
        self.ins().get_pinned_reg(I64)
    }

    pub fn load(&mut self, ty: Type, base: Value, offset: i32) -> Value {
        self.ins().load(ty, TRUSTED, base, offset)
    }

    pub fn store(&mut self, value: Value, base: Value, offset: i32) {
        self.ins().store(TRUSTED, value, base, offset);
    }

    /// The 32-bit address at `offset`.
    pub fn pointer(&mut self, base: Value, offset: i32) -> Value {
        self.ins().uload32(TRUSTED, base, offset)
    }

    /// The object that the reference at `offset` names.
    pub fn reference(&mut self, base: Value, offset: i32) -> Value {
        self.load_reference(TRUSTED, base, offset)
    }

    pub fn load_reference(&mut self, flags: MemFlagsData, base: Value, offset: i32) -> Value {
        let reference = self.ins().uload32(flags, base, offset);
        self.ins().ishl_imm_u(reference, ObjectLayout::SHIFT)
    }

    /// The same bits in another type of the same size.
    pub fn recast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, MemFlagsData::new(), value) }
    }

    pub fn thread_field(&mut self, ty: Type, offset: i32) -> Value {
        let thread = self.thread();
        self.load(ty, thread, offset)
    }

    /// Adds to the 32 bits at `offset`, with no regard for other threads, and gives the sum.
    pub fn bump(&mut self, base: Value, offset: i32, amount: i64) -> Value {
        let old = self.load(I32, base, offset);
        let new = self.ins().iadd_imm_s(old, amount);
        self.store(new, base, offset);
        new
    }

    pub fn decompress(&mut self, reference: Value) -> Value {
        let wide = self.ins().uextend(I64, reference);
        self.ins().ishl_imm_u(wide, ObjectLayout::SHIFT)
    }

    pub fn compress(&mut self, address: Value) -> Value {
        let shifted = self.ins().ushr_imm_u(address, ObjectLayout::SHIFT);
        self.ins().ireduce(I32, shifted)
    }

    pub fn signature_for(&mut self, convention: CallConv, args: &[Value], result: Option<Type>) -> SigRef {
        let shape: Shape = (convention, args.iter().map(|&arg| self.type_of(arg)).collect(), result);
        self.signatures.iter().find(|known| known.0 == shape).map(|known| known.1).unwrap_or_else(|| {
            let imported = self.builder.import_signature(signature(convention, &shape.1, result));
            self.signatures.push((shape, imported));
            imported
        })
    }

    pub fn import(&mut self, stub: Stub, signature: SigRef) -> FuncRef {
        self.functions.iter().find(|known| known.0 == (stub, signature)).map(|known| known.1).unwrap_or_else(|| {
            let name = self.builder.func.declare_imported_user_function(UserExternalName::new(0, stub.number() as u32));
            let data = ExtFuncData { name: ExternalName::user(name), signature, colocated: true, patchable: false };
            let imported = self.builder.import_function(data);
            self.functions.push(((stub, signature), imported));
            imported
        })
    }

    pub fn result(&self, call: Inst) -> Option<Value> {
        self.builder.inst_results(call).first().copied()
    }

    pub fn call_stub(&mut self, stub: Stub, args: &[Value], result: Option<Type>) -> Option<Value> {
        let signature = self.signature_for(convention(stub), args, result);
        let function = self.import(stub, signature);
        let call = self.ins().call(function, args);
        self.result(call)
    }

    /// Calls a stub that leaves its answer in the thread.
    pub fn ask(&mut self, stub: Fast, args: &[Value]) -> Value {
        self.call_stub(Stub::Fast(stub), args, None);
        self.thread_field(I32, self.layout.thread.result)
    }

    /// Calls the function at `index` in the thread's table.
    pub fn call_function(&mut self, index: usize, args: &[Value], result: Option<Type>) -> Option<Value> {
        let table = self.thread_field(I64, self.layout.thread.functions);
        let function = self.load(I64, table, index as i32 * 8);
        let signature = self.signature_for(CallConv::SystemV, args, result);
        let call = self.ins().call_indirect(signature, function, args);
        self.result(call)
    }

    pub fn call_routine(&mut self, routine: Routine, args: &[Value], result: Option<Type>) -> Option<Value> {
        self.call_function(routine.index(), args, result)
    }

    /// Keeps the stores that made an object ahead of any that publishes it.
    pub fn publish(&mut self) {
        if !arch::IS_STRONGLY_ORDERED {
            self.ins().fence();
        }
    }

    /// Goes on with the cell of `interface` in the table of `class`, or goes to `missing`.
    pub fn probe(&mut self, class: Value, interface: Value, hash: Value, missing: Block) -> Value {
        let table = self.pointer(class, self.layout.class.interface_table);
        let mask = self.pointer(class, self.layout.class.interface_mask);
        let ((probe, unmasked), found, next) = (self.block_with(I64), self.block(), self.block());
        self.jump(probe, &[hash]);
        self.builder.switch_to_block(probe);
        let offset = self.ins().band(unmasked, mask);
        let cell = self.ins().iadd(table, offset);
        let key = self.pointer(cell, 0);
        let matches = self.ins().icmp(IntCC::Equal, key, interface);
        self.branch(matches, found, next);
        self.enter(next);
        let following = self.ins().iadd_imm_u(offset, 8);
        self.ins().brif(key, probe, &[following.into()], missing, &[]);
        self.builder.seal_block(probe);
        self.enter(found);
        cell
    }
}
