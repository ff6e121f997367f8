//! The counters that were sampled during a thread trace, and those derived from them.

use gpmu_analysis::trace::counters::{self, Counters};
use gpmu_analysis::trace::{Selection, TraceAnalysis};
use gpmu_metrics::tensor::{Axis, Index, Tensor};

use crate::columns;
use crate::error::Error;
use crate::table::{Detail, Schema, Table, TableId, Unit};

/// A perfmon token carries the four counters of one bank.
const COUNTERS_PER_BANK: usize = 4;

/// The user's derived counters: lines of `name := expression`, as Compute Viewer saves them.
#[derive(Clone, Debug)]
pub struct Definitions {
    /// Where the lines come from, for error messages: a file's path, or a flag.
    pub origin: String,
    /// The lines.
    pub text: String,
}

/// Which counters of a trace are wanted, and in what form.
#[derive(Clone, Copy, Debug, Default)]
pub struct CounterQuery<'a> {
    /// The user's derived counters.
    pub definitions: &'a [Definitions],
    /// Whether only those are wanted, and not the trace's own counters and the built-in ones.
    pub only_defined: bool,
    /// Whether a row is wanted for each value, instead of one summary for each counter.
    pub each_sample: bool,
}

/// A counter that is defined, but cannot be worked out for this trace.
#[derive(Clone, Debug)]
pub struct FailedCounter {
    /// The counter's name.
    pub name: String,
    /// The reason why the counter has no value.
    pub error: gpmu_metrics::Error,
}

/// The counters of a trace.
#[derive(Clone, Debug)]
pub struct CounterAnswer {
    /// The counters that have values.
    pub table: Table,
    /// Whether the trace has any counters.
    pub has_counters: bool,
    /// Whether any wanted counter could be worked out, even if none of its samples is selected.
    pub has_values: bool,
    /// A warning for each source whose times are not those of the trace.
    pub warnings: Vec<String>,
    /// The counters that have a value from none of the trace's sources.
    pub failed: Vec<FailedCounter>,
}

/// One value of a counter. An axis along which the counter does not vary has no position.
struct CounterSample {
    source: &'static str,
    name: String,
    xcc: Option<usize>,
    se: Option<usize>,
    cu: Option<usize>,
    time: Option<f64>,
    value: Option<f64>,
}

/// One counter of one perfmon token.
struct RawSample {
    name: String,
    se: u32,
    cu: u8,
    time: u64,
    value: u64,
}

impl CounterQuery<'_> {
    /// Works out the counters from each of the trace's sources: perfmons and streaming counters.
    pub fn answer(
        &self,
        trace: &TraceAnalysis,
        selection: &Selection,
    ) -> Result<CounterAnswer, Error> {
        let mut files = Vec::new();
        for definitions in self.definitions {
            files.push((definitions.origin.clone(), definitions.text.clone()));
        }
        let sources = counters::sources(trace)?;
        let mut summaries = Vec::new();
        let mut samples = Vec::new();
        let mut found = Vec::new();
        let mut failed = Vec::new();
        for source in &sources {
            for counter in source.derive(&files)? {
                if self.only_defined && counter.line.is_none() {
                    continue;
                }
                let name = counter.name;
                let tensor = match counter.value {
                    Ok(tensor) => tensor,
                    Err(error) => {
                        failed.push(FailedCounter { name, error });
                        continue;
                    }
                };
                if self.each_sample {
                    samples.extend(samples_of(source, &name, &tensor, selection));
                } else {
                    summaries.push(source.stats(&name, &tensor, selection.range.as_ref()));
                }
                found.push(name);
            }
        }
        // A counter that one source lacks is no failure if another source has it.
        failed.retain(|counter| !counter.error.unsupported || !found.contains(&counter.name));

        let table = if self.each_sample {
            sample_schema().table(TableId::TraceCounters, &samples)
        } else {
            columns::waves::counters().table(TableId::TraceCounters, &summaries)
        };
        let caveats = sources.iter().filter_map(|source| source.caveat);
        Ok(CounterAnswer {
            table,
            has_counters: !sources.is_empty(),
            has_values: !found.is_empty(),
            warnings: caveats.map(str::to_owned).collect(),
            failed,
        })
    }
}

/// Returns the perfmon samples as each CU sent them.
pub fn raw_counters(trace: &TraceAnalysis, selection: &Selection) -> CounterAnswer {
    let mut samples = Vec::new();
    for engine in &trace.engines {
        if selection.se.is_some_and(|se| se != engine.se) {
            continue;
        }
        for token in &engine.perfmons {
            let range = selection.range.as_ref();
            if range.is_some_and(|range| !range.contains(&token.time)) {
                continue;
            }
            let first_counter = COUNTERS_PER_BANK * usize::from(token.bank);
            for (counter, count) in (first_counter..).zip(token.counts) {
                samples.push(RawSample {
                    name: counters::name(trace, counter),
                    se: engine.se,
                    cu: token.cu,
                    time: token.time,
                    value: count.into(),
                });
            }
        }
    }
    CounterAnswer {
        has_values: !samples.is_empty(),
        table: raw_schema().table(TableId::TraceCounters, &samples),
        has_counters: trace.spm.is_some() || trace.engines.iter().any(|se| !se.perfmons.is_empty()),
        warnings: Vec::new(),
        failed: Vec::new(),
    }
}

fn samples_of(
    source: &Counters,
    name: &str,
    tensor: &Tensor,
    selection: &Selection,
) -> Vec<CounterSample> {
    let mut samples = Vec::new();
    for (index, time, value) in source.samples(tensor, selection.range.as_ref()) {
        samples.push(CounterSample {
            source: source.source,
            name: name.to_owned(),
            xcc: position(tensor, &index, Axis::Xcc),
            se: position(tensor, &index, Axis::Se),
            cu: position(tensor, &index, Axis::Instance),
            time: time.map(f64::round),
            value,
        });
    }
    samples
}

fn position(tensor: &Tensor, index: &Index, axis: Axis) -> Option<usize> {
    let varies = tensor.shape()[axis as usize] > 1;
    varies.then_some(index[axis as usize])
}

fn sample_schema() -> Schema<'static, CounterSample> {
    let mut schema = Schema::<CounterSample>::default();
    schema.add("source", Unit::Text, |sample| sample.source);
    schema
        .add("name", Unit::Text, |sample| sample.name.clone())
        .label("counter");
    schema
        .add("xcc", Unit::Identifier, |sample| sample.xcc)
        .label("XCC");
    schema
        .add("se", Unit::Identifier, |sample| sample.se)
        .label("SE");
    schema
        .add("cu", Unit::Identifier, |sample| sample.cu)
        .label("CU");
    schema.add("time", Unit::Cycles, |sample| sample.time);
    schema
        .add("value", Unit::Number, |sample| sample.value)
        .detail(Detail::Essential);
    schema
}

fn raw_schema() -> Schema<'static, RawSample> {
    let mut schema = Schema::<RawSample>::default();
    schema
        .add("name", Unit::Text, |sample| sample.name.clone())
        .label("counter");
    schema
        .add("se", Unit::Identifier, |sample| sample.se)
        .label("SE");
    schema
        .add("cu", Unit::Identifier, |sample| sample.cu)
        .label("CU");
    schema.add("time", Unit::Cycles, |sample| sample.time);
    schema.add("value", Unit::Number, |sample| sample.value);
    schema
}
