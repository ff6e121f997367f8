//! The route `heat`: the rate of one counter of a recording in each unit of the GPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::{Profile, SeriesKey};
use pmu_core::topology::Level;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::TimeRange;
use crate::draw::curve::Curve;
use crate::error::Result;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct HeatMapRequest {
    #[serde(flatten)]
    range: TimeRange,
    /// The counter's name. The default is the counter that was recorded in the smallest units.
    #[serde(alias = "text")]
    counter: String,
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
    /// The names of all plots of the recording's timeline.
    plots: BTreeSet<String>,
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

    /// Returns a label such as `XCC 1 SE 2`. The GPU and the die are named only if there are
    /// several.
    fn label(&self, profile: &Profile, has_several_dies: bool) -> String {
        let mut words = Vec::new();
        if let Some(gpu) = self.gpu {
            if profile.gpus.len() > 1 {
                words.push(profile.gpus[usize::from(gpu)].name.clone());
            }
        }
        for &(level, index) in self.place {
            if level != Level::Xcc || has_several_dies {
                words.push(format!("{} {index}", level.name().to_uppercase()));
            }
        }
        words.join(" ")
    }
}

pub(super) fn heat_map(context: &Context<'_>, request: HeatMapRequest) -> Result<HeatMap> {
    let profile = context.capture.session.profile();
    // The mean over the range is the value of a plot that is one pixel wide.
    let window = request.range.window(1);
    let recording = context.capture.series_plots(&window.range);
    let mut units = Vec::new();
    for (&index, rate) in &recording.unit_rates {
        let key = &profile.series[index].key;
        units.push(UnitRate { key, rate });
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
    let has_several_dies = engines.keys().any(Engine::is_beyond_first_die);
    let rows = engines.into_iter().map(|(engine, cells)| HeatRow {
        label: engine.label(profile, has_several_dies),
        cells,
    });
    let plots = recording.plots.iter().map(|plot| plot.name.clone());
    Ok(HeatMap {
        choices: names.into_iter().cloned().collect(),
        chosen: chosen.cloned(),
        rows: rows.collect(),
        plots: plots.collect(),
    })
}

/// Returns the name of the first counter among those whose units have the most coordinates.
fn finest_counter<'a>(units: &[UnitRate<'a>]) -> Option<&'a String> {
    let finest = units
        .iter()
        .min_by_key(|unit| Reverse(unit.key.place.len()))?;
    Some(&finest.key.name)
}
