//! KFD names processes by their pids on the host, which are not the pids that a container sees.

use std::collections::BTreeMap;
use std::path::Path;

use pmu_core::protocol::PciAddress;

use crate::Usage;

/// Linux gives the host's pid namespace this fixed name.
const HOST_NAMESPACE: &str = "pid:[4026531836]";
/// KFD's figure and the render node's are not read at the same moment.
const SLACK_BYTES: u64 = 16 << 20;

/// Whether a pid of the host is that of the same process in `procfs`.
pub(crate) fn is_visible(procfs: &Path, host_pid: u32) -> bool {
    let namespace = procfs.join("1/ns/pid").read_link();
    let is_container = namespace.is_ok_and(|name| name != Path::new(HOST_NAMESPACE));
    !is_container && procfs.join(host_pid.to_string()).exists()
}

/// The visible process that KFD knows by another pid. Its render node shows KFD's buffers and little more,
/// so it is the one on the device whose VRAM is nearest, unless that is over twice as much.
pub(crate) fn find_twin(
    visible: &BTreeMap<(u32, PciAddress), Usage>,
    address: PciAddress,
    kfd_bytes: u64,
) -> Option<u32> {
    let least = kfd_bytes.saturating_sub(SLACK_BYTES).max(1);
    let most = kfd_bytes.saturating_mul(2).saturating_add(SLACK_BYTES);
    let distance = |(&(pid, own), usage): (&(u32, PciAddress), &Usage)| {
        let bytes = usage
            .vram_bytes
            .filter(|bytes| (least..=most).contains(bytes))?;
        (own == address && !usage.kfd).then_some((bytes.abs_diff(kfd_bytes), pid))
    };
    visible
        .iter()
        .filter_map(distance)
        .min()
        .map(|(_, pid)| pid)
}
