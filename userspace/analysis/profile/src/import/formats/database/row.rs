//! Reads the rows of a table by the position of their columns. A look-up by name compares strings,
//! which would take most of the time.

use rusqlite::Row;
use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::sql::Database;

/// The value of one column in one row. One that is missing, or has another type, is 0 or empty.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    #[inline]
    pub(super) fn of(row: &'a Row<'_>, position: usize) -> Self {
        Self(row.get_ref(position).unwrap_or(ValueRef::Null))
    }

    pub(super) fn optional<T: TryFrom<i64>>(self) -> Option<T> {
        self.0.as_i64().ok()?.try_into().ok()
    }

    pub(super) fn number(self) -> u64 {
        self.optional().unwrap_or(0)
    }

    /// Returns the low bits of a number, as the model keeps of an id.
    pub(super) fn short(self) -> u32 {
        self.number() as u32
    }

    pub(super) fn real(self) -> Option<f64> {
        match self.0 {
            ValueRef::Real(real) => Some(real),
            ValueRef::Integer(integer) => Some(integer as f64),
            _ => None,
        }
    }

    pub(super) fn bytes(self) -> &'a [u8] {
        self.0.as_bytes().unwrap_or_default()
    }

    pub(super) fn text(self) -> &'a str {
        self.0.as_str().unwrap_or_default()
    }

    /// Parses the column `extdata`, in which a table keeps whatever has no column of its own.
    pub(super) fn json(self) -> Value {
        serde_json::from_slice(self.bytes()).unwrap_or_default()
    }
}

/// Shows `visit` each row of a table: its guid, which in rocpd tells its process, and the given
/// columns. A table that is missing has no rows.
pub(super) fn for_each_row<const N: usize>(
    database: &Database,
    table: &str,
    columns: [&str; N],
    mut visit: impl FnMut(&[u8], [Cell<'_>; N]),
) -> rusqlite::Result<()> {
    let selected = Vec::from_iter(["guid"].into_iter().chain(columns));
    for_each_row_of(database, table, &selected, |row| {
        let cells = std::array::from_fn(|index| Cell::of(row, index + 1));
        visit(Cell::of(row, 0).bytes(), cells);
    })
}

/// Shows `visit` each row of a table, with the given columns in their order. A column that is
/// missing is NULL.
pub(super) fn for_each_row_of(
    database: &Database,
    table: &str,
    columns: &[&str],
    mut visit: impl FnMut(&Row<'_>),
) -> rusqlite::Result<()> {
    if !database.has_table(table)? {
        return Ok(());
    }
    let everything = database.prepare(&format!("SELECT * FROM {table}"))?;
    let mut selected = Vec::new();
    for column in columns {
        selected.push(match everything.column_index(column) {
            Ok(_) => format!("`{}`", column.replace('`', "``")),
            Err(_) => "NULL".into(),
        });
    }

    let mut query = database.prepare(&format!("SELECT {} FROM {table}", selected.join(", ")))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        visit(row);
    }
    Ok(())
}
