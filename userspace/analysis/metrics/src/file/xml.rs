//! The older definition files of AMD's profilers.
//!
//! They look like XML, but an XML parser cannot read them: values need no quotes, and a line that
//! starts with `#` is a comment. Each chip or family has a section, which can inherit from a base.
//!
//! ```text
//! <gfx11>
//!   <metric name="SQ_WAVES" block=SQ event=4 descr="Waves launched"></metric>
//! </gfx11>
//! <gfx1100 base="gfx11">
//!   <metric name="WAVES" expr=reduce(SQ_WAVES, sum)></metric>
//! </gfx1100>
//! ```

use std::collections::BTreeMap;

use super::content::{Content, Dialect, FileDefinition, FileError, Variant};

/// The longest chain from a section through its bases that is followed. It also ends a cycle.
const MAX_INHERITANCE_DEPTH: usize = 16;
/// The most sections that inherit a metric at one distance. It bounds the size of the result.
const MAX_HEIRS: usize = 64;

type Attributes<'a> = BTreeMap<&'a str, &'a str>;

/// Splits the text after an `=` into the value and what follows it.
fn split_value(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.trim_start().strip_prefix('"') {
        return quoted.split_once('"');
    }
    // A bare value may hold blanks, so it runs to the next key or to the end of the tag.
    let stop = text.find(['=', '>'])?;
    let before_stop = text[..stop].trim_end_matches(['/', ' ']);
    let length = if text[stop..].starts_with('>') {
        before_stop.len()
    } else {
        before_stop.rfind(char::is_whitespace)?
    };
    Some(text.split_at(length))
}

/// Reads `key="value" key=value` up to the end of the tag. Returns the text after that as well.
fn parse_attributes(mut text: &str) -> Option<(Attributes<'_>, &str)> {
    let mut attributes = Attributes::new();
    loop {
        text = text.trim_start();
        if let Some(after_tag) = text.strip_prefix('>').or(text.strip_prefix("/>")) {
            return Some((attributes, after_tag));
        }
        let (key, after_key) = text.split_once('=')?;
        if key.contains(['<', '>']) {
            return None;
        }
        let (value, after_value) = split_value(after_key)?;
        attributes.insert(key.trim(), value.trim());
        text = after_value;
    }
}

/// A `metric` tag.
struct MetricTag<'a> {
    /// The name of the section that the tag is in.
    section: &'a str,
    name: &'a str,
    attributes: Attributes<'a>,
}

impl MetricTag<'_> {
    fn definition(&self, architectures: Vec<String>) -> FileDefinition {
        let attribute = |key| self.attributes.get(key).map(|value| value.to_string());
        FileDefinition {
            name: self.name.into(),
            description: attribute("descr"),
            variants: vec![Variant {
                architectures,
                expression: attribute("expr"),
                block: attribute("block"),
                event: attribute("event"),
                dialect: Dialect::Xml,
            }],
        }
    }
}

/// The tags of a file.
#[derive(Default)]
struct Document<'a> {
    /// The name of each section, with that of its base.
    bases: BTreeMap<&'a str, Option<&'a str>>,
    metrics: Vec<MetricTag<'a>>,
}

impl<'a> Document<'a> {
    fn parse(text: &'a str) -> Result<Self, FileError> {
        let mut document = Self::default();
        let mut section = "";
        let mut rest = text;
        while let Some((_, tag)) = rest.split_once('<') {
            // Closing tags, comments and declarations say nothing.
            if tag.starts_with(['/', '!', '?']) {
                let end = if tag.starts_with("!--") { "-->" } else { ">" };
                rest = tag.split_once(end).map_or("", |(_, after_tag)| after_tag);
                continue;
            }
            let line = || text[..text.len() - tag.len()].matches('\n').count() + 1;
            let name_length = tag.find(|c: char| c.is_whitespace() || c == '>');
            let (tag_name, after_name) = tag.split_at(name_length.unwrap_or(tag.len()));
            let Some((attributes, after_tag)) = parse_attributes(after_name) else {
                return Err(FileError::BadTag {
                    line: line(),
                    tag: tag_name.into(),
                });
            };
            if tag_name == "metric" {
                let Some(&name) = attributes.get("name") else {
                    return Err(FileError::MetricWithoutName { line: line() });
                };
                document.metrics.push(MetricTag {
                    section,
                    name,
                    attributes,
                });
            } else {
                section = tag_name;
                document.add_section(section, attributes.get("base").copied());
            }
            rest = after_tag;
        }
        Ok(document)
    }

    /// A section can be opened several times. It keeps the last base that is given.
    fn add_section(&mut self, name: &'a str, base: Option<&'a str>) {
        let known_base = self.bases.entry(name).or_default();
        if base.is_some_and(|base| base != name) {
            *known_base = base;
        }
    }

    /// For each section, those that reach it by following `base` exactly `distance` times.
    fn heirs_at(&self, distance: usize) -> BTreeMap<&'a str, Vec<String>> {
        let base_of = |section: &&str| self.bases.get(section).copied().flatten();
        let mut all_heirs: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for &section in self.bases.keys() {
            let mut lineage = std::iter::successors(Some(section), base_of);
            if let Some(ancestor) = lineage.nth(distance) {
                let heirs = all_heirs.entry(ancestor).or_default();
                if heirs.len() < MAX_HEIRS {
                    heirs.push(section.into());
                }
            }
        }
        all_heirs
    }

    /// Gives each section the metrics of its bases, the farthest first and its own last, because a
    /// later definition wins.
    fn definitions(&self) -> Vec<FileDefinition> {
        let mut definitions = Vec::new();
        for distance in (0..MAX_INHERITANCE_DEPTH).rev() {
            let all_heirs = self.heirs_at(distance);
            for metric in &self.metrics {
                if let Some(heirs) = all_heirs.get(metric.section) {
                    definitions.push(metric.definition(heirs.clone()));
                }
            }
        }
        definitions
    }
}

/// Empties the lines that start with `#`. The other lines keep their numbers.
fn blank_comments(text: &str) -> String {
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    let lines: Vec<&str> = text
        .lines()
        .map(|line| if is_comment(line) { "" } else { line })
        .collect();
    lines.join("\n")
}

pub(super) fn parse(text: &str) -> Result<Content, FileError> {
    let text = blank_comments(text);
    Ok(Content {
        counters: Document::parse(&text)?.definitions(),
        firmware_restrictions: Vec::new(),
    })
}
