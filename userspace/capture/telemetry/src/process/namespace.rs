//! Matches KFD's processes to those that are visible in a container.
//!
//! KFD names a process by its pid on the host, which is not the pid that a container sees.

use std::path::Path;

use pmu_core::protocol::PciAddress;

use super::usage::Usages;

/// Linux gives the host's pid namespace this fixed name.
const HOST_NAMESPACE: &str = "pid:[4026531836]";
/// KFD's figure for VRAM and the render node's are not read at the same moment, so they may differ
/// by this much.
const TOLERANCE_BYTES: u64 = 16 << 20;

/// Returns whether a pid of the host names the same process in `procfs`.
pub(super) fn is_visible(procfs: &Path, host_pid: u32) -> bool {
    let namespace = procfs.join("1/ns/pid").read_link();
    let is_container = namespace.is_ok_and(|name| name != Path::new(HOST_NAMESPACE));
    !is_container && procfs.join(host_pid.to_string()).exists()
}

/// Guesses the visible pid of a process that, by KFD's count, has `kfd_bytes` of VRAM on a GPU.
///
/// The render node of such a process shows KFD's buffers and little more. So the guess is the
/// process on that GPU whose VRAM is nearest, unless it has less, or over twice as much. A process
/// that has been matched already is not matched again.
pub(super) fn guess_visible_pid(
    usages: &Usages,
    address: PciAddress,
    kfd_bytes: u64,
) -> Option<u32> {
    let min_bytes = kfd_bytes.saturating_sub(TOLERANCE_BYTES).max(1);
    let max_bytes = kfd_bytes.saturating_mul(2).saturating_add(TOLERANCE_BYTES);
    let mut candidates = Vec::new();
    for usage in usages.by_key.values() {
        let Some(bytes) = usage.vram_bytes else {
            continue;
        };
        if usage.address == address && !usage.kfd && (min_bytes..=max_bytes).contains(&bytes) {
            candidates.push((bytes.abs_diff(kfd_bytes), usage.pid));
        }
    }
    let (_distance, pid) = candidates.into_iter().min()?;
    Some(pid)
}
