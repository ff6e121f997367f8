//! The report of a capture, and its sections as tables.

use std::collections::BTreeMap;

use gpmu_analysis::report::{DetailedReport, ProfileSummary, RunTimes};
use gpmu_analysis::trace::summary::{Overview, RunDetails, RunSummary, analyse_run};
use gpmu_metrics::panel::Panel;

use crate::breakdown;
use crate::columns;
use crate::groups::{families_table, operators_table, step_summaries_table};
use crate::kernels::{SPREAD_COLUMNS, hide_spread_of_single_calls, occupancy_table};
use crate::panels::panel_tables;
use crate::session::Session;
use crate::table::{Column, Detail, Table, TableId, Unit, kernel_labels, show};
use crate::trace::hotspot_section;
use crate::values::pivot;

/// A report shows this many kernels, scopes and instructions, unless the user asks for more.
pub const DEFAULT_TOP: usize = 10;

/// A sentence or a heading names a kernel in at most this many columns.
pub const SENTENCE_NAME_WIDTH: usize = 48;

/// These facts of a recording are for programs, and are left out of its summary.
const UNSHOWN_FACTS: [&str; 2] = ["unix_time", "gpmu_version"];

/// The name that a GPU gets when only a thread trace, which names none, tells of it.
const UNNAMED_GPU: &str = "GPU";

impl Session {
    /// Analyses the whole capture, with all its runs. Each table has at most `top` rows.
    pub fn report(&self, top: usize) -> DetailedReport {
        let (mut runs, profile) = self.analyse_runs(|analysis| analyse_run(analysis, top));
        // A run can have other kernels beside one that was chosen.
        for run in &mut runs {
            run.diagnoses.retain(|diagnosis| {
                let kernel = diagnosis.finding.kernel.as_deref();
                kernel.is_none_or(|kernel| self.options.part.has_kernel(kernel))
            });
        }
        let schedule = self.schedule();
        let run_times = RunTimes::new(&schedule, self.steps(&schedule), top);
        // A large profile needs the memory of the schedule again for its other analyses.
        drop(schedule);
        let families = &self.options.families;
        let mut detailed =
            DetailedReport::with_run(profile, self.library(), families, run_times, top)
                .with_runs(runs, top);
        detailed
            .report
            .problems
            .extend(profile.problem_of_samples());
        detailed
    }

    /// Returns the report with [`DEFAULT_TOP`] rows in each table. It is made once and then kept,
    /// for a front end that asks again and again.
    pub fn default_report(&self) -> &DetailedReport {
        self.default_report.get_or_init(|| self.report(DEFAULT_TOP))
    }
}

/// The short names by which the sentences and the pictures of one report call its kernels.
#[derive(Clone, Debug)]
pub struct KernelLabels {
    labels: BTreeMap<String, String>,
    width: usize,
}

impl KernelLabels {
    /// Names every kernel of a report in at most `width` columns, so that no two look the same.
    pub fn new(detailed: &DetailedReport, width: usize) -> Self {
        let report = &detailed.report;
        let mut names: Vec<&str> = Vec::new();
        names.extend(
            report
                .kernels
                .iter()
                .map(|kernel| kernel.times.name.as_str()),
        );
        names.extend(
            report
                .findings
                .iter()
                .filter_map(|finding| finding.kernel.as_deref()),
        );
        for run in &report.traces {
            names.extend(run.summary.kernels.iter().map(String::as_str));
        }
        let labels = kernel_labels(&names, width);
        Self {
            labels: names.into_iter().map(String::from).zip(labels).collect(),
            width,
        }
    }

    /// Returns the short name of a kernel.
    pub fn get(&self, name: &str) -> String {
        match self.labels.get(name) {
            Some(label) => label.clone(),
            None => kernel_labels(&[name], self.width).concat(),
        }
    }
}

/// Returns the sentences that a report opens with.
pub fn verdict(detailed: &DetailedReport) -> String {
    let labels = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH);
    detailed.verdict(&|name| labels.get(name)).join(" ")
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
        table.set_detail(
            &["kernel_ns", "kernel_span_ns", "busy_ns", "busy_percent"],
            Detail::Hidden,
        );
        table.set_detail(&SPREAD_COLUMNS, Detail::Hidden);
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
pub fn findings_table(detailed: &DetailedReport) -> Table {
    columns::run::findings()
        .table(TableId::Findings, &detailed.diagnoses)
        .titled("Findings")
}

/// Returns the index of the run with the most events, if the report has a thread trace.
pub fn largest_run(detailed: &DetailedReport) -> Option<usize> {
    let runs = &detailed.report.traces;
    (0..runs.len())
        .rev()
        .max_by_key(|&index| runs[index].summary.events)
}

/// Returns the tables that come before the findings, if the report is of a run: the parts of each
/// GPU's time, and its waiting for the others.
pub fn opening_sections(detailed: &DetailedReport) -> Vec<Table> {
    if !detailed.is_of_a_run() {
        return Vec::new();
    }
    let breakdown = &detailed.run.breakdown;
    let mut tables = vec![
        breakdown::gpus_table(breakdown),
        breakdown::waits_table(breakdown),
    ];
    tables.retain(|table| !table.is_empty());
    tables
}

/// Returns the families, unless the list of the kernels is as short and says more.
fn families_section(detailed: &DetailedReport) -> Table {
    let mut table = families_table(&detailed.run.families);
    if detailed.report.summary.kernels <= DEFAULT_TOP {
        table.truncate(0);
    }
    table
}

/// Returns the few tables that follow the findings of a short report: the families and the kernels
/// if there are several, the speed of light of the first, and the classes of the largest trace.
pub fn main_sections(detailed: &DetailedReport) -> Vec<Table> {
    let mut tables = vec![families_section(detailed)];
    if detailed.report.summary.kernels > 1 {
        tables.push(kernels_section(detailed));
    }
    if let Some(kernel) = detailed.panels.first() {
        let name = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH).get(&kernel.name);
        let is_on_several_gpus = detailed.panels.iter().any(|other| other.gpu != kernel.gpu);
        for table in panel_tables(kernel, Panel::SpeedOfLight) {
            let mut title = format!("{} of {name}", table.title);
            if is_on_several_gpus && kernel.gpu != kernel.name {
                title += &format!(" on {}", kernel.gpu);
            }
            tables.push(table.titled(title));
        }
    }
    if let Some(index) = largest_run(detailed) {
        let table = classes_section(&detailed.runs[index]);
        let run = detailed.report.traces[index].summary.run;
        let title = format!("Run {run}: {}", table.title);
        tables.push(table.titled(title));
    }
    tables.retain(|table| !table.is_empty());
    tables
}

/// Returns all the tables that follow the findings, in order. Those without rows are left out.
pub fn sections(detailed: &DetailedReport) -> Vec<Table> {
    let mut tables = profile_sections(detailed);
    tables.extend(runs_section(detailed));
    for (run, details) in detailed.report.traces.iter().zip(&detailed.runs) {
        for table in run_sections(run, details) {
            let title = format!("Run {}: {}", run.summary.run, table.title);
            tables.push(table.titled(title));
        }
    }
    tables
}

/// Returns a row for each thread trace, if there is any.
pub fn runs_section(detailed: &DetailedReport) -> Option<Table> {
    let runs = detailed.report.traces.iter().map(|run| &run.summary);
    Some(runs_table(runs).titled("Thread traces")).filter(|table| !table.is_empty())
}

fn kernels_section(detailed: &DetailedReport) -> Table {
    let kernels = &detailed.report.kernels;
    let mut table = columns::kernels::top_kernels().table(TableId::Kernels, kernels);
    table.set_detail(&["min_ns", "p90_ns", "p99_ns", "stddev_ns"], Detail::Hidden);
    table.set_detail(&["p50_ns", "max_ns"], Detail::Extra);
    hide_spread_of_single_calls(&mut table, kernels.iter().map(|kernel| &kernel.times));
    table.titled("Top kernels")
}

/// Each kernel under its lowest roof. A report without panels knows only the roofs of the ALUs and
/// of the memory.
fn roofline_section(detailed: &DetailedReport) -> Table {
    if detailed.panels.is_empty() {
        return columns::kernels::roofline().table(TableId::Roofline, &detailed.report.roofline);
    }
    let kernels = detailed.panels.iter();
    let with_roofs = kernels.filter(|kernel| kernel.roofline.is_some());
    columns::panels::lowest_roofs().table(TableId::Roofline, with_roofs)
}

/// Returns the sections after the findings that are not about one thread trace. Those without rows
/// are left out.
pub fn profile_sections(detailed: &DetailedReport) -> Vec<Table> {
    let report = &detailed.report;
    let mut details = occupancy_table(&report.details);
    details.set_detail(&["max_waves_per_simd"], Detail::Hidden);
    // A trace without a code object gives nothing but the names.
    if details.visible_columns().len() == 1 {
        details.truncate(0);
    }
    let metrics = pivot(TableId::KernelMetrics, &report.metrics);
    let balance = columns::kernels::balance().table(TableId::Balance, &report.balance);
    let copies = columns::run::copies().table(TableId::Copies, &report.copies);
    let scopes = columns::kernels::scopes().table(TableId::Scopes, &report.scopes);
    let scope_metrics = pivot(TableId::ScopeMetrics, &report.scope_metrics);
    let sensors = columns::run::sensors().table(TableId::Sensors, &report.system);

    let mut tables = vec![
        kernels_section(detailed),
        families_section(detailed),
        operators_table(&detailed.run.operators),
        details.titled("Kernel details"),
        metrics.titled("Metrics of the mean call"),
        balance.titled("Balance across engines"),
        roofline_section(detailed).titled("Roofline"),
        step_summaries_table(&detailed.run.steps),
    ];
    if detailed.is_of_a_run() {
        tables.extend(breakdown::idle_tables(&detailed.run.breakdown));
    }
    tables.extend([
        copies.titled("Copies"),
        scopes.titled("Scopes"),
        scope_metrics.titled("Metrics of each scope's mean call"),
        sensors.titled("System"),
    ]);
    tables.retain(|table| !table.is_empty());
    tables
}

fn classes_section(details: &RunDetails) -> Table {
    let mut table = columns::instructions::classes().table(TableId::Classes, &details.classes);
    table.set_detail(&["instructions"], Detail::Hidden);
    table.titled("Time and stalls by class")
}

/// Returns the sections of one thread trace. Those without rows are left out.
pub fn run_sections(run: &Overview, details: &RunDetails) -> Vec<Table> {
    let mut waits = columns::instructions::dependencies().table(TableId::Dependencies, &run.deps);
    waits.set_detail(&["counter"], Detail::Hidden);
    let mut loops = columns::instructions::loops().table(TableId::Loops, &run.loops);
    loops.set_detail(&["source"], Detail::Hidden);
    let states = columns::waves::states().table(TableId::States, &run.states);
    let mut pipes = columns::waves::pipes().table(TableId::Pipes, &run.pipes);
    pipes.set_detail(&["bubble_cycles"], Detail::Hidden);

    let mut tables = vec![
        hotspot_section(&run.hotspots),
        classes_section(details),
        waits.titled("Waits, and what they waited for"),
        loops.titled("Loops"),
        states.titled("Wave states"),
        pipes.titled("Pipes of one SIMD"),
    ];
    tables.retain(|table| !table.is_empty());
    tables
}
