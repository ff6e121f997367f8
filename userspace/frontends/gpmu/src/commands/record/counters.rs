//! Reading the counters at every poll, on a thread that never waits for the disk.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_collect::select::{Bundle, Part};
use gpmu_collect::{Collector, Error, Metric, Plan, Pmu, Quality, Reading, Source};
use gpmu_metrics::{Gpu, Library};
use gpmu_profile::{Doubt, Kind, Profile, Sample, SeriesKey};
use pmu_core::topology::Level;

use crate::metrics;

/// For each part, its reading and when that ended.
type Poll = Vec<(Reading, u64)>;

/// The groups for some metrics, and for the balance of engines and the heat map where those cost no turns.
pub(super) fn plan(library: &Library, lists: &[String], pmu: Pmu, gpu: &Gpu) -> Result<Plan> {
    let mut metrics = metrics::compile(library, lists, gpu, None)?;
    let mut plan = Plan::new(pmu, gpu.clone(), metrics.clone(), &Default::default())?;
    for (name, level) in [("waves", Level::Se), ("shader_busy_percent", Level::Wgp)] {
        metrics.push(Metric::new(&Library::default(), name, gpu, Some(level))?);
        match Plan::new(pmu, gpu.clone(), metrics.clone(), &Default::default())? {
            fuller if fuller.groups().len() <= plan.groups().len().max(1) => plan = fuller,
            _ => _ = metrics.pop(),
        }
    }
    Ok(plan)
}

/// The name of a part's series.
pub(super) fn name(part: &Part) -> String {
    part.label.to_lowercase()
        + if part.selection.counter.accumulator.is_some() {
            "_accum"
        } else {
            ""
        }
}

fn poll(
    source: &dyn Source,
    bundles: Vec<Bundle>,
    interval: Duration,
    polls: &Sender<Result<Poll, Error>>,
    stop: &Receiver<()>,
) -> Result<(), Error> {
    let (mut collector, mut due, mut is_last) =
        (Collector::start(source, bundles)?, Instant::now(), false);
    let ends = |collector: &Collector<'_>| {
        let offset_ns = gpmu_uapi::suspended_ns();
        collector
            .parts()
            .map(|part| collector.read_until_ns(part.pmu.name).unwrap_or(0) + offset_ns)
            .collect::<Vec<u64>>()
    };
    // The first message says only when counting began.
    let mut readings = collector.read()?;
    while polls
        .send(Ok(readings.into_iter().zip(ends(&collector)).collect()))
        .is_ok()
        && !is_last
    {
        due = (due + interval).max(Instant::now());
        is_last = stop.recv_timeout(due.saturating_duration_since(Instant::now()))
            != Err(RecvTimeoutError::Timeout);
        readings = collector.read()?;
    }
    Ok(())
}

pub(super) struct Counters {
    /// For each part, its series and where its last sample ended.
    series: Vec<(usize, u64)>,
    polls: Receiver<Result<Poll, Error>>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Counters {
    /// Returns when counting has begun. Each bundle comes with its GPU's index in the profile.
    pub(super) fn start(
        source: Arc<dyn Source>,
        bundles: Vec<(u16, Bundle)>,
        interval: Duration,
        profile: &mut Profile,
    ) -> Result<Self> {
        let ((sender, polls), (stopper, stop), opened) = (
            mpsc::channel(),
            mpsc::channel(),
            bundles.iter().map(|(_, bundle)| bundle.clone()).collect(),
        );
        let thread = std::thread::Builder::new()
            .name("counters".into())
            .spawn(move || {
                let _ = poll(&*source, opened, interval, &sender, &stop)
                    .map_err(|error| sender.send(Err(error)));
            })?;
        let mut counters = Self {
            series: Vec::new(),
            polls,
            thread: Some((stopper, thread)),
        };
        let parts = (1..).zip(&bundles).flat_map(|(pass, (gpu, bundle))| {
            bundle.parts.iter().map(move |part| (pass, *gpu, part))
        });
        for ((pass, gpu, part), (_, began_ns)) in parts.zip(counters.polls.recv()??) {
            let (place, instances) = (
                part.coordinates.clone(),
                Some(part.selection.instances.len() as u32),
            );
            let key = SeriesKey {
                gpu: Some(gpu),
                kind: Kind::Counter,
                name: name(part),
                pass,
                place,
                instances,
            };
            counters.series.push((profile.add_series(&key), began_ns));
        }
        Ok(counters)
    }

    /// Moves what has been read into the profile.
    pub(super) fn drain(&mut self, profile: &mut Profile) {
        for poll in self.polls.try_iter() {
            let poll = poll.unwrap_or_else(|error| {
                profile.problem(format!("counting stopped: {error}"));
                Vec::new()
            });
            for ((series, last_ns), (reading, end_ns)) in self.series.iter_mut().zip(poll) {
                let (start_ns, end_ns) = (*last_ns, end_ns.max(*last_ns));
                let lost_ns =
                    ((end_ns - start_ns) as f64 * (1.0 - reading.times.fraction())) as u64;
                let doubt = reading
                    .reason
                    .filter(|_| reading.quality != Quality::Measured)
                    .map(|reason| {
                        profile.add_doubt(Doubt {
                            quality: reading.quality,
                            reason,
                        })
                    });
                profile.series[*series].samples.push(Sample {
                    start_ns,
                    end_ns,
                    value: reading.count as f64,
                    lost_ns,
                    doubt,
                });
                *last_ns = end_ns;
            }
        }
    }

    /// Reads once more, and closes the events.
    pub(super) fn stop(&mut self) {
        if let Some((stopper, thread)) = self.thread.take() {
            drop(stopper);
            let _ = thread.join();
        }
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        self.stop();
    }
}
