//! An open capture.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gpmu_analysis::report::DetailedReport;
use gpmu_analysis::schedule::Schedule;
use gpmu_analysis::steps::Steps;
use gpmu_analysis::trace::TraceAnalysis;
use gpmu_analysis::trace::occupancy::add_dispatches;
use gpmu_metrics::Library;
use gpmu_profile::trace::Detail;
use gpmu_profile::{Dispatch, Kind, Profile};

use crate::error::Error;
use crate::options::Options;
use crate::run::TraceRun;
use crate::threads;

/// The streams of a batch of runs have at most this size, unless one run is larger. Decoded, their
/// events take about ten times as much.
const BATCH_BYTES: u64 = 64 << 20;

/// A profile whose dispatches come from its thread traces.
#[derive(Debug)]
struct TracedKernels {
    profile: Profile,
    /// The dispatches get rising ids, so each run has those up to its entry here.
    last_ids: Vec<u32>,
}

impl TracedKernels {
    fn new(profile: Profile) -> Self {
        Self {
            profile,
            last_ids: Vec::new(),
        }
    }

    fn add_run(&mut self, trace: &TraceAnalysis) {
        add_dispatches(&mut self.profile, trace);
        self.last_ids.push(self.profile.dispatches.len() as u32);
    }

    fn run_of(&self, dispatch: &Dispatch) -> usize {
        self.last_ids.partition_point(|&last| last < dispatch.id)
    }
}

/// An open capture: a recording, a folder of thread traces, or another profiler's output.
///
/// A session can be shared between threads. The modules of this crate add the questions that it
/// answers.
#[derive(Debug)]
pub struct Session {
    name: String,
    profile: Profile,
    /// The path that the capture was opened from, unless the caller had read it.
    path: Option<PathBuf>,
    pub(crate) options: Options,
    /// There is one for each of the profile's runs, in the same order.
    runs: Vec<TraceRun>,
    /// The profile with the dispatches of all its runs. It is made only if the profile has no
    /// dispatches of its own.
    with_traced_kernels: OnceLock<TracedKernels>,
    /// For a subset of another session, the index that each dispatch has in that one.
    pub(crate) indices_in_whole: Option<Vec<u32>>,
    pub(crate) default_report: OnceLock<DetailedReport>,
    pub(crate) steps: OnceLock<Steps>,
}

impl Session {
    /// Opens a file, a folder or an archive. Thread traces are found, but not yet decoded, and the
    /// samples of a recording stay in its file.
    pub fn open(path: &Path, options: &Options) -> Result<Self, Error> {
        threads::start()?;
        let mut profile = gpmu_profile::open_lazily(path, options.part.time)?;
        options.apply(&mut profile)?;
        let name = path.display().to_string();
        let mut session = Self::new(name, profile, Arc::clone(&options.library));
        session.path = Some(path.into());
        session.options = options.clone();
        if !options.part.is_everything() {
            if session.has_only_traced_kernels() {
                session.keep_part_of_traces()?;
            } else {
                session.keep_part()?;
            }
        }
        Ok(session)
    }

    /// Keeps the chosen part of a capture. A run has the number of its dispatch, and goes with it.
    fn keep_part(&mut self) -> Result<(), Error> {
        self.steps = keep_work(&mut self.profile, &self.options, &self.name)?;
        if !self.runs.is_empty() {
            let dispatches = self.profile.dispatches.iter();
            let ids = BTreeSet::from_iter(dispatches.map(|dispatch| dispatch.id));
            self.profile.runs.retain(|run| ids.contains(&run.number));
            self.runs.retain(|run| ids.contains(&run.number()));
        }
        Ok(())
    }

    /// Keeps the runs that have a dispatch in the chosen part. Only decoding them tells that.
    fn keep_part_of_traces(&mut self) -> Result<(), Error> {
        let mut traced = TracedKernels::new(self.profile.clone());
        for (_, trace) in self.map_runs(Detail::Events, TraceRun::events) {
            traced.add_run(&trace);
        }
        traced.profile.keep_time(self.options.part.time);
        self.steps = keep_work(&mut traced.profile, &self.options, &self.name)?;

        let mut is_kept = vec![false; self.runs.len()];
        for dispatch in &traced.profile.dispatches {
            is_kept[traced.run_of(dispatch)] = true;
        }
        keep_flagged(&mut traced.profile.runs, &is_kept);
        keep_flagged(&mut traced.last_ids, &is_kept);
        keep_flagged(&mut self.runs, &is_kept);
        self.profile = traced.profile.clone();
        self.profile.dispatches.clear();
        self.with_traced_kernels = OnceLock::from(traced);
        Ok(())
    }

    /// Opens the capture anew, if it is a recording that was still growing and can still be read.
    pub fn refreshed(&self) -> Option<Self> {
        if !self.profile.is_growing() {
            return None;
        }
        let session = Self::open(self.path.as_ref()?, &self.options).ok()?;
        Some(session.named(self.name.clone()))
    }

    /// Makes a session of a profile that has been read already. Messages call it by `name`.
    pub fn new(name: String, profile: Profile, library: Arc<Library>) -> Self {
        let runs = profile.runs.iter().cloned().map(TraceRun::new).collect();
        Self {
            name,
            profile,
            path: None,
            options: Options {
                library,
                ..Options::default()
            },
            runs,
            with_traced_kernels: OnceLock::new(),
            indices_in_whole: None,
            default_report: OnceLock::new(),
            steps: OnceLock::new(),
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

    /// Returns what a message calls the session if it tells of a lack. The rest of a capture may
    /// have what a part of it lacks.
    pub fn name_of_part(&self) -> String {
        if self.options.part.is_everything() {
            return self.name.clone();
        }
        format!("the chosen part of {}", self.name)
    }

    /// Returns the profile as it was read. For its kernels, see [`Session::kernel_profile`].
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Returns the chip that the user named, if any.
    pub(crate) fn arch(&self) -> Option<&str> {
        self.options.arch.as_deref()
    }

    /// Returns the definitions of metrics.
    pub fn library(&self) -> &Library {
        &self.options.library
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

    /// Returns whether any counter was collected, for each dispatch or over time.
    pub fn has_counts(&self) -> bool {
        let mut series = self.profile.series.iter();
        !self.profile.counts.is_empty() || series.any(|series| series.key.kind == Kind::Counter)
    }

    /// Returns what could not be read: first of the capture, and then of what has been read since.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.profile.problems.clone();
        problems.extend(self.later_problems());
        problems
    }

    /// Returns the damage in the samples and the runs that questions have read so far.
    pub fn later_problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.profile.problem_of_samples());
        for run in &self.runs {
            problems.extend_from_slice(run.problems());
        }
        problems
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
            Some(traced) => &traced.profile,
            None => self.analyse_runs(|_| ()).1,
        }
    }

    /// Returns the index of the run that has the thread trace of a dispatch of
    /// [`Session::kernel_profile`], if there is one.
    pub fn run_of_dispatch(&self, dispatch: &Dispatch) -> Option<usize> {
        match self.with_traced_kernels.get() {
            Some(traced) => Some(traced.run_of(dispatch)),
            None => self.runs.iter().position(|run| run.number() == dispatch.id),
        }
    }

    /// Returns a session of a part of [`Session::kernel_profile`]. It has no thread traces.
    pub(crate) fn with_profile(&self, profile: Profile) -> Self {
        Self {
            options: self.options.clone(),
            runs: Vec::new(),
            ..Self::new(
                self.name.clone(),
                profile,
                Arc::clone(&self.options.library),
            )
        }
    }

    /// Returns the result of `analyse` for each run, and [`Session::kernel_profile`]. Each run is
    /// read once for both.
    pub(crate) fn analyse_runs<T: Send>(
        &self,
        analyse: impl Fn(&TraceAnalysis) -> T + Sync,
    ) -> (Vec<T>, &Profile) {
        let mut traced = None;
        if self.has_only_traced_kernels() && self.with_traced_kernels.get().is_none() {
            traced = Some(TracedKernels::new(self.profile.clone()));
        }
        let read = |run: &TraceRun| {
            let trace = run.events();
            (analyse(&trace), trace)
        };
        let mut results = Vec::new();
        for (_, (result, trace)) in self.map_runs(Detail::Events, read) {
            if let Some(traced) = &mut traced {
                traced.add_run(&trace);
            }
            results.push(result);
        }
        let profile = match traced {
            Some(traced) => &self.with_traced_kernels.get_or_init(|| traced).profile,
            None => self.kernel_profile(),
        };
        (results, profile)
    }

    /// Yields each run with the result of `work`, which reads the run in this detail.
    ///
    /// The runs are worked on in batches, on all cores. A batch is small enough to fit in memory,
    /// and the next begins only when its results have been taken.
    pub fn map_runs<T: Send>(
        &self,
        detail: Detail,
        work: impl Fn(&TraceRun) -> T + Sync,
    ) -> impl Iterator<Item = (&TraceRun, T)> {
        let bytes = self.runs.iter().map(TraceRun::bytes).sum();
        let step = gpmu_progress::begin("Analysing the thread traces", bytes);
        let mut remaining = self.runs.as_slice();
        let batches = std::iter::from_fn(move || {
            let _lasts_as_long_as_the_iterator = &step;
            let (batch, rest) = remaining.split_at(batch_length(remaining, detail));
            remaining = rest;
            (!batch.is_empty()).then(|| batch.iter().zip(threads::map_in_parallel(batch, &work)))
        });
        batches.flatten()
    }
}

/// Keeps the chosen steps, GPUs and kernels of a profile. The order of the kernels that are left
/// would no longer show the steps, so those are found first, and are returned.
fn keep_work(
    profile: &mut Profile,
    options: &Options,
    input: &str,
) -> Result<OnceLock<Steps>, Error> {
    let part = &options.part;
    let mut found = OnceLock::new();
    if part.steps.is_some() || part.kernels.is_some() {
        let schedule = Schedule::new(profile, &options.families);
        let steps = Steps::find(&schedule, part.step_marker.as_ref());
        if let Some(numbers) = &part.steps {
            let selected = steps.select(&schedule, numbers.clone());
            if !selected.dispatches.contains(&true) {
                return Err(Error::NoSuchStep {
                    input: input.into(),
                    count: steps.count(),
                });
            }
            let first = *numbers.start();
            let description = match steps.count().min(*numbers.end() as usize) {
                last if last == first as usize => format!("step {first}"),
                last => format!("the steps from {first} to {last}"),
            };
            profile.keep_work(selected.dispatches, &selected.copies, &description);
        }
        found = OnceLock::from(steps);
    }
    part.apply(profile, input)?;
    Ok(found)
}

fn keep_flagged<T>(items: &mut Vec<T>, is_kept: &[bool]) {
    let mut flags = is_kept.iter();
    items.retain(|_| flags.next() == Some(&true));
}

/// Returns how many of the first runs are worked on together.
fn batch_length(runs: &[TraceRun], detail: Detail) -> usize {
    let mut bytes = 0;
    let mut length = 0;
    for run in runs.iter().take(threads::batch_length()) {
        bytes += run.bytes();
        if length > 0 && detail == Detail::Events && bytes > BATCH_BYTES {
            break;
        }
        length += 1;
    }
    length
}
