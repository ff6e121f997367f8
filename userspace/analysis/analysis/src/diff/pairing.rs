//! Compares the calls of two runs one by one, where the runs make the same calls in the same order.
//!
//! One kernel often serves many sizes of work with one grid. Its calls then differ widely, but that
//! is no noise, since each run has the same pattern. Only the differences of the pairs are noise,
//! once the baseline has been scaled by their median ratio:
//!
//! ```text
//! baseline          10  80  10  80  10  80
//! baseline × 1.2    12  96  12  96  12  96
//! other             12  96  13  97  12  95
//! difference         0   0   1   1   0  -1
//! ```

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::estimate::Moments;

/// Fewer calls than this tell too little about how they vary.
const MIN_CALLS: usize = 6;
/// The calls are taken to vary together only if noise would do that with at most this chance.
const CHANCE_OF_COINCIDENCE: f64 = 0.000_1;

/// Returns the fraction of the variance of two lists of durations that they do not share. It is 1
/// unless they plainly vary together.
pub(super) fn unshared_fraction(a: &[u64], b: &[u64]) -> f64 {
    if a.len() != b.len() || a.len() < MIN_CALLS {
        return 1.0;
    }
    let scale = median_ratio(a, b);
    let pairs = a.iter().zip(b).map(|(&a, &b)| (scale * a as f64, b as f64));
    let of_differences = Moments::of(pairs.clone().map(|(a, b)| b - a)).squares;
    let of_sums = Moments::of(pairs.map(|(a, b)| a + b)).squares;
    if of_differences >= of_sums {
        return 1.0;
    }
    // Of independent lists, the differences vary as much as the sums do.
    let degrees = (a.len() - 1) as f64;
    match FisherSnedecor::new(degrees, degrees) {
        Ok(ratio) if ratio.cdf(of_differences / of_sums) < CHANCE_OF_COINCIDENCE => {
            2.0 * of_differences / (of_differences + of_sums)
        }
        _ => 1.0,
    }
}

/// The median is taken so that one long pause cannot decide the scale, and so explain itself.
fn median_ratio(a: &[u64], b: &[u64]) -> f64 {
    let ratio = |(&a, &b): (&u64, &u64)| b.max(1) as f64 / a.max(1) as f64;
    let mut ratios = Vec::from_iter(a.iter().zip(b).map(ratio));
    let middle = ratios.len() / 2;
    *ratios.select_nth_unstable_by(middle, f64::total_cmp).1
}
