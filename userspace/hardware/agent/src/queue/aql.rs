//! The structures that the command processor's firmware reads for an AQL queue.
//!
//! Layouts are those of ROCr's `amd_hsa_queue.h`, `amd_hsa_signal.h` and `hsa.h`; the PM4 packet is
//! aqlprofile's; the kernel is what LLVM 19 makes of an empty OpenCL function.

use pmu_core::chip::Arch;

/// A packet in the ring.
pub(super) type Packet = [u32; 16];

/// Byte offsets in the queue's descriptor, `amd_queue_t`.
pub(super) const WRITE_INDEX: usize = 56;
pub(super) const READ_INDEX: usize = 128;
/// The byte offset of a signal's value, in `amd_signal_t`. The firmware subtracts 1 from it.
pub(super) const SIGNAL_VALUE: usize = 8;
/// The start of a signal of the kind `AMD_SIGNAL_KIND_USER`, with no interrupt.
pub(super) const SIGNAL: [u32; 2] = [1, 0];

/// The first dword of a slot that holds no packet.
pub(super) const INVALID: u32 = 1;
const VENDOR_SPECIFIC: u32 = 0;
const KERNEL_DISPATCH: u32 = 2;
const BARRIER: u32 = 1 << 8;
/// Acquire and release fences of system scope.
const FENCES: u32 = (2 << 9) | (2 << 11);

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The descriptor of a queue that needs neither scratch memory nor LDS.
pub(super) fn descriptor(
    ring: u64,
    packets: u32,
    cus: u32,
    waves_per_cu: u32,
    inactive_signal: u64,
) -> [u32; 64] {
    let mut dwords = [0; 64];
    // hsa_queue_t: many producers, kernel dispatch, the ring and its size.
    dwords[1] = 1;
    dwords[2..4].copy_from_slice(&halves(ring));
    dwords[6] = packets;
    dwords[18] = cus.saturating_sub(1);
    dwords[19] = waves_per_cu.saturating_sub(1);
    // The firmware knows the read index, and finds the rest from this.
    dwords[34] = READ_INDEX as u32;
    // AMD_QUEUE_PROPERTIES_IS_PTR64
    dwords[45] = 1 << 1;
    dwords[48..50].copy_from_slice(&halves(inactive_signal));
    dwords
}

/// Has every XCC run a buffer of PM4 packets.
pub(super) fn run_pm4(address: u64, dwords: u32, signal: u64) -> Packet {
    const FORMAT_PM4: u32 = 1 << 16;
    const INDIRECT_BUFFER: u32 = 0xc002_3f00;
    const VALID_STREAMING: u32 = (1 << 23) | (1 << 28);
    const DWORDS_REMAINING: u32 = 10;
    let mut packet = [0; 16];
    let [low, high] = halves(address);
    let header = VENDOR_SPECIFIC | BARRIER | FENCES | FORMAT_PM4;
    packet[..6].copy_from_slice(&[
        header,
        INDIRECT_BUFFER,
        low,
        high,
        VALID_STREAMING | dwords,
        DWORDS_REMAINING,
    ]);
    packet[14..].copy_from_slice(&halves(signal));
    packet
}

/// Launches `waves` workgroups of one wave64 each.
pub(super) fn dispatch(kernel: u64, waves: u32, signal: u64) -> Packet {
    const ONE_DIMENSION: u32 = 1 << 16;
    const LANES: u32 = 64;
    let mut packet = [0; 16];
    let header = KERNEL_DISPATCH | BARRIER | FENCES | ONE_DIMENSION;
    packet[..6].copy_from_slice(&[header, LANES | (1 << 16), 1, waves * LANES, 1, 1]);
    packet[8..10].copy_from_slice(&halves(kernel));
    packet[14..].copy_from_slice(&halves(signal));
    packet
}

/// A page with the descriptor of a kernel that ends at once, and its code.
pub(super) fn empty_kernel(arch: Arch) -> Vec<u32> {
    const CODE_DWORD: usize = 64;
    const WORKGROUP_ID_X: u32 = 0x80;
    let (resources, end_program) = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => (0x00af_0000, 0xbf81_0000),
        Arch::Gfx103 => (0x60af_0000, 0xbf81_0000),
        Arch::Gfx110 | Arch::Gfx115 => (0x60af_0000, 0xbfb0_0000),
        Arch::Gfx120 => (0x600f_0000, 0xbfb0_0000),
    };
    let mut dwords = vec![0; CODE_DWORD];
    dwords[4] = 4 * CODE_DWORD as u32;
    dwords[12] = resources;
    dwords[13] = WORKGROUP_ID_X;
    // The instruction prefetcher reads on, so fill the page.
    dwords.resize(1024, end_program);
    dwords
}
