//! The names of kernels, which each tool spells in its own way.

const MAX_MANGLED: usize = 16 << 10;

/// A name without what profilers add for the kernel descriptor.
pub fn plain(name: &str) -> &str {
    [" [clone .kd]", " (.kd)", ".kd"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// A symbol as the source would write it.
pub fn demangle(symbol: &str) -> String {
    let symbol = plain(symbol);
    let parsed = (symbol.starts_with("_Z") && symbol.len() <= MAX_MANGLED)
        .then(|| cpp_demangle::Symbol::new(symbol).ok());
    parsed
        .flatten()
        .and_then(|parsed| parsed.demangle().ok())
        .unwrap_or_else(|| symbol.into())
}

/// The function's own name, without its result, namespaces, templates and parameters.
///
/// ```
/// assert_eq!(gpmu_code::name::short("void at::(anonymous namespace)::add<f<2>>(float*) [clone .kd]"), "add");
/// ```
pub fn short(name: &str) -> String {
    let (name, mut depth) = (demangle(name).replace("(anonymous namespace)", ""), 0usize);
    if !name.contains(['(', '<']) || name.ends_with("(RADV internal)") {
        return name;
    }
    let outside = |&character: &char| {
        let before = depth;
        depth =
            (depth + usize::from(character == '<')).saturating_sub(usize::from(character == '>'));
        before == 0 && depth == 0
    };
    let head: String = name
        .chars()
        .filter(outside)
        .take_while(|&character| character != '(')
        .collect();
    head.rsplit([' ', ':'])
        .find(|word| !word.is_empty())
        .map_or(name, Into::into)
}

/// What is left of a name when demanglers' habits are taken out: blanks, casts and suffixes of numbers.
pub fn key(name: &str) -> String {
    let name = demangle(name);
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words = words.filter(|word| !["", "unsigned", "int", "long", "bool"].contains(word));
    words
        .map(|word| {
            if word.starts_with(|c: char| c.is_ascii_digit()) {
                word.trim_end_matches(['u', 'l'])
            } else {
                word
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}
