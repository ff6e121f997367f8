//! How far a value can be trusted, and why. Live counts and recordings use the same types.
//!
//! - A [`Status`] is a [`Quality`] with its [`Reason`]. The two become the `status` and `reason`
//!   columns.
//! - A [`Qualified`] is a value with its status.
//! - A [`Coverage`] scales a count that covers only a part of its time, and gives its status.
//!
//! Code decides by matching on variants. A reason becomes text only where it is printed or stored,
//! and [`Status::from_stored`] turns stored text into a variant again.
//!
//! # Example
//!
//! A counter was multiplexed, so that it ran for 25 of 100 ms, and it counted 1,000.
//!
//! ```
//! use gpmu_metrics::status::{Coverage, Quality, Reason, Status};
//! use pmu_core::cause::Cause;
//!
//! let coverage = Coverage::exact(25_000_000, 100_000_000);
//! let factor = coverage.scale(|| Cause::Multiplexed.into());
//! let mut count = factor.map(|factor| 1000.0 * factor);
//! assert_eq!(count.get(), Some(4000.0));
//! assert_eq!(count.quality(), Quality::Scaled);
//!
//! // Each rule that objects lowers the status. No finding is built on a suspect value.
//! count.lower_to(Status::Suspect(Reason::MaybeFusedOff));
//! assert_eq!(count.get(), Some(4000.0));
//! assert_eq!(count.trusted(), None);
//! assert!(matches!(count.reason(), Some(Reason::MaybeFusedOff)));
//!
//! // These are the two columns.
//! assert_eq!(count.quality().name(), "suspect");
//! assert_eq!(
//!     count.status().reason_text().as_deref(),
//!     Some("this CU may be fused off; amdgpu does not say which are"),
//! );
//! ```
//!
//! # Which of two reasons is shown
//!
//! - When several rules judge one value, [`Status::lower_to`] keeps the worst quality. Among rules
//!   that give the same quality the first wins, so apply the most specific rule first.
//! - When spans of time are added up and each has a reason, the highest [`Reason::rank`] wins.

mod causes;
mod code;
mod coverage;
mod qualified;
mod quality;
mod reason;

pub use self::causes::Causes;
pub use self::coverage::Coverage;
pub use self::qualified::{Qualified, Status};
pub use self::quality::Quality;
pub use self::reason::{Peak, Rank, Reason, WrongFormula};
