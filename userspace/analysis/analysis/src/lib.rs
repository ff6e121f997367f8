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

/// The length of the time in which at least one of these spans was going on.
pub fn union_ns(spans: impl Iterator<Item = (u64, u64)>) -> u64 {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable();
    spans
        .into_iter()
        .fold((0, 0), |(total, reached), (start, end)| {
            (
                total + end.saturating_sub(start.max(reached)),
                end.max(reached),
            )
        })
        .0
}

fn percent(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| 100.0 * part / whole)
}
