//! PC sampling: how often waves were found at each instruction, and why they stood there.

use std::collections::BTreeMap;

use gpmu_sqtt::Pc;

use crate::trace::listing::{Listing, Row};
use crate::trace::{Samples, UNKNOWN_OBJECT};

/// How rocprofv3 ends the name of each of [`crate::trace::STALL_REASONS`].
const REASONS: [&str; 10] = [
    "NONE",
    "NO_INSTRUCTION_AVAILABLE",
    "ALU_DEPENDENCY",
    "WAITCNT",
    "INTERNAL_INSTRUCTION",
    "BARRIER_WAIT",
    "ARBITER_NOT_WIN",
    "ARBITER_WIN_EX_STALL",
    "OTHER_WAIT",
    "SLEEP_WAIT",
];
/// Stands for a reason that is not known.
const OTHER: usize = 8;
const INSTRUCTION_BYTES: u8 = 4;

/// Where a sample was taken. The CSV has no addresses, so there instructions with the same text and source are one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Site {
    pub(super) pc: Option<Pc>,
    pub(super) text: String,
    pub(super) source: String,
}

/// What a wave was doing. Only stochastic sampling tells.
pub(super) enum State<'a> {
    Unknown,
    Issued,
    /// It did not issue, for the reason with this name.
    Stalled(&'a str),
}

/// The samples of one process.
#[derive(Default)]
pub(super) struct Sampled(BTreeMap<Site, Row>);

impl Sampled {
    pub(super) fn add(&mut self, site: Site, state: State<'_>) {
        let row = self.0.entry(site).or_default();
        row.cost.hits += 1;
        let samples: &mut Samples = row.samples.get_or_insert_default();
        match state {
            State::Unknown => {}
            State::Issued => samples.issued += 1,
            State::Stalled(reason) => {
                let reason = reason.to_uppercase();
                samples.stalled += 1;
                samples.reasons[REASONS
                    .iter()
                    .position(|ending| reason.ends_with(ending))
                    .unwrap_or(OTHER)] += 1;
            }
        }
    }

    /// The instructions with their samples, if there are any.
    pub(super) fn into_listing(self) -> Option<Listing> {
        let mut listing = Listing::default();
        for (place, (site, row)) in (1..).zip(self.0) {
            let pc = site.pc.unwrap_or(Pc {
                object: UNKNOWN_OBJECT,
                vaddr: place * u64::from(INSTRUCTION_BYTES),
            });
            let text = if site.text.is_empty() {
                "(not in any code object)".into()
            } else {
                site.text
            };
            listing.rows.insert(
                pc,
                Row {
                    text,
                    source: site.source,
                    size: Some(INSTRUCTION_BYTES),
                    ..row
                },
            );
        }
        Some(listing).filter(|listing| !listing.rows.is_empty())
    }
}
