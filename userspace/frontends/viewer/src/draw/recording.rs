//! The tracks and plots of a recording: its kernels, copies, scopes, counters and sensors.
//!
//! Times are nanoseconds from the start of the recording.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::{Kind, Name, Profile};
use gpmu_session::series::{self, Quantity};

use super::colour::{Colour, NAME_COLOURS};
use super::curve::Curve;
use super::track::{self, NamedSpan, Track};

/// The most tracks, and the most plots. Further ones are left out.
const MAX_ROWS: usize = 200;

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

/// The plot of a counter, a sensor or a metric, of a whole GPU or of the host.
pub(crate) struct SeriesPlot {
    pub(crate) group: String,
    pub(crate) name: String,
    pub(crate) colour: Colour,
    pub(crate) curve: Curve,
}

/// Everything that the timeline of a recording draws.
pub(crate) struct RecordingTracks {
    pub(crate) tracks: Vec<LabelledTrack>,
    pub(crate) plots: Vec<SeriesPlot>,
    /// The rate of each series that counts in one unit of a GPU, by its index among the profile's
    /// series. The heat map is drawn from these.
    pub(crate) unit_rates: BTreeMap<usize, Curve>,
    /// The kernels that the legend names, with the longest total time first.
    pub(crate) legend_kernels: Vec<Name>,
}

impl RecordingTracks {
    /// Indexes the spans and the series of a recording.
    pub(crate) fn new(profile: &Profile) -> Self {
        let origin_ns = series::origin_ns(profile);
        let plots = series::quantities(profile)
            .iter()
            .take(MAX_ROWS)
            .map(|quantity| plot(profile, quantity, origin_ns))
            .collect();
        let mut legend_kernels = series::kernels_by_time(profile);
        legend_kernels.truncate(MAX_LEGEND_KERNELS);
        Self {
            tracks: labelled_tracks(profile, origin_ns),
            plots,
            unit_rates: unit_rates(profile, origin_ns),
            legend_kernels,
        }
    }
}

fn gpu_name(profile: &Profile, gpu: u16) -> &str {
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

fn plot(profile: &Profile, quantity: &Quantity<'_>, origin_ns: u64) -> SeriesPlot {
    let heading = match quantity.kind {
        Kind::Counter => "Counters per second",
        Kind::Sensor => "Sensors",
        Kind::Host => "Host",
        Kind::Derived => "Metrics",
    };
    let group = match quantity.gpu {
        Some(gpu) => format!("{heading} of {}", gpu_name(profile, gpu)),
        None => heading.into(),
    };
    let colour = match quantity.kind {
        Kind::Counter => Colour::COUNTER,
        Kind::Sensor | Kind::Host | Kind::Derived => Colour::READING,
    };
    SeriesPlot {
        group,
        name: quantity.name.into(),
        colour,
        curve: Curve::new(quantity.levels(origin_ns)),
    }
}

fn unit_rates(profile: &Profile, origin_ns: u64) -> BTreeMap<usize, Curve> {
    let mut rates = BTreeMap::new();
    for (index, unit) in profile.series.iter().enumerate() {
        if series::has_levels(unit) && !unit.key.place.is_empty() {
            rates.insert(index, Curve::new(series::levels(unit, origin_ns)));
        }
    }
    rates
}
