//! Puts the streaming counters (SPM) of a trace on the trace's clock.
//!
//! Streaming samples are stamped with the realtime clock, and the trace counts shader cycles. If
//! `SQ_CYCLES` is among the counters, it gives the exact cycles from one sample to the next, and
//! the realtime clock is needed only to pin one sample to the trace. Otherwise each sample is
//! placed by interpolating between the trace's realtime readings.

use gpmu_metrics::tensor::{Index, Tensor, TensorError};
use gpmu_profile::trace::{Engine, Spm, SpmCounter, Trace};
use gpmu_sqtt::Generation;

use super::grid::{Counters, GridError, grid_shape};

/// A sample is taken for several merged ones only if it is at most this many times as long as the
/// median sample, and within [`MERGE_TOLERANCE`] of a whole multiple.
const MAX_MERGED: f64 = 16.0;
const MERGE_TOLERANCE: f64 = 0.1;

const NO_SHARED_CLOCK: &str = "the streaming counters share no clock with a trace, so their times \
    are realtime ticks from the first sample";

/// One position on the grid's axis of time: a sample, or an equal part of a merged sample.
struct Step {
    /// The index of the sample.
    sample: usize,
    /// The number of parts into which the sample is split.
    parts: usize,
    /// The cycle at which this part ends.
    end: f64,
}

/// The streaming counters of a trace, if it has any.
pub(super) fn on_grid(trace: &Trace) -> Result<Option<Counters>, GridError> {
    let Some(spm) = trace.spm.as_deref() else {
        return Ok(None);
    };
    let Some(&first_tick) = spm.ticks.first() else {
        return Ok(None);
    };

    let lengths = sample_lengths(spm);
    let mut caveat = None;
    let ends = match ends_in_cycles(trace, spm, lengths.as_deref()) {
        Some(cycles) => cycles,
        None => {
            caveat = Some(NO_SHARED_CLOCK);
            let elapsed = spm.ticks.iter().map(|tick| tick.saturating_sub(first_tick));
            elapsed.map(|ticks| ticks as f64).collect()
        }
    };
    let steps = split_merged_samples(trace, &ends, &lengths.unwrap_or_default());

    let mut tensors = Vec::new();
    for counter in &spm.counters {
        let tensor = counter_tensor(counter, spm.ticks.len(), &steps)?;
        tensors.push((counter.name.clone(), tensor));
    }
    Ok(Some(Counters {
        source: "spm",
        times: steps.iter().map(|step| step.end).collect(),
        tensors,
        caveat,
    }))
}

fn counter_tensor(
    counter: &SpmCounter,
    sample_count: usize,
    steps: &[Step],
) -> Result<Tensor, TensorError> {
    let [_, engines, cus] = counter.shape;
    Tensor::generate(grid_shape(counter.shape, steps.len()), |index: Index| {
        let [xcc, se, _, _, cu, position] = index;
        let unit = (xcc * engines + se) * cus + cu;
        let step = &steps[position];
        counter.values[unit * sample_count + step.sample] / step.parts as f64
    })
}

/// The cycles that each sample covers, if `SQ_CYCLES` was counted: its mean over the instances that
/// counted any.
fn sample_lengths(spm: &Spm) -> Option<Vec<Option<f64>>> {
    let is_cycles = |counter: &&SpmCounter| counter.name.eq_ignore_ascii_case("SQ_CYCLES");
    let counter = spm.counters.iter().find(is_cycles)?;
    let sample_count = spm.ticks.len();
    let mut lengths = Vec::with_capacity(sample_count);
    for sample in 0..sample_count {
        let mut sum = 0.0;
        let mut instances = 0;
        for &cycles in counter.values.iter().skip(sample).step_by(sample_count) {
            if cycles > 0.0 {
                sum += cycles;
                instances += 1;
            }
        }
        lengths.push((instances > 0).then(|| sum / f64::from(instances)));
    }
    Some(lengths)
}

/// The cycle at which each sample ends, if the samples share a clock with the trace.
fn ends_in_cycles(trace: &Trace, spm: &Spm, lengths: Option<&[Option<f64>]>) -> Option<Vec<f64>> {
    let engine = trace
        .engines
        .iter()
        .filter(|engine| !engine.realtime.is_empty())
        .min_by_key(|engine| engine.realtime.first().map(|&(_, tick)| tick))?;
    let ticks: Vec<f64> = spm.ticks.iter().map(|&tick| tick as f64).collect();
    match lengths {
        Some(lengths) => ends_from_lengths(engine, &ticks, lengths),
        None => ends_from_realtime(engine, &ticks),
    }
}

/// Places each sample by its tick, unless all are before or after the engine's realtime readings.
fn ends_from_realtime(engine: &Engine, ticks: &[f64]) -> Option<Vec<f64>> {
    let &(_, first_reading) = engine.realtime.first()?;
    let &(_, last_reading) = engine.realtime.last()?;
    if *ticks.first()? > last_reading as f64 || *ticks.last()? < first_reading as f64 {
        return None;
    }
    ticks.iter().map(|&tick| engine.cycle_at(tick)).collect()
}

/// Lays the samples end to end, and pins the one that is nearest to the engine's first realtime
/// reading to that reading.
fn ends_from_lengths(engine: &Engine, ticks: &[f64], lengths: &[Option<f64>]) -> Option<Vec<f64>> {
    let mut ends = vec![0.0];
    for sample in 1..ticks.len() {
        let length = match lengths[sample] {
            Some(length) => length,
            None => engine.cycle_at(ticks[sample])? - engine.cycle_at(ticks[sample - 1])?,
        };
        ends.push(ends[sample - 1] + length);
    }

    let mut cycles_per_tick = ends.last()? / (ticks.last()? - ticks.first()?);
    if !cycles_per_tick.is_finite() {
        cycles_per_tick = 0.0;
    }
    let &(reading_cycle, reading_tick) = engine.realtime.first()?;
    let after_reading = |sample: usize| ticks[sample] - reading_tick as f64;
    let distance = |sample: usize| after_reading(sample).abs();
    let pinned = (0..ticks.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
    let pinned_cycle = reading_cycle as f64 + after_reading(pinned) * cycles_per_tick;
    let offset = pinned_cycle - ends[pinned];
    Some(ends.into_iter().map(|end| end + offset).collect())
}

/// The steps of the grid. Before gfx12, a sample that could not be sent is added to the next one.
/// Such a merged sample covers a multiple of the median length, and is split evenly again.
fn split_merged_samples(trace: &Trace, ends: &[f64], lengths: &[Option<f64>]) -> Vec<Step> {
    let can_merge = trace
        .generation
        .is_none_or(|generation| generation < Generation::Gfx12);
    let median = if can_merge { median(lengths) } else { None };

    let mut steps = Vec::with_capacity(ends.len());
    for (sample, &end) in ends.iter().enumerate() {
        let length = lengths.get(sample).copied().flatten();
        let parts = match (length, median) {
            // The first sample has no known start, so it cannot be split.
            (Some(length), Some(median)) if sample > 0 => merged_count(length / median),
            _ => 1,
        };
        let cycles = end - ends[sample.saturating_sub(1)];
        for later_parts in (0..parts).rev() {
            steps.push(Step {
                sample,
                parts,
                end: end - cycles * later_parts as f64 / parts as f64,
            });
        }
    }
    steps
}

/// The lower median of the lengths that are known.
fn median(lengths: &[Option<f64>]) -> Option<f64> {
    let mut known: Vec<f64> = lengths.iter().copied().flatten().collect();
    known.sort_by(f64::total_cmp);
    known.get(known.len().saturating_sub(1) / 2).copied()
}

/// How many samples were merged into one that is `ratio` times as long as the median.
fn merged_count(ratio: f64) -> usize {
    let multiple = ratio.round();
    if (2.0..=MAX_MERGED).contains(&multiple) && (ratio - multiple).abs() < MERGE_TOLERANCE {
        multiple as usize
    } else {
        1
    }
}
