//! The evaluator of compiled formulas, which keeps track of how far its result can be trusted.
//!
//! It runs the steps of a formula in order. The result has the worst status of the counts that went
//! into it, and of what the gate says of each built-in metric on the way.

use std::borrow::Cow;

use crate::error::Error;
use crate::expression::{Binary, Op};
use crate::formula::{self, Formula};
use crate::gate;
use crate::gpu::{DURATION, Gpu};
use crate::status::{Reason, Status};
use crate::tensor::{Axis, Fold, Tensor, TensorError};
use crate::values::{InputCount, MetricValues};

/// The passes whose counts went into a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passes {
    /// The value is made of constants.
    None,
    Single(usize),
    Several,
}

impl Passes {
    fn union(self, other: Passes) -> Passes {
        match (self, other) {
            (Passes::None, passes) | (passes, Passes::None) => passes,
            _ if self == other => self,
            _ => Passes::Several,
        }
    }
}

/// The result of one step.
struct Operand<'a> {
    tensor: Cow<'a, Tensor>,
    passes: Passes,
    /// How many instances each element is the sum of, as in [`InputCount::summed`].
    summed: Option<usize>,
}

impl Operand<'_> {
    fn new(tensor: Tensor, passes: Passes) -> Self {
        Self {
            tensor: Cow::Owned(tensor),
            passes,
            summed: Some(1),
        }
    }

    /// Whether the elements are single instances, and not sums of several.
    fn has_instances(&self) -> bool {
        self.summed == Some(1)
    }
}

/// What stopped an evaluation early.
enum Stop {
    /// The formula is fine, but these counts give it no value.
    Unavailable(Reason),
    /// The dimensions of a step do not fit.
    Dimensions { step: usize, error: TensorError },
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Unavailable(reason)
    }
}

/// Whether an operation on two elements has a meaning.
fn is_defined(operator: Binary, left: f64, right: f64, passes: Passes) -> bool {
    match operator {
        Binary::Divide => right != 0.0,
        // A total can be less than its part only if the two were counted at different times.
        Binary::Subtract if passes == Passes::Several => !(0.0..right).contains(&left),
        _ => true,
    }
}

/// One evaluation of a formula.
struct Evaluation<'a> {
    formula: &'a Formula,
    counts: &'a [InputCount],
    constant: &'a dyn Fn(&str) -> Option<f64>,
    /// The worst status so far.
    status: Status,
    /// The reason for the first element that lost its value.
    missing: Option<Reason>,
}

impl<'a> Evaluation<'a> {
    fn read_input(&mut self, input: usize) -> Result<Operand<'a>, Reason> {
        let name = &self.formula.inputs[input].name;
        let Some(count) = self.counts.get(input) else {
            return Err(Reason::InputNotCounted {
                counter: name.clone(),
            });
        };
        let Some(tensor) = count.values.value() else {
            return Err(count.values.reason().cloned().unwrap_or(Reason::Unknown));
        };
        if let Status::Suspect(reason) = count.values.status() {
            if tensor.elements().all(|(_, value)| value == 0.0) {
                return Err(Reason::SuspectZero {
                    counter: name.clone(),
                    reason: Box::new(reason.clone()),
                });
            }
        }
        self.status.lower_to(count.values.status().clone());
        Ok(Operand {
            tensor: Cow::Borrowed(tensor),
            passes: Passes::Single(count.pass),
            summed: count.summed,
        })
    }

    fn read_constant(&self, name: &str) -> Result<f64, Reason> {
        if name == DURATION {
            let counted = self.counts.iter().find_map(|count| count.duration_s);
            let duration = counted.or_else(|| (self.constant)(name));
            return duration.ok_or(Reason::DurationUnknown);
        }
        (self.constant)(name).ok_or_else(|| Reason::ConstantUnknown { name: name.into() })
    }

    /// Applies an operator. An element for which it is not defined loses its value.
    fn binary(
        &mut self,
        step: usize,
        operator: Binary,
        left: &Operand<'_>,
        right: &Operand<'_>,
    ) -> Result<Operand<'a>, TensorError> {
        let passes = left.passes.union(right.passes);
        let mut any_undefined = false;
        let mut is_left_zero = true;
        let tensor = left.tensor.zip(&right.tensor, |left, right| {
            if is_defined(operator, left, right, passes) {
                operator.apply(left, right)
            } else {
                any_undefined = true;
                is_left_zero &= left == 0.0;
                f64::NAN
            }
        })?;
        if any_undefined && self.missing.is_none() {
            self.missing = Some(self.why_undefined(step, operator, is_left_zero));
        }
        let summed = if left.has_instances() {
            right.summed
        } else {
            left.summed
        };
        Ok(Operand {
            summed,
            ..Operand::new(tensor, passes)
        })
    }

    fn why_undefined(&self, step: usize, operator: Binary, is_left_zero: bool) -> Reason {
        if operator == Binary::Divide {
            let divisor = self.formula.steps[step].arguments[1];
            Reason::DivisionByZero {
                divisor: self.formula.describe(divisor).into(),
                is_dividend_zero: is_left_zero,
            }
        } else {
            Reason::InconsistentPasses {
                difference: self.formula.describe(step).into(),
            }
        }
    }

    /// Reduces an operand. If it holds only sums, the mean stands in for the least or greatest.
    fn reduce(
        &mut self,
        step: usize,
        fold: Fold,
        axes: &[Axis],
        operand: &Operand<'_>,
    ) -> Result<Tensor, Reason> {
        let reduces_all = axes == Axis::ALL;
        if operand.has_instances() || (reduces_all && fold == Fold::Sum) {
            return Ok(operand.tensor.reduce(fold, axes));
        }
        let argument = self.formula.steps[step].arguments[0];
        let name = match self.formula.input_of(argument) {
            Some(input) => input.name.as_str(),
            None => self.formula.describe(argument),
        };
        let instances = match operand.summed {
            Some(instances) if reduces_all => instances,
            _ => return Err(Reason::CannotReduceSum { name: name.into() }),
        };
        // The mean of the XCCs' clocks is also their least and their greatest.
        if fold != Fold::Mean && !formula::is_clock(name) {
            let reason = Reason::MeanOfInstances {
                name: name.into(),
                instances,
            };
            self.status.lower_to(Status::Suspect(reason));
        }
        let mut mean = operand.tensor.reduce(Fold::Sum, axes);
        mean.map_in_place(|sum| sum / instances as f64);
        Ok(mean)
    }

    fn run_step(&mut self, step: usize, arguments: &[&Operand<'a>]) -> Result<Operand<'a>, Stop> {
        let misfit = |error| Stop::Dimensions { step, error };
        match (&self.formula.steps[step].op, arguments) {
            (Op::Number(number), _) => Ok(Operand::new((*number).into(), Passes::None)),
            (Op::Constant(name), _) => {
                let value = self.read_constant(name)?;
                Ok(Operand::new(value.into(), Passes::None))
            }
            (Op::Input(input), _) => Ok(self.read_input(*input)?),
            (Op::Binary(operator), [left, right]) => {
                self.binary(step, *operator, left, right).map_err(misfit)
            }
            (Op::Reduce(fold, axes), [operand]) => {
                let reduced = self.reduce(step, *fold, axes, operand)?;
                Ok(Operand::new(reduced, operand.passes))
            }
            (Op::Select(axis, positions), [operand]) if operand.has_instances() => {
                let selected = operand.tensor.select(*axis, positions).map_err(misfit)?;
                Ok(Operand::new(selected, operand.passes))
            }
            _ => Err(Reason::CannotSelectFromSum.into()),
        }
    }

    /// Takes the result of a step through the gate, if it is a metric with known bounds.
    fn apply_gate(&mut self, step: usize, result: &mut Operand<'a>) {
        let chip = &self.formula.chip;
        for gated in &self.formula.gated_steps {
            if gated.step != step {
                continue;
            }
            result.tensor.to_mut().map_in_place(|value| {
                let checked =
                    gate::check_metric(gated.metric, gated.unit, value, chip, self.constant);
                self.status.lower_to(checked.status().clone());
                checked.get().unwrap_or(value)
            });
        }
    }

    /// Runs all the steps, and returns the result of the last. An empty formula has none.
    fn run(&mut self) -> Result<Option<Tensor>, Stop> {
        let steps = &self.formula.steps;
        // A result is freed after its last use, so that a long formula holds few tensors at once.
        let mut last_use = vec![None; steps.len()];
        for (index, step) in steps.iter().enumerate() {
            for &argument in &step.arguments {
                last_use[argument] = Some(index);
            }
        }
        let mut results: Vec<Option<Operand<'a>>> = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let arguments: Vec<&Operand<'a>> = step
                .arguments
                .iter()
                .filter_map(|&argument| results[argument].as_ref())
                .collect();
            let mut result = self.run_step(index, &arguments)?;
            self.apply_gate(index, &mut result);
            results.push(Some(result));
            for &argument in &step.arguments {
                if last_use[argument] == Some(index) {
                    results[argument] = None;
                }
            }
        }
        let last = results.pop().flatten();
        Ok(last.map(|result| result.tensor.into_owned()))
    }
}

impl Formula {
    /// Computes the metric from a count for each of its [inputs](Formula::inputs).
    pub fn compute(&self, counts: &[InputCount], gpu: &Gpu) -> MetricValues {
        self.compute_with(counts, &|name| gpu.value(name))
    }

    /// Computes the metric with the constants that `constant` gives, such as those of one engine.
    pub fn compute_with(
        &self,
        counts: &[InputCount],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> MetricValues {
        self.try_compute(counts, constant)
            .unwrap_or_else(|error| MetricValues::unavailable(Reason::Failed(error.to_string())))
    }

    /// Computes the metric as [`Formula::compute_with`] does, but dimensions that do not fit are an
    /// error, which points at its place in the expression.
    pub fn try_compute(
        &self,
        counts: &[InputCount],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> Result<MetricValues, Error> {
        let mut evaluation = Evaluation {
            formula: self,
            counts,
            constant,
            status: Status::Measured,
            missing: None,
        };
        match evaluation.run() {
            Ok(Some(tensor)) => Ok(MetricValues::new(
                tensor,
                evaluation.status,
                evaluation.missing,
            )),
            Ok(None) => Err(Error::new("it is empty")),
            Err(Stop::Unavailable(reason)) => Ok(MetricValues::unavailable(reason)),
            Err(Stop::Dimensions { step, error }) => {
                let span = &self.steps[step].span;
                let source = &self.sources[span.source];
                Err(Error::new(error).at(&source.origin, &source.text, span.bytes.start))
            }
        }
    }
}
