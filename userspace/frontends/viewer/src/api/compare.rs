//! The route `compare`: how the second capture differs from the baseline, as `gpmu diff` gives it.

use gpmu_session::Session;
use gpmu_session::compare::{DEFAULT_THRESHOLD_PERCENT, KernelComparison, TraceComparison};

use super::context::Context;
use super::request::{EmptyRequest, MAX_ROWS};
use super::table::Table;
use crate::error::{Error, Result};

/// The most instructions that are listed. They are ranked, so the rest have changed the least.
const MAX_INSTRUCTIONS: usize = 100;

/// Answers with the table of kernels. If both captures have thread traces with instructions, the
/// tables of the two runs, of their instructions and of their classes follow.
pub(super) fn compare(context: &Context<'_>, _: EmptyRequest) -> Result<Vec<Table>> {
    let [baseline, other] = context.content.captures.as_slice() else {
        return Err(Error::NothingToCompare);
    };
    let baseline = &baseline.session;
    let other = &other.session;
    let mut tables = vec![kernel_table(baseline, other)];

    let chosen = chosen_run(context, other);
    if let Some(index) = chosen.or(other.default_run_index()) {
        let run = chosen.map(|index| &other.runs()[index]);
        // This fails only if a capture has no run with instructions, which leaves the kernels.
        if let Ok(comparison) = TraceComparison::new(baseline, other, run) {
            tables.extend(trace_tables(comparison, index));
        }
    }
    Ok(tables)
}

fn kernel_table(baseline: &Session, other: &Session) -> Table {
    let comparison = KernelComparison::new(baseline, other, DEFAULT_THRESHOLD_PERCENT);
    let mut table = comparison.table();
    table.truncate(MAX_ROWS);
    table.notes.extend(comparison.warnings);
    Table::new(&table)
}

/// Returns the index of the second capture's run that the user has chosen, if any. While the page
/// shows the baseline, that is the run with the same number as the baseline's chosen run.
fn chosen_run(context: &Context<'_>, other: &Session) -> Option<usize> {
    let index = context.requested_run()?;
    let shown = &context.capture.session;
    if std::ptr::eq(shown, other) {
        return Some(index);
    }
    let number = shown.runs()[index].number();
    other.runs().iter().position(|run| run.number() == number)
}

/// Returns the tables of the two runs, of their instructions and of their classes. The instructions
/// lead to the run at `index` of the second capture.
fn trace_tables(mut comparison: TraceComparison, index: usize) -> [Table; 3] {
    let mut runs = comparison.runs_table();
    runs.notes.extend(comparison.warning());
    comparison.changes.truncate(MAX_INSTRUCTIONS);
    let bars = comparison
        .changes
        .iter()
        .map(|change| change.stall_change.unwrap_or(change.latency_change))
        .collect();
    let instructions = Table::of_run(&comparison.table(), index).with_bars(bars);
    let classes = Table::new(&comparison.classes_table());
    [Table::new(&runs), instructions, classes]
}
