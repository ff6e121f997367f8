//! Laying a table out as lines of text.
//!
//! A table that is wider than the terminal gives way in steps, each only as far as needed. First,
//! long names are shortened, prose is folded and bars are shortened, down to a width that still
//! reads well. Then the columns of [`Detail::Extra`] are left out from the right, and a line below
//! the table names them. Next, names, prose and bars are squeezed further, and plain text is folded
//! too. Last, bars and then numbers are left out. A number is never cut.

use anstyle::Style;
use gpmu_metrics::Quality;
use gpmu_session::table::{
    Cell, Column, Detail, LIST_SEPARATOR, NAME_WIDTH, Orientation, Table, Unit, clip, show_column,
    show_numbers,
};
use gpmu_text::escape_control;
use unicode_width::UnicodeWidthStr;

use super::prose::fold;
use super::style::{BAR, CAUTION, HEADING, QUIET, Screen};

const GAP: &str = "  ";
/// The length of the longest bar.
const BAR_WIDTH: usize = 30;
/// A sideways table puts at most this many rows next to each other, and shortens the name above
/// each to this width.
const SIDE_BY_SIDE: usize = 6;
const SIDE_BY_SIDE_NAME_WIDTH: usize = 32;

/// How far the columns that can give way have to.
#[derive(Clone, Copy)]
enum Squeeze {
    /// They stay wide enough to be read well.
    Readable,
    /// They become as narrow as they can.
    Tight,
}

/// What a column holds, which decides how it can be made narrower.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// Numbers and flags, which are always shown whole.
    Numbers,
    /// Words and phrases, which are folded only if nothing else helps.
    Text,
    /// Names, which are shortened so that they stay different.
    Names,
    /// Instructions and source, which are cut at their end.
    Code,
    /// Prose, which is folded.
    Prose,
    Bars,
}

/// A column as it will be printed.
struct TextColumn {
    heading: String,
    content: Content,
    /// The index of the table's column.
    index: usize,
    cells: Vec<String>,
    is_right_aligned: bool,
    detail: Detail,
    /// The width at which nothing is cut.
    full_width: usize,
    width: usize,
}

impl TextColumn {
    fn new(heading: String, content: Content, cells: Vec<String>) -> Self {
        let widths = cells.iter().map(|cell| cell.width());
        let full_width = match content {
            Content::Bars => BAR_WIDTH,
            _ => widths.fold(heading.width(), usize::max),
        };
        Self {
            heading,
            content,
            index: 0,
            cells,
            is_right_aligned: false,
            detail: Detail::Normal,
            full_width,
            width: full_width,
        }
    }

    fn of_values(table: &Table, index: usize) -> Self {
        let column = &table.columns()[index];
        let content = match column.unit {
            Unit::Kernel | Unit::Name => Content::Names,
            Unit::Code | Unit::Source => Content::Code,
            Unit::Sentence => Content::Prose,
            Unit::Text => Content::Text,
            _ => Content::Numbers,
        };
        let cells = show_column(table, index, NAME_WIDTH);
        Self {
            index,
            is_right_aligned: column.unit.is_numeric(),
            detail: column.detail,
            ..Self::new(heading(column), content, cells)
        }
    }

    fn of_bars(index: usize) -> Self {
        Self {
            index,
            ..Self::new(String::new(), Content::Bars, Vec::new())
        }
    }

    /// Returns the least width that the column accepts.
    fn least_width(&self, squeeze: Squeeze) -> usize {
        let floor = match (self.content, squeeze) {
            (Content::Numbers, _) | (Content::Text, Squeeze::Readable) => self.full_width,
            (Content::Text, Squeeze::Tight) => self.longest_word().max(20),
            (Content::Names, Squeeze::Readable) => 40,
            (Content::Names, Squeeze::Tight) => 20,
            (Content::Code | Content::Prose, Squeeze::Readable) => 28,
            (Content::Code | Content::Prose, Squeeze::Tight) => 14,
            (Content::Bars, Squeeze::Readable) => 12,
            (Content::Bars, Squeeze::Tight) => 5,
        };
        self.full_width.min(floor.max(self.heading.width()))
    }

    fn longest_word(&self) -> usize {
        let words = self.cells.iter().flat_map(|cell| cell.split(' '));
        words.map(UnicodeWidthStr::width).max().unwrap_or(0)
    }

    /// Makes the cells anew for the width that the column has been given.
    fn fit_cells(&mut self, table: &Table) {
        if self.content == Content::Bars {
            let fractions = table.bars(self.index).unwrap_or_default().into_iter();
            let lengths = fractions.map(|fraction| (fraction * self.width as f64).round());
            self.cells = lengths.map(|length| "█".repeat(length as usize)).collect();
        } else if self.content == Content::Names && self.width < self.full_width {
            self.cells = show_column(table, self.index, self.width);
        }
    }

    /// Returns the lines of one cell.
    fn lines(&self, row: usize) -> Vec<String> {
        let cell = &self.cells[row];
        match self.content {
            _ if cell.width() <= self.width => vec![cell.clone()],
            Content::Code => vec![clip(cell, self.width)],
            // A list of names has a line for each.
            Content::Names => {
                let names = cell.split(LIST_SEPARATOR);
                names.map(|name| clip(name, self.width)).collect()
            }
            _ => {
                let folded = fold("", cell, Some(self.width));
                folded.lines().map(str::to_owned).collect()
            }
        }
    }

    fn append_padded(&self, text: &str, style: Style, screen: Screen, line: &mut String) {
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        let text = screen.paint(style, text);
        if self.is_right_aligned {
            line.push_str(&padding);
            line.push_str(&text);
        } else {
            line.push_str(&text);
            line.push_str(&padding);
        }
        line.push_str(GAP);
    }
}

fn heading(column: &Column) -> String {
    escape_control(&column.label)
}

fn total_width(columns: &[TextColumn]) -> usize {
    let gaps = GAP.len() * columns.len().saturating_sub(1);
    columns.iter().map(|column| column.width).sum::<usize>() + gaps
}

/// Narrows the widest flexible columns until the table fits, and returns whether it does.
fn shrink(columns: &mut [TextColumn], width: usize, squeeze: Squeeze) -> bool {
    let floors = Vec::from_iter(columns.iter().map(|column| column.least_width(squeeze)));
    for (column, &floor) in columns.iter_mut().zip(&floors) {
        column.width = column.full_width.min(width).max(floor);
    }
    while total_width(columns) > width {
        let widest = columns
            .iter_mut()
            .zip(&floors)
            .filter(|(column, floor)| column.width > **floor)
            .max_by_key(|(column, _)| column.width);
        match widest {
            Some((column, _)) => column.width -= 1,
            None => return false,
        }
    }
    true
}

/// Makes the columns fit as well as they can, and returns the headings of those left out.
fn fit(columns: &mut Vec<TextColumn>, width: usize) -> Vec<String> {
    let mut left_out = Vec::new();
    while !shrink(columns, width, Squeeze::Readable) {
        match columns
            .iter()
            .rposition(|column| column.detail == Detail::Extra)
        {
            Some(last_extra) => left_out.push(columns.remove(last_extra)),
            None => break,
        }
    }
    // The first column of numbers stays, since a table of nothing but names would answer nothing.
    let can_go = |column: &TextColumn| column.is_right_aligned && column.detail == Detail::Normal;
    while total_width(columns) > width && !shrink(columns, width, Squeeze::Tight) {
        if let Some(bars) = columns
            .iter()
            .position(|column| column.content == Content::Bars)
        {
            columns.remove(bars);
            continue;
        }
        match columns.iter().rposition(can_go) {
            Some(last) if columns[..last].iter().any(|column| column.is_right_aligned) => {
                left_out.push(columns.remove(last));
            }
            _ => break,
        }
    }
    left_out.sort_by_key(|column| column.index);
    left_out.into_iter().map(|column| column.heading).collect()
}

/// `style_of` gives the style of the cell of a column in a row.
fn write_columns(
    columns: &[TextColumn],
    rows: usize,
    style_of: impl Fn(&TextColumn, usize) -> Style,
    screen: Screen,
    text: &mut String,
) {
    let mut line = String::new();
    for column in columns {
        column.append_padded(&column.heading, HEADING, screen, &mut line);
    }
    end_line(&mut line, text);
    for row in 0..rows {
        let cells: Vec<Vec<String>> = columns.iter().map(|column| column.lines(row)).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        for line_of_row in 0..height {
            for (column, cell) in columns.iter().zip(&cells) {
                let part = cell.get(line_of_row).map_or("", String::as_str);
                column.append_padded(part, style_of(column, row), screen, &mut line);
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

fn style_of_cell(cell: &Cell) -> Style {
    match cell {
        Cell::Missing => QUIET,
        Cell::Marked(_, Quality::Suspect) => CAUTION,
        _ => Style::new(),
    }
}

fn upright(table: &Table, screen: Screen) -> String {
    let mut columns = Vec::new();
    for index in table.visible_columns() {
        columns.push(TextColumn::of_values(table, index));
        if table.columns()[index].bar.is_some() {
            columns.push(TextColumn::of_bars(index));
        }
    }
    let left_out = match screen.width {
        Some(width) => fit(&mut columns, width),
        None => Vec::new(),
    };
    for column in &mut columns {
        column.fit_cells(table);
    }
    let style_of = |column: &TextColumn, row: usize| match column.content {
        Content::Bars => BAR,
        _ => style_of_cell(&table.rows()[row].cells[column.index]),
    };
    let mut text = String::new();
    write_columns(&columns, table.rows().len(), style_of, screen, &mut text);
    if !left_out.is_empty() {
        let note = format!("(A wider terminal also shows: {}.)", left_out.join(", "));
        text.push_str(&screen.paint(QUIET, &fold("  ", &note, screen.width)));
        text.push('\n');
    }
    text
}

/// Makes a printed column of a list whose first item is its heading.
fn headed(mut cells: Vec<String>) -> TextColumn {
    let heading = cells.remove(0);
    TextColumn::new(heading, Content::Text, cells)
}

/// The text of each visible cell of a sideways table, column by column. Its plain numbers and its
/// percentages end up above each other, so they all get the same precision.
fn sideways_cells(table: &Table, visible: &[usize]) -> Vec<Vec<String>> {
    let is_plain =
        |index: usize| matches!(table.columns()[index].unit, Unit::Number | Unit::Percent);
    let plain = visible.iter().filter(|&&index| is_plain(index));
    let numbers: Vec<&Cell> = plain.flat_map(|&index| table.cells(index)).collect();
    let mut numbers = show_numbers(&numbers, Unit::Number).into_iter();
    let mut cells = Vec::new();
    for &index in visible {
        cells.push(match is_plain(index) {
            true => numbers.by_ref().take(table.rows().len()).collect(),
            false => show_column(table, index, SIDE_BY_SIDE_NAME_WIDTH),
        });
    }
    cells
}

/// Gives each column of the table a line, and its rows as many blocks as the width takes.
fn sideways(table: &Table, screen: Screen) -> String {
    let visible = table.visible_columns();
    if visible.is_empty() {
        return String::new();
    }
    let labels: Vec<String> = visible
        .iter()
        .map(|&index| heading(&table.columns()[index]))
        .collect();
    let cells = sideways_cells(table, &visible);

    let mut blocks: Vec<Vec<TextColumn>> = Vec::new();
    for row in 0..table.rows().len() {
        let mut column = headed(cells.iter().map(|cells| cells[row].clone()).collect());
        column.is_right_aligned = true;
        match blocks.last_mut() {
            Some(block) if has_room(block, &column, screen.width) => block.push(column),
            _ => blocks.push(vec![headed(labels.clone()), column]),
        }
    }

    let mut text = String::new();
    for mut block in blocks {
        if !text.is_empty() {
            text.push('\n');
        }
        if let Some(width) = screen.width {
            shrink(&mut block, width, Squeeze::Tight);
        }
        write_columns(
            &block,
            visible.len() - 1,
            |_, _| Style::new(),
            screen,
            &mut text,
        );
    }
    text
}

/// Returns whether one more row fits into a sideways block, whose first column is the labels.
fn has_room(block: &[TextColumn], column: &TextColumn, width: Option<usize>) -> bool {
    let needed = total_width(block) + GAP.len() + column.width;
    block.len() <= SIDE_BY_SIDE && width.is_none_or(|width| needed <= width)
}

/// Returns the lines of a table, without its title and its notes.
pub(super) fn lay_out(table: &Table, screen: Screen) -> String {
    match table.orientation {
        Orientation::Upright => upright(table, screen),
        Orientation::Sideways => sideways(table, screen),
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

    fn lay_out(table: &Table, width: Option<usize>) -> String {
        let has_colour = false;
        super::lay_out(table, Screen { width, has_colour })
    }

    const LONG: &str = "a_kernel_with_a_name_that_has_fifty_one_characters_";

    #[test]
    fn a_name_is_cut_before_a_column_is_left_out() {
        let expected = "name                                      calls  twice\n\
                        a_kernel_with_a_name_that_has_fifty_one…  1,200  2,400\n\
                        copy                                          7     14\n";
        assert_eq!(lay_out(&table(LONG), Some(54)), expected);
    }

    #[test]
    fn a_column_that_is_left_out_is_named() {
        let text = lay_out(&table(LONG), Some(40));
        assert!(text.lines().all(|line| line.width() <= 40), "{text}");
        assert!(text.contains("1,200") && !text.contains("2,400"), "{text}");
        assert!(text.contains("also shows: twice"), "{text}");
    }

    #[test]
    fn colour_moves_nothing() {
        let screen = Screen {
            width: None,
            has_colour: true,
        };
        let coloured = super::lay_out(&table("gemm"), screen);
        assert!(coloured.starts_with("\x1b[1mname\x1b[0m"), "{coloured:?}");
        let plain = coloured.replace("\x1b[1m", "").replace("\x1b[0m", "");
        assert_eq!(plain, lay_out(&table("gemm"), None));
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
