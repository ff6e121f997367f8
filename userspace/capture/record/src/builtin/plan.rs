//! What the tracer counts for each dispatch, and the jobs that it gets for that.

use std::ops::RangeInclusive;

use gpmu_agent::Fault;
use gpmu_agent::dispatch::{self, ALIGNMENT_BYTES, Bracket};
use gpmu_agent::pm4::{Job, RESULTS_BYTES};
use gpmu_code::name;
use gpmu_wire::{CountedGpu, QueuePlan};
use pmu_core::counter::Counter;
use pmu_core::topology::Topology;
use regex::Regex;

use crate::counting::DispatchGroups;
use crate::error::Error;

const DWORD_BYTES: usize = size_of::<u32>();

/// What is counted, on which GPUs and for which dispatches.
#[derive(Default)]
pub struct Plan {
    /// The GPUs that are counted on.
    pub gpus: Vec<GpuPlan>,
    /// With `None`, every kernel is counted.
    pub kernel: Option<Regex>,
    /// The calls of each kernel that are counted, from 1. With none, all are.
    pub calls: Vec<RangeInclusive<u32>>,
}

impl Plan {
    pub(super) fn gpu(&self, id: u32) -> Option<&GpuPlan> {
        self.gpus.iter().find(|gpu| gpu.id == id)
    }

    /// Returns the calls to count of the kernel with this symbol.
    pub(super) fn calls_of(&self, symbol: &str) -> Vec<RangeInclusive<u32>> {
        let is_chosen = |regex: &Regex| regex.is_match(&name::demangle(symbol));
        if !self.kernel.as_ref().is_none_or(is_chosen) {
            Vec::new()
        } else if self.calls.is_empty() {
            vec![1..=u32::MAX]
        } else {
            self.calls.clone()
        }
    }
}

/// What is counted on one GPU.
pub struct GpuPlan {
    /// KFD's id of the GPU.
    id: u32,
    topology: Topology,
    pub(super) counters: DispatchGroups,
    buffer_dwords: usize,
    turn_file: gpmu_scratch::File,
}

/// The jobs for one queue.
pub(super) struct QueueJobs {
    /// The jobs as the tracer gets them.
    pub(super) plan: QueuePlan,
    /// The bracket of each group, which decodes its results.
    pub(super) brackets: Vec<Bracket>,
    buffer_dwords: usize,
}

impl GpuPlan {
    /// Makes the plan for the GPU with this id of KFD's.
    pub fn new(id: u32, topology: Topology, counters: DispatchGroups) -> Result<Self, Error> {
        let mut plan = Self {
            id,
            topology,
            counters,
            buffer_dwords: 0,
            turn_file: gpmu_scratch::file()?,
        };
        // The jobs have the same size at any address.
        plan.buffer_dwords = plan.jobs_at(0)?.buffer_dwords;
        Ok(plan)
    }

    pub(super) fn describe(&self) -> CountedGpu {
        CountedGpu {
            buffer_dwords: self.buffer_dwords,
            turn_file: self.turn_file.path().into(),
        }
    }

    /// Lays the jobs out in a buffer at `address`, behind the room for their results.
    pub(super) fn jobs_at(&self, address: u64) -> Result<QueueJobs, Fault> {
        let mut end_bytes = RESULTS_BYTES;
        let mut place = |job: &Job| {
            let start_bytes = end_bytes;
            end_bytes += size_of_val(job.dwords()).next_multiple_of(ALIGNMENT_BYTES as usize);
            gpmu_wire::Job {
                offset: start_bytes / DWORD_BYTES,
                dwords: job.dwords().to_vec(),
                packet: dispatch::packet_for(job, address + start_bytes as u64),
            }
        };

        let mut brackets = Vec::new();
        let mut groups = Vec::new();
        for group in &self.counters.groups {
            let counters: Vec<Counter> = group.iter().copied().collect();
            let bracket = Bracket::new(&self.topology, &counters, address)?;
            groups.push(gpmu_wire::Bracket {
                before: place(bracket.before()),
                after: place(bracket.after()),
                results_dwords: bracket.results_dwords(),
            });
            brackets.push(bracket);
        }
        Ok(QueueJobs {
            plan: QueuePlan {
                groups,
                nop: dispatch::NOP,
            },
            brackets,
            buffer_dwords: end_bytes / DWORD_BYTES,
        })
    }
}
