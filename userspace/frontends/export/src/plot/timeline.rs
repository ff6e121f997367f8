//! Kernels and sensors over time: a strip of kernels for each GPU, and a curve for each sensor.

use gpmu_analysis::report::Report;
use gpmu_code::name::short;
use gpmu_profile::{Kind, Profile, Series};
use gpmu_session::activity::{BinActivity, TimeBins};
use gpmu_text::{duration, scaled};
use maud::Markup;

use super::shapes::{
    Anchor, Bar, COLOURS, LEFT, Point, bar, curve, grid_line, label, picture, text,
};

/// The number of bins of time. Each is one unit wide in the picture.
const BINS: usize = 800;
const MAX_STRIPS: usize = 8;
const MAX_CURVES: usize = 24;
/// These sensors are drawn, and so is every metric that was recorded.
const DRAWN_SENSORS: [&str; 6] = [
    "gpu_busy_percent",
    "power_w",
    "clock_gfx_mhz",
    "temperature_junction_c",
    "vram_used_bytes",
    "cpu_busy_percent",
];

/// The height of a strip and of its tallest bar, and the distances from its top to the foot of its
/// bars and to the baseline of its label.
const STRIP_HEIGHT: f64 = 42.0;
const TALLEST_BAR: f64 = 32.0;
const STRIP_FOOT: f64 = 36.0;
const STRIP_BASELINE: f64 = 24.0;

/// The height of a curve's row and of its highest point, and the distances from the row's top to
/// its zero line and to the baselines of its two labels.
const CURVE_HEIGHT: f64 = 50.0;
const HIGHEST_POINT: f64 = 38.0;
const CURVE_ZERO: f64 = 44.0;
const NAME_BASELINE: f64 = 22.0;
const RANGE_BASELINE: f64 = 38.0;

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

/// Returns the picture, unless the profile has no timeline or nothing to draw on it.
pub(crate) fn timeline(profile: &Profile, report: &Report) -> Option<Markup> {
    let bins = TimeBins::of(profile, BINS)?;
    let coloured = report.kernels.iter().take(COLOURS);
    let kernels: Vec<&str> = coloured.map(|kernel| kernel.times.name.as_str()).collect();

    let mut parts = Vec::new();
    let mut top = 0.0;
    for (gpu, activity) in bins.kernels(profile, &kernels).iter().take(MAX_STRIPS) {
        let name = format!("kernels of {}", profile.gpus[usize::from(*gpu)].name);
        parts.push(label(top + STRIP_BASELINE, &name));
        draw_strip(activity, &kernels, top, &mut parts);
        top += STRIP_HEIGHT;
    }
    let drawn = profile.series.iter().filter(|series| is_drawn(series));
    for series in drawn.take(MAX_CURVES) {
        draw_curve(series, &bins, top, &mut parts);
        top += CURVE_HEIGHT;
    }
    if parts.is_empty() {
        return None;
    }
    draw_axis(&bins, top, &mut parts);
    let description = "Kernels and sensors over time";
    Some(picture(top + AXIS_HEIGHT, description, &parts))
}

fn is_drawn(series: &Series) -> bool {
    series.key.kind == Kind::Derived || DRAWN_SENSORS.contains(&series.key.name.as_str())
}

/// Neighbouring bins that look the same are drawn as one bar, which keeps the page small.
fn draw_strip(activity: &[BinActivity], kernels: &[&str], top: f64, parts: &mut Vec<Markup>) {
    let mut looks = Vec::new();
    for bin in activity {
        looks.push(Look {
            rank: bin.main_kernel(),
            height: (bin.busy_fraction() * TALLEST_BAR).ceil(),
        });
    }
    let mut x = LEFT;
    for alike in looks.chunk_by(Look::eq) {
        let Look { rank, height } = alike[0];
        let width = alike.len() as f64;
        if height >= 1.0 {
            let name = kernels.get(rank).map(|name| short(name));
            parts.push(bar(&Bar {
                x,
                y: top + STRIP_FOOT - height,
                width,
                height,
                rank: if name.is_some() { rank } else { COLOURS },
                tip: name.as_deref().unwrap_or("other kernels"),
            }));
        }
        x += width;
    }
}

fn draw_curve(series: &Series, bins: &TimeBins, top: f64, parts: &mut Vec<Markup>) {
    let peaks = bins.peaks(series);
    let highest = peaks.values().copied().fold(f64::MIN_POSITIVE, f64::max);
    let zero = top + CURVE_ZERO;
    let mut points = Vec::new();
    for (bin, peak) in peaks {
        points.push(Point {
            x: LEFT + bin as f64,
            y: zero - HIGHEST_POINT * (peak / highest).max(0.0),
        });
    }
    let range = format!("0 to {}", scaled(highest));
    let left = Point { x: LEFT, y: zero };
    let right = Point {
        x: LEFT + BINS as f64,
        y: zero,
    };
    parts.push(label(top + NAME_BASELINE, &series.key.name));
    parts.push(label(top + RANGE_BASELINE, &range));
    parts.push(grid_line(left, right));
    parts.push(curve(&points));
}

fn draw_axis(bins: &TimeBins, top: f64, parts: &mut Vec<Markup>) {
    let intervals = TICKS.len() - 1;
    for (tick, anchor) in TICKS.into_iter().enumerate() {
        let x = LEFT + (BINS * tick / intervals) as f64;
        let time_ns = bins.duration_ns() / intervals as u64 * tick as u64;
        parts.push(text(x, top + AXIS_BASELINE, anchor, &duration(time_ns)));
    }
}
