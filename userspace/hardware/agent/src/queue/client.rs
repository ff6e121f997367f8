//! What a process holds of KFD from its first queue on a GPU until it ends.

use std::sync::Arc;

use gpmu_uapi::kfd::{ResetEvent, Space};
use gpmu_uapi::{Errno, System};
use pmu_core::cause::Cause;

use super::spec::QueueSpec;
use crate::fault::{Fault, WhileDoing};

/// This process as KFD's client on one GPU. KFD gives a process only one address space on a GPU, so
/// a process that takes several queues in turn must keep this.
#[derive(Clone)]
pub(crate) struct KfdClient {
    pub(super) space: Space,
    pub(super) resets: Arc<ResetEvent>,
}

impl KfdClient {
    pub(super) fn connect(system: &dyn System, spec: &QueueSpec) -> Result<Self, Fault> {
        let kfd = system.open("kfd").while_doing("opening /dev/kfd")?;
        let render = system
            .open(&spec.render_node)
            .while_doing(&format!("opening /dev/{}", spec.render_node))?;
        let space =
            Space::acquire(kfd, render, spec.gpu_id).while_doing("acquiring its address space")?;
        let resets = space.watch_resets().while_doing("watching for resets")?;
        if let Some(is_enabled) = spec.xnack {
            space
                .set_xnack(is_enabled)
                .while_doing("setting the XNACK mode")?;
        }
        if spec.uses_profiler_ioctl {
            space.count_all_queues().map_err(profiler_ioctl_fault)?;
        }
        Ok(Self {
            space,
            resets: Arc::new(resets),
        })
    }
}

fn profiler_ioctl_fault(errno: Errno) -> Fault {
    match errno {
        Errno::ENOTTY => {
            Fault::failed("its driver has no profiler ioctl; set profiler_ioctl = false")
        }
        Errno::EPERM => Fault::failed("profiler_ioctl = true needs CAP_PERFMON"),
        Errno::EBUSY => Fault::new(
            Cause::Clobbered,
            "another profiler, such as RDC or AMD's exporter, holds KFD's profiler lock",
        ),
        _ => Fault::from_errno(errno, "taking KFD's profiler lock"),
    }
}
