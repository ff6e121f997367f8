//! The firmware's side of an AQL queue: it watches the doorbell, runs the packets in the ring, and
//! signals their completion.

use gpmu_uapi::kfd::CreateQueue;
use gpmu_uapi::{Mapping, PAGE, now_ns};

use super::aql::{self, Command};
use crate::banks::Origin;
use crate::error::Violation;
use crate::gpu::{GpuInner, Hung, is_due, overlapping_jobs};
use crate::memory::AddressSpace;
use crate::workload::Workload;

/// A doorbell holds the index of the last packet that is ready, so at first it holds -1.
pub(super) const NOT_RUNG: u64 = u64::MAX;
/// How long a dispatched kernel runs.
const KERNEL_NS: u64 = 200_000;

/// The packet that the firmware is working on.
#[derive(Clone, Copy)]
struct RunningPacket {
    end_ns: u64,
    signal_address: u64,
}

pub(super) struct Queue {
    /// What KFD was told of the queue when it was created.
    properties: CreateQueue,
    /// The byte offset of the queue's doorbell among those of its process.
    doorbell: usize,
    /// How many resets the GPU had had when the queue was created. After another reset, the queue
    /// never runs again.
    resets: u32,
    /// How many packets have completed, which is also the index of the next one.
    read_index: u64,
    /// When the doorbell for the next packet was first seen.
    rung_ns: Option<u64>,
    running: Option<RunningPacket>,
}

impl Queue {
    pub(super) fn new(properties: CreateQueue, doorbell: usize, resets: u32) -> Self {
        Self {
            properties,
            doorbell,
            resets,
            read_index: 0,
            rung_ns: None,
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

    /// Does whatever is due. A violation hangs the GPU.
    pub(super) fn advance(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        doorbells: &Mapping,
    ) {
        if self.resets != gpu.resets {
            return;
        }
        if let Err(violation) = self.try_advance(gpu, space, doorbells) {
            gpu.hang(&violation);
        }
    }

    fn try_advance(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        doorbells: &Mapping,
    ) -> Result<(), Violation> {
        let last_ready_index = doorbells.load(self.doorbell).unwrap_or(NOT_RUNG);
        let ready_packets = last_ready_index.wrapping_add(1);
        if self.running.is_none() && ready_packets > self.read_index {
            self.start_packet_if_due(gpu, space, ready_packets)?;
        }
        if let Some(running) = self.running {
            if running.end_ns <= now_ns() {
                self.complete_packet(space, running)?;
            }
        }
        Ok(())
    }

    /// Returns the address of the next packet in the ring.
    fn packet_address(&self) -> u64 {
        let ring_bytes = u64::from(self.properties.ring_size.max(1));
        self.properties.ring + (self.read_index * aql::PACKET_BYTES) % ring_bytes
    }

    fn start_packet_if_due(
        &mut self,
        gpu: &mut GpuInner,
        space: &AddressSpace,
        ready_packets: u64,
    ) -> Result<(), Violation> {
        if self.rung_ns.is_none() {
            gpu.submitted_jobs += 1;
        }
        let rung_ns = *self.rung_ns.get_or_insert_with(now_ns);
        let start_ns = gpu.job_start_ns(rung_ns);
        if !is_due(start_ns) {
            return Ok(());
        }

        aql::check_descriptor(space, &self.properties)?;
        let write_index = space.read_u64(self.properties.write_pointer)?;
        aql::expect(
            write_index == ready_packets,
            "the doorbell and the write index disagree",
        )?;
        if ready_packets != self.read_index + 1 {
            return Err(overlapping_jobs());
        }

        let packet = aql::read_packet(space, self.packet_address(), gpu.banks.arch())?;
        let end_ns = match packet.command {
            Command::RunPm4 { address, dwords } => {
                match gpu.run_job(space, address, dwords, start_ns) {
                    Ok(end_ns) => end_ns,
                    // KFD does not tell a queue of a reset. The packet just never completes.
                    Err(Hung) => return Ok(()),
                }
            }
            Command::Dispatch { waves } => {
                let workload = Workload::even(waves, KERNEL_NS);
                gpu.banks
                    .launch(&workload, start_ns, Origin::OtherProcess)
                    .map_err(|error| Violation::Malformed(error.to_string()))?
            }
        };
        self.rung_ns = None;
        self.running = Some(RunningPacket {
            end_ns,
            signal_address: packet.signal_address,
        });
        Ok(())
    }

    /// Frees the packet's place in the ring, moves the read index on, and signals the client.
    fn complete_packet(
        &mut self,
        space: &AddressSpace,
        packet: RunningPacket,
    ) -> Result<(), Violation> {
        self.running = None;
        space.write(self.packet_address(), &[aql::HSA_PACKET_TYPE_INVALID])?;
        self.read_index += 1;
        space.write_u64(self.properties.read_pointer, self.read_index)?;
        aql::decrement_signal(space, packet.signal_address)
    }
}
