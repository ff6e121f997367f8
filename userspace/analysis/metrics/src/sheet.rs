//! Derived counters over time: a file of `name := expression` lines, as ROCprof Compute Viewer has them.
//!
//! ```
//! use gpmu_metrics::sheet::Sheet;
//! use gpmu_metrics::tensor::Tensor;
//!
//! let hits = Tensor::from_fn([1, 1, 1, 1, 1, 3], |index| index[5] as f64).unwrap();
//! let counters = [("SQ_HITS".to_owned(), hits)];
//! let mut sheet = Sheet::new(&counters);
//! sheet.define("example", "_all := sum[HITS]\nshare% := 100 * max[HITS] / _all + 1")?;
//! assert_eq!(sheet.value("share%")?.scalar().map(f64::round), Some(68.0));
//! # Ok::<(), gpmu_metrics::Error>(())
//! ```

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use crate::expression::Op;
use crate::syntax::{MAX_DEPTH, viewer};
use crate::tensor::{MAX_ELEMENTS, Tensor};
use crate::{Error, MAX_FILE_BYTES};

/// The most definitions in a sheet.
pub const MAX_DEFINITIONS: usize = 1000;
/// The most elements that a sheet works out in all.
const MAX_WORK: usize = 16 * MAX_ELEMENTS;
/// The most that it holds at once.
const MAX_HELD: usize = 2 * MAX_ELEMENTS;

/// One line of a sheet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Its name. One that starts with `_` is a temporary.
    pub name: String,
    /// Its expression, after blanks that keep its columns those of the file.
    pub text: String,
    /// Its file.
    pub origin: String,
    /// Its line, from 1.
    pub line: usize,
}

type Value<'a> = Rc<Cow<'a, Tensor>>;

/// Counters, and definitions on them. A value is worked out when it is first asked for.
pub struct Sheet<'a> {
    counters: &'a [(String, Tensor)],
    definitions: Vec<Definition>,
    values: HashMap<String, Result<Value<'a>, Error>>,
    /// The definitions that are being worked out.
    open: Vec<String>,
    work: usize,
    held: usize,
}

impl<'a> Sheet<'a> {
    /// A sheet with no definitions.
    pub fn new(counters: &'a [(String, Tensor)]) -> Self {
        Self {
            counters,
            definitions: Vec::new(),
            values: HashMap::new(),
            open: Vec::new(),
            work: 0,
            held: 0,
        }
    }

    /// Adds the definitions of a file. One with the name of an earlier one replaces it.
    pub fn define(&mut self, origin: &str, text: &str) -> Result<(), Error> {
        let refuse = |line: usize, why: String| {
            Err(Error {
                origin: format!("{origin}, line {line}"),
                ..Error::new(why)
            })
        };
        if text.len() as u64 > MAX_FILE_BYTES {
            return refuse(
                1,
                format!("a file of definitions has at most {MAX_FILE_BYTES} bytes"),
            );
        }
        (self.values, self.held) = Default::default();
        for (line, text) in (1..).zip(
            text.trim_start_matches('\u{feff}')
                .replace("\r\n", "\n")
                .split(['\n', '\r']),
        ) {
            let text = text.split('#').next().unwrap_or_default();
            match text
                .split_once(":=")
                .filter(|(name, _)| !name.trim().is_empty())
            {
                None if text.trim().is_empty() => {}
                None => return refuse(line, "expected name := expression".into()),
                Some(_) if self.definitions.len() >= MAX_DEFINITIONS => {
                    return refuse(
                        line,
                        format!("there are at most {MAX_DEFINITIONS} definitions"),
                    );
                }
                Some((name, expression)) => {
                    let (text, name) = (
                        " ".repeat(name.chars().count() + 2) + expression,
                        name.trim(),
                    );
                    self.definitions.retain(|earlier| earlier.name != name);
                    self.definitions.push(Definition {
                        name: name.into(),
                        text,
                        origin: origin.into(),
                        line,
                    });
                }
            }
        }
        Ok(())
    }

    /// The definitions, in order.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// A counter, by its name with or without `SQ_`, in either letter case, and with `_` for its blanks.
    fn counter(&self, name: &str) -> Result<Value<'a>, Error> {
        let bare = |name: &str| {
            name.to_ascii_uppercase()
                .trim_start_matches("SQ_")
                .replace(": ", "_")
                .replace(' ', "_")
        };
        let exact = self.counters.iter().find(|(known, _)| known == name);
        let found = exact.or_else(|| {
            self.counters
                .iter()
                .find(|(known, _)| bare(known) == bare(name))
        });
        found
            .map(|(_, tensor)| Rc::new(Cow::Borrowed(tensor)))
            .ok_or_else(|| {
                let known = self
                    .counters
                    .iter()
                    .map(|(name, _)| &**name)
                    .chain(self.definitions.iter().map(|one| &*one.name));
                Error::unsupported(format!(
                    "this trace has no counter {name}{}",
                    gpmu_text::suggest(name, known)
                ))
            })
    }

    fn evaluate(&mut self, definition: &Definition) -> Result<Value<'a>, Error> {
        let origin = format!("{}, line {}", definition.origin, definition.line);
        let mut values: Vec<Option<Value<'a>>> = Vec::new();
        for node in viewer::parse(&origin, &definition.text)? {
            // Each node of a parse is used once.
            let arguments: Vec<_> = node
                .arguments
                .iter()
                .filter_map(|&argument| values[argument].take())
                .collect();
            let value = match &node.op {
                Op::Name(name, _) => self.lookup(name),
                _ if self.work > MAX_WORK => Err(Error::new(format!(
                    "the definitions work out over {MAX_WORK} values; reduce axes earlier"
                ))),
                op => op
                    .apply(&arguments.iter().map(|value| &***value).collect::<Vec<_>>())
                    .map(|value| Rc::new(Cow::Owned(value)))
                    .map_err(Error::new),
            };
            let value =
                value.map_err(|error| error.at(&origin, &definition.text, node.span.start))?;
            self.work += value.size() + arguments.iter().map(|value| value.size()).sum::<usize>();
            values.push(Some(value));
            if self.held
                + values
                    .iter()
                    .flatten()
                    .filter(|value| {
                        Rc::strong_count(value) == 1 && matches!(***value, Cow::Owned(_))
                    })
                    .map(|value| value.size())
                    .sum::<usize>()
                > MAX_HELD
            {
                return Err(Error::new(format!(
                    "the definitions hold over {MAX_HELD} values; reduce axes earlier"
                ))
                .at(&origin, &definition.text, node.span.start));
            }
        }
        values
            .pop()
            .flatten()
            .ok_or_else(|| Error::new("the expression is empty"))
    }

    fn lookup(&mut self, name: &str) -> Result<Value<'a>, Error> {
        if let Some(known) = self.values.get(name) {
            return known.clone();
        }
        let Some(definition) = self
            .definitions
            .iter()
            .find(|one| one.name == name)
            .cloned()
        else {
            return self.counter(name);
        };
        if self.open.contains(&definition.name) {
            let circle = || {
                Error::new(format!(
                    "the definitions form a circle: {} → {name}",
                    self.open.join(" → ")
                ))
            };
            return self.counter(name).map_err(|_| circle());
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(Error::new(format!(
                "definitions nest at most {MAX_DEPTH} deep"
            )));
        }
        self.open.push(name.into());
        let value = self.evaluate(&definition);
        self.open.pop();
        self.held += value.as_ref().map_or(0, |value| value.size());
        self.values.insert(name.into(), value.clone());
        value
    }

    /// The value of a definition or a counter. The error is `unsupported` if the trace lacks a counter.
    pub fn value(&mut self, name: &str) -> Result<Value<'a>, Error> {
        self.lookup(name)
    }
}
