//! Writing a list of rows as a table, as Markdown, JSON or CSV, in one batch or in many.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use gpmu_session::table::{Cell, Table};
use gpmu_text::{escape_control, escape_control_in_json};

use super::layout::lay_out;
use super::markdown;
use super::style::Screen;

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for people.
    Text(Screen),
    /// One array, with an object for each row on a line of its own.
    Json,
    /// A header line, and then a line for each row.
    Csv,
    /// A table in Markdown for each batch, with the columns that people are shown.
    Markdown,
}

/// Writes one list whose rows come in batches, such as the intervals of `gpmu stat`.
///
/// All batches must have the same columns. Each is flushed, so that a reader sees it at once.
pub struct TableWriter<W: Write> {
    out: BufWriter<W>,
    format: Format,
    has_rows: bool,
    is_on_terminal: bool,
}

impl<W: Write> TableWriter<W> {
    /// Starts a list.
    pub fn new(out: W, format: Format) -> Self {
        Self {
            out: BufWriter::new(out),
            format,
            has_rows: false,
            is_on_terminal: false,
        }
    }

    /// Says whether the list goes to a terminal. CSV has no way to escape a control character, so
    /// it keeps them for a program, and shows them as a table does for a terminal.
    pub fn on_terminal(self, is_on_terminal: bool) -> Self {
        Self {
            is_on_terminal,
            ..self
        }
    }

    /// Writes the rows of a table. Its title and its notes are left to the caller.
    pub fn write(&mut self, table: &Table) -> io::Result<()> {
        if !table.is_empty() {
            match self.format {
                Format::Text(screen) => self.write_text(table, screen)?,
                Format::Json => self.write_json(table)?,
                Format::Csv => self.write_csv(table)?,
                Format::Markdown => self.write_markdown(table)?,
            }
            self.has_rows = true;
        }
        self.out.flush()
    }

    /// Ends the list.
    pub fn finish(mut self) -> io::Result<()> {
        if self.format == Format::Json {
            let end = if self.has_rows { "\n]" } else { "[]" };
            writeln!(self.out, "{end}")?;
        }
        self.out.flush()
    }

    fn write_text(&mut self, table: &Table, screen: Screen) -> io::Result<()> {
        if self.has_rows {
            writeln!(self.out)?;
        }
        self.out.write_all(lay_out(table, screen).as_bytes())
    }

    fn write_markdown(&mut self, table: &Table) -> io::Result<()> {
        if self.has_rows {
            writeln!(self.out)?;
        }
        markdown::write_rows(table, &mut self.out)
    }

    fn write_json(&mut self, table: &Table) -> io::Result<()> {
        let mut separator = if self.has_rows { ",\n" } else { "[\n" };
        for record in table.records() {
            self.out.write_all(separator.as_bytes())?;
            let json = serde_json::to_string(&record)?;
            self.out
                .write_all(escape_control_in_json(&json).as_bytes())?;
            separator = ",\n";
        }
        Ok(())
    }

    /// The batch is made in memory, since the csv crate would hide which I/O error a write gave.
    fn write_csv(&mut self, table: &Table) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        if !self.has_rows {
            let columns = table.columns().iter();
            csv.write_record(columns.map(|column| escape_control(&column.name)))?;
        }
        for row in table.rows() {
            for cell in &row.cells {
                let field = csv_field(cell)?;
                if self.is_on_terminal {
                    csv.write_field(escape_control(&field))?;
                } else {
                    csv.write_field(field.as_bytes())?;
                }
            }
            csv.write_record(None::<&[u8]>)?;
        }
        let bytes = csv.into_inner().map_err(|error| error.into_error())?;
        self.out.write_all(&bytes)
    }
}

/// Numbers, flags and lists are spelled as in JSON.
fn csv_field(cell: &Cell) -> serde_json::Result<Cow<'_, str>> {
    Ok(match cell {
        Cell::Missing => Cow::Borrowed(""),
        Cell::Real(number) if !number.is_finite() => Cow::Borrowed(""),
        Cell::Text(text) if text.starts_with(FORMULA_STARTS) => Cow::Owned(format!("'{text}")),
        Cell::Text(text) => Cow::Borrowed(text),
        _ => Cow::Owned(serde_json::to_string(cell)?),
    })
}

#[cfg(test)]
mod tests {
    use gpmu_session::table::{Column, Row, TableId, Unit};

    use super::*;

    fn written(format: Format, batches: &[&[&str]]) -> String {
        let mut bytes = Vec::new();
        let mut writer = TableWriter::new(&mut bytes, format);
        for names in batches {
            let columns = vec![
                Column::new("name", Unit::Name),
                Column::new("value", Unit::Number),
            ];
            let mut table = Table::new(TableId::Plain, columns);
            for name in *names {
                let cells = vec![Cell::from(*name), Cell::from(-2.0)];
                table.push(Row::from(cells));
            }
            writer.write(&table).unwrap();
        }
        writer.finish().unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn batches_make_one_json_array() {
        assert_eq!(written(Format::Json, &[&[]]), "[]\n");
        assert_eq!(
            written(Format::Json, &[&[], &["a"], &["b"]]),
            "[\n{\"name\":\"a\",\"value\":-2},\n{\"name\":\"b\",\"value\":-2}\n]\n"
        );
    }

    #[test]
    fn csv_has_one_header_and_no_formula() {
        assert_eq!(
            written(Format::Csv, &[&["=1+1"], &["a,b"]]),
            "name,value\n'=1+1,-2\n\"a,b\",-2\n"
        );
    }
}
