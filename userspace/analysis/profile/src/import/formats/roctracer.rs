//! What the tools that are built on roctracer have in common: PyTorch's profiler, RPD and rocprof.

use crate::model::FILL;

/// These functions take a grid in work-items. All others take it in workgroups.
const LAUNCHES_IN_WORK_ITEMS: [&str; 2] = ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"];

/// The words by which the name of an operation tells its direction.
const DIRECTIONS: [(&[&str], &str); 5] = [
    (&["HtoD", "HostToDevice"], "host_to_device"),
    (&["DtoH", "DeviceToHost"], "device_to_host"),
    (&["DtoD", "PtoP", "DeviceToDevice"], "device_to_device"),
    (&["HtoH", "HostToHost"], "host_to_host"),
    (&["Memset", "Fill"], FILL),
];

/// The size of a dispatch. Each axis is 0 if it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LaunchSize {
    /// The work-items of the grid.
    pub(super) grid: [u32; 3],
    pub(super) workgroup: [u32; 3],
}

impl LaunchSize {
    /// Makes the size from the arguments that a function of HIP was called with.
    pub(super) fn of_call(function: &str, mut grid: [u32; 3], workgroup: [u32; 3]) -> Self {
        if !LAUNCHES_IN_WORK_ITEMS.contains(&function) {
            for (groups, items) in grid.iter_mut().zip(workgroup) {
                *groups = groups.checked_mul(items).unwrap_or(0);
            }
        }
        Self { grid, workgroup }
    }
}

/// Returns the direction of an operation such as `CopyHostToDevice` or `Memcpy HtoD`.
pub(super) fn direction_of(operation: &str) -> &'static str {
    for (words, direction) in DIRECTIONS {
        if words.iter().any(|word| operation.contains(word)) {
            return direction;
        }
    }
    "unknown"
}
