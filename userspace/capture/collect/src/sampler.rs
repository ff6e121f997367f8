//! Counting metrics in short windows, one group after another, with the GPU left alone in between.
//!
//! Each length of window on each GPU has a thread, so that a long window holds up no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gpmu_metrics::pack::Group;
use gpmu_metrics::{About, Gpu};

use crate::select::Bundle;
use crate::{Collector, Error, Measurement, Metric, Plan, Pmu, Quality, Reading, Source};

/// A group that others keep from its slots waits this much longer for its turn.
const OVERTIME: Duration = Duration::from_secs(2);
const NOT_YET: &str = "its first window has not ended";

/// Metrics of one GPU that have the same window.
struct Lane {
    plan: Plan,
    window: Duration,
    /// The position of each metric in the output, and what it is.
    metrics: Vec<(usize, About)>,
}

/// What to sample.
#[derive(Default)]
pub struct Schedule {
    lanes: Vec<Lane>,
    metrics: usize,
}

impl Schedule {
    /// Adds the metrics of one GPU, each with its window.
    pub fn add(
        &mut self,
        pmu: Pmu,
        gpu: &Gpu,
        metrics: Vec<(Duration, Metric)>,
    ) -> Result<(), Error> {
        let mut by_window: BTreeMap<Duration, Vec<(usize, Metric)>> = BTreeMap::new();
        for (window, metric) in metrics {
            by_window
                .entry(window)
                .or_default()
                .push((self.metrics, metric));
            self.metrics += 1;
        }
        // The shorter windows leave the slots of the longer ones alone.
        let mut reserved = Group::new();
        for (window, metrics) in by_window.into_iter().rev() {
            let names = metrics
                .iter()
                .map(|(position, metric)| (*position, metric.about.clone()))
                .collect();
            let plan = Plan::new(
                pmu,
                gpu.clone(),
                metrics.into_iter().map(|(_, metric)| metric).collect(),
                &reserved,
            )?;
            reserved.extend(plan.groups().iter().flatten());
            self.lanes.push(Lane {
                plan,
                window,
                metrics: names,
            });
        }
        Ok(())
    }
}

struct State {
    /// The latest values of each metric.
    values: Vec<Vec<Measurement>>,
    /// How many lanes have not ended a round.
    unsampled: usize,
    stopped: bool,
}

struct Shared {
    source: Arc<dyn Source>,
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false if the sampler was stopped.
    fn sleep(&self, duration: Duration) -> bool {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), duration, |state| !state.stopped);
        !waited.unwrap_or_else(PoisonError::into_inner).0.stopped
    }

    fn count(&self, bundle: &Bundle, window: Duration) -> Result<Vec<Reading>, Error> {
        let mut collector = Collector::start(&*self.source, vec![bundle.clone()])?;
        let give_up = Instant::now() + window + OVERTIME;
        self.sleep(window);
        let mut readings = collector.read()?;
        let is_short = |readings: &[Reading]| {
            readings.first().is_some_and(|first| {
                first.lost_ns() > 0 && Duration::from_nanos(first.times.running_ns) < window / 2
            })
        };
        while is_short(&readings)
            && readings[0].quality != Quality::Suspect
            && Instant::now() < give_up
            && self.sleep(window)
        {
            readings
                .iter_mut()
                .zip(collector.read()?)
                .for_each(|(total, more)| total.extend(more));
        }
        Ok(readings)
    }

    fn round(&self, lane: &Lane) -> Result<Vec<Vec<Measurement>>, Error> {
        let (pmu, bundles) = (lane.plan.pmu(), lane.plan.bundles());
        if self.source.status(pmu.name)?.device != pmu.device {
            return Err(Error::Event(format!(
                "{} is another GPU now; restart gpmu",
                pmu.name
            )));
        }
        // While any event is open, the agent keeps its queue and the power state from group to group.
        let first = bundles.first().and_then(|bundle| bundle.parts.first());
        let _keeper = first
            .map(|part| self.source.open(pmu.name, &[part.encoding], false))
            .transpose()?;
        let readings: Vec<_> = bundles
            .iter()
            .map(|bundle| self.count(bundle, lane.window))
            .collect::<Result<_, _>>()?;
        Ok(lane
            .plan
            .evaluate(&readings.concat(), Some(lane.window.as_nanos() as u64)))
    }

    fn run(&self, lane: &Lane, period: Duration) {
        let mut unsampled = 1;
        loop {
            let began = Instant::now();
            let values = self
                .round(lane)
                .unwrap_or_else(|error| lane.unavailable(&error.to_string()));
            let mut state = self.lock();
            lane.publish(values, &mut state);
            state.unsampled -= std::mem::take(&mut unsampled);
            drop(state);
            self.changed.notify_all();
            if !self.sleep(period.saturating_sub(began.elapsed())) {
                return;
            }
        }
    }
}

impl Lane {
    fn unavailable(&self, reason: &str) -> Vec<Vec<Measurement>> {
        let none = |(_, about): &(usize, About)| {
            vec![Measurement::unavailable(
                self.plan.pmu(),
                about.clone(),
                reason.into(),
            )]
        };
        self.metrics.iter().map(none).collect()
    }

    fn publish(&self, values: Vec<Vec<Measurement>>, state: &mut State) {
        self.metrics
            .iter()
            .zip(values)
            .for_each(|((position, _), values)| state.values[*position] = values);
    }
}

/// Samples metrics in the background. Counts are for one window, whatever its length really was.
pub struct Sampler {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Sampler {
    /// Starts a round of every window now, and after each `period`.
    pub fn start(
        source: Arc<dyn Source>,
        schedule: Schedule,
        period: Duration,
    ) -> std::io::Result<Self> {
        let mut state = State {
            values: vec![Vec::new(); schedule.metrics],
            unsampled: schedule.lanes.len(),
            stopped: false,
        };
        schedule
            .lanes
            .iter()
            .for_each(|lane| lane.publish(lane.unavailable(NOT_YET), &mut state));
        let shared = Arc::new(Shared {
            source,
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let mut sampler = Self {
            shared,
            threads: Vec::new(),
        };
        for lane in schedule.lanes {
            let shared = sampler.shared.clone();
            sampler.threads.push(
                std::thread::Builder::new()
                    .name("sampler".into())
                    .spawn(move || shared.run(&lane, period))?,
            );
        }
        Ok(sampler)
    }

    /// Waits until every metric has been sampled, or for `patience`. Says whether they have.
    pub fn wait(&self, patience: Duration) -> bool {
        let waited =
            self.shared
                .changed
                .wait_timeout_while(self.shared.lock(), patience, |state| state.unsampled > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.unsampled == 0
    }

    /// The latest value of each metric, in the order of adding. It does not wait.
    pub fn latest(&self) -> Vec<Measurement> {
        self.shared.lock().values.concat()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.shared.lock().stopped = true;
        self.shared.changed.notify_all();
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
    }
}
