// SPDX-License-Identifier: MIT

//! Checking that bindgen has seen perf's structures as the C compiler has.
//!
//! bindgen uses libclang, which may be of another version than the kernel's compiler, or another
//! compiler altogether.

use core::mem::offset_of;

use kernel::prelude::*;

use crate::sys::c::{self, perf_event, pmu};

/// The size of each structure and the offsets of the fields that Rust uses, in the order of
/// `shim_layout_matches`.
const LAYOUT: [usize; 22] = [
    size_of::<pmu>(),
    offset_of!(pmu, module),
    offset_of!(pmu, attr_groups),
    offset_of!(pmu, type_),
    offset_of!(pmu, capabilities),
    offset_of!(pmu, task_ctx_nr),
    offset_of!(pmu, hrtimer_interval_ms),
    offset_of!(pmu, pmu_enable),
    offset_of!(pmu, pmu_disable),
    offset_of!(pmu, event_init),
    offset_of!(pmu, add),
    offset_of!(pmu, del),
    offset_of!(pmu, start),
    offset_of!(pmu, stop),
    offset_of!(pmu, read),
    size_of::<perf_event>(),
    offset_of!(perf_event, group_leader),
    offset_of!(perf_event, pmu),
    offset_of!(perf_event, pmu_private),
    offset_of!(perf_event, attr),
    offset_of!(perf_event, cpu),
    offset_of!(perf_event, destroy),
];

/// Fails, with a line in the log, if the two disagree.
pub(crate) fn check_layout() -> Result {
    // SAFETY: The shim only reads the list, whose length it is given.
    let matches = unsafe { c::shim_layout_matches(LAYOUT.as_ptr(), LAYOUT.len()) };
    if !matches {
        pr_err!("bindgen and the C compiler disagree about perf's structures\n");
        return Err(ENOEXEC);
    }
    Ok(())
}
