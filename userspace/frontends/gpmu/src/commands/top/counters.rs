//! Counting for `top`, on a thread of its own so that the keys work when a GPU does not answer.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gpmu_collect::{Measurement, Meter, Metric, Plan, Pmu, Source};
use gpmu_metrics::{Gpu, Library};
use pmu_core::protocol::PciAddress;

use super::heat;
use crate::context::Context;
use crate::metrics;

const STARTING: &str = "Counting…";
const OFF: &str = "The counters are off; press c.";

/// What to count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Wish {
    pub(super) address: PciAddress,
    pub(super) partition: u8,
    /// An index of [`heat::METRICS`].
    pub(super) heat: usize,
}

type Counts = Result<(Vec<Measurement>, Vec<Measurement>), String>;

struct Worker {
    source: Arc<dyn Source>,
    gpus: Vec<(Pmu, Gpu)>,
    wishes: Receiver<Option<Wish>>,
    latest: Arc<Mutex<Counts>>,
    interval: Duration,
}

impl Worker {
    fn publish(&self, counts: Counts) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = counts;
    }

    /// The next wish, or nothing at the end. Meanwhile it calls `tick` in each interval.
    fn next_wish(
        &self,
        wish: Option<Wish>,
        mut tick: impl FnMut() -> Result<()>,
    ) -> Result<Option<Option<Wish>>> {
        let mut due = std::time::Instant::now() + self.interval;
        loop {
            match self
                .wishes
                .recv_timeout(due.saturating_duration_since(std::time::Instant::now()))
            {
                Ok(next) if next != wish => return Ok(Some(next)),
                Ok(_) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {
                    tick()?;
                    due = std::time::Instant::now() + self.interval;
                }
            }
        }
    }

    fn count(&self, wish: Wish) -> Result<Option<Option<Wish>>> {
        let found = self.gpus.iter().find(|(pmu, _)| {
            (pmu.device.address, pmu.device.partition) == (wish.address, wish.partition)
        });
        let ((pmu, gpu), library) = (
            found.context("this GPU has no counters that gpmu knows")?,
            Library::default(),
        );
        let mut metrics = metrics::compile(&library, &["default".into()], gpu, None)?;
        let (count, name) = (metrics.len(), heat::METRICS[wish.heat]);
        metrics.push(Metric::new(
            &library,
            name,
            gpu,
            Some(heat::level(pmu.device.topology.arch())),
        )?);
        let plans = [Plan::new(*pmu, gpu.clone(), metrics, &Default::default())?];
        let mut meter = Meter::start(&*self.source, &[], &plans)?;
        self.next_wish(Some(wish), || {
            let mut values = meter.read()?;
            let cells = values.split_off(count.min(values.len()));
            self.publish(Ok((values, cells)));
            Ok(())
        })
    }

    fn run(self) {
        let mut next = Some(None);
        while let Some(wish) = next {
            self.publish(Err(if wish.is_some() { STARTING } else { OFF }.into()));
            let idle = || self.next_wish(wish, || Ok(())).unwrap_or_default();
            next = match wish.map(|wish| self.count(wish)) {
                Some(Ok(next)) => next,
                Some(Err(error)) => {
                    self.publish(Err(format!(
                        "No counters: {error:#}. Press c twice to try again."
                    )));
                    idle()
                }
                None => idle(),
            };
        }
    }
}

/// Dropping it closes the events.
pub(super) struct Counters {
    worker: Option<(Sender<Option<Wish>>, JoinHandle<()>)>,
    latest: Arc<Mutex<Counts>>,
}

impl Counters {
    /// Without a source of counters, it only says why.
    pub(super) fn start(context: &Context, interval: Duration) -> Result<Self> {
        // Lines of the log would tear the screen; what matters reaches it as a value's reason.
        let source = match context.source_logging(|_| ()) {
            Ok(source) => source,
            Err(error) => {
                return Ok(Self {
                    worker: None,
                    latest: Arc::new(Mutex::new(Err(format!("No counters: {error:#}")))),
                });
            }
        };
        let (latest, (sender, wishes)) =
            (Arc::new(Mutex::new(Err(STARTING.into()))), mpsc::channel());
        let worker = Worker {
            gpus: metrics::gpus(context, &*source, &[])?,
            source,
            wishes,
            latest: latest.clone(),
            interval,
        };
        Ok(Self {
            worker: Some((sender, std::thread::Builder::new().spawn(|| worker.run())?)),
            latest,
        })
    }

    pub(super) fn wish(&self, wish: Option<Wish>) {
        self.worker
            .iter()
            .for_each(|(sender, _)| _ = sender.send(wish));
    }

    pub(super) fn latest(&self) -> Counts {
        self.latest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
