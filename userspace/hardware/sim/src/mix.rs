//! The instruction mix of each kind of workload. The figures are invented.

use crate::workload::Kind;

/// Rates are given for this many cycles, which the simulator calls a quantum.
pub(crate) const QUANTUM_CYCLES: u64 = 1024;

const SALU_PER_BRANCH: u64 = 4;
const INSTRUCTIONS_PER_FETCH: u64 = 8;
// How long the vector memory path is busy for each instruction, and for each miss in L2.
const BUSY_CYCLES_PER_VMEM: u64 = 4;
const BUSY_CYCLES_PER_L2_MISS: u64 = 32;

/// What one busy CU does in a quantum. Fields count instructions unless they say otherwise.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mix {
    /// The most waves that the CU holds at once.
    pub(crate) occupancy: u64,
    pub(crate) valu: u64,
    /// The part of `valu` that runs on the matrix units, on chips that have them.
    pub(crate) matrix: u64,
    pub(crate) salu: u64,
    pub(crate) smem: u64,
    pub(crate) loads: u64,
    pub(crate) stores: u64,
    pub(crate) lds: u64,
    /// The cycles that are lost to LDS bank conflicts.
    pub(crate) lds_conflicts: u64,
    /// The loads that miss the vector cache. Every store goes to L2.
    pub(crate) l2_reads: u64,
    /// The reads that miss L2.
    pub(crate) memory_reads: u64,
    /// The writes that leave L2.
    pub(crate) memory_writes: u64,
    /// The cycles of the quantum that each wave spends waiting.
    pub(crate) waiting_cycles: u64,
}

const BALANCED: Mix = Mix {
    occupancy: 16,
    valu: 480,
    matrix: 16,
    salu: 120,
    smem: 16,
    loads: 48,
    stores: 12,
    lds: 64,
    lds_conflicts: 8,
    l2_reads: 24,
    memory_reads: 6,
    memory_writes: 3,
    waiting_cycles: 512,
};

const COMPUTE_BOUND: Mix = Mix {
    occupancy: 24,
    valu: 928,
    matrix: 64,
    salu: 96,
    smem: 8,
    loads: 16,
    stores: 4,
    lds: 32,
    lds_conflicts: 0,
    l2_reads: 4,
    memory_reads: 1,
    memory_writes: 1,
    waiting_cycles: 160,
};

const MEMORY_BOUND: Mix = Mix {
    occupancy: 28,
    valu: 96,
    matrix: 0,
    salu: 48,
    smem: 8,
    loads: 24,
    stores: 8,
    lds: 0,
    lds_conflicts: 0,
    l2_reads: 22,
    memory_reads: 16,
    memory_writes: 6,
    waiting_cycles: 928,
};

const LDS_BOUND: Mix = Mix {
    occupancy: 8,
    valu: 192,
    matrix: 0,
    salu: 64,
    smem: 8,
    loads: 16,
    stores: 4,
    lds: 160,
    lds_conflicts: 560,
    l2_reads: 8,
    memory_reads: 2,
    memory_writes: 1,
    waiting_cycles: 768,
};

impl Mix {
    pub(crate) fn of(kind: Kind) -> &'static Mix {
        match kind {
            Kind::Balanced | Kind::Fingerprint => &BALANCED,
            Kind::Compute => &COMPUTE_BOUND,
            Kind::Memory => &MEMORY_BOUND,
            Kind::Lds => &LDS_BOUND,
        }
    }

    /// Returns the mix of one wave that has no instructions yet.
    pub(crate) fn empty() -> Mix {
        Mix {
            occupancy: BALANCED.occupancy,
            waiting_cycles: BALANCED.waiting_cycles,
            ..Mix::default()
        }
    }

    /// Returns the vector instructions that are not matrix instructions.
    pub(crate) fn plain_valu(&self) -> u64 {
        self.valu - self.matrix
    }

    pub(crate) fn vmem(&self) -> u64 {
        self.loads + self.stores
    }

    pub(crate) fn branches(&self) -> u64 {
        self.salu / SALU_PER_BRANCH
    }

    pub(crate) fn instructions(&self) -> u64 {
        self.valu + self.salu + self.smem + self.vmem() + self.lds + self.branches()
    }

    pub(crate) fn instruction_fetches(&self) -> u64 {
        self.instructions() / INSTRUCTIONS_PER_FETCH
    }

    pub(crate) fn l2_requests(&self) -> u64 {
        self.l2_reads + self.stores
    }

    pub(crate) fn l2_misses(&self) -> u64 {
        self.memory_reads + self.memory_writes
    }

    /// Returns the cycles of a quantum in which the vector memory path is busy.
    pub(crate) fn memory_busy_cycles(&self) -> u64 {
        let cycles =
            BUSY_CYCLES_PER_VMEM * self.vmem() + BUSY_CYCLES_PER_L2_MISS * self.l2_misses();
        cycles.min(QUANTUM_CYCLES)
    }
}
