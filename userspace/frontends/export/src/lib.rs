//! Profiles, reports and tables in the formats of other programs, and for people.
//!
//! This crate only writes. The figures come from `gpmu_analysis` and `gpmu_session`.
//!
//! ```no_run
//! let profile = gpmu_profile::open("profile.gpmu".as_ref())?;
//! gpmu_export::perfetto::write(&profile, &[], std::fs::File::create("profile.pftrace")?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod columns;
mod compat;
pub mod flame;
pub mod html;
mod markup;
pub mod parquet;
pub mod perfetto;
mod plot;
// This module takes the tables of `gpmu_session`, and is as internal as that crate.
#[doc(hidden)]
pub mod print;

#[allow(deprecated)]
pub use crate::compat::{sections, table};
pub use crate::markup::escape;
