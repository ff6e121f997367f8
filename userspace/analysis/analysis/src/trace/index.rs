//! Sums for each line up to evenly spaced times, so that those of any range need only the events near its ends.

use std::ops::Range;

use super::TraceAnalysis;
use super::costs::Tally;

/// The most times, and the most sums at all of them.
const MAX_STEPS: usize = 1024;
const MAX_SUMS: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Index {
    step: u64,
    /// For each multiple of the step, the sums of the events before it.
    before: Vec<Vec<Tally>>,
}

impl Index {
    pub(super) fn new(study: &TraceAnalysis) -> Self {
        let (lines, end) = (
            study.lines.len().max(1),
            study
                .waves
                .iter()
                .filter_map(|wave| Some(wave.events.last()?.time()))
                .max()
                .unwrap_or(0),
        );
        let steps = (MAX_SUMS / lines).clamp(1, MAX_STEPS);
        let (step, mut before) = (
            end / steps as u64 + 1,
            vec![vec![Tally::default(); lines]; steps + 1],
        );
        for (wave, hidden) in study.waves.iter().zip(study.hidden()) {
            let mut slice = 0;
            for ((event, cost), &hidden) in wave.costs().zip(hidden) {
                if event.time() >= slice as u64 * step {
                    slice = ((event.time() / step) as usize + 1).min(steps);
                }
                add(
                    &mut before[slice][event.site() as usize],
                    [
                        cost.hits,
                        cost.latency,
                        cost.stall,
                        cost.idle,
                        hidden.into(),
                    ],
                    u64::wrapping_add,
                );
            }
        }
        for slice in 1..before.len() {
            let (earlier, later) = before.split_at_mut(slice);
            later[0]
                .iter_mut()
                .zip(&earlier[slice - 1])
                .for_each(|(sum, &earlier)| add(sum, earlier, u64::wrapping_add));
        }
        Self { step, before }
    }

    /// The sums of the middle of a range, and the ends that those leave out.
    pub(super) fn split(&self, range: &Range<u64>) -> Option<(Vec<Tally>, [Range<u64>; 2])> {
        let (first, last) = (
            range.start.div_ceil(self.step),
            (range.end / self.step).min(self.before.len() as u64 - 1),
        );
        let mut sums = self
            .before
            .get(last as usize)
            .filter(|_| first < last)?
            .clone();
        sums.iter_mut()
            .zip(&self.before[first as usize])
            .for_each(|(sum, &earlier)| add(sum, earlier, u64::wrapping_sub));
        Some((
            sums,
            [range.start..first * self.step, last * self.step..range.end],
        ))
    }
}

#[inline]
pub(super) fn add(into: &mut Tally, one: Tally, combine: fn(u64, u64) -> u64) {
    into.iter_mut()
        .zip(one)
        .for_each(|(sum, one)| *sum = combine(*sum, one));
}
