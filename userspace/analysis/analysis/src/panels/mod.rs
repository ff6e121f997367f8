//! The counter panels of one kernel, dispatch or GPU.
//!
//! `gpmu_metrics::panel` says which figures each panel has. This module fills them in, from a tally
//! or from live counts, and works out what a panel lacks.

mod channels;
mod roofline;

use std::collections::BTreeSet;

use gpmu_metrics::missing_counters;
use gpmu_metrics::panel::{Panel, PanelRow};
use gpmu_metrics::{Gpu, Qualified, Quality, Reason};
use serde::Serialize;

pub use self::channels::{Channel, ChannelCounter, Channels};
pub use self::roofline::{LevelRoof, LevelRoofline, PeakSource};
use crate::math::percent;
use crate::tally::Tally;
use crate::values::Evaluator;

/// One figure of a panel: a row of `gpmu panels`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PanelValue {
    /// The name of the panel, such as `sol`.
    pub panel: &'static str,
    /// The part of the GPU, or the subject, that the figure belongs to.
    pub section: String,
    /// What people call the figure.
    pub label: &'static str,
    /// The name under which `-m` gives the figure.
    pub metric: &'static str,
    /// The value for the mean call, in `unit`.
    pub value: Option<f64>,
    /// The unit of the value. A plain count has none.
    pub unit: Option<&'static str>,
    /// Whether the value is a number of things.
    #[serde(skip)]
    pub is_count: bool,
    /// The theoretical peak of a rate, in the same unit.
    pub peak: Option<f64>,
    /// The value as a percentage of its peak. For a percentage, it is the value itself.
    pub peak_percent: Option<f64>,
    /// How far the value can be trusted.
    #[serde(rename = "status", serialize_with = "serialize_quality")]
    pub quality: Quality,
    /// The reason for the status, unless the value is `measured`.
    pub reason: Option<String>,
}

fn serialize_quality<S: serde::Serializer>(quality: &Quality, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(quality.name())
}

impl PanelValue {
    fn new(panel: Panel, row: PanelRow, value: &Qualified, gpu: &Gpu) -> Self {
        let peak = row.peak(gpu);
        let peak_percent = match row.unit() {
            "%" => value.get(),
            _ => value
                .get()
                .zip(peak)
                .and_then(|(rate, peak)| percent(rate, peak)),
        };
        Self {
            panel: panel.name(),
            section: row.section.into(),
            label: row.label,
            metric: row.metric,
            value: value.get(),
            unit: Some(row.unit()).filter(|unit| !unit.is_empty()),
            is_count: row.is_count(),
            peak,
            peak_percent,
            quality: value.quality(),
            reason: value.status().reason_text(),
        }
    }

    /// A figure that is worked out from others, and is no metric itself.
    fn derived(
        panel: Panel,
        section: &str,
        label: &'static str,
        metric: &'static str,
        value: Option<f64>,
        quality: Quality,
    ) -> Self {
        Self {
            panel: panel.name(),
            section: section.into(),
            label,
            metric,
            value,
            unit: None,
            is_count: false,
            peak: None,
            peak_percent: None,
            quality: value.map_or(Quality::Unavailable, |_| quality),
            reason: None,
        }
    }
}

/// What one panel lacks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PanelGap {
    /// The name of the panel.
    pub panel: &'static str,
    /// The counters that the chip has, that the panel needs, and that were not collected.
    pub counters: Vec<String>,
    /// The command that collects all that the panel needs.
    pub command: String,
}

/// The panels of one kernel, dispatch or GPU.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelPanels {
    /// The name of the kernel, or of the GPU if the figures are of all its work.
    pub name: String,
    /// The name of the GPU.
    pub gpu: String,
    /// The id of the dispatch, if the figures are those of one.
    pub dispatch: Option<u32>,
    /// The figures of all panels.
    pub values: Vec<PanelValue>,
    /// The requests of each channel of L2, if they were counted apart.
    pub channels: Option<Channels>,
    /// The roofs, if the kernel does arithmetic and any level's traffic is known.
    pub roofline: Option<LevelRoofline>,
    /// The counters that each panel lacks.
    pub missing: Vec<PanelGap>,
    /// The constants of the GPU without which some rates have no peak.
    pub unknown_constants: Vec<&'static str>,
}

impl KernelPanels {
    /// Fills some panels. `value_of` gives a built-in metric or a counter, unless that was not
    /// counted.
    pub fn new(
        name: &str,
        gpu_name: &str,
        gpu: &Gpu,
        panels: &[Panel],
        value_of: &dyn Fn(&str) -> Option<Qualified>,
    ) -> Self {
        let mut filled = Self {
            name: name.into(),
            gpu: gpu_name.into(),
            dispatch: None,
            values: Vec::new(),
            channels: None,
            roofline: None,
            missing: Vec::new(),
            unknown_constants: Vec::new(),
        };
        for &panel in panels {
            filled.fill(panel, gpu, value_of);
        }
        if panels.contains(&Panel::Roofline) {
            let figures: Vec<&PanelValue> = filled.values_of(Panel::Roofline).collect();
            filled.roofline = LevelRoofline::new(&figures, gpu);
        }
        let has_rate = |value: &PanelValue| value.unit == Some("GB/s") && value.value.is_some();
        if filled.values.iter().any(has_rate) {
            for constant in ["max_engine_clk_fcompute", "peak_memory_gb_per_s"] {
                if gpu.value(constant).is_none_or(|value| value <= 0.0) {
                    filled.unknown_constants.push(constant);
                }
            }
        }
        filled
    }

    /// Fills some panels with the mean call of a tally.
    pub fn of_tally(evaluator: &Evaluator<'_>, tally: &Tally, panels: &[Panel]) -> Self {
        let gpu_name = evaluator.gpu_name(tally);
        let value_of = |metric: &str| evaluator.collected_value(tally, metric);
        let mut filled = Self::new(
            &tally.name,
            gpu_name,
            evaluator.gpu(tally),
            panels,
            &value_of,
        );
        filled.dispatch = tally.dispatch_id;
        // Whoever has polled counters may not have the rocprofv3 that counts for each dispatch.
        if tally.has_polled_counters() {
            for gap in &mut filled.missing {
                gap.command = format!("gpmu record -m default,{} -- PROGRAM", gap.panel);
            }
        }
        if panels.contains(&Panel::L2Channels) {
            filled.channels = Channels::of_tally(evaluator, tally);
        }
        filled
    }

    fn fill(&mut self, panel: Panel, gpu: &Gpu, value_of: &dyn Fn(&str) -> Option<Qualified>) {
        let mut counters = BTreeSet::new();
        for row in panel.rows() {
            match value_of(row.metric) {
                // A ratio of nothing, such as the latency of an LDS that is not used, tells
                // nothing.
                Some(value) if matches!(value.reason(), Some(Reason::DivisionByZero { .. })) => {}
                Some(value) => self.values.push(PanelValue::new(panel, row, &value, gpu)),
                None => counters.extend(missing_counters(row.metric, gpu)),
            }
        }
        if !counters.is_empty() {
            self.missing.push(PanelGap {
                panel: panel.name(),
                counters: counters.into_iter().collect(),
                command: format!("gpmu record --mode counters -m {} -- PROGRAM", panel.name()),
            });
        }
    }

    /// The figures of one panel.
    pub fn values_of(&self, panel: Panel) -> impl Iterator<Item = &PanelValue> {
        let values = self.values.iter();
        values.filter(move |value| value.panel == panel.name())
    }

    /// What one panel lacks, if anything.
    pub fn gap_of(&self, panel: Panel) -> Option<&PanelGap> {
        self.missing.iter().find(|gap| gap.panel == panel.name())
    }

    /// All figures as one list, with those of the channels and the roofs.
    pub fn flattened(&self) -> Vec<PanelValue> {
        let mut values = self.values.clone();
        if let Some(channels) = &self.channels {
            values.extend(channels.values());
        }
        if let Some(roofline) = &self.roofline {
            values.extend(roofline.values());
        }
        values
    }
}
