//! What an instruction cost: cycles in a thread trace, and samples in PC sampling.

use std::ops::AddAssign;

use gpmu_sqtt::Event;

/// The names of the reasons that PC sampling gives for a wave that did not issue.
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

/// The cycles that an instruction cost, summed over its executions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// The number of executions.
    pub hits: u64,
    /// The sum of their durations, which include their stalls.
    pub latency: u64,
    /// The cycles in which the instruction could not issue.
    pub stall: u64,
    /// The sum of the gaps between the end of all earlier instructions and the start of this one.
    pub idle: u64,
}

impl Cost {
    /// Returns the cost of one event of a wave.
    ///
    /// `reached` is the latest end of the wave's earlier events, and is moved past this one. A trap
    /// or a context switch is no instruction, so it costs nothing, nor does the gap before it.
    #[inline(always)]
    pub fn of(event: Event, reached: &mut u64) -> Self {
        let idle = event.time().saturating_sub(*reached);
        *reached = event.end().max(*reached);
        if !event.is_instruction() {
            return Self::default();
        }
        Self {
            hits: 1,
            latency: event.duration().into(),
            stall: event.stall().into(),
            idle,
        }
    }
}

/// The sums wrap, so that a damaged trace cannot cause a panic.
impl AddAssign for Cost {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.hits = self.hits.wrapping_add(other.hits);
        self.latency = self.latency.wrapping_add(other.latency);
        self.stall = self.stall.wrapping_add(other.stall);
        self.idle = self.idle.wrapping_add(other.idle);
    }
}

/// What PC sampling found at one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    /// The samples in which the wave issued the instruction.
    pub issued: u64,
    /// The samples in which the wave was stalled.
    pub stalled: u64,
    /// The stalled samples, divided among the [`STALL_REASONS`].
    pub reasons: [u64; STALL_REASONS.len()],
}
