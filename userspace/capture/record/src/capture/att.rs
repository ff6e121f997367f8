//! Thread traces of HIP programs, through rocprofv3's advanced thread trace (ATT).
//!
//! To trace a whole run, the program is started under rocprofv3. To trace on a trigger, it is
//! started alone, and rocprofv3 attaches to it for each window.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use super::attachment::Attachment;
use super::options::{AttOptions, CaptureOptions};
use crate::error::{EmptyCapture, Error};
use crate::log::Log;
use crate::rocprofv3::{self, Release, Rocprofv3};

/// The period of the perfmon samples that AMD recommends, in rocprofv3's units. Without a period,
/// rocprofv3 takes no samples.
const USUAL_PERFMON_INTERVAL: u8 = 8;
/// The streamed counter that aligns the others with the trace.
const SPM_CLOCK: &str = "SQ_CYCLES";
/// The largest buffer that rocprofv3 takes.
const MAX_BUFFER_MIB: u32 = 2048;
/// Without this flag, the program writes the files after rocprofv3 has ended, and may be stopped
/// in the middle. The versions that lack the flag write them before.
const SYNC_OUTPUT: &str = "--attach-sync-output";
/// Up to this release, a rocprofv3 that attaches does not know the code that is loaded already.
const LAST_WITHOUT_EARLIER_CODE: Release = Release {
    major: 10,
    minor: 0,
};

pub(super) struct AttTracer {
    rocprofv3: Rocprofv3,
    /// The options of the trace and its folder. rocprofv3 wants the same ones each time that it
    /// attaches to a process.
    arguments: Vec<OsString>,
    /// How long each attachment lasts. With `None`, the whole program runs under rocprofv3.
    window: Option<Duration>,
    /// The number of attachments that have not failed.
    window_count: usize,
    max_windows: usize,
    has_kernel_filter: bool,
    has_chosen_calls: bool,
    has_failed_to_attach: bool,
    /// The traced program, once it has started.
    program_pid: Option<u32>,
    attachment: Option<Attachment>,
    log: Log,
}

impl AttTracer {
    /// Changes `command`, which runs the program, so that the program can be traced.
    pub(super) fn new(
        options: &CaptureOptions,
        att: &AttOptions,
        folder: &Path,
        command: &mut Command,
        log: &Log,
    ) -> Result<Self, Error> {
        if options.buffer_mib > Some(MAX_BUFFER_MIB) {
            let limit_mib = MAX_BUFFER_MIB;
            return Err(Error::BufferTooLarge { limit_mib });
        }
        let mut arguments = trace_arguments(att, options.buffer_bytes())?;
        arguments.push("-d".into());
        arguments.push(folder.into());
        let rocprofv3 = Rocprofv3::locate()?.ok_or(Error::Rocprofv3NotInstalled)?;

        if options.trigger_window.is_some() {
            let flags = rocprofv3.check(&[&arguments[..], &["--attach".into()]].concat())?;
            if flags.has(SYNC_OUTPUT) {
                arguments.push(SYNC_OUTPUT.into());
            }
            warn_of_earlier_code(&rocprofv3, log);
            command.env("ROCP_TOOL_ATTACH", "1");
            gpmu_uapi::let_this_process_trace(command);
        } else {
            rocprofv3.check(&arguments)?;
            *command = rocprofv3.command();
            command.args(&arguments).arg("--").args(&options.command);
        }
        if att.calls.is_empty() {
            log.info(
                "only the first call of each kernel is traced, which may be a warm-up; choose \
                 others with --calls",
            );
        }
        Ok(Self {
            rocprofv3,
            arguments,
            window: options.trigger_window,
            window_count: 0,
            max_windows: options.max_captures,
            has_kernel_filter: att.kernel_regex.is_some(),
            has_chosen_calls: !att.calls.is_empty(),
            has_failed_to_attach: false,
            program_pid: None,
            attachment: None,
            log: log.clone(),
        })
    }

    pub(super) fn follow(&mut self, program: &Child) {
        self.program_pid = Some(program.id());
    }

    /// Returns whether rocprofv3 is still running for the last trigger, and has time left.
    pub(super) fn is_attached(&mut self) -> bool {
        self.attachment.as_mut().is_some_and(Attachment::is_running)
    }

    /// Warns if rocprofv3 has failed since the last trigger.
    pub(super) fn poll(&mut self) {
        if let Err(error) = self.check_attachment() {
            self.log.warn(error);
        }
    }

    fn check_attachment(&mut self) -> Result<(), Error> {
        let Some(status) = self.attachment.as_mut().and_then(Attachment::failure) else {
            return Ok(());
        };
        self.attachment = None;
        self.window_count -= 1;
        self.has_failed_to_attach = true;
        Err(Error::AttachFailed(status))
    }

    /// Attaches rocprofv3 for one window.
    pub(super) fn trigger(&mut self) -> Result<String, Error> {
        let window = self.window.ok_or(Error::AlreadyTracing)?;
        let pid = self.program_pid.ok_or(Error::NoProgram)?;
        self.poll();
        if self.is_attached() {
            return Err(Error::WindowStillOpen);
        }
        if self.window_count >= self.max_windows {
            return Err(Error::TooManyWindows(self.window_count));
        }
        // rocprofv3 counts the calls of a kernel over all windows, and its options cannot change.
        if self.window_count > 0 && !self.has_chosen_calls {
            return Err(Error::FirstCallsTraced);
        }
        // This ends a rocprofv3 that has outlived its deadline.
        self.attachment = None;
        let attachment = Attachment::start(&self.rocprofv3, pid, window, &self.arguments)?;
        self.attachment = Some(attachment);
        self.window_count += 1;
        self.check_attachment()?;
        Ok(format!("rocprofv3 attaches for {window:?}"))
    }

    /// Waits for the last window, and returns the reason to give if the folder has no trace.
    pub(super) fn finish(mut self, has_program_failed: bool) -> EmptyCapture {
        if let Some(attachment) = &mut self.attachment {
            attachment.wait();
        }
        self.poll();
        match self.window {
            Some(_) if self.window_count > 0 => EmptyCapture::NoKernelInWindow,
            Some(_) if self.has_failed_to_attach => EmptyCapture::NeverAttached,
            Some(_) => EmptyCapture::NoTrigger,
            None if has_program_failed => EmptyCapture::Failed,
            None if self.has_kernel_filter || self.has_chosen_calls => {
                EmptyCapture::NoKernelMatched
            }
            None => EmptyCapture::NoKernel,
        }
    }
}

fn warn_of_earlier_code(rocprofv3: &Rocprofv3, log: &Log) {
    let release = rocprofv3.release();
    if let Some(release) = release.filter(|&release| release <= LAST_WITHOUT_EARLIER_CODE) {
        log.warn(format!(
            "AMD supports a thread trace of a running program only after \
             {LAST_WITHOUT_EARLIER_CODE}, and this is {release}, so the capture may be empty or \
             lack its code; without --on-trigger, --calls chooses a later moment"
        ));
    }
}

/// Translates the settings into rocprofv3's options.
fn trace_arguments(att: &AttOptions, buffer_bytes: Option<u64>) -> Result<Vec<OsString>, Error> {
    let mut words: Vec<OsString> = vec!["--att".into()];
    words.extend(rocprofv3::filters(att.kernel_regex.as_deref(), &att.calls)?);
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
    Ok(words)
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
