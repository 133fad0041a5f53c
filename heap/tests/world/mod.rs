//! A stand-in for the VM: a few shapes, one mutator, and vectors for roots.

#![allow(dead_code, reason = "tests and benchmarks each use a part")]

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use carafe_heap::object::{LENGTH_OFFSET, array_base};
use carafe_heap::{
    Collection, CollectionKind, Config, Goal, Heap, Limits, Mutator, Reached, Ref, Roots, Scope, Shape, ShapeKind,
    Visit, map,
};

pub const MB: usize = 1 << 20;
/// The fields of a node. A reference object has the same, and [`LEFT`] is its referent.
pub const LEFT: u32 = 8;
pub const RIGHT: u32 = 12;
pub const VALUE: u32 = 16;

/// The class word of the one class of each kind.
pub fn class_of(kind: ShapeKind) -> u32 {
    map::HOT.start as u32 + 64 * (kind as u32 + 1)
}

fn define_classes() {
    use ShapeKind::{Final, Instance, Phantom, PrimitiveArray, ReferenceArray, Soft, Weak};
    let offsets = map::HOT.start as u32;
    // SAFETY: the span is mapped, and nothing else uses it.
    unsafe { (offsets as usize as *mut [u32; 2]).write([LEFT, RIGHT]) };
    for kind in [Instance, Soft, Weak, Final, Phantom, PrimitiveArray, ReferenceArray] {
        let shape = match kind {
            Instance => Shape { size: 24, ref_offsets: offsets, ref_count: 2, kind, element_shift: 0 },
            PrimitiveArray => Shape { size: array_base(0), kind, ..Shape::default() },
            ReferenceArray => Shape { size: array_base(2), kind, element_shift: 2, ..Shape::default() },
            _ => Shape { size: 24, ref_offsets: offsets + 4, ref_count: 1, kind, element_shift: 0 },
        };
        // SAFETY: as above.
        unsafe { (class_of(kind) as usize as *mut Shape).write(shape) };
    }
}

/// The offset of an element of a reference array.
pub fn element(index: usize) -> u32 {
    array_base(2) + index as u32 * 4
}

#[derive(Default)]
pub struct Program {
    pub mutator: Mutator,
    pub roots: Vec<Ref>,
    pub weak: Vec<Ref>,
    /// Pairs of an owner and what is alive as long as it is.
    pub dependent: Vec<[Ref; 2]>,
}

impl Roots for Program {
    fn mutators(&mut self, visit: &mut dyn FnMut(&mut Mutator)) {
        visit(&mut self.mutator);
    }

    fn strong(&mut self, scope: Scope, visit: &mut Visit) {
        visit(&mut self.roots);
        if scope != Scope::Independent {
            visit(self.dependent.as_flattened_mut());
        }
    }

    fn dependent(&mut self, reached: &dyn Reached, visit: &mut Visit) {
        self.dependent.iter_mut().filter(|[owner, _]| reached.object(*owner)).for_each(|pair| visit(pair));
    }

    fn forget_unreached(&mut self, reached: &dyn Reached) {
        self.dependent.retain(|[owner, _]| reached.object(*owner));
    }

    fn weak(&mut self, _: Scope, visit: &mut Visit) {
        visit(&mut self.weak);
    }

    fn referent_offset(&mut self) -> u32 {
        LEFT
    }
}

pub struct World {
    pub heap: Heap,
    pub program: Program,
    pub kinds: Vec<CollectionKind>,
    /// The address map holds one heap at a time.
    _turn: MutexGuard<'static, ()>,
}

impl World {
    pub fn new(max_size: usize, workers: usize, stress_interval: u64) -> World {
        let limits = Limits { max_size, initial_size: 0, nursery_size: None, workers };
        World::with(Config { limits: Box::new(move || limits), stress_interval, collector_off: false })
    }

    pub fn with(config: Config) -> World {
        static TURN: Mutex<()> = Mutex::new(());
        static SET_UP: Once = Once::new();
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        SET_UP.call_once(|| {
            carafe_heap::reserve().expect("the addresses are free");
            define_classes();
        });
        World { heap: Heap::new(config), program: Program::default(), kinds: Vec::new(), _turn: turn }
    }

    pub fn collect(&mut self, goal: Goal) -> Collection {
        let collection = self.heap.collect(&mut self.program, goal).expect("the collector is on");
        self.kinds.push(collection.kind);
        collection
    }

    pub fn collect_young(&mut self) {
        assert_eq!(self.collect(Goal::Allocate(8)).kind, CollectionKind::Young);
    }

    #[cold]
    fn allocate_slowly(&mut self, size: usize) -> Option<usize> {
        self.heap.allocate(&mut self.program.mutator, size).or_else(|| {
            self.collect(Goal::Allocate(size)).has_room.then_some(())?;
            self.heap.allocate_after_collection(&mut self.program.mutator, size)
        })
    }

    #[inline]
    fn allocate(&mut self, kind: ShapeKind, size: usize) -> Option<Ref> {
        let address = self.program.mutator.try_allocate(size).or_else(|| self.allocate_slowly(size))?;
        let object = Ref::from_address(address);
        object.set(0, class_of(kind));
        Some(object)
    }

    /// A node or a reference object.
    #[inline]
    pub fn object(&mut self, kind: ShapeKind, value: u64) -> Ref {
        let object = self.allocate(kind, 24).expect("the heap has room");
        object.set(VALUE, value);
        object
    }

    #[inline]
    pub fn node(&mut self, value: u64) -> Ref {
        self.object(ShapeKind::Instance, value)
    }

    pub fn array(&mut self, kind: ShapeKind, length: usize) -> Option<Ref> {
        let bytes = if kind == ShapeKind::ReferenceArray { length * 4 } else { length };
        let array = self.allocate(kind, (12 + bytes).next_multiple_of(8))?;
        array.set(LENGTH_OFFSET, length as u32);
        Some(array)
    }

    /// Adds a root, and returns its index.
    pub fn keep(&mut self, object: Ref) -> usize {
        self.program.roots.push(object);
        self.program.roots.len() - 1
    }

    pub fn root(&self, index: usize) -> Ref {
        self.program.roots[index]
    }

    /// Stores `value` in the object of a root.
    pub fn store(&mut self, root: usize, offset: u32, value: Ref) {
        self.program.mutator.store(self.program.roots[root], offset, value);
    }

    /// A full binary tree whose nodes all hold 1.
    pub fn tree(&mut self, depth: u32) -> Ref {
        if depth == 0 {
            return self.node(1);
        }
        for _ in 0..2 {
            let child = self.tree(depth - 1);
            self.keep(child);
        }
        let node = self.node(1);
        for offset in [RIGHT, LEFT] {
            node.set(offset, self.program.roots.pop().expect("a child was pushed"));
        }
        node
    }
}

/// The sum of the values in a tree.
pub fn sum(tree: Ref) -> u64 {
    if tree.is_null() { 0 } else { tree.get::<u64>(VALUE) + sum(tree.get(LEFT)) + sum(tree.get(RIGHT)) }
}

/// A seeded source of numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}
