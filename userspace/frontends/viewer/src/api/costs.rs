//! What instructions cost, as the routes `code`, `source` and `hotspots` ask for it and send it.

use std::sync::Arc;

use gpmu_analysis::trace::RangeRule;
use gpmu_analysis::trace::costs::{InstructionStats, Mode, StatsOptions};
use gpmu_profile::trace::{STALL_REASONS, Samples, Trace};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::EventFilter;
use crate::error::Result;

/// How the executions of an instruction are combined into one figure.
#[derive(Clone, Copy, Default, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
enum Aggregation {
    #[default]
    Sum,
    Mean,
    Max,
}

/// Which executions of each instruction count, and how they are combined.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct CostQuery {
    #[serde(flatten)]
    events: EventFilter,
    mode: Aggregation,
}

impl CostQuery {
    /// Returns the cost of each line of the run's listing. An event at an end of the range counts
    /// with the cycles that it spent inside the range.
    pub(super) fn costs(&self, context: &Context<'_>) -> Result<Arc<Vec<InstructionStats>>> {
        let mode = match self.mode {
            Aggregation::Sum => Mode::Sum,
            Aggregation::Mean => Mode::Mean,
            Aggregation::Max => Mode::Max,
        };
        let selection = self.events.selection(context);
        let options = StatsOptions {
            range_rule: RangeRule::Clip,
            mode,
            with_hidden: true,
        };
        Ok(context.run()?.costs(selection, options))
    }
}

/// The cost of one or several instructions. A figure that the capture does not give is null.
#[derive(Serialize, TS)]
pub(super) struct Cost {
    /// The number of executions, or for PC sampling the number of samples.
    hits: u64,
    /// The cycles from the start of an instruction to its end, including its stall.
    latency: Option<f64>,
    /// The cycles for which an instruction could not issue.
    stall: Option<f64>,
    /// The cycles between the end of the previous instruction and the start of this one.
    idle: Option<f64>,
    /// The part of the latency and the idle time that other work overlapped.
    hidden: Option<f64>,
    /// For PC sampling, the samples by what the wave was doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    samples: Option<SampleCounts>,
}

impl Cost {
    /// Combines the figures of some lines of the listing with the PC samples of those `lines`.
    pub(super) fn new(
        trace: &Trace,
        figures: InstructionStats,
        lines: impl IntoIterator<Item = usize>,
    ) -> Self {
        let samples = trace.samples.as_ref();
        Self {
            hits: figures.hits,
            latency: figures.latency,
            stall: figures.stall,
            idle: figures.idle,
            hidden: figures.hidden,
            samples: samples.map(|samples| SampleCounts::sum(samples, lines)),
        }
    }
}

/// PC samples: those in which the wave issued, and the others by the reason for the stall.
#[derive(Serialize, TS)]
struct SampleCounts {
    issued: u64,
    none: u64,
    fetch: u64,
    alu_dependency: u64,
    waitcnt: u64,
    internal: u64,
    barrier: u64,
    arbitration: u64,
    pipe: u64,
    other: u64,
    sleep: u64,
}

impl SampleCounts {
    /// Adds up the samples of some lines.
    fn sum(samples: &[Samples], lines: impl IntoIterator<Item = usize>) -> Self {
        let mut issued = 0u64;
        let mut stalled = [0u64; STALL_REASONS.len()];
        for line in lines {
            issued = issued.saturating_add(samples[line].issued);
            for (sum, count) in stalled.iter_mut().zip(samples[line].reasons) {
                *sum = sum.saturating_add(count);
            }
        }
        let [
            none,
            fetch,
            alu_dependency,
            waitcnt,
            internal,
            barrier,
            arbitration,
            pipe,
            other,
            sleep,
        ] = stalled;
        Self {
            issued,
            none,
            fetch,
            alu_dependency,
            waitcnt,
            internal,
            barrier,
            arbitration,
            pipe,
            other,
            sleep,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stall_reason_is_sent_under_its_name() {
        let samples = Samples {
            reasons: std::array::from_fn(|index| index as u64),
            ..Samples::default()
        };
        let sent = serde_json::to_value(SampleCounts::sum(&[samples], [0])).unwrap();
        for (index, reason) in STALL_REASONS.into_iter().enumerate() {
            assert_eq!(sent[reason], index, "{reason}");
        }
    }
}
