//! Opens a capture, and answers questions about it with typed tables.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]
