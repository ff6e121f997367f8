//! The time during which the agent holds a GPU: its lock, its power state and a queue.

use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::counter::CounterSet;
use pmu_core::topology::Topology;

use crate::clock::Clock;
use crate::config::Config;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::lock::Lock;
use crate::pm4::{Job, Program, RESULTS_BYTES};
use crate::power::Power;
use crate::queue::{self, Queue};
use crate::snapshot::{self, Interval, Overflow, Snapshot};

/// A program that is on the hardware.
struct Running {
    program: Program,
    poll: Job,
    last: Snapshot,
    fill_cycles: Vec<Option<u64>>,
}

/// Submits jobs and waits for them.
struct Runner {
    queue: Box<dyn Queue>,
    topology: Topology,
    clock: Clock,
    timeout_ns: u64,
}

impl Runner {
    fn job(&self, dwords: Vec<u32>) -> Result<Job, Fault> {
        Job::new(
            self.topology.arch(),
            self.queue.memory().results_range(),
            dwords,
        )
        .map_err(|why| {
            Fault::new(
                Cause::Halted,
                format!("a job failed its safety check, which is a bug: {why}"),
            )
        })
    }

    /// Runs a job that polls each of `programs` in turn, and returns their snapshots.
    fn run(&mut self, job: &Job, programs: &[&Program]) -> Result<Vec<Snapshot>, Fault> {
        let submitted = now_ns();
        self.queue.submit(job)?;
        if !self.queue.wait(submitted + self.timeout_ns)? {
            let detail = format!(
                "a job did not finish within {} ms",
                self.timeout_ns / 1_000_000
            );
            return Err(Fault::new(Cause::TimedOut, detail));
        }
        let finished = now_ns();
        let mut snapshots = Vec::new();
        for program in programs {
            let results = self
                .queue
                .memory()
                .results(program.address(), program.results_dwords())?;
            let (ticks, selects) = program.header(&results);
            snapshots.push(Snapshot {
                at_ns: ticks,
                selects: selects.to_vec(),
                values: program.values(&results),
            });
        }
        // So far the times are the GPU's ticks.
        match &mut snapshots[..] {
            [only] => {
                only.at_ns = self
                    .clock
                    .place(only.at_ns, only.at_ns, submitted..=finished)
                    .1
            }
            [old, new] => {
                (old.at_ns, new.at_ns) =
                    self.clock.place(old.at_ns, new.at_ns, submitted..=finished)
            }
            _ => {}
        }
        Ok(snapshots)
    }
}

/// The fields are dropped in order, so the lock goes last.
pub(crate) struct Session {
    runner: Runner,
    running: Option<Running>,
    /// The packets that end it.
    stop: Vec<u32>,
    pub(crate) overflow: Overflow,
    power: Option<Power>,
    _lock: Option<Lock>,
}

impl Session {
    /// Takes the GPU. Nothing runs on it yet.
    pub(crate) fn open(gpu: &Gpu, config: &Config, overflow: Overflow) -> Result<Self, Fault> {
        let topology = gpu.device().topology;
        let lock_file = gpu
            .node()
            .render_node()
            .and_then(|node| gpu.system.lock_file(&node));
        let lock = lock_file.map(|path| Lock::take(&path)).transpose()?;
        // On CDNA the start sequence ungates the counter clock, and the GPU keeps its speed.
        let power = (!topology.arch().is_cdna())
            .then(|| Power::new(gpu.open_render()?, config.stable_power))
            .transpose()?;
        let (clock, timeout_ns) = (
            Clock::new(gpu.info.timestamp_khz),
            u64::from(config.timeout_ms) * 1_000_000,
        );
        let runner = Runner {
            queue: queue::open(gpu)?,
            topology,
            clock,
            timeout_ns,
        };
        Ok(Self {
            runner,
            running: None,
            stop: Vec::new(),
            overflow,
            power,
            _lock: lock,
        })
    }

    /// Whether this session changed the GPU's power level.
    pub(crate) fn took_power(&self) -> bool {
        self.power.as_ref().is_some_and(|power| power.taken)
    }

    /// Whether counters may read zero for want of the stable power state.
    pub(crate) fn unstable_power(&mut self) -> bool {
        self.power.as_mut().is_some_and(|power| !power.is_stable())
    }

    /// Runs a job that does nothing.
    pub(crate) fn ping(&mut self) -> Result<(), Fault> {
        let job = self.runner.job(Vec::new())?;
        self.runner.run(&job, &[]).map(drop)
    }

    /// Starts counting `plan`. Returns the last interval of the plan before, and when this one began.
    ///
    /// A start clears every counter, so the same job samples the old ones first. It then samples
    /// the new ones, so that all counts are differences between two samples.
    pub(crate) fn start(&mut self, plan: &CounterSet) -> Result<(Option<Interval>, u64), Fault> {
        let old = self.running.take();
        let first_area = self.runner.queue.memory().results_range().start;
        let in_first = old
            .as_ref()
            .is_some_and(|old| old.program.address() == first_area);
        let address = first_area + if in_first { RESULTS_BYTES as u64 } else { 0 };
        let program = Program::new(
            &self.runner.topology,
            &snapshot::with_sentinel(plan),
            address,
        );
        let program = program
            .ok_or_else(|| Fault::new(Cause::Failed, "the plan does not fit the hardware"))?;

        // The stop must undo whatever any program of this session has set, and the longest does.
        self.stop = std::cmp::max_by_key(std::mem::take(&mut self.stop), program.stop(), Vec::len);
        let (before, poll) = (
            old.as_ref()
                .map(|old| old.program.poll())
                .unwrap_or_default(),
            program.poll(),
        );
        let job = self
            .runner
            .job([&before[..], &program.start(), &poll].concat())?;
        let programs: Vec<&Program> = old
            .iter()
            .map(|old| &old.program)
            .chain([&program])
            .collect();
        let mut snapshots = self.runner.run(&job, &programs)?;
        let last = snapshots
            .pop()
            .ok_or_else(|| Fault::new(Cause::Failed, "a job gave no results"))?;
        let arch = self.runner.topology.arch();
        // If the old counters were tampered with, their last interval is lost; the new ones are sound.
        let interval = old.zip(snapshots.pop()).and_then(|(old, end)| {
            end.since(&old.last, &old.fill_cycles, &mut self.overflow)
                .ok()
        });
        let started_ns = last.at_ns;
        self.running = Some(Running {
            poll: self.runner.job(poll)?,
            program,
            fill_cycles: last.fill_cycles(arch),
            last,
        });
        Ok((interval, started_ns))
    }

    /// What has been counted since the last poll or the start.
    pub(crate) fn poll(&mut self) -> Result<Interval, Fault> {
        let idle = || Fault::new(Cause::Failed, "nothing is being counted");
        let running = self.running.as_mut().ok_or_else(idle)?;
        let snapshot = self
            .runner
            .run(&running.poll, &[&running.program])?
            .pop()
            .ok_or_else(idle)?;
        let interval = snapshot.since(&running.last, &running.fill_cycles, &mut self.overflow)?;
        running.last = snapshot;
        Ok(interval)
    }

    /// Whether the counters should be started again before one saturates.
    pub(crate) fn needs_restart(&self) -> bool {
        self.running.as_ref().is_some_and(|running| {
            running
                .last
                .needs_restart(&running.fill_cycles, self.overflow)
        })
    }

    /// Stops the counters.
    pub(crate) fn stop(&mut self) -> Result<(), Fault> {
        self.running = None;
        if self.stop.is_empty() {
            return Ok(());
        }
        let job = self.runner.job(std::mem::take(&mut self.stop))?;
        self.runner.run(&job, &[]).map(drop)
    }

    /// After a time-out: whether the job has finished since. Until then nothing more may be submitted.
    pub(crate) fn has_caught_up(&mut self) -> Result<bool, Fault> {
        // Its time has been given up, so its counts are not wanted.
        self.running = None;
        self.runner.queue.wait(0)
    }
}
