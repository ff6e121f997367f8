//! The built-in tracer, in programs that use the real HIP and ROCr on the simulated GPU.
//!
//! The programs are in `tests/hip/traced`.

#[path = "../common/mod.rs"]
mod common;

mod counters;
mod harmless;
mod program;
mod timing;
