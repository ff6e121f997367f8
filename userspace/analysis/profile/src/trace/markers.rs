//! The table that names a code object's markers: its section `.sqtt_funcmap`.

use std::collections::BTreeMap;

/// What a marker stands for.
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
    /// Their names, by id.
    pub names: BTreeMap<u32, (MarkerKind, String)>,
    /// How many values after a marker are its data.
    pub payloads: BTreeMap<u32, u32>,
    /// How many of a value's top bits are a clock sample.
    pub clock_bits: u32,
}

impl MarkerNames {
    pub(super) fn add(&mut self, id: u32, kind: &str, name: &str) {
        let is_point = kind.to_ascii_lowercase().starts_with('p');
        self.names.insert(
            id,
            (
                if is_point {
                    MarkerKind::Point
                } else {
                    MarkerKind::Scope
                },
                name.into(),
            ),
        );
    }

    fn add_row(&mut self, row: &str) -> Option<()> {
        let setting = |text: &str, name| {
            text.split(';')
                .find_map(|pair| pair.strip_prefix(name)?.parse::<u32>().ok())
        };
        let (kind, rest) = row.split_once(':')?;
        if kind == "M" {
            self.clock_bits = setting(rest, "shader_clock_bits=")?.min(29);
        }
        let (id, rest) = rest
            .split_once(':')
            .and_then(|(id, rest)| Some((id.parse().ok()?, rest)))?;
        match kind {
            "F" | "P" => self.add(id, kind, rest.split('@').next()?),
            "U" => self.add(id, kind, rest),
            "R" => drop(
                self.payloads
                    .insert(id, setting(rest, "extra_payload_count=")?),
            ),
            _ => {}
        }
        Some(())
    }

    pub(super) fn parse(section: &[u8]) -> Self {
        let mut names = Self::default();
        for row in String::from_utf8_lossy(section).split(['\n', '\0']) {
            names.add_row(row.trim());
        }
        names
    }
}
