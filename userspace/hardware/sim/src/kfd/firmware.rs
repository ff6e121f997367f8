//! The firmware's side of an AQL queue: the doorbell, the ring, and the two kinds of packet.

use gpmu_uapi::kfd::CreateQueue;
use gpmu_uapi::{Mapping, PAGE, now_ns};

use crate::command::Violation;
use crate::gpu::Inner;
use crate::memory::Space;
use crate::workload::Workload;

const PACKET_BYTES: u64 = 64;
const KERNEL_NS: u64 = 200_000;

pub(super) struct Queue {
    request: CreateQueue,
    doorbell: usize,
    /// A queue from before a reset never runs again.
    resets: u32,
    read_index: u64,
    /// When the doorbell of the next packet was first seen.
    rung_ns: Option<u64>,
    /// The packet in progress: when it ends, and its signal.
    running: Option<(u64, u64)>,
}

fn expect(condition: bool, complaint: &str) -> Result<(), Violation> {
    if condition {
        Ok(())
    } else {
        Err(Violation::Malformed(complaint.into()))
    }
}

fn pair(dwords: &[u32]) -> u64 {
    u64::from(dwords[0]) | (u64::from(dwords[1]) << 32)
}

/// Checks a dispatch of a kernel that ends at once, and returns its waves.
fn dispatch(gpu: &Inner, space: &Space, packet: &[u32]) -> Result<u64, Violation> {
    let (group, grid) = (packet[1] & 0xffff, packet[3]);
    expect(
        packet[0] >> 16 == 1 && (packet[1] >> 16, packet[2], packet[4], packet[5]) == (1, 1, 1, 1),
        "a dispatch is not flat",
    )?;
    expect(
        (1..=1024).contains(&group) && grid % group == 0,
        "a dispatch has a bad workgroup size",
    )?;
    let address = pair(&packet[8..]);
    let descriptor = space.read(address, 16)?;
    let entry = address.wrapping_add(pair(&descriptor[4..]));
    expect(
        address % 64 == 0 && entry % 256 == 0,
        "a kernel is misaligned",
    )?;
    let end_program = if gpu.board.model.target < 110000 {
        0xbf81_0000
    } else {
        0xbfb0_0000
    };
    expect(
        space.fetch(entry, 1)? == [end_program],
        "a kernel does not start with this chip's s_endpgm",
    )?;
    let lanes = if descriptor[14] & (1 << 10) != 0 {
        32
    } else {
        64
    };
    Ok(u64::from(grid / group) * u64::from(group.div_ceil(lanes)))
}

impl Queue {
    pub(super) fn new(request: CreateQueue, doorbell: usize, resets: u32) -> Self {
        Self {
            request,
            doorbell,
            resets,
            read_index: 0,
            rung_ns: None,
            running: None,
        }
    }

    /// Whether it holds on to the buffer at `address`.
    pub(super) fn uses(&self, address: u64) -> bool {
        let CreateQueue {
            ring,
            write_pointer,
            read_pointer,
            eop,
            save_area,
            ..
        } = self.request;
        [ring, write_pointer, read_pointer, eop, save_area]
            .iter()
            .any(|used| used / PAGE as u64 * PAGE as u64 == address)
    }

    /// Does whatever is due.
    pub(super) fn advance(&mut self, gpu: &mut Inner, space: &Space, doorbells: &Mapping) {
        if self.resets == gpu.resets {
            let stepped = self
                .begin(gpu, space, doorbells)
                .and_then(|()| self.complete(space));
            if let Err(violation) = stepped {
                gpu.hang(Some(violation));
            }
        }
    }

    fn slot(&self) -> u64 {
        self.request.ring
            + self.read_index * PACKET_BYTES % u64::from(self.request.ring_size.max(1))
    }

    /// The firmware finds the queue's descriptor from the read index, and the rest from there.
    fn check_descriptor(&self, space: &Space) -> Result<(), Violation> {
        let CreateQueue {
            ring,
            ring_size,
            read_pointer,
            write_pointer,
            ..
        } = self.request;
        let start = read_pointer.wrapping_sub(space.read(read_pointer + 8, 1)?[0].into());
        let descriptor = space.read(start, 64)?;
        let described = (
            pair(&descriptor[2..]),
            u64::from(descriptor[6]) * PACKET_BYTES,
            start + 56,
        );
        expect(
            described == (ring, ring_size.into(), write_pointer),
            "the queue's descriptor does not match the queue",
        )?;
        expect(
            descriptor[45] & 2 != 0,
            "the queue is not marked as having 64-bit pointers",
        )
    }

    fn begin(
        &mut self,
        gpu: &mut Inner,
        space: &Space,
        doorbells: &Mapping,
    ) -> Result<(), Violation> {
        // The doorbell holds the index of the last packet that is ready.
        let ready = doorbells
            .load(self.doorbell)
            .unwrap_or(u64::MAX)
            .wrapping_add(1);
        if self.running.is_some() || ready <= self.read_index {
            return Ok(());
        }
        gpu.state.jobs += u64::from(self.rung_ns.is_none());
        let turn = gpu.turn(*self.rung_ns.get_or_insert_with(now_ns));
        if turn > now_ns() + 1_000_000 {
            return Ok(());
        }
        self.check_descriptor(space)?;
        expect(
            space.read_u64(self.request.write_pointer)? == ready,
            "the doorbell and the write index disagree",
        )?;
        expect(
            ready == self.read_index + 1,
            "a job was submitted while another was in flight",
        )?;
        let packet = space.read(self.slot(), 16)?;
        let end_ns = match packet[0] & 0xff {
            0 => {
                let form = (
                    packet[0] >> 16,
                    packet[1],
                    packet[4] & (1 << 23) != 0,
                    packet[5],
                );
                expect(
                    form == (1, 0xc002_3f00, true, 10),
                    "a vendor packet is no PM4 indirect buffer",
                )?;
                match gpu.run(
                    space,
                    pair(&packet[2..]),
                    (packet[4] & 0xf_ffff) as usize,
                    turn,
                ) {
                    Ok(end_ns) => end_ns,
                    // The GPU has been reset, and KFD tells a queue nothing.
                    Err(_) => return Ok(()),
                }
            }
            2 => {
                let workload = Workload::even(dispatch(gpu, space, &packet)?, KERNEL_NS);
                gpu.board
                    .start(&workload, turn, false)
                    .map_err(Violation::Malformed)?
            }
            kind => {
                return Err(Violation::Malformed(format!(
                    "an AQL packet has the type {kind}"
                )));
            }
        };
        self.rung_ns = None;
        self.running = Some((end_ns, pair(&packet[14..])));
        Ok(())
    }

    fn complete(&mut self, space: &Space) -> Result<(), Violation> {
        let Some((_, signal)) = self.running.take_if(|(end_ns, _)| *end_ns <= now_ns()) else {
            return Ok(());
        };
        let write_u64 =
            |address, value: u64| space.write(address, &[value as u32, (value >> 32) as u32]);
        space.write(self.slot(), &[1])?;
        self.read_index += 1;
        write_u64(self.request.read_pointer, self.read_index)?;
        expect(
            signal % 64 == 0 && space.read_u64(signal)? == 1,
            "a completion signal is not a user signal",
        )?;
        write_u64(signal + 8, space.read_u64(signal + 8)?.wrapping_sub(1))
    }
}
