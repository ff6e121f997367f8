//! The first-contact test: does counting work on this GPU? Each step is bolder than the last.

use std::time::Duration;

use gpmu_uapi::now_ns;
use pmu_core::block::Block;
use pmu_core::cause::Cause;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::event::Event;

use crate::config::Config;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::queue::{KfdQueue, Queue};
use crate::session::Session;
use crate::snapshot::{Interval, Overflow};

/// How many waves the other process launches.
pub const WAVES: u16 = 4096;
const POLL: Duration = Duration::from_millis(10);
const WINDOW: Duration = Duration::from_millis(20);
/// An event that is known to move while a kernel runs, in each block that has named events.
const WITNESSES: [&str; 8] = [
    "cpc_cpc_stat_busy",
    "cpf_cpf_stat_busy",
    "spi_csn_wave",
    "sq_waves",
    "ta_ta_busy",
    "td_td_busy",
    "gl2c_req",
    "tcc_req",
];

/// Follows the test.
pub trait Observer {
    /// A step is about to be taken. If it hangs the machine, this is the last call.
    fn begin(&mut self, step: &str);

    /// The step has ended, with what it found or what went wrong.
    fn end(&mut self, outcome: Result<&str, &str>);
}

/// Launches [`WAVES`] waves that end at once, as any compute program would: through a KFD queue
/// that is not being profiled.
pub fn launch_waves(gpu: &Gpu) -> Result<(), Fault> {
    let mut queue = KfdQueue::new(gpu)?;
    queue.launch_waves(WAVES)?;
    if queue.wait(now_ns() + 2_000_000_000)? {
        Ok(())
    } else {
        Err(Fault::new(Cause::TimedOut, "the kernel did not finish"))
    }
}

fn failed(detail: String) -> Fault {
    Fault::new(Cause::Failed, detail)
}

struct Probe<'a> {
    gpu: &'a Gpu,
    session: Session,
}

impl Probe<'_> {
    /// Counts one event while `work` runs. Returns the count of each instance, and the time.
    fn count(
        &mut self,
        event: &Event,
        work: impl FnOnce() -> Result<(), Fault> + Send,
    ) -> Result<(Vec<u64>, u64), Fault> {
        let arch = self.gpu.device().topology.arch();
        let counter = Counter::plain(event.block, event.select(arch).unwrap_or_default());
        let mut plan = CounterSet::new(arch);
        plan.insert(counter);
        self.session.start(&plan)?;
        let (mut totals, mut ns) = (
            vec![0u64; self.gpu.device().topology.instances(event.block)],
            0,
        );
        std::thread::scope(|scope| {
            let work = scope.spawn(work);
            // Poll meanwhile, as the agent would, so that no 32-bit counter is left for too long.
            loop {
                std::thread::sleep(POLL);
                let finished = work.is_finished();
                let Interval {
                    start_ns,
                    end_ns,
                    counts,
                } = self.session.poll()?;
                let counts = counts.into_iter().find(|(found, _)| *found == counter);
                let counts = counts.map_or(Err(Cause::Failed), |(_, counts)| counts);
                let counts = counts.map_err(|cause| Fault::new(cause, cause.text()))?;
                totals
                    .iter_mut()
                    .zip(counts)
                    .for_each(|(total, count)| *total = total.saturating_add(count));
                ns += end_ns - start_ns;
                if finished {
                    return work
                        .join()
                        .unwrap_or_else(|_| Err(failed("the test's thread failed".into())));
                }
            }
        })?;
        Ok((totals, ns))
    }

    fn idle(&mut self, event: &Event) -> Result<(Vec<u64>, u64), Fault> {
        self.count(event, || {
            std::thread::sleep(WINDOW);
            Ok(())
        })
    }

    fn clock(&mut self) -> Result<String, Fault> {
        let (counts, ns) = self.idle(named("grbm_count")?)?;
        let mhz: Vec<u64> = counts
            .iter()
            .map(|cycles| cycles.saturating_mul(1000) / ns.max(1))
            .collect();
        if mhz.iter().all(|mhz| (1..=5000).contains(mhz)) {
            Ok(format!("grbm_count rises at {mhz:?} MHz"))
        } else {
            Err(failed(format!(
                "grbm_count rises at {mhz:?} MHz, which no GPU's clock does"
            )))
        }
    }

    fn block(&mut self, event: &Event) -> Result<String, Fault> {
        let (counts, _) = self.idle(event)?;
        Ok(format!(
            "{} instances read; {} counted {}",
            counts.len(),
            event.name,
            sum(&counts)
        ))
    }

    fn foreign_waves(
        &mut self,
        launch: &(dyn Fn() -> Result<(), Fault> + Sync),
    ) -> Result<String, Fault> {
        let event = named("sq_waves")?;
        // On a desktop the compositor's waves must not pass for the test's.
        let (background, idle_ns) = self.idle(event)?;
        let (counts, ns) = self.count(event, launch)?;
        let expected = u128::from(sum(&background)) * u128::from(ns) / u128::from(idle_ns.max(1));
        let found = format!(
            "sq_waves counted {} of {WAVES} launched, by instance {counts:?}",
            sum(&counts)
        );
        match u128::from(sum(&counts)) {
            _ if expected > u128::from(WAVES / 4) => Err(failed(format!(
                "{found}, but about {expected} are other programs'; close those and try again"
            ))),
            seen if seen < u128::from(WAVES) => Err(failed(format!(
                "{found}; this GPU hides other processes' waves, so shader counts cannot be trusted"
            ))),
            _ => Ok(found),
        }
    }
}

fn named(name: &str) -> Result<&'static Event, Fault> {
    Event::by_name(name).ok_or_else(|| failed(format!("there is no event {name}")))
}

fn sum(counts: &[u64]) -> u64 {
    counts
        .iter()
        .fold(0, |sum, &count| sum.saturating_add(count))
}

fn step(
    observer: &mut dyn Observer,
    name: &str,
    work: impl FnOnce() -> Result<String, Fault>,
) -> Result<(), Fault> {
    observer.begin(name);
    let outcome = work();
    observer.end(outcome.as_deref().map_err(|fault| fault.detail.as_str()));
    outcome.map(drop)
}

/// Tests a GPU, and stops at the first step that fails. `launch` must have another process call
/// [`launch_waves`] on it.
pub fn run(
    gpu: &Gpu,
    config: &Config,
    observer: &mut dyn Observer,
    launch: &(dyn Fn() -> Result<(), Fault> + Sync),
) -> Result<(), Fault> {
    observer.begin("take the lock, the power state and a queue");
    let mut session = Session::open(gpu, config, Overflow::Unknown)
        .inspect_err(|fault| observer.end(Err(&fault.detail)))?;
    observer.end(Ok(match (session.took_power(), session.unstable_power()) {
        (true, _) => "took the stable power state",
        (_, true) => "the stable power state is turned off, so counters may read zero",
        _ => "the power state needs no change",
    }));
    let mut probe = Probe { gpu, session };
    step(observer, "run an empty job", || {
        probe.session.ping().map(|()| "it finished".into())
    })?;
    step(observer, "count the clock", || probe.clock())?;
    let arch = gpu.device().topology.arch();
    let on_chip = |event: &&Event| event.select(arch).is_some();
    let witness = |block| {
        let preferred = WITNESSES.into_iter().filter_map(Event::by_name);
        preferred
            .chain(Event::names(arch).map(|(_, event)| event))
            .filter(on_chip)
            .find(|event| event.block == block)
    };
    for event in Block::ALL
        .into_iter()
        .filter(|&block| block != Block::Grbm)
        .filter_map(witness)
    {
        step(
            observer,
            &format!("read block {}", event.block.name()),
            || probe.block(event),
        )?;
    }
    let waves = step(observer, "count another process's compute waves", || {
        probe.foreign_waves(launch)
    });
    // A wrong count is no reason to leave the counters running, but a GPU in trouble is left alone.
    if waves
        .as_ref()
        .err()
        .is_none_or(|fault| fault.cause == Cause::Failed)
    {
        step(observer, "stop the counters", || {
            probe.session.stop().map(|()| "stopped".into())
        })?;
    }
    waves
}
