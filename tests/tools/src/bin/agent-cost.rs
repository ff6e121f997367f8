//! `agent-cost`: the agent's CPU time with every slot full, and its wake-ups when it is idle.
//!
//! The time is that of the worker's thread and of its helper process, which is this program again.
//! What they spend in the simulator, or on asking it, is measured and subtracted. Their sleeps are
//! real. The time spent on the PMU's state, which is the module's work in production, is left in.

use std::ffi::c_void;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gpmu_agent::config::Settings;
use gpmu_agent::helper::{self, HelperCommand};
use gpmu_collect::{Direct, Group, Source};
use gpmu_sim::remote::Attached;
use gpmu_sim::{Machine, socket};
use gpmu_uapi::{DeviceFile, Errno, Mapping, PAGE, Reservation, System};
use nix::time::ClockId;
use nix::unistd::Pid;
use pmu_core::block::Block;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::Topology;
use procfs::process::{Process, Task};

/// Each chip, and the share of one core in percent that the agent should stay under while nobody
/// reads its events.
const TARGETS: [(&str, f64); 4] = [
    ("gfx1201", 1.0),
    ("gfx1100", 1.0),
    ("gfx90a", 0.5),
    ("gfx942", 0.5),
];
/// The agent must keep up with its shortest period while it is read, and otherwise with its
/// longest, or its cost would look too low.
const LOWEST_READ_POLLS_PER_S: f64 = 95.0;
const LOWEST_UNREAD_POLLS_PER_S: f64 = 9.5;
/// Polls reach their longest period this long after the last read.
const SLOWING_TIME: Duration = Duration::from_secs(10);
const BUSY_WINDOW: Duration = Duration::from_secs(10);
/// A reader at this interval keeps the polls at their shortest period.
const READ_INTERVAL: Duration = Duration::from_millis(500);
const IDLE_WINDOW: Duration = Duration::from_secs(2);
/// The agent gets this long to release the GPU after the last event is closed.
const SETTLING_TIME: Duration = Duration::from_millis(200);
/// A thread that does nothing else sleeps this often, for the agent's shortest period.
const BARE_SLEEPS: u32 = 200;
const BARE_SLEEP: Duration = Duration::from_millis(10);
/// The hardware's event numbers from here on are neither accumulators nor levels, and fit every
/// block.
const FIRST_SELECT: u64 = 44;

fn cpu_ns(clock: ClockId) -> u64 {
    match clock.now() {
        Ok(time) => Duration::from(time).as_nanos() as u64,
        Err(_) => 0,
    }
}

/// Returns the CPU time that any thread pays for one sleep. No agent's poll can cost less, and on a
/// virtual machine it is much of the cost.
fn cost_of_bare_sleep() -> Duration {
    let start_ns = cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID);
    for _ in 0..BARE_SLEEPS {
        std::thread::sleep(BARE_SLEEP);
    }
    let spent_ns = cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID) - start_ns;
    Duration::from_nanos(spent_ns) / BARE_SLEEPS
}

/// The CPU time that has been spent on the simulator, in a file that both processes map. Only one
/// of them is in the simulator at a time.
struct SimulatorTime(Mapping);

impl SimulatorTime {
    fn open(folder: &Path) -> Result<Arc<Self>> {
        let mut options = File::options();
        options.read(true).write(true).create(true);
        let file = options.open(folder.join("time"))?;
        file.set_len(PAGE as u64)?;
        Ok(Arc::new(Self(Reservation::new(PAGE)?.map(&file, 0)?)))
    }

    fn total_ns(&self) -> u64 {
        self.0.load(0).unwrap_or(0)
    }

    /// Runs `work`, and adds its CPU time.
    fn add<R>(&self, work: impl FnOnce() -> R) -> R {
        let start_ns = cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID);
        let result = work();
        let spent_ns = cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID) - start_ns;
        let _ = self.0.store(0, self.total_ns() + spent_ns);
        result
    }
}

/// A simulated machine whose devices are [`TimedDevice`]s.
struct TimedSystem<S> {
    system: S,
    time: Arc<SimulatorTime>,
}

impl<S: System> System for TimedSystem<S> {
    fn read_bytes(&self, path: &str) -> std::io::Result<Vec<u8>> {
        self.system.read_bytes(path)
    }

    fn list(&self, path: &str) -> std::io::Result<Vec<String>> {
        self.system.list(path)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Ok(Arc::new(TimedDevice {
            file: self.system.open(path)?,
            time: self.time.clone(),
        }))
    }

    fn lock_file(&self, _device: &str) -> Option<PathBuf> {
        None
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

/// A simulated device that times the calls in which its GPU runs.
struct TimedDevice {
    file: Arc<dyn DeviceFile>,
    time: Arc<SimulatorTime>,
}

impl DeviceFile for TimedDevice {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        self.time.add(|| {
            // SAFETY: The arguments are passed on unchanged, and the caller has met the conditions
            // of this same method.
            unsafe { self.file.ioctl(request, argument) }
        })
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        self.file.mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.file.descriptor()
    }

    /// A pause of no length only lets the simulated firmware run.
    fn pause(&self, duration: Duration) {
        self.time.add(|| self.file.pause(Duration::ZERO));
        std::thread::sleep(duration);
        self.time.add(|| self.file.pause(Duration::ZERO));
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

/// The agent of one simulated GPU.
struct Agent {
    machine: Machine,
    simulator_time: Arc<SimulatorTime>,
    worker: Task,
}

/// What the agent has cost in some time.
struct Cost {
    polls_per_s: f64,
    percent: f64,
}

impl Agent {
    /// Returns the CPU time of the worker and its helper, less that of the simulator.
    fn cpu_ns(&self) -> Result<u64> {
        let mut total_ns = self.worker.schedstat()?.sum_exec_runtime;
        for process in procfs::process::all_processes()?.flatten() {
            if process
                .stat()
                .is_ok_and(|stat| stat.ppid == self.worker.pid)
            {
                total_ns += cpu_ns(ClockId::pid_cpu_clock_id(Pid::from_raw(process.pid))?);
            }
        }
        Ok(total_ns.saturating_sub(self.simulator_time.total_ns()))
    }

    /// Measures the agent for [`BUSY_WINDOW`], and meanwhile reads a group if one is given.
    fn measure(&self, read_group: Option<&dyn Group>) -> Result<Cost> {
        // Each poll is one job.
        let jobs_before = self.machine.states()[0].jobs;
        let before_ns = self.cpu_ns()?;
        let start = Instant::now();
        while start.elapsed() < BUSY_WINDOW {
            if let Some(group) = read_group {
                group.read()?;
            }
            std::thread::sleep(READ_INTERVAL);
        }
        let spent = Duration::from_nanos(self.cpu_ns()?.saturating_sub(before_ns));
        let polls = self.machine.states()[0].jobs - jobs_before;
        let elapsed_s = start.elapsed().as_secs_f64();
        Ok(Cost {
            polls_per_s: polls as f64 / elapsed_s,
            percent: 100.0 * spent.as_secs_f64() / elapsed_s,
        })
    }

    fn context_switches(&self) -> Result<u64> {
        let status = self.worker.status()?;
        let voluntary = status.voluntary_ctxt_switches.unwrap_or(0);
        Ok(voluntary + status.nonvoluntary_ctxt_switches.unwrap_or(0))
    }

    fn count_idle_wake_ups(&self) -> Result<u64> {
        std::thread::sleep(SETTLING_TIME);
        let before = self.context_switches()?;
        std::thread::sleep(IDLE_WINDOW);
        Ok(self.context_switches()? - before)
    }
}

fn find_worker() -> Result<Task> {
    let mut tasks = Process::myself()?.tasks()?.flatten();
    tasks
        .find(|task| task.status().is_ok_and(|status| status.name == "gpu0"))
        .context("the agent has no thread named gpu0")
}

/// Measures one chip, and returns whether it met the targets.
fn measure(chip: &str, target_percent: f64) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    let machine = Machine::new(&[chip])?;
    socket::serve(machine.clone(), &folder.path().join("sim"))?;
    let simulator_time = SimulatorTime::open(folder.path())?;
    let system: Arc<dyn System> = Arc::new(TimedSystem {
        system: machine.clone(),
        time: simulator_time.clone(),
    });
    let mut settings = Settings::default();
    settings.helper = Some(HelperCommand::this_program(vec![folder.path().into()]));

    let direct = Direct::with_settings(&system, &settings, |_| ());
    let pmu = *direct.pmus().first().context("no GPU was found")?;
    let load = FullLoad::new(&pmu.device.topology);
    let group = direct.open(pmu.name, &load.events, false)?;
    group.enable()?;
    direct.flush(pmu.name)?;
    let agent = Agent {
        machine,
        simulator_time,
        worker: find_worker()?,
    };

    let read = agent.measure(Some(&*group))?;
    std::thread::sleep(SLOWING_TIME);
    let unread = agent.measure(None)?;
    drop(group);
    let idle_wake_ups = agent.count_idle_wake_ups()?;

    println!(
        "  {chip}: {} slots, {} values; {:.2}% of a core at {:.0} polls/s \
         (target {target_percent}); {:.2}% at {:.0} polls/s while perf reads; \
         {idle_wake_ups} wake-ups in {} s idle",
        load.events.len(),
        load.values,
        unread.percent,
        unread.polls_per_s,
        read.percent,
        read.polls_per_s,
        IDLE_WINDOW.as_secs(),
    );
    let keeps_up = read.polls_per_s > LOWEST_READ_POLLS_PER_S
        && unread.polls_per_s > LOWEST_UNREAD_POLLS_PER_S;
    Ok(unread.percent < target_percent && keeps_up && idle_wake_ups == 0)
}

/// Acts as the helper of the run that keeps its files in `folder`.
fn run_helper(folder: &Path) -> Result<()> {
    let system = TimedSystem {
        system: Attached::new(&folder.join("sim"))?,
        time: SimulatorTime::open(folder)?,
    };
    Ok(helper::serve(&system)?)
}

fn main() -> Result<()> {
    if let Some(folder) = std::env::args_os().nth(1) {
        return run_helper(Path::new(&folder));
    }
    println!("the agent's own CPU time on simulated GPUs, over {BUSY_WINDOW:?}");
    println!(
        "  a bare sleep costs {} µs",
        cost_of_bare_sleep().as_micros()
    );
    let mut targets_met = true;
    for (chip, target_percent) in TARGETS {
        targets_met &= measure(chip, target_percent)?;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
