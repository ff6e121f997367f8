//! Thread traces of Vulkan programs, through Mesa's RADV driver.
//!
//! Environment variables turn RADV's tracing on, and load the Vulkan layer, which names the
//! pipelines. For a trigger, the variables have RADV trace each submit, and the layer changes that
//! where it can start the captures itself. A process without the layer is thus captured too.
//!
//! | Module | Job |
//! |---|---|
//! | `stderr` | Learns of RADV's captures and failures |
//! | `rgp_files` | Moves the captures into the folder |
//! | `layer` | Serves the layer |
//! | `probe` | Tries whether the layer could start a capture |
//! | `state` | What the threads of those share |

mod layer;
mod probe;
mod rgp_files;
mod state;
mod stderr;

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use gpmu_wire::vulkan::{Job, PER_SUBMIT_VARIABLE, TRIGGER_VARIABLE};
use nix::fcntl::OFlag;
use parking_lot::Mutex;

use self::layer::LayerServer;
use self::rgp_files::RgpFiles;
use self::state::{State, Trigger};
use self::stderr::Stderr;
use super::options::{CaptureOptions, VulkanOptions, VulkanUnit};
use crate::error::{EmptyCapture, Error};
use crate::log::Log;

/// How long the end of the program's stderr and of its connections is waited for. A process that
/// the program left behind may keep them open.
const END_TIMEOUT: Duration = Duration::from_secs(2);
const END_POLL_PERIOD: Duration = Duration::from_millis(1);
/// The layer learns of a trigger within this time.
const PICK_UP_TIME: Duration = Duration::from_millis(100);
/// A capture that has not ended this long after its window is not waited for.
const SAVE_TIMEOUT: Duration = Duration::from_secs(30);

/// What a trigger does.
#[derive(Clone, Copy)]
enum TriggerAction {
    /// There is nothing to trigger, because every submit is kept.
    None,
    /// The submits of the next so long are captured.
    OpenWindow(Duration),
    /// Mesa's trigger file is created. Mesa removes it when the program presents, and captures a
    /// frame.
    CreateFile,
}

pub(super) struct VulkanTracer {
    state: Arc<Mutex<State>>,
    trigger_action: TriggerAction,
    trigger_file: PathBuf,
    was_triggered: bool,
    /// This is `None` if the layer has no place to be put.
    _layer: Option<LayerServer>,
    /// The sender of this is dropped when the program's stderr has ended.
    stderr_ended: Receiver<()>,
}

impl VulkanTracer {
    /// Changes `command`, which runs the program, so that RADV traces it. The command must be
    /// dropped once it has been started, as it holds the program's end of a pipe.
    pub(super) fn new(
        options: &CaptureOptions,
        vulkan: &VulkanOptions,
        folder: &Path,
        command: &mut Command,
        log: &Log,
    ) -> io::Result<Self> {
        let (trigger_action, job) = match (vulkan.unit, options.trigger_window) {
            (VulkanUnit::Frame { .. }, _) => (TriggerAction::CreateFile, Job::Frames),
            (VulkanUnit::Submit, Some(window)) => (TriggerAction::OpenWindow(window), Job::Trigger),
            (VulkanUnit::Submit, None) => (TriggerAction::None, Job::Submits),
        };
        let trigger_file = folder.join(".trigger");
        if job != Job::Submits {
            command.env(TRIGGER_VARIABLE, &trigger_file);
        }
        set_mesa_variables(command, vulkan, options.buffer_bytes());

        let (pipe, program_end) = nix::unistd::pipe2(OFlag::O_CLOEXEC)?;
        command.stderr(program_end);
        let program_name = Path::new(command.get_program())
            .file_name()
            .unwrap_or_default();
        let state = Arc::new(Mutex::new(State {
            stderr: Stderr::new(&pipe)?,
            files: RgpFiles::new(folder, options.max_captures, log)?,
            keeps_only_windows: job == Job::Trigger,
            trigger: None,
            busy_devices: 0,
            was_cut_short: false,
            fallback_cause: Some("the program has not loaded gpmu's Vulkan layer".into()),
            pipelines: HashMap::new(),
            program_names: BTreeSet::from([program_name.to_string_lossy().into()]),
            started: SystemTime::now(),
            log: log.clone(),
        }));

        let layer = LayerServer::start(job, &state);
        match &layer {
            Ok(layer) => {
                command.envs(layer.environment());
            }
            Err(error) => log.warn(format!(
                "the Vulkan layer has no place in $XDG_CACHE_HOME or $TMPDIR ({error}), so \
                 kernels will lack their names"
            )),
        }

        let (stderr_open, stderr_ended) = mpsc::channel();
        let shared = Arc::clone(&state);
        thread::Builder::new().spawn(move || {
            while !shared.lock().stderr.has_ended {
                stderr::wait_for(&pipe);
                shared.lock().take_announced_files();
            }
            drop(stderr_open);
        })?;
        Ok(Self {
            state,
            trigger_action,
            trigger_file,
            was_triggered: false,
            _layer: layer.ok(),
            stderr_ended,
        })
    }

    pub(super) fn trigger(&mut self) -> Result<String, Error> {
        self.was_triggered = true;
        match self.trigger_action {
            TriggerAction::None => Err(Error::AlreadyTracing),
            TriggerAction::OpenWindow(window) => {
                let time = Instant::now();
                self.state.lock().trigger = Some(Trigger { time, window });
                Ok(format!(
                    "the submits of the next {window:?} will be captured"
                ))
            }
            TriggerAction::CreateFile => {
                File::create(&self.trigger_file).map_err(|cause| Error::Create {
                    path: self.trigger_file.clone(),
                    cause,
                })?;
                Ok("the next frame will be captured".into())
            }
        }
    }

    /// Returns whether the layer may still be acting on the last trigger.
    pub(super) fn is_capturing(&self) -> bool {
        let state = self.state.lock();
        state.trigger.is_some_and(|trigger| {
            let age = trigger.time.elapsed();
            let is_overdue = age.saturating_sub(trigger.window) > SAVE_TIMEOUT;
            age < PICK_UP_TIME || (state.busy_devices > 0 && !is_overdue)
        })
    }

    /// Takes the last files, and returns the reason to give if the folder has no trace.
    pub(super) fn finish(self) -> EmptyCapture {
        let deadline = Instant::now() + END_TIMEOUT;
        let _ = self.stderr_ended.recv_timeout(END_TIMEOUT);
        // A device stays busy until its thread has noted whether the window was cut short.
        while self.state.lock().busy_devices > 0 && Instant::now() < deadline {
            thread::sleep(END_POLL_PERIOD);
        }
        let mut state = self.state.lock();
        if !state.stderr.is_radv_enabled {
            state.take_unannounced_files();
        }
        state.files.finish();
        let deleted = state.files.over_limit;
        if deleted > 0 {
            state.log.warn(format!(
                "{deleted} more captures were deleted; raise --max-captures to keep them"
            ));
        }
        // Mesa removes the trigger file when it acts on it.
        let trigger_was_ignored = fs::remove_file(&self.trigger_file).is_ok();

        let cut_short = state.was_cut_short.then_some(EmptyCapture::EndedInWindow);
        if let Some(failure) = state.stderr.last_failure.or(cut_short) {
            if state.files.seen > 0 {
                state.log.warn(failure);
            }
            return failure;
        }
        if !state.stderr.is_radv_enabled && state.files.seen == 0 {
            return EmptyCapture::NotRadv;
        }
        match self.trigger_action {
            TriggerAction::None => EmptyCapture::NoSubmit,
            _ if trigger_was_ignored => EmptyCapture::NoFrameAfterTrigger,
            _ if !self.was_triggered => EmptyCapture::NoTriggerOrFrame,
            TriggerAction::OpenWindow(_) => EmptyCapture::NoSubmitInWindow,
            TriggerAction::CreateFile => EmptyCapture::NoSubmit,
        }
    }
}

fn set_mesa_variables(command: &mut Command, vulkan: &VulkanOptions, buffer_bytes: Option<u64>) {
    let is_per_submit = vulkan.unit == VulkanUnit::Submit;
    command.env("MESA_VK_TRACE", "rgp");
    command.env(PER_SUBMIT_VARIABLE, is_per_submit.to_string());
    if let VulkanUnit::Frame {
        number: Some(number),
    } = vulkan.unit
    {
        command.env("MESA_VK_TRACE_FRAME", number.to_string());
    }
    if let Some(bytes) = buffer_bytes {
        // Mesa says "the buffer is too small" of either one.
        command.env("RADV_THREAD_TRACE_BUFFER_SIZE", bytes.to_string());
        command.env("RADV_CACHE_COUNTERS_BUFFER_SIZE", bytes.to_string());
    }
    if !vulkan.instruction_timing {
        command.env("RADV_THREAD_TRACE_INSTRUCTION_TIMING", "false");
    }
}
