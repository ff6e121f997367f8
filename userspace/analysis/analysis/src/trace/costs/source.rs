//! The cost of each line of source.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::trace::{Frame, Trace};
use serde::Serialize;

use super::stats::InstructionStats;
use crate::math::percent;

/// One line of source and its cost: a row of `gpmu trace stats --by source`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceRow {
    /// The path of the source file. It is missing in the row for instructions that have no source.
    pub file: Option<String>,
    /// The number of the line in that file, from 1.
    pub line: Option<u32>,
    /// The number of instructions that ran and have this line as their innermost one.
    pub instructions: u32,
    /// The hits and the cycles of those instructions together.
    #[serde(flatten)]
    pub figures: InstructionStats,
    /// The latency and idle cycles of the line, as a percentage of those of all instructions.
    pub share_percent: Option<f64>,
    /// The latency and idle cycles of the line and of all the code that was inlined into it.
    pub inclusive: f64,
    /// The text of the line, if the source file came with the trace.
    pub text: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Location<'a> {
    file: &'a str,
    line: u32,
}

impl<'a> Location<'a> {
    fn of(frame: &'a Frame) -> Self {
        Self {
            file: &frame.file,
            line: frame.line,
        }
    }

    /// The text at this location, given the lines of each source file.
    fn text(self, files: &BTreeMap<&str, Vec<&str>>) -> Option<String> {
        let index = (self.line as usize).checked_sub(1)?;
        let text = files.get(self.file)?.get(index)?;
        Some(text.trim().into())
    }
}

#[derive(Default)]
struct LocationSums {
    instructions: u32,
    stats: InstructionStats,
    inclusive: f64,
}

/// A row for each line of source that ran. An instruction counts for its innermost line, and for
/// the `inclusive` cost of every line in its inline stack.
pub fn by_source(trace: &Trace, stats: &[InstructionStats]) -> Vec<SourceRow> {
    let total_weight = stats.iter().map(InstructionStats::weight).sum();
    let mut files: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (path, text) in &trace.sources {
        files.insert(path, text.lines().collect());
    }

    let mut rows = Vec::new();
    for (location, sums) in sum_by_location(trace, stats) {
        rows.push(SourceRow {
            file: location.map(|location| location.file.into()),
            line: location.map(|location| location.line),
            instructions: sums.instructions,
            figures: sums.stats,
            share_percent: percent(sums.stats.weight(), total_weight),
            inclusive: sums.inclusive,
            text: location.and_then(|location| location.text(&files)),
        });
    }
    rows
}

/// The sums of each location. The key `None` has the instructions without source.
fn sum_by_location<'a>(
    trace: &'a Trace,
    stats: &[InstructionStats],
) -> BTreeMap<Option<Location<'a>>, LocationSums> {
    let mut locations: BTreeMap<_, LocationSums> = BTreeMap::new();
    for (line, &line_stats) in trace.lines.iter().zip(stats) {
        if line_stats.hits == 0 {
            continue;
        }
        let innermost = line.stack.first().map(Location::of);
        let sums = locations.entry(innermost).or_default();
        sums.instructions += 1;
        sums.stats = sums.stats.plus(line_stats);

        // A location counts once, even if the stack has it several times.
        let mut stack = BTreeSet::from([innermost]);
        stack.extend(line.stack.iter().map(|frame| Some(Location::of(frame))));
        for location in stack {
            locations.entry(location).or_default().inclusive += line_stats.weight();
        }
    }
    locations
}
