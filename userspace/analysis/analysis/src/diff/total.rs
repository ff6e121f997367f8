//! Compares whole runs, which can be slower although each call of each kernel is not.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::estimate::{Confidence, Difference, Estimate, Moments};
use super::pairing::unshared_fraction;
use super::runs::{Run, Shape};
use super::verdict::Verdict;
use crate::families::Families;
use crate::schedule::{GpuWork, PartsSum, Schedule, Source};

/// Unless the calls can be paired, a pause that comes every time, such as the start-up, looks like
/// one that came by chance. So that such noise cannot hide any change, it is limited.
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
    pub(super) fn of<'r, 'p>(
        a: &'r [Run<'p>],
        b: &'r [Run<'p>],
        threshold_percent: f64,
        total: impl Fn(&'r Run<'p>) -> Option<Total<'r>>,
    ) -> Option<Self> {
        let totals_a: Vec<Total<'r>> = a.iter().map(&total).collect::<Option<_>>()?;
        let totals_b: Vec<Total<'r>> = b.iter().map(&total).collect::<Option<_>>()?;
        let estimates = |totals: &[Total<'r>], other: &Total<'r>| {
            Vec::from_iter(totals.iter().map(|total| total.estimate_beside(other)))
        };
        let estimates_a = estimates(&totals_a, totals_b.first()?);
        let estimates_b = estimates(&totals_b, totals_a.first()?);

        let mut difference = Difference::between(&estimates_a, &estimates_b, Confidence::among(1))?;
        difference.within_percent = difference.within_percent.min(MAX_NOISE_WITHIN_PERCENT);
        Some(Self {
            a_ns: Estimate::mean(&estimates_a)?.value,
            b_ns: Estimate::mean(&estimates_b)?.value,
            change_percent: difference.change_percent,
            noise_percent: difference.noise_percent(),
            verdict: difference.verdict(threshold_percent),
        })
    }
}

/// One total of one run, as the terms that it is the sum of.
pub(super) struct Total<'r> {
    /// The terms of each kernel and shape, in their order. No list is empty.
    terms: BTreeMap<(&'r str, Shape), Cow<'r, [u64]>>,
    /// The moments of the terms that only statistics tell of.
    unlisted: Vec<Moments>,
    usual_spread: f64,
}

impl<'r> Total<'r> {
    fn empty(run: &Run<'_>) -> Self {
        Self {
            terms: BTreeMap::new(),
            unlisted: Vec::new(),
            usual_spread: run.usual_spread,
        }
    }

    /// The sum of the durations of all kernels, if any has a time.
    pub(super) fn of_kernels(run: &'r Run<'_>) -> Option<Self> {
        let mut total = Self::empty(run);
        for (key, calls) in &run.kernels {
            for (&shape, &index) in &calls.shapes {
                let durations = Cow::from(&calls.in_order[index]);
                total.terms.insert((key, shape), durations);
            }
            total.unlisted.extend(&calls.statistics);
        }
        let has_times = !total.terms.is_empty() || !total.unlisted.is_empty();
        has_times.then_some(total)
    }

    /// The longest time that any GPU took from its first work to its last, unless the gaps of the
    /// run are not the program's.
    ///
    /// Each piece of work moves the end of the run on, by its gap and by its own time. Those moves
    /// are the terms.
    pub(super) fn span(run: &'r Run<'_>, families: &Families) -> Option<Self> {
        let profile = run.profile;
        let schedule = Schedule::new(profile, families);
        if schedule.why_gaps_mislead().is_some() {
            return None;
        }
        let span_ns = |gpu: &&GpuWork| PartsSum::of(&gpu.work).parts().span_ns;
        let gpu = schedule.gpus.iter().max_by_key(span_ns)?;

        let mut moves: HashMap<_, Vec<u64>> = HashMap::default();
        let mut end_ns = gpu.work.first()?.start_ns;
        for work in &gpu.work {
            let shape = match work.source {
                Source::Dispatch => Shape::of(profile, &profile.dispatches[work.index as usize]),
                Source::Copy | Source::LeftOut => Shape::default(),
            };
            let of_kernel = moves.entry((schedule.name_of(work), shape)).or_default();
            of_kernel.push(work.end_ns.saturating_sub(end_ns));
            end_ns = end_ns.max(work.end_ns);
        }
        let mut total = Self::empty(run);
        for ((name, shape), moves) in moves {
            total
                .terms
                .insert((profile.names.get(name), shape), moves.into());
        }
        Some(total)
    }

    /// Returns the total, with the noise that `other` does not have too.
    fn estimate_beside(&self, other: &Self) -> Estimate {
        let mut sum = Estimate::default();
        for (kernel, terms) in &self.terms {
            let moments = Moments::of(terms.iter().map(|&ns| ns as f64));
            let mut estimate = Estimate::of_sum(moments, self.usual_spread);
            if let Some(other_terms) = other.terms.get(kernel) {
                estimate = estimate.with_unshared(unshared_fraction(terms, other_terms));
            }
            sum = sum.plus(estimate);
        }
        for &moments in &self.unlisted {
            sum = sum.plus(Estimate::of_sum(moments, self.usual_spread));
        }
        // The terms are whole nanoseconds, and only their means are not.
        sum.value = sum.value.round();
        sum
    }
}
