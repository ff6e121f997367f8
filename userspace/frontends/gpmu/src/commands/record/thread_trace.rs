//! `gpmu record --vulkan` and `gpmu record --thread-trace`, which capture thread traces.

use std::ffi::OsString;
use std::path::Path;
use std::process::{self, ExitCode};
use std::time::Duration;

use anyhow::Result;
use gpmu_record::capture::{
    AttOptions, CaptureOptions, DEFAULT_MAX_CAPTURES, ForegroundCapture, Tracer, VulkanOptions,
    VulkanUnit,
};

use super::dispatches::DispatchArguments;
use crate::context::stderr_log;
use crate::{output, time};

#[derive(clap::Args)]
#[command(next_help_heading = "Thread traces, which go into a folder")]
pub(super) struct ThreadTraceArguments {
    /// Capture the submits of a Vulkan program through Mesa's RADV
    #[arg(long, group = "capture", requires = "command")]
    vulkan: bool,
    /// Capture the kernels of a HIP program through rocprofv3
    #[arg(long, group = "capture", requires = "command", alias = "att")]
    thread_trace: bool,
    /// Capture only for a window after each SIGUSR1, which suits a long-lived program
    #[arg(long, requires = "capture")]
    on_trigger: bool,
    /// Capture for this long after each trigger
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = time::seconds)]
    window: Duration,
    /// Capture one presented frame after each SIGUSR1, which costs nothing in between
    #[arg(long, requires = "vulkan")]
    frames: bool,
    /// Capture this frame
    #[arg(long, value_name = "N", requires = "vulkan")]
    frame: Option<u32>,
    /// Trace only the lifetimes of waves, which makes far less data
    #[arg(long, requires = "vulkan")]
    no_instructions: bool,
    /// Keep at most this many captures
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_CAPTURES)]
    pub(super) max_captures: usize,
    /// Use a trace buffer of this size
    #[arg(
        long,
        value_name = "MIB",
        requires = "capture",
        value_parser = clap::value_parser!(u32).range(1..4096)
    )]
    buffer: Option<u32>,
    /// Trace the instructions of this CU
    #[arg(long, value_name = "N", requires = "thread_trace")]
    cu: Option<u8>,
    /// Trace these shader engines, with a bit for each, such as 0xf
    #[arg(long, value_name = "MASK", requires = "thread_trace", value_parser = parse_mask)]
    engine_mask: Option<u64>,
    /// Sample the activity counters too, which only Instinct has
    #[arg(long, group = "perfmons", requires = "thread_trace")]
    activity: bool,
    /// Sample these SQ counters instead, each perhaps with a mask of SIMDs, such as
    /// SQ_LDS_BANK_CONFLICT:2
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    #[arg(group = "perfmons", requires = "thread_trace")]
    perfmon: Vec<String>,
    /// Sample those at this period, where 1 is about 40 cycles [default: 8]
    #[arg(long, value_name = "N", requires = "perfmons")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=32))]
    perfmon_interval: Option<u8>,
    /// Sample those only on the traced CU, which makes far less data
    #[arg(long, requires = "perfmons")]
    perfmon_target_only: bool,
    /// Record these streaming (SPM) counters too
    #[arg(
        long,
        value_name = "COUNTER",
        value_delimiter = ',',
        requires = "thread_trace"
    )]
    spm: Vec<String>,
    /// Sample the streaming counters after this many cycles, such as 4096
    #[arg(long, value_name = "CYCLES", requires = "spm")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    spm_interval: Option<u32>,
    /// Pass this on to rocprofv3, as in --rocprof=--att-gpu-index=1
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "thread_trace",
        allow_hyphen_values = true
    )]
    rocprof: Vec<OsString>,
}

fn parse_mask(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let mask = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let mask = mask.ok().filter(|&mask| mask != 0);
    mask.ok_or("give a mask with at least one bit, such as 0x1 or 15")
}

impl ThreadTraceArguments {
    /// Returns the tracer that is asked for, or `None` for an ordinary recording.
    pub(super) fn tracer(&self, dispatches: &DispatchArguments) -> Option<Tracer> {
        if self.vulkan {
            let unit = if self.frames || self.frame.is_some() {
                VulkanUnit::Frame { number: self.frame }
            } else {
                VulkanUnit::Submit
            };
            return Some(Tracer::Vulkan(VulkanOptions {
                unit,
                instruction_timing: !self.no_instructions,
            }));
        }
        if self.thread_trace {
            return Some(Tracer::Rocprofv3(AttOptions {
                kernel_regex: dispatches.kernel.clone(),
                target_cu: self.cu,
                activity: self.activity,
                perfmon_counters: self.perfmon.clone(),
                perfmon_interval: self.perfmon_interval,
                perfmon_target_only: self.perfmon_target_only,
                engine_mask: self.engine_mask,
                calls: dispatches.calls.clone(),
                spm_counters: self.spm.clone(),
                spm_interval_cycles: self.spm_interval,
                extra_arguments: self.rocprof.clone(),
            }));
        }
        None
    }

    /// Runs `command` to its end, captures into `folder`, and returns the command's exit status.
    pub(super) fn capture(
        &self,
        tracer: Tracer,
        command: &[OsString],
        folder: &Path,
        force: bool,
    ) -> Result<ExitCode> {
        let options = CaptureOptions {
            command: command.into(),
            folder: folder.into(),
            force,
            tracer,
            trigger_window: self.on_trigger.then_some(self.window),
            max_captures: self.max_captures,
            buffer_mib: self.buffer,
        };
        let capture = ForegroundCapture::start(&options, &stderr_log())?;
        if self.on_trigger || self.frames {
            let pid = process::id();
            output::say(format_args!("to capture, run: kill -USR1 {pid}"));
        }

        let outcome = capture.run()?;
        let folder = folder.display();
        match outcome.runs {
            Ok(runs) => output::say(format_args!(
                "{folder} has {runs} captures; see them with: gpmu report {folder}"
            )),
            Err(error) if outcome.status == ExitCode::SUCCESS => return Err(error.into()),
            // The program's own failure is what a script needs to see.
            Err(error) => output::warn(error),
        }
        Ok(outcome.status)
    }
}
