//! The server of `gpmu view`. It keeps a capture's events in memory, and answers the page with only
//! as much as fits the page's pixels.
//!
//! ```no_run
//! use std::net::TcpListener;
//!
//! use gpmu_viewer::{Input, Viewer, serve};
//!
//! let input = Input {
//!     name: "capture".into(),
//!     profile: gpmu_profile::open("capture".as_ref())?,
//!     library: Default::default(),
//! };
//! let viewer = Viewer { inputs: vec![input], sources: None };
//! let address = serve(TcpListener::bind("127.0.0.1:0")?, viewer)?;
//! println!("open {address}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The numbers come from `gpmu_session` and `gpmu_analysis`, as those of the command line do. A
//! request passes through the modules in this order:
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Checks the token and the host |
//! | `page` | Serves the page's files, which are plain JavaScript modules under `web/` |
//! | `api` | Answers the routes, each of which has a request type and an answer type |
//! | `capture`, `run` | Read thread traces in the background, and cache what is derived from them |
//! | `recording` | Sorts the work, the calls and the samples of a recording into tracks and plots |
//! | `draw` | Indexes events, and reduces any range of them to pixels |
#![forbid(unsafe_code)]

mod api;
mod capture;
mod destination;
mod draw;
mod error;
mod latest;
mod page;
mod recording;
mod run;
mod server;
mod source;

pub use crate::capture::Input;
pub use crate::server::{Opening, Viewer, serve, serve_while_opening};
