//! A metric that has been compiled for one GPU, and what it needs counted.

use std::collections::BTreeSet;
use std::ops::Range;

use pmu_core::chip::Arch;
use pmu_core::counter::Counter;
use pmu_core::format::Encoding;

use crate::expression::{Binary, Op};
use crate::gpu::Gpu;
use crate::tensor::{Axis, Fold};

/// The name, unit and description of a metric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    /// The name that is shown.
    pub name: String,
    /// The unit. It is empty for a count, and where it is not known.
    pub unit: String,
    /// What the metric measures.
    pub description: String,
    /// The number of the field, if the metric is one of RDC's.
    pub id: Option<u16>,
}

/// A counter that a formula reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The name of the counter, in lower case.
    pub name: String,
    /// The value of the event's `accumulate` term.
    pub accumulate: u8,
    /// The event to open. It is absent where the counts come from a recording.
    pub encoding: Option<Encoding>,
    /// Whether the formula needs each instance's count, and not just their sum.
    pub per_instance: bool,
}

impl Input {
    /// Whether this is one of GRBM's counts of cycles.
    pub(crate) fn is_clock(&self) -> bool {
        is_clock(&self.name)
    }
}

/// Whether `name` is one of GRBM's counts of cycles. All XCCs share one clock and are given every
/// dispatch, so each of them counts about the same, and their sum means nothing.
pub(crate) fn is_clock(name: &str) -> bool {
    name.starts_with("grbm_")
}

/// One of the definitions that a formula was made from. Messages quote it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    /// The name that is defined. It is empty for a bare expression on the command line.
    pub(crate) name: String,
    /// The file and definition, as [`Error::origin`](crate::Error::origin) gives them.
    pub(crate) origin: String,
    /// The expression.
    pub(crate) text: String,
}

/// Some bytes of the text of one source.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceSpan {
    /// An index of [`Formula::sources`].
    pub(crate) source: usize,
    pub(crate) bytes: Range<usize>,
}

/// A node of a formula. Its operation is never a name.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) op: Op,
    /// The indices of the earlier steps whose results the operation takes.
    pub(crate) arguments: Vec<usize>,
    pub(crate) span: SourceSpan,
}

/// A step whose result is a built-in metric or an RDC field, so that the gate knows its bounds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GatedStep {
    pub(crate) step: usize,
    pub(crate) metric: &'static str,
    pub(crate) unit: &'static str,
}

/// A metric with all its names resolved to counters and constants.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    /// The name, unit and description of the metric.
    pub about: About,
    /// The steps in the order of evaluation. The result is last.
    pub(crate) steps: Vec<Step>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) sources: Vec<Source>,
    pub(crate) gated_steps: Vec<GatedStep>,
    /// The chip that the formula was compiled for, without the properties of a particular GPU.
    pub(crate) chip: Gpu,
}

/// How the result of a step depends on the instances of the counters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// The result is one number.
    Scalar,
    /// The result is a weighted sum of counters, such as `2 * a + b`. Its instances add up to what
    /// the same expression gives for the counters' totals.
    Additive,
    /// The result has instances whose sum means nothing, as those of `a / b` do.
    NonAdditive,
}

impl Form {
    fn of(op: &Op, arguments: &[Form]) -> Form {
        use Binary::{Add, Divide, Multiply, Subtract};
        use Form::{Additive, NonAdditive, Scalar};
        match (op, arguments) {
            (Op::Input(_), _)
            | (Op::Binary(Add | Subtract), [Additive, Additive])
            | (Op::Binary(Multiply | Divide), [Additive, Scalar])
            | (Op::Binary(Multiply), [Scalar, Additive]) => Additive,
            (Op::Reduce(_, axes), _) if *axes == Axis::ALL => Scalar,
            _ if arguments.iter().all(|&form| form == Scalar) => Scalar,
            _ => NonAdditive,
        }
    }
}

impl Formula {
    /// The counters that the formula reads. [`Formula::compute`] takes a count for each.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The hardware counter of each input, if the formula was compiled to be counted on `arch`.
    pub fn counters(&self, arch: Arch) -> Vec<Counter> {
        self.inputs
            .iter()
            .map_while(|input| Counter::resolve(input.encoding?, arch, None).ok())
            .collect()
    }

    /// The name and expression of each definition that the formula uses, its own first.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, &str)> {
        self.sources
            .iter()
            .map(|source| (source.name.as_str(), source.text.as_str()))
    }

    /// The names of the constants that the formula uses.
    pub fn constants(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        for step in &self.steps {
            if let Op::Constant(name) = &step.op {
                names.insert(name.as_str());
            }
        }
        names
    }

    /// The input that a step reads, if reading it is all that the step does.
    pub(crate) fn input_of(&self, step: usize) -> Option<&Input> {
        match self.steps[step].op {
            Op::Input(input) => Some(&self.inputs[input]),
            _ => None,
        }
    }

    /// What a message calls a step: the name of the definition if the step is all of it, and
    /// otherwise the step's text.
    pub(crate) fn describe(&self, step: usize) -> &str {
        let span = &self.steps[step].span;
        let source = &self.sources[span.source];
        let is_whole_definition = span.bytes.len() >= source.text.trim().len();
        if is_whole_definition && !source.name.is_empty() {
            return &source.name;
        }
        let text = source.text.get(span.bytes.clone());
        text.unwrap_or_default().trim()
    }

    /// For each step, the indices of the inputs that its result depends on.
    pub(crate) fn inputs_of_steps(&self) -> Vec<BTreeSet<usize>> {
        let mut all: Vec<BTreeSet<usize>> = Vec::new();
        for step in &self.steps {
            let mut inputs = BTreeSet::new();
            for &argument in &step.arguments {
                inputs.extend(&all[argument]);
            }
            if let Op::Input(input) = step.op {
                inputs.insert(input);
            }
            all.push(inputs);
        }
        all
    }

    /// Completes a formula whose steps have all been linked.
    pub(crate) fn finish(&mut self) {
        self.sum_additive_result();
        self.mark_inputs_per_instance();
    }

    /// The form of each step.
    fn forms(&self) -> Vec<Form> {
        let mut forms: Vec<Form> = Vec::new();
        for step in &self.steps {
            let arguments: Vec<Form> = step.arguments.iter().map(|&index| forms[index]).collect();
            forms.push(Form::of(&step.op, &arguments));
        }
        forms
    }

    /// Sums a result that is additive, or is a selection from an additive value, as rocprofv3 does.
    /// Any other result keeps its dimensions.
    fn sum_additive_result(&mut self) {
        let result = self.steps.len() - 1;
        let mut selected_from = result;
        while let Op::Select(..) = self.steps[selected_from].op {
            selected_from = self.steps[selected_from].arguments[0];
        }
        if self.forms()[selected_from] == Form::Additive {
            self.steps.push(Step {
                op: Op::reduce_all(Fold::Sum),
                arguments: vec![result],
                span: self.steps[result].span.clone(),
            });
        }
    }

    /// Works out which inputs must be read instance by instance, from the result backwards.
    ///
    /// `reduce(2 * a + b, sum)` needs only two totals, so two events are opened. `reduce(a, max)`
    /// and `reduce(a / b, sum)` need an event for each instance.
    fn mark_inputs_per_instance(&mut self) {
        let forms = self.forms();
        // Whether the result depends on the single instances of each step.
        let mut needs_instances = vec![false; self.steps.len()];
        for (index, step) in self.steps.iter().enumerate().rev() {
            let arguments_need_instances = match &step.op {
                Op::Reduce(Fold::Sum, axes) if *axes == Axis::ALL => {
                    forms[step.arguments[0]] != Form::Additive
                }
                // The mean of a counter is its total over its number of instances.
                Op::Reduce(Fold::Mean, axes) if *axes == Axis::ALL => {
                    self.input_of(step.arguments[0]).is_none()
                }
                _ => needs_instances[index] || forms[index] != Form::Additive,
            };
            for &argument in &step.arguments {
                needs_instances[argument] |= arguments_need_instances;
            }
            if let Op::Input(input) = step.op {
                self.inputs[input].per_instance |= needs_instances[index];
            }
        }
    }
}
