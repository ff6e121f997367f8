//! The table that names the markers of a code object, which is its ELF section `.sqtt_funcmap`.
//!
//! The section is text, with one row on each line. These kinds of row are used:
//!
//! | Row | Meaning |
//! |---|---|
//! | `F:id:name[@place]` | A function |
//! | `U:id:name` | A scope of the user's |
//! | `P:id:name[@place]` | A point |
//! | `R:id:extra_payload_count=N` | The next N values of the wave are the marker's data |
//! | `M:shader_clock_bits=N;…` | The top N bits of each value are a clock sample |

use std::collections::BTreeMap;

/// The name of the section.
pub(super) const SECTION: &str = ".sqtt_funcmap";
/// A value has 32 bits. The lowest two say whether it enters or leaves a scope, and an id needs
/// one.
const MAX_CLOCK_BITS: u32 = 29;

/// The kind of thing that a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// A function or a scope, which is entered and left.
    Scope,
    /// One moment.
    Point,
}

/// The markers of one code object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MarkerNames {
    /// The kind and the name of each marker, by its id.
    pub names: BTreeMap<u32, (MarkerKind, String)>,
    /// The number of values after a marker that are its data, by its id.
    pub payloads: BTreeMap<u32, u32>,
    /// The number of a value's top bits that are a clock sample.
    pub clock_bits: u32,
}

impl MarkerNames {
    pub(super) fn parse(section: &[u8]) -> Self {
        let mut names = Self::default();
        for row in String::from_utf8_lossy(section).split(['\n', '\0']) {
            names.add_row(row.trim());
        }
        names
    }

    /// Names a marker. `kind` is the letter of its row, or a word that starts with that letter.
    pub(super) fn add(&mut self, id: u32, kind: &str, name: &str) {
        let kind = if kind.starts_with(['P', 'p']) {
            MarkerKind::Point
        } else {
            MarkerKind::Scope
        };
        self.names.insert(id, (kind, name.into()));
    }

    /// Adds a row of the section, unless it is malformed or of a kind that is not used.
    fn add_row(&mut self, row: &str) {
        let Some((kind, fields)) = row.split_once(':') else {
            return;
        };
        if kind == "M" {
            if let Some(bits) = setting(fields, "shader_clock_bits=") {
                self.clock_bits = bits.min(MAX_CLOCK_BITS);
            }
            return;
        }
        let Some((id, rest)) = fields.split_once(':') else {
            return;
        };
        let Ok(id) = id.parse() else {
            return;
        };
        match kind {
            "F" | "P" => {
                let (name, _place) = rest.split_once('@').unwrap_or((rest, ""));
                self.add(id, kind, name);
            }
            "U" => self.add(id, kind, rest),
            "R" => {
                if let Some(count) = setting(rest, "extra_payload_count=") {
                    self.payloads.insert(id, count);
                }
            }
            _ => {}
        }
    }
}

/// Returns the number after `prefix` in a list such as `a=1;b=2`.
fn setting(settings: &str, prefix: &str) -> Option<u32> {
    let mut settings = settings.split(';');
    settings.find_map(|setting| setting.strip_prefix(prefix)?.parse().ok())
}
