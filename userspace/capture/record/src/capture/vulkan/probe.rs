//! Runs the program that tries whether RADV can present to a headless swapchain.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use gpmu_wire::vulkan::JOB_VARIABLE;
use procfs::ProcError;
use procfs::process::Process;

use crate::child::{is_running, wait_for_helper};

/// The layer waits for 5 s for an answer.
const TIMEOUT: Duration = Duration::from_secs(4);

/// The reason why a headless swapchain is taken not to work.
#[derive(Debug, thiserror::Error)]
pub(super) enum ProbeError {
    #[error("{0}")]
    Failed(String),
    #[error("its trial ended with {0}")]
    Crashed(ExitStatus),
    #[error("its trial took over {TIMEOUT:?}")]
    TimedOut,
    #[error("its trial did not run: {0}")]
    NotRun(#[from] io::Error),
    #[error("the program's variables cannot be read: {0}")]
    NoVariables(#[from] ProcError),
}

/// Runs the probe with the variables and the folder of a process, which choose its drivers.
pub(super) fn try_to_present(probe: &Path, pid: i32) -> Result<(), ProbeError> {
    let mut child = Command::new(probe)
        .env_clear()
        .envs(Process::new(pid)?.environ()?)
        .env_remove("MESA_VK_TRACE")
        .env_remove(JOB_VARIABLE)
        .current_dir(format!("/proc/{pid}/cwd"))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    wait_for_helper(&mut child, Instant::now() + TIMEOUT);
    if is_running(&mut child) {
        child.kill()?;
        child.wait()?;
        return Err(ProbeError::TimedOut);
    }
    let output = child.wait_with_output()?;
    if output.status.success() {
        return Ok(());
    }
    // Other layers may have printed before the probe did.
    match String::from_utf8_lossy(&output.stdout).lines().last() {
        Some(cause) => Err(ProbeError::Failed(cause.into())),
        None => Err(ProbeError::Crashed(output.status)),
    }
}
