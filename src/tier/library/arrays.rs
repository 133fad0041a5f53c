//! `Arrays.fill` and `Arrays.sort`.

use carafe_heap::Ref;
use carafe_routines::arrays::{Filled, Sorted};

use super::{Substitute, all, between};

/// The most elements that are sorted without a poll. The library divides longer ranges.
const SORTED: usize = 1 << 16;

pub const TABLE: &[Substitute] = substitutes! {
    "java/util/Arrays" {
        Writes "fill([BB)V" => |array: Ref, value: u32| all(array).map(|it| Filled::fill(it, value as u8)),
        Writes "fill([ZZ)V" => |array: Ref, value: u32| all(array).map(|it| Filled::fill(it, value as u8 & 1)),
        Writes "fill([CC)V" => |array: Ref, value: u32| all(array).map(|it| Filled::fill(it, value as u16)),
        Writes "fill([SS)V" => |array: Ref, value: u32| all(array).map(|it| Filled::fill(it, value as u16)),
        Writes "fill([II)V" => |array: Ref, value: u32| all(array).map(|it| Filled::fill(it, value)),
        Writes "fill([JJ)V" => |array: Ref, value: u64| all(array).map(|it| Filled::fill(it, value)),
        Writes "fill([DD)V" => |array: Ref, value: u64| all(array).map(|it| Filled::fill(it, value)),
        Writes "fill([BIIB)V" => |array: Ref, from: u32, to: u32, value: u32| between(array, from, to).map(|it| Filled::fill(it, value as u8)),
        Writes "fill([CIIC)V" => |array: Ref, from: u32, to: u32, value: u32| between(array, from, to).map(|it| Filled::fill(it, value as u16)),
        Writes "fill([IIII)V" => |array: Ref, from: u32, to: u32, value: u32| between(array, from, to).map(|it| Filled::fill(it, value)),
        Writes "fill([JIIJ)V" => |array: Ref, from: u32, to: u32, value: u64| between(array, from, to).map(|it| Filled::fill(it, value)),
    }
    "java/util/DualPivotQuicksort" {
        Writes "sort(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V" => |_sorter: Ref, array: Ref, _depth: u32, from: u32, to: u32| sort::<i32>(array, from, to),
        Writes "sort(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V" => |_sorter: Ref, array: Ref, _depth: u32, from: u32, to: u32| sort::<i64>(array, from, to),
        Writes "sort(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V" => |_sorter: Ref, array: Ref, _depth: u32, from: u32, to: u32| sort::<f32>(array, from, to),
        Writes "sort(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V" => |_sorter: Ref, array: Ref, _depth: u32, from: u32, to: u32| sort::<f64>(array, from, to),
    }
};

fn sort<T: Sorted>(array: Ref, from: u32, to: u32) -> Option<()> {
    between(array, from, to).filter(|items| items.len() <= SORTED).map(T::sort)
}
