//! The analysis of GPU profiles. Every front end calls these functions, and none of them does I/O.
//!
//! Most results are lists of rows. The fields of a row are the columns of the JSON and CSV output,
//! so their names and their order are public interface. A missing value is `None`, and never 0.
//!
//! ```no_run
//! let profile = gpmu_profile::open("profile.gpmu".as_ref())?;
//! for kernel in gpmu_analysis::kernels::times(&profile) {
//!     println!("{}: {} calls", kernel.name, kernel.calls);
//! }
//! # Ok::<(), gpmu_profile::Error>(())
//! ```
//!
//! | To learn | Read |
//! |---|---|
//! | How long each kernel or scope took | [`kernels`], [`scopes`] |
//! | Where the time of a run went | [`schedule`], and then [`breakdown`], [`steps`] or [`groups`] |
//! | What was counted for each kernel, scope or GPU | [`tally`] |
//! | The counters and metrics of a tally, and how far to trust them | [`values`] |
//! | The speed of light, the memory chart and the other panels | [`panels`] |
//! | The registers, LDS and occupancy of each kernel | [`resources`] |
//! | What the copies and the sensors show | [`system`] |
//! | Which kernels got slower | [`diff`] |
//! | What a thread trace shows | [`trace`] |
//! | All of that at once, and what to do about it | [`report`], [`findings`] |
#![forbid(unsafe_code)]

pub mod breakdown;
mod compat;
pub mod diff;
pub mod families;
pub mod findings;
pub mod groups;
pub mod kernels;
mod math;
pub mod panels;
pub mod report;
pub mod resources;
pub mod schedule;
pub mod scopes;
pub mod steps;
mod summary;
pub mod system;
pub mod tally;
pub mod timeline;
pub mod trace;
pub mod values;

#[doc(hidden)]
pub use crate::compat::lanes;
pub use crate::math::union_ns;
