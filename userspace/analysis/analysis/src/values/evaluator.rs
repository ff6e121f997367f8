//! Computes the counters and metrics of tallies.

use std::cell::RefCell;
use std::collections::BTreeMap;

use gpmu_metrics::balance::Balance;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{
    Error, Formula, Gpu, Input, InputCount, Library, Qualified, Reason, Status, builtin, gate,
};
use gpmu_profile::{Kind, Profile};

use super::engines::{best_counter, count_of_each_engine};
use super::inputs::{MatchedDispatches, find_inputs};
use super::row::{QualifiedValue, Value};
use super::trust::PowerEvidence;
use crate::system::ENERGY;
use crate::tally::{Counted, Scale, Tally};

/// A total that is this close to a whole number is that number, but for the rounding of its mean.
const WHOLE_NUMBER_TOLERANCE: f64 = 1e-6;
/// Two results that differ by at most this fraction are equal, but for rounding.
const RELATIVE_TOLERANCE: f64 = 1e-9;

/// Computes counters and metrics for the tallies of one profile.
pub struct Evaluator<'a> {
    profile: &'a Profile,
    library: &'a Library,
    /// Each of the profile's GPUs, limited to the counters that the profile has of it.
    gpus: Vec<Gpu>,
    power: PowerEvidence,
    /// The result of compiling each metric that has been asked for.
    formulas: RefCell<BTreeMap<FormulaKey, Result<Formula, Error>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FormulaKey {
    gpu: u16,
    text: String,
}

impl<'a> Evaluator<'a> {
    /// An evaluator for a profile, with the definitions of a library.
    pub fn new(profile: &'a Profile, library: &'a Library) -> Self {
        let gpus = 0..profile.gpus.len();
        Self {
            profile,
            library,
            gpus: gpus.map(|index| recorded_gpu(profile, index)).collect(),
            power: PowerEvidence::new(profile),
            formulas: RefCell::default(),
        }
    }

    /// The GPU of a tally.
    pub fn gpu(&self, tally: &Tally) -> &Gpu {
        &self.gpus[usize::from(tally.gpu)]
    }

    /// The name of the GPU of a tally.
    pub(crate) fn gpu_name(&self, tally: &Tally) -> &'a str {
        &self.profile.gpus[usize::from(tally.gpu)].name
    }

    /// The value of a metric, with its status, unless the tally lacks an input.
    pub(crate) fn collected_value(&self, tally: &Tally, name: &str) -> Option<Qualified> {
        let value = self.qualified_metric(tally, name).ok()?.value;
        let lacks_input = matches!(
            value.reason(),
            Some(Reason::UnsupportedByInput(_) | Reason::InputNotCounted { .. })
        );
        (!lacks_input).then_some(value)
    }

    /// The rows of [`Self::qualified_counters`], as they are serialised.
    pub fn counters(&self, tally: &Tally) -> Vec<Value> {
        let counters = self.qualified_counters(tally);
        counters.into_iter().map(Value::from).collect()
    }

    /// The row of [`Self::qualified_counter`], as it is serialised.
    pub fn counter(&self, tally: &Tally, name: &str) -> Option<Value> {
        self.qualified_counter(tally, name).map(Value::from)
    }

    /// The row of [`Self::qualified_metric`], as it is serialised.
    pub fn metric(&self, tally: &Tally, text: &str) -> Result<Value, Error> {
        self.qualified_metric(tally, text).map(Value::from)
    }

    /// The value of a metric, if it has one that a finding can be built on.
    pub fn trusted_value(&self, tally: &Tally, name: &str) -> Option<f64> {
        self.qualified_metric(tally, name).ok()?.value.trusted()
    }

    /// Every counter of a tally and its energy, in order of name.
    pub fn qualified_counters(&self, tally: &Tally) -> Vec<QualifiedValue> {
        tally
            .counter_names()
            .filter_map(|name| self.qualified_counter(tally, name))
            .collect()
    }

    /// One counter of a tally, from the first pass that has it.
    pub fn qualified_counter(&self, tally: &Tally, name: &str) -> Option<QualifiedValue> {
        let counted = tally.amounts_of(name).next()?;
        let Scale { factor, status } = self.gated_scale(tally, counted);
        let value = Qualified::new(counted.amount.sum() * factor, status);

        let mut row = self.row(tally, name, value);
        if adds_up(name) {
            row.total = row
                .value
                .get()
                .map(|mean| total_count(tally, counted, mean));
        }
        if let Some(counts) = &counted.amount.dispatches {
            row.min = Some(counts.min);
            row.max = Some(counts.max);
        }
        if name == ENERGY {
            row.unit = Some("J".into());
        }
        Some(row)
    }

    /// A metric of a tally, given as a name or an expression.
    ///
    /// The value is unavailable if the profile lacks an input. An error means that the metric is
    /// wrongly written.
    pub fn qualified_metric(&self, tally: &Tally, text: &str) -> Result<QualifiedValue, Error> {
        let gpu = self.gpu(tally);
        let key = FormulaKey {
            gpu: tally.gpu,
            text: text.into(),
        };
        let mut formulas = self.formulas.borrow_mut();
        let compiled = formulas
            .entry(key)
            .or_insert_with(|| self.library.compile(text, gpu));
        match compiled {
            Ok(formula) => Ok(self.formula_row(tally, formula)),
            Err(error) if error.unsupported => {
                let name = self.library.about(text, gpu).name;
                let reason = Reason::UnsupportedByInput(error.message.clone());
                Ok(self.row(tally, &name, Qualified::unavailable(reason)))
            }
            Err(error) => Err(error.clone()),
        }
    }

    /// The counter that tells best how a tally's work was spread over the shader engines, and the
    /// name and the count of each engine.
    pub fn engines(tally: &Tally) -> Option<(&str, Vec<(String, f64)>)> {
        let counted = best_counter(tally)?;
        let engines = count_of_each_engine(counted.amount).into_iter();
        let named = engines.map(|(location, count)| (location.to_string(), count));
        Some((counted.name, named.collect()))
    }

    /// How evenly a tally's work was spread over the shader engines.
    pub fn balance(tally: &Tally) -> Option<Balance> {
        let (_, engines) = Self::engines(tally)?;
        Balance::of(&engines)
    }

    fn row(&self, tally: &Tally, metric: &str, value: Qualified) -> QualifiedValue {
        QualifiedValue {
            name: tally.name.clone(),
            gpu: self.gpu_name(tally).into(),
            calls: (!tally.is_idle_time()).then_some(tally.calls),
            metric: metric.into(),
            value,
            unit: None,
            total: None,
            min: None,
            max: None,
        }
    }

    fn formula_row(&self, tally: &Tally, formula: &Formula) -> QualifiedValue {
        let about = &formula.about;
        let mut row = self.row(tally, &about.name, self.evaluate(tally, formula, 1.0));
        if !about.unit.is_empty() {
            row.unit = Some(about.unit.clone());
        }
        if let Some(mean) = row.value.get() {
            if self.is_count(tally, formula, mean) {
                row.total = Some(mean * tally.call_divisor() as f64);
            } else if has_share_of_mix(tally, formula) {
                row.value = Qualified::unavailable(Reason::MeanOfMix);
            }
        }
        row
    }

    /// Whether a metric is a count, so that its sum over the calls means something. The test is
    /// that two calls give twice the value of one, which is `mean`.
    fn is_count(&self, tally: &Tally, formula: &Formula, mean: f64) -> bool {
        let is_ratio = formula.about.unit.contains(['%', '/']);
        if is_ratio || !formula.inputs().iter().all(|input| adds_up(&input.name)) {
            return false;
        }
        let Some(of_two_calls) = self.evaluate(tally, formula, 2.0).get() else {
            return false;
        };
        (of_two_calls - 2.0 * mean).abs() <= RELATIVE_TOLERANCE * of_two_calls.abs()
    }

    /// Computes a formula on the counts of `calls` mean calls.
    fn evaluate(&self, tally: &Tally, formula: &Formula, calls: f64) -> Qualified {
        let amounts = find_inputs(tally, formula);
        let matched = MatchedDispatches::new(tally, formula, &amounts, calls);
        let mut counts = Vec::with_capacity(amounts.len());
        for (input, &counted) in formula.inputs().iter().zip(&amounts) {
            // The formula itself reports the first input that it gets no count for.
            let Some(mut count) = self.input_count(tally, input, counted, calls) else {
                break;
            };
            if let Some(matched) = &matched {
                matched.apply(counted, &mut count);
            }
            counts.push(count);
        }
        formula.compute(&counts, self.gpu(tally)).scalar()
    }

    /// What one input of a formula counted in `calls` mean calls.
    fn input_count(
        &self,
        tally: &Tally,
        input: &Input,
        counted: Counted<'_>,
        calls: f64,
    ) -> Option<InputCount> {
        let amount = counted.amount;
        let Scale { factor, status } = self.gated_scale(tally, counted);
        let instances = amount.instances();
        let has_each_instance = instances == Some(amount.locations.len());

        let mut count = if input.per_instance && has_each_instance {
            let mut elements = Vec::with_capacity(amount.locations.len());
            for count in &amount.locations {
                elements.push((count.location.index(), count.value * factor * calls));
            }
            let tensor = Tensor::from_elements(&elements).ok()?;
            InputCount::per_instance(Qualified::new(tensor, status))
        } else {
            let total = Qualified::new(amount.sum() * factor * calls, status);
            InputCount::total(total, instances.or(self.gpu(tally).instances(&input.name)))
        };
        let seconds = tally.time_ns / 1e9 * calls / tally.call_divisor() as f64;
        count.duration_s = (seconds > 0.0).then_some(seconds);
        count.pass = counted.pass as usize;
        Some(count)
    }

    /// The scale of an amount, judged first by how it was counted and then by the gate.
    fn gated_scale(&self, tally: &Tally, counted: Counted<'_>) -> Scale {
        let Counted { name, amount, .. } = counted;
        let gpu = self.gpu(tally);
        let mut scale = tally.scale(amount);
        if let Some(objection) = self.power.objection(tally, counted, gpu) {
            scale.status.lower_to(Status::Suspect(objection));
        }
        // A profiler's own value of a metric has the bounds of the built-in one.
        if let Some(metric) = builtin::find(name) {
            if !adds_up(name) {
                let value = amount.sum() * scale.factor;
                let constant = |name: &str| gpu.value(name);
                let checked = gate::check_metric(name, metric.unit, value, gpu, &constant);
                scale.status.lower_to(checked.status().clone());
            }
        }
        scale
    }
}

/// Whether any input of a formula is only a share of what several kernels or scopes counted.
fn has_share_of_mix(tally: &Tally, formula: &Formula) -> bool {
    let inputs = find_inputs(tally, formula);
    inputs
        .iter()
        .any(|input| tally.is_share_of_mix(input.amount))
}

/// The GPU at an index, told which counters the profile has of it, so that a metric is compiled to
/// use those.
fn recorded_gpu(profile: &Profile, index: usize) -> Gpu {
    let polled = profile
        .series
        .iter()
        .map(|series| &series.key)
        .filter(|key| key.kind == Kind::Counter && key.gpu == Some(index as u16))
        .map(|key| &key.name);
    let of_dispatches = profile.counters.iter().map(|counter| &counter.name);
    let mut gpu = profile.gpus[index].gpu.clone();
    gpu.recorded = Some(polled.chain(of_dispatches).cloned().collect());
    gpu
}

/// Whether the values that a profile has under a name are counts, which can be added up.
fn adds_up(name: &str) -> bool {
    match builtin::find(name) {
        Some(metric) => {
            metric.unit == "KiB" || metric.name == "waves" || name.starts_with("total_")
        }
        // A counter's name starts with its block and `_`. Other names are a profiler's own metrics,
        // which are mostly ratios.
        None => name.contains('_'),
    }
}

/// The sum of a counter over all calls, from its count in the mean call.
fn total_count(tally: &Tally, counted: Counted<'_>, mean: f64) -> f64 {
    let total = mean * tally.call_divisor() as f64;
    // A share of the polls is not known to a fraction of one count.
    let is_polled = counted.amount.dispatches.is_none();
    let is_nearly_whole = (total - total.round()).abs() < WHOLE_NUMBER_TOLERANCE;
    if counted.name != ENERGY && (is_polled || is_nearly_whole) {
        total.round()
    } else {
        total
    }
}
