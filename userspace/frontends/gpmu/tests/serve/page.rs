//! Parses the page of a scrape.

use std::collections::BTreeMap;

use crate::common::{Server, eventually};

#[derive(Debug)]
pub struct Series {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Series {
    fn parse(line: &str) -> Self {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
        let mut labels = BTreeMap::new();
        while let Some((label, quoted)) = rest.split_once('=') {
            // The escapes of a label's value are also JSON's.
            let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
            let value = strings.next().unwrap().unwrap();
            assert_eq!(labels.insert(label.into(), value), None, "{line}");
            rest = &quoted[strings.byte_offset() + 1..];
        }
        Self {
            name: name.into(),
            labels,
            value: value.parse().unwrap(),
        }
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }
}

pub struct Page(pub Vec<Series>);

impl Page {
    /// Scrapes a server. No series may come twice.
    pub fn of(server: &Server) -> Self {
        let text = server.get("/metrics");
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let all: Vec<Series> = lines.map(Series::parse).collect();
        let mut seen = std::collections::BTreeSet::new();
        for series in &all {
            assert!(seen.insert((&series.name, &series.labels)), "{series:?}");
        }
        Self(all)
    }

    /// Scrapes until a condition holds, and returns that page.
    pub fn when(server: &Server, what: &str, condition: impl Fn(&Self) -> bool) -> Self {
        eventually(what, || Some(Self::of(server)).filter(&condition))
    }

    /// Scrapes until the one series of a family with these labels has this value.
    pub fn when_value(server: &Server, name: &str, labels: &[(&str, &str)], value: f64) -> Self {
        Self::when(
            server,
            &format!("{name}{labels:?} = {value}"),
            |page| matches!(page.select(name, labels)[..], [series] if series.value == value),
        )
    }

    /// Returns the series of a family that have these labels.
    pub fn select(&self, name: &str, labels: &[(&str, &str)]) -> Vec<&Series> {
        let has_labels = |series: &Series| {
            let mut wanted = labels.iter();
            wanted.all(|&(label, value)| series.label(label) == Some(value))
        };
        let all = self.0.iter();
        all.filter(|series| series.name == name && has_labels(series))
            .collect()
    }

    /// Returns the only series of a family that has these labels.
    #[track_caller]
    pub fn one(&self, name: &str, labels: &[(&str, &str)]) -> &Series {
        let found = self.select(name, labels);
        assert_eq!(found.len(), 1, "{name}{labels:?}: {found:?}");
        found[0]
    }

    pub fn values(&self, name: &str) -> Vec<f64> {
        self.select(name, &[])
            .iter()
            .map(|series| series.value)
            .collect()
    }

    /// Returns one label of each series of a family, with `-` where it is missing.
    pub fn labels(&self, name: &str, label: &str) -> Vec<&str> {
        let all = self.select(name, &[]).into_iter();
        all.map(|series| series.label(label).unwrap_or("-"))
            .collect()
    }
}
