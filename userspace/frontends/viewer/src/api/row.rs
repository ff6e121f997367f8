//! The rows of a timeline. A colour is a letter: a small one for an activity, a capital for a name, and a blank for nothing.

use serde::Serialize;

use crate::curve::Curve;
use crate::track::{Track, Window};

/// How many colours names take in turn.
const COLOURS: u32 = 8;

pub(super) fn activity_colour(activity: usize) -> char {
    char::from(b'a' + activity as u8)
}

pub(super) fn name_colour(name: u32) -> char {
    char::from(b'A' + (name % COLOURS) as u8)
}

/// Something that is wide enough to be drawn by itself.
#[derive(Serialize)]
pub(super) struct Span {
    pub(super) from: u64,
    /// Until then it stalled.
    pub(super) issued: u64,
    pub(super) to: u64,
    pub(super) colour: char,
    pub(super) text: String,
    pub(super) line: Option<u32>,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    pub(super) label: String,
    /// The heading of the rows that it is among.
    pub(super) group: String,
    /// A colour for each pixel; or one for a curve.
    pub(super) colours: String,
    /// A digit for how full each pixel is, where that can differ.
    pub(super) levels: Option<String>,
    pub(super) spans: Vec<Span>,
    /// A curve, with the values at its bottom and its top.
    pub(super) values: Option<Vec<Option<f32>>>,
    pub(super) scale: [f64; 2],
    /// What a click on it chooses: an engine, a CU, a SIMD and a slot.
    pub(super) place: [Option<u32>; 4],
    /// The times of the chosen wave, if that is here.
    pub(super) chosen: Option<[u64; 2]>,
}

impl Row {
    pub(super) fn new(group: impl Into<String>, label: impl Into<String>) -> Self {
        Self {
            group: group.into(),
            label: label.into(),
            ..Self::default()
        }
    }

    /// With spans that have names: each by itself if they are few, or else as pixels.
    pub(super) fn with_track(
        mut self,
        track: &Track,
        window: &Window,
        name: impl Fn(u32) -> String,
    ) -> Self {
        if let Some(spans) = track.spans(window) {
            self.spans = spans
                .map(|(span, number)| Span {
                    from: span.start,
                    issued: span.start,
                    to: span.end,
                    colour: name_colour(number),
                    text: name(number),
                    line: None,
                })
                .collect();
            return self;
        }
        let pixel = |(mean, number): (f64, u32)| {
            let level = (9.0 * mean / track.peak as f64).ceil().min(9.0) as u8;
            (
                if level == 0 { ' ' } else { name_colour(number) },
                char::from(b'0' + level),
            )
        };
        let (colours, levels) = track.pixels(&window.at_most(usize::MAX)).map(pixel).unzip();
        Self {
            colours,
            levels: Some(levels),
            ..self
        }
    }

    pub(super) fn with_values(
        self,
        colour: char,
        values: impl Iterator<Item = f32>,
        top: f64,
    ) -> Self {
        Self {
            colours: colour.into(),
            values: Some(
                values
                    .map(|value| Some((value * 100.0).round() / 100.0))
                    .collect(),
            ),
            scale: [0.0, top],
            ..self
        }
    }

    pub(super) fn with_curve(self, colour: char, curve: &Curve, window: &Window) -> Self {
        Self {
            colours: colour.into(),
            values: Some(curve.pixels(&window.at_most(window.width / 3))),
            scale: [curve.least, curve.most],
            ..self
        }
    }
}

/// A timeline.
#[derive(Default, Serialize)]
pub(super) struct Rows {
    pub(super) rows: Vec<Row>,
    /// What the colours mean.
    pub(super) legend: Vec<(char, String)>,
    pub(super) note: Option<String>,
}
