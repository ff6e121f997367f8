//! What every syntax is parsed into.

use std::ops::Range;

use crate::tensor::{Axis, Fold, Tensor};

/// An operator between two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Least,
    Greatest,
    Equal,
    Less,
    Greater,
    AtMost,
    AtLeast,
    And,
    Or,
}

impl Binary {
    pub(crate) fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            _ if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Least => left.min(right),
            Self::Greatest => left.max(right),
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

/// A step of a calculation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Number(f64),
    /// A name, and its value of the `accumulate` term. Linking replaces it.
    Name(String, u8),
    /// One of the formula's inputs.
    Input(usize),
    Constant(String),
    Binary(Binary),
    Reduce(Fold, Vec<Axis>),
    /// Keeps these positions.
    Select(Axis, Vec<usize>),
    /// Keeps the position that its second argument gives, or those from there to its third, in steps of its fourth.
    Slice(Axis),
    Remove(Axis),
    /// Each element less the one before it.
    Delta(Axis),
    /// The numbers from 0 to below its argument.
    Linear(Axis),
}

fn whole(value: &Tensor) -> Result<i64, String> {
    value
        .scalar()
        .map(|number| number as i64)
        .ok_or_else(|| "a position or a length must be one number; reduce it".into())
}

impl Op {
    /// Works out a step that needs nothing but its arguments.
    pub(crate) fn apply(&self, arguments: &[&Tensor]) -> Result<Tensor, String> {
        let length = |axis: Axis| {
            arguments
                .first()
                .map_or(0, |value| value.shape()[axis as usize])
        };
        // A negative position counts from the end. The stop of a slice can be just past that.
        let position = |axis: Axis, value: &Tensor, past: usize| {
            let given = whole(value)?;
            let position = usize::try_from(if given < 0 {
                given + length(axis) as i64
            } else {
                given
            })
            .ok();
            position
                .filter(|&position| position < length(axis) + past)
                .ok_or_else(|| {
                    format!(
                        "{} has {} positions, so {given} is outside it",
                        axis.name(),
                        length(axis)
                    )
                })
        };
        let keep = |value: &Tensor, axis: Axis, positions: Vec<usize>| match positions.is_empty() {
            true => Err(format!("that leaves nothing of {}", axis.name())),
            false => value.pick(axis, &positions),
        };
        match (self, arguments) {
            (Self::Number(number), []) => Ok((*number).into()),
            (Self::Binary(operator), [left, right]) => {
                left.zip(right, |left, right| operator.apply(left, right))
            }
            (Self::Reduce(fold, axes), [value]) => Ok(value.reduce(*fold, axes)),
            (Self::Select(axis, positions), [value]) => value.pick(*axis, positions),
            (&Self::Slice(axis), [value, only]) => {
                keep(value, axis, vec![position(axis, only, 0)?])
            }
            (&Self::Slice(axis), [value, start, stop, step @ ..]) => {
                let step = step.first().map_or(Ok(1), |step| whole(step))?;
                let step = usize::try_from(step)
                    .ok()
                    .filter(|&step| step > 0)
                    .ok_or("a step is 1 or more")?;
                keep(
                    value,
                    axis,
                    (position(axis, start, 0)?..position(axis, stop, 1)?)
                        .step_by(step)
                        .collect(),
                )
            }
            (&Self::Remove(axis), [value, gone]) => {
                let gone = position(axis, gone, 0)?;
                keep(
                    value,
                    axis,
                    (0..length(axis)).filter(|&at| at != gone).collect(),
                )
            }
            (&Self::Delta(axis), [value]) => {
                let later = keep(value, axis, (1..length(axis)).collect())?;
                later.zip(
                    &keep(value, axis, (0..length(axis) - 1).collect())?,
                    |later, earlier| later - earlier,
                )
            }
            (&Self::Linear(axis), [count]) => {
                let mut shape = [1; Axis::ALL.len()];
                shape[axis as usize] = usize::try_from(whole(count)?)
                    .ok()
                    .filter(|&count| count > 0)
                    .ok_or("a length is 1 or more")?;
                Tensor::from_fn(shape, |index| index[axis as usize] as f64)
            }
            _ => Err("this step needs counts".into()),
        }
    }
}

/// A step, with the earlier ones whose results it takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) arguments: Vec<usize>,
    /// The bytes of the text that it stands for.
    pub(crate) span: Range<usize>,
}
