//! The Model Context Protocol server of `gpmu mcp`, which lets coding agents analyse captures.
//!
//! [`serve`] speaks JSON-RPC, one message on each line, over a pair of streams. The tools that
//! analyse ask a `gpmu_session::Session`, so they give the same rows as the command line.
//!
//! To add a tool, write its arguments in `arguments.rs`, its function in `analysis.rs`, and its row
//! in `tools.rs`.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

mod analysis;
mod answer;
mod arguments;
mod captures;
mod error;
mod profiling;
mod rpc;
mod server;
mod tools;

pub use crate::server::serve;
pub use crate::tools::Settings;
