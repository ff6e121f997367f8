//! Released items that have been replaced.
//!
//! The structs are hidden where they are re-exported, and not here. rustdoc leaves out the auto
//! traits of a hidden struct, which `make compat` would take for a break.
#![allow(deprecated, missing_docs)]

use crate::error::Error;
use crate::formula::Formula;
use crate::gpu::Gpu;
use crate::status::{Qualified, Quality, Reason, Status};
use crate::tensor::{Index, Tensor};
use crate::values::{InputCount, MetricValues};

/// The released path of [`crate::derived`].
#[doc(hidden)]
#[deprecated(note = "use `derived`")]
pub mod sheet {
    pub use crate::derived::{Definition, MAX_DEFINITIONS};

    #[deprecated(note = "use `derived::DerivedCounters`")]
    pub use crate::derived::DerivedCounters as Sheet;
}

#[doc(hidden)]
#[deprecated(note = "use `pack::CounterGroup`")]
pub type Group = crate::pack::CounterGroup;

#[deprecated(note = "use `InputCount`")]
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub values: Tensor,
    pub summed: Option<usize>,
    pub pass: usize,
    pub duration_s: Option<f64>,
    pub quality: Quality,
    pub reason: Option<String>,
}

impl Count {
    pub fn instances(values: Tensor) -> Self {
        Self {
            values,
            summed: Some(1),
            pass: 0,
            duration_s: None,
            quality: Quality::Measured,
            reason: None,
        }
    }

    pub fn total(value: f64, instances: Option<usize>) -> Self {
        Self {
            summed: instances,
            ..Self::instances(value.into())
        }
    }
}

impl From<&Count> for InputCount {
    fn from(count: &Count) -> Self {
        let status = Status::from_stored(count.quality, count.reason.as_deref());
        Self {
            values: Qualified::new(count.values.clone(), status),
            summed: count.summed,
            pass: count.pass,
            duration_s: count.duration_s,
        }
    }
}

#[deprecated(note = "use `MetricValues`")]
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub values: Tensor,
    pub quality: Quality,
    pub reason: Option<String>,
    pub missing: Option<String>,
}

impl Outcome {
    pub fn unavailable(reason: String) -> Self {
        MetricValues::unavailable(Reason::Stored(reason)).into()
    }
}

impl From<MetricValues> for Outcome {
    fn from(values: MetricValues) -> Self {
        Self {
            values: values.tensor,
            quality: values.status.quality(),
            reason: values.status.reason_text(),
            missing: values.missing.map(|reason| reason.to_string()),
        }
    }
}

fn input_counts(counts: &[Count]) -> Vec<InputCount> {
    counts.iter().map(InputCount::from).collect()
}

impl Formula {
    #[doc(hidden)]
    #[deprecated(note = "use `compute`")]
    pub fn evaluate(&self, counts: &[Count], gpu: &Gpu) -> Outcome {
        self.compute(&input_counts(counts), gpu).into()
    }

    #[doc(hidden)]
    #[deprecated(note = "use `compute_with`")]
    pub fn evaluate_with(
        &self,
        counts: &[Count],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> Outcome {
        self.compute_with(&input_counts(counts), constant).into()
    }

    #[doc(hidden)]
    #[deprecated(note = "use `try_compute`")]
    pub fn try_evaluate(
        &self,
        counts: &[Count],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> Result<Outcome, Error> {
        Ok(self.try_compute(&input_counts(counts), constant)?.into())
    }
}

impl Tensor {
    #[doc(hidden)]
    #[deprecated(note = "use `generate`")]
    pub fn from_fn(shape: Index, element: impl FnMut(Index) -> f64) -> Result<Self, String> {
        Self::generate(shape, element).map_err(|error| error.to_string())
    }

    #[doc(hidden)]
    #[deprecated(note = "use `from_sums`")]
    pub fn sums(
        shape: Index,
        elements: impl Iterator<Item = (Index, f64)>,
    ) -> Result<Self, String> {
        Self::from_sums(shape, elements).map_err(|error| error.to_string())
    }

    #[doc(hidden)]
    #[deprecated(note = "use `from_elements`")]
    pub fn sparse(elements: &[(Index, f64)]) -> Result<Self, String> {
        Self::from_elements(elements).map_err(|error| error.to_string())
    }
}
