//! What each kernel asks of the GPU, and how many of its waves that leaves room for.

use std::collections::BTreeMap;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Demand, demands};
use foldhash::HashMap;
use gpmu_code::occupancy::{Limiter, Occupancy, Resources, occupancy};
use gpmu_code::{CodeObject, Kernel, name, target};
use gpmu_profile::{Launch, Profile};
use serde::Serialize;

const PADDED: &str =
    "a profiler's register counts are rounded up, and padded when another limit binds";
const HALVED: &str =
    "rocprofv3 gave half the VGPRs on gfx950 until May 2026; add the code object to be sure";
const STATIC_LDS: &str = "the CSV of ROCm 7 leaves out LDS that is set at launch (extern __shared__, Triton), \
    so fewer waves may fit; profile with --output-format json or rocpd, or give it with --lds";
const NO_WORKGROUP: &str =
    "the size of the workgroup is not known; give it with 'gpmu occupancy --workgroup'";

/// One kernel, in the shape in which it ran longest.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[expect(missing_docs, reason = "docs/analysis.md has the columns")]
pub struct ResourceUsage {
    pub name: String,
    pub arch: Option<String>,
    pub workgroups: Option<u64>,
    pub workgroup: Option<u32>,
    pub vgpr: Option<u32>,
    pub agpr: Option<u32>,
    pub sgpr: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub scratch_bytes: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    pub waves_per_simd: Option<u32>,
    pub max_waves_per_simd: Option<u32>,
    pub limiter: Option<Limiter>,
    pub save_vgprs: Option<u32>,
    pub save_sgprs: Option<u32>,
    pub save_lds_bytes: Option<u32>,
    pub advice: Option<String>,
    /// Why the occupancy is missing or in doubt.
    pub reason: Option<String>,
    #[serde(skip)]
    used: Option<Resources>,
}

impl ResourceUsage {
    /// Of a kernel that uses these.
    pub fn new(name: &str, chip: &str, used: &Resources) -> Self {
        let found = occupancy(chip, used);
        let get = |field: fn(&Occupancy) -> Option<u32>| found.as_ref().ok().and_then(field);
        Self {
            name: name.into(),
            arch: Some(chip.into()).filter(|_| !chip.is_empty()),
            workgroup: Some(used.workgroup).filter(|&size| size > 0),
            used: Some(*used),
            vgpr: Some(used.vgpr),
            agpr: Some(used.agpr),
            sgpr: Some(used.sgpr),
            lds_bytes: Some(used.lds_bytes),
            waves_per_simd: get(|found| Some(found.waves_per_simd)),
            max_waves_per_simd: get(|found| Some(found.max_waves_per_simd)),
            limiter: found.as_ref().ok().map(|found| found.limiter),
            save_vgprs: get(|found| found.save_vgprs),
            save_sgprs: get(|found| found.save_sgprs),
            save_lds_bytes: get(|found| found.save_lds_bytes),
            advice: found.as_ref().ok().and_then(Occupancy::advice),
            reason: if chip.is_empty() {
                Some("the chip is not known; give it with --arch".into())
            } else if used.workgroup == 0 {
                Some(NO_WORKGROUP.into())
            } else {
                found.err()
            },
            ..Self::default()
        }
    }

    /// The same kernel, in workgroups of another size or with more LDS.
    pub fn launched_with(self, workgroup: Option<u32>, more_lds_bytes: u32) -> Self {
        let Some(used) = self.used else { return self };
        let used = Resources {
            workgroup: workgroup.unwrap_or(used.workgroup),
            lds_bytes: used.lds_bytes.saturating_add(more_lds_bytes),
            ..used
        };
        let Self {
            scratch_bytes,
            vgpr_spills,
            sgpr_spills,
            ..
        } = self;
        Self {
            scratch_bytes,
            vgpr_spills,
            sgpr_spills,
            ..Self::new(&self.name, self.arch.as_deref().unwrap_or_default(), &used)
        }
    }

    /// The same kernel on one chip, if it was compiled for a family that has that chip.
    pub fn on_chip(self, chip: &str) -> Self {
        let is_in_family = self
            .arch
            .as_deref()
            .is_some_and(|own| own != chip && target::runs_on(own, chip));
        if !is_in_family {
            return self;
        }
        Self {
            arch: Some(chip.into()),
            ..self
        }
        .launched_with(None, 0)
    }

    fn of_compiled(name: &str, chip: &str, kernel: &Kernel, used: &Resources) -> Self {
        Self {
            scratch_bytes: Some(kernel.scratch_bytes),
            vgpr_spills: kernel.vgpr_spills,
            sgpr_spills: kernel.sgpr_spills,
            ..Self::new(name, chip, used)
        }
    }
}

/// The kernels of a profile's code objects, by the names that profilers may give them.
struct Compiled<'a>(HashMap<String, Vec<(&'a CodeObject, &'a Kernel)>>);

impl<'a> Compiled<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut kernels: HashMap<String, Vec<_>> = HashMap::default();
        for (object, kernel) in profile
            .code
            .iter()
            .flat_map(|object| object.kernels.iter().map(move |kernel| (&**object, kernel)))
        {
            kernels
                .entry(name::short(&kernel.symbol))
                .or_default()
                .push((object, kernel));
        }
        Self(kernels)
    }

    fn find(&self, kernel: &str, chip: &str) -> Option<(&'a CodeObject, &'a Kernel)> {
        let alike = self
            .0
            .get(&name::short(kernel))?
            .iter()
            .copied()
            .filter(|(object, _)| chip.is_empty() || target::runs_on(&object.chip, chip));
        let mut alike: Vec<_> = alike.collect();
        // The runtime loads code for the very chip where there is any.
        if alike.iter().any(|(object, _)| object.chip == chip) {
            alike.retain(|(object, _)| object.chip == chip);
        }
        let key = name::key(kernel);
        alike
            .iter()
            .find(|(_, own)| name::key(&own.symbol) == key)
            .or(alike.first().filter(|_| alike.len() == 1))
            .copied()
    }
}

fn of_launch(
    profile: &Profile,
    compiled: &Compiled<'_>,
    launch: &Launch,
    grid: [u32; 3],
) -> ResourceUsage {
    let (name, chip) = (
        profile.names.get(launch.name),
        &profile.gpus[usize::from(launch.gpu)].gpu.target,
    );
    let workgroup = launch
        .workgroup
        .iter()
        .fold(1u32, |size, &along| size.saturating_mul(along));
    let [vgpr, agpr, sgpr, lds_bytes] =
        [launch.vgpr, launch.agpr, launch.sgpr, launch.lds_bytes].map(Option::unwrap_or_default);
    let mut demand = match compiled.find(name, chip) {
        Some((object, kernel)) => {
            let own = kernel.resources;
            let used = Resources {
                workgroup: if workgroup > 0 {
                    workgroup
                } else {
                    own.workgroup
                },
                lds_bytes: lds_bytes.max(own.lds_bytes),
                ..own
            };
            ResourceUsage::of_compiled(name, &object.chip, kernel, &used).on_chip(chip)
        }
        None if launch.vgpr.is_none() => {
            let (reason, workgroup) = (
                Some("the input has no register counts; add the code object".into()),
                Some(workgroup).filter(|&size| size > 0),
            );
            ResourceUsage {
                name: name.into(),
                workgroup,
                lds_bytes: launch.lds_bytes,
                reason,
                ..ResourceUsage::default()
            }
        }
        None => {
            let demand = ResourceUsage::new(
                name,
                chip,
                &Resources {
                    vgpr,
                    agpr,
                    sgpr,
                    lds_bytes,
                    workgroup,
                    wave: launch.wave,
                    cu_mode: false,
                },
            );
            let doubt = if chip == "gfx950" && agpr == 0 {
                Some(HALVED)
            } else {
                (demand.limiter == Some(Limiter::Registers)).then_some(PADDED)
            };
            ResourceUsage {
                reason: demand
                    .reason
                    .or(doubt.filter(|_| !profile.simulated).map(Into::into)),
                agpr: launch.agpr,
                sgpr: launch.sgpr,
                ..demand
            }
        }
    };
    // More LDS than the profiler gave can only come from a compiler that knows the launch, as Triton does.
    let may_lack_lds = profile.has_only_static_lds() && demand.lds_bytes <= launch.lds_bytes;
    if may_lack_lds && demand.waves_per_simd.is_some() {
        demand.reason = Some(match demand.reason {
            Some(other) => format!("{other}; also, {STATIC_LDS}"),
            None => STATIC_LDS.into(),
        });
    }
    let groups = grid
        .iter()
        .zip(launch.workgroup)
        .try_fold(1u64, |all, (&items, size)| {
            all.checked_mul((size > 0).then(|| items.div_ceil(size))?.into())
        });
    ResourceUsage {
        workgroups: groups.filter(|&groups| groups > 0),
        scratch_bytes: demand.scratch_bytes.max(launch.scratch_bytes),
        ..demand
    }
}

/// Every Vulkan shader of a stage has the same symbol, so it is named after its pipeline.
fn compiled_name(object: &CodeObject, kernel: &Kernel) -> String {
    match (object.pipeline_hash, object.kernels.len()) {
        (Some([hash, _]), 1) => format!("pipeline {hash:016x}"),
        (Some([hash, _]), _) => format!("pipeline {hash:016x} {}", kernel.symbol),
        (None, _) => name::demangle(&kernel.symbol),
    }
}

/// The kernels that ran, the costliest first; or if none did, those of the code objects.
pub fn resource_usage(profile: &Profile) -> Vec<ResourceUsage> {
    if profile.dispatches.is_empty() {
        let of_kernel = |object: &CodeObject, kernel: &Kernel| {
            ResourceUsage::of_compiled(
                &compiled_name(object, kernel),
                &object.chip,
                kernel,
                &kernel.resources,
            )
        };
        let objects = profile.code.iter();
        return objects
            .flat_map(|object| {
                object
                    .kernels
                    .iter()
                    .map(|kernel| of_kernel(object, kernel))
            })
            .collect();
    }
    // Counting each distinct grid would take memory without bound, so a launch has that of its longest dispatch.
    let mut launches = vec![(0u64, 0, [0; 3]); profile.launches.len()];
    for dispatch in &profile.dispatches {
        let ((total, longest, grid), ns) = (
            &mut launches[dispatch.launch as usize],
            dispatch.duration_ns().unwrap_or(0).max(1),
        );
        *total = total.saturating_add(ns);
        if ns > *longest {
            (*longest, *grid) = (ns, dispatch.grid);
        }
    }
    let mut kernels: BTreeMap<_, (u64, Vec<_>)> = BTreeMap::new();
    for (launch, (ns, _, grid)) in profile
        .launches
        .iter()
        .zip(launches)
        .filter(|(_, (ns, ..))| *ns > 0)
    {
        let (total, shapes) = kernels.entry(launch.name).or_default();
        *total = total.saturating_add(ns);
        shapes.push((ns, launch, grid));
    }
    let (mut kernels, compiled): (Vec<_>, _) =
        (kernels.into_values().collect(), Compiled::new(profile));
    kernels.sort_by_key(|(total, _)| std::cmp::Reverse(*total));
    let main = kernels
        .into_iter()
        .filter_map(|(_, shapes)| shapes.into_iter().max_by_key(|(ns, ..)| *ns));
    main.map(|(_, launch, grid)| of_launch(profile, &compiled, launch, grid))
        .collect()
}
