//! The gate: what a value cannot be.
//!
//! Every value passes these rules on its way out, whether it was counted live, recorded or imported.
//! A rule answers with its objection, which becomes the reason of a `suspect` or `unavailable` value.
//!
//! - [`metric`] knows the bounds of the built-in metrics. The evaluator applies it to each one that a
//!   formula uses, so a value that is built on an impossible one is suspect too.
//! - [`counter`] knows which counts contradict each other, and which of AMD's values are wrong on a chip.
//! - [`sensor`] knows the physical range of each sensor.

mod bounds;
mod counts;
mod sensors;

pub use self::bounds::{Verdict, metric};
pub use self::counts::{POWER_GATED, Totals, always_counts, counter, is_power_gated};
pub use self::sensors::sensor;

/// Follows the name of a counter in the reason why a metric that needs it has no value.
pub const SUSPECT_ZERO: &str = "is a suspect 0";
