//! A flame graph as folded stacks, and as an SVG picture that has no script.

use std::fmt::Write;

use gpmu_analysis::trace::flame::Flame;
use gpmu_text::{harmless, thousands};

use crate::escape;

const WIDTH: f64 = 1200.0;
const ROW: usize = 18;
const CHARACTER: f64 = 6.7;
/// Narrower frames are left out.
const THINNEST: f64 = 0.2;

fn fold(frame: &Flame, above: &str, out: &mut String) {
    for child in &frame.children {
        let stack = format!("{above}{}", harmless(&child.name).replace(';', ","));
        let own = child.cycles.saturating_sub(
            child
                .children
                .iter()
                .fold(0, |sum, one| one.cycles.saturating_add(sum)),
        );
        if own > 0 {
            let _ = writeln!(out, "{stack} {own}");
        }
        fold(child, &format!("{stack};"), out);
    }
}

/// A line for each stack: its frames joined by `;`, and its cycles.
pub fn folded(root: &Flame) -> String {
    let mut out = String::new();
    fold(root, "", &mut out);
    out
}

/// Draws a frame and those below it, and returns the rows that they reach.
fn draw(frame: &Flame, mut x: f64, row: usize, whole: f64, out: &mut String) -> usize {
    let (width, y, name) = (
        WIDTH * frame.cycles as f64 / whole,
        ROW * row,
        escape(&frame.name),
    );
    if width < THINNEST {
        return row;
    }
    let hash = frame.name.bytes().fold(0u32, |hash, byte| {
        hash.wrapping_mul(31).wrapping_add(byte.into())
    });
    let hue = if frame.line.is_some() { 20 } else { 190 } + hash % 30;
    let label: String = frame
        .name
        .chars()
        .take(((width - 6.0) / CHARACTER) as usize)
        .collect();
    let _ = writeln!(
        out,
        "<g><title>{name}: {} ({:.1}%)</title><rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{}\" fill=\"hsl({hue},70%,76%)\" stroke=\"#fff\" stroke-width=\".5\"/>\
         <text x=\"{:.1}\" y=\"{}\">{}</text></g>",
        thousands(frame.cycles),
        100.0 * frame.cycles as f64 / whole,
        ROW - 1,
        x + 3.0,
        y + 12,
        escape(&label)
    );
    frame.children.iter().fold(row + 1, |rows, child| {
        let reached = draw(child, x, row + 1, whole, out);
        x += WIDTH * child.cycles as f64 / whole;
        rows.max(reached)
    })
}

/// The picture, with the whole at the top.
pub fn svg(root: &Flame, title: &str) -> String {
    let mut frames = String::new();
    let height = ROW * draw(root, 0.0, 1, root.cycles.max(1) as f64, &mut frames);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"monospace\" font-size=\"11\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/><text x=\"3\" y=\"12\" font-weight=\"bold\">{}</text>\n{frames}</svg>\n",
        escape(title)
    )
}
