//! Counters and metrics of a [`Tally`].

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::balance::Balance;
use gpmu_metrics::tensor::{Axis, Index, Tensor};
use gpmu_metrics::{Count, Error, Formula, Gpu, Library, Outcome, Quality, builtin, gate};
use gpmu_profile::{Kind, Profile};
use pmu_core::topology::Level;
use serde::Serialize;

use crate::cohorts::{Cohort, CohortId};
use crate::tally::{Amount, ENERGY, Tally};
use crate::trust::Trust;

/// One counter or metric of one kernel, scope or GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Value {
    /// Whose it is.
    pub name: String,
    /// On which GPU.
    pub gpu: String,
    /// How often that ran.
    pub calls: Option<u64>,
    /// The counter or metric.
    pub metric: String,
    /// Its value for the mean call.
    pub value: Option<f64>,
    /// Its unit.
    pub unit: Option<String>,
    /// Its sum over all calls, if it is a count.
    pub total: Option<f64>,
    /// Its least value in a dispatch, if it was counted for each.
    pub min: Option<f64>,
    /// Its greatest.
    pub max: Option<f64>,
    /// How it came about.
    pub status: &'static str,
    /// Why it is not simply measured.
    pub reason: Option<String>,
}

/// Works out values from what a profile has.
pub struct Evaluator<'a> {
    profile: &'a Profile,
    library: &'a Library,
    /// Each GPU, with the counters that the profile has of it.
    gpus: Vec<Gpu>,
    trust: Trust,
    formulas: std::cell::RefCell<BTreeMap<(u16, String), Result<Formula, Error>>>,
}

/// How an amount stands for the mean call.
struct Judged {
    /// What it is to be multiplied by.
    scale: f64,
    quality: Quality,
    reason: Option<String>,
}

impl Judged {
    fn lower_to(&mut self, quality: Quality, reason: String) {
        if quality > self.quality {
            self.quality = quality;
            self.reason = Some(reason);
        }
    }
}

/// One input of a formula, as a tally has it.
struct Found<'t> {
    input: &'t gpmu_metrics::Input,
    pass: u32,
    amount: &'t Amount,
}

/// A profiler's own metrics, whose names have no block, are mostly ratios.
fn adds_up(name: &str) -> bool {
    builtin::find(name).map_or(name.contains('_'), |metric| {
        metric.unit == "KiB" || metric.name == "waves" || name.starts_with("total_")
    })
}

impl<'a> Evaluator<'a> {
    /// For a profile, with these definitions.
    pub fn new(profile: &'a Profile, library: &'a Library) -> Self {
        let gpu = |(index, device): (usize, &gpmu_profile::Device)| {
            let sampled = profile
                .series
                .iter()
                .map(|series| &series.key)
                .filter(|key| key.kind == Kind::Counter && key.gpu == Some(index as u16));
            let mut gpu = device.gpu.clone();
            gpu.recorded = Some(
                sampled
                    .map(|key| &key.name)
                    .chain(profile.counters.iter().map(|counter| &counter.name))
                    .cloned()
                    .collect(),
            );
            gpu
        };
        Self {
            profile,
            library,
            gpus: profile.gpus.iter().enumerate().map(gpu).collect(),
            trust: Trust::new(profile),
            formulas: Default::default(),
        }
    }

    /// The GPU of a tally.
    pub fn gpu(&self, tally: &Tally) -> &Gpu {
        &self.gpus[usize::from(tally.gpu)]
    }

    fn row(&self, tally: &Tally, metric: &str, quality: Quality, reason: Option<String>) -> Value {
        let (name, gpu) = (
            tally.name.clone(),
            self.profile.gpus[usize::from(tally.gpu)].name.clone(),
        );
        Value {
            name,
            gpu,
            calls: Some(tally.calls).filter(|&calls| calls > 0),
            metric: metric.into(),
            status: quality.name(),
            reason,
            ..Value::default()
        }
    }

    fn amounts<'t>(
        tally: &'t Tally,
        name: &str,
    ) -> impl Iterator<Item = (u32, &'t Amount)> + use<'t> {
        tally
            .amounts
            .range((name.into(), 0)..=(name.into(), u32::MAX))
            .map(|((_, pass), amount)| (*pass, amount))
    }

    /// Judges an amount by how it was counted, and then by the rules of the gate.
    fn judge(&self, tally: &Tally, name: &str, pass: u32, amount: &Amount) -> Judged {
        let (scale, quality, reason) = tally.judge(self.profile, amount);
        let mut judged = Judged {
            scale,
            quality,
            reason,
        };
        let gpu = self.gpu(tally);
        if let Some(objection) = self.trust.objection(tally, gpu, name, pass, amount) {
            judged.lower_to(Quality::Suspect, objection);
        }
        // A profiler's own value of a metric has the bounds of the built-in one.
        if let Some(metric) = builtin::find(name).filter(|_| !adds_up(name)) {
            let verdict = gate::metric(name, metric.unit, amount.sum() * scale, gpu, &|name| {
                gpu.value(name)
            });
            if let gate::Verdict::Impossible(objection) = verdict {
                judged.lower_to(Quality::Suspect, objection);
            }
        }
        judged
    }

    /// Every counter of a tally, and its energy.
    pub fn counters(&self, tally: &Tally) -> Vec<Value> {
        let names: BTreeSet<&str> = tally
            .amounts
            .keys()
            .map(|(name, _)| name.as_str())
            .collect();
        names
            .into_iter()
            .filter_map(|name| self.counter(tally, name))
            .collect()
    }

    /// One of those.
    pub fn counter(&self, tally: &Tally, name: &str) -> Option<Value> {
        let (pass, amount) = Self::amounts(tally, name).next()?;
        let Judged {
            scale,
            quality,
            reason,
        } = self.judge(tally, name, pass, amount);
        let value = (quality != Quality::Unavailable).then(|| amount.sum() * scale);
        let total = value
            .filter(|_| adds_up(name))
            .map(|value| value * tally.calls.max(1) as f64);
        // A share of a count is not known to a fraction of one.
        let total = total.map(|total| {
            if name != ENERGY
                && (amount.dispatches.is_none() || (total - total.round()).abs() < 1e-6)
            {
                total.round()
            } else {
                total
            }
        });
        let (min, max) = amount
            .dispatches
            .map(|(_, least, most)| (least, most))
            .unzip();
        Some(Value {
            value,
            total,
            min,
            max,
            unit: (name == ENERGY).then(|| "J".into()),
            ..self.row(tally, name, quality, reason)
        })
    }

    /// The inputs of a formula, from one pass if any has them all. The list ends at the first that is missing.
    fn inputs<'t>(tally: &'t Tally, formula: &'t Formula) -> Vec<Found<'t>> {
        let passes = |name: &str| {
            Self::amounts(tally, name)
                .map(|(pass, _)| pass)
                .collect::<BTreeSet<_>>()
        };
        let shared = formula
            .inputs()
            .iter()
            .map(|input| passes(&input.name))
            .reduce(|a, b| &a & &b);
        let common = shared.and_then(|passes| passes.first().copied());
        let find = |input: &'t gpmu_metrics::Input| {
            let mut amounts = Self::amounts(tally, &input.name);
            let (pass, amount) =
                amounts.find(|(pass, _)| common.is_none_or(|common| common == *pass))?;
            Some(Found {
                input,
                pass,
                amount,
            })
        };
        formula.inputs().iter().map_while(find).collect()
    }

    /// What one input counted in so many mean calls.
    fn count(&self, tally: &Tally, found: &Found<'_>, calls: f64) -> Option<Count> {
        let Found {
            input,
            pass,
            amount,
        } = *found;
        let Judged {
            scale,
            quality,
            reason,
        } = self.judge(tally, &input.name, pass, amount);
        let element = |(place, (value, _)): (&Vec<(Level, u8)>, &(f64, _))| {
            let mut index = Index::default();
            for &(level, at) in place {
                index[Axis::of(level) as usize] = at.into();
            }
            (index, value * scale * calls)
        };
        let instances: Option<usize> = amount
            .places
            .values()
            .map(|(_, instances)| instances.map(|count| count as usize))
            .sum();
        let count = if input.per_instance && instances == Some(amount.places.len()) {
            Count::instances(
                Tensor::sparse(&amount.places.iter().map(element).collect::<Vec<_>>()).ok()?,
            )
        } else {
            Count::total(
                amount.sum() * scale * calls,
                instances.or(self.gpu(tally).instances(&input.name)),
            )
        };
        let seconds = tally.time_ns / 1e9 * calls / tally.calls.max(1) as f64;
        Some(Count {
            pass: pass as usize,
            duration_s: (seconds > 0.0).then_some(seconds),
            quality,
            reason,
            ..count
        })
    }

    /// Makes counts that were taken for each dispatch, and their time, those of the same dispatches.
    fn match_dispatches(
        tally: &Tally,
        inputs: &[Found<'_>],
        counts: &mut [Count],
        needs_time: bool,
        calls: f64,
    ) {
        let is_complete = |id: CohortId, cohort: &Cohort| {
            (cohort.timed > 0 || !needs_time)
                && inputs
                    .iter()
                    .all(|found| found.amount.by_cohort.contains_key(&id))
        };
        let ids = tally.cohorts.select(is_complete);
        let complete = tally.cohorts.together(&ids);
        let all = tally.cohorts.together(&tally.cohorts.select(|_, _| true));
        let wanted = tally.pieces as f64 * calls / tally.calls.max(1) as f64;
        let timed = if complete.timed > 0 { complete } else { all };
        let duration_s =
            (timed.time_ns > 0.0).then(|| timed.time_ns / 1e9 / timed.timed as f64 * wanted);

        let (quality, reason) = if complete.dispatches == all.dispatches {
            (Quality::Measured, String::new())
        } else if complete.dispatches > 0 {
            let reason = format!(
                "it was counted for {} of {} dispatches",
                complete.dispatches, all.dispatches
            );
            let timed_too = if needs_time && all.timed < all.dispatches {
                " that also have a time"
            } else {
                ""
            };
            (Quality::Scaled, reason + timed_too)
        } else if tally.cohorts.is_mixed {
            (
                Quality::Suspect,
                "its inputs are from different dispatches, which differ in kernel or size".into(),
            )
        } else {
            (
                Quality::Scaled,
                "its inputs are from different dispatches of the same kernel and size".into(),
            )
        };
        for (count, found) in counts.iter_mut().zip(inputs) {
            count.duration_s = duration_s;
            if complete.dispatches > 0 {
                let sum: f64 = ids
                    .iter()
                    .filter_map(|id| found.amount.by_cohort.get(id))
                    .sum();
                count.values = (sum / complete.dispatches as f64 * wanted).into();
            }
            if quality > Quality::Measured
                && quality >= count.quality
                && count.quality < Quality::Suspect
            {
                count.quality = quality;
                count.reason = Some(reason.clone());
            }
        }
    }

    fn evaluate(&self, tally: &Tally, formula: &Formula, calls: f64) -> Outcome {
        let inputs = Self::inputs(tally, formula);
        let mut counts: Vec<Count> = inputs
            .iter()
            .map_while(|found| self.count(tally, found, calls))
            .collect();
        if !inputs.is_empty() && inputs.iter().all(|found| found.amount.dispatches.is_some()) {
            let needs_time = formula.constants().contains("duration_s");
            Self::match_dispatches(tally, &inputs, &mut counts, needs_time, calls);
        }
        formula.evaluate(&counts, self.gpu(tally))
    }

    /// A metric of a tally. It is unavailable if the profile lacks its inputs, and an error if it is wrongly written.
    pub fn metric(&self, tally: &Tally, text: &str) -> Result<Value, Error> {
        let (mut formulas, gpu) = (self.formulas.borrow_mut(), self.gpu(tally));
        let formula = match formulas
            .entry((tally.gpu, text.into()))
            .or_insert_with(|| self.library.compile(text, gpu))
        {
            Ok(formula) => formula,
            Err(error) if error.unsupported => {
                return Ok(self.row(
                    tally,
                    &self.library.about(text, gpu).name,
                    Quality::Unavailable,
                    Some(error.message.clone()),
                ));
            }
            Err(error) => return Err(error.clone()),
        };
        let Outcome {
            values,
            quality,
            reason,
            ..
        } = self.evaluate(tally, formula, 1.0);
        let value = values.scalar();
        let doubles = |value: &f64| {
            self.evaluate(tally, formula, 2.0)
                .values
                .scalar()
                .is_some_and(|twice| (twice - 2.0 * value).abs() <= 1e-9 * twice.abs())
        };
        let is_count = |value: &f64| {
            !formula.about.unit.contains(['%', '/'])
                && formula.inputs().iter().all(|input| adds_up(&input.name))
                && doubles(value)
        };
        let (quality, reason) = match value {
            None if quality != Quality::Unavailable => (
                Quality::Unavailable,
                Some("it has a value for each unit; reduce it to one".into()),
            ),
            _ => (quality, reason),
        };
        let (total, unit) = (
            value
                .filter(is_count)
                .map(|value| value * tally.calls.max(1) as f64),
            Some(formula.about.unit.clone()).filter(|unit| !unit.is_empty()),
        );
        Ok(Value {
            value,
            total,
            unit,
            ..self.row(tally, &formula.about.name, quality, reason)
        })
    }

    /// The value of a built-in metric, if it has one that a finding can be built on.
    pub fn trusted_value(&self, tally: &Tally, name: &str) -> Option<f64> {
        let metric = self.metric(tally, name).ok()?;
        metric
            .value
            .filter(|_| metric.status != Quality::Suspect.name())
    }

    /// The counter that tells best how the work was spread over the engines, and its count on each.
    pub fn engines(tally: &Tally) -> Option<(&str, Vec<(String, f64)>)> {
        let has_engines = |amount: &Amount| {
            amount.places.len() > 1
                && amount
                    .places
                    .keys()
                    .all(|place| place.iter().any(|(level, _)| *level == Level::Se))
        };
        let ((name, _), amount) = tally
            .amounts
            .iter()
            .filter(|(_, amount)| has_engines(amount))
            .min_by_key(|((name, _), _)| !name.starts_with("sq_waves"))?;
        let has_xccs = amount
            .places
            .keys()
            .flatten()
            .any(|&(level, at)| level == Level::Xcc && at > 0);
        let mut engines: BTreeMap<Vec<(Level, u8)>, f64> = BTreeMap::new();
        for (place, (value, _)) in &amount.places {
            *engines
                .entry(
                    place
                        .iter()
                        .copied()
                        .filter(|(level, _)| {
                            *level == Level::Se || (*level == Level::Xcc && has_xccs)
                        })
                        .collect(),
                )
                .or_default() += value;
        }
        Some((
            name,
            engines
                .into_iter()
                .map(|(place, value)| {
                    (
                        gpmu_profile::SeriesKey {
                            place,
                            ..Default::default()
                        }
                        .place_text(),
                        value,
                    )
                })
                .collect(),
        ))
    }

    /// How evenly that was.
    pub fn balance(tally: &Tally) -> Option<Balance> {
        Balance::of(&Self::engines(tally)?.1)
    }
}
