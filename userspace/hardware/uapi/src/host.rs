//! The machine that this process runs on.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::libc;

use crate::{DeviceFile, Errno, Mapping, Reservation, System};

/// The most that is read from one sysfs file, which the kernel limits to a page.
const MAX_FILE: u64 = 1 << 16;

/// The real machine.
#[derive(Debug)]
pub struct Host {
    sysfs: PathBuf,
}

impl Host {
    /// The machine, with `sysfs` standing for `/sys`.
    pub fn new(sysfs: impl Into<PathBuf>) -> Self {
        Self {
            sysfs: sysfs.into(),
        }
    }

    /// A copy of sysfs describes some other machine, whose devices are not here.
    fn device(&self, path: &str) -> Option<PathBuf> {
        (self.sysfs == Path::new("/sys")).then(|| Path::new("/dev").join(path))
    }
}

pub(crate) fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}

impl System for Host {
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.sysfs.join(path))?
            .take(MAX_FILE)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.sysfs
            .join(path)
            .read_dir()?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        let path = self.device(path).ok_or(Errno::ENOENT)?;
        Ok(Arc::new(
            File::options()
                .read(true)
                .write(true)
                .open(path)
                .map_err(errno)?,
        ))
    }

    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        // Everyone who can use the GPU can open its node, in any container.
        self.device(device)
    }

    fn is_simulated(&self) -> bool {
        false
    }
}

impl DeviceFile for File {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: The caller vouches for the argument.
        Errno::result(unsafe { libc::ioctl(self.as_raw_fd(), request as _, argument) }).map(drop)
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        place.map(self, offset)
    }

    fn descriptor(&self) -> u32 {
        self.as_raw_fd() as u32
    }
}
