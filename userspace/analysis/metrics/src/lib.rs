//! Derived metrics, and the types that say how far a value can be trusted. Nothing here does I/O.
//!
//! A [`Library`] holds the built-in definitions and the user's. It compiles a name or an expression
//! for one [`Gpu`] into a [`Formula`]. The formula says which counters it needs, and turns an
//! [`InputCount`] of each into [`MetricValues`].
//!
//! ```
//! use gpmu_metrics::{Gpu, InputCount, Library, Qualified};
//!
//! let gpu = Gpu::new("gfx1201");
//! let formula = Library::default().compile("l2_hit_percent", &gpu)?;
//! let mut counts = Vec::new();
//! for input in formula.inputs() {
//!     let total = if input.name == "gl2c_hit" { 75.0 } else { 25.0 };
//!     counts.push(InputCount::total(Qualified::measured(total), None));
//! }
//! assert_eq!(formula.compute(&counts, &gpu).scalar(), Qualified::measured(75.0));
//! # Ok::<(), gpmu_metrics::Error>(())
//! ```
//!
//! | To learn about | Read |
//! |---|---|
//! | A value with its status and reason, and the scaling of partial counts | [`status`] |
//! | The part of a GPU that a value is for | [`Location`] |
//! | The rules that every value must pass | [`gate`] |
//! | The built-in metrics, and how to add one | [`builtin`] |
//! | The groups of metrics that are shown together | [`panel`] |
//! | The most that each unit and each level of memory can do | [`peaks`] |
//! | Fitting counters into the fewest groups | [`pack`] |
//! | Expressions on the counters of a thread trace | [`derived`] |
#![forbid(unsafe_code)]

pub mod balance;
pub mod builtin;
mod compat;
mod data_sheets;
pub mod derived;
mod error;
mod evaluate;
mod expression;
mod file;
mod formula;
pub mod gate;
mod gpu;
mod library;
mod link;
mod location;
mod missing;
mod nesting;
pub mod pack;
pub mod panel;
pub mod peaks;
pub mod rdc;
pub mod status;
mod syntax;
pub mod tensor;
mod user;
mod values;

#[allow(deprecated)]
#[doc(hidden)]
pub use crate::compat::{Count, Outcome, sheet};
pub use crate::error::Error;
pub use crate::file::MAX_FILE_BYTES;
pub use crate::formula::{About, Formula, Input};
pub use crate::gpu::{Constant, Gpu};
pub use crate::library::Library;
pub use crate::location::{Location, ParseLocationError};
pub use crate::missing::missing_counters;
pub use crate::status::{Coverage, Qualified, Quality, Reason, Status};
pub use crate::syntax::split_list;
pub use crate::values::{InputCount, MetricValues};
