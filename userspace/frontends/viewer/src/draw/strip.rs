//! What the waves of each wave slot were doing, indexed so that a window can be drawn without
//! reading all of its events.
//!
//! A strip has a checkpoint every few events, which holds the cycles that the slot has spent on
//! each activity so far. The cycles of a pixel are the difference between the totals at its two
//! edges, and an edge that falls between two checkpoints takes its proportion of what lies between
//! them.
//!
//! For example, let the VALU total be 40 at cycle 100, 60 at cycle 200 and 140 at cycle 300. A
//! pixel from 150 to 300 starts halfway to the second checkpoint, at the total 50. So it has 90
//! cycles of VALU work, which is a share of 0.6.
//!
//! A window that holds few events is drawn from the events themselves, and is exact.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_session::wave_activity::{Activity, visit_phases};
use gpmu_sqtt::Place;

use super::parallel;
use super::window::{Window, count_until};

const ACTIVITY_COUNT: usize = Activity::ALL.len();

/// A checkpoint takes 48 bytes, so at this distance the index adds 6 bytes for each event.
const EVENTS_PER_CHECKPOINT: usize = 8;

/// A window with at most this many events for each pixel is drawn from the events themselves.
const MAX_EXACT_EVENTS_PER_PIXEL: usize = 2;

/// This many of the events that start before a range are read too, since they can reach into it.
const EVENTS_BEFORE_RANGE: usize = 2;

/// The share of a pixel that each activity took, indexed by `Activity as usize`.
pub(crate) type Shares = [f32; ACTIVITY_COUNT];

/// The cycles that a slot has spent on each activity. Only differences are used, so they may wrap.
type Totals = [u32; ACTIVITY_COUNT];

/// The total of one activity at some time. It has two parts because the total at a checkpoint is
/// too large for an `f32` to hold exactly.
#[derive(Clone, Copy)]
struct InterpolatedTotal {
    at_checkpoint: u32,
    since_checkpoint: f32,
}

impl InterpolatedTotal {
    #[inline]
    fn cycles_since(self, earlier: Self) -> f32 {
        growth(earlier.at_checkpoint, self.at_checkpoint) + self.since_checkpoint
            - earlier.since_checkpoint
    }
}

/// Returns by how much a wrapping total has grown.
#[inline]
fn growth(earlier: u32, later: u32) -> f32 {
    later.wrapping_sub(earlier) as i32 as f32
}

#[inline]
fn add_cycles(totals: &mut Totals, activity: Activity, cycles: u64) {
    let total = &mut totals[activity as usize];
    *total = total.wrapping_add(cycles as u32);
}

/// A wave that is alive in some range of time.
pub(crate) struct VisibleWave<'a> {
    /// The wave's index among the trace's waves.
    pub(crate) index: usize,
    pub(crate) wave: &'a Wave,
    /// The indices of the wave's events in the range, with their nearest neighbours outside it.
    pub(crate) events: Range<usize>,
}

/// The history of one wave slot.
pub(crate) struct Strip {
    /// The index of the slot's engine among the trace's engines.
    pub(crate) engine: u16,
    pub(crate) place: Place,
    /// The indices of the trace's waves that ran in this slot, in order of time.
    waves: Vec<usize>,
    /// The time of each checkpoint, in order. The first is at time 0.
    times: Vec<u64>,
    /// The totals at each checkpoint.
    totals: Vec<Totals>,
}

/// Makes a strip for each wave slot that has traced waves, in order of engine and place.
pub(crate) fn index_slots(trace: &Trace) -> Vec<Strip> {
    let mut slots = BTreeMap::<(u16, Place), Vec<usize>>::new();
    for (index, wave) in trace.waves.iter().enumerate() {
        let slot = (wave.engine, wave.place);
        slots.entry(slot).or_default().push(index);
    }
    parallel::map(Vec::from_iter(slots), |((engine, place), waves)| {
        Strip::new(trace, engine, place, waves)
    })
}

impl Strip {
    fn new(trace: &Trace, engine: u16, place: Place, waves: Vec<usize>) -> Self {
        let mut totals = Totals::default();
        let mut strip = Self {
            engine,
            place,
            waves: Vec::new(),
            times: vec![0],
            totals: vec![totals],
        };
        for &index in &waves {
            strip.add_wave(trace, &trace.waves[index], &mut totals);
        }
        strip.waves = waves;
        strip
    }

    /// Adds the checkpoints of the slot's next wave, and adds its cycles to `totals`.
    fn add_wave(&mut self, trace: &Trace, wave: &Wave, totals: &mut Totals) {
        let mut busy_until = wave.begin;
        self.add_checkpoint(busy_until, *totals);
        for events in wave.events.chunks(EVENTS_PER_CHECKPOINT) {
            for &event in events {
                visit_phases(trace, event, &mut busy_until, |activity, cycles| {
                    add_cycles(totals, activity, cycles.end - cycles.start);
                });
            }
            self.add_checkpoint(busy_until, *totals);
        }
        add_cycles(totals, Activity::Idle, wave.end.saturating_sub(busy_until));
        self.add_checkpoint(wave.end, *totals);
    }

    /// Adds a checkpoint, no earlier than the last one, so that the times stay sorted.
    #[inline]
    fn add_checkpoint(&mut self, time: u64, totals: Totals) {
        let previous = self.times.last().copied().unwrap_or(0);
        self.times.push(time.max(previous));
        self.totals.push(totals);
    }

    /// Estimates how many events are in a window.
    pub(crate) fn estimate_events(&self, window: &Window) -> usize {
        let first = count_until(&self.times, 0, window.range.start);
        let last = count_until(&self.times, 0, window.range.end);
        EVENTS_PER_CHECKPOINT * (last - first)
    }

    /// Returns the slot's waves that are alive in a range.
    pub(crate) fn visible_waves<'a>(
        &'a self,
        trace: &'a Trace,
        range: &'a Range<u64>,
    ) -> impl Iterator<Item = VisibleWave<'a>> {
        let has_ended = |&index: &usize| trace.waves[index].end < range.start;
        let first = self.waves.partition_point(has_ended);
        self.waves[first..]
            .iter()
            .take_while(|&&index| trace.waves[index].begin < range.end)
            .map(|&index| VisibleWave {
                index,
                wave: &trace.waves[index],
                events: events_around(&trace.waves[index], range),
            })
    }

    /// Adds to each pixel the share of it that each activity took in this slot.
    pub(crate) fn add_shares(&self, trace: &Trace, window: &Window, pixels: &mut [Shares]) {
        if self.estimate_events(window) <= MAX_EXACT_EVENTS_PER_PIXEL * window.width {
            self.add_from_events(trace, window, pixels);
        } else {
            self.add_from_checkpoints(window, pixels);
        }
    }

    fn add_from_events(&self, trace: &Trace, window: &Window, pixels: &mut [Shares]) {
        let mut canvas = Canvas {
            range: window.range.clone(),
            pixels_per_cycle: 1.0 / window.time_per_pixel(),
            pixels,
        };
        for VisibleWave { wave, events, .. } in self.visible_waves(trace, &window.range) {
            let has_last_event = events.end == wave.events.len();
            let mut busy_until = if events.start == 0 {
                wave.begin
            } else {
                wave.events[events.start].time()
            };
            for &event in &wave.events[events] {
                visit_phases(trace, event, &mut busy_until, |activity, cycles| {
                    canvas.add(activity, cycles);
                });
            }
            if has_last_event {
                canvas.add(Activity::Idle, busy_until..wave.end);
            }
        }
    }

    fn add_from_checkpoints(&self, window: &Window, pixels: &mut [Shares]) {
        let pixels_per_cycle = (1.0 / window.time_per_pixel()) as f32;
        let mut passed = 0;
        let mut before = self.totals_at(window.edge(0), &mut passed);
        for (pixel, shares) in pixels.iter_mut().enumerate() {
            let after = self.totals_at(window.edge(pixel + 1), &mut passed);
            for activity in 0..ACTIVITY_COUNT {
                let cycles = after[activity].cycles_since(before[activity]);
                shares[activity] += pixels_per_cycle * cycles;
            }
            before = after;
        }
    }

    /// Interpolates the totals at `time`. `passed` counts the checkpoints until then, and carries
    /// the search from one call to the next. It becomes at least 1, since the first is at time 0.
    #[inline]
    fn totals_at(&self, time: u64, passed: &mut usize) -> [InterpolatedTotal; ACTIVITY_COUNT] {
        *passed = count_until(&self.times, *passed, time);
        let previous = *passed - 1;
        let next = (*passed).min(self.times.len() - 1);
        let distance = (self.times[next] - self.times[previous]).max(1);
        let fraction = (time - self.times[previous]) as f32 / distance as f32;
        std::array::from_fn(|activity| {
            let at_checkpoint = self.totals[previous][activity];
            InterpolatedTotal {
                at_checkpoint,
                since_checkpoint: fraction * growth(at_checkpoint, self.totals[next][activity]),
            }
        })
    }
}

/// Returns the indices of a wave's events that start in a range, with a few before it and the first
/// after it, whose idle gap can lie in the range.
fn events_around(wave: &Wave, range: &Range<u64>) -> Range<usize> {
    let count_before = |time: u64| wave.events.partition_point(|event| event.time() < time);
    let first = count_before(range.start);
    let first_after = count_before(range.end).max(first);
    first.saturating_sub(EVENTS_BEFORE_RANGE)..wave.events.len().min(first_after + 1)
}

/// The pixels of a window, onto which spans of cycles are drawn one by one.
struct Canvas<'a> {
    range: Range<u64>,
    pixels_per_cycle: f64,
    pixels: &'a mut [Shares],
}

impl Canvas<'_> {
    /// Adds to each pixel the share of it that `cycles` covers.
    #[inline]
    fn add(&mut self, activity: Activity, cycles: Range<u64>) {
        if cycles.is_empty() {
            return;
        }
        let left = self.position(cycles.start);
        let right = self.position(cycles.end);
        for (pixel, shares) in self.pixels.iter_mut().enumerate().skip(left as usize) {
            let edge = pixel as f64;
            if edge >= right {
                break;
            }
            shares[activity as usize] += (right.min(edge + 1.0) - left.max(edge)) as f32;
        }
    }

    /// Returns where a time lies, in pixels from the left edge.
    #[inline]
    fn position(&self, time: u64) -> f64 {
        let offset = time.clamp(self.range.start, self.range.end) - self.range.start;
        offset as f64 * self.pixels_per_cycle
    }
}
