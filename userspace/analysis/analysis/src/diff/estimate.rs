//! Estimates of a time, and the change between two of them that noise alone could make.
//!
//! A few calls say little about their own spread, which two things allow for. Student's t widens
//! the noise of what they do show. And their spread is taken to be at least that of the run's other
//! kernels.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::verdict::Verdict;

/// The chance that noise alone makes one comparison look slower. This is three standard errors.
const FALSE_ALARM: f64 = 0.001_35;
/// The chance that it does so to any of the kernels that are judged together.
const FALSE_ALARM_OF_ANY: f64 = 0.005;
/// This fraction of the durations is cut off at each end before the mean is taken.
const TRIMMED_FRACTION: f64 = 0.1;
/// Fewer calls than this are assumed to have at least the usual spread.
const MIN_CALLS_FOR_SPREAD: f64 = 5.0;
/// What is known of kernels in general counts as so many degrees of freedom. Without those, two
/// calls could never show a change.
const PRIOR_DEGREES: f64 = 2.0;

/// The count, the mean and the spread of some values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    pub(super) count: f64,
    pub(super) mean: f64,
    /// The sum of the squares of the deviations from the mean.
    pub(super) squares: f64,
}

impl Moments {
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut moments = Self::default();
        for value in values {
            moments.add(value);
        }
        moments
    }

    /// This is Welford's method.
    pub(super) fn add(&mut self, value: f64) {
        self.count += 1.0;
        let deviation = value - self.mean;
        self.mean += deviation / self.count;
        self.squares += deviation * (value - self.mean);
    }

    fn variance(&self) -> f64 {
        self.squares / (self.count - 1.0).max(1.0)
    }

    /// Returns the standard deviation as a fraction of the mean, if there are several values.
    pub(super) fn spread(&self) -> Option<f64> {
        (self.count > 1.0 && self.mean > 0.0).then(|| self.variance().sqrt() / self.mean)
    }
}

/// A quantity, and how uncertain it is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub(super) value: f64,
    /// The square of the standard error that the values themselves show.
    variance: f64,
    /// The denominator of Welch's formula for the degrees of freedom of that variance.
    welch_sum: f64,
    /// The variance, with few values taken to have at least the usual spread.
    cautious_variance: f64,
}

impl Estimate {
    /// Makes an estimate of a value that has no noise, as far as is known.
    pub(super) fn exact(value: f64) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }

    /// `count` is the number of values that the estimate rests on.
    fn new(value: f64, variance: f64, count: f64, usual_spread: f64) -> Self {
        let mut cautious_variance = variance;
        if count < MIN_CALLS_FOR_SPREAD {
            cautious_variance = variance.max((usual_spread * value).powi(2) / count);
        }
        Self {
            value,
            variance,
            welch_sum: variance * variance / (count - 1.0).max(1.0),
            cautious_variance,
        }
    }

    /// The mean of at least one value.
    pub(super) fn of_mean(moments: Moments, usual_spread: f64) -> Self {
        let variance = moments.variance() / moments.count;
        Self::new(moments.mean, variance, moments.count, usual_spread)
    }

    /// The sum of at least one value.
    pub(super) fn of_sum(moments: Moments, usual_spread: f64) -> Self {
        Self::of_mean(moments, usual_spread).times(moments.count)
    }

    /// The trimmed mean of at least one sorted duration, and its variance by Yuen's formula.
    pub(super) fn of_trimmed_mean(sorted_ns: &[u64], usual_spread: f64) -> Self {
        let kept = trimmed(sorted_ns);
        let kept_count = kept.len() as f64;
        let mean_ns = kept.iter().map(|&ns| ns as f64).sum::<f64>() / kept_count;
        let variance = winsorised(sorted_ns).squares / (kept_count * (kept_count - 1.0).max(1.0));
        Self::new(mean_ns, variance, kept_count, usual_spread)
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let square = factor * factor;
        Self {
            value: self.value * factor,
            variance: self.variance * square,
            welch_sum: self.welch_sum * square * square,
            cautious_variance: self.cautious_variance * square,
        }
    }

    /// Keeps only a fraction of the variance, since the other side has the rest too.
    pub(super) fn with_unshared(self, fraction: f64) -> Self {
        Self {
            value: self.value,
            ..self.times(fraction.sqrt())
        }
    }

    /// The sum of two independent quantities.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            variance: self.variance + other.variance,
            welch_sum: self.welch_sum + other.welch_sum,
            cautious_variance: self.cautious_variance + other.cautious_variance,
        }
    }

    /// The mean of the estimates of several runs, if there are any.
    pub(super) fn mean(runs: &[Self]) -> Option<Self> {
        let sum = runs.iter().copied().reduce(Self::plus)?;
        Some(sum.times(1.0 / runs.len() as f64))
    }
}

fn trimmed(sorted_ns: &[u64]) -> &[u64] {
    let cut = (sorted_ns.len() as f64 * TRIMMED_FRACTION) as usize;
    &sorted_ns[cut..sorted_ns.len() - cut]
}

/// Returns a function that moves a duration which trimming cuts off to the nearest that it keeps.
pub(super) fn winsoriser(sorted_ns: &[u64]) -> impl Fn(&u64) -> u64 {
    let kept = trimmed(sorted_ns);
    let shortest = kept.first().copied().unwrap_or(0);
    let longest = kept.last().copied().unwrap_or(0);
    move |&ns| ns.clamp(shortest, longest)
}

/// The moments of sorted durations, after [`winsoriser`] has moved them.
pub(super) fn winsorised(sorted_ns: &[u64]) -> Moments {
    let clamped = sorted_ns.iter().map(winsoriser(sorted_ns));
    Moments::of(clamped.map(|ns| ns as f64))
}

/// How sure a comparison must be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Confidence {
    /// The chance of no false alarm.
    level: f64,
}

impl Confidence {
    /// The more kernels are judged together, the further one of them strays by chance.
    pub(super) fn among(comparisons: usize) -> Self {
        let false_alarm = FALSE_ALARM.min(FALSE_ALARM_OF_ANY / comparisons.max(1) as f64);
        Self {
            level: 1.0 - false_alarm,
        }
    }

    fn normal_bound(self, variance: f64) -> f64 {
        Normal::standard().inverse_cdf(self.level) * variance.sqrt()
    }

    fn students_bound(self, variance: f64, degrees: f64) -> f64 {
        /// With more degrees of freedom, t is the normal distribution to three digits.
        const MAX_DEGREES: f64 = 10_000.0;

        if variance <= 0.0 {
            return 0.0;
        }
        match StudentsT::new(0.0, 1.0, (degrees + PRIOR_DEGREES).min(MAX_DEGREES)) {
            Ok(distribution) => distribution.inverse_cdf(self.level) * variance.sqrt(),
            Err(_) => self.normal_bound(variance),
        }
    }
}

/// The change between two sides, each of which has one run or several.
#[derive(Clone, Copy, Debug)]
pub(super) struct Difference {
    pub(super) change_percent: f64,
    /// The change that the spread within the runs could make.
    pub(super) within_percent: f64,
    /// The change that the differences between the runs of a side could make.
    pub(super) between_percent: f64,
}

impl Difference {
    /// There is no difference unless both sides have a run, and the first is not 0.
    pub(super) fn between(a: &[Estimate], b: &[Estimate], confidence: Confidence) -> Option<Self> {
        let mean_a = Estimate::mean(a).filter(|mean| mean.value != 0.0)?;
        let mean_b = Estimate::mean(b)?;
        let change = mean_b.plus(mean_a.times(-1.0));
        let degrees = change.variance * change.variance / change.welch_sum;
        let within = f64::max(
            confidence.normal_bound(change.cautious_variance),
            confidence.students_bound(change.variance, degrees),
        );
        let percent = |amount: f64| 100.0 * amount / mean_a.value.abs();
        Some(Self {
            change_percent: percent(change.value),
            within_percent: percent(within),
            between_percent: 100.0 * drift_bound(a, b, confidence),
        })
    }

    pub(super) fn noise_percent(self) -> f64 {
        self.within_percent.max(self.between_percent)
    }

    /// A rise is `Slower`.
    ///
    /// The threshold also has to cover the drift that one run cannot show. That is independent of
    /// the noise, so the two are added as squares.
    pub(super) fn verdict(self, threshold_percent: f64) -> Verdict {
        let size = self.change_percent.abs();
        if size <= threshold_percent {
            Verdict::Same
        } else if size <= self.noise_percent().hypot(threshold_percent) {
            Verdict::Noise
        } else if self.change_percent < 0.0 {
            Verdict::Faster
        } else {
            Verdict::Slower
        }
    }
}

/// Returns the fraction by which the means of two sides could differ, given how their runs do. Both
/// sides are taken to drift alike, so several baselines tell the noise of one new run too.
fn drift_bound(a: &[Estimate], b: &[Estimate], confidence: Confidence) -> f64 {
    let sides = [a, b].map(|runs| Moments::of(runs.iter().map(|run| run.value)));
    let mut relative_squares = 0.0;
    let mut degrees = 0.0;
    let mut reciprocal_counts = 0.0;
    for side in sides {
        if side.mean != 0.0 {
            relative_squares += side.squares / (side.mean * side.mean);
        }
        degrees += side.count - 1.0;
        reciprocal_counts += 1.0 / side.count;
    }
    if degrees < 1.0 {
        return 0.0;
    }
    confidence.students_bound(relative_squares / degrees * reciprocal_counts, degrees)
}
