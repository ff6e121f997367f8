//! Thread traces of Vulkan programs, through Mesa's RADV driver.
//!
//! Environment variables turn RADV's tracing on. RADV then announces each capture on stderr, so a
//! thread reads the program's stderr, takes the announced files, and passes every other line on.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::options::{CaptureOptions, VulkanOptions, VulkanUnit};
use super::rgp_files::{self, Keep, RgpFiles};
use crate::error::{EmptyCapture, Error};
use crate::log::Log;

/// How long the end of the program's stderr is waited for. A process that the program left behind
/// may keep it open.
const STDERR_TIMEOUT: Duration = Duration::from_secs(2);
/// A longer line of stderr is handled in pieces, so that it cannot fill the memory.
const MAX_LINE_BYTES: u64 = 64 << 10;

/// RADV says this when it starts with tracing on.
const ENABLED_MESSAGE: &str = "Thread trace support is enabled";
/// Mesa says this before the path of a capture, which ends with another `'`.
const SAVED_MESSAGE: &str = "RGP capture saved to '";
/// Parts of Mesa's messages about failures, and what each means.
const FAILURE_MESSAGES: [(&str, EmptyCapture); 3] = [
    ("buffer is too small", EmptyCapture::BufferTooSmall),
    ("hang condition", EmptyCapture::WouldHang),
    ("libelf was not enabled", EmptyCapture::NoLibelf),
];

/// What has been learnt from the program's stderr so far.
struct RadvState {
    files: RgpFiles,
    is_enabled: bool,
    last_failure: Option<EmptyCapture>,
}

impl RadvState {
    /// Takes note of a line of stderr. Returns whether it announced a capture. The user should not
    /// see such a line, since the file is no longer where it says.
    fn read_line(&mut self, line: &str) -> bool {
        if line.contains(ENABLED_MESSAGE) {
            self.is_enabled = true;
        }
        let failure = FAILURE_MESSAGES
            .into_iter()
            .find(|(message, _)| line.contains(message));
        if let Some((_, failure)) = failure {
            self.last_failure = Some(failure);
        }

        let Some(file) = announced_file(line) else {
            return false;
        };
        self.files.take(file);
        true
    }
}

fn announced_file(line: &str) -> Option<&Path> {
    let (_, quoted) = line.split_once(SAVED_MESSAGE)?;
    quoted.trim_end().strip_suffix('\'').map(Path::new)
}

/// Reads the program's stderr to its end, and passes on all but the announcements of captures.
fn relay_stderr(stderr: ChildStderr, state: &Mutex<RadvState>) {
    let mut reader = BufReader::new(stderr);
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut limited = reader.by_ref().take(MAX_LINE_BYTES);
        if let Ok(0) | Err(_) = limited.read_until(b'\n', &mut line) {
            return;
        }
        let is_announcement = state.lock().read_line(&String::from_utf8_lossy(&line));
        if !is_announcement {
            // Reading goes on even if our stderr has gone, or the program would block.
            let _ = io::stderr().write_all(&line);
        }
    }
}

/// What a trigger does.
enum TriggerAction {
    /// There is nothing to trigger, because every submit is kept.
    None,
    /// The submits of the next so long are kept. RADV traces the others too, and they are deleted.
    KeepSubmits(Duration),
    /// This file is created. Mesa removes it when the program presents, and captures a frame.
    CreateFile(PathBuf),
}

pub(super) struct VulkanTracer {
    state: Arc<Mutex<RadvState>>,
    trigger_action: TriggerAction,
    was_triggered: bool,
    /// The program's file name, with which Mesa starts the names of its captures.
    program_name: String,
    started: SystemTime,
    /// Receives a message when the program's stderr has ended.
    stderr_ended: Option<Receiver<()>>,
    log: Log,
}

impl VulkanTracer {
    /// Changes `command`, which runs the program, so that RADV traces it.
    pub(super) fn new(
        options: &CaptureOptions,
        vulkan: &VulkanOptions,
        folder: &Path,
        command: &mut Command,
        log: &Log,
    ) -> Self {
        let trigger_action = match (vulkan.unit, options.trigger_window) {
            (VulkanUnit::Frame { .. }, _) => TriggerAction::CreateFile(folder.join(".trigger")),
            (VulkanUnit::Submit, Some(window)) => TriggerAction::KeepSubmits(window),
            (VulkanUnit::Submit, None) => TriggerAction::None,
        };
        set_mesa_variables(command, vulkan, options.buffer_bytes(), &trigger_action);
        command.stderr(Stdio::piped());

        let mut keep = Keep::All;
        if let TriggerAction::KeepSubmits(_) = trigger_action {
            keep = Keep::Until(Instant::now());
            log.warn(
                "Mesa sees a trigger only when it presents, so every submit is traced, waited for \
                 and written to /tmp, also outside the window; that can slow the program many \
                 times",
            );
        }
        let state = RadvState {
            files: RgpFiles::new(folder, keep, options.max_captures, log),
            is_enabled: false,
            last_failure: None,
        };
        let program_name = Path::new(command.get_program()).file_name();
        Self {
            state: Arc::new(Mutex::new(state)),
            trigger_action,
            was_triggered: false,
            program_name: program_name.unwrap_or_default().to_string_lossy().into(),
            started: SystemTime::now(),
            stderr_ended: None,
            log: log.clone(),
        }
    }

    /// Starts the thread that reads the program's stderr.
    pub(super) fn follow(&mut self, program: &mut Child) -> io::Result<()> {
        let Some(stderr) = program.stderr.take() else {
            return Err(io::Error::other("the program has no stderr"));
        };
        let state = Arc::clone(&self.state);
        let (ended_tx, ended_rx) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            relay_stderr(stderr, &state);
            let _ = ended_tx.send(());
        })?;
        self.stderr_ended = Some(ended_rx);
        Ok(())
    }

    pub(super) fn trigger(&mut self) -> Result<String, Error> {
        self.was_triggered = true;
        match &self.trigger_action {
            TriggerAction::None => Err(Error::AlreadyTracing),
            TriggerAction::KeepSubmits(window) => {
                self.state.lock().files.keep = Keep::Until(Instant::now() + *window);
                Ok(format!("the submits of the next {window:?} will be kept"))
            }
            TriggerAction::CreateFile(path) => {
                File::create(path).map_err(|cause| Error::Create {
                    path: path.clone(),
                    cause,
                })?;
                Ok("the next frame will be captured".into())
            }
        }
    }

    /// Takes the last files, and returns the reason to give if the folder has no trace.
    pub(super) fn finish(self) -> EmptyCapture {
        if let Some(stderr_ended) = &self.stderr_ended {
            let _ = stderr_ended.recv_timeout(STDERR_TIMEOUT);
        }
        let mut state = self.state.lock();

        // A program that sends its stderr elsewhere has announced nothing, so look for its files.
        if state.files.seen == 0 && matches!(state.files.keep, Keep::All) {
            for file in rgp_files::find_unannounced(&self.program_name, self.started) {
                state.files.take(&file);
            }
        }
        let deleted = state.files.over_limit;
        if deleted > 0 {
            self.log.warn(format!(
                "{deleted} more captures were deleted; raise --max-captures to keep them"
            ));
        }
        // Mesa removes the trigger file when it acts on it.
        let trigger_was_ignored = match &self.trigger_action {
            TriggerAction::CreateFile(path) => fs::remove_file(path).is_ok(),
            _ => false,
        };

        if let Some(failure) = state.last_failure {
            if state.files.seen > 0 {
                self.log.warn(failure);
            }
            return failure;
        }
        if !state.is_enabled && state.files.seen == 0 {
            return EmptyCapture::NotRadv;
        }
        match self.trigger_action {
            TriggerAction::None => EmptyCapture::NoSubmit,
            _ if trigger_was_ignored => EmptyCapture::NoFrameAfterTrigger,
            _ if !self.was_triggered => EmptyCapture::NoTriggerOrFrame,
            TriggerAction::KeepSubmits(_) => EmptyCapture::NoSubmitInWindow,
            TriggerAction::CreateFile(_) => EmptyCapture::NoSubmit,
        }
    }
}

fn set_mesa_variables(
    command: &mut Command,
    vulkan: &VulkanOptions,
    buffer_bytes: Option<u64>,
    trigger_action: &TriggerAction,
) {
    let is_per_submit = vulkan.unit == VulkanUnit::Submit;
    command.env("MESA_VK_TRACE", "rgp");
    command.env("MESA_VK_TRACE_PER_SUBMIT", is_per_submit.to_string());
    if let TriggerAction::CreateFile(path) = trigger_action {
        command.env("MESA_VK_TRACE_TRIGGER", path);
    }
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
