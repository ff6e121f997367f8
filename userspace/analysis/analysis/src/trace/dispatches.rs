//! Groups the waves of a trace into dispatches, and adds those to a profile.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_metrics::Gpu;
use gpmu_profile::trace::{Engine, Trace};
use gpmu_profile::{Device, Dispatch, Launch, Profile};
use serde::Serialize;

use super::clock;

/// One dispatch, as the traced engines saw it: a row of `gpmu trace dispatches`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TracedDispatch {
    /// The name of the kernel.
    pub kernel: String,
    /// The number of the dispatch's waves on all CUs of the traced engines.
    pub waves: u64,
    /// The number of traced engines that ran any of those waves.
    pub engines: u32,
    /// The cycle at which the first wave started.
    pub begin: u64,
    /// The cycle at which the last wave ended.
    pub end: u64,
    /// The cycles from the first wave's start to the last one's end, on the engine that took
    /// longest.
    pub cycles: u64,
    /// The time from the first wave's start to the last one's end on the realtime clock, in
    /// nanoseconds. It is missing if the trace has no realtime readings.
    pub duration_ns: Option<u64>,
    /// The work-items of a workgroup along x, y and z, if the trace shows the launch.
    pub workgroup: Option<[u32; 3]>,
    /// The start of the first wave on the realtime clock, in nanoseconds.
    #[serde(skip)]
    pub start_ns: Option<u64>,
    /// The index of the kernel in the trace's kernels.
    #[serde(skip)]
    pub index: u16,
}

/// Identifies a dispatch on every engine.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DispatchId {
    kernel: u16,
    /// How many launches of the kernel an engine had seen when the dispatch's waves started.
    launches: usize,
}

/// The launches of one kernel that an engine has seen so far.
#[derive(Clone, Copy, Default)]
struct Launches {
    count: usize,
    latest_workgroup: Option<[u32; 3]>,
}

/// The part of a dispatch that one engine ran.
struct EnginePart {
    waves: u64,
    span: Range<u64>,
    workgroup: Option<[u32; 3]>,
}

/// A dispatch whose parts are being added up.
struct Merged {
    row: TracedDispatch,
    end_ns: Option<u64>,
}

impl Merged {
    fn new(trace: &Trace, kernel: u16, first_part: &EnginePart) -> Self {
        let row = TracedDispatch {
            kernel: trace.kernels[usize::from(kernel)].name.clone(),
            index: kernel,
            begin: first_part.span.start,
            workgroup: first_part.workgroup,
            ..TracedDispatch::default()
        };
        Self { row, end_ns: None }
    }

    fn add(&mut self, trace: &Trace, engine: &Engine, part: &EnginePart) {
        let Range { start, end } = part.span;
        let row = &mut self.row;
        row.waves += part.waves;
        row.engines += 1;
        row.cycles = row.cycles.max(end - start);
        row.begin = row.begin.min(start);
        row.end = row.end.max(end);

        if let Some(start_ns) = clock::ns(trace, engine, start) {
            row.start_ns = Some(row.start_ns.unwrap_or(start_ns).min(start_ns));
        }
        self.end_ns = self.end_ns.max(clock::ns(trace, engine, end));
        if let Some((start_ns, end_ns)) = row.start_ns.zip(self.end_ns) {
            row.duration_ns = Some(end_ns.saturating_sub(start_ns));
        }
    }
}

/// The dispatches that had waves, in order of start. A wave belongs to the latest launch of its
/// kernel on its engine.
pub fn dispatches(trace: &Trace) -> Vec<TracedDispatch> {
    let mut dispatches: BTreeMap<DispatchId, Merged> = BTreeMap::new();
    for engine in &trace.engines {
        for (id, part) in parts_of_engine(engine) {
            dispatches
                .entry(id)
                .or_insert_with(|| Merged::new(trace, id.kernel, &part))
                .add(trace, engine, &part);
        }
    }
    let mut rows: Vec<_> = dispatches.into_values().map(|merged| merged.row).collect();
    rows.sort_by_key(|row| (row.start_ns, row.begin));
    rows
}

fn parts_of_engine(engine: &Engine) -> BTreeMap<DispatchId, EnginePart> {
    let mut coming = engine.launches.iter().peekable();
    let mut launches_of_kernel: BTreeMap<u16, Launches> = BTreeMap::new();
    let mut parts = BTreeMap::new();
    let mut remaining = engine.lifetimes.as_slice();
    while let Some(first) = remaining.first() {
        let span = first.span();
        while let Some(launch) = coming.next_if(|launch| launch.time <= span.start) {
            let launches = launches_of_kernel.entry(launch.kernel).or_default();
            launches.count += 1;
            launches.latest_workgroup = (launch.workgroup[0] > 0).then_some(launch.workgroup);
        }

        let kernel = first.kernel();
        let launches = launches_of_kernel.get(&kernel).copied().unwrap_or_default();
        let id = DispatchId {
            kernel,
            launches: launches.count,
        };
        let part = parts.entry(id).or_insert(EnginePart {
            waves: 0,
            span,
            workgroup: launches.latest_workgroup,
        });

        // The waves of the same kernel that follow before the next launch are of the same part.
        let next_launch = coming.peek().map(|launch| launch.time);
        while let Some((life, later)) = remaining.split_first() {
            let is_after_launch = next_launch.is_some_and(|time| time <= life.span().start);
            if life.kernel() != kernel || is_after_launch {
                break;
            }
            part.waves += u64::from(!life.is_continuation());
            part.span.end = part.span.end.max(life.span().end);
            remaining = later;
        }
    }
    parts
}

/// Adds the dispatches of a trace to a profile, so that every analysis of kernels works on them.
pub fn add_dispatches(profile: &mut Profile, trace: &Trace) {
    let gpu = find_or_add_gpu(profile, trace);
    profile.simulated |= trace.synthetic;
    for traced in dispatches(trace) {
        let launch = add_launch(profile, trace, gpu, &traced);
        let mut dispatch = Dispatch {
            launch,
            id: profile.dispatches.len() as u32 + 1,
            ..Dispatch::default()
        };
        if let Some((start_ns, duration_ns)) = traced.start_ns.zip(traced.duration_ns) {
            dispatch.start_ns = start_ns;
            dispatch.end_ns = start_ns.saturating_add(duration_ns);
        }
        profile.add_dispatch(dispatch, None);
    }
}

/// The index of the traced GPU in a profile.
fn find_or_add_gpu(profile: &mut Profile, trace: &Trace) -> u16 {
    if profile.gpus.is_empty() {
        return profile.add_gpu(Device {
            name: "GPU".into(),
            product: None,
            gpu: Gpu::new(trace.chip.as_deref().unwrap_or_default()),
        });
    }
    // The profiler lists every GPU of the machine, and the first may be the CPU's integrated one.
    let is_traced = |device: &Device| Some(&device.gpu.target) == trace.chip.as_ref();
    profile.gpus.iter().position(is_traced).unwrap_or(0) as u16
}

fn add_launch(profile: &mut Profile, trace: &Trace, gpu: u16, traced: &TracedDispatch) -> u32 {
    let mut launch = Launch {
        name: profile.names.add(&traced.kernel),
        gpu,
        workgroup: traced.workgroup.unwrap_or_default(),
        ..Launch::default()
    };
    if let Some(kernel) = &trace.kernels[usize::from(traced.index)].metadata {
        let resources = kernel.resources;
        launch.lds_bytes = Some(resources.lds_bytes);
        launch.scratch_bytes = Some(kernel.scratch_bytes);
        launch.vgpr = Some(resources.vgpr);
        launch.agpr = (resources.agpr > 0).then_some(resources.agpr);
        launch.sgpr = Some(resources.sgpr);
        launch.wave = resources.wave;
    }
    profile.add_launch(launch)
}
