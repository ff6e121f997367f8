//! The sums of cycles that are kept for each instruction.

use gpmu_profile::trace::Cost;

/// The hits and the cycles of some executions of one instruction.
///
/// The arithmetic wraps, so that a subtraction exactly undoes an addition on any input.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CycleSums {
    pub(super) hits: u64,
    pub(super) latency: u64,
    pub(super) stall: u64,
    pub(super) idle: u64,
    pub(super) hidden: u64,
}

impl CycleSums {
    #[inline]
    pub(super) fn new(cost: Cost, hidden: u64) -> Self {
        Self {
            hits: cost.hits,
            latency: cost.latency,
            stall: cost.stall,
            idle: cost.idle,
            hidden,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        self.hits = self.hits.wrapping_add(other.hits);
        self.latency = self.latency.wrapping_add(other.latency);
        self.stall = self.stall.wrapping_add(other.stall);
        self.idle = self.idle.wrapping_add(other.idle);
        self.hidden = self.hidden.wrapping_add(other.hidden);
    }

    #[inline]
    pub(super) fn subtract(&mut self, other: Self) {
        self.hits = self.hits.wrapping_sub(other.hits);
        self.latency = self.latency.wrapping_sub(other.latency);
        self.stall = self.stall.wrapping_sub(other.stall);
        self.idle = self.idle.wrapping_sub(other.idle);
        self.hidden = self.hidden.wrapping_sub(other.hidden);
    }

    /// Adds the hits, and keeps the larger number of each kind of cycles.
    #[inline]
    pub(super) fn keep_max(&mut self, other: Self) {
        self.hits = self.hits.wrapping_add(other.hits);
        self.latency = self.latency.max(other.latency);
        self.stall = self.stall.max(other.stall);
        self.idle = self.idle.max(other.idle);
        self.hidden = self.hidden.max(other.hidden);
    }
}
