//! A typed table as HTML.

use gpmu_session::table::{
    Cell, Column, Detail, NAME_WIDTH, Orientation, Table, Unit, show_column,
};
use gpmu_text::{escape_control, without_repeats};
use maud::{Markup, html};

/// A sideways table goes on in a new block after this many of its rows.
const SIDE_BY_SIDE: usize = 6;
/// The names above the rows of a sideways table are shortened to this width.
const SIDE_BY_SIDE_NAME_WIDTH: usize = 22;
/// A table with more columns than this has no room for its extra ones.
const MOST_COLUMNS: usize = 11;

/// A column with its values as people read them.
struct Shown<'a> {
    column: &'a Column,
    cells: Vec<&'a Cell>,
    texts: Vec<String>,
    bars: Option<Vec<f64>>,
}

/// Returns a bar that is filled to a fraction.
pub(super) fn bar(fraction: f64) -> Markup {
    let width = format!("width:{:.1}%", 100.0 * fraction.clamp(0.0, 1.0));
    html! { span.bar { span style=(width) {} } }
}

/// Returns the rows and the notes of a table, without its title.
pub(super) fn table(table: &Table) -> Markup {
    html! {
        @if !table.is_empty() {
            @match table.orientation {
                Orientation::Upright => (upright(table)),
                Orientation::Sideways => (sideways(table)),
            }
        }
        (notes(&table.notes))
    }
}

pub(super) fn notes(notes: &[String]) -> Markup {
    html! {
        @for note in without_repeats(notes) {
            p.note { (escape_control(&note)) }
        }
    }
}

fn shown_columns(table: &Table, name_width: usize) -> Vec<Shown<'_>> {
    let mut shown = Vec::new();
    for index in table.visible_columns() {
        shown.push(Shown {
            column: &table.columns()[index],
            cells: table.cells(index).collect(),
            texts: show_column(table, index, name_width),
            bars: table.bars(index),
        });
    }
    shown
}

fn upright(table: &Table) -> Markup {
    let mut columns = shown_columns(table, NAME_WIDTH);
    while columns.len() > MOST_COLUMNS {
        match columns
            .iter()
            .rposition(|shown| shown.column.detail == Detail::Extra)
        {
            Some(last_extra) => columns.remove(last_extra),
            None => break,
        };
    }
    html! {
        table {
            tr {
                @for shown in &columns {
                    (heading(shown.column, shown.column.unit.is_numeric()))
                    @if shown.bars.is_some() { th {} }
                }
            }
            @for row in 0..table.rows().len() {
                tr {
                    @for shown in &columns {
                        (value(shown, row, shown.column.unit.is_numeric()))
                        @if let Some(bars) = &shown.bars {
                            td.bars { @if !shown.cells[row].is_blank() { (bar(bars[row])) } }
                        }
                    }
                }
            }
        }
    }
}

fn sideways(table: &Table) -> Markup {
    let columns = shown_columns(table, SIDE_BY_SIDE_NAME_WIDTH);
    let rows = Vec::from_iter(0..table.rows().len());
    html! {
        @for block in rows.chunks(SIDE_BY_SIDE) {
            table {
                @for shown in &columns {
                    tr {
                        (heading(shown.column, false))
                        @for &row in block { (value(shown, row, true)) }
                    }
                }
            }
        }
    }
}

fn heading(column: &Column, is_right_aligned: bool) -> Markup {
    let help = (!column.help.is_empty()).then_some(column.help);
    html! {
        th.number[is_right_aligned] title=[help] { (escape_control(&column.label)) }
    }
}

/// A text that was shortened is whole in its tip. Text may be folded, so that no table is wider
/// than the page.
fn value(shown: &Shown<'_>, row: usize, is_right_aligned: bool) -> Markup {
    let text = &shown.texts[row];
    let whole = shown.cells[row].as_str().map(escape_control);
    let tip = whole.filter(|whole| whole != text);
    let unit = shown.column.unit;
    let is_code = matches!(unit, Unit::Kernel | Unit::Code);
    let is_prose_or_name = matches!(
        unit,
        Unit::Kernel | Unit::Name | Unit::Code | Unit::Sentence
    );
    // The names above a sideways table are short already.
    let may_fold = is_prose_or_name && !is_right_aligned;
    html! {
        td.number[is_right_aligned].code[is_code].fold[may_fold] title=[tip] { (text) }
    }
}
