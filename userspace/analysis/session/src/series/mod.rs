//! A recording's counters, metrics and sensors as values over time.
//!
//! Times are nanoseconds on the clock of the recording.

mod metrics;
mod quantity;
mod resolution;

pub use self::metrics::{MetricInput, MetricOverTime, metrics_over_time};
pub use self::quantity::{Level, Quantity, Readings, distrust_silent_counters, quantities};
pub use self::resolution::Resolution;
