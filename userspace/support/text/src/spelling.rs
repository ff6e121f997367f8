//! Suggests a known name for one that was misspelt.

/// Only the start of a name is compared, which bounds the time that a huge name takes.
const COMPARED_CHARACTERS: usize = 64;
/// A name that needs more edits than this is a different name, and not a misspelling.
const MAX_EDITS: usize = 3;
/// A short name is allowed fewer edits: one for this many characters.
const CHARACTERS_PER_EDIT: usize = 3;

/// Returns a hint to append to a message, which names the closest of `names`. The hint is empty if
/// no name is close. Letter case is ignored.
///
/// ```
/// let names = ["sq_waves", "tcc_hit"];
/// assert_eq!(gpmu_text::suggest("SQ_WAVSE", names), " (did you mean 'sq_waves'?)");
/// assert_eq!(gpmu_text::suggest("power", names), "");
/// ```
pub fn suggest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = lowercase_start(wanted);
    let allowed_edits = wanted.len().div_ceil(CHARACTERS_PER_EDIT).min(MAX_EDITS);
    let closest = names
        .into_iter()
        .filter(|name| name.len().min(COMPARED_CHARACTERS).abs_diff(wanted.len()) <= MAX_EDITS)
        .map(|name| (edits_between(&wanted, name), name))
        .min();
    match closest {
        Some((edits, name)) if edits <= allowed_edits => format!(" (did you mean '{name}'?)"),
        _ => String::new(),
    }
}

fn edits_between(wanted: &str, name: &str) -> usize {
    strsim::damerau_levenshtein(wanted, &lowercase_start(name))
}

fn lowercase_start(name: &str) -> String {
    let start: String = name.chars().take(COMPARED_CHARACTERS).collect();
    start.to_lowercase()
}
