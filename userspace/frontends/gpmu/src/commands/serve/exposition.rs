//! Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

/// Labels, ready to go between braces.
#[derive(Clone, Default)]
pub(super) struct Labels(String);

impl Labels {
    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!(
            "{}{comma}{name}=\"{}\"",
            self.0,
            escape(&value.to_string()).replace('"', "\\\"")
        ))
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

/// Makes any text a part of a metric's name.
pub(super) fn identifier(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// Samples, gathered by family.
#[derive(Default)]
pub(super) struct Page(BTreeMap<String, String>);

impl Page {
    /// Adds a sample. `series` may end in labels of its own.
    pub(super) fn add(&mut self, series: &str, help: &str, labels: &Labels, value: f64) {
        let (name, own) = series.split_once('{').map_or((series, ""), |(name, own)| {
            (name, own.trim_end_matches('}'))
        });
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let family = self
            .0
            .entry(name.into())
            .or_insert_with(|| format!("# HELP {name} {}\n# TYPE {name} {kind}\n", escape(help)));
        let comma = if own.is_empty() { "" } else { "," };
        let _ = writeln!(family, "{name}{{{}{comma}{own}}} {value}", labels.0);
    }

    pub(super) fn finish(self) -> String {
        self.0.into_values().collect()
    }
}
