//! The route `status`: what a capture and one of its runs have, which decides the page's tabs.

use std::sync::Arc;

use gpmu_session::report;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::source::file_text;
use crate::capture::RunState;
use crate::draw::window::page_time;
use crate::error::Result;
use crate::recording::index::whole_time;
use crate::run::LoadedRun;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct StatusRequest {
    /// Whether to leave out the facts of a capture without thread traces, which take a whole
    /// report.
    brief: bool,
}

/// The status, or how far the run has been read. The page asks again until it gets the status.
#[derive(Serialize, TS)]
#[serde(untagged)]
pub(super) enum StatusAnswer {
    Reading {
        /// The share of the run's bytes that has been read, from 0 to 1.
        progress: f64,
        /// The capture's name.
        name: String,
        /// The cycles of the run's beginning, once `rows/preview` can draw that.
        preview: Option<[u64; 2]>,
        /// Whether that beginning comes from the simulator.
        is_preview_simulated: bool,
    },
    Ready(Box<Status>),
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
    /// Whether each of the captures comes from the simulator.
    simulated_captures: Vec<bool>,
    /// The names of the capture's GPUs.
    gpus: Vec<String>,
    /// The first and the last nanosecond of the timeline. The host's calls can start before 0.
    timeline: Option<[i64; 2]>,
    /// Whether any counter was collected, for each dispatch or over time.
    has_counts: bool,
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
    /// Whether the text of any source file was found.
    has_source_text: bool,
    /// The number of lines in the listing.
    lines: usize,
    /// The number of traced waves.
    waves: usize,
}

/// Returns the status of captures that are not open yet.
pub(super) fn while_opening(name: &str) -> StatusAnswer {
    let progress = gpmu_progress::current().and_then(|step| step.fraction);
    StatusAnswer::Reading {
        progress: progress.unwrap_or(0.0),
        name: name.into(),
        preview: None,
        is_preview_simulated: false,
    }
}

/// Returns how far the reading has come, if the request's run is not ready yet. Whether the other
/// capture is simulated shows only in its traces, so its largest run is waited for too.
fn reading(context: &Context<'_>) -> Option<StatusAnswer> {
    let mut wanted = vec![(context.capture, context.run_index())];
    for capture in &context.content.captures {
        if !Arc::ptr_eq(capture, context.capture) {
            wanted.push((capture, capture.session.default_run_index()));
        }
    }
    wanted.into_iter().find_map(|(capture, index)| {
        let RunState::Reading { progress, preview } = capture.poll_run(index?) else {
            return None;
        };
        let is_preview_simulated = preview.as_ref().is_some_and(|run| run.trace.synthetic);
        let mut cycles = preview.map(|run| run.trace.span());
        cycles.take_if(|cycles| cycles.is_empty() || !Arc::ptr_eq(capture, context.capture));
        Some(StatusAnswer::Reading {
            progress,
            name: capture.session.name().into(),
            preview: cycles.map(|cycles| [cycles.start, cycles.end]),
            is_preview_simulated,
        })
    })
}

pub(super) fn status(context: &Context<'_>, request: StatusRequest) -> Result<StatusAnswer> {
    if let Some(answer) = reading(context) {
        return Ok(answer);
    }
    let session = &context.capture.session;
    let run = context.run().ok();
    let facts = match run {
        Some(run) => report::run_facts(&run.summary),
        None if request.brief => Vec::new(),
        None => report::summary_facts(&session.default_report().report.summary),
    };
    let profile = session.profile();
    let sessions = || context.content.captures.iter().map(|each| &each.session);
    let has_traced_kernels = run.is_some_and(|run| !run.trace.engines.is_empty());
    let origin_ns = profile.origin_ns();
    Ok(StatusAnswer::Ready(Box::new(Status {
        name: session.name().into(),
        captures: sessions().map(|each| each.name().into()).collect(),
        runs: session.runs().iter().map(|run| run.number()).collect(),
        run: context.run_index().unwrap_or(0),
        simulated: session.is_simulated(),
        facts: facts
            .into_iter()
            .map(|fact| (fact.label, fact.text))
            .collect(),
        trace: run.map(|run| trace_status(context, run)),
        duration_ns: profile.span_ns().map(|(start, end)| end - start),
        has_kernels: has_traced_kernels
            || !profile.dispatches.is_empty()
            || !profile.kernel_totals.is_empty()
            || !profile.code.is_empty(),
        is_growing: profile.is_growing(),
        simulated_captures: sessions().map(|each| each.is_simulated()).collect(),
        gpus: profile.gpus.iter().map(|gpu| gpu.name.clone()).collect(),
        timeline: whole_time(profile)
            .map(|time| [time.start, time.end].map(|ns| page_time(ns, origin_ns))),
        has_counts: session.has_counts(),
    })))
}

fn trace_status(context: &Context<'_>, run: &LoadedRun) -> TraceStatus {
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
    let mut files = run.source_files.iter();
    TraceStatus {
        span,
        // Line 0 is always there, and stands for the events that have no address.
        has_code: trace.lines.len() > 1,
        has_source: !run.source_files.is_empty(),
        has_waves: !trace.waves.is_empty(),
        has_lifetimes: engines.iter().any(|engine| !engine.lifetimes.is_empty()),
        has_counters: has_perfmons || trace.spm.is_some(),
        is_sampled: trace.samples.is_some(),
        has_source_text: files.any(|path| file_text(context, trace, path).is_some()),
        lines: trace.lines.len(),
        waves: trace.waves.len(),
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
