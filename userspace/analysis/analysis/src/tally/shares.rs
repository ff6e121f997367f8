//! Divides the polls of a recording among the kernels or scopes that ran in them.
//!
//! A recording's counters cover the whole GPU, poll by poll. A poll in which only one kernel ran
//! belongs to that kernel. The hard case is a poll in which one kernel ends and the next starts:
//!
//! ```text
//! time (ns)   0            100     150     200           300
//! kernels     |---------- A --------|-------- B ----------|
//! polls       |    1000     |      660      |     200     |
//! ```
//!
//! Each kernel has 50 ns of the second poll, so dividing by time would give each 330. That would
//! leak the counts of the busy kernel into the quiet one. Instead, the polls that a kernel has to
//! itself give its rate, and the shared poll is divided in proportion to what those rates predict:
//!
//! | Kernel | Rate when alone | Predicted in 50 ns | Fraction | Part of the 660 | Total |
//! |---|---|---|---|---|---|
//! | A | 10 per ns | 500 | 5/6 | 550 | 1550 |
//! | B | 2 per ns | 100 | 1/6 | 110 | 310 |
//!
//! If any kernel in a shared poll has no poll to itself, that poll is divided by time after all.
//! The gaps between kernels get nothing, unless a poll has no kernel at all.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::{Name, Sample};

use crate::scopes::NodeId;

/// If more owners than this run at once, the others get nothing. This keeps the cost linear.
const MAX_CONCURRENT_OWNERS: usize = 256;

/// What time and counts are attributed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Kernel(Name),
    /// The dispatch with this index, where it is wanted apart from the others of its kernel.
    Dispatch(usize),
    Scope(NodeId),
    /// The kernels that were launched outside every scope.
    OutsideScopes,
    /// The GPU as a whole.
    Gpu,
    /// The time in which no other owner ran.
    Idle,
}

/// One owner's part of one poll.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share {
    /// The index of the poll.
    pub(super) poll: usize,
    pub(super) owner: Owner,
    /// The owner's time in the poll. Time in which several owners ran is divided evenly.
    pub(super) ns: f64,
    /// The owner's fraction of the time in the poll in which any owner ran. [`Owner::Idle`] has 1
    /// if none ran, and otherwise 0.
    pub(super) fraction_of_busy_time: f64,
    /// Whether another owner ran in the same poll. This is false for [`Owner::Idle`].
    pub(super) shares_poll: bool,
    /// Whether another owner ran at the same time.
    pub(super) overlaps: bool,
}

/// The moment at which an owner starts or stops running.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    ns: u64,
    owner: Owner,
}

/// The intervals in which each owner ran. They may overlap.
pub(super) struct IntervalSet {
    /// Both lists are in order of time.
    starts: Vec<Edge>,
    ends: Vec<Edge>,
}

impl IntervalSet {
    pub(super) fn new(intervals: impl IntoIterator<Item = (Range<u64>, Owner)>) -> Self {
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for (span, owner) in intervals {
            if !span.is_empty() {
                starts.push(Edge {
                    ns: span.start,
                    owner,
                });
                ends.push(Edge {
                    ns: span.end,
                    owner,
                });
            }
        }
        starts.sort_unstable();
        ends.sort_unstable();
        Self { starts, ends }
    }

    /// The shares of some polls, which must be in order of time. The result is in order of poll.
    pub(super) fn shares(&self, polls: impl IntoIterator<Item = Range<u64>>) -> Vec<Share> {
        let mut sweep = Sweep {
            starts: &self.starts,
            ends: &self.ends,
            running: BTreeMap::new(),
        };
        let mut shares = Vec::new();
        for (poll, span) in polls.into_iter().enumerate() {
            add_shares(poll, &sweep.time_of_owners(span), &mut shares);
        }
        shares
    }
}

/// An owner's time in one poll.
#[derive(Default)]
struct OwnerTime {
    ns: f64,
    overlaps: bool,
}

/// Moves forward in time through an [`IntervalSet`].
struct Sweep<'a> {
    /// The edges that have not been passed yet.
    starts: &'a [Edge],
    ends: &'a [Edge],
    /// The owners that are running, each with the number of its intervals that are open.
    running: BTreeMap<Owner, u32>,
}

impl Sweep<'_> {
    /// Passes every edge up to and including a moment.
    fn advance_to(&mut self, ns: u64) {
        while let Some(start) = pop_until(&mut self.starts, ns) {
            *self.running.entry(start.owner).or_default() += 1;
        }
        while let Some(end) = pop_until(&mut self.ends, ns) {
            match self.running.get_mut(&end.owner) {
                Some(open) if *open > 1 => *open -= 1,
                _ => {
                    self.running.remove(&end.owner);
                }
            }
        }
    }

    /// The time of the next edge, or `u64::MAX` after the last.
    fn next_edge_ns(&self) -> u64 {
        let first_ns = |edges: &[Edge]| edges.first().map_or(u64::MAX, |edge| edge.ns);
        first_ns(self.starts).min(first_ns(self.ends))
    }

    /// Moves through a span, and returns the time of each owner in it.
    fn time_of_owners(&mut self, span: Range<u64>) -> BTreeMap<Owner, OwnerTime> {
        let mut times: BTreeMap<Owner, OwnerTime> = BTreeMap::new();
        let mut now = span.start;
        while now < span.end {
            self.advance_to(now);
            let until = self.next_edge_ns().min(span.end);
            let ns = (until - now) as f64;
            let owners = self.running.len().min(MAX_CONCURRENT_OWNERS);
            if owners == 0 {
                times.entry(Owner::Idle).or_default().ns += ns;
            }
            for &owner in self.running.keys().take(owners) {
                let time = times.entry(owner).or_default();
                time.ns += ns / owners as f64;
                time.overlaps |= owners > 1;
            }
            now = until;
        }
        times
    }
}

/// Takes the first edge off a list, unless it is later than `ns`.
fn pop_until(edges: &mut &[Edge], ns: u64) -> Option<Edge> {
    let (&first, rest) = edges.split_first()?;
    if first.ns > ns {
        return None;
    }
    *edges = rest;
    Some(first)
}

fn add_shares(poll: usize, times: &BTreeMap<Owner, OwnerTime>, shares: &mut Vec<Share>) {
    let mut busy_owners = 0;
    let mut busy_ns = 0.0;
    for (&owner, time) in times {
        if owner != Owner::Idle {
            busy_owners += 1;
            busy_ns += time.ns;
        }
    }
    for (&owner, time) in times {
        let fraction_of_busy_time = match owner {
            Owner::Idle if busy_owners == 0 => 1.0,
            Owner::Idle => 0.0,
            _ => time.ns / busy_ns,
        };
        shares.push(Share {
            poll,
            owner,
            ns: time.ns,
            fraction_of_busy_time,
            shares_poll: busy_owners > 1 && owner != Owner::Idle,
            overlaps: time.overlaps,
        });
    }
}

/// A share's fraction of its poll's count.
#[derive(Clone, Copy)]
pub(super) struct Fraction {
    pub(super) value: f64,
    /// Whether work was divided by time, because nothing tells how much each owner did.
    pub(super) is_blind: bool,
}

/// Each share's fraction of its poll's count, for a counter that runs whether or not kernels do.
pub(super) fn fractions_by_time(polls: &[Sample], shares: &[Share]) -> Vec<Fraction> {
    let fraction_of = |share: &Share| Fraction {
        value: share.ns / polls[share.poll].span_ns() as f64,
        is_blind: false,
    };
    shares.iter().map(fraction_of).collect()
}

/// Each share's fraction of its poll's count, for a counter of work, as in the example above.
pub(super) fn fractions_by_rate(polls: &[Sample], shares: &[Share]) -> Vec<Fraction> {
    let rates = SoloRates::new(polls, shares);
    let mut fractions = Vec::with_capacity(shares.len());
    for shares_of_poll in shares.chunk_by(|a, b| a.poll == b.poll) {
        let predictions = shares_of_poll.iter().map(|share| rates.predict(share));
        let predicted_total: Option<f64> = predictions.sum();
        for share in shares_of_poll {
            let value = match (rates.predict(share), predicted_total) {
                (Some(predicted), Some(total)) if total > 0.0 => predicted / total,
                _ => share.fraction_of_busy_time,
            };
            let is_blind = share.shares_poll && predicted_total.is_none();
            fractions.push(Fraction { value, is_blind });
        }
    }
    fractions
}

/// What an owner counted in the polls that it had to itself.
#[derive(Default)]
struct SoloRate {
    count: f64,
    counted_ns: f64,
}

struct SoloRates(BTreeMap<Owner, SoloRate>);

impl SoloRates {
    fn new(polls: &[Sample], shares: &[Share]) -> Self {
        let mut rates: BTreeMap<Owner, SoloRate> = BTreeMap::new();
        for share in shares {
            if share.shares_poll || share.owner == Owner::Idle {
                continue;
            }
            let poll = &polls[share.poll];
            let rate = rates.entry(share.owner).or_default();
            rate.count += poll.value;
            rate.counted_ns += share.ns * poll.counted();
        }
        Self(rates)
    }

    /// What a share would count at its owner's rate, if the owner has one.
    fn predict(&self, share: &Share) -> Option<f64> {
        if share.owner == Owner::Idle {
            return Some(0.0);
        }
        let rate = self.0.get(&share.owner)?;
        (rate.counted_ns > 0.0).then(|| share.ns * rate.count / rate.counted_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Owner = Owner::Kernel(Name(1));
    const B: Owner = Owner::Kernel(Name(2));

    /// The kernels A and B, and the polls, of the example at the top of this file.
    fn example() -> (Vec<Sample>, Vec<Share>) {
        let mut polls = Vec::new();
        for (start_ns, value) in [(0, 1000.0), (100, 660.0), (200, 200.0)] {
            polls.push(Sample {
                start_ns,
                end_ns: start_ns + 100,
                value,
                ..Sample::default()
            });
        }
        let kernels = IntervalSet::new([(0..150, A), (150..300, B)]);
        let shares = kernels.shares(polls.iter().map(|poll| poll.start_ns..poll.end_ns));
        (polls, shares)
    }

    fn counts(polls: &[Sample], shares: &[Share], fractions: &[Fraction]) -> Vec<(Owner, f64)> {
        let mut counts = Vec::new();
        for (share, fraction) in shares.iter().zip(fractions) {
            counts.push((
                share.owner,
                (polls[share.poll].value * fraction.value).round(),
            ));
        }
        counts
    }

    #[test]
    fn the_example_divides_the_shared_poll_by_rate() {
        let (polls, shares) = example();
        assert_eq!(
            counts(&polls, &shares, &fractions_by_rate(&polls, &shares)),
            [(A, 1000.0), (A, 550.0), (B, 110.0), (B, 200.0)]
        );
    }

    #[test]
    fn dividing_the_example_by_time_gives_each_kernel_half() {
        let (polls, shares) = example();
        assert_eq!(
            counts(&polls, &shares, &fractions_by_time(&polls, &shares)),
            [(A, 1000.0), (A, 330.0), (B, 330.0), (B, 200.0)]
        );
    }
}
