//! A report as one HTML page, which has no script and loads nothing.
//!
//! The templates escape every value that is put into them.

use gpmu_analysis::findings::Finding;
use gpmu_analysis::report::Report;
use gpmu_profile::Profile;
use gpmu_session::report::{sections, summary_facts};
use gpmu_session::table::{Cell, Column, NAME_WIDTH, Orientation, Table, TableId, clip, show};
use gpmu_text::escape_control;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot;

const STYLE: &str = include_str!("report.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Returns the page. `title` names the input, and `profile` is the one that has the kernels.
pub fn page(title: &str, profile: &Profile, report: &Report) -> String {
    let title = escape_control(title);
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
            (summary(report))
            (problems(&report.problems))
            (findings(report))
            @if let Some(timeline) = plot::timeline(profile, report) {
                h2 { "Timeline" }
                (timeline)
            }
            @for table in sections(report) {
                (section(&table, report))
            }
        }
    };
    page.into_string() + "\n"
}

fn summary(report: &Report) -> Markup {
    html! {
        dl {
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
            h2 { "Problems" }
            ol {
                @for problem in problems {
                    li { (escape_control(problem)) }
                }
            }
        }
    }
}

fn findings(report: &Report) -> Markup {
    html! {
        h2 { "Findings" }
        @if !report.findings.is_empty() {
            ol {
                @for item in &report.findings {
                    (finding(item))
                }
            }
        }
        p { (escape_control(&report.coverage())) }
    }
}

fn finding(finding: &Finding) -> Markup {
    html! {
        li {
            @if let Some(kernel) = &finding.kernel {
                code { (escape_control(&clip(kernel, NAME_WIDTH))) }
                " "
            }
            b { (escape_control(&finding.title)) }
            " "
            span.note { (finding.kind) }
            p.note { (escape_control(&finding.evidence)) }
            p { (escape_control(&finding.next_step)) }
        }
    }
}

fn section(table: &Table, report: &Report) -> Markup {
    let picture = match table.id {
        TableId::Kernels => plot::kernel_times(report),
        TableId::Balance => Some(plot::balance(report)),
        TableId::Roofline => Some(plot::roofline(report)),
        _ => None,
    };
    let rows = match table.orientation {
        Orientation::Upright => upright_rows(table),
        Orientation::Sideways => sideways_rows(table),
    };
    html! {
        h2 { (escape_control(&table.title)) }
        @if let Some(picture) = picture { (picture) }
        div.scroll { table { (rows) } }
        @for note in &table.notes {
            div.note { (escape_control(note)) }
        }
    }
}

fn upright_rows(table: &Table) -> Markup {
    let visible = table.visible_columns();
    let columns = table.columns();
    html! {
        tr {
            @for &index in &visible {
                (heading(&columns[index], columns[index].unit.is_numeric()))
            }
        }
        @for row in table.rows() {
            tr {
                @for &index in &visible {
                    (value(&row.cells[index], &columns[index], columns[index].unit.is_numeric()))
                }
            }
        }
    }
}

fn sideways_rows(table: &Table) -> Markup {
    html! {
        @for index in table.visible_columns() {
            @let column = &table.columns()[index];
            tr {
                (heading(column, false))
                @for cell in table.cells(index) {
                    (value(cell, column, true))
                }
            }
        }
    }
}

fn alignment(is_right_aligned: bool) -> Option<&'static str> {
    is_right_aligned.then_some("number")
}

fn heading(column: &Column, is_right_aligned: bool) -> Markup {
    let help = (!column.help.is_empty()).then_some(column.help);
    html! {
        th class=[alignment(is_right_aligned)] title=[help] { (escape_control(&column.label)) }
    }
}

/// A name that was cut has its whole text as a tip.
fn value(cell: &Cell, column: &Column, is_right_aligned: bool) -> Markup {
    let shown = show(cell, column.unit);
    let whole = cell.as_str().map(escape_control);
    let tip = whole.filter(|whole| *whole != shown);
    html! {
        td class=[alignment(is_right_aligned)] title=[tip] { (shown) }
    }
}
