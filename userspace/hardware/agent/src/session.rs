//! The time during which the agent holds a GPU: its lock, its power state and a queue.
//!
//! Starting the hardware clears every counter. So a change of plan is a single job in three parts,
//! and only what happens between its two latches is lost:
//!
//! ```text
//! poll the old program  →  start the new program  →  poll the new program
//! ```
//!
//! The first poll ends the old plan's last interval. The second is the baseline of the new plan, so
//! that every count is the difference between two polls.

use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::counter::CounterSet;
use pmu_core::topology::Topology;

use crate::bitfield::join_dwords;
use crate::claim::Claim;
use crate::clock::{CpuSpan, GpuClock, GpuSpan, NS_PER_MS};
use crate::config::Settings;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::pm4::{self, Job, PollResults, Program, RESULTS_BYTES};
use crate::queue::{self, Queue};
use crate::snapshot::{self, Interval, Layout, Overflow, Snapshot};

/// This many jobs read the GPU's clock before a session's first start.
const CALIBRATION_JOBS: usize = 3;

/// Checks jobs, runs them on a queue, and reads their results.
struct JobRunner {
    queue: Box<dyn Queue>,
    topology: Topology,
    clock: GpuClock,
    timeout_ms: u32,
}

/// The two polls of a job that replaces one program by another.
struct Changeover {
    last_of_old: Snapshot,
    first_of_new: Snapshot,
}

impl JobRunner {
    fn check(&self, dwords: Vec<u32>) -> Result<Job, Fault> {
        let results = self.queue.results_range();
        Ok(Job::checked(self.topology.arch(), results, dwords)?)
    }

    /// Runs a job to its end. Returns the time from its submission until it was seen to be done.
    fn run(&mut self, job: &Job) -> Result<CpuSpan, Fault> {
        let start_ns = now_ns();
        self.queue.submit(job)?;
        let deadline_ns = start_ns + u64::from(self.timeout_ms) * NS_PER_MS;
        let has_finished = self.queue.wait(deadline_ns)?;
        if !has_finished {
            let detail = format!("a job did not finish within {} ms", self.timeout_ms);
            return Err(Fault::new(Cause::TimedOut, detail));
        }
        Ok(CpuSpan {
            start_ns,
            end_ns: now_ns(),
        })
    }

    fn calibrate_clock(&mut self) -> Result<(), Fault> {
        let address = self.queue.results_range().start;
        let job = self.check(pm4::read_clock(&self.topology, address))?;
        for _ in 0..CALIBRATION_JOBS {
            let window = self.run(&job)?;
            if let [low, high] = self.queue.read_results(address, 2)?[..] {
                self.clock
                    .calibrate(join_dwords(low, high), window.start_ns);
            }
        }
        Ok(())
    }

    fn read_results(&self, program: &Program) -> Result<PollResults, Fault> {
        let address = program.results_address();
        let dwords = self.queue.read_results(address, program.results_dwords())?;
        Ok(program.parse_results(&dwords))
    }

    /// Runs a job that polls `program` once.
    fn run_poll(&mut self, job: &Job, program: &Program) -> Result<Snapshot, Fault> {
        let window = self.run(job)?;
        let results = self.read_results(program)?;
        let timestamps = GpuSpan {
            first_ticks: results.latch_ticks,
            last_ticks: results.latch_ticks,
        };
        let latch = self.clock.convert(timestamps, window);
        Ok(Snapshot::new(results, latch.end_ns))
    }

    /// Runs a job that polls first `old` and then `new`.
    fn run_changeover(
        &mut self,
        job: &Job,
        old: &Program,
        new: &Program,
    ) -> Result<Changeover, Fault> {
        let window = self.run(job)?;
        let old_results = self.read_results(old)?;
        let new_results = self.read_results(new)?;
        let timestamps = GpuSpan {
            first_ticks: old_results.latch_ticks,
            last_ticks: new_results.latch_ticks,
        };
        let gap = self.clock.convert(timestamps, window);
        Ok(Changeover {
            last_of_old: Snapshot::new(old_results, gap.start_ns),
            first_of_new: Snapshot::new(new_results, gap.end_ns),
        })
    }
}

/// A program that is on the hardware.
struct RunningProgram {
    program: Program,
    poll_job: Job,
    last_snapshot: Snapshot,
    layout: Layout,
}

/// The outcome of starting a plan.
pub(crate) struct Started {
    /// The last interval of the previous plan, if there was a plan and its counters were intact.
    pub(crate) last_interval: Option<Interval>,
    /// When the new plan's first interval begins.
    pub(crate) start_ns: u64,
}

/// A GPU that the agent holds. The fields are dropped in order, so the lock is released last.
pub(crate) struct Session {
    runner: JobRunner,
    running: Option<RunningProgram>,
    /// The packets that undo what this session's programs have set. There are none before the first
    /// start.
    stop_packets: Vec<u32>,
    overflow: Overflow,
    claim: Claim,
}

impl Session {
    /// Takes the GPU, but runs nothing on it yet. `overflow` is what earlier sessions have learnt.
    pub(crate) fn open(gpu: &Gpu, settings: &Settings, overflow: Overflow) -> Result<Self, Fault> {
        let claim = Claim::take(gpu, settings)?;
        let runner = JobRunner {
            queue: queue::open(gpu, settings)?,
            topology: gpu.device().topology,
            clock: GpuClock::new(gpu.info().timestamp_khz),
            timeout_ms: settings.config.timeout_ms,
        };
        Ok(Self {
            runner,
            running: None,
            stop_packets: Vec::new(),
            overflow,
            claim,
        })
    }

    /// Returns what the GPU's 32-bit counters have been seen to do so far.
    pub(crate) fn overflow(&self) -> Overflow {
        self.overflow
    }

    pub(crate) fn claim(&self) -> &Claim {
        &self.claim
    }

    /// Whether the session has ended only because some other GPU was reset.
    pub(crate) fn is_bystander(&self) -> bool {
        self.runner.queue.is_bystander()
    }

    /// Runs a job that does nothing.
    pub(crate) fn run_empty_job(&mut self) -> Result<(), Fault> {
        let job = self.runner.check(Vec::new())?;
        self.runner.run(&job)?;
        Ok(())
    }

    /// Starts counting `plan`, in place of the plan that is running.
    pub(crate) fn start(&mut self, plan: &CounterSet) -> Result<Started, Fault> {
        let is_first_start = self.stop_packets.is_empty();
        if is_first_start {
            self.runner.calibrate_clock()?;
        }
        let old = self.running.take();
        let program = self.build_program(plan, old.as_ref())?;

        // The stop must undo whatever any program of this session has set, and the longest does.
        let stop_packets = program.stop();
        if stop_packets.len() >= self.stop_packets.len() {
            self.stop_packets = stop_packets;
        }

        let poll_packets = program.poll();
        let mut packets = match &old {
            Some(old) => old.program.poll(),
            None => Vec::new(),
        };
        packets.extend(program.start());
        packets.extend(&poll_packets);
        let job = self.runner.check(packets)?;

        let mut last_interval = None;
        let baseline = match old {
            Some(old) => {
                let polls = self.runner.run_changeover(&job, &old.program, &program)?;
                // If the old counters were tampered with, only their last interval is lost. The new
                // counters are sound.
                last_interval = polls
                    .last_of_old
                    .since(&old.last_snapshot, &old.layout, &mut self.overflow)
                    .ok();
                polls.first_of_new
            }
            None => self.runner.run_poll(&job, &program)?,
        };

        self.claim.check_power()?;

        let start_ns = baseline.latched_ns;
        self.running = Some(RunningProgram {
            layout: Layout::of(&program, self.runner.topology.arch()),
            program,
            poll_job: self.runner.check(poll_packets)?,
            last_snapshot: baseline,
        });
        Ok(Started {
            last_interval,
            start_ns,
        })
    }

    /// Builds the program for `plan`, with its results in the area that `old` does not use.
    fn build_program(
        &self,
        plan: &CounterSet,
        old: Option<&RunningProgram>,
    ) -> Result<Program, Fault> {
        let first_area = self.runner.queue.results_range().start;
        let address = if old.is_some_and(|old| old.program.results_address() == first_area) {
            first_area + RESULTS_BYTES as u64
        } else {
            first_area
        };
        let counters = snapshot::counters_for(plan);
        Program::new(&self.runner.topology, &counters, address)
            .ok_or_else(|| Fault::failed("the plan does not fit the hardware"))
    }

    /// Returns what has been counted since the last poll, or since the start.
    pub(crate) fn poll(&mut self) -> Result<Interval, Fault> {
        let Some(running) = &mut self.running else {
            return Err(Fault::failed("nothing is being counted"));
        };
        let snapshot = self.runner.run_poll(&running.poll_job, &running.program)?;
        let interval =
            snapshot.since(&running.last_snapshot, &running.layout, &mut self.overflow)?;
        running.last_snapshot = snapshot;
        self.claim.check_power()?;
        Ok(interval)
    }

    /// Whether the counters should be started again before one of the `plan`'s saturates.
    pub(crate) fn needs_restart(&self, plan: &CounterSet) -> bool {
        let Some(running) = &self.running else {
            return false;
        };
        running
            .last_snapshot
            .needs_restart(plan, &running.layout, self.overflow)
    }

    /// Stops the counters, if they were ever started.
    pub(crate) fn stop(&mut self) -> Result<(), Fault> {
        self.running = None;
        let stop_packets = std::mem::take(&mut self.stop_packets);
        if stop_packets.is_empty() {
            return Ok(());
        }
        let job = self.runner.check(stop_packets)?;
        self.runner.run(&job)?;
        Ok(())
    }

    /// Whether the job that timed out has finished since. Until it has, nothing may be submitted.
    pub(crate) fn late_job_has_finished(&mut self) -> Result<bool, Fault> {
        // The job's time has been reported as lost, so its counts are not wanted.
        self.running = None;
        // A deadline in the past makes the queue look once, without waiting.
        self.runner.queue.wait(0)
    }
}
