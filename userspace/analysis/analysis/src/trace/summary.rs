//! A run at a glance, and its part of a report.

use gpmu_profile::trace::Trace;
use serde::Serialize;

use super::costs::{self, InstructionRow, Mode};
use super::deps::{self, Dependency};
use super::flow::{self, Loop};
use super::pipes::{self, Utilisation};
use super::waves::{self, StateRow};
use super::{Selection, TraceAnalysis, clock, findings};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::TraceSummary as Summary;
use crate::findings::Finding;

/// One run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace runs'")]
pub struct RunSummary {
    pub run: u32,
    pub arch: Option<String>,
    pub engines: usize,
    /// On all CUs of those.
    pub waves: usize,
    pub traced_waves: usize,
    pub events: u64,
    pub cycles: Option<u64>,
    pub clock_mhz: Option<f64>,
    /// What was captured.
    pub tokens: &'static str,
    pub kernels: Vec<String>,
}

/// The cycles from the first wave's start to the last one's end, on the engine that took longest.
pub fn cycles(trace: &Trace) -> Option<u64> {
    let of_engine = |engine: &gpmu_profile::trace::Engine| {
        Some(
            engine.lifetimes.iter().map(|life| life.span().end).max()?
                - engine.lifetimes[0].span().start,
        )
    };
    let span = trace.span();
    trace
        .engines
        .iter()
        .filter_map(of_engine)
        .max()
        .or((!span.is_empty()).then_some(span.end - span.start))
}

/// A run at a glance.
pub fn summary(trace: &Trace) -> RunSummary {
    let (events, mut kernels) = (
        trace
            .totals
            .iter()
            .fold(0u64, |sum, cost| sum.saturating_add(cost.hits)),
        Vec::new(),
    );
    let mut has_waves = vec![false; trace.kernels.len()];
    trace
        .engines
        .iter()
        .flat_map(|engine| &engine.lifetimes)
        .for_each(|life| has_waves[usize::from(life.kernel())] = true);
    let named = trace
        .kernels
        .iter()
        .zip(has_waves)
        .filter(|(_, has_waves)| *has_waves)
        .map(|(kernel, _)| &*kernel.name);
    let functions = trace
        .lines
        .chunk_by(|a, b| a.function == b.function)
        .map(|lines| &*lines[0].function)
        .filter(|_| trace.engines.is_empty());
    named
        .chain(functions)
        .filter(|name| !name.is_empty())
        .for_each(|name| kernels.push(name.to_owned()));
    let tokens = match trace {
        Trace {
            samples: Some(_), ..
        } => "PC samples",
        _ if trace.engines.is_empty() => {
            if events > 0 {
                "totals only"
            } else {
                "none"
            }
        }
        _ if trace
            .engines
            .iter()
            .any(|engine| engine.executions != [0; 4]) =>
        {
            "instructions and execution (RADV's default mask)"
        }
        _ if events > 0 => "instructions (rocprofv3's mask)",
        _ => "wave lifetimes only",
    };
    RunSummary {
        run: trace.run,
        arch: trace
            .chip
            .clone()
            .or(trace.generation.map(|generation| generation.name().into())),
        engines: trace.engines.len(),
        waves: trace
            .engines
            .iter()
            .map(|engine| {
                engine
                    .lifetimes
                    .iter()
                    .filter(|life| !life.is_continuation())
                    .count()
            })
            .sum::<usize>()
            .max(trace.waves.len()),
        traced_waves: trace.waves.len(),
        events,
        cycles: cycles(trace),
        clock_mhz: clock::mhz(trace).map(f64::round),
        tokens,
        kernels,
    }
}

/// What a report says of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[expect(
    missing_docs,
    reason = "each is the rows of a command under 'gpmu trace'"
)]
pub struct Overview {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub hotspots: Vec<InstructionRow>,
    pub deps: Vec<Dependency>,
    pub loops: Vec<Loop>,
    pub states: Vec<StateRow>,
    pub pipes: Vec<Utilisation>,
    /// These go into the report's own lists, in which a run counts by its cycles.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub problems: Vec<String>,
    #[serde(skip)]
    pub weight: f64,
    #[serde(skip)]
    pub synthetic: bool,
}

/// The overview with so many rows in each ranking.
pub fn overview(study: &TraceAnalysis, top: usize) -> Overview {
    let all = Selection::default();
    let (figures, mut deps, mut pipes) = (
        costs::instruction_stats(
            study,
            &all,
            costs::StatsOptions {
                mode: Mode::Sum,
                with_hidden: true,
                ..Default::default()
            },
        ),
        deps::dependencies(study, &all),
        pipes::utilisation(study, &all),
    );
    let findings = findings::findings(study, &figures, &deps);
    deps.retain(|one| one.stall > 0);
    deps.sort_by_key(|one| std::cmp::Reverse(one.stall));
    deps.truncate(top);
    let first = pipes.first().map(|one| (one.se, one.simd));
    pipes.retain(|one| Some((one.se, one.simd)) == first);
    let (hotspots, loops) = (
        costs::costliest(study, &figures, top),
        flow::loops(study, &all).into_iter().take(top).collect(),
    );
    let states = waves::states(study, &all)
        .into_iter()
        .filter(|state| state.share_percent.is_some())
        .collect();
    let (problems, weight) = (
        study.problems.clone(),
        figures.iter().map(|one| one.weight()).sum(),
    );
    Overview {
        summary: summary(study),
        hotspots,
        deps,
        loops,
        states,
        pipes,
        findings,
        problems,
        weight,
        synthetic: study.synthetic,
    }
}
