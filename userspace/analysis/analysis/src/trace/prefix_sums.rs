//! An index that gives the sums of each instruction over a range of cycles without a full scan.
//!
//! The index holds the sums of all events before each of some evenly spaced checkpoints. The sums
//! between two checkpoints are then one subtraction for each line, and only the events near the
//! ends of a range have to be scanned. For the range 130..420 and a step of 100:
//!
//! ```text
//! 130..200   scanned
//! 200..400   the sums at the checkpoint 400, less those at the checkpoint 200
//! 400..420   scanned
//! ```

use std::ops::Range;

use gpmu_profile::trace::Trace;

use super::sums::CycleSums;

/// With this many steps, the two ends of a range span at most a 512th of the trace.
const MAX_STEPS: usize = 1024;
/// Long code gets fewer steps, so that the steps together hold at most this many sums (40 MiB).
const MAX_SUMS: usize = 1 << 20;

/// The sums of each line at each checkpoint.
#[derive(Debug)]
pub(super) struct PrefixSums {
    /// The cycles from one checkpoint to the next.
    step: u64,
    /// For each checkpoint and each line, the sums of the events that start before the checkpoint.
    checkpoints: Vec<Vec<CycleSums>>,
}

/// A range of cycles, divided at its first and last checkpoints.
pub(super) struct SplitRange {
    /// The sums of each line between those checkpoints.
    pub(super) middle: Vec<CycleSums>,
    /// The cycles before and after them, which the caller has to scan.
    pub(super) ends: [Range<u64>; 2],
}

impl PrefixSums {
    /// Builds the index. `hidden` has the hidden cycles of each event of each wave.
    pub(super) fn new(trace: &Trace, hidden: &[Box<[u32]>]) -> Self {
        let lines = trace.lines.len().max(1);
        let last_events = trace.waves.iter().filter_map(|wave| wave.events.last());
        let last_start = last_events.map(|event| event.time()).max().unwrap_or(0);
        let steps = (MAX_SUMS / lines).clamp(1, MAX_STEPS);
        let step = last_start / steps as u64 + 1;

        // First, each event is added only to the checkpoint that follows it.
        let mut checkpoints = vec![vec![CycleSums::default(); lines]; steps + 1];
        for (wave, hidden_in_wave) in trace.waves.iter().zip(hidden) {
            let mut next = 0;
            for ((event, cost), &hidden) in wave.costs().zip(hidden_in_wave) {
                if event.time() >= next as u64 * step {
                    next = ((event.time() / step) as usize + 1).min(steps);
                }
                checkpoints[next][event.site() as usize].add(CycleSums::new(cost, hidden.into()));
            }
        }

        // Then each checkpoint takes in the one before it.
        for index in 1..checkpoints.len() {
            let (earlier, later) = checkpoints.split_at_mut(index);
            for (sums, &previous) in later[0].iter_mut().zip(&earlier[index - 1]) {
                sums.add(previous);
            }
        }
        Self { step, checkpoints }
    }

    /// Splits a range, if it holds at least two checkpoints.
    pub(super) fn split(&self, range: &Range<u64>) -> Option<SplitRange> {
        let first = range.start.div_ceil(self.step);
        let last = (range.end / self.step).min(self.checkpoints.len() as u64 - 1);
        if first >= last {
            return None;
        }
        let mut middle = self.checkpoints[last as usize].clone();
        for (sums, &before) in middle.iter_mut().zip(&self.checkpoints[first as usize]) {
            sums.subtract(before);
        }
        Some(SplitRange {
            middle,
            ends: [range.start..first * self.step, last * self.step..range.end],
        })
    }
}
