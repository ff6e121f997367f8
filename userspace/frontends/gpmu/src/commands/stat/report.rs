//! What `gpmu stat` prints.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use gpmu_collect::{Measurement, Quality};
use gpmu_record::counting::{Spread, UnitTotals, summarise_runs};
use pmu_core::topology::Level;

use crate::output::{self, Cell, Format, Printer, number, row};

/// The metric that is counted only for the verdict. No user's metric can have this name.
pub(super) const HIDDEN_WAVES: &str = "";
const DETAILS: &[&str] = &["count", "enabled_ns", "lost_ns", "reason"];

pub(super) struct Report {
    printer: Printer<'static>,
    format: Format,
    explained: BTreeSet<(Quality, String)>,
    units: UnitTotals,
}

impl Report {
    pub(super) fn new(out: Box<dyn Write>, format: Format) -> Self {
        Self {
            printer: Printer::new(out, format, DETAILS),
            format,
            explained: BTreeSet::new(),
            units: UnitTotals::default(),
        }
    }

    fn describe(
        &self,
        time: Option<Duration>,
        one: &Measurement,
        spread: Option<&Spread>,
    ) -> Vec<Cell> {
        let is_counted = one.times.enabled_ns > 0;
        let shows_fraction = if self.format == Format::Table {
            one.quality == Quality::Scaled
        } else {
            is_counted
        };
        let mut row = row! {
            "time_s" => time.map(|time| time.as_secs_f64()),
            "pmu" => one.pmu.name.to_string(),
            "name" => one.about.name,
            "field_id" => one.about.id,
        };
        row.extend(
            Level::ALL
                .into_iter()
                .flat_map(|level| row!(level.name() => one.at(level))),
        );
        row.extend(row! {
            "value" => one.reading.as_ref().map_or(number(one.value), |reading| reading.value().into()),
            "unit" => Some(&one.about.unit).filter(|unit| !unit.is_empty()),
            "stddev" => number(spread.and_then(|spread| spread.standard_deviation)),
            "min" => number(spread.and_then(|spread| spread.min)),
            "max" => number(spread.and_then(|spread| spread.max)),
            "runs" => spread.map(|spread| spread.runs),
            "status" => one.quality.name(),
            "counted_fraction" => shows_fraction.then(|| one.times.fraction()),
            "count" => one.reading.as_ref().map(|reading| reading.count),
            "enabled_ns" => is_counted.then_some(one.times.enabled_ns),
            "lost_ns" => is_counted.then(|| one.times.lost_ns()),
            "reason" => one.reason,
            "simulated" => one.pmu.device.simulated,
        });
        row
    }

    fn print(
        &mut self,
        time: Option<Duration>,
        mut values: Vec<(Measurement, Option<Spread>)>,
    ) -> Result<()> {
        values.retain(|(one, _)| one.about.name != HIDDEN_WAVES);
        let rows: Vec<_> = values
            .iter()
            .map(|(one, spread)| self.describe(time, one, spread.as_ref()))
            .collect();
        self.printer.rows(&rows)?;
        // A table has no room for the reasons, so each is given once below it.
        for (one, _) in values.into_iter().filter(|_| self.format == Format::Table) {
            if let Some(reason) = one
                .reason
                .filter(|reason| self.explained.insert((one.quality, reason.clone())))
            {
                let name = if one.quality == Quality::Unavailable {
                    format!("{} is ", one.about.name)
                } else {
                    String::new()
                };
                output::say(format_args!("{name}{}: {reason}", one.quality.name()));
            }
        }
        Ok(())
    }

    /// Only counts are weighed. An even spread of a ratio would mean nothing.
    fn weigh(&mut self, values: &[Measurement]) {
        for one in values
            .iter()
            .filter(|one| one.reading.is_some() || one.about.name == HIDDEN_WAVES)
        {
            self.units.add(
                if one.reading.is_some() {
                    &one.about.name
                } else {
                    "waves"
                },
                one,
            );
        }
    }

    pub(super) fn print_values(
        &mut self,
        time: Option<Duration>,
        values: &[Measurement],
    ) -> Result<()> {
        self.weigh(values);
        self.print(time, values.iter().map(|one| (one.clone(), None)).collect())
    }

    pub(super) fn print_runs(&mut self, runs: &[Vec<Measurement>]) -> Result<()> {
        runs.iter().for_each(|run| self.weigh(run));
        self.print(
            None,
            summarise_runs(runs)
                .into_iter()
                .map(|summary| (summary.mean, Some(summary.spread)))
                .collect(),
        )
    }

    pub(super) fn finish(self) -> Result<()> {
        self.printer.finish()?;
        for unit in self.units.into_balances() {
            output::say(format_args!(
                "{} on {}: {}",
                unit.name, unit.pmu, unit.balance
            ));
        }
        Ok(())
    }
}
