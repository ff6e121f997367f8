//! The evaluator, which keeps track of how far its result can be trusted.

use std::borrow::Cow;

use crate::expression::{Binary, Node, Op};
use crate::gate::{self, Verdict};
use crate::gpu::DURATION;
use crate::tensor::{Axis, Fold, Tensor};
use crate::{Error, Formula, Gpu, Quality};

/// What one counter counted, scaled to the whole time.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    /// A count for each instance, or else their sum.
    pub values: Tensor,
    /// How many instances each value is the sum of, if that is known.
    pub summed: Option<usize>,
    /// Counts with the same number were taken at the same time.
    pub pass: usize,
    /// The time that they are for.
    pub duration_s: Option<f64>,
    /// How they came about.
    pub quality: Quality,
    /// Why they are not simply measured.
    pub reason: Option<String>,
}

impl Count {
    /// A measured count for each instance.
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

    /// A measured sum over so many instances.
    pub fn total(value: f64, instances: Option<usize>) -> Self {
        Self {
            summed: instances,
            ..Self::instances(value.into())
        }
    }
}

/// The value of a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// One number, unless the expression leaves dimensions.
    pub values: Tensor,
    /// The quality of the elements that have a value; unavailable if none has.
    pub quality: Quality,
    /// Why they are not simply measured.
    pub reason: Option<String>,
    /// Why the other elements have none.
    pub missing: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passes {
    None,
    One(usize),
    Many,
}

impl Passes {
    fn and(self, other: Passes) -> Passes {
        match (self, other) {
            (Passes::None, only) | (only, Passes::None) => only,
            _ if self == other => self,
            _ => Passes::Many,
        }
    }
}

#[derive(Clone)]
struct Value<'a> {
    tensor: Cow<'a, Tensor>,
    passes: Passes,
    /// As in [`Count`].
    summed: Option<usize>,
}

impl Value<'_> {
    fn new(tensor: Tensor, passes: Passes) -> Self {
        Self {
            tensor: Cow::Owned(tensor),
            passes,
            summed: Some(1),
        }
    }
}

struct Evaluation<'a> {
    formula: &'a Formula,
    counts: &'a [Count],
    constant: &'a dyn Fn(&str) -> Option<f64>,
    quality: Quality,
    reason: Option<String>,
    missing: Option<String>,
}

impl<'a> Evaluation<'a> {
    fn doubt(&mut self, quality: Quality, reason: impl FnOnce() -> Option<String>) {
        if quality > self.quality {
            (self.quality, self.reason) = (quality, reason());
        }
    }

    fn text(&self, index: usize) -> &'a str {
        let (node, part) = &self.formula.nodes[index];
        let part = &self.formula.parts[*part];
        let whole = node.span.len() >= part.text.trim().len() && !part.name.is_empty();
        if whole {
            &part.name
        } else {
            part.text.get(node.span.clone()).unwrap_or_default().trim()
        }
    }

    fn input(&mut self, input: usize) -> Result<Value<'a>, Error> {
        let name = &self.formula.inputs[input].name;
        let count = self
            .counts
            .get(input)
            .ok_or_else(|| Error::unsupported(format!("{name} was not counted")))?;
        let zero = || count.values.elements().all(|(_, value)| value == 0.0);
        let reason = count.reason.as_deref().unwrap_or("no reason is known");
        match count.quality {
            Quality::Unavailable => return Err(Error::unsupported(reason)),
            Quality::Suspect if zero() => {
                return Err(Error::unsupported(format!(
                    "{name} {}: {reason}",
                    gate::SUSPECT_ZERO
                )));
            }
            quality => self.doubt(quality, || count.reason.clone()),
        }
        Ok(Value {
            tensor: Cow::Borrowed(&count.values),
            passes: Passes::One(count.pass),
            summed: count.summed,
        })
    }

    fn constant(&self, name: &str) -> Result<f64, Error> {
        let duration = || {
            self.counts
                .iter()
                .find_map(|count| count.duration_s)
                .filter(|_| name == DURATION)
        };
        duration()
            .or_else(|| (self.constant)(name))
            .ok_or_else(|| match name {
                DURATION => Error::unsupported("the time that the counts are for is not known"),
                _ => Error::unsupported(format!(
                    "{name} is not known for this GPU; give it with --constant {name}=N"
                )),
            })
    }

    fn binary(
        &mut self,
        index: usize,
        operator: Binary,
        left: &Value<'_>,
        right: &Value<'_>,
    ) -> Result<Value<'a>, Error> {
        let (passes, mut lost) = (left.passes.and(right.passes), false);
        let tensor = left.tensor.zip(&right.tensor, |left, right| {
            let sound = match operator {
                Binary::Subtract => passes != Passes::Many || !(0.0..right).contains(&left),
                Binary::Divide => right != 0.0,
                _ => true,
            };
            lost |= !sound;
            if sound {
                operator.apply(left, right)
            } else {
                f64::NAN
            }
        });
        if lost && self.missing.is_none() {
            self.missing = Some(match operator {
                Binary::Divide => {
                    format!(
                        "division by zero: {} is 0",
                        self.text(self.formula.nodes[index].0.arguments[1])
                    )
                }
                _ => format!(
                    "inconsistent across passes: {} is below 0, and its counts are of different times",
                    self.text(index)
                ),
            });
        }
        let summed = if left.summed == Some(1) {
            right.summed
        } else {
            left.summed
        };
        Ok(Value {
            summed,
            ..Value::new(tensor.map_err(Error::new)?, passes)
        })
    }

    fn reduce(
        &mut self,
        index: usize,
        fold: Fold,
        axes: &[Axis],
        value: &Value<'_>,
    ) -> Result<Tensor, Error> {
        let whole = axes == Axis::ALL;
        let argument = self.formula.nodes[index].0.arguments[0];
        let name = match self.formula.nodes[argument].0.op {
            Op::Input(input) => self.formula.inputs[input].name.as_str(),
            _ => self.text(argument),
        };
        match value.summed {
            Some(1) => Ok(value.tensor.reduce(fold, axes)),
            _ if whole && fold == Fold::Sum => Ok(value.tensor.reduce(fold, axes)),
            Some(instances) if whole => {
                // All XCCs share one clock and are given every dispatch, so their mean is also their greatest.
                let is_shared = name.starts_with("grbm_");
                if fold != Fold::Mean && !is_shared {
                    let why = format!(
                        "only the sum of {name} is known, so the mean of its {instances} instances stands in"
                    );
                    self.doubt(Quality::Suspect, || Some(why));
                }
                let sum = value.tensor.reduce(Fold::Sum, axes);
                sum.zip(&(instances as f64).into(), |sum, instances| sum / instances)
                    .map_err(Error::new)
            }
            _ => Err(Error::unsupported(format!(
                "only the sum of {name} is known, not its instances"
            ))),
        }
    }

    fn node(
        &mut self,
        index: usize,
        node: &Node,
        arguments: &[&Value<'a>],
    ) -> Result<Value<'a>, Error> {
        match (&node.op, arguments) {
            (Op::Number(number), _) => Ok(Value::new((*number).into(), Passes::None)),
            (Op::Constant(name), _) => Ok(Value::new(self.constant(name)?.into(), Passes::None)),
            (Op::Input(input), _) => self.input(*input),
            (Op::Binary(operator), [left, right]) => self.binary(index, *operator, left, right),
            (Op::Reduce(fold, axes), [value]) => Ok(Value::new(
                self.reduce(index, *fold, axes, value)?,
                value.passes,
            )),
            (Op::Select(..), [value]) if value.summed == Some(1) => Ok(Value::new(
                node.op.apply(&[&value.tensor]).map_err(Error::new)?,
                value.passes,
            )),
            _ => Err(Error::unsupported("only sums are known, not instances")),
        }
    }

    /// Takes the value of a node through the gate, if the node is a metric with known bounds.
    fn judge(&mut self, index: usize, mut value: Value<'a>) -> Value<'a> {
        let formula = self.formula;
        let constant = self.constant;
        for bounded in formula
            .bounded
            .iter()
            .filter(|bounded| bounded.node == index)
        {
            let judge = |number: f64, _| match gate::metric(
                &bounded.name,
                bounded.unit,
                number,
                &formula.chip,
                constant,
            ) {
                Verdict::Possible(number) => number,
                Verdict::Impossible(reason) => {
                    self.doubt(Quality::Suspect, || Some(reason));
                    number
                }
            };
            if let Ok(judged) = value.tensor.zip(&0.0.into(), judge) {
                value.tensor = Cow::Owned(judged);
            }
        }
        value
    }

    fn run(&mut self) -> Result<Tensor, Error> {
        let nodes = &self.formula.nodes;
        let mut last_use = vec![usize::MAX; nodes.len()];
        for (index, (node, _)) in nodes.iter().enumerate() {
            node.arguments
                .iter()
                .for_each(|&argument| last_use[argument] = index);
        }
        let mut values: Vec<Option<Value<'a>>> = Vec::new();
        for (index, (node, part)) in nodes.iter().enumerate() {
            let arguments: Vec<_> = node
                .arguments
                .iter()
                .filter_map(|&argument| values[argument].as_ref())
                .collect();
            let part = &self.formula.parts[*part];
            let place = |error: Error| {
                if error.unsupported {
                    error
                } else {
                    error.at(&part.origin, &part.text, node.span.start)
                }
            };
            let value = self.node(index, node, &arguments).map_err(place)?;
            values.push(Some(self.judge(index, value)));
            node.arguments
                .iter()
                .filter(|&&argument| last_use[argument] == index)
                .for_each(|&argument| values[argument] = None);
        }
        values
            .pop()
            .flatten()
            .map(|value| value.tensor.into_owned())
            .ok_or_else(|| Error::new("it is empty"))
    }
}

impl Formula {
    /// Its value, given a count for each of its [inputs](Formula::inputs).
    pub fn evaluate(&self, counts: &[Count], gpu: &Gpu) -> Outcome {
        self.evaluate_with(counts, &|name| gpu.value(name))
    }

    /// The same, with the constants that `constant` gives.
    pub fn evaluate_with(
        &self,
        counts: &[Count],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> Outcome {
        self.try_evaluate(counts, constant)
            .unwrap_or_else(|error| Outcome::unavailable(error.to_string()))
    }

    /// The same, but a fault in the expression's dimensions is an error that points at its place.
    pub fn try_evaluate(
        &self,
        counts: &[Count],
        constant: &dyn Fn(&str) -> Option<f64>,
    ) -> Result<Outcome, Error> {
        let mut evaluation = Evaluation {
            formula: self,
            counts,
            constant,
            quality: Quality::Measured,
            reason: None,
            missing: None,
        };
        let values = match evaluation.run() {
            Err(error) if error.unsupported => return Ok(Outcome::unavailable(error.message)),
            values => values?,
        };
        let Evaluation {
            quality,
            reason,
            missing,
            ..
        } = evaluation;
        let missing = values
            .elements()
            .any(|(_, value)| !value.is_finite())
            .then(|| missing.unwrap_or("it overflows".into()));
        if values.elements().all(|(_, value)| !value.is_finite()) {
            return Ok(Outcome {
                values,
                ..Outcome::unavailable(missing.unwrap_or("it selects no unit that exists".into()))
            });
        }
        Ok(Outcome {
            values,
            quality,
            reason,
            missing,
        })
    }
}

impl Outcome {
    /// No value, for this reason.
    pub fn unavailable(reason: String) -> Self {
        Self {
            values: f64::NAN.into(),
            quality: Quality::Unavailable,
            reason: Some(reason.clone()),
            missing: Some(reason),
        }
    }
}
