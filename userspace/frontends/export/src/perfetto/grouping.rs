//! Sorts spans of time into the groups that become tracks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// Groups items by a key, and sorts each group as [`sort_by_span`] does.
pub(super) fn group_by<'a, T, K: Ord>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&T) -> K,
    span: impl Fn(&T) -> Range<u64>,
) -> BTreeMap<K, Vec<&'a T>> {
    let mut groups: BTreeMap<K, Vec<&T>> = BTreeMap::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    for group in groups.values_mut() {
        sort_by_span(group, &span);
    }
    groups
}

/// Sorts items by their start. Of two that start together the longer comes first, so that an outer
/// scope gets the upper track.
pub(super) fn sort_by_span<T>(items: &mut [&T], span: impl Fn(&T) -> Range<u64>) {
    items.sort_by_key(|item| {
        let span = span(item);
        (span.start, Reverse(span.end))
    });
}
