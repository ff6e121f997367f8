//! Works out how long each kernel or scope ran in a span of time, such as a poll.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use gpmu_profile::Name;

use crate::scopes::NodeId;

/// If more owners than this run at once, the others get nothing. This keeps the cost linear.
const MAX_CONCURRENT_OWNERS: usize = 256;

/// What time and counts are attributed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Owner {
    Kernel(Name),
    /// The dispatch with this index, where it is wanted apart from the others of its kernel.
    Dispatch(usize),
    Scope(NodeId),
    /// The dispatches of the group with this index, such as a family or a step.
    Group(u32),
    /// The kernels that were launched outside every scope, or that are in no group.
    OutsideScopes,
    /// The dispatches of this kernel that the user's selection has left out.
    LeftOut(Name),
    /// The GPU as a whole.
    #[default]
    Gpu,
    /// The time in which no other owner ran.
    Idle,
}

/// The index of an owner in [`IntervalSet::owners`].
pub(super) type OwnerIndex = usize;

/// The index of [`Owner::Idle`] in every set.
pub(super) const IDLE: OwnerIndex = 0;

/// One owner's part of a span of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Share {
    pub(super) owner: OwnerIndex,
    /// The owner's time in the span. Time in which several owners ran is divided evenly.
    pub(super) ns: f64,
    /// Whether another owner ran at the same time.
    pub(super) overlaps: bool,
}

/// How a span of time divides among the owners.
#[derive(Default)]
pub(super) struct Shares {
    /// The share of each owner that ran.
    pub(super) busy: Vec<Share>,
    pub(super) busy_ns: f64,
    pub(super) idle_ns: f64,
}

impl Shares {
    /// Whether several owners ran.
    pub(super) fn are_shared(&self) -> bool {
        self.busy.len() > 1
    }

    /// Returns a share's fraction of the time in which any owner ran.
    pub(super) fn fraction_of_busy_time(&self, share: &Share) -> f64 {
        share.ns / self.busy_ns
    }

    /// Returns the share of the idle time, if there is any.
    pub(super) fn idle(&self) -> Option<Share> {
        (self.idle_ns > 0.0).then_some(Share {
            owner: IDLE,
            ns: self.idle_ns,
            overlaps: false,
        })
    }
}

/// The moment at which an owner starts or stops running.
#[derive(Clone, Copy)]
struct Edge {
    ns: u64,
    owner: OwnerIndex,
}

/// The intervals in which each owner ran. They may overlap.
pub(super) struct IntervalSet {
    owners: Vec<Owner>,
    /// Both lists are in order of time.
    starts: Vec<Edge>,
    ends: Vec<Edge>,
}

impl IntervalSet {
    pub(super) fn new(intervals: impl IntoIterator<Item = (Range<u64>, Owner)>) -> Self {
        let mut owners = vec![Owner::Idle];
        let mut index_of_owner: HashMap<Owner, OwnerIndex> = HashMap::default();
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for (span, owner) in intervals {
            if span.is_empty() {
                continue;
            }
            let owner = *index_of_owner.entry(owner).or_insert_with(|| {
                owners.push(owner);
                owners.len() - 1
            });
            starts.push(Edge {
                ns: span.start,
                owner,
            });
            ends.push(Edge {
                ns: span.end,
                owner,
            });
        }
        starts.sort_unstable_by_key(|edge| edge.ns);
        ends.sort_unstable_by_key(|edge| edge.ns);
        Self {
            owners,
            starts,
            ends,
        }
    }

    /// Returns [`Owner::Idle`], and then each owner that has an interval.
    pub(super) fn owners(&self) -> &[Owner] {
        &self.owners
    }

    /// Whether no owner ran.
    pub(super) fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Starts to move through the set from its beginning.
    pub(super) fn sweep(&self) -> Sweep<'_> {
        Sweep {
            starts: &self.starts,
            ends: &self.ends,
            running: BTreeMap::new(),
            shares: Shares::default(),
            share_of_owner: vec![None; self.owners.len()],
        }
    }
}

/// Moves forward in time through an [`IntervalSet`].
pub(super) struct Sweep<'a> {
    /// The edges that have not been passed yet.
    starts: &'a [Edge],
    ends: &'a [Edge],
    /// The owners that are running, each with the number of its intervals that are open.
    running: BTreeMap<OwnerIndex, u32>,
    /// The shares of the latest span, and the position of each owner among them.
    shares: Shares,
    share_of_owner: Vec<Option<u32>>,
}

impl Sweep<'_> {
    /// Moves through a span that is not before the last one, and returns its shares.
    pub(super) fn shares_of(&mut self, span: Range<u64>) -> &Shares {
        for share in self.shares.busy.drain(..) {
            self.share_of_owner[share.owner] = None;
        }
        self.shares.busy_ns = 0.0;
        self.shares.idle_ns = 0.0;

        let mut now = span.start;
        while now < span.end {
            self.advance_to(now);
            let until = self.next_edge_ns().min(span.end);
            self.add_to_running((until - now) as f64);
            now = until;
        }
        &self.shares
    }

    /// Divides some time evenly among the owners that are running.
    fn add_to_running(&mut self, ns: f64) {
        let shares = &mut self.shares;
        let owners = self.running.len().min(MAX_CONCURRENT_OWNERS);
        if owners == 0 {
            shares.idle_ns += ns;
            return;
        }
        shares.busy_ns += ns;
        for &owner in self.running.keys().take(owners) {
            let position = *self.share_of_owner[owner].get_or_insert_with(|| {
                shares.busy.push(Share {
                    owner,
                    ns: 0.0,
                    overlaps: false,
                });
                shares.busy.len() as u32 - 1
            });
            let share = &mut shares.busy[position as usize];
            share.ns += ns / owners as f64;
            share.overlaps |= owners > 1;
        }
    }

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
