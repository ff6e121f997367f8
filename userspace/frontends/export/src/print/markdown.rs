//! Tables and sentences as GitHub's Markdown, in which the user's names stay text.

use std::io::{self, Write};

use gpmu_session::table::{NAME_WIDTH, Table, Unit, show_column};
use gpmu_text::escape_control;

/// Markdown, or GitHub's additions to it, give these a meaning within a line.
const MARKUP: &str = "\\`*_[]<>|&~$#";
/// GitHub would notify whoever is named after an `@`, whatever escapes it, but not across this.
const WORD_JOINER: &str = "&#8288;";

/// This is how a table shows a missing value.
const MISSING: &str = "-";

/// Returns text that Markdown shows as it is.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in escape_control(text).chars() {
        if MARKUP.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            escaped.push_str(WORD_JOINER);
        }
    }
    escaped
}

/// Returns a name as code. The fence is longer than any run of backticks within it.
fn code(name: &str) -> String {
    if name.is_empty() {
        return String::new();
    }
    // A backslash cannot be escaped in code, and would undo the escape of a bar after it.
    if name.contains('\\') {
        return escape(name);
    }
    let runs = name.split(|character| character != '`');
    let backticks = runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(backticks + 1);
    let padding = if backticks > 0 { " " } else { "" };
    let name = name.replace('|', "\\|");
    format!("{fence}{padding}{name}{padding}{fence}")
}

fn write_line(cells: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))
}

/// Writes the columns of a table that are for people.
pub(super) fn write_rows(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let visible = table.visible_columns();
    let columns = || visible.iter().map(|&index| &table.columns()[index]);
    write_line(columns().map(|column| escape(&column.label)), out)?;
    let alignments = columns().map(|column| column.unit.is_numeric());
    let rules = alignments.map(|is_on_right| if is_on_right { "--:" } else { "---" });
    write_line(rules.map(String::from), out)?;

    let texts = visible
        .iter()
        .map(|&index| show_column(table, index, NAME_WIDTH));
    let texts = Vec::from_iter(texts);
    for row in 0..table.rows().len() {
        let cells = columns().zip(&texts).map(|(column, texts)| {
            let text = &texts[row];
            let is_name = matches!(
                column.unit,
                Unit::Kernel | Unit::Name | Unit::Source | Unit::Code
            );
            if is_name && text != MISSING {
                code(text)
            } else {
                escape(text)
            }
        });
        write_line(cells, out)?;
    }
    Ok(())
}

/// Writes a blank line, and then the title, the rows and the notes of a table.
pub fn write_section(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n### {}\n", escape(&table.title))?;
    if !table.is_empty() {
        write_rows(table, out)?;
    }
    write_notes(&table.notes, out)
}

/// Writes each note as a paragraph.
pub fn write_notes(notes: &[String], out: &mut dyn Write) -> io::Result<()> {
    for note in notes {
        writeln!(out, "\n{}", escape(note))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_markup_or_ends_its_cell() {
        assert_eq!(code("f<a|b>"), r"`f<a\|b>`");
        assert_eq!(code("a`b"), "`` a`b ``");
        assert_eq!(code(r"a\|<b>"), r"a\\\|\<b\>");
        assert_eq!(escape("[x](y) @all"), r"\[x\](y) @&#8288;all");
    }
}
