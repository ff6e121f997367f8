//! All waves of the traced engines: where they ran, and for which dispatch.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Engine, Lifetime, Trace};
use gpmu_profile::{Device, Dispatch, Launch, Profile};
use serde::Serialize;

#[doc(hidden)]
#[deprecated(note = "use `OccupancyBy`")]
pub use self::OccupancyBy as By;
use super::bins::Bins;
use super::{Selection, clock};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Dispatched;

/// The selected waves of all CUs, with their cycles in the range.
pub fn lifetimes<'a>(
    trace: &'a Trace,
    selection: &'a Selection,
) -> impl Iterator<Item = (&'a Engine, Lifetime, Range<u64>)> {
    let all = trace.engines.iter().flat_map(move |engine| {
        engine
            .lifetimes
            .iter()
            .map(move |&life| (engine, life, selection.clip(life.span())))
    });
    all.filter(move |(engine, life, span)| {
        selection.covers(engine.se, life.place()) && (selection.range.is_none() || !span.is_empty())
    })
}

/// What makes a row of occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the choices of --by")]
pub enum OccupancyBy {
    Kernel,
    Se,
    Cu,
    Simd,
    Wave,
}

/// Some waves.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[expect(
    missing_docs,
    reason = "they are the columns of 'gpmu trace occupancy'"
)]
pub struct Occupancy {
    pub se: Option<u32>,
    pub cu: Option<u8>,
    pub simd: Option<u8>,
    pub slot: Option<u8>,
    pub waves: u64,
    pub begin: u64,
    pub end: u64,
    pub mean_cycles: f64,
    /// How many ran at once, on average and at most.
    pub mean_waves: Option<f64>,
    pub max_waves: u64,
    /// The mean for each SIMD that ran any.
    pub mean_waves_per_simd: Option<f64>,
    pub kernel: Option<String>,
}

/// The waves, grouped.
pub fn occupancy(trace: &Trace, selection: &Selection, by: OccupancyBy) -> Vec<Occupancy> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, (engine, life, span)) in lifetimes(trace, selection).enumerate() {
        let (place, level) = (life.place(), by as usize);
        let key = (
            (level >= 1).then_some(engine.se),
            (level == 4).then_some(index),
            (level >= 2).then_some(place.cu),
            (level >= 3).then_some(place.simd),
        );
        groups
            .entry((
                key,
                matches!(by, OccupancyBy::Kernel | OccupancyBy::Wave).then_some(life.kernel()),
            ))
            .or_default()
            .push((span, (engine.se, place.cu, place.simd), place.slot));
    }
    let mut rows = Vec::new();
    for (((se, wave, cu, simd), kernel), waves) in groups {
        let mut edges: Vec<(u64, bool)> = waves
            .iter()
            .flat_map(|(span, ..)| [(span.start, true), (span.end, false)])
            .collect();
        edges.sort_unstable();
        let running = edges.iter().scan(0i64, |running, &(_, is_start)| {
            *running += if is_start { 1 } else { -1 };
            Some(*running)
        });
        let (begin, end, cycles) = (
            edges[0].0,
            edges[edges.len() - 1].0,
            waves
                .iter()
                .map(|(span, ..)| (span.end - span.start) as f64)
                .sum::<f64>(),
        );
        let (mean_waves, simds) = (
            (end > begin).then(|| cycles / (end - begin) as f64),
            waves
                .iter()
                .map(|(_, simd, _)| simd)
                .collect::<std::collections::BTreeSet<_>>()
                .len(),
        );
        rows.push(Occupancy {
            se,
            cu,
            simd,
            slot: wave.map(|_| waves[0].2),
            waves: waves.len() as u64,
            begin,
            end,
            mean_cycles: cycles / waves.len() as f64,
            mean_waves,
            max_waves: running.max().unwrap_or(0).max(1) as u64,
            mean_waves_per_simd: mean_waves.map(|mean| mean / simds as f64),
            kernel: kernel.map(|kernel| trace.kernels[usize::from(kernel)].name.clone()),
        });
    }
    rows
}

/// How many waves of each kernel ran over time, or with `by_engine` on each engine.
pub fn over_time(
    trace: &Trace,
    selection: &Selection,
    count: usize,
    by_engine: bool,
) -> BTreeMap<u32, Bins> {
    let (range, mut series) = (
        selection.range.clone().unwrap_or_else(|| trace.span()),
        BTreeMap::new(),
    );
    for (engine, life, span) in lifetimes(trace, selection) {
        series
            .entry(if by_engine {
                engine.se
            } else {
                life.kernel().into()
            })
            .or_insert_with(|| Bins::new(range.clone(), count))
            .add(span);
    }
    series
}

/// One dispatch, from the start of its first wave to the end of its last on the traced engines.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[expect(
    missing_docs,
    reason = "they are the columns of 'gpmu trace dispatches'"
)]
pub struct TracedDispatch {
    pub kernel: String,
    pub waves: u64,
    pub engines: u32,
    pub begin: u64,
    pub end: u64,
    /// The longest that any engine took.
    pub cycles: u64,
    pub duration_ns: Option<u64>,
    pub workgroup: Option<[u32; 3]>,
    #[serde(skip)]
    pub start_ns: Option<u64>,
    /// An index of the trace's kernels.
    #[serde(skip)]
    pub index: u16,
}

/// The dispatches that had waves, in order. A wave belongs to the latest dispatch of its kernel.
pub fn dispatches(trace: &Trace) -> Vec<TracedDispatch> {
    let mut found = BTreeMap::<(u16, usize), (TracedDispatch, Option<u64>)>::new();
    for engine in &trace.engines {
        let (mut launches, mut latest, mut own) = (
            engine.launches.iter().peekable(),
            BTreeMap::new(),
            BTreeMap::new(),
        );
        for life in &engine.lifetimes {
            let span = life.span();
            while let Some(launch) = launches.next_if(|launch| launch.time <= span.start) {
                let (count, workgroup) = latest.entry(launch.kernel).or_insert((0, None));
                (*count, *workgroup) = (
                    *count + 1,
                    Some(launch.workgroup).filter(|size| size[0] > 0),
                );
            }
            let (number, workgroup) = latest.get(&life.kernel()).copied().unwrap_or_default();
            let (waves, whole, _) =
                own.entry((life.kernel(), number))
                    .or_insert((0, span.clone(), workgroup));
            *waves += u64::from(!life.is_continuation());
            whole.end = whole.end.max(span.end);
        }
        for (key, (waves, span, workgroup)) in own {
            let new = || TracedDispatch {
                kernel: trace.kernels[usize::from(key.0)].name.clone(),
                index: key.0,
                begin: span.start,
                workgroup,
                ..TracedDispatch::default()
            };
            let (one, end_ns) = found.entry(key).or_insert_with(|| (new(), None));
            (one.waves, one.engines, one.cycles) = (
                one.waves + waves,
                one.engines + 1,
                one.cycles.max(span.end - span.start),
            );
            (one.begin, one.end) = (one.begin.min(span.start), one.end.max(span.end));
            one.start_ns = one
                .start_ns
                .into_iter()
                .chain(clock::ns(trace, engine, span.start))
                .min();
            *end_ns = clock::ns(trace, engine, span.end).max(*end_ns);
            one.duration_ns = end_ns
                .zip(one.start_ns)
                .map(|(end, start)| end.saturating_sub(start));
        }
    }
    let mut dispatches: Vec<_> = found.into_values().map(|(one, _)| one).collect();
    dispatches.sort_by_key(|one| (one.start_ns, one.begin));
    dispatches
}

/// Adds a trace's dispatches to a profile, so that all that works on kernels works on them.
pub fn add_dispatches(profile: &mut Profile, trace: &Trace) {
    let device = || Device {
        name: "GPU".into(),
        product: None,
        gpu: gpmu_metrics::Gpu::new(trace.chip.as_deref().unwrap_or_default()),
    };
    // The profiler lists every GPU of the machine, and the first may be the CPU's own.
    let is_traced = |known: &Device| Some(&known.gpu.target) == trace.chip.as_ref();
    let gpu = match profile.gpus.iter().position(is_traced) {
        Some(index) => index as u16,
        None if profile.gpus.is_empty() => profile.add_gpu(device()),
        None => 0,
    };
    profile.simulated |= trace.synthetic;
    for one in dispatches(trace) {
        let metadata = trace.kernels[usize::from(one.index)].metadata.as_ref();
        let launch = Launch {
            name: profile.names.add(&one.kernel),
            gpu,
            workgroup: one.workgroup.unwrap_or_default(),
            lds_bytes: metadata.map(|kernel| kernel.resources.lds_bytes),
            scratch_bytes: metadata.map(|kernel| kernel.scratch_bytes),
            vgpr: metadata.map(|kernel| kernel.resources.vgpr),
            agpr: metadata
                .map(|kernel| kernel.resources.agpr)
                .filter(|&count| count > 0),
            sgpr: metadata.map(|kernel| kernel.resources.sgpr),
            wave: metadata.and_then(|kernel| kernel.resources.wave),
            ..Launch::default()
        };
        let (start_ns, end_ns) = one
            .start_ns
            .zip(one.duration_ns)
            .map_or((0, 0), |(start, duration)| {
                (start, start.saturating_add(duration))
            });
        let (launch, id) = (
            profile.add_launch(launch),
            profile.dispatches.len() as u32 + 1,
        );
        profile.add_dispatch(
            Dispatch {
                start_ns,
                end_ns,
                launch,
                id,
                ..Dispatch::default()
            },
            None,
        );
    }
}
