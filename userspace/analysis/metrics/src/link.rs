//! The linker, which resolves the names in an expression down to counters and constants.
//!
//! Each definition that a metric uses is parsed and copied into one flat [`Formula`], once however
//! often it is used. A name is looked up in this order:
//!
//! 1. the user's definitions for this very chip;
//! 2. the events that the chip has;
//! 3. the user's definitions for the chip's family;
//! 4. RDC's fields, and then the built-in metrics;
//! 5. the constants of the GPU;
//! 6. the counters of a recording, and the events of other chips, which are unsupported;
//! 7. all of these again without a suffix `_sum`, `_avr`, `_min` or `_max`, which is a reduction.

use std::collections::HashMap;

use pmu_core::block::Block;
use pmu_core::catalogue::EVENTS;
use pmu_core::counter::Counter;
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};

use crate::error::Error;
use crate::expression::{Node, Op};
use crate::file::Dialect;
use crate::formula::{Formula, GatedStep, Input, Source, SourceSpan, Step};
use crate::gpu::{Gpu, known_constants};
use crate::nesting::{DefinitionStack, MAX_DEPTH, NestingError};
use crate::syntax::{self, rocprofiler};
use crate::tensor::Fold;
use crate::user::{Found, UserDefinitions};
use crate::{builtin, rdc};

/// The most steps in a formula, with all the definitions that it uses.
const MAX_STEPS: usize = 32 * 1024;
/// The most counters in a formula.
const MAX_INPUTS: usize = 256;

/// The index of the step that gives a value, or why there is none.
type Linked = Result<usize, Error>;

/// Which names an expression can see, and what they mean in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Namespace {
    /// The user's names are hidden, so that a file cannot change what a built-in metric means.
    Builtin,
    /// The expression is from the command line or from YAML.
    User,
    /// The expression is from XML, where a counter outside `reduce` stands for the whole GPU.
    UserXml,
}

struct Linker<'a> {
    user: &'a UserDefinitions,
    gpu: &'a Gpu,
    formula: Formula,
    /// The result of each definition that has been linked, by its origin.
    linked: HashMap<String, usize>,
    stack: DefinitionStack,
    /// The text that is being linked. New steps are attributed to it.
    span: SourceSpan,
}

fn too_large() -> Error {
    Error::new(format!(
        "definitions nest at most {MAX_DEPTH} deep, with {MAX_STEPS} steps in all"
    ))
}

fn is_on_chip(event: &Event, gpu: &Gpu) -> bool {
    gpu.arch().is_some_and(|arch| event.select(arch).is_some())
}

/// Splits a name such as `sq_waves_sum` into its stem and the reduction that its suffix asks for.
fn split_fold(name: &str) -> Option<(&str, Fold)> {
    let (stem, suffix) = name.rsplit_once('_')?;
    let &(_, fold) = rocprofiler::FOLDS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(suffix))?;
    Some((stem, fold))
}

/// Copying definitions into the formula.
impl Linker<'_> {
    fn push(&mut self, op: Op, arguments: Vec<usize>) -> usize {
        self.formula.steps.push(Step {
            op,
            arguments,
            span: self.span.clone(),
        });
        self.formula.steps.len() - 1
    }

    fn push_reduction(&mut self, fold: Fold, argument: usize) -> usize {
        self.push(Op::reduce_all(fold), vec![argument])
    }

    /// Links the definition of `name` as `text`. `origin` identifies the definition.
    fn link_definition(
        &mut self,
        name: &str,
        origin: &str,
        text: &str,
        namespace: Namespace,
    ) -> Linked {
        if let Some(&step) = self.linked.get(origin) {
            return Ok(step);
        }
        match self.stack.enter(origin, name) {
            Ok(()) => {}
            Err(NestingError::TooDeep) => return Err(too_large()),
            Err(NestingError::Cycle { depth }) => {
                let names: Vec<&str> = self.stack.names().skip(depth).chain([name]).collect();
                let path = names.join(" -> ");
                return Err(Error::new(format!("{name} is defined by itself: {path}")));
            }
        }
        let callers_span = self.span.clone();
        let result = self.link_expression(name, origin, text, namespace);
        self.span = callers_span;
        self.stack.leave();

        let step = result?;
        self.linked.insert(origin.into(), step);
        Ok(step)
    }

    fn link_expression(
        &mut self,
        name: &str,
        origin: &str,
        text: &str,
        namespace: Namespace,
    ) -> Linked {
        if self.formula.steps.len() > MAX_STEPS {
            return Err(too_large());
        }
        let nodes = rocprofiler::parse(origin, text)?;
        let source = self.formula.sources.len();
        self.formula.sources.push(Source {
            name: name.into(),
            origin: origin.into(),
            text: text.into(),
        });
        // The step of the formula that each node has become.
        let mut steps: Vec<usize> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            self.span = SourceSpan {
                source,
                bytes: node.span.clone(),
            };
            match self.link_node(node, nodes.get(index + 1), &steps, namespace) {
                Ok(step) => steps.push(step),
                // What the GPU lacks is no fault of the text, so the error does not point into it.
                Err(error) if error.unsupported => return Err(error),
                Err(error) => return Err(error.at(origin, text, node.span.start)),
            }
        }
        Ok(steps.last().copied().unwrap_or_default())
    }

    fn link_node(
        &mut self,
        node: &Node,
        next_node: Option<&Node>,
        steps: &[usize],
        namespace: Namespace,
    ) -> Linked {
        let Op::Name { name, accumulate } = &node.op else {
            let arguments = node.arguments.iter().map(|&index| steps[index]).collect();
            return Ok(self.push(node.op.clone(), arguments));
        };
        let step = self.link_name(name, *accumulate, namespace)?;
        let is_reduced = next_node.is_some_and(|next| matches!(next.op, Op::Reduce(..)));
        if namespace == Namespace::UserXml && !is_reduced {
            return Ok(self.reduce_to_whole_gpu(step));
        }
        Ok(step)
    }

    /// Makes a counter one number for the GPU: its sum, or for a clock the greatest.
    fn reduce_to_whole_gpu(&mut self, step: usize) -> usize {
        match self.formula.input_of(step) {
            Some(input) if input.is_clock() => self.push_reduction(Fold::Max, step),
            Some(_) => self.push_reduction(Fold::Sum, step),
            None => step,
        }
    }

    /// Runs `link`, and takes back all that it added if it fails.
    fn attempt(&mut self, link: impl FnOnce(&mut Self) -> Linked) -> Linked {
        let formula = self.formula.clone();
        let linked = self.linked.clone();
        let result = link(self);
        if result.is_err() {
            self.formula = formula;
            self.linked = linked;
        }
        result
    }

    /// Has the gate check the result of `step` against the bounds of `metric`.
    fn add_gate(&mut self, step: usize, metric: &'static str, unit: &'static str) {
        let gated = GatedStep { step, metric, unit };
        if !self.formula.gated_steps.contains(&gated) {
            self.formula.gated_steps.push(gated);
        }
    }
}

/// Looking names up.
impl Linker<'_> {
    fn link_name(&mut self, name: &str, accumulate: u8, namespace: Namespace) -> Linked {
        let step = match self.look_up(name, accumulate, namespace) {
            Some(linked) => linked?,
            None => self.link_name_with_fold(name, accumulate, namespace)?,
        };
        if accumulate != 0 && self.formula.input_of(step).is_none() {
            let message = format!("{name} is no counter, so it cannot be accumulated");
            return Err(Error::new(message));
        }
        Ok(step)
    }

    fn link_name_with_fold(&mut self, name: &str, accumulate: u8, namespace: Namespace) -> Linked {
        if let Some((stem, fold)) = split_fold(name) {
            if let Some(linked) = self.look_up(stem, accumulate, namespace) {
                return Ok(self.push_reduction(fold, linked?));
            }
            // A built-in metric may use a counter that only profilers have. This one is lacking.
            if namespace == Namespace::Builtin {
                return self.link_counter(stem, accumulate, None);
            }
        }
        Err(self.unknown_name(name))
    }

    fn unknown_name(&self, name: &str) -> Error {
        if self.user.defines(name) {
            return Error::unsupported(format!("{name} is not defined for {}", self.gpu.target));
        }
        let candidates = builtin::METRICS
            .iter()
            .flat_map(|metric| metric.names())
            .chain(EVENTS.iter().map(|event| event.name))
            .chain(self.user.names())
            .chain(known_constants().map(|name| -> &str { name }));
        let hint = gpmu_text::suggest(name, candidates);
        Error::new(format!(
            "there is no metric, counter or constant {name:?}{hint}; 'gpmu list' shows them"
        ))
    }

    /// Links exactly this name, in the order at the top of the file. `None` means that nothing has
    /// the name.
    fn look_up(&mut self, name: &str, accumulate: u8, namespace: Namespace) -> Option<Linked> {
        let gpu = self.gpu;
        let user = (namespace != Namespace::Builtin).then_some(self.user);
        let users_for = |architecture| user?.find(name, architecture);
        let event = Event::by_name(name);

        if let Some(found) = users_for(&gpu.target) {
            return Some(self.link_user_definition(&found, accumulate));
        }
        if let Some(event) = event.filter(|event| is_on_chip(event, gpu)) {
            let encoding = Encoding::default().with(format::EVENT, event.config.into());
            return Some(self.link_counter(event.name, accumulate, Some(encoding)));
        }
        if let Some(found) = gpu.family().and_then(users_for) {
            return Some(self.link_user_definition(&found, accumulate));
        }
        if let Some(field) = rdc::find(name) {
            return Some(self.link_rdc_field(field));
        }
        if let Some(metric) = builtin::find_on(name, gpu) {
            return Some(self.link_builtin(metric));
        }
        let lower_case = name.to_ascii_lowercase();
        if gpu.constant(&lower_case).is_some() || known_constants().any(|known| known == lower_case)
        {
            return Some(Ok(self.push(Op::Constant(lower_case), Vec::new())));
        }
        if gpu.has_recorded(&lower_case) || event.is_some() {
            return Some(self.link_counter(name, accumulate, None));
        }
        None
    }

    fn link_user_definition(&mut self, found: &Found<'_>, accumulate: u8) -> Linked {
        let name = &found.definition.name;
        let variant = found.variant;
        let origin = found.origin();
        if let Some(text) = &variant.expression {
            let namespace = match variant.dialect {
                Dialect::Yaml => Namespace::User,
                Dialect::Xml => Namespace::UserXml,
            };
            return self.link_definition(name, &origin, text, namespace);
        }
        let Some((block_name, event)) = variant.block_and_event() else {
            let message = format!("{origin}: give an expression, or a block and an event");
            return Err(Error::new(message));
        };
        let Ok(select) = event.parse::<u16>() else {
            let message = format!("{origin}: the event {event:?} is no number");
            return Err(Error::new(message));
        };
        let block = Block::ALL
            .into_iter()
            .find(|block| block.name().eq_ignore_ascii_case(block_name));
        let encoding = block.map(|block| {
            Encoding::default()
                .with(format::BLOCK, block as u64)
                .with(format::SELECT, select.into())
        });
        self.link_counter(name, accumulate, encoding)
    }

    fn link_rdc_field(&mut self, field: rdc::Field) -> Linked {
        let name = field.full_name();
        let step = self.link_definition(&name, &name, &field.expression(), Namespace::Builtin)?;
        self.add_gate(step, field.name, field.unit);
        Ok(step)
    }

    fn link_builtin(&mut self, metric: &builtin::Metric) -> Linked {
        let step = self.link_builtin_or_fallback(metric)?;
        self.add_gate(step, metric.name, metric.unit);
        Ok(step)
    }

    /// Links the formula of a built-in metric. A recording that lacks its counters may have those
    /// of a later formula, or else the profiler's own value of the metric.
    fn link_builtin_or_fallback(&mut self, metric: &builtin::Metric) -> Linked {
        let gpu = self.gpu;
        let fallbacks: Vec<&str> = metric.expressions(gpu).skip(1).collect();
        let recorded_alias = metric.recorded_alias(gpu);
        if gpu.recorded.is_none() || (fallbacks.is_empty() && recorded_alias.is_none()) {
            return self.link_builtin_formula(metric);
        }
        let error = match self.attempt(|linker| linker.link_builtin_formula(metric)) {
            Ok(step) => return Ok(step),
            Err(error) => error,
        };
        for text in fallbacks {
            if let Ok(step) = self.attempt(|linker| linker.link_builtin_text(metric, text)) {
                return Ok(step);
            }
        }
        let Some(alias) = recorded_alias else {
            return Err(error);
        };
        let profilers_value = self.link_counter(alias, 0, None)?;
        Ok(self.push_reduction(Fold::Sum, profilers_value))
    }

    fn link_builtin_formula(&mut self, metric: &builtin::Metric) -> Linked {
        if let Some(text) = metric.expression(self.gpu) {
            return self.link_builtin_text(metric, text);
        }
        let name = metric.name;
        Err(Error::unsupported(match self.gpu.target.as_str() {
            "" => format!("{name} depends on the chip; give that with --arch"),
            chip => format!("no formula for {name} is known to be right on {chip}"),
        }))
    }

    fn link_builtin_text(&mut self, metric: &builtin::Metric, text: &str) -> Linked {
        self.link_definition(metric.name, metric.name, text, Namespace::Builtin)
    }
}

/// Adding counters to the inputs.
impl Linker<'_> {
    fn link_counter(&mut self, name: &str, accumulate: u8, encoding: Option<Encoding>) -> Linked {
        let name = name.to_ascii_lowercase();
        let input = if self.gpu.recorded.is_some() {
            self.recorded_input(name, accumulate)?
        } else {
            self.live_input(name, accumulate, encoding)?
        };
        let index = self.add_input(input)?;
        Ok(self.push(Op::Input(index), Vec::new()))
    }

    fn recorded_input(&self, mut name: String, accumulate: u8) -> Result<Input, Error> {
        // A recording keeps an accumulated level apart from its plain count.
        if accumulate != 0 {
            name.push_str("_accum");
        }
        if !self.gpu.has_recorded(&name) {
            let message = format!("the input has no counter {name}");
            return Err(Error::unsupported(message));
        }
        Ok(Input {
            name,
            accumulate,
            encoding: None,
            per_instance: false,
        })
    }

    fn live_input(
        &self,
        name: String,
        accumulate: u8,
        encoding: Option<Encoding>,
    ) -> Result<Input, Error> {
        let lacking = || Error::unsupported(format!("{} has no counter {name}", self.gpu.target));
        let encoding = encoding.ok_or_else(lacking)?;
        let arch = self.gpu.arch().ok_or_else(lacking)?;
        if Counter::resolve(encoding, arch, None).is_err() {
            return Err(lacking());
        }
        let encoding = encoding.with(format::ACCUMULATE, accumulate.into());
        if Counter::resolve(encoding, arch, None).is_err() {
            return Err(Error::new("only an SQ counter can be accumulated"));
        }
        Ok(Input {
            name,
            accumulate,
            encoding: Some(encoding),
            per_instance: false,
        })
    }

    /// Returns the index of `input`, which is added unless the formula has it already.
    fn add_input(&mut self, input: Input) -> Result<usize, Error> {
        let inputs = &mut self.formula.inputs;
        if let Some(index) = inputs.iter().position(|known| *known == input) {
            return Ok(index);
        }
        if inputs.len() == MAX_INPUTS {
            let message = format!("a metric reads at most {MAX_INPUTS} counters");
            return Err(Error::new(message));
        }
        inputs.push(input);
        Ok(inputs.len() - 1)
    }
}

/// Compiles a name, a field's number, an expression or `NAME=EXPRESSION`. The formula's `about` is
/// left empty.
pub(crate) fn link(user: &UserDefinitions, metric: &str, gpu: &Gpu) -> Result<Formula, Error> {
    let (name, text) = syntax::split_name(metric);
    // A bare number is one of RDC's fields, and `NAME=NUMBER` is a constant.
    let text = match (name, text.parse::<u64>()) {
        (None, Ok(id)) => rdc::find(text)
            .ok_or_else(|| Error::new(format!("there is no field {id}; RDC's are 800 to 854")))?
            .full_name(),
        _ => text.into(),
    };
    let mut linker = Linker {
        user,
        gpu,
        formula: Formula {
            chip: Gpu::new(&gpu.target),
            ..Formula::default()
        },
        linked: HashMap::new(),
        stack: DefinitionStack::default(),
        span: SourceSpan::default(),
    };
    linker.link_definition(name.unwrap_or_default(), "", &text, Namespace::User)?;
    linker.formula.finish();
    Ok(linker.formula)
}
