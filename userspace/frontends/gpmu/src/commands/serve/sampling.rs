//! Keeps the exporter's metrics sampled on the GPUs that there are now.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_collect::Sampler;
use gpmu_exporter::check_series_names;
use gpmu_fleet::Watcher;
use gpmu_record::counting::{self, compile_metrics};
use gpmu_telemetry::State;

use crate::context::Context;
use crate::metrics::Windows;
use crate::usage::Usage;
use crate::{output, time};

/// The module learns of a new partition mode only when an event is refused, so its PMUs are still
/// the old ones at the first start after a change. Sampling is started anew after the first of
/// these times, and again until every partition has a PMU, for as long as the second.
const RETRY_PERIOD: Duration = Duration::from_secs(5);
const RETRY_TIME: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct SamplingOptions {
    /// Sample these metrics too, as in 'stat -m'. While they are sampled, gpmu needs a queue on the
    /// GPU, and on RDNA it fixes the clocks
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    #[command(flatten)]
    windows: Windows,
    /// Sample the metrics at this interval
    #[arg(long, value_name = "MS", default_value = "10000", value_parser = time::interval)]
    sample_interval: Duration,
}

impl SamplingOptions {
    pub(super) fn has_metrics(&self) -> bool {
        !self.metrics.is_empty()
    }
}

pub(super) struct Sampling<'a> {
    context: &'a Context,
    options: &'a SamplingOptions,
    watcher: &'a Watcher,
    /// How often the GPUs had changed when this last looked.
    changes: u64,
    retry: Option<Retry>,
}

#[derive(Clone, Copy)]
struct Retry {
    next: Instant,
    last: Instant,
    is_first: bool,
}

impl<'a> Sampling<'a> {
    /// Starts sampling. Dropping the result stops it, so that the GPUs are left as they were found.
    pub(super) fn start(
        context: &'a Context,
        options: &'a SamplingOptions,
        watcher: &'a Watcher,
    ) -> Result<Self> {
        let sampling = Self {
            context,
            options,
            watcher,
            changes: watcher.changes(),
            retry: None,
        };
        sampling.restart()?;
        Ok(sampling)
    }

    /// Starts sampling anew if a GPU has appeared or has been repartitioned.
    pub(super) fn follow_gpus(&mut self) {
        let now = Instant::now();
        let changes = self.watcher.changes();
        if self.changes != changes {
            self.changes = changes;
            self.retry = Some(Retry {
                next: now,
                last: now + RETRY_TIME,
                is_first: true,
            });
        }
        let Some(retry) = self.retry.take_if(|retry| now >= retry.next) else {
            return;
        };
        let has_all = self.restart().unwrap_or_else(|error| {
            output::warn(format_args!(
                "the GPUs have changed, and have no metrics: {error:#}"
            ));
            false
        });
        let may_be_stale = retry.is_first && !self.context.backend().is_direct();
        if (may_be_stale || !has_all) && now < retry.last {
            self.retry = Some(Retry {
                next: now + RETRY_PERIOD,
                is_first: false,
                ..retry
            });
        }
    }

    /// Samples the GPUs that are watched. Returns whether each that can have a PMU has one.
    fn restart(&self) -> Result<bool> {
        // The events of the old sampler would hold the GPUs.
        self.watcher.set_sampler(None);

        let mut wanted = BTreeSet::new();
        for gpu in self.watcher.snapshot().gpus {
            for partition in &gpu.partitions {
                if partition.node.chip().is_some() && gpu.state != State::Absent {
                    wanted.insert((gpu.address, partition.node.partition));
                }
            }
        }
        let source = self.context.backend().source()?;
        let mut gpus = self.context.gpus(&*source, &[])?;
        gpus.retain(|gpu| wanted.remove(&(gpu.pmu.device.address, gpu.pmu.device.partition)));

        let library = self.context.definitions().library()?;
        let lists = &self.options.metrics;
        for gpu in &gpus {
            let metrics = compile_metrics(&library, lists, &gpu.description, None)?;
            check_series_names(&metrics).map_err(|clash| Usage(clash.to_string()))?;
        }
        let windows = &self.options.windows.settings;
        let schedule = counting::schedule(&library, lists, &gpus, None, windows)?;
        let sampler = Sampler::start(source, schedule, self.options.sample_interval)?;
        self.watcher.set_sampler(Some(sampler));
        Ok(wanted.is_empty())
    }
}

impl Drop for Sampling<'_> {
    fn drop(&mut self) {
        self.watcher.set_sampler(None);
    }
}
