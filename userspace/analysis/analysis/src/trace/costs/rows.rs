//! The tables that have a row for each instruction.

use gpmu_profile::trace::{Line, STALL_REASONS, Samples, Trace};
use serde::Serialize;
use serde_json::{Map, Value};

use super::stats::InstructionStats;
use crate::math::percent;
use crate::trace::instruction::{InstructionRef, UNKNOWN_LINE, function_name};

/// One instruction and its cost: a row of `gpmu trace stats` and `gpmu trace hotspots`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionRow {
    /// The index of the instruction in the trace's lines.
    #[serde(skip)]
    pub line: u32,
    /// The address and the text of the instruction.
    #[serde(flatten)]
    pub named: InstructionRef,
    /// The hits and the cycles of the instruction.
    #[serde(flatten)]
    pub figures: InstructionStats,
    /// The instruction's latency and idle cycles, as a percentage of those of all instructions. In
    /// a list of hotspots, it is the percentage of the exposed latency.
    pub share_percent: Option<f64>,
    /// The class of the instruction, such as `valu` or `vmem`, or `unknown` if it has no address.
    pub class: &'static str,
    /// The name of the function that holds the instruction.
    pub function: Option<String>,
    /// The instruction's places in the source, innermost first, with ` -> ` between them.
    pub source: Option<String>,
    /// Only PC sampling has these columns. They give the number of samples in which the wave
    /// `issued` or was `stalled`, and a `stalled_*` count for each reason.
    #[serde(flatten)]
    pub samples: Option<Map<String, Value>>,
}

/// A row for each instruction that ran, in order of address. With `all`, the other instructions of
/// their functions get rows too.
pub fn stats(trace: &Trace, stats: &[InstructionStats], all: bool) -> Vec<InstructionRow> {
    let total_weight = stats.iter().map(InstructionStats::weight).sum();
    // Sampling by host trap finds only where a wave is, and not whether it could issue.
    let mut samples_of_lines = trace.samples.iter().flatten();
    let has_states = samples_of_lines.any(|samples| samples.issued > 0 || samples.stalled > 0);

    let mut rows = Vec::new();
    for (index, (line, &line_stats)) in trace.lines.iter().zip(stats).enumerate() {
        let is_unknown = index == UNKNOWN_LINE as usize;
        let is_listed = line_stats.hits > 0 || (all && !is_unknown);
        if !is_listed {
            continue;
        }
        let class = if is_unknown {
            "unknown"
        } else {
            line.instruction.class.name()
        };
        let samples = trace.samples.as_ref().map(|samples| &samples[index]);
        rows.push(InstructionRow {
            line: index as u32,
            named: line.into(),
            figures: line_stats,
            share_percent: percent(line_stats.weight(), total_weight),
            class,
            function: function_name(line),
            source: inline_stack(line),
            samples: samples.map(|samples| sample_columns(samples, has_states)),
        });
    }
    rows
}

fn inline_stack(line: &Line) -> Option<String> {
    if line.stack.is_empty() {
        return None;
    }
    let frames: Vec<String> = line.stack.iter().map(ToString::to_string).collect();
    Some(frames.join(" -> "))
}

/// The columns of PC sampling. They are null if the capture does not have the waves' states.
fn sample_columns(samples: &Samples, has_states: bool) -> Map<String, Value> {
    let cell = |count: u64| Value::from(has_states.then_some(count));
    let mut columns = Map::new();
    columns.insert("issued".into(), cell(samples.issued));
    columns.insert("stalled".into(), cell(samples.stalled));
    for (reason, count) in STALL_REASONS.iter().zip(samples.reasons) {
        columns.insert(format!("stalled_{reason}"), cell(count));
    }
    columns
}

/// The `count` instructions with the most exposed latency, each with its share of all exposed
/// latency. Where the hidden cycles are not known, all cycles count as exposed.
pub fn costliest(trace: &Trace, stats: &[InstructionStats], count: usize) -> Vec<InstructionRow> {
    let mut rows = self::stats(trace, stats, false);
    rows.sort_by(|a, b| b.figures.exposed().total_cmp(&a.figures.exposed()));
    rows.truncate(count);
    let total_exposed = stats.iter().map(InstructionStats::exposed).sum();
    for row in &mut rows {
        row.share_percent = percent(row.figures.exposed(), total_exposed);
    }
    rows
}
