//! The part of a capture that a request about kernels is for, and the order of its table.

use gpmu_session::table::{Order, Table};
use gpmu_session::{Group, Subset};
use gpmu_text::thousands;
use serde::Deserialize;
use ts_rs::TS;

use super::request::{MAX_ROWS, on_clock};

/// A part of a capture. Without these fields, it is all of it.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct PartRequest {
    /// Only what starts from this nanosecond on. It counts only together with `until`.
    since: Option<f64>,
    /// Only what starts before this nanosecond.
    until: Option<f64>,
    /// Only the step with this number.
    step: Option<u32>,
    /// Only the GPUs with these indices, unless the list is empty.
    gpus: Vec<u16>,
    /// Only the kernels of this family.
    family: String,
    /// Only the kernels that this operator launched. The name ends with the operator's inputs.
    operator: String,
    /// Only the kernels that were launched in the scope with this path.
    scope: String,
}

impl PartRequest {
    pub(super) fn subset(&self) -> Subset {
        let group = if !self.family.is_empty() {
            Some(Group::Family(self.family.clone()))
        } else if !self.operator.is_empty() {
            Some(Group::Operator(self.operator.clone()))
        } else if !self.scope.is_empty() {
            Some(Group::Scope(self.scope.clone()))
        } else {
            None
        };
        let times = self.since.zip(self.until);
        Subset {
            time_ns: times.map(|(since, until)| on_clock(since, 0)..on_clock(until, 0)),
            step: self.step,
            gpus: self.gpus.clone(),
            group,
        }
    }
}

/// The order of a table's rows. Without these fields, it is the command line's.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct SortRequest {
    /// The id of the column to sort by.
    sort: String,
    /// Whether the least value comes first.
    ascending: bool,
}

impl SortRequest {
    /// Sorts a table, keeps the rows that one answer has room for, and counts the rest.
    pub(super) fn first_rows(&self, table: &mut Table) -> usize {
        let order = if self.ascending {
            Order::Ascending
        } else {
            Order::Descending
        };
        table.sort_by(&self.sort, order);
        keep_first_rows(table, MAX_ROWS, "Sort by another column to see them.")
    }
}

/// Keeps the first rows of a table, and counts the rest. A note tells of them, and of the `remedy`.
pub(super) fn keep_first_rows(table: &mut Table, count: usize, remedy: &str) -> usize {
    let rest = table.rows().len().saturating_sub(count);
    table.truncate(count);
    if rest > 0 {
        let rest = thousands(rest as u64);
        table
            .notes
            .push(format!("Rows that are not shown: {rest}. {remedy}"));
    }
    rest
}
