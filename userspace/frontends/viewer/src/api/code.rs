//! The routes `code` and `find`: the listing of a thread trace's instructions, and searches in it.
//!
//! A "line" is an index of the listing. Line 0 stands for the events that have no address, and is
//! sent like any other, so that a line's index is also its position in the page's list.

use std::ops::Range;

use gpmu_analysis::trace::costs::InstructionStats;
use gpmu_analysis::trace::flow;
use gpmu_profile::trace::{Line, Trace};
use gpmu_session::table::{NAME_WIDTH, clip};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::costs::{Cost, CostQuery};
use super::request::{ListPage, step_round};
use crate::error::Result;
use crate::run::LoadedRun;

/// The most arrows of each kind in one answer. Of more branches, the shortest are drawn.
const MAX_ARROWS: usize = 64;

/// The line of source that the user has pinned, if any.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
struct SourcePin {
    /// The index of the source file, as the route `source` lists them.
    file: Option<usize>,
    /// The number of the line in that file, from 1.
    source_line: Option<u32>,
}

impl SourcePin {
    /// Returns whether an instruction comes from the pinned line, directly or by inlining.
    fn covers(&self, run: &LoadedRun, line: &Line) -> bool {
        let file = self.file.and_then(|index| run.source_files.get(index));
        line.stack
            .iter()
            .any(|frame| Some(frame.line) == self.source_line && Some(&frame.file) == file)
    }
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct ListingRequest {
    #[serde(flatten)]
    query: CostQuery,
    #[serde(flatten)]
    page: ListPage,
    #[serde(flatten)]
    pin: SourcePin,
    /// The index of the chosen line of the listing.
    line: Option<u32>,
    /// If this names a class, such as `vmem_wait`, then `costliest` is the costliest line in it.
    class: String,
}

/// One page of the listing.
#[derive(Serialize, TS)]
pub(super) struct Listing {
    /// The number of lines in the whole listing.
    total: usize,
    /// The index of the first of `rows`.
    first: usize,
    /// The largest cost of any line, which sets the scale of the bars.
    largest: f64,
    /// The index of the line that has that cost. It is null if nothing ran.
    costliest: Option<usize>,
    rows: Vec<Instruction>,
    /// The branches that ran and that cross this page, each as its line and the line of its target.
    branches: Vec<(u32, u32)>,
    /// The waits that involve the chosen line, each as its line and the line that it waits for.
    waits: Vec<(u32, u32)>,
    /// The chosen line, whether or not it is on this page.
    chosen: Option<Instruction>,
    /// The number of further branches that cross this page.
    undrawn_branches: usize,
}

/// One line of the listing.
#[derive(Serialize, TS)]
struct Instruction {
    vaddr: Option<u64>,
    /// The assembly.
    text: String,
    class: &'static str,
    /// What a wave spends the instruction's time on, such as `vmem_wait`.
    stall_class: String,
    /// The name of the function that starts with this instruction, if one does.
    starts: Option<String>,
    figures: Cost,
    /// The instruction's places in the source, innermost first.
    stack: Vec<SourceFrame>,
    /// Whether the instruction comes from the pinned line of source.
    pinned: bool,
}

/// A place in the source.
#[derive(Serialize, TS)]
struct SourceFrame {
    /// The index of the file, as the route `source` lists them.
    file: Option<usize>,
    path: String,
    line: u32,
    function: Option<String>,
}

pub(super) fn listing(context: &Context<'_>, request: ListingRequest) -> Result<Listing> {
    let run = context.run()?;
    let costs = request.query.costs(context)?;
    let page = request.page.indices(costs.len());
    let chosen = request.line.unwrap_or(0);
    let largest = costs
        .iter()
        .map(InstructionStats::weight)
        .fold(0.0, f64::max);
    let row = |index: usize| instruction(run, &request.pin, index, costs[index]);
    let is_candidate = |&index: &usize| {
        let is_in_class = request.class.is_empty() || run.classes()[index] == request.class;
        is_in_class && costs[index].hits > 0
    };
    let candidates = (0..costs.len()).rev().filter(is_candidate);
    let mut branches = branches_across(&run.trace, &page);
    let undrawn_branches = branches.len().saturating_sub(MAX_ARROWS);
    if undrawn_branches > 0 {
        branches.sort_by_key(|&(from, to)| from.abs_diff(to));
        branches.truncate(MAX_ARROWS);
    }
    let waits = request.line.map(|line| waits_involving(run, line));
    Ok(Listing {
        total: costs.len(),
        first: page.start,
        largest,
        costliest: candidates.max_by(|&a, &b| costs[a].weight().total_cmp(&costs[b].weight())),
        rows: page.clone().map(row).collect(),
        branches,
        undrawn_branches,
        waits: waits.unwrap_or_default(),
        chosen: ((chosen as usize) < costs.len()).then(|| row(chosen as usize)),
    })
}

fn instruction(
    run: &LoadedRun,
    pin: &SourcePin,
    index: usize,
    figures: InstructionStats,
) -> Instruction {
    let lines = &run.trace.lines;
    let line = &lines[index];
    let is_unused_placeholder = index == 0 && figures.hits == 0;
    let text = if is_unused_placeholder {
        String::new()
    } else {
        line.shown()
    };
    let starts_function = index > 0 && lines[index - 1].function != line.function;
    let stack = line.stack.iter().map(|frame| SourceFrame {
        file: run.source_file_index(&frame.file),
        path: frame.file.clone(),
        line: frame.line,
        function: frame.function.clone(),
    });
    Instruction {
        vaddr: line.address().map(|pc| pc.vaddr),
        text,
        class: line.instruction.class.name(),
        stall_class: run.classes()[index].clone(),
        starts: starts_function.then(|| clip(&line.function, NAME_WIDTH)),
        figures: Cost::new(&run.trace, figures, [index]),
        stack: stack.collect(),
        pinned: pin.covers(run, line),
    }
}

/// Returns the branches that ran and whose arrows touch the lines of `page`.
fn branches_across(trace: &Trace, page: &Range<usize>) -> Vec<(u32, u32)> {
    let mut branches = Vec::new();
    for (index, (line, total)) in trace.lines.iter().zip(&trace.totals).enumerate().skip(1) {
        if total.hits == 0 || line.instruction.jump.is_none() {
            continue;
        }
        let Some(target) = flow::target(trace, index as u32) else {
            continue;
        };
        let top = index.min(target as usize);
        let bottom = index.max(target as usize);
        if top < page.end && bottom >= page.start {
            branches.push((index as u32, target));
        }
    }
    branches
}

fn waits_involving(run: &LoadedRun, line: u32) -> Vec<(u32, u32)> {
    run.dependencies()
        .iter()
        .map(|dependency| dependency.lines)
        .filter(|&(wait, awaited)| wait == line || awaited == line)
        .take(MAX_ARROWS)
        .collect()
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct FindRequest {
    /// A part of an instruction's assembly, in any case, or a whole address such as `0x1734`. If
    /// this is empty, the answer is the costliest instruction of the pinned line of source.
    #[serde(alias = "text")]
    search: String,
    /// The index of the line from which the search goes on. It wraps round at the end.
    line: Option<u32>,
    backwards: bool,
    /// How many matches to go on by. A negative number goes back, and 0 only counts the matches.
    /// The default is one, in the direction of `backwards`.
    steps: Option<i32>,
    #[serde(flatten)]
    pin: SourcePin,
}

/// The result of a search in the listing.
#[derive(Default, Serialize, TS)]
pub(super) struct Found {
    /// The index of the line that was found.
    line: Option<usize>,
    /// The position of that line among those that match the text, from 0.
    at: Option<usize>,
    /// The number of lines that match the text.
    count: usize,
}

pub(super) fn find(context: &Context<'_>, request: FindRequest) -> Result<Found> {
    let run = context.run()?;
    let search = request.search.trim().to_lowercase();
    if search.is_empty() {
        return Ok(Found {
            line: costliest_pinned(run, &request.pin),
            ..Found::default()
        });
    }
    let lines = &run.trace.lines;
    let matches: Vec<usize> = (1..lines.len())
        .filter(|&index| is_match(&lines[index], &search))
        .collect();
    let start = request.line.unwrap_or(0) as usize;
    let before = matches.partition_point(|&line| line < start);
    let is_listed = matches.get(before) == Some(&start);
    let default_steps = if request.backwards { -1 } else { 1 };
    let steps = request.steps.unwrap_or(default_steps);
    let position = step_round(before, is_listed, steps, matches.len());
    let mut found = Found {
        count: matches.len(),
        ..Found::default()
    };
    if !matches.is_empty() && (is_listed || steps != 0) {
        found.line = Some(matches[position]);
        found.at = Some(position);
    }
    Ok(found)
}

/// Returns whether a line contains `search`, which is in lower case, or has it as its address.
fn is_match(line: &Line, search: &str) -> bool {
    line.shown().to_lowercase().contains(search) || format!("{:#x}", line.pc.vaddr) == search
}

fn costliest_pinned(run: &LoadedRun, pin: &SourcePin) -> Option<usize> {
    let trace = &run.trace;
    (1..trace.lines.len())
        .filter(|&index| pin.covers(run, &trace.lines[index]))
        .max_by_key(|&index| trace.totals[index].latency)
}
