//! The time that the weights of a profile's findings are shares of.

use gpmu_profile::Profile;

use crate::breakdown::Breakdown;
use crate::summary::ProfileSummary;
use crate::system::Transfers;

/// With fewer dispatches, one pause of the host would decide how idle the GPU looks.
const MIN_DISPATCHES: usize = 10;

#[derive(Clone, Copy)]
pub(crate) struct Whole {
    /// The time, summed over the GPUs.
    pub(crate) ns: f64,
    /// Whether it has the gaps between the kernels, and not only the kernels and the copies.
    pub(super) has_gaps: bool,
    /// Whether no kernel was left out by name, so that its shares are those of the run.
    pub(super) has_all_kernels: bool,
}

impl Whole {
    pub(crate) fn of(
        profile: &Profile,
        summary: &ProfileSummary,
        copies: &[Transfers],
        breakdown: &Breakdown,
    ) -> Self {
        let copy_ns: f64 = copies.iter().map(|copies| copies.total_ns as f64).sum();
        let has_gaps = breakdown.has_true_gaps() && summary.dispatches >= MIN_DISPATCHES;
        Self {
            ns: if has_gaps {
                breakdown.total().span_ns as f64
            } else {
                summary.kernel_ns.unwrap_or(0) as f64 + copy_ns
            },
            has_gaps,
            has_all_kernels: !profile.has_only_some_kernels(),
        }
    }

    pub(super) fn percent(self, ns: u64) -> f64 {
        100.0 * ns as f64 / self.ns.max(1.0)
    }
}
