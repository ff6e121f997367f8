//! What all pictures share: their frame, their colours, and the shapes that they are drawn with.

use gpmu_analysis::report::{DetailedReport, Report};
use gpmu_session::report::KernelLabels;
use gpmu_text::escape_control;
use maud::{Markup, html};

/// The width of every picture, in its own units. The page scales it to fit.
pub(super) const WIDTH: f64 = 1000.0;
/// The width of a picture that stands beside something else.
pub(super) const HALF_WIDTH: f64 = 480.0;
/// Where the plot starts. The room to the left of it is for labels.
pub(super) const LEFT: f64 = 240.0;
/// This many kernels have a colour of their own. All later ones share one more.
pub(super) const COLOURS: usize = 7;

/// The space between a label and the plot.
const LABEL_GAP: f64 = 8.0;
/// The number of characters that fit to the left of the plot.
const LABEL_CHARACTERS: usize = 36;

/// A point in a picture. The y axis points down.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
}

/// A filled rectangle, whose corner at the top left is at `x` and `y`.
pub(super) struct Bar<'a> {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
    /// The rank of the kernel whose colour it has.
    pub(super) rank: usize,
    /// What the browser shows when the pointer rests on it.
    pub(super) tip: &'a str,
}

/// Which part of a text is at its position.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// Returns the rank of a kernel, for its colour. A GPU or a scope gets the first colour.
pub(super) fn rank_of(name: &str, report: &Report) -> usize {
    let mut kernels = report.kernels.iter();
    kernels
        .position(|kernel| kernel.times.name == name)
        .unwrap_or(0)
}

fn coordinate(value: f64) -> String {
    format!("{value:.1}")
}

/// Returns the names of a report's kernels that fit to the left of a plot.
pub(super) fn kernel_labels(detailed: &DetailedReport) -> KernelLabels {
    KernelLabels::new(detailed, LABEL_CHARACTERS)
}

pub(super) fn picture(height: f64, description: &str, parts: &[Markup]) -> Markup {
    frame(WIDTH, height, description, parts)
}

pub(super) fn half_picture(height: f64, description: &str, parts: &[Markup]) -> Markup {
    frame(HALF_WIDTH, height, description, parts)
}

fn frame(width: f64, height: f64, description: &str, parts: &[Markup]) -> Markup {
    html! {
        svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(description) {
            @for part in parts { (part) }
        }
    }
}

pub(super) fn text(x: f64, baseline: f64, anchor: Anchor, content: &str) -> Markup {
    let anchor = match anchor {
        Anchor::Start => "start",
        Anchor::Middle => "middle",
        Anchor::End => "end",
    };
    html! {
        text x=(coordinate(x)) y=(coordinate(baseline)) text-anchor=(anchor) {
            (escape_control(content))
        }
    }
}

/// Returns a text to the left of the plot.
pub(super) fn label(baseline: f64, content: &str) -> Markup {
    let clipped = gpmu_session::table::clip(content, LABEL_CHARACTERS);
    text(LEFT - LABEL_GAP, baseline, Anchor::End, &clipped)
}

pub(super) fn bar(bar: &Bar<'_>) -> Markup {
    html! {
        rect
            x=(coordinate(bar.x))
            y=(coordinate(bar.y))
            width=(coordinate(bar.width))
            height=(coordinate(bar.height))
            class={ "c" (bar.rank.min(COLOURS)) }
        {
            title { (escape_control(bar.tip)) }
        }
    }
}

pub(super) fn grid_line(from: Point, to: Point) -> Markup {
    let path = format!("M{:.1} {:.1}L{:.1} {:.1}", from.x, from.y, to.x, to.y);
    html! { path.axis d=(path) {} }
}

/// Returns a line through some points, in the colour of a rank.
pub(super) fn curve(points: &[Point], rank: usize) -> Markup {
    let points: Vec<String> = points
        .iter()
        .map(|point| format!("{:.1},{:.1}", point.x, point.y))
        .collect();
    html! { polyline class={ "c" (rank.min(COLOURS)) } points=(points.join(" ")) {} }
}
