//! Counting metrics in short windows, one group after another, with the GPU left alone in between.
//!
//! The metrics of one GPU that have the same window make a job, and each job has a thread, so that
//! a long window holds up no other. In each round, a job counts each of its groups for one window:
//!
//! ```text
//! | group 0 | group 1 |          idle          | group 0 | group 1 |
//! |<window >|
//! |<------------------ period ---------------->|
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gpmu_metrics::pack::CounterGroup;
use gpmu_metrics::{About, Gpu, Quality, Reason};
use gpmu_uapi::now_ns;
use parking_lot::{Condvar, Mutex};

use crate::collector::Collector;
use crate::error::Error;
use crate::event::EventGroup;
use crate::observation::Observation;
use crate::plan::{Metric, Plan};
use crate::reading::EventReading;
use crate::source::{Group, Pmu, Source};

/// A group that is multiplexed out for most of its window is counted for up to this much longer.
const MAX_EXTENSION: Duration = Duration::from_secs(2);
/// KFD saves and restores all waves to add the agent's queue. They get this long to refill their
/// caches before the first window of a round.
const KFD_SETTLING_TIME: Duration = Duration::from_millis(10);

/// A metric of a job.
struct Output {
    /// The position of the metric among all those of the schedule.
    position: usize,
    about: About,
}

/// The metrics of one GPU that have the same window.
struct Job {
    plan: Plan,
    window: Duration,
    /// The metrics, in the order of the plan.
    outputs: Vec<Output>,
}

impl Job {
    /// The result of a round that gave no values.
    fn unavailable(&self, reason: &Reason) -> Vec<Vec<Observation>> {
        let pmu = self.plan.pmu();
        let mut metrics = Vec::new();
        for output in &self.outputs {
            let about = output.about.clone();
            metrics.push(vec![Observation::unavailable(pmu, about, reason.clone())]);
        }
        metrics
    }
}

/// The metrics that a [`Sampler`] is to count.
#[derive(Default)]
pub struct Schedule {
    jobs: Vec<Job>,
    metric_count: usize,
}

impl Schedule {
    /// Adds the metrics of one GPU, each with its window.
    pub fn add(
        &mut self,
        pmu: Pmu,
        gpu: &Gpu,
        metrics: Vec<(Duration, Metric)>,
    ) -> Result<(), Error> {
        #[derive(Default)]
        struct SameWindow {
            metrics: Vec<Metric>,
            outputs: Vec<Output>,
        }
        let mut by_window: BTreeMap<Duration, SameWindow> = BTreeMap::new();
        for (window, metric) in metrics {
            let same_window = by_window.entry(window).or_default();
            same_window.outputs.push(Output {
                position: self.metric_count,
                about: metric.about.clone(),
            });
            same_window.metrics.push(metric);
            self.metric_count += 1;
        }
        // The longest window is planned first, and the shorter ones leave its slots alone.
        let mut reserved = CounterGroup::new();
        for (window, SameWindow { metrics, outputs }) in by_window.into_iter().rev() {
            let plan = Plan::new(pmu, gpu.clone(), metrics, &reserved)?;
            reserved.extend(plan.groups().iter().flatten());
            self.jobs.push(Job {
                plan,
                window,
                outputs,
            });
        }
        Ok(())
    }
}

/// The value of a metric in its latest window.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// When the round of the window began, on `CLOCK_MONOTONIC`. It is 0 before the first round.
    pub round_start_ns: u64,
    /// The value.
    pub observation: Observation,
}

struct SamplerState {
    /// The latest values of each metric of the schedule.
    latest: Vec<Vec<Sample>>,
    /// How many jobs have not ended their first round.
    pending_jobs: usize,
    stopped: bool,
}

impl SamplerState {
    fn store(&mut self, job: &Job, round_start_ns: u64, metrics: Vec<Vec<Observation>>) {
        let to_sample = |observation| Sample {
            round_start_ns,
            observation,
        };
        for (output, observations) in job.outputs.iter().zip(metrics) {
            self.latest[output.position] = observations.into_iter().map(to_sample).collect();
        }
    }
}

/// Whether a group lost so much of its window that it should be counted for another.
fn needs_more_time(readings: &[EventReading], window: Duration) -> bool {
    // The events of a group share their times.
    let Some(leader) = readings.first() else {
        return false;
    };
    let running = Duration::from_nanos(leader.times.running_ns);
    // A suspect zero has no running time either, but waiting does not help it.
    leader.times.lost_ns() > 0
        && running < window / 2
        && leader.status.quality() != Quality::Suspect
}

/// What the sampler shares with its threads.
struct Shared {
    source: Arc<dyn Source>,
    state: Mutex<SamplerState>,
    state_changed: Condvar,
}

impl Shared {
    /// Sleeps for `duration`, or until the sampler is stopped. Returns whether it is still running.
    fn sleep(&self, duration: Duration) -> bool {
        let mut state = self.state.lock();
        self.state_changed
            .wait_while_for(&mut state, |state| !state.stopped, duration);
        !state.stopped
    }

    /// Counts one group for a window, or for several if it gets too little of the first.
    fn count_group(
        &self,
        group: &EventGroup,
        window: Duration,
    ) -> Result<Vec<EventReading>, Error> {
        let mut collector = Collector::start(&*self.source, vec![group.clone()])?;
        let deadline = Instant::now() + window + MAX_EXTENSION;
        self.sleep(window);
        let mut readings = collector.read_events()?;
        while needs_more_time(&readings, window) && Instant::now() < deadline {
            let is_running = self.sleep(window);
            if !is_running {
                break;
            }
            for (total, next) in readings.iter_mut().zip(collector.read_events()?) {
                total.extend(&next);
            }
        }
        Ok(readings)
    }

    /// Opens one event of a plan without enabling it. While any event is open, the agent keeps its
    /// queue and the power state, and need not set them up again for each group.
    fn keep_agent_ready(&self, plan: &Plan) -> Result<Option<Box<dyn Group>>, Error> {
        let mut events = plan.event_groups().iter().flat_map(|group| &group.parts);
        let Some(event) = events.next() else {
            return Ok(None);
        };
        let pinned = false;
        let group = self
            .source
            .open(event.pmu.name, &[event.encoding], pinned)?;
        Ok(Some(group))
    }

    fn run_round(&self, job: &Job) -> Result<Vec<Vec<Observation>>, Error> {
        let pmu = job.plan.pmu();
        if self.source.status(pmu.name)?.device != pmu.device {
            let message = format!("{} is another GPU now; restart gpmu", pmu.name);
            return Err(Error::Event(message));
        }
        let _open_event = self.keep_agent_ready(&job.plan)?;
        if pmu.device.topology.arch().is_cdna() {
            self.sleep(KFD_SETTLING_TIME);
        }
        let mut readings = Vec::new();
        for group in job.plan.event_groups() {
            readings.extend(self.count_group(group, job.window)?);
        }
        let window_ns = job.window.as_nanos() as u64;
        Ok(job.plan.compute(&readings, Some(window_ns)))
    }

    /// The body of a job's thread.
    fn run_job(&self, job: &Job, period: Duration) {
        let mut is_first_round = true;
        loop {
            let round_start_ns = now_ns();
            let metrics = match self.run_round(job) {
                Ok(metrics) => metrics,
                Err(error) => job.unavailable(&Reason::Failed(error.to_string())),
            };
            let mut state = self.state.lock();
            state.store(job, round_start_ns, metrics);
            if is_first_round {
                state.pending_jobs -= 1;
                is_first_round = false;
            }
            drop(state);
            self.state_changed.notify_all();

            let round_time = Duration::from_nanos(now_ns() - round_start_ns);
            let is_running = self.sleep(period.saturating_sub(round_time));
            if !is_running {
                return;
            }
        }
    }
}

/// Samples metrics in the background. Counts are scaled to one window, however long they really
/// took. Dropping the sampler stops its threads.
pub struct Sampler {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Sampler {
    /// Starts a round of every window now, and another after each `period`.
    pub fn start(
        source: Arc<dyn Source>,
        schedule: Schedule,
        period: Duration,
    ) -> std::io::Result<Self> {
        let mut state = SamplerState {
            latest: vec![Vec::new(); schedule.metric_count],
            pending_jobs: schedule.jobs.len(),
            stopped: false,
        };
        for job in &schedule.jobs {
            state.store(job, 0, job.unavailable(&Reason::FirstWindowPending));
        }
        // The sampler exists first, so that it stops the earlier threads if a later one fails.
        let mut sampler = Self {
            shared: Arc::new(Shared {
                source,
                state: Mutex::new(state),
                state_changed: Condvar::new(),
            }),
            threads: Vec::new(),
        };
        for job in schedule.jobs {
            let shared = sampler.shared.clone();
            let thread = std::thread::Builder::new()
                .name("sampler".into())
                .spawn(move || shared.run_job(&job, period))?;
            sampler.threads.push(thread);
        }
        Ok(sampler)
    }

    /// Waits for at most `timeout` until every metric has been sampled. Returns whether each has.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut state = self.shared.state.lock();
        self.shared.state_changed.wait_while_for(
            &mut state,
            |state| state.pending_jobs > 0,
            timeout,
        );
        state.pending_jobs == 0
    }

    /// The latest values of each metric, in the order in which they were added. It does not wait.
    pub fn observations(&self) -> Vec<Observation> {
        let samples = self.samples().into_iter();
        samples.map(|sample| sample.observation).collect()
    }

    /// The latest values of each metric, each with the time of its round.
    pub fn samples(&self) -> Vec<Sample> {
        self.shared.state.lock().latest.concat()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.shared.state.lock().stopped = true;
        self.shared.state_changed.notify_all();
        for thread in self.threads.drain(..) {
            // A thread that panicked has printed its message already.
            let _ = thread.join();
        }
    }
}
