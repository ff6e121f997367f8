//! The plots of one GPU, or of the host: its metrics, its sensors and its raw counters.

use std::ops::Range;

use gpmu_profile::Kind;
use gpmu_session::Session;
use gpmu_session::series::{self, MetricOverTime, Quantity};
use serde::Serialize;
use ts_rs::TS;

use super::samples::{SampleStore, Samples};
use crate::draw::colour::Colour;
use crate::draw::row::Row;
use crate::draw::window::Window;

/// A metric has one value for this many pixels. Each value takes an evaluation of its formula.
const PIXELS_PER_METRIC_VALUE: usize = 5;

/// The end of a sensor's name, and the unit that it stands for.
const SENSOR_UNITS: [(&str, &str); 7] = [
    ("_percent", "%"),
    ("_w", "W"),
    ("_mhz", "MHz"),
    ("_c", "°C"),
    ("_mv", "mV"),
    ("_rpm", "rpm"),
    ("_bytes", "bytes"),
];

/// The sensors of a GPU that are plotted unless the user hides them. The rest come on request.
const MAIN_SENSORS: [&str; 5] = [
    "power_w",
    "clock_gfx_mhz",
    "temperature_junction_c",
    "gpu_busy_percent",
    "vram_used_bytes",
];

/// The kinds of plot, from top to bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PlotSection {
    Metrics,
    Sensors,
    Counters,
}

/// What a plot is drawn from.
enum PlotSource {
    Metric(Box<MetricOverTime>),
    /// The quantity at this index.
    Quantity(usize),
}

pub(crate) struct Plot {
    pub(crate) section: PlotSection,
    /// The name of the metric, the sensor or the counter.
    pub(crate) name: String,
    pub(crate) label: String,
    unit: String,
    /// Whether the plot is shown unless the user hides it.
    pub(crate) is_default: bool,
    source: PlotSource,
}

impl Plot {
    fn of_metric(metric: MetricOverTime) -> Self {
        Self {
            section: PlotSection::Metrics,
            name: metric.name.into(),
            label: metric.label.into(),
            unit: metric.unit().into(),
            is_default: true,
            source: PlotSource::Metric(Box::new(metric)),
        }
    }

    /// Raw counters are shown by default only if no metric can be made of them.
    fn of_quantity(index: usize, quantity: &Quantity, has_metrics: bool) -> Self {
        let name = quantity.name.as_str();
        let mut plot = Self {
            section: PlotSection::Sensors,
            name: name.into(),
            label: name.into(),
            unit: String::new(),
            is_default: true,
            source: PlotSource::Quantity(index),
        };
        if quantity.kind == Kind::Counter {
            plot.section = PlotSection::Counters;
            plot.unit = "per s".into();
            plot.is_default = !has_metrics;
            return plot;
        }
        for (suffix, unit) in SENSOR_UNITS {
            if let Some(stem) = name.strip_suffix(suffix) {
                plot.label = stem.into();
                plot.unit = unit.into();
            }
        }
        plot.label = plot.label.replace('_', " ");
        match quantity.kind {
            Kind::Derived => plot.section = PlotSection::Metrics,
            Kind::Sensor => plot.is_default = MAIN_SENSORS.contains(&name),
            Kind::Host | Kind::Counter => {}
        }
        plot
    }

    /// Returns whether the plot shows something that was recorded, and not a formula.
    pub(crate) fn is_recorded(&self) -> bool {
        matches!(self.source, PlotSource::Quantity(_))
    }

    /// Returns the plot's row, without values.
    pub(crate) fn row(&self) -> Row {
        let colour = match self.section {
            PlotSection::Metrics | PlotSection::Counters => Colour::COUNTER,
            PlotSection::Sensors => Colour::READING,
        };
        Row::plot(&self.label, colour, &self.unit)
    }

    /// Gives the plot's row its values. A share is always plotted from 0 to 100%.
    pub(crate) fn draw(&self, mut row: Row, samples: &Samples, window: &Window) -> Row {
        match &self.source {
            PlotSource::Quantity(index) => {
                row = row.with_curve(&samples.curves[*index].whole, window);
            }
            PlotSource::Metric(metric) => {
                let window = window.narrowed_to(window.width / PIXELS_PER_METRIC_VALUE);
                let values = metric_values(metric, samples, &window);
                let largest = values.iter().flatten().copied().fold(0.0, f32::max);
                row.scale = [0.0, round_up(largest.into())];
                row.values = Some(values);
            }
        }
        if self.unit == "%" {
            row.scale = [0.0, 100.0];
        }
        row
    }
}

/// Works out a metric for each pixel, from the mean rates of its counters in that pixel.
fn metric_values(metric: &MetricOverTime, samples: &Samples, window: &Window) -> Vec<Option<f32>> {
    let inputs = metric.inputs.iter();
    let inputs = inputs.map(|input| samples.curves[input.quantity].whole.pixels(window));
    let inputs = Vec::from_iter(inputs);
    let seconds = window.time_per_pixel() / 1e9;

    let mut values = Vec::with_capacity(window.width);
    let mut previous_rates = None;
    let mut value = None;
    for pixel in 0..window.width {
        let rates = inputs.iter().map(|rates| rates[pixel].map(f64::from));
        let rates: Option<Vec<f64>> = rates.collect();
        // The pixels within one poll all have the same rates.
        if rates != previous_rates {
            value = rates
                .as_ref()
                .and_then(|rates| metric.value(rates, seconds));
            previous_rates = rates;
        }
        values.push(value.map(|value| value as f32));
    }
    values
}

/// Returns the next number that is 1, 2 or 5 times a power of ten, so that a scale seldom moves.
fn round_up(largest: f64) -> f64 {
    if largest <= 0.0 {
        return 0.0;
    }
    let power = 10f64.powf(largest.log10().floor());
    let mut candidates = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    candidates
        .find(|&candidate| candidate >= largest)
        .unwrap_or(10.0 * power)
}

/// The plots of one GPU, or of the host, with their samples.
pub(crate) struct DevicePlots {
    /// The index of the GPU, or `None` for the host.
    pub(crate) gpu: Option<u16>,
    /// The plots, by section.
    pub(crate) plots: Vec<Plot>,
    pub(crate) store: SampleStore,
    /// Whether some counters took turns, and so were each counted for only a part of the time.
    pub(crate) is_multiplexed: bool,
}

impl DevicePlots {
    /// Lists the plots, and reads no samples yet. `whole` is the time of the recording.
    pub(crate) fn new(session: &Session, gpu: Option<u16>, whole: Range<u64>) -> Self {
        let quantities = series::quantities(session.profile(), gpu);
        let metrics = series::metrics_over_time(session, &quantities);
        let has_metrics = !metrics.is_empty();
        let mut plots = Vec::from_iter(metrics.into_iter().map(Plot::of_metric));
        for (index, quantity) in quantities.iter().enumerate() {
            plots.push(Plot::of_quantity(index, quantity, has_metrics));
        }
        // A counter that was counted in several passes is plotted from the first of them.
        plots.dedup_by(|later, first| later.is_recorded() && later.name == first.name);
        plots.sort_by_key(|plot| plot.section);

        let counters = quantities.iter();
        let mut counters = counters.filter(|quantity| quantity.kind == Kind::Counter);
        let first_pass = counters.next().map(|counter| counter.pass);
        Self {
            gpu,
            plots,
            is_multiplexed: counters.any(|counter| Some(counter.pass) != first_pass),
            store: SampleStore::new(quantities, whole),
        }
    }
}
