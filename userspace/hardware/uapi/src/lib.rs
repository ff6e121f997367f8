//! The kernel interfaces that `gpmu` uses: amdgpu's render node, KFD, and the `amdgpu_pmu` module.
//!
//! Everything that concerns a GPU goes through [`System`] and [`DeviceFile`]. [`Host`] makes real
//! system calls, and the simulator answers the same ioctls; nothing above knows the difference.
//!
//! ```no_run
//! for node in gpmu_uapi::discover::nodes(&gpmu_uapi::Host::new("/sys")) {
//!     println!("{node} is at {:?}", node.render_node());
//! }
//! ```

mod call;
pub mod discover;
pub mod drm;
mod host;
pub mod kfd;
mod mapping;
pub mod module;

use std::ffi::c_void;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use nix::errno::Errno;

pub use crate::call::{Call, Fact};
pub use crate::host::Host;
pub use crate::mapping::{Mapping, Reservation};

/// The size of a page, for the CPU and the GPU.
pub const PAGE: usize = 4096;

/// A machine with GPUs.
pub trait System: Send + Sync {
    /// Reads a file, named relative to `/sys`.
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>>;

    /// Reads a text file.
    fn read(&self, path: &str) -> io::Result<String> {
        // Copies of sysfs are often padded with NULs, or have been through an editor.
        Ok(gpmu_text::decode(&self.read_bytes(path)?).replace('\0', ""))
    }

    /// Lists a directory, named relative to `/sys`.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    /// Opens a device, named relative to `/dev`.
    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno>;

    /// The file to lock while counting on a device, if other processes can reach that.
    fn lock_file(&self, device: &str) -> Option<PathBuf>;

    /// Whether this is the simulator.
    fn is_simulated(&self) -> bool;
}

/// An open device.
pub trait DeviceFile: Send + Sync {
    /// Makes an ioctl.
    ///
    /// # Safety
    ///
    /// `argument` must point to the structure that `request` takes, and every address in it must be
    /// valid for what the call does with it.
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno>;

    /// Maps the device's memory at `offset` over the whole of `place`.
    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno>;

    /// The descriptor, for naming this file to another device.
    fn descriptor(&self) -> u32;

    /// Sleeps while the device works on its own.
    fn pause(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

/// `CLOCK_MONOTONIC`, which is the clock of the agent protocol and of amdgpu's deadlines.
pub fn now_ns() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC
        .now()
        .map(Duration::from);
    now.map_or(0, |now| now.as_nanos() as u64)
}

/// What turns a time of that clock into one of `CLOCK_BOOTTIME`: how long the machine has been suspended.
pub fn suspended_ns() -> u64 {
    // Being interrupted between the two clocks makes the difference too large, so the least is best.
    let difference = || {
        let monotonic_ns = now_ns();
        let boot = nix::time::ClockId::CLOCK_BOOTTIME.now().map(Duration::from);
        boot.map_or(0, |boot| {
            (boot.as_nanos() as u64).saturating_sub(monotonic_ns)
        })
    };
    difference().min(difference()).min(difference()) / 1000 * 1000
}

/// Has the kernel kill a child if the thread that starts it ends first, even by `kill -9`.
pub fn end_with_this_process(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: Between fork and exec, the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL)?)) };
}

/// Every size, offset and constant that this crate takes from the kernel's headers.
pub fn facts() -> Vec<Fact> {
    [
        drm::facts(),
        drm::constants(),
        kfd::facts(),
        kfd::constants(),
    ]
    .concat()
}
