//! `agent-cost`: the agent's CPU time at 100 polls a second with every slot full, and its wake-ups
//! when it is idle.
//!
//! The simulated GPU runs on the agent's thread, inside its ioctls and pauses. That time is
//! measured and subtracted. The time spent on the PMU's state, which is the module's work in
//! production, is left in.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gpmu_agent::config::Config;
use gpmu_collect::{Direct, Source};
use gpmu_sim::Machine;
use gpmu_uapi::{DeviceFile, Errno, Mapping, Reservation, System};
use nix::time::ClockId;
use pmu_core::block::Block;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::Topology;

const CHIPS: [&str; 4] = ["gfx1201", "gfx1100", "gfx90a", "gfx942"];
/// The agent should take less than this share of one core.
const TARGET_PERCENT: f64 = 1.0;
/// The agent must keep up with its 100 polls a second, or its cost would look too low.
const LOWEST_POLLS_PER_S: f64 = 95.0;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const BUSY_WINDOW: Duration = Duration::from_secs(5);
const IDLE_WINDOW: Duration = Duration::from_secs(2);
/// The agent gets this long to release the GPU after the last event is closed.
const SETTLING_TIME: Duration = Duration::from_millis(200);
/// The hardware's event numbers from here on are neither accumulators nor levels, and fit every
/// block.
const FIRST_SELECT: u64 = 44;

/// The CPU time that has been spent inside the simulator.
static SIMULATOR_NS: AtomicU64 = AtomicU64::new(0);

fn cpu_ns(clock: ClockId) -> u64 {
    match clock.now() {
        Ok(time) => Duration::from(time).as_nanos() as u64,
        Err(_) => 0,
    }
}

fn thread_cpu_ns() -> u64 {
    cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

fn percent_of_a_core(cpu_ns: u64, elapsed: Duration) -> f64 {
    100.0 * cpu_ns as f64 / elapsed.as_nanos() as f64
}

/// Runs `work`, and adds its CPU time to [`SIMULATOR_NS`].
fn in_simulator<R>(work: impl FnOnce() -> R) -> R {
    let start_ns = thread_cpu_ns();
    let result = work();
    SIMULATOR_NS.fetch_add(thread_cpu_ns() - start_ns, Relaxed);
    result
}

/// A simulated machine whose devices are [`TimedDevice`]s.
struct TimedMachine(Machine);

impl System for TimedMachine {
    fn read_bytes(&self, path: &str) -> std::io::Result<Vec<u8>> {
        self.0.read_bytes(path)
    }

    fn list(&self, path: &str) -> std::io::Result<Vec<String>> {
        self.0.list(path)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Ok(Arc::new(TimedDevice(self.0.open(path)?)))
    }

    fn lock_file(&self, _device: &str) -> Option<PathBuf> {
        None
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

/// A simulated device that times the calls in which its GPU runs.
struct TimedDevice(Arc<dyn DeviceFile>);

impl DeviceFile for TimedDevice {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: The arguments are passed on unchanged, and the caller has met the conditions of
        // this same method.
        in_simulator(|| unsafe { self.0.ioctl(request, argument) })
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        self.0.mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.0.descriptor()
    }

    fn pause(&self, duration: Duration) {
        in_simulator(|| self.0.pause(duration));
    }
}

/// An event for every slot of every block.
struct FullLoad {
    events: Vec<Encoding>,
    /// The number of values that one poll reads, over all instances.
    values: usize,
}

impl FullLoad {
    fn new(topology: &Topology) -> Self {
        let mut events = Vec::new();
        let mut values = 0;
        for block in Block::ALL {
            let slots = block.spec(topology.arch()).map_or(0, |spec| spec.slots);
            let of_block = Encoding::default().with(format::BLOCK, block as u64);
            for slot in 0..u64::from(slots) {
                events.push(of_block.with(format::SELECT, FIRST_SELECT + slot));
            }
            values += usize::from(slots) * topology.instances(block);
        }
        Self { events, values }
    }
}

/// The running totals at one moment.
struct Snapshot {
    process_ns: u64,
    simulator_ns: u64,
    /// The jobs that the GPU has run. Each poll is one job.
    jobs: u64,
    time: Instant,
}

impl Snapshot {
    fn take(machine: &Machine) -> Self {
        Self {
            process_ns: cpu_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID),
            simulator_ns: SIMULATOR_NS.load(Relaxed),
            jobs: machine.states()[0].jobs,
            time: Instant::now(),
        }
    }
}

/// Returns the context switches of the first GPU's worker thread.
fn worker_context_switches() -> Result<u64> {
    let tasks = procfs::process::Process::myself()?.tasks()?.flatten();
    let worker = tasks
        .filter_map(|task| task.status().ok())
        .find(|status| status.name == "gpu0")
        .context("the agent has no thread named gpu0")?;
    let voluntary = worker.voluntary_ctxt_switches.unwrap_or(0);
    let preempted = worker.nonvoluntary_ctxt_switches.unwrap_or(0);
    Ok(voluntary + preempted)
}

fn count_idle_wake_ups() -> Result<u64> {
    std::thread::sleep(SETTLING_TIME);
    let before = worker_context_switches()?;
    std::thread::sleep(IDLE_WINDOW);
    Ok(worker_context_switches()? - before)
}

/// Measures one chip, and returns whether it met the targets.
fn measure(chip: &str) -> Result<bool> {
    let machine = Machine::new(&[chip])?;
    let system: Arc<dyn System> = Arc::new(TimedMachine(machine.clone()));
    let direct = Direct::new(&system, &Config::default(), |_| ());
    let pmu = *direct.pmus().first().context("no GPU was found")?;
    let load = FullLoad::new(&pmu.device.topology);
    let group = direct.open(pmu.name, &load.events, false)?;
    group.enable()?;
    direct.flush(pmu.name)?;

    let before = Snapshot::take(&machine);
    std::thread::sleep(BUSY_WINDOW);
    let after = Snapshot::take(&machine);
    drop(group);
    let idle_wake_ups = count_idle_wake_ups()?;

    let elapsed = after.time - before.time;
    let process_ns = after.process_ns - before.process_ns;
    let agent_ns = process_ns.saturating_sub(after.simulator_ns - before.simulator_ns);
    let polls = (after.jobs - before.jobs) as f64;
    let polls_per_s = polls / elapsed.as_secs_f64();
    let poll_us = agent_ns as f64 / polls / 1e3;
    let percent = percent_of_a_core(agent_ns, elapsed);
    println!(
        "  {chip}: {} slots, {} values, {polls_per_s:.0} polls/s, {poll_us:.0} us a poll, \
         {percent:.2}% of a core (target {TARGET_PERCENT}); {idle_wake_ups} wake-ups in {} s idle",
        load.events.len(),
        load.values,
        IDLE_WINDOW.as_secs(),
    );
    Ok(percent < TARGET_PERCENT && idle_wake_ups == 0 && polls_per_s > LOWEST_POLLS_PER_S)
}

/// Measures what waking for each poll costs on this machine. A virtual machine pays much more.
fn percent_for_only_sleeping() -> f64 {
    let start_ns = thread_cpu_ns();
    let start = Instant::now();
    for _ in 0..200 {
        std::thread::sleep(POLL_INTERVAL);
    }
    percent_of_a_core(thread_cpu_ns() - start_ns, start.elapsed())
}

fn main() -> Result<()> {
    println!("the agent's own CPU time on simulated GPUs, over {BUSY_WINDOW:?}");
    println!(
        "  a thread that only sleeps as often takes {:.2}% of a core here",
        percent_for_only_sleeping()
    );
    let mut targets_met = true;
    for chip in CHIPS {
        targets_met &= measure(chip)?;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
