// SPDX-License-Identifier: MIT

//! The wrapper's state for one PMU.

use kernel::{str::CString, sync::Arc};

use super::hotplug::PmuCpu;
use super::sysfs::AttributeTree;
use crate::sys::c;

/// What perf's callbacks reach through `event->pmu`. `D` is the driver.
///
/// Nothing here changes after registration, except the atomics in `cpu` and what perf keeps in its
/// `struct pmu`.
#[repr(C)]
pub(super) struct Pmu<D> {
    /// This must be the first field. It begins with the `struct pmu`, so that a pointer to that
    /// structure is also a pointer to `Self`.
    pub(super) cpu: PmuCpu,
    pub(super) driver: Arc<D>,
    /// The shortest time between two looks of a sampling event at its count.
    pub(super) min_sample_interval_ns: u64,
    /// The `struct pmu` points to the name and to the sysfs files, so they are kept with it.
    pub(super) name: CString,
    pub(super) _attributes: AttributeTree,
}

impl<D> Pmu<D> {
    /// # Safety
    ///
    /// `raw` must be the `struct pmu` of a `Pmu<D>` that outlives `'a`.
    pub(super) unsafe fn from_raw<'a>(raw: *mut c::pmu) -> &'a Self {
        // SAFETY: `Pmu` and `PmuCpu` are `repr(C)`, and the `struct pmu` is at the start of both.
        // The caller guarantees that the `Pmu` outlives the reference.
        unsafe { &*raw.cast::<Self>() }
    }
}
