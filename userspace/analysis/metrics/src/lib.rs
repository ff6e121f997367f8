//! Derived metrics: one evaluator over values with dimensions, and the definitions that it runs.
//!
//! A [`Library`] holds the built-in definitions and the user's. It compiles a name or an expression
//! for one [`Gpu`] into a [`Formula`], which says what it needs counted, and turns [`Count`]s into an
//! [`Outcome`]. Nothing here does I/O.
//!
//! ```
//! use gpmu_metrics::{Count, Gpu, Library};
//!
//! let gpu = Gpu::new("gfx1201");
//! let formula = Library::default().compile("l2_hit_percent", &gpu)?;
//! let counts: Vec<Count> = formula.inputs().iter()
//!     .map(|input| Count::total(if input.name == "gl2c_hit" { 75.0 } else { 25.0 }, None))
//!     .collect();
//! assert_eq!(formula.evaluate(&counts, &gpu).values.scalar(), Some(75.0));
//! # Ok::<(), gpmu_metrics::Error>(())
//! ```
#![forbid(unsafe_code)]

pub mod balance;
pub mod builtin;
mod error;
mod evaluate;
mod expression;
mod file;
mod formula;
pub mod gate;
mod gpu;
mod library;
mod link;
pub mod pack;
mod quality;
pub mod rdc;
pub mod sheet;
mod syntax;
pub mod tensor;

pub use crate::error::Error;
pub use crate::evaluate::{Count, Outcome};
pub use crate::file::MAX_FILE_BYTES;
pub use crate::formula::{Formula, Input};
pub use crate::gpu::{Constant, Gpu};
pub use crate::library::{About, Library};
pub use crate::quality::Quality;
pub use crate::syntax::split_list;
