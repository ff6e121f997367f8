//! What a profile means. Every front end asks these functions, and none of them does I/O.
//!
//! Results are lists of rows, whose fields are the columns of every output. Missing is never 0.
//!
//! ```no_run
//! let profile = gpmu_profile::open("profile.gpmu".as_ref())?;
//! for kernel in gpmu_analysis::kernels::times(&profile) {
//!     println!("{}: {} calls", kernel.name, kernel.calls);
//! }
//! # Ok::<(), gpmu_profile::Error>(())
//! ```
#![forbid(unsafe_code)]

mod cohorts;
mod compat;
mod coverage;
pub mod diff;
pub mod findings;
pub mod kernels;
mod math;
pub mod report;
pub mod resources;
pub mod scopes;
mod shares;
pub mod system;
pub mod tally;
pub mod timeline;
pub mod trace;
mod trust;
pub mod values;

#[doc(hidden)]
pub use crate::compat::lanes;
pub use crate::math::union_ns;
