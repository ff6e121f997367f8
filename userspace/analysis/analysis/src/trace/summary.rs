//! The summary of one run of a thread trace, and the run's part of a report.

use std::cmp::Reverse;

use gpmu_profile::trace::{Engine, Trace};
use serde::Serialize;

use super::analysis::TraceAnalysis;
use super::clip::RangeRule;
use super::costs::{self, InstructionRow, InstructionStats, StatsOptions};
use super::deps::{self, Dependency};
use super::flow::{self, Loop};
use super::pipes::{self, Utilisation};
use super::selection::Selection;
use super::waves::{self, StateRow};
use super::{clock, findings};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::TraceSummary as Summary;
use crate::findings::Finding;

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
    /// The latency and idle cycles of all instructions, by which a report weighs the findings.
    #[serde(skip)]
    pub weight: f64,
    /// Whether the run comes from the simulator.
    #[serde(skip)]
    pub synthetic: bool,
}

/// The overview of a run, with at most `top` hotspots, dependencies and loops.
pub fn overview(analysis: &TraceAnalysis, top: usize) -> Overview {
    let all = Selection::default();
    let options = StatsOptions::sum_with_hidden(RangeRule::ByStart);
    let stats = costs::instruction_stats(analysis, &all, options);
    let mut deps = deps::dependencies(analysis, &all);
    let findings = findings::findings(analysis, &stats, &deps);

    deps.retain(|dependency| dependency.stall > 0);
    deps.sort_by_key(|dependency| Reverse(dependency.stall));
    deps.truncate(top);

    let mut loops = flow::loops(analysis, &all);
    loops.truncate(top);

    let mut states = waves::states(analysis, &all);
    states.retain(|state| state.share_percent.is_some());

    let mut pipes = pipes::utilisation(analysis, &all);
    if let Some(&Utilisation { se, simd, .. }) = pipes.first() {
        pipes.retain(|pipe| pipe.se == se && pipe.simd == simd);
    }

    Overview {
        summary: summary(analysis),
        hotspots: costs::costliest(analysis, &stats, top),
        deps,
        loops,
        states,
        pipes,
        findings,
        problems: analysis.problems.clone(),
        weight: stats.iter().map(InstructionStats::weight).sum(),
        synthetic: analysis.synthetic,
    }
}
