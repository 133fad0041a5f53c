//! Sizing: how big the nursery is, and when the old generation is collected.
//!
//! Both follow what the program keeps alive and what collecting costs it, not the maximum size.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use crate::map::LIVE;
use crate::nursery::Outcome;
use crate::regions::REGION_SIZE;
use crate::sweep::Census;

const MB: usize = 1 << 20;
/// The size of the nursery until its first collection, and its smallest while the heap has room.
pub(crate) const FIRST_NURSERY: usize = 2 * MB;
/// The old generation is not collected unasked before it has this many bytes.
const FIRST_THRESHOLD: usize = 32 * MB;
/// The nursery grows while its collections take more than this share of the time, or twice that once it has settled.
const GROW_ABOVE: f64 = 0.03;
/// It shrinks while they take less than this.
const SHRINK_BELOW: f64 = 0.005;
/// It doesn't grow while a collection takes this long.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// Its size is judged at least this often.
const LONGEST_WINDOW: Duration = Duration::from_secs(5);

/// The bounds that the user and the machine set.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes that objects may take, at most [`Limits::LARGEST_HEAP`].
    pub max_size: usize,
    /// The old generation is not collected unasked while the heap is smaller than this.
    pub initial_size: usize,
    /// The size of the nursery, if it is not to adapt.
    pub nursery_size: Option<usize>,
    /// How many threads may collect at once.
    pub workers: usize,
}

impl Limits {
    /// The biggest heap, which leaves addresses for survivors and for what regions waste.
    pub const LARGEST_HEAP: usize = LIVE.size() - (2 << 30);

    /// A heap with more live bytes than this is full. The rest spares the program collections that gain nearly
    /// nothing, and lets it handle the error.
    pub(crate) fn usable_size(&self) -> usize {
        self.max_size - (self.max_size / 50).max(REGION_SIZE).min(self.max_size / 4)
    }
}

/// The nursery collections since its size was last judged.
#[derive(Clone, Copy, Default)]
struct Window {
    count: u32,
    paused: Duration,
    elapsed: Duration,
    /// The sum of the shares that survived.
    survival: f64,
}

pub(crate) struct Policy {
    /// The size that the nursery should have.
    nursery: usize,
    /// When the program started, and when it last resumed.
    born: Instant,
    resumed: Instant,
    window: Window,
    /// The share that survived before the nursery last doubled.
    survival_at_half: f64,
    /// How much of the last nursery survived.
    survival: f64,
    /// The bytes that the last collection left young.
    kept_young: usize,
    /// For how many more collections survivors are promoted at once, since they are likely to stay alive.
    direct_promotions: u32,
    /// Whether most of the old generation was dead when it was last collected.
    promotions_die: bool,
    /// The old generation is collected when it grows beyond this.
    threshold: usize,
    /// What the last marking found alive.
    live: usize,
    /// The size of the old generation when the marking in progress began, and how much it grew during the last one.
    marked_from: Option<usize>,
    growth_in_marking: usize,
    /// The most bytes that have been in use of late.
    peak: usize,
    /// How many percent of the heap the user wants free after a collection.
    pub free_shares: RangeInclusive<usize>,
}

impl Policy {
    pub fn new() -> Policy {
        let (window, survival, kept_young, direct_promotions, threshold, live, peak) = Default::default();
        let (nursery, resumed) = (FIRST_NURSERY, Instant::now());
        Policy {
            nursery,
            born: resumed,
            resumed,
            window,
            survival_at_half: 1.0,
            survival,
            kept_young,
            direct_promotions,
            promotions_die: false,
            threshold,
            live,
            marked_from: None,
            growth_in_marking: 0,
            peak,
            free_shares: 0..=100,
        }
    }

    /// How many bytes may be allocated before the next collection, when `used` are in use.
    pub fn budget(&self, limits: &Limits, used: usize) -> usize {
        limits.nursery_size.unwrap_or(self.nursery).min(limits.max_size.saturating_sub(used))
    }

    /// How many collections an object survives before it is promoted.
    pub fn tenure(&self) -> u32 {
        // While a structure is being built nearly everything survives, and copying it twice gains nothing. But a link
        // of a queue or a lazy list that dies old keeps every later link alive, and so passes for such a structure.
        u32::from(self.survival < 0.6 && (self.direct_promotions == 0 || self.promotions_die))
    }

    /// How many survivors may stay young.
    pub fn survivor_limit(&self) -> usize {
        self.nursery / 2
    }

    /// Adapts the nursery after a collection of `size` bytes that began at `started` and left `old` bytes old.
    pub fn nursery_collected(&mut self, limits: &Limits, started: Instant, size: usize, outcome: Outcome, old: usize) {
        let pause = started.elapsed();
        self.survival = (outcome.survived + outcome.promoted) as f64 / size.max(1) as f64;
        let kept = std::mem::replace(&mut self.kept_young, outcome.survived);
        let was_in_vain = outcome.survived > 0 && kept > MB && outcome.promoted > kept / 5 * 4;
        // Most of what survives while a program starts is there to stay.
        let is_starting = self.threshold == 0 && old < 8 * MB && outcome.survived + outcome.promoted > MB / 8;
        self.direct_promotions =
            if was_in_vain { 12 } else { self.direct_promotions.saturating_sub(1).max(is_starting.into()) };
        self.window.count += 1;
        self.window.paused += pause;
        self.window.elapsed += started - self.resumed + pause;
        self.window.survival += self.survival;
        // The longer a program has run, the less a moment says of it, unless collecting takes much of that moment.
        let is_brief = self.window.elapsed < (self.born.elapsed() / 32).min(LONGEST_WINDOW);
        if self.window.count < 4 || is_brief && self.window.paused < self.window.elapsed / 4 {
            return;
        }
        let Window { count, paused, elapsed, survival } = std::mem::take(&mut self.window);
        let (share, survival) = (paused.as_secs_f64() / elapsed.as_secs_f64(), survival / f64::from(count));
        // Memory is spent in proportion to what the program keeps, and more freely when collecting hurts more. It is
        // spent most freely while a larger nursery lets more objects die in it.
        let urge = (share / GROW_ABOVE).max(1.0);
        let factor = if survival < self.survival_at_half * 0.75 { urge.powi(2).min(8.0) } else { urge.min(4.0) };
        let affordable = ((old / 2).max(8 * MB) as f64 * factor) as usize;
        let grow_above = if elapsed < LONGEST_WINDOW { GROW_ABOVE } else { GROW_ABOVE * 2.0 };
        if paused / count > LONGEST_PAUSE || share < SHRINK_BELOW {
            self.nursery -= self.nursery / 4;
        } else if share > grow_above && paused / count < LONGEST_PAUSE / 2 && affordable > self.nursery * 3 / 2 {
            (self.nursery, self.survival_at_half) = ((self.nursery * 2).min(affordable), survival);
        }
        self.nursery = self.nursery.min(limits.max_size / 4).clamp(FIRST_NURSERY, 1024 * MB);
    }

    /// Notes the bytes in use before a collection. Older figures fade.
    pub fn note_use(&mut self, used: usize) {
        self.peak = used.max(self.peak - self.peak / 64);
    }

    /// How many free bytes the program is likely to need again, beyond the `used` ones.
    pub fn spare(&self, used: usize) -> usize {
        (self.peak + self.peak / 8).saturating_sub(used)
    }

    /// The nearest to `free` bytes that the user's shares allow beside `used` ones.
    pub fn allowed_free(&self, free: usize, used: usize) -> usize {
        let bytes = |share: usize| (used * share).checked_div(100 - share).unwrap_or(Limits::LARGEST_HEAP);
        free.min(bytes(*self.free_shares.end())).max(bytes(*self.free_shares.start()))
    }

    /// Forgets how much memory the program has needed.
    pub fn rest(&mut self) {
        (self.nursery, self.window, self.survival_at_half, self.peak) = (FIRST_NURSERY, Window::default(), 1.0, 0);
    }

    /// Notes that the program runs again.
    pub fn resume(&mut self) {
        self.resumed = Instant::now();
    }

    /// The size of the old generation at which it is collected.
    pub fn threshold(&self, limits: &Limits) -> usize {
        let wanted = self.threshold.max(FIRST_THRESHOLD).max(limits.initial_size / 4 * 3);
        // Marking has to end before the heap is full.
        let free = limits.usable_size().saturating_sub(self.live);
        let reserve = (self.growth_in_marking / 2 * 3 + self.nursery).clamp(free / 3, free / 4 * 3);
        wanted.min(self.live + free - reserve)
    }

    /// Notes that marking begins beside the program, with `old` bytes in the old generation.
    pub fn marking_started(&mut self, old: usize) {
        self.marked_from = Some(old);
    }

    /// How long a pause should mark for, so that marking ends in time when it is the slower. `promoted` bytes have just
    /// made the old generation `old` bytes, of which `marked` are marked.
    pub fn assistance(&self, limits: &Limits, old: usize, promoted: usize, marked: usize) -> Duration {
        let start = self.marked_from.unwrap_or(old);
        let room = (start / 2).min(limits.usable_size().saturating_sub(start + self.nursery) / 4 * 3).max(MB);
        let (spent, done) = (old.saturating_sub(start) as f64 / room as f64, marked as f64 / self.live.max(MB) as f64);
        let lateness = ((spent - done.min(1.0)) * 16.0).clamp(0.0, 8.0);
        // Marking a byte takes about a nanosecond.
        Duration::from_nanos((promoted as f64 * lateness) as u64)
    }

    /// Sets the next threshold, now that `live` of `before` old bytes are left.
    pub fn old_collected(&mut self, before: usize, live: usize) {
        let growth = self.marked_from.take().map(|start| before.saturating_sub(start));
        self.growth_in_marking = growth.unwrap_or(self.growth_in_marking);
        // What was promoted during a marking counts as alive, whether it is or not.
        let untested = growth.unwrap_or(0);
        self.promotions_die = live.saturating_sub(untested) < (before - untested) / 3;
        let is_growing = live > before / 8 * 7;
        self.live = live;
        let growth = if is_growing { live } else { (live / 2).max(live.min(self.nursery / 2)) };
        self.threshold = live + self.allowed_free(growth, live).max(8 * MB);
    }

    /// Whether soft references have to give way.
    pub fn is_short_of_memory(&self, limits: &Limits) -> bool {
        self.live > limits.max_size / 4 * 3
    }

    /// Whether the old generation is fragmented enough to pay for a compaction, whose pause grows with its size. It had
    /// `before` bytes of objects, dead or alive.
    pub fn should_compact(census: &Census, before: usize) -> bool {
        let footprint = census.footprint();
        // Bigger objects pass holes by and take fresh regions, so the footprint creeps up while the holes stay empty.
        let has_crept = footprint > before.max(FIRST_THRESHOLD) / 8 * 9;
        if footprint < 128 * MB {
            has_crept || census.scattered() > footprint / 4
        } else {
            census.unusable() > footprint / 5 * 2
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenure once survivors have twice stayed alive, after a collection that left `live` of 90 old megabytes.
    fn tenure_after(live: usize) -> u32 {
        let limits = Limits { max_size: 1024 * MB, initial_size: 0, nursery_size: None, workers: 1 };
        let mut policy = Policy::new();
        policy.old_collected(90 * MB, live * MB);
        for promoted in [0, 2 * MB] {
            let outcome = Outcome { survived: 2 * MB, promoted, retained: 0 };
            policy.nursery_collected(&limits, Instant::now(), 16 * MB, outcome, live * MB);
        }
        policy.tenure()
    }

    #[test]
    fn survivors_are_promoted_at_once_only_while_promoted_objects_last() {
        assert_eq!(tenure_after(80), 0);
        assert_eq!(tenure_after(10), 1);
    }

    #[test]
    fn the_old_generation_grows_within_the_free_shares() {
        let limits = Limits { max_size: 4096 * MB, initial_size: 0, nursery_size: None, workers: 1 };
        let threshold = |free_shares| {
            let mut policy = Policy { free_shares, ..Policy::new() };
            policy.old_collected(400 * MB, 200 * MB);
            policy.threshold(&limits) / MB
        };
        assert_eq!([0..=100, 0..=20, 75..=100].map(threshold), [300, 250, 800]);
    }
}
