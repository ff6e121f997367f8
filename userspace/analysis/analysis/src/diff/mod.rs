//! Compares the runs of two sides, and tells a real change from noise.
//!
//! The typical duration of a kernel is the trimmed mean of its calls, so that a slow first call or
//! a rare outlier does not count. A kernel or a total has changed if it moved by more than a
//! threshold and its noise together. `docs/diff.md` describes the method for users.

mod by_kernel;
mod estimate;
mod metric;
mod pairing;
mod renames;
mod runs;
mod settings;
mod total;
mod typical;
mod verdict;

use gpmu_profile::Profile;

use self::by_kernel::compare_kernels;
pub use self::by_kernel::{KernelChange, KernelDiff};
pub use self::metric::{Better, MetricChange, MetricVerdict};
use self::runs::Run;
pub use self::settings::{DEFAULT_THRESHOLD_PERCENT, Settings};
use self::total::Total;
pub use self::total::TotalChange;
pub use self::verdict::Verdict;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Change, USUAL_THRESHOLD};
use crate::families::Families;

/// If kernels with this share of the time have no times on one side, its totals mean nothing.
const MAX_UNTIMED_PERCENT: f64 = 1.0;

/// Two sides, kernel by kernel and as a whole.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each kernel of either side. The rows are in order of verdict, the slower kernels first, and
    /// then in order of the time that the change makes over all calls.
    pub kernels: Vec<KernelDiff>,
    /// The time from a GPU's first work to its last, if every run's gaps are the program's own.
    pub span: Option<TotalChange>,
    /// The sum of the durations of all kernels, if every run has those.
    pub kernel_time: Option<TotalChange>,
}

impl Comparison {
    /// Compares the runs `b` with the baseline's runs `a`.
    pub fn new(a: &[&Profile], b: &[&Profile], settings: &Settings, families: &Families) -> Self {
        let runs_a = Vec::from_iter(a.iter().map(|run| Run::new(run, &settings.patterns)));
        let runs_b = Vec::from_iter(b.iter().map(|run| Run::new(run, &settings.patterns)));
        let kernels = compare_kernels(&runs_a, &runs_b, settings, families);

        let untimed = kernels
            .iter()
            .filter(|kernel| kernel.change.verdict == Verdict::Untimed);
        let untimed_percent: f64 = untimed.filter_map(|kernel| kernel.share_percent).sum();
        let mut comparison = Self {
            kernels,
            span: None,
            kernel_time: None,
        };
        if untimed_percent < MAX_UNTIMED_PERCENT {
            let threshold = settings.threshold_percent;
            let span = |run| Total::span(run, families);
            comparison.span = TotalChange::of(&runs_a, &runs_b, threshold, span);
            comparison.kernel_time =
                TotalChange::of(&runs_a, &runs_b, threshold, Total::of_kernels);
        }
        comparison
    }

    /// Returns what became of the whole run. More time in kernels is a slowdown too, since idle
    /// time can hide it, unless the span shows that the run is now done sooner.
    pub fn total_verdict(&self) -> Verdict {
        let span = self.span.map(|span| span.verdict);
        let kernel_time = self.kernel_time.map(|time| time.verdict);
        match (span, kernel_time) {
            (Some(Verdict::Faster), _) => Verdict::Faster,
            (_, Some(Verdict::Slower)) => Verdict::Slower,
            _ => span.or(kernel_time).unwrap_or(Verdict::Untimed),
        }
    }
}

/// A row for each name of a kernel in either profile, in the order of [`Comparison::kernels`].
pub fn kernels(a: &Profile, b: &Profile, threshold_percent: f64) -> Vec<KernelChange> {
    let settings = Settings {
        threshold_percent,
        pairs_renamed: false,
        ..Settings::default()
    };
    let runs_a = [Run::new(a, &[])];
    let runs_b = [Run::new(b, &[])];
    let rows = compare_kernels(&runs_a, &runs_b, &settings, &Families::default());
    rows.into_iter().map(|row| row.change).collect()
}
