//! The tracks of a thread trace: its dispatches, the lifetimes of the waves on all CUs, and
//! markers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_analysis::trace::{Selection, markers, occupancy};
use gpmu_profile::trace::Trace;
use gpmu_profile::{Name, Names};
use gpmu_session::table::{NAME_WIDTH, kernel_labels};
use gpmu_sqtt::Place;

use super::colour::{Colour, RANKED_COLOURS};
use super::row::SpanStyle;
use super::track::{self, MAX_DEPTH, Track, TrackSpan};
use crate::destination::Destination;

/// A CU of the GPU, or from gfx10 on a WGP.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CuId {
    pub(crate) se: u32,
    pub(crate) cu: u8,
}

/// A wave slot of the GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlotId {
    pub(crate) se: u32,
    pub(crate) place: Place,
}

impl SlotId {
    /// Returns the CU that the slot belongs to.
    pub(crate) fn cu(self) -> CuId {
        CuId {
            se: self.se,
            cu: self.place.cu,
        }
    }
}

/// The lifetimes of all waves of one kernel.
pub(crate) struct KernelTrack {
    /// The kernel's index in the trace.
    pub(crate) kernel: u32,
    pub(crate) track: Track,
}

/// How the waves and the dispatches of each kernel look. A span's id is the index of its kernel.
pub(crate) struct KernelStyles {
    names: Vec<String>,
    labels: Vec<String>,
    colours: Vec<Colour>,
}

impl KernelStyles {
    fn new(trace: &Trace, ranked: &[KernelTrack]) -> Self {
        let names = Vec::from_iter(trace.kernels.iter().map(|kernel| kernel.name.as_str()));
        let mut colours = vec![Colour::OTHER_KERNEL; names.len()];
        for (rank, track) in ranked.iter().enumerate() {
            colours[track.kernel as usize] = Colour::of_rank(rank);
        }
        Self {
            labels: kernel_labels(&names, NAME_WIDTH),
            names: names.into_iter().map(String::from).collect(),
            colours,
        }
    }

    /// Returns the destination of the kernel at an index.
    pub(crate) fn destination(&self, kernel: u32) -> Destination {
        Destination::kernel(&self.names[kernel as usize])
    }
}

impl SpanStyle for KernelStyles {
    fn colour(&self, id: u32) -> Colour {
        self.colours[id as usize]
    }

    fn text(&self, id: u32) -> String {
        self.labels[id as usize].clone()
    }
}

/// The names of the markers. A span's id is the number of its name.
#[derive(Default)]
pub(crate) struct MarkerStyles(Names);

impl SpanStyle for MarkerStyles {
    fn colour(&self, _id: u32) -> Colour {
        Colour::SCOPE
    }

    fn text(&self, id: u32) -> String {
        self.0.get(Name(id)).into()
    }
}

/// All tracks of one thread trace.
pub(crate) struct WaveTracks {
    /// The dispatches, by depth.
    pub(crate) dispatches: BTreeMap<usize, Track>,
    /// The kernels that have the most wave time, with the most first.
    pub(crate) kernels: Vec<KernelTrack>,
    /// The lifetimes of the waves of each CU.
    pub(crate) cus: BTreeMap<CuId, Track>,
    /// The lifetimes of the waves of each wave slot.
    pub(crate) slots: BTreeMap<SlotId, Track>,
    /// The markers, by wave slot and depth.
    markers: BTreeMap<(SlotId, usize), Track>,
    /// The number of further kernels that had waves.
    pub(crate) other_kernels: usize,
    pub(crate) kernel_styles: KernelStyles,
    pub(crate) marker_styles: MarkerStyles,
}

impl WaveTracks {
    /// Indexes the dispatches, the wave lifetimes and the markers of a trace.
    pub(crate) fn new(trace: &Trace) -> Self {
        let mut cus = BTreeMap::<CuId, Vec<TrackSpan>>::new();
        let mut slots = BTreeMap::<SlotId, Vec<TrackSpan>>::new();
        let mut kernels = BTreeMap::<u32, Vec<TrackSpan>>::new();
        for (engine, lifetime, times) in occupancy::lifetimes(trace, &Selection::default()) {
            let slot = SlotId {
                se: engine.se,
                place: lifetime.place(),
            };
            let id = lifetime.kernel().into();
            let span = TrackSpan { times, id };
            cus.entry(slot.cu()).or_default().push(span.clone());
            slots.entry(slot).or_default().push(span.clone());
            kernels.entry(id).or_default().push(span);
        }
        let mut marker_styles = MarkerStyles::default();
        let other_kernels = kernels.len().saturating_sub(RANKED_COLOURS);
        let kernels = busiest_kernels(kernels);
        Self {
            dispatches: dispatch_tracks(trace),
            kernel_styles: KernelStyles::new(trace, &kernels),
            kernels,
            other_kernels,
            cus: track::index_all(cus),
            slots: track::index_all(slots),
            markers: marker_tracks(trace, &mut marker_styles.0),
            marker_styles,
        }
    }

    /// Returns the marker tracks of a wave slot, outermost first.
    pub(crate) fn markers_of(&self, slot: SlotId) -> impl Iterator<Item = &Track> {
        let tracks = self.markers.range((slot, 0)..=(slot, MAX_DEPTH));
        tracks.map(|(_, track)| track)
    }
}

fn busiest_kernels(lifetimes: BTreeMap<u32, Vec<TrackSpan>>) -> Vec<KernelTrack> {
    let mut kernels = Vec::from_iter(lifetimes);
    kernels.sort_by_cached_key(|(_, spans)| Reverse(total_time(spans)));
    kernels.truncate(RANKED_COLOURS);
    kernels
        .into_iter()
        .map(|(kernel, spans)| KernelTrack {
            kernel,
            track: Track::new(spans),
        })
        .collect()
}

fn total_time(spans: &[TrackSpan]) -> u128 {
    spans
        .iter()
        .map(|span| u128::from(span.times.end - span.times.start))
        .sum()
}

fn dispatch_tracks(trace: &Trace) -> BTreeMap<usize, Track> {
    let mut spans = Vec::new();
    for dispatch in occupancy::dispatches(trace) {
        spans.push(TrackSpan {
            times: dispatch.begin..dispatch.end,
            id: dispatch.index.into(),
        });
    }
    spans.sort_by_key(|span| span.times.start);
    track::index_all(track::stack(spans))
}

/// Indexes the markers by wave slot and depth, and adds their names to `names`.
fn marker_tracks(trace: &Trace, names: &mut Names) -> BTreeMap<(SlotId, usize), Track> {
    let mut rows = BTreeMap::<(SlotId, usize), Vec<TrackSpan>>::new();
    for marker in markers::markers(trace, &Selection::default()) {
        let slot = SlotId {
            se: marker.se,
            place: marker.place(),
        };
        let Name(id) = names.add(&marker.name);
        let span = TrackSpan {
            times: marker.begin..marker.end.unwrap_or(marker.begin),
            id,
        };
        let depth = marker.depth.min(MAX_DEPTH);
        rows.entry((slot, depth)).or_default().push(span);
    }
    track::index_all(rows)
}
