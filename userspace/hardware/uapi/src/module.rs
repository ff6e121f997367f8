//! The two files of the `amdgpu_pmu` module in procfs: `agent`, and `control` for collectors.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use pmu_core::protocol::{DIRECTORY, EXCHANGE, MAX_REPLY, Message};

use crate::host::errno_of;

/// The first descriptor that systemd passes to a service.
const SD_LISTEN_FDS_START: RawFd = 3;

/// The argument of the `EXCHANGE` ioctl. Lengths count 64-bit words.
#[repr(C)]
struct Exchange {
    message_address: u64,
    message_words: u64,
    reply_address: u64,
    reply_words: u64,
}

/// An open file of the module.
#[derive(Debug)]
pub struct ModuleFile(File);

fn variable_equals(name: &str, expected: &str) -> bool {
    std::env::var(name).is_ok_and(|value| value == expected)
}

fn systemd_passed_agent_file() -> bool {
    variable_equals("LISTEN_PID", &std::process::id().to_string())
        && variable_equals("LISTEN_FDNAMES", "agent")
}

/// Returns one of the module's parameters, unless the module is too old to show it.
pub fn parameter(name: &str) -> Option<u64> {
    let path = format!("/sys/module/amdgpu_pmu/parameters/{name}");
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}

impl ModuleFile {
    /// Returns the path of the file `agent` or `control`.
    pub fn path(name: &str) -> PathBuf {
        Path::new("/proc").join(DIRECTORY).join(name)
    }

    fn open(name: &str) -> Result<Self, Errno> {
        let file = File::open(Self::path(name)).map_err(errno_of)?;
        Ok(Self(file))
    }

    /// Opens the collector's file.
    pub fn control() -> Result<Self, Errno> {
        Self::open("control")
    }

    /// Takes the agent's file from systemd, which opens it for a service that has no privileges, or
    /// else opens the file. Only the first call gets systemd's.
    pub fn agent() -> Result<Self, Errno> {
        static IS_TAKEN: AtomicBool = AtomicBool::new(false);
        if !systemd_passed_agent_file() || IS_TAKEN.swap(true, Ordering::Relaxed) {
            return Self::open("agent");
        }
        // SAFETY: By systemd's protocol the descriptor is open and belongs to this process, and the
        // flag lets only one caller take it.
        let file = unsafe { File::from_raw_fd(SD_LISTEN_FDS_START) };
        // The module takes the agent for gone only when every copy of the file is closed, so no
        // child may inherit one.
        fcntl(&file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        Ok(Self(file))
    }

    /// Sends a message about the GPU with index `gpu`, and returns the reply.
    pub fn send(&self, gpu: usize, message: &Message<'_>) -> Result<Vec<u64>, Errno> {
        let mut words = Vec::new();
        message.encode(gpu as u64, &mut words);
        let mut reply = vec![0u64; MAX_REPLY];
        let exchange = Exchange {
            message_address: words.as_ptr() as u64,
            message_words: words.len() as u64,
            reply_address: reply.as_mut_ptr() as u64,
            reply_words: reply.len() as u64,
        };
        let descriptor = self.0.as_raw_fd();
        loop {
            // SAFETY: `exchange` describes the two buffers, which outlive the call.
            let status = unsafe { libc::ioctl(descriptor, EXCHANGE as _, &raw const exchange) };
            match Errno::result(status) {
                Ok(reply_words) => {
                    reply.truncate(reply_words as usize);
                    return Ok(reply);
                }
                Err(Errno::EINTR) => continue,
                Err(errno) => return Err(errno),
            }
        }
    }
}
