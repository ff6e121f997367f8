//! The server of `gpmu view`. It keeps the events, and answers the page with what fits its pixels.
//!
//! Every number comes from `gpmu_analysis`, as those of the command line do. The routes are private to the page.
//!
//! ```no_run
//! use gpmu_viewer::{Input, Viewer, serve};
//!
//! let profile = gpmu_profile::open("capture".as_ref())?;
//! let inputs = vec![Input { name: "capture".into(), profile, library: Default::default() }];
//! let address = serve(std::net::TcpListener::bind("127.0.0.1:0")?, Viewer { inputs, sources: None })?;
//! println!("open {address}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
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
