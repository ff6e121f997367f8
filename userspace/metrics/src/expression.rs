//! What every syntax is parsed into.

use std::ops::Range;

use crate::tensor::{Axis, Fold};

/// An operator between two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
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
}

/// A step, with the earlier ones whose results it takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) arguments: Vec<usize>,
    /// The bytes of the text that it stands for.
    pub(crate) span: Range<usize>,
}
