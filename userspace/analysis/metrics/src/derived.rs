//! Derived counters over time: files of `name := expression` lines, as ROCprof Compute Viewer has.
//!
//! A [`Formula`](crate::Formula) is compiled before anything is counted, because it decides what to
//! count. Here the counters of a trace exist already, so a definition is evaluated directly, when
//! it is first asked for. The tensors can be large, so there are limits on work and on memory.
//!
//! ```
//! use gpmu_metrics::derived::DerivedCounters;
//! use gpmu_metrics::tensor::{Axis, Tensor};
//!
//! // The counter has three samples: 0, 1 and 2.
//! let hits = Tensor::generate([1, 1, 1, 1, 1, 3], |index| index[Axis::Time as usize] as f64)?;
//! let counters = [("SQ_HITS".to_owned(), hits)];
//! let mut derived = DerivedCounters::new(&counters);
//! derived.define("example", "_all := sum[HITS]\nshare% := 100 * max[HITS] / _all + 1")?;
//! assert_eq!(derived.value("share%")?.scalar().map(f64::round), Some(68.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use crate::error::Error;
use crate::expression::Op;
use crate::file::MAX_FILE_BYTES;
use crate::nesting::{DefinitionStack, MAX_DEPTH, NestingError};
use crate::syntax::viewer;
use crate::tensor::{MAX_ELEMENTS, Tensor};

/// The most definitions in all files together.
pub const MAX_DEFINITIONS: usize = 1000;
/// The most elements that all operations together read and write. It bounds the time.
const MAX_PROCESSED_ELEMENTS: usize = 16 * MAX_ELEMENTS;
/// The most elements that are held at once. It bounds the memory.
const MAX_HELD_ELEMENTS: usize = 2 * MAX_ELEMENTS;

/// Stands between the name and the expression of a definition.
const ASSIGNMENT: &str = ":=";

/// One line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The name that is defined. A name that starts with `_` is a temporary.
    pub name: String,
    /// The expression. Blanks take the place of the name, so that its columns are the file's.
    pub text: String,
    /// The name of the file.
    pub origin: String,
    /// The number of the line, from 1.
    pub line: usize,
}

/// A counter, which is borrowed, or a computed tensor.
type SharedTensor<'a> = Rc<Cow<'a, Tensor>>;

/// The counters of a trace, and definitions on them.
pub struct DerivedCounters<'a> {
    counters: &'a [(String, Tensor)],
    definitions: Vec<Definition>,
    /// The result of each definition that has been evaluated, by name.
    cache: HashMap<String, Result<SharedTensor<'a>, Error>>,
    stack: DefinitionStack,
    processed_elements: usize,
    cached_elements: usize,
}

fn line_origin(file: &str, line: usize) -> String {
    format!("{file}, line {line}")
}

/// The form in which the names of counters are compared: in upper case, without `SQ_`, and with
/// `_` for blanks.
fn normalise(name: &str) -> String {
    name.to_ascii_uppercase()
        .trim_start_matches("SQ_")
        .replace(": ", "_")
        .replace(' ', "_")
}

/// The elements of those intermediate results that are neither counters nor in the cache.
fn temporary_elements(results: &[Option<SharedTensor<'_>>]) -> usize {
    results
        .iter()
        .flatten()
        .filter(|tensor| Rc::strong_count(tensor) == 1 && matches!(tensor.as_ref(), Cow::Owned(_)))
        .map(|tensor| tensor.size())
        .sum()
}

impl<'a> DerivedCounters<'a> {
    /// Takes counters with their names. There are no definitions yet.
    pub fn new(counters: &'a [(String, Tensor)]) -> Self {
        Self {
            counters,
            definitions: Vec::new(),
            cache: HashMap::new(),
            stack: DefinitionStack::default(),
            processed_elements: 0,
            cached_elements: 0,
        }
    }

    /// Adds the definitions in `text`, which is the content of the file `origin`. A definition
    /// replaces an earlier one of the same name.
    pub fn define(&mut self, origin: &str, text: &str) -> Result<(), Error> {
        if text.len() as u64 > MAX_FILE_BYTES {
            let message = format!("a file of definitions has at most {MAX_FILE_BYTES} bytes");
            return Err(Error::new(message).with_origin(line_origin(origin, 1)));
        }
        self.cache.clear();
        self.cached_elements = 0;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            self.define_line(origin, number, line)
                .map_err(|error| error.with_origin(line_origin(origin, number)))?;
        }
        Ok(())
    }

    fn define_line(&mut self, origin: &str, number: usize, line: &str) -> Result<(), Error> {
        let code = line.split_once('#').map_or(line, |(code, _comment)| code);
        if code.trim().is_empty() {
            return Ok(());
        }
        let (name, expression) = code
            .split_once(ASSIGNMENT)
            .filter(|(name, _)| !name.trim().is_empty())
            .ok_or_else(|| Error::new("expected name := expression"))?;
        if self.definitions.len() >= MAX_DEFINITIONS {
            let message = format!("there are at most {MAX_DEFINITIONS} definitions");
            return Err(Error::new(message));
        }
        let padding = " ".repeat(name.chars().count() + ASSIGNMENT.len());
        let name = name.trim();
        self.definitions.retain(|earlier| earlier.name != name);
        self.definitions.push(Definition {
            name: name.into(),
            text: padding + expression,
            origin: origin.into(),
            line: number,
        });
        Ok(())
    }

    /// The definitions, in order.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The value of a definition or a counter. The error is `unsupported` if the trace lacks a
    /// counter.
    pub fn value(&mut self, name: &str) -> Result<SharedTensor<'a>, Error> {
        if let Some(cached) = self.cache.get(name) {
            return cached.clone();
        }
        let definition = self.definitions.iter().find(|known| known.name == name);
        let Some(definition) = definition.cloned() else {
            return self.counter(name);
        };
        match self.stack.enter(name, name) {
            Ok(()) => {}
            // Inside its own definition a name means the counter, as in `WAVES := sum[WAVES]`.
            Err(NestingError::Cycle { .. }) => {
                return self.counter(name).map_err(|_| self.cycle_error(name));
            }
            Err(NestingError::TooDeep) => {
                let message = format!("definitions nest at most {MAX_DEPTH} deep");
                return Err(Error::new(message));
            }
        }
        let result = self.evaluate(&definition);
        self.stack.leave();
        if let Ok(tensor) = &result {
            self.cached_elements += tensor.size();
        }
        self.cache.insert(name.into(), result.clone());
        result
    }

    fn cycle_error(&self, name: &str) -> Error {
        let names: Vec<&str> = self.stack.names().chain([name]).collect();
        let path = names.join(" → ");
        Error::new(format!("the definitions form a circle: {path}"))
    }

    /// The counter with exactly this name, or else with the same [normalised](normalise) name.
    fn counter(&self, name: &str) -> Result<SharedTensor<'a>, Error> {
        let counters = self.counters;
        let normalised = normalise(name);
        let found = counters
            .iter()
            .find(|(known, _)| known == name)
            .or_else(|| {
                counters
                    .iter()
                    .find(|(known, _)| normalise(known) == normalised)
            });
        if let Some((_, tensor)) = found {
            return Ok(Rc::new(Cow::Borrowed(tensor)));
        }
        let counter_names = counters.iter().map(|(known, _)| known.as_str());
        let defined_names = self.definitions.iter().map(|known| known.name.as_str());
        let hint = gpmu_text::suggest(name, counter_names.chain(defined_names));
        let message = format!("this trace has no counter {name}{hint}");
        Err(Error::unsupported(message))
    }

    fn apply(&mut self, op: &Op, arguments: &[&Tensor]) -> Result<SharedTensor<'a>, Error> {
        if let Op::Name { name, .. } = op {
            return self.value(name);
        }
        if self.processed_elements > MAX_PROCESSED_ELEMENTS {
            return Err(Error::new(format!(
                "the definitions work out over {MAX_PROCESSED_ELEMENTS} values; reduce axes earlier"
            )));
        }
        let tensor = op.apply(arguments).map_err(Error::new)?;
        Ok(Rc::new(Cow::Owned(tensor)))
    }

    fn evaluate(&mut self, definition: &Definition) -> Result<SharedTensor<'a>, Error> {
        let origin = line_origin(&definition.origin, definition.line);
        let mut results: Vec<Option<SharedTensor<'a>>> = Vec::new();
        for node in viewer::parse(&origin, &definition.text)? {
            let locate = |error: Error| error.at(&origin, &definition.text, node.span.start);
            // Each node of a parsed expression is used once, so its result can be taken.
            let taken: Vec<SharedTensor<'a>> = node
                .arguments
                .iter()
                .filter_map(|&argument| results[argument].take())
                .collect();
            let arguments: Vec<&Tensor> = taken.iter().map(|shared| Cow::as_ref(shared)).collect();
            let result = self.apply(&node.op, &arguments).map_err(locate)?;
            let elements_read: usize = arguments.iter().map(|tensor| tensor.size()).sum();
            self.processed_elements += elements_read + result.size();
            results.push(Some(result));
            if self.cached_elements + temporary_elements(&results) > MAX_HELD_ELEMENTS {
                return Err(locate(Error::new(format!(
                    "the definitions hold over {MAX_HELD_ELEMENTS} values; reduce axes earlier"
                ))));
            }
        }
        let last = results.pop().flatten();
        last.ok_or_else(|| Error::new("the expression is empty"))
    }
}
