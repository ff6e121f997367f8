//! What the tests of the `gpmu` binary share.

// Each test binary compiles this module, and uses only a part of it.
#![allow(dead_code, unused_imports)]

mod binary;
mod checks;
pub mod mcp;
mod process;
pub mod recording;
mod server;
pub mod stand_ins;
mod terminal;
mod tree;
pub mod triggers;

pub use binary::*;
pub use checks::*;
pub use process::*;
pub use server::Server;
pub use terminal::Terminal;
pub use tree::*;
