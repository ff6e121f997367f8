//! The kernel that the hardware test launches. Each of its waves runs the same few instructions:
//!
//! ```text
//! v_lshlrev_b32 v0, 8, v0               ; Each lane gets a cache line of its own.
//! .rept 8
//!     global_load_dword v1, v0, s[0:1]
//!     s_waitcnt vmcnt(0)
//!     v_add_u32 v0, LANES * 256, v0
//! .endr
//! .rept 23
//!     v_add_f32 v1, v1, v1
//! .endr
//! s_endpgm
//! ```
//!
//! It has no branch and writes no memory. `s[0:1]` is the address of its arguments, and the
//! dispatch makes that a buffer of [`DATA_BYTES`]. The encodings are those of LLVM 22's assembler,
//! and the descriptor is what Clang gives such a kernel. Names are those of
//! `AMDHSAKernelDescriptor.h`.

use gpmu_uapi::PAGE;
use pmu_core::chip::Arch;

use crate::bitfield::{Field, bit, bits};

/// The vector ALU instructions of each wave.
pub(crate) const VALU_PER_WAVE: u64 = 32;
/// The load instructions of each wave.
pub(crate) const LOADS_PER_WAVE: u64 = 8;
/// The distance between the addresses of two lanes. No GPU has a longer cache line.
const LANE_STRIDE_BYTES: u32 = 256;
/// The memory that the kernel reads, if its waves have 64 lanes.
pub(super) const DATA_BYTES: usize = LOADS_PER_WAVE as usize * 64 * LANE_STRIDE_BYTES as usize;

// The dwords of `kernel_descriptor_t` that are not zero.
const KERNEL_CODE_ENTRY_BYTE_OFFSET: usize = 4;
const COMPUTE_PGM_RSRC1: usize = 12;
const COMPUTE_PGM_RSRC2: usize = 13;
const KERNEL_CODE_PROPERTIES: usize = 14;

// The fields of `COMPUTE_PGM_RSRC1`.
const GRANULATED_WAVEFRONT_SGPR_COUNT: Field = bits(9, 6);
const FLOAT_DENORM_MODE_32: Field = bits(17, 16);
const FLOAT_DENORM_MODE_16_64: Field = bits(19, 18);
const FLOAT_DENORM_MODE_FLUSH_NONE: u32 = 3;
const ENABLE_DX10_CLAMP: u32 = bit(21);
const ENABLE_IEEE_MODE: u32 = bit(23);
const WGP_MODE: u32 = bit(29);
const MEM_ORDERED: u32 = bit(30);

// The fields of `COMPUTE_PGM_RSRC2`.
const USER_SGPR_COUNT: Field = bits(5, 1);
const ENABLE_SGPR_WORKGROUP_ID_X: u32 = bit(7);

// The fields of `kernel_code_properties`.
const ENABLE_SGPR_KERNARG_SEGMENT_PTR: u32 = bit(3);
const ENABLE_WAVEFRONT_SIZE32: u32 = bit(10);

/// The code follows the descriptor, at the 256-byte alignment that an entry point needs.
const CODE_OFFSET_BYTES: usize = 256;

/// The encodings of the kernel's instructions in one generation.
struct Instructions {
    shift_lane: u32,
    load: &'static [u32],
    wait_for_load: u32,
    /// A literal follows this.
    add_literal: u32,
    add_floats: u32,
    end: u32,
}

const GFX9: Instructions = Instructions {
    shift_lane: 0x2400_0088,
    load: &[0xdc50_8000, 0x0100_0000],
    wait_for_load: 0xbf8c_0f70,
    add_literal: 0x6800_00ff,
    add_floats: 0x0202_0301,
    end: 0xbf81_0000,
};

const GFX10: Instructions = Instructions {
    shift_lane: 0x3400_0088,
    load: &[0xdc30_8000, 0x0100_0000],
    wait_for_load: 0xbf8c_3f70,
    add_literal: 0x4a00_00ff,
    add_floats: 0x0602_0301,
    end: 0xbf81_0000,
};

const GFX11: Instructions = Instructions {
    shift_lane: 0x3000_0088,
    load: &[0xdc52_0000, 0x0100_0000],
    wait_for_load: 0xbf89_03f7,
    end: 0xbfb0_0000,
    ..GFX10
};

const GFX12: Instructions = Instructions {
    load: &[0xee05_0000, 0x0000_0001, 0x0000_0000],
    wait_for_load: 0xbfc0_0000,
    ..GFX11
};

/// Returns the work-items of each wave. A wave of 64 on RDNA would issue each instruction twice.
pub(crate) fn lanes(arch: Arch) -> u32 {
    if arch.is_cdna() { 64 } else { 32 }
}

fn compute_pgm_rsrc1(arch: Arch) -> u32 {
    let keep_denormals = FLOAT_DENORM_MODE_32.with(FLOAT_DENORM_MODE_FLUSH_NONE)
        | FLOAT_DENORM_MODE_16_64.with(FLOAT_DENORM_MODE_FLUSH_NONE);
    let modes = match arch {
        // The second granule of SGPRs leaves room for those that the hardware reserves.
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            ENABLE_DX10_CLAMP | ENABLE_IEEE_MODE | GRANULATED_WAVEFRONT_SGPR_COUNT.with(1)
        }
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 => {
            ENABLE_DX10_CLAMP | ENABLE_IEEE_MODE | WGP_MODE | MEM_ORDERED
        }
        Arch::Gfx120 => WGP_MODE | MEM_ORDERED,
    };
    keep_denormals | modes
}

fn descriptor(arch: Arch) -> Vec<u32> {
    // Some chips of gfx11.0 may leave a wave32's SGPRs unset unless 16 of them are to be set.
    let user_sgprs = if arch == Arch::Gfx110 { 15 } else { 2 };
    let mut dwords = vec![0; CODE_OFFSET_BYTES / size_of::<u32>()];
    dwords[KERNEL_CODE_ENTRY_BYTE_OFFSET] = CODE_OFFSET_BYTES as u32;
    dwords[COMPUTE_PGM_RSRC1] = compute_pgm_rsrc1(arch);
    dwords[COMPUTE_PGM_RSRC2] = USER_SGPR_COUNT.with(user_sgprs) | ENABLE_SGPR_WORKGROUP_ID_X;
    dwords[KERNEL_CODE_PROPERTIES] = ENABLE_SGPR_KERNARG_SEGMENT_PTR;
    if lanes(arch) == 32 {
        dwords[KERNEL_CODE_PROPERTIES] |= ENABLE_WAVEFRONT_SIZE32;
    }
    dwords
}

/// Returns a page that holds the kernel's descriptor and then its code.
pub(super) fn page(arch: Arch) -> Vec<u32> {
    let instructions = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => GFX9,
        Arch::Gfx103 => GFX10,
        Arch::Gfx110 | Arch::Gfx115 => GFX11,
        Arch::Gfx120 => GFX12,
    };
    let mut dwords = descriptor(arch);
    dwords.push(instructions.shift_lane);
    for _ in 0..LOADS_PER_WAVE {
        dwords.extend(instructions.load);
        dwords.push(instructions.wait_for_load);
        dwords.extend([instructions.add_literal, lanes(arch) * LANE_STRIDE_BYTES]);
    }
    let address_instructions = 1 + LOADS_PER_WAVE;
    for _ in address_instructions..VALU_PER_WAVE {
        dwords.push(instructions.add_floats);
    }
    // The instruction prefetcher reads past the last instruction, so the whole page is filled.
    dwords.resize(PAGE / size_of::<u32>(), instructions.end);
    dwords
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_descriptor_is_that_of_clang() {
        for (arch, expected) in [
            (Arch::Gfx942, [0x00af_0040, 0x84, 0x008]),
            (Arch::Gfx103, [0x60af_0000, 0x84, 0x408]),
            (Arch::Gfx110, [0x60af_0000, 0x9e, 0x408]),
            (Arch::Gfx115, [0x60af_0000, 0x84, 0x408]),
            (Arch::Gfx120, [0x600f_0000, 0x84, 0x408]),
        ] {
            let page = page(arch);
            assert_eq!(page[4], 256, "{arch:?}");
            assert_eq!(page[12..15], expected, "{arch:?}");
        }
    }
}
