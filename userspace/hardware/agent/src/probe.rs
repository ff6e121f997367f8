//! The hardware test, which finds out whether counting works on a GPU.
//!
//! Each step is riskier than the one before, and is announced before it is taken. If the machine
//! hangs, the last announcement therefore names what hung it.

use std::ops::RangeInclusive;
use std::thread;
use std::time::Duration;

use gpmu_uapi::now_ns;
use pmu_core::block::Block;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;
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
/// With more waves than this from other programs, the count of the test's waves proves nothing.
const MAX_BACKGROUND_WAVES: u16 = WAVES / 4;
const KERNEL_TIMEOUT_NS: u64 = 2_000_000_000;

const POLL_PERIOD: Duration = Duration::from_millis(10);
/// How long an event is counted while the test gives the GPU no work.
const IDLE_WINDOW: Duration = Duration::from_millis(20);
const PLAUSIBLE_CLOCKS_MHZ: RangeInclusive<u64> = 1..=5000;
const NS_PER_US: u64 = 1000;

/// Events that are known to move while a kernel runs. A block is tested with its event from this
/// list, or else with its first named event.
const PREFERRED_EVENTS: [&str; 8] = [
    "cpc_cpc_stat_busy",
    "cpf_cpf_stat_busy",
    "spi_csn_wave",
    "sq_waves",
    "ta_ta_busy",
    "td_td_busy",
    "gl2c_req",
    "tcc_req",
];

/// Is told of each step of the test.
pub trait Observer {
    /// A step is about to be taken. If the step hangs the machine, this is the last call.
    fn begin(&mut self, step: &str);

    /// The step has ended, with what it found or with what went wrong.
    fn end(&mut self, outcome: Result<&str, &str>);
}

/// Launches [`WAVES`] waves that end at once. It does so as any compute program would, through a
/// KFD queue that is not being profiled.
pub fn launch_waves(gpu: &Gpu) -> Result<(), Fault> {
    let mut queue = KfdQueue::new(gpu)?;
    queue.launch_waves(WAVES)?;
    let has_finished = queue.wait(now_ns() + KERNEL_TIMEOUT_NS)?;
    if !has_finished {
        return Err(Fault::new(Cause::TimedOut, "the kernel did not finish"));
    }
    Ok(())
}

/// Tests a GPU, and stops at the first step that fails. `launch` must have another process call
/// [`launch_waves`] on that GPU.
pub fn run(
    gpu: &Gpu,
    config: &Config,
    observer: &mut dyn Observer,
    launch: &(dyn Fn() -> Result<(), Fault> + Sync),
) -> Result<(), Fault> {
    let session = open_session(gpu, config, observer)?;
    let mut probe = Probe { gpu, session };
    step(observer, "run an empty job", || probe.run_empty_job())?;
    step(observer, "count the clock", || probe.count_clock())?;
    for block in Block::ALL {
        // Counting the clock has tested GRBM.
        if block == Block::Grbm {
            continue;
        }
        if let Some(event) = event_for_block(gpu.arch(), block) {
            let name = format!("read block {}", block.name());
            step(observer, &name, || probe.read_block(event))?;
        }
    }
    let waves_result = step(observer, "count another process's compute waves", || {
        probe.count_foreign_waves(launch)
    });

    // A wrong count is no reason to leave the counters running, but a GPU in trouble is left alone.
    let is_in_trouble = matches!(&waves_result, Err(fault) if fault.cause != Cause::Failed);
    if !is_in_trouble {
        step(observer, "stop the counters", || probe.stop())?;
    }
    waves_result
}

/// Announces a step, takes it, and reports what `action` found or why it failed.
fn step(
    observer: &mut dyn Observer,
    name: &str,
    action: impl FnOnce() -> Result<String, Fault>,
) -> Result<(), Fault> {
    observer.begin(name);
    match action() {
        Ok(finding) => {
            observer.end(Ok(&finding));
            Ok(())
        }
        Err(fault) => {
            observer.end(Err(&fault.detail));
            Err(fault)
        }
    }
}

/// Takes the first step, whose session all the others use.
fn open_session(gpu: &Gpu, config: &Config, observer: &mut dyn Observer) -> Result<Session, Fault> {
    observer.begin("take the lock, the power state and a queue");
    let mut session = match Session::open(gpu, config, Overflow::Unknown) {
        Ok(session) => session,
        Err(fault) => {
            observer.end(Err(&fault.detail));
            return Err(fault);
        }
    };
    let finding = if session.took_stable_power() {
        "took the stable power state"
    } else if session.has_unstable_power() {
        "the stable power state is turned off, so counters may read zero"
    } else {
        "the power state needs no change"
    };
    observer.end(Ok(finding));
    Ok(session)
}

/// Returns the event with which a block is tested, if the block has named events on `arch`.
fn event_for_block(arch: Arch, block: Block) -> Option<&'static Event> {
    let preferred = PREFERRED_EVENTS.into_iter().filter_map(Event::by_name);
    let all = Event::names(arch).map(|(_name, event)| event);
    preferred
        .chain(all)
        .find(|event| event.block == block && event.select(arch).is_some())
}

fn event_named(name: &str) -> Result<&'static Event, Fault> {
    Event::by_name(name).ok_or_else(|| Fault::failed(format!("there is no event {name}")))
}

/// What one counter has counted over several polls.
struct Measurement {
    counter: Counter,
    /// The count of each instance.
    counts: Vec<u64>,
    duration_ns: u64,
}

impl Measurement {
    fn add(&mut self, interval: Interval) -> Result<(), Fault> {
        let counted = interval
            .counters
            .into_iter()
            .find(|counted| counted.counter == self.counter);
        let deltas = match counted {
            Some(counted) => counted.deltas,
            None => Err(Cause::Failed),
        };
        let deltas = deltas.map_err(|cause| Fault::new(cause, cause.text()))?;
        for (count, delta) in self.counts.iter_mut().zip(deltas) {
            *count = count.saturating_add(delta);
        }
        self.duration_ns += interval.end_ns - interval.start_ns;
        Ok(())
    }

    fn total(&self) -> u64 {
        self.counts.iter().copied().fold(0, u64::saturating_add)
    }
}

/// The steps of the test. Each returns what it found, in words.
struct Probe<'a> {
    gpu: &'a Gpu,
    session: Session,
}

impl Probe<'_> {
    fn run_empty_job(&mut self) -> Result<String, Fault> {
        self.session.run_empty_job()?;
        Ok("it finished".into())
    }

    fn count_clock(&mut self) -> Result<String, Fault> {
        let cycles = self.count_while_idle(event_named("grbm_count")?)?;
        let duration_ns = cycles.duration_ns.max(1);
        let clocks_mhz: Vec<u64> = cycles
            .counts
            .iter()
            .map(|count| count.saturating_mul(NS_PER_US) / duration_ns)
            .collect();
        let finding = format!("grbm_count rises at {clocks_mhz:?} MHz");
        let is_plausible = clocks_mhz
            .iter()
            .all(|mhz| PLAUSIBLE_CLOCKS_MHZ.contains(mhz));
        if !is_plausible {
            return Err(Fault::failed(format!(
                "{finding}, which no GPU's clock does"
            )));
        }
        Ok(finding)
    }

    fn read_block(&mut self, event: &Event) -> Result<String, Fault> {
        let measurement = self.count_while_idle(event)?;
        Ok(format!(
            "{} instances read; {} counted {}",
            measurement.counts.len(),
            event.name,
            measurement.total()
        ))
    }

    fn count_foreign_waves(
        &mut self,
        launch: &(dyn Fn() -> Result<(), Fault> + Sync),
    ) -> Result<String, Fault> {
        let sq_waves = event_named("sq_waves")?;
        // On a desktop, the compositor's waves must not pass for those of the test.
        let idle = self.count_while_idle(sq_waves)?;
        let busy = self.count_during(sq_waves, launch)?;
        let background_waves = u128::from(idle.total()) * u128::from(busy.duration_ns)
            / u128::from(idle.duration_ns.max(1));

        let finding = format!(
            "sq_waves counted {} of {WAVES} launched, by instance {:?}",
            busy.total(),
            busy.counts
        );
        if background_waves > u128::from(MAX_BACKGROUND_WAVES) {
            return Err(Fault::failed(format!(
                "{finding}, but about {background_waves} are other programs'; \
                 close those and try again"
            )));
        }
        if busy.total() < u64::from(WAVES) {
            return Err(Fault::failed(format!(
                "{finding}; this GPU hides other processes' waves, \
                 so shader counts cannot be trusted"
            )));
        }
        Ok(finding)
    }

    fn stop(&mut self) -> Result<String, Fault> {
        self.session.stop()?;
        Ok("stopped".into())
    }

    fn count_while_idle(&mut self, event: &Event) -> Result<Measurement, Fault> {
        self.count_during(event, || {
            thread::sleep(IDLE_WINDOW);
            Ok(())
        })
    }

    /// Counts one event while `work` runs on another thread.
    fn count_during(
        &mut self,
        event: &Event,
        work: impl FnOnce() -> Result<(), Fault> + Send,
    ) -> Result<Measurement, Fault> {
        let arch = self.gpu.arch();
        let counter = Counter::plain(event.block, event.select(arch).unwrap_or_default());
        let mut plan = CounterSet::new(arch);
        plan.insert(counter);
        self.session.start(&plan)?;

        let instances = self.gpu.device().topology.instances(event.block);
        let mut measurement = Measurement {
            counter,
            counts: vec![0; instances],
            duration_ns: 0,
        };
        thread::scope(|scope| {
            let work_thread = scope.spawn(work);
            // Poll meanwhile, as the agent would, so that no 32-bit counter is left for too long.
            // The last poll begins after the work has ended.
            let mut has_finished = false;
            while !has_finished {
                thread::sleep(POLL_PERIOD);
                has_finished = work_thread.is_finished();
                measurement.add(self.session.poll()?)?;
            }
            match work_thread.join() {
                Ok(result) => result,
                Err(_panic) => Err(Fault::failed("the test's thread failed")),
            }
        })?;
        Ok(measurement)
    }
}
