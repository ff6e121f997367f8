//! The `amdgpu_pmu` module's two files.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::PathBuf;

use nix::libc;
use pmu_core::protocol::{DIRECTORY, EXCHANGE, MAX_REPLY, Message};

use crate::Errno;
use crate::host::errno;

/// The first descriptor that systemd passes to a service.
const FIRST_PASSED: i32 = 3;

/// An open file of the module.
#[derive(Debug)]
pub struct ModuleFile(File);

impl ModuleFile {
    /// The path of the file `agent` or `control`.
    pub fn path(name: &str) -> PathBuf {
        ["/proc", DIRECTORY, name].iter().collect()
    }

    /// Opens the collector's file.
    pub fn control() -> Result<Self, Errno> {
        File::open(Self::path("control")).map(Self).map_err(errno)
    }

    /// Takes the agent's file from systemd, which opens it for a service that has no privileges, or
    /// else opens it. Call it once, before anything else is opened.
    pub fn agent() -> Result<Self, Errno> {
        let says = |name, value: &str| std::env::var(name).is_ok_and(|found| found == value);
        if says("LISTEN_PID", &std::process::id().to_string()) && says("LISTEN_FDNAMES", "agent") {
            // SAFETY: By systemd's protocol the descriptor is open, and this process owns it.
            return Ok(Self(unsafe { File::from_raw_fd(FIRST_PASSED) }));
        }
        File::open(Self::path("agent")).map(Self).map_err(errno)
    }

    /// Sends a message about the GPU with index `gpu`, and returns the reply.
    pub fn send(&self, gpu: usize, message: &Message<'_>) -> Result<Vec<u64>, Errno> {
        let mut words = Vec::new();
        message.encode(gpu as u64, &mut words);
        let mut reply = vec![0u64; MAX_REPLY];
        let header = [
            words.as_ptr() as usize,
            words.len(),
            reply.as_mut_ptr() as usize,
            reply.len(),
        ]
        .map(|n| n as u64);
        loop {
            // SAFETY: The header describes the two buffers, which outlive the call.
            match Errno::result(unsafe {
                libc::ioctl(self.0.as_raw_fd(), EXCHANGE as _, header.as_ptr())
            }) {
                Err(Errno::EINTR) => {}
                result => {
                    reply.truncate(result? as usize);
                    return Ok(reply);
                }
            }
        }
    }
}
