//! Resolving the names in an expression, down to counters and constants.

use std::collections::HashMap;

use pmu_core::block::Block;
use pmu_core::catalogue::EVENTS;
use pmu_core::counter::Counter;
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};

use crate::expression::{Node, Op};
use crate::formula::{Bounded, Part};
use crate::library::Found;
use crate::syntax::{MAX_DEPTH, rocprofiler};
use crate::tensor::{Axis, Fold};
use crate::{Error, Formula, Gpu, Input, Library, builtin, gpu, rdc};

/// The most steps and counters in a formula, with all that it uses.
const MAX_NODES: usize = 32 * 1024;
const MAX_INPUTS: usize = 256;

/// Splits `NAME=EXPRESSION`.
pub(crate) fn split_name(metric: &str) -> (Option<&str>, &str) {
    match metric
        .split_once('=')
        .filter(|(name, _)| !name.contains(['(', '[']) && !name.trim().is_empty())
    {
        Some((name, text)) => (Some(name.trim()), text.trim()),
        None => (None, metric.trim()),
    }
}

/// The names under which a file may have definitions for a GPU, best first. There is no falling
/// back to `gfx9`, whose chips number their events differently.
pub(crate) fn architectures(gpu: &Gpu) -> impl Iterator<Item = String> {
    let family = gpu.target.get(..5).filter(|_| gpu.target.len() == 7);
    [Some(gpu.target.as_str()), family]
        .into_iter()
        .flatten()
        .map(String::from)
        .collect::<Vec<_>>()
        .into_iter()
}

/// Whose names an expression uses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    /// Only ours, so that a user's file cannot change what a built-in metric means.
    Builtin,
    User,
    /// The user's, in XML.
    Legacy,
}

struct Linker<'a> {
    library: &'a Library,
    gpu: &'a Gpu,
    formula: Formula,
    /// The node of each definition that has been linked, by its origin.
    done: HashMap<String, usize>,
    /// The names and origins of those that are being linked.
    path: Vec<(String, String)>,
    /// The node that stands for the name in hand, and its part.
    place: (std::ops::Range<usize>, usize),
}

impl Linker<'_> {
    fn push(&mut self, op: Op, arguments: Vec<usize>) -> usize {
        self.formula.nodes.push((
            Node {
                op,
                arguments,
                span: self.place.0.clone(),
            },
            self.place.1,
        ));
        self.formula.nodes.len() - 1
    }

    fn definition(
        &mut self,
        name: &str,
        origin: String,
        text: &str,
        scope: Scope,
    ) -> Result<usize, Error> {
        if let Some(&node) = self.done.get(&origin) {
            return Ok(node);
        }
        if let Some(start) = self.path.iter().position(|(_, open)| *open == origin) {
            let names: Vec<&str> = self.path[start..]
                .iter()
                .map(|(name, _)| name.as_str())
                .chain([name])
                .collect();
            return Err(Error::new(format!(
                "{name} is defined by itself: {}",
                names.join(" -> ")
            )));
        }
        if self.path.len() == MAX_DEPTH || self.formula.nodes.len() > MAX_NODES {
            return Err(Error::new(format!(
                "definitions nest at most {MAX_DEPTH} deep, with {MAX_NODES} steps in all"
            )));
        }
        let (nodes, part, caller) = (
            rocprofiler::parse(&origin, text)?,
            self.formula.parts.len(),
            self.place.clone(),
        );
        self.formula.parts.push(Part {
            name: name.into(),
            origin: origin.clone(),
            text: text.into(),
        });
        self.path.push((name.into(), origin.clone()));
        let mut linked: Vec<usize> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            self.place = (node.span.clone(), part);
            let is_reduced = nodes
                .get(index + 1)
                .is_some_and(|next| matches!(next.op, Op::Reduce(..)));
            linked.push(match &node.op {
                Op::Name(name, accumulate) => self
                    .name(name, *accumulate, scope)
                    .map(|found| {
                        if scope == Scope::Legacy && !is_reduced {
                            self.whole(found)
                        } else {
                            found
                        }
                    })
                    .map_err(|error| {
                        if error.unsupported {
                            error
                        } else {
                            error.at(&origin, text, node.span.start)
                        }
                    })?,
                op => self.push(
                    op.clone(),
                    node.arguments
                        .iter()
                        .map(|&argument| linked[argument])
                        .collect(),
                ),
            });
        }
        self.path.pop();
        self.place = caller;
        let result = linked.last().copied().unwrap_or_default();
        self.done.insert(origin, result);
        Ok(result)
    }

    /// Makes a counter one number for the GPU: its sum, or for a clock the longest.
    fn whole(&mut self, node: usize) -> usize {
        let Op::Input(input) = self.formula.nodes[node].0.op else {
            return node;
        };
        let fold = if self.formula.inputs[input].name.starts_with("grbm_") {
            Fold::Max
        } else {
            Fold::Sum
        };
        self.push(Op::Reduce(fold, Axis::ALL.to_vec()), vec![node])
    }

    fn lacks(&self, name: &str) -> Error {
        Error::unsupported(match self.gpu.recorded {
            Some(_) => format!("the input has no counter {name}"),
            None => format!("{} has no counter {name}", self.gpu.target),
        })
    }

    fn counter(
        &mut self,
        name: &str,
        accumulate: u8,
        encoding: Option<Encoding>,
    ) -> Result<usize, Error> {
        // A recording keeps an accumulated level apart from its plain count.
        let suffix = if accumulate != 0 && self.gpu.recorded.is_some() {
            "_accum"
        } else {
            ""
        };
        let name = name.to_ascii_lowercase() + suffix;
        let encoding = match (&self.gpu.recorded, encoding.zip(self.gpu.arch())) {
            (Some(recorded), _) if recorded.contains(&name) => None,
            (None, Some((encoding, arch))) => {
                Counter::resolve(encoding, arch, None).map_err(|_| self.lacks(&name))?;
                let encoding = encoding.with(format::ACCUMULATE, accumulate.into());
                Counter::resolve(encoding, arch, None)
                    .map_err(|_| Error::new("only an SQ counter can be accumulated"))?;
                Some(encoding)
            }
            _ => return Err(self.lacks(&name)),
        };
        let input = Input {
            name,
            accumulate,
            encoding,
            per_instance: false,
        };
        let known = self.formula.inputs.iter().position(|known| *known == input);
        if known.is_none() && self.formula.inputs.len() == MAX_INPUTS {
            return Err(Error::new(format!(
                "a metric reads at most {MAX_INPUTS} counters"
            )));
        }
        let index = known.unwrap_or(self.formula.inputs.len());
        self.formula.inputs.extend(known.is_none().then_some(input));
        Ok(self.push(Op::Input(index), Vec::new()))
    }

    fn user(&mut self, found: &Found<'_>, accumulate: u8) -> Result<usize, Error> {
        let (name, variant) = (&found.definition.name, found.variant);
        match (&variant.expression, &variant.block, &variant.event) {
            (Some(text), ..) => self.definition(
                name,
                found.origin(),
                text,
                if variant.legacy {
                    Scope::Legacy
                } else {
                    Scope::User
                },
            ),
            (None, Some(block), Some(event)) => {
                let select = event.parse::<u16>().map_err(|_| {
                    Error::new(format!(
                        "{}: the event {event:?} is no number",
                        found.origin()
                    ))
                })?;
                let block = Block::ALL
                    .into_iter()
                    .find(|known| known.name().eq_ignore_ascii_case(block));
                let encode = |block| {
                    Encoding::default()
                        .with(format::BLOCK, block as u64)
                        .with(format::SELECT, select.into())
                };
                self.counter(name, accumulate, block.map(encode))
            }
            _ => Err(Error::new(format!(
                "{}: give an expression, or a block and an event",
                found.origin()
            ))),
        }
    }

    /// Runs `link`, and takes back all that it did if it fails.
    fn attempt(
        &mut self,
        link: impl FnOnce(&mut Self) -> Result<usize, Error>,
    ) -> Result<usize, Error> {
        let formula = self.formula.clone();
        let done = self.done.clone();
        let depth = self.path.len();
        let place = self.place.clone();
        let linked = link(self);
        if linked.is_err() {
            self.formula = formula;
            self.done = done;
            self.path.truncate(depth);
            self.place = place;
        }
        linked
    }

    /// Has the gate judge the value of a node.
    fn bound(&mut self, node: usize, name: &str, unit: &'static str) -> usize {
        let bounded = Bounded {
            node,
            name: name.into(),
            unit,
        };
        if !self.formula.bounded.contains(&bounded) {
            self.formula.bounded.push(bounded);
        }
        node
    }

    fn own_formula(&mut self, metric: &builtin::Metric) -> Result<usize, Error> {
        match (metric.expression(self.gpu), self.gpu.target.as_str()) {
            (Some(text), _) => {
                self.definition(metric.name, metric.name.into(), text, Scope::Builtin)
            }
            (None, "") => Err(Error::unsupported(format!(
                "{} depends on the chip; give that with --arch",
                metric.name
            ))),
            (None, chip) => Err(Error::unsupported(format!(
                "no formula for {} is known to be right on {chip}",
                metric.name
            ))),
        }
    }

    /// Where an input lacks a metric's counters, it may have those of a second formula, or else the
    /// profiler's own value of the metric.
    fn built_in(&mut self, metric: &builtin::Metric) -> Result<usize, Error> {
        let is_recorded = |alias: &&&str| {
            self.gpu
                .recorded
                .as_ref()
                .is_some_and(|recorded| recorded.contains(&alias.to_ascii_lowercase()))
        };
        let alias = metric.aliases.iter().find(is_recorded);
        let substitute = builtin::substitute(metric, self.gpu);
        if alias.is_none() && substitute.is_none() {
            return self.own_formula(metric);
        }
        let error = match self.attempt(|linker| linker.own_formula(metric)) {
            Ok(node) => return Ok(node),
            Err(error) => error,
        };
        if let Some(text) = substitute {
            let link = |linker: &mut Self| {
                linker.definition(metric.name, metric.name.into(), text, Scope::Builtin)
            };
            if let Ok(node) = self.attempt(link) {
                return Ok(node);
            }
        }
        let value = self.counter(alias.ok_or(error)?, 0, None)?;
        Ok(self.push(Op::Reduce(Fold::Sum, Axis::ALL.to_vec()), vec![value]))
    }

    /// Links a name, if anything has it.
    fn known(&mut self, name: &str, accumulate: u8, scope: Scope) -> Option<Result<usize, Error>> {
        let (library, lower) = (self.library, name.to_ascii_lowercase());
        let mut users = architectures(self.gpu).map(|chip| {
            library
                .find(name, &chip)
                .filter(|_| scope != Scope::Builtin)
        });
        if let Some(found) = users.next().flatten() {
            return Some(self.user(&found, accumulate));
        }
        let event = Event::by_name(name);
        let on_chip = event.filter(|event| {
            self.gpu
                .arch()
                .is_some_and(|arch| event.select(arch).is_some())
        });
        let ours = |event: &Event| Encoding::default().with(format::EVENT, event.config.into());
        if let Some(event) = on_chip {
            return Some(self.counter(event.name, accumulate, Some(ours(event))));
        }
        if let Some(found) = users.next().flatten() {
            return Some(self.user(&found, accumulate));
        }
        if let Some(field) = rdc::find(name) {
            let name = field.full_name();
            let linked = self.definition(&name, name.clone(), &field.expression(), Scope::Builtin);
            return Some(linked.map(|node| self.bound(node, field.name, field.unit)));
        }
        if let Some(metric) = builtin::find(name) {
            let linked = self.built_in(metric);
            return Some(linked.map(|node| self.bound(node, metric.name, metric.unit)));
        }
        if self.gpu.constant(&lower).is_some() || gpu::EXPECTED.contains(&lower.as_str()) {
            return Some(Ok(self.push(Op::Constant(lower), Vec::new())));
        }
        let recorded = self
            .gpu
            .recorded
            .as_ref()
            .is_some_and(|recorded| recorded.contains(&lower));
        (recorded || event.is_some()).then(|| self.counter(name, accumulate, None))
    }

    fn name(&mut self, name: &str, accumulate: u8, scope: Scope) -> Result<usize, Error> {
        let folded = name.rsplit_once('_').and_then(|(stem, suffix)| {
            Some((
                stem,
                rocprofiler::FOLDS
                    .iter()
                    .find(|(known, _)| known.eq_ignore_ascii_case(suffix))?
                    .1,
            ))
        });
        let linked = self.known(name, accumulate, scope).or_else(|| {
            let (stem, fold) = folded?;
            let counter = self.known(stem, accumulate, scope)?;
            Some(
                counter
                    .map(|counter| self.push(Op::Reduce(fold, Axis::ALL.to_vec()), vec![counter])),
            )
        });
        match linked {
            Some(Ok(node))
                if accumulate != 0 && !matches!(self.formula.nodes[node].0.op, Op::Input(_)) =>
            {
                Err(Error::new(format!(
                    "{name} is no counter, so it cannot be accumulated"
                )))
            }
            Some(linked) => linked,
            None if self.library.has(name) => Err(Error::unsupported(format!(
                "{name} is not defined for {}",
                self.gpu.target
            ))),
            None => {
                let names = builtin::METRICS
                    .iter()
                    .flat_map(|metric| metric.aliases.iter().copied().chain([metric.name]));
                let names = names
                    .chain(EVENTS.iter().map(|event| event.name))
                    .chain(self.library.loaded_names());
                let hint = gpmu_text::suggest(name, names.chain(gpu::EXPECTED));
                Err(Error::new(format!(
                    "there is no metric, counter or constant {name:?}{hint}; 'gpmu list' shows them"
                )))
            }
        }
    }
}

/// Compiles what [`Library::compile`] takes.
pub(crate) fn link(library: &Library, metric: &str, gpu: &Gpu) -> Result<Formula, Error> {
    let (name, text) = split_name(metric);
    let field = match text.parse::<u64>() {
        Ok(id) if name.is_none() => Some(
            rdc::find(text)
                .ok_or_else(|| Error::new(format!("there is no field {id}; RDC's are 800 to 854")))?
                .full_name(),
        ),
        _ => None,
    };
    let mut linker = Linker {
        library,
        gpu,
        formula: Formula {
            chip: Gpu::new(&gpu.target),
            ..Formula::default()
        },
        done: HashMap::new(),
        path: Vec::new(),
        place: (0..0, 0),
    };
    linker.definition(
        name.unwrap_or_default(),
        String::new(),
        field.as_deref().unwrap_or(text),
        Scope::User,
    )?;
    linker.formula.finish();
    Ok(linker.formula)
}
