//! Reads and checks the structures of an AQL queue: its descriptor, its packets, and signals.
//!
//! Names are those of ROCr's `hsa.h`, `amd_hsa_queue.h` and `amd_hsa_signal.h`, and of LLVM's
//! `AMDHSAKernelDescriptor.h`. Offsets count dwords, unless a name ends in `_BYTE`. The agent has a
//! separate copy of these facts, on purpose.

use gpmu_uapi::kfd::CreateQueue;
use pmu_core::chip::Arch;

use crate::bitfield::{Field, join_dwords};
use crate::error::Violation;
use crate::memory::AddressSpace;
use crate::packets::{IB_SIZE, IB_VALID, INDIRECT_BUFFER_HEADER};

pub(super) const PACKET_BYTES: u64 = 64;
const PACKET_DWORDS: usize = 16;

// The fields of a packet's first dword. The high half depends on the packet's type.
const HEADER_TYPE: Field = Field::bits(7, 0);
const HEADER_HIGH_HALF: Field = Field::bits(31, 16);
const HSA_PACKET_TYPE_VENDOR_SPECIFIC: u32 = 0;
pub(super) const HSA_PACKET_TYPE_INVALID: u32 = 1;
const HSA_PACKET_TYPE_KERNEL_DISPATCH: u32 = 2;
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

/// The fields of `hsa_kernel_dispatch_packet_t`.
mod dispatch {
    use crate::bitfield::Field;

    pub(super) const WORKGROUP_SIZE_XY: usize = 1;
    pub(super) const WORKGROUP_SIZE_X: Field = Field::bits(15, 0);
    pub(super) const WORKGROUP_SIZE_Y: Field = Field::bits(31, 16);
    pub(super) const WORKGROUP_SIZE_Z: usize = 2;
    pub(super) const GRID_SIZE_X: usize = 3;
    pub(super) const GRID_SIZE_Y: usize = 4;
    pub(super) const GRID_SIZE_Z: usize = 5;
    pub(super) const KERNEL_OBJECT: usize = 8;
    pub(super) const MAX_WORKGROUP_SIZE: u32 = 1024;
}

/// The fields of `kernel_descriptor_t`.
mod kernel_descriptor {
    use crate::bitfield::Field;

    pub(super) const DWORDS: usize = 16;
    pub(super) const ALIGNMENT_BYTES: u64 = 64;
    pub(super) const CODE_ALIGNMENT_BYTES: u64 = 256;
    pub(super) const KERNEL_CODE_ENTRY_BYTE_OFFSET: usize = 4;
    pub(super) const KERNEL_CODE_PROPERTIES: usize = 14;
    pub(super) const ENABLE_WAVEFRONT_SIZE32: Field = Field::bit(10);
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
}

/// What a packet asks for.
pub(super) enum Command {
    RunPm4 { address: u64, dwords: usize },
    Dispatch { waves: u64 },
}

/// A packet that has passed its checks.
pub(super) struct Packet {
    pub(super) command: Command,
    pub(super) signal_address: u64,
}

/// Fails with a complaint unless the condition holds.
pub(super) fn expect(condition: bool, complaint: &str) -> Result<(), Violation> {
    if !condition {
        return Err(Violation::Malformed(complaint.into()));
    }
    Ok(())
}

fn u64_at(dwords: &[u32], position: usize) -> u64 {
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
pub(super) fn read_packet(
    space: &AddressSpace,
    address: u64,
    arch: Arch,
) -> Result<Packet, Violation> {
    let packet = space.read(address, PACKET_DWORDS)?;
    let command = match HEADER_TYPE.get(packet[0]) {
        HSA_PACKET_TYPE_VENDOR_SPECIFIC => decode_pm4_ib(&packet)?,
        HSA_PACKET_TYPE_KERNEL_DISPATCH => decode_dispatch(space, &packet, arch)?,
        other => {
            let complaint = format!("an AQL packet has the type {other}");
            return Err(Violation::Malformed(complaint));
        }
    };
    Ok(Packet {
        command,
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

/// Decodes a dispatch, which must have one dimension and a kernel that ends at once.
fn decode_dispatch(space: &AddressSpace, packet: &[u32], arch: Arch) -> Result<Command, Violation> {
    let dimensions = HEADER_HIGH_HALF.get(packet[0]);
    let workgroup_xy = packet[dispatch::WORKGROUP_SIZE_XY];
    let is_flat = dimensions == 1
        && dispatch::WORKGROUP_SIZE_Y.get(workgroup_xy) == 1
        && packet[dispatch::WORKGROUP_SIZE_Z] == 1
        && packet[dispatch::GRID_SIZE_Y] == 1
        && packet[dispatch::GRID_SIZE_Z] == 1;
    expect(is_flat, "a dispatch is not flat")?;

    let workgroup_size = dispatch::WORKGROUP_SIZE_X.get(workgroup_xy);
    let grid_size = packet[dispatch::GRID_SIZE_X];
    let has_whole_workgroups = (1..=dispatch::MAX_WORKGROUP_SIZE).contains(&workgroup_size)
        && grid_size % workgroup_size == 0;
    expect(has_whole_workgroups, "a dispatch has a bad workgroup size")?;

    let lanes = check_kernel(space, u64_at(packet, dispatch::KERNEL_OBJECT), arch)?;
    let workgroups = grid_size / workgroup_size;
    let waves_per_workgroup = workgroup_size.div_ceil(lanes);
    Ok(Command::Dispatch {
        waves: u64::from(workgroups) * u64::from(waves_per_workgroup),
    })
}

/// Checks the kernel whose descriptor is at `address`, and returns how many lanes its waves have.
fn check_kernel(space: &AddressSpace, address: u64, arch: Arch) -> Result<u32, Violation> {
    use kernel_descriptor::*;

    let descriptor = space.read(address, DWORDS)?;
    let entry = address.wrapping_add(u64_at(&descriptor, KERNEL_CODE_ENTRY_BYTE_OFFSET));
    let is_aligned = address % ALIGNMENT_BYTES == 0 && entry % CODE_ALIGNMENT_BYTES == 0;
    expect(is_aligned, "a kernel is misaligned")?;
    expect(
        space.fetch(entry, 1)? == [s_endpgm(arch)],
        "a kernel does not start with this chip's s_endpgm",
    )?;
    let is_wave32 = ENABLE_WAVEFRONT_SIZE32.is_set(descriptor[KERNEL_CODE_PROPERTIES]);
    Ok(if is_wave32 { 32 } else { 64 })
}

/// Returns the encoding of the instruction that ends a wave.
fn s_endpgm(arch: Arch) -> u32 {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 | Arch::Gfx103 => 0xbf81_0000,
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 0xbfb0_0000,
    }
}

/// Subtracts 1 from a signal's value, which tells the client that a packet has completed.
pub(super) fn decrement_signal(space: &AddressSpace, address: u64) -> Result<(), Violation> {
    let is_user_signal = address % amd_signal::ALIGNMENT_BYTES == 0
        && space.read_u64(address)? == amd_signal::AMD_SIGNAL_KIND_USER;
    expect(is_user_signal, "a completion signal is not a user signal")?;
    let value_address = address + amd_signal::VALUE_BYTE;
    let value = space.read_u64(value_address)?;
    space.write_u64(value_address, value.wrapping_sub(1))
}
