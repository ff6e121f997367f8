//! The one way to open a capture and ask about it.
//!
//! The command line, the viewer and the MCP server all go through a [`Session`], so they give the
//! same rows. The session decides which runs and kernels count, applies the user's chip and
//! constants, and pairs two captures. It answers with [typed tables](table).
//!
//! ```no_run
//! use gpmu_session::{NameFilter, Options, Session};
//!
//! let session = Session::open("profile.gpmu".as_ref(), &Options::default())?;
//! for record in session.kernel_times(NameFilter::All).records() {
//!     println!("{}", serde_json::to_string(&record)?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To learn | Ask |
//! |---|---|
//! | What stands out | [`Session::report`], and the functions of [`report`] for its tables |
//! | Where the time of a run went | [`Session::breakdown`], and the functions of [`breakdown`] |
//! | The times of kernels, scopes, families, operators and steps | [`Session::times`] |
//! | Their counters and metrics | [`Session::values`] |
//! | Their speed of light, memory chart and other panels | [`Session::panels`] |
//! | Their occupancy | [`Session::occupancy`], [`Session::kernel_overview`] |
//! | Their single calls | [`Session::calls_of`], [`Session::call_counts`] |
//! | Their machine code | [`Session::functions`], [`Session::listing`] |
//! | What ran when, in bins of time | [`activity`] |
//! | Counters, metrics and sensors over time | [`series`] |
//! | Any of that for a part of an open capture | [`Session::subset`] |
//! | What happened in a thread trace | [`Session::runs`], and then [`trace`] |
//! | What changed between two captures | [`compare`] |
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

pub mod activity;
pub mod breakdown;
pub mod calls;
mod code;
mod columns;
pub mod compare;
pub mod details;
mod error;
mod filter;
mod group_by;
pub mod groups;
mod kernel_names;
mod kernels;
pub mod memory_chart;
mod options;
pub mod panels;
mod part;
pub mod report;
mod run;
pub mod series;
mod session;
mod subset;
pub mod table;
mod threads;
pub mod trace;
mod values;
pub mod wave_activity;

pub use crate::code::{Functions, Listing, disassemble_all};
pub use crate::columns::word::word;
pub use crate::error::Error;
pub use crate::filter::NameFilter;
pub use crate::group_by::{Group, GroupBy};
pub use crate::kernel_names::KernelNames;
pub use crate::kernels::{WhatIfLaunch, occupancy_of};
pub use crate::options::{BadChipName, Options, RunFilter, chip_name};
pub use crate::part::{PartFilter, TimeRange};
pub use crate::run::{Clocks, TraceRun};
pub use crate::session::Session;
pub use crate::subset::Subset;
pub use crate::values::ValueQuery;
