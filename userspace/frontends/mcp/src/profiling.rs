//! The tools that run a program and capture from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use gpmu_record::Log;
use gpmu_record::capture::{
    AttOptions, BackgroundCapture, CaptureOptions, DEFAULT_MAX_CAPTURES, DEFAULT_WINDOW, Tracer,
    VulkanOptions, VulkanUnit,
};
use serde_json::{Value, json};

use crate::arguments::{CaptureKind, ProfileStart};
use crate::error::ToolError;

/// A longer window is cut to this, because `profile_stop` waits for the last window to end.
const LONGEST_WINDOW: Duration = Duration::from_secs(60);
const SUBMIT_COST: &str = "none between triggers where a headless swapchain works; otherwise \
    every submit is traced, which can slow the program many times, and a warning says so";

struct Running {
    capture: BackgroundCapture,
    folder: PathBuf,
}

/// The program that a client has started, if there is one. It ends when this is dropped.
pub(crate) struct Profiling {
    is_allowed: bool,
    log: Log,
    running: Option<Running>,
}

fn vulkan(unit: VulkanUnit) -> Tracer {
    Tracer::Vulkan(VulkanOptions {
        unit,
        instruction_timing: true,
    })
}

fn capture_options(arguments: &ProfileStart) -> Result<CaptureOptions, ToolError> {
    let tracer = match arguments.kind {
        CaptureKind::ThreadTrace => Tracer::Rocprofv3(AttOptions {
            kernel_regex: arguments.kernel.clone(),
            ..AttOptions::default()
        }),
        CaptureKind::Vulkan => vulkan(VulkanUnit::Submit),
        CaptureKind::VulkanFrames => vulkan(VulkanUnit::Frame { number: None }),
    };
    let window = match arguments.window_ms {
        None => DEFAULT_WINDOW,
        Some(0) => return Err(ToolError::EmptyWindow),
        Some(ms) => Duration::from_millis(ms.into()).min(LONGEST_WINDOW),
    };
    Ok(CaptureOptions {
        command: arguments.command.iter().map(OsString::from).collect(),
        folder: arguments.path.clone(),
        force: false,
        tracer,
        trigger_window: Some(window),
        max_captures: DEFAULT_MAX_CAPTURES,
        buffer_mib: None,
    })
}

impl Profiling {
    pub(crate) fn new(is_allowed: bool, log: Log) -> Self {
        Self {
            is_allowed,
            log,
            running: None,
        }
    }

    pub(crate) fn start(&mut self, arguments: ProfileStart) -> Result<Value, ToolError> {
        if !self.is_allowed {
            return Err(ToolError::RunNotAllowed);
        }
        if self.running.is_some() {
            return Err(ToolError::AlreadyRunning);
        }
        let capture = BackgroundCapture::start(&capture_options(&arguments)?, &self.log)?;
        let cost = (arguments.kind == CaptureKind::Vulkan).then_some(SUBMIT_COST);
        let answer = json!({"pid": capture.pid(), "cost": cost});
        self.running = Some(Running {
            capture,
            folder: arguments.path,
        });
        Ok(answer)
    }

    pub(crate) fn trigger(&mut self) -> Result<Value, ToolError> {
        let running = self.running.as_mut().ok_or(ToolError::NotStarted)?;
        match running.capture.trigger() {
            Ok(status) => Ok(json!({"status": status})),
            Err(gpmu_record::Error::ProgramEnded) => Err(ToolError::ProgramEnded),
            Err(error) => Err(error.into()),
        }
    }

    /// Lets the last window end, and then ends the program.
    pub(crate) fn stop(&mut self) -> Result<Value, ToolError> {
        let running = self.running.take().ok_or(ToolError::NotStarted)?;
        let captures = running.capture.stop()?;
        Ok(json!({"captures": captures, "path": running.folder.to_string_lossy()}))
    }
}
