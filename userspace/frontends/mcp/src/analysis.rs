//! The tools that answer questions about a capture.

use std::sync::Arc;

use gpmu_analysis::trace::costs::StatsOptions;
use gpmu_analysis::trace::{RangeRule, Selection, TraceAnalysis};
use gpmu_profile::trace::Detail;
use gpmu_session::breakdown::{gap_causes_table, gaps_table, gpus_table};
use gpmu_session::compare::{
    Criteria, DEFAULT_THRESHOLD_PERCENT, KernelComparison, TraceComparison, both_have_traces,
};
use gpmu_session::report::{DEFAULT_TOP, verdict};
use gpmu_session::table::Table;
use gpmu_session::trace::{
    CounterQuery, Definitions, Ranking, TraceQuery, check_selection, instructions_of,
};
use gpmu_session::{Clocks, GroupBy, NameFilter, Session, TraceRun, ValueQuery};
use serde_json::{Value, json};

use crate::answer::{page, table_page};
use crate::arguments::{
    Breakdown, Capture, Counters, Diff, Grouping, Isa, Kernels, Open, Paging, TraceRows,
};
use crate::captures::Captures;
use crate::error::ToolError;

/// An answer lists at most this many problems of its capture.
const LISTED_PROBLEMS: usize = 5;

type Answer = Result<Value, ToolError>;

/// Adds what every answer says of its capture.
fn about(session: &Session, mut answer: Value) -> Answer {
    let mut problems = session.problems();
    problems.truncate(LISTED_PROBLEMS);
    answer["run"] = json!(session.default_run().ok().map(TraceRun::number));
    if session.runs().len() > 1 {
        answer["runs"] = json!(session.runs().len());
    }
    answer["simulated"] = json!(session.is_simulated());
    if !problems.is_empty() {
        answer["problems"] = json!(problems);
    }
    Ok(answer)
}

/// Returns the run that the tools for instructions are about.
///
/// A range of cycles is on each engine's own clock, as on the command line. The run that stays in
/// memory has its clocks aligned, so it serves only when no range is selected.
fn trace_for(session: &Session, selection: &Selection) -> Result<Arc<TraceAnalysis>, ToolError> {
    let run = session.default_run().or(Err(ToolError::NoThreadTrace))?;
    let trace = match selection.range {
        Some(_) => Arc::new(run.read(Detail::Events, Clocks::PerEngine)),
        None => Arc::clone(run.load()),
    };
    check_selection(&trace, selection)?;
    Ok(trace)
}

pub(crate) fn open(captures: &mut Captures, arguments: Open) -> Answer {
    captures.forget(&arguments.capture.path);
    let session = captures.get(&arguments.capture)?;
    let mut rows = Vec::new();
    for run in session.runs() {
        rows.push(json!({"run": run.number(), "bytes": run.bytes()}));
    }
    about(&session, page(&rows, &arguments.paging))
}

pub(crate) fn summary(captures: &mut Captures, capture: Capture) -> Answer {
    let session = captures.get(&capture)?;
    let detailed = session.default_report();
    let report = &detailed.report;
    let findings: Vec<_> = detailed.diagnoses.iter().take(DEFAULT_TOP).collect();
    let default_run = session
        .default_run_index()
        .and_then(|index| report.traces.get(index));
    let answer = json!({
        "verdict": verdict(detailed),
        "summary": report.summary,
        "findings": findings,
        "coverage": report.coverage(),
        "kernels": report.kernels,
        "trace": default_run.map(|run| &run.summary),
    });
    about(&session, answer)
}

pub(crate) fn kernels(captures: &mut Captures, arguments: Kernels) -> Answer {
    let session = captures.get(&arguments.capture)?;
    let table = session.kernel_overview(NameFilter::containing(arguments.kernel.as_deref()));
    about(&session, table_page(&table, &arguments.paging))
}

fn records(table: &Table) -> Value {
    json!(Vec::from_iter(table.records()))
}

pub(crate) fn breakdown(captures: &mut Captures, arguments: Breakdown) -> Answer {
    let session = captures.get(&arguments.capture)?;
    let breakdown = &session.default_report().run.breakdown;
    let table = match arguments.by {
        None => gpus_table(breakdown),
        Some(Grouping::Cause) => gap_causes_table(breakdown),
        Some(Grouping::Gap) => gaps_table(breakdown),
        Some(Grouping::Call) => session.call_times(),
        Some(Grouping::Family) => session.times(GroupBy::Family),
        Some(Grouping::Op) => session.times(GroupBy::Operator),
        Some(Grouping::Step) => session.times(GroupBy::Step),
    };
    about(&session, table_page(&table, &arguments.paging))
}

fn trace_rows(captures: &mut Captures, arguments: &TraceRows, query: TraceQuery) -> Answer {
    let session = captures.get(&arguments.capture)?;
    let selection = arguments.part.selection();
    let trace = trace_for(&session, &selection)?;
    let table = query.table(&trace, &selection)?;
    about(&session, table_page(&table, &arguments.paging))
}

pub(crate) fn hotspots(captures: &mut Captures, arguments: TraceRows) -> Answer {
    let query = TraceQuery::Hotspots {
        range_rule: RangeRule::ByStart,
        top: usize::MAX,
    };
    trace_rows(captures, &arguments, query)
}

pub(crate) fn source(captures: &mut Captures, arguments: TraceRows) -> Answer {
    let options = StatsOptions::sum_with_hidden(RangeRule::ByStart);
    let query = TraceQuery::SourceLines(options, Ranking::default());
    trace_rows(captures, &arguments, query)
}

pub(crate) fn isa(captures: &mut Captures, arguments: Isa) -> Answer {
    let session = captures.get(&arguments.kernels.capture)?;
    let filter = NameFilter::containing(arguments.kernels.kernel.as_deref());
    let table = if session.runs().is_empty() {
        session.listing(filter)?.table()
    } else {
        let selection = arguments.part.selection();
        let trace = trace_for(&session, &selection)?;
        instructions_of(&trace, &selection, filter)
    };
    about(&session, table_page(&table, &arguments.kernels.paging))
}

/// The rows are first those of the thread trace's counters, and then those of each kernel.
pub(crate) fn counters(captures: &mut Captures, arguments: Counters) -> Answer {
    let session = captures.get(&arguments.kernels.capture)?;
    let mut rows = Vec::new();
    if let Ok(run) = session.default_run() {
        let definitions = Definitions {
            origin: "definitions".to_owned(),
            text: arguments.definitions.unwrap_or_default(),
        };
        let query = CounterQuery {
            definitions: &[definitions],
            ..CounterQuery::default()
        };
        let answer = query.answer(run.load(), &Selection::default())?;
        for failed in &answer.failed {
            rows.push(json!({"name": failed.name, "error": failed.error.to_string()}));
        }
        rows.extend(answer.table.records().map(|record| json!(record)));
    }
    let values = session.values(&ValueQuery {
        filter: NameFilter::containing(arguments.kernels.kernel.as_deref()),
        report_metrics: true,
        counters: true,
        ..ValueQuery::default()
    })?;
    rows.extend(values.records().map(|record| json!(record)));
    about(&session, page(&rows, &arguments.kernels.paging))
}

fn kernel_changes(comparison: &KernelComparison, paging: &Paging) -> Value {
    let mut answer = table_page(&comparison.table(), paging);
    answer["totals"] = records(&comparison.totals_table());
    // With no kernel in common, "no regression" would be a claim that nothing supports.
    if let Some(is_regression) = comparison.judge().is_regression() {
        answer["regression"] = json!(is_regression);
    }
    if !comparison.warnings.is_empty() {
        answer["warning"] = json!(comparison.warnings.join("; "));
    }
    answer
}

fn instruction_changes(comparison: &TraceComparison, threshold: f64, paging: &Paging) -> Value {
    let mut answer = table_page(&comparison.table(), paging);
    answer["baseline_run"] = json!(comparison.before.run);
    answer["warning"] = json!(comparison.warning());
    if let Some(cycles) = comparison.cycles() {
        answer["cycles_a"] = json!(cycles.before);
        answer["cycles_b"] = json!(cycles.after);
        answer["regression"] = json!(
            comparison
                .judge(&Criteria::with_threshold(threshold))
                .is_regression()
        );
    }
    answer
}

pub(crate) fn diff(captures: &mut Captures, arguments: Diff) -> Answer {
    let other = captures.get(&arguments.capture)?;
    let baseline = captures.get(&Capture {
        path: arguments.baseline,
        ..arguments.capture
    })?;
    let threshold = arguments.threshold.unwrap_or(DEFAULT_THRESHOLD_PERCENT);
    let answer = if both_have_traces(&baseline, &other) && arguments.by_kernel != Some(true) {
        let comparison = TraceComparison::new(&baseline, &other, None)?;
        instruction_changes(&comparison, threshold, &arguments.paging)
    } else {
        let comparison = KernelComparison::new(&baseline, &other, threshold);
        kernel_changes(&comparison, &arguments.paging)
    };
    let mut answer = about(&other, answer)?;
    answer["simulated"] = json!(baseline.is_simulated() || other.is_simulated());
    Ok(answer)
}
