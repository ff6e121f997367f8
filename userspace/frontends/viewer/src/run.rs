//! A thread trace that has been read, and the indexes that are built when a view first needs them.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use gpmu_analysis::trace::classes::class_of_each_line;
use gpmu_analysis::trace::costs::{self, InstructionStats, StatsOptions};
use gpmu_analysis::trace::counters::{self, Counters};
use gpmu_analysis::trace::deps::{self, Dependency};
use gpmu_analysis::trace::pipes::{self, BusyIntervals, Pipe};
use gpmu_analysis::trace::summary::{self, RunAnalysis, RunSummary};
use gpmu_analysis::trace::{Selection, TraceAnalysis};
use gpmu_profile::trace::Wave;
use gpmu_session::{report, word};

use crate::draw::parallel;
use crate::draw::plots::CounterPlots;
use crate::draw::strip::{self, Strip};
use crate::draw::waves::{CuId, WaveTracks};
use crate::error::{Error, Result};
use crate::latest::Latest;

/// When each pipe of one SIMD was busy.
pub(crate) struct SimdPipes {
    /// The number of the SIMD in its CU.
    pub(crate) number: u8,
    /// The busy times of each pipe, in the order of [`Pipe::ALL`].
    pub(crate) busy: [BusyIntervals; Pipe::ALL.len()],
}

/// A thread trace that has been read, with its engines on one clock.
pub(crate) struct LoadedRun {
    pub(crate) trace: Arc<TraceAnalysis>,
    pub(crate) summary: RunSummary,
    /// The paths of the source files that the run's instructions name, sorted. The page refers to a
    /// file by its index here.
    pub(crate) source_files: Vec<String>,
    /// The CUs whose instructions were traced.
    pub(crate) traced_cus: BTreeSet<CuId>,
    strips: OnceLock<Vec<Strip>>,
    wave_tracks: OnceLock<WaveTracks>,
    /// For each engine, the pipes of its traced SIMDs.
    pipes: Vec<OnceLock<Vec<SimdPipes>>>,
    overview: OnceLock<RunAnalysis>,
    dependencies: OnceLock<Vec<Dependency>>,
    counters: OnceLock<std::result::Result<Vec<Counters>, counters::GridError>>,
    /// The plots of the definitions that were last asked for, which every pan asks for again.
    plots: Latest<String, CounterPlots>,
    /// The costs that were last asked for, which each pane of the Code view asks for.
    costs: Latest<(Selection, StatsOptions), Vec<InstructionStats>>,
    classes: OnceLock<Vec<String>>,
}

impl LoadedRun {
    pub(crate) fn new(trace: Arc<TraceAnalysis>) -> Self {
        let frames = trace.lines.iter().flat_map(|line| line.stack.iter());
        let paths: BTreeSet<&String> = frames.map(|frame| &frame.file).collect();
        let cu_of = |wave: &Wave| CuId {
            se: trace.se(wave),
            cu: wave.place.cu,
        };
        Self {
            summary: summary::summary(&trace),
            source_files: paths.into_iter().cloned().collect(),
            traced_cus: trace.waves.iter().map(cu_of).collect(),
            strips: OnceLock::new(),
            wave_tracks: OnceLock::new(),
            pipes: trace.engines.iter().map(|_| OnceLock::new()).collect(),
            overview: OnceLock::new(),
            dependencies: OnceLock::new(),
            counters: OnceLock::new(),
            plots: Latest::default(),
            costs: Latest::default(),
            classes: OnceLock::new(),
            trace,
        }
    }

    /// Returns the trace, with the index that makes the costs of a range quick to sum.
    pub(crate) fn indexed_trace(&self) -> &TraceAnalysis {
        self.trace.build_index();
        &self.trace
    }

    /// Returns the cost of each line of the listing.
    pub(crate) fn costs(
        &self,
        selection: Selection,
        options: StatsOptions,
    ) -> Arc<Vec<InstructionStats>> {
        let sum = || costs::instruction_stats(self.indexed_trace(), &selection, options);
        self.costs.get((selection.clone(), options), sum)
    }

    /// Returns the name of the class of each line, such as `vmem_wait`.
    pub(crate) fn classes(&self) -> &[String] {
        self.classes.get_or_init(|| {
            let classes = class_of_each_line(&self.trace).into_iter();
            classes
                .map(|class| word(class).unwrap_or_default())
                .collect()
        })
    }

    /// Returns the index of a path among `source_files`.
    pub(crate) fn source_file_index(&self, path: &str) -> Option<usize> {
        self.source_files
            .binary_search_by(|known| known.as_str().cmp(path))
            .ok()
    }

    /// Returns the history of each traced wave slot.
    pub(crate) fn strips(&self) -> &[Strip] {
        self.strips.get_or_init(|| strip::index_slots(&self.trace))
    }

    /// Returns the history of each traced wave slot of one engine.
    pub(crate) fn strips_of(&self, engine: u16) -> impl Iterator<Item = &Strip> {
        self.strips()
            .iter()
            .filter(move |strip| strip.engine == engine)
    }

    /// Returns the tracks of the dispatches, and of the waves on all CUs.
    pub(crate) fn wave_tracks(&self) -> &WaveTracks {
        self.wave_tracks
            .get_or_init(|| WaveTracks::new(&self.trace))
    }

    /// Returns the pipes of each traced SIMD of an engine, which must be one of the trace's.
    pub(crate) fn pipes(&self, engine: u16) -> &[SimdPipes] {
        self.pipes[usize::from(engine)].get_or_init(|| index_pipes(&self.trace, engine))
    }

    /// Returns the run's part of a report.
    pub(crate) fn overview(&self) -> &RunAnalysis {
        self.overview
            .get_or_init(|| summary::analyse_run(&self.trace, report::DEFAULT_TOP))
    }

    /// Returns each wait, with a memory instruction that it waited for.
    pub(crate) fn dependencies(&self) -> &[Dependency] {
        self.dependencies
            .get_or_init(|| deps::dependencies(&self.trace, &Selection::default()))
    }

    /// Returns the run's sources of counters: its perfmons, its streaming counters, both or
    /// neither.
    pub(crate) fn counters(&self) -> Result<&[Counters]> {
        match self.counters.get_or_init(|| counters::sources(&self.trace)) {
            Ok(sources) => Ok(sources),
            Err(error) => Err(Error::CounterGrid(error.clone())),
        }
    }

    /// Returns the plots of the counters, with those that `definitions` derives from them.
    pub(crate) fn counter_plots(&self, definitions: &str) -> Result<Arc<CounterPlots>> {
        let sources = self.counters()?;
        let evaluate = || CounterPlots::new(sources, definitions);
        Ok(self.plots.get(definitions.into(), evaluate))
    }
}

fn index_pipes(trace: &TraceAnalysis, engine: u16) -> Vec<SimdPipes> {
    let mut simds = pipes::simds(trace, &Selection::default());
    simds.retain(|&(simd_engine, _)| simd_engine == engine);
    parallel::map(simds, |(_, number)| SimdPipes {
        number,
        busy: BusyIntervals::of_each_pipe(trace, (engine, number)),
    })
}
