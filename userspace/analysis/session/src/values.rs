//! The counters and metrics of kernels, scopes, GPUs and other groups.

use std::collections::BTreeSet;

use gpmu_analysis::report::default_values;
use gpmu_analysis::scopes::ScopeTree;
use gpmu_analysis::tally::{Tally, TallyBy, chosen_tallies, first_names, group_tallies};
use gpmu_analysis::values::{Evaluator, Value};
use gpmu_metrics::{Library, Quality, split_list};

use crate::columns;
use crate::error::Error;
use crate::filter::NameFilter;
use crate::group_by::GroupBy;
use crate::session::Session;
use crate::table::{Cell, Column, Detail, Row, Table, TableId, Unit, mark};

/// Which counters and metrics are wanted, and of whom.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueQuery<'a> {
    /// Whose values are wanted. The default is each kernel's, or each GPU's if no kernel ran.
    pub by: Option<GroupBy>,
    /// Only the kernels, scopes or GPUs that match.
    pub filter: NameFilter<'a>,
    /// Only this many of the longest kernels or scopes.
    pub top: Option<usize>,
    /// Whether the metrics that a report shows are wanted.
    pub report_metrics: bool,
    /// Whether every counter is wanted.
    pub counters: bool,
    /// Lists of metrics, as `-m` takes them.
    pub metrics: &'a [String],
}

impl Session {
    /// Returns a row for each value of each kernel, scope, GPU or other group.
    pub fn values(&self, query: &ValueQuery<'_>) -> Result<Table, Error> {
        let values = self.value_rows(query)?;
        let unit_of_names = match self.owners(query) {
            GroupBy::Kernel => Unit::Kernel,
            _ => Unit::Name,
        };
        let mut table = values_table(&values, unit_of_names);
        if self.kernel_profile().gpus.len() < 2 {
            table.set_detail(&["gpu"], Detail::Hidden);
        }
        if let NameFilter::Exactly(_) = query.filter {
            table.set_detail(&["name", "calls"], Detail::Hidden);
        }
        Ok(table)
    }

    fn owners(&self, query: &ValueQuery<'_>) -> GroupBy {
        match query.by {
            Some(by) => by,
            None if self.kernel_profile().dispatches.is_empty() => GroupBy::Gpu,
            None => GroupBy::Kernel,
        }
    }

    fn tallies(&self, query: &ValueQuery<'_>, top: usize) -> Vec<Tally> {
        let profile = self.kernel_profile();
        let owners = self.owners(query);
        if let Some(grouping) = self.grouping(owners) {
            return group_tallies(profile, &grouping, top);
        }
        let by = match owners {
            GroupBy::Scope => TallyBy::Scope,
            GroupBy::Gpu => TallyBy::Gpu,
            _ => TallyBy::Kernel,
        };
        let is_match = |tally: &&Tally| query.filter.matches(&tally.name);
        chosen_tallies(profile, &ScopeTree::new(profile), by, |tallies| {
            first_names(tallies.iter().copied().filter(is_match), top)
        })
    }

    pub(crate) fn value_rows(&self, query: &ValueQuery<'_>) -> Result<Vec<Value>, Error> {
        let evaluator = Evaluator::new(self.kernel_profile(), self.library());
        let top = query.top.unwrap_or(usize::MAX);
        let tallies = self.tallies(query, top);
        let is_match = |tally: &&Tally| query.filter.matches(&tally.name);
        let wanted = tallies.iter().filter(is_match).take(top);

        let mut values = Vec::new();
        for tally in wanted {
            if query.report_metrics {
                values.extend(default_values(&evaluator, tally));
            }
            if query.counters {
                values.extend(evaluator.counters(tally));
            }
            for item in query.metrics.iter().flat_map(|list| split_list(list)) {
                values.extend(metric_or_set(&evaluator, tally, item)?);
            }
        }
        Ok(values)
    }
}

/// Returns a row for each value, and a note for each reason why one is not simply measured.
pub(crate) fn values_table(values: &[Value], unit_of_names: Unit) -> Table {
    let mut table = columns::kernels::values(unit_of_names).table(TableId::Values, values);
    table.notes = reasons(values, |_| "");
    table
}

/// Evaluates one item of `-m`. A metric that was named is given even if it is unavailable, so that
/// its reason is shown. A set gives only the metrics that have a value.
fn metric_or_set(
    evaluator: &Evaluator<'_>,
    tally: &Tally,
    item: &str,
) -> Result<Vec<Value>, Error> {
    let names = Library::expand(item);
    let mut values = Vec::new();
    for name in &names {
        let value = evaluator.metric(tally, name)?;
        if value.value.is_some() || names.len() == 1 {
            values.push(value);
        }
    }
    Ok(values)
}

/// Returns the notes that explain the statuses of some values.
fn reasons(values: &[Value], sign: fn(Quality) -> &'static str) -> Vec<String> {
    let statuses = values
        .iter()
        .map(|value| (value.quality(), value.reason.as_deref()));
    status_notes(statuses, sign)
}

/// Returns each distinct status and reason once, after the sign that `sign` gives its status.
pub(crate) fn status_notes<'a>(
    statuses: impl Iterator<Item = (Quality, Option<&'a str>)>,
    sign: fn(Quality) -> &'static str,
) -> Vec<String> {
    let mut notes = BTreeSet::new();
    for (quality, reason) in statuses {
        if let Some(reason) = reason {
            let note = format!("{} {}: {reason}", sign(quality), quality.name());
            notes.insert(note.trim_start().to_owned());
        }
    }
    notes.into_iter().collect()
}

/// Makes a table with a row for each kernel or scope, and a column for each metric.
///
/// There is no room for a status, so a value that is not `measured` is marked, and a note explains
/// the mark. The values of one owner must be next to each other.
pub(crate) fn pivot(id: TableId, values: &[Value]) -> Table {
    let mut metrics: Vec<Column> = Vec::new();
    for value in values {
        if metrics.iter().all(|column| column.name != value.metric) {
            metrics.push(metric_column(value));
        }
    }
    let mut gpu_column = Column::new("gpu", Unit::Text);
    gpu_column.label("GPU");
    let has_one_gpu = values.windows(2).all(|pair| pair[0].gpu == pair[1].gpu);
    if has_one_gpu || values.iter().all(|value| value.name == value.gpu) {
        gpu_column.detail(Detail::Hidden);
    }
    let unit_of_names = match id {
        TableId::ScopeMetrics => Unit::Name,
        _ => Unit::Kernel,
    };
    let mut columns = vec![Column::new("name", unit_of_names), gpu_column];
    columns.extend(metrics.iter().cloned());

    let mut table = Table::new(id, columns).sideways();
    for of_owner in values.chunk_by(|a, b| a.name == b.name && a.gpu == b.gpu) {
        let owner = &of_owner[0];
        let mut cells = vec![
            Cell::from(owner.name.clone()),
            Cell::from(owner.gpu.clone()),
        ];
        for metric in &metrics {
            cells.push(marked_cell(of_owner, &metric.name));
        }
        table.push(Row::from(cells));
    }
    table.notes = reasons(values, mark);
    table
}

/// Makes a metric's column. Its label is its exact name, since that is what `-m` takes.
fn metric_column(value: &Value) -> Column {
    let unit = match value.unit.as_deref() {
        Some("%") => Unit::Percent,
        _ => Unit::Number,
    };
    let mut column = Column::new(&value.metric, unit);
    column.label(&value.metric);
    column
}

fn marked_cell(values: &[Value], metric: &str) -> Cell {
    let found = values
        .iter()
        .find(|value| value.metric == metric && value.value.is_some());
    match found {
        Some(value) => Cell::Marked(Box::new(value.value.into()), value.quality()),
        None => Cell::Missing,
    }
}
