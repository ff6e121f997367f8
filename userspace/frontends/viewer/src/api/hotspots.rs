//! The route `hotspots`: a histogram of the cost along the code, and the costliest instructions.

use gpmu_analysis::trace::costs::{self, InstructionStats};
use gpmu_profile::trace::Trace;
use gpmu_session::details;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::costs::{Cost, CostQuery};
use super::table::{Table, linked_line};
use crate::error::Result;

/// The most bins of the histogram.
const MAX_BINS: usize = 500;

/// The number of instructions in the table.
const RANKED_INSTRUCTIONS: usize = 15;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct HotspotsRequest {
    #[serde(flatten)]
    query: CostQuery,
    /// The most bins that the code is divided into.
    #[serde(alias = "count")]
    bins: usize,
}

/// Where in the code the cost lies.
#[derive(Serialize, TS)]
pub(super) struct Hotspots {
    /// The histogram, from the first instruction that ran to the last.
    bins: Vec<HistogramBar>,
    /// The index of the line of each row of the table.
    lines: Vec<u32>,
    /// The costliest instructions.
    table: Table,
}

/// One bar of the histogram.
#[derive(Serialize, TS)]
struct HistogramBar {
    /// The index of the line of the bin's costliest instruction.
    line: u32,
    bin: Bin,
}

/// Some neighbouring instructions, with the columns of `gpmu trace hotspots --bins`.
#[derive(Serialize, TS)]
struct Bin {
    first_vaddr: u64,
    last_vaddr: u64,
    #[serde(flatten)]
    cost: Cost,
    /// The bin's share of the cost of all instructions.
    share_percent: Option<f64>,
    /// The code object of the bin's costliest instruction.
    codeobj: u64,
    /// The address of that instruction.
    vaddr: u64,
    /// The assembly of that instruction.
    text: String,
}

pub(super) fn hotspots(context: &Context<'_>, request: HotspotsRequest) -> Result<Hotspots> {
    let trace = &context.run()?.trace;
    let costs = request.query.costs(context)?;
    let ranking = details::costliest_instructions(trace, &costs, RANKED_INSTRUCTIONS);
    Ok(Hotspots {
        bins: histogram(trace, &costs, request.bins.clamp(1, MAX_BINS)),
        lines: ranking.rows().iter().filter_map(linked_line).collect(),
        table: Table::new(&ranking),
    })
}

fn histogram(trace: &Trace, costs: &[InstructionStats], max_bins: usize) -> Vec<HistogramBar> {
    let bins = costs::histogram(trace, costs, max_bins);
    let lines_of_bins = costs::bin_lines(costs, max_bins);
    let mut bars = Vec::new();
    for (bin, lines) in bins.into_iter().zip(lines_of_bins) {
        bars.push(HistogramBar {
            line: bin.line,
            bin: Bin {
                first_vaddr: bin.first_vaddr,
                last_vaddr: bin.last_vaddr,
                cost: Cost::new(trace, bin.figures, lines),
                share_percent: bin.share_percent,
                codeobj: bin.named.codeobj,
                vaddr: bin.named.vaddr,
                text: bin.named.text,
            },
        });
    }
    bars
}
