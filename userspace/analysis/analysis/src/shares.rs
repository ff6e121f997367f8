//! Sharing out spans of time among those who were at work in them.

use std::collections::BTreeMap;

/// The owner of the time in which nobody was at work.
pub(crate) const NOBODY: u32 = u32::MAX;
/// When more than so many are at work at once, the others get nothing. It keeps the cost linear.
const MAX_AT_ONCE: usize = 256;

/// One owner's part of one span.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    pub(crate) span: usize,
    pub(crate) owner: u32,
    /// Its time in the span. Time that several had is divided evenly.
    pub(crate) ns: f64,
    /// Its part of the work in the span. Nobody has any if someone was at work.
    pub(crate) of_work: f64,
    /// Whether another was at work in the span too.
    pub(crate) mixed: bool,
    /// Whether that was at the same time.
    pub(crate) overlapped: bool,
}

/// When each owner starts and stops.
pub(crate) struct IntervalSet(Vec<(u64, bool, u32)>);

impl IntervalSet {
    pub(crate) fn new(work: impl Iterator<Item = (u64, u64, u32)>) -> Self {
        let work = work.filter(|(start, end, _)| start < end);
        let mut edges: Vec<_> = work
            .flat_map(|(start, end, owner)| [(start, true, owner), (end, false, owner)])
            .collect();
        edges.sort_unstable();
        Self(edges)
    }

    /// The shares of spans that follow each other.
    pub(crate) fn share(&self, spans: impl Iterator<Item = (u64, u64)>) -> Vec<Share> {
        let (mut edges, mut active, mut shares) = (
            self.0.iter().peekable(),
            BTreeMap::<u32, u32>::new(),
            Vec::new(),
        );
        for (span, (mut now, end)) in spans.enumerate() {
            let mut owners: BTreeMap<u32, (f64, bool)> = BTreeMap::new();
            while now < end {
                while let Some(&(_, starts, owner)) = edges.next_if(|(time, ..)| *time <= now) {
                    match (active.entry(owner).or_default(), starts) {
                        (count, true) => *count += 1,
                        (..=1, false) => _ = active.remove(&owner),
                        (count, false) => *count -= 1,
                    }
                }
                let (until, count) = (
                    edges.peek().map_or(end, |(time, ..)| end.min(*time)),
                    active.len().min(MAX_AT_ONCE),
                );
                for owner in active
                    .keys()
                    .copied()
                    .take(count)
                    .chain(active.is_empty().then_some(NOBODY))
                {
                    let (ns, overlapped) = owners.entry(owner).or_default();
                    (*ns, *overlapped) = (
                        *ns + (until - now) as f64 / count.max(1) as f64,
                        *overlapped || count > 1,
                    );
                }
                now = until;
            }
            let (workers, busy) = owners
                .range(..NOBODY)
                .fold((0, 0.0), |(count, busy), (_, (ns, _))| {
                    (count + 1, busy + ns)
                });
            shares.extend(owners.into_iter().map(|(owner, (ns, overlapped))| {
                let of_work = if owner == NOBODY {
                    u8::from(workers == 0).into()
                } else {
                    ns / busy
                };
                Share {
                    span,
                    owner,
                    ns,
                    of_work,
                    mixed: workers > 1 && owner != NOBODY,
                    overlapped,
                }
            }));
        }
        shares
    }
}
