//! A table and its rows.

use std::cmp::Ordering;
use std::ops::Range;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::cell::Cell;
use super::column::{Bar, Column, Detail};
use super::id::TableId;
use crate::group_by::Group;

/// What a row is about, where a front end can show more of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// The kernel with this name.
    Kernel(String),
    /// The instruction with this index in the lines of the table's thread trace.
    Instruction(u32),
    /// The call of a kernel that has this index among the dispatches of the whole capture.
    Call(usize),
    /// The kernels of a family, an operator or a scope.
    Group(Group),
    /// The GPU with this name.
    Gpu(String),
    /// The step with this number.
    Step(u32),
    /// Some time of one GPU.
    Time {
        /// The GPU's name.
        gpu: String,
        /// The nanoseconds from the start of the capture.
        offsets_ns: Range<u64>,
    },
    /// The thread trace with this number.
    Run(u32),
    /// The class of instructions with this name, such as `vmem_wait`.
    Class(String),
    /// The metric or the counter with this name.
    Metric(String),
}

/// Which way the subject of a row changed, in a table that compares two captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    /// The second capture is slower, or worse in another way.
    Worse,
    /// The second capture is faster, or better in another way.
    Better,
    /// The captures differ, and neither is the better for that.
    Different,
}

/// The direction in which a table is sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The least value comes first.
    Ascending,
    /// The greatest value comes first.
    Descending,
}

/// One row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// The row's values, in the order of the table's columns.
    pub cells: Vec<Cell>,
    /// What the row is about.
    pub link: Option<Link>,
    /// Which way that changed, if it did.
    pub trend: Option<Trend>,
}

impl From<Vec<Cell>> for Row {
    fn from(cells: Vec<Cell>) -> Self {
        Self {
            cells,
            ..Self::default()
        }
    }
}

/// Which way a table is laid out for people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orientation {
    /// Each row is a line.
    #[default]
    Upright,
    /// Each column is a line, which suits rows that are few and wide.
    Sideways,
}

/// A list of rows with typed columns. Every row has exactly one cell for each column.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// What the table is about.
    pub id: TableId,
    /// The heading, where the table is one of several. It may be empty.
    pub title: String,
    /// Which way people are shown the table.
    pub orientation: Orientation,
    /// Sentences to show below the table, such as why a value is suspect.
    pub notes: Vec<String>,
    columns: Vec<Column>,
    rows: Vec<Row>,
}

impl Table {
    /// Makes a table with no rows.
    pub fn new(id: TableId, columns: Vec<Column>) -> Self {
        Self {
            id,
            title: String::new(),
            orientation: Orientation::Upright,
            notes: Vec::new(),
            columns,
            rows: Vec::new(),
        }
    }

    /// Returns the table with this heading.
    pub fn titled(self, title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..self
        }
    }

    /// Returns the table, to be shown with a line for each column.
    pub fn sideways(self) -> Self {
        Self {
            orientation: Orientation::Sideways,
            ..self
        }
    }

    /// Returns the columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Returns the rows.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Returns whether the table has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Adds a row. Cells that it lacks at its end are missing.
    pub fn push(&mut self, mut row: Row) {
        row.cells.resize(self.columns.len(), Cell::Missing);
        self.rows.push(row);
    }

    /// Keeps only the first `count` rows.
    pub fn truncate(&mut self, count: usize) {
        self.rows.truncate(count);
    }

    /// Keeps only the rows that pass a test, which sees each once and in order.
    pub(crate) fn retain(&mut self, is_kept: impl FnMut(&Row) -> bool) {
        self.rows.retain(is_kept);
    }

    /// Keeps only the rows that have a text in one of their visible cells, in either letter case.
    pub fn keep_rows_containing(&mut self, text: &str) {
        let wanted = text.to_lowercase();
        let contains = |cell: &Cell| {
            let text = cell.as_str();
            text.is_some_and(|text| text.to_lowercase().contains(&wanted))
        };
        let visible = self.visible_columns();
        self.retain(|row| visible.iter().any(|&column| contains(&row.cells[column])));
    }

    /// Sorts the rows by the column with this name, if there is one. Missing values come last.
    pub fn sort_by(&mut self, name: &str, order: Order) {
        let Some(column) = self.columns.iter().position(|column| column.name == name) else {
            return;
        };
        self.rows.sort_by(|a, b| {
            let a = &a.cells[column];
            let b = &b.cells[column];
            let by_value = match order {
                Order::Ascending => compare(a, b),
                Order::Descending => compare(b, a),
            };
            (*a == Cell::Missing)
                .cmp(&(*b == Cell::Missing))
                .then(by_value)
        });
    }

    /// Adds a first column that has the same value in every row.
    pub fn prepend_constant(&mut self, column: Column, value: impl Into<Cell>) {
        self.insert_constant(0, column, &value.into());
    }

    /// Adds a last column that has the same value in every row.
    pub fn append_constant(&mut self, column: Column, value: impl Into<Cell>) {
        self.insert_constant(self.columns.len(), column, &value.into());
    }

    /// Adds such a column after the one with this name.
    pub(crate) fn insert_constant_after(
        &mut self,
        name: &str,
        column: Column,
        value: impl Into<Cell>,
    ) {
        let position = self.columns.iter().position(|known| known.name == name);
        let index = position.map_or(self.columns.len(), |position| position + 1);
        self.insert_constant(index, column, &value.into());
    }

    fn insert_constant(&mut self, index: usize, column: Column, value: &Cell) {
        self.columns.insert(index, column);
        for row in &mut self.rows {
            row.cells.insert(index, value.clone());
        }
    }

    /// Changes when people are shown some columns, where a question uses a schema in its own way.
    pub(crate) fn set_detail(&mut self, names: &[&str], detail: Detail) {
        for name in names {
            let column = self.columns.iter_mut().find(|column| column.name == *name);
            debug_assert!(column.is_some(), "{:?} has no column {name}", self.id);
            if let Some(column) = column {
                column.detail = detail;
            }
        }
    }

    /// Returns the cells of the column with this index, from the first row to the last.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows
            .iter()
            .filter_map(move |row| row.cells.get(column))
    }

    /// Returns how full the bar of each row is, from 0 to 1, if the column has bars.
    pub fn bars(&self, column: usize) -> Option<Vec<f64>> {
        let values = || self.cells(column).map(|cell| cell.as_f64().unwrap_or(0.0));
        let full = match self.columns[column].bar? {
            Bar::UpToLargest => values().fold(f64::MIN_POSITIVE, f64::max),
            Bar::UpTo(limit) => limit,
        };
        Some(
            values()
                .map(|value| (value / full).clamp(0.0, 1.0))
                .collect(),
        )
    }

    /// Returns the indices of the columns that people are shown, given enough room.
    pub fn visible_columns(&self) -> Vec<usize> {
        let mut visible = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let is_visible = match column.detail {
                Detail::Essential => true,
                Detail::Normal | Detail::Extra => !self.cells(index).all(Cell::is_blank),
                Detail::Hidden => false,
            };
            if is_visible {
                visible.push(index);
            }
        }
        visible
    }

    /// Returns each row with the names of its columns, which is how programs are given it.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.rows.iter().map(|row| Record {
            columns: &self.columns,
            row,
        })
    }
}

/// Orders numbers by their value, and texts by the alphabet.
fn compare(a: &Cell, b: &Cell) -> Ordering {
    let number = |cell: &Cell| cell.as_f64().unwrap_or(f64::NEG_INFINITY);
    let text = |cell: &Cell| cell.as_str().map(str::to_lowercase);
    number(a)
        .total_cmp(&number(b))
        .then_with(|| text(a).cmp(&text(b)))
}

/// A row that is serialised as an object, with a key for each column.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    columns: &'a [Column],
    row: &'a Row,
}

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.columns.len()))?;
        for (column, cell) in self.columns.iter().zip(&self.row.cells) {
            map.serialize_entry(&column.name, cell)?;
        }
        map.end()
    }
}
