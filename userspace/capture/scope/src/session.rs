//! Lets a program record itself, by running `gpmu record --hosted` as its child.
//!
//! Once the recorder has started, it prints the path of its event file as a line. In the same write
//! follow the variables that the tracer and the program's children need, each as `NAME=VALUE` and a
//! NUL. It finishes the recording when its stdin gives a line or is closed, which also happens when
//! the program dies.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};

use crate::environment::{self, Setting};
use crate::events::{self, ignore_poison};
use crate::tracer;

struct Session {
    /// The recorder, between [`init`] and [`shutdown`].
    recorder: Option<Child>,
    /// The file of the latest recording. It is kept after [`shutdown`], for [`report`].
    recording: Option<PathBuf>,
    /// The settings that give the environment back as it was before [`init`].
    undo: Vec<Setting>,
}

/// What the recorder prints once it has started.
struct Greeting {
    event_file: String,
    settings: Vec<Setting>,
}

fn lock_session() -> MutexGuard<'static, Session> {
    static SESSION: Mutex<Session> = Mutex::new(Session {
        recorder: None,
        recording: None,
        undo: Vec::new(),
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

/// Starts recording to a new file, and returns once that has begun.
///
/// Kernels are recorded only if the first call of this comes before the program's first call of
/// HIP. Until [`shutdown`], the environment has the variables that let children be recorded too.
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
    let Some(greeting) = read_greeting(&mut recorder) else {
        check_status(recorder.wait()?)?;
        return Err(io::Error::other("gpmu did not start recording"));
    };
    events::connect(Path::new(&greeting.event_file));
    session.undo = greeting.settings.iter().map(Setting::inverse).collect();
    environment::apply(&greeting.settings);
    tracer::start();
    session.recorder = Some(recorder);
    session.recording = Some(output);
    Ok(())
}

fn read_greeting(child: &mut Child) -> Option<Greeting> {
    let mut stdout = BufReader::new(child.stdout.take()?);
    let event_file = (&mut stdout).lines().next()?.ok()?;
    // An older recorder prints no variables, so only what came with the line is looked at.
    let entries = stdout.buffer().split_inclusive(|&byte| byte == 0);
    Some(Greeting {
        event_file,
        settings: entries.filter_map(parse_setting).collect(),
    })
}

fn parse_setting(entry: &[u8]) -> Option<Setting> {
    let mut parts = entry.strip_suffix(b"\0")?.splitn(2, |&byte| byte == b'=');
    Some(Setting {
        name: OsStr::from_bytes(parts.next()?).into(),
        value: Some(OsStr::from_bytes(parts.next()?).into()),
    })
}

/// Ends the recording that [`init`] started, and waits until its file is complete.
pub fn shutdown() -> io::Result<()> {
    let mut session = lock_session();
    let Some(mut recorder) = session.recorder.take() else {
        return Ok(());
    };
    environment::apply(&std::mem::take(&mut session.undo));
    tracer::stop();
    events::disconnect();
    drop(session);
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
