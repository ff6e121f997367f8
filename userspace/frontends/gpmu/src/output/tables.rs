//! Tables on stdout, in the format that `--format` chooses.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use gpmu_export::print::{self, Screen, TableWriter};
use gpmu_session::table::{Column, Table, Unit};

use super::files::{Destination, has_extension};
use super::messages::say;
use super::stdout::{Stdout, stdout};
use super::terminal::screen_of;

/// How data is printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns for people. Columns that are empty are left out
    #[default]
    Table,
    /// An array of objects
    Json,
    /// Comma-separated values, with a header line
    Csv,
    /// Tables in Markdown, with the columns for people
    #[value(alias = "md")]
    Markdown,
}

impl Format {
    /// Returns the format that a file's ending names, unless `--format` has chosen another.
    pub(crate) fn or_by_ending(self, path: Option<&Path>) -> Self {
        let endings = [
            ("json", Format::Json),
            ("csv", Format::Csv),
            ("md", Format::Markdown),
        ];
        let mut named = endings.into_iter();
        match named.find(|(ending, _)| has_extension(path, ending)) {
            Some((_, format)) if self == Format::Table => format,
            _ => self,
        }
    }

    /// Returns whether the format can have several tables, with sentences between them.
    pub(crate) fn is_for_people(self) -> bool {
        matches!(self, Format::Table | Format::Markdown)
    }

    /// Starts a list on `out`. A table is fitted to `screen`.
    pub(crate) fn writer<W: Write>(self, out: W, screen: Screen) -> TableWriter<W> {
        let format = match self {
            Format::Table => print::Format::Text(screen),
            Format::Json => print::Format::Json,
            Format::Csv => print::Format::Csv,
            Format::Markdown => print::Format::Markdown,
        };
        TableWriter::new(out, format)
    }

    /// Starts a list on `out`, which leads to `destination`.
    pub(crate) fn writer_for<W: Write>(
        self,
        out: W,
        destination: Destination<'_>,
    ) -> TableWriter<W> {
        self.writer(out, screen_of(destination.path()))
            .on_terminal(destination.is_terminal())
    }

    /// Starts a list on stdout.
    pub(crate) fn stdout_writer(self) -> TableWriter<Stdout> {
        self.writer_for(stdout(), Destination::Stdout)
    }
}

/// Returns the column that says whether rows come from the simulator.
pub(crate) fn simulated_column() -> Column {
    Column::new("simulated", Unit::Flag)
}

/// Prints a whole table. Only people get its notes, since JSON and CSV have them in columns.
pub(crate) fn print_table(format: Format, table: &Table) -> Result<()> {
    let mut writer = format.stdout_writer();
    writer.write(table)?;
    writer.finish()?;
    match format {
        Format::Table => {
            for note in &table.notes {
                say(note);
            }
        }
        Format::Markdown => {
            let mut out = stdout();
            print::markdown::write_notes(&table.notes, &mut out)?;
            out.flush()?;
        }
        Format::Json | Format::Csv => {}
    }
    Ok(())
}

/// Prints a whole table, with a last column that says whether its rows are simulated.
pub(crate) fn print_labelled(format: Format, mut table: Table, simulated: bool) -> Result<()> {
    table.append_constant(simulated_column(), simulated);
    print_table(format, &table)
}
