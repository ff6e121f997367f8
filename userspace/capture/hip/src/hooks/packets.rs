//! The hooks that see the program write to a queue.

use std::borrow::Cow;
use std::ffi::c_void;
use std::time::{Duration, Instant};
use std::{slice, thread};

use crate::hsa::table::{self, AddWriteIndex, Entry, Tables};
use crate::hsa::types::{PacketWriter, QueueHeader};
use crate::packet::Packet;
use crate::process::{self, with_tracer};
use crate::runtime::QueueHandle;

/// How long a thread sleeps before it looks for room in a queue again.
const ROOM_POLL: Duration = Duration::from_micros(200);

/// The ways to reserve places in a queue, which differ in their ordering.
const RESERVATIONS: [Entry<AddWriteIndex>; 4] = [
    table::ADD_WRITE_INDEX_SCACQ_SCREL,
    table::ADD_WRITE_INDEX_SCACQUIRE,
    table::ADD_WRITE_INDEX_RELAXED,
    table::ADD_WRITE_INDEX_SCRELEASE,
];

pub(super) fn install(tables: &Tables) {
    let hooks: [AddWriteIndex; 4] = [reserve::<0>, reserve::<1>, reserve::<2>, reserve::<3>];
    for (entry, hook) in RESERVATIONS.into_iter().zip(hooks) {
        tables.replace(entry, hook);
    }
}

unsafe extern "C" fn reserve<const VARIANT: usize>(queue: QueueHandle, count: u64) -> u64 {
    let origin = gpmu_link::origin();
    while with_tracer(|tracer| tracer.must_wait(queue, count, Instant::now)) == Some(true) {
        thread::sleep(ROOM_POLL);
    }
    // SAFETY: The call is passed on as it came.
    let first_index = unsafe { RESERVATIONS[VARIANT].original()(queue, count) };
    with_tracer(|tracer| tracer.reserve(queue, first_index, count, origin));
    first_index
}

/// Gets the packets that the program has written to the queue whose number is `data`.
pub(super) unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    data: *mut c_void,
    writer: PacketWriter,
) {
    let mut has_gates = false;
    let rewritten = with_tracer(|tracer| {
        let number = data as usize as u32;
        // SAFETY: The handle is the address of the queue's header, and the queue is in use.
        let queue = unsafe { &*(tracer.handle_of(number)?.0 as *const QueueHeader) };
        // SAFETY: These are the arguments of this call, and the packets are not kept.
        let packets = unsafe { read_packets(queue, packets, count as usize) };
        let rewritten = tracer.rewrite(number, first_index, &packets);
        has_gates = tracer.has_gated_dispatches();
        rewritten
    });
    // The writer is called just once. A second call breaks ROCr if the hardware's ring is full.
    match rewritten.flatten() {
        // SAFETY: The writer copies that many packets before it returns.
        Some(rewritten) => unsafe { writer(rewritten.as_ptr(), rewritten.len() as u64) },
        // SAFETY: The packets are passed on as they came.
        None => unsafe { writer(packets, count) },
    }
    if has_gates {
        process::wake();
    }
}

/// Learns which queue of the hardware is behind the one whose number is in the marker.
pub(crate) unsafe extern "C" fn on_marker(marker: *const Packet, hardware: QueueHandle, _: u64) {
    // SAFETY: ROCr gives the packet that the tracer wrote.
    let number = unsafe { marker.read_unaligned() }.marker_data();
    with_tracer(|tracer| tracer.set_hardware_queue(number, hardware));
}

/// Returns the `count` packets from `first` on, which ROCr has given for a queue.
///
/// The ROCr of late 2025 points into the ring even if the packets wrap round its end, so the rest
/// must then be taken from the ring's start. Later ones give a copy.
///
/// # Safety
///
/// The arguments must be those of a call of [`on_packets`], and the result must not outlive that.
unsafe fn read_packets<'a>(
    queue: &QueueHeader,
    first: *const Packet,
    count: usize,
) -> Cow<'a, [Packet]> {
    let ring: *const Packet = queue.base_address.cast();
    let size = queue.size as usize;
    let position = first.addr().wrapping_sub(ring.addr()) / size_of::<Packet>();
    if position >= size || count <= size - position {
        // SAFETY: The packets follow each other, and stay as they are during the call.
        return unsafe { slice::from_raw_parts(first, count) }.into();
    }
    // SAFETY: Each index is within the ring, and the program has finished writing its packet.
    let read = |index: usize| unsafe { ring.add(index % size).read() };
    (position..position + count).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_that_wrap_round_the_ring_are_read_from_its_start() {
        let mut ring = [0, 1, 2, 3].map(|number| Packet([number; 16]));
        let copy = [ring[3], ring[0], ring[1]];
        let start = ring.as_mut_ptr();
        let queue = QueueHeader {
            kind: 0,
            features: 0,
            base_address: start.cast(),
            doorbell_signal: 0,
            size: 4,
        };

        for first in [start.wrapping_add(3).cast_const(), copy.as_ptr()] {
            // SAFETY: The ring and the copy outlive the result.
            assert_eq!(*unsafe { read_packets(&queue, first, 3) }, copy);
        }
    }
}
