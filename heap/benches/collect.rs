//! Allocation and collection, on binary trees.

#[path = "../tests/world/mod.rs"]
mod world;

use carafe_heap::{Goal, ShapeKind};
use criterion::{Criterion, criterion_group, criterion_main};
use world::{MB, Random, World, element, sum};

const TREES: usize = 16_000;

/// A heap with two million old nodes, in an array at root 0.
fn forest() -> World {
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let mut world = World::new(1024 * MB, workers, 0);
    let array = world.array(ShapeKind::ReferenceArray, TREES).expect("the heap is empty");
    world.keep(array);
    for index in 0..TREES {
        let tree = world.tree(6);
        world.store(0, element(index), tree);
    }
    world
}

fn collect(criterion: &mut Criterion) {
    let mut world = forest();
    let mut random = Random(1);
    criterion.bench_function("short-lived tree", |bencher| bencher.iter(|| sum(world.tree(10))));
    criterion.bench_function("replanted tree", |bencher| {
        bencher.iter(|| {
            let tree = world.tree(6);
            world.store(0, element(random.below(TREES)), tree);
        });
    });
    criterion.bench_function("full collection", |bencher| bencher.iter(|| world.collect(Goal::Everything)));
}

criterion_group!(benches, collect);
criterion_main!(benches);
