//! Estimates the latency of memory instructions from a counter of those that are in flight.
//!
//! A trace shows when a load issued, but not when its data arrived. A perfmon such as
//! `SQ_INST_LEVEL_VMEM` samples how many instructions of the CU are in flight. If 10 have issued by
//! a sample that reads 3, then 7 have finished, and they are taken to be the oldest 7. Those that
//! had not finished by the sample before did so in between, and are given the middle of that time.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::{Category, Event, Place};
use serde::Serialize;

use super::counters::{COUNTERS_PER_BANK, interval};
use super::instruction::InstructionRef;
use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::latencies;

/// A counter of the instructions in flight.
struct LevelCounter {
    /// The counter's name, without `SQ_`.
    name: &'static str,
    /// The events that it counts.
    categories: &'static [Category],
}

const LEVEL_COUNTERS: [LevelCounter; 2] = [
    LevelCounter {
        name: "INST_LEVEL_VMEM",
        categories: &[Category::Vmem, Category::Flat],
    },
    LevelCounter {
        name: "INST_LEVEL_LDS",
        categories: &[Category::Lds],
    },
];

/// A [`LevelCounter`] that a trace has.
struct SampledLevel {
    /// The counter's position among the trace's perfmons.
    position: usize,
    categories: &'static [Category],
}

impl LevelCounter {
    fn find_in(&self, trace: &Trace) -> Option<SampledLevel> {
        let is_this =
            |name: &String| name.to_ascii_uppercase().trim_start_matches("SQ_") == self.name;
        Some(SampledLevel {
            position: trace.counter_names.iter().position(is_this)?,
            categories: self.categories,
        })
    }
}

/// The time from the issue of a memory instruction until it finished: a row of `gpmu trace memory`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Latency {
    /// The address and the text of the instruction.
    #[serde(flatten)]
    pub named: InstructionRef,
    /// The number of executions that were seen to finish.
    pub count: usize,
    /// The mean latency, in cycles.
    pub mean_cycles: f64,
    /// The sample standard deviation of the latency, in cycles. It is missing for one execution.
    pub stddev_cycles: Option<f64>,
    /// The shortest latency, in cycles.
    pub min_cycles: f64,
    /// The longest latency, in cycles.
    pub max_cycles: f64,
    /// The cycles between two samples of the counter. Each latency is uncertain by half of this.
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

/// A row for each selected memory instruction, on the assumption that they finish in order.
pub fn estimate_latencies(
    trace: &Trace,
    selection: &Selection,
) -> Result<Vec<Latency>, MissingLevelCounter> {
    let levels: Vec<SampledLevel> = LEVEL_COUNTERS
        .iter()
        .filter_map(|counter| counter.find_in(trace))
        .collect();
    if levels.is_empty() {
        return Err(MissingLevelCounter);
    }
    let mut estimator = Estimator {
        trace,
        selection,
        interval: interval(trace).ok_or(MissingLevelCounter)?,
        latencies_of_line: BTreeMap::new(),
    };
    for waves in trace.waves.chunk_by(|a, b| a.engine == b.engine) {
        for level in &levels {
            estimator.add_engine(waves, level);
        }
    }
    let lines = estimator.latencies_of_line.iter();
    Ok(lines
        .map(|(&line, latencies)| estimator.row(line, latencies))
        .collect())
}

struct Estimator<'a> {
    trace: &'a Trace,
    selection: &'a Selection,
    /// The cycles between two samples.
    interval: u64,
    latencies_of_line: BTreeMap<u32, Vec<f64>>,
}

/// A memory instruction, with the slot of its wave.
struct Request {
    event: Event,
    place: Place,
}

/// The events of some waves that a counter counts, in the order in which they issued.
fn requests(waves: &[Wave], level: &SampledLevel) -> Vec<Request> {
    let mut requests = Vec::new();
    for wave in waves {
        for &event in &wave.events {
            if level.categories.contains(&event.category()) {
                let place = wave.place;
                requests.push(Request { event, place });
            }
        }
    }
    requests.sort_by_key(|request| request.event.issued());
    requests
}

impl Estimator<'_> {
    /// Adds the traced waves of one engine. There is at least one, and all ran on the same CU.
    fn add_engine(&mut self, waves: &[Wave], level: &SampledLevel) {
        let engine = &self.trace.engines[usize::from(waves[0].engine)];
        let cu = waves[0].place.cu;
        let bank = level.position / COUNTERS_PER_BANK;
        let requests = requests(waves, level);

        let mut finished_before = 0;
        for sample in &engine.perfmons {
            if sample.cu != cu || usize::from(sample.bank) != bank {
                continue;
            }
            let issued = requests.partition_point(|request| request.event.issued() <= sample.time);
            let in_flight = sample.counts[level.position % COUNTERS_PER_BANK];
            let finished = issued.saturating_sub(in_flight.into());
            for request in requests.get(finished_before..finished).unwrap_or_default() {
                self.add_finished(engine.se, request, sample.time);
            }
            finished_before = finished_before.max(finished);
        }
    }

    /// Adds an instruction that finished in the interval that ends at `sample_time`.
    fn add_finished(&mut self, se: u32, request: &Request, sample_time: u64) {
        let Request { event, place } = *request;
        if !self.selection.covers(se, place) || !self.selection.contains_cycle(event.time()) {
            return;
        }
        let until_sample = (sample_time - event.issued()) as f64;
        let uncertainty = until_sample.min(self.interval as f64);
        let latencies = self.latencies_of_line.entry(event.site()).or_default();
        latencies.push(until_sample - uncertainty / 2.0);
    }

    fn row(&self, line: u32, latencies: &[f64]) -> Latency {
        let count = latencies.len();
        let mean = latencies.iter().sum::<f64>() / count as f64;
        let squares: f64 = latencies.iter().map(|cycles| (cycles - mean).powi(2)).sum();
        Latency {
            named: (&self.trace.lines[line as usize]).into(),
            count,
            mean_cycles: mean,
            stddev_cycles: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
            min_cycles: latencies.iter().copied().fold(f64::MAX, f64::min),
            max_cycles: latencies.iter().copied().fold(0.0, f64::max),
            interval: self.interval,
        }
    }
}
