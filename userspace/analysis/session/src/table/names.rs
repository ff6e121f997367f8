//! Shortens the names in one column so that they fit, and can still be told apart.
//!
//! The names of templates and of generated kernels are long, and differ far from their start. So a
//! name that is too long keeps its start, and each word at which it parts from another name:
//!
//! ```text
//! elementwise_kernel<128, 4, BinaryFunctor<float, float, float, MulFunctor<float>>>
//! elementwise_kernel<128, 4, BinaryFunctor<float, float, float, DivFunctor<float>>>
//!
//! elementwise_kernel…MulFunctor<float>>>
//! elementwise_kernel…DivFunctor<float>>>
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_code::name;
use gpmu_text::escape_control;
use unicode_width::UnicodeWidthChar;

const ELLIPSIS: char = '…';
/// A gap of at most this many characters between two words that are kept is kept too.
const BRIDGED_GAP: usize = 3;

/// Returns each kernel's name without what tells a reader nothing, in at most `width` columns.
/// Different kernels get different names.
pub fn kernel_labels(names: &[&str], width: usize) -> Vec<String> {
    relabel(names, |distinct| {
        let mut texts: Vec<String> = distinct.iter().map(|name| name::brief(name)).collect();
        // Overloads, and functions of one name in two namespaces, need their whole signatures.
        let repeated = repeated(&texts);
        for (text, name) in texts.iter_mut().zip(distinct) {
            if repeated.contains(text) {
                *text = name::demangle(name);
            }
        }
        shorten_all(&texts, width)
    })
}

/// Returns each name in at most `width` columns. Different names stay different.
pub fn labels(names: &[&str], width: usize) -> Vec<String> {
    relabel(names, |distinct| shorten_all(distinct, width))
}

/// Gives `label_all` each name once, and returns its label for every one of `names`.
fn relabel(names: &[&str], label_all: impl Fn(&[&str]) -> Vec<String>) -> Vec<String> {
    let distinct = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
    let label_of: BTreeMap<&str, String> =
        distinct.iter().copied().zip(label_all(&distinct)).collect();
    names.iter().map(|name| label_of[name].clone()).collect()
}

fn repeated(texts: &[String]) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    let repeats = texts.iter().filter(|text| !seen.insert(*text));
    repeats.cloned().collect()
}

fn columns_of(characters: &[char]) -> usize {
    let widths = characters.iter().filter_map(|character| character.width());
    widths.sum()
}

/// A name that is being shortened.
struct Name {
    characters: Vec<char>,
    words: Vec<Range<usize>>,
    /// The indices of the words at which it parts from other names.
    telling: Vec<usize>,
}

impl Name {
    fn new(text: &str) -> Self {
        let characters: Vec<char> = escape_control(text).chars().collect();
        // A name without templates is one long identifier, whose words have underscores between
        // them.
        let has_templates = characters.contains(&'<');
        let is_in_word =
            |character: &char| character.is_alphanumeric() || (*character == '_' && has_templates);
        let mut words = Vec::new();
        let mut start = 0;
        for run in characters.chunk_by(|a, b| is_in_word(a) == is_in_word(b)) {
            if is_in_word(&run[0]) {
                words.push(start..start + run.len());
            }
            start += run.len();
        }
        Self {
            characters,
            words,
            telling: Vec::new(),
        }
    }

    fn word(&self, index: usize) -> Option<&[char]> {
        Some(&self.characters[self.words.get(index)?.clone()])
    }

    /// The stretches of the name that have to be shown: its start, and its telling words.
    fn needed_parts(&self) -> Vec<Range<usize>> {
        let first_word_end = self.words.first().map_or(0, |word| word.end);
        let mut parts = Vec::new();
        let mut current = 0..first_word_end;
        for word in self
            .telling
            .iter()
            .filter_map(|&index| self.words.get(index))
        {
            if word.start > current.end + BRIDGED_GAP {
                parts.push(current);
                current = word.clone();
            }
            current.end = word.end;
        }
        parts.push(current);
        parts
    }

    fn shorten(&self, width: usize) -> String {
        let characters = &self.characters;
        if columns_of(characters) <= width {
            return characters.iter().collect();
        }
        let mut parts = self.needed_parts();
        // Each part is followed by an ellipsis, unless it reaches the end of the name.
        let needed = |parts: &[Range<usize>]| -> usize {
            let with_ellipsis = |part: &Range<usize>| {
                columns_of(&characters[part.clone()]) + usize::from(part.end < characters.len())
            };
            parts.iter().map(with_ellipsis).sum()
        };
        // Where there are more parts than columns for them, the later ones tell most.
        let most_parts = (width / 4).max(1);
        if parts.len() > most_parts {
            parts.drain(1..=parts.len() - most_parts);
        }
        for part in &mut parts {
            part.end = part.end.min(part.start + width);
        }
        while needed(&parts) > width {
            match parts.iter_mut().rev().max_by_key(|part| part.len()) {
                Some(longest) if longest.end > longest.start => longest.end -= 1,
                _ => break,
            }
        }
        // What room is left goes to the text after each part, from the last part to the first.
        for index in (0..parts.len()).rev() {
            let limit = parts
                .get(index + 1)
                .map_or(characters.len(), |next| next.start - 1);
            while parts[index].end < limit {
                parts[index].end += 1;
                if needed(&parts) > width {
                    parts[index].end -= 1;
                    break;
                }
            }
        }

        let mut label = String::new();
        for part in parts {
            label.extend(&characters[part.clone()]);
            if part.end < characters.len() {
                label.push(ELLIPSIS);
            }
        }
        label
    }
}

/// Finds the telling words of all names. A group of names that agree so far is divided by its next
/// word, and that word is telling for each of them if there are several different ones.
fn find_telling_words(names: &mut [Name]) {
    let mut groups = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((members, position)) = groups.pop() {
        let mut by_word: BTreeMap<Option<&[char]>, Vec<usize>> = BTreeMap::new();
        for &member in &members {
            let word = names[member].word(position);
            by_word.entry(word).or_default().push(member);
        }
        let is_telling = by_word.len() > 1;
        for (word, agreeing) in by_word {
            if word.is_some() && agreeing.len() > 1 {
                groups.push((agreeing, position + 1));
            }
        }
        if is_telling {
            for member in members {
                names[member].telling.push(position);
            }
        }
    }
}

fn shorten_all(texts: &[impl AsRef<str>], width: usize) -> Vec<String> {
    let mut names: Vec<Name> = texts.iter().map(|text| Name::new(text.as_ref())).collect();
    if names
        .iter()
        .any(|name| columns_of(&name.characters) > width)
    {
        find_telling_words(&mut names);
    }
    let mut labels: Vec<String> = names.iter().map(|name| name.shorten(width)).collect();

    // Names whose telling words had no room are numbered.
    let repeated = repeated(&labels);
    let mut number = 0;
    for (label, name) in labels.iter_mut().zip(&names) {
        if repeated.contains(label) {
            number += 1;
            let suffix = format!(" #{number}");
            *label = name.shorten(width.saturating_sub(suffix.len())) + &suffix;
        }
    }
    labels
}

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::*;

    #[test]
    fn a_template_keeps_the_arguments_that_differ() {
        let names = [
            "void mul_mat_q<(ggml_type)12, 64, 8, false>(char const*, int const*, float*, int)",
            "void mul_mat_q<(ggml_type)14, 64, 8, false>(char const*, int const*, float*, int)",
            "void mul_mat_q<(ggml_type)14, 64, 8, true>(char const*, int const*, float*, int)",
        ];
        let labels = kernel_labels(&names, 22);
        assert_eq!(labels[0], "mul_mat_q…12, 64, 8, …");
        assert!(
            labels[1].contains("14") && labels[1].contains("false"),
            "{labels:?}"
        );
        assert!(
            labels[2].contains("14") && labels[2].contains("true"),
            "{labels:?}"
        );
        assert_eq!(
            kernel_labels(&names, 60)[2],
            "mul_mat_q<(ggml_type)14, 64, 8, true>"
        );
    }

    #[test]
    fn a_generated_gemm_keeps_its_tile() {
        let name =
            |tile| format!("Cijk_Ailk_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_{tile}_MI16x16x1_SN");
        let names = [name("MT64x32x128"), name("MT256x256x64")];
        let labels = kernel_labels(&[&names[0], &names[1]], 24);
        assert_eq!(
            labels,
            ["Cijk…MT64x32x128_MI16x1…", "Cijk…MT256x256x64_MI16x…"]
        );
    }

    #[test]
    fn overloads_keep_their_parameters() {
        let labels = kernel_labels(&["scale(float*)", "scale(double*)", "a::copy(int)"], 30);
        assert_eq!(labels, ["scale(float*)", "scale(double*)", "copy"]);
    }

    #[test]
    fn any_names_fit_and_stay_apart() {
        const PIECES: [&str; 9] = [
            "a", "kernel_", "<", ">", "::", "(int)", "行", "\n", "Functor9",
        ];
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..300 {
            let mut names = BTreeSet::new();
            for _ in 0..12 {
                let pieces = (0..random.usize(..30)).map(|_| PIECES[random.usize(..PIECES.len())]);
                names.insert(pieces.collect::<String>());
            }
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            let width = random.usize(8..40);
            let labels = kernel_labels(&names, width);
            assert!(
                labels.iter().all(|label| label.width() <= width),
                "{labels:?}"
            );
            assert_eq!(repeated(&labels), BTreeSet::new(), "{names:?}");
        }
    }
}
