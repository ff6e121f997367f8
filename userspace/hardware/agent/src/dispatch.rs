//! The jobs that count a single dispatch, on the queue of the program that launches it.
//!
//! As in AMD's profiler, one job clears and starts the counters, and another reads and stops them.
//! No baseline is read, since the time that takes would be counted. Whoever runs the jobs must hold
//! the GPU's [`Claim`](crate::Claim), and must let only one pair run at a time.

use pmu_core::cause::Cause;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::topology::Topology;

use crate::fault::Fault;
use crate::pm4::packet::nop;
use crate::pm4::{Job, PollResults, Program, RESULTS_BYTES};
use crate::queue::pm4_packet;
use crate::snapshot::{self, Layout, Overflow, Snapshot};

/// A dword of PM4 that does nothing. A job that is replaced by these is harmless.
pub const NOP: u32 = nop::PADDING;
/// The alignment of the results, which also suits a job.
pub const ALIGNMENT_BYTES: u64 = 256;
/// No address of a GPU is as high as this.
const ADDRESS_LIMIT: u64 = 1 << 57;

/// Returns the AQL packet that runs a job from `address`, once all earlier packets have completed.
/// It has no completion signal.
pub fn packet_for(job: &Job, address: u64) -> [u32; 16] {
    pm4_packet(address, job.dwords().len() as u32, 0)
}

/// What one counter counted for a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DispatchCount {
    /// The counter.
    pub counter: Counter,
    /// The sum over its instances, or the reason why that is not known.
    pub sum: Result<u64, Cause>,
}

/// The two jobs that go around a dispatch.
pub struct Bracket {
    before: Job,
    after: Job,
    program: Program,
    layout: Layout,
    /// The selects as they were first read back. They change only if someone else programs them.
    selects: Option<Vec<u32>>,
    overflow: Overflow,
}

impl Bracket {
    /// Builds and checks the jobs for `counters`. Their results go to `address`, which must have
    /// [`RESULTS_BYTES`] of room.
    pub fn new(topology: &Topology, counters: &[Counter], address: u64) -> Result<Self, Fault> {
        if address % ALIGNMENT_BYTES != 0 || address >= ADDRESS_LIMIT {
            return Err(Fault::failed("the address of the results is not valid"));
        }
        let end = address + RESULTS_BYTES as u64;
        let arch = topology.arch();
        let does_not_fit = || Fault::failed("the counters do not fit the hardware");
        let mut plan = CounterSet::new(arch);
        for &counter in counters {
            if !plan.insert(counter) {
                return Err(does_not_fit());
            }
        }
        let program = Program::new(topology, &snapshot::counters_for(&plan), address);
        let program = program.ok_or_else(does_not_fit)?;

        let poll_and_stop = [program.poll(), program.stop()].concat();
        Ok(Self {
            before: Job::checked(arch, address..end, program.start_for_own_queue())?,
            after: Job::checked(arch, address..end, poll_and_stop)?,
            layout: Layout::of(&program, arch),
            program,
            selects: None,
            overflow: Overflow::Unknown,
        })
    }

    /// Returns the job that clears and starts the counters.
    pub fn before(&self) -> &Job {
        &self.before
    }

    /// Returns the job that reads and stops them.
    pub fn after(&self) -> &Job {
        &self.after
    }

    /// Returns the size of the results. They must be cleared before each dispatch.
    pub fn results_dwords(&self) -> usize {
        self.program.results_dwords()
    }

    /// Decodes the results of a dispatch that took `duration_ns`. The counts include a few counters
    /// that were not asked for. This fails if the counters were stopped or reprogrammed.
    pub fn counts(
        &mut self,
        results: &[u32],
        duration_ns: u64,
    ) -> Result<Vec<DispatchCount>, Fault> {
        let results = self.program.parse_results(results);
        let cleared = PollResults {
            latch_ticks: 0,
            selects: self.selects.as_ref().unwrap_or(&results.selects).clone(),
            values: vec![0; results.values.len()],
        };
        let selects = cleared.selects.clone();
        let start = Snapshot::new(cleared, 0);
        let end = Snapshot::new(results, duration_ns);
        let interval = end.since(&start, &self.layout, &mut self.overflow)?;
        self.selects = Some(selects);

        let sum = |counts: &[u64]| counts.iter().copied().fold(0, u64::saturating_add);
        let counts = interval.counters().map(|counter| DispatchCount {
            counter: counter.counter,
            sum: counter.deltas.map(sum),
        });
        Ok(counts.collect())
    }
}
