//! Sums the samples of PC sampling: how often waves were found at each instruction, and why they
//! stood there.

use std::collections::BTreeMap;

use gpmu_sqtt::Pc;

use crate::trace::{Cost, ListedInstruction, Listing, STALL_REASONS, Samples, UNKNOWN_OBJECT};

/// The end of rocprofv3's name for each of the [`STALL_REASONS`].
const REASON_SUFFIXES: [&str; STALL_REASONS.len()] = [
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
/// The index of `OTHER_WAIT`, which also stands for a reason that is not known.
const OTHER_REASON: usize = 8;
/// Samples do not give the size of an instruction, so each is taken to have the smallest.
const INSTRUCTION_BYTES: u8 = 4;

/// The instruction at which a sample was taken. The CSV has no addresses, so there all instructions
/// with the same text and source count as one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampleSite {
    pub(super) pc: Option<Pc>,
    pub(super) text: String,
    pub(super) source: String,
}

/// What a wave was doing when it was sampled. Only stochastic sampling tells.
pub(super) enum WaveActivity<'a> {
    Unknown,
    Issued,
    /// The wave did not issue, for the reason that rocprofv3 calls by this name.
    Stalled(&'a str),
}

#[derive(Default)]
struct SiteCounts {
    hits: u64,
    samples: Samples,
}

/// The samples of one process.
#[derive(Default)]
pub(super) struct SampleHistogram(BTreeMap<SampleSite, SiteCounts>);

impl SampleHistogram {
    /// Adds `count` samples that are alike.
    pub(super) fn add(&mut self, site: SampleSite, activity: WaveActivity<'_>, count: u64) {
        let counts = self.0.entry(site).or_default();
        counts.hits += count;
        match activity {
            WaveActivity::Unknown => {}
            WaveActivity::Issued => counts.samples.issued += count,
            WaveActivity::Stalled(reason) => {
                counts.samples.stalled += count;
                counts.samples.reasons[reason_index(reason)] += count;
            }
        }
    }

    /// Returns the instructions with their samples, unless there are none.
    pub(super) fn into_listing(self) -> Option<Listing> {
        if self.0.is_empty() {
            return None;
        }
        let mut listing = Listing::default();
        for (position, (mut site, counts)) in (1..).zip(self.0) {
            let made_up_pc = Pc {
                object: UNKNOWN_OBJECT,
                vaddr: position * u64::from(INSTRUCTION_BYTES),
            };
            if site.text.is_empty() {
                site.text = "(not in any code object)".into();
            }
            let instruction = ListedInstruction {
                text: site.text,
                source: site.source,
                size: Some(INSTRUCTION_BYTES),
                cost: Cost {
                    hits: counts.hits,
                    ..Cost::default()
                },
                samples: Some(counts.samples),
            };
            let pc = site.pc.unwrap_or(made_up_pc);
            listing.instructions.insert(pc, instruction);
        }
        Some(listing)
    }
}

fn reason_index(reason: &str) -> usize {
    let reason = reason.to_uppercase();
    let mut suffixes = REASON_SUFFIXES.iter();
    let index = suffixes.position(|suffix| reason.ends_with(suffix));
    index.unwrap_or(OTHER_REASON)
}
