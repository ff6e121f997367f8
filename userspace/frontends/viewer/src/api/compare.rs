//! The routes `comparison` and `compare`: how the second capture differs from the baseline, as
//! `gpmu diff` gives it. `compare` has only some of the tables.

use gpmu_session::Session;
use gpmu_session::compare::{
    Criteria, DEFAULT_THRESHOLD_PERCENT, Headline, KernelComparison, TraceComparison,
};
use gpmu_session::table::Trend;
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::part::keep_first_rows;
use super::request::{EmptyRequest, MAX_ROWS};
use super::table::{Table, linked_kernel};
use crate::capture::Capture;
use crate::error::{Error, Result};

/// The most instructions that are listed. They are ranked, so the rest have changed the least.
const MAX_INSTRUCTIONS: usize = 100;

/// The metrics that are compared, as `-m` takes them.
const METRICS: &str = "default,read_gb_per_s,write_gb_per_s";

const REMEDY: &str = "They have changed the least, and 'gpmu diff' lists them.";

/// How capture B differs from the baseline A.
#[derive(Default, Serialize, TS)]
pub(super) struct Comparison {
    /// The change of the whole run, of its kernels, and of the paired thread traces.
    headlines: Vec<Change>,
    /// The reasons why the comparison may mislead.
    warnings: Vec<String>,
    /// A change of up to this percentage counts as none.
    threshold_percent: f64,
    tables: Vec<Table>,
    /// The names of the kernels that only A has.
    only_in_baseline: Vec<String>,
}

/// A change as a sentence.
#[derive(Serialize, TS)]
struct Change {
    text: String,
    #[ts(type = "\"worse\" | \"better\" | \"different\" | null")]
    trend: Option<Trend>,
}

impl From<Headline> for Change {
    fn from(Headline { text, trend }: Headline) -> Self {
        Self { text, trend }
    }
}

fn both_captures<'a>(context: &Context<'a>) -> Result<[&'a Capture; 2]> {
    match context.content.captures.as_slice() {
        [baseline, other] => Ok([baseline, other]),
        _ => Err(Error::NothingToCompare),
    }
}

pub(super) fn comparison(context: &Context<'_>, _: EmptyRequest) -> Result<Comparison> {
    let [baseline, other] = both_captures(context)?;
    let mut criteria = Criteria::with_threshold(DEFAULT_THRESHOLD_PERCENT);
    if baseline.session.has_counts() && other.session.has_counts() {
        criteria.metrics.push(METRICS.into());
    }
    let kernels = KernelComparison::of_runs(&[&baseline.session], &[&other.session], &criteria)?;
    let mut answer = Comparison {
        headlines: Vec::from_iter(kernels.headline().map(Change::from)),
        warnings: kernels.warnings.clone(),
        threshold_percent: DEFAULT_THRESHOLD_PERCENT,
        ..Comparison::default()
    };
    let of_single_kernels = kernels.kernel_headlines().into_iter();
    answer.headlines.extend(of_single_kernels.map(Change::from));
    let mut names = Vec::from_iter(kernels.table().rows().iter().filter_map(linked_kernel));
    names.retain(|name| other.find_kernel(name).is_none());
    answer.only_in_baseline = names;

    let of_kernels = [
        kernels.totals_table(),
        kernels.table(),
        kernels.compared_metrics_table(),
    ];
    for mut table in of_kernels {
        keep_first_rows(&mut table, MAX_ROWS, REMEDY);
        answer.tables.push(Table::new(&table));
    }
    if let Some((traces, index)) = trace_comparison(context, &baseline.session, &other.session) {
        let headline = traces.headline(DEFAULT_THRESHOLD_PERCENT);
        answer.headlines.extend(headline.map(Change::from));
        answer.warnings.extend(traces.warning());
        let [runs, instructions, classes] = trace_tables(&traces, index);
        let runs = runs.with_note(Some("The first row is A, and the second is B.".into()));
        answer.tables.extend([runs, classes, instructions]);
    }
    Ok(answer)
}

/// Answers with the table of kernels. If both captures have thread traces with instructions, the
/// tables of the two runs, of their instructions and of their classes follow.
pub(super) fn tables(context: &Context<'_>, _: EmptyRequest) -> Result<Vec<Table>> {
    let [baseline, other] = both_captures(context)?.map(|capture| &capture.session);
    let comparison = KernelComparison::new(baseline, other, DEFAULT_THRESHOLD_PERCENT);
    let mut kernels = comparison.table();
    keep_first_rows(&mut kernels, MAX_ROWS, REMEDY);
    kernels.notes.extend(comparison.warnings);

    let mut tables = vec![Table::new(&kernels)];
    if let Some((traces, index)) = trace_comparison(context, baseline, other) {
        let [runs, instructions, classes] = trace_tables(&traces, index);
        tables.extend([runs.with_note(traces.warning()), instructions, classes]);
    }
    Ok(tables)
}

/// Pairs two runs, and returns the index of the second capture's too. There is no pair if a capture
/// has no run with instructions.
fn trace_comparison(
    context: &Context<'_>,
    baseline: &Session,
    other: &Session,
) -> Option<(TraceComparison, usize)> {
    let chosen = chosen_run(context, other);
    let index = chosen.or(other.default_run_index())?;
    let run = chosen.map(|index| &other.runs()[index]);
    Some((TraceComparison::new(baseline, other, run).ok()?, index))
}

/// Returns the index of the second capture's run that the user has chosen, if any. While the page
/// shows the baseline, that is the run with the same number as the baseline's chosen run.
fn chosen_run(context: &Context<'_>, other: &Session) -> Option<usize> {
    let index = context.requested_run()?;
    let shown = context.capture.session.as_ref();
    if std::ptr::eq(shown, other) {
        return Some(index);
    }
    let number = shown.runs()[index].number();
    other.runs().iter().position(|run| run.number() == number)
}

/// Returns the tables of the two runs, of their instructions and of their classes. The instructions
/// lead to the run at `index` of the second capture.
fn trace_tables(comparison: &TraceComparison, index: usize) -> [Table; 3] {
    let mut instructions = comparison.table();
    keep_first_rows(&mut instructions, MAX_INSTRUCTIONS, REMEDY);
    let changes = comparison.changes.iter().take(MAX_INSTRUCTIONS);
    let bars = changes.map(|change| change.stall_change.unwrap_or(change.latency_change));
    [
        Table::new(&comparison.runs_table()),
        Table::of_run(&instructions, index).with_bars(bars.collect()),
        Table::of_run(&comparison.classes_table(), index),
    ]
}
