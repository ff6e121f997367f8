//! The structures that the command processor's firmware reads for an AQL queue.
//!
//! Layouts and names are those of ROCr's `amd_hsa_queue.h`, `amd_hsa_signal.h` and `hsa.h`. The
//! packet that runs PM4 is aqlprofile's. Each module of offsets counts dwords, unless a name ends
//! in `_BYTE`.

use crate::bitfield::{high_dword, low_dword};
use crate::pm4::packet::{header as pm4_header, indirect_buffer};

/// A packet in the ring.
pub(crate) type Packet = [u32; 16];

/// The fields of `amd_queue_t`, the queue's descriptor, which begins with an `hsa_queue_t`.
pub(super) mod amd_queue {
    pub(super) const DWORDS: usize = 64;

    pub(super) const TYPE: usize = 0;
    pub(super) const FEATURES: usize = 1;
    pub(super) const BASE_ADDRESS: usize = 2;
    pub(super) const SIZE: usize = 6;
    pub(crate) const WRITE_DISPATCH_ID_BYTE: usize = 56;
    pub(super) const MAX_CU_ID: usize = 18;
    pub(super) const MAX_WAVE_ID: usize = 19;
    pub(crate) const READ_DISPATCH_ID_BYTE: usize = 128;
    pub(super) const READ_DISPATCH_ID_FIELD_BASE_BYTE_OFFSET: usize = 34;
    pub(super) const QUEUE_PROPERTIES: usize = 45;
    pub(super) const QUEUE_INACTIVE_SIGNAL: usize = 48;

    pub(super) const HSA_QUEUE_TYPE_MULTI: u32 = 0;
    pub(super) const HSA_QUEUE_FEATURE_KERNEL_DISPATCH: u32 = 1;
    pub(super) const AMD_QUEUE_PROPERTIES_IS_PTR64: u32 = 1 << 1;
    pub(super) const AMD_QUEUE_PROPERTIES_ENABLE_PROFILING: u32 = 1 << 3;
}

/// The fields of `amd_signal_t`.
pub(super) mod amd_signal {
    pub(crate) const SIZE_BYTES: usize = 64;

    pub(crate) const KIND_BYTE: usize = 0;
    /// The firmware subtracts 1 from the 64-bit value here when a packet completes.
    pub(crate) const VALUE_BYTE: usize = 8;
    /// On a queue that times its kernels, the firmware writes the GPU's clock to these two.
    pub(crate) const START_TS_BYTE: usize = 32;
    pub(crate) const END_TS_BYTE: usize = 40;

    /// The 64-bit kind of an ordinary signal. With the other fields at 0, it raises no interrupt.
    pub(crate) const AMD_SIGNAL_KIND_USER: [u32; 2] = [1, 0];
}

/// The low half of every packet's first dword. The high half depends on the packet's type.
mod header {
    use crate::bitfield::{Field, bit, bits};

    pub(super) const TYPE: Field = bits(7, 0);
    pub(super) const TYPE_VENDOR_SPECIFIC: u32 = 0;
    pub(super) const TYPE_INVALID: u32 = 1;
    pub(super) const TYPE_KERNEL_DISPATCH: u32 = 2;

    const BARRIER: u32 = bit(8);
    const SCACQUIRE_FENCE_SCOPE: Field = bits(10, 9);
    const SCRELEASE_FENCE_SCOPE: Field = bits(12, 11);
    const FENCE_SCOPE_SYSTEM: u32 = 2;

    /// The packet waits for all earlier ones, and shows the CPU its writes.
    pub(super) const ORDERED: u32 = BARRIER | SCRELEASE_FENCE_SCOPE.with(FENCE_SCOPE_SYSTEM);
    /// The caches are invalidated before the packet. A poll does without, since it would empty the
    /// caches of the workload, and its own packets are in uncached memory.
    pub(super) const ACQUIRE: u32 = SCACQUIRE_FENCE_SCOPE.with(FENCE_SCOPE_SYSTEM);
}

/// Both kinds of packet have their header, and the address of their signal, at these dwords.
const HEADER: usize = 0;
const COMPLETION_SIGNAL: usize = 14;

/// The fields of `amd_aql_pm4_ib`, the vendor's packet that runs an indirect buffer of PM4.
mod pm4_ib {
    use crate::bitfield::{Field, bits};

    /// The high half of the first dword.
    pub(super) const VEN_HDR: Field = bits(31, 16);
    pub(super) const AMD_AQL_FORMAT_PM4_IB: u32 = 1;

    /// The four dwords of an `INDIRECT_BUFFER` packet.
    pub(super) const IB_JUMP_CMD: std::ops::Range<usize> = 1..5;
    pub(super) const DW_CNT_REMAIN: usize = 5;
    /// The dwords of the packet that come after `DW_CNT_REMAIN`.
    pub(super) const REMAINING_DWORDS: u32 = 10;
}

/// The fields of `hsa_kernel_dispatch_packet_t`.
mod kernel_dispatch {
    use crate::bitfield::{Field, bits};

    /// A part of `setup`, which is the high half of the first dword.
    pub(super) const SETUP_DIMENSIONS: Field = bits(17, 16);

    pub(super) const WORKGROUP_SIZE_XY: usize = 1;
    pub(super) const WORKGROUP_SIZE_X: Field = bits(15, 0);
    pub(super) const WORKGROUP_SIZE_Y: Field = bits(31, 16);
    pub(super) const WORKGROUP_SIZE_Z: usize = 2;
    pub(super) const GRID_SIZE_X: usize = 3;
    pub(super) const GRID_SIZE_Y: usize = 4;
    pub(super) const GRID_SIZE_Z: usize = 5;
    pub(super) const KERNEL_OBJECT: usize = 8;
    pub(super) const KERNARG_ADDRESS: usize = 10;
}

/// The first dword of a slot in the ring that holds no packet.
pub(super) const INVALID_HEADER: u32 = header::TYPE.with(header::TYPE_INVALID);

fn set_u64(dwords: &mut [u32], at: usize, value: u64) {
    dwords[at] = low_dword(value);
    dwords[at + 1] = high_dword(value);
}

/// What goes into the descriptor of a queue that needs neither scratch memory nor LDS.
pub(super) struct QueueDescriptor {
    pub(super) ring_address: u64,
    pub(super) ring_packets: u32,
    pub(super) cus: u32,
    pub(super) waves_per_cu: u32,
    pub(super) inactive_signal_address: u64,
    pub(super) times_kernels: bool,
}

impl QueueDescriptor {
    /// Returns the `amd_queue_t`.
    pub(super) fn encode(&self) -> [u32; amd_queue::DWORDS] {
        use amd_queue::*;

        let mut dwords = [0; DWORDS];
        dwords[TYPE] = HSA_QUEUE_TYPE_MULTI;
        dwords[FEATURES] = HSA_QUEUE_FEATURE_KERNEL_DISPATCH;
        set_u64(&mut dwords, BASE_ADDRESS, self.ring_address);
        dwords[SIZE] = self.ring_packets;
        dwords[MAX_CU_ID] = self.cus.saturating_sub(1);
        dwords[MAX_WAVE_ID] = self.waves_per_cu.saturating_sub(1);
        // The firmware is given the address of the read index, and finds the descriptor from this.
        dwords[READ_DISPATCH_ID_FIELD_BASE_BYTE_OFFSET] = READ_DISPATCH_ID_BYTE as u32;
        dwords[QUEUE_PROPERTIES] = AMD_QUEUE_PROPERTIES_IS_PTR64;
        if self.times_kernels {
            dwords[QUEUE_PROPERTIES] |= AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
        }
        set_u64(
            &mut dwords,
            QUEUE_INACTIVE_SIGNAL,
            self.inactive_signal_address,
        );
        dwords
    }
}

/// Returns the packet that has every XCC run the `dwords` dwords of PM4 at `address`.
pub(crate) fn pm4_packet(address: u64, dwords: u32, signal_address: u64) -> Packet {
    let jump = [
        pm4_header::encode(indirect_buffer::OPCODE, indirect_buffer::BODY_DWORDS),
        low_dword(address),
        high_dword(address),
        indirect_buffer::IB_SIZE.with(dwords)
            | indirect_buffer::VALID
            | indirect_buffer::CACHE_POLICY.with(indirect_buffer::CACHE_POLICY_STREAM),
    ];
    let mut packet = Packet::default();
    packet[HEADER] = header::TYPE.with(header::TYPE_VENDOR_SPECIFIC)
        | header::ORDERED
        | pm4_ib::VEN_HDR.with(pm4_ib::AMD_AQL_FORMAT_PM4_IB);
    packet[pm4_ib::IB_JUMP_CMD].copy_from_slice(&jump);
    packet[pm4_ib::DW_CNT_REMAIN] = pm4_ib::REMAINING_DWORDS;
    set_u64(&mut packet, COMPLETION_SIGNAL, signal_address);
    packet
}

/// A launch of a kernel, each of whose workgroups is a single wave.
pub(super) struct Dispatch {
    pub(super) kernel_address: u64,
    pub(super) arguments_address: u64,
    pub(super) lanes: u32,
    pub(super) waves: u32,
}

/// Returns the packet that launches a kernel.
pub(super) fn dispatch_packet(dispatch: &Dispatch, signal_address: u64) -> Packet {
    use kernel_dispatch::*;

    let mut packet = Packet::default();
    packet[HEADER] = header::TYPE.with(header::TYPE_KERNEL_DISPATCH)
        | header::ORDERED
        | header::ACQUIRE
        | SETUP_DIMENSIONS.with(1);
    packet[WORKGROUP_SIZE_XY] = WORKGROUP_SIZE_X.with(dispatch.lanes) | WORKGROUP_SIZE_Y.with(1);
    packet[WORKGROUP_SIZE_Z] = 1;
    packet[GRID_SIZE_X] = dispatch.waves.saturating_mul(dispatch.lanes);
    packet[GRID_SIZE_Y] = 1;
    packet[GRID_SIZE_Z] = 1;
    set_u64(&mut packet, KERNEL_OBJECT, dispatch.kernel_address);
    set_u64(&mut packet, KERNARG_ADDRESS, dispatch.arguments_address);
    set_u64(&mut packet, COMPLETION_SIGNAL, signal_address);
    packet
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pm4_packet_has_the_expected_dwords() {
        let packet = pm4_packet(0x1_0000_2000, 24, 0x3_0000_4000);
        let start = [0x0001_1100, 0xc002_3f00, 0x2000, 1, 0x1080_0018, 10];
        assert_eq!(packet[..6], start);
        assert_eq!(packet[6..], [0, 0, 0, 0, 0, 0, 0, 0, 0x4000, 3]);
    }

    #[test]
    fn the_dispatch_packet_has_the_expected_dwords() {
        let dispatch = Dispatch {
            kernel_address: 0x1_0000_2000,
            arguments_address: 0x2_0000_8000,
            lanes: 64,
            waves: 5,
        };
        let packet = dispatch_packet(&dispatch, 0x3_0000_4000);
        assert_eq!(packet[..6], [0x0001_1502, 0x0001_0040, 1, 320, 1, 1]);
        assert_eq!(packet[6..], [0, 0, 0x2000, 1, 0x8000, 2, 0, 0, 0x4000, 3]);
    }

    #[test]
    fn the_descriptor_has_the_expected_dwords() {
        let descriptor = QueueDescriptor {
            ring_address: 0x5_0000_1000,
            ring_packets: 64,
            cus: 304,
            waves_per_cu: 32,
            inactive_signal_address: 0x7_0000_2040,
            times_kernels: false,
        };
        let mut expected = [0; 64];
        expected[1..7].copy_from_slice(&[1, 0x1000, 5, 0, 0, 64]);
        expected[18..20].copy_from_slice(&[303, 31]);
        expected[34] = 128;
        expected[45..50].copy_from_slice(&[2, 0, 0, 0x2040, 7]);
        assert_eq!(descriptor.encode(), expected);
    }
}
