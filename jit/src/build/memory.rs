//! Fields, array elements and allocation.

use carafe_classfile::Kind;

use super::{Builder, Fact, Step};
use crate::Budget;
use crate::ir::{Access, Check, Condition, Null, Op, Order, Place, Ty, Type, Value};
use crate::runtime::Helper;
use crate::tables::Reason;
use crate::vm::{ClassId, FieldInfo};

impl Builder<'_> {
    pub(super) fn load(&mut self, access: Access, operands: &[Value]) -> Value {
        self.emit(Op::Load(access), Ty::of(access.kind), operands)
    }

    /// The address at `offset` in the metadata at `base`.
    pub(super) fn pointer(&mut self, base: Value, offset: i32) -> Value {
        self.emit(Op::Pointer(offset), Ty::Long, &[base])
    }

    /// Whether the current instruction is part of an access to memory that another thread may free.
    pub(super) fn is_scoped(&self) -> bool {
        self.scopes.iter().any(|scope| scope.info.is_scoped)
    }

    /// How to reach a field of `object`, or a static one, and the base to reach it from.
    fn field_access(&mut self, object: Option<Value>, field: &FieldInfo) -> (Access, Value) {
        let scoped = self.is_scoped() && !field.is_final;
        self.scoped_accesses += u32::from(scoped);
        let order = if field.is_volatile {
            Order::Volatile
        } else if scoped {
            Order::Scoped
        } else {
            Order::Plain
        };
        let (base, offset) = object.map_or_else(|| (self.graph.long(field.offset), 0), |object| (object, field.offset));
        (Access { offset: offset as i32, order, ..Access::of_field(field) }, base)
    }

    /// Resolves a field instruction, and checks its object or initialises its class.
    fn field_operands(&mut self, index: u16, is_static: bool, writes: bool) -> Step<(Option<Value>, FieldInfo)> {
        let field = self.resolved(self.vm.field_ref(self.scope().method, index, is_static, writes))?;
        let object = (!is_static).then(|| self.pop());
        match object {
            Some(object) => self.check_null(object)?,
            None => self.initialize(field.holder),
        }
        Ok((object, field))
    }

    pub(super) fn get_field(&mut self, index: u16, is_static: bool) -> Step<Value> {
        let (object, field) = self.field_operands(index, is_static, false)?;
        match object.filter(|_| field.is_target) {
            Some(site) => self.call_target(site, &field),
            None => Ok(self.read_field(object, &field)),
        }
    }

    /// The target of a call site: a constant, behind a check that it has not been relinked, so that calls see through.
    fn call_target(&mut self, site: Value, field: &FieldInfo) -> Step<Value> {
        let found = self.load(Access { order: Order::Opaque, ..Access::of_field(field) }, &[site]);
        self.graph[found].known = self.instance_type(field.declared);
        let guesses = self.request.budget == Budget::Full && self.request.speculates && self.request.guesses_targets;
        let site = self.graph.object_id(site).filter(|_| guesses);
        let Some(target) =
            site.and_then(|site| self.vm.field_value(Some(site), &FieldInfo { is_stable: true, ..*field }))
        else {
            return Ok(found);
        };
        let target = self.constant(target);
        self.guess(Condition::new(Check::Equal, found, target), Reason::Relinked).map(|()| target)
    }

    pub(super) fn read_field(&mut self, object: Option<Value>, field: &FieldInfo) -> Value {
        let constant = object.map_or(Some(None), |object| self.graph.object_id(object).map(Some));
        if let Some(value) = constant.and_then(|object| self.vm.field_value(object, field)) {
            let value = self.constant(value);
            if field.is_stable {
                self.stable.insert(value);
            }
            return value;
        }
        if let Some(boxed) = object.filter(|&object| matches!(self.graph[object].op, Op::Box(_))) {
            return self.graph[boxed].args[0];
        }
        let stored = self.path.facts.iter().rev().find_map(|fact| match *fact {
            Fact::Field { object: holder, offset, value, .. } if (Some(holder), offset) == (object, field.offset) => {
                Some(value)
            }
            _ => None,
        });
        stored.unwrap_or_else(|| {
            let (access, base) = self.field_access(object, field);
            let value = self.load(access, &[base]);
            self.graph[value].known = self.instance_type(field.declared);
            value
        })
    }

    pub(super) fn put_field(&mut self, index: u16, is_static: bool) -> Step {
        let value = self.pop();
        let (object, field) = self.field_operands(index, is_static, true)?;
        self.scope_mut().wrote_final |= field.is_final && !is_static;
        self.write_field(object, &field, value);
        Ok(())
    }

    pub(super) fn write_field(&mut self, object: Option<Value>, field: &FieldInfo, value: Value) {
        let value = self.narrow(field.kind, value);
        let (access, base) = self.field_access(object, field);
        self.emit(Op::Store(access), Ty::Void, &[base, value]);
        self.path.forget_fields(Some(field.offset));
        if matches!(self.graph[base].op, Op::New(_)) && access.order == Order::Plain {
            self.path.learn(Fact::Field { object: base, offset: field.offset, value, lasting: field.is_set_once });
        }
    }

    pub(super) fn length(&mut self, array: Value) -> Value {
        match self.graph.object_id(array).and_then(|array| self.vm.array_length(array)) {
            Some(length) => self.graph.int(length as i32),
            None => self.compute(Op::Length, Ty::Int, &[array]),
        }
    }

    fn element_operands(&mut self) -> Step<(Value, Value)> {
        let (index, array) = (self.pop(), self.pop());
        self.check_null(array)?;
        let length = self.length(array);
        self.check(Condition::new(Check::Below, index, length), Helper::ThrowIndex)?;
        Ok((array, index))
    }

    fn component_of(&self, array: Value) -> Option<ClassId> {
        self.vm.class(self.type_of(array).class?).component
    }

    pub(super) fn load_element(&mut self, kind: Kind) -> Step<Value> {
        let (array, index) = self.element_operands()?;
        if let (true, Some(object), Some(index)) =
            (self.stable.contains(&array), self.graph.object_id(array), self.graph.bits(index))
            && let Some(element) = self.vm.element_value(object, index as u32)
        {
            let element = self.constant(element);
            self.stable.insert(element);
            return Ok(element);
        }
        let value = self.load(Access::element(kind), &[array, index]);
        if kind == Kind::Reference {
            self.graph[value].known = self.instance_type(self.component_of(array));
        }
        Ok(value)
    }

    pub(super) fn store_element(&mut self, kind: Kind) -> Step {
        let mut value = self.pop();
        let (array, index) = self.element_operands()?;
        if kind == Kind::Reference {
            self.check_store(array, value)?;
        } else if kind == Kind::Byte && !matches!(self.graph.range(value), (0.., ..=1)) {
            let bytes = self.resolved(self.vm.primitive_array(Kind::Byte))?;
            let holds_booleans = !self.has_class(array, bytes);
            if self.settle(holds_booleans).is_err() && self.may_guess(Reason::Class) {
                self.guess(!holds_booleans, Reason::Class)?;
            } else if self.settle(holds_booleans) != Ok(false) {
                let truth = self.narrow(Kind::Boolean, value);
                value = self.select(holds_booleans, truth, value);
            }
        }
        self.emit(Op::Store(Access::element(kind)), Ty::Void, &[array, index, value]);
        Ok(())
    }

    fn check_store(&mut self, array: Value, value: Value) -> Step {
        if self.graph.bits(value).is_some()
            || self.graph[value].op == Op::Load(Access::element(Kind::Reference)) && self.graph[value].args[0] == array
        {
            return Ok(());
        }
        if !self.type_of(array).exact
            && let Some(class) = self.profile_type(array).and_then(|types| types.only())
            && self.may_guess(Reason::Class)
            && self.may_have_class(array, class)
        {
            let has_class = self.has_class(array, class);
            self.guess(has_class, Reason::Class)?;
        }
        if let Some(component) = self.component_of(array).filter(|_| self.type_of(array).exact) {
            let fits = self.is_instance(value, component, Null::Passes);
            if self.settle(fits) == Ok(true) {
                return Ok(());
            }
            if self.may_guess(Reason::Throws) {
                return self.guess(fits, Reason::Throws);
            }
        }
        self.check(Condition::new(Check::Storable, array, value), Helper::ThrowStore)
    }

    pub(super) fn new_instance(&mut self, class: ClassId) -> Value {
        self.initialize(class);
        let object = if self.vm.class(class).is_finalizable {
            let class = self.graph.long(class.0);
            self.emit_fallible(Op::Helper(Helper::New), Ty::Ref, &[class])
        } else {
            self.emit_fallible(Op::New(class), Ty::Ref, &[])
        };
        self.graph[object].known = Type::exactly(class);
        object
    }

    pub(super) fn new_array(&mut self, class: ClassId, length: Value) -> Value {
        let array = self.emit_fallible(Op::NewArray(class), Ty::Ref, &[length]);
        self.graph[array].known = Type::exactly(class);
        array
    }

    pub(super) fn new_multi_array(&mut self, class: ClassId, dimensions: u8) -> Value {
        let thread = self.emit(Op::Thread, Ty::Long, &[]);
        for dimension in (0..i32::from(dimensions)).rev() {
            let offset = self.vm.layout().thread.arguments + dimension * 8;
            let length = self.pop();
            self.emit(Op::Store(Access::plain(Kind::Int, offset, Place::Any)), Ty::Void, &[thread, length]);
        }
        let operands = [self.graph.long(class.0), self.graph.int(dimensions.into())];
        let array = self.emit_fallible(Op::Helper(Helper::NewMultiArray), Ty::Ref, &operands);
        self.graph[array].known = Type::exactly(class);
        array
    }
}
