//! Intrinsics. Each does the common case, and leaves the rest, such as every error, to a call of the method itself.

use carafe_classfile::Kind;

use super::{Builder, Path, Step};
use crate::Budget;
use crate::intrinsic::Form;
use crate::ir::{Access, Binary, Check, Condition, Null, Op, Order, Place, Ty, Type, Unary, Value};
use crate::runtime::{Helper, Library, ObjectLayout, Routine};
use crate::tables::Reason;
use crate::vm::{ClassId, Known, KnownField, MethodId, MethodInfo};

/// How likely the common case is.
const USUALLY: f32 = 0.9999;

/// Where an intrinsic sends all but its common case.
pub enum Others {
    /// To the interpreter.
    Exit,
    /// Along these paths to a call.
    Call(Vec<Path>),
}

/// A field of the VM's thread. They count as one place, which only calls and these intrinsics write.
fn thread_field(kind: Kind, offset: i32) -> Access {
    Access::plain(kind, offset, Place::Field(0))
}

impl Builder<'_> {
    /// Carries out the method if it is an intrinsic that applies, and tells whether it did.
    pub(super) fn intrinsic(&mut self, method: MethodId, info: &MethodInfo, args: &[Value]) -> Step<bool> {
        let Some(form) = info.intrinsic.map(|intrinsic| intrinsic.0).filter(|&form| self.applies(form, args)) else {
            return Ok(false);
        };
        self.note_call(method, "intrinsic");
        let may_leave = !matches!(form, Form::IdentityHash | Form::Clone) && self.may_guess(Reason::Intrinsic);
        let (mut others, mut done) = (if may_leave { Others::Exit } else { Others::Call(Vec::new()) }, Vec::new());
        let outcome = self.common_case(form, info, args, &mut others).map(|result| self.push(result));
        self.collect(outcome, &mut done)?;
        if let Others::Call(paths) = others {
            let outcome = self.join(paths).and_then(|()| self.call_slot(method, info, args));
            self.collect(outcome, &mut done)?;
        }
        self.join(done).map(|()| true)
    }

    fn applies(&self, form: Form, args: &[Value]) -> bool {
        // In quick code, a call of the method's own compiled form is smaller.
        let is_roomy = self.request.budget == Budget::Full || self.scopes.is_empty();
        match form {
            Form::Unary(Unary::Floor | Unary::Ceil | Unary::Rint) | Form::Fma => self.request.processor.has_fma(),
            Form::AllocateInstance => self
                .mirrored(args[1])
                .map(|class| self.vm.class(class))
                .is_some_and(|class| !class.is_abstract && class.kind == Kind::Reference && class.component.is_none()),
            Form::IsConstant => self.request.budget == Budget::Full,
            Form::CallerClass => self.caller_class().is_some(),
            Form::Box(kind) => self.request.budget == Budget::Full && self.vm.box_cache(kind).is_some(),
            Form::Referent | Form::RefersTo => self.vm.known_field(KnownField::Referent).is_some(),
            Form::IsInstance | Form::IsAssignableFrom | Form::NewArray => {
                is_roomy && self.vm.known_field(KnownField::MirrorClass).is_some()
            }
            Form::IdentityHash | Form::Clone | Form::ArrayCopy | Form::CheckIndex | Form::Exact(_) => is_roomy,
            _ => true,
        }
    }

    /// The class of the method that has called the current one, if that call has been inlined.
    fn caller_class(&self) -> Option<ClassId> {
        self.scopes.iter().rev().skip(1).find(|scope| !self.vm.is_relay(scope.method)).map(|scope| scope.info.holder)
    }

    fn mirrored(&self, mirror: Value) -> Option<ClassId> {
        self.vm.mirrored(self.graph.object_id(mirror)?)
    }

    /// The class that a `Class` stands for.
    fn class_in(&mut self, mirror: Value) -> Value {
        match (self.mirrored(mirror), self.vm.known_field(KnownField::MirrorClass)) {
            (Some(class), _) => self.graph.long(class.0),
            (None, field) => {
                let field = field.expect("the intrinsic applies");
                let class = self.load(Access::plain(field.kind, field.offset as i32, Place::Fixed), &[mirror]);
                self.as_address(class)
            }
        }
    }

    /// Goes on with the common case, in which the condition is true.
    pub(super) fn expect(&mut self, condition: Condition, others: &mut Others) -> Step {
        match others {
            Others::Exit => self.guess(condition, Reason::Intrinsic),
            Others::Call(paths) => self.require(condition, USUALLY, paths),
        }
    }

    pub(super) fn expect_nonzero(&mut self, value: Value, others: &mut Others) -> Step {
        let is_zero = self.is_zero(value);
        self.expect(!is_zero, others)
    }

    fn common_case(&mut self, form: Form, info: &MethodInfo, args: &[Value], others: &mut Others) -> Step<Value> {
        let (ty, layout) = (Ty::of(info.result), self.vm.layout());
        Ok(match form {
            Form::KeepAlive => self.emit(Op::KeepAlive, Ty::Void, args),
            Form::Unary(op @ (Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount)) => {
                let count = self.unary(op, self.graph[args[0]].ty, args[0]);
                if self.graph[count].ty == Ty::Long { self.unary(Unary::Convert, Ty::Int, count) } else { count }
            }
            Form::Unary(op) => self.unary(op, ty, args[0]),
            Form::Binary(op) => {
                if matches!(op, Binary::UnsignedDiv | Binary::UnsignedRem) {
                    self.expect_nonzero(args[1], others)?;
                }
                self.binary(op, args[0], args[1])
            }
            Form::Exact(op) => {
                self.expect(!Condition::new(Check::Overflows(op), args[0], args[1]), others)?;
                self.binary(op, args[0], args[1])
            }
            Form::Fma => self.emit(Op::Fma, ty, args),
            Form::RotateRight => {
                let distance = self.unary(Unary::Neg, Ty::Int, args[1]);
                self.binary(Binary::RotateLeft, args[0], distance)
            }
            Form::CompareUnsigned => {
                let above = self.truth(Condition::new(Check::Below, args[1], args[0]));
                let below = self.graph.int(-1);
                self.select(Condition::new(Check::Below, args[0], args[1]), below, above)
            }
            Form::CheckIndex => {
                let zero = self.graph.constant(ty, 0);
                self.expect(!Condition::new(Check::Less, args[1], zero), others)?;
                self.expect(Condition::new(Check::Below, args[0], args[1]), others)?;
                args[0]
            }
            Form::IsConstant => self.graph.int(self.graph[args[0]].op.is_constant().into()),
            Form::GetClass => self.mirror_of(args[0]),
            Form::CallerClass => self.mirror_for(self.caller_class().expect("the intrinsic applies")),
            Form::Box(kind) => {
                let cache = self.constant(self.vm.box_cache(kind).expect("the intrinsic applies"));
                let least = self.graph.constant(Ty::of(kind), if kind == Kind::Char { 0 } else { -128 });
                let boxed = self.emit_fallible(Op::Box(info.holder), Ty::Ref, &[args[0], cache, least]);
                self.graph[boxed].known = Type::exactly(info.holder);
                boxed
            }
            Form::IdentityHash => {
                self.expect_nonzero(args[0], others)?;
                let status =
                    Access { order: Order::Opaque, ..Access::plain(Kind::Int, ObjectLayout::STATUS, Place::Any) };
                let (status, shift) = (self.load(status, &args[..1]), self.graph.int(layout.object.hash_shift as i32));
                let hash = self.binary(Binary::Ushr, status, shift);
                self.expect_nonzero(hash, others)?;
                hash
            }
            Form::Clone => {
                let thread = self.emit(Op::Thread, Ty::Long, &[]);
                let copy = self.emit(Op::Routine(Routine::Clone), Ty::Ref, &[thread, args[0]]);
                self.graph[copy].known = Type { non_null: false, ..self.type_of(args[0]) };
                self.expect_nonzero(copy, others)?;
                copy
            }
            Form::CurrentThread | Form::CarrierThread => {
                let (mut base, mut offset) = (self.emit(Op::Thread, Ty::Long, &[]), layout.thread.current);
                if form == Form::CarrierThread {
                    base = self.load(thread_field(Kind::Long, layout.thread.carrier), &[base]);
                    offset = layout.thread.carrier_object;
                }
                let current = self.load(thread_field(Kind::Reference, offset), &[base]);
                self.graph[current].known =
                    Type { class: Some(self.vm.known(Known::Thread)), exact: false, non_null: true };
                current
            }
            Form::ScopedValues => {
                let thread = self.emit(Op::Thread, Ty::Long, &[]);
                self.load(thread_field(Kind::Reference, layout.thread.scoped_values), &[thread])
            }
            Form::SetCurrentThread | Form::SetScopedValues => {
                let offset =
                    if form == Form::SetScopedValues { layout.thread.scoped_values } else { layout.thread.current };
                let operands = [self.emit(Op::Thread, Ty::Long, &[]), args[args.len() - 1]];
                self.emit(Op::Store(thread_field(Kind::Reference, offset)), Ty::Void, &operands)
            }
            Form::Nothing => Value::NONE,
            Form::NanoTime => self.emit(Op::Routine(Routine::NanoTime), Ty::Long, &[]),
            Form::IsInstance => self.dynamic_instance_of(args[0], args[1])?,
            Form::IsAssignableFrom => {
                self.expect_nonzero(args[1], others)?;
                let is_subtype = Condition::new(Check::Subtype, self.class_in(args[1]), self.class_in(args[0]));
                self.truth(is_subtype)
            }
            Form::NewArray => self.reflective_array(args[0], args[1], others)?,
            Form::ArrayCopy => self.array_copy(args, others)?,
            Form::Referent | Form::RefersTo => {
                let offset = self.vm.known_field(KnownField::Referent).map_or(0, |field| field.offset as i32);
                let access = Access { order: Order::Opaque, ..Access::plain(Kind::Reference, offset, Place::Any) };
                let referent = self.load(access, &args[..1]);
                if form == Form::Referent {
                    referent
                } else {
                    self.truth(Condition::new(Check::Equal, referent, args[1]))
                }
            }
            Form::AllocateInstance => self.new_instance(self.mirrored(args[1]).expect("the intrinsic applies")),
            Form::Get(kind, order) => self.unsafe_get(kind, order, args[1], args[2]),
            Form::Put(kind, order) => self.unsafe_put(kind, order, &args[1..]),
            Form::Atomic(op, kind) => self.emit(Op::Atomic(op, kind), ty, &args[1..]),
            Form::CompareAndSet(kind) => self.compare_and_set(kind, &args[1..]),
            Form::Fence(fence) => self.emit(Op::Fence(fence), Ty::Void, &[]),
            Form::Text(text) => self.text_routine(text, args, others)?,
            Form::Library(routine) => self.substitute(routine, ty, args, others)?,
        })
    }

    fn substitute(&mut self, routine: Library, ty: Ty, args: &[Value], others: &mut Others) -> Step<Value> {
        let as_bits =
            |&arg: &Value| if self.graph[arg].ty == Ty::Double { self.unary(Unary::Bits, Ty::Long, arg) } else { arg };
        let args: Vec<Value> = args.iter().map(as_bits).collect();
        let answer = self.emit(Op::Library(routine), if ty == Ty::Ref { ty } else { Ty::Long }, &args);
        if ty == Ty::Double {
            return Ok(self.unary(Unary::Bits, ty, answer));
        }
        let refusal = if ty == Ty::Ref { self.graph.null() } else { self.graph.long(Library::DECLINED) };
        self.expect(!Condition::new(Check::Equal, answer, refusal), others)?;
        Ok(match ty {
            Ty::Void => Value::NONE,
            Ty::Int => self.unary(Unary::Convert, ty, answer),
            _ => answer,
        })
    }

    fn mirror_of(&mut self, object: Value) -> Value {
        let class = self.class_of(object);
        self.mirror_in(class)
    }

    pub(super) fn mirror_for(&mut self, class: ClassId) -> Value {
        let class = self.graph.long(class.0);
        self.mirror_in(class)
    }

    fn mirror_in(&mut self, class: Value) -> Value {
        if let Some(mirror) = self.graph.class_id(class).and_then(|class| self.vm.mirror(class)) {
            return self.constant(mirror);
        }
        let root = self.pointer(class, self.vm.layout().class.mirror);
        let mirror = self.load(Access::plain(Kind::Reference, 0, Place::Fixed), &[root]);
        self.graph[mirror].known = Type::exactly(self.vm.known(Known::Class));
        mirror
    }

    fn dynamic_instance_of(&mut self, mirror: Value, object: Value) -> Step<Value> {
        if let Some(class) = self.mirrored(mirror) {
            if self.vm.class(class).kind != Kind::Reference {
                return Ok(self.graph.int(0));
            }
            let is_instance = self.is_instance(object, class, Null::Fails);
            return Ok(self.truth(is_instance));
        }
        let (is_null, mut paths) = (self.is_zero(object), Vec::new());
        for (path, is_null) in self.split(is_null, 0.1).into_iter().zip([true, false]) {
            let Some(path) = path else { continue };
            self.path = path;
            let result = if is_null {
                self.graph.int(0)
            } else {
                let is_subtype = Condition::new(Check::Subtype, self.class_of(object), self.class_in(mirror));
                self.truth(is_subtype)
            };
            self.push(result);
            paths.push(self.leave());
        }
        self.join(paths).map(|()| self.pop())
    }

    fn reflective_array(&mut self, component: Value, length: Value, others: &mut Others) -> Step<Value> {
        let zero = self.graph.int(0);
        self.expect(!Condition::new(Check::Less, length, zero), others)?;
        if let Some(class) = self.mirrored(component).and_then(|class| self.vm.array_of(class)) {
            return Ok(self.new_array(class, length));
        }
        self.expect_nonzero(component, others)?;
        let (class, layout) = (self.class_in(component), self.vm.layout().class);
        let state = self.pointer(class, layout.state);
        let class = self.load(Access::plain(Kind::Int, layout.state_array, Place::Any), &[state]);
        self.expect_nonzero(class, others)?;
        let class = self.as_address(class);
        let array = self.emit_fallible(Op::Helper(Helper::NewArray), Ty::Ref, &[class, length]);
        self.graph[array].known.non_null = true;
        Ok(array)
    }
}
