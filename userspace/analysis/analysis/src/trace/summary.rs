//! The summary of one run of a thread trace, and the run's part of a report.

use std::cmp::Reverse;

use gpmu_profile::trace::{Engine, Trace};
use serde::Serialize;

use super::analysis::TraceAnalysis;
use super::bins::Bins;
use super::classes::{ClassRow, by_class};
use super::costs::{self, Excerpt, InstructionRow, InstructionStats};
use super::deps::{self, Dependency};
use super::flow::{self, Loop};
use super::pipes::{BusyPipes, Utilisation};
use super::selection::Selection;
use super::waves::{self, StateRow};
use super::{clock, findings};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::TraceSummary as Summary;
use crate::findings::{Diagnosis, Finding};

/// One run at a glance: a row of `gpmu trace runs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RunSummary {
    /// The number of the run, which `--run` takes.
    pub run: u32,
    /// The chip, such as `gfx942`, or else the generation of the trace's tokens.
    pub arch: Option<String>,
    /// The number of shader engines that were traced.
    pub engines: usize,
    /// The number of waves on all CUs of those engines.
    pub waves: usize,
    /// The number of waves whose instructions were traced.
    pub traced_waves: usize,
    /// The number of instructions that those waves executed, or the number of PC samples.
    pub events: u64,
    /// The cycles from the first wave's start to the last one's end, on the engine that took
    /// longest.
    pub cycles: Option<u64>,
    /// The mean rate of the shader clock while waves ran, in MHz.
    pub clock_mhz: Option<f64>,
    /// What the capture holds, such as `PC samples` or `wave lifetimes only`.
    pub tokens: &'static str,
    /// The names of the kernels that ran.
    pub kernels: Vec<String>,
}

/// The cycles from the first wave's start to the last one's end, on the engine that took longest.
pub fn cycles(trace: &Trace) -> Option<u64> {
    let spans = trace.engines.iter().filter_map(clock::wave_span);
    if let Some(longest) = spans.map(|span| span.end - span.start).max() {
        return Some(longest);
    }
    // Without the lifetimes of all waves, the traced waves are all that there is to go by.
    let span = trace.span();
    (!span.is_empty()).then(|| span.end - span.start)
}

/// The summary of a run.
pub fn summary(trace: &Trace) -> RunSummary {
    let hits = trace.totals.iter().map(|cost| cost.hits);
    let events = hits.fold(0, u64::saturating_add);
    let lifetimes = trace.engines.iter().flat_map(|engine| &engine.lifetimes);
    let waves = lifetimes.filter(|life| !life.is_continuation()).count();
    let generation = trace.generation.map(|generation| generation.name().into());
    RunSummary {
        run: trace.run,
        arch: trace.chip.clone().or(generation),
        engines: trace.engines.len(),
        waves: waves.max(trace.waves.len()),
        traced_waves: trace.waves.len(),
        events,
        cycles: cycles(trace),
        clock_mhz: clock::mhz(trace).map(f64::round),
        tokens: describe_tokens(trace, events),
        kernels: kernel_names(trace),
    }
}

/// The kernels that had waves. A trace without engines has no waves, and gives its functions.
fn kernel_names(trace: &Trace) -> Vec<String> {
    let mut names = Vec::new();
    if trace.engines.is_empty() {
        for lines in trace.lines.chunk_by(|a, b| a.function == b.function) {
            names.push(lines[0].function.to_string());
        }
    } else {
        let mut has_waves = vec![false; trace.kernels.len()];
        for life in trace.engines.iter().flat_map(|engine| &engine.lifetimes) {
            has_waves[usize::from(life.kernel())] = true;
        }
        for (kernel, has_waves) in trace.kernels.iter().zip(has_waves) {
            if has_waves {
                names.push(kernel.name.clone());
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn describe_tokens(trace: &Trace, events: u64) -> &'static str {
    let has_executions = |engine: &Engine| engine.executions.iter().any(|&count| count > 0);
    if trace.samples.is_some() {
        "PC samples"
    } else if trace.engines.is_empty() && events > 0 {
        "totals only"
    } else if trace.engines.is_empty() {
        "none"
    } else if trace.engines.iter().any(has_executions) {
        "instructions and execution (RADV's default mask)"
    } else if events > 0 {
        "instructions (rocprofv3's mask)"
    } else {
        "wave lifetimes only"
    }
}

/// What a report says of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Overview {
    /// The run at a glance.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// The instructions with the most exposed latency, as in `gpmu trace hotspots`.
    pub hotspots: Vec<InstructionRow>,
    /// The dependencies with the most stall, as in `gpmu trace deps`.
    pub deps: Vec<Dependency>,
    /// The first loops in order of address, as in `gpmu trace loops`.
    pub loops: Vec<Loop>,
    /// The time that waves spent in each state, as in `gpmu trace states`.
    pub states: Vec<StateRow>,
    /// The pipes of the first traced SIMD, as in `gpmu trace pipes`.
    pub pipes: Vec<Utilisation>,
    /// The findings of the run. A report moves them into its own list.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// What is damaged or missing in the run. A report moves these into its own list too.
    #[serde(skip)]
    pub problems: Vec<String>,
    /// The latency and idle cycles of all instructions. A report weighs the findings by these if a
    /// run has no `cycles`.
    #[serde(skip)]
    pub weight: f64,
    /// Whether the run comes from the simulator.
    #[serde(skip)]
    pub synthetic: bool,
}

/// What a detailed report says of one run besides its [`Overview`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunDetails {
    /// The cost of each class of instructions, as in `gpmu trace stats --by class`.
    pub classes: Vec<ClassRow>,
    /// The costliest lines of source, with the lines around them.
    #[serde(skip)]
    pub source: Vec<Excerpt>,
    /// The waves of all traced engines over time.
    #[serde(skip)]
    pub resident_waves: ResidentWaves,
}

/// How many waves were resident over a run. Each engine's time starts with its own first wave.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResidentWaves {
    /// The cycles of the engine that took longest.
    pub cycles: u64,
    /// The mean number of waves in each of some equal parts of those cycles.
    pub means: Vec<f64>,
}

impl ResidentWaves {
    const BINS: usize = 200;

    fn of(trace: &Trace) -> Self {
        let Some(cycles) = cycles(trace).filter(|&cycles| cycles > 0) else {
            return Self::default();
        };
        let mut bins = Bins::new(0..cycles, Self::BINS);
        for engine in &trace.engines {
            let first = clock::wave_span(engine).map_or(0, |span| span.start);
            for span in engine.lifetimes.iter().map(|life| life.span()) {
                bins.add(span.start.saturating_sub(first)..span.end.saturating_sub(first));
            }
        }
        Self {
            cycles,
            means: bins.means(),
        }
    }
}

/// All that a report needs of one run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunAnalysis {
    /// The tables of the run.
    pub overview: Overview,
    /// The classes and the source.
    pub details: RunDetails,
    /// The findings of the overview, with their gains and their figures.
    pub diagnoses: Vec<Diagnosis>,
}

impl From<Overview> for RunAnalysis {
    fn from(overview: Overview) -> Self {
        let findings = overview.findings.iter().cloned();
        Self {
            diagnoses: findings.map(Diagnosis::from).collect(),
            details: RunDetails::default(),
            overview,
        }
    }
}

/// The overview of a run, with at most `top` hotspots, dependencies and loops.
pub fn overview(analysis: &TraceAnalysis, top: usize) -> Overview {
    analyse_run(analysis, top).overview
}

/// Analyses a run, and keeps at most `top` hotspots, dependencies, loops and excerpts.
pub fn analyse_run(analysis: &TraceAnalysis, top: usize) -> RunAnalysis {
    let all = Selection::default();
    let mut deps = Vec::new();
    let mut loops = Vec::new();
    let mut states = Vec::new();
    let mut shape_findings = Vec::new();
    let mut run_summary = RunSummary::default();
    let mut resident_waves = ResidentWaves::default();
    // Each of these is a pass over the whole trace. The longest chain of them begins first.
    let (mut pipes, stats) = rayon::scope(|scope| {
        scope.spawn(|_| deps = deps::dependencies(analysis, &all));
        scope.spawn(|_| loops = flow::loops(analysis, &all));
        scope.spawn(|_| states = waves::states(analysis, &all));
        scope.spawn(|_| shape_findings = findings::shape_findings(analysis));
        scope.spawn(|_| run_summary = summary(analysis));
        scope.spawn(|_| resident_waves = ResidentWaves::of(analysis));
        let busy = BusyPipes::of(analysis);
        // The statistics come last, since they divide most evenly among the cores.
        rayon::join(
            || busy.utilisation(analysis),
            || costs::whole_stats(analysis, &busy),
        )
    });
    let diagnoses = findings::diagnose(analysis, &stats, &deps, &pipes, shape_findings);

    deps.retain(|dependency| dependency.stall > 0);
    deps.sort_by_key(|dependency| Reverse(dependency.stall));
    deps.truncate(top);

    loops.truncate(top);
    states.retain(|state| state.share_percent.is_some());

    if let Some(&Utilisation { se, simd, .. }) = pipes.first() {
        pipes.retain(|pipe| pipe.se == se && pipe.simd == simd);
    }

    let findings = diagnoses.iter().map(|diagnosis| diagnosis.finding.clone());
    let overview = Overview {
        summary: run_summary,
        hotspots: costs::costliest(analysis, &stats, top),
        deps,
        loops,
        states,
        pipes,
        findings: findings.collect(),
        problems: analysis.problems.clone(),
        weight: stats.iter().map(InstructionStats::weight).sum(),
        synthetic: analysis.synthetic,
    };
    let details = RunDetails {
        classes: by_class(analysis, &stats),
        source: costs::excerpts(analysis, &stats, top),
        resident_waves,
    };
    RunAnalysis {
        overview,
        details,
        diagnoses,
    }
}
