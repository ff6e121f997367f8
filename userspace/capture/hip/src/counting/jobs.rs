//! A queue's buffer, from which the GPU runs the jobs, and to which it writes their results.
//!
//! Packets that point at a job are queued long before they run, and cannot be taken back. So each
//! job's place holds only NOPs, except while its queue has the turn. Whatever happens then, two
//! queues never program the counters at once, which could hang the GPU.

use gpmu_wire::{Bracket, Job, QueuePlan, Results};

use crate::packet::Packet;
use crate::runtime::Buffer;

pub(super) struct Jobs {
    buffer: Box<dyn Buffer>,
    plan: QueuePlan,
}

impl Jobs {
    pub(super) fn new(mut buffer: Box<dyn Buffer>, plan: QueuePlan) -> Self {
        buffer.dwords().fill(plan.nop);
        Self { buffer, plan }
    }

    pub(super) fn group_count(&self) -> usize {
        self.plan.groups.len()
    }

    /// Returns the packets that go before and after a dispatch.
    pub(super) fn packets(&self, group: usize) -> [Packet; 2] {
        jobs_of(&self.plan.groups[group]).map(|job| Packet(job.packet))
    }

    /// Puts a group's jobs in their places. The results are cleared, so that those of an earlier
    /// dispatch cannot pass for the next one's.
    pub(super) fn arm(&mut self, group: usize) {
        let bracket = &self.plan.groups[group];
        let memory = self.buffer.dwords();
        memory[..bracket.results_dwords].fill(0);
        for job in jobs_of(bracket) {
            memory[job.offset..][..job.dwords.len()].copy_from_slice(&job.dwords);
        }
    }

    /// Takes out a group's jobs, which have run, and returns their results.
    pub(super) fn disarm(&mut self, group: usize) -> Results {
        let bracket = &self.plan.groups[group];
        let memory = self.buffer.dwords();
        for job in jobs_of(bracket) {
            memory[job.offset..][..job.dwords.len()].fill(self.plan.nop);
        }
        Results {
            group,
            dwords: memory[..bracket.results_dwords].to_vec(),
        }
    }
}

fn jobs_of(bracket: &Bracket) -> [&Job; 2] {
    [&bracket.before, &bracket.after]
}
