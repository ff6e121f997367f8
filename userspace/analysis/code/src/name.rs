//! Demangles, shortens and compares the names of kernels, which each tool spells differently.

/// A longer symbol is left mangled, which bounds the demangler's time and memory.
const MAX_MANGLED_BYTES: usize = 16 << 10;

/// What profilers append to a name when they have read the symbol of the kernel's descriptor.
const DESCRIPTOR_SUFFIXES: [&str; 3] = [" [clone .kd]", " (.kd)", ".kd"];

/// The types that some demanglers write as a cast before a template's value, as in `(int)4`.
const CAST_WORDS: [&str; 4] = ["unsigned", "int", "long", "bool"];

/// Returns whether a name is that of a Vulkan shader which the program has not named: an entry
/// point and a hash, as in `main#1a2b3c4d`.
pub fn is_by_hash(name: &str) -> bool {
    let is_hash =
        |hash: &str| hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    name.rsplit_once('#').is_some_and(|(_, hash)| is_hash(hash))
}

/// Returns a name without the suffix of a kernel descriptor, such as `.kd`.
pub fn plain(name: &str) -> &str {
    DESCRIPTOR_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name)
}

/// Demangles a C++ symbol. Any other name only loses the suffix of a kernel descriptor.
pub fn demangle(symbol: &str) -> String {
    let symbol = plain(symbol);
    demangle_cpp(symbol).unwrap_or_else(|| symbol.into())
}

fn demangle_cpp(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") || symbol.len() > MAX_MANGLED_BYTES {
        return None;
    }
    cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
}

/// Returns a function's bare name, without its return type, namespaces, templates and parameters.
///
/// ```
/// let name = "void at::(anonymous namespace)::add<f<2>>(float*) [clone .kd]";
/// assert_eq!(gpmu_code::name::short(name), "add");
/// ```
pub fn short(name: &str) -> String {
    let name = demangle(name).replace("(anonymous namespace)", "");
    let is_signature = name.contains(['(', '<']) && !name.ends_with("(RADV internal)");
    if !is_signature {
        return name;
    }
    let head = before_parameters(&name);
    match head.rsplit([' ', ':']).find(|word| !word.is_empty()) {
        Some(last_word) => last_word.into(),
        None => name,
    }
}

/// Returns a function's name with its namespaces, but without its return type, templates and
/// parameters.
///
/// ```
/// let name = "void deep_ep::intranode::dispatch<8>(int*)";
/// assert_eq!(gpmu_code::name::qualified(name), "deep_ep::intranode::dispatch");
/// ```
pub fn qualified(name: &str) -> String {
    let name = demangle(name).replace("(anonymous namespace)::", "");
    let head = before_parameters(&name);
    head.strip_prefix("void ").unwrap_or(&head).trim().into()
}

/// Returns a function's name with its template arguments, but without its return type, its
/// parameters and any namespaces.
///
/// ```
/// let name = "void at::(anonymous namespace)::add<4, c10::Half>(float*, int) [clone .kd]";
/// assert_eq!(gpmu_code::name::brief(name), "add<4, Half>");
/// ```
pub fn brief(name: &str) -> String {
    let name = demangle(name).replace("(anonymous namespace)::", "");
    let name = without_parameters(name.strip_prefix("void ").unwrap_or(&name));
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut brief = String::new();
    for (index, piece) in name.split("::").enumerate() {
        if index > 0 && brief.ends_with(is_in_word) {
            brief.truncate(brief.trim_end_matches(is_in_word).len());
        } else if index > 0 && !brief.ends_with([' ', '<']) && !brief.is_empty() {
            // What comes before is a template or a function, and not a namespace.
            brief.push_str("::");
        }
        brief.push_str(piece);
    }
    if brief.is_empty() { name.into() } else { brief }
}

/// Returns a signature without the parameter list at its end. Brackets after a blank are a remark.
fn without_parameters(signature: &str) -> &str {
    if !signature.ends_with(')') {
        return signature;
    }
    let mut depth = 0usize;
    for (index, character) in signature.char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            let head = &signature[..index];
            let is_remark = head.is_empty() || head.ends_with(' ');
            return if is_remark { signature } else { head };
        }
    }
    signature
}

/// Returns the text before a signature's parameter list, without any template arguments.
fn before_parameters(signature: &str) -> String {
    let mut head = String::new();
    let mut template_depth = 0usize;
    for character in signature.chars() {
        match character {
            '<' => template_depth += 1,
            '>' if template_depth > 0 => template_depth -= 1,
            _ if template_depth > 0 => {}
            '(' => break,
            _ => head.push(character),
        }
    }
    head
}

/// Returns a key that is the same for a kernel's name whichever demangler wrote it.
///
/// The key leaves out what demanglers disagree on: spaces and punctuation, casts, and the suffixes
/// of numbers.
///
/// ```
/// use gpmu_code::name::key;
///
/// assert_eq!(key("gemm<(unsigned int)64>(float *)"), key("gemm<64u>(float*)"));
/// ```
pub fn key(name: &str) -> String {
    let name = demangle(name);
    let mut words = Vec::new();
    for word in name.split(|character: char| !character.is_alphanumeric() && character != '_') {
        if word.is_empty() || CAST_WORDS.contains(&word) {
            continue;
        }
        let is_number = word.starts_with(|character: char| character.is_ascii_digit());
        if is_number {
            words.push(word.trim_end_matches(['u', 'l']));
        } else {
            words.push(word);
        }
    }
    words.join(" ")
}
