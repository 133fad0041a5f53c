//! Partial escape analysis: an object exists only on the paths that need it.
//!
//! The pass walks the blocks in order and keeps each new object *virtual*, as a list of its fields' values. Loads,
//! stores, tests and locks act on that list. Any other use *materialises* the object just there, and a frame state
//! merely describes it. An object goes by the value that allocated it, or by the phi where several met.
//!
//! A walk is optimistic about loops and about the worth of delaying. When it learns better, it notes a [`Lessons`]
//! entry, and the walk is made again on a fresh copy of the graph.

mod joins;
mod objects;

use std::rc::Rc;

use carafe_classfile::Kind;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use self::joins::Header;
use self::objects::{Heap, Object, Shape, Status};
use super::Aliases;
use crate::Vm;
use crate::ir::*;

/// The most walks that one graph gets, and the most allocations that they follow.
const WALKS: usize = 8;
const OBJECTS: usize = 300;

/// What earlier walks have found out, about the allocations of the original graph.
#[derive(Default)]
struct Lessons {
    /// These stay where they are.
    pinned: FxHashSet<Value>,
    /// These are materialised before they meet another.
    apart: FxHashSet<Value>,
    /// These are materialised before the loop with this header.
    real_in_loop: FxHashSet<(Block, Value)>,
}

impl Lessons {
    fn count(&self) -> usize {
        self.pinned.len() + self.apart.len() + self.real_in_loop.len()
    }
}

struct Walk<'a> {
    graph: Graph,
    vm: &'a dyn Vm,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    shapes: &'a FxHashMap<Value, Rc<Shape>>,
    lessons: &'a mut Lessons,
    aliases: Aliases,
    objects: FxHashMap<Value, Object>,
    /// The objects at the end of each block, or as far as the walk has got in it.
    heaps: SecondaryMap<Block, Heap>,
    headers: FxHashMap<Block, Header>,
    /// The latest frame state to be rewritten and its copy, while no object has changed since.
    described: Option<(StateId, StateId)>,
}

pub fn remove_allocations(graph: &mut Graph, vm: &dyn Vm) {
    let nodes = graph.blocks.values().flat_map(|block| &block.nodes);
    let shapes: FxHashMap<_, _> =
        nodes.filter_map(|&node| Some((node, Rc::new(Shape::of(graph, vm, node)?)))).take(OBJECTS).collect();
    let cfg = Cfg::of(graph);
    if shapes.is_empty() || cfg.is_irreducible {
        return;
    }
    let (liveness, mut lessons) = (Liveness::of(graph, &cfg), Lessons::default());
    for _ in 0..WALKS {
        let known = lessons.count();
        let (aliases, objects, heaps, headers, described) = Default::default();
        let (cfg, liveness, shapes, lessons) = (&cfg, &liveness, &shapes, &mut lessons);
        let mut walk = Walk {
            graph: graph.clone(),
            vm,
            cfg,
            liveness,
            shapes,
            lessons,
            aliases,
            objects,
            heaps,
            headers,
            described,
        };
        cfg.order.iter().for_each(|&block| walk.visit_block(block));
        if walk.lessons.count() == known {
            walk.pin_escaping();
        }
        if walk.lessons.count() == known {
            walk.aliases.apply(&mut walk.graph);
            *graph = walk.graph;
            return;
        }
        if lessons.pinned.len() == shapes.len() {
            break;
        }
    }
}

impl Walk<'_> {
    /// An object that mostly escapes is cheaper to make where the program does, unless it escapes in one place. Then it
    /// is better made there, where its fields are stored with no barrier. Several that have met are each tried alone.
    fn pin_escaping(&mut self) {
        let escapes = |object: &&Object| {
            let share = object.materialised / object.frequency.max(f32::MIN_POSITIVE);
            share > if object.places == 1 && object.origins.len() == 1 { 1.1 } else { 0.9 }
                || object.places > 3 && share > 0.3
                || object.places > 8
        };
        for Object { origins, .. } in self.objects.values().filter(escapes) {
            if origins.len() == 1 { &mut self.lessons.pinned } else { &mut self.lessons.apart }.extend(origins);
        }
    }

    fn visit_block(&mut self, block: Block) {
        self.described = None;
        match self.graph[block].preds[..] {
            [] => {}
            [pred] => self.heaps[block] = self.heaps[pred].clone(),
            _ if self.cfg.headed_by(block).is_some() => self.enter_loop(block),
            _ => self.merge(block),
        }
        let mut nodes = std::mem::take(&mut self.graph[block].nodes);
        let terminator = nodes.pop().expect("a block has a terminator");
        self.graph[block].nodes.push(terminator);
        let header = self.graph[block].succs.first().copied().filter(|&succ| self.cfg.headed_by(succ).is_some());
        let entry = nodes.pop_if(|&mut last| self.graph[last].op == Op::LoopEntry);
        for node in nodes {
            if self.graph[node].op != Op::LoopEntry && self.visit(block, node) {
                self.graph.append(block, node);
            }
        }
        self.visit(block, terminator);
        match header {
            Some(header) if self.headers.contains_key(&header) => self.close_loop(block, header),
            Some(header) => {
                self.prepare_loop(block, header);
                if let Some(entry) = entry {
                    self.visit(block, entry);
                    self.graph.append(block, entry);
                }
            }
            None => {}
        }
    }

    /// Tells whether the node stays.
    fn visit(&mut self, block: Block, node: Value) -> bool {
        self.aliases.resolve_operands(&mut self.graph, node);
        if let Some(shape) = self.shapes.get(&node).filter(|_| !self.lessons.pinned.contains(&node)) {
            self.allocate(block, node, shape.clone());
            return false;
        }
        if self.graph[node].args.iter().any(|arg| self.objects.contains_key(arg)) {
            if let Some(result) = self.simulate(block, node) {
                self.aliases.set(node, result);
                return false;
            }
            // An address within an object must not live across an allocation.
            let is_barred = self.graph[node].is_covered || self.graph[node].op == Op::Address;
            for index in 0..self.graph[node].args.len() {
                self.graph[node].args[index] = self.materialise(block, self.graph[node].args[index], is_barred);
            }
        }
        if let Some(state) = self.graph[node].state {
            self.graph[node].state = Some(self.describe(block, state));
        }
        true
    }

    /// Carries out `node` on a virtual object if that can be done, and gives its value.
    fn simulate(&mut self, block: Block, node: Value) -> Option<Value> {
        let Node { op, args, at, .. } = self.graph[node].clone();
        if let Some(condition) = self.graph.condition(node) {
            return self.simulate_test(block, node, condition);
        }
        let shape = self.shape_if_virtual(block, args[0])?;
        let change = match op {
            Op::ClassOf => return Some(self.graph.long(shape.class.0)),
            Op::Length => return Some(self.graph.int(shape.fields.len() as i32)),
            Op::Load(access) => {
                let field = shape.field(&self.graph, access, &args[1..])?;
                return Some(self.heaps[block].fields(args[0])[field]);
            }
            _ if shape.cache.is_some() => return None,
            Op::Store(access) => {
                let (&value, operands) = args.split_last()?;
                let field = shape.field(&self.graph, access, &operands[1..])?;
                let narrow = Op::Unary(Unary::Narrow(access.kind));
                let value = match access.kind {
                    Kind::Byte | Kind::Short | Kind::Char => {
                        self.graph.compute_in(block, narrow, Ty::Int, &[value], at)
                    }
                    _ => value,
                };
                (Some((field, value)), 0)
            }
            Op::Lock => (None, 1),
            Op::Unlock => (None, -1),
            _ => return None,
        };
        let Status::Virtual { fields, locks } = self.heaps[block].status_mut(args[0]) else { return None };
        *locks = locks.checked_add_signed(change.1)?;
        change.0.into_iter().for_each(|(field, value)| fields[field] = value);
        self.described = None;
        Some(Value::NONE)
    }

    fn simulate_test(&mut self, block: Block, node: Value, condition: Condition) -> Option<Value> {
        let Condition { test, a, b } = condition;
        let has_identity = |value| self.shape_if_virtual(block, value).is_some_and(|shape| shape.cache.is_none());
        let is_apart = test.check == Check::Equal && a != b && (has_identity(a) || has_identity(b));
        let truth = self.graph.decide(self.vm, condition, |value| self.graph[value].known);
        let truth = truth.or(is_apart.then_some(test.negated))?;
        match self.graph[node].op {
            Op::Select(_) => Some(self.graph[node].args[3 - usize::from(truth)]),
            Op::Guard(..) => truth.then_some(Value::NONE),
            _ => {
                let zero = self.graph.int(0);
                self.graph.set_condition(node, Condition::new(Check::Equal, zero, zero).negate_if(!truth));
                None
            }
        }
    }
}
