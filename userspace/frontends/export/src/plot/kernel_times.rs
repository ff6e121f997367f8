//! A bar for each kernel's total time. It is also the legend of the other pictures.

use gpmu_analysis::report::DetailedReport;
use gpmu_text::duration;
use maud::Markup;

use super::shapes::{Anchor, Bar, LEFT, WIDTH, bar, kernel_labels, label, picture, text};

const ROW_HEIGHT: f64 = 22.0;
const BAR_HEIGHT: f64 = 16.0;
/// The distances from the top of a row to its bar, and to the baseline of its texts.
const BAR_TOP: f64 = 2.0;
const BASELINE: f64 = 14.0;
/// The space between a bar and its time, and the room that the longest bar leaves for that time.
const TIME_GAP: f64 = 6.0;
const TIME_ROOM: f64 = 80.0;

/// Returns the picture, unless no kernel has a time.
pub(crate) fn kernel_times(detailed: &DetailedReport) -> Option<Markup> {
    let labels = kernel_labels(detailed);
    let times = detailed.report.kernels.iter().map(|kernel| &kernel.times);
    let longest_ns = times.clone().filter_map(|times| times.total_ns).max()?;
    let scale = (WIDTH - LEFT - TIME_ROOM) / longest_ns.max(1) as f64;

    let mut parts = Vec::new();
    let mut top = 0.0;
    for (rank, kernel) in times.enumerate() {
        let Some(total_ns) = kernel.total_ns else {
            continue;
        };
        let width = (total_ns as f64 * scale).max(1.0);
        let baseline = top + BASELINE;
        parts.push(label(baseline, &labels.get(&kernel.name)));
        parts.push(bar(&Bar {
            x: LEFT,
            y: top + BAR_TOP,
            width,
            height: BAR_HEIGHT,
            rank,
            tip: &kernel.name,
        }));
        let time_x = LEFT + width + TIME_GAP;
        parts.push(text(time_x, baseline, Anchor::Start, &duration(total_ns)));
        top += ROW_HEIGHT;
    }
    Some(picture(top, "Time of each kernel", &parts))
}
