//! Calls: selecting the method at compile time where types, the class hierarchy or the profile allow.

use carafe_classfile::Kind;
use carafe_classfile::bytecode::InvokeKind;
use smallvec::SmallVec;

use super::{Builder, Step, Stop};
use crate::Budget;
use crate::ir::{Check, Condition, Null, Op, Ty, Type, Unary, Value};
use crate::profile::Types;
use crate::runtime::Helper;
use crate::tables::Reason;
use crate::vm::{CallSite, KnownField, Linker, MethodId, MethodInfo, Selection};

impl Builder<'_> {
    /// An invoke instruction; `kind` is None for `invokedynamic`.
    pub(super) fn invoke(&mut self, site: Option<CallSite>, kind: Option<InvokeKind>) -> Step {
        let CallSite { method, appendix, interface } = self.resolved(site)?;
        let info = self.vm.method(method);
        let on_stack = info.arguments.len() - usize::from(appendix.is_some());
        let mut args: SmallVec<Value, 8> = (0..on_stack).map(|_| self.pop()).collect();
        args.reverse();
        args.extend(appendix.map(|appendix| self.constant(appendix)));
        if kind.is_some_and(|kind| kind != InvokeKind::Static) {
            self.check_null(args[0])?;
        } else if kind == Some(InvokeKind::Static) {
            self.initialize(info.holder);
        }
        let selects = matches!(kind, Some(InvokeKind::Virtual | InvokeKind::Interface)) && !info.is_static;
        if !selects || info.selection == Selection::Direct {
            self.check_interface(args.first().copied(), interface)?;
            return self.call_exactly(method, &info, &args);
        }
        let types = if self.type_of(args[0]).exact { None } else { self.profile_type(args[0]) };
        self.call_selected(CallSite { method, appendix, interface }, &info, &args, types)
    }

    fn check_interface(&mut self, receiver: Option<Value>, interface: Option<crate::vm::ClassId>) -> Step {
        let (Some(receiver), Some(interface)) = (receiver, interface) else { return Ok(()) };
        let implements = self.is_instance(receiver, interface, Null::Impossible);
        self.check(implements, Helper::ThrowIncompatible)
    }

    /// The method that a receiver of `class` runs at this site, unless that call would be an error.
    fn target_for(&self, site: CallSite, class: crate::vm::ClassId) -> Option<MethodId> {
        let holder = site.interface.unwrap_or_else(|| self.vm.method(site.method).holder);
        let target = self.vm.is_subtype(class, holder).then(|| self.vm.select(class, site.method)).flatten();
        target.filter(|&target| !self.vm.method(target).is_abstract)
    }

    fn call_selected(&mut self, site: CallSite, info: &MethodInfo, args: &[Value], types: Option<Types>) -> Step {
        let (receiver, known) = (args[0], self.type_of(args[0]));
        let bound = known.class.filter(|&class| self.vm.class(class).interface_hash.is_none());
        let inherited = bound.and_then(|class| self.target_for(site, class));
        let inherited = inherited.or((site.interface.is_none() && !info.is_abstract).then_some(site.method));
        if let Some(target) = inherited {
            let target_info = self.vm.method(target);
            let selected = known.exact && bound.is_some_and(|class| self.target_for(site, class).is_some());
            if selected || target_info.selection == Selection::Direct {
                return self.call_exactly(target, &target_info, args);
            }
            let is_better = types.as_ref().and_then(Types::only).is_some() && self.may_guess(Reason::Class);
            if let Some(byte) = self.vm.override_byte(target)
                && !is_better
                && matches!(target_info.selection, Selection::Virtual(_))
                && !self.has_failed(Reason::Overridden)
                && self.refusal(target, &target_info, args).is_none()
            {
                let assumed = Condition::new(Check::Assumed, receiver, self.graph.long(byte));
                self.guess(assumed, Reason::Overridden)?;
                return self.call_exactly(target, &target_info, args);
            }
        }
        match types.filter(|types| types.total() > 0.0) {
            Some(types) => self.call_by_profile(site, info, args, &types),
            None => self.call_virtually(site, info, args),
        }
    }

    /// Tests for the classes that the profile has seen, and calls each one's method directly.
    fn call_by_profile(&mut self, site: CallSite, info: &MethodInfo, args: &[Value], types: &Types) -> Step {
        let (receiver, mut left) = (args[0], types.total());
        let possible = types.rows.iter().filter(|row| self.may_have_class(receiver, row.0));
        let mut cases: Vec<_> =
            possible.filter_map(|&(class, n)| Some((class, n as f32, self.target_for(site, class)?))).collect();
        let mut is_complete = types.others == 0 && cases.len() == types.rows.len() && self.may_guess(Reason::Class);
        if cases.len() > 1 || !is_complete {
            let (count, least) = (cases.len(), left * if types.others == 0 { 0.0 } else { 0.3 });
            cases.retain(|&(_, n, target)| n >= least && self.refusal(target, &self.vm.method(target), args).is_none());
            is_complete &= cases.len() == count;
        }
        let mut done = Vec::new();
        for (index, &(class, count, target)) in cases.iter().enumerate() {
            let has_class = self.has_class(receiver, class);
            let mut rest = Vec::new();
            let entered = if is_complete && index + 1 == cases.len() {
                self.guess(has_class, Reason::Class)
            } else {
                self.require(has_class, (count / left).clamp(0.001, 0.999), &mut rest)
            };
            let outcome = entered.and_then(|()| self.call_exactly(target, &self.vm.method(target), args));
            self.collect(outcome, &mut done)?;
            left = (left - count).max(1.0);
            let Some(path) = rest.pop() else { return self.join(done) };
            self.path = path;
        }
        let outcome = self.call_virtually(site, info, args);
        self.collect(outcome, &mut done)?;
        self.join(done)
    }

    fn call_virtually(&mut self, site: CallSite, info: &MethodInfo, args: &[Value]) -> Step {
        self.check_interface(Some(args[0]), site.interface.filter(|&interface| interface != info.holder))?;
        match info.selection {
            Selection::Interface(index) => {
                self.call(Op::CallInterface(info.holder, index), None, site.method, info.result, args)
            }
            Selection::Virtual(index) => {
                let class = self.class_of(args[0]);
                let slot = self.pointer(class, self.vm.layout().class.vtable + i32::from(index) * 4);
                self.call(Op::Call, Some(slot), site.method, info.result, args)
            }
            Selection::Direct => self.call_exactly(site.method, info, args),
        }
    }

    /// Calls, inlines or carries out exactly this method, and pushes its result.
    pub(super) fn call_exactly(&mut self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Step {
        if let Some(linker) = info.linker {
            return self.link_to(linker, method, info, args);
        }
        if self.intrinsic(method, info, args)? || self.inline(method, info, args)? {
            return Ok(());
        }
        self.call_slot(method, info, args)
    }

    pub(super) fn call_slot(&mut self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Step {
        let slot = self.graph.long(info.slot);
        let op = if self.scopes.is_empty() { Op::CallVm } else { Op::Call };
        self.call(op, Some(slot), method, info.result, args)
    }

    fn call(&mut self, op: Op, slot: Option<Value>, declared: MethodId, result: Kind, args: &[Value]) -> Step {
        let operands: SmallVec<Value, 8> = slot.into_iter().chain(args.iter().copied()).collect();
        let value = self.emit_throwing(op, Ty::of(result), &operands)?;
        if result == Kind::Reference {
            self.graph[value].known = self.instance_type(self.vm.declared_class(declared, None));
        }
        self.graph[value].is_boolean = result == Kind::Boolean;
        self.push(value);
        Ok(())
    }

    /// `invokeBasic` and `linkTo*`. With a constant handle or member, they are calls like any other.
    fn link_to(&mut self, linker: Linker, method: MethodId, info: &MethodInfo, all: &[Value]) -> Step {
        let (key, args) =
            if linker == Linker::Basic { (all[0], all) } else { (all[all.len() - 1], &all[..all.len() - 1]) };
        if matches!(linker, Linker::Special | Linker::Selecting) {
            self.check_null(args[0])?;
        }
        if let Some(target) = self.graph.object_id(key).and_then(|key| self.vm.target_of(key)) {
            let target_info = self.vm.method(target);
            let fits = |(&kind, &arg): (&Kind, &Value)| Ty::of(kind) == self.graph[arg].ty;
            let agrees = target_info.arguments.len() == args.len() && target_info.arguments.iter().zip(args).all(fits);
            if agrees && Ty::of(target_info.result) == Ty::of(info.result) {
                return self.call_linked(linker, target, &target_info, args);
            }
        }
        let steps: &[KnownField] = match linker {
            Linker::Basic => &[KnownField::HandleForm, KnownField::FormEntry, KnownField::MemberTarget],
            Linker::Static | Linker::Special => &[KnownField::MemberTarget],
            Linker::Selecting => return self.call_slot(method, info, all),
        };
        let Some(fields) = steps.iter().map(|&step| self.vm.known_field(step)).collect::<Option<Vec<_>>>() else {
            return self.call_slot(method, info, all);
        };
        let target = fields.iter().fold(key, |object, field| self.read_field(Some(object), field));
        let target = self.as_address(target);
        let slot = self.pointer(target, self.vm.layout().method_slot);
        self.call(Op::Call, Some(slot), method, info.result, args)
    }

    /// The address of metadata that an injected field holds.
    pub(super) fn as_address(&mut self, value: Value) -> Value {
        if self.graph[value].ty == Ty::Int { self.unary(Unary::ZeroExtend, Ty::Long, value) } else { value }
    }

    fn call_linked(&mut self, linker: Linker, target: MethodId, info: &MethodInfo, args: &[Value]) -> Step {
        // The handle's type vouches for the arguments, whose classes its lambda form has erased.
        for (index, &arg) in args.iter().enumerate().filter(|_| self.request.budget == Budget::Full) {
            if self.graph[arg].ty == Ty::Ref {
                let declared: Type = self.instance_type(self.vm.declared_class(target, Some(index)));
                self.refine(arg, declared);
            }
        }
        if linker != Linker::Selecting || info.selection == Selection::Direct {
            return self.call_exactly(target, info, args);
        }
        let interface = matches!(info.selection, Selection::Interface(_)).then_some(info.holder);
        self.call_selected(CallSite { method: target, appendix: None, interface }, info, args, None)
    }

    /// The body of a native method that has an intrinsic, for the callers that can't see through to it.
    pub(super) fn native_root(&mut self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Step {
        let done = self.intrinsic(method, info, args)?;
        if done { Ok(()) } else { Err(Stop::Bailout(crate::Bailout("it has no bytecode"))) }
    }
}
