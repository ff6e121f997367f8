//! The cost of an instruction, or of a group of instructions.

use std::iter::Sum;

use serde::Serialize;

/// The hits and cycles of an instruction. The cycles are a sum, a mean or a maximum over its
/// executions, and are missing where the input does not have them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct InstructionStats {
    /// The number of executions, or the number of samples in a capture of PC sampling.
    pub hits: u64,
    /// The cycles of the stall, and then of the time to issue (gfx9) or to execute.
    pub latency: Option<f64>,
    /// The cycles from the wave's first attempt at the instruction until it issued.
    pub stall: Option<f64>,
    /// The cycles between the end of the wave's earlier instructions and that first attempt.
    pub idle: Option<f64>,
    /// The cycles of the latency and the idle time in which the SIMD did more valuable work.
    pub hidden: Option<f64>,
}

impl InstructionStats {
    /// The whole cost: the latency and the idle cycles, or for PC sampling the number of samples.
    pub fn weight(&self) -> f64 {
        match self.latency {
            Some(latency) => latency + self.idle.unwrap_or(0.0),
            None => self.hits as f64,
        }
    }

    /// The exposed latency: the weight without the hidden cycles, as far as those are known.
    pub fn exposed(&self) -> f64 {
        (self.weight() - self.hidden.unwrap_or(0.0)).max(0.0)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            hits: self.hits.saturating_add(other.hits),
            latency: add_known(self.latency, other.latency),
            stall: add_known(self.stall, other.stall),
            idle: add_known(self.idle, other.idle),
            hidden: add_known(self.hidden, other.hidden),
        }
    }
}

/// The sum of the values that are known, if either is.
fn add_known(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        _ => a.or(b),
    }
}

impl Sum for InstructionStats {
    fn sum<I: Iterator<Item = Self>>(stats: I) -> Self {
        stats.fold(Self::default(), Self::plus)
    }
}
