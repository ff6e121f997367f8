//! One model for every profile, the importers that fill it, and the `.gpmu` file that stores it.
//!
//! ```no_run
//! let profile = gpmu_profile::open("results/".as_ref())?;
//! println!("{} dispatches; problems: {:?}", profile.dispatches.len(), profile.problems);
//! # Ok::<(), gpmu_profile::Error>(())
//! ```
#![deny(unsafe_code)]

mod compat;
mod import;
mod input;
mod model;
mod series;
pub mod store;
pub mod trace;

#[allow(deprecated)]
pub use crate::compat::Doubt;
pub use crate::import::open;
pub use crate::input::{MAX_FILES, Mapped};
pub use crate::model::{
    Count, Counter, Device, Dispatch, Launch, Name, Names, Profile, Scope, Transfer,
};
pub use crate::series::{Kind, QualityNote, Sample, Series, SeriesKey};

/// An input that gives nothing, or a file that cannot be written. The message has the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {why}")]
pub struct Error {
    /// The file.
    pub file: String,
    /// What is wrong with it.
    pub why: String,
}

impl Error {
    fn new(file: &std::path::Path, why: impl ToString) -> Self {
        Self {
            file: file.display().to_string(),
            why: why.to_string(),
        }
    }
}
