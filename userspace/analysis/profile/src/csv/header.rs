//! The header of a table, through which columns are found by name.

/// A column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Column(pub(super) usize);

impl Column {
    /// The leftmost column, in which a spreadsheet labels a row that it adds.
    pub(crate) const FIRST: Self = Self(0);
    /// Stands for a column that the table lacks. Its cell is empty in every row.
    pub(crate) const ABSENT: Self = Self(usize::MAX);
}

/// Columns that are next to each other, from `first` to `last`.
#[derive(Clone, Copy)]
pub(crate) struct ColumnRange {
    pub(super) first: usize,
    pub(super) last: usize,
}

impl ColumnRange {
    /// Covers some columns with as few ranges as possible. Absent columns are left out.
    pub(crate) fn cover(mut columns: Vec<Column>) -> Vec<Self> {
        columns.retain(|&column| column != Column::ABSENT);
        columns.sort_unstable();
        let mut ranges: Vec<Self> = Vec::new();
        for Column(index) in columns {
            match ranges.last_mut() {
                Some(range) if range.last + 1 == index => range.last = index,
                _ => ranges.push(Self {
                    first: index,
                    last: index,
                }),
            }
        }
        ranges
    }
}

/// The names of the columns, in lower case and with `_` for each blank.
///
/// Tools and their versions name the same thing differently, so each look-up takes a list of names,
/// of which the earliest that the table has wins.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    names: Vec<String>,
}

impl Header {
    /// Makes a header of the cells of a row. Empty cells at its end are no columns.
    pub(super) fn new(cells: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let mut names: Vec<String> = cells.map(|cell| normalise(cell.as_ref())).collect();
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        Self { names }
    }

    pub(crate) fn find(&self, names: &[&str]) -> Option<Column> {
        let position = |name: &&str| self.names.iter().position(|known| known == name);
        names.iter().find_map(position).map(Column)
    }

    pub(crate) fn has(&self, names: &[&str]) -> bool {
        self.find(names).is_some()
    }

    /// Returns the column with one of these names, or else [`Column::ABSENT`].
    pub(crate) fn column(&self, names: &[&str]) -> Column {
        self.find(names).unwrap_or(Column::ABSENT)
    }

    /// Returns each column with its name.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        let names = self.names.iter().enumerate();
        names.map(|(index, name)| (Column(index), name.as_str()))
    }

    pub(crate) fn width(&self) -> usize {
        self.names.len()
    }
}

fn normalise(name: &str) -> String {
    name.trim_matches('"').to_lowercase().replace(' ', "_")
}
