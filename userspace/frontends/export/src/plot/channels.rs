//! A bar for the requests of each channel of L2.

use gpmu_analysis::panels::Channels;
use gpmu_text::scaled;
use maud::Markup;

use super::shapes::{Anchor, Bar, HALF_WIDTH, bar, half_picture, text};

const HEIGHT: f64 = 100.0;
const TALLEST_BAR: f64 = 80.0;
const CAPTION_BASELINE: f64 = 96.0;
/// The part of its room that a channel's bar fills.
const BAR_FILL: f64 = 0.85;

pub(crate) fn channels(channels: &Channels) -> Markup {
    let requests = channels.rows.iter().map(|row| row.requests);
    let most = requests.fold(f64::MIN_POSITIVE, f64::max);
    let room = HALF_WIDTH / channels.rows.len() as f64;
    let mut parts = Vec::new();
    for (position, row) in channels.rows.iter().enumerate() {
        let height = TALLEST_BAR * (row.requests / most).max(0.0);
        parts.push(bar(&Bar {
            x: room * position as f64,
            y: TALLEST_BAR - height,
            width: BAR_FILL * room,
            height,
            rank: 0,
            tip: &format!("channel {}: {} requests", row.channel, scaled(row.requests)),
        }));
    }
    let caption = format!(
        "The requests of each of {} channels, from 0 to {}",
        channels.rows.len(),
        scaled(most)
    );
    parts.push(text(0.0, CAPTION_BASELINE, Anchor::Start, &caption));
    half_picture(HEIGHT, "Requests of each channel", &parts)
}
