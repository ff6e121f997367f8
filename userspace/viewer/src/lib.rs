//! The server of `gpmu view`. It keeps the events, and answers the page with what fits its pixels.
//!
//! Every number comes from `gpmu_analysis`, as those of the command line do. The routes are private to the page.
#![forbid(unsafe_code)]

mod api;
mod capture;
mod curve;
mod server;
mod source;
mod strip;
mod track;

pub use crate::capture::Input;
pub use crate::server::{Viewer, serve};
