//! Prints the values of `gpmu stat`, the reasons for those that are not simply measured, and at the
//! end a verdict on balance.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use gpmu_collect::{Observation, Quality, Times};
use gpmu_export::print::TableWriter;
use gpmu_record::counting::{Spread, UnitBalance, UnitTotals, summarise_runs};
use gpmu_session::table::{Cell, Detail, Schema, TableId, Unit};
use pmu_core::topology::Level;

use crate::commands::non_empty;
use crate::output::{self, Destination, Format};

/// The name of the count of waves that is taken only for the verdict on balance, and is not
/// printed. No metric of the user's can have this name.
pub(super) const HIDDEN_WAVES: &str = "";

/// One line of the output.
struct ValueRow<'a> {
    /// With `-I`, the time from the start to the end of the row's interval.
    elapsed: Option<Duration>,
    observation: &'a Observation,
    /// With `-r`, how the value varied over the runs.
    spread: Option<Spread>,
}

impl ValueRow<'_> {
    /// Returns perf's two times, unless the value needs no counter or was never enabled.
    fn times(&self) -> Option<Times> {
        let times = self.observation.times;
        (times.enabled_ns > 0).then_some(times)
    }
}

pub(super) struct Report {
    writer: TableWriter<Box<dyn Write + Send>>,
    format: Format,
    /// The reasons that have been printed, each with its status.
    explained: BTreeSet<(Quality, String)>,
    unit_totals: UnitTotals,
}

impl Report {
    pub(super) fn create(destination: Destination<'_>, format: Format) -> Result<Self> {
        Ok(Self {
            writer: format.writer_for(destination.open()?, destination),
            format,
            explained: BTreeSet::new(),
            unit_totals: UnitTotals::default(),
        })
    }

    /// Prints the values of one interval, or of the whole run if there is no `elapsed` time.
    pub(super) fn print_values(
        &mut self,
        elapsed: Option<Duration>,
        values: &[Observation],
    ) -> Result<()> {
        self.add_to_unit_totals(values);
        let rows = values.iter().map(|observation| ValueRow {
            elapsed,
            observation,
            spread: None,
        });
        self.print(rows.collect())
    }

    /// Prints the mean and the spread of each value over several runs.
    pub(super) fn print_runs(&mut self, runs: &[Vec<Observation>]) -> Result<()> {
        for run in runs {
            self.add_to_unit_totals(run);
        }
        let summaries = summarise_runs(runs);
        let rows = summaries.iter().map(|summary| ValueRow {
            elapsed: None,
            observation: &summary.mean,
            spread: Some(summary.spread),
        });
        self.print(rows.collect())
    }

    /// Ends the list, and says of each count that was split whether its units were balanced.
    pub(super) fn finish(self) -> Result<()> {
        self.writer.finish()?;
        for UnitBalance { pmu, name, balance } in self.unit_totals.into_balances() {
            output::say(format_args!("{name} on {pmu}: {balance}"));
        }
        Ok(())
    }

    /// Only counts are added up, since an even spread of a ratio would say nothing about the work.
    fn add_to_unit_totals(&mut self, values: &[Observation]) {
        for observation in values {
            let name = &observation.about.name;
            if observation.reading.is_some() {
                self.unit_totals.add(name, observation);
            } else if name == HIDDEN_WAVES {
                self.unit_totals.add("waves", observation);
            }
        }
    }

    fn print(&mut self, mut rows: Vec<ValueRow<'_>>) -> Result<()> {
        rows.retain(|row| row.observation.about.name != HIDDEN_WAVES);
        let table = schema(self.format).table(TableId::Plain, &rows);
        self.writer.write(&table)?;
        // A table has no room for the reasons, so they are given below it.
        if self.format == Format::Table {
            for row in &rows {
                self.explain_once(row.observation);
            }
        }
        Ok(())
    }

    /// Prints why a value is not simply measured, unless that has been said already.
    fn explain_once(&mut self, observation: &Observation) {
        let quality = observation.value.quality();
        let Some(reason) = observation.value.status().reason_text() else {
            return;
        };
        if !self.explained.insert((quality, reason.clone())) {
            return;
        }
        let status = quality.name();
        if quality == Quality::Unavailable {
            let name = &observation.about.name;
            output::say(format_args!("{name} is {status}: {reason}"));
        } else {
            output::say(format_args!("{status}: {reason}"));
        }
    }
}

fn schema<'a>(format: Format) -> Schema<'a, ValueRow<'a>> {
    let mut schema = Schema::<ValueRow<'_>>::default();
    schema
        .add("time_s", Unit::Number, |row| {
            row.elapsed.map(|elapsed| Cell::Real(elapsed.as_secs_f64()))
        })
        .label("time (s)");
    schema.add("pmu", Unit::Text, |row| {
        row.observation.pmu.name.to_string()
    });
    schema.add("name", Unit::Name, |row| row.observation.about.name.clone());
    schema.add("field_id", Unit::Identifier, |row| row.observation.about.id);
    for level in Level::ALL {
        schema.add(level.name(), Unit::Identifier, move |row| {
            row.observation.location.get(level)
        });
    }
    schema
        .add("value", Unit::Number, |row| {
            match &row.observation.reading {
                // An event's count stays an integer, which may be too large for an `f64`.
                Some(reading) => Cell::from(reading.value().get()),
                None => Cell::from(row.observation.value.get()),
            }
        })
        .detail(Detail::Essential);
    schema.add("unit", Unit::Text, |row| {
        non_empty(&row.observation.about.unit)
    });
    schema.add("stddev", Unit::Number, |row| row.spread?.standard_deviation);
    schema.add("min", Unit::Number, |row| row.spread?.min);
    schema.add("max", Unit::Number, |row| row.spread?.max);
    schema.add("runs", Unit::Number, |row| {
        row.spread.map(|spread| spread.runs)
    });
    add_status_columns(&mut schema, format);
    schema.add("simulated", Unit::Flag, |row| {
        row.observation.pmu.device.simulated
    });
    schema
}

/// Adds the columns that say how far a value can be trusted.
fn add_status_columns(schema: &mut Schema<'_, ValueRow<'_>>, format: Format) {
    schema.add("status", Unit::Text, |row| {
        row.observation.value.quality().name()
    });
    schema.add("counted_fraction", Unit::Number, move |row| {
        let is_shown = match format {
            // People need the fraction only beside a value that was scaled by it.
            Format::Table => row.observation.value.quality() == Quality::Scaled,
            _ => row.times().is_some(),
        };
        is_shown.then(|| Cell::Real(row.observation.times.fraction()))
    });
    schema
        .add("count", Unit::Number, |row| {
            row.observation
                .reading
                .as_ref()
                .map(|reading| reading.count)
        })
        .detail(Detail::Hidden);
    schema
        .add("enabled_ns", Unit::Nanoseconds, |row| {
            row.times().map(|times| times.enabled_ns)
        })
        .detail(Detail::Hidden);
    schema
        .add("lost_ns", Unit::Nanoseconds, |row| {
            row.times().map(Times::lost_ns)
        })
        .detail(Detail::Hidden);
    schema
        .add("reason", Unit::Sentence, |row| {
            row.observation.value.status().reason_text()
        })
        .detail(Detail::Hidden);
}
