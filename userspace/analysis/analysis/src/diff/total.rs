//! Compares whole runs, which can be slower although each call of each kernel is not.

use foldhash::HashMap;

use super::estimate::{Confidence, Difference, Estimate, Moments};
use super::runs::Run;
use super::verdict::Verdict;
use crate::families::Families;
use crate::schedule::{Coverage, GpuWork, PartsSum, Schedule, Source};

/// One run cannot tell a pause that comes every time, such as the start-up, from one that came by
/// chance, and takes both for noise. So that this cannot hide any change, it is limited.
const MAX_NOISE_WITHIN_PERCENT: f64 = 50.0;

/// One total of two sides.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TotalChange {
    /// The mean total of the baseline's runs.
    pub a_ns: f64,
    /// The mean total of the other side's runs.
    pub b_ns: f64,
    /// The rise, as a percentage of the first.
    pub change_percent: f64,
    /// The change that noise alone could make.
    pub noise_percent: f64,
    /// Whether the total is `slower`, `faster`, `noise` or `same`.
    pub verdict: Verdict,
}

impl TotalChange {
    /// There is no change unless every run has the total.
    pub(super) fn of(
        a: &[Run<'_>],
        b: &[Run<'_>],
        threshold_percent: f64,
        total: impl Fn(&Run<'_>) -> Option<Estimate>,
    ) -> Option<Self> {
        let totals_a: Vec<Estimate> = a.iter().map(&total).collect::<Option<_>>()?;
        let totals_b: Vec<Estimate> = b.iter().map(&total).collect::<Option<_>>()?;
        let mut difference = Difference::between(&totals_a, &totals_b, Confidence::among(1))?;
        difference.within_percent = difference.within_percent.min(MAX_NOISE_WITHIN_PERCENT);
        Some(Self {
            a_ns: Estimate::mean(&totals_a)?.value,
            b_ns: Estimate::mean(&totals_b)?.value,
            change_percent: difference.change_percent,
            noise_percent: difference.noise_percent(),
            verdict: difference.verdict(threshold_percent),
        })
    }
}

/// Returns the longest time that any GPU took from its first work to its last, unless the gaps of
/// the run are not the program's.
pub(super) fn span(run: &Run<'_>, families: &Families) -> Option<Estimate> {
    let schedule = Schedule::new(run.profile, families);
    if schedule.why_gaps_mislead().is_some() {
        return None;
    }
    let span_ns = |gpu: &&GpuWork| PartsSum::of(&gpu.work).parts().span_ns;
    let gpu = schedule.gpus.iter().max_by_key(span_ns)?;

    // Each piece of work moves the end of the run on, by its gap and by its own time. The span is
    // the sum of those moves, and those of one kernel and grid would be equal without noise.
    let mut moves: HashMap<_, Moments> = HashMap::default();
    let mut covered = Coverage {
        ns: 0,
        until_ns: gpu.work.first()?.start_ns,
    };
    for work in &gpu.work {
        let grid = match work.source {
            Source::Dispatch => run.profile.dispatches[work.index as usize].grid,
            Source::Copy | Source::LeftOut => [0; 3],
        };
        let before_ns = covered.until_ns;
        covered.add(work);
        let of_kernel = moves.entry((schedule.name_of(work), grid)).or_default();
        of_kernel.add((covered.until_ns - before_ns) as f64);
    }
    let mut moves = Vec::from_iter(moves);
    moves.sort_unstable_by_key(|&(kernel, _)| kernel);
    let sums = moves.into_iter();
    let sums = sums.map(|(_, moments)| Estimate::of_sum(moments, run.usual_spread));
    let mut span = sums.reduce(Estimate::plus)?;
    span.value = span_ns(&gpu) as f64;
    Some(span)
}
