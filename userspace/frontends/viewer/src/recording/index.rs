//! Everything that has been worked out for the timeline of one recording.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gpmu_profile::Profile;
use gpmu_session::Session;
use gpmu_session::groups::StepLayout;

use super::groups::TrackGroups;
use super::items::{Items, KernelRanks};
use super::launches::Launches;
use super::plots::DevicePlots;
use super::search::{Matches, Query};
use crate::latest::Latest;

/// The indexes of a recording. [`Recording`] joins them with its profile.
pub(crate) struct RecordingIndex {
    origin_ns: u64,
    steps: StepLayout,
    kernels: KernelRanks,
    /// The number of dispatches that have no time, and so are on no track.
    untimed_calls: usize,
    /// The plots of each GPU that has any, and then those of the host.
    devices: Vec<DevicePlots>,
    groups: OnceLock<TrackGroups>,
    launches: OnceLock<Launches>,
    matches: Latest<Query, Matches>,
}

impl RecordingIndex {
    pub(crate) fn new(session: &Session) -> Self {
        let profile = session.profile();
        let whole = whole_time(profile).unwrap_or(0..1);
        let gpus = (0..profile.gpus.len()).map(|gpu| Some(gpu as u16));
        let devices = gpus.chain([None]);
        let devices = devices.map(|gpu| DevicePlots::new(session, gpu, whole.clone()));
        let dispatches = profile.dispatches.iter();
        // Without dispatches, asking for the steps would read all thread traces to find some.
        let steps = if profile.dispatches.is_empty() {
            StepLayout::default()
        } else {
            session.step_layout()
        };
        Self {
            origin_ns: profile.origin_ns(),
            steps,
            kernels: KernelRanks::new(profile),
            untimed_calls: dispatches
                .filter(|dispatch| dispatch.duration_ns().is_none())
                .count(),
            devices: devices.filter(|device| !device.plots.is_empty()).collect(),
            groups: OnceLock::new(),
            launches: OnceLock::new(),
            matches: Latest::default(),
        }
    }
}

/// Returns the time of a recording, with the calls of the host before and after all else.
pub(crate) fn whole_time(profile: &Profile) -> Option<Range<u64>> {
    let (mut start_ns, mut end_ns) = profile.span_ns()?;
    for call in &profile.calls {
        start_ns = start_ns.min(call.start_ns);
        end_ns = end_ns.max(call.end_ns);
    }
    Some(start_ns..end_ns.max(start_ns.saturating_add(1)))
}

/// A recording with its indexes.
#[derive(Clone, Copy)]
pub(crate) struct Recording<'a> {
    pub(crate) items: Items<'a>,
    index: &'a RecordingIndex,
}

impl<'a> Recording<'a> {
    pub(crate) fn new(profile: &'a Profile, index: &'a RecordingIndex) -> Self {
        let items = Items {
            profile,
            steps: &index.steps,
            kernels: &index.kernels,
            origin_ns: index.origin_ns,
        };
        Self { items, index }
    }

    pub(crate) fn untimed_calls(self) -> usize {
        self.index.untimed_calls
    }

    pub(crate) fn devices(self) -> &'a [DevicePlots] {
        &self.index.devices
    }

    pub(crate) fn groups(self) -> &'a TrackGroups {
        let groups = &self.index.groups;
        groups.get_or_init(|| TrackGroups::new(self.items))
    }

    pub(crate) fn launches(self) -> &'a Launches {
        let launches = &self.index.launches;
        launches.get_or_init(|| Launches::new(self.items))
    }

    /// Returns the items that have a text in their names, unless the text is blank.
    pub(crate) fn matches(self, text: &str, gpus: &[u16]) -> Option<Arc<Matches>> {
        if text.trim().is_empty() {
            return None;
        }
        let query = Query {
            text: text.into(),
            gpus: gpus.to_vec(),
        };
        let search = || Matches::new(self.items, self.groups(), &query);
        Some(self.index.matches.get(query.clone(), search))
    }
}
