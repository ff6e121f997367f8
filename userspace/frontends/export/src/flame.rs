//! Writes a flame graph as folded stacks, or as an SVG picture that needs no script.

use std::fmt::Write;

use gpmu_analysis::trace::flame::Flame;
use gpmu_text::{escape_control, thousands};

use crate::markup::escape;

// The sizes of the picture, in its own pixels.
const WIDTH: f64 = 1200.0;
const ROW_HEIGHT: usize = 18;
/// The width of one character of the monospace font.
const CHARACTER_WIDTH: f64 = 6.7;
/// The space on each side of a label.
const LABEL_PADDING: f64 = 3.0;
/// The distance from the top of a row to the baseline of its text.
const BASELINE: usize = 12;
/// A narrower frame could not be seen, and is left out.
const MIN_FRAME_WIDTH: f64 = 0.2;

/// Instructions are orange and all other frames blue. The hue varies a little with the name, so
/// that neighbours differ.
const INSTRUCTION_HUE: u32 = 20;
const OTHER_HUE: u32 = 190;
const HUE_VARIATION: u32 = 30;

/// A line for each stack: its frames with `;` between them, a space, and its cycles.
pub fn folded(root: &Flame) -> String {
    let mut out = String::new();
    fold(root, "", &mut out);
    out
}

/// Writes the stacks below a frame. `prefix` is the stack down to that frame, with its last `;`.
fn fold(frame: &Flame, prefix: &str, out: &mut String) {
    for child in &frame.children {
        let name = escape_control(&child.name).replace(';', ",");
        let cycles = self_cycles(child);
        if cycles > 0 {
            // Writing to a string cannot fail.
            let _ = writeln!(out, "{prefix}{name} {cycles}");
        }
        fold(child, &format!("{prefix}{name};"), out);
    }
}

/// The cycles of a frame without those of the frames below it.
fn self_cycles(frame: &Flame) -> u64 {
    let children = frame.children.iter().map(|child| child.cycles);
    children.fold(frame.cycles, u64::saturating_sub)
}

/// The picture of a flame graph, with the title in the first row and the root below it.
pub fn svg(root: &Flame, title: &str) -> String {
    let mut picture = Picture {
        total_cycles: root.cycles.max(1) as f64,
        frames: String::new(),
        rows: 1,
    };
    picture.draw(root, 0.0, 1);

    let height = ROW_HEIGHT * picture.rows;
    let title = escape(title);
    let frames = picture.frames;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"monospace\" font-size=\"11\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\
         <text x=\"{LABEL_PADDING}\" y=\"{BASELINE}\" font-weight=\"bold\">{title}</text>\n\
         {frames}</svg>\n"
    )
}

struct Picture {
    /// The cycles that take up the whole width.
    total_cycles: f64,
    /// The SVG elements of the frames that have been drawn.
    frames: String,
    /// The number of rows that are in use.
    rows: usize,
}

impl Picture {
    fn width_of(&self, frame: &Flame) -> f64 {
        WIDTH * frame.cycles as f64 / self.total_cycles
    }

    /// Draws a frame and the frames below it.
    fn draw(&mut self, frame: &Flame, x: f64, row: usize) {
        if self.width_of(frame) < MIN_FRAME_WIDTH {
            return;
        }
        self.draw_box(frame, x, ROW_HEIGHT * row);
        self.rows = self.rows.max(row + 1);

        let mut child_x = x;
        for child in &frame.children {
            self.draw(child, child_x, row + 1);
            child_x += self.width_of(child);
        }
    }

    fn draw_box(&mut self, frame: &Flame, x: f64, y: usize) {
        let width = self.width_of(frame);
        let height = ROW_HEIGHT - 1;
        let hue = hue(frame);
        let name = escape(&frame.name);
        let cycles = thousands(frame.cycles);
        let percent = 100.0 * frame.cycles as f64 / self.total_cycles;

        let characters = ((width - 2.0 * LABEL_PADDING) / CHARACTER_WIDTH) as usize;
        let label: String = frame.name.chars().take(characters).collect();
        let label = escape(&label);
        let label_x = x + LABEL_PADDING;
        let label_y = y + BASELINE;
        // Writing to a string cannot fail.
        let _ = writeln!(
            self.frames,
            "<g><title>{name}: {cycles} ({percent:.1}%)</title>\
             <rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{height}\" \
             fill=\"hsl({hue},70%,76%)\" stroke=\"#fff\" stroke-width=\".5\"/>\
             <text x=\"{label_x:.1}\" y=\"{label_y}\">{label}</text></g>"
        );
    }
}

/// The hue of a frame, in degrees. A frame has the same hue in every picture.
fn hue(frame: &Flame) -> u32 {
    let mut hash: u32 = 0;
    for byte in frame.name.bytes() {
        hash = hash.wrapping_mul(31).wrapping_add(byte.into());
    }
    let base = match frame.line {
        Some(_) => INSTRUCTION_HUE,
        None => OTHER_HUE,
    };
    base + hash % HUE_VARIATION
}
