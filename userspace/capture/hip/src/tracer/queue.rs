//! One of the program's queues: who has written to it, and how full it is.
//!
//! The program writes to a ring that the GPU never sees. When it rings the doorbell, ROCr gives the
//! tracer the new packets, and puts what the tracer makes of them into the hardware's ring.
//!
//! If that ring is full, ROCr keeps the packets back and tries again later. That path could
//! hang a program until mid-2026, and in ROCm 7.2.1 it overruns a buffer of 256 packets. So the
//! tracer keeps ROCr off it: a thread that wants a place in the program's ring waits until the
//! hardware's ring is sure to have room, much as it would wait for a full queue without the tracer.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use gpmu_wire::Origin;

use crate::runtime::{Gpu, QueueHandle, Runtime};
use crate::timing::InFlight;

/// One in so many places of the hardware's ring is kept free, for the threads that have been told
/// that there is room and have not yet reserved it.
const SPARE_DIVISOR: u64 = 8;
/// If the GPU reads no packet for this long, threads wait for room no more. The GPU may be waiting
/// for something that the program does only after it has queued more.
pub(super) const ROOM_TIMEOUT: Duration = Duration::from_secs(5);

/// Places in the program's ring that one thread has reserved at once.
struct Reservation {
    end_index: u64,
    origin: Origin,
}

/// A time in which the hardware's ring has been full, and has not moved.
#[derive(Clone, Copy)]
struct Stall {
    read_index: u64,
    since: Instant,
}

pub(super) struct Queue {
    pub(super) handle: QueueHandle,
    pub(super) gpu: Gpu,
    /// The number of packets that each of the two rings holds.
    size: u64,
    /// The hardware's queue, once ROCr has named it.
    pub(super) hardware: Option<QueueHandle>,
    /// Whether the packet that asks for the hardware's queue has been sent.
    pub(super) is_marked: bool,
    stall: Option<Stall>,
    /// The reservations whose packets have not come yet, by their first index.
    reservations: BTreeMap<u64, Reservation>,
    /// The dispatches that have not been reported, the oldest first.
    pub(super) in_flight: VecDeque<InFlight>,
}

impl Queue {
    pub(super) fn new(handle: QueueHandle, gpu: Gpu, size: u32) -> Self {
        Self {
            handle,
            gpu,
            size: size.into(),
            hardware: None,
            is_marked: false,
            stall: None,
            reservations: BTreeMap::new(),
            in_flight: VecDeque::new(),
        }
    }

    /// Returns whether a thread should wait before it reserves `count` places. The tracer makes up
    /// to `growth` packets of each.
    pub(super) fn must_wait(
        &mut self,
        runtime: &dyn Runtime,
        count: u64,
        growth: u64,
        now: impl Fn() -> Instant,
    ) -> bool {
        let Some(hardware) = self.hardware else {
            return false;
        };
        // The program's ring is read first, so that a packet which moves on is not missed in both.
        let reserved = runtime.backlog(self.handle);
        let queued = runtime.backlog(hardware);
        let coming = reserved.end.saturating_sub(reserved.start);
        let coming = coming.saturating_add(count).saturating_mul(growth);
        let needed = queued
            .end
            .saturating_sub(queued.start)
            .saturating_add(coming);
        // Waiting makes no more room in a ring that is empty.
        if queued.is_empty() || needed <= self.size - self.size / SPARE_DIVISOR {
            return false;
        }
        let stall = match self.stall {
            Some(stall) if stall.read_index == queued.start => stall,
            _ => Stall {
                read_index: queued.start,
                since: now(),
            },
        };
        self.stall = Some(stall);
        now() - stall.since < ROOM_TIMEOUT
    }

    /// Notes who has reserved `count` places from `first_index` on.
    pub(super) fn reserve(&mut self, first_index: u64, count: u64, origin: Origin) {
        let end_index = first_index.saturating_add(count);
        let reservation = Reservation { end_index, origin };
        self.reservations.insert(first_index, reservation);
    }

    /// Returns who wrote the packet at an index, and forgets the packets before it. That need not
    /// be the thread which rang the doorbell, since HIP lets streams share a queue.
    pub(super) fn origin_of(&mut self, index: u64) -> Option<Origin> {
        while let Some(oldest) = self.reservations.first_entry() {
            if oldest.get().end_index > index {
                return (*oldest.key() <= index).then_some(oldest.get().origin);
            }
            oldest.remove();
        }
        None
    }
}
