//! The words that stand for enums in tables.

use serde::Serialize;

/// Returns the released spelling of a unit variant, which its `Serialize` implementation defines.
pub fn word(variant: impl Serialize) -> Option<String> {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => Some(word),
        _ => None,
    }
}
