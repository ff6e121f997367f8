//! Tables, JSON and CSV on stdout, and everything else on stderr.

use std::io::{self, Write};

use serde_json::Value;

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

/// Keeps text from acting on a terminal.
fn harmless(text: &str) -> String {
    let acts = |character: char| {
        character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(
            |character| {
                if acts(character) { character.escape_default().collect() } else { String::from(character) }
            },
        )
        .collect()
}

/// Tells the user something that is not data.
pub(crate) fn say(line: std::fmt::Arguments<'_>) {
    // If stderr has gone, there is nobody to tell.
    let _ = writeln!(io::stderr(), "gpmu: {}", harmless(&line.to_string()));
}

fn thousands(digits: &str) -> String {
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

fn for_people(name: &str, value: &Value) -> String {
    let is_identifier = name.ends_with("_id") || ["config", "select"].contains(&name);
    match value {
        Value::Null => "-".into(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) if number.is_u64() && !is_identifier => thousands(&number.to_string()),
        Value::Number(number) if number.is_f64() => format!("{:.3}", number.as_f64().unwrap_or_default()),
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
    started: bool,
}

impl Printer {
    pub(crate) fn new(out: Box<dyn Write>, format: Format, details: &'static [&'static str]) -> Self {
        Self { out: io::BufWriter::new(out), format, details, started: false }
    }

    fn table(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        let mut lines = vec![String::new(); rows.len() + 1];
        for (index, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            let values = || rows.iter().filter_map(|row| Some(&row.get(index)?.1));
            let empty = |value: &Value| value.is_null() || *value == Value::Bool(false);
            if self.details.contains(name) || (values().all(empty) && *name != "value") {
                continue;
            }
            let cells: Vec<String> =
                [name.to_string()].into_iter().chain(values().map(|value| for_people(name, value))).collect();
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(u16::MAX.into());
            let numeric = values().any(Value::is_number);
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push_str(&if numeric {
                    format!("{cell:>width$}  ")
                } else {
                    format!("{cell:width$}  ")
                });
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
