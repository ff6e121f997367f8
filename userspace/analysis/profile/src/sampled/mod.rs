//! Reads the samples of a profile, whether they are in memory or have been left in its file.
//!
//! An hour of eight GPUs has a quarter of a billion samples, which do not fit in memory. So
//! [`open_lazily`](crate::open_lazily) leaves each [`Series::samples`](crate::Series::samples)
//! empty, and whoever needs samples asks for them in one of two ways:
//!
//! - A [`PollGroup`] shows all the series that were read together, poll by poll. That is the order
//!   of the file, and so the quick way.
//! - A [`SeriesReader`] gives the samples of one series after another.

mod groups;
mod reader;

pub use self::groups::{Poll, PollGroup, PollQuery};
pub use self::reader::{Samples, SeriesReader};
pub use crate::polls::PollValues;
