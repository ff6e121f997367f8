//! The recorder, and the control of captures by other programs.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]
