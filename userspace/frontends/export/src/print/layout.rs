//! Laying a table out as lines of text.
//!
//! A table that is wider than the terminal gives way in three steps, each only as far as needed.
//! First, long names are cut, prose is folded and bars are shortened, down to a width that still
//! reads well. Then the columns of [`Detail::Extra`] are left out from the right, and a line below
//! the table names them. Last, names, prose and bars are squeezed further. A number is never cut.

use gpmu_session::table::{Column, Detail, Orientation, Table, Unit, clip, show};
use gpmu_text::escape_control;
use unicode_width::UnicodeWidthStr;

use super::prose::fold;

const GAP: &str = "  ";
/// The width down to which a flexible column shrinks before any other column is left out.
const READABLE_WIDTH: usize = 28;
/// The width below which a flexible column never shrinks.
const NARROWEST_WIDTH: usize = 14;
/// The length of the longest bar.
const BAR_WIDTH: usize = 30;
/// A sideways table puts at most this many rows next to each other.
const SIDE_BY_SIDE: usize = 6;

/// What a column holds, which decides how it can be made narrower.
enum Content {
    /// Text that is always shown whole.
    Fixed(Vec<String>),
    /// Names, which can be cut.
    Names(Vec<String>),
    /// Prose, which can be folded.
    Prose(Vec<String>),
    /// Bars, as fractions of the longest.
    Bars(Vec<f64>),
}

/// A column as it will be printed.
struct TextColumn {
    heading: String,
    content: Content,
    is_right_aligned: bool,
    is_extra: bool,
    /// The width at which nothing is cut.
    full_width: usize,
    width: usize,
}

impl TextColumn {
    fn new(heading: String, content: Content) -> Self {
        let content_width = match &content {
            Content::Fixed(cells) | Content::Names(cells) | Content::Prose(cells) => {
                cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
            }
            Content::Bars(_) => BAR_WIDTH,
        };
        let full_width = content_width.max(heading.width());
        Self {
            heading,
            content,
            is_right_aligned: false,
            is_extra: false,
            full_width,
            width: full_width,
        }
    }

    fn of_values(table: &Table, index: usize) -> Self {
        let column = &table.columns()[index];
        let cells = shown_cells(table, index);
        let content = match column.unit {
            Unit::Name | Unit::Code => Content::Names(cells),
            Unit::Sentence => Content::Prose(cells),
            _ => Content::Fixed(cells),
        };
        Self {
            is_right_aligned: column.unit.is_numeric(),
            is_extra: column.detail == Detail::Extra,
            ..Self::new(heading(column), content)
        }
    }

    fn of_bars(table: &Table, index: usize) -> Self {
        let values: Vec<f64> = table
            .cells(index)
            .map(|cell| cell.as_f64().unwrap_or(0.0))
            .collect();
        let largest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let fractions = values.iter().map(|value| value / largest).collect();
        Self::new(String::new(), Content::Bars(fractions))
    }

    /// Returns the least width that the column accepts, if flexible columns may shrink to `floor`.
    fn least_width(&self, floor: usize) -> usize {
        match self.content {
            Content::Fixed(_) => self.full_width,
            _ => self.full_width.min(floor.max(self.heading.width())),
        }
    }

    /// Returns the lines of one cell. Only prose has more than one.
    fn lines(&self, row: usize) -> Vec<String> {
        match &self.content {
            Content::Fixed(cells) => vec![cells[row].clone()],
            Content::Names(cells) => vec![clip(&cells[row], self.width)],
            Content::Prose(cells) if self.width == self.full_width => vec![cells[row].clone()],
            Content::Prose(cells) => {
                let folded = fold("", &cells[row], Some(self.width));
                folded.lines().map(str::to_owned).collect()
            }
            Content::Bars(fractions) => {
                let length = (fractions[row] * self.width as f64).round() as usize;
                vec!["█".repeat(length)]
            }
        }
    }

    fn append_padded(&self, text: &str, line: &mut String) {
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        if self.is_right_aligned {
            line.push_str(&padding);
            line.push_str(text);
        } else {
            line.push_str(text);
            line.push_str(&padding);
        }
        line.push_str(GAP);
    }
}

fn heading(column: &Column) -> String {
    escape_control(&column.label)
}

fn shown_cells(table: &Table, index: usize) -> Vec<String> {
    let unit = table.columns()[index].unit;
    table.cells(index).map(|cell| show(cell, unit)).collect()
}

fn total_width(columns: &[TextColumn]) -> usize {
    let gaps = GAP.len() * columns.len().saturating_sub(1);
    columns.iter().map(|column| column.width).sum::<usize>() + gaps
}

/// Narrows the widest flexible columns until the table fits, and returns whether it does.
fn shrink(columns: &mut [TextColumn], width: usize, floor: usize) -> bool {
    for column in columns.iter_mut() {
        column.width = column.full_width.min(width).max(column.least_width(floor));
    }
    while total_width(columns) > width {
        let widest = columns
            .iter_mut()
            .filter(|column| column.width > column.least_width(floor))
            .max_by_key(|column| column.width);
        match widest {
            Some(column) => column.width -= 1,
            None => return false,
        }
    }
    true
}

/// Makes the columns fit as well as they can, and returns the headings of those left out.
fn fit(columns: &mut Vec<TextColumn>, width: usize) -> Vec<String> {
    let mut left_out = Vec::new();
    while !shrink(columns, width, READABLE_WIDTH) {
        let Some(last_extra) = columns.iter().rposition(|column| column.is_extra) else {
            shrink(columns, width, NARROWEST_WIDTH);
            break;
        };
        left_out.insert(0, columns.remove(last_extra).heading);
    }
    left_out
}

fn write_columns(columns: &[TextColumn], rows: usize, text: &mut String) {
    let mut line = String::new();
    for column in columns {
        column.append_padded(&column.heading, &mut line);
    }
    end_line(&mut line, text);
    for row in 0..rows {
        let cells: Vec<Vec<String>> = columns.iter().map(|column| column.lines(row)).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        for line_of_row in 0..height {
            for (column, cell) in columns.iter().zip(&cells) {
                let part = cell.get(line_of_row).map_or("", String::as_str);
                column.append_padded(part, &mut line);
            }
            end_line(&mut line, text);
        }
    }
}

fn end_line(line: &mut String, text: &mut String) {
    text.push_str(line.trim_end());
    text.push('\n');
    line.clear();
}

fn upright(table: &Table, width: Option<usize>) -> String {
    let mut columns = Vec::new();
    for index in table.visible_columns() {
        columns.push(TextColumn::of_values(table, index));
        if table.columns()[index].has_bar {
            columns.push(TextColumn::of_bars(table, index));
        }
    }
    let left_out = match width {
        Some(width) => fit(&mut columns, width),
        None => Vec::new(),
    };
    let mut text = String::new();
    write_columns(&columns, table.rows().len(), &mut text);
    if !left_out.is_empty() {
        let note = format!("(A wider terminal also shows: {}.)", left_out.join(", "));
        text.push_str(&fold("  ", &note, width));
        text.push('\n');
    }
    text
}

/// Makes a printed column of a list whose first item is its heading.
fn headed(mut cells: Vec<String>) -> TextColumn {
    let heading = cells.remove(0);
    TextColumn::new(heading, Content::Fixed(cells))
}

/// Gives each column of the table a line, and its rows as many blocks as the width takes.
fn sideways(table: &Table, width: Option<usize>) -> String {
    let visible = table.visible_columns();
    if visible.is_empty() {
        return String::new();
    }
    let labels: Vec<String> = visible
        .iter()
        .map(|&index| heading(&table.columns()[index]))
        .collect();

    let mut blocks: Vec<Vec<TextColumn>> = Vec::new();
    for row in table.rows() {
        let cells = visible
            .iter()
            .map(|&index| show(&row.cells[index], table.columns()[index].unit));
        let mut column = headed(cells.collect());
        column.is_right_aligned = true;
        match blocks.last_mut() {
            Some(block) if has_room(block, &column, width) => block.push(column),
            _ => blocks.push(vec![headed(labels.clone()), column]),
        }
    }

    let mut text = String::new();
    for block in blocks {
        if !text.is_empty() {
            text.push('\n');
        }
        write_columns(&block, visible.len() - 1, &mut text);
    }
    text
}

/// Returns whether one more row fits into a sideways block, whose first column is the labels.
fn has_room(block: &[TextColumn], column: &TextColumn, width: Option<usize>) -> bool {
    let needed = total_width(block) + GAP.len() + column.width;
    block.len() <= SIDE_BY_SIDE && width.is_none_or(|width| needed <= width)
}

/// Returns the lines of a table, without its title and its notes. `width` is the terminal's.
pub(super) fn lay_out(table: &Table, width: Option<usize>) -> String {
    match table.orientation {
        Orientation::Upright => upright(table, width),
        Orientation::Sideways => sideways(table, width),
    }
}

#[cfg(test)]
mod tests {
    use gpmu_session::table::{Schema, TableId};

    use super::*;

    struct Kernel {
        name: &'static str,
        calls: u64,
    }

    fn table(name: &'static str) -> Table {
        let mut schema = Schema::<Kernel>::default();
        schema.add("name", Unit::Name, |kernel| kernel.name);
        schema.add("calls", Unit::Number, |kernel| kernel.calls);
        schema
            .add("twice", Unit::Number, |kernel| 2 * kernel.calls)
            .detail(Detail::Extra);
        let kernels = [
            Kernel { name, calls: 1_200 },
            Kernel {
                name: "copy",
                calls: 7,
            },
        ];
        schema.table(TableId::Plain, &kernels)
    }

    const LONG: &str = "a_kernel_with_a_name_of_forty_characters";

    #[test]
    fn a_name_is_cut_before_a_column_is_left_out() {
        let expected = "name                            calls  twice\n\
                        a_kernel_with_a_name_of_forty…  1,200  2,400\n\
                        copy                                7     14\n";
        assert_eq!(lay_out(&table(LONG), Some(44)), expected);
    }

    #[test]
    fn a_column_that_is_left_out_is_named() {
        let text = lay_out(&table(LONG), Some(40));
        assert!(text.lines().all(|line| line.width() <= 40), "{text}");
        assert!(text.contains("1,200") && !text.contains("2,400"), "{text}");
        assert!(text.contains("also shows: twice"), "{text}");
    }

    #[test]
    fn a_number_is_never_cut() {
        for width in 0..60 {
            assert!(lay_out(&table(LONG), Some(width)).contains("1,200"));
        }
    }

    #[test]
    fn wide_characters_stay_aligned() {
        let text = lay_out(&table("行列積"), None);
        let widths: Vec<usize> = text.lines().map(UnicodeWidthStr::width).collect();
        assert_eq!(widths, [20, 20, 20]);
    }

    #[test]
    fn a_sideways_table_goes_on_in_a_second_block() {
        let expected = "name    gemm\ncalls  1,200\ntwice  2,400\n\n\
                        name   copy\ncalls     7\ntwice    14\n";
        assert_eq!(lay_out(&table("gemm").sideways(), Some(15)), expected);
    }
}
