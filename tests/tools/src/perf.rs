//! Opens single perf events, for the programs that run in a guest.

use std::fs::File;
use std::os::fd::FromRawFd;

use anyhow::Result;
use nix::errno::Errno;
use perf_event_open_sys::bindings::perf_event_attr;
use perf_event_open_sys::perf_event_open;

/// The CPU that has the events.
pub const CPU: usize = 0;

/// Opens a system-wide event of the PMU with this name, as `perf stat -a` does.
pub fn open_event(pmu_name: &str, mut attributes: perf_event_attr) -> Result<File> {
    const ANY_PROCESS: i32 = -1;
    const NO_GROUP: i32 = -1;
    let type_file = format!("/sys/bus/event_source/devices/{pmu_name}/type");
    attributes.type_ = std::fs::read_to_string(type_file)?.trim().parse()?;
    attributes.size = size_of::<perf_event_attr>() as u32;
    // SAFETY: The attributes are initialised, and state their own size.
    let result = unsafe { perf_event_open(&mut attributes, ANY_PROCESS, CPU as i32, NO_GROUP, 0) };
    let descriptor = Errno::result(result)?;
    // SAFETY: The descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}
