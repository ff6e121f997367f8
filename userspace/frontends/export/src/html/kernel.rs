//! The card of a kernel that has counters: its speed of light, its roofline and its memory chart.

use gpmu_analysis::panels::KernelPanels;
use gpmu_analysis::report::DetailedReport;
use gpmu_metrics::panel::Panel;
use gpmu_session::panels::{panel_notes, panel_tables};
use gpmu_session::report::KernelLabels;
use gpmu_text::escape_control;
use maud::{Markup, html};

use super::memory_chart::memory_chart;
use super::table::{notes, table};
use crate::plot;

/// The panels that are folded away below the pictures.
const FURTHER_PANELS: [Panel; 5] = [
    Panel::InstructionMix,
    Panel::Operations,
    Panel::Coalescing,
    Panel::Launch,
    Panel::L2Channels,
];

/// Returns a card for each kernel. The figures of its first GPU are open, and those of each other
/// GPU are folded under that GPU's name.
pub(super) fn cards(detailed: &DetailedReport, labels: &KernelLabels) -> Markup {
    let is_same_card = |a: &KernelPanels, b: &KernelPanels| {
        a.name == b.name || (a.name == a.gpu && b.name == b.gpu)
    };
    html! {
        @for of_kernel in detailed.panels.chunk_by(is_same_card) {
            @let first = &of_kernel[0];
            @if of_kernel.iter().any(|kernel| !kernel.values.is_empty()) {
                section.card {
                    @if first.name == first.gpu {
                        h2 { "All work of each GPU" }
                    } @else {
                        h2 { code title=(first.name) { (labels.get(&first.name)) } }
                    }
                    @if let [only] = of_kernel {
                        p.note { "On " (escape_control(&only.gpu)) "." }
                        (panels(only))
                    } @else {
                        @for (position, kernel) in of_kernel.iter().enumerate() {
                            details open[position == 0] {
                                summary { "On " (escape_control(&kernel.gpu)) }
                                (panels(kernel))
                            }
                        }
                    }
                }
            }
        }
    }
}

fn panels(kernel: &KernelPanels) -> Markup {
    html! {
        div.halves {
            div { (panel(kernel, Panel::SpeedOfLight)) }
            div {
                h3 { (Panel::Roofline.title()) }
                @if let Some(roofline) = &kernel.roofline {
                    (plot::roofline(roofline))
                }
                @for part in panel_tables(kernel, Panel::Roofline) {
                    (notes(&part.notes))
                }
            }
        }
        h3 { (Panel::MemoryChart.title()) }
        (memory_chart(kernel))
        (notes(&panel_notes(kernel, Panel::MemoryChart)))
        details {
            summary { "Instruction mix, operations, coalescing, launch and L2 channels" }
            div.halves {
                @for further in FURTHER_PANELS {
                    div { (panel(kernel, further)) }
                }
            }
        }
    }
}

fn panel(kernel: &KernelPanels, panel: Panel) -> Markup {
    html! {
        @for part in panel_tables(kernel, panel).iter().take(1) {
            h3 { (part.title) }
            (table(part))
        }
        @if let (Panel::L2Channels, Some(channels)) = (panel, &kernel.channels) {
            (plot::channels(channels))
        }
    }
}
