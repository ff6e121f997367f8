//! The route `kernel/counts`: the panels, the metrics and the counters of a kernel or of one call.

use gpmu_analysis::panels::{KernelPanels, LevelRoofline};
use gpmu_metrics::panel::Panel;
use gpmu_session::details::KernelCounts;
use gpmu_session::memory_chart::{self, ChartLevel};
use gpmu_session::panels::{panel_notes, panel_tables};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::kernel::KernelRequest;
use super::table::Table;
use crate::capture::Counted;
use crate::error::Result;

/// The panels that have no picture, and share one tab.
pub(super) const FURTHER_PANELS: [Panel; 5] = [
    Panel::InstructionMix,
    Panel::Operations,
    Panel::Coalescing,
    Panel::Launch,
    Panel::L2Channels,
];

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct CountsRequest {
    #[serde(flatten)]
    kernel: KernelRequest,
    /// The index of one dispatch. Without it, the figures are those of the kernel's mean call.
    call: Option<usize>,
    /// The name of the GPU whose figures are wanted. The default is the kernel's first.
    gpu: String,
}

/// All that was counted of a kernel on one GPU, or of one call.
#[derive(Serialize, TS)]
pub(super) struct Counts {
    /// The name of the GPU that the figures are of.
    gpu: String,
    /// The names of all GPUs that the kernel ran on.
    gpus: Vec<String>,
    speed_of_light: Vec<Table>,
    roofline: Option<Roofline>,
    /// The table of the roofs. Without a roofline, its notes give the reason.
    roofs: Vec<Table>,
    /// The columns of the memory chart, from the CU outwards.
    memory_chart: Vec<Vec<MemoryLevel>>,
    memory_notes: Vec<String>,
    further_panels: Vec<Table>,
    metrics: Table,
    counters: Table,
    engines: Table,
}

/// A kernel's rate, and the roofs above it.
#[derive(Serialize, TS)]
struct Roofline {
    tflop_per_s: f64,
    roofs: Vec<Roof>,
}

/// The roof of one level of memory. That of the ALUs has no intensity and no bandwidth.
#[derive(Serialize, TS)]
struct Roof {
    level: String,
    flop_per_byte: Option<f64>,
    peak_gb_per_s: Option<f64>,
    roof_tflop_per_s: Option<f64>,
}

impl From<&LevelRoofline> for Roofline {
    fn from(roofline: &LevelRoofline) -> Self {
        let roofs = roofline.roofs.iter().map(|roof| Roof {
            level: roof.level.clone(),
            flop_per_byte: roof.flop_per_byte,
            peak_gb_per_s: roof.peak_gb_per_s,
            roof_tflop_per_s: roof.roof_tflop_per_s,
        });
        Self {
            tflop_per_s: roofline.tflop_per_s,
            roofs: roofs.collect(),
        }
    }
}

/// One box of the memory chart.
#[derive(Serialize, TS)]
struct MemoryLevel {
    name: String,
    /// The level's most loaded bandwidth, as a percentage of its peak.
    load_percent: Option<f64>,
    figures: Vec<MemoryFigure>,
}

#[derive(Serialize, TS)]
struct MemoryFigure {
    label: &'static str,
    metric: &'static str,
    /// The value, with its unit.
    text: String,
}

impl From<ChartLevel<'_>> for MemoryLevel {
    fn from(level: ChartLevel<'_>) -> Self {
        let figures = level.figures.iter().map(|figure| MemoryFigure {
            label: figure.label,
            metric: figure.metric,
            text: memory_chart::with_unit(figure),
        });
        Self {
            name: level.name.into(),
            load_percent: level.load_percent,
            figures: figures.collect(),
        }
    }
}

/// Answers with `None` if the chosen part has no such kernel or call.
pub(super) fn counts(context: &Context<'_>, request: CountsRequest) -> Result<Option<Counts>> {
    let counted = match request.call {
        Some(index) => Counted::Call(index),
        None => Counted::Kernel(request.kernel.name, request.kernel.part.subset()),
    };
    let on_each_gpu = context.capture.counts(&counted);
    let is_wanted = |counts: &&KernelCounts| counts.panels.gpu == request.gpu;
    let Some(counts) = on_each_gpu.iter().find(is_wanted).or(on_each_gpu.first()) else {
        return Ok(None);
    };
    let panels = &counts.panels;
    let chart = memory_chart::columns(panels).into_iter();
    let gpus = on_each_gpu.iter().map(|counts| counts.panels.gpu.clone());
    Ok(Some(Counts {
        gpu: panels.gpu.clone(),
        gpus: gpus.collect(),
        speed_of_light: tables(panels, &[Panel::SpeedOfLight]),
        roofline: panels.roofline.as_ref().map(Roofline::from),
        roofs: tables(panels, &[Panel::Roofline]),
        memory_chart: chart
            .map(|column| column.levels.into_iter().map(MemoryLevel::from).collect())
            .collect(),
        memory_notes: panel_notes(panels, Panel::MemoryChart),
        further_panels: tables(panels, &FURTHER_PANELS),
        metrics: Table::new(&counts.metrics),
        counters: Table::new(&counts.counters),
        engines: Table::new(&counts.engines),
    }))
}

fn tables(kernel: &KernelPanels, panels: &[Panel]) -> Vec<Table> {
    let tables = panels.iter().flat_map(|&panel| panel_tables(kernel, panel));
    tables.map(|table| Table::new(&table)).collect()
}
