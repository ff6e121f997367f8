//! The memory chart of a kernel: a box for each level, from the CU to the memory.

use gpmu_analysis::panels::{KernelPanels, PanelValue};
use gpmu_metrics::panel::{Panel, Stage};

use crate::table::{Cell, Unit, show};

/// The levels that stand above each other, at one distance from the CU.
#[derive(Clone, Debug)]
pub struct ChartColumn<'a> {
    /// How far from the CU the levels are.
    pub stage: Stage,
    /// There is at least one level.
    pub levels: Vec<ChartLevel<'a>>,
}

/// One level of memory.
#[derive(Clone, Debug)]
pub struct ChartLevel<'a> {
    /// The name of the level, such as `L2`.
    pub name: &'a str,
    /// The level's most loaded bandwidth, as a percentage of its peak.
    pub load_percent: Option<f64>,
    /// The level's figures.
    pub figures: Vec<&'a PanelValue>,
}

/// Returns the levels that have figures, from the CU outwards.
pub fn columns(kernel: &KernelPanels) -> Vec<ChartColumn<'_>> {
    let mut columns = Vec::new();
    for &stage in Stage::ALL {
        let mut figures = Vec::from_iter(kernel.values_of(Panel::MemoryChart));
        figures.retain(|figure| Stage::of_section(&figure.section) == Some(stage));
        let sections = figures.chunk_by(|a, b| a.section == b.section);
        let mut levels = Vec::from_iter(sections.map(level));
        if stage == Stage::Memory {
            for level in &mut levels {
                level.load_percent = memory_load_percent(kernel).or(level.load_percent);
            }
        }
        if !levels.is_empty() {
            columns.push(ChartColumn { stage, levels });
        }
    }
    columns
}

/// Reads and writes share the memory's bandwidth, so its load is that of both together.
fn memory_load_percent(kernel: &KernelPanels) -> Option<f64> {
    let mut figures = kernel.values_of(Panel::SpeedOfLight);
    let both = figures.find(|figure| figure.metric == "memory_gb_per_s")?;
    both.peak_percent
}

fn level<'a>(figures: &[&'a PanelValue]) -> ChartLevel<'a> {
    let bandwidths = figures.iter().filter(|figure| figure.peak.is_some());
    let loads = bandwidths.filter_map(|figure| figure.peak_percent);
    ChartLevel {
        name: &figures[0].section,
        load_percent: loads.reduce(f64::max),
        figures: figures.to_vec(),
    }
}

/// Writes a figure with its unit, and with the mark of its status.
pub fn with_unit(figure: &PanelValue) -> String {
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
