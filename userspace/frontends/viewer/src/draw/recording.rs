//! The tracks of a recording: its kernels, copies and scopes.
//!
//! Times are nanoseconds from the start of the recording.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::{Name, Profile};
use gpmu_session::series;

use super::colour::NAME_COLOURS;
use super::track::{self, NamedSpan, Track};

/// The most tracks, and the most plots. Further ones are left out.
pub(super) const MAX_ROWS: usize = 200;

/// The most kernels in the legend. There are no more colours than this.
const MAX_LEGEND_KERNELS: usize = NAME_COLOURS as usize;

/// Whose spans a track holds. The timeline shows the tracks in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TrackKey {
    /// The dispatches of one queue.
    Queue { gpu: u16, queue: u32 },
    /// All memory copies.
    Copies,
    /// The scopes of one thread. `tid` is 0 if only the process is known.
    Thread { pid: u32, tid: u32 },
}

impl TrackKey {
    fn group(self, profile: &Profile) -> String {
        match self {
            Self::Queue { gpu, .. } => format!("Kernels of {}", gpu_name(profile, gpu)),
            Self::Copies => "Copies".into(),
            Self::Thread { .. } => "Scopes".into(),
        }
    }

    fn label(self) -> String {
        match self {
            Self::Queue { queue, .. } => format!("queue {queue}"),
            Self::Copies => String::new(),
            Self::Thread { pid, tid: 0 } => format!("process {pid}"),
            Self::Thread { tid, .. } => format!("thread {tid}"),
        }
    }
}

/// One row of spans, whose names are indices of the profile's names.
pub(crate) struct LabelledTrack {
    pub(crate) group: String,
    pub(crate) label: String,
    pub(crate) track: Track,
}

/// The spans that the timeline of a recording draws.
pub(crate) struct RecordingTracks {
    /// The start of the recording, on the clock of its events.
    pub(crate) origin_ns: u64,
    pub(crate) tracks: Vec<LabelledTrack>,
    /// The kernels that the legend names, with the longest total time first.
    pub(crate) legend_kernels: Vec<Name>,
}

impl RecordingTracks {
    /// Indexes the spans of a recording.
    pub(crate) fn new(profile: &Profile) -> Self {
        let origin_ns = series::origin_ns(profile);
        let mut legend_kernels = series::kernels_by_time(profile);
        legend_kernels.truncate(MAX_LEGEND_KERNELS);
        Self {
            origin_ns,
            tracks: labelled_tracks(profile, origin_ns),
            legend_kernels,
        }
    }
}

pub(super) fn gpu_name(profile: &Profile, gpu: u16) -> &str {
    &profile.gpus[usize::from(gpu)].name
}

fn spans_by_track(profile: &Profile, origin_ns: u64) -> BTreeMap<TrackKey, Vec<NamedSpan>> {
    let mut spans = BTreeMap::<TrackKey, Vec<NamedSpan>>::new();
    let mut add = |key: TrackKey, times: Range<u64>, Name(name): Name| {
        let times = times.start.saturating_sub(origin_ns)..times.end.saturating_sub(origin_ns);
        spans
            .entry(key)
            .or_default()
            .push(NamedSpan { times, name });
    };
    for dispatch in &profile.dispatches {
        if dispatch.duration_ns().is_none() {
            continue;
        }
        let launch = profile.launch(dispatch);
        let key = TrackKey::Queue {
            gpu: launch.gpu,
            queue: launch.queue,
        };
        add(key, dispatch.start_ns..dispatch.end_ns, launch.name);
    }
    for copy in &profile.transfers {
        add(TrackKey::Copies, copy.start_ns..copy.end_ns, copy.direction);
    }
    for scope in &profile.scopes {
        let key = TrackKey::Thread {
            pid: scope.pid,
            tid: scope.tid,
        };
        add(key, scope.start_ns..scope.end_ns, scope.name);
    }
    spans
}

/// Stacks the spans of each queue and thread into rows, of which only the first has a label.
fn labelled_tracks(profile: &Profile, origin_ns: u64) -> Vec<LabelledTrack> {
    let mut rows = BTreeMap::new();
    let owners = spans_by_track(profile, origin_ns);
    for (key, mut spans) in owners.into_iter().take(MAX_ROWS) {
        track::sort_outermost_first(&mut spans);
        for (depth, spans) in track::stack(spans) {
            rows.insert((key, depth), spans);
        }
    }
    let mut tracks = Vec::new();
    for ((key, depth), track) in track::index_all(rows).into_iter().take(MAX_ROWS) {
        let label = if depth == 0 {
            key.label()
        } else {
            String::new()
        };
        tracks.push(LabelledTrack {
            group: key.group(profile),
            label,
            track,
        });
    }
    tracks
}
