//! Small pieces of arithmetic that several analyses share.

/// The length of the time in which at least one of some spans was going on. Each span is a start
/// and an end, in nanoseconds.
pub fn union_ns(spans: impl Iterator<Item = (u64, u64)>) -> u64 {
    union_of(spans.collect())
}

/// Does what [`union_ns`] does, without a copy of the list.
pub(crate) fn union_of(mut spans: Vec<(u64, u64)>) -> u64 {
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

/// The median by nearest rank, which is always one of the values. They are reordered.
pub(crate) fn median<T: Ord + Copy>(values: &mut [T]) -> Option<T> {
    let rank = values.len().checked_sub(1)? / 2;
    let (_, middle, _) = values.select_nth_unstable(rank);
    Some(*middle)
}
