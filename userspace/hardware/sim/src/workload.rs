//! The description of work for a simulated GPU.

use serde::{Deserialize, Serialize};

/// What limits a workload's speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The workload uses a bit of everything.
    #[default]
    Balanced,
    /// The vector and matrix units are the limit.
    Compute,
    /// Memory bandwidth is the limit.
    Memory,
    /// LDS bank conflicts are the limit.
    Lds,
    /// There is no real work. Every event of every instance rises by a number whose digits spell
    /// the instance's position, so that a test can tell which instance was read.
    Fingerprint,
}

impl Kind {
    /// Every kind, under its name on the command line.
    pub const ALL: [(&str, Kind); 5] = [
        ("balanced", Kind::Balanced),
        ("compute", Kind::Compute),
        ("memory", Kind::Memory),
        ("lds", Kind::Lds),
        ("fingerprint", Kind::Fingerprint),
    ];
}

/// Work for a simulated GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// How many waves the workload launches.
    pub waves: u64,
    /// The share of the waves that each present shader engine gets. The list repeats if there are
    /// more engines, and an empty list gives every engine the same share.
    pub weights: Vec<u32>,
    /// How long the workload takes.
    pub duration_ns: u64,
    /// What limits the workload's speed.
    pub kind: Kind,
}

impl Workload {
    /// The longest that a workload may take, which is an hour.
    pub const MAX_DURATION_NS: u64 = 3_600_000_000_000;
    /// The most waves that a workload may have.
    pub const MAX_WAVES: u64 = 1 << 50;

    /// Returns a balanced workload that is spread evenly over the shader engines.
    pub fn even(waves: u64, duration_ns: u64) -> Self {
        Self {
            waves,
            weights: Vec::new(),
            duration_ns,
            kind: Kind::Balanced,
        }
    }
}
