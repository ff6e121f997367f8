//! Users' definition files: rocprofiler-sdk's YAML of 2024, 2025 and 2026, and the older XML.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The largest definition file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;
/// The YAML parser takes quadratic time over nested brackets, before it can refuse them.
const MAX_OPEN_BRACKETS: usize = 256;
const MAX_BASES: usize = 16;

/// What a name stands for on some chips.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Variant {
    pub(crate) architectures: Vec<String>,
    pub(crate) expression: Option<String>,
    pub(crate) block: Option<String>,
    pub(crate) event: Option<String>,
    /// In XML, a counter outside `reduce` stands for the whole GPU.
    #[serde(skip)]
    pub(crate) dialect: Dialect,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Definition {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) description: Option<String>,
    #[serde(rename = "definitions")]
    pub(crate) variants: Vec<Variant>,
}

impl Definition {
    pub(crate) fn variant_for(&self, architecture: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| {
            variant
                .architectures
                .iter()
                .any(|chip| chip.eq_ignore_ascii_case(architecture))
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Dialect {
    #[default]
    Yaml,
    Xml,
}

/// The oldest firmware that the file's authors trust.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct FirmwareRestriction {
    pub(crate) firmware_type: String,
    pub(crate) min_version: f64,
    #[serde(default)]
    pub(crate) reason: String,
    #[serde(default)]
    pub(crate) affected_architectures: Vec<String>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Content {
    pub(crate) counters: Vec<Definition>,
    #[serde(default)]
    pub(crate) firmware_restrictions: Vec<FirmwareRestriction>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "rocprofiler-sdk")]
    content: Content,
}

#[derive(Deserialize)]
struct Mapped {
    architectures: BTreeMap<String, Variant>,
    description: Option<String>,
}

fn yaml(text: &str) -> Result<Content, String> {
    let mut open = 0usize;
    for (number, line) in (1..).zip(text.lines()) {
        for byte in line.bytes() {
            open = (open + usize::from(b"[{".contains(&byte)))
                .saturating_sub(b"]}".contains(&byte).into());
            if open > MAX_OPEN_BRACKETS {
                return Err(format!(
                    "line {number}: brackets nest at most {MAX_OPEN_BRACKETS} deep"
                ));
            }
        }
    }
    if text.contains("rocprofiler-sdk:") || text.contains("\"rocprofiler-sdk\"") {
        return serde_norway::from_str(text)
            .map(|Listed { content }| content)
            .map_err(|error| error.to_string());
    }
    let map: BTreeMap<String, Mapped> =
        serde_norway::from_str(text).map_err(|error| error.to_string())?;
    let definition = |(
        name,
        Mapped {
            architectures,
            description,
        },
    )| {
        let variant = |(chips, variant): (String, Variant)| Variant {
            architectures: chips.split('/').map(|chip| chip.trim().into()).collect(),
            ..variant
        };
        Definition {
            name,
            description,
            variants: architectures.into_iter().map(variant).collect(),
        }
    };
    Ok(Content {
        counters: map.into_iter().map(definition).collect(),
        ..Content::default()
    })
}

/// Reads `key="value" key=value` up to a `>`. It is not XML, whose values are always quoted.
fn attributes(mut text: &str) -> Option<(BTreeMap<&str, &str>, &str)> {
    let mut found = BTreeMap::new();
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix('>').or(text.strip_prefix("/>")) {
            return Some((found, rest));
        }
        let (key, rest) = text
            .split_once('=')
            .filter(|(key, _)| !key.contains(['<', '>']))?;
        let (value, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => {
                // A bare value may hold blanks, so it runs to the next key or the end of the tag.
                let stop = rest.find(['=', '>'])?;
                let before = rest[..stop].trim_end_matches(['/', ' ']);
                let end = if rest[stop..].starts_with('>') {
                    before.len()
                } else {
                    before.rfind(char::is_whitespace)?
                };
                rest.split_at(end)
            }
        };
        found.insert(key.trim(), value.trim());
        text = rest;
    }
}

fn xml(whole: &str) -> Result<Content, String> {
    let lines: Vec<&str> = whole
        .lines()
        .map(|line| {
            if line.trim_start().starts_with('#') {
                ""
            } else {
                line
            }
        })
        .collect();
    let whole = lines.join("\n");
    let (mut rest, mut section, mut bases, mut found) =
        (whole.as_str(), "", BTreeMap::new(), Vec::new());
    while let Some((_, tag)) = rest.split_once('<') {
        let line = || whole[..whole.len() - tag.len()].matches('\n').count() + 1;
        let (name, after) = tag.split_at(
            tag.find(|c: char| c.is_whitespace() || c == '>')
                .unwrap_or(tag.len()),
        );
        if name.starts_with(['/', '!', '?']) {
            rest = tag
                .split_once(if name.starts_with("!--") { "-->" } else { ">" })
                .map_or("", |(_, rest)| rest);
            continue;
        }
        let (keys, after) = attributes(after)
            .ok_or_else(|| format!("line {}: write <{name} key=\"value\">", line()))?;
        let get = |key| keys.get(key).map(|value| value.to_string());
        if name == "metric" {
            let variant = Variant {
                expression: get("expr"),
                block: get("block"),
                event: get("event"),
                dialect: Dialect::Xml,
                ..Variant::default()
            };
            let name =
                get("name").ok_or_else(|| format!("line {}: the metric has no name", line()))?;
            found.push((section, name, get("descr"), variant));
        } else {
            section = name;
            let base: &mut Option<&str> = bases.entry(name).or_default();
            *base = keys
                .get("base")
                .copied()
                .filter(|&base| base != name)
                .or(*base);
        }
        rest = after;
    }
    // Each chip gets the definitions of its bases, and its own last, so that they win.
    let mut heirs: BTreeMap<&str, Vec<(usize, &str)>> = BTreeMap::new();
    for &chip in bases.keys() {
        let ancestors =
            std::iter::successors(Some(chip), |chip| bases.get(chip).copied().flatten());
        ancestors
            .take(MAX_BASES)
            .enumerate()
            .for_each(|(distance, base)| heirs.entry(base).or_default().push((distance, chip)));
    }
    let mut content = Content::default();
    for distance in (0..MAX_BASES).rev() {
        for (section, name, description, variant) in &found {
            let chips = heirs
                .get(section)
                .into_iter()
                .flatten()
                .filter(|(far, _)| *far == distance);
            let architectures: Vec<String> =
                chips.take(64).map(|(_, chip)| chip.to_string()).collect();
            if !architectures.is_empty() {
                let variants = vec![Variant {
                    architectures,
                    ..variant.clone()
                }];
                content.counters.push(Definition {
                    name: name.clone(),
                    description: description.clone(),
                    variants,
                });
            }
        }
    }
    Ok(content)
}

/// Reads a file of any of the shapes.
pub(crate) fn parse(text: &str) -> Result<Content, String> {
    let first = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    let content = match first {
        Some(line) if line.starts_with('<') => xml(text)?,
        Some(_) => yaml(text)?,
        None => Content::default(),
    };
    if content.counters.is_empty() {
        Err("it defines nothing".into())
    } else {
        Ok(content)
    }
}
