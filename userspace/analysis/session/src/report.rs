//! The report of a capture, and its sections as tables.

use gpmu_analysis::report::{ProfileSummary, Report};
use gpmu_analysis::trace::summary::{Overview, RunSummary, overview};

use crate::columns;
use crate::kernels::occupancy_table;
use crate::session::Session;
use crate::table::{Column, Detail, Table, TableId, Unit, show};
use crate::trace::hotspot_section;
use crate::values::pivot;

/// A report shows this many kernels, scopes and instructions, unless the user asks for more.
pub const DEFAULT_TOP: usize = 10;

/// These facts of a recording are for programs, and are left out of its summary.
const UNSHOWN_FACTS: [&str; 2] = ["unix_time", "gpmu_version"];

/// The name that a GPU gets when only a thread trace, which names none, tells of it.
const UNNAMED_GPU: &str = "GPU";

impl Session {
    /// Analyses the whole capture, with all its runs. Each table has at most `top` rows.
    pub fn report(&self, top: usize) -> Report {
        let mut overviews = Vec::new();
        let profile = self.visit_runs(|analysis| overviews.push(overview(analysis, top)));
        Report::new(profile, self.library(), top).with_traces(overviews, top)
    }

    /// Returns the report with [`DEFAULT_TOP`] rows in each table. It is made once and then kept,
    /// for a front end that asks again and again.
    pub fn default_report(&self) -> &Report {
        self.default_report.get_or_init(|| self.report(DEFAULT_TOP))
    }
}

/// One line of a summary, ready to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// What the line tells.
    pub label: String,
    /// The value, with its unit.
    pub text: String,
}

/// Returns the visible cells of a table's first row.
fn facts(table: &Table) -> Vec<Fact> {
    let mut facts = Vec::new();
    for index in table.visible_columns() {
        let column = &table.columns()[index];
        if let Some(cell) = table.cells(index).next() {
            facts.push(Fact {
                label: gpmu_text::escape_control(&column.label),
                text: show(cell, column.unit),
            });
        }
    }
    facts
}

/// Returns the facts that a report opens with.
pub fn summary_facts(summary: &ProfileSummary) -> Vec<Fact> {
    let mut table = columns::run::summary().table(TableId::Summary, [summary]);
    if summary.gpus.as_deref() == Some(UNNAMED_GPU) {
        table.set_detail(&["gpus"], Detail::Hidden);
    }
    if summary.dispatches == 0 {
        table.set_detail(&["kernels", "dispatches"], Detail::Hidden);
    }
    if summary.dispatches == 1 {
        // Each of these would repeat the time of the one dispatch.
        let repeated = [
            "kernel_ns",
            "kernel_span_ns",
            "busy_ns",
            "mean_ns",
            "min_ns",
            "p50_ns",
            "p90_ns",
            "p99_ns",
            "max_ns",
        ];
        table.set_detail(&repeated, Detail::Hidden);
    }
    for (name, text) in summary.about.iter().rev() {
        if !UNSHOWN_FACTS.contains(&name.as_str()) {
            table.prepend_constant(Column::new(name, Unit::Text), text.as_str());
        }
    }
    facts(&table)
}

/// Returns the facts of one thread trace, without its kernels.
pub fn run_facts(run: &RunSummary) -> Vec<Fact> {
    facts(&runs_table([run]))
}

fn runs_table<'a>(runs: impl IntoIterator<Item = &'a RunSummary>) -> Table {
    let mut table = columns::waves::runs().table(TableId::Runs, runs);
    table.set_detail(&["kernels"], Detail::Hidden);
    table
}

/// Returns a row for each finding.
pub fn findings_table(report: &Report) -> Table {
    columns::run::findings()
        .table(TableId::Findings, &report.findings)
        .titled("Findings")
}

/// Returns the tables that follow a report's findings, in order. Those without rows are left out.
pub fn sections(report: &Report) -> Vec<Table> {
    let mut tables = profile_sections(report);
    if !report.traces.is_empty() {
        let runs = report.traces.iter().map(|run| &run.summary);
        tables.push(runs_table(runs).titled("Thread traces"));
    }
    for run in &report.traces {
        for table in run_sections(run) {
            let title = format!("Run {}: {}", run.summary.run, table.title);
            tables.push(table.titled(title));
        }
    }
    tables
}

/// Returns the sections that are not about one thread trace. Those without rows are left out.
pub fn profile_sections(report: &Report) -> Vec<Table> {
    let mut kernels = columns::kernels::top_kernels().table(TableId::Kernels, &report.kernels);
    kernels.set_detail(&["stddev_ns"], Detail::Hidden);
    let mut details = occupancy_table(&report.details);
    details.set_detail(&["max_waves_per_simd"], Detail::Hidden);
    let metrics = pivot(TableId::KernelMetrics, &report.metrics);
    let balance = columns::kernels::balance().table(TableId::Balance, &report.balance);
    let roofline = columns::kernels::roofline().table(TableId::Roofline, &report.roofline);
    let copies = columns::run::copies().table(TableId::Copies, &report.copies);
    let scopes = columns::kernels::scopes().table(TableId::Scopes, &report.scopes);
    let scope_metrics = pivot(TableId::ScopeMetrics, &report.scope_metrics);
    let sensors = columns::run::sensors().table(TableId::Sensors, &report.system);

    let mut tables = vec![
        kernels.titled("Top kernels"),
        details.titled("Kernel details"),
        metrics.titled("Metrics of the mean call"),
        balance.titled("Balance across engines"),
        roofline.titled("Roofline"),
        copies.titled("Copies"),
        scopes.titled("Scopes"),
        scope_metrics.titled("Metrics of each scope's mean call"),
        sensors.titled("System"),
    ];
    tables.retain(|table| !table.is_empty());
    tables
}

/// Returns the sections of one thread trace. Those without rows are left out.
pub fn run_sections(run: &Overview) -> Vec<Table> {
    let mut waits = columns::instructions::dependencies().table(TableId::Dependencies, &run.deps);
    waits.set_detail(&["counter"], Detail::Hidden);
    let mut loops = columns::instructions::loops().table(TableId::Loops, &run.loops);
    loops.set_detail(&["source"], Detail::Hidden);
    let states = columns::waves::states().table(TableId::States, &run.states);
    let mut pipes = columns::waves::pipes().table(TableId::Pipes, &run.pipes);
    pipes.set_detail(&["bubble_cycles"], Detail::Hidden);

    let mut tables = vec![
        hotspot_section(&run.hotspots),
        waits.titled("Waits, and what they waited for"),
        loops.titled("Loops"),
        states.titled("Wave states"),
        pipes.titled("Pipes of one SIMD"),
    ];
    tables.retain(|table| !table.is_empty());
    tables
}
