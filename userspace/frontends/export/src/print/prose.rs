//! Folding sentences to the width of a terminal.

use gpmu_text::escape_control;
use textwrap::{Options, WordSplitter};

/// Returns `text` after `prefix`, folded at blanks so that no line is wider than `width`.
///
/// Later lines are indented as far as the prefix reaches. A word is never broken, so that a path or
/// a flag can still be copied. Without a width the text stays on one line. Control characters are
/// escaped.
pub fn fold(prefix: &str, text: &str, width: Option<usize>) -> String {
    let text = escape_control(text);
    let Some(width) = width else {
        return format!("{prefix}{text}");
    };
    let indent = " ".repeat(prefix.chars().count());
    let options = Options::new(width)
        .initial_indent(prefix)
        .subsequent_indent(&indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(&text, options)
}
