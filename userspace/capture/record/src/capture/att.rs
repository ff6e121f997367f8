//! Thread traces of HIP programs, through rocprofv3's advanced thread trace (ATT).
//!
//! To trace a whole run, the program is started under rocprofv3. To trace on a trigger, it is
//! started alone, and rocprofv3 attaches to it for each window.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::options::{AttOptions, CaptureOptions};
use crate::error::{EmptyCapture, Error};
use crate::{child, rocprofv3};

/// How long past its window rocprofv3 may take to detach and to write its files.
const DETACH_TIMEOUT: Duration = Duration::from_secs(60);
/// How often the wait for rocprofv3 to detach looks again.
const DETACH_POLL: Duration = Duration::from_millis(20);
/// The period of the perfmon samples that AMD recommends, in rocprofv3's units. Without a period,
/// rocprofv3 takes no samples.
const USUAL_PERFMON_INTERVAL: u8 = 8;
/// The streamed counter that aligns the others with the trace.
const SPM_CLOCK: &str = "SQ_CYCLES";

/// A rocprofv3 that has been told to attach for one window. Dropping it kills that process.
struct Attachment {
    process: Child,
    deadline: Instant,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}

pub(super) struct AttTracer {
    rocprofv3: PathBuf,
    /// The options of the trace and its folder. rocprofv3 wants the same ones each time that it
    /// attaches to a process.
    arguments: Vec<OsString>,
    /// How long each attachment lasts. With `None`, the whole program runs under rocprofv3.
    window: Option<Duration>,
    window_count: usize,
    max_windows: usize,
    has_kernel_filter: bool,
    /// The traced program, once it has started.
    program_pid: Option<u32>,
    attachment: Option<Attachment>,
}

impl AttTracer {
    /// Changes `command`, which runs the program, so that the program can be traced.
    pub(super) fn new(
        options: &CaptureOptions,
        att: &AttOptions,
        folder: &Path,
        command: &mut Command,
    ) -> Result<Self, Error> {
        let rocprofv3 = rocprofv3::locate()?.ok_or(Error::Rocprofv3NotInstalled)?;
        let mut arguments = trace_arguments(att, options.buffer_bytes());
        arguments.push("-d".into());
        arguments.push(folder.into());

        if options.trigger_window.is_some() {
            command.env("ROCP_TOOL_ATTACH", "1");
        } else {
            *command = Command::new(&rocprofv3);
            command.args(&arguments).arg("--").args(&options.command);
        }
        Ok(Self {
            rocprofv3,
            arguments,
            window: options.trigger_window,
            window_count: 0,
            max_windows: options.max_captures,
            has_kernel_filter: att.kernel_regex.is_some(),
            program_pid: None,
            attachment: None,
        })
    }

    pub(super) fn follow(&mut self, program: &Child) {
        self.program_pid = Some(program.id());
    }

    /// Returns whether rocprofv3 is still running for the last trigger, and has time left.
    pub(super) fn is_attached(&mut self) -> bool {
        let Some(attachment) = &mut self.attachment else {
            return false;
        };
        let is_running = matches!(attachment.process.try_wait(), Ok(None));
        is_running && Instant::now() < attachment.deadline
    }

    /// Attaches rocprofv3 for one window.
    pub(super) fn trigger(&mut self) -> Result<String, Error> {
        let window = self.window.ok_or(Error::AlreadyTracing)?;
        let pid = self.program_pid.ok_or(Error::NoProgram)?;
        if self.is_attached() {
            return Err(Error::WindowStillOpen);
        }
        if self.window_count >= self.max_windows {
            return Err(Error::TooManyWindows(self.window_count));
        }
        // This kills a rocprofv3 that has outlived its deadline.
        self.attachment = None;
        self.window_count += 1;

        let mut command = Command::new(&self.rocprofv3);
        command
            .args(["--attach", &pid.to_string()])
            .args(["--attach-duration-msec", &window.as_millis().to_string()])
            .args(&self.arguments)
            .stdin(Stdio::null())
            .stdout(io::stderr());
        self.attachment = Some(Attachment {
            process: child::spawn(command)?,
            deadline: Instant::now() + window + DETACH_TIMEOUT,
        });
        Ok(format!("rocprofv3 is attached for {window:?}"))
    }

    /// Waits for the last window, and returns the reason to give if the folder has no trace.
    pub(super) fn finish(mut self) -> EmptyCapture {
        while self.is_attached() {
            thread::sleep(DETACH_POLL);
        }
        match self.window {
            Some(_) if self.window_count == 0 => EmptyCapture::NoTrigger,
            Some(_) => EmptyCapture::NoKernelInWindow,
            None if self.has_kernel_filter => EmptyCapture::NoKernelMatched,
            None => EmptyCapture::NoKernel,
        }
    }
}

/// Translates the settings into rocprofv3's options.
fn trace_arguments(att: &AttOptions, buffer_bytes: Option<u64>) -> Vec<OsString> {
    let mut words: Vec<OsString> = vec!["--att".into()];
    if let Some(regex) = &att.kernel_regex {
        words.push(format!("--kernel-include-regex={regex}").into());
    }
    if let Some(cu) = att.target_cu {
        words.extend(["--att-target-cu".into(), cu.to_string().into()]);
    }
    if let Some(bytes) = buffer_bytes {
        words.extend(["--att-buffer-size".into(), bytes.to_string().into()]);
    }
    if let Some(mask) = att.engine_mask {
        words.extend([
            "--att-shader-engine-mask".into(),
            format!("{mask:#x}").into(),
        ]);
    }
    if !att.calls.is_empty() {
        let ranges = att.calls.iter();
        let ranges =
            Vec::from_iter(ranges.map(|calls| format!("[{}-{}]", calls.start(), calls.end())));
        words.push(format!("--kernel-iteration-range={}", ranges.join(",")).into());
    }
    words.extend(perfmon_arguments(att).into_iter().map(OsString::from));
    if !att.spm_counters.is_empty() {
        let counters = &att.spm_counters;
        words.extend(["--spm-beta-enabled".into(), "--spm".into()]);
        words.extend(counters.iter().map(|name| name.to_uppercase().into()));
        if !counters
            .iter()
            .any(|name| name.eq_ignore_ascii_case(SPM_CLOCK))
        {
            words.push(SPM_CLOCK.into());
        }
        if let Some(cycles) = att.spm_interval_cycles {
            words.extend(["--spm-sample-interval-unit".into(), "sclk_cycles".into()]);
            words.extend(["--spm-sample-interval".into(), cycles.to_string().into()]);
        }
        // Only rocprofv3's JSON output has the streamed counters.
        words.extend(["--output-format".into(), "json".into()]);
    }
    words.extend_from_slice(&att.extra_arguments);
    words
}

/// The options for the counters that are sampled into the trace itself.
fn perfmon_arguments(att: &AttOptions) -> Vec<String> {
    let interval = att.perfmon_interval.unwrap_or(USUAL_PERFMON_INTERVAL);
    let mut words = Vec::new();
    if att.activity {
        words.extend(["--att-activity".into(), interval.to_string()]);
    }
    if !att.perfmon_counters.is_empty() {
        let counters = att.perfmon_counters.join(" ").to_uppercase();
        words.extend(["--att-perfcounter-ctrl".into(), interval.to_string()]);
        words.extend(["--att-perfcounters".into(), counters]);
    }
    if att.perfmon_target_only {
        words.extend(["--att-perfcounter-target-only".into(), "1".into()]);
    }
    words
}
