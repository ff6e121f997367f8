//! What the tracer needs of ROCr, as a trait, so that it can be tested without.

use std::ops::Range;

use gpmu_wire::Times;

use crate::packet::{Packet, Signal};

/// An `hsa_agent_t`, which is a CPU or a GPU.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Agent(pub(crate) u64);

/// The address of an `hsa_queue_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QueueHandle(pub(crate) usize);

/// An agent that is a GPU.
#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub(crate) agent: Agent,
    /// KFD's id of the GPU.
    pub(crate) id: u32,
    pub(crate) chip: String,
}

/// ROCr. Every handle that is passed to it must have come from it, and must not have been
/// destroyed. The hooks see to that, as they tell the tracer before each is destroyed.
pub(crate) trait Runtime: Send {
    /// Creates a signal that raises no interrupt.
    fn create_signal(&self) -> Option<Signal>;

    fn destroy_signal(&self, signal: Signal);

    fn signal_value(&self, signal: Signal) -> i64;

    fn set_signal(&self, signal: Signal, value: i64);

    /// Returns the times of the dispatch that has completed a signal, in ticks of ROCr's clock.
    fn dispatch_ticks(&self, agent: Agent, signal: Signal) -> Option<Range<u64>>;

    /// Returns the times of the copy that has completed a signal, in ticks of ROCr's clock.
    fn copy_ticks(&self, signal: Signal) -> Option<Range<u64>>;

    fn ticks_per_second(&self) -> u64;

    /// Describes an agent, if it is a GPU.
    fn gpu(&self, agent: Agent) -> Option<Gpu>;

    /// Returns the indices of the packets that have been reserved in a queue, and not yet read.
    fn backlog(&self, queue: QueueHandle) -> Range<u64>;

    /// Returns a packet that makes ROCr tell the tracer which queue of the hardware is behind the
    /// one with this number, if ROCr has such packets.
    fn marker(&self, queue_number: u32) -> Option<Packet>;

    /// Allocates memory from which a GPU can run PM4, and which it does not cache.
    fn allocate(&self, gpu: Agent, dwords: usize) -> Option<Box<dyn Buffer>>;

    /// Converts ticks to nanoseconds. ROCr's clock is `CLOCK_BOOTTIME`.
    fn to_times(&self, ticks: &Range<u64>) -> Times {
        const NS_PER_SECOND: u128 = 1_000_000_000;
        let rate = u128::from(self.ticks_per_second());
        let to_ns = |ticks: u64| (u128::from(ticks) * NS_PER_SECOND / rate) as u64;
        Times {
            start_ns: to_ns(ticks.start),
            end_ns: to_ns(ticks.end),
        }
    }
}

/// Memory that has the same address on the CPU and on a GPU. It is freed when it is dropped.
pub(crate) trait Buffer: Send {
    fn address(&self) -> u64;

    /// Returns the memory. The GPU must not be using the part that is then read or written.
    fn dwords(&mut self) -> &mut [u32];
}
