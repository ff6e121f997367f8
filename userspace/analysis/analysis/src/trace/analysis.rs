//! A trace together with the results that are computed once and shared by all queries.

use std::ops::Deref;
use std::sync::OnceLock;

use gpmu_profile::trace::Trace;

use super::hidden::hidden_cycles;
use super::prefix_sums::PrefixSums;

/// A trace, with caches for the results that take a pass over all its events.
#[derive(Debug)]
pub struct TraceAnalysis {
    trace: Trace,
    hidden: OnceLock<Vec<Box<[u32]>>>,
    prefix_sums: OnceLock<PrefixSums>,
}

impl From<Trace> for TraceAnalysis {
    fn from(trace: Trace) -> Self {
        Self {
            trace,
            hidden: OnceLock::new(),
            prefix_sums: OnceLock::new(),
        }
    }
}

impl From<TraceAnalysis> for Trace {
    fn from(analysis: TraceAnalysis) -> Self {
        analysis.trace
    }
}

impl Deref for TraceAnalysis {
    type Target = Trace;

    fn deref(&self) -> &Trace {
        &self.trace
    }
}

impl TraceAnalysis {
    /// Builds an index that makes the instruction statistics of a range of all waves fast. It pays
    /// for itself in a front end that asks for many ranges, such as the viewer.
    pub fn build_index(&self) {
        self.prefix_sums
            .get_or_init(|| PrefixSums::new(&self.trace, self.hidden()));
    }

    /// The hidden latency in cycles, indexed by wave and then by event.
    ///
    /// The first call computes it on rayon's threads, while other calls wait. So make the first
    /// call from outside a rayon job, or the job may take up another one that waits for it.
    pub fn hidden(&self) -> &[Box<[u32]>] {
        self.hidden.get_or_init(|| hidden_cycles(&self.trace))
    }

    /// Whether [`Self::hidden`] has computed the hidden latency.
    pub(super) fn has_hidden(&self) -> bool {
        self.hidden.get().is_some()
    }

    /// The index, if [`Self::build_index`] has built it.
    pub(super) fn prefix_sums(&self) -> Option<&PrefixSums> {
        self.prefix_sums.get()
    }
}
