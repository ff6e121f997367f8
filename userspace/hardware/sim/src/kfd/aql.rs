//! Reads and checks the structures of an AQL queue: its descriptor, its packets, and signals.
//!
//! Names are those of ROCr's `hsa.h`, `amd_hsa_queue.h` and `amd_hsa_signal.h`.
//! Offsets count dwords, unless a name ends in `_BYTE`. The agent has a
//! separate copy of these facts, on purpose.

use std::ops::Range;

use gpmu_uapi::kfd::CreateQueue;

use crate::bitfield::{Field, join_dwords};
use crate::error::Violation;
use crate::memory::AddressSpace;
use crate::model::timestamp_ticks;
use crate::packets::{IB_SIZE, IB_VALID, INDIRECT_BUFFER_HEADER};

pub(super) const PACKET_BYTES: u64 = 64;
const PACKET_DWORDS: usize = 16;

// The fields of a packet's first dword. The high half depends on the packet's type.
const HEADER_TYPE: Field = Field::bits(7, 0);
const SCACQUIRE_FENCE_SCOPE: Field = Field::bits(10, 9);
const HEADER_HIGH_HALF: Field = Field::bits(31, 16);
const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u32 = 0;
pub(super) const HSA_PACKET_TYPE_INVALID: u32 = 1;
const HSA_PACKET_TYPE_KERNEL_DISPATCH: u32 = 2;
const HSA_PACKET_TYPE_BARRIER_AND: u32 = 3;
const HSA_PACKET_TYPE_BARRIER_OR: u32 = 5;
/// The five signals that a barrier depends on. One that is 0 is left out.
const DEPENDENT_SIGNALS: [usize; 5] = [2, 4, 6, 8, 10];
const COMPLETION_SIGNAL: usize = 14;

/// The fields of `amd_aql_pm4_ib`.
mod pm4_ib {
    pub(super) const AMD_AQL_FORMAT_PM4_IB: u32 = 1;
    // These four dwords are `ib_jump_cmd`, which is an `INDIRECT_BUFFER` packet.
    pub(super) const JUMP_HEADER: usize = 1;
    pub(super) const JUMP_ADDRESS: usize = 2;
    pub(super) const JUMP_CONTROL: usize = 4;
    pub(super) const DW_CNT_REMAIN: usize = 5;
    pub(super) const REMAINING_DWORDS: u32 = 10;
}

/// The fields of `amd_queue_t`.
mod amd_queue {
    use crate::bitfield::Field;

    pub(super) const DWORDS: usize = 64;
    pub(super) const BASE_ADDRESS: usize = 2;
    pub(super) const SIZE: usize = 6;
    pub(super) const WRITE_DISPATCH_ID_BYTE: u64 = 56;
    pub(super) const QUEUE_PROPERTIES: usize = 45;
    pub(super) const IS_PTR64: Field = Field::bit(1);
}

/// The fields of `amd_signal_t`, whose first is its kind.
mod amd_signal {
    pub(super) const ALIGNMENT_BYTES: u64 = 64;
    pub(super) const AMD_SIGNAL_KIND_USER: u64 = 1;
    pub(super) const VALUE_BYTE: u64 = 8;
    pub(super) const EVENT_MAILBOX_PTR_BYTE: u64 = 16;
    pub(super) const START_TS_BYTE: u64 = 32;
    pub(super) const END_TS_BYTE: u64 = 40;
}

/// The fields of `hsa_amd_barrier_value_packet_t`, which waits until a signal meets a condition.
mod barrier_value {
    pub(super) const HSA_AMD_PACKET_TYPE_BARRIER_VALUE: u32 = 2;
    pub(super) const SIGNAL: usize = 2;
    pub(super) const VALUE: usize = 4;
    pub(super) const MASK: usize = 6;
    pub(super) const CONDITION: usize = 8;

    pub(super) const HSA_SIGNAL_CONDITION_EQ: u32 = 0;
    pub(super) const HSA_SIGNAL_CONDITION_NE: u32 = 1;
    pub(super) const HSA_SIGNAL_CONDITION_LT: u32 = 2;
    pub(super) const HSA_SIGNAL_CONDITION_GTE: u32 = 3;
}

/// What a packet asks for.
pub(super) enum Command {
    RunPm4 {
        address: u64,
        dwords: usize,
    },
    /// The packet launches a kernel. These are its dwords.
    Dispatch(Vec<u32>),
    /// The packet is a barrier whose condition holds.
    Pass,
    /// The packet is a barrier whose condition does not hold yet, or it is still being written.
    Wait,
}

/// A packet that has passed its checks.
pub(super) struct Packet {
    pub(super) command: Command,
    /// Whether caches are invalidated before the packet runs.
    pub(super) has_acquire_fence: bool,
    /// The address of the completion signal, or 0 if there is none.
    pub(super) signal_address: u64,
}

/// Fails with a complaint unless the condition holds.
pub(super) fn expect(condition: bool, complaint: &str) -> Result<(), Violation> {
    if !condition {
        return Err(Violation::Malformed(complaint.into()));
    }
    Ok(())
}

pub(super) fn u64_at(dwords: &[u32], position: usize) -> u64 {
    join_dwords(dwords[position], dwords[position + 1])
}

/// Checks that a queue's descriptor agrees with what KFD was told of the queue.
pub(super) fn check_descriptor(space: &AddressSpace, queue: &CreateQueue) -> Result<(), Violation> {
    // The firmware is given only the address of the read index. The dword after that index,
    // `read_dispatch_id_field_base_byte_offset`, says how far before it the descriptor begins.
    let base_byte_offset = space.read(queue.read_pointer + size_of::<u64>() as u64, 1)?[0];
    let address = queue.read_pointer.wrapping_sub(base_byte_offset.into());
    let descriptor = space.read(address, amd_queue::DWORDS)?;

    let ring_bytes = u64::from(descriptor[amd_queue::SIZE]) * PACKET_BYTES;
    let matches_queue = u64_at(&descriptor, amd_queue::BASE_ADDRESS) == queue.ring
        && ring_bytes == u64::from(queue.ring_size)
        && address + amd_queue::WRITE_DISPATCH_ID_BYTE == queue.write_pointer;
    expect(
        matches_queue,
        "the queue's descriptor does not match the queue",
    )?;
    expect(
        amd_queue::IS_PTR64.is_set(descriptor[amd_queue::QUEUE_PROPERTIES]),
        "the queue is not marked as having 64-bit pointers",
    )
}

/// Reads the packet at `address` in a ring.
pub(super) fn read_packet(space: &AddressSpace, address: u64) -> Result<Packet, Violation> {
    let packet = space.read(address, PACKET_DWORDS)?;
    let command = match HEADER_TYPE.get(packet[0]) {
        HSA_PACKET_TYPE_INVALID => Command::Wait,
        HSA_PACKET_TYPE_VENDOR_SPECIFIC if is_barrier_value(&packet) => {
            barrier(meets_value(space, &packet)?)
        }
        HSA_PACKET_TYPE_VENDOR_SPECIFIC => decode_pm4_ib(&packet)?,
        HSA_PACKET_TYPE_KERNEL_DISPATCH => Command::Dispatch(packet.clone()),
        HSA_PACKET_TYPE_BARRIER_AND => {
            barrier(dependencies(space, &packet)?.iter().all(|&is_met| is_met))
        }
        HSA_PACKET_TYPE_BARRIER_OR => barrier(dependencies(space, &packet)?.contains(&true)),
        other => {
            let complaint = format!("an AQL packet has the type {other}");
            return Err(Violation::Malformed(complaint));
        }
    };
    Ok(Packet {
        command,
        has_acquire_fence: SCACQUIRE_FENCE_SCOPE.is_set(packet[0]),
        signal_address: u64_at(&packet, COMPLETION_SIGNAL),
    })
}

fn decode_pm4_ib(packet: &[u32]) -> Result<Command, Violation> {
    let control = packet[pm4_ib::JUMP_CONTROL];
    let is_pm4_ib = HEADER_HIGH_HALF.get(packet[0]) == pm4_ib::AMD_AQL_FORMAT_PM4_IB
        && packet[pm4_ib::JUMP_HEADER] == INDIRECT_BUFFER_HEADER
        && IB_VALID.is_set(control)
        && packet[pm4_ib::DW_CNT_REMAIN] == pm4_ib::REMAINING_DWORDS;
    expect(is_pm4_ib, "a vendor packet is no PM4 indirect buffer")?;
    Ok(Command::RunPm4 {
        address: u64_at(packet, pm4_ib::JUMP_ADDRESS),
        dwords: IB_SIZE.get(control) as usize,
    })
}

fn is_barrier_value(packet: &[u32]) -> bool {
    HEADER_HIGH_HALF.get(packet[0]) == barrier_value::HSA_AMD_PACKET_TYPE_BARRIER_VALUE
}

/// Whether the signal of a barrier-value packet meets its condition.
fn meets_value(space: &AddressSpace, packet: &[u32]) -> Result<bool, Violation> {
    use barrier_value::*;

    let address = u64_at(packet, SIGNAL);
    if address == 0 {
        return Ok(true);
    }
    let signal = space.read_u64(address.wrapping_add(amd_signal::VALUE_BYTE))?;
    let masked = (signal & u64_at(packet, MASK)) as i64;
    let value = u64_at(packet, VALUE) as i64;
    match packet[CONDITION] {
        HSA_SIGNAL_CONDITION_EQ => Ok(masked == value),
        HSA_SIGNAL_CONDITION_NE => Ok(masked != value),
        HSA_SIGNAL_CONDITION_LT => Ok(masked < value),
        HSA_SIGNAL_CONDITION_GTE => Ok(masked >= value),
        _ => Err(Violation::Malformed("a barrier has no condition".into())),
    }
}

fn barrier(is_open: bool) -> Command {
    if is_open {
        Command::Pass
    } else {
        Command::Wait
    }
}

/// Returns, for each signal that a barrier depends on, whether it has reached 0.
fn dependencies(space: &AddressSpace, packet: &[u32]) -> Result<Vec<bool>, Violation> {
    let mut are_met = Vec::new();
    for position in DEPENDENT_SIGNALS {
        let address = u64_at(packet, position);
        if address != 0 {
            check_signal(space, address)?;
            are_met.push(space.read_u64(address + amd_signal::VALUE_BYTE)? == 0);
        }
    }
    Ok(are_met)
}

fn check_signal(space: &AddressSpace, address: u64) -> Result<(), Violation> {
    let is_user_signal = address % amd_signal::ALIGNMENT_BYTES == 0
        && space.read_u64(address)? == amd_signal::AMD_SIGNAL_KIND_USER;
    expect(is_user_signal, "a signal is not a user signal")
}

/// Writes a packet's times into its signal, and then subtracts 1 from the signal's value, which
/// tells the client that the packet has completed. Returns whether that raises an interrupt.
pub(super) fn complete_signal(
    space: &AddressSpace,
    address: u64,
    time_ns: &Range<u64>,
) -> Result<bool, Violation> {
    if address == 0 {
        return Ok(false);
    }
    check_signal(space, address)?;
    // The client may free the signal as soon as its value has changed, so that comes last.
    let mailbox = space.read_u64(address + amd_signal::EVENT_MAILBOX_PTR_BYTE)?;
    space.write_u64(
        address + amd_signal::START_TS_BYTE,
        timestamp_ticks(time_ns.start),
    )?;
    space.write_u64(
        address + amd_signal::END_TS_BYTE,
        timestamp_ticks(time_ns.end),
    )?;
    let value_address = address + amd_signal::VALUE_BYTE;
    let value = space.read_u64(value_address)?;
    space.write_u64(value_address, value.wrapping_sub(1))?;
    Ok(mailbox != 0)
}
