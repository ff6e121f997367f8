//! The plots of a recording's counters and sensors.
//!
//! Times are nanoseconds from the start of the recording.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::{Kind, Profile};
use gpmu_session::series::{self, Quantity, Resolution};

use super::colour::Colour;
use super::curve::Curve;
use super::recording::{MAX_ROWS, gpu_name};

/// The plot of a counter, a sensor or a metric, of a whole GPU or of the host.
pub(crate) struct SeriesPlot {
    pub(crate) group: String,
    pub(crate) name: String,
    pub(crate) colour: Colour,
    pub(crate) curve: Curve,
}

/// The plots for some time of a recording. Those of a short recording are for all of it.
pub(crate) struct SeriesPlots {
    pub(crate) resolution: Resolution,
    pub(crate) plots: Vec<SeriesPlot>,
    /// The rate of each series that counts in one unit of a GPU, by its index among the profile's
    /// series. The heat map is drawn from these.
    pub(crate) unit_rates: BTreeMap<usize, Curve>,
}

impl SeriesPlots {
    /// Reads and indexes the samples for a picture of `times`.
    pub(crate) fn new(profile: &Profile, origin_ns: u64, times: &Range<u64>) -> Self {
        let resolution = Resolution::for_picture(profile, origin_ns, times);
        let reader = profile.series_reader(resolution.query, |_| true);
        let mut unit_rates = BTreeMap::new();
        for (index, unit) in profile.series.iter().enumerate() {
            if series::has_levels(unit) && !unit.key.place.is_empty() {
                let samples = reader.samples(index);
                let rates = series::levels(unit.key.kind, &samples, origin_ns);
                unit_rates.insert(index, Curve::new(rates));
            }
        }
        let mut plots = Vec::new();
        for quantity in series::quantities(profile).iter().take(MAX_ROWS) {
            let curve = Curve::new(quantity.levels(&reader, origin_ns));
            plots.push(plot(profile, quantity, curve));
        }
        Self {
            resolution,
            plots,
            unit_rates,
        }
    }
}

fn plot(profile: &Profile, quantity: &Quantity<'_>, curve: Curve) -> SeriesPlot {
    let heading = match quantity.kind {
        Kind::Counter => "Counters per second",
        Kind::Sensor => "Sensors",
        Kind::Host => "Host",
        Kind::Derived => "Metrics",
    };
    let group = match quantity.gpu {
        Some(gpu) => format!("{heading} of {}", gpu_name(profile, gpu)),
        None => heading.into(),
    };
    let colour = match quantity.kind {
        Kind::Counter => Colour::COUNTER,
        Kind::Sensor | Kind::Host | Kind::Derived => Colour::READING,
    };
    SeriesPlot {
        group,
        name: quantity.name.into(),
        colour,
        curve,
    }
}
