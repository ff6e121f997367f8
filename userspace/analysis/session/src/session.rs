//! An open capture.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use gpmu_analysis::report::DetailedReport;
use gpmu_analysis::trace::TraceAnalysis;
use gpmu_analysis::trace::occupancy::add_dispatches;
use gpmu_metrics::Library;
use gpmu_profile::Profile;

use crate::error::Error;
use crate::options::Options;
use crate::run::TraceRun;
use crate::threads;

/// An open capture: a recording, a folder of thread traces, or another profiler's output.
///
/// A session can be shared between threads. The modules of this crate add the questions that it
/// answers.
#[derive(Debug)]
pub struct Session {
    name: String,
    profile: Profile,
    arch: Option<String>,
    library: Arc<Library>,
    /// There is one for each of the profile's runs, in the same order.
    runs: Vec<TraceRun>,
    /// The profile with the dispatches of all its runs. It is made only if the profile has no
    /// dispatches of its own.
    with_traced_kernels: OnceLock<Profile>,
    pub(crate) default_report: OnceLock<DetailedReport>,
}

impl Session {
    /// Opens a file, a folder or an archive. Thread traces are found, but not yet decoded.
    pub fn open(path: &Path, options: &Options) -> Result<Self, Error> {
        threads::start()?;
        let mut profile = gpmu_profile::open(path)?;
        options.apply(&mut profile)?;
        let name = path.display().to_string();
        let mut session = Self::new(name, profile, Arc::clone(&options.library));
        session.arch.clone_from(&options.arch);
        Ok(session)
    }

    /// Makes a session of a profile that has been read already. Messages call it by `name`.
    pub fn new(name: String, profile: Profile, library: Arc<Library>) -> Self {
        let runs = profile.runs.iter().cloned().map(TraceRun::new).collect();
        Self {
            name,
            profile,
            arch: None,
            library,
            runs,
            with_traced_kernels: OnceLock::new(),
            default_report: OnceLock::new(),
        }
    }

    /// Returns the session under another name.
    pub fn named(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// Returns what messages call the capture, which is usually its path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the profile as it was read. For its kernels, see [`Session::kernel_profile`].
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Returns the chip that the user named, if any.
    pub(crate) fn arch(&self) -> Option<&str> {
        self.arch.as_deref()
    }

    /// Returns the definitions of metrics.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Returns the capture's thread traces, by number.
    pub fn runs(&self) -> &[TraceRun] {
        &self.runs
    }

    /// Returns the index of the run that a question about one run is answered for, unless the user
    /// chooses: the one with the most data, and the first of those that are equal.
    pub fn default_run_index(&self) -> Option<usize> {
        (0..self.runs.len())
            .rev()
            .max_by_key(|&index| self.runs[index].bytes())
    }

    /// Returns the run with the most data, or an error if the capture has no thread trace.
    pub fn default_run(&self) -> Result<&TraceRun, Error> {
        let index = self.default_run_index();
        index
            .map(|index| &self.runs[index])
            .ok_or_else(|| Error::NoThreadTrace {
                input: self.name.clone(),
            })
    }

    /// Returns whether the capture, or a run that has been read, comes from the simulator.
    pub fn is_simulated(&self) -> bool {
        self.profile.simulated || self.runs.iter().any(TraceRun::is_synthetic)
    }

    /// Returns what could not be read: first of the capture, and then of the runs read so far.
    pub fn problems(&self) -> impl Iterator<Item = &String> {
        let of_runs = self.runs.iter().flat_map(TraceRun::problems);
        self.profile.problems.iter().chain(of_runs)
    }

    /// Returns whether only the thread traces tell which kernels ran.
    fn has_only_traced_kernels(&self) -> bool {
        self.profile.dispatches.is_empty() && !self.runs.is_empty()
    }

    /// Returns the profile that has the capture's kernels.
    ///
    /// Where no kernel trace came with the thread traces, the first call reads every run, and the
    /// dispatches in them become the profile's.
    pub fn kernel_profile(&self) -> &Profile {
        if !self.has_only_traced_kernels() {
            return &self.profile;
        }
        match self.with_traced_kernels.get() {
            Some(profile) => profile,
            None => self.visit_runs(|_| {}),
        }
    }

    /// Shows each run to `visit`, and returns [`Session::kernel_profile`]. Each run is read once
    /// for both.
    pub(crate) fn visit_runs(&self, mut visit: impl FnMut(&TraceAnalysis)) -> &Profile {
        let mut traced = None;
        if self.has_only_traced_kernels() && self.with_traced_kernels.get().is_none() {
            traced = Some(self.profile.clone());
        }
        for run in &self.runs {
            let analysis = run.events();
            if let Some(profile) = &mut traced {
                add_dispatches(profile, &analysis);
            }
            visit(&analysis);
        }
        match traced {
            Some(profile) => self.with_traced_kernels.get_or_init(|| profile),
            None => self.kernel_profile(),
        }
    }
}
