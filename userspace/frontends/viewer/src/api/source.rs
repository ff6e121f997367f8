//! The route `source`: the lines of a source file, with what their instructions cost.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_analysis::trace::costs::{self, SourceRow};
use gpmu_profile::trace::Trace;
use gpmu_session::table::clip;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::costs::{Cost, CostQuery};
use super::request::ListPage;
use crate::error::{Error, Result};
use crate::run::LoadedRun;

/// A longer line of source is cut to this many characters.
const MAX_LINE_LENGTH: usize = 300;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct SourceRequest {
    #[serde(flatten)]
    query: CostQuery,
    #[serde(flatten)]
    page: ListPage,
    /// The index of the file among the answer's `files`. The default has the costliest line.
    file: Option<usize>,
    /// The number of the line whose position is wanted as `chosen`.
    source_line: Option<u32>,
}

/// One page of a source file.
#[derive(Serialize, TS)]
pub(super) struct SourcePage {
    /// The paths of all source files that the run names.
    files: Vec<String>,
    /// The index of this file among them.
    file: usize,
    /// Whether the file's text was found. Without it, only the lines with instructions are listed.
    has_text: bool,
    /// The number of rows in the whole list.
    total: usize,
    /// The position of the first of `rows` in that list.
    first: usize,
    /// The largest inclusive cost of any line of the file, which sets the scale of the bars.
    largest: f64,
    /// The position of the request's `source_line` in the list.
    chosen: Option<usize>,
    /// The position of the line that has the largest inclusive cost.
    costliest: Option<usize>,
    rows: Vec<SourceLine>,
}

/// One line of source. Its costs are null if none of its instructions ran.
#[derive(Serialize, TS)]
struct SourceLine {
    /// The line's number, from 1.
    number: u32,
    text: String,
    /// The cost of the instructions that come directly from this line.
    figures: Option<Cost>,
    /// The latency and idle time of those, and of the instructions that were inlined here.
    inclusive: Option<f64>,
}

pub(super) fn source(context: &Context<'_>, request: SourceRequest) -> Result<SourcePage> {
    let run = context.run()?;
    let trace = &run.trace;
    let all_stats = costs::by_source(trace, &request.query.costs(context)?);
    let file = choose_file(run, request.file, &all_stats);
    let path = run.source_files.get(file).ok_or(Error::NoSourceFiles)?;
    let stats: BTreeMap<u32, &SourceRow> = all_stats
        .iter()
        .filter(|stat| stat.file.as_ref() == Some(path))
        .filter_map(|stat| Some((stat.line?, stat)))
        .collect();

    let text = file_text(context, trace, path);
    let lines: Vec<(u32, &str)> = match &text {
        Some(text) => (1..).zip(text.lines()).collect(),
        None => lines_with_instructions(trace, path)
            .map(|number| (number, ""))
            .collect(),
    };
    let page = request.page.indices(lines.len());
    let mut rows = Vec::new();
    for &(number, text) in &lines[page.clone()] {
        let stat = stats.get(&number);
        let instructions = instructions_from(trace, path, number);
        rows.push(SourceLine {
            number,
            text: clip(text, MAX_LINE_LENGTH),
            figures: stat.map(|stat| Cost::new(trace, stat.figures, instructions)),
            inclusive: stat.map(|stat| stat.inclusive),
        });
    }
    let inclusive_costs = stats.values().map(|stat| stat.inclusive);
    let position_of = |wanted: u32| lines.partition_point(|&(number, _)| number < wanted);
    let by_cost = stats.iter();
    let costliest = by_cost.max_by(|(_, a), (_, b)| a.inclusive.total_cmp(&b.inclusive));
    Ok(SourcePage {
        files: run.source_files.clone(),
        file,
        has_text: text.is_some(),
        total: lines.len(),
        first: page.start,
        largest: inclusive_costs.fold(0.0, f64::max),
        chosen: request.source_line.map(position_of),
        costliest: costliest.map(|(&number, _)| position_of(number)),
        rows,
    })
}

/// Returns the index of the file to show. An index that is out of range gives the first file.
fn choose_file(run: &LoadedRun, wanted: Option<usize>, stats: &[SourceRow]) -> usize {
    wanted
        .or_else(|| run.source_file_index(file_of_costliest_line(stats)?))
        .filter(|&index| index < run.source_files.len())
        .unwrap_or(0)
}

fn file_of_costliest_line(stats: &[SourceRow]) -> Option<&str> {
    let costliest = stats
        .iter()
        .filter(|stat| stat.file.is_some())
        .max_by(|a, b| a.inclusive.total_cmp(&b.inclusive))?;
    costliest.file.as_deref()
}

/// Returns a file's text from the capture's snapshot of it, or else from the user's source folder.
pub(super) fn file_text<'a>(
    context: &Context<'_>,
    trace: &'a Trace,
    path: &str,
) -> Option<Cow<'a, str>> {
    if let Some(snapshot) = trace.sources.get(path) {
        return Some(snapshot.into());
    }
    let folder = context.content.source_folder.as_ref()?;
    crate::source::read(folder, path).map(Cow::Owned)
}

/// Returns, in order, the numbers of a file's lines that any instruction comes from.
fn lines_with_instructions(trace: &Trace, path: &str) -> impl Iterator<Item = u32> {
    let frames = trace.lines.iter().flat_map(|line| line.stack.iter());
    let numbers: BTreeSet<u32> = frames
        .filter(|frame| frame.file == path)
        .map(|frame| frame.line)
        .collect();
    numbers.into_iter()
}

/// Returns the indices of the instructions whose innermost place is a given line of source.
fn instructions_from(trace: &Trace, path: &str, number: u32) -> impl Iterator<Item = usize> {
    (1..trace.lines.len()).filter(move |&index| {
        let innermost = trace.lines[index].stack.first();
        innermost.is_some_and(|frame| frame.line == number && frame.file == path)
    })
}
