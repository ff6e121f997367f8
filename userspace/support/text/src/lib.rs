//! Text as people save it, and as terminals can safely show it.
#![forbid(unsafe_code)]

use std::io::{self, Read};
use std::path::Path;

/// Decodes UTF-8, or the UTF-16 that Notepad and PowerShell write. The byte order mark goes, and
/// every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes
            .chunks_exact(2)
            .map(|pair| unit([pair[0], pair[1]]))
            .collect();
        String::from_utf16_lossy(&units).into()
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes),
    };
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    }
}

/// Reads and [`decode`]s a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(limit + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "such a file has at most {limit} bytes"
        )));
    }
    Ok(decode(&bytes))
}

/// Keeps text from acting on a terminal.
///
/// ```
/// assert_eq!(gpmu_text::harmless("a\x1b[2J"), "a\\u{1b}[2J");
/// ```
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The closest of `names`, as a hint to append to a message.
pub fn suggest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let start = |name: &str| name.chars().take(64).collect::<String>().to_lowercase();
    let wanted = start(wanted);
    let alike = names
        .into_iter()
        .filter(|name| name.len().min(64).abs_diff(wanted.len()) <= 3);
    let scored = alike.map(|name| (strsim::damerau_levenshtein(&wanted, &start(name)), name));
    match scored
        .min()
        .filter(|(distance, _)| *distance <= wanted.len().div_ceil(3).min(3))
    {
        Some((_, name)) => format!(" (did you mean '{name}'?)"),
        None => String::new(),
    }
}

/// A whole number with commas between its thousands.
pub fn thousands(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

/// A number with three decimals, or with as many as it takes not to look like 0.
///
/// ```
/// assert_eq!([-1234.5678, 0.00004, 2e6].map(gpmu_text::decimal), ["-1,234.568", "4.00e-5", "2,000,000"]);
/// ```
pub fn decimal(number: f64) -> String {
    let (sign, size) = (if number < 0.0 { "-" } else { "" }, number.abs());
    if size != 0.0 && !(0.001..1e19).contains(&size) {
        return format!("{number:.2e}");
    }
    if size >= 1e6 {
        return format!("{sign}{}", thousands(size.round() as u64));
    }
    let thousandths = (size * 1e3).round() as u64;
    format!(
        "{sign}{}.{:03}",
        thousands(thousandths / 1000),
        thousandths % 1000
    )
}

/// A number in a few digits and a prefix.
///
/// ```
/// assert_eq!([12.0, 1_234_567.0].map(gpmu_text::scaled), ["12", "1.23M"]);
/// ```
pub fn scaled(number: f64) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let prefix = prefixes.into_iter().find(|(size, _)| number.abs() >= *size);
    prefix.map_or_else(
        || format!("{number:.0}"),
        |(size, prefix)| format!("{:.2}{prefix}", number / size),
    )
}

/// A length of time, to three or four digits.
///
/// ```
/// assert_eq!([999, 12_345, 2_500_000_000].map(gpmu_text::duration), ["999 ns", "12.35 µs", "2.50 s"]);
/// ```
pub fn duration(ns: u64) -> String {
    let unit = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(size, _)| ns as f64 >= *size);
    unit.map_or_else(
        || format!("{ns} ns"),
        |(size, unit)| {
            let value = ns as f64 / size;
            if value < 100.0 {
                format!("{value:.2} {unit}")
            } else {
                format!("{value:.1} {unit}")
            }
        },
    )
}
