//! For programs that record themselves: `gpmu record` as a child, which ends when its stdin does.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

/// The recorder while it runs, and its file.
static SESSION: Mutex<(Option<Child>, Option<PathBuf>)> = Mutex::new((None, None));

fn gpmu() -> Command {
    Command::new(std::env::var_os("GPMU").unwrap_or("gpmu".into()))
}

fn succeeded(status: ExitStatus) -> io::Result<()> {
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("gpmu failed, with {status}")))
    }
}

/// Starts recording counters, telemetry and scopes to a new file, and returns when that has begun.
///
/// It runs `gpmu` from the path, or the program that `GPMU` names. Under `gpmu record` it does nothing.
pub fn init(output: &Path) -> io::Result<()> {
    let mut session = SESSION.lock().unwrap_or_else(PoisonError::into_inner);
    if crate::is_recording() {
        return Ok(());
    }
    let output = std::path::absolute(output)?;
    let mut child = gpmu()
        .args(["record", "--hosted", "-o"])
        .arg(&output)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let Some(Ok(events)) = child
        .stdout
        .take()
        .and_then(|out| BufReader::new(out).lines().next())
    else {
        return succeeded(child.wait()?).and(Err(io::Error::other("gpmu did not start recording")));
    };
    crate::connect(Some(Path::new(&events)));
    *session = (Some(child), Some(output));
    Ok(())
}

/// Ends the recording that [`init`] started, and waits until the file is complete.
pub fn shutdown() -> io::Result<()> {
    let Some(mut child) = SESSION
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .0
        .take()
    else {
        return Ok(());
    };
    crate::connect(None);
    // A child of this program may hold the pipe too, so closing it is not enough.
    let _ = child
        .stdin
        .take()
        .map(|mut stdin| io::Write::write_all(&mut stdin, b"\n"));
    succeeded(child.wait()?)
}

/// Ends the recording, and writes its report to a file (`.txt`, `.json` or `.html`) or to stdout.
pub fn report(output: Option<&Path>) -> io::Result<()> {
    shutdown()?;
    let Some(recording) = SESSION
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .1
        .clone()
    else {
        return if crate::is_recording() {
            Ok(())
        } else {
            Err(io::Error::other("nothing was recorded; call init first"))
        };
    };
    succeeded(
        gpmu()
            .arg("report")
            .arg(recording)
            .args(output.iter().flat_map(|path| [Path::new("-o"), path]))
            .status()?,
    )
}
