//! Reads the columns of a recording's rows, and checks those that refer to other tables.

use rusqlite::types::FromSql;
use rusqlite::{Result, Row, RowIndex};

/// Reads a column that refers to one of the `count` rows of another table. This check is what keeps
/// the indices of a loaded profile valid.
pub(super) fn reference<T: TryFrom<usize>>(
    row: &Row<'_>,
    column: impl RowIndex,
    count: usize,
) -> Result<T> {
    let column = column.idx(row.as_ref())?;
    let index: usize = row.get(column)?;
    match T::try_from(index) {
        Ok(reference) if index < count => Ok(reference),
        _ => Err(rusqlite::Error::IntegralValueOutOfRange(
            column,
            index as i64,
        )),
    }
}

/// Reads a [`reference()`] that may be NULL.
pub(super) fn optional_reference<T: TryFrom<usize>>(
    row: &Row<'_>,
    column: impl RowIndex + Copy,
    count: usize,
) -> Result<Option<T>> {
    match row.get::<_, Option<usize>>(column)? {
        Some(_) => reference(row, column, count).map(Some),
        None => Ok(None),
    }
}

/// Reads a number that is NULL in the file where the model has 0 for unknown.
pub(super) fn or_zero<T: FromSql + Default>(row: &Row<'_>, column: impl RowIndex) -> Result<T> {
    let value: Option<T> = row.get(column)?;
    Ok(value.unwrap_or_default())
}

pub(super) fn text(row: &Row<'_>, column: &str) -> Result<String> {
    row.get(column)
}
