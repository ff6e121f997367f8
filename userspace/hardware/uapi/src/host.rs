//! The real machine, reached through system calls.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;
use pmu_core::protocol::PciAddress;

use crate::mapping::{Mapping, Reservation};
use crate::recoveries;
use crate::system::{DeviceFile, System};

/// The most that is read from one file. The longest that sysfs has is the list of retired pages,
/// with 28 bytes for each. A copy of sysfs could hold anything.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The machine that this process runs on.
#[derive(Debug)]
pub struct Host {
    sysfs: PathBuf,
}

impl Host {
    /// Returns the machine, with the directory `sysfs` standing for `/sys`.
    pub fn new(sysfs: impl Into<PathBuf>) -> Self {
        Self {
            sysfs: sysfs.into(),
        }
    }

    /// Returns the full path of a device. There is none if `sysfs` is a copy, since a copy
    /// describes some other machine, whose devices are not here.
    fn device_path(&self, device: &str) -> Option<PathBuf> {
        if self.sysfs != Path::new("/sys") {
            return None;
        }
        Some(Path::new("/dev").join(device))
    }
}

/// Returns the error number of a failed system call.
pub(crate) fn errno_of(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}

impl System for Host {
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let file = File::open(self.sysfs.join(path))?;
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in self.sysfs.join(path).read_dir()? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        Ok(names)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        let path = self.device_path(path).ok_or(Errno::ENOENT)?;
        let file = File::options()
            .read(true)
            .write(true)
            .open(path)
            .map_err(errno_of)?;
        Ok(Arc::new(file))
    }

    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        // The lock is on the device itself, which everyone who can use the GPU can open, in any
        // container.
        self.device_path(device)
    }

    fn announced_resets(&self, address: PciAddress) -> u64 {
        recoveries::count(address)
    }

    fn is_simulated(&self) -> bool {
        false
    }
}

impl DeviceFile for File {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: The caller guarantees that `argument` is what `request` takes.
        let status = unsafe { libc::ioctl(self.as_raw_fd(), request as _, argument) };
        Errno::result(status)?;
        Ok(())
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        place.map(self, offset)
    }

    fn descriptor(&self) -> u32 {
        self.as_raw_fd() as u32
    }
}
