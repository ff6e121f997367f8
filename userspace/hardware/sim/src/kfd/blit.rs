//! The kernels with which ROCr itself copies memory, from `amd_blit_kernel.cpp`.
//!
//! ROCr loads a program's code into VRAM with one of them, so the simulator must carry the copy out
//! to see the program's kernels at all. It does so as a copy engine would, and launches no waves.

use super::aql::u64_at;
use super::dispatch::{GRID_SIZE_X, KERNARG_ADDRESS, KERNEL_CODE_ENTRY_BYTE_OFFSET, KERNEL_OBJECT};
use crate::error::Violation;
use crate::memory::AddressSpace;

/// The code of ROCr's kernels follows an `amd_kernel_code_t`, which has this size.
const CODE_OFFSET_BYTES: u64 = 256;
/// The arguments are pairs of a source and a destination address, and then the size of the grid.
/// The kernel for aligned memory has five pairs, and the other has three.
const PAIR_COUNTS: [usize; 2] = [5, 3];
const DWORDS_PER_PAIR: usize = 4;
/// A longer copy is data and not code, and would only fill the simulator's memory.
const MAX_COPY_BYTES: u64 = 256 << 20;
/// Every copy has about the speed of PCIe 4.
const BYTES_PER_NS: u64 = 25;
const BYTES_PER_DWORD: u64 = size_of::<u32>() as u64;

pub(super) struct Copy {
    source: u64,
    destination: u64,
    bytes: u64,
}

impl Copy {
    /// Returns the copy that a dispatch packet asks for, if it launches one of ROCr's copy kernels.
    pub(super) fn of_dispatch(space: &AddressSpace, packet: &[u32]) -> Option<Self> {
        let entry_offset_byte = KERNEL_CODE_ENTRY_BYTE_OFFSET as u64 * BYTES_PER_DWORD;
        let entry_offset_address = u64_at(packet, KERNEL_OBJECT).checked_add(entry_offset_byte)?;
        if space.read_u64(entry_offset_address).ok()? != CODE_OFFSET_BYTES {
            return None;
        }
        PAIR_COUNTS.into_iter().find_map(|pairs| {
            let dwords = pairs * DWORDS_PER_PAIR + 1;
            let arguments = space.read(u64_at(packet, KERNARG_ADDRESS), dwords).ok()?;
            let (&grid_size, addresses) = arguments.split_last()?;
            if grid_size != packet[GRID_SIZE_X] {
                return None;
            }
            Self::of_addresses(addresses)
        })
    }

    /// Returns the copy whose phases begin at these pairs of addresses, and that ends at the last.
    fn of_addresses(addresses: &[u32]) -> Option<Self> {
        let mut copy = Self {
            source: u64_at(addresses, 0),
            destination: u64_at(addresses, 2),
            bytes: 0,
        };
        for pair in addresses.chunks_exact(DWORDS_PER_PAIR) {
            let offset = u64_at(pair, 0).checked_sub(copy.source)?;
            if offset < copy.bytes || u64_at(pair, 2).checked_sub(copy.destination)? != offset {
                return None;
            }
            copy.bytes = offset;
        }
        (copy.bytes > 0).then_some(copy)
    }

    pub(super) fn duration_ns(&self) -> u64 {
        self.bytes / BYTES_PER_NS
    }

    /// Copies the memory, if it could be code.
    pub(super) fn carry_out(&self, space: &AddressSpace) -> Result<(), Violation> {
        let is_aligned = (self.source | self.destination) % BYTES_PER_DWORD == 0;
        if is_aligned && self.bytes <= MAX_COPY_BYTES {
            let dwords = space.read(self.source, (self.bytes / BYTES_PER_DWORD) as usize)?;
            space.write(self.destination, &dwords)?;
        }
        Ok(())
    }
}
