//! The tracks of a thread trace: its dispatches, the lifetimes of the waves on all CUs, and
//! markers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_analysis::trace::{Selection, markers, occupancy};
use gpmu_profile::trace::Trace;
use gpmu_profile::{Name, Names};
use gpmu_session::table::{NAME_WIDTH, clip};
use gpmu_sqtt::Place;

use super::colour::NAME_COLOURS;
use super::track::{self, NamedSpan, Track};

/// The most kernels that get a plot and a place in the legend. There are no more colours than this.
const MAX_KERNELS: usize = NAME_COLOURS as usize;

/// Markers that are nested this deep, or deeper, are left out.
const MAX_MARKER_DEPTH: usize = 8;

/// Markers take their colours from the middle of the palette on, so that the first markers differ
/// from the first kernels, whose waves are drawn just above them.
const FIRST_MARKER_COLOUR: u32 = NAME_COLOURS / 2;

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
    /// The number that [`kernel_name`] takes.
    pub(crate) name: u32,
    pub(crate) track: Track,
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
    marker_names: Names,
}

impl WaveTracks {
    /// Indexes the dispatches, the wave lifetimes and the markers of a trace.
    pub(crate) fn new(trace: &Trace) -> Self {
        let mut cus = BTreeMap::<CuId, Vec<NamedSpan>>::new();
        let mut slots = BTreeMap::<SlotId, Vec<NamedSpan>>::new();
        let mut kernels = BTreeMap::<u32, Vec<NamedSpan>>::new();
        for (engine, lifetime, times) in occupancy::lifetimes(trace, &Selection::default()) {
            let slot = SlotId {
                se: engine.se,
                place: lifetime.place(),
            };
            let name = kernel_number(lifetime.kernel());
            let span = NamedSpan { times, name };
            cus.entry(slot.cu()).or_default().push(span.clone());
            slots.entry(slot).or_default().push(span.clone());
            kernels.entry(name).or_default().push(span);
        }
        let mut marker_names = Names::default();
        Self {
            dispatches: dispatch_tracks(trace),
            kernels: busiest_kernels(kernels),
            cus: track::index_all(cus),
            slots: track::index_all(slots),
            markers: marker_tracks(trace, &mut marker_names),
            marker_names,
        }
    }

    /// Returns the marker tracks of a wave slot, outermost first.
    pub(crate) fn markers_of(&self, slot: SlotId) -> impl Iterator<Item = &Track> {
        let tracks = self.markers.range((slot, 0)..(slot, MAX_MARKER_DEPTH));
        tracks.map(|(_, track)| track)
    }

    /// Returns the name of a span on a marker track.
    pub(crate) fn marker_name(&self, number: u32) -> String {
        let name = Name(number - FIRST_MARKER_COLOUR);
        self.marker_names.get(name).into()
    }
}

/// Numbers a kernel by its index in the trace. Index 0 is the unknown kernel, which is rare, so the
/// numbers are shifted to give the first real kernel the first colour.
fn kernel_number(index: u16) -> u32 {
    u32::from(index).wrapping_sub(1)
}

/// Returns the name of a span on a track of waves or dispatches.
pub(crate) fn kernel_name(trace: &Trace, number: u32) -> String {
    match trace.kernels.get(number.wrapping_add(1) as usize) {
        Some(kernel) => clip(&kernel.name, NAME_WIDTH),
        None => String::new(),
    }
}

fn busiest_kernels(lifetimes: BTreeMap<u32, Vec<NamedSpan>>) -> Vec<KernelTrack> {
    let mut kernels = Vec::from_iter(lifetimes);
    kernels.sort_by_cached_key(|(_, spans)| Reverse(total_time(spans)));
    kernels.truncate(MAX_KERNELS);
    kernels
        .into_iter()
        .map(|(name, spans)| KernelTrack {
            name,
            track: Track::new(spans),
        })
        .collect()
}

fn total_time(spans: &[NamedSpan]) -> u128 {
    spans
        .iter()
        .map(|span| u128::from(span.times.end - span.times.start))
        .sum()
}

fn dispatch_tracks(trace: &Trace) -> BTreeMap<usize, Track> {
    let mut spans = Vec::new();
    for dispatch in occupancy::dispatches(trace) {
        spans.push(NamedSpan {
            times: dispatch.begin..dispatch.end,
            name: kernel_number(dispatch.index),
        });
    }
    spans.sort_by_key(|span| span.times.start);
    track::index_all(track::stack(spans))
}

/// Indexes the markers by wave slot and depth, and adds their names to `names`.
fn marker_tracks(trace: &Trace, names: &mut Names) -> BTreeMap<(SlotId, usize), Track> {
    let mut rows = BTreeMap::<(SlotId, usize), Vec<NamedSpan>>::new();
    for marker in markers::markers(trace, &Selection::default()) {
        if marker.depth >= MAX_MARKER_DEPTH {
            continue;
        }
        let slot = SlotId {
            se: marker.se,
            place: marker.place(),
        };
        let Name(number) = names.add(&marker.name);
        let span = NamedSpan {
            times: marker.begin..marker.end.unwrap_or(marker.begin),
            name: number + FIRST_MARKER_COLOUR,
        };
        rows.entry((slot, marker.depth)).or_default().push(span);
    }
    track::index_all(rows)
}
