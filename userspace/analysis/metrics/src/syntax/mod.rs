//! Parsing expressions.
//!
//! AMD has two languages: that of [`rocprofiler`] for metrics, and that of its trace [`viewer`] for
//! derived counters. Each is a grammar for the one recursive-descent [`parser`].

mod parser;
pub(crate) mod rocprofiler;
pub(crate) mod viewer;

/// Splits a list of metrics at the commas that are outside brackets.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    let is_separator = move |character| {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    text.trim_start_matches('\u{feff}')
        .split(is_separator)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// Splits `NAME=EXPRESSION` into its two sides. An `=` after a bracket is part of a `select`, so
/// such a metric has no name.
pub(crate) fn split_name(metric: &str) -> (Option<&str>, &str) {
    match metric.split_once('=') {
        Some((name, text)) if !name.contains(['(', '[']) && !name.trim().is_empty() => {
            (Some(name.trim()), text.trim())
        }
        _ => (None, metric.trim()),
    }
}
