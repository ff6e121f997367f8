//! Ties a child process to its parent.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::libc;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::SIGKILL;

/// Has the kernel kill the child if the thread that starts it ends first, even by `kill -9`.
pub fn end_with_this_process(command: &mut Command) {
    let request_signal = || Ok(set_pdeathsig(SIGKILL)?);
    // SAFETY: Between fork and exec, the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(request_signal) };
}

/// Lets this process and its other children attach to the child with `ptrace`. Where Yama is on, as
/// on Ubuntu, only the child's ancestors and root otherwise may.
pub fn let_this_process_trace(command: &mut Command) {
    let tracer = libc::c_ulong::from(std::process::id());
    let allow = move || {
        // SAFETY: The call takes no pointer. It fails only without Yama, where it is not needed.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, tracer, 0, 0, 0) };
        Ok(())
    };
    // SAFETY: Between fork and exec, the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(allow) };
}
