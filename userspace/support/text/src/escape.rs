//! Makes text from an untrusted file safe to print on a terminal.

use std::borrow::Cow;

/// Escapes control characters, which a terminal would act on, and the bidirectional overrides of
/// Unicode, which would reorder the text around them. U+FFFE and U+FFFF are escaped too, since no
/// XML may have them.
///
/// ```
/// assert_eq!(gpmu_text::escape_control("a\x1b[2J"), "a\\u{1b}[2J");
/// ```
pub fn escape_control(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Escapes the same characters in JSON, in JSON's own way, so that it still has the same value.
///
/// ```
/// assert_eq!(gpmu_text::escape_control_in_json("[\n\"\u{9b}\"]"), "[\n\"\\u009b\"]");
/// ```
pub fn escape_control_in_json(json: &str) -> Cow<'_, str> {
    // In a string, JSON has escaped these already. Anywhere else they are white space.
    let needs_escape = |character: char| character > ' ' && is_unsafe(character);
    if !json.contains(needs_escape) {
        return Cow::Borrowed(json);
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn is_unsafe(character: char) -> bool {
    character.is_control()
        || changes_direction(character)
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// Whether a character starts or ends a bidirectional embedding, override or isolate.
fn changes_direction(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
