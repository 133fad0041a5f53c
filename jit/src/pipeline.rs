//! The compiler's passes, in order.

use std::fmt;

use carafe_classfile::Kind;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{CompiledCode, RelocTarget};
use cranelift_frontend::FunctionBuilderContext;

use crate::arch::{self, Prefix, Processor};
use crate::ir::{Graph, Op};
use crate::runtime::{Helper, Layout, Stub};
use crate::vm::MethodId;
use crate::{Vm, build, lower, opt, tables};

/// How much effort a compilation may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Budget {
    /// Small code, soon: inlines only trivial methods, and takes nothing from the profile.
    Quick,
    Full,
}

/// An entry in the middle of a loop. The code takes the address of the locals, and of a synchronized method's object
/// after them, in slots of eight bytes.
#[derive(Clone, Debug)]
pub struct LoopEntry {
    pub bci: u16,
    /// What each local holds there.
    pub locals: Vec<Option<Kind>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: MethodId,
    pub budget: Budget,
    pub osr: Option<LoopEntry>,
    pub processor: Processor,
    /// The code counts its invocations and its back edges down in the entry slot.
    pub counts_calls: bool,
    pub counts_loops: bool,
    /// Quick code fills in the method's profile.
    pub profiles: bool,
    /// Full code leaves out what the profile has not seen.
    pub speculates: bool,
    /// It also takes the target of a call site that can be relinked for a constant.
    pub guesses_targets: bool,
    pub inlines: bool,
    pub removes_allocations: bool,
    /// The code leaves for the interpreter at random.
    pub stresses_exits: bool,
    /// Whether [`Compiled::positions`] is filled in.
    pub keeps_positions: bool,
    /// Whether [`Compiled::log`] gets the decisions on inlining, and the graph after each pass.
    pub logs_inlining: bool,
    pub logs_passes: bool,
}

/// A native method that is to get a wrapper. The code holds addresses of this run.
#[derive(Clone, Copy, Debug)]
pub struct NativeCall {
    pub method: MethodId,
    pub arguments: &'static [Kind],
    pub result: Kind,
    pub function: CFunction,
    /// The address of a word that is not zero while the world is being stopped.
    pub stopping: usize,
}

/// How a wrapper finds its function. Where it finds none, the VM makes the call.
#[derive(Clone, Copy, Debug)]
pub enum CFunction {
    /// Its address lies at `cell`. `mirror` is the root that holds the class of a static method.
    Jni { cell: u32, mirror: Option<u32> },
    /// Its address is the first argument. The last has, at the offset `downcall`, the address of a byte that tells
    /// whether the others are passed as C would pass their types.
    Foreign { downcall: i32 },
}

impl CFunction {
    /// The bits of a JNI reference that tell its sort. The others are the address of its slot.
    pub const TAG: usize = 0b11;
}

/// Why a method stays interpreted.
#[derive(Clone, Copy, Debug)]
pub struct Bailout(pub &'static str);

impl fmt::Display for Bailout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// Machine code that has no address yet.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    pub code: Vec<u8>,
    /// The offset of the entry point.
    pub entry: u32,
    /// See [`crate::tables`].
    pub tables: Vec<u32>,
    /// From which offset on the code stands for each place in the bytecode.
    pub positions: Vec<(u32, crate::tables::Position)>,
    pub log: Vec<String>,
    /// The offset that has to be aligned, and to what.
    body: u32,
    alignment: u32,
    /// Each call of a stub: its offset, and the stub's number.
    calls: Vec<(u32, usize)>,
}

impl Compiled {
    /// The first address from `free` on at which the code may lie.
    pub fn place(&self, free: u32) -> u32 {
        (free + self.body).next_multiple_of(self.alignment) - self.body
    }

    /// Makes the code fit to run at `address`, given the addresses of the stubs by number.
    pub fn link(&mut self, address: u32, stubs: &[u32]) {
        for &(offset, stub) in &self.calls {
            let word = self.code[offset as usize..].first_chunk_mut().expect("a call lies within the code");
            arch::link(word, stubs[stub].wrapping_sub(address + offset) as i32);
        }
    }
}

/// A function with more of Cranelift's instructions than this takes megabytes to compile.
const LARGE_FUNCTION: usize = 10_000;

/// One thread's compiler.
pub struct Compiler {
    isa: OwnedTargetIsa,
    context: Context,
    scratch: FunctionBuilderContext,
}

impl Compiler {
    pub fn new(processor: Processor) -> Compiler {
        Compiler { isa: processor.isa(), context: Context::new(), scratch: FunctionBuilderContext::new() }
    }

    /// Readies the context for another function. It keeps its memory, unless the last one made that unusually large.
    fn clear(&mut self) {
        if self.context.func.dfg.num_insts() > LARGE_FUNCTION {
            self.context = Context::new();
        }
        self.context.clear();
        // Cranelift leaves these, and they would pile up for as long as the thread compiles.
        self.context.func.dfg.exception_tables.clear();
    }

    pub fn compile(&mut self, vm: &dyn Vm, request: &Request) -> Result<Compiled, Bailout> {
        let mut log = Vec::new();
        let mut graph = build::build(vm, request, &mut log)?;
        if vm.is_waiting() {
            return Err(Bailout("its callees have no profiles yet"));
        }
        let mut run = |name: &str, pass: &dyn Fn(&mut Graph)| {
            pass(&mut graph);
            opt::clean(&mut graph);
            if cfg!(debug_assertions) {
                opt::verify(&graph).unwrap_or_else(|fault| panic!("after {name}: {fault}\n{}", graph.print(vm)));
            }
            if request.logs_passes {
                log.push(format!("after {name}:\n{}", graph.print(vm)));
            }
        };
        run("building", &|_| ());
        run("numbering", &|graph| opt::number_values(graph, vm));
        if request.budget == Budget::Full {
            run("estimating frequencies", &opt::estimate_frequencies);
            if request.removes_allocations {
                run("escape analysis", &|graph| opt::remove_allocations(graph, vm));
            }
            run("if-conversion", &opt::convert_branches);
            run("numbering", &|graph| opt::number_values(graph, vm));
            run("coarsening", &opt::coarsen_locks);
            run("removing loops", &|graph| opt::remove_idle_loops(graph, vm));
            run("hoisting", &|graph| opt::hoist(graph, vm));
            run("numbering", &|graph| opt::number_values(graph, vm));
            run("expanding boxes", &|graph| opt::expand_boxes(graph, vm));
            run("unrolling", &|graph| opt::unroll(graph, vm));
            run("finishing", &opt::finish);
            run("sinking", &opt::sink);
        }
        self.emit(vm, request, &graph).map(|compiled| Compiled { log, ..compiled })
    }

    fn emit(&mut self, vm: &dyn Vm, request: &Request, graph: &Graph) -> Result<Compiled, Bailout> {
        let calls = || {
            graph
                .blocks
                .values()
                .flat_map(|block| &block.nodes)
                .any(|&node| graph[node].op.is_call() || matches!(graph[node].op, Op::Initialize(_)))
        };
        let checks = request.osr.is_none() && (request.counts_calls || calls());
        let prefix = if checks { arch::prefix(vm.layout(), request.counts_calls) } else { Prefix::default() };
        self.clear();
        let config = self.isa.frontend_config();
        let sites = lower::method(vm, request, graph, &mut self.context.func, &mut self.scratch, config);
        let mut compiled = self.assemble(request.budget, prefix)?;
        let code: &CompiledCode = self.context.compiled_code().expect("the function has been compiled");
        if request.keeps_positions {
            compiled.positions = sites.positions(&code.buffer, compiled.body);
        }
        compiled.tables = sites.tables(graph, &code.buffer, compiled.body)?;
        Ok(compiled)
    }

    /// The wrapper of a native method.
    pub fn wrapper(&mut self, layout: &'static Layout, call: &NativeCall) -> Result<Compiled, Bailout> {
        self.clear();
        lower::wrapper(layout, call, &mut self.context.func, &mut self.scratch, self.isa.frontend_config());
        let tables = tables::encode(0, &[(call.method, None)], Vec::new());
        Ok(Compiled { tables, ..self.assemble(Budget::Full, arch::prefix(layout, false))? })
    }

    /// The code of a stub.
    pub fn stub(&mut self, layout: &'static Layout, stub: Stub) -> Compiled {
        self.clear();
        lower::stub(layout, stub, &mut self.context.func, &mut self.scratch, self.isa.frontend_config());
        self.assemble(Budget::Quick, Prefix::default()).expect("a stub compiles")
    }

    fn assemble(&mut self, budget: Budget, prefix: Prefix) -> Result<Compiled, Bailout> {
        if let Err(error) = self.context.compile(&*self.isa, &mut ControlPlane::default()) {
            debug_assert!(false, "{error:?}");
            return Err(Bailout("Cranelift refuses it"));
        }
        let buffer = &self.context.compiled_code().expect("the function has been compiled").buffer;
        let body = prefix.bytes.len() as u32;
        let mut calls: Vec<_> =
            prefix.jump.map(|jump| (jump, Stub::Call(Helper::Enter).number())).into_iter().collect();
        for relocation in buffer.relocs() {
            let RelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
                return Err(Bailout("it needs a library routine"));
            };
            calls.push((body + relocation.offset, self.context.func.params.user_named_funcs()[name].index as usize));
        }
        let alignment = buffer.min_alignment.max(if budget == Budget::Full { 16 } else { 1 });
        let mut code = [&prefix.bytes, buffer.data()].concat();
        let function = &mut code[body as usize..];
        for trap in buffer.traps() {
            match trap.code.as_raw().get() {
                lower::PREFETCH => arch::make_prefetch(&mut function[trap.offset as usize..]),
                lower::OF_THREAD => arch::address_thread(&mut function[trap.offset as usize..]),
                _ => {}
            }
        }
        for range in buffer.get_srclocs_sorted().iter().filter(|range| range.loc.as_abs().bits() == lower::RETURN) {
            arch::shorten_return(&mut function[range.start as usize..range.end as usize]);
        }
        Ok(Compiled { code, entry: prefix.entry, body, alignment, calls, ..Compiled::default() })
    }
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::ir::{BlockCall, ExceptionTableData, SigRef};

    use super::*;

    #[test]
    fn a_cleared_compiler_keeps_no_exception_table() {
        let mut compiler = Compiler::new(Processor::host());
        let dfg = &mut compiler.context.func.dfg;
        let normal = BlockCall::new(dfg.make_block(), [], &mut dfg.value_lists);
        dfg.exception_tables.push(ExceptionTableData::new(SigRef::from_u32(0), normal, []));
        compiler.clear();
        assert!(compiler.context.func.dfg.exception_tables.is_empty());
    }
}
