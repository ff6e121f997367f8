//! What each wave slot did, summed every few events, so that any window can be drawn without reading them all.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_analysis::trace::pipes::Pipe;
use gpmu_profile::trace::{Trace, Wave, on_all_cores};
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Event, Place};

use crate::track::{Window, advance};

/// The first are the pipes, in their order.
pub(crate) const ACTIVITIES: [&str; 10] = [
    "matrix", "valu", "lds", "vmem", "salu", "smem", "other", "wait", "stall", "idle",
];
const OTHER: usize = 6;
pub(crate) const WAIT: usize = 7;
pub(crate) const STALL: usize = 8;
pub(crate) const IDLE: usize = 9;
const BLOCK: usize = 8;

/// Cycles by activity.
pub(crate) type Mix = [f32; ACTIVITIES.len()];

pub(crate) fn activity(trace: &Trace, event: Event) -> usize {
    let is_wait = || {
        event.site() == 0
            || matches!(
                trace.line(event).instruction.class,
                Class::Wait | Class::Barrier
            )
    };
    match Pipe::of(trace, event) {
        Some(pipe) => pipe as usize,
        None if event.category() == Category::Immediate && is_wait() => WAIT,
        None if event.category() == Category::Context => IDLE,
        None => OTHER,
    }
}

/// Calls `part` with the gap before an event, its stall and its work.
#[inline]
fn parts(trace: &Trace, event: Event, reached: &mut u64, mut part: impl FnMut(usize, Range<u64>)) {
    part(IDLE, *reached..event.time().max(*reached));
    let issued = if event.category() == Category::Immediate {
        event.time()
    } else {
        event.issued().min(event.end())
    };
    part(STALL, event.time()..issued);
    part(activity(trace, event), issued..event.end());
    *reached = event.end().max(*reached);
}

/// One wave slot.
pub(crate) struct Strip {
    pub(crate) engine: u16,
    pub(crate) place: Place,
    /// Indices of the trace's waves.
    pub(crate) waves: Vec<usize>,
    times: Vec<u64>,
    /// The cycles before each of those times. Only differences count, so they may wrap.
    sums: Vec<[u32; ACTIVITIES.len()]>,
}

impl Strip {
    fn new(trace: &Trace, (engine, place): (u16, Place), waves: Vec<usize>) -> Self {
        let (mut times, mut sums, mut sum) = (
            vec![0],
            vec![[0; ACTIVITIES.len()]],
            [0u32; ACTIVITIES.len()],
        );
        for wave in waves.iter().map(|&wave| &trace.waves[wave]) {
            let mut reached = wave.begin;
            for block in wave.events.chunks(BLOCK).chain([&[][..]]) {
                times.push(reached.max(times[times.len() - 1]));
                sums.push(sum);
                block.iter().for_each(|&event| {
                    parts(trace, event, &mut reached, |kind, span| {
                        sum[kind] = sum[kind].wrapping_add((span.end - span.start) as u32)
                    })
                });
            }
            sum[IDLE] = sum[IDLE].wrapping_add(wave.end.saturating_sub(reached) as u32);
            times.push(wave.end.max(times[times.len() - 1]));
            sums.push(sum);
        }
        Self {
            engine,
            place,
            waves,
            times,
            sums,
        }
    }

    /// About how many events are in a window.
    pub(crate) fn count(&self, window: &Window) -> usize {
        BLOCK
            * (advance(&self.times, 0, window.range.end)
                - advance(&self.times, 0, window.range.start))
    }

    /// The waves that are in a range, each with the indices of its events there.
    pub(crate) fn visible<'a>(
        &'a self,
        trace: &'a Trace,
        range: &'a Range<u64>,
    ) -> impl Iterator<Item = (usize, &'a Wave, Range<usize>)> {
        let waves = self.waves[self
            .waves
            .partition_point(|&wave| trace.waves[wave].end < range.start)..]
            .iter()
            .map(|&index| (index, &trace.waves[index]));
        waves
            .take_while(|(_, wave)| wave.begin < range.end)
            .map(|(index, wave)| {
                let [first, last] = [range.start, range.end]
                    .map(|time| wave.events.partition_point(|event| event.time() < time));
                (
                    index,
                    wave,
                    first.saturating_sub(2)..wave.events.len().min(last.max(first) + 1),
                )
            })
    }

    fn exactly(&self, trace: &Trace, window: &Window, pixels: &mut [Mix]) {
        let scale = 1.0 / window.step();
        let mut add = |kind: usize, span: Range<u64>| {
            let [from, to] = [span.start, span.end].map(|time| {
                (time.clamp(window.range.start, window.range.end) - window.range.start) as f64
                    * scale
            });
            for (pixel, mix) in pixels
                .iter_mut()
                .enumerate()
                .skip(from as usize)
                .take_while(|&(pixel, _)| (pixel as f64) < to)
            {
                mix[kind] += (to.min(pixel as f64 + 1.0) - from.max(pixel as f64)) as f32;
            }
        };
        for (_, wave, events) in self.visible(trace, &window.range) {
            let mut reached = if events.start == 0 {
                wave.begin
            } else {
                wave.events[events.start].time()
            };
            wave.events[events.clone()].iter().for_each(|&event| {
                parts(trace, event, &mut reached, |kind, span| {
                    if !span.is_empty() {
                        add(kind, span)
                    }
                })
            });
            if events.end == wave.events.len() && reached < wave.end {
                add(IDLE, reached..wave.end);
            }
        }
    }

    /// Adds to each pixel the share of it that each activity took.
    pub(crate) fn add_to(&self, trace: &Trace, window: &Window, pixels: &mut [Mix]) {
        if self.count(window) <= 2 * window.width {
            return self.exactly(trace, window, pixels);
        }
        // A pixel's edge cuts a block in proportion.
        let (mut count, scale) = (0, (1.0 / window.step()) as f32);
        let mut until = |time: u64| {
            count = advance(&self.times, count, time);
            let (at, next) = (count - 1, count.min(self.times.len() - 1));
            let part =
                (time - self.times[at]) as f32 / (self.times[next] - self.times[at]).max(1) as f32;
            std::array::from_fn(|kind| {
                (
                    self.sums[at][kind],
                    part * self.sums[next][kind].wrapping_sub(self.sums[at][kind]) as i32 as f32,
                )
            })
        };
        let mut before: [(u32, f32); ACTIVITIES.len()] = until(window.edge(0));
        for (pixel, mix) in pixels.iter_mut().enumerate() {
            let after = until(window.edge(pixel + 1));
            for kind in 0..ACTIVITIES.len() {
                mix[kind] += scale
                    * (after[kind].0.wrapping_sub(before[kind].0) as i32 as f32 + after[kind].1
                        - before[kind].1);
            }
            before = after;
        }
    }
}

pub(crate) struct Strips {
    pub(crate) slots: Vec<Strip>,
}

impl Strips {
    pub(crate) fn new(trace: &Trace) -> Self {
        let mut waves = BTreeMap::<_, Vec<usize>>::new();
        trace.waves.iter().enumerate().for_each(|(index, wave)| {
            waves
                .entry((wave.engine, wave.place))
                .or_default()
                .push(index)
        });
        Self {
            slots: on_all_cores(&Vec::from_iter(waves), |(place, waves)| {
                Strip::new(trace, *place, waves.clone())
            }),
        }
    }
}
