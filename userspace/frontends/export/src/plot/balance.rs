//! For each kernel, a bar for each shader engine's share of its work.

use gpmu_analysis::report::DetailedReport;
use maud::Markup;

use super::shapes::{Bar, LEFT, WIDTH, bar, kernel_labels, label, picture, rank_of};

const ROW_HEIGHT: f64 = 44.0;
const TALLEST_BAR: f64 = 34.0;
/// The distances from the top of a row to the foot of its bars, and to its labels' baselines.
const FOOT: f64 = 38.0;
const NAME_BASELINE: f64 = 20.0;
const GPU_BASELINE: f64 = 34.0;
/// The most room that one engine gets, and the part of its room that its bar fills.
const WIDEST_ENGINE: f64 = 90.0;
const BAR_FILL: f64 = 0.9;

pub(crate) fn balance(detailed: &DetailedReport) -> Markup {
    let report = &detailed.report;
    let labels = kernel_labels(detailed);
    let mut parts = Vec::new();
    let mut top = 0.0;
    for kernel in &report.balance {
        let shares = &kernel.percent;
        let largest = shares.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let engine_width = ((WIDTH - LEFT) / shares.len() as f64).min(WIDEST_ENGINE);
        let rank = rank_of(&kernel.name, report);
        parts.push(label(top + NAME_BASELINE, &labels.get(&kernel.name)));
        if kernel.gpu != kernel.name {
            parts.push(label(top + GPU_BASELINE, &kernel.gpu));
        }
        for (engine, percent) in shares.iter().enumerate() {
            let height = TALLEST_BAR * (percent / largest);
            parts.push(bar(&Bar {
                x: LEFT + engine_width * engine as f64,
                y: top + FOOT - height,
                width: BAR_FILL * engine_width,
                height,
                rank,
                tip: &format!("engine {engine}: {percent}%"),
            }));
        }
        top += ROW_HEIGHT;
    }
    picture(top, "Share of each engine", &parts)
}
