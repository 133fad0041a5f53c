//! The collector, on object graphs built without a VM.

mod world;

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use carafe_heap::ShapeKind::{Final, Instance, Phantom, PrimitiveArray, ReferenceArray, Soft, Weak};
use carafe_heap::map::{self, Span};
use carafe_heap::object::status;
use carafe_heap::{Collection, CollectionKind, Config, Goal, Ref, is_young};
use world::{LEFT, MB, RIGHT, Random, VALUE, World, class_of, element, sum};

#[test]
fn garbage_reuses_a_small_nursery() {
    let mut world = World::new(1024 * MB, 2, 0);
    for value in 0..(100 * MB / 24) as u64 {
        let node = world.node(value);
        assert_eq!(node.get::<u64>(LEFT), 0, "memory is zeroed");
        node.set(LEFT, u64::MAX);
    }
    assert!(world.kinds.iter().all(|&kind| kind == CollectionKind::Young));
    assert!(world.heap.usage().committed <= 34 * MB);
    assert_eq!(world.program.mutator.allocated(), (100 * MB / 24 * 24) as u64);
}

#[test]
fn survivors_age_and_keep_their_hash_and_lock() {
    let mut world = World::new(64 * MB, 1, 0);
    let node = world.node(7);
    let bits = 12345 << status::HASH_SHIFT | status::THIN;
    node.status().store(bits, Relaxed);
    world.keep(node);
    world.collect_young();
    assert!(world.root(0) != node && is_young(world.root(0)));
    world.collect_young();
    assert!(!is_young(world.root(0)));
    assert_eq!(world.root(0).status().load(Relaxed), bits | status::BARRIER);
    assert_eq!(sum(world.root(0)), 7);
}

#[test]
fn old_objects_and_cards_keep_young_ones_alive() {
    let mut world = World::new(64 * MB, 1, 1 << 40);
    for length in [3, 300, 5000, 100_000] {
        let array = world.array(ReferenceArray, length).unwrap();
        let root = world.keep(array);
        world.collect(Goal::Everything);
        for index in [0, length / 2, length - 1] {
            let node = world.node(index as u64);
            world.store(root, element(index), node);
        }
        for _ in 0..3 {
            world.collect(Goal::Allocate(8));
            for index in [0, length / 2, length - 1] {
                assert_eq!(sum(world.root(root).get(element(index))), index as u64);
            }
        }
    }
}

#[test]
#[should_panic = "escaped the write barrier"]
fn the_verifier_finds_a_missing_barrier() {
    let mut world = World::new(64 * MB, 1, 1 << 40);
    let old = world.node(1);
    world.keep(old);
    world.collect(Goal::Everything);
    let young = world.node(2);
    world.root(0).set(LEFT, young);
    world.collect_young();
}

fn reference(world: &mut World, kind: carafe_heap::ShapeKind, root: usize) -> usize {
    let reference = world.object(kind, kind as u64);
    reference.set(LEFT, world.root(root));
    world.keep(reference)
}

fn take_pending(world: &World) -> Vec<u64> {
    world.heap.with_pending(|pending| pending.drain(..).map(|reference| reference.get(VALUE)).collect())
}

#[test]
fn references_give_way_in_order_of_strength() {
    for is_old in [false, true] {
        let mut world = World::new(64 * MB, 1, 1 << 40);
        let node = world.node(9);
        let target = world.keep(node);
        world.program.weak.push(node);
        let [weak, finalizer, phantom] = [Weak, Final, Phantom].map(|kind| reference(&mut world, kind, target));
        let goal = if is_old { Goal::Everything } else { Goal::Allocate(8) };
        if is_old {
            world.collect(goal);
            assert!(take_pending(&world).is_empty());
        }
        world.program.roots[target] = Ref::NULL;
        world.collect(goal);
        assert_eq!(take_pending(&world), [Weak as u64, Final as u64]);
        assert!(world.root(weak).get::<Ref>(LEFT).is_null());
        assert_eq!(sum(world.root(phantom).get(LEFT)), 9);
        assert_eq!(sum(world.program.weak[0]), 9);
        world.store(finalizer, LEFT, Ref::NULL);
        world.collect(goal);
        assert_eq!(take_pending(&world), [Phantom as u64]);
        assert!(world.program.weak[0].is_null());
    }
}

#[test]
fn soft_references_last_until_the_heap_is_full() {
    let mut world = World::new(16 * MB, 2, 0);
    let array = world.array(PrimitiveArray, 10 * MB).unwrap();
    let target = world.keep(array);
    let soft = reference(&mut world, Soft, target);
    world.program.roots[target] = Ref::NULL;
    world.collect(Goal::Everything);
    assert!(!world.root(soft).get::<Ref>(LEFT).is_null());
    assert!(world.array(PrimitiveArray, 10 * MB).is_some());
    assert_eq!(take_pending(&world), [Soft as u64]);
}

#[test]
fn exhaustion_is_reported_and_memory_is_given_back() {
    let mut world = World::new(64 * MB, 2, 0);
    while let Some(array) = world.array(PrimitiveArray, 1000) {
        world.keep(array);
    }
    assert!((60 * MB..=64 * MB).contains(&(world.program.roots.len() * 1016)));
    world.program.roots = world.program.roots.iter().copied().step_by(64).collect();
    let after = world.collect(Goal::Everything).after;
    assert_eq!(after.used(), world.program.roots.len() * 1016);
    assert!(after.committed < 24 * MB, "{after:?}");
    assert!(world.array(PrimitiveArray, 60 * MB).is_some());
}

#[test]
fn a_pinned_array_stays_where_it_is() {
    let mut world = World::new(64 * MB, 1, 1 << 40);
    world.tree(4);
    let array = world.array(PrimitiveArray, 100).unwrap();
    array.set(16, 42u32);
    world.keep(array);
    world.heap.pin(array);
    world.collect_young();
    world.collect(Goal::Everything);
    assert_eq!((world.root(0), array.get::<u32>(16)), (array, 42));
    world.heap.unpin(array);
    world.collect(Goal::Everything);
    assert_ne!(world.root(0), array);
    assert_eq!(world.root(0).get::<u32>(16), 42);
}

#[test]
fn dependent_roots_live_as_long_as_their_owners() {
    let mut world = World::new(64 * MB, 1, 1 << 40);
    let [a, b, c, d] = [1, 2, 3, 4].map(|value| world.node(value));
    world.keep(a);
    world.program.dependent = vec![[b, c], [a, b], [d, a]];
    world.collect(Goal::Everything);
    assert_eq!(world.program.dependent.iter().map(|pair| pair.map(sum)).collect::<Vec<_>>(), [[2, 3], [1, 2]]);
}

#[test]
fn archived_objects_hold_live_ones() {
    let mut world = World::new(64 * MB, 1, 1 << 40);
    let [closed, open] = [map::CLOSED, map::OPEN].map(|span| Span { start: span.start, end: span.start + 24 });
    let [constant, variable] = [closed, open].map(|span| Ref::from_address(span.start));
    for (object, value) in [(constant, 1u64), (variable, 10)] {
        object.set(0, class_of(Instance));
        object.set(VALUE, value);
    }
    variable.set(LEFT, constant);
    variable.status().store(status::BARRIER, Relaxed);
    world.heap.adopt_archive(closed, open);
    let root = world.keep(variable);
    let tree = world.tree(3);
    world.store(root, RIGHT, tree);
    for goal in [Goal::Allocate(8), Goal::Allocate(8), Goal::Everything, Goal::Everything] {
        world.collect(goal);
        assert_eq!((world.root(root), sum(variable)), (variable, 26));
    }
    world.program.roots.clear();
    assert_eq!(world.collect(Goal::Everything).after.used(), 0);
}

#[test]
fn an_idle_heap_shrinks_to_what_is_alive() {
    for (megabytes, last) in [(20, CollectionKind::Full), (200, CollectionKind::Remark)] {
        let mut world = World::new(1024 * MB, 2, 0);
        for _ in 0..megabytes {
            let array = world.array(PrimitiveArray, MB).unwrap();
            world.keep(array);
        }
        let grown = world.collect(Goal::Everything).after.committed;
        world.program.roots.truncate(1);
        let ends = |collection: &Collection| collection.kind != CollectionKind::ConcurrentStart;
        let shrunk = std::iter::repeat_with(|| world.collect(Goal::Shrink)).find(ends).unwrap();
        assert!(shrunk.kind == last && shrunk.after.committed < grown / 4, "{shrunk:?} from {grown}");
    }
}

#[test]
fn with_the_collector_off_allocation_is_one_bump() {
    let config = Config { limits: Box::new(|| unreachable!()), stress_interval: 0, collector_off: true };
    let mut world = World::with(config);
    let mut next = map::LIVE.start;
    for length in [1, 5 * MB, 20, 300_000] {
        let array = world.array(PrimitiveArray, length).unwrap();
        assert_eq!(array.address(), next);
        next += array.size();
    }
    assert_eq!(world.program.mutator.top, next);
    assert!(world.heap.collect(&mut world.program, Goal::Everything).is_none());
}

/// Changes a graph at random, keeping a model of it, and compares the two now and then.
fn follow_a_model(mut world: World, seed: u64, steps: usize) -> Vec<CollectionKind> {
    const SLOTS: usize = 2000;
    let mut random = Random(seed);
    let table = world.array(ReferenceArray, SLOTS).unwrap();
    let table = world.keep(table);
    // A node's value is its index here. Index 0 stands for null.
    let mut model = vec![[0usize; 2]];
    let id = |node: Ref| if node.is_null() { 0 } else { node.get::<u64>(VALUE) as usize };
    for step in 1..=steps {
        let mut pick = |world: &World| world.root(table).get::<Ref>(element(random.below(SLOTS)));
        let node = world.node(model.len() as u64);
        model.push([0; 2]);
        let (holder, other) = (pick(&world), pick(&world));
        for (from, side, to) in [(holder, step % 2, node), (node, 0, other)] {
            if !from.is_null() && random.below(3) > 0 {
                world.program.mutator.store(from, [LEFT, RIGHT][side], to);
                model[id(from)][side] = id(to);
            }
        }
        let child = if holder.is_null() { node } else { holder.get(LEFT) };
        world.store(table, element(random.below(SLOTS)), if step % 4 == 0 { child } else { node });
        let length = if step % 500 == 0 { 200_000 } else { random.below(200) };
        world.array(PrimitiveArray, length).unwrap();

        if step % (steps / 8) == 0 {
            let mut stack: Vec<Ref> = (0..SLOTS).map(|index| world.root(table).get(element(index))).collect();
            let mut seen = HashSet::new();
            while let Some(node) = stack.pop() {
                if !node.is_null() && seen.insert(node) {
                    let children = [LEFT, RIGHT].map(|offset| node.get::<Ref>(offset));
                    assert_eq!(children.map(id), model[id(node)], "seed {seed}, step {step}");
                    stack.extend(children);
                }
            }
        }
    }
    std::mem::take(&mut world.kinds)
}

#[test]
fn a_changing_graph_matches_its_model_under_stress() {
    for seed in 1..=2 {
        let kinds = follow_a_model(World::new(64 * MB, 2, 300), seed, 30_000);
        assert!(kinds.contains(&CollectionKind::Full) && kinds.contains(&CollectionKind::ConcurrentStart));
    }
}

#[test]
fn a_big_forest_survives_parallel_and_concurrent_collection() {
    let mut world = World::new(96 * MB, 3, 0);
    let mut random = Random(3);
    let forest = world.array(ReferenceArray, 4000).unwrap();
    let forest = world.keep(forest);
    for step in 0..20_000 {
        let index = if step < 4000 { step } else { random.below(4000) };
        let tree = world.tree(8);
        // Moving an old tree to another slot hides it from a marker that ignores the barrier.
        let other = element(random.below(index + 1));
        let displaced = world.root(forest).get::<Ref>(other);
        world.store(forest, element(index), displaced);
        world.store(forest, other, tree);
    }
    assert!((0..4000).all(|index| sum(world.root(forest).get(element(index))) == 511));
    assert!(world.kinds.iter().any(|kind| matches!(kind, CollectionKind::Remark | CollectionKind::Full)));
    assert_eq!(world.collect(Goal::Everything).after.used(), 4000 * 511 * 24 + 16_016);
}
