//! Lets a program record itself, by running `gpmu record --hosted` as its child.
//!
//! The recorder prints the path of its event file once it has started. It finishes the recording
//! when its stdin gives a line or is closed, which also happens when the program dies.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};

use crate::events::{self, ignore_poison};

struct Session {
    /// The recorder, between [`init`] and [`shutdown`].
    recorder: Option<Child>,
    /// The file of the latest recording. It is kept after [`shutdown`], for [`report`].
    recording: Option<PathBuf>,
}

fn lock_session() -> MutexGuard<'static, Session> {
    static SESSION: Mutex<Session> = Mutex::new(Session {
        recorder: None,
        recording: None,
    });
    ignore_poison(SESSION.lock())
}

fn gpmu_command() -> Command {
    Command::new(std::env::var_os("GPMU").unwrap_or("gpmu".into()))
}

fn check_status(status: ExitStatus) -> io::Result<()> {
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("gpmu failed, with {status}")))
    }
}

/// Starts recording counters, telemetry and scopes to a new file, and returns once that has begun.
///
/// This runs the program that `GPMU` names, or else `gpmu` from the `PATH`. It does nothing if the
/// program is already being recorded, as it is under `gpmu record`.
pub fn init(output: &Path) -> io::Result<()> {
    let mut session = lock_session();
    if events::is_recording() {
        return Ok(());
    }
    let output = std::path::absolute(output)?;
    let mut recorder = gpmu_command()
        .args(["record", "--hosted", "-o"])
        .arg(&output)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let Some(event_file) = read_first_line(&mut recorder) else {
        check_status(recorder.wait()?)?;
        return Err(io::Error::other("gpmu did not start recording"));
    };
    events::connect(Path::new(&event_file));
    session.recorder = Some(recorder);
    session.recording = Some(output);
    Ok(())
}

fn read_first_line(child: &mut Child) -> Option<String> {
    let stdout = child.stdout.take()?;
    BufReader::new(stdout).lines().next()?.ok()
}

/// Ends the recording that [`init`] started, and waits until its file is complete.
pub fn shutdown() -> io::Result<()> {
    let Some(mut recorder) = lock_session().recorder.take() else {
        return Ok(());
    };
    events::disconnect();
    if let Some(mut stdin) = recorder.stdin.take() {
        // Closing the pipe is not enough, because a forked child of this program may hold it too.
        // If the write fails, the recorder has already ended, and its exit status says why.
        let _ = stdin.write_all(b"\n");
    }
    check_status(recorder.wait()?)
}

/// Ends the recording, and writes its report to a `.txt`, `.json` or `.html` file, or to stdout.
///
/// Under `gpmu record` this does nothing, since the recording is not the program's to end.
pub fn report(output: Option<&Path>) -> io::Result<()> {
    shutdown()?;
    let Some(recording) = lock_session().recording.clone() else {
        if events::is_recording() {
            return Ok(());
        }
        return Err(io::Error::other("nothing was recorded; call init first"));
    };
    let mut command = gpmu_command();
    command.arg("report").arg(recording);
    if let Some(output) = output {
        command.arg("-o").arg(output);
    }
    check_status(command.status()?)
}
