//! Occupancy: how many waves ran at once, where, and for which dispatch.
//!
//! A trace has the instructions of only one CU of each engine, but the start and the end of every
//! wave on all its CUs. Occupancy needs only those. The number of waves at any cycle is the number
//! of starts before it, less the number of ends:
//!
//! ```text
//! cycle       0        100       200       300       400
//! wave A      |-------------------|
//! wave B                |-----------------------------|
//! running          1         2         1         1
//! ```
//!
//! Here [`occupancy`] gives a `max_waves` of 2, and a `mean_waves` of 1.25, which is the 500 cycles
//! of both waves over the 400 from the first start to the last end. With two bins, [`over_time`]
//! gives 1.5 and 1.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_profile::trace::{Engine, Lifetime, Trace};
use gpmu_sqtt::Place;
use serde::Serialize;

#[doc(hidden)]
#[deprecated(note = "use `OccupancyBy`")]
pub use self::OccupancyBy as By;
use super::bins::Bins;
pub use super::dispatches::{TracedDispatch, add_dispatches, dispatches};
use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Dispatched;

/// The selected waves of all CUs, each with its engine and its cycles in the selected range.
pub fn lifetimes<'a>(
    trace: &'a Trace,
    selection: &'a Selection,
) -> impl Iterator<Item = (&'a Engine, Lifetime, Range<u64>)> {
    trace.engines.iter().flat_map(move |engine| {
        engine.lifetimes.iter().filter_map(move |&life| {
            let span = selection.clip(life.span());
            let is_in_range = selection.range.is_none() || !span.is_empty();
            let is_selected = is_in_range && selection.covers(engine.se, life.place());
            is_selected.then_some((engine, life, span))
        })
    })
}

/// How [`occupancy`] groups the waves into rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyBy {
    /// A row for each kernel.
    Kernel,
    /// A row for each shader engine.
    Se,
    /// A row for each CU.
    Cu,
    /// A row for each SIMD.
    Simd,
    /// A row for each wave.
    Wave,
}

/// A group of waves: a row of `gpmu trace occupancy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Occupancy {
    /// The number of the shader engine, unless the rows are by kernel.
    pub se: Option<u32>,
    /// The number of the CU, if the rows are by CU, SIMD or wave.
    pub cu: Option<u8>,
    /// The number of the SIMD, if the rows are by SIMD or wave.
    pub simd: Option<u8>,
    /// The number of the wave slot, if the rows are by wave.
    pub slot: Option<u8>,
    /// The number of waves in the group.
    pub waves: u64,
    /// The cycle at which the first wave started.
    pub begin: u64,
    /// The cycle at which the last wave ended.
    pub end: u64,
    /// The mean lifetime of a wave, in cycles.
    pub mean_cycles: f64,
    /// The mean number of waves that ran at once, from `begin` to `end`.
    pub mean_waves: Option<f64>,
    /// The greatest number of waves that ran at once.
    pub max_waves: u64,
    /// The mean number of waves that ran at once on each SIMD that ran any.
    pub mean_waves_per_simd: Option<f64>,
    /// The name of the kernel, if the rows are by kernel or wave.
    pub kernel: Option<String>,
}

/// What the waves of a row have in common. The order of the fields is that of the rows.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    se: Option<u32>,
    wave: Option<usize>,
    cu: Option<u8>,
    simd: Option<u8>,
    kernel: Option<u16>,
}

impl GroupKey {
    fn new(by: OccupancyBy, se: u32, wave: usize, life: Lifetime) -> Self {
        use OccupancyBy::{Cu, Kernel, Simd, Wave};

        let place = life.place();
        Self {
            se: (by != Kernel).then_some(se),
            wave: (by == Wave).then_some(wave),
            cu: matches!(by, Cu | Simd | Wave).then_some(place.cu),
            simd: matches!(by, Simd | Wave).then_some(place.simd),
            kernel: matches!(by, Kernel | Wave).then_some(life.kernel()),
        }
    }
}

/// Where and when a wave ran.
struct Residency {
    se: u32,
    place: Place,
    span: Range<u64>,
}

/// The start or the end of a wave. In one cycle the ends sort first, so that a wave and the one
/// that takes over its slot do not count as running at once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    cycle: u64,
    is_start: bool,
}

/// A row for each group of the selected waves.
pub fn occupancy(trace: &Trace, selection: &Selection, by: OccupancyBy) -> Vec<Occupancy> {
    let mut groups: BTreeMap<GroupKey, Vec<Residency>> = BTreeMap::new();
    for (index, (engine, life, span)) in lifetimes(trace, selection).enumerate() {
        let key = GroupKey::new(by, engine.se, index, life);
        groups.entry(key).or_default().push(Residency {
            se: engine.se,
            place: life.place(),
            span,
        });
    }
    groups
        .into_iter()
        .map(|(key, waves)| row(trace, &key, &waves))
        .collect()
}

/// The row of a group, which has at least one wave.
fn row(trace: &Trace, key: &GroupKey, waves: &[Residency]) -> Occupancy {
    let edges = sorted_edges(waves);
    let begin = edges[0].cycle;
    let end = edges[edges.len() - 1].cycle;
    let lifetimes = waves.iter().map(|wave| wave.span.end - wave.span.start);
    let wave_cycles: f64 = lifetimes.map(|cycles| cycles as f64).sum();
    let mean_waves = (end > begin).then(|| wave_cycles / (end - begin) as f64);
    let simds: BTreeSet<_> = waves
        .iter()
        .map(|wave| (wave.se, wave.place.cu, wave.place.simd))
        .collect();
    let kernel = key.kernel.map(|index| &trace.kernels[usize::from(index)]);
    Occupancy {
        se: key.se,
        cu: key.cu,
        simd: key.simd,
        slot: key.wave.is_some().then_some(waves[0].place.slot),
        waves: waves.len() as u64,
        begin,
        end,
        mean_cycles: wave_cycles / waves.len() as f64,
        mean_waves,
        max_waves: max_running(&edges),
        mean_waves_per_simd: mean_waves.map(|mean| mean / simds.len() as f64),
        kernel: kernel.map(|kernel| kernel.name.clone()),
    }
}

fn sorted_edges(waves: &[Residency]) -> Vec<Edge> {
    let mut edges = Vec::with_capacity(2 * waves.len());
    for wave in waves {
        edges.push(Edge {
            cycle: wave.span.start,
            is_start: true,
        });
        edges.push(Edge {
            cycle: wave.span.end,
            is_start: false,
        });
    }
    edges.sort_unstable();
    edges
}

/// The most waves that ran at once. A wave that took no cycle still ran, so it is at least 1.
fn max_running(edges: &[Edge]) -> u64 {
    // The end of such a wave sorts before its start, so the count can fall below 0.
    let mut running: i64 = 0;
    let mut max = 1;
    for edge in edges {
        running += if edge.is_start { 1 } else { -1 };
        max = max.max(running);
    }
    max as u64
}

/// The mean number of waves in each of `count` bins of time. There is a series for each index of
/// the trace's kernels, or with `by_engine` for each number of a shader engine.
pub fn over_time(
    trace: &Trace,
    selection: &Selection,
    count: usize,
    by_engine: bool,
) -> BTreeMap<u32, Bins> {
    let range = selection.range_in(trace);
    let mut series = BTreeMap::new();
    for (engine, life, span) in lifetimes(trace, selection) {
        let key = if by_engine {
            engine.se
        } else {
            life.kernel().into()
        };
        let bins = series
            .entry(key)
            .or_insert_with(|| Bins::new(range.clone(), count));
        bins.add(span);
    }
    series
}
