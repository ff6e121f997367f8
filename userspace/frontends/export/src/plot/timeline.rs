//! Kernels and sensors over time: a strip of kernels for each GPU, and for each sensor and metric a
//! curve for each GPU, all to one scale.

use std::collections::BTreeMap;

use gpmu_analysis::report::DetailedReport;
use gpmu_profile::sampled::PollQuery;
use gpmu_profile::{Kind, Profile, Series, SeriesKey};
use gpmu_session::activity::{BinActivity, TimeBins};
use gpmu_session::report::KernelLabels;
use gpmu_text::{duration, scaled};
use maud::Markup;

use super::shapes::{
    Anchor, Bar, COLOURS, LEFT, Point, bar, curve, grid_line, kernel_labels, label, picture, text,
};

/// The number of bins of time. Each is one unit wide in the picture.
const BINS: usize = 750;
/// These sensors are drawn, and so is every metric that was recorded.
const DRAWN_SENSORS: [&str; 6] = [
    "gpu_busy_percent",
    "power_w",
    "clock_gfx_mhz",
    "temperature_junction_c",
    "vram_used_bytes",
    "cpu_busy_percent",
];

/// The height of the line that names a group of rows, and its baseline.
const TITLE_HEIGHT: f64 = 24.0;
const TITLE_BASELINE: f64 = 18.0;
/// The height of a row, and the space that its bars and its curve leave free above and below.
const ROW_HEIGHT: f64 = 26.0;
const ROW_MARGIN: f64 = 2.0;
const ROW_BASELINE: f64 = 17.0;
const TALLEST: f64 = ROW_HEIGHT - 2.0 * ROW_MARGIN;

/// The height of the time axis, the baseline of its texts, and how each text is anchored.
const AXIS_HEIGHT: f64 = 20.0;
const AXIS_BASELINE: f64 = 14.0;
const TICKS: [Anchor; 5] = [
    Anchor::Start,
    Anchor::Middle,
    Anchor::Middle,
    Anchor::Middle,
    Anchor::End,
];

/// How a bin is drawn: in the colour of its main kernel, and as tall as it is busy.
#[derive(Clone, Copy, PartialEq)]
struct Look {
    rank: usize,
    height: f64,
}

/// The pictures of a profile's time.
pub(crate) struct Timeline {
    pub(crate) kernels_and_sensors: Option<Markup>,
    pub(crate) metrics: Option<Markup>,
}

/// Returns the pictures, unless the profile has no timeline or nothing to draw on it.
pub(crate) fn timeline(profile: &Profile, detailed: &DetailedReport) -> Option<Timeline> {
    let bins = TimeBins::of(profile, BINS)?;
    let mut main = Canvas::new(profile, &bins);
    // One dispatch would fill the strip from end to end.
    if profile.dispatches.len() > 1 {
        let coloured = detailed.report.kernels.iter().take(COLOURS);
        let kernels: Vec<&str> = coloured.map(|kernel| kernel.times.name.as_str()).collect();
        main.draw_kernels(&kernels, &kernel_labels(detailed));
    }
    main.draw_series(|key| DRAWN_SENSORS.contains(&key.name.as_str()));
    let mut metrics = Canvas::new(profile, &bins);
    metrics.draw_series(|key| key.kind == Kind::Derived);

    let timeline = Timeline {
        kernels_and_sensors: main.finish("Kernels and sensors over time"),
        metrics: metrics.finish("Metrics over time"),
    };
    (timeline.kernels_and_sensors.is_some() || timeline.metrics.is_some()).then_some(timeline)
}

/// The highest level of a series in each bin that has a sample.
struct SeriesPeaks {
    gpu: Option<u16>,
    peaks: BTreeMap<usize, f64>,
}

/// A picture that grows downwards.
struct Canvas<'a> {
    profile: &'a Profile,
    bins: &'a TimeBins,
    parts: Vec<Markup>,
    /// Where the next row starts.
    top: f64,
}

impl<'a> Canvas<'a> {
    fn new(profile: &'a Profile, bins: &'a TimeBins) -> Self {
        Self {
            profile,
            bins,
            parts: Vec::new(),
            top: 0.0,
        }
    }

    fn draw_title(&mut self, title: &str) {
        let baseline = self.top + TITLE_BASELINE;
        self.parts.push(text(LEFT, baseline, Anchor::Start, title));
        self.top += TITLE_HEIGHT;
    }

    /// Starts the row of a GPU or of the host, and returns the height of its zero line.
    fn start_row(&mut self, gpu: Option<u16>) -> f64 {
        let name = gpu.map_or("host", |gpu| &self.profile.gpus[usize::from(gpu)].name);
        self.parts.push(label(self.top + ROW_BASELINE, name));
        self.top += ROW_HEIGHT;
        let y = self.top - ROW_MARGIN;
        let x = LEFT + BINS as f64;
        self.parts
            .push(grid_line(Point { x: LEFT, y }, Point { x, y }));
        y
    }

    fn draw_kernels(&mut self, kernels: &[&str], labels: &KernelLabels) {
        let strips = self.bins.kernels(self.profile, kernels);
        if strips.is_empty() {
            return;
        }
        let names: Vec<String> = kernels.iter().map(|name| labels.get(name)).collect();
        self.draw_title("kernels, each in its colour above");
        for (gpu, activity) in &strips {
            let zero = self.start_row(Some(*gpu));
            self.draw_strip(activity, &names, zero);
        }
    }

    /// Neighbouring bins that look the same are drawn as one bar, which keeps the page small.
    fn draw_strip(&mut self, activity: &[BinActivity], names: &[String], zero: f64) {
        let mut looks = Vec::new();
        for bin in activity {
            looks.push(Look {
                rank: bin.main_kernel(),
                height: (bin.busy_fraction() * TALLEST).ceil(),
            });
        }
        let mut x = LEFT;
        for alike in looks.chunk_by(Look::eq) {
            let Look { rank, height } = alike[0];
            let width = alike.len() as f64;
            if height >= 1.0 {
                let name = names.get(rank);
                self.parts.push(bar(&Bar {
                    x,
                    y: zero - height,
                    width,
                    height,
                    rank: if name.is_some() { rank } else { COLOURS },
                    tip: name.map_or("other kernels", String::as_str),
                }));
            }
            x += width;
        }
    }

    /// Draws the series that pass a test, those of one name together.
    fn draw_series(&mut self, is_drawn: impl Fn(&SeriesKey) -> bool) {
        let profile = self.profile;
        let reader = profile.series_reader(PollQuery::default(), &is_drawn);
        let mut names: Vec<&str> = Vec::new();
        let mut peaks_of_name: BTreeMap<&str, Vec<SeriesPeaks>> = BTreeMap::new();
        for (index, Series { key, .. }) in profile.series.iter().enumerate() {
            if !is_drawn(key) {
                continue;
            }
            let group = peaks_of_name.entry(&key.name).or_default();
            if group.is_empty() {
                names.push(&key.name);
            }
            group.push(SeriesPeaks {
                gpu: key.gpu,
                peaks: self.bins.peaks(key.kind, &reader.samples(index)),
            });
        }
        for name in names {
            let mut group = peaks_of_name.remove(name).unwrap_or_default();
            group.sort_by_key(|series| series.gpu);
            self.draw_group(name, &group);
        }
    }

    /// Draws a row for each GPU. If a GPU has a series for each of its parts, they share its row.
    fn draw_group(&mut self, name: &str, group: &[SeriesPeaks]) {
        let values = group
            .iter()
            .flat_map(|series| series.peaks.values().copied());
        let highest = values.fold(f64::MIN_POSITIVE, f64::max);
        self.draw_title(&format!("{name}, from 0 to {}", scaled(highest)));
        for of_gpu in group.chunk_by(|a, b| a.gpu == b.gpu) {
            let zero = self.start_row(of_gpu[0].gpu);
            for SeriesPeaks { peaks, .. } in of_gpu {
                let mut points = Vec::new();
                for (&bin, peak) in peaks {
                    points.push(Point {
                        x: LEFT + bin as f64,
                        y: zero - TALLEST * (peak / highest).max(0.0),
                    });
                }
                self.parts.push(curve(&points, 0));
            }
        }
    }

    /// Adds the axis of time, and returns the picture unless it is empty.
    fn finish(mut self, description: &str) -> Option<Markup> {
        if self.parts.is_empty() {
            return None;
        }
        let intervals = TICKS.len() - 1;
        for (tick, anchor) in TICKS.into_iter().enumerate() {
            let x = LEFT + (BINS * tick / intervals) as f64;
            let time = duration(self.bins.duration_ns() / intervals as u64 * tick as u64);
            self.parts
                .push(text(x, self.top + AXIS_BASELINE, anchor, &time));
        }
        Some(picture(self.top + AXIS_HEIGHT, description, &self.parts))
    }
}
