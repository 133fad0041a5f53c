//! Virtual objects: making them real, and describing them in frame states.

use std::rc::Rc;

use carafe_classfile::Kind;
use smallvec::SmallVec;

use super::Walk;
use crate::Vm;
use crate::ir::*;
use crate::vm::ClassId;

/// The most fields, and the most elements, of a virtual object.
const FIELDS: usize = 40;
const ELEMENTS: i64 = 16;

#[derive(PartialEq)]
pub struct Shape {
    pub class: ClassId,
    is_array: bool,
    /// For a box, the array of those that are shared.
    pub cache: Option<Value>,
    /// How each field or element is reached.
    pub fields: Vec<Access>,
}

impl Shape {
    /// The shape of what `node` allocates, if that may be virtual.
    pub fn of(graph: &Graph, vm: &dyn Vm, node: Value) -> Option<Shape> {
        let Node { op, args, .. } = &graph[node];
        match *op {
            Op::New(class) | Op::Box(class) => {
                let fields: Vec<_> = vm.instance_fields(class).iter().map(Access::of_field).collect();
                let fits = fields.len() <= FIELDS && !vm.class(class).is_reference;
                fits.then(|| Shape { class, is_array: false, cache: args.get(1).copied(), fields })
            }
            Op::NewArray(class) => {
                let length = graph.bits(args[0]).filter(|length| (0..=ELEMENTS).contains(length))?;
                let kind = vm.class(vm.class(class).component?).kind;
                let element = Access::element(if kind == Kind::Boolean { Kind::Byte } else { kind });
                Some(Shape { class, is_array: true, cache: None, fields: vec![element; length as usize] })
            }
            _ => None,
        }
    }

    /// The field that an access names. No other thread sees the object, so the access's order does not matter.
    pub fn field(&self, graph: &Graph, access: Access, index: &[Value]) -> Option<usize> {
        let access = Access { order: Order::Plain, ..access };
        match index {
            [] if !self.is_array => self.fields.iter().position(|&field| field == access),
            &[index] if self.is_array => {
                usize::try_from(graph.bits(index)?).ok().filter(|&index| self.fields.get(index) == Some(&access))
            }
            _ => None,
        }
    }
}

/// What holds of an object on every path.
pub struct Object {
    pub shape: Rc<Shape>,
    /// The allocations that it may have come from.
    pub origins: SmallVec<Value, 2>,
    /// How often it comes into being, how often it is materialised, and in how many places.
    pub frequency: f32,
    pub materialised: f32,
    pub places: u32,
}

#[derive(Clone)]
pub enum Status {
    /// A field may name another object.
    Virtual {
        fields: Operands,
        locks: u32,
    },
    Real(Value),
}

/// The objects at one point.
#[derive(Clone, Default)]
pub struct Heap(pub Vec<(Value, Status)>);

impl Heap {
    pub fn status(&self, object: Value) -> Option<&Status> {
        self.0.iter().rev().find(|entry| entry.0 == object).map(|entry| &entry.1)
    }

    pub fn status_mut(&mut self, object: Value) -> &mut Status {
        &mut self.0.iter_mut().rev().find(|entry| entry.0 == object).expect("a live object has a status").1
    }

    /// How often `value` is locked, if it is a virtual object.
    pub fn locks(&self, value: Value) -> Option<u32> {
        if let Status::Virtual { locks, .. } = self.status(value)? { Some(*locks) } else { None }
    }

    /// The fields of `value`, if it is a virtual object.
    pub fn fields(&self, value: Value) -> &[Value] {
        if let Some(Status::Virtual { fields, .. }) = self.status(value) { fields } else { &[] }
    }

    /// The value that stands for `value`, which is not virtual.
    pub fn real(&self, value: Value) -> Value {
        if let Some(&Status::Real(real)) = self.status(value) { real } else { value }
    }
}

impl Walk<'_> {
    pub(super) fn shape_if_virtual(&self, block: Block, value: Value) -> Option<Rc<Shape>> {
        let object = self.objects.get(&value)?;
        self.heaps[block].locks(value).map(|_| object.shape.clone())
    }

    /// Makes `name` stand for an object that comes into being in `block`.
    pub(super) fn declare(&mut self, block: Block, name: Value, shape: Rc<Shape>, origins: SmallVec<Value, 2>) {
        self.graph[name].known = Type::exactly(shape.class);
        let frequency = self.graph[block].frequency;
        self.objects.insert(name, Object { shape, origins, frequency, materialised: 0.0, places: 0 });
    }

    pub(super) fn allocate(&mut self, block: Block, node: Value, shape: Rc<Shape>) {
        let fields = match shape.cache {
            Some(_) => SmallVec::from([self.graph[node].args[0]]),
            None => shape.fields.iter().map(|field| self.graph.constant(Ty::of(field.kind), 0)).collect(),
        };
        self.heaps[block].0.push((node, Status::Virtual { fields, locks: 0 }));
        self.declare(block, node, shape, SmallVec::from([node]));
    }

    /// The real value of `value`. If it is virtual, it is made at the end of `block`, as far as that has been walked.
    /// An allocation may throw, so it can move neither into the range of a handler nor out of one.
    pub(super) fn materialise(&mut self, block: Block, value: Value, is_barred: bool) -> Value {
        let Some(object) = self.objects.get_mut(&value) else { return value };
        let (fields, locks) = match self.heaps[block].status_mut(value) {
            Status::Real(real) => return *real,
            Status::Virtual { fields, locks } => (fields.clone(), *locks),
        };
        if is_barred || object.origins.iter().any(|&origin| self.graph[origin].is_covered) {
            self.lessons.pinned.extend(&object.origins);
        }
        (object.materialised, object.places) = (object.materialised + self.graph[block].frequency, object.places + 1);
        let (shape, origin) = (object.shape.clone(), object.origins[0]);
        let Node { op, at, mut args, .. } = self.graph[origin].clone();
        if shape.cache.is_some() {
            args[0] = fields[0];
        }
        // The fields' objects come first where no cycle prevents it, so that the stores need no barrier.
        let is_leaf =
            |walk: &Self, field| walk.heaps[block].fields(field).iter().all(|it| !walk.objects.contains_key(it));
        for &field in &fields {
            if field != value && is_leaf(self, field) {
                self.materialise(block, field, is_barred);
            }
        }
        let real = self.graph.emit_in(block, op, Ty::Ref, &args, at);
        self.graph[real].known = Type::exactly(shape.class);
        *self.heaps[block].status_mut(value) = Status::Real(real);
        self.described = None;
        for (index, (&access, &field)) in shape.fields.iter().zip(&fields).enumerate() {
            if shape.cache.is_none() && self.graph.bits(field) != Some(0) {
                let index = shape.is_array.then(|| self.graph.int(index as i32));
                let args = [&[real], index.as_slice(), &[self.materialise(block, field, is_barred)]].concat();
                self.graph.emit_in(block, Op::Store(access), Ty::Void, &args, at);
            }
        }
        self.graph.emit_in(block, Op::Publish, Ty::Void, &[], at);
        (0..locks).for_each(|_| _ = self.graph.emit_in(block, Op::Lock, Ty::Void, &[real], at));
        real
    }

    /// A frame state like `state` that names no object of the walk.
    pub(super) fn describe(&mut self, block: Block, state: StateId) -> StateId {
        if let Some((_, copy)) = self.described.filter(|described| described.0 == state) {
            return copy;
        }
        let mut removed = Vec::new();
        let copy = self.describe_frame(block, state, &mut removed);
        self.described = Some((state, copy));
        copy
    }

    fn describe_frame(&mut self, block: Block, id: StateId, removed: &mut Vec<(Value, Value)>) -> StateId {
        let caller = self.graph.states[id].caller.map(|caller| self.describe_frame(block, caller, removed));
        let state = &self.graph.states[id];
        let is_affected = |&value: &Value| {
            self.objects.contains_key(&self.aliases.resolve(value)) || matches!(self.graph[value].op, Op::Removed(_))
        };
        if caller == state.caller && !state.values.iter().any(is_affected) {
            return id;
        }
        let mut copy = State { caller, ..state.clone() };
        copy.values.iter_mut().for_each(|value| *value = self.describe_value(block, *value, removed));
        self.graph.states.push(copy)
    }

    fn describe_value(&mut self, block: Block, value: Value, removed: &mut Vec<(Value, Value)>) -> Value {
        let value = self.aliases.resolve(value);
        if let Some(&(_, known)) = removed.iter().find(|known| known.0 == value) {
            return known;
        }
        let (op, mut fields) = match (self.graph[value].op, self.shape_if_virtual(block, value)) {
            (op @ Op::Removed(_), _) => (op, self.graph[value].args.clone()),
            (_, None) => return self.heaps[block].real(value),
            (_, Some(shape)) => {
                let stride =
                    |index, access: &Access| if shape.is_array { index * access.kind.bytes() as i32 } else { 0 };
                let places = shape.fields.iter().zip(0..).map(|(it, index)| (it.offset + stride(index, it), it.kind));
                let values = places.zip(self.heaps[block].fields(value).iter().copied());
                let is_box = shape.cache.is_some();
                let (fields, values) = values.filter(|field| is_box || self.graph.bits(field.1) != Some(0)).unzip();
                let locks = self.heaps[block].locks(value).unwrap_or(0);
                let length = if shape.is_array { shape.fields.len() as u32 } else { is_box.into() };
                self.graph.removed.push(Removed { class: shape.class, length, locks, fields });
                (Op::Removed(self.graph.removed.len() as u32 - 1), values)
            }
        };
        let node = self.graph.node(op, Ty::Ref, &[], Default::default());
        removed.push((value, node));
        fields.iter_mut().for_each(|field| *field = self.describe_value(block, *field, removed));
        self.graph[node].args = fields;
        node
    }
}
