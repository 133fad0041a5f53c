//! Parsing, checking and verifying every class of `java.base`.

#[allow(dead_code)]
#[path = "../tests/common/mod.rs"]
mod common;

use std::hint::black_box;

use carafe_classfile::ClassFile;
use common::{CLASSES, FILES};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn base_module(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("java.base");
    group.sample_size(10).throughput(Throughput::Bytes(FILES.iter().map(|bytes| bytes.len() as u64).sum()));
    group.bench_function("parse", |b| b.iter(|| FILES.iter().for_each(|file| drop(black_box(ClassFile::parse(file))))));
    group.bench_function("check", |b| b.iter(|| CLASSES.values().try_for_each(ClassFile::check).unwrap()));
    group.bench_function("verify", |b| b.iter(|| CLASSES.values().try_for_each(common::verify).unwrap()));
    group.finish();
}

criterion_group!(benches, base_module);
criterion_main!(benches);
