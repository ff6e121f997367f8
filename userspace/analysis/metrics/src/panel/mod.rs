//! Panels: the groups of metrics that answer one question about a kernel.
//!
//! A panel's name is also a set of `-m`, which counts all that the panel needs. The rows of every
//! panel are in `rows.rs`.

mod rows;

pub use self::rows::Stage;
use crate::gpu::Gpu;
use crate::{builtin, peaks};

/// A group of metrics that are shown together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Panel {
    /// Each unit and each level of memory, against its peak.
    SpeedOfLight,
    /// The requests, bytes, hit rates and latencies of each level of memory.
    MemoryChart,
    /// The instructions of each kind, and how many issue in a cycle.
    InstructionMix,
    /// The rate of each type of arithmetic, against its peak.
    Operations,
    /// How well the vector memory accesses of a wave combine.
    Coalescing,
    /// How many waves ran, and what kept more from being launched.
    Launch,
    /// How the requests to L2 are spread over its channels.
    L2Channels,
    /// The kernel under a roof for each level of memory.
    Roofline,
}

/// One row of a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PanelRow {
    /// The part of the GPU, or the subject, that the row belongs to.
    pub section: &'static str,
    /// What people call the figure.
    pub label: &'static str,
    /// The built-in metric or the counter that gives it.
    pub metric: &'static str,
}

impl PanelRow {
    /// The unit of the figure. It is empty for a count.
    pub fn unit(&self) -> &'static str {
        builtin::find(self.metric).map_or("", |metric| metric.unit)
    }

    /// Whether the figure is a number of things, and not a ratio or a quantity with a unit.
    pub fn is_count(&self) -> bool {
        self.unit().is_empty() && self.metric != "ipc" && !self.metric.contains("_per_")
    }

    /// The most that the figure can be on `gpu`, if it is a rate.
    pub fn peak(&self, gpu: &Gpu) -> Option<f64> {
        peaks::theoretical(self.metric, gpu)
    }
}

impl Panel {
    /// Every panel, in the order in which they are shown.
    pub const ALL: &'static [Self] = &[
        Self::SpeedOfLight,
        Self::MemoryChart,
        Self::InstructionMix,
        Self::Operations,
        Self::Coalescing,
        Self::Launch,
        Self::L2Channels,
        Self::Roofline,
    ];

    /// The name that `--panel` and `-m` take.
    pub fn name(self) -> &'static str {
        match self {
            Self::SpeedOfLight => "sol",
            Self::MemoryChart => "memory_chart",
            Self::InstructionMix => "instruction_mix",
            Self::Operations => "operations",
            Self::Coalescing => "coalescing",
            Self::Launch => "launch",
            Self::L2Channels => "l2_channels",
            Self::Roofline => "roofline",
        }
    }

    /// The heading for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::SpeedOfLight => "Speed of light",
            Self::MemoryChart => "Memory chart",
            Self::InstructionMix => "Instruction mix",
            Self::Operations => "Operations by type",
            Self::Coalescing => "Coalescing",
            Self::Launch => "Launch limiters",
            Self::L2Channels => "L2 channels",
            Self::Roofline => "Roofline",
        }
    }

    /// The panel with this name, in either letter case.
    pub fn find(name: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|panel| panel.name().eq_ignore_ascii_case(name))
    }

    /// The rows of the panel on any chip. A chip has only some of them.
    pub fn rows(self) -> Vec<PanelRow> {
        let chart = Vec::from_iter(rows::MEMORY_CHART.iter().map(|&(_, section)| section));
        let sections = match self {
            Self::SpeedOfLight => rows::SPEED_OF_LIGHT,
            Self::MemoryChart => &chart,
            Self::InstructionMix => rows::INSTRUCTION_MIX,
            Self::Operations => rows::OPERATIONS,
            Self::Coalescing => rows::COALESCING,
            Self::Launch => rows::LAUNCH,
            Self::L2Channels => rows::L2_CHANNELS,
            Self::Roofline => rows::ROOFLINE,
        };
        let mut rows = Vec::new();
        for section in sections {
            for &(label, metric) in section.rows {
                rows.push(PanelRow {
                    section: section.name,
                    label,
                    metric,
                });
            }
        }
        rows
    }

    /// The metrics that the panel's name stands for in `-m`.
    pub fn metrics(self) -> Vec<&'static str> {
        let extras: &[&str] = match self {
            Self::SpeedOfLight => &rows::SHARES_OF_PEAKS,
            Self::Roofline => &builtin::ROOFLINE,
            _ => &[],
        };
        let mut metrics = extras.to_vec();
        for row in self.rows() {
            if !metrics.contains(&row.metric) {
                metrics.push(row.metric);
            }
        }
        metrics
    }
}

impl Stage {
    /// Every stage, from the CU outwards.
    pub const ALL: &'static [Self] = &[Self::InsideCu, Self::ToL2, Self::L2, Self::Memory];

    /// The stage of a section of the memory chart.
    pub fn of_section(section: &str) -> Option<Self> {
        let mut stages = rows::MEMORY_CHART.iter();
        let (stage, _) = stages.find(|(_, known)| known.name == section)?;
        Some(*stage)
    }
}
