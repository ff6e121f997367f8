//! Untyped rows, for the commands that do not make typed tables yet. Remove this with its last user.
#![allow(deprecated, dead_code)]

use std::io::{self, Write};

pub(crate) use gpmu_export::table::{Cell, number};
use gpmu_export::table::{heading, show, shown_columns};
use serde_json::Value;

use super::Format;

const SIDE_BY_SIDE: usize = 6;

/// Makes a row from `name => value` pairs.
macro_rules! row {
    ($($name:expr => $value:expr),* $(,)?) => { Vec::<$crate::output::Cell>::from([$(($name.into(), serde_json::json!($value))),*]) };
}
pub(crate) use row;

fn for_csv(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would take these for the start of a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Prints one list, in one or more batches of rows.
pub(crate) struct Printer<'a> {
    out: io::BufWriter<Box<dyn Write + 'a>>,
    format: Format,
    /// The columns that are too much for a table.
    details: &'a [&'a str],
    sideways: bool,
    started: bool,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(out: Box<dyn Write + 'a>, format: Format, details: &'a [&'a str]) -> Self {
        Self {
            out: io::BufWriter::new(out),
            format,
            details,
            sideways: false,
            started: false,
        }
    }

    /// Makes a table list each column on a line, for rows that are few and wide.
    pub(crate) fn sideways(self) -> Self {
        Self {
            sideways: true,
            ..self
        }
    }

    /// The columns of a table, each with its name first, and whether it is aligned on the right.
    fn columns(&self, rows: &[Vec<Cell>]) -> Vec<(Vec<String>, bool)> {
        let column = |(index, is_number): (usize, bool)| {
            let (name, values) = (
                &rows[0][index].0,
                rows.iter().filter_map(|row| row.get(index)),
            );
            (
                [heading(name).into()]
                    .into_iter()
                    .chain(values.map(|(_, value)| show(name, value)))
                    .collect::<Vec<_>>(),
                is_number,
            )
        };
        let columns: Vec<_> = shown_columns(rows, self.details)
            .into_iter()
            .map(column)
            .collect();
        if !self.sideways {
            return columns;
        }
        (0..=rows.len())
            .map(|row| {
                (
                    columns
                        .iter()
                        .map(|(cells, _)| cells[row].clone())
                        .collect(),
                    row > 0,
                )
            })
            .collect()
    }

    fn table(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        let mut lines = Vec::new();
        for (cells, right) in self.columns(rows) {
            let width = cells
                .iter()
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
                .min(u16::MAX.into());
            lines.resize(cells.len(), String::new());
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push_str(&if right {
                    format!("{cell:>width$}  ")
                } else {
                    format!("{cell:width$}  ")
                });
            }
        }
        if self.started {
            writeln!(self.out)?;
        }
        lines
            .iter()
            .try_for_each(|line| writeln!(self.out, "{}", line.trim_end()))
    }

    fn csv(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        if let Some(first) = rows.first().filter(|_| !self.started) {
            writer.write_record(first.iter().map(|(name, _)| name.as_bytes()))?;
        }
        rows.iter()
            .try_for_each(|row| writer.write_record(row.iter().map(|(_, value)| for_csv(value))))?;
        self.out
            .write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }

    fn json(&mut self, rows: &[Vec<Cell>]) -> io::Result<()> {
        for (index, row) in rows.iter().enumerate() {
            let object = Value::Object(
                row.iter()
                    .map(|(name, value)| (name.to_string(), value.clone()))
                    .collect(),
            );
            write!(
                self.out,
                "{}\n{object}",
                if self.started || index > 0 { ',' } else { '[' }
            )?;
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
pub(crate) fn print(format: Format, details: &[&str], rows: &[Vec<Cell>]) -> anyhow::Result<()> {
    let mut printer = Printer::new(Box::new(io::stdout()), format, details);
    printer.rows(rows)?;
    Ok(printer.finish()?)
}

/// Adds the column that says whether the rows are simulated.
pub(crate) fn labelled(mut rows: Vec<Vec<Cell>>, simulated: bool) -> Vec<Vec<Cell>> {
    rows.iter_mut()
        .for_each(|row| row.extend(row!("simulated" => simulated)));
    rows
}
