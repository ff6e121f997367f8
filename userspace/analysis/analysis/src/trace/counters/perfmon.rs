//! Puts the perfmon samples of a trace on a grid.
//!
//! Each sample holds one bank of four counters of one CU. The grid starts at the first sample, and
//! has a step of the commonest interval. A cell gets the sum of the samples that fall into it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_metrics::tensor::{Axis, Index, MAX_ELEMENTS, Tensor};
use gpmu_profile::trace::{Perfmon, Trace};

use super::grid::{Counters, GridError};

/// The counter at position `n` is number `n % 4` of bank `n / 4`.
pub(in crate::trace) const COUNTERS_PER_BANK: usize = 4;
/// Only four banks are put on the grid, so a higher number in a damaged sample adds no counters.
const BANK_MASK: u8 = 0b11;

/// A grid may always have this many cells, and [`MAX_CELLS_PER_VALUE`] more for each value in the
/// trace. Without a limit, a few samples that are far apart could take any amount of memory.
const CELLS_ALWAYS_ALLOWED: usize = 1 << 18;
const MAX_CELLS_PER_VALUE: usize = 512;
const MAX_CELLS: usize = 2 * MAX_ELEMENTS;

const UNALIGNED_CLOCKS: &str = "the capture has no realtime readings, so each engine keeps its \
    own clock, and a sum over engines adds up different moments";

/// The cycles between two perfmon samples: the commonest distance between two samples of one bank
/// of one CU, or else the interval that the capture names.
pub fn interval(trace: &Trace) -> Option<u64> {
    let mut count_of_gap: BTreeMap<u64, u64> = BTreeMap::new();
    for engine in &trace.engines {
        let mut last_time = BTreeMap::new();
        for sample in &engine.perfmons {
            let Some(previous) = last_time.insert((sample.cu, sample.bank), sample.time) else {
                continue;
            };
            if sample.time > previous {
                *count_of_gap.entry(sample.time - previous).or_default() += 1;
            }
        }
    }
    let gaps = count_of_gap.into_iter();
    let commonest = gaps.max_by_key(|&(gap, count)| (count, Reverse(gap)));
    commonest.map(|(gap, _)| gap).or(trace.perfmon_interval)
}

/// The name of the perfmon counter at a position, or `UNK_` and the position if it has none.
pub fn name(trace: &Trace, index: usize) -> String {
    match trace.counter_names.get(index) {
        Some(name) => name.clone(),
        None => format!("UNK_{index}"),
    }
}

/// Every perfmon sample of a trace, with the number of its shader engine.
fn samples(trace: &Trace) -> impl Iterator<Item = (u32, &Perfmon)> {
    let engines = trace.engines.iter();
    engines.flat_map(|engine| engine.perfmons.iter().map(|sample| (engine.se, sample)))
}

/// The axis of time of the grid.
struct TimeAxis {
    first_cycle: u64,
    step: u64,
}

impl TimeAxis {
    /// The cell that a sample falls into.
    fn cell(&self, se: u32, sample: &Perfmon) -> Index {
        let mut index = Index::default();
        index[Axis::Se as usize] = se as usize;
        index[Axis::Instance as usize] = sample.cu.into();
        index[Axis::Time as usize] = ((sample.time - self.first_cycle) / self.step) as usize;
        index
    }

    fn cycle(&self, position: usize) -> f64 {
        self.first_cycle as f64 + position as f64 * self.step as f64
    }
}

/// The perfmons of a trace, if it has any.
pub(super) fn on_grid(trace: &Trace) -> Result<Option<Counters>, GridError> {
    let Some(first_cycle) = samples(trace).map(|(_, sample)| sample.time).min() else {
        return Ok(None);
    };
    // Without an interval, every sample falls into the first step.
    let step = interval(trace).unwrap_or(u64::MAX);
    let time_axis = TimeAxis { first_cycle, step };

    let mut shape: Index = [1; 6];
    let mut banks = 0;
    for (se, sample) in samples(trace) {
        for (length, position) in shape.iter_mut().zip(time_axis.cell(se, sample)) {
            *length = (*length).max(position + 1);
        }
        banks = banks.max(usize::from(sample.bank & BANK_MASK) + 1);
    }
    let mut counters = COUNTERS_PER_BANK * banks;
    check_size(shape, counters, COUNTERS_PER_BANK * samples(trace).count())?;
    if !trace.counter_names.is_empty() {
        counters = counters.min(trace.counter_names.len());
    }

    let mut tensors = Vec::new();
    for counter in 0..counters {
        let bank = counter / COUNTERS_PER_BANK;
        let in_bank = counter % COUNTERS_PER_BANK;
        let values = samples(trace)
            .filter(|(_, sample)| usize::from(sample.bank) == bank)
            .map(|(se, sample)| (time_axis.cell(se, sample), sample.counts[in_bank].into()));
        let tensor = Tensor::from_sums(shape, values)?;
        tensors.push((name(trace, counter), tensor));
    }

    let steps = 0..shape[Axis::Time as usize];
    Ok(Some(Counters {
        source: "perfmon",
        times: steps.map(|position| time_axis.cycle(position)).collect(),
        tensors,
        caveat: (!trace.can_align_clocks()).then_some(UNALIGNED_CLOCKS),
    }))
}

/// Refuses a grid that is too large for the number of values that would fill it.
fn check_size(shape: Index, counters: usize, values: usize) -> Result<(), GridError> {
    let cells = shape.into_iter().fold(counters, usize::saturating_mul);
    let allowed = CELLS_ALWAYS_ALLOWED + MAX_CELLS_PER_VALUE * values;
    if cells > allowed.min(MAX_CELLS) {
        return Err(GridError::TooSparse { values, cells });
    }
    Ok(())
}
