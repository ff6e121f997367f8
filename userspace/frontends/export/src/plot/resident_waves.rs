//! The number of waves over the cycles of a thread trace, which shows its tail.

use gpmu_analysis::trace::summary::ResidentWaves;
use gpmu_text::{scaled, thousands};
use maud::Markup;

use super::shapes::{Anchor, Bar, WIDTH, bar, picture, text};

const HEIGHT: f64 = 110.0;
const TALLEST_BAR: f64 = 90.0;
const AXIS_BASELINE: f64 = 106.0;

/// Returns the picture, unless the trace has no lifetimes of waves.
pub(crate) fn resident_waves(waves: &ResidentWaves) -> Option<Markup> {
    let most = waves.means.iter().copied().fold(0.0, f64::max);
    if most == 0.0 {
        return None;
    }
    let width = WIDTH / waves.means.len() as f64;
    let mut parts = Vec::new();
    let mut x = 0.0;
    for alike in waves.means.chunk_by(|a, b| a.round() == b.round()) {
        let height = TALLEST_BAR * alike[0] / most;
        parts.push(bar(&Bar {
            x,
            y: TALLEST_BAR - height,
            width: width * alike.len() as f64,
            height,
            rank: 0,
            tip: &format!("{} waves", scaled(alike[0])),
        }));
        x += width * alike.len() as f64;
    }
    let caption = format!("0 to {} waves", scaled(most));
    let end = format!("{} cycles", thousands(waves.cycles));
    parts.push(text(0.0, AXIS_BASELINE, Anchor::Start, "0"));
    parts.push(text(WIDTH / 2.0, AXIS_BASELINE, Anchor::Middle, &caption));
    parts.push(text(WIDTH, AXIS_BASELINE, Anchor::End, &end));
    Some(picture(HEIGHT, "Waves over time", &parts))
}
