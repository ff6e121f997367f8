//! Counts for `top` on a thread of its own, so that the keys work when a GPU does not answer.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context as _, Result};
use gpmu_collect::{Meter, Metric, Observation, Plan, Source};
use gpmu_metrics::Library;
use gpmu_metrics::pack::CounterGroup;
use gpmu_record::counting::{CountedGpu, DEFAULT_SET, compile_metrics};
use parking_lot::Mutex;
use pmu_core::protocol::PciAddress;

use super::heat;
use crate::context::Context;

const STARTING: &str = "Counting…";
const OFF: &str = "The counters are off; press c.";

/// What to count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) address: PciAddress,
    pub(super) partition: u8,
    /// The metric of the heat map.
    pub(super) heat_metric: &'static str,
}

/// What the counters' part of the screen shows.
#[derive(Clone)]
pub(super) enum Counts {
    Values {
        /// The default metrics, for the whole GPU.
        metrics: Vec<Observation>,
        /// The metric of the heat map, for each unit.
        cells: Vec<Observation>,
    },
    /// There are no values, and this says why.
    Message(String),
}

/// What the counting thread is told to do next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Count(Target),
    Idle,
    Stop,
}

struct Worker {
    source: Arc<dyn Source>,
    gpus: Vec<CountedGpu>,
    orders: Receiver<Order>,
    latest: Arc<Mutex<Counts>>,
    interval: Duration,
}

impl Worker {
    fn run(self) {
        let mut order = Order::Idle;
        loop {
            order = match order {
                Order::Stop => return,
                Order::Idle => self.idle(OFF.into()),
                Order::Count(target) => match self.count(target) {
                    Ok(next) => next,
                    Err(error) => self.idle(format!(
                        "No counters: {error:#}. Press c twice to try again."
                    )),
                },
            };
        }
    }

    /// Shows `message` until the next order, and returns that.
    fn idle(&self, message: String) -> Order {
        *self.latest.lock() = Counts::Message(message);
        self.orders.recv().unwrap_or(Order::Stop)
    }

    /// Publishes the values of each interval until the next order, and returns that.
    fn count(&self, target: Target) -> Result<Order> {
        *self.latest.lock() = Counts::Message(STARTING.into());
        let CountedGpu { pmu, description } = self.find_gpu(target)?;
        let library = Library::default();
        let mut wanted = compile_metrics(&library, &[DEFAULT_SET.into()], description, None)?;
        let metric_count = wanted.len();
        let level = heat::finest_level(pmu.device.topology.arch());
        wanted.push(Metric::new(
            &library,
            target.heat_metric,
            description,
            Some(level),
        )?);

        let plans = [Plan::new(
            *pmu,
            description.clone(),
            wanted,
            &CounterGroup::new(),
        )?];
        let mut meter = Meter::start(&*self.source, &[], &plans)?;
        loop {
            match self.orders.recv_timeout(self.interval) {
                Ok(order) => return Ok(order),
                Err(RecvTimeoutError::Disconnected) => return Ok(Order::Stop),
                Err(RecvTimeoutError::Timeout) => {
                    let mut metrics = meter.observe()?;
                    let cells = metrics.split_off(metric_count.min(metrics.len()));
                    *self.latest.lock() = Counts::Values { metrics, cells };
                }
            }
        }
    }

    fn find_gpu(&self, target: Target) -> Result<&CountedGpu> {
        let found = self.gpus.iter().find(|gpu| {
            let device = &gpu.pmu.device;
            device.address == target.address && device.partition == target.partition
        });
        found.context("this GPU has no counters that gpmu knows")
    }
}

struct WorkerHandle {
    orders: Sender<Order>,
    thread: JoinHandle<()>,
}

/// The counters of `top`. Dropping it closes the events.
pub(super) struct Counters {
    /// There is no worker if the counters could not be opened.
    worker: Option<WorkerHandle>,
    /// The target that the worker was last given. With `None`, it is idle.
    target: Option<Target>,
    latest: Arc<Mutex<Counts>>,
}

impl Counters {
    /// Starts the thread. If there is no source of counters, [`latest`](Self::latest) says why.
    pub(super) fn start(context: &Context, interval: Duration) -> Result<Self> {
        let mut counters = Self {
            worker: None,
            target: None,
            latest: Arc::new(Mutex::new(Counts::Message(STARTING.into()))),
        };
        // Lines of the log would tear the screen. What matters in them is also a value's reason.
        let source = match context.backend().source_with_log(|_| ()) {
            Ok(source) => source,
            Err(error) => {
                *counters.latest.lock() = Counts::Message(format!("No counters: {error:#}"));
                return Ok(counters);
            }
        };

        let (order_tx, order_rx) = mpsc::channel();
        let worker = Worker {
            gpus: context.gpus(&*source, &[])?,
            source,
            orders: order_rx,
            latest: Arc::clone(&counters.latest),
            interval,
        };
        counters.worker = Some(WorkerHandle {
            orders: order_tx,
            thread: thread::Builder::new().spawn(|| worker.run())?,
        });
        Ok(counters)
    }

    /// Counts `target` from now on, or with `None` closes the events.
    pub(super) fn set_target(&mut self, target: Option<Target>) {
        if target == self.target {
            return;
        }
        self.target = target;
        if let Some(worker) = &self.worker {
            let _ = worker.orders.send(target.map_or(Order::Idle, Order::Count));
        }
    }

    pub(super) fn latest(&self) -> Counts {
        self.latest.lock().clone()
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        if let Some(worker) = self.worker.take() {
            let _ = worker.orders.send(Order::Stop);
            let _ = worker.thread.join();
        }
    }
}
