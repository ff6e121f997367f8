//! The Model Context Protocol server of gpmu mcp.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]
