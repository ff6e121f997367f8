//! One model for every GPU profile, the importers that fill it, and the `.gpmu` file that stores
//! it.
//!
//! ```no_run
//! let profile = gpmu_profile::open("results/".as_ref())?;
//! println!("{} dispatches; problems: {:?}", profile.dispatches.len(), profile.problems);
//! # Ok::<(), gpmu_profile::Error>(())
//! ```
//!
//! [`open`] reads a file, a folder or an archive into a [`Profile`]. The thread traces of a profile
//! are decoded on request, by [`trace::Run::read`]. [`store`] writes a profile as a recording.
//!
//! This crate does not judge what it reads. Damaged input gives what could be read, and
//! [`Profile::problems`] names what could not.
//!
//! # Source
//!
//! Each module depends only on those above it.
//!
//! | Module | Job |
//! |---|---|
//! | `error` | The errors |
//! | `model`, `series` | The records that a profile is made of |
//! | `input` | Turns a path into plain files, unpacking archives within limits |
//! | `csv`, `sql` | Read CSV and SQLite, and know nothing of GPUs |
//! | `trace` | The model of a thread trace, and its readers |
//! | `profile` | [`Profile`] itself |
//! | `store` | The `.gpmu` file |
//! | `import` | One importer for each format, and the merging of their results |
#![deny(unsafe_code)]

mod compat;
mod csv;
mod error;
mod import;
mod input;
mod model;
mod profile;
mod series;
mod sql;
pub mod store;
pub mod trace;

#[allow(deprecated)]
pub use crate::compat::Doubt;
pub use crate::error::Error;
pub use crate::import::open;
pub use crate::input::{MAX_FILES, Mapped};
pub use crate::model::{
    ChannelCount, Count, Counter, Device, Dispatch, Launch, Name, Names, Scope, Transfer,
};
pub use crate::profile::Profile;
pub use crate::series::{Kind, QualityNote, Sample, Series, SeriesKey};
