//! Runs a program under rocprofv3, which writes its kernels and copies when the program ends.
//!
//! With several groups of counters, each is a *pass*, for which the program runs again. rocprofv3
//! could do that itself, but would then trace every pass, and keep signals and the exit status from
//! the program. So it gets one pass at a time, and only the first is traced.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpmu_metrics::pack::CounterGroup;
use gpmu_profile::Profile;
use pmu_core::chip::Arch;

use super::code::Binaries;
use super::options::CounterOptions;
use crate::child;
use crate::error::Error;
use crate::rocprofv3::{self, Rocprofv3};

/// What rocprofv3 traces. The HIP calls say when each kernel was launched, and so in which scope.
const TRACE_OPTIONS: [&str; 4] = [
    "--kernel-trace",
    "--memory-copy-trace",
    "--marker-trace",
    "--hip-runtime-trace",
];
/// Every chip has these counters, so they are asked for when the chip is not known.
const BASIC_COUNTERS: [&str; 3] = ["GRBM_COUNT", "GRBM_GUI_ACTIVE", "SQ_WAVES"];

/// The counters of one run of the program, under rocprofv3's names.
pub(super) type Pass = Vec<String>;

/// Returns the one pass that suits any chip.
pub(super) fn basic_pass() -> Pass {
    BASIC_COUNTERS.map(String::from).to_vec()
}

pub(super) fn pass_of(group: &CounterGroup, arch: Arch) -> Pass {
    let events = group.iter().filter_map(|counter| counter.event(arch));
    let mut pass = Pass::new();
    for event in events {
        let mut name = event.name.to_uppercase();
        // Two events have both spellings here, and rocprofv3 knows only the older on MI200.
        if arch == Arch::Gfx90a {
            name = name.replace("TCC_EA0_", "TCC_EA_");
        }
        if !pass.contains(&name) {
            pass.push(name);
        }
    }
    pass
}

/// rocprofv3, with the temporary folder that it writes to.
pub(super) struct Rocprofv3Run {
    rocprofv3: Rocprofv3,
    /// The program and its arguments.
    words: Vec<OsString>,
    output: gpmu_scratch::Folder,
    passes: Vec<Pass>,
    /// The options that choose the dispatches to count.
    filters: Vec<OsString>,
    binaries: Binaries,
    /// Whether the profile lacks anything that is in rocprofv3's files.
    has_unread_files: bool,
}

impl Rocprofv3Run {
    /// rocprofv3's files go into a folder beside the given path, or without one into `$TMPDIR`.
    pub(super) fn new(
        rocprofv3: Rocprofv3,
        words: &[OsString],
        beside: Option<&Path>,
    ) -> Result<Self, Error> {
        Ok(Self {
            rocprofv3,
            words: words.into(),
            output: match beside {
                Some(path) => gpmu_scratch::folder_beside(path)?,
                None => gpmu_scratch::folder()?,
            },
            passes: Vec::new(),
            filters: Vec::new(),
            binaries: Binaries::default(),
            has_unread_files: false,
        })
    }

    /// Has rocprofv3 count for each dispatch that the options choose.
    pub(super) fn count(
        &mut self,
        passes: Vec<Pass>,
        options: &CounterOptions,
    ) -> Result<(), Error> {
        self.passes = passes;
        self.passes.retain(|pass| !pass.is_empty());
        self.filters = rocprofv3::filters(options.kernel_regex.as_deref(), &options.calls)?;
        Ok(())
    }

    /// Returns the command that runs the program for the first time.
    pub(super) fn command(&self) -> Command {
        self.command_of_pass(0)
    }

    /// Returns the commands that run the program again, for the further passes. There are none if
    /// the first run has written nothing.
    pub(super) fn replays(&self) -> Vec<Command> {
        if !self.has_files() {
            return Vec::new();
        }
        Vec::from_iter((1..self.passes.len()).map(|index| self.command_of_pass(index)))
    }

    fn command_of_pass(&self, index: usize) -> Command {
        let mut command = self.rocprofv3.command();
        if index == 0 {
            command.args(TRACE_OPTIONS);
        }
        if let Some(pass) = self.passes.get(index) {
            command.arg("--pmc").args(pass).args(&self.filters);
        }
        // Every version writes JSON. ROCm 7's CSV lacks the LDS that is set at launch.
        command.args(["--output-format", "json"]);
        // Each process needs files of its own.
        command.args(["-o", "%pid%"]);
        let mut folder = self.output.path().to_owned();
        if self.passes.len() > 1 {
            folder.push(format!("pass_{}", index + 1));
        }
        command.arg("-d").arg(folder).arg("--").args(&self.words);
        command
    }

    /// Notes which files the running program has mapped, to search them for code objects later.
    pub(super) fn note_mapped_files(&mut self, program_pid: u32) {
        self.binaries.add_mapped(program_pid);
    }

    /// Adds what rocprofv3 wrote, and the code of the kernels in it. That can take a while.
    pub(super) fn add_to(&mut self, profile: &mut Profile, has_failed: bool) {
        self.has_unread_files = !self.import_into(profile, has_failed);
        if !profile.launches.is_empty() {
            let _step = gpmu_progress::begin("Looking for the code of the kernels", 0);
            let program = self.words.first();
            if let Some(path) = program.and_then(|name| child::find_program(name).ok()) {
                self.binaries.add_linked(&path);
            }
            self.binaries.store_code_objects(profile);
        }
    }

    /// Returns whether nothing that rocprofv3 wrote was left out.
    fn import_into(&self, profile: &mut Profile, has_failed: bool) -> bool {
        let folder = self.output.path();
        match gpmu_profile::open(folder) {
            Ok(traced) => {
                let path = folder.display().to_string();
                let names_a_file = |problem: &String| problem.starts_with(&path);
                let is_whole = !traced.problems.iter().any(names_a_file);
                profile.absorb(traced);
                is_whole
            }
            Err(error) if self.has_files() => {
                profile.problem(format!(
                    "rocprofv3 gave no kernels that can be read: {error}"
                ));
                false
            }
            Err(_) if has_failed => {
                profile.problem(
                    "rocprofv3 gave no kernels, as it or the program failed; it writes only when \
                     the program ends normally, unlike --tracer builtin",
                );
                true
            }
            Err(_) => {
                profile.problem("rocprofv3 gave no kernels; it sees only HIP and OpenCL programs");
                true
            }
        }
    }

    fn has_files(&self) -> bool {
        let entries = self.output.path().read_dir().into_iter().flatten();
        entries
            .flatten()
            .any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    /// Keeps rocprofv3's files, unless a recording that was saved has all that is in them. Returns
    /// the folder of those that are kept.
    pub(super) fn keep_unsaved_files(self, is_saved: bool) -> Option<PathBuf> {
        let is_needed = !is_saved || self.has_unread_files;
        (is_needed && self.has_files()).then(|| self.output.keep())
    }
}
