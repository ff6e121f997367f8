//! Shortens a list of messages in which many differ only in their numbers.

use std::collections::HashMap;

/// This many messages of one form are kept.
const EXAMPLES: usize = 3;

/// Keeps the first few messages of each form, and then says how many more have that form.
///
/// ```
/// let messages: Vec<String> = (1..=300).map(|run| format!("run {run} is empty")).collect();
///
/// let kept = gpmu_text::without_repeats(&messages);
///
/// assert_eq!(kept.len(), 3);
/// assert_eq!(kept[2], "run 3 is empty (and 297 more like this, with other numbers)");
/// ```
pub fn without_repeats<'a>(messages: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut forms: HashMap<String, Form> = HashMap::new();
    let mut kept = Vec::new();
    for message in messages {
        let form = forms.entry(without_numbers(message)).or_default();
        form.messages += 1;
        if form.messages <= EXAMPLES {
            form.last_kept = kept.len();
            kept.push(message.clone());
        }
    }
    for form in forms.into_values() {
        if form.messages > EXAMPLES {
            let more = form.messages - EXAMPLES;
            kept[form.last_kept] += &format!(" (and {more} more like this, with other numbers)");
        }
    }
    kept
}

/// Returns a message with `#` in place of each number, so that those of one form are equal.
pub fn without_numbers(message: &str) -> String {
    let between_numbers = message.split(|character: char| character.is_ascii_digit());
    let words: Vec<&str> = between_numbers.filter(|part| !part.is_empty()).collect();
    words.join("#")
}

/// The messages that have the same words.
#[derive(Default)]
struct Form {
    messages: usize,
    /// The position of the last one that was kept.
    last_kept: usize,
}
