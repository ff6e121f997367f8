//! The session's tables as the page receives them: only the columns that people are shown, with
//! each cell written as the command line prints it.

use gpmu_session::table::{self as typed, Detail, Link, Orientation, TableId, Trend, Unit};
use serde::Serialize;
use ts_rs::TS;

use crate::capture::Capture;
use crate::destination::Destination;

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
    /// Where each row leads, if anywhere.
    links: Vec<Option<Destination>>,
    /// The name of the metric that each row is about, if it is about one.
    metrics: Vec<Option<String>>,
    /// A sentence about each row that has one, such as why its value is suspect.
    remarks: Vec<Option<String>>,
    /// Which way each row changed, in a comparison.
    #[ts(type = "(\"worse\" | \"better\" | \"different\" | null)[]")]
    trends: Vec<Option<Trend>>,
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
    /// What the column means.
    help: &'static str,
    /// How full the bar beside each cell is, from 0 to 1, if the column has bars.
    bars: Option<Vec<f64>>,
    /// If the cells are names or instructions, the whole text of each. A cell may be cut short.
    whole_texts: Option<Vec<Option<String>>>,
    /// Whether the cells name kernels.
    #[serde(skip)]
    names_kernels: bool,
    /// If they do, the kernel of each cell that names one that ran.
    links: Option<Vec<Option<Destination>>>,
}

impl Column {
    fn new(table: &typed::Table, index: usize) -> Self {
        let column = &table.columns()[index];
        let may_be_cut = matches!(
            column.unit,
            Unit::Kernel | Unit::Name | Unit::Code | Unit::Source
        );
        let texts = table
            .cells(index)
            .map(|cell| cell.as_str().map(String::from));
        Self {
            id: column.name.clone(),
            label: column.label.clone(),
            name: column.label.clone(),
            number: column.unit.is_numeric(),
            code: column.unit == Unit::Code,
            help: column.help,
            bars: table.bars(index),
            whole_texts: may_be_cut.then(|| texts.collect()),
            names_kernels: column.unit == Unit::Kernel,
            links: None,
        }
    }
}

impl Table {
    /// Formats a table.
    pub(super) fn new(table: &typed::Table) -> Self {
        Self::with_name_width(table, typed::NAME_WIDTH)
    }

    /// Formats a table whose names have at most so many characters.
    pub(super) fn with_name_width(table: &typed::Table, name_width: usize) -> Self {
        let visible = table.visible_columns();
        let mut rows = vec![Vec::new(); table.rows().len()];
        for &index in &visible {
            let texts = typed::show_column(table, index, name_width);
            for (row, text) in rows.iter_mut().zip(texts) {
                row.push(text);
            }
        }
        Self {
            id: table.id,
            title: table.title.clone(),
            columns: visible
                .iter()
                .map(|&index| Column::new(table, index))
                .collect(),
            rows,
            lines: None,
            run: None,
            bars: None,
            notes: table.notes.clone(),
            sideways: table.orientation == Orientation::Sideways,
            links: destinations(table, None),
            metrics: table.rows().iter().map(linked_metric).collect(),
            remarks: remarks(table),
            trends: table.rows().iter().map(|row| row.trend).collect(),
        }
    }

    /// Formats a table about the run at an index. Its rows lead to their instructions, if any has
    /// one.
    pub(super) fn of_run(table: &typed::Table, run: usize) -> Self {
        let lines: Vec<Option<u32>> = table.rows().iter().map(linked_line).collect();
        Self {
            lines: lines.iter().any(Option::is_some).then_some(lines),
            run: Some(run),
            links: destinations(table, Some(run)),
            ..Self::new(table)
        }
    }

    /// Makes a link of each cell that names a kernel which ran in a capture.
    pub(super) fn linking_kernels(mut self, capture: &Capture) -> Self {
        let link = |name: &Option<String>| {
            let kernel = capture.find_kernel(name.as_ref()?);
            kernel.map(Destination::kernel)
        };
        for column in &mut self.columns {
            if column.names_kernels {
                let names = column.whole_texts.as_ref();
                column.links = names.map(|names| names.iter().map(link).collect());
            }
        }
        self
    }

    /// Adds a sentence below the table, if there is one.
    pub(super) fn with_note(mut self, note: Option<String>) -> Self {
        self.notes.extend(note);
        self
    }

    /// Adds a bar to each row. There must be one size for each.
    pub(super) fn with_bars(mut self, sizes: Vec<f64>) -> Self {
        self.bars = Some(sizes);
        self
    }
}

fn destinations(table: &typed::Table, run: Option<usize>) -> Vec<Option<Destination>> {
    let rows = table.rows().iter();
    rows.map(|row| Destination::of_link(row.link.as_ref()?, run))
        .collect()
}

/// Returns the cells of the column of sentences that people are not shown, if there is one.
fn remarks(table: &typed::Table) -> Vec<Option<String>> {
    let mut columns = table.columns().iter();
    let column =
        columns.position(|column| column.unit == Unit::Sentence && column.detail == Detail::Hidden);
    let remark = |row: &typed::Row| row.cells[column?].as_str().map(String::from);
    table.rows().iter().map(remark).collect()
}

fn linked_metric(row: &typed::Row) -> Option<String> {
    match &row.link {
        Some(Link::Metric(name)) => Some(name.clone()),
        _ => None,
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
