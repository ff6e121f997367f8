//! The Prometheus exporter of `gpmu serve`.
//!
//! A [watcher](gpmu_fleet::Watcher) keeps all that is known of the GPUs up to date. A scrape only
//! writes out its latest values, so it never waits for a GPU.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Answers HTTP requests |
//! | `page` | Turns a snapshot into series |
//! | `labels` | Says in labels which GPU a series is of, and who holds that |
//! | `families`, `details` | Declare the name, type and help of each series |
//! | `amd` | Adds the labels and series that AMD's dashboards need |
//! | `exposition` | Writes Prometheus's text format |
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

mod amd;
mod details;
mod exposition;
mod families;
mod labels;
mod options;
mod page;
mod server;

pub use crate::families::{NameClash, Naming, check_series_names};
pub use crate::options::PageOptions;
pub use crate::server::serve;
