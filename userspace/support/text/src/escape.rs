//! Makes text from an untrusted file safe to print on a terminal.

/// Escapes control characters, which a terminal would act on, and the bidirectional overrides of
/// Unicode, which would reorder the text around them.
///
/// ```
/// assert_eq!(gpmu_text::escape_control("a\x1b[2J"), "a\\u{1b}[2J");
/// ```
pub fn escape_control(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || changes_direction(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Whether a character starts or ends a bidirectional embedding, override or isolate.
fn changes_direction(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
