//! Takes the measurements of the hardware test, in a session that it holds.

use std::thread;
use std::time::{Duration, Instant};

use gpmu_uapi::now_ns;
use pmu_core::block::Scope;
use pmu_core::cause::Cause;
use pmu_core::counter::{Counter, CounterSet};

use super::checks::{self, Check, WAVES};
use super::evidence::{Counts, Evidence};
use crate::clock::NS_PER_MS;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::queue::KernelQueue;
use crate::session::Session;
use crate::snapshot::Interval;

const POLL_PERIOD: Duration = Duration::from_millis(10);
/// How long an event is counted while the test gives the GPU no work.
const IDLE_WINDOW: Duration = Duration::from_millis(20);
/// A kernel of the soak has this many waves for each CU, so that it takes some milliseconds.
const SOAK_WAVES_PER_CU: u32 = 8192;

/// Has another process launch [`WAVES`] waves of the test kernel, and waits for their end.
pub(super) type Launch<'a> = dyn FnMut() -> Result<(), Fault> + Send + 'a;

/// Kernels that have run back to back.
pub(super) struct KernelRuns {
    waves: u64,
    /// The median of their times.
    pub(super) median_ns: u64,
}

/// Runs the test kernel over and over, at least once, until `duration` has passed.
pub(super) fn run_kernels(
    gpu: &Gpu,
    queue: &mut dyn KernelQueue,
    duration: Duration,
) -> Result<KernelRuns, Fault> {
    let waves = gpu.device().topology.count(Scope::Cu) as u32 * SOAK_WAVES_PER_CU;
    let start = Instant::now();
    let mut ticks = vec![queue.run_kernel(waves)?];
    while start.elapsed() < duration {
        ticks.push(queue.run_kernel(waves)?);
    }
    ticks.sort_unstable();
    let scaled = ticks[ticks.len() / 2].saturating_mul(NS_PER_MS);
    let ticks_per_ms = u64::from(gpu.info().timestamp_khz);
    Ok(KernelRuns {
        waves: u64::from(waves) * ticks.len() as u64,
        median_ns: scaled.checked_div(ticks_per_ms).unwrap_or(0),
    })
}

/// What the polls during some work have given.
#[derive(Default)]
struct Polls {
    /// The counts of the first counter of the plan.
    counts: Counts,
    number: u64,
    spoilt: u64,
    /// The cause of the last poll that lost a counter.
    loss: Option<Cause>,
    longest_ns: u64,
}

impl Polls {
    fn add(&mut self, interval: Interval, counters: &[Counter]) {
        self.number += 1;
        self.counts.duration_ns += interval.end_ns - interval.start_ns;
        let mut is_spoilt = false;
        for counted in interval.counters() {
            match counted.deltas {
                Ok(deltas) if counters.first() == Some(&counted.counter) => {
                    self.counts.instances.resize(deltas.len(), 0);
                    for (count, delta) in self.counts.instances.iter_mut().zip(deltas) {
                        *count = count.saturating_add(*delta);
                    }
                }
                Err(cause) if counters.contains(&counted.counter) => {
                    self.loss = Some(cause);
                    is_spoilt = true;
                }
                _ => {}
            }
        }
        self.spoilt += u64::from(is_spoilt);
    }
}

/// A GPU that is being tested.
pub(super) struct Bench<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) session: Session,
}

impl Bench<'_> {
    pub(super) fn count_clock(&mut self) -> Result<Evidence, Fault> {
        let Some(counter) = Counter::named("grbm_count", self.gpu.arch()) else {
            return Err(Fault::failed("there is no event grbm_count"));
        };
        Ok(Evidence::Clock(self.count_while_idle(counter)?))
    }

    pub(super) fn read_block(&mut self, check: &Check) -> Result<Evidence, Fault> {
        Ok(Evidence::Idle {
            event: check.name.into(),
            counts: self.count_while_idle(check.counter)?,
        })
    }

    pub(super) fn count_kernel(
        &mut self,
        check: &Check,
        launch: &mut Launch<'_>,
    ) -> Result<Evidence, Fault> {
        Ok(Evidence::Kernel {
            event: check.name.into(),
            waves: WAVES.into(),
            idle: self.count_while_idle(check.counter)?,
            busy: self.count_during(check.counter, launch)?,
        })
    }

    /// Counts the cycles of each L2 channel. The kernel keeps their clocks from being gated.
    pub(super) fn read_l2_channels(&mut self, launch: &mut Launch<'_>) -> Result<Evidence, Fault> {
        let arch = self.gpu.arch();
        Ok(Evidence::L2Channels {
            cycles: self.count_during(checks::l2_cycles(arch), launch)?,
            fused: self.gpu.shape().fused_l2_channels,
        })
    }

    /// Polls the events of all checks together while `queue` keeps the GPU busy.
    pub(super) fn soak(
        &mut self,
        queue: &mut dyn KernelQueue,
        duration: Duration,
    ) -> Result<(Evidence, KernelRuns), Fault> {
        let gpu = self.gpu;
        let checks = checks::for_arch(gpu.arch());
        let counters: Vec<Counter> = checks.iter().map(|check| check.counter).collect();
        let (polls, runs) = self.poll_during(&counters, || run_kernels(gpu, queue, duration))?;
        let evidence = Evidence::Soak {
            duration_ns: polls.counts.duration_ns,
            polls: polls.number,
            spoilt_polls: polls.spoilt,
            longest_poll_ns: polls.longest_ns,
            launched_waves: runs.waves,
            counted_waves: polls.counts.total(),
        };
        Ok((evidence, runs))
    }

    fn count_while_idle(&mut self, counter: Counter) -> Result<Counts, Fault> {
        self.count_during(counter, &mut || {
            thread::sleep(IDLE_WINDOW);
            Ok(())
        })
    }

    fn count_during(&mut self, counter: Counter, work: &mut Launch<'_>) -> Result<Counts, Fault> {
        let (polls, ()) = self.poll_during(&[counter], work)?;
        match polls.loss {
            Some(cause) => Err(Fault::failed(cause.text())),
            None => Ok(polls.counts),
        }
    }

    /// Counts `counters` while `work` runs on another thread.
    fn poll_during<T: Send>(
        &mut self,
        counters: &[Counter],
        work: impl FnOnce() -> Result<T, Fault> + Send,
    ) -> Result<(Polls, T), Fault> {
        let mut plan = CounterSet::new(self.gpu.arch());
        for &counter in counters {
            plan.insert(counter);
        }
        self.session.start(&plan)?;

        let mut polls = Polls::default();
        thread::scope(|scope| {
            let work_thread = scope.spawn(work);
            // Poll meanwhile, as the agent would, so that no 32-bit counter is left for too long.
            // The last poll begins after the work has ended.
            let mut has_finished = false;
            while !has_finished {
                thread::sleep(POLL_PERIOD);
                has_finished = work_thread.is_finished();
                let start_ns = now_ns();
                polls.add(self.session.poll()?, counters);
                polls.longest_ns = polls.longest_ns.max(now_ns() - start_ns);
            }
            match work_thread.join() {
                Ok(outcome) => Ok((polls, outcome?)),
                Err(_panic) => Err(Fault::failed("the test's thread failed")),
            }
        })
    }
}
