//! Tables on stdout, in the format that `--format` chooses.

use std::io::Write;

use anyhow::Result;
use gpmu_export::print::{self, Screen, TableWriter};
use gpmu_session::table::{Column, Table, Unit};

use super::files::Destination;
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
}

impl Format {
    /// Starts a list on `out`. A table is fitted to `screen`.
    pub(crate) fn writer<W: Write>(self, out: W, screen: Screen) -> TableWriter<W> {
        let format = match self {
            Format::Table => print::Format::Text(screen),
            Format::Json => print::Format::Json,
            Format::Csv => print::Format::Csv,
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
    if format == Format::Table {
        for note in &table.notes {
            say(note);
        }
    }
    Ok(())
}

/// Prints a whole table, with a last column that says whether its rows are simulated.
pub(crate) fn print_labelled(format: Format, mut table: Table, simulated: bool) -> Result<()> {
    table.append_constant(simulated_column(), simulated);
    print_table(format, &table)
}
