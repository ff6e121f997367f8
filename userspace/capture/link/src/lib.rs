//! What the HIP tracer and the Vulkan layer both need inside a program: the connection to the
//! recorder, a thread of their own, a bounded wait at the end, and a way to fail in silence.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.

#[forbid(unsafe_code)]
mod drain;
#[forbid(unsafe_code)]
mod link;
mod os;
#[forbid(unsafe_code)]
pub mod panics;

pub use crate::drain::drain;
pub use crate::link::{BUFFER_BYTES, Link, Subject};
pub use crate::os::{origin, spawn};
