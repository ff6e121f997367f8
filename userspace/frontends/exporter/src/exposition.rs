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
use std::fmt::Write;

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The type of a metric family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FamilyType {
    /// A value that may rise and fall.
    Gauge,
    /// A total that only rises, until its source restarts.
    Counter,
}

impl FamilyType {
    fn name(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Counter => "counter",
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
    pub(crate) fn with(&self, name: &str, value: impl ToString) -> Self {
        let separator = if self.text.is_empty() { "" } else { "," };
        let value = escape_label_value(&value.to_string());
        Self {
            text: format!("{}{separator}{name}=\"{value}\"", self.text),
        }
    }
}

fn escape_help(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

fn escape_label_value(text: &str) -> String {
    escape_help(text).replace('"', "\\\"")
}

/// The answer to one scrape. Samples may be added in any order, and come out family by family,
/// as the format demands.
#[derive(Default)]
pub(crate) struct Page {
    /// The lines of each family, by its name.
    families: BTreeMap<String, String>,
}

impl Page {
    /// Adds a sample. The first sample of a family decides its help.
    pub(crate) fn add(&mut self, family: &Family, labels: &Labels, value: f64) {
        let name = &*family.name;
        let lines = self.families.entry(name.into()).or_insert_with(|| {
            let help = escape_help(&family.help);
            let family_type = family.family_type.name();
            format!("# HELP {name} {help}\n# TYPE {name} {family_type}\n")
        });
        // Writing to a string cannot fail.
        let _ = writeln!(lines, "{name}{{{}}} {value}", labels.text);
    }

    /// Returns the text, with the families in order of name.
    pub(crate) fn into_text(self) -> String {
        self.families.into_values().collect()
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
