//! Evaluates the built-in definitions and the user's over the counters of a trace.

use std::rc::Rc;

use gpmu_metrics::Error;
use gpmu_metrics::derived::DerivedCounters;
use gpmu_metrics::tensor::{Axis, Fold, Tensor};

use super::grid::{Counters, REALTIME_CLOCK, SHADER_CLOCK};

/// The definitions of the activity set, as AMD's Compute Viewer defines it. A definition is left
/// out of the results if the trace lacks its counters.
pub const BUILT_IN: &str = include_str!("activity.txt");
/// The built-in definitions come from no file, so their origin is empty.
const BUILT_IN_ORIGIN: &str = "";
/// A definition whose name starts with this is a temporary.
const TEMPORARY_PREFIX: char = '_';

/// A counter or a derived value that can be plotted, or the error in its definition.
#[derive(Clone, Debug)]
pub struct CounterPlot {
    /// The name of the counter or the definition.
    pub name: String,
    /// The line of the definition, if it comes from one of the user's files.
    pub line: Option<usize>,
    /// Whether this is a counter itself, summed over all units, and not a definition.
    pub is_raw: bool,
    /// The values, or why the definition could not be evaluated.
    pub value: Result<Tensor, Error>,
}

impl Counters {
    /// The counters, the built-in definitions that they allow, and the user's definitions.
    ///
    /// Each of `files` is a name and a text. A temporary is left out, unless it is one of the
    /// user's and has an error.
    pub fn derive(&self, files: &[(String, String)]) -> Result<Vec<CounterPlot>, Error> {
        let mut derived = DerivedCounters::new(&self.tensors);
        derived.define(BUILT_IN_ORIGIN, BUILT_IN)?;
        for (origin, text) in files {
            derived.define(origin, text)?;
        }
        let definitions = derived.definitions().to_vec();
        let mut values = Vec::with_capacity(definitions.len());
        for definition in &definitions {
            values.push(derived.value(&definition.name));
        }
        // Once the evaluator's cache is gone, a value has one owner and need not be copied.
        drop(derived);

        let mut plots = self.raw_plots();
        for (definition, value) in definitions.into_iter().zip(values) {
            let is_from_user = definition.origin != BUILT_IN_ORIGIN;
            let is_shown = match value {
                Ok(_) => !definition.name.starts_with(TEMPORARY_PREFIX),
                Err(_) => is_from_user,
            };
            if is_shown {
                plots.push(CounterPlot {
                    name: definition.name,
                    line: is_from_user.then_some(definition.line),
                    is_raw: false,
                    value: value.map(|value| Rc::unwrap_or_clone(value).into_owned()),
                });
            }
        }
        Ok(plots)
    }

    fn raw_plots(&self) -> Vec<CounterPlot> {
        let mut plots = Vec::new();
        for (name, tensor) in &self.tensors {
            if name == SHADER_CLOCK || name == REALTIME_CLOCK {
                continue;
            }
            plots.push(CounterPlot {
                name: name.clone(),
                line: None,
                is_raw: true,
                value: Ok(tensor.reduce(Fold::Sum, &[Axis::Xcc, Axis::Se, Axis::Instance])),
            });
        }
        plots
    }
}
