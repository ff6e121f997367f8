//! A histogram of the cost along the code.

use std::ops::Range;

use gpmu_profile::trace::Trace;
use serde::Serialize;

use super::stats::InstructionStats;
use crate::math::percent;
use crate::trace::instruction::{InstructionRef, UNKNOWN_LINE};

/// Neighbouring instructions and their cost: a row of `gpmu trace hotspots --bins`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CodeBin {
    /// The address of the bin's first instruction in its code object, in bytes.
    pub first_vaddr: u64,
    /// The address of the bin's last instruction in its code object, in bytes.
    pub last_vaddr: u64,
    /// The hits and the cycles of the bin's instructions together.
    #[serde(flatten)]
    pub figures: InstructionStats,
    /// The bin's latency and idle cycles, as a percentage of those of all instructions.
    pub share_percent: Option<f64>,
    /// The index of the bin's costliest instruction in the trace's lines.
    #[serde(skip)]
    pub line: u32,
    /// The address and the text of the bin's costliest instruction.
    #[serde(flatten)]
    pub named: InstructionRef,
}

/// The indices of the lines in each bin of [`histogram`].
pub fn bin_lines(stats: &[InstructionStats], bins: usize) -> Vec<Range<usize>> {
    let with_address = UNKNOWN_LINE as usize + 1..stats.len();
    let mut executed = with_address.filter(|&index| stats[index].hits > 0);
    let Some(first) = executed.next() else {
        return Vec::new();
    };
    let end = executed.next_back().unwrap_or(first) + 1;
    let width = (end - first).div_ceil(bins.max(1));
    (first..end)
        .step_by(width)
        .map(|start| start..end.min(start + width))
        .collect()
}

/// Divides the code from the first instruction that ran to the last into at most `bins` bins.
pub fn histogram(trace: &Trace, stats: &[InstructionStats], bins: usize) -> Vec<CodeBin> {
    let total_weight = stats.iter().map(InstructionStats::weight).sum();
    let vaddr = |line: usize| trace.lines[line].address().unwrap_or_default().vaddr;
    let mut rows = Vec::new();
    for lines in bin_lines(stats, bins) {
        // Going backwards makes the first of several equal lines the costliest.
        let costliest = lines
            .clone()
            .rev()
            .max_by(|&a, &b| stats[a].weight().total_cmp(&stats[b].weight()))
            .unwrap_or(lines.start);
        let bin_stats: InstructionStats = stats[lines.clone()].iter().copied().sum();
        rows.push(CodeBin {
            first_vaddr: vaddr(lines.start),
            last_vaddr: vaddr(lines.end - 1),
            figures: bin_stats,
            share_percent: percent(bin_stats.weight(), total_weight),
            line: costliest as u32,
            named: (&trace.lines[costliest]).into(),
        });
    }
    rows
}
