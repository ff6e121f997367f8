//! The memory chart: a box for each level, from the CU on the left to the memory on the right.

use gpmu_analysis::panels::{KernelPanels, PanelValue};
use gpmu_metrics::panel::{Panel, Stage};
use gpmu_session::table::{Cell, Unit, show};
use maud::{Markup, html};

use super::table::bar;

/// Returns the chart of the levels that have figures.
pub(super) fn memory_chart(kernel: &KernelPanels) -> Markup {
    let figures: Vec<&PanelValue> = kernel.values_of(Panel::MemoryChart).collect();
    let mut stages = Vec::new();
    for &stage in Stage::ALL {
        let of_stage = |figure: &&PanelValue| Stage::of_section(&figure.section) == Some(stage);
        let figures: Vec<&PanelValue> = figures.iter().copied().filter(of_stage).collect();
        if !figures.is_empty() {
            stages.push((stage, figures));
        }
    }
    html! {
        div.chart {
            @for (position, (stage, figures)) in stages.iter().enumerate() {
                @if position > 0 { div.arrow { "⇄" } }
                div.stage.inside[*stage == Stage::InsideCu].link[*stage == Stage::ToL2] {
                    @for section in figures.chunk_by(|a, b| a.section == b.section) {
                        (level(section))
                    }
                }
            }
        }
    }
}

/// The box of one level. Its bar is that of its most loaded bandwidth.
fn level(figures: &[&PanelValue]) -> Markup {
    let loads = figures
        .iter()
        .filter(|figure| figure.peak.is_some())
        .filter_map(|figure| figure.peak_percent);
    html! {
        div.level {
            b { (figures[0].section) }
            @if let Some(percent) = loads.reduce(f64::max) {
                " " span.note { (show(&percent.into(), Unit::Percent)) "% of peak" }
                (bar(percent / 100.0))
            }
            @for figure in figures {
                div.figure title=(figure.metric) {
                    span.note { (figure.label) }
                    span { (with_unit(figure)) }
                }
            }
        }
    }
}

fn with_unit(figure: &PanelValue) -> String {
    let Some(value) = figure.value else {
        return "-".into();
    };
    let cell = Cell::Marked(Box::new(value.into()), figure.quality);
    match figure.unit {
        Some("%") => format!("{}%", show(&cell, Unit::Percent)),
        Some("cycles") => format!("{} cycles", show(&cell, Unit::Cycles)),
        Some(unit) => format!("{} {unit}", show(&cell, Unit::Number)),
        None => show(&cell, Unit::Number),
    }
}
