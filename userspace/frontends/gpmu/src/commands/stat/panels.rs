//! `gpmu stat --panel`, which shows the counter panels of all that a GPU does meanwhile.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use gpmu_analysis::panels::{ChannelCounter, Channels, KernelPanels};
use gpmu_collect::{Metric, Observation};
use gpmu_export::print::{Screen, TableWriter, panels_text};
use gpmu_metrics::panel::Panel;
use gpmu_metrics::{Library, Quality, Reason};
use gpmu_record::counting::CountedGpu;
use gpmu_session::panels::flat_table;
use gpmu_session::table::{Cell, Column, Unit};
use pmu_core::cause::Cause;
use pmu_core::topology::Level;

use crate::output::{self, Destination, Format};

/// The name of a count of single channels ends in this, which no metric of the user's can.
const CHANNEL_SUFFIX: &str = " of each channel";

const TOO_SHORT: &str = "the groups of counters take turns, and the time was too short for all of \
    them; count for longer, or ask for fewer panels";

/// Returns the metrics that count each channel of L2 apart, if a panel shows those.
pub(super) fn channel_metrics(panels: &[Panel], gpu: &CountedGpu) -> Result<Vec<Metric>> {
    let mut metrics = Vec::new();
    if !panels.contains(&Panel::L2Channels) {
        return Ok(metrics);
    }
    for (name, _) in ChannelCounter::BY_NAME {
        let mut metric = Metric::new(
            &Library::default(),
            name,
            &gpu.description,
            Some(Level::Inst),
        )?;
        if metric.formula.is_ok() {
            metric.about.name = format!("{name}{CHANNEL_SUFFIX}");
            metrics.push(metric);
        }
    }
    Ok(metrics)
}

/// Whether a value is missing because its group of counters never ran.
fn missed_its_turn(observation: &Observation) -> bool {
    let value = &observation.value;
    match value.reason() {
        Some(Reason::Interrupted(causes)) if value.get().is_none() => {
            causes.contains(Cause::Multiplexed)
        }
        _ => false,
    }
}

/// Where the panels go.
enum Sink {
    People(Box<dyn Write + Send>, Screen),
    Programs(TableWriter<Box<dyn Write + Send>>),
}

pub(super) struct PanelReport<'a> {
    sink: Sink,
    panels: &'a [Panel],
    gpus: &'a [CountedGpu],
    /// Whether the user has been told that the time was too short for all groups of counters.
    has_advised: bool,
}

impl<'a> PanelReport<'a> {
    pub(super) fn create(
        destination: Destination<'_>,
        format: Format,
        panels: &'a [Panel],
        gpus: &'a [CountedGpu],
    ) -> Result<Self> {
        let out = destination.open()?;
        let screen = output::screen_of(destination.path());
        let sink = match format {
            Format::Table => Sink::People(out, screen),
            _ => Sink::Programs(format.writer_for(out, destination)),
        };
        Ok(Self {
            sink,
            panels,
            gpus,
            has_advised: false,
        })
    }

    /// Prints the panels of one interval, or of the whole run if there is no `elapsed` time.
    pub(super) fn print(
        &mut self,
        elapsed: Option<Duration>,
        values: &[Observation],
    ) -> Result<()> {
        let filled = Vec::from_iter(self.gpus.iter().map(|gpu| self.fill(gpu, values)));
        let is_simulated = self.gpus.iter().any(|gpu| gpu.pmu.device.simulated);
        if !self.has_advised && values.iter().any(missed_its_turn) {
            self.has_advised = true;
            output::warn(TOO_SHORT);
        }
        let seconds = elapsed.map(|elapsed| elapsed.as_secs_f64());
        match &mut self.sink {
            Sink::People(out, screen) => {
                if let Some(seconds) = seconds {
                    writeln!(out, "\nAfter {seconds:.3} s")?;
                }
                panels_text(&filled, self.panels, is_simulated, *screen, out)?;
                out.flush()?;
            }
            Sink::Programs(writer) => {
                let mut table = flat_table(&filled);
                table
                    .prepend_constant(Column::new("time_s", Unit::Number), seconds.map(Cell::Real));
                table.append_constant(output::simulated_column(), is_simulated);
                writer.write(&table)?;
            }
        }
        Ok(())
    }

    fn fill(&self, gpu: &CountedGpu, values: &[Observation]) -> KernelPanels {
        let of_gpu = || values.iter().filter(|value| value.pmu.name == gpu.pmu.name);
        let value_of = |metric: &str| {
            let found = of_gpu().find(|value| value.about.name == metric)?;
            Some(found.value.clone())
        };
        let name = gpu.pmu.name.to_string();
        let mut filled = KernelPanels::new(&name, &name, &gpu.description, self.panels, &value_of);

        let mut counts = Vec::new();
        let mut quality = Quality::Measured;
        for (counter_name, counter) in ChannelCounter::BY_NAME {
            let wanted = format!("{counter_name}{CHANNEL_SUFFIX}");
            for observation in of_gpu().filter(|value| value.about.name == wanted) {
                if let Some(count) = observation.value.get() {
                    counts.push((observation.location, counter, count));
                    quality = quality.max(observation.value.quality());
                }
            }
        }
        filled.channels = Channels::of_locations(counts, quality);
        filled
    }

    pub(super) fn finish(self) -> Result<()> {
        if let Sink::Programs(writer) = self.sink {
            writer.finish()?;
        }
        Ok(())
    }
}
