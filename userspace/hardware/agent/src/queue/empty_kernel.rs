//! The kernel that the hardware test launches, whose waves end at once.
//!
//! It is what LLVM 19 makes of an empty OpenCL function. Names are those of LLVM's
//! `AMDHSAKernelDescriptor.h`.

use gpmu_uapi::PAGE;
use pmu_core::chip::Arch;

use crate::bitfield::{Field, bit, bits};

// The dwords of `kernel_descriptor_t` that are not zero.
const KERNEL_CODE_ENTRY_BYTE_OFFSET: usize = 4;
const COMPUTE_PGM_RSRC1: usize = 12;
const COMPUTE_PGM_RSRC2: usize = 13;

// The fields of `COMPUTE_PGM_RSRC1`.
const FLOAT_DENORM_MODE_32: Field = bits(17, 16);
const FLOAT_DENORM_MODE_16_64: Field = bits(19, 18);
const FLOAT_DENORM_MODE_FLUSH_NONE: u32 = 3;
const ENABLE_DX10_CLAMP: u32 = bit(21);
const ENABLE_IEEE_MODE: u32 = bit(23);
const WGP_MODE: u32 = bit(29);
const MEM_ORDERED: u32 = bit(30);

// The fields of `COMPUTE_PGM_RSRC2`.
const ENABLE_SGPR_WORKGROUP_ID_X: u32 = bit(7);

const S_ENDPGM_GFX9: u32 = 0xbf81_0000;
const S_ENDPGM_GFX11: u32 = 0xbfb0_0000;

/// The code follows the descriptor, at the 256-byte alignment that an entry point needs.
const CODE_OFFSET_BYTES: usize = 256;

fn compute_pgm_rsrc1(arch: Arch) -> u32 {
    let keep_denormals = FLOAT_DENORM_MODE_32.with(FLOAT_DENORM_MODE_FLUSH_NONE)
        | FLOAT_DENORM_MODE_16_64.with(FLOAT_DENORM_MODE_FLUSH_NONE);
    let modes = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => ENABLE_DX10_CLAMP | ENABLE_IEEE_MODE,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 => {
            ENABLE_DX10_CLAMP | ENABLE_IEEE_MODE | WGP_MODE | MEM_ORDERED
        }
        Arch::Gfx120 => WGP_MODE | MEM_ORDERED,
    };
    keep_denormals | modes
}

fn s_endpgm(arch: Arch) -> u32 {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 | Arch::Gfx103 => S_ENDPGM_GFX9,
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => S_ENDPGM_GFX11,
    }
}

/// Returns a page that holds the kernel's descriptor and then its code.
pub(super) fn page(arch: Arch) -> Vec<u32> {
    let mut dwords = vec![0; CODE_OFFSET_BYTES / size_of::<u32>()];
    dwords[KERNEL_CODE_ENTRY_BYTE_OFFSET] = CODE_OFFSET_BYTES as u32;
    dwords[COMPUTE_PGM_RSRC1] = compute_pgm_rsrc1(arch);
    dwords[COMPUTE_PGM_RSRC2] = ENABLE_SGPR_WORKGROUP_ID_X;
    // The instruction prefetcher reads past the first instruction, so the whole page is filled.
    dwords.resize(PAGE / size_of::<u32>(), s_endpgm(arch));
    dwords
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_descriptor_and_the_code_have_the_expected_dwords() {
        for (arch, rsrc1, instruction) in [
            (Arch::Gfx942, 0x00af_0000, 0xbf81_0000),
            (Arch::Gfx103, 0x60af_0000, 0xbf81_0000),
            (Arch::Gfx110, 0x60af_0000, 0xbfb0_0000),
            (Arch::Gfx120, 0x600f_0000, 0xbfb0_0000),
        ] {
            let mut expected = vec![0; 64];
            expected[4] = 256;
            expected[12] = rsrc1;
            expected[13] = 0x80;
            expected.resize(1024, instruction);
            assert_eq!(page(arch), expected, "{arch:?}");
        }
    }
}
