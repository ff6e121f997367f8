//! What a comparison says of one kernel or total.

use serde::Serialize;

/// What became of a kernel. The rows of a diff are in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The kernel is slower by more than the threshold and the noise.
    Slower,
    /// The kernel is faster by more than the threshold and the noise.
    Faster,
    /// The kernel changed by more than the threshold, but noise could explain that.
    Noise,
    /// The kernel is only in the second profile.
    Added,
    /// The kernel is only in the first profile.
    Removed,
    /// The kernel changed by no more than the threshold.
    Same,
    /// The kernel is in both profiles, but one of them has no time for it.
    Untimed,
}
