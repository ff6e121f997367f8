//! How a value is written for people. The terminal, the HTML report and the viewer all use this.

use gpmu_metrics::Quality;
use gpmu_text::{duration, escape_control, thousands};

use super::cell::Cell;
use super::column::Unit;
use super::model::Table;
use super::names::{kernel_labels, labels};

/// Names and instructions are cut to this many characters. Templates make C++ names very long.
pub const NAME_WIDTH: usize = 60;

/// This stands between the names of a cell that has several. A comma could be part of a name.
pub const LIST_SEPARATOR: &str = "; ";

/// A column gets the fewest decimals that keep each of its numbers within this fraction.
const TOLERANCE: f64 = 0.0005;
/// A column gets at most this many decimals, and one fewer if it has a large number.
const MAX_DECIMALS: usize = 3;
const FEWER_DECIMALS_FROM: f64 = 1000.0;

/// From this many cycles on, a fraction of a cycle tells nothing.
const WHOLE_CYCLES_FROM: f64 = 100.0;

/// Cuts a name to at most `width` characters, ending in `…` if any were lost.
pub fn clip(name: &str, width: usize) -> String {
    if name.chars().count() <= width {
        return name.to_owned();
    }
    // Every kernel returns void, so that is the least telling part of its name.
    let name = name.strip_prefix("void ").unwrap_or(name);
    if name.chars().count() <= width {
        return name.to_owned();
    }
    let mut clipped: String = name.chars().take(width.saturating_sub(1)).collect();
    clipped.push('…');
    clipped
}

/// Returns the sign that stands before a value of this quality in a [`Cell::Marked`].
pub fn mark(quality: Quality) -> &'static str {
    match quality {
        Quality::Measured | Quality::Unavailable => "",
        Quality::Scaled => "~",
        Quality::Estimated => "≈",
        Quality::Suspect => "?",
    }
}

/// Writes a value that stands alone. Control characters are escaped, and long names are cut.
pub fn show(cell: &Cell, unit: Unit) -> String {
    show_with_decimals(cell, unit, decimals_for(&[cell], unit))
}

/// Writes the values of one column. Its numbers all get the same number of decimals, and its names
/// are shortened to `name_width` so that different ones stay different.
pub fn show_column(table: &Table, column: usize, name_width: usize) -> Vec<String> {
    let cells: Vec<&Cell> = table.cells(column).collect();
    let unit = table.columns()[column].unit;
    let shorten = match unit {
        Unit::Kernel => kernel_labels,
        Unit::Name => labels,
        _ => return show_numbers(&cells, unit),
    };
    let names: Vec<&str> = cells.iter().flat_map(|cell| names_in(cell)).collect();
    let mut labels = shorten(&names, name_width).into_iter();
    let mut shown = Vec::new();
    for cell in cells {
        let of_cell: Vec<String> = labels.by_ref().take(names_in(cell).len()).collect();
        shown.push(match of_cell[..] {
            [] => show(cell, unit),
            _ => of_cell.join(LIST_SEPARATOR),
        });
    }
    shown
}

fn names_in(cell: &Cell) -> Vec<&str> {
    match cell {
        Cell::List(cells) => cells.iter().filter_map(Cell::as_str).collect(),
        _ => Vec::from_iter(cell.as_str()),
    }
}

/// Writes values that stand above each other, with the same number of decimals.
pub fn show_numbers(cells: &[&Cell], unit: Unit) -> Vec<String> {
    let decimals = decimals_for(cells, unit);
    let cells = cells.iter();
    cells
        .map(|cell| show_with_decimals(cell, unit, decimals))
        .collect()
}

/// The fewest decimals that show each of some numbers closely enough.
fn decimals_for(cells: &[&Cell], unit: Unit) -> usize {
    let numbers = || cells.iter().filter_map(|cell| cell.as_f64()).map(f64::abs);
    let largest = || numbers().fold(0.0, f64::max);
    let most = match unit {
        Unit::Percent => return 1,
        Unit::Cycles => usize::from(largest() < WHOLE_CYCLES_FROM),
        Unit::Number if largest() < FEWER_DECIMALS_FROM => MAX_DECIMALS,
        Unit::Number => MAX_DECIMALS - 1,
        _ => return 0,
    };
    let suffices = |decimals: usize| {
        let scale = 10f64.powi(decimals as i32);
        numbers()
            .all(|number| ((number * scale).round() / scale - number).abs() <= TOLERANCE * number)
    };
    (0..most)
        .find(|&decimals| suffices(decimals))
        .unwrap_or(most)
}

fn show_with_decimals(cell: &Cell, unit: Unit, decimals: usize) -> String {
    match cell {
        Cell::Missing => "-".to_owned(),
        Cell::Flag(true) => "yes".to_owned(),
        Cell::Flag(false) => "no".to_owned(),
        Cell::Integer(number) => show_integer(*number, unit, decimals),
        Cell::Negative(number) => {
            format!("-{}", show_integer(number.unsigned_abs(), unit, decimals))
        }
        Cell::Real(number) => show_real(*number, unit, decimals),
        Cell::Text(text) => show_text(text, unit),
        Cell::List(cells) => show_numbers(&Vec::from_iter(cells), unit).join(" "),
        Cell::Marked(cell, quality) => {
            format!(
                "{}{}",
                mark(*quality),
                show_with_decimals(cell, unit, decimals)
            )
        }
    }
}

fn show_text(text: &str, unit: Unit) -> String {
    match unit {
        Unit::Kernel => kernel_labels(&[text], NAME_WIDTH).concat(),
        Unit::Name | Unit::Code => escape_control(&clip(text, NAME_WIDTH)),
        Unit::Source => {
            let innermost = text.split(" -> ").next().unwrap_or(text);
            let file = innermost.rsplit('/').next().unwrap_or(innermost);
            escape_control(&clip(file, NAME_WIDTH))
        }
        _ => escape_control(text),
    }
}

fn show_integer(number: u64, unit: Unit, decimals: usize) -> String {
    match unit {
        Unit::Identifier => number.to_string(),
        Unit::Address => format!("{number:#x}"),
        Unit::Nanoseconds => duration(number),
        _ if decimals == 0 => thousands(number),
        _ => format!("{}.{:0decimals$}", thousands(number), 0),
    }
}

fn show_real(number: f64, unit: Unit, decimals: usize) -> String {
    let size = number.abs();
    let sign = if number < 0.0 { "-" } else { "" };
    if unit == Unit::Nanoseconds {
        return format!("{sign}{}", duration(size.round() as u64));
    }
    let digits = format!("{size:.decimals$}");
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    // Only 0 may look like 0.
    let smallest = 10f64.powi(-(decimals as i32));
    if size > 0.0 && size < smallest / 2.0 {
        let bound = if number < 0.0 { ">-" } else { "<" };
        return format!("{bound}{smallest:.decimals$}");
    }
    match whole.parse() {
        Ok(whole) => format!("{sign}{}{fraction}", thousands(whole)),
        Err(_) => format!("{number:.2e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_decides_how_a_number_is_shown() {
        let cell = Cell::from(12_345.0);
        assert_eq!(show(&cell, Unit::Number), "12,345");
        assert_eq!(show(&cell, Unit::Identifier), "12345");
        assert_eq!(show(&cell, Unit::Address), "0x3039");
        assert_eq!(show(&cell, Unit::Nanoseconds), "12.35 µs");
        assert_eq!(show(&Cell::from(-1234.56), Unit::Cycles), "-1,235");
        assert_eq!(show(&Cell::from(-1234.0), Unit::Cycles), "-1,234");
    }

    #[test]
    fn a_small_share_does_not_look_like_zero() {
        assert_eq!(show(&Cell::from(0.004), Unit::Percent), "<0.1");
        assert_eq!(show(&Cell::from(0.0), Unit::Percent), "0.0");
        assert_eq!(show(&Cell::from(f64::NAN), Unit::Percent), "-");
    }

    #[test]
    fn a_column_has_even_precision() {
        let shown = |numbers: &[f64]| {
            let cells: Vec<Cell> = numbers.iter().map(|&number| number.into()).collect();
            show_numbers(&Vec::from_iter(&cells), Unit::Number)
        };
        assert_eq!(shown(&[16.167, 701.0]), ["16.17", "701.00"]);
        assert_eq!(shown(&[95_930.145, 8.0]), ["95,930", "8"]);
        assert_eq!(shown(&[0.998, 3.07e-5]), ["0.998", "<0.001"]);
        assert_eq!(shown(&[1e30]), ["1.00e30"]);
    }

    #[test]
    fn text_cannot_act_on_a_terminal() {
        assert_eq!(show(&Cell::from("a\x1b[2J"), Unit::Name), "a\\u{1b}[2J");
    }
}
