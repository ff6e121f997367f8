//! A capture, and what is worked out from it when that is first needed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use gpmu_analysis::report::Report;
use gpmu_analysis::trace::counters::{self, Counters};
use gpmu_analysis::trace::deps::{self, Dependency};
use gpmu_analysis::trace::pipes::{self, Pipe, Runs};
use gpmu_analysis::trace::summary::{self, Overview, Summary};
use gpmu_analysis::trace::{Selection, Study};
use gpmu_metrics::Library;
use gpmu_profile::Profile;
use gpmu_profile::trace::{Detail, Run, Trace, on_all_cores};

use crate::api::{global, plots, recording};
use crate::strip::Strips;

/// The rows of each ranking in the summary.
pub(crate) const TOP: usize = 8;

/// A capture to show.
pub struct Input {
    /// What to call it.
    pub name: String,
    /// Its content. Its thread traces are read in the background.
    pub profile: Profile,
    /// The metrics to work out.
    pub library: Library,
}

/// When each pipe of one SIMD was busy.
pub(crate) struct SimdPipes {
    pub(crate) number: u8,
    /// In the order of [`Pipe::ALL`].
    pub(crate) busy: [Runs; Pipe::ALL.len()],
}

/// A thread trace that has been read, with its engines on one clock.
pub(crate) struct Loaded {
    pub(crate) study: Study,
    pub(crate) summary: Summary,
    /// The source files that its lines name.
    pub(crate) files: Vec<String>,
    strips: OnceLock<Strips>,
    /// For each engine, the pipes of its traced SIMDs.
    pipes: Vec<OnceLock<Vec<SimdPipes>>>,
    overview: OnceLock<Overview>,
    deps: OnceLock<Vec<Dependency>>,
    counters: OnceLock<Result<Vec<Counters>, String>>,
    pub(crate) global: OnceLock<global::Tracks>,
    /// The plots of the definitions that were last asked for.
    pub(crate) plots: Mutex<Option<Arc<plots::Plots>>>,
}

impl Loaded {
    fn new(mut trace: Trace) -> Self {
        trace.align_clocks();
        let study = Study::from(trace);
        let pipes = study.engines.iter().map(|_| OnceLock::new()).collect();
        let files: BTreeSet<&str> = study
            .lines
            .iter()
            .flat_map(|line| line.stack.iter())
            .map(|frame| &*frame.file)
            .collect();
        let (summary, files) = (
            summary::summary(&study),
            files.into_iter().map(String::from).collect(),
        );
        let (strips, overview, deps, counters, global, plots) = Default::default();
        Self {
            study,
            summary,
            files,
            strips,
            pipes,
            overview,
            deps,
            counters,
            global,
            plots,
        }
    }

    pub(crate) fn strips(&self) -> &Strips {
        self.strips.get_or_init(|| Strips::new(&self.study))
    }

    pub(crate) fn pipes(&self, engine: u16) -> &[SimdPipes] {
        self.pipes[usize::from(engine)].get_or_init(|| {
            let mut simds = pipes::simds(&self.study, &Selection::default());
            simds.retain(|simd| simd.0 == engine);
            on_all_cores(&simds, |&simd| SimdPipes {
                number: simd.1,
                busy: Pipe::ALL.map(|pipe| Runs::of(&self.study, simd, &[pipe])),
            })
        })
    }

    pub(crate) fn overview(&self) -> &Overview {
        self.overview
            .get_or_init(|| summary::overview(&self.study, TOP))
    }

    pub(crate) fn deps(&self) -> &[Dependency] {
        self.deps
            .get_or_init(|| deps::dependencies(&self.study, &Selection::default()))
    }

    pub(crate) fn counters(&self) -> Result<&[Counters], String> {
        self.counters
            .get_or_init(|| counters::counters(&self.study))
            .as_deref()
            .map_err(String::clone)
    }
}

/// A run, which is read once someone wants it.
pub(crate) struct Slot {
    pub(crate) run: Run,
    progress: AtomicU64,
    is_wanted: AtomicBool,
    loaded: OnceLock<Loaded>,
}

impl Slot {
    /// Waits until it has been read.
    pub(crate) fn wait(&self) -> &Loaded {
        self.loaded
            .get_or_init(|| Loaded::new(self.run.read_with(Detail::Events, &self.progress)))
    }

    /// Has it read in the background. Until that is done, the error is how far it is, from 0 to 1.
    pub(crate) fn poll(self: &Arc<Self>) -> Result<&Loaded, f64> {
        if !self.is_wanted.swap(true, Ordering::Relaxed) {
            let slot = self.clone();
            if std::thread::Builder::new()
                .spawn(move || _ = slot.wait())
                .is_err()
            {
                self.wait();
            }
        }
        self.loaded
            .get()
            .ok_or(self.progress.load(Ordering::Relaxed) as f64 / self.run.bytes().max(1) as f64)
    }
}

pub(crate) struct Capture {
    pub(crate) input: Input,
    pub(crate) slots: Vec<Arc<Slot>>,
    /// The index of the largest run.
    pub(crate) first: usize,
    traced: OnceLock<Profile>,
    report: OnceLock<Report>,
    pub(crate) timeline: OnceLock<recording::Tracks>,
}

impl Capture {
    pub(crate) fn start(input: Input) -> Arc<Self> {
        let slot = |run: &Run| {
            Arc::new(Slot {
                run: run.clone(),
                progress: 0.into(),
                is_wanted: false.into(),
                loaded: OnceLock::new(),
            })
        };
        let slots: Vec<_> = input.profile.runs.iter().map(slot).collect();
        let first = (0..slots.len())
            .rev()
            .max_by_key(|&index| slots[index].run.bytes())
            .unwrap_or(0);
        slots.get(first).inspect(|slot| _ = slot.poll());
        Arc::new(Self {
            input,
            slots,
            first,
            traced: OnceLock::new(),
            report: OnceLock::new(),
            timeline: OnceLock::new(),
        })
    }

    /// The profile that has its kernels. Where only thread traces tell of those, it reads them all.
    pub(crate) fn kernels(&self) -> &Profile {
        let own = &self.input.profile;
        if !own.dispatches.is_empty() || self.slots.is_empty() {
            return own;
        }
        self.traced.get_or_init(|| {
            let mut profile = Profile::default();
            (profile.gpus, profile.code) = (own.gpus.clone(), own.code.clone());
            self.slots.iter().for_each(|slot| {
                gpmu_analysis::trace::occupancy::add_dispatches(&mut profile, &slot.wait().study)
            });
            profile
        })
    }

    /// The report without its thread traces.
    pub(crate) fn report(&self) -> &Report {
        self.report
            .get_or_init(|| Report::new(&self.input.profile, &self.input.library, TOP))
    }
}
