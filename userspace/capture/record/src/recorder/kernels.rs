//! Chooses who traces the kernels of a recording, and has that tracer count for each dispatch.

use std::path::Path;

use gpmu_profile::{Device, Profile};
use gpmu_uapi::discover::{self, Node};
use regex::Regex;

use super::claims::Claims;
use super::options::{RecordOptions, Resources, TracerChoice};
use super::rocprofv3_run::{self, Rocprofv3Run};
use crate::builtin::{Api, BuiltinTracer, GpuPlan, LocalGpu, Plan};
use crate::counting::{DispatchGroups, apply_constants};
use crate::error::Error;
use crate::rocprofv3::Rocprofv3;

/// Who traces the kernels.
pub(super) enum KernelTracer {
    /// Nobody does, for this reason.
    Missing(String),
    Builtin(Box<BuiltinTracer>),
    Rocprofv3(Box<Rocprofv3Run>),
}

impl KernelTracer {
    /// Gets the tracer ready that the options ask for. rocprofv3's files go beside the given path,
    /// or without one into `$TMPDIR`. `monitored` are the GPUs whose sensors are recorded.
    pub(super) fn choose(
        options: &RecordOptions,
        resources: &dyn Resources,
        monitored: Vec<LocalGpu>,
        beside: Option<&Path>,
    ) -> Result<Self, Error> {
        let missing = |cause: &str| Ok(Self::Missing(cause.into()));
        let has_command = !options.command.is_empty();
        let needs_command = matches!(
            options.tracer,
            TracerChoice::Rocprofv3 | TracerChoice::Vulkan
        );
        if !has_command && (!options.is_hosted || needs_command) {
            return missing("there is no command to trace");
        }
        if options.tracer == TracerChoice::Vulkan {
            return Ok(Self::builtin(Api::Vulkan, monitored));
        }
        if has_command && options.tracer != TracerChoice::Builtin {
            if let Some(rocprofv3) = Rocprofv3::locate()? {
                let run = Rocprofv3Run::new(rocprofv3, &options.command, beside)?;
                return Ok(Self::Rocprofv3(Box::new(run)));
            }
        }
        if options.tracer == TracerChoice::Rocprofv3 {
            return missing("rocprofv3 is not installed");
        }

        let mut nodes = discover::nodes(&*resources.system());
        nodes.retain(|node| node.gpu_id.is_some());
        // The tracer is loaded into every process, which is for nothing where HIP cannot run.
        if nodes.is_empty() && has_command && options.tracer == TracerChoice::Auto {
            return missing("KFD has no GPU");
        }
        let local_gpu = |node: &Node| LocalGpu {
            address: node.address.to_string(),
            device: Device {
                name: node.address.to_string(),
                product: None,
                gpu: apply_constants(gpmu_collect::describe(node, None), &options.constants),
            },
        };
        Ok(Self::builtin(
            Api::Hip,
            nodes.iter().map(local_gpu).collect(),
        ))
    }

    fn builtin(api: Api, gpus: Vec<LocalGpu>) -> Self {
        match BuiltinTracer::start(api, gpus) {
            Ok(tracer) => Self::Builtin(Box::new(tracer)),
            Err(error) => Self::Missing(format!(
                "the tracer has no place in $XDG_CACHE_HOME or $TMPDIR ({error})"
            )),
        }
    }

    /// Has the tracer count for each dispatch, and returns whether it will.
    pub(super) fn count(
        &mut self,
        claims: &Claims,
        options: &RecordOptions,
        resources: &dyn Resources,
        profile: &Profile,
    ) -> Result<bool, Error> {
        let library = resources.library().map_err(Error::Resource)?;
        let lists = options.counters.dispatch_lists();
        match self {
            Self::Missing(_) => Ok(false),
            Self::Builtin(tracer) => {
                let kernel = options.counters.kernel_regex.as_deref().map(Regex::new);
                let mut plan = Plan {
                    gpus: Vec::new(),
                    kernel: kernel.transpose().map_err(Error::KernelRegex)?,
                    calls: options.counters.calls.clone(),
                };
                for gpu in &claims.gpus {
                    let arch = gpu.topology.arch();
                    let groups = DispatchGroups::new(&library, &lists, &gpu.description, arch)?;
                    if !groups.groups.is_empty() {
                        plan.gpus.push(GpuPlan::new(gpu.id, gpu.topology, groups)?);
                    }
                }
                let will_count = !plan.gpus.is_empty();
                tracer.count(plan);
                Ok(will_count)
            }
            // The passes are the same for all GPUs, so they fit the first whose chip is known.
            Self::Rocprofv3(run) => {
                let claimed = claims.gpus.iter().map(|gpu| &gpu.description);
                let mut gpus = claimed.chain(profile.gpus.iter().map(|device| &device.gpu));
                let mut passes = vec![rocprofv3_run::basic_pass()];
                if let Some((gpu, arch)) = gpus.find_map(|gpu| Some((gpu, gpu.arch()?))) {
                    let groups = DispatchGroups::new(&library, &lists, gpu, arch)?.groups;
                    let pass_of = |group| rocprofv3_run::pass_of(group, arch);
                    passes = groups.iter().map(pass_of).collect();
                }
                run.count(passes, &options.counters)?;
                Ok(true)
            }
        }
    }
}
