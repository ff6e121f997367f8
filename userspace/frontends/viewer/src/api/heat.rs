//! The route `heat`: the rate of one counter of a recording in each unit of the GPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::{Profile, SeriesKey};
use gpmu_session::series::Quantity;
use pmu_core::topology::Level;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::recording::patience;
use super::request::TimeRange;
use crate::draw::curve::Curve;
use crate::error::Result;
use crate::recording::samples::Samples;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct HeatMapRequest {
    #[serde(flatten)]
    range: TimeRange,
    /// The counter's name. The default is the counter that was recorded in the smallest units.
    #[serde(alias = "text")]
    counter: String,
    /// Only the GPU with this index. The default is all of them.
    gpu: Option<u16>,
    /// Whether a draft will do, if the samples for this range have not been read yet.
    draft: bool,
}

/// The heat map of one counter, and the choices beside it.
#[derive(Serialize, TS)]
pub(super) struct HeatMap {
    /// The names of the counters that were recorded for each unit.
    choices: BTreeSet<String>,
    /// The name of the counter that is shown.
    chosen: Option<String>,
    /// A row for each shader engine.
    rows: Vec<HeatRow>,
    /// The names of all recorded counters and sensors that the timeline can plot.
    plots: BTreeSet<String>,
    /// The GPUs whose rates are from coarser samples than the range needs.
    drafts: Vec<Option<u16>>,
}

/// The units of one shader engine.
#[derive(Serialize, TS)]
struct HeatRow {
    label: String,
    cells: Vec<HeatCell>,
}

/// One unit, such as a WGP.
#[derive(Serialize, TS)]
struct HeatCell {
    /// The unit's coordinates, as text.
    place: String,
    /// The counter's mean rate per second over the range, or null if it was not counted then.
    value: Option<f32>,
}

/// The series of one counter in one unit.
struct UnitRate<'a> {
    key: &'a SeriesKey,
    rate: &'a Curve,
}

/// The shader engine that a unit is in, which is the unit's row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Engine<'a> {
    gpu: Option<u16>,
    /// The unit's outer coordinates: its die and its engine, as far as it has them.
    place: &'a [(Level, u8)],
}

/// What a heat map has more than one of.
#[derive(Clone, Copy)]
struct Several {
    gpus: bool,
    dies: bool,
}

impl<'a> Engine<'a> {
    fn of(key: &'a SeriesKey) -> Self {
        let is_outer = |(level, _): &&(Level, u8)| matches!(level, Level::Xcc | Level::Se);
        let depth = key.place.iter().take_while(is_outer).count();
        Self {
            gpu: key.gpu,
            place: &key.place[..depth],
        }
    }

    fn is_beyond_first_die(&self) -> bool {
        matches!(self.place.first(), Some((Level::Xcc, 1..)))
    }

    /// Returns a label such as `XCC 1 SE 2`. The GPU and the die are named only if the map has
    /// `several`.
    fn label(&self, profile: &Profile, several: Several) -> String {
        let mut words = Vec::new();
        match self.gpu {
            Some(gpu) if several.gpus => words.push(profile.gpus[usize::from(gpu)].name.clone()),
            _ => {}
        }
        for &(level, index) in self.place {
            if level != Level::Xcc || several.dies {
                words.push(format!("{} {index}", level.name().to_uppercase()));
            }
        }
        words.join(" ")
    }
}

pub(super) fn heat_map(context: &Context<'_>, request: HeatMapRequest) -> Result<HeatMap> {
    let profile = context.capture.session.profile();
    let recording = context.capture.recording();
    // The mean over the range is the value of a plot that is one pixel wide.
    let window = request.range.window(recording.items.origin_ns, 1);
    let mut read = Vec::new();
    let mut drafts = Vec::new();
    for device in recording.devices() {
        if device.gpu.is_some() && (request.gpu.is_none() || request.gpu == device.gpu) {
            let samples = device
                .store
                .get(profile, &window.range, patience(request.draft));
            if samples.is_draft_for(&window.range) {
                drafts.push(device.gpu);
            }
            read.push((&device.store.quantities, samples));
        }
    }
    let mut units = Vec::new();
    for (quantities, samples) in &read {
        units.extend(unit_rates(profile, quantities, samples));
    }
    let names: BTreeSet<&String> = units.iter().map(|unit| &unit.key.name).collect();
    let requested = names.get(&request.counter).copied();
    let chosen = requested.or_else(|| finest_counter(&units));

    let mut engines = BTreeMap::<Engine<'_>, Vec<HeatCell>>::new();
    for unit in units.iter().filter(|unit| Some(&unit.key.name) == chosen) {
        let cell = HeatCell {
            place: unit.key.place_text(),
            value: unit.rate.pixels(&window)[0],
        };
        engines.entry(Engine::of(unit.key)).or_default().push(cell);
    }
    let several = Several {
        gpus: request.gpu.is_none() && profile.gpus.len() > 1,
        dies: engines.keys().any(Engine::is_beyond_first_die),
    };
    let rows = engines.into_iter().map(|(engine, cells)| HeatRow {
        label: engine.label(profile, several),
        cells,
    });
    let plots = recording.devices().iter().flat_map(|device| &device.plots);
    let recorded = plots.filter(|plot| plot.is_recorded());
    Ok(HeatMap {
        choices: names.into_iter().cloned().collect(),
        chosen: chosen.cloned(),
        rows: rows.collect(),
        plots: recorded.map(|plot| plot.name.clone()).collect(),
        drafts,
    })
}

/// Returns the rate in each unit of the counters of one GPU, each from the first pass that has it.
fn unit_rates<'a>(
    profile: &'a Profile,
    quantities: &[Quantity],
    samples: &'a Samples,
) -> Vec<UnitRate<'a>> {
    let mut units = Vec::new();
    let mut seen = BTreeSet::new();
    for (quantity, curves) in quantities.iter().zip(&samples.curves) {
        if !seen.insert(&quantity.name) {
            continue;
        }
        let keys = quantity.series.iter().map(|&at| &profile.series[at].key);
        let of_units = keys.filter(|key| !key.place.is_empty());
        for (key, rate) in of_units.zip(&curves.units) {
            units.push(UnitRate { key, rate });
        }
    }
    units
}

/// Returns the name of the first counter among those whose units have the most coordinates.
fn finest_counter<'a>(units: &[UnitRate<'a>]) -> Option<&'a String> {
    let finest = units
        .iter()
        .min_by_key(|unit| Reverse(unit.key.place.len()))?;
    Some(&finest.key.name)
}
