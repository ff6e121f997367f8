//! The released, untyped tables, which `gpmu_session::table` has replaced.
//!
//! Their rows carry no units, so these functions can only guess a unit from a column's name.
//! Nothing in `gpmu` calls them.
#![allow(deprecated)]

#[deprecated(note = "serialise the rows of gpmu_analysis with serde")]
#[doc(hidden)]
pub mod table {
    use std::borrow::Cow;

    use gpmu_session::table::{self as typed, NAME_WIDTH, Unit};
    use serde::Serialize;
    use serde_json::Value;

    const NAMES: [&str; 3] = ["name", "kernel", "function"];
    const IDENTIFIERS: [&str; 5] = ["config", "select", "pid", "codeobj", "run"];
    const CYCLE_WORDS: [&str; 6] = ["cycles", "latency", "stall", "idle", "hidden", "lead"];

    pub type Cell = (Cow<'static, str>, Value);

    pub(super) fn to_json(cell: &typed::Cell) -> Value {
        serde_json::to_value(cell).unwrap_or_default()
    }

    fn from_json(value: &Value) -> typed::Cell {
        match value {
            Value::Null => typed::Cell::Missing,
            Value::Bool(flag) => typed::Cell::Flag(*flag),
            Value::String(text) => typed::Cell::Text(text.clone()),
            Value::Number(number) => match number.as_u64() {
                Some(whole) => typed::Cell::Integer(whole),
                None => typed::Cell::Real(number.as_f64().unwrap_or_default()),
            },
            Value::Array(items) => typed::Cell::List(items.iter().map(from_json).collect()),
            Value::Object(_) => typed::Cell::Text(value.to_string()),
        }
    }

    fn guess_unit(column: &str) -> Unit {
        if NAMES.contains(&column) || column.contains("text") {
            Unit::Name
        } else if column.ends_with("_ns") {
            Unit::Nanoseconds
        } else if column.ends_with("_percent") {
            Unit::Percent
        } else if column.contains("vaddr") || column == "offset" {
            Unit::Address
        } else if column.ends_with("_id") || IDENTIFIERS.contains(&column) {
            Unit::Identifier
        } else if CYCLE_WORDS.iter().any(|word| column.contains(word)) {
            Unit::Cycles
        } else {
            Unit::Number
        }
    }

    pub fn number(value: Option<f64>) -> Value {
        to_json(&value.into())
    }

    pub fn row(item: &impl Serialize) -> Vec<Cell> {
        let Ok(Value::Object(fields)) = serde_json::to_value(item) else {
            return Vec::new();
        };
        let mut cells = Vec::new();
        for (name, mut value) in fields {
            if value.is_f64() {
                value = number(value.as_f64());
            }
            cells.push((name.into(), value));
        }
        cells
    }

    pub fn rows<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<Vec<Cell>> {
        items.into_iter().map(|item| row(&item)).collect()
    }

    pub fn clip(name: &str) -> String {
        typed::clip(name, NAME_WIDTH)
    }

    pub fn heading(column: &str) -> &str {
        column.strip_suffix("_ns").unwrap_or(column)
    }

    pub fn show(column: &str, value: &Value) -> String {
        typed::show(&from_json(value), guess_unit(column))
    }

    pub fn shown_columns(rows: &[Vec<Cell>], hidden: &[&str]) -> Vec<(usize, bool)> {
        let mut shown = Vec::new();
        for (index, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            let cells = rows.iter().filter_map(|row| row.get(index));
            let values: Vec<&Value> = cells.map(|(_, value)| value).collect();
            let is_empty = values.iter().all(|value| from_json(value).is_blank());
            if !hidden.contains(&name.as_ref()) && (!is_empty || name == "value") {
                shown.push((index, values.iter().any(|value| value.is_number())));
            }
        }
        shown
    }
}

#[deprecated(note = "serialise gpmu_analysis::report::Report with serde")]
#[doc(hidden)]
pub mod sections {
    use gpmu_analysis::report::Report;
    use gpmu_session::report;
    use gpmu_session::table::{self as typed, Detail, Orientation, Table, TableId};

    use super::table::{Cell, to_json};

    pub struct Section {
        pub title: String,
        pub rows: Vec<Vec<Cell>>,
        pub hidden: &'static [&'static str],
        pub notes: Vec<String>,
        pub sideways: bool,
    }

    fn hidden_columns(id: TableId) -> &'static [&'static str] {
        match id {
            TableId::Kernels => &["stddev_ns"],
            TableId::Occupancy => &[
                "save_vgprs",
                "save_sgprs",
                "save_lds_bytes",
                "reason",
                "max_waves_per_simd",
            ],
            TableId::Balance => &["percent", "counter"],
            TableId::Runs => &["kernels"],
            TableId::Hotspots => &["codeobj", "class", "function", "source"],
            TableId::Dependencies => &["codeobj", "counter"],
            TableId::Loops => &["codeobj", "source"],
            TableId::Pipes => &["bubble_cycles"],
            _ => &[],
        }
    }

    fn section(table: Table) -> Section {
        let sideways = table.orientation == Orientation::Sideways;
        let mut rows = Vec::new();
        for row in table.rows() {
            let mut cells = Vec::new();
            for (column, cell) in table.columns().iter().zip(&row.cells) {
                let value = match cell {
                    typed::Cell::Marked(..) => typed::show(cell, column.unit).into(),
                    _ if sideways && column.detail == Detail::Hidden => serde_json::Value::Null,
                    _ => to_json(cell),
                };
                cells.push((column.name.clone().into(), value));
            }
            rows.push(cells);
        }
        Section {
            rows,
            hidden: hidden_columns(table.id),
            sideways,
            title: table.title,
            notes: table.notes,
        }
    }

    pub fn summary(report: &Report) -> Vec<(String, String)> {
        let facts = report::summary_facts(&report.summary).into_iter();
        facts.map(|fact| (fact.label, fact.text)).collect()
    }

    pub fn sections(report: &Report) -> Vec<Section> {
        let tables = report::sections(&report.clone().into());
        tables.into_iter().map(section).collect()
    }
}

#[deprecated(note = "use `TABLE_NAMES`, which has the later tables too")]
#[doc(hidden)]
pub const TABLES: [&str; 5] = ["dispatches", "counts", "copies", "scopes", "samples"];
