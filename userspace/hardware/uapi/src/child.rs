//! Ties the life of a child process to that of its parent.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::SIGKILL;

/// Has the kernel kill the child if the thread that starts it ends first, even by `kill -9`.
pub fn end_with_this_process(command: &mut Command) {
    let request_signal = || Ok(set_pdeathsig(SIGKILL)?);
    // SAFETY: Between fork and exec, the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(request_signal) };
}
