//! The hardware test, which finds out whether counting works on a GPU.
//!
//! Each step is riskier than the one before, and is announced before it is taken. If the machine
//! hangs, the last announcement therefore names what hung it. A step measures some [`Evidence`],
//! from which its verdict follows.

mod checks;
mod evidence;
mod measure;
mod report;

use std::time::Duration;

use pmu_core::block::Block;
use pmu_core::cause::Cause;

pub use self::checks::WAVES;
pub use self::evidence::{Counts, Evidence, Verdict};
use self::measure::{Bench, Launch};
pub use self::report::{GpuReport, Outcome, Report, ReportError, Step};
use crate::config::{Config, Settings};
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::power::PowerAction;
use crate::queue::{self, KernelQueue};
use crate::session::Session;
use crate::snapshot::Overflow;

/// The kernel is timed without counting for as long as the soak lasts, but for no longer than this.
const MAX_TIMING: Duration = Duration::from_secs(2);

/// Is told of each step of the test.
pub trait Observer {
    /// A step is about to be taken. If the step hangs the machine, this is the last call.
    fn begin(&mut self, step: &str);

    /// The step has measured this. A step that cannot measure goes straight to its end.
    fn record(&mut self, _evidence: &Evidence) {}

    /// The step has ended, with what it found or with what went wrong.
    fn end(&mut self, outcome: Result<&str, &str>);
}

/// Launches [`WAVES`] waves of the test kernel. It does so as any compute program would, through a
/// KFD queue that is not being profiled.
pub fn launch_waves(gpu: &Gpu) -> Result<(), Fault> {
    let mut queue = queue::open_for_kernels(gpu, &Settings::default())?;
    queue.run_kernel(WAVES.into())?;
    Ok(())
}

/// Tests a GPU as [`test()`] does, but for the soak and the timing. `launch` must have another
/// process call [`launch_waves`] on that GPU.
pub fn run(
    gpu: &Gpu,
    config: &Config,
    observer: &mut dyn Observer,
    launch: &(dyn Fn() -> Result<(), Fault> + Sync),
) -> Result<(), Fault> {
    let mut steps = Steps::new(gpu, observer);
    let mut bench = steps.prepare(&config.clone().into())?;
    steps.check_blocks(&mut bench, &mut || launch())?;
    steps.stop(bench)?;
    steps.outcome()
}

/// Tests a GPU, with a soak under load that lasts for `soak`.
///
/// A wrong count does not end the test, but trouble on the GPU does, at once. The fault is then
/// that trouble, and otherwise the first step that failed.
pub fn test(
    gpu: &Gpu,
    settings: &Settings,
    soak: Duration,
    observer: &mut dyn Observer,
) -> Result<(), Fault> {
    let mut steps = Steps::new(gpu, observer);
    let mut bench = steps.prepare(settings)?;
    let Some(mut queue) = steps.start_workload(settings)? else {
        steps.stop(bench)?;
        return steps.outcome();
    };
    steps.check_blocks(&mut bench, &mut || queue.run_kernel(WAVES.into()).map(drop))?;

    let counted_runs = steps.try_step("soak under load", || bench.soak(&mut *queue, soak))?;
    steps.stop(bench)?;
    if let Some(counted_runs) = counted_runs {
        steps.try_step("time the kernel without counting", || {
            let runs = measure::run_kernels(gpu, &mut *queue, soak.min(MAX_TIMING))?;
            Ok(only(Evidence::Timing {
                counting_ns: counted_runs.median_ns,
                not_counting_ns: runs.median_ns,
            }))
        })?;
    }
    steps.outcome()
}

/// The result of a step: its evidence, and what later steps need of it.
type Found<T> = (Evidence, T);

fn only(evidence: Evidence) -> Found<()> {
    (evidence, ())
}

fn done(text: &str) -> Evidence {
    Evidence::Done { text: text.into() }
}

/// Takes the steps, and tells the observer of each.
struct Steps<'a> {
    gpu: &'a Gpu,
    observer: &'a mut dyn Observer,
    first_failure: Option<Fault>,
}

impl<'a> Steps<'a> {
    fn new(gpu: &'a Gpu, observer: &'a mut dyn Observer) -> Self {
        Self {
            gpu,
            observer,
            first_failure: None,
        }
    }

    fn outcome(self) -> Result<(), Fault> {
        self.first_failure.map_or(Ok(()), Err)
    }

    /// Takes a step that the test cannot go on without.
    fn step<T>(
        &mut self,
        name: &str,
        action: impl FnOnce() -> Result<Found<T>, Fault>,
    ) -> Result<T, Fault> {
        self.observer.begin(name);
        let judged = action().and_then(|(evidence, kept)| {
            self.observer.record(&evidence);
            let verdict = evidence.judge(self.gpu.device().topology.chip());
            Ok((verdict?, kept))
        });
        match judged {
            Ok((finding, kept)) => {
                self.observer.end(Ok(&finding));
                Ok(kept)
            }
            Err(fault) => {
                self.observer.end(Err(&fault.detail));
                Err(fault)
            }
        }
    }

    /// Takes a step whose failure ends the test only if the GPU may be in trouble.
    fn try_step<T>(
        &mut self,
        name: &str,
        action: impl FnOnce() -> Result<Found<T>, Fault>,
    ) -> Result<Option<T>, Fault> {
        match self.step(name, action) {
            Ok(kept) => Ok(Some(kept)),
            Err(fault) if fault.cause == Cause::Failed => {
                self.first_failure.get_or_insert(fault);
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Takes the steps that need no kernel.
    fn prepare(&mut self, settings: &Settings) -> Result<Bench<'a>, Fault> {
        let gpu = self.gpu;
        let session = self.step("take the lock, the power state and a queue", || {
            let session = Session::open(gpu, settings, Overflow::Unknown)?;
            let announcement = session
                .claim()
                .power_action()
                .and_then(PowerAction::announcement);
            let text = announcement.as_deref();
            Ok((
                done(text.unwrap_or("the power state needs no change")),
                session,
            ))
        })?;
        let mut bench = Bench { gpu, session };
        self.step("run an empty job", || {
            bench.session.run_empty_job()?;
            Ok(only(done("it finished")))
        })?;
        self.step("count the clock in block GRBM", || {
            bench.count_clock().map(only)
        })?;

        let checks = checks::for_arch(gpu.arch());
        for block in Block::ALL {
            if block == Block::Grbm {
                continue;
            }
            if let Some(check) = checks.iter().find(|check| check.counter.block == block) {
                let name = format!("read block {}", block.name());
                self.step(&name, || bench.read_block(check).map(only))?;
            }
        }
        Ok(bench)
    }

    fn start_workload(
        &mut self,
        settings: &Settings,
    ) -> Result<Option<Box<dyn KernelQueue>>, Fault> {
        let gpu = self.gpu;
        self.try_step("run the test kernel in another process", || {
            let mut queue = queue::open_for_kernels(gpu, settings)?;
            queue.run_kernel(WAVES.into())?;
            Ok((done("it finished"), queue))
        })
    }

    fn check_blocks(
        &mut self,
        bench: &mut Bench<'_>,
        launch: &mut Launch<'_>,
    ) -> Result<(), Fault> {
        for check in checks::for_arch(self.gpu.arch()) {
            let block = check.counter.block.name();
            let name = format!("count the kernel in block {block}");
            self.try_step(&name, || bench.count_kernel(&check, launch).map(only))?;
        }
        self.try_step("read every L2 channel", || {
            bench.read_l2_channels(launch).map(only)
        })?;
        Ok(())
    }

    /// Stops the counters, and ends the session.
    fn stop(&mut self, mut bench: Bench<'_>) -> Result<(), Fault> {
        self.step("stop the counters", || {
            bench.session.stop()?;
            Ok(only(done("stopped")))
        })
    }
}
