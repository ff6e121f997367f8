//! How a value is written for people. The terminal, the HTML report and the viewer all use this.

use gpmu_metrics::Quality;
use gpmu_text::{decimal, duration, escape_control, thousands};

use super::cell::Cell;
use super::column::Unit;

/// Names and instructions are cut to this many characters. Templates make C++ names very long.
pub const NAME_WIDTH: usize = 60;

/// A smaller share would look like 0 with one decimal, so it gets more.
const SMALLEST_PLAIN_PERCENT: f64 = 0.05;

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

/// Writes a value as people read it. Control characters are escaped, and long names are cut.
pub fn show(cell: &Cell, unit: Unit) -> String {
    match cell {
        Cell::Missing => "-".to_owned(),
        Cell::Flag(true) => "yes".to_owned(),
        Cell::Flag(false) => "no".to_owned(),
        Cell::Integer(number) => show_integer(*number, unit),
        Cell::Negative(number) => format!("-{}", show_integer(number.unsigned_abs(), unit)),
        Cell::Real(number) => show_real(*number, unit),
        Cell::Text(text) if matches!(unit, Unit::Name | Unit::Code) => {
            escape_control(&clip(text, NAME_WIDTH))
        }
        Cell::Text(text) => escape_control(text),
        Cell::List(cells) => {
            let items: Vec<String> = cells.iter().map(|cell| show(cell, unit)).collect();
            items.join(" ")
        }
        Cell::Marked(cell, quality) => format!("{}{}", mark(*quality), show(cell, unit)),
    }
}

fn show_integer(number: u64, unit: Unit) -> String {
    match unit {
        Unit::Identifier => number.to_string(),
        Unit::Address => format!("{number:#x}"),
        Unit::Nanoseconds => duration(number),
        Unit::Percent => format!("{number}.0"),
        _ => thousands(number),
    }
}

fn show_real(number: f64, unit: Unit) -> String {
    let size = number.abs();
    let sign = if number < 0.0 { "-" } else { "" };
    match unit {
        Unit::Nanoseconds => format!("{sign}{}", duration(size.round() as u64)),
        Unit::Percent if size >= SMALLEST_PLAIN_PERCENT || size == 0.0 => format!("{number:.1}"),
        Unit::Cycles if size >= WHOLE_CYCLES_FROM => {
            format!("{sign}{}", thousands(size.round() as u64))
        }
        _ => decimal(number),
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
        assert_eq!(show(&Cell::from(0.004), Unit::Percent), "0.004");
        assert_eq!(show(&Cell::from(0.0), Unit::Percent), "0.0");
        assert_eq!(show(&Cell::from(f64::NAN), Unit::Percent), "-");
    }

    #[test]
    fn text_cannot_act_on_a_terminal() {
        assert_eq!(show(&Cell::from("a\x1b[2J"), Unit::Name), "a\\u{1b}[2J");
    }
}
