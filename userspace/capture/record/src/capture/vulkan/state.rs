//! What the threads of a Vulkan capture share: RADV's messages and files, and the triggers.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::rgp_files::{self, Naming, RgpFiles};
use super::stderr::Stderr;
use crate::log::Log;

/// What the user hears if a trigger falls back to a trace of each submit.
const FALLBACK_COST: &str = "so every submit is traced, waited for and written to /tmp, also \
    outside the window; that can slow the program many times";

/// The latest trigger.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Trigger {
    pub(super) time: Instant,
    pub(super) window: Duration,
}

pub(super) struct State {
    pub(super) stderr: Stderr,
    pub(super) files: RgpFiles,
    /// Whether only the captures of a trigger's window are kept.
    pub(super) keeps_only_windows: bool,
    pub(super) trigger: Option<Trigger>,
    /// How many devices are acting on a trigger.
    pub(super) busy_devices: usize,
    /// Whether a process has ended while it was.
    pub(super) was_cut_short: bool,
    /// The reason why the layer does not start the captures, until the user has been told.
    pub(super) fallback_cause: Option<String>,
    /// The names of pipelines, by RADV's hashes.
    pub(super) pipelines: HashMap<u64, String>,
    /// The names with which Mesa may start the names of its captures.
    pub(super) program_names: BTreeSet<String>,
    pub(super) started: SystemTime,
    pub(super) log: Log,
}

impl State {
    /// Takes the files that RADV has announced.
    pub(super) fn take_announced_files(&mut self) {
        for file in self.stderr.read() {
            self.take(&file);
        }
    }

    /// Takes the files of a program that sends its stderr elsewhere, and so announces nothing.
    pub(super) fn take_unannounced_files(&mut self) {
        for file in rgp_files::find_unannounced(&self.program_names, self.started) {
            self.take(&file);
        }
    }

    fn take(&mut self, file: &Path) {
        let mut naming = Some(Naming::AsMesa);
        if self.busy_devices > 0 {
            naming = Some(Naming::Trigger);
        } else if self.keeps_only_windows {
            if let Some(cause) = self.fallback_cause.take() {
                self.log.warn(format!("{cause}, {FALLBACK_COST}"));
            }
            let is_open = |trigger: Trigger| trigger.time.elapsed() < trigger.window;
            if !self.trigger.is_some_and(is_open) {
                naming = None;
            }
        }
        self.files.take(file, naming, &self.pipelines);
    }
}
