//! The words that stand for enums in tables.

use serde::Serialize;

use crate::table::Cell;

/// Returns the released spelling of a unit variant, which its `Serialize` implementation defines.
pub(crate) fn word(variant: impl Serialize) -> Cell {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => Cell::Text(word),
        _ => Cell::Missing,
    }
}
