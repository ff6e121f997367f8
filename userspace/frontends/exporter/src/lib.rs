//! The Prometheus exporter of gpmu serve.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]
