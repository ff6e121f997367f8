//! The counters and metrics of a [`Tally`](crate::tally::Tally), each with its status.
//!
//! An [`Evaluator`] scales each count to the mean call, passes it through the gate, and computes
//! metrics from the results. Every result comes in two forms. A [`QualifiedValue`] has a typed
//! status, for code that decides by it. A [`Value`] has the status as text, and is what is
//! serialised.

mod engines;
mod evaluator;
mod inputs;
mod row;
mod trust;

pub use self::evaluator::Evaluator;
pub use self::row::{QualifiedValue, Value};
