//! The choice and order of the collections in one pause.

use std::time::{Duration, Instant};

use crate::heap::{Collection, CollectionKind, Goal, State};
use crate::mark::Marking;
use crate::nursery::{self, Outcome};
use crate::references::Referents;
use crate::sweep::{Census, Promoter};
use crate::{Limits, Roots, compact, policy::Policy, verify};

/// How long a pause may try to complete a marking that ran beside the program.
const CLOSING_TIME: Duration = Duration::from_millis(10);

/// An old generation of this many bytes takes about a tenth of a second to collect.
const QUICKLY_COLLECTED: usize = 128 << 20;
/// Regions that are being filled leave about this many bytes unused.
const TOLERATED_WASTE: usize = 8 << 20;

pub(crate) fn collect(
    state: &mut State,
    roots: &mut dyn Roots,
    limits: Limits,
    goal: Goal,
    is_stressed: bool,
) -> Collection {
    let started = Instant::now();
    let before = state.usage();
    state.policy.note_use(before.used());
    let marking = state.background.pause();
    roots.mutators(&mut |mutator| {
        mutator.drop_buffer();
        mutator.buffer_size /= 4;
        state.remembered.append(&mut mutator.remembered);
    });
    let referent_offset = roots.referent_offset();
    let mut pause = Pause { state, roots, limits, referent_offset, is_stressed, marking };
    pause.verify("before a collection");
    let (kind, has_room) = match goal {
        Goal::Allocate(size) => pause.make_room(size, started),
        Goal::Shrink => (pause.shrink(), true),
        Goal::Everything | Goal::EverythingSoft => {
            pause.collect_all(goal == Goal::EverythingSoft, true);
            (CollectionKind::Full, true)
        }
    };
    pause.verify("after a collection");
    pause.end(goal, kind, has_room);
    Collection { kind, before, after: state.usage(), duration: started.elapsed(), has_room }
}

/// The collector while the world is stopped.
struct Pause<'a> {
    state: &'a mut State,
    roots: &'a mut dyn Roots,
    limits: Limits,
    referent_offset: u32,
    is_stressed: bool,
    /// The marking that runs beside the program.
    marking: Option<Marking>,
}

impl Pause<'_> {
    /// The limits, less the memory that fragmentation takes until the next compaction.
    fn room(&self) -> Limits {
        let lost = self.state.waste.saturating_sub(self.state.lasting_waste + TOLERATED_WASTE);
        Limits { max_size: self.limits.max_size - lost.min(self.limits.max_size / 2), ..self.limits }
    }

    fn make_room(&mut self, size: usize, started: Instant) -> (CollectionKind, bool) {
        let mut kind = self.collect_as_due(size, started);
        let has_room = |pause: &Self, spare| pause.state.usage().used() + size + spare <= pause.room().usable_size();
        // With little room left, nursery collections would follow each other too closely.
        let spare = self.limits.max_size / 32;
        if !has_room(self, spare) && self.marking.is_some() {
            self.complete_marking();
            kind = CollectionKind::Remark;
        }
        if !has_room(self, spare) && (kind != CollectionKind::Full || self.room().max_size < self.limits.max_size) {
            self.collect_all(false, true);
            kind = CollectionKind::Full;
        }
        if !has_room(self, 0) {
            self.collect_all(true, true);
        }
        (kind, has_room(self, 0))
    }

    /// Collects a small heap at once. Of a large one, the first pause starts a marking and a later one ends it.
    fn shrink(&mut self) -> CollectionKind {
        self.state.policy.rest();
        if self.state.old <= QUICKLY_COLLECTED || self.limits.workers == 1 {
            self.collect_all(false, true);
            return CollectionKind::Full;
        } else if self.marking.as_ref().is_some_and(Marking::is_dry) {
            self.complete_marking();
            return CollectionKind::Remark;
        }
        self.collect_nursery(0);
        if self.marking.is_none() {
            self.start_marking_beside(false);
        }
        CollectionKind::ConcurrentStart
    }

    /// Collects the nursery, and takes the old generation's collection a step further if it needs that.
    fn collect_as_due(&mut self, size: usize, started: Instant) -> CollectionKind {
        let stress_turn = self.is_stressed.then_some(self.state.collections % 16);
        let is_closing = self.marking.as_ref().is_some_and(Marking::is_dry);
        let young = self.state.survived + self.state.allocated;
        let outcome = self.collect_nursery(if is_closing { 0 } else { self.state.policy.tenure() });
        self.state.policy.nursery_collected(&self.limits, started, young, outcome, self.state.old);

        let room = self.room();
        if is_closing {
            let deadline = Instant::now() + CLOSING_TIME * 2u32.pow(self.state.failed_closings.min(12));
            let is_closed = self.close_marking(&|| Instant::now() > deadline);
            return if is_closed { CollectionKind::Remark } else { CollectionKind::Young };
        } else if let Some(marking) = &mut self.marking {
            let promoted = outcome.promoted + outcome.retained;
            let time = self.state.policy.assistance(&room, self.state.old, promoted, marking.marked());
            let deadline = Instant::now() + time;
            marking.advance(usize::MAX, &|| Instant::now() >= deadline);
            return CollectionKind::Young;
        }

        let threshold = self.state.policy.threshold(&room);
        if self.state.old <= threshold && !matches!(stress_turn, Some(7 | 15)) {
            return CollectionKind::Young;
        }
        // A few large objects can fill the heap before a marking beside the program has seen two more pauses.
        let is_hurried = outcome.retained + size > threshold / 8;
        let clear_soft = self.state.policy.is_short_of_memory(&self.limits);
        if self.limits.workers == 1 || is_hurried || stress_turn == Some(7) {
            self.collect_all(clear_soft, self.is_stressed);
            return CollectionKind::Full;
        }
        self.start_marking_beside(clear_soft);
        CollectionKind::ConcurrentStart
    }

    fn collect_nursery(&mut self, tenure: u32) -> Outcome {
        let state = &mut *self.state;
        if let Some(marking) = &mut self.marking {
            marking.add_changes(&state.remembered);
        }
        state.promoters.resize(self.limits.workers, Promoter::default());
        let plan = nursery::Plan {
            tenure,
            survivor_limit: state.policy.survivor_limit(),
            referent_offset: self.referent_offset,
            pinned: &state.pinned,
            poison: self.is_stressed,
        };
        let (space, promoters) = (&mut state.space, &mut state.promoters);
        let outcome = nursery::collect(&plan, self.roots, space, promoters, &mut state.remembered, &mut state.pending);
        state.eden.0.end = state.eden.0.start;
        state.allocated_earlier += std::mem::take(&mut state.allocated) as u64;
        state.survived = outcome.survived;
        state.old += outcome.promoted + outcome.retained;
        if state.space.recyclable.is_empty() {
            state.waste = state.slack();
        }
        outcome
    }

    /// Ends a marking that has run beside the program, however long that takes.
    fn complete_marking(&mut self) {
        self.collect_nursery(0);
        self.close_marking(&|| false);
    }

    /// With the nursery empty, ends the marking unless `stop` says otherwise, and tells whether it has.
    fn close_marking(&mut self, stop: &(dyn Fn() -> bool + Sync)) -> bool {
        let mut marking = self.marking.take().expect("a marking is in progress");
        self.add_roots(&mut marking);
        let is_closed = marking.close(self.roots, stop);
        if is_closed {
            self.reclaim(marking, false);
        } else {
            self.state.failed_closings += 1;
            self.marking = Some(marking);
        }
        is_closed
    }

    /// Collects the whole heap at once. A marking in progress is dropped, as it keeps what died since it began.
    fn collect_all(&mut self, clear_soft: bool, compact: bool) {
        self.marking = None;
        if self.state.survived + self.state.allocated > 0 || !self.state.remembered.is_empty() {
            self.collect_nursery(0);
        }
        let mut marking = self.start_marking(clear_soft);
        marking.close(self.roots, &|| false);
        self.reclaim(marking, compact);
    }

    /// Starts a marking that goes on beside the program.
    fn start_marking_beside(&mut self, clear_soft: bool) {
        self.state.policy.marking_started(self.state.old);
        self.marking = Some(self.start_marking(clear_soft));
    }

    fn start_marking(&mut self, clear_soft: bool) -> Marking {
        let state = &mut *self.state;
        state.failed_closings = 0;
        let referents = Referents { offset: self.referent_offset, clear_soft };
        let mut marking = Marking::new([state.open, state.space.regions.extent()], referents, self.limits.workers);
        self.add_roots(&mut marking);
        marking
    }

    fn add_roots(&mut self, marking: &mut Marking) {
        marking.add_roots(self.roots, &[&self.state.pending[..], &self.state.pinned].concat());
    }

    /// Frees what a closed marking didn't reach.
    fn reclaim(&mut self, marking: Marking, compact: bool) {
        let state = &mut *self.state;
        marking.finish(self.roots, &mut state.pending);
        state.promoters.clear();
        state.space.recyclable.clear();
        let census = Census::take(&mut state.space.regions);
        let before = std::mem::replace(&mut state.old, census.live);
        state.policy.old_collected(before, census.live);
        let is_worthwhile = self.is_stressed || census.footprint() > census.live + census.live / 16;
        let compacts = compact && is_worthwhile || Policy::should_compact(&census, before);
        if compacts {
            let plan = compact::Plan {
                open: state.open,
                pinned: &state.pinned,
                referent_offset: self.referent_offset,
                workers: self.limits.workers,
                thorough: self.is_stressed,
            };
            compact::compact(&plan, &census, &mut state.space.regions, self.roots, &mut state.pending);
        } else {
            state.space.recyclable = census.recyclable();
        }
        state.waste = state.waste.min(state.slack());
        if compact || compacts {
            state.lasting_waste = state.slack();
        }
    }

    fn verify(&mut self, when: &str) {
        if self.is_stressed {
            verify::verify(when, self.state, self.roots);
        }
    }

    /// Sets the next budget, gives back the memory that won't be needed soon, and lets marking go on.
    fn end(self, goal: Goal, kind: CollectionKind, has_room: bool) {
        let (room, state) = (self.room(), self.state);
        state.collections += 1;
        state.allocations = 0;
        state.budget = state.policy.budget(&room, state.old + state.survived);
        if !has_room {
            // A program that goes on after the error must find something left the next time too.
            state.budget = state.budget.min(self.limits.max_size.saturating_sub(state.old) / 8);
        }
        let growth = state.policy.threshold(&room).saturating_sub(state.old);
        let used = state.old + state.survived;
        let wanted_and_least = match goal {
            Goal::Allocate(_) if kind == CollectionKind::Young && !state.collections.is_multiple_of(16) => None,
            Goal::Allocate(size) => {
                Some((state.policy.spare(used).max(state.budget * 2 + growth + size), state.budget + size))
            }
            Goal::Everything | Goal::EverythingSoft => Some((0, state.budget)),
            Goal::Shrink => Some((0, room.initial_size.saturating_sub(state.old))),
        };
        if let Some((wanted, least)) = wanted_and_least {
            state.space.regions.release_beyond(state.policy.allowed_free(wanted, used).max(least));
        }
        if let Some(marking) = self.marking {
            state.background.resume(marking, self.limits.workers.div_ceil(4));
        }
        state.policy.resume();
    }
}
