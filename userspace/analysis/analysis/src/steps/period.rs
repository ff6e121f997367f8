//! Finds the steps of a run from the order of its kernels alone.
//!
//! A step has kernels that it runs only once, such as the one that samples a token. Such an
//! *anchor* comes at even distances, and the kernels between its calls are the same each time:
//!
//! ```text
//! init tune  embed a b a b head  embed a b a b head  embed a b a b head
//! ```
//!
//! Here `embed` and `head` come every 6 kernels. `a` repeats too, but within a step, so the anchor
//! with the longest period is taken. Where no kernel comes only once in a step, a short sequence of
//! kernels does, so those are tried as anchors too.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use gpmu_profile::Name;

use crate::math::median;

/// An anchor is a sequence of so many kernels.
const ANCHOR_WIDTHS: [usize; 3] = [1, 2, 4];
/// For each width, so many of the rarest anchors are tried.
const MAX_CANDIDATES: usize = 256;
/// So many different anchors of one width are counted, which bounds the memory for kernels that
/// have no order.
const MAX_ANCHORS: usize = 1 << 16;
/// Two repetitions could be chance, so three are needed.
const MIN_STEPS: usize = 3;
/// A step has at least two kernels. One kernel in a loop is told well enough by its calls.
const MIN_PERIOD: usize = 2;
/// A step is regular if its length is within one part in so many of the median.
const LENGTH_TOLERANCE_DIVISOR: usize = 50;
/// At least this fraction of the steps must be regular, and must have this fraction of the kernels.
const MIN_REGULAR_FRACTION: f64 = 0.6;
const MIN_COVERED_FRACTION: f64 = 0.33;
/// Two steps are alike if this fraction of their kernels are the same.
const MIN_SAME_FRACTION: f64 = 0.75;
/// So many steps are compared, and asked for their gaps.
const SAMPLED_STEPS: usize = 15;

/// The calls of an anchor that repeats.
struct Repetition {
    /// The position of each call.
    positions: Vec<usize>,
    /// The median distance between them.
    period: usize,
    /// The kernels from each call to the next, where that distance is regular. There are at least
    /// two.
    regular: Vec<Range<usize>>,
}

/// Returns the position at which each step starts, and then that after the last step. The list is
/// empty if nothing repeats. `gap_before` gives the idle time before the kernel at a position.
pub(super) fn bounds(names: &[Name], gap_before: &dyn Fn(usize) -> u64) -> Vec<usize> {
    let candidates = ANCHOR_WIDTHS
        .iter()
        .flat_map(|&width| anchors(names, width));
    let repeating = candidates.filter_map(|positions| Repetition::of(names, positions));
    let longest = repeating.max_by_key(|found| (found.period, found.regular.len()));
    let Some(repetition) = longest else {
        return Vec::new();
    };
    let lead = repetition.lead(names, gap_before);
    let starts = repetition.positions.iter();
    let mut bounds = Vec::from_iter(starts.filter_map(|position| position.checked_sub(lead)));
    // The last step has no later one to end it. It counts only if it is whole.
    let last_end = bounds.last().map(|start| start + repetition.period);
    let slack = repetition.period / LENGTH_TOLERANCE_DIVISOR;
    if let Some(end) = last_end.filter(|&end| end <= names.len() + slack) {
        bounds.push(end.min(names.len()));
    }
    bounds
}

/// Returns the positions of each of the rarest sequences of `width` kernels that could be anchors.
fn anchors(names: &[Name], width: usize) -> Vec<Vec<usize>> {
    struct Calls {
        count: usize,
        first: usize,
        last: usize,
    }
    let hasher = FixedState::default();
    let keys = names.windows(width).map(|window| hasher.hash_one(window));
    let mut all: HashMap<u64, Calls> = HashMap::default();
    for (position, key) in keys.clone().enumerate() {
        if let Some(calls) = all.get_mut(&key) {
            calls.count += 1;
            calls.last = position;
        } else if all.len() < MAX_ANCHORS {
            let calls = Calls {
                count: 1,
                first: position,
                last: position,
            };
            all.insert(key, calls);
        }
    }
    let mut candidates = Vec::from_iter(all);
    candidates.retain(|(_, calls)| {
        // The calls of an anchor span all steps but one, which is at least half of them.
        let reach = 2.0 * (calls.last - calls.first) as f64;
        calls.count >= MIN_STEPS && reach >= MIN_COVERED_FRACTION * names.len() as f64
    });
    candidates.sort_unstable_by_key(|(_, calls)| (calls.count, calls.first));
    candidates.truncate(MAX_CANDIDATES);

    let indices: HashMap<u64, usize> = candidates.iter().map(|&(key, _)| key).zip(0..).collect();
    let mut positions = vec![Vec::new(); candidates.len()];
    for (position, key) in keys.enumerate() {
        if let Some(&index) = indices.get(&key) {
            positions[index].push(position);
        }
    }
    positions
}

impl Repetition {
    /// Tests whether the kernels between the calls of an anchor repeat.
    fn of(names: &[Name], positions: Vec<usize>) -> Option<Self> {
        let steps = positions.windows(2).map(|pair| pair[0]..pair[1]);
        let period = median(&mut Vec::from_iter(steps.clone().map(|step| step.len())))?;
        let tolerance = period / LENGTH_TOLERANCE_DIVISOR;
        let regular = Vec::from_iter(steps.filter(|step| step.len().abs_diff(period) <= tolerance));

        let is_even = regular.len() + 1 >= MIN_STEPS
            && regular.len() as f64 >= MIN_REGULAR_FRACTION * (positions.len() - 1) as f64;
        let covered = (regular.len() + 1) * period;
        let covers_enough = covered as f64 >= MIN_COVERED_FRACTION * names.len() as f64;
        if period < MIN_PERIOD || !is_even || !covers_enough {
            return None;
        }
        let pairs = regular.windows(2).rev().take(SAMPLED_STEPS);
        let alike = pairs
            .clone()
            .filter(|pair| are_alike(&names[pair[0].clone()], &names[pair[1].clone()]));
        let repeats = 2 * alike.count() > pairs.count();
        repeats.then_some(Self {
            positions,
            period,
            regular,
        })
    }

    /// Returns how many kernels a step runs before its anchor.
    ///
    /// If the stretch that repeats is a whole number of steps, then its start is that of a step.
    /// Otherwise a step is taken to start after its longest gap, where the host takes the results.
    fn lead(&self, names: &[Name], gap_before: &dyn Fn(usize) -> u64) -> usize {
        let period = self.period;
        let first = self.regular.first().map_or(0, |step| step.start);
        let last = self.regular.last().map_or(0, |step| step.end);
        let repeats_later = |&position: &usize| names.get(position + period) == names.get(position);
        let before = (0..first).rev().take_while(repeats_later).count();
        let after = (last.saturating_sub(period)..).take(names.len() - last);
        let after = after.take_while(repeats_later).count();
        if (before + after) % period == 0 {
            return before % period;
        }
        let typical_gap = |lead: &usize| {
            let steps = self.regular.iter().rev().take(SAMPLED_STEPS);
            let gaps = steps.map(|step| gap_before(step.end.saturating_sub(*lead)));
            (median(&mut Vec::from_iter(gaps)), *lead == before % period)
        };
        (0..period).max_by_key(typical_gap).unwrap_or(0)
    }
}

/// An extra kernel shifts those after it, so the steps are compared from both of their ends.
fn are_alike(first: &[Name], second: &[Name]) -> bool {
    let length = first.len().min(second.len());
    let first_end = &first[first.len() - length..];
    let second_end = &second[second.len() - length..];
    let same = (0..length).filter(|&i| first[i] == second[i] || first_end[i] == second_end[i]);
    same.count() as f64 >= MIN_SAME_FRACTION * length as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a kernel, and a capital has a long gap before it.
    fn bounds_of(kernels: &str) -> Vec<usize> {
        let letters = kernels.as_bytes();
        let names = letters.iter().map(u8::to_ascii_lowercase);
        let names = Vec::from_iter(names.map(|letter| Name(letter.into())));
        bounds(&names, &|position| {
            letters[position].is_ascii_uppercase().into()
        })
    }

    #[test]
    fn a_step_is_the_longest_thing_that_repeats() {
        assert_eq!(bounds_of("xyeabababheabababheabababh"), [2, 10, 18, 26]);
        assert_eq!(bounds_of("abacbcabacbcabacbcabacbc"), [0, 6, 12, 18, 24]);
    }

    #[test]
    fn a_trace_that_begins_and_ends_within_steps_is_cut_at_the_gaps() {
        assert_eq!(bounds_of("cdAbcdAbcdAbcdAbc"), [2, 6, 10, 14]);
    }

    #[test]
    fn kernels_without_an_order_have_no_steps() {
        assert!(bounds_of("").is_empty());
        assert!(bounds_of("aaaaaaaaaaaa").is_empty());
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kernels = String::from_iter((0..500).map(|_| random.char('a'..='h')));
            assert!(bounds_of(&kernels).is_empty(), "{kernels}");
        }
    }
}
