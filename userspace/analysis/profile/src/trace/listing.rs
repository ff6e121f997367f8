//! Instructions as text, with rocprofv3's figures: `code.json` in each layout, and the statistics in CSV.

use std::collections::BTreeMap;

use gpmu_sqtt::Pc;
use serde::Deserialize;
use serde_json::Value;

use super::{Cost, MarkerNames, Samples};
use crate::input::Entry;

/// Why PC sampling found that a wave did not issue.
pub const STALL_REASONS: [&str; 10] = [
    "none",
    "fetch",
    "alu_dependency",
    "waitcnt",
    "internal",
    "barrier",
    "arbitration",
    "pipe",
    "other",
    "sleep",
];

/// An instruction, or a symbol if its text starts with `;`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub(crate) text: String,
    /// `file:line`, joined by ` -> ` if inlined. A symbol has its demangled name here.
    pub(crate) source: String,
    pub(crate) size: Option<u8>,
    pub(crate) cost: Cost,
    pub(crate) samples: Option<Samples>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) rows: BTreeMap<Pc, Row>,
    /// Each one's name as written, and as shown.
    pub(crate) symbols: BTreeMap<Pc, (String, String)>,
    /// The address of each line number that the wave files use.
    pub(crate) numbered: BTreeMap<u64, Pc>,
    pub(crate) has_stalls: bool,
    pub(crate) marker_names: BTreeMap<u64, MarkerNames>,
}

impl Listing {
    pub(crate) fn add(&mut self, pc: Pc, row: Row) {
        match row.text.trim_start().strip_prefix(';').map(str::trim) {
            Some(symbol) => {
                let shown = if row.source.is_empty() {
                    gpmu_code::name::demangle(symbol)
                } else {
                    row.source.clone()
                };
                self.symbols.insert(pc, (symbol.into(), shown));
            }
            None => drop(self.rows.insert(pc, row)),
        }
    }
}

#[derive(Deserialize)]
struct CodeFile {
    code: Option<Vec<Vec<Value>>>,
    #[serde(default)]
    sqtt_funcmap: Vec<Vec<Value>>,
}

fn number(row: &[Value], column: usize) -> u64 {
    row.get(column).and_then(Value::as_u64).unwrap_or(0)
}

fn text(row: &[Value], column: usize) -> &str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

fn from_json(entry: &Entry) -> Result<Listing, String> {
    let (file, mut listing): (CodeFile, _) = (entry.json()?, Listing::default());
    for (index, row) in (0..).zip(file.code.iter().flatten()) {
        let get = |column| number(row, column);
        // rocprofv2 gives no addresses, so its rows get the ones that they would have at four bytes each.
        let (has_address, line) = (row.len() >= 8, if row.len() >= 8 { get(2) } else { index });
        let pc = if has_address {
            Pc {
                object: get(4),
                vaddr: get(5),
            }
        } else {
            Pc {
                object: 0,
                vaddr: 4 * (index + 1),
            }
        };
        let cost = if has_address {
            Cost {
                hits: get(6),
                latency: get(7),
                stall: get(8),
                idle: get(9),
            }
        } else {
            Cost::default()
        };
        let reasons = row
            .get(12)
            .and_then(Value::as_array)
            .map(|counts| std::array::from_fn(|reason| number(counts, reason)));
        let samples = reasons.map(|reasons| Samples {
            issued: get(10),
            stalled: get(11),
            reasons,
        });
        let cost = samples.map_or(cost, |samples| Cost {
            hits: cost
                .hits
                .max(samples.issued.saturating_add(samples.stalled)),
            ..cost
        });
        listing.has_stalls = row.len() >= 10;
        listing.numbered.insert(line, pc);
        listing.add(
            pc,
            Row {
                text: text(row, 0).trim().into(),
                source: text(row, 3).into(),
                size: None,
                cost,
                samples,
            },
        );
    }
    for row in &file.sqtt_funcmap {
        listing.marker_names.entry(number(row, 0)).or_default().add(
            number(row, 1) as u32,
            text(row, 2),
            text(row, 3),
        );
    }
    Ok(listing)
}

/// The first of these files that has instructions.
pub(super) fn first_of(files: &[Entry], problems: &mut Vec<String>) -> Listing {
    let read = |entry: &Entry| {
        let mut faults = Vec::new();
        let listing = if entry.start().starts_with(b"{") {
            from_json(entry)
        } else {
            crate::import::csv::listing(entry, &mut faults)
        };
        problems.extend(faults.into_iter().take(5));
        listing
            .map_err(|why| problems.push(format!("{}: {why}", entry.shown.display())))
            .ok()
    };
    files
        .iter()
        .filter_map(read)
        .find(|listing| !listing.rows.is_empty())
        .unwrap_or_default()
}
