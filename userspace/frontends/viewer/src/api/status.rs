//! The route `status`: what a capture and one of its runs have, which decides the page's tabs.

use gpmu_session::report;
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::request::EmptyRequest;
use crate::capture::RunState;
use crate::error::Result;
use crate::run::LoadedRun;

/// The status, or how far the run has been read. The page asks again until it gets the status.
#[derive(Serialize, TS)]
#[serde(untagged)]
pub(super) enum StatusAnswer {
    Reading {
        /// The share of the run's bytes that has been read, from 0 to 1.
        progress: f64,
        /// The capture's name.
        name: String,
    },
    Ready(Status),
}

/// What a capture and one of its runs have.
#[derive(Serialize, TS)]
pub(super) struct Status {
    /// The capture's name.
    name: String,
    /// The names of all captures.
    captures: Vec<String>,
    /// The number of each of the capture's thread traces, which is usually its dispatch id.
    runs: Vec<u32>,
    /// The index of this run among those.
    run: usize,
    /// Whether the data comes from the simulator.
    simulated: bool,
    /// The labels and values that the summary opens with.
    facts: Vec<(String, String)>,
    /// What the run has. This is null if the capture has no thread trace.
    trace: Option<TraceStatus>,
    /// The length of the recording, if the capture has any times in nanoseconds.
    duration_ns: Option<u64>,
    has_kernels: bool,
    /// Whether the capture is still being recorded. Each request for the status then reads it anew.
    is_growing: bool,
}

/// What a thread trace has.
#[derive(Serialize, TS)]
struct TraceStatus {
    /// The first cycle, and the cycle at which the trace ends.
    span: [u64; 2],
    /// Whether any instruction has an address.
    has_code: bool,
    /// Whether any instruction has a place in the source.
    has_source: bool,
    /// Whether the instructions of any wave were traced.
    has_waves: bool,
    /// Whether the starts and ends of waves were traced.
    has_lifetimes: bool,
    has_counters: bool,
    /// Whether the data is PC samples, which have no cycles.
    is_sampled: bool,
}

pub(super) fn status(context: &Context<'_>, _: EmptyRequest) -> Result<StatusAnswer> {
    let capture = context.capture;
    let run = match context.run_index().map(|index| capture.poll_run(index)) {
        Some(RunState::Reading { progress }) => {
            let name = capture.session.name().to_owned();
            return Ok(StatusAnswer::Reading { progress, name });
        }
        Some(RunState::Loaded(run)) => Some(run),
        None => None,
    };
    let facts = match run {
        Some(run) => report::run_facts(&run.summary),
        None => report::summary_facts(&capture.session.default_report().report.summary),
    };
    let session = &capture.session;
    let profile = session.profile();
    let captures = context.content.captures.iter();
    let has_traced_kernels = run.is_some_and(|run| !run.trace.engines.is_empty());
    Ok(StatusAnswer::Ready(Status {
        name: session.name().into(),
        captures: captures.map(|each| each.session.name().into()).collect(),
        runs: session.runs().iter().map(|run| run.number()).collect(),
        run: context.run_index().unwrap_or(0),
        simulated: session.is_simulated(),
        facts: facts
            .into_iter()
            .map(|fact| (fact.label, fact.text))
            .collect(),
        trace: run.map(trace_status),
        duration_ns: profile.span_ns().map(|(start, end)| end - start),
        has_kernels: has_traced_kernels
            || !profile.dispatches.is_empty()
            || !profile.code.is_empty(),
        is_growing: profile.is_growing(),
    }))
}

fn trace_status(run: &LoadedRun) -> TraceStatus {
    let trace = &run.trace;
    let engines = &trace.engines;
    let has_perfmons = engines.iter().any(|engine| !engine.perfmons.is_empty());
    let cycles = trace.span();
    // A capture of streaming counters alone has no waves to take the span from.
    let span = if cycles.is_empty() {
        [0, last_counter_cycle(run).unwrap_or(0)]
    } else {
        [cycles.start, cycles.end]
    };
    TraceStatus {
        span,
        // Line 0 is always there, and stands for the events that have no address.
        has_code: trace.lines.len() > 1,
        has_source: !run.source_files.is_empty(),
        has_waves: !trace.waves.is_empty(),
        has_lifetimes: engines.iter().any(|engine| !engine.lifetimes.is_empty()),
        has_counters: has_perfmons || trace.spm.is_some(),
        is_sampled: trace.samples.is_some(),
    }
}

fn last_counter_cycle(run: &LoadedRun) -> Option<u64> {
    let sources = run.counters().ok()?;
    sources
        .iter()
        .filter_map(|source| source.times.last())
        .map(|&cycle| cycle as u64)
        .max()
}
