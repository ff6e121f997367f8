//! The tools that run a program and capture from it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, FromArgMatches};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::tools::Call;
use crate::capture::{Capture, Options};

const NONE: &str = "no program has been started; call profile_start";
/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

/// A program, which leads its own process group. All of that ends when this is dropped.
struct Program(Child);

impl Program {
    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    /// It is not reaped, so that its number stays its own.
    fn is_running(&self) -> bool {
        waitid(
            Id::Pid(self.pid()),
            WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT,
        ) == Ok(WaitStatus::StillAlive)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let (_, deadline) = (killpg(self.pid(), Signal::SIGTERM), Instant::now() + GRACE);
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = (killpg(self.pid(), Signal::SIGKILL), self.0.wait());
    }
}

struct Running {
    program: Program,
    capture: Capture,
    folder: PathBuf,
    window: Duration,
    /// When the last trigger's window ends.
    busy_until: Instant,
}

#[derive(Default)]
pub(super) struct Profiling(Option<Running>);

/// The same options as `gpmu record` would get.
fn options(call: &Call) -> Result<Options> {
    let flags: &[&str] = match call.kind.as_str() {
        "thread-trace" => &["--thread-trace"],
        "vulkan" => &["--vulkan"],
        "vulkan-frames" => &["--vulkan", "--frames"],
        _ => bail!("kind is thread-trace, vulkan or vulkan-frames"),
    };
    let given = call
        .kernel
        .iter()
        .map(|regex| format!("--kernel={regex}"))
        .chain(
            call.window_ms
                .map(|ms| format!("--window={}ms", ms.min(60_000))),
        );
    let words = ["record", "--on-trigger"]
        .iter()
        .chain(flags)
        .map(|word| word.to_string())
        .chain(given)
        .chain(["program".into()]);
    Ok(Options::from_arg_matches(
        &Options::augment_args(clap::Command::new("record").arg(clap::Arg::new("command")))
            .try_get_matches_from(words)?,
    )?)
}

impl Profiling {
    pub(super) fn start(&mut self, call: &Call) -> Result<Value> {
        ensure!(
            self.0.is_none(),
            "a program is running; call profile_stop first"
        );
        let (options, words): (_, Vec<OsString>) = (
            options(call)?,
            call.command.iter().map(Into::into).collect(),
        );
        let (mut capture, mut command) = Capture::prepare(&options, &call.path, false, &words)?;
        // The protocol has stdin and stdout.
        command
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .process_group(0);
        let mut program = Program(crate::child::spawn(command)?);
        capture.follow(&mut program.0)?;
        let cost = (call.kind == "vulkan").then_some(
            "every submit is traced, also outside a window, which can slow the program many times",
        );
        let answer = json!({"pid": program.0.id(), "cost": cost});
        self.0 = Some(Running {
            program,
            capture,
            folder: call.path.clone(),
            window: options.window,
            busy_until: Instant::now(),
        });
        Ok(answer)
    }

    pub(super) fn trigger(&mut self) -> Result<Value> {
        let running = self.0.as_mut().context(NONE)?;
        ensure!(
            running.program.is_running(),
            "the program has ended; call profile_stop"
        );
        running.busy_until = Instant::now() + running.window;
        Ok(json!({"status": running.capture.trigger()?}))
    }

    /// It lets the last window end first.
    pub(super) fn stop(&mut self) -> Result<Value> {
        let Running {
            program,
            mut capture,
            folder,
            busy_until,
            ..
        } = self.0.take().context(NONE)?;
        while program.is_running() && (Instant::now() < busy_until || capture.is_attached()) {
            std::thread::sleep(Duration::from_millis(20));
        }
        drop(program);
        Ok(json!({"captures": capture.finish()?, "path": folder.to_string_lossy()}))
    }
}
