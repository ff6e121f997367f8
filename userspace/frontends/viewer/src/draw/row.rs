//! The rows of a timeline, as the page receives them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::colour::Colour;
use super::curve::Curve;
use super::track::{Track, TrackSpan};
use super::window::Window;
use crate::destination::Destination;

/// The level of a pixel that is as full as its track ever gets. A level is sent as one digit.
const FULL_LEVEL: f64 = 9.0;

/// A curve is sent with one value for this many pixels, which keeps the answer small.
const PIXELS_PER_CURVE_VALUE: usize = 3;

/// A span's text is sent only if the span is wider than this many pixels.
pub(crate) const MIN_PIXELS_FOR_TEXT: f64 = 24.0;

/// The answer of each route under `rows/`.
#[derive(Default, Serialize, TS)]
pub(crate) struct TimelineRows {
    pub(crate) rows: Vec<Row>,
    /// The colours that the rows use, each with its meaning.
    pub(crate) legend: Vec<(Colour, String)>,
    /// A remark to show beside the legend.
    pub(crate) note: Option<String>,
    /// Where each entry of the legend leads, if anywhere.
    pub(crate) legend_links: Vec<Option<Destination>>,
    /// The arrows from launches to their work.
    pub(crate) flows: Vec<Flow>,
    /// The GPUs whose plots are from coarser samples than the picture needs. Null is the host.
    pub(crate) drafts: Vec<Option<u16>>,
}

impl TimelineRows {
    /// Adds an entry to the legend.
    pub(crate) fn explain(&mut self, colour: Colour, meaning: String, link: Option<Destination>) {
        self.legend.push((colour, meaning));
        self.legend_links.push(link);
    }

    /// Adds a sentence to the note.
    pub(crate) fn remark(&mut self, sentence: &str) {
        self.note = Some(match self.note.take() {
            Some(earlier) => format!("{earlier} {sentence}"),
            None => sentence.into(),
        });
    }
}

/// An arrow from a call of the host to the kernel or the copy that it launched.
#[derive(Serialize, TS)]
pub(crate) struct Flow {
    /// The index of the row in which the arrow starts.
    pub(crate) from_row: usize,
    pub(crate) from: i64,
    pub(crate) to_row: usize,
    pub(crate) to: i64,
    /// Whether the arrow belongs to the selected item.
    pub(crate) is_chosen: bool,
}

/// Names one of a recording's tracks, so that the page can ask what is on it.
#[derive(Clone, Copy, Default, Deserialize, Serialize, TS)]
pub(crate) struct TrackId {
    pub(crate) group: usize,
    pub(crate) track: usize,
}

/// How the spans of a track look. Each method gets a span's id.
pub(crate) trait SpanStyle {
    fn colour(&self, id: u32) -> Colour;

    fn text(&self, id: u32) -> String;

    fn link(&self, _id: u32) -> Option<Destination> {
        None
    }
}

/// An instruction, a dispatch or a scope that is wide enough to be drawn by itself.
#[derive(Serialize, TS)]
pub(crate) struct Span {
    pub(crate) from: i64,
    /// The end of an instruction's stall. For any other span it equals `from`.
    pub(crate) issued: i64,
    pub(crate) to: i64,
    pub(crate) colour: Colour,
    pub(crate) text: String,
    /// For an instruction, the index of its line in the listing.
    pub(crate) line: Option<u32>,
    /// Where a click on the span leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub(crate) link: Option<Destination>,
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
    /// The times to outline, if the chosen wave, CU or item is in this row.
    pub(crate) chosen: Option<[i64; 2]>,
    /// The unit of a plot's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub(crate) unit: Option<String>,
    /// The row's track, if it is one of a recording's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub(crate) track: Option<TrackId>,
    /// During a search, a character for each pixel: `x` if it has a match, and otherwise a space.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub(crate) marks: Option<String>,
    /// Whether the row stands for a whole group that is folded. It then has only its heading.
    pub(crate) is_folded: bool,
}

impl Row {
    /// Returns a track that shows nothing yet.
    pub(crate) fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..Self::default()
        }
    }

    /// Returns a plot that has no values yet.
    pub(crate) fn plot(label: impl Into<String>, colour: Colour, unit: &str) -> Self {
        Self {
            colours: colour.letter().into(),
            values: Some(Vec::new()),
            unit: (!unit.is_empty()).then(|| unit.into()),
            ..Self::new(label)
        }
    }

    /// Outlines some times of the row.
    pub(crate) fn outline(&mut self, window: &Window, times: Range<u64>) {
        self.chosen = Some([times.start, times.end].map(|time| window.page_time(time)));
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

    /// Draws a track: span by span if they are few, and otherwise as pixels and its widest spans.
    pub(crate) fn with_track(
        mut self,
        track: &Track,
        window: &Window,
        style: &impl SpanStyle,
    ) -> Self {
        let spans = track.separate_spans(window).unwrap_or_else(|| {
            self.add_pixels(track, window, style);
            track.wide_spans(window)
        });
        let min_length_for_text = MIN_PIXELS_FOR_TEXT * window.time_per_pixel();
        for TrackSpan { times, id } in spans {
            // The page asks what is on a recording's track, but has only this text for any other.
            let has_room = times.end.saturating_sub(times.start) as f64 > min_length_for_text;
            let text = if has_room || self.track.is_none() {
                style.text(id)
            } else {
                String::new()
            };
            self.spans.push(Span {
                from: window.page_time(times.start),
                issued: window.page_time(times.start),
                to: window.page_time(times.end),
                colour: style.colour(id),
                text,
                line: None,
                link: style.link(id),
            });
        }
        self
    }

    fn add_pixels(&mut self, track: &Track, window: &Window, style: &impl SpanStyle) {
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
                style.colour(pixel.id)
            };
            self.colours.push(colour.letter());
            levels.push(char::from(b'0' + level));
        }
        self.levels = Some(levels);
    }

    /// Plots values on a scale from 0 to `top`. They are sent with two decimals.
    pub(crate) fn with_values(mut self, values: impl IntoIterator<Item = f32>, top: f64) -> Self {
        let round = |value: f32| Some((value * 100.0).round() / 100.0);
        self.values = Some(values.into_iter().map(round).collect());
        self.scale = [0.0, top];
        self
    }

    /// Plots a curve. The scale is that of the whole curve, so that it stays still during a pan.
    pub(crate) fn with_curve(mut self, curve: &Curve, window: &Window) -> Self {
        let window = window.narrowed_to(window.width / PIXELS_PER_CURVE_VALUE);
        self.values = Some(curve.pixels(&window));
        self.scale = [curve.min, curve.max];
        self
    }
}
