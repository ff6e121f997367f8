//! Kernels under their rooflines, on logarithmic axes.

use gpmu_analysis::report::{Report, Roofline};
use gpmu_code::name::short;
use gpmu_text::{decimal, scaled};
use maud::Markup;

use super::shapes::{
    Anchor, Bar, LEFT, Point, WIDTH, bar, curve, grid_line, label, picture, rank_of, text,
};

const HEIGHT: f64 = 352.0;
/// The other three edges of the plot.
const TOP: f64 = 10.0;
const BOTTOM: f64 = 310.0;
const RIGHT: f64 = WIDTH - 40.0;
/// The distance between two lines of text.
const LINE_HEIGHT: f64 = 18.0;
/// Text is centred on a height if its baseline is this far below it.
const CENTRED: f64 = 4.0;
/// The title of the y axis ends this far to the left of the plot, clear of the numbers.
const Y_TITLE_GAP: f64 = 60.0;
/// The side of the square that marks a kernel, and the space around texts inside the plot.
const MARK: f64 = 10.0;
const TEXT_GAP: f64 = 5.0;
/// An axis reaches at least this many decades past its values, and never past 10 to this power.
const MARGIN_DECADES: f64 = 0.3;
const LARGEST_POWER: f64 = 9.0;
const GFLOP_PER_TFLOP: f64 = 1e3;

/// The point at which the memory roof meets the compute roof.
struct Ridge {
    flop_per_byte: f64,
    tflop_per_s: f64,
}

impl Ridge {
    fn of(kernel: &Roofline) -> Option<Self> {
        let tflop_per_s = kernel.peak_tflop_per_s?;
        Some(Self {
            flop_per_byte: GFLOP_PER_TFLOP * tflop_per_s / kernel.peak_gb_per_s?,
            tflop_per_s,
        })
    }
}

/// An axis from one power of ten to another.
struct LogAxis {
    first_power: i32,
    last_power: i32,
    /// The coordinates of those two powers in the picture.
    start: f64,
    end: f64,
}

impl LogAxis {
    fn covering(values: &[f64], start: f64, end: f64) -> Self {
        let mut least = LARGEST_POWER;
        let mut most = -LARGEST_POWER;
        for value in values {
            let power = value.log10().clamp(-LARGEST_POWER, LARGEST_POWER);
            least = least.min(power);
            most = most.max(power);
        }
        Self {
            first_power: (least - MARGIN_DECADES).floor() as i32,
            last_power: (most + MARGIN_DECADES).ceil() as i32,
            start,
            end,
        }
    }

    fn least(&self) -> f64 {
        10f64.powi(self.first_power)
    }

    fn place(&self, value: f64) -> f64 {
        let decades = f64::from(self.last_power - self.first_power);
        let fraction = (value.log10() - f64::from(self.first_power)) / decades;
        self.start + fraction * (self.end - self.start)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.first_power..=self.last_power).map(|power| 10f64.powi(power))
    }
}

struct Axes {
    intensity: LogAxis,
    rate: LogAxis,
}

impl Axes {
    fn covering(kernels: &[Roofline]) -> Self {
        let mut intensities = Vec::new();
        let mut rates = Vec::new();
        for kernel in kernels {
            intensities.push(kernel.flop_per_byte);
            rates.push(kernel.tflop_per_s);
            if let Some(ridge) = Ridge::of(kernel) {
                intensities.push(ridge.flop_per_byte);
                rates.push(ridge.tflop_per_s);
            }
        }
        Self {
            intensity: LogAxis::covering(&intensities, LEFT, RIGHT),
            rate: LogAxis::covering(&rates, BOTTOM, TOP),
        }
    }

    fn point(&self, flop_per_byte: f64, tflop_per_s: f64) -> Point {
        Point {
            x: self.intensity.place(flop_per_byte),
            y: self.rate.place(tflop_per_s),
        }
    }

    fn draw_grid(&self, parts: &mut Vec<Markup>) {
        let numbers = BOTTOM + LINE_HEIGHT;
        let titles = numbers + LINE_HEIGHT;
        parts.push(text(RIGHT, titles, Anchor::End, "FLOP per byte"));
        parts.push(text(
            LEFT - Y_TITLE_GAP,
            LINE_HEIGHT,
            Anchor::End,
            "TFLOP/s",
        ));
        for tick in self.intensity.ticks() {
            let x = self.intensity.place(tick);
            parts.push(grid_line(Point { x, y: TOP }, Point { x, y: BOTTOM }));
            parts.push(text(x, numbers, Anchor::Middle, &tick_text(tick)));
        }
        for tick in self.rate.ticks() {
            let y = self.rate.place(tick);
            parts.push(grid_line(Point { x: LEFT, y }, Point { x: RIGHT, y }));
            parts.push(label(y + CENTRED, &tick_text(tick)));
        }
    }

    /// Draws the slope of the memory roof from where it enters the plot, and then the compute roof.
    fn draw_roof(&self, ridge: &Ridge, precision: &str, parts: &mut Vec<Markup>) {
        let slope = ridge.tflop_per_s / ridge.flop_per_byte;
        let entry = self.intensity.least().max(self.rate.least() / slope);
        let knee = self.point(ridge.flop_per_byte, ridge.tflop_per_s);
        let end = Point { x: RIGHT, ..knee };
        parts.push(curve(&[self.point(entry, entry * slope), knee, end]));
        parts.push(text(
            end.x - TEXT_GAP,
            end.y - TEXT_GAP,
            Anchor::End,
            precision,
        ));
    }
}

fn tick_text(value: f64) -> String {
    if value < 1.0 {
        decimal(value)
    } else {
        scaled(value)
    }
}

pub(crate) fn roofline(report: &Report) -> Markup {
    let axes = Axes::covering(&report.roofline);
    let mut parts = Vec::new();
    axes.draw_grid(&mut parts);
    for kernel in &report.roofline {
        if let Some(ridge) = Ridge::of(kernel) {
            axes.draw_roof(&ridge, kernel.precision, &mut parts);
        }
        let centre = axes.point(kernel.flop_per_byte, kernel.tflop_per_s);
        parts.push(bar(&Bar {
            x: centre.x - MARK / 2.0,
            y: centre.y - MARK / 2.0,
            width: MARK,
            height: MARK,
            rank: rank_of(&kernel.name, report),
            tip: &kernel.name,
        }));
        let name_x = centre.x + MARK / 2.0 + TEXT_GAP;
        let name = short(&kernel.name);
        parts.push(text(name_x, centre.y + CENTRED, Anchor::Start, &name));
    }
    picture(HEIGHT, "Roofline", &parts)
}
