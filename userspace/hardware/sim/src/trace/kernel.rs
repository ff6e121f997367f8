//! The kernel of the synthetic trace: a tiled matrix product, in two versions. One waits for memory
//! and for LDS, and the other has the usual fixes for that.

use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::Instruction;

pub(super) const SOURCE_FILE: &str = "tiled_gemm.hip";
/// The address of the first instruction in the code object.
pub(super) const ENTRY_VADDR: u64 = 0x1700;
/// How many times the source's inner loop is unrolled.
const MULTIPLY_STEPS: usize = 4;

/// The instruction that writes a marker into the trace.
pub(super) const WRITE_MARKER: &str = "s_ttracedata";
/// The instruction that goes back to the start of the loop. Its operand comes from the addresses.
const LOOP_BRANCH: &str = "s_cbranch_scc1";

/// A version of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelVersion {
    /// Each tile is loaded just before it is needed, and each step reads both operands from LDS.
    Naive,
    /// Each tile is loaded one iteration ahead, and one operand stays in registers.
    Optimized,
}

impl KernelVersion {
    /// Returns the kernel's source. What the two versions share is on the same lines in both.
    pub(super) fn source(self) -> &'static str {
        match self {
            KernelVersion::Naive => include_str!("tiled_gemm.hip"),
            KernelVersion::Optimized => include_str!("tiled_gemm_optimized.hip"),
        }
    }

    /// Returns the loads that come before the loop.
    fn first_loads(self) -> &'static [Row] {
        match self {
            KernelVersion::Naive => &[],
            KernelVersion::Optimized => LOAD_FIRST_TILE,
        }
    }

    fn load_tile(self) -> &'static [Row] {
        match self {
            KernelVersion::Naive => LOAD_TILE,
            KernelVersion::Optimized => STORE_TILE_AND_LOAD_NEXT,
        }
    }

    /// Returns the reads from LDS that each step of the multiplication begins with.
    fn operand_reads(self) -> &'static [Row] {
        match self {
            KernelVersion::Naive => &[READ_A, READ_B],
            KernelVersion::Optimized => &[READ_A],
        }
    }

    /// Returns the index of the first line of the loop. Both chips have every line before it.
    pub(super) fn loop_start(self) -> usize {
        PROLOGUE.len() + self.first_loads().len()
    }
}

/// A part of the kernel that is named by markers.
pub(super) struct MarkerScope {
    pub(super) id: u32,
    pub(super) name: &'static str,
}

const LOAD_TILE_SCOPE: MarkerScope = MarkerScope {
    id: 1,
    name: "load_tile",
};
const MULTIPLY_SCOPE: MarkerScope = MarkerScope {
    id: 2,
    name: "multiply",
};
pub(super) const SCOPES: [MarkerScope; 2] = [LOAD_TILE_SCOPE, MULTIPLY_SCOPE];

// The fields of a marker. One that has both bits pops the wave's scope, and then pushes another.
const MARKER_POP: u32 = 1 << 0;
const MARKER_PUSH: u32 = 1 << 1;
const MARKER_ID_SHIFT: u32 = 2;

/// What the three markers of each iteration write, in their order.
pub(super) const MARKER_VALUES: [u32; 3] = [
    MARKER_PUSH | (LOAD_TILE_SCOPE.id << MARKER_ID_SHIFT),
    MARKER_POP | MARKER_PUSH | (MULTIPLY_SCOPE.id << MARKER_ID_SHIFT),
    MARKER_POP,
];

/// An instruction, in the assembly of each chip that has it.
struct Row {
    gfx942: Option<&'static str>,
    gfx1201: Option<&'static str>,
    bytes: u8,
    /// The lines of the source that the instruction comes from, innermost first.
    source_lines: &'static [u32],
}

const fn differs(
    gfx942: &'static str,
    gfx1201: &'static str,
    bytes: u8,
    source_lines: &'static [u32],
) -> Row {
    Row {
        gfx942: Some(gfx942),
        gfx1201: Some(gfx1201),
        bytes,
        source_lines,
    }
}

const fn same(text: &'static str, bytes: u8, source_lines: &'static [u32]) -> Row {
    differs(text, text, bytes, source_lines)
}

const fn only_gfx942(text: &'static str, bytes: u8, source_lines: &'static [u32]) -> Row {
    Row {
        gfx1201: None,
        ..same(text, bytes, source_lines)
    }
}

const fn only_gfx1201(text: &'static str, bytes: u8, source_lines: &'static [u32]) -> Row {
    Row {
        gfx942: None,
        ..same(text, bytes, source_lines)
    }
}

#[rustfmt::skip]
const PROLOGUE: &[Row] = &[
    differs("s_load_dwordx8 s[4:11], s[0:1], 0x0", "s_load_b256 s[4:11], s[0:1], 0x0", 8, &[23]),
    same("v_lshlrev_b32_e32 v1, 4, v0", 4, &[26]),
    same("v_mov_b32_e32 v20, 0", 4, &[25]),
    same("s_mov_b32 s12, 0", 4, &[26]),
    differs("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0x0", 4, &[26]),
];

#[rustfmt::skip]
const LOAD_TILE: &[Row] = &[
    same(WRITE_MARKER, 4, &[5, 27]),
    differs("global_load_dwordx4 v[4:7], v1, s[4:5]", "global_load_b128 v[4:7], v1, s[4:5]", 8, &[6, 27]),
    differs("global_load_dwordx4 v[8:11], v1, s[6:7]", "global_load_b128 v[8:11], v1, s[6:7]", 8, &[7, 27]),
    differs("v_add_u32_e32 v1, 0x1000, v1", "v_add_nc_u32_e32 v1, 0x1000, v1", 8, &[26]),
    differs("s_waitcnt vmcnt(1)", "s_wait_loadcnt 0x1", 4, &[8, 27]),
    differs("ds_write_b128 v2, v[4:7]", "ds_store_b128 v2, v[4:7]", 8, &[8, 27]),
    differs("s_waitcnt vmcnt(0)", "s_wait_loadcnt 0x0", 4, &[9, 27]),
    differs("ds_write_b128 v2, v[8:11] offset:4096", "ds_store_b128 v2, v[8:11] offset:4096", 8, &[9, 27]),
    differs("s_waitcnt lgkmcnt(0)", "s_wait_dscnt 0x0", 4, &[10, 27]),
    only_gfx1201("s_barrier_signal -1", 4, &[10, 27]),
    differs("s_barrier", "s_barrier_wait 0xffff", 4, &[10, 27]),
    same(WRITE_MARKER, 4, &[14, 28]),
];

#[rustfmt::skip]
const LOAD_FIRST_TILE: &[Row] = &[
    differs("global_load_dwordx4 v[4:7], v1, s[4:5]", "global_load_b128 v[4:7], v1, s[4:5]", 8, &[24]),
    differs("global_load_dwordx4 v[8:11], v1, s[6:7]", "global_load_b128 v[8:11], v1, s[6:7]", 8, &[24]),
];

#[rustfmt::skip]
const STORE_TILE_AND_LOAD_NEXT: &[Row] = &[
    same(WRITE_MARKER, 4, &[5, 27]),
    differs("v_add_u32_e32 v1, 0x1000, v1", "v_add_nc_u32_e32 v1, 0x1000, v1", 8, &[26]),
    differs("s_waitcnt vmcnt(1)", "s_wait_loadcnt 0x1", 4, &[6, 27]),
    differs("ds_write_b128 v2, v[4:7]", "ds_store_b128 v2, v[4:7]", 8, &[6, 27]),
    differs("s_waitcnt vmcnt(0)", "s_wait_loadcnt 0x0", 4, &[7, 27]),
    differs("ds_write_b128 v2, v[8:11] offset:4096", "ds_store_b128 v2, v[8:11] offset:4096", 8, &[7, 27]),
    differs("s_waitcnt lgkmcnt(0)", "s_wait_dscnt 0x0", 4, &[8, 27]),
    differs("global_load_dwordx4 v[4:7], v1, s[4:5]", "global_load_b128 v[4:7], v1, s[4:5]", 8, &[8, 27]),
    differs("global_load_dwordx4 v[8:11], v1, s[6:7]", "global_load_b128 v[8:11], v1, s[6:7]", 8, &[9, 27]),
    only_gfx1201("s_barrier_signal -1", 4, &[10, 27]),
    differs("s_barrier", "s_barrier_wait 0xffff", 4, &[10, 27]),
    same(WRITE_MARKER, 4, &[14, 28]),
    differs("ds_read_b128 v[16:19], v3 offset:4096", "ds_load_b128 v[16:19], v3 offset:4096", 8, &[15, 28]),
];

#[rustfmt::skip]
const READ_A: Row = differs("ds_read_b128 v[12:15], v3", "ds_load_b128 v[12:15], v3", 8, &[17, 28]);

#[rustfmt::skip]
const READ_B: Row = differs("ds_read_b128 v[16:19], v3 offset:4096", "ds_load_b128 v[16:19], v3 offset:4096", 8, &[17, 28]);

#[rustfmt::skip]
const MULTIPLY: &[Row] = &[
    same("v_xor_b32_e32 v3, 64, v3", 4, &[17, 28]),
    differs("s_waitcnt lgkmcnt(0)", "s_wait_dscnt 0x0", 4, &[18, 28]),
    differs("v_mfma_f32_16x16x16_f16 v[20:23], v[12:13], v[16:17], v[20:23]", "v_wmma_f32_16x16x16_f16 v[20:27], v[12:15], v[16:19], v[20:27]", 8, &[18, 28]),
    only_gfx942("v_mfma_f32_16x16x16_f16 v[20:23], v[14:15], v[18:19], v[20:23]", 8, &[18, 28]),
];

#[rustfmt::skip]
const EPILOGUE: &[Row] = &[
    same(WRITE_MARKER, 4, &[20, 28]),
    differs("s_add_i32 s12, s12, 1", "s_add_co_i32 s12, s12, 1", 4, &[26]),
    same("s_cmp_lt_i32 s12, s10", 4, &[26]),
    same(LOOP_BRANCH, 4, &[26]),
    same("v_mul_f32_e32 v20, s11, v20", 4, &[30]),
    differs("global_store_dwordx4 v1, v[20:23], s[8:9]", "global_store_b128 v1, v[20:23], s[8:9]", 8, &[30]),
    same("s_endpgm", 4, &[31]),
];

/// An instruction of the kernel, as it is on one chip.
pub(super) struct Line {
    pub(super) vaddr: u64,
    pub(super) text: String,
    pub(super) instruction: Instruction,
    /// The lines of the source that the instruction comes from, innermost first.
    pub(super) source_lines: &'static [u32],
}

/// Assembles the kernel for a generation.
pub(super) fn lines(generation: Generation, version: KernelVersion) -> Vec<Line> {
    let mut parts = vec![PROLOGUE, version.first_loads(), version.load_tile()];
    for _ in 0..MULTIPLY_STEPS {
        parts.extend([version.operand_reads(), MULTIPLY]);
    }
    parts.push(EPILOGUE);

    let mut lines: Vec<Line> = Vec::new();
    let mut vaddr = ENTRY_VADDR;
    for row in parts.into_iter().flatten() {
        let assembly = if generation == Generation::Gfx9 {
            row.gfx942
        } else {
            row.gfx1201
        };
        let Some(assembly) = assembly else {
            continue;
        };
        let next_vaddr = vaddr + u64::from(row.bytes);
        let text = if assembly == LOOP_BRANCH {
            let operand = branch_operand(next_vaddr, lines[version.loop_start()].vaddr);
            format!("{assembly} {operand}")
        } else {
            assembly.to_owned()
        };
        lines.push(Line {
            vaddr,
            instruction: Instruction::parse(generation, &text, row.bytes),
            text,
            source_lines: row.source_lines,
        });
        vaddr = next_vaddr;
    }
    lines
}

/// Returns a branch's operand: the distance in dwords from the next instruction to the target, as
/// 16 bits of two's complement.
fn branch_operand(next_vaddr: u64, target_vaddr: u64) -> u16 {
    let distance_bytes = target_vaddr.wrapping_sub(next_vaddr);
    (distance_bytes / size_of::<u32>() as u64) as u16
}
