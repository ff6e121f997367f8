//! The operations that both syntaxes are parsed into, and the arithmetic that both evaluators use.
//!
//! An expression is a flat list of [`Node`]s. Each node refers only to earlier ones, and the result
//! is last, so nothing that walks an expression needs to recurse. `a * (b + 1)` is:
//!
//! ```text
//! 0: Name(a)   1: Name(b)   2: Number(1)   3: Add [1, 2]   4: Multiply [0, 3]
//! ```

use std::ops::Range;

use crate::tensor::{Axis, Fold, SCALAR_SHAPE, Tensor, TensorError};

/// An operator between two values. A comparison or a logical operator gives 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Equal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    And,
    Or,
}

impl Binary {
    /// Applies the operator. If either operand is NaN, so is the result.
    pub(crate) fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            _ if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Equal => (left == right).into(),
            Self::Less => (left < right).into(),
            Self::Greater => (left > right).into(),
            Self::AtMost => (left <= right).into(),
            Self::AtLeast => (left >= right).into(),
            Self::And => (left != 0.0 && right != 0.0).into(),
            Self::Or => (left != 0.0 || right != 0.0).into(),
        }
    }
}

/// The operation of a node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// A literal.
    Number(f64),
    /// A name as it was written, with its value of the `accumulate` term. Linking replaces it.
    Name { name: String, accumulate: u8 },
    /// The counter with this index among the inputs of a formula.
    Input(usize),
    /// The constant of the GPU with this name.
    Constant(String),
    /// Combines two arguments element by element.
    Binary(Binary),
    /// Collapses these axes of the argument.
    Reduce(Fold, Vec<Axis>),
    /// Keeps these positions of the argument.
    Select(Axis, Vec<usize>),
    /// Keeps positions that are computed. The arguments are the value and either one position, or a
    /// start, a stop and perhaps a step.
    Slice(Axis),
    /// Drops one position. The arguments are the value and the position.
    Remove(Axis),
    /// Subtracts from each element the one before it, which makes the axis one shorter.
    Delta(Axis),
    /// Gives the numbers from 0 to below the argument.
    Linear(Axis),
}

/// An operation with its arguments.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) op: Op,
    /// The indices of the earlier nodes whose results the operation takes.
    pub(crate) arguments: Vec<usize>,
    /// The bytes of the expression's text that the node stands for.
    pub(crate) span: Range<usize>,
}

/// The ways in which an operation can fail to apply to its arguments.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpError {
    #[error(transparent)]
    Tensor(#[from] TensorError),
    #[error("a position or a length must be one number; reduce it")]
    NotScalar,
    #[error("{} has {length} positions, so {position} is outside it", axis.name())]
    OutsideAxis {
        axis: Axis,
        length: usize,
        position: i64,
    },
    #[error("that leaves nothing of {}", .0.name())]
    NothingLeft(Axis),
    #[error("a step is 1 or more")]
    StepBelowOne,
    #[error("a length is 1 or more")]
    LengthBelowOne,
    #[error("this step needs counts")]
    NeedsCounts,
}

/// Reads an argument as an integer. A fraction is cut off.
fn integer(argument: &Tensor) -> Result<i64, OpError> {
    let number = argument.scalar().ok_or(OpError::NotScalar)?;
    Ok(number as i64)
}

/// Reads an argument as an integer, which is `None` if it is below 1.
fn positive_integer(argument: &Tensor) -> Result<Option<usize>, OpError> {
    let number = usize::try_from(integer(argument)?).ok();
    Ok(number.filter(|&number| number > 0))
}

/// One axis of a value, for the operations that keep some of its positions.
struct Along<'a> {
    value: &'a Tensor,
    axis: Axis,
    length: usize,
}

impl<'a> Along<'a> {
    fn new(value: &'a Tensor, axis: Axis) -> Self {
        Self {
            value,
            axis,
            length: value.shape()[axis as usize],
        }
    }

    /// Reads an argument as a position below `limit`. A negative one counts from the end.
    fn position_below(&self, argument: &Tensor, limit: usize) -> Result<usize, OpError> {
        let given = integer(argument)?;
        let from_start = if given < 0 {
            given + self.length as i64
        } else {
            given
        };
        match usize::try_from(from_start) {
            Ok(position) if position < limit => Ok(position),
            _ => Err(OpError::OutsideAxis {
                axis: self.axis,
                length: self.length,
                position: given,
            }),
        }
    }

    fn position(&self, argument: &Tensor) -> Result<usize, OpError> {
        self.position_below(argument, self.length)
    }

    fn keep(&self, positions: impl IntoIterator<Item = usize>) -> Result<Tensor, OpError> {
        let positions: Vec<usize> = positions.into_iter().collect();
        if positions.is_empty() {
            return Err(OpError::NothingLeft(self.axis));
        }
        Ok(self.value.select(self.axis, &positions)?)
    }

    fn slice(
        &self,
        start: &Tensor,
        stop: &Tensor,
        step: Option<&Tensor>,
    ) -> Result<Tensor, OpError> {
        let step = match step {
            Some(step) => positive_integer(step)?.ok_or(OpError::StepBelowOne)?,
            None => 1,
        };
        let start = self.position(start)?;
        // The stop is exclusive, so it can be just past the end.
        let stop = self.position_below(stop, self.length + 1)?;
        self.keep((start..stop).step_by(step))
    }

    fn remove(&self, position: &Tensor) -> Result<Tensor, OpError> {
        let removed = self.position(position)?;
        self.keep((0..self.length).filter(|&position| position != removed))
    }

    fn delta(&self) -> Result<Tensor, OpError> {
        let later = self.keep(1..self.length)?;
        let earlier = self.keep(0..self.length - 1)?;
        Ok(later.zip(&earlier, |later, earlier| later - earlier)?)
    }
}

fn linear(axis: Axis, length: &Tensor) -> Result<Tensor, OpError> {
    let mut shape = SCALAR_SHAPE;
    shape[axis as usize] = positive_integer(length)?.ok_or(OpError::LengthBelowOne)?;
    Ok(Tensor::generate(shape, |index| {
        index[axis as usize] as f64
    })?)
}

impl Op {
    /// The reduction of every axis, which leaves one number.
    pub(crate) fn reduce_all(fold: Fold) -> Self {
        Self::Reduce(fold, Axis::ALL.to_vec())
    }

    /// A name without the `accumulate` term.
    pub(crate) fn name(name: &str) -> Self {
        Self::Name {
            name: name.into(),
            accumulate: 0,
        }
    }

    /// Applies an operation that needs nothing but its arguments: no name, input or constant.
    pub(crate) fn apply(&self, arguments: &[&Tensor]) -> Result<Tensor, OpError> {
        match (self, arguments) {
            (Self::Number(number), []) => Ok((*number).into()),
            (Self::Binary(operator), [left, right]) => {
                Ok(left.zip(right, |left, right| operator.apply(left, right))?)
            }
            (Self::Reduce(fold, axes), [value]) => Ok(value.reduce(*fold, axes)),
            (Self::Select(axis, positions), [value]) => Ok(value.select(*axis, positions)?),
            (Self::Slice(axis), [value, position]) => {
                let along = Along::new(value, *axis);
                along.keep([along.position(position)?])
            }
            (Self::Slice(axis), [value, start, stop, step @ ..]) => {
                Along::new(value, *axis).slice(start, stop, step.first().copied())
            }
            (Self::Remove(axis), [value, position]) => Along::new(value, *axis).remove(position),
            (Self::Delta(axis), [value]) => Along::new(value, *axis).delta(),
            (Self::Linear(axis), [length]) => linear(*axis, length),
            _ => Err(OpError::NeedsCounts),
        }
    }
}
