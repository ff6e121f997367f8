//! Runs a program under rocprofv3, which writes its kernels and copies when the program ends.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use gpmu_metrics::pack::CounterGroup;
use gpmu_metrics::{Formula, Gpu, Library};
use gpmu_profile::Profile;
use pmu_core::chip::Arch;

use crate::counting::{compile_metrics, pack_without_limits};
use crate::error::Error;
use crate::rocprofv3;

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
pub(super) fn basic_passes() -> Vec<Pass> {
    vec![BASIC_COUNTERS.map(String::from).to_vec()]
}

/// Returns the passes that count the inputs of `lists` of metrics, and that each fit `gpu`.
pub(super) fn passes_for(
    library: &Library,
    lists: &[String],
    gpu: &Gpu,
    arch: Arch,
) -> Result<Vec<Pass>, Error> {
    let metrics = compile_metrics(library, lists, gpu, None)?;
    let formulas: Vec<&Formula> = metrics
        .iter()
        .filter_map(|metric| metric.formula.as_ref().ok())
        .collect();
    let groups = pack_without_limits(&formulas, arch).groups;
    Ok(groups.iter().map(|group| to_pass(group, arch)).collect())
}

fn to_pass(group: &CounterGroup, arch: Arch) -> Pass {
    group
        .iter()
        .filter_map(|counter| counter.event(arch))
        .map(|event| event.name.to_uppercase())
        .collect()
}

/// rocprofv3, with the temporary folder that it writes to.
pub(super) struct KernelTracer {
    rocprofv3: PathBuf,
    output: gpmu_scratch::Folder,
    counter_options: Vec<OsString>,
}

impl KernelTracer {
    /// Returns `None` if rocprofv3 is not installed. Its files go into a folder beside the given
    /// path, or without one into `$TMPDIR`.
    pub(super) fn find(beside: Option<&Path>) -> Result<Option<Self>, Error> {
        let Some(rocprofv3) = rocprofv3::locate()? else {
            return Ok(None);
        };
        Ok(Some(Self {
            rocprofv3,
            output: match beside {
                Some(path) => gpmu_scratch::folder_beside(path)?,
                None => gpmu_scratch::folder()?,
            },
            counter_options: Vec::new(),
        }))
    }

    /// Has rocprofv3 count for each dispatch. It runs the program once for each pass.
    pub(super) fn count_per_dispatch(&mut self, passes: &[Pass]) -> io::Result<()> {
        if let [only_pass] = passes {
            self.counter_options = vec!["--pmc".into()];
            self.counter_options
                .extend(only_pass.iter().map(OsString::from));
            return Ok(());
        }
        // Several passes go into an input file, one on each line. It is hidden from the import.
        let lines: Vec<String> = passes
            .iter()
            .map(|pass| format!("pmc: {}\n", pass.join(" ")))
            .collect();
        let path = self.output.path().join(".counters.txt");
        fs::write(&path, lines.concat())?;
        self.counter_options = vec!["-i".into(), path.into()];
        Ok(())
    }

    /// Returns the command that runs `words`, a program and its arguments, under rocprofv3.
    pub(super) fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&self.rocprofv3);
        command.args(TRACE_OPTIONS).args(&self.counter_options);
        // The default format differs between versions of rocprofv3.
        command.args(["--output-format", "csv"]);
        // Each process needs files of its own.
        command.args(["-o", "%pid%"]);
        command.arg("-d").arg(self.output.path());
        command.arg("--").args(words);
        command
    }

    /// Adds what rocprofv3 wrote to the profile, once the program has ended. Returns whether
    /// nothing of it was left out.
    pub(super) fn import_into(&self, profile: &mut Profile) -> bool {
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
            Err(_) => {
                profile.problem(
                    "rocprofv3 gave no kernels; it sees only HIP and OpenCL programs, and writes \
                     only when they end normally",
                );
                true
            }
        }
    }

    fn has_files(&self) -> bool {
        let mut entries = self
            .output
            .path()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    }

    /// Keeps rocprofv3's files, which would otherwise be deleted, and returns their folder.
    pub(super) fn keep_files(self) -> Option<PathBuf> {
        self.has_files().then(|| self.output.keep())
    }
}
