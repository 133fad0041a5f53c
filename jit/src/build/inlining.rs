//! Which calls are inlined.

use std::rc::Rc;

use carafe_classfile::bytecode::{Instruction, instructions};

use super::flow::Flow;
use super::{Builder, Step};
use crate::Budget;
use crate::ir::{Op, Value};
use crate::profile::Shape;
use crate::vm::{Inlining, MethodId, MethodInfo};

/// Bytes of bytecode: a method this small is no larger than a call of it.
const TRIVIAL: usize = 10;
/// Inlined unless the call is rare.
const SMALL: usize = 35;
/// Inlined if the call is frequent.
const LARGE: usize = 325;
/// How much bytecode one compilation inlines by choice.
const BUDGET: usize = 3000;
/// Bytes of machine code: a callee that has grown this large by itself is left alone.
const COMPILED_LARGE: u32 = 2500;
const DEPTH: usize = 12;
/// How often a small method is inlined in itself.
const RECURSION: usize = 3;
/// The depth to which methods that ask for it are inlined.
const FORCED_DEPTH: usize = 60;
/// The size of graph at which even they are not.
const FORCED_NODES: usize = 20_000;

const NO_PROFILE: &str = "no profile";

/// Whether the code runs straight through and calls nothing, but perhaps the constructor of a superclass.
fn is_trivial(info: &MethodInfo, code: &[u8]) -> bool {
    let is_plain = |instruction: &Instruction<'_>| match instruction {
        Instruction::Invoke(..) => info.is_constructor && code.len() <= 5,
        Instruction::InvokeDynamic(_) | Instruction::New(_) | Instruction::Throw => false,
        other => other.targets().next().is_none(),
    };
    code.len() <= TRIVIAL && !info.is_synchronized && instructions(code).flatten().all(|(_, at)| is_plain(&at))
}

impl Builder<'_> {
    /// Why a call of the method would not be inlined here.
    pub(super) fn refusal(&self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Option<&'static str> {
        if info.intrinsic.is_some() && self.request.budget == Budget::Full {
            return None;
        }
        let Some(body) = &info.body else { return Some("no bytecode") };
        let size = body.bytes.len();
        let recursion = self.scopes.iter().filter(|scope| scope.method == method).count();
        if info.inlining == Inlining::Never || !self.request.inlines && info.inlining != Inlining::Always {
            return Some("not allowed");
        }
        if self.scopes.len() > FORCED_DEPTH || self.graph.nodes.len() > FORCED_NODES {
            return Some("too much inlined");
        }
        if is_trivial(info, body.bytes) {
            return None;
        }
        if self.request.budget == Budget::Quick {
            return Some("not trivial");
        }
        let frequency = self.frequency();
        if info.inlining == Inlining::Always {
            return (frequency < 0.0005 || recursion > 8).then_some("rarely called");
        }
        // A new object or a constant among the arguments may fold away, which is worth more than the call.
        let is_promising = args.iter().any(|&arg| matches!(self.graph[arg].op, Op::New(_) | Op::Object(_)));
        let limit = match frequency {
            0.2.. => LARGE,
            0.04.. if is_promising || info.is_constructor => LARGE / 2,
            0.04.. => SMALL * 2,
            0.004.. => SMALL,
            _ => return Some("rarely called"),
        };
        let depth = self.scopes.iter().filter(|scope| scope.info.inlining != Inlining::Always).count();
        let compiled_limit = if is_promising || frequency > 4.0 { COMPILED_LARGE * 2 } else { COMPILED_LARGE };
        if size > limit {
            Some("too large")
        } else if recursion > if size <= SMALL * 2 { RECURSION } else { 0 }
            || depth > DEPTH + if size <= SMALL { 6 } else { 0 }
        {
            Some("too deep")
        } else if self.inlined + size > if size <= SMALL { BUDGET * 3 / 2 } else { BUDGET } {
            Some("too much inlined")
        } else if self.vm.optimized_size(method).is_some_and(|size| size > compiled_limit) {
            Some("already compiled into much code")
        } else if size > SMALL && self.vm.profile(method).is_none_or(|profile| profile.invocations() == 0) {
            Some(NO_PROFILE)
        } else {
            None
        }
    }

    /// Inlines the method if that is worthwhile, and tells whether it did.
    pub(super) fn inline(&mut self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Step<bool> {
        let Some(body) = &info.body else { return Ok(false) };
        let refusal = self.refusal(method, &MethodInfo { intrinsic: None, ..info.clone() }, args);
        let is_worth_knowing = matches!(refusal, None | Some(NO_PROFILE)) && self.frequency() > 0.1;
        if is_worth_knowing && self.vm.profile(method).is_none() {
            // Methods that ask to be inlined are shared by callers of every type.
            let shape = Shape::of(body.bytes);
            if shape.has_branches() || info.inlining == Inlining::Default && shape.has_sites() {
                self.vm.want_profile(method);
            }
        }
        let flow = refusal.map_or(Ok(()), Err).and_then(|()| {
            let flow = self.flows.entry(method).or_insert_with(|| Flow::new(body.clone(), None).ok().map(Rc::new));
            flow.clone().ok_or("not compilable")
        });
        self.note_call(method, flow.as_ref().err().copied().unwrap_or("inline"));
        let Ok(flow) = flow else { return Ok(false) };
        if info.inlining != Inlining::Always && body.bytes.len() > TRIVIAL {
            self.inlined += body.bytes.len();
        }
        self.open_scope(method, info.clone(), flow);
        self.enter_method(args);
        self.parse_scope().map(|()| true)
    }

    pub(super) fn note_call(&mut self, method: MethodId, verdict: &str) {
        if let (true, Some(scope)) = (self.request.logs_inlining, self.scopes.last()) {
            let (indent, name) = (self.scopes.len() * 2, self.vm.method_name(method));
            self.log.push(format!("{:indent$}@ {} {name}   {verdict}", "", scope.at.bci));
        }
    }
}
