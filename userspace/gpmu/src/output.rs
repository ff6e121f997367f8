//! Tables, JSON and CSV on stdout, and everything else on stderr.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use gpmu_text::{decimal, harmless, thousands};
use serde_json::Value;

/// How many rows a sideways table puts next to each other.
const SIDE_BY_SIDE: usize = 4;

/// How data is printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people. Columns that are empty are left out
    #[default]
    Table,
    /// An array of objects
    Json,
    /// With a header line
    Csv,
}

/// A column's name and value. Null is a missing value.
pub(crate) type Cell = (&'static str, Value);

/// Makes a row from `name => value` pairs.
macro_rules! row {
    ($($name:expr => $value:expr),* $(,)?) => { vec![$(($name, serde_json::json!($value))),*] };
}
pub(crate) use row;

/// Tells the user something that is not data.
pub(crate) fn say(line: std::fmt::Arguments<'_>) {
    // If stderr has gone, there is nobody to tell.
    let _ = writeln!(io::stderr(), "gpmu: {}", harmless(&line.to_string()));
}

/// Tells the user of something that does not stop the command.
pub(crate) fn warn(warning: impl std::fmt::Display) {
    say(format_args!("warning: {warning}"));
}

/// A cell that is an integer if the value is whole.
pub(crate) fn number(value: Option<f64>) -> Value {
    match value {
        Some(value) if value.fract() == 0.0 && value.abs() < 2f64.powi(53) => (value as i64).into(),
        _ => value.into(),
    }
}

/// A new file, or else stdout.
pub(crate) fn destination(path: Option<&Path>) -> anyhow::Result<Box<dyn Write>> {
    let Some(path) = path else { return Ok(Box::new(io::stdout())) };
    Ok(Box::new(std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?))
}

fn for_people(name: &str, value: &Value) -> String {
    let is_identifier = name.ends_with("_id") || ["config", "select", "pid"].contains(&name);
    match value {
        Value::Null => "-".into(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) if number.is_u64() && !is_identifier => {
            thousands(number.as_u64().unwrap_or_default())
        }
        Value::Number(number) if number.is_f64() => decimal(number.as_f64().unwrap_or_default()),
        Value::String(text) => harmless(text),
        other => other.to_string(),
    }
}

fn for_csv(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would take these for the start of a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Prints one list, in one or more batches of rows.
pub(crate) struct Printer {
    out: io::BufWriter<Box<dyn Write>>,
    format: Format,
    /// The columns that are too much for a table.
    details: &'static [&'static str],
    sideways: bool,
    started: bool,
}

impl Printer {
    pub(crate) fn new(out: Box<dyn Write>, format: Format, details: &'static [&'static str]) -> Self {
        Self { out: io::BufWriter::new(out), format, details, sideways: false, started: false }
    }

    /// Makes a table list each column on a line, for rows that are few and wide.
    pub(crate) fn sideways(self) -> Self {
        Self { sideways: true, ..self }
    }

    /// The columns of a table, each with its name first, and whether it is aligned on the right.
    fn columns(&self, rows: &[Vec<Cell>]) -> Vec<(Vec<String>, bool)> {
        let mut columns = Vec::new();
        for (index, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            let values = || rows.iter().filter_map(|row| Some(&row.get(index)?.1));
            let empty = |value: &Value| value.is_null() || *value == Value::Bool(false);
            if !self.details.contains(name) && (!values().all(empty) || *name == "value") {
                let cells =
                    [name.to_string()].into_iter().chain(values().map(|value| for_people(name, value)));
                columns.push((cells.collect::<Vec<_>>(), values().any(Value::is_number)));
            }
        }
        if !self.sideways {
            return columns;
        }
        (0..=rows.len())
            .map(|row| (columns.iter().map(|(cells, _)| cells[row].clone()).collect(), row > 0))
            .collect()
    }

    fn table(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        let mut lines = Vec::new();
        for (cells, right) in self.columns(rows) {
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(u16::MAX.into());
            lines.resize(cells.len(), String::new());
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push_str(&if right { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") });
            }
        }
        if self.started {
            writeln!(self.out)?;
        }
        lines.iter().try_for_each(|line| writeln!(self.out, "{}", line.trim_end()))
    }

    fn csv(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        if let Some(first) = rows.first().filter(|_| !self.started) {
            writer.write_record(first.iter().map(|(name, _)| name))?;
        }
        rows.iter().try_for_each(|row| writer.write_record(row.iter().map(|(_, value)| for_csv(value))))?;
        self.out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }

    fn json(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        for (index, row) in rows.iter().enumerate() {
            let object =
                Value::Object(row.iter().map(|(name, value)| (name.to_string(), value.clone())).collect());
            write!(self.out, "{}\n{object}", if self.started || index > 0 { ',' } else { '[' })?;
        }
        Ok(())
    }

    /// Prints rows, which all have the same columns.
    pub(crate) fn rows(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        if !rows.is_empty() {
            match self.format {
                Format::Table if self.sideways => {
                    for few in rows.chunks(SIDE_BY_SIDE) {
                        self.table(few)?;
                        self.started = true;
                    }
                }
                Format::Table => self.table(rows)?,
                Format::Json => self.json(rows)?,
                Format::Csv => self.csv(rows)?,
            }
            self.started = true;
        }
        self.out.flush()
    }

    /// Ends the list.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        if self.format == Format::Json {
            writeln!(self.out, "{}", if self.started { "\n]" } else { "[]" })?;
        }
        self.out.flush()
    }
}

/// Prints a whole list on stdout. A table leaves out the columns in `details`.
pub(crate) fn print(
    format: Format,
    details: &'static [&'static str],
    rows: &[Vec<Cell>],
) -> anyhow::Result<()> {
    let mut printer = Printer::new(Box::new(io::stdout()), format, details);
    printer.rows(rows)?;
    Ok(printer.finish()?)
}
