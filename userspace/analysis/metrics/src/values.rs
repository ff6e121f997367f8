//! What a formula takes, and what it gives.

use crate::status::{Qualified, Quality, Reason, Status};
use crate::tensor::{Index, Tensor};

/// What was counted for one [input](crate::Formula::inputs) of a formula.
///
/// ```
/// use gpmu_metrics::{InputCount, Qualified, Reason, Status};
///
/// // The sum over 4 instances was scaled up to 10 ms, and was counted in the second pass.
/// let total = Qualified::new(8000.0, Status::Scaled(Reason::PerfCountedPart));
/// let count = InputCount {
///     pass: 1,
///     duration_s: Some(0.01),
///     ..InputCount::total(total, Some(4))
/// };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct InputCount {
    /// A count for each instance, or else their sum. The counts are scaled to the whole time.
    pub values: Qualified<Tensor>,
    /// How many instances each of the values is the sum of, if that is known.
    pub summed: Option<usize>,
    /// Counts with the same number were taken at the same time.
    pub pass: usize,
    /// The time that the counts stand for, if that is known.
    pub duration_s: Option<f64>,
}

impl InputCount {
    /// A count for each instance, in pass 0 and without a duration.
    pub fn per_instance(values: Qualified<Tensor>) -> Self {
        Self {
            values,
            summed: Some(1),
            pass: 0,
            duration_s: None,
        }
    }

    /// The sum over so many instances, in pass 0 and without a duration.
    pub fn total(total: Qualified, instances: Option<usize>) -> Self {
        Self {
            summed: instances,
            ..Self::per_instance(total.map(Tensor::from))
        }
    }
}

/// The result of a formula. It is one number, unless the expression leaves dimensions.
///
/// Some elements can lack a value while others have one, as when one engine's divisor is 0. So each
/// element comes with its own status.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricValues {
    /// An element that has no value is not finite.
    pub(crate) tensor: Tensor,
    /// The status of the elements that have a value. It is `Unavailable` if none has.
    pub(crate) status: Status,
    /// The reason why the other elements have no value, if there are any.
    pub(crate) missing: Option<Reason>,
}

impl MetricValues {
    /// The result of an evaluation that gave `tensor`. `missing` explains its elements that have no
    /// value; if nothing does, they have overflowed.
    pub(crate) fn new(tensor: Tensor, status: Status, missing: Option<Reason>) -> Self {
        let any_has_value = tensor.elements().any(|(_, value)| value.is_finite());
        let any_lacks_value = tensor.elements().any(|(_, value)| !value.is_finite());
        let missing = any_lacks_value.then(|| missing.unwrap_or(Reason::Overflow));
        if !any_has_value {
            return Self {
                tensor,
                ..Self::unavailable(missing.unwrap_or(Reason::NoUnitSelected))
            };
        }
        Self {
            tensor,
            status,
            missing,
        }
    }

    /// One element without a value, for this reason.
    pub fn unavailable(reason: Reason) -> Self {
        Self {
            tensor: f64::NAN.into(),
            status: Status::Unavailable(reason.clone()),
            missing: Some(reason),
        }
    }

    /// The result as one number. A result that has dimensions is [`Reason::NotReduced`].
    pub fn scalar(&self) -> Qualified {
        match (self.tensor.scalar(), &self.status) {
            (Some(value), status) => Qualified::new(value, status.clone()),
            (None, Status::Unavailable(reason)) => Qualified::unavailable(reason.clone()),
            (None, _) => Qualified::unavailable(Reason::NotReduced),
        }
    }

    /// The value of each unit that exists.
    pub fn elements(&self) -> impl Iterator<Item = (Index, Qualified)> + '_ {
        self.tensor
            .elements()
            .map(|(index, value)| (index, self.qualify(value)))
    }

    fn qualify(&self, value: f64) -> Qualified {
        match &self.missing {
            Some(reason) if !value.is_finite() => Qualified::unavailable(reason.clone()),
            _ => Qualified::new(value, self.status.clone()),
        }
    }

    /// The length of each axis of the result.
    pub fn shape(&self) -> Index {
        self.tensor.shape()
    }

    /// The quality of the elements that have a value. It is `Unavailable` if none has.
    pub fn quality(&self) -> Quality {
        self.status.quality()
    }
}
