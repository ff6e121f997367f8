//! Small pieces of arithmetic that several analyses share.

/// The length of the time in which at least one of some spans was going on. Each span is a start
/// and an end, in nanoseconds.
pub fn union_ns(spans: impl Iterator<Item = (u64, u64)>) -> u64 {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable();
    let mut total_ns = 0;
    let mut covered_until = 0;
    for (start, end) in spans {
        total_ns += end.saturating_sub(start.max(covered_until));
        covered_until = covered_until.max(end);
    }
    total_ns
}

/// A part as a percentage of a whole, unless the whole is 0.
pub(crate) fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| 100.0 * part / whole)
}
