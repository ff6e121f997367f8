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
//! [`open_lazily`] is for recordings whose samples would not fit in memory.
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
//! | `model`, `calls`, `series` | The records that a profile is made of |
//! | `json` | Reads JSON as it comes |
//! | `input` | Turns a path into plain files, unpacking archives within limits |
//! | `csv`, `sql` | Read CSV and SQLite, and know nothing of GPUs |
//! | `trace` | The model of a thread trace, and its readers |
//! | `polls` | Samples as a recording stores them |
//! | `profile` | [`Profile`] itself |
//! | `sampled` | Reads samples, from memory or from their file |
//! | `selection` | Keeps only a part of a profile |
//! | `store` | The `.gpmu` file |
//! | `import` | One importer for each format, and the merging of their results |
#![deny(unsafe_code)]

mod calls;
mod compat;
mod csv;
mod error;
mod import;
mod input;
mod json;
mod model;
mod polls;
mod profile;
pub mod sampled;
pub mod selection;
mod series;
mod sql;
pub mod store;
pub mod trace;

pub use crate::calls::{Api, Call, HostFunction};
#[allow(deprecated)]
pub use crate::compat::Doubt;
pub use crate::error::Error;
pub use crate::import::{is_capture, name_rgp_pipelines, open, open_lazily};
pub use crate::input::{MAX_FILES, Mapped};
pub use crate::model::{
    ChannelCount, Collective, CopyOrigin, Count, Counter, Device, Dispatch, FILL, KernelTotal,
    Launch, Name, Names, OtherDispatch, Scope, Transfer,
};
pub use crate::profile::Profile;
pub use crate::series::{Kind, NotePriority, QualityNote, Sample, Series, SeriesKey};
