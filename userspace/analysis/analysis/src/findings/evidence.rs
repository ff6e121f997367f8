//! Collects the evidence of a finding, as sentences and as the numbers in them.

use gpmu_metrics::{Qualified, Quality, builtin};
use serde::Serialize;

use crate::tally::Tally;
use crate::values::Evaluator;

/// Where a metric was not collected, AMD's profilers may have derived a value that is near enough.
/// `MemUnitBusy` is that of the busiest CU, and not of the mean one.
const STAND_INS: [(&str, &str); 1] = [("memory_unit_busy_percent", "memunitbusy")];

/// A number that a finding rests on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figure {
    /// The name of the metric or of the quantity. It ends with the unit, unless it is a count.
    pub name: &'static str,
    /// The number.
    pub value: f64,
    /// The number is `measured`, `scaled` or `estimated`.
    pub status: &'static str,
}

/// The sentences and the figures of one finding.
#[derive(Default)]
pub(crate) struct Evidence {
    sentences: Vec<String>,
    figures: Vec<Figure>,
    worst_quality: Quality,
}

impl Evidence {
    /// Adds a sentence.
    pub(crate) fn say(&mut self, sentence: impl Into<String>) {
        self.sentences.push(sentence.into());
    }

    /// Adds a number that was read off the capture itself.
    pub(crate) fn record(&mut self, name: &'static str, value: f64) {
        self.record_with_quality(name, value, Quality::Measured);
    }

    pub(super) fn record_with_quality(&mut self, name: &'static str, value: f64, quality: Quality) {
        self.worst_quality = self.worst_quality.max(quality);
        if self.figures.iter().all(|figure| figure.name != name) {
            let status = quality.name();
            self.figures.push(Figure {
                name,
                value,
                status,
            });
        }
    }

    /// Adds a metric and a sentence about it, if the metric is known.
    pub(super) fn cite(
        &mut self,
        metrics: &Metrics<'_>,
        name: &'static str,
        sentence: impl FnOnce(f64) -> String,
    ) {
        if let Some((value, quality)) = metrics.with_quality(name) {
            self.record_with_quality(name, value, quality);
            self.say(sentence(value));
        }
    }

    /// The text and the figures.
    pub(super) fn finish(mut self) -> (String, Vec<Figure>) {
        if self.worst_quality != Quality::Measured {
            let quality = self.worst_quality.name();
            self.say(format!("These figures are {quality}."));
        }
        (self.sentences.join(" "), self.figures)
    }
}

/// The metrics of one kernel, without those that are suspect.
pub(super) struct Metrics<'a> {
    pub(super) evaluator: &'a Evaluator<'a>,
    pub(super) tally: &'a Tally,
}

impl Metrics<'_> {
    fn with_quality(&self, name: &str) -> Option<(f64, Quality)> {
        let value = match self.evaluator.collected_value(self.tally, name) {
            Some(value) => value,
            None => self.stand_in(name)?,
        };
        Some((value.trusted()?, value.quality()))
    }

    fn stand_in(&self, name: &str) -> Option<Qualified> {
        let (_, counter) = STAND_INS.into_iter().find(|&(metric, _)| metric == name)?;
        let mut value = self.evaluator.qualified_counter(self.tally, counter)?.value;
        let gpu = self.evaluator.gpu(self.tally);
        let unit = builtin::find(name)?.unit;
        let constant = |name: &str| gpu.value(name);
        let checked = gpmu_metrics::gate::check_metric(name, unit, value.get()?, gpu, &constant);
        value.lower_to(checked.status().clone());
        Some(value)
    }

    pub(super) fn get(&self, name: &str) -> Option<f64> {
        self.with_quality(name).map(|(value, _)| value)
    }

    /// The value of a metric, if it is known and reaches a threshold.
    pub(super) fn at_least(&self, name: &str, threshold: f64) -> Option<f64> {
        self.get(name).filter(|&value| value >= threshold)
    }

    /// Whether a metric is known and stays below a threshold.
    pub(super) fn is_below(&self, name: &str, threshold: f64) -> bool {
        self.get(name).is_some_and(|value| value < threshold)
    }

    pub(super) fn is_on_rdna(&self) -> bool {
        self.evaluator.gpu(self.tally).is_cdna() == Some(false)
    }
}
