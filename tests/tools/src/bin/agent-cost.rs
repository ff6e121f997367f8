//! What does the agent cost, at 100 polls a second with every slot full, and when idle?
//!
//! The simulated GPU runs on the agent's thread, inside its ioctls and pauses. That time is measured
//! and taken off. The ledger's work, which is the module's in production, is left in.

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

const TARGET_PERCENT: f64 = 1.0;
const WINDOW: Duration = Duration::from_secs(5);
/// Hardware numbers from here on are neither accumulators nor levels, and fit every block.
const FIRST_SELECT: u64 = 44;

static SIMULATOR_NS: AtomicU64 = AtomicU64::new(0);

fn cpu_ns(clock: ClockId) -> u64 {
    clock
        .now()
        .map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

fn simulating<R>(work: impl FnOnce() -> R) -> R {
    let before = cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID);
    let result = work();
    SIMULATOR_NS.fetch_add(cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID) - before, Relaxed);
    result
}

struct Timed<T>(T);

impl System for Timed<Machine> {
    fn read_bytes(&self, path: &str) -> std::io::Result<Vec<u8>> {
        self.0.read_bytes(path)
    }

    fn list(&self, path: &str) -> std::io::Result<Vec<String>> {
        self.0.list(path)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Ok(Arc::new(Timed(self.0.open(path)?)))
    }

    fn lock_file(&self, _device: &str) -> Option<PathBuf> {
        None
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

impl DeviceFile for Timed<Arc<dyn DeviceFile>> {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: The caller meets the same conditions.
        simulating(|| unsafe { self.0.ioctl(request, argument) })
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        self.0.mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.0.descriptor()
    }

    fn pause(&self, duration: Duration) {
        simulating(|| self.0.pause(duration));
    }
}

fn wake_ups() -> Result<u64> {
    let tasks = procfs::process::Process::myself()?.tasks()?.flatten();
    let worker = tasks
        .filter_map(|task| task.status().ok())
        .find(|status| status.name == "gpu0")
        .context("no worker")?;
    Ok(
        worker.voluntary_ctxt_switches.unwrap_or(0)
            + worker.nonvoluntary_ctxt_switches.unwrap_or(0),
    )
}

fn measure(name: &str) -> Result<bool> {
    let machine = Machine::new(&[name])?;
    let system: Arc<dyn System> = Arc::new(Timed(machine.clone()));
    let direct = Direct::new(&system, &Config::default(), |_| ());
    let pmu = *direct.pmus().first().context("no GPU")?;
    let (topology, mut events, mut values) = (pmu.device.topology, Vec::new(), 0);
    for block in Block::ALL {
        let slots = block.spec(topology.arch()).map_or(0, |spec| spec.slots);
        let raw = Encoding::default().with(format::BLOCK, block as u64);
        events.extend(
            (0..slots.into()).map(|slot: u64| raw.with(format::SELECT, FIRST_SELECT + slot)),
        );
        values += usize::from(slots) * topology.instances(block);
    }
    let group = direct.open(pmu.name, &events, false)?;
    group.enable()?;
    direct.flush(pmu.name)?;

    let sample = || {
        (
            cpu_ns(ClockId::CLOCK_PROCESS_CPUTIME_ID),
            SIMULATOR_NS.load(Relaxed),
            machine.states()[0].jobs,
        )
    };
    let (before, started) = (sample(), Instant::now());
    std::thread::sleep(WINDOW);
    let (after, seconds) = (sample(), started.elapsed().as_secs_f64());
    let (own_ns, polls) = (
        (after.0 - before.0).saturating_sub(after.1 - before.1) as f64,
        (after.2 - before.2) as f64,
    );
    let percent = own_ns / seconds / 1e7;

    drop(group);
    std::thread::sleep(Duration::from_millis(200));
    let awake = wake_ups()?;
    std::thread::sleep(Duration::from_secs(2));
    let idle = wake_ups()? - awake;
    println!(
        "  {name}: {} slots, {values} values, {:.0} polls/s, {:.0} us a poll, {percent:.2}% of a core (target {TARGET_PERCENT}); {idle} wake-ups in 2 s idle",
        events.len(),
        polls / seconds,
        own_ns / polls / 1e3,
    );
    Ok(percent < TARGET_PERCENT && idle == 0 && polls / seconds > 95.0)
}

/// What waking costs on this machine, which is much more in a virtual one.
fn sleeping_percent() -> f64 {
    let (before, started) = (cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID), Instant::now());
    (0..200).for_each(|_| std::thread::sleep(Duration::from_millis(10)));
    (cpu_ns(ClockId::CLOCK_THREAD_CPUTIME_ID) - before) as f64
        / started.elapsed().as_secs_f64()
        / 1e7
}

fn main() -> Result<()> {
    println!("the agent's own CPU time on simulated GPUs, over {WINDOW:?}");
    println!(
        "  a thread that only sleeps as often takes {:.2}% of a core here",
        sleeping_percent()
    );
    let met = ["gfx1201", "gfx1100", "gfx90a", "gfx942"]
        .map(measure)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    ensure!(!met.contains(&false), "a target was missed");
    Ok(())
}
