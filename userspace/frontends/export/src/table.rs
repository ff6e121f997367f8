//! Rows with named columns, and how their values are shown to people.

use std::borrow::Cow;

use gpmu_text::{decimal, duration, harmless, thousands};
use serde::Serialize;
use serde_json::Value;

/// In a table, the names of kernels are cut to so many characters.
const NAME_WIDTH: usize = 60;

/// The columns that have one of these words count cycles, whose fractions tell nothing.
const CYCLES: [&str; 6] = ["cycles", "latency", "stall", "idle", "hidden", "lead"];

/// A column's name and value. Null is a missing value.
pub type Cell = (Cow<'static, str>, Value);

/// A value that is an integer if it is whole.
pub fn number(value: Option<f64>) -> Value {
    match value {
        Some(value) if value.fract() == 0.0 && value.abs() < 2f64.powi(53) => (value as i64).into(),
        _ => value.into(),
    }
}

/// The fields of a structure.
pub fn row(item: &impl Serialize) -> Vec<Cell> {
    let Ok(Value::Object(fields)) = serde_json::to_value(item) else {
        return Vec::new();
    };
    fields
        .into_iter()
        .map(|(name, value)| {
            (
                name.into(),
                if value.is_f64() {
                    number(value.as_f64())
                } else {
                    value
                },
            )
        })
        .collect()
}

/// A row for each item.
pub fn rows<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<Vec<Cell>> {
    items.into_iter().map(|item| row(&item)).collect()
}

/// A name that fits a table.
pub fn clip(name: &str) -> String {
    let name = name
        .strip_prefix("void ")
        .filter(|_| name.len() > NAME_WIDTH)
        .unwrap_or(name);
    if name.chars().count() <= NAME_WIDTH {
        name.into()
    } else {
        name.chars().take(NAME_WIDTH - 1).chain(['…']).collect()
    }
}

/// A column's heading. Durations show their own units.
pub fn heading(column: &str) -> &str {
    column.strip_suffix("_ns").unwrap_or(column)
}

/// A value as people read it.
pub fn show(column: &str, value: &Value) -> String {
    let is_identifier =
        column.ends_with("_id") || ["config", "select", "pid", "codeobj", "run"].contains(&column);
    match (value, value.as_u64(), value.as_f64()) {
        (Value::Null, ..) => "-".into(),
        (Value::Bool(flag), ..) => if *flag { "yes" } else { "no" }.into(),
        (Value::String(text), ..) if ["name", "kernel", "function"].contains(&column) => {
            harmless(&clip(text))
        }
        (Value::String(text), ..) if column.contains("text") => harmless(&clip(text)),
        (Value::String(text), ..) => harmless(text),
        (Value::Array(items), ..) => items
            .iter()
            .map(|item| item.as_str().map_or_else(|| item.to_string(), harmless))
            .collect::<Vec<_>>()
            .join(" "),
        (_, _, Some(ns @ 0.0..)) if column.ends_with("_ns") => duration(ns.round() as u64),
        (_, _, Some(percent))
            if column.ends_with("_percent") && (percent.abs() >= 0.05 || percent == 0.0) =>
        {
            format!("{percent:.1}")
        }
        (_, Some(address), _) if column.contains("vaddr") || column == "offset" => {
            format!("{address:#x}")
        }
        (_, Some(whole), _) if !is_identifier => thousands(whole),
        (_, None, Some(cycles))
            if cycles.abs() >= 100.0 && CYCLES.iter().any(|word| column.contains(word)) =>
        {
            format!(
                "{}{}",
                if cycles < 0.0 { "-" } else { "" },
                thousands(cycles.abs().round() as u64)
            )
        }
        (_, None, Some(real)) => decimal(real),
        _ => value.to_string(),
    }
}

/// The columns that are worth showing: each one's position, and whether it holds numbers.
pub fn shown_columns(rows: &[Vec<Cell>], hidden: &[&str]) -> Vec<(usize, bool)> {
    let column = |(index, (name, _)): (usize, &Cell)| {
        let mut values = rows.iter().filter_map(move |row| Some(&row.get(index)?.1));
        let is_empty = values
            .clone()
            .all(|value| value.is_null() || *value == Value::Bool(false));
        (!hidden.contains(&&**name) && (!is_empty || name == "value"))
            .then(|| (index, values.any(Value::is_number)))
    };
    rows.first()
        .into_iter()
        .flatten()
        .enumerate()
        .filter_map(column)
        .collect()
}
