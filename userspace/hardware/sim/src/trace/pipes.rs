//! The pipes that the waves of the traced CU share, and how long each instruction takes in them.
//! All times are in cycles.

use std::ops::Range;

use gpmu_sqtt::isa::Class;

/// How many cycles a vector load takes, before any wait behind earlier loads.
pub const LOAD_CYCLES: Range<u64> = 420..620;
const LDS_LATENCY: u64 = 48;
/// The latency of scalar memory, and of anything else that a wave can wait for.
const SCALAR_LATENCY: u64 = 240;

// How long an instruction keeps its pipe from taking another.
const MATRIX_ISSUE_CYCLES: u64 = 16;
const LDS_ISSUE_CYCLES: u64 = 8;
const VMEM_ISSUE_CYCLES: u64 = 16;

pub(super) const SIMDS: usize = 4;

/// What the pipes have done since the counters were last sampled.
#[derive(Default)]
pub(super) struct PipeCounts {
    pub(super) matrix_busy_cycles: u16,
    pub(super) valu: u16,
    pub(super) lds: u16,
    pub(super) vmem: u16,
    pub(super) scalar: u16,
}

#[derive(Default)]
struct Pipe {
    /// When the pipe can take another instruction.
    free_cycle: u64,
    /// When the pipe's last memory operation completes.
    last_done_cycle: u64,
}

impl Pipe {
    /// Takes the pipe for some cycles, if it is free.
    fn occupy(&mut self, cycle: u64, busy_cycles: u64) -> Option<&mut Self> {
        if self.free_cycle > cycle {
            return None;
        }
        self.free_cycle = cycle + busy_cycles;
        Some(self)
    }

    /// Returns when an operation completes that cannot overtake the earlier ones in this pipe.
    fn complete_in_order(&mut self, earliest_cycle: u64) -> u64 {
        self.last_done_cycle = self.last_done_cycle.max(earliest_cycle);
        self.last_done_cycle
    }
}

/// The two ALUs of each SIMD, and the two memory pipes of the CU.
pub(super) struct Pipes {
    vector_alus: [Pipe; SIMDS],
    scalar_alus: [Pipe; SIMDS],
    lds: Pipe,
    vmem: Pipe,
    /// How long an ordinary instruction keeps an ALU.
    alu_cycles: u64,
    counts: PipeCounts,
    /// The vector memory instructions that have been issued since the start.
    pub(super) vmem_instructions: u64,
}

impl Pipes {
    pub(super) fn new(alu_cycles: u64) -> Self {
        Self {
            vector_alus: Default::default(),
            scalar_alus: Default::default(),
            lds: Pipe::default(),
            vmem: Pipe::default(),
            alu_cycles,
            counts: PipeCounts::default(),
            vmem_instructions: 0,
        }
    }

    /// Issues an instruction from a SIMD, unless its pipe is busy.
    ///
    /// Returns when the instruction is done, which matters only if a wave can wait for it.
    pub(super) fn try_issue(
        &mut self,
        class: Class,
        simd: usize,
        cycle: u64,
        random: &mut fastrand::Rng,
    ) -> Option<u64> {
        match class {
            Class::Lds => {
                let pipe = self.lds.occupy(cycle, LDS_ISSUE_CYCLES)?;
                self.counts.lds += 1;
                return Some(pipe.complete_in_order(cycle + LDS_LATENCY));
            }
            Class::Vmem => {
                let pipe = self.vmem.occupy(cycle, VMEM_ISSUE_CYCLES)?;
                self.counts.vmem += 1;
                self.vmem_instructions += 1;
                return Some(pipe.complete_in_order(cycle + random.u64(LOAD_CYCLES)));
            }
            Class::Matrix => {
                self.vector_alus[simd].occupy(cycle, MATRIX_ISSUE_CYCLES)?;
                self.counts.valu += 1;
                self.counts.matrix_busy_cycles += MATRIX_ISSUE_CYCLES as u16;
            }
            Class::Valu => {
                self.vector_alus[simd].occupy(cycle, self.alu_cycles)?;
                self.counts.valu += 1;
            }
            _ => {
                self.scalar_alus[simd].occupy(cycle, self.alu_cycles)?;
                self.counts.scalar += 1;
            }
        }
        Some(cycle + SCALAR_LATENCY)
    }

    /// Returns the counts, and starts them again from 0.
    pub(super) fn take_counts(&mut self) -> PipeCounts {
        std::mem::take(&mut self.counts)
    }
}
