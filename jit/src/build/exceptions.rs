//! Exceptions: from where they are raised to the handler that takes them, across inlined methods.

use super::flow::Flow;
use super::{Builder, Scope, Step, Stop};
use crate::ir::{Null, Op, Ty, Type, Value};
use crate::runtime::Helper;
use crate::tables::Reason;
use crate::{Budget, profile};

/// How likely a call is to throw.
const RARE: f32 = 1e-5;

impl Builder<'_> {
    /// The innermost of the first `depth` scopes that has something to do about an exception.
    fn catching_scope(&self, depth: usize) -> Option<usize> {
        self.scopes[..depth].iter().rposition(|s| s.info.is_synchronized || s.flow.nodes[s.node].dispatch.is_some())
    }

    /// Whether an exception that is raised here can't simply leave the compiled frame.
    pub(super) fn is_covered(&self) -> bool {
        self.catching_scope(self.scopes.len()).is_some()
    }

    /// Emits a node that very seldom throws. If it does within a handler's range, the interpreter takes over.
    pub(super) fn emit_fallible(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.emit(op, ty, args);
        if self.is_covered() {
            let frame = super::Frame { stack: Default::default(), ..self.path.frame.clone() };
            let state = self.state_of(self.scopes.len() - 1, &frame);
            self.graph.states[state].throws = true;
            self.graph[value].state = Some(state);
        }
        value
    }

    /// Emits a node that may throw, with an edge to the handlers if there are any.
    pub(super) fn emit_throwing(&mut self, op: Op, ty: Ty, args: &[Value]) -> Step<Value> {
        let value = self.emit(op, ty, args);
        if self.is_covered() {
            self.emit(Op::Try, Ty::Void, &[]);
            let normal = self.successor(1.0);
            self.path = self.successor(RARE);
            let exception = self.emit(Op::Caught, Ty::Ref, &[]);
            self.graph[exception].known.non_null = true;
            let outcome = self.throw(exception, self.scopes.len());
            self.collect(outcome, &mut Vec::new())?;
            self.path = normal;
        }
        Ok(value)
    }

    /// Ends the path with a call of a helper that always throws.
    pub(super) fn throw_with(&mut self, thrower: Helper, args: &[Value]) -> Step {
        let args = if matches!(thrower, Helper::ThrowNull | Helper::ThrowDivide) { &[] } else { args };
        let is_caught_here = self.request.budget == Budget::Full && self.is_covered();
        if let Some(class) = self.vm.thrown_by(thrower).filter(|_| is_caught_here) {
            let exception = self.emit_fallible(Op::Exception(thrower, class), Ty::Ref, args);
            self.graph[exception].known = Type::exactly(class);
            return self.throw(exception, self.scopes.len());
        }
        self.emit_throwing(Op::Helper(thrower), Ty::Void, args)?;
        self.emit(Op::Unreachable, Ty::Void, &[]);
        Err(Stop::Dead)
    }

    /// Ends the path by throwing to the handlers of the first `depth` scopes.
    pub(super) fn throw(&mut self, exception: Value, depth: usize) -> Step {
        let catcher = self.catching_scope(depth);
        let innermost = self.scopes.len() - 1;
        let left = self.scopes[..innermost].iter().map(|scope| scope.suspended.locks).chain([self.path.frame.locks]);
        if left.skip(catcher.map_or(0, |catcher| catcher + 1)).any(|locks| locks != 0) {
            return Err(Stop::UNBALANCED);
        }
        let Some(catcher) = catcher else {
            self.emit(Op::Helper(Helper::Throw), Ty::Void, &[exception]);
            self.emit(Op::Unreachable, Ty::Void, &[]);
            return Err(Stop::Dead);
        };
        if catcher != innermost {
            self.path.frame = self.scopes[catcher].suspended.clone();
        }
        self.path.frame.stack.clear();
        self.push(exception);
        let scope = &self.scopes[catcher];
        match scope.flow.nodes[scope.node].dispatch {
            Some(node) => self.goto_node(catcher, self.sure_handler(catcher, node, exception).unwrap_or(node)),
            None => self.unwind(catcher),
        }
    }

    /// The handler of a dispatching node that takes an exception whose class is known.
    fn sure_handler(&self, depth: usize, node: usize, exception: Value) -> Option<usize> {
        let (Scope { method, flow, .. }, thrown) = (&self.scopes[depth], self.type_of(exception).exact_class()?);
        for handler in flow.nodes[node].handlers.iter().filter(|_| self.request.budget == Budget::Full) {
            if handler.catch_type == 0 || self.vm.is_subtype(thrown, self.vm.caught_class(*method, handler.catch_type)?)
            {
                return Some(flow.node_at(handler.handler.into()))
                    .filter(|&it| flow.nodes[it].rank > flow.nodes[node].rank);
            }
        }
        None
    }

    /// Ends the path, on which an exception leaves the synchronized method at `depth`.
    fn unwind(&mut self, depth: usize) -> Step {
        let mut path = self.leave();
        if path.frame.locks != 0 {
            return Err(Stop::UNBALANCED);
        }
        path.frame.locals.drain(..path.frame.locals.len() - 1);
        self.scopes[depth].unwinds.push(path);
        Err(Stop::Dead)
    }

    pub(super) fn unwind_synchronized(&mut self) -> Step {
        let paths = std::mem::take(&mut self.scope_mut().unwinds);
        self.join(paths)?;
        self.unlock_method();
        let exception = self.pop();
        self.throw(exception, self.scopes.len() - 1)
    }

    /// Tries the handlers of a node in turn on the exception, which is on the stack.
    pub(super) fn dispatch_exception(&mut self, flow: &Flow, node: usize) -> Step {
        let unseen = self.profile_to_read().is_some_and(|p| p.invocations() > 0 && p.count(profile::EXCEPTIONS) == 0);
        if unseen && self.may_guess(Reason::Handler) {
            return self.exit_throwing(node, Reason::Handler);
        }
        self.count(profile::EXCEPTIONS);
        let exception = self.path.frame.stack[0];
        for handler in &flow.nodes[node].handlers {
            if handler.catch_type == 0 {
                return self.goto(handler.handler.into());
            }
            let Some(class) = self.vm.caught_class(self.scope().method, handler.catch_type) else {
                return self.exit_throwing(node, Reason::Unresolved);
            };
            let catches = self.is_instance(exception, class, Null::Impossible);
            let [caught, missed] = self.split(catches, 0.5);
            if let Some(path) = caught {
                self.path = path;
                let outcome = self.goto(handler.handler.into());
                self.collect(outcome, &mut Vec::new())?;
            }
            self.path = missed.ok_or(Stop::Dead)?;
        }
        let depth = self.scopes.len() - 1;
        if self.scope().info.is_synchronized { self.unwind(depth) } else { self.throw(exception, depth) }
    }

    fn exit_throwing(&mut self, node: usize, reason: Reason) -> Step {
        let state = self.state_at(node);
        self.graph.states[state].throws = true;
        let exit = self.emit(Op::Exit(reason), Ty::Void, &[]);
        self.graph[exit].state = Some(state);
        Err(Stop::Dead)
    }
}
