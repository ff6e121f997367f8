//! A metric that has been compiled for one GPU, and what it needs counted.

use std::collections::BTreeSet;

use pmu_core::chip::Arch;
use pmu_core::counter::Counter;
use pmu_core::format::Encoding;

use crate::Gpu;
use crate::expression::{Binary, Node, Op};
use crate::library::About;
use crate::tensor::{Axis, Fold};

/// A counter that a formula reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its name, in lower case.
    pub name: String,
    /// Its value of the `accumulate` term.
    pub accumulate: u8,
    /// What to open. Absent where the counts come from a recording.
    pub encoding: Option<Encoding>,
    /// Whether the formula needs each instance's count, and not just their sum.
    pub per_instance: bool,
}

/// One of the definitions that a formula was made from.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) origin: String,
    pub(crate) text: String,
}

/// A node that is a built-in metric or an RDC field, whose bounds the gate knows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bounded {
    pub(crate) node: usize,
    pub(crate) name: String,
    pub(crate) unit: &'static str,
}

/// A metric with all its names resolved.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    /// Its name, unit and description.
    pub about: About,
    /// Each node, with the part whose text its span is in. The result is last.
    pub(crate) nodes: Vec<(Node, usize)>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) parts: Vec<Part>,
    pub(crate) bounded: Vec<Bounded>,
    /// The chip that it was compiled for, without its constants.
    pub(crate) chip: Gpu,
}

/// How a value depends on the instances of the counters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// It is one number.
    Single,
    /// It is a weighted sum of counters, so its instances add up to its value for their totals.
    Additive,
    Other,
}

impl Formula {
    /// The counters that it reads. [`Formula::evaluate`] takes a count for each.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The hardware counter of each input, if it was compiled to be counted on `arch`.
    pub fn counters(&self, arch: Arch) -> Vec<Counter> {
        self.inputs
            .iter()
            .map_while(|input| Counter::resolve(input.encoding?, arch, None).ok())
            .collect()
    }

    /// The name and expression of each definition that it uses, its own first.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parts
            .iter()
            .map(|part| (part.name.as_str(), part.text.as_str()))
    }

    /// The names of the constants that it uses.
    pub fn constants(&self) -> BTreeSet<&str> {
        let ops = self.nodes.iter().map(|(node, _)| &node.op);
        ops.filter_map(|op| {
            if let Op::Constant(name) = op {
                Some(name.as_str())
            } else {
                None
            }
        })
        .collect()
    }

    /// The inputs under each node, in order.
    pub(crate) fn inputs_under(&self) -> Vec<BTreeSet<usize>> {
        let mut sets: Vec<BTreeSet<usize>> = Vec::new();
        for (node, _) in &self.nodes {
            let own = if let Op::Input(input) = node.op {
                Some(input)
            } else {
                None
            };
            sets.push(
                node.arguments
                    .iter()
                    .flat_map(|&argument| sets[argument].iter().copied())
                    .chain(own)
                    .collect(),
            );
        }
        sets
    }

    fn forms(&self) -> Vec<Form> {
        use {Binary::*, Form::*};
        let mut forms: Vec<Form> = Vec::new();
        for (node, _) in &self.nodes {
            let arguments: Vec<Form> = node
                .arguments
                .iter()
                .map(|&argument| forms[argument])
                .collect();
            forms.push(match (&node.op, &arguments[..]) {
                (Op::Input(_), _)
                | (Op::Binary(Add | Subtract), [Additive, Additive])
                | (Op::Binary(Multiply | Divide), [Additive, Single])
                | (Op::Binary(Multiply), [Single, Additive]) => Additive,
                (Op::Reduce(_, axes), _) if *axes == Axis::ALL => Single,
                _ if arguments.iter().all(|&form| form == Single) => Single,
                _ => Other,
            });
        }
        forms
    }

    /// Sums a result that is additive, as rocprofv3 does, and works out which inputs must be read
    /// instance by instance. Any other result keeps its dimensions, since its sum would mean nothing.
    pub(crate) fn finish(&mut self) {
        let forms = self.forms();
        let last = self.nodes.len() - 1;
        if self.is_selection_of_additive(last, &forms) {
            let (span, part) = (self.nodes[last].0.span.clone(), self.nodes[last].1);
            self.nodes.push((
                Node {
                    op: Op::Reduce(Fold::Sum, Axis::ALL.to_vec()),
                    arguments: vec![last],
                    span,
                },
                part,
            ));
        }
        // Whether the instances of each node matter to the result.
        let mut detailed = vec![false; self.nodes.len()];
        for (index, (node, _)) in self.nodes.iter().enumerate().rev() {
            let of_sum = node
                .arguments
                .first()
                .is_some_and(|&argument| forms[argument] == Form::Additive);
            let passes_detail = match &node.op {
                Op::Reduce(Fold::Sum, axes) if *axes == Axis::ALL => !of_sum,
                Op::Reduce(Fold::Mean, axes) if *axes == Axis::ALL => {
                    !matches!(self.nodes[node.arguments[0]].0.op, Op::Input(_))
                }
                _ => detailed[index] || forms[index] != Form::Additive,
            };
            node.arguments
                .iter()
                .for_each(|&argument| detailed[argument] |= passes_detail);
            if let Op::Input(input) = node.op {
                self.inputs[input].per_instance |= detailed[index];
            }
        }
    }

    fn is_selection_of_additive(&self, mut index: usize, forms: &[Form]) -> bool {
        while let (
            Node {
                op: Op::Select(..),
                arguments,
                ..
            },
            _,
        ) = &self.nodes[index]
        {
            index = arguments[0];
        }
        forms[index] == Form::Additive
    }
}
