//! The kernel of the synthetic trace: a tiled matrix product that loads each tile just before it needs it.

use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::Instruction;

pub(super) const SOURCE: &str = include_str!("tiled_gemm.hip");
pub(super) const FILE: &str = "tiled_gemm.hip";
pub(super) const ENTRY: u64 = 0x1700;
pub(super) const MARKERS: [&str; 2] = ["load_tile", "multiply"];
/// What each `s_ttracedata` writes: enter the first scope, replace it by the second, and leave.
pub(super) const MARKER_VALUES: [u32; 3] = [(1 << 2) | 2, (2 << 2) | 3, 1];

/// Assembly for gfx942 and, if it differs, for gfx1201; its bytes; and its lines of source, innermost first.
type Row = (&'static str, &'static str, u8, &'static [u32]);
const SAME: &str = "=";

#[rustfmt::skip]
const PROLOGUE: &[Row] = &[
    ("s_load_dwordx8 s[4:11], s[0:1], 0x0", "s_load_b256 s[4:11], s[0:1], 0x0", 8, &[23]),
    ("v_lshlrev_b32_e32 v1, 4, v0", SAME, 4, &[26]),
    ("v_mov_b32_e32 v20, 0", SAME, 4, &[25]),
    ("s_mov_b32 s12, 0", SAME, 4, &[26]),
    ("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0x0", 4, &[26]),
];
#[rustfmt::skip]
const LOAD: &[Row] = &[
    ("s_ttracedata", SAME, 4, &[5, 27]),
    ("global_load_dwordx4 v[4:7], v1, s[4:5]", "global_load_b128 v[4:7], v1, s[4:5]", 8, &[6, 27]),
    ("global_load_dwordx4 v[8:11], v1, s[6:7]", "global_load_b128 v[8:11], v1, s[6:7]", 8, &[7, 27]),
    ("v_add_u32_e32 v1, 0x1000, v1", "v_add_nc_u32_e32 v1, 0x1000, v1", 8, &[26]),
    ("s_waitcnt vmcnt(1)", "s_wait_loadcnt 0x1", 4, &[8, 27]),
    ("ds_write_b128 v2, v[4:7]", "ds_store_b128 v2, v[4:7]", 8, &[8, 27]),
    ("s_waitcnt vmcnt(0)", "s_wait_loadcnt 0x0", 4, &[9, 27]),
    ("ds_write_b128 v2, v[8:11] offset:4096", "ds_store_b128 v2, v[8:11] offset:4096", 8, &[9, 27]),
    ("s_waitcnt lgkmcnt(0)", "s_wait_dscnt 0x0", 4, &[10, 27]),
    ("", "s_barrier_signal -1", 4, &[10, 27]),
    ("s_barrier", "s_barrier_wait 0xffff", 4, &[10, 27]),
    ("s_ttracedata", SAME, 4, &[14, 28]),
];
#[rustfmt::skip]
const STEP: &[Row] = &[
    ("ds_read_b128 v[12:15], v3", "ds_load_b128 v[12:15], v3", 8, &[17, 28]),
    ("ds_read_b128 v[16:19], v3 offset:4096", "ds_load_b128 v[16:19], v3 offset:4096", 8, &[17, 28]),
    ("v_xor_b32_e32 v3, 64, v3", SAME, 4, &[17, 28]),
    ("s_waitcnt lgkmcnt(0)", "s_wait_dscnt 0x0", 4, &[18, 28]),
    ("v_mfma_f32_16x16x16_f16 v[20:23], v[12:13], v[16:17], v[20:23]", "v_wmma_f32_16x16x16_f16 v[20:27], v[12:15], v[16:19], v[20:27]", 8, &[18, 28]),
    ("v_mfma_f32_16x16x16_f16 v[20:23], v[14:15], v[18:19], v[20:23]", "", 8, &[18, 28]),
];
#[rustfmt::skip]
const EPILOGUE: &[Row] = &[
    ("s_ttracedata", SAME, 4, &[20, 28]),
    ("s_add_i32 s12, s12, 1", "s_add_co_i32 s12, s12, 1", 4, &[26]),
    ("s_cmp_lt_i32 s12, s10", SAME, 4, &[26]),
    ("s_cbranch_scc1", SAME, 4, &[26]),
    ("v_mul_f32_e32 v20, s11, v20", SAME, 4, &[30]),
    ("global_store_dwordx4 v1, v[20:23], s[8:9]", "global_store_b128 v1, v[20:23], s[8:9]", 8, &[30]),
    ("s_endpgm", SAME, 4, &[31]),
];

pub(super) struct Line {
    pub(super) vaddr: u64,
    pub(super) text: String,
    pub(super) instruction: Instruction,
    pub(super) source: &'static [u32],
}

/// The index of the loop's first line.
pub(super) const LOOP: usize = PROLOGUE.len();

pub(super) fn lines(generation: Generation) -> Vec<Line> {
    let (mut lines, mut vaddr) = (Vec::<Line>::new(), ENTRY);
    for &(old, new, size, source) in [PROLOGUE, LOAD, STEP, STEP, STEP, STEP, EPILOGUE]
        .into_iter()
        .flatten()
    {
        let text = match if generation == Generation::Gfx9 || new == SAME {
            old
        } else {
            new
        } {
            "" => continue,
            branch @ "s_cbranch_scc1" => {
                format!(
                    "{branch} {}",
                    (lines[LOOP].vaddr.wrapping_sub(vaddr + 4) / 4) as u16
                )
            }
            text => text.into(),
        };
        lines.push(Line {
            vaddr,
            instruction: Instruction::parse(generation, &text, size),
            text,
            source,
        });
        vaddr += u64::from(size);
    }
    lines
}
