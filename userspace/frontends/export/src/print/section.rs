//! A table as one of several, with its title and its notes.

use std::io::{self, Write};

use gpmu_session::table::Table;

use super::layout::lay_out;
use super::prose::fold;
use super::style::{HEADING, QUIET, Screen};

/// Writes a blank line, and then the title, the rows and the notes of a table.
pub fn write_section(table: &Table, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let title = fold("", &table.title, screen.width);
    writeln!(out, "\n{}", screen.paint(HEADING, &title))?;
    if !table.is_empty() {
        out.write_all(lay_out(table, screen).as_bytes())?;
    }
    for note in &table.notes {
        writeln!(
            out,
            "{}",
            screen.paint(QUIET, &fold("  ", note, screen.width))
        )?;
    }
    Ok(())
}
