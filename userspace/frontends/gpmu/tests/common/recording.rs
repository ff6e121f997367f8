//! Reads what a tracer has put into a recording.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::types::FromSql;

use super::{rows, string};

/// Returns the first column of a query on a recording.
pub fn query<T: FromSql>(recording: &str, sql: &str) -> Vec<T> {
    let file = Connection::open(recording).unwrap();
    let mut statement = file.prepare(sql).unwrap();
    let values = statement.query_map([], |row| row.get(0)).unwrap();
    values.map(Result::unwrap).collect()
}

/// Returns the number that a query on a recording gives.
pub fn count(recording: &str, sql: &str) -> u64 {
    query(recording, sql)[0]
}

/// Returns the warnings that a recording keeps, each on a line.
pub fn problems(recording: &str) -> String {
    query::<String>(recording, "SELECT text FROM problems").join("\n")
}

/// Returns a column of `gpmu kernels --by`, for each name that has more than 0.
pub fn by_name(recording: &str, by: &str, column: &str) -> BTreeMap<String, u64> {
    let rows = rows(&["kernels", "--by", by, recording]);
    let entries = rows.iter().filter_map(|row| {
        let value = row[column].as_u64().filter(|&value| value > 0)?;
        Some((string(&row["name"]).to_owned(), value))
    });
    entries.collect()
}

pub fn map<const N: usize>(entries: [(&str, u64); N]) -> BTreeMap<String, u64> {
    BTreeMap::from(entries.map(|(name, value)| (name.to_owned(), value)))
}
