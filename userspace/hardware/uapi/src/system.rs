//! The boundary between `gpmu` and the kernel, which the simulator can stand behind.

use std::ffi::c_void;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use pmu_core::protocol::PciAddress;

use crate::mapping::{Mapping, Reservation};

/// A machine with GPUs: its sysfs and its device files.
pub trait System: Send + Sync {
    /// Reads a file, named relative to `/sys`.
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>>;

    /// Reads a text file, named relative to `/sys`.
    fn read(&self, path: &str) -> io::Result<String> {
        let bytes = self.read_bytes(path)?;
        // Copies of sysfs are often padded with NULs, or have been through an editor.
        Ok(gpmu_text::decode(&bytes).replace('\0', ""))
    }

    /// Lists a directory, named relative to `/sys`.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    /// Opens a device, named relative to `/dev`.
    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno>;

    /// Returns the file to lock while counting on `device`, or `None` if no other process can reach
    /// the device.
    fn lock_file(&self, device: &str) -> Option<PathBuf>;

    /// Returns how many resets of a PCI device the driver has announced, since some time before
    /// the first call. A driver that announces none gives 0.
    fn announced_resets(&self, _address: PciAddress) -> u64 {
        0
    }

    /// Whether this machine is the simulator.
    fn is_simulated(&self) -> bool;
}

/// An open device.
pub trait DeviceFile: Send + Sync {
    /// Makes an ioctl.
    ///
    /// # Safety
    ///
    /// `argument` must point to the structure that `request` takes, and every address in that
    /// structure must be valid for what the call does with it.
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno>;

    /// Maps the device's memory at `offset` over the whole of `place`.
    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno>;

    /// Returns the file descriptor, for naming this file to another device.
    fn descriptor(&self) -> u32;

    /// Sleeps while the device works. The simulator runs its firmware during this call.
    fn pause(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
