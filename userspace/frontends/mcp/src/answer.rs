//! Keeping answers small enough for a model to read.

use gpmu_session::table::Table;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::arguments::Paging;

const DEFAULT_ROWS: usize = 30;
const MAX_ROWS: usize = 200;
/// A page ends with the row that takes it past this size.
const MAX_PAGE_BYTES: usize = 24 << 10;
/// A longer text, such as the name of a deeply templated kernel, is cut.
const MAX_CHARACTERS: usize = 600;

/// Cuts long texts and long lists, and leaves out the fields that have no value.
pub(crate) fn bounded(value: Value) -> Value {
    match value {
        Value::String(text) if text.chars().count() > MAX_CHARACTERS => {
            let start: String = text.chars().take(MAX_CHARACTERS).collect();
            Value::String(start + "…")
        }
        Value::Array(items) => items.into_iter().take(MAX_ROWS).map(bounded).collect(),
        Value::Object(fields) => {
            let mut kept = Map::new();
            for (name, value) in fields {
                if !value.is_null() {
                    kept.insert(name, bounded(value));
                }
            }
            Value::Object(kept)
        }
        other => other,
    }
}

/// Returns the rows that a client asks for, as far as they fit, and where the next page starts.
pub(crate) fn page(rows: &[impl Serialize], paging: &Paging) -> Value {
    let offset = paging.offset.unwrap_or(0);
    let limit = paging.limit.unwrap_or(DEFAULT_ROWS).clamp(1, MAX_ROWS);
    let mut page = Vec::new();
    let mut bytes = 0;
    for row in rows.iter().skip(offset).take(limit) {
        if bytes >= MAX_PAGE_BYTES {
            break;
        }
        let row = bounded(json!(row));
        bytes += row.to_string().len();
        page.push(row);
    }
    let end = offset.saturating_add(page.len());
    let next_offset = (end < rows.len()).then_some(end);
    json!({"total": rows.len(), "next_offset": next_offset, "rows": page})
}

pub(crate) fn table_page(table: &Table, paging: &Paging) -> Value {
    let records: Vec<_> = table.records().collect();
    page(&records, paging)
}
