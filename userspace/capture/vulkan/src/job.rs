//! Chooses the job of a new instance.

use std::env;
use std::ffi::CStr;
use std::sync::OnceLock;

use ash::{ext, khr};
use gpmu_link::Link;
use gpmu_wire::vulkan::{JOB_VARIABLE, Job, PER_SUBMIT_VARIABLE};
use gpmu_wire::{Answer, Question};

/// Returns the job for a new instance. This must come before the driver reads its variables.
pub(crate) fn choose() -> Option<Job> {
    match Job::from_name(&env::var(JOB_VARIABLE).ok()?)? {
        Job::Trigger if !switch_to_triggers() => Some(Job::Submits),
        job => Some(job),
    }
}

/// Returns the extensions that an instance needs for a job. The loader hides each from the drivers
/// that lack it.
pub(crate) fn instance_extensions(job: Option<Job>) -> &'static [&'static CStr] {
    match job {
        None => &[],
        Some(Job::Trigger) => &[
            khr::get_physical_device_properties2::NAME,
            khr::surface::NAME,
            ext::headless_surface::NAME,
        ],
        Some(_) => &[khr::get_physical_device_properties2::NAME],
    }
}

/// Has Mesa wait for triggers instead of tracing each submit, if the recorder finds that a headless
/// swapchain works. Returns whether it does.
///
/// The recorder leaves Mesa tracing each submit, so that a process without the layer is captured
/// all the same.
fn switch_to_triggers() -> bool {
    static HAS_SWITCHED: OnceLock<bool> = OnceLock::new();

    *HAS_SWITCHED.get_or_init(|| {
        if env::var_os(PER_SUBMIT_VARIABLE).is_none() {
            return false;
        }
        // Without a recorder nobody would remove the captures, so it is better to make none.
        if Link::from_environment().ask(Question::CanPresent) == Some(Answer::CanPresent(false)) {
            return false;
        }
        // SAFETY: The variable exists, so the C library only replaces a pointer. It frees and moves
        // nothing that another thread may be reading.
        unsafe { env::set_var(PER_SUBMIT_VARIABLE, "false") };
        true
    })
}
