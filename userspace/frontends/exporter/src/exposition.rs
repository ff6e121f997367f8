//! Writes Prometheus's text format, version 0.0.4:
//!
//! ```text
//! # HELP gpmu_power_watts Power drawn
//! # TYPE gpmu_power_watts gauge
//! gpmu_power_watts{gpu="0"} 45
//! gpmu_power_watts{gpu="1"} 52
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The type of a metric family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FamilyType {
    /// A value that may rise and fall.
    Gauge,
    /// A total that only rises, until its source restarts.
    Counter,
    /// A value whose name has an ending that Prometheus reserves for another type.
    Untyped,
}

impl FamilyType {
    fn name(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Counter => "counter",
            Self::Untyped => "untyped",
        }
    }
}

/// A metric family: the series that share a name, and differ in their labels.
#[derive(Clone, Debug)]
pub(crate) struct Family {
    pub(crate) name: Cow<'static, str>,
    pub(crate) family_type: FamilyType,
    pub(crate) help: Cow<'static, str>,
}

impl Family {
    pub(crate) const fn gauge(name: &'static str, help: &'static str) -> Self {
        Self {
            name: Cow::Borrowed(name),
            family_type: FamilyType::Gauge,
            help: Cow::Borrowed(help),
        }
    }

    pub(crate) const fn counter(name: &'static str, help: &'static str) -> Self {
        Self {
            name: Cow::Borrowed(name),
            family_type: FamilyType::Counter,
            help: Cow::Borrowed(help),
        }
    }
}

/// The labels of a series.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    /// The labels as they stand between the braces. A GPU's are written once for all its series.
    text: String,
}

impl Labels {
    /// Returns these labels, followed by one more.
    pub(crate) fn with(&self, name: &str, value: impl Display) -> Self {
        /// Most labels fit into this much, so that the text is copied only once.
        const ROOM_BYTES: usize = 32;
        let mut text = String::with_capacity(self.text.len() + ROOM_BYTES);
        text.push_str(&self.text);
        let mut labels = Self { text };
        labels.push(name, value);
        labels
    }

    pub(crate) fn push(&mut self, name: &str, value: impl Display) {
        if !self.text.is_empty() {
            self.text.push(',');
        }
        self.text.push_str(name);
        self.text.push_str("=\"");
        // Writing to a string cannot fail.
        let _ = write!(LabelValue(&mut self.text), "{value}");
        self.text.push('"');
    }

    /// Adds a label if it has a value. To Prometheus, an empty label is the same as none.
    pub(crate) fn push_known(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.push(name, value);
        }
    }
}

/// Appends text to a string, with the escapes that the value of a label needs.
struct LabelValue<'a>(&'a mut String);

impl Write for LabelValue<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match character {
                '\\' => self.0.push_str("\\\\"),
                '\n' => self.0.push_str("\\n"),
                '"' => self.0.push_str("\\\""),
                _ => self.0.push(character),
            }
        }
        Ok(())
    }
}

fn escape_help(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

/// The answer to one scrape. Samples may be added in any order, and come out family by family,
/// as the format demands.
#[derive(Default)]
pub(crate) struct Page {
    /// The lines of each family, by its name.
    families: BTreeMap<Cow<'static, str>, String>,
}

impl Page {
    /// Adds a sample. The first sample of a family decides its help.
    pub(crate) fn add(&mut self, family: &Family, labels: &Labels, value: f64) {
        let name = &*family.name;
        let lines = self.families.entry(family.name.clone()).or_insert_with(|| {
            let help = escape_help(&family.help);
            let family_type = family.family_type.name();
            format!("# HELP {name} {help}\n# TYPE {name} {family_type}\n")
        });
        // Writing to a string cannot fail.
        let _ = match labels.text.as_str() {
            "" => writeln!(lines, "{name} {value}"),
            labels => writeln!(lines, "{name}{{{labels}}} {value}"),
        };
    }

    /// Returns the text, with the families in order of name.
    pub(crate) fn into_text(self) -> String {
        let families: Vec<String> = self.families.into_values().collect();
        families.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_grouped_by_family_and_escaped() {
        let power = Family::gauge("power", "Power\nin \\ \"watts\"");
        let energy = Family::counter("energy", "Energy");
        let gpu = Labels::default().with("gpu", 0);

        let mut page = Page::default();
        page.add(&power, &gpu, 1.5);
        page.add(&energy, &gpu, 2.0);
        page.add(&power, &gpu.with("name", "a\"b\\\n"), 3.0);
        let expected = r#"# HELP energy Energy
# TYPE energy counter
energy{gpu="0"} 2
# HELP power Power\nin \\ "watts"
# TYPE power gauge
power{gpu="0"} 1.5
power{gpu="0",name="a\"b\\\n"} 3
"#;
        assert_eq!(page.into_text(), expected);
    }
}
