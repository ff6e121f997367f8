//! The tools that run a program and capture from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use gpmu_record::capture::{
    AttOptions, BackgroundCapture, CaptureOptions, DEFAULT_MAX_CAPTURES, DEFAULT_WINDOW, Tracer,
    VulkanOptions, VulkanUnit,
};
use serde_json::{Value, json};

use super::tools::Call;
use crate::context::stderr_log;

const NOT_STARTED: &str = "no program has been started; call profile_start";
/// A longer window is cut to this, because `profile_stop` waits for the last window to end.
const LONGEST_WINDOW: Duration = Duration::from_secs(60);
const SUBMIT_COST: &str =
    "every submit is traced, also outside a window, which can slow the program many times";

struct Running {
    capture: BackgroundCapture,
    folder: PathBuf,
}

/// The program that a client has started, if there is one.
#[derive(Default)]
pub(super) struct Profiling {
    running: Option<Running>,
}

fn vulkan(unit: VulkanUnit) -> Tracer {
    Tracer::Vulkan(VulkanOptions {
        unit,
        instruction_timing: true,
    })
}

fn options(call: &Call) -> Result<CaptureOptions> {
    let tracer = match call.kind.as_str() {
        "thread-trace" => Tracer::Rocprofv3(AttOptions {
            kernel_regex: call.kernel.clone(),
            ..AttOptions::default()
        }),
        "vulkan" => vulkan(VulkanUnit::Submit),
        "vulkan-frames" => vulkan(VulkanUnit::Frame { number: None }),
        _ => bail!("kind is thread-trace, vulkan or vulkan-frames"),
    };
    let window = match call.window_ms {
        None => DEFAULT_WINDOW,
        Some(0) => bail!("window_ms is at least 1"),
        Some(ms) => Duration::from_millis(ms.into()).min(LONGEST_WINDOW),
    };
    Ok(CaptureOptions {
        command: call.command.iter().map(OsString::from).collect(),
        folder: call.path.clone(),
        force: false,
        tracer,
        trigger_window: Some(window),
        max_captures: DEFAULT_MAX_CAPTURES,
        buffer_mib: None,
    })
}

impl Profiling {
    pub(super) fn start(&mut self, call: &Call) -> Result<Value> {
        ensure!(
            self.running.is_none(),
            "a program is running; call profile_stop first"
        );
        let options = options(call)?;
        let capture = BackgroundCapture::start(&options, &stderr_log())?;
        let cost = match options.tracer {
            Tracer::Vulkan(vulkan) if vulkan.unit == VulkanUnit::Submit => Some(SUBMIT_COST),
            _ => None,
        };
        let answer = json!({"pid": capture.pid(), "cost": cost});
        self.running = Some(Running {
            capture,
            folder: options.folder,
        });
        Ok(answer)
    }

    pub(super) fn trigger(&mut self) -> Result<Value> {
        let running = self.running.as_mut().context(NOT_STARTED)?;
        match running.capture.trigger() {
            Err(gpmu_record::Error::ProgramEnded) => {
                bail!("the program has ended; call profile_stop")
            }
            outcome => Ok(json!({"status": outcome?})),
        }
    }

    /// Lets the last window end, and then ends the program.
    pub(super) fn stop(&mut self) -> Result<Value> {
        let Running { capture, folder } = self.running.take().context(NOT_STARTED)?;
        Ok(json!({"captures": capture.stop()?, "path": folder.to_string_lossy()}))
    }
}
