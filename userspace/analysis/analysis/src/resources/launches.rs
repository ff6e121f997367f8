//! Works out the resources of each kernel of a profile, from its launches and its code objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_code::occupancy::{Limiter, Resources};
use gpmu_profile::{Launch, Name, Profile};

use super::compiled::{CompiledKernel, KernelIndex, compiled_kernels};
use super::usage::ResourceUsage;

const NO_REGISTER_COUNTS: &str = "the input has no register counts; add the code object";
const PADDED_REGISTERS: &str =
    "a profiler's register counts are rounded up, and padded when another limit binds";
const HALVED_REGISTERS: &str =
    "rocprofv3 gave half the VGPRs on gfx950 until May 2026; add the code object to be sure";
const ONLY_STATIC_LDS: &str = "the CSV of ROCm 7 leaves out LDS that is set at launch \
    (extern __shared__, Triton), so fewer waves may fit; profile with --output-format json or \
    rocpd, or give it with --lds";

/// A row for each kernel that ran, the one with the most time first. If no kernel ran, there is a
/// row for each kernel of the code objects.
pub fn resource_usage(profile: &Profile) -> Vec<ResourceUsage> {
    if profile.dispatches.is_empty() {
        return compiled_kernels(profile).map(usage_as_compiled).collect();
    }
    let index = KernelIndex::new(profile);
    let mut usages = Vec::new();
    for main in main_launches(profile) {
        let mut usage = usage_of_launch(profile, &index, main.launch, main.time.grid);
        usage.min_workgroups = main.workgroups.map(|range| range.min);
        usage.max_workgroups = main.workgroups.map(|range| range.max);
        usages.push(usage);
    }
    usages
}

fn usage_as_compiled(compiled: CompiledKernel<'_>) -> ResourceUsage {
    let CompiledKernel { object, kernel } = compiled;
    let name = compiled.display_name();
    ResourceUsage::of_compiled(&name, &object.chip, kernel, &kernel.resources)
}

/// The time of the dispatches of one launch.
#[derive(Clone, Copy, Default)]
struct LaunchTime {
    total_ns: u64,
    longest_ns: u64,
    /// The grid of the longest dispatch. Keeping every grid could take any amount of memory.
    grid: [u32; 3],
    workgroups: Option<WorkgroupRange>,
}

/// The fewest and the most workgroups of some dispatches.
#[derive(Clone, Copy)]
struct WorkgroupRange {
    min: u64,
    max: u64,
}

impl WorkgroupRange {
    fn union(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let Some((a, b)) = a.zip(b) else {
            return a.or(b);
        };
        Some(Self {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
        })
    }
}

/// The launch in which a kernel ran longest.
struct MainLaunch<'a> {
    launch: &'a Launch,
    time: LaunchTime,
    /// The time of all launches of the kernel.
    kernel_ns: u64,
    /// The workgroups of all launches of the kernel.
    workgroups: Option<WorkgroupRange>,
}

fn time_of_each_launch(profile: &Profile) -> Vec<LaunchTime> {
    let mut times = vec![LaunchTime::default(); profile.launches.len()];
    for dispatch in &profile.dispatches {
        // A dispatch without a time counts as 1 ns, so that the number of calls decides.
        let ns = dispatch.duration_ns().unwrap_or(0).max(1);
        let time = &mut times[dispatch.launch as usize];
        time.total_ns = time.total_ns.saturating_add(ns);
        // Most dispatches repeat the grid that is known already.
        if dispatch.grid != time.grid {
            let count = workgroup_count(profile.launch(dispatch), dispatch.grid);
            let range = count.map(|min| WorkgroupRange { min, max: min });
            time.workgroups = WorkgroupRange::union(time.workgroups, range);
        }
        if ns > time.longest_ns {
            time.longest_ns = ns;
            time.grid = dispatch.grid;
        }
    }
    times
}

/// The main launch of each kernel that ran, the kernel with the most time first.
fn main_launches(profile: &Profile) -> Vec<MainLaunch<'_>> {
    let mut kernels: BTreeMap<Name, MainLaunch<'_>> = BTreeMap::new();
    for (launch, time) in profile.launches.iter().zip(time_of_each_launch(profile)) {
        if time.total_ns == 0 {
            continue;
        }
        let main = kernels.entry(launch.name).or_insert(MainLaunch {
            launch,
            time,
            kernel_ns: 0,
            workgroups: None,
        });
        main.workgroups = WorkgroupRange::union(main.workgroups, time.workgroups);
        main.kernel_ns = main.kernel_ns.saturating_add(time.total_ns);
        if time.total_ns >= main.time.total_ns {
            main.launch = launch;
            main.time = time;
        }
    }
    let mut kernels: Vec<MainLaunch<'_>> = kernels.into_values().collect();
    kernels.sort_by_key(|main| Reverse(main.kernel_ns));
    kernels
}

fn usage_of_launch(
    profile: &Profile,
    index: &KernelIndex<'_>,
    launch: &Launch,
    grid: [u32; 3],
) -> ResourceUsage {
    let name = profile.names.get(launch.name);
    let chip = &profile.gpus[usize::from(launch.gpu)].gpu.target;
    let mut usage = match index.find(name, chip, launch) {
        Some(compiled) => usage_from_code(name, compiled, launch).on_chip(chip),
        None if launch.vgpr.is_some() => usage_from_profiler(profile, name, chip, launch),
        None => ResourceUsage {
            name: name.into(),
            workgroup: workgroup_size(launch),
            lds_bytes: launch.lds_bytes,
            reason: Some(NO_REGISTER_COUNTS.into()),
            ..ResourceUsage::default()
        },
    };
    usage.workgroups = workgroup_count(launch, grid);
    usage.scratch_bytes = usage.scratch_bytes.max(launch.scratch_bytes);

    // More LDS than the profiler gave can come only from a compiler that knows the launch, as
    // Triton does, and is then complete.
    let may_lack_lds = profile.has_only_static_lds() && usage.lds_bytes <= launch.lds_bytes;
    if may_lack_lds && usage.waves_per_simd.is_some() {
        usage.reason = Some(match &usage.reason {
            Some(other) => format!("{other}; also, {ONLY_STATIC_LDS}"),
            None => ONLY_STATIC_LDS.into(),
        });
    }
    usage
}

/// The registers of the code object, with the workgroup and the LDS of the launch.
fn usage_from_code(name: &str, compiled: CompiledKernel<'_>, launch: &Launch) -> ResourceUsage {
    let mut used = compiled.kernel.resources;
    used.workgroup = workgroup_size(launch).unwrap_or(used.workgroup);
    used.lds_bytes = used.lds_bytes.max(launch.lds_bytes.unwrap_or(0));
    ResourceUsage::of_compiled(name, &compiled.object.chip, compiled.kernel, &used)
}

/// The numbers that the profiler gave, with a warning where those are known to mislead.
fn usage_from_profiler(
    profile: &Profile,
    name: &str,
    chip: &str,
    launch: &Launch,
) -> ResourceUsage {
    let used = Resources {
        vgpr: launch.vgpr.unwrap_or(0),
        agpr: launch.agpr.unwrap_or(0),
        sgpr: launch.sgpr.unwrap_or(0),
        lds_bytes: launch.lds_bytes.unwrap_or(0),
        workgroup: workgroup_size(launch).unwrap_or(0),
        wave: launch.wave,
        cu_mode: false,
    };
    let mut usage = ResourceUsage::new(name, chip, &used);
    // A count that the profiler did not give is shown as missing, and not as the 0 used above.
    usage.agpr = launch.agpr;
    usage.sgpr = launch.sgpr;

    if usage.reason.is_none() && !profile.simulated {
        if chip == "gfx950" && used.agpr == 0 {
            usage.reason = Some(HALVED_REGISTERS.into());
        } else if usage.limiter == Some(Limiter::Registers) {
            usage.reason = Some(PADDED_REGISTERS.into());
        }
    }
    usage
}

/// The number of work-items in a workgroup, if it is known.
fn workgroup_size(launch: &Launch) -> Option<u32> {
    let size = launch.workgroup.into_iter().fold(1, u32::saturating_mul);
    (size > 0).then_some(size)
}

/// The number of workgroups in a grid of work-items, if both sizes are known.
pub(crate) fn workgroup_count(launch: &Launch, grid: [u32; 3]) -> Option<u64> {
    let mut count: u64 = 1;
    for (items, size) in grid.into_iter().zip(launch.workgroup) {
        if items == 0 || size == 0 {
            return None;
        }
        count = count.checked_mul(items.div_ceil(size).into())?;
    }
    Some(count)
}
