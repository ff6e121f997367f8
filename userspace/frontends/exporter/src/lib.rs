//! The Prometheus exporter of `gpmu serve`.
//!
//! Threads keep the sensors, the metrics and the list of processes up to date. A scrape only
//! writes out their latest values, so it never waits for a GPU.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Owns the sources, and answers HTTP requests |
//! | `page` | Turns their values into series |
//! | `families` | Declares the name, type and help of each series |
//! | `exposition` | Writes Prometheus's text format |
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

mod exposition;
mod families;
mod page;
mod server;

pub use crate::families::{NameClash, Naming, check_series_names};
pub use crate::page::PageOptions;
pub use crate::server::{Exporter, ProcessScan, Sources};
