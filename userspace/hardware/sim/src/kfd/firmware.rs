//! The firmware's side of an AQL queue: it watches the doorbell, runs the packets in the ring one
//! after another, and signals their completion.
//!
//! The firmware runs only when it is asked to. It then catches up, and gives each packet the times
//! that it would have had.

use std::ops::Range;

use gpmu_uapi::kfd::CreateQueue;
use gpmu_uapi::{PAGE, now_ns};

use super::aql::{self, Command};
use super::{blit, dispatch};
use crate::banks::Origin;
use crate::error::Violation;
use crate::gpu::{GpuInner, Hung, KERNEL_GAP_NS, is_due, overlapping_jobs};
use crate::memory::AddressSpace;

/// A doorbell holds the index of the last packet that is ready, so at first it holds -1.
pub(super) const NOT_RUNG: u64 = u64::MAX;
/// How soon the firmware looks again at a packet that cannot start yet.
const RETRY_NS: u64 = 100_000;

/// What the firmware has done, and has yet to do, on some queues.
#[derive(Default)]
pub(super) struct Progress {
    /// When it next has something to do, if it is working on a packet.
    pub(super) next_ns: Option<u64>,
    /// How many of the signals that it has completed raise an interrupt.
    pub(super) interrupts: u64,
    /// When the last kernel that it has launched ends.
    pub(super) kernels_end_ns: Option<u64>,
}

impl Progress {
    fn resume_at(&mut self, time_ns: u64) {
        self.next_ns = Some(self.next_ns.map_or(time_ns, |next_ns| next_ns.min(time_ns)));
    }
}

/// The packet that the firmware is working on.
#[derive(Clone)]
struct RunningPacket {
    time_ns: Range<u64>,
    signal_address: u64,
}

pub(super) struct Queue {
    /// What KFD was told of the queue when it was created.
    properties: CreateQueue,
    /// The queue's own `COMPUTE_PERFCOUNT_ENABLE`.
    is_enabled_for_counting: bool,
    /// How many packets have completed, which is also the index of the next one.
    read_index: u64,
    /// How many packets the doorbell has announced.
    ready_packets: u64,
    /// When the doorbell was last rung on an empty queue, or a barrier was last found closed.
    rung_ns: u64,
    /// When the last packet ended.
    idle_since_ns: u64,
    running: Option<RunningPacket>,
}

impl Queue {
    pub(super) fn new(properties: CreateQueue) -> Self {
        Self {
            properties,
            is_enabled_for_counting: false,
            read_index: 0,
            ready_packets: 0,
            rung_ns: 0,
            idle_since_ns: 0,
            running: None,
        }
    }

    /// Whether the queue holds on to the buffer that begins at `address`.
    pub(super) fn uses(&self, address: u64) -> bool {
        let used_addresses = [
            self.properties.ring,
            self.properties.write_pointer,
            self.properties.read_pointer,
            self.properties.eop,
            self.properties.save_area,
        ];
        used_addresses
            .into_iter()
            .any(|used| used - used % PAGE as u64 == address)
    }

    /// Does whatever is due, now that the queue's doorbell holds `doorbell`.
    pub(super) fn advance(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        doorbell: u64,
        progress: &mut Progress,
    ) -> Result<(), Violation> {
        // The packets that were known before come first, since new ones cannot start in the past.
        self.run_packets(gpu, space, progress)?;
        let ready_packets = doorbell.wrapping_add(1);
        if ready_packets <= self.ready_packets {
            return Ok(());
        }

        aql::check_descriptor(space, &self.properties)?;
        let write_index = space.read_u64(self.properties.write_pointer)?;
        aql::expect(
            write_index >= ready_packets,
            "the doorbell is ahead of the write index",
        )?;
        if self.read_index == self.ready_packets {
            self.rung_ns = now_ns();
        }
        gpu.submitted_jobs += ready_packets - self.ready_packets;
        self.ready_packets = ready_packets;
        self.run_packets(gpu, space, progress)
    }

    /// Completes and starts packets until one has to be waited for.
    fn run_packets(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        progress: &mut Progress,
    ) -> Result<(), Violation> {
        while self.read_index < self.ready_packets {
            if self.running.is_none() {
                self.running = self.start_packet(gpu, space, progress)?;
            }
            let Some(running) = self.running.clone() else {
                progress.resume_at(now_ns() + RETRY_NS);
                break;
            };
            if running.time_ns.end > now_ns() {
                progress.resume_at(running.time_ns.end);
                break;
            }
            self.complete_packet(space, &running, progress)?;
        }
        Ok(())
    }

    /// Returns the address of a packet in the ring.
    fn packet_address(&self, index: u64) -> u64 {
        let ring_bytes = u64::from(self.properties.ring_size.max(1));
        self.properties.ring + index.wrapping_mul(aql::PACKET_BYTES) % ring_bytes
    }

    /// Starts the next packet, unless it has to wait.
    fn start_packet(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        progress: &mut Progress,
    ) -> Result<Option<RunningPacket>, Violation> {
        let start_ns = gpu
            .job_start_ns(self.rung_ns)
            .max(self.idle_since_ns + KERNEL_GAP_NS);
        if !is_due(start_ns) {
            return Ok(None);
        }
        let packet = aql::read_packet(space, self.packet_address(self.read_index))?;
        gpu.banks.load_queue(self.is_enabled_for_counting);

        let time_ns = match packet.command {
            Command::Wait => {
                self.rung_ns = now_ns();
                return Ok(None);
            }
            Command::Pass => start_ns..start_ns,
            Command::RunPm4 { address, dwords } => {
                self.check_only_job(space)?;
                gpu.banks.cache_invalidations += u64::from(packet.has_acquire_fence);
                match gpu.run_job(space, address, dwords, start_ns) {
                    Ok(end_ns) => start_ns..end_ns,
                    // KFD does not tell a queue of a reset. The packet just never completes.
                    Err(Hung) => start_ns..u64::MAX,
                }
            }
            Command::Dispatch(dwords) => launch(gpu, space, &dwords, start_ns, progress)?,
        };
        self.is_enabled_for_counting = gpu.banks.is_queue_enabled();
        Ok(Some(RunningPacket {
            time_ns,
            signal_address: packet.signal_address,
        }))
    }

    /// Fails if another job of PM4 is waiting right behind the next packet. A client has one buffer
    /// for its results, so it must wait for each job.
    fn check_only_job(&self, space: &AddressSpace) -> Result<(), Violation> {
        let next_index = self.read_index + 1;
        if next_index < self.ready_packets {
            let next = aql::read_packet(space, self.packet_address(next_index))?;
            if let Command::RunPm4 { .. } = next.command {
                return Err(overlapping_jobs());
            }
        }
        Ok(())
    }

    /// Frees the packet's place in the ring, moves the read index on, and signals the client.
    fn complete_packet(
        &mut self,
        space: &AddressSpace,
        packet: &RunningPacket,
        progress: &mut Progress,
    ) -> Result<(), Violation> {
        self.running = None;
        self.idle_since_ns = packet.time_ns.end;
        let address = self.packet_address(self.read_index);
        space.write(address, &[aql::HSA_PACKET_TYPE_INVALID])?;
        self.read_index += 1;
        space.write_u64(self.properties.read_pointer, self.read_index)?;
        let raises_interrupt = aql::complete_signal(space, packet.signal_address, &packet.time_ns)?;
        progress.interrupts += u64::from(raises_interrupt);
        Ok(())
    }
}

/// Launches the kernel of a dispatch packet no sooner than `start_ns`, and returns when it runs.
fn launch(
    gpu: &mut GpuInner,
    space: &AddressSpace,
    packet: &[u32],
    start_ns: u64,
    progress: &mut Progress,
) -> Result<Range<u64>, Violation> {
    if let Some(copy) = blit::Copy::of_dispatch(space, packet) {
        copy.carry_out(space)?;
        return Ok(start_ns..start_ns + copy.duration_ns());
    }
    let work = dispatch::decode(space, packet, gpu.banks.model())?;
    gpu.banks.forget_workloads_before(start_ns.min(now_ns()));
    let end_ns = gpu
        .banks
        .launch_shaped(&work.workload, work.shape, start_ns, Origin::ProfilingQueue)
        .map_err(|error| Violation::Malformed(error.to_string()))?;
    progress.kernels_end_ns = progress.kernels_end_ns.max(Some(end_ns));
    Ok(end_ns - work.workload.duration_ns..end_ns)
}
