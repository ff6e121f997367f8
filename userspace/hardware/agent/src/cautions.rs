//! Ways in which a GPU can be set up that may spoil its counts, or make counting slow its work.

use gpmu_uapi::System;
use gpmu_uapi::discover::Node;

/// Something about a GPU that whoever counts on it should know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caution {
    /// What is set up, and what follows from it. The text calls the GPU "it".
    pub detail: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

const PEAK_TOPS_LIMITER: Caution = Caution {
    detail: "its Peak TOPS Limiter is on, and AMD says that some counters do not work then",
    remedy: "write 'disabled' to its file ptl/ptl_enable in sysfs",
};

const ISOLATION_WITHOUT_KFD: Caution = Caution {
    detail: "it enforces isolation, so each poll makes the work of other processes wait",
    remedy: "write 0 to its file enforce_isolation in sysfs, or use a kernel with CONFIG_HSA_AMD",
};

/// Returns what there is to say of a GPU. This does not wake it.
pub fn of(system: &dyn System, node: &Node) -> Vec<Caution> {
    let mut cautions = Vec::new();
    if node.read_device_file(system, "ptl/ptl_enable").as_deref() == Some("enabled") {
        cautions.push(PEAK_TOPS_LIMITER);
    }
    if enforces_isolation(system, node) && node.gpu_id.is_none() {
        cautions.push(ISOLATION_WITHOUT_KFD);
    }
    cautions
}

/// Whether amdgpu stops KFD's queues for each job on one of its own rings.
pub(crate) fn enforces_isolation(system: &dyn System, node: &Node) -> bool {
    let modes = node.read_device_file(system, "enforce_isolation");
    let modes = modes.unwrap_or_default();
    let mode = modes.split_whitespace().nth(node.partition.into());
    mode.is_some_and(|mode| mode != "0")
}
