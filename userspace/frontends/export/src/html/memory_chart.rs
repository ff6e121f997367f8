//! The memory chart: a box for each level, from the CU on the left to the memory on the right.

use gpmu_analysis::panels::KernelPanels;
use gpmu_metrics::panel::Stage;
use gpmu_session::memory_chart::{self, ChartLevel, with_unit};
use gpmu_session::table::{Unit, show};
use maud::{Markup, html};

use super::table::bar;

/// Returns the chart of the levels that have figures.
pub(super) fn memory_chart(kernel: &KernelPanels) -> Markup {
    html! {
        div.chart {
            @for (position, column) in memory_chart::columns(kernel).iter().enumerate() {
                @if position > 0 { div.arrow { "⇄" } }
                @let stage = column.stage;
                div.stage.inside[stage == Stage::InsideCu].link[stage == Stage::ToL2] {
                    @for level in &column.levels {
                        (level_box(level))
                    }
                }
            }
        }
    }
}

fn level_box(level: &ChartLevel<'_>) -> Markup {
    html! {
        div.level {
            b { (level.name) }
            @if let Some(percent) = level.load_percent {
                " " span.note { (show(&percent.into(), Unit::Percent)) "% of peak" }
                (bar(percent / 100.0))
            }
            @for figure in &level.figures {
                div.figure title=(figure.metric) {
                    span.note { (figure.label) }
                    span { (with_unit(figure)) }
                }
            }
        }
    }
}
