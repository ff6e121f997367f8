//! The gate: the rules that say what a value cannot be.
//!
//! Every value passes these rules on its way out, whether it was counted live, recorded or
//! imported. A rule that objects returns the [`Reason`](crate::Reason) of a `suspect` or
//! `unavailable` value.
//!
//! - [`check_metric`] knows the bounds of the built-in metrics. The evaluator applies it to each
//!   one that a formula uses, so a value that is built on an impossible one is suspect too.
//! - [`check_counter`] knows which counts contradict each other, and which of AMD's derived values
//!   are wrong on a chip.
//! - [`check_sensor`] knows the physical range of each sensor.

mod bounds;
mod counts;
mod sensors;

pub use self::bounds::{SKEW_FACTOR, check_metric};
pub use self::counts::{Totals, always_counts, check_counter, is_power_gated};
pub use self::sensors::check_sensor;
