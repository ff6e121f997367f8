//! The arrows from the host's calls to the kernels and copies that they launched.

use gpmu_analysis::schedule::HostCalls;
use gpmu_profile::Profile;

/// An arrow, as the call at its start sees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flow {
    /// An index into the profile's calls.
    call: usize,
    id: u64,
}

/// Each dispatch and copy whose call was traced has one arrow. A graph's launch starts many.
#[derive(Default)]
pub(super) struct Flows {
    /// The id of the arrow to each dispatch and to each copy. Both lists are empty without calls.
    to_dispatches: Vec<Option<u64>>,
    to_copies: Vec<Option<u64>>,
    /// All arrows, in order of their calls.
    from_calls: Vec<Flow>,
}

impl Flows {
    pub(super) fn new(profile: &Profile) -> Self {
        let mut flows = Self::default();
        if profile.calls.is_empty() {
            return flows;
        }
        let host = HostCalls::new(profile);
        let mut add_flow = |tid: u32, launched_ns: Option<u64>| {
            let call = host.launching_call(tid, launched_ns?)?.index();
            let id = flows.from_calls.len() as u64 + 1;
            flows.from_calls.push(Flow { call, id });
            Some(id)
        };
        for (index, dispatch) in profile.dispatches.iter().enumerate() {
            let launched_ns = dispatch.duration_ns().and(profile.launched(index));
            let id = add_flow(profile.launch(dispatch).tid, launched_ns);
            flows.to_dispatches.push(id);
        }
        for origin in &profile.copy_origins {
            let id = add_flow(origin.tid, origin.launched_ns);
            flows.to_copies.push(id);
        }
        flows.from_calls.sort_unstable();
        flows
    }

    pub(super) fn ending_at_dispatch(&self, index: usize) -> Option<u64> {
        *self.to_dispatches.get(index)?
    }

    pub(super) fn ending_at_copy(&self, index: usize) -> Option<u64> {
        *self.to_copies.get(index)?
    }

    pub(super) fn starting_at_call(&self, index: usize) -> Vec<u64> {
        let first = self.from_calls.partition_point(|flow| flow.call < index);
        let flows = self.from_calls[first..].iter();
        let of_call = flows.take_while(|flow| flow.call == index);
        of_call.map(|flow| flow.id).collect()
    }
}
