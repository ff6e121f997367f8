//! A report as one HTML page, which has no script and loads nothing.
//!
//! The page has the verdict and the findings, then a card for each kernel with counters and for
//! each thread trace, and last the tables. The templates escape every value that is put into them.

mod kernel;
mod memory_chart;
mod table;
mod trace;

use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::{DetailedReport, Report};
use gpmu_profile::Profile;
use gpmu_session::report::{
    KernelLabels, SENTENCE_NAME_WIDTH, opening_sections, profile_sections, runs_section,
    summary_facts, verdict,
};
use gpmu_session::table::{Table, TableId};
use gpmu_text::escape_control;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot;
use crate::print::subject;

const STYLE: &str = include_str!("report.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// Any findings after this many are folded away.
const OPEN_FINDINGS: usize = 5;

/// Returns the page. `title` names the input, and `profile` is the one that has the kernels.
pub fn page(title: &str, profile: &Profile, report: &Report) -> String {
    detailed_page(title, profile, &report.clone().into())
}

/// Like [`page`], with the gain of each finding, the panels of each kernel, and the classes and the
/// source of each thread trace.
pub fn detailed_page(title: &str, profile: &Profile, detailed: &DetailedReport) -> String {
    let title = escape_control(title);
    let report = &detailed.report;
    let labels = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH);
    let mut tables = profile_sections(detailed);
    let kernel_tables = tables
        .iter()
        .take_while(|table| table.id == TableId::Kernels);
    let other_tables = tables.split_off(kernel_tables.count());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { (title) }
            style { (PreEscaped(STYLE)) }
            h1 {
                (title)
                @if report.summary.simulated { " " mark { "simulated" } }
            }
            p.verdict { (escape_control(&verdict(detailed))) }
            (summary(report))
            @for table in &opening_sections(detailed) { (section(table, detailed)) }
            (findings(detailed, &labels))
            (problems(&report.problems))
            @if report.summary.kernels > 1 {
                @for table in &tables { (section(table, detailed)) }
            }
            (kernel::cards(detailed, &labels))
            (trace::cards(detailed, &labels))
            (timeline(profile, detailed))
            @if report.summary.kernels <= 1 {
                @for table in &tables { (section(table, detailed)) }
            }
            @for table in other_tables.iter().chain(&runs_section(detailed)) {
                (section(table, detailed))
            }
        }
    };
    page.into_string() + "\n"
}

fn summary(report: &Report) -> Markup {
    html! {
        dl.facts {
            @for fact in summary_facts(&report.summary) {
                div {
                    dt { (fact.label) }
                    dd { (fact.text) }
                }
            }
        }
    }
}

fn problems(problems: &[String]) -> Markup {
    html! {
        @if !problems.is_empty() {
            details.problems {
                summary { "Warnings about the input (" (problems.len()) ")" }
                (table::notes(problems))
            }
        }
    }
}

fn findings(detailed: &DetailedReport, labels: &KernelLabels) -> Markup {
    let diagnoses = &detailed.diagnoses;
    let (first, rest) = diagnoses.split_at(diagnoses.len().min(OPEN_FINDINGS));
    let item = |diagnosis| finding(diagnosis, subject(diagnosis, detailed, labels));
    html! {
        h2 { "Findings" }
        @if !first.is_empty() {
            ol.findings { @for diagnosis in first { (item(diagnosis)) } }
        }
        @if !rest.is_empty() {
            details {
                summary { (rest.len()) " more" }
                ol.findings { @for diagnosis in rest { (item(diagnosis)) } }
            }
        }
        p.note { (escape_control(&detailed.report.coverage())) }
    }
}

fn finding(diagnosis: &Diagnosis, subject: Option<String>) -> Markup {
    let finding = &diagnosis.finding;
    html! {
        li {
            div {
                b { (escape_control(&finding.title)) }
                " "
                span.note { (finding.kind) }
                @if let Some(subject) = subject {
                    @let whole_name = finding.kernel.as_deref().map(escape_control);
                    div { code title=[whole_name] { (escape_control(&subject)) } }
                }
                p.note { (escape_control(&finding.evidence)) }
                p { (escape_control(&finding.next_step)) }
            }
            @if let Some(gain) = diagnosis.gain_in_words() {
                div.gain {
                    (table::bar(finding.weight_percent / 100.0))
                    (gain)
                }
            }
        }
    }
}

fn timeline(profile: &Profile, detailed: &DetailedReport) -> Markup {
    let Some(timeline) = plot::timeline(profile, detailed) else {
        return html! {};
    };
    html! {
        h2 { "Timeline" }
        @if let Some(picture) = timeline.kernels_and_sensors { (picture) }
        @if let Some(picture) = timeline.metrics {
            details open[profile.gpus.len() < 2] {
                summary { "Metrics over time" }
                (picture)
            }
        }
    }
}

fn section(table: &Table, detailed: &DetailedReport) -> Markup {
    let picture = match table.id {
        TableId::Kernels if detailed.report.summary.kernels > 1 => plot::kernel_times(detailed),
        TableId::Balance => Some(plot::balance(detailed)),
        _ => None,
    };
    html! {
        h2 { (escape_control(&table.title)) }
        @if let Some(picture) = picture { (picture) }
        (table::table(table))
    }
}
