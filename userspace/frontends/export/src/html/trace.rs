//! The card of a thread trace: its stalls by class, its annotated source and its other tables.

use gpmu_analysis::report::DetailedReport;
use gpmu_analysis::trace::costs::{Excerpt, ExcerptLine};
use gpmu_analysis::trace::summary::{Overview, RunDetails};
use gpmu_session::report::{KernelLabels, largest_run, run_sections};
use gpmu_session::table::{TableId, Unit, show};
use gpmu_text::escape_control;
use maud::{Markup, html};

use super::table::{bar, table};
use crate::plot;

const NO_SOURCE: &str = "The capture has no lines of source. Compile with -g to get them.";
const NO_TEXT: &str = "The capture does not have this file, so only its lines' numbers are shown.";

/// Returns a card for each run that kept its tables. Only the largest is open.
pub(super) fn cards(detailed: &DetailedReport, labels: &KernelLabels) -> Markup {
    let largest = largest_run(detailed);
    let runs = detailed.report.traces.iter().zip(&detailed.runs);
    html! {
        @for (index, (run, details)) in runs.enumerate() {
            @if !run.hotspots.is_empty() {
                details.card open[Some(index) == largest] {
                    summary {
                        h2 {
                            "Thread trace " (run.summary.run)
                            @for kernel in &run.summary.kernels {
                                " " code title=(kernel) { (labels.get(kernel)) }
                            }
                        }
                    }
                    (card(run, details))
                }
            }
        }
    }
}

fn card(run: &Overview, details: &RunDetails) -> Markup {
    let tables = run_sections(run, details);
    let with_id = |id: TableId| tables.iter().filter(move |table| table.id == id);
    let others = tables
        .iter()
        .filter(|table| ![TableId::Classes, TableId::Hotspots].contains(&table.id));
    html! {
        @for part in with_id(TableId::Classes).chain(with_id(TableId::Hotspots)) {
            h3 { (part.title) }
            (table(part))
        }
        @if let Some(picture) = plot::resident_waves(&details.resident_waves) {
            h3 { "Waves on the traced engines, over time" }
            (picture)
        }
        h3 { "Source" }
        @if details.source.is_empty() { p.note { (NO_SOURCE) } }
        (source(&details.source))
        details {
            summary { "Waits, loops, states and pipes" }
            @for part in others {
                h3 { (part.title) }
                (table(part))
            }
        }
    }
}

fn source(excerpts: &[Excerpt]) -> Markup {
    let lines = excerpts.iter().flat_map(|excerpt| &excerpt.lines);
    let shares = lines.filter_map(|line| line.share_percent);
    let largest_percent = shares.fold(f64::MIN_POSITIVE, f64::max);
    let are_adjacent = |a: &ExcerptLine, b: &ExcerptLine| b.number.checked_sub(1) == Some(a.number);
    html! {
        @for excerpt in excerpts {
            p.file {
                code { (escape_control(&excerpt.file)) }
                @if excerpt.lines.iter().all(|line| line.text.is_none()) {
                    " " span.note { (NO_TEXT) }
                }
            }
            table.source {
                @for stretch in excerpt.lines.chunk_by(are_adjacent) {
                    tbody {
                        @for line in stretch { (source_line(line, largest_percent)) }
                    }
                }
            }
        }
    }
}

fn source_line(line: &ExcerptLine, largest_percent: f64) -> Markup {
    let text = line
        .text
        .as_deref()
        .unwrap_or_default()
        .replace('\t', "    ");
    html! {
        tr {
            @if let Some(percent) = line.share_percent {
                td.number { (show(&percent.into(), Unit::Percent)) "%" }
                td.bars { (bar(percent / largest_percent)) }
            } @else {
                td {}
                td {}
            }
            td.number.note { (line.number) }
            td.code { (escape_control(&text)) }
            @if let Some(class) = line.main_class {
                td.note { (class.label()) }
            } @else {
                td {}
            }
        }
    }
}
