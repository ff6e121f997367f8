//! The latency of memory instructions, estimated from a counter of those in flight.

use std::collections::BTreeMap;

use gpmu_profile::trace::Trace;
use gpmu_sqtt::Category;
use serde::Serialize;

use super::costs::InstructionRef;
use super::{Selection, counters};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::latencies;

/// The counters that it needs, and the events that each one counts.
const LEVELS: [(&str, &[Category]); 2] = [
    ("INST_LEVEL_VMEM", &[Category::Vmem, Category::Flat]),
    ("INST_LEVEL_LDS", &[Category::Lds]),
];

/// The cycles from an instruction's issue until it was done.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace memory'")]
pub struct Latency {
    #[serde(flatten)]
    pub named: InstructionRef,
    pub count: usize,
    pub mean_cycles: f64,
    pub stddev_cycles: Option<f64>,
    pub min_cycles: f64,
    pub max_cycles: f64,
    /// The cycles between samples. One value is uncertain by half of this.
    pub interval: u64,
}

/// The trace has no samples of a counter of the memory instructions in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Self::MESSAGE)]
pub struct MissingLevelCounter;

impl MissingLevelCounter {
    pub(crate) const MESSAGE: &'static str = "it needs the counter SQ_INST_LEVEL_VMEM or \
        SQ_INST_LEVEL_LDS; add one to rocprofv3's --att-perfcounters";
}

/// A row for each instruction, or what the capture lacks. Instructions are taken to finish in order.
pub fn estimate_latencies(
    trace: &Trace,
    selection: &Selection,
) -> Result<Vec<Latency>, MissingLevelCounter> {
    let position = |level| {
        trace
            .counter_names
            .iter()
            .position(|name| name.to_ascii_uppercase().trim_start_matches("SQ_") == level)
    };
    let levels: Vec<_> = LEVELS
        .into_iter()
        .filter_map(|(level, categories)| Some((position(level)?, categories)))
        .collect();
    let interval = counters::interval(trace).filter(|_| !levels.is_empty());
    let interval = interval.ok_or(MissingLevelCounter)?;
    let mut found = BTreeMap::<u32, Vec<f64>>::new();
    for (waves, (counter, categories)) in trace
        .waves
        .chunk_by(|a, b| a.engine == b.engine)
        .flat_map(|waves| levels.iter().map(move |&level| (waves, level)))
    {
        let (engine, cu) = (
            &trace.engines[usize::from(waves[0].engine)],
            waves[0].place.cu,
        );
        let events = waves
            .iter()
            .flat_map(|wave| wave.events.iter().map(move |event| (event, wave.place)));
        let mut issued: Vec<_> = events
            .filter(|(event, _)| categories.contains(&event.category()))
            .collect();
        issued.sort_by_key(|(event, _)| event.issued());
        let mut done = 0;
        for sample in engine
            .perfmons
            .iter()
            .filter(|sample| (sample.cu, usize::from(sample.bank)) == (cu, counter / 4))
        {
            let finished = issued
                .partition_point(|(event, _)| event.issued() <= sample.time)
                .saturating_sub(sample.counts[counter % 4].into());
            for &(event, place) in issued.get(done..finished).unwrap_or_default() {
                // It finished at some time in the last interval.
                let waited = (sample.time - event.issued()) as f64;
                if selection.covers(engine.se, place)
                    && selection
                        .range
                        .as_ref()
                        .is_none_or(|range| range.contains(&event.time()))
                {
                    found
                        .entry(event.site())
                        .or_default()
                        .push(waited - waited.min(interval as f64) / 2.0);
                }
            }
            done = done.max(finished);
        }
    }
    let row = |(line, cycles): (u32, Vec<f64>)| {
        let (count, mean_cycles) = (
            cycles.len(),
            cycles.iter().sum::<f64>() / cycles.len() as f64,
        );
        let stddev_cycles = (count > 1).then(|| {
            (cycles
                .iter()
                .map(|one| (one - mean_cycles).powi(2))
                .sum::<f64>()
                / (count - 1) as f64)
                .sqrt()
        });
        let (min_cycles, max_cycles) =
            cycles.iter().fold((f64::MAX, 0.0_f64), |(min, max), &one| {
                (min.min(one), max.max(one))
            });
        Latency {
            named: (&trace.lines[line as usize]).into(),
            count,
            mean_cycles,
            stddev_cycles,
            min_cycles,
            max_cycles,
            interval,
        }
    };
    Ok(found.into_iter().map(row).collect())
}
