//! What the user may set of a comparison.

use regex::Regex;

/// The slowdown, in percent, that is acceptable unless the user says otherwise.
pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;

/// How two sides are compared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The change that is acceptable, in percent.
    pub threshold_percent: f64,
    /// A kernel with a smaller share of the time, in percent, is listed but not judged.
    pub min_share_percent: f64,
    /// Names that differ only in what these match are of one kernel.
    pub patterns: Vec<Regex>,
    /// Whether a kernel is paired with one of its family that has taken its place.
    pub pairs_renamed: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threshold_percent: DEFAULT_THRESHOLD_PERCENT,
            min_share_percent: 0.0,
            patterns: Vec::new(),
            pairs_renamed: true,
        }
    }
}
