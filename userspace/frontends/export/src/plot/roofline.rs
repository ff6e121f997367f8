//! A kernel under the roof of each level of memory, on logarithmic axes.
//!
//! Each level has a slope and a mark in one colour. The marks are all at the kernel's rate, and
//! each is at the kernel's intensity for its level.

use gpmu_analysis::panels::{LevelRoof, LevelRoofline, PeakSource};
use gpmu_text::scaled;
use maud::Markup;

use super::shapes::{
    Anchor, Bar, COLOURS, HALF_WIDTH, Point, bar, curve, grid_line, half_picture, text,
};

/// The four edges of the plot.
const LEFT: f64 = 44.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = 240.0;
const RIGHT: f64 = HALF_WIDTH - 16.0;
/// The distance between two lines of text.
const LINE_HEIGHT: f64 = 16.0;
/// Text is centred on a height if its baseline is this far below it.
const CENTRED: f64 = 4.0;
/// The side of the square that marks the kernel, and the space around texts.
const MARK: f64 = 9.0;
const TEXT_GAP: f64 = 5.0;
/// An axis reaches at least this many decades past its values, and never past 10 to this power.
const MARGIN_DECADES: f64 = 0.3;
const LARGEST_POWER: f64 = 9.0;
const GFLOP_PER_TFLOP: f64 = 1e3;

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

    fn most(&self) -> f64 {
        10f64.powi(self.last_power)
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
    fn covering(roofline: &LevelRoofline, ceiling: Option<f64>) -> Self {
        let mut intensities = Vec::new();
        let mut rates = vec![roofline.tflop_per_s];
        rates.extend(ceiling);
        for roof in &roofline.roofs {
            intensities.extend(roof.flop_per_byte);
            if let Some((ceiling, peak)) = ceiling.zip(roof.peak_gb_per_s) {
                intensities.push(GFLOP_PER_TFLOP * ceiling / peak);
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
        parts.push(text(
            RIGHT,
            numbers + LINE_HEIGHT,
            Anchor::End,
            "FLOP per byte",
        ));
        parts.push(text(0.0, TOP - 2.0 * TEXT_GAP, Anchor::Start, "TFLOP/s"));
        for tick in self.intensity.ticks() {
            let x = self.intensity.place(tick);
            parts.push(grid_line(Point { x, y: TOP }, Point { x, y: BOTTOM }));
            parts.push(text(x, numbers, Anchor::Middle, &tick_text(tick)));
        }
        for tick in self.rate.ticks() {
            let y = self.rate.place(tick);
            parts.push(grid_line(Point { x: LEFT, y }, Point { x: RIGHT, y }));
            parts.push(text(
                LEFT - TEXT_GAP,
                y + CENTRED,
                Anchor::End,
                &tick_text(tick),
            ));
        }
    }

    /// Draws a level's slope from where it enters the plot to where it meets the roof of the ALUs,
    /// or else leaves the plot.
    fn draw_slope(
        &self,
        gb_per_s: f64,
        ceiling: Option<f64>,
        rank: usize,
        parts: &mut Vec<Markup>,
    ) {
        let slope = gb_per_s / GFLOP_PER_TFLOP;
        let start = self.intensity.least().max(self.rate.least() / slope);
        let top = ceiling.unwrap_or(self.rate.most());
        let end = self.intensity.most().min(top / slope);
        if start < end {
            let ends = [start, end].map(|intensity| self.point(intensity, intensity * slope));
            parts.push(curve(&ends, rank));
        }
    }
}

fn tick_text(value: f64) -> String {
    if value < 1.0 {
        format!("{value:.*}", -value.log10().round() as usize)
    } else {
        scaled(value).replace(".00", "")
    }
}

fn mark(centre: Point, rank: usize, tip: &str) -> Markup {
    bar(&Bar {
        x: centre.x - MARK / 2.0,
        y: centre.y - MARK / 2.0,
        width: MARK,
        height: MARK,
        rank,
        tip,
    })
}

/// The line of the legend for one roof.
fn describe(roof: &LevelRoof) -> String {
    let source = match roof.source {
        Some(PeakSource::Measured) => "measured",
        _ => "theoretical",
    };
    match roof.roof_percent {
        Some(percent) => format!("{}: {percent:.1}% of its {source} roof", roof.level),
        None => format!("{}: its peak is not known", roof.level),
    }
}

pub(crate) fn roofline(roofline: &LevelRoofline) -> Markup {
    let ceiling = roofline
        .roofs
        .first()
        .and_then(|alus| alus.roof_tflop_per_s);
    let axes = Axes::covering(roofline, ceiling);
    let mut parts = Vec::new();
    axes.draw_grid(&mut parts);
    if let Some(ceiling) = ceiling {
        let y = axes.rate.place(ceiling);
        parts.push(curve(
            &[Point { x: LEFT, y }, Point { x: RIGHT, y }],
            COLOURS,
        ));
    }

    let mut slopes: Vec<(f64, &str)> = Vec::new();
    let mut legend_y = BOTTOM + 2.0 * LINE_HEIGHT;
    for (position, roof) in roofline.roofs.iter().enumerate() {
        // The roof of the ALUs comes first, and is grey.
        let rank = position.checked_sub(1).unwrap_or(COLOURS);
        let mut description = describe(roof);
        if let Some(gb_per_s) = roof.peak_gb_per_s {
            // On an MI300, LDS and the vector cache have one peak, and a slope would hide the
            // other.
            if let Some((_, level)) = slopes.iter().find(|(peak, _)| *peak == gb_per_s) {
                description += &format!(" (on the line of {level})");
            } else {
                axes.draw_slope(gb_per_s, ceiling, rank, &mut parts);
                slopes.push((gb_per_s, &roof.level));
            }
        }
        if let Some(intensity) = roof.flop_per_byte {
            parts.push(mark(
                axes.point(intensity, roofline.tflop_per_s),
                rank,
                &description,
            ));
        }
        let key = Point {
            x: LEFT,
            y: legend_y - CENTRED,
        };
        parts.push(mark(key, rank, &roof.level));
        parts.push(text(
            LEFT + MARK + TEXT_GAP,
            legend_y,
            Anchor::Start,
            &description,
        ));
        legend_y += LINE_HEIGHT;
    }
    half_picture(legend_y - TEXT_GAP, "Roofline", &parts)
}
