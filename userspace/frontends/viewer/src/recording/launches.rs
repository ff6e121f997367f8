//! The kernels and the copies of a recording, in the order in which the host launched them.

use std::ops::Range;

use super::items::{Items, LaunchTime};
use crate::destination::{Item, ItemKind};

/// A kernel or a copy whose launch was traced.
#[derive(Clone, Copy)]
pub(crate) struct Launched {
    pub(crate) launch: LaunchTime,
    pub(crate) work: Item,
}

pub(crate) struct Launches(Vec<Launched>);

impl Launches {
    pub(crate) fn new(items: Items<'_>) -> Self {
        let mut launches = Vec::new();
        for work in items.all(&[ItemKind::Dispatch, ItemKind::Copy]) {
            if items.times(work).is_none() {
                continue;
            }
            if let Some(launch) = items.launch(work) {
                launches.push(Launched { launch, work });
            }
        }
        launches.sort_by_key(|launched| launched.launch.ns);
        Self(launches)
    }

    /// Returns whether no launch was traced.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the work that any thread launched in some times.
    pub(crate) fn during(&self, times: &Range<u64>) -> &[Launched] {
        let count_before = |ns: u64| self.0.partition_point(|known| known.launch.ns < ns);
        let first = count_before(times.start);
        &self.0[first..count_before(times.end).max(first)]
    }

    /// Returns the work that was launched inside a scope or a call.
    pub(crate) fn inside(&self, items: Items<'_>, host: Item) -> impl Iterator<Item = Launched> {
        let times = items.times(host).unwrap_or_default();
        // A coarse clock can give a launching call no length.
        let times = times.start..times.end.max(times.start.saturating_add(1));
        let tid = items.thread(host);
        let launches = self.during(&times).iter().copied();
        launches.filter(move |launched| Some(launched.launch.tid) == tid)
    }
}
