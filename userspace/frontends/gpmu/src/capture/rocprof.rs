//! Finding rocprofv3, and thread traces through it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Options;

/// Names the program to use.
const VARIABLE: &str = "GPMU_ROCPROFV3";
/// How long past its window rocprofv3 may take to detach and to write.
const DETACHING: Duration = Duration::from_secs(60);
/// The period of the activity counters, in rocprofv3's units.
const ACTIVITY_PERIOD: &str = "8";

/// Finds a program as a shell would.
pub(crate) fn which(program: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|_| program.components().count() == 1);
    folders
        .map(|folder| folder.join(program))
        .chain((program.components().count() > 1).then(|| program.into()))
        .find(|file| file.is_file())
}

/// Where rocprofv3 is, if it is installed.
pub(crate) fn locate() -> Result<Option<PathBuf>> {
    let rocm = std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    Ok(match std::env::var_os(VARIABLE) {
        Some(named) => Some(
            which(named.as_ref())
                .with_context(|| format!("{VARIABLE} names {named:?}, which does not exist"))?,
        ),
        None => which("rocprofv3".as_ref()).or_else(|| which(&rocm.join("bin/rocprofv3"))),
    })
}

fn arguments(options: &Options) -> Vec<OsString> {
    let mut words = vec!["--att".to_owned()];
    words.extend(
        options
            .kernel
            .iter()
            .map(|regex| format!("--kernel-include-regex={regex}")),
    );
    words.extend(
        options
            .cu
            .map(|cu| ["--att-target-cu".into(), cu.to_string()])
            .into_iter()
            .flatten(),
    );
    words.extend(
        options
            .buffer
            .map(|mib| {
                [
                    "--att-buffer-size".into(),
                    (u64::from(mib) << 20).to_string(),
                ]
            })
            .into_iter()
            .flatten(),
    );
    words.extend(
        options
            .activity
            .then_some(["--att-activity", ACTIVITY_PERIOD].map(String::from))
            .into_iter()
            .flatten(),
    );
    if !options.spm.is_empty() {
        // Only the JSON has these counters, and only SQ_CYCLES aligns them with the trace.
        let cycles = (!options
            .spm
            .iter()
            .any(|name| name.eq_ignore_ascii_case("SQ_CYCLES")))
        .then_some("SQ_CYCLES".into());
        words.extend(
            ["--spm-beta-enabled", "--spm"]
                .map(String::from)
                .into_iter()
                .chain(options.spm.iter().map(|name| name.to_uppercase()))
                .chain(cycles),
        );
        words.extend(["--output-format", "json"].map(String::from));
    }
    words
        .into_iter()
        .map(OsString::from)
        .chain(options.rocprof.iter().cloned())
        .collect()
}

pub(super) struct Att {
    program: PathBuf,
    arguments: Vec<OsString>,
    folder: PathBuf,
    /// How long each attachment lasts, unless the whole program runs under rocprofv3.
    window: Option<Duration>,
    windows: usize,
    max_windows: usize,
    attached: Option<(Child, Instant)>,
    has_filter: bool,
    pub(super) pid: u32,
}

impl Att {
    pub(super) fn new(
        options: &Options,
        folder: &Path,
        words: &[OsString],
    ) -> Result<(Self, Command)> {
        let program = locate()?.with_context(|| format!("rocprofv3 is not installed; install ROCm's rocprofiler-sdk, name it in {VARIABLE}, or for Vulkan use --vulkan"))?;
        let (arguments, window) = (
            arguments(options),
            options.on_trigger.then_some(options.window),
        );
        let mut command = Command::new(if options.on_trigger {
            words[0].as_ref()
        } else {
            &*program
        });
        if options.on_trigger {
            command.args(&words[1..]).env("ROCP_TOOL_ATTACH", "1");
        } else {
            command
                .args(&arguments)
                .arg("-d")
                .arg(folder)
                .arg("--")
                .args(words);
        }
        let (folder, has_filter) = (folder.into(), options.kernel.is_some());
        Ok((
            Self {
                program,
                arguments,
                folder,
                window,
                windows: 0,
                max_windows: options.max_captures,
                attached: None,
                has_filter,
                pid: 0,
            },
            command,
        ))
    }

    pub(super) fn is_attached(&mut self) -> bool {
        self.attached.as_mut().is_some_and(|(child, deadline)| {
            matches!(child.try_wait(), Ok(None)) && Instant::now() < *deadline
        })
    }

    fn detach(&mut self) {
        if let Some((mut child, _)) = self.attached.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    pub(super) fn trigger(&mut self) -> Result<String> {
        let window = self
            .window
            .context("the whole program is being traced already")?;
        ensure!(!self.is_attached(), "the last window has not ended");
        ensure!(
            self.windows < self.max_windows,
            "there have been {} windows; raise --max-captures",
            self.windows
        );
        self.detach();
        self.windows += 1;
        // rocprofv3 wants the same options each time that it attaches to a process.
        let mut command = Command::new(&self.program);
        command.args([
            "--attach",
            &self.pid.to_string(),
            "--attach-duration-msec",
            &window.as_millis().to_string(),
        ]);
        command
            .args(&self.arguments)
            .arg("-d")
            .arg(&self.folder)
            .stdin(Stdio::null())
            .stdout(std::io::stderr());
        gpmu_uapi::end_with_this_process(&mut command);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        self.attached = Some((child, Instant::now() + window + DETACHING));
        Ok(format!("rocprofv3 is attached for {window:?}"))
    }

    /// Waits for the last window, and returns what to say if that leaves nothing.
    pub(super) fn finish(mut self) -> &'static str {
        while self.is_attached() {
            std::thread::sleep(Duration::from_millis(20));
        }
        match (self.window, self.windows, self.has_filter) {
            (Some(_), 0, _) => "no trigger came; send SIGUSR1 to gpmu",
            (Some(_), ..) => {
                "no kernel ran in a window, or rocprofv3 could not attach; lengthen --window, and check /proc/sys/kernel/yama/ptrace_scope"
            }
            (None, _, true) => {
                "no kernel matched --kernel, or rocprofv3 failed; 'gpmu record' and then 'gpmu kernels' list the names"
            }
            (None, ..) => {
                "the program launched no HIP or OpenCL kernel, or rocprofv3 failed; some versions need AMD's rocprof-trace-decoder installed"
            }
        }
    }
}

impl Drop for Att {
    fn drop(&mut self) {
        self.detach();
    }
}
