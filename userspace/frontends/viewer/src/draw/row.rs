//! The rows of a timeline, as the page receives them.

use serde::Serialize;
use ts_rs::TS;

use super::colour::Colour;
use super::curve::Curve;
use super::track::{NamedSpan, Track};
use super::window::Window;

/// The level of a pixel that is as full as its track ever gets. A level is sent as one digit.
const FULL_LEVEL: f64 = 9.0;

/// A curve is sent with one value for this many pixels, which keeps the answer small.
const PIXELS_PER_CURVE_VALUE: usize = 3;

/// The answer of each route under `rows/`.
#[derive(Default, Serialize, TS)]
pub(crate) struct TimelineRows {
    pub(crate) rows: Vec<Row>,
    /// The colours that the rows use, each with its meaning.
    pub(crate) legend: Vec<(Colour, String)>,
    /// A remark to show beside the legend.
    pub(crate) note: Option<String>,
}

/// An instruction, a dispatch or a scope that is wide enough to be drawn by itself.
#[derive(Serialize, TS)]
pub(crate) struct Span {
    pub(crate) from: u64,
    /// The end of an instruction's stall. For any other span it equals `from`.
    pub(crate) issued: u64,
    pub(crate) to: u64,
    pub(crate) colour: Colour,
    pub(crate) text: String,
    /// For an instruction, the index of its line in the listing.
    pub(crate) line: Option<u32>,
}

/// One row of a timeline. It is a plot if it has `values`, and otherwise shows pixels and spans.
#[derive(Default, Serialize, TS)]
pub(crate) struct Row {
    pub(crate) label: String,
    /// The heading of the rows that this one is among.
    pub(crate) group: String,
    /// A colour's letter for each pixel. A plot has one letter, for all of it.
    pub(crate) colours: String,
    /// A digit for each pixel, which says how full it is. Without these, every pixel is full.
    pub(crate) levels: Option<String>,
    pub(crate) spans: Vec<Span>,
    /// The values of a plot, at even distances. A gap is null.
    pub(crate) values: Option<Vec<Option<f32>>>,
    /// The values at the bottom and at the top of a plot.
    pub(crate) scale: [f64; 2],
    /// The SE, CU, SIMD and wave slot that a click on the row chooses, as far as the row has them.
    pub(crate) place: [Option<u32>; 4],
    /// The times to outline, if the chosen wave or CU is in this row.
    pub(crate) chosen: Option<[u64; 2]>,
}

impl Row {
    /// Returns a row that shows nothing yet.
    pub(crate) fn new(group: impl Into<String>, label: impl Into<String>) -> Self {
        Self {
            group: group.into(),
            label: label.into(),
            ..Self::default()
        }
    }

    /// Makes a click on the row choose a CU.
    pub(crate) fn at_cu(mut self, se: u32, cu: u8) -> Self {
        self.place = [Some(se), Some(cu.into()), None, None];
        self
    }

    /// Makes a click on the row choose a wave slot.
    pub(crate) fn at_slot(mut self, se: u32, place: gpmu_sqtt::Place) -> Self {
        self.place = [se, place.cu.into(), place.simd.into(), place.slot.into()].map(Some);
        self
    }

    /// Draws a track: span by span if they are few, and otherwise as pixels. `name_of` gives the
    /// text for the number of a span's name.
    pub(crate) fn with_track(
        mut self,
        track: &Track,
        window: &Window,
        name_of: impl Fn(u32) -> String,
    ) -> Self {
        let Some(spans) = track.separate_spans(window) else {
            return self.with_track_pixels(track, window);
        };
        for NamedSpan { times, name } in spans {
            self.spans.push(Span {
                from: times.start,
                issued: times.start,
                to: times.end,
                colour: Colour::of_name(name),
                text: name_of(name),
                line: None,
            });
        }
        self
    }

    fn with_track_pixels(mut self, track: &Track, window: &Window) -> Self {
        let window = window.narrowed_to(window.width);
        let mut levels = String::with_capacity(window.width);
        self.colours.reserve(window.width);
        for pixel in track.pixels(&window) {
            // Rounding up keeps the shortest span visible.
            let level = (FULL_LEVEL * pixel.mean_open / track.peak as f64).ceil();
            let level = level.min(FULL_LEVEL) as u8;
            let colour = if level == 0 {
                Colour::BLANK
            } else {
                Colour::of_name(pixel.name)
            };
            self.colours.push(colour.letter());
            levels.push(char::from(b'0' + level));
        }
        self.levels = Some(levels);
        self
    }

    /// Plots values on a scale from 0 to `top`. They are sent with two decimals.
    pub(crate) fn with_values(
        mut self,
        colour: Colour,
        values: impl IntoIterator<Item = f32>,
        top: f64,
    ) -> Self {
        let round = |value: f32| Some((value * 100.0).round() / 100.0);
        self.colours = colour.letter().into();
        self.values = Some(values.into_iter().map(round).collect());
        self.scale = [0.0, top];
        self
    }

    /// Plots a curve. The scale is that of the whole curve, so that it stays still during a pan.
    pub(crate) fn with_curve(mut self, colour: Colour, curve: &Curve, window: &Window) -> Self {
        let window = window.narrowed_to(window.width / PIXELS_PER_CURVE_VALUE);
        self.colours = colour.letter().into();
        self.values = Some(curve.pixels(&window));
        self.scale = [curve.min, curve.max];
        self
    }
}
