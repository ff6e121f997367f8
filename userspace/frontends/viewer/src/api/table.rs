//! The session's tables as the page receives them: only the columns that people are shown, with
//! each cell written as the command line prints it.

use gpmu_session::table::{self as typed, Link, Orientation, TableId, Unit};
use serde::Serialize;
use ts_rs::TS;

/// A table that is ready to be shown.
#[derive(Serialize, TS)]
pub(super) struct Table {
    /// What the table is about, such as `kernels` or `hotspots`.
    #[ts(type = "string")]
    id: TableId,
    title: String,
    columns: Vec<Column>,
    /// The text of each cell, row by row.
    rows: Vec<Vec<String>>,
    /// If the rows are about instructions, the index of each one's line in the listing.
    lines: Option<Vec<Option<u32>>>,
    /// The index of the run that those lines belong to.
    run: Option<usize>,
    /// If the rows are about changes, the size of the bar to draw beside each.
    bars: Option<Vec<f64>>,
    /// Sentences to show below the table.
    notes: Vec<String>,
    /// Whether each column is to be shown as a line, which suits rows that are few and wide.
    sideways: bool,
}

/// One column of a table.
#[derive(Serialize, TS)]
struct Column {
    /// The column's name in the JSON and CSV of the command line, such as `total_ns`.
    id: String,
    /// The heading for people, such as `total`.
    label: String,
    /// The heading again, under the name by which the first release sent it.
    name: String,
    /// Whether the cells are numbers, which are aligned on the right.
    number: bool,
    /// Whether the cells are instructions or source, which are shown in a font of fixed width.
    code: bool,
}

impl From<&typed::Column> for Column {
    fn from(column: &typed::Column) -> Self {
        Self {
            id: column.name.clone(),
            label: column.label.clone(),
            name: column.label.clone(),
            number: column.unit.is_numeric(),
            code: column.unit == Unit::Code,
        }
    }
}

impl Table {
    /// Formats a table.
    pub(super) fn new(table: &typed::Table) -> Self {
        let visible = table.visible_columns();
        let columns = table.columns();
        let mut rows = vec![Vec::new(); table.rows().len()];
        for &index in &visible {
            let texts = typed::show_column(table, index, typed::NAME_WIDTH);
            for (row, text) in rows.iter_mut().zip(texts) {
                row.push(text);
            }
        }
        Self {
            id: table.id,
            title: table.title.clone(),
            columns: visible
                .iter()
                .map(|&index| (&columns[index]).into())
                .collect(),
            rows,
            lines: None,
            run: None,
            bars: None,
            notes: table.notes.clone(),
            sideways: table.orientation == Orientation::Sideways,
        }
    }

    /// Formats a table about the run at an index. Its rows lead to their instructions, if any has
    /// one.
    pub(super) fn of_run(table: &typed::Table, run: usize) -> Self {
        let lines: Vec<Option<u32>> = table.rows().iter().map(linked_line).collect();
        Self {
            lines: lines.iter().any(Option::is_some).then_some(lines),
            run: Some(run),
            ..Self::new(table)
        }
    }

    /// Adds a bar to each row. There must be one size for each.
    pub(super) fn with_bars(mut self, sizes: Vec<f64>) -> Self {
        self.bars = Some(sizes);
        self
    }
}

/// Returns the index of the line that a row is about, if it is about an instruction.
pub(super) fn linked_line(row: &typed::Row) -> Option<u32> {
    match row.link {
        Some(Link::Instruction(line)) => Some(line),
        _ => None,
    }
}

/// Returns the whole name of the kernel that a row is about, if it is about one.
pub(super) fn linked_kernel(row: &typed::Row) -> Option<String> {
    match &row.link {
        Some(Link::Kernel(name)) => Some(name.clone()),
        _ => None,
    }
}
