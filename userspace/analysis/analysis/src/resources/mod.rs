//! The registers, LDS and scratch that each kernel uses, and the occupancy that they allow.
//!
//! A code object has the exact numbers. Without one, the numbers are the profiler's, and the row's
//! `reason` says where those may mislead.

mod compiled;
mod launches;
mod usage;

pub use self::launches::resource_usage;
pub(crate) use self::launches::workgroup_count;
pub use self::usage::ResourceUsage;
pub(crate) use self::usage::SIMDS_PER_UNIT;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Demand, demands};
