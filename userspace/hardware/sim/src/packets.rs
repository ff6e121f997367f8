//! The opcodes and fields of the PM4 packets that the simulator understands.
//!
//! Names are those of Linux's `soc15d.h` and `nvd.h`, less the prefix `PACKET3_`. The agent has a
//! separate copy of these facts, on purpose.

use pmu_core::chip::Arch;

use crate::bitfield::Field;

// The fields of a packet's header.
pub(crate) const HEADER_FLAGS: Field = Field::bits(7, 0);
pub(crate) const HEADER_OPCODE: Field = Field::bits(15, 8);
/// The number of dwords in the body, less one.
pub(crate) const HEADER_COUNT: Field = Field::bits(29, 16);
pub(crate) const HEADER_TYPE: Field = Field::bits(31, 30);
pub(crate) const PACKET_TYPE3: u32 = 3;

// Opcodes.
const NOP: u32 = 0x10;
pub(crate) const PRED_EXEC: u32 = 0x23;
const INDIRECT_BUFFER: u32 = 0x3f;
pub(crate) const COPY_DATA: u32 = 0x40;
pub(crate) const EVENT_WRITE: u32 = 0x46;
pub(crate) const ACQUIRE_MEM: u32 = 0x58;
pub(crate) const SET_SH_REG: u32 = 0x76;
pub(crate) const SET_UCONFIG_REG: u32 = 0x79;

// The two packets that write a register give its address relative to these.
pub(crate) const SET_SH_REG_START: u32 = 0x2c00;
pub(crate) const SET_UCONFIG_REG_START: u32 = 0xc000;

/// A NOP whose count is all ones has no body.
pub(crate) const ONE_DWORD_NOP: u32 =
    HEADER_TYPE.with(PACKET_TYPE3) | HEADER_COUNT.mask() | HEADER_OPCODE.with(NOP);

// The fields of `PRED_EXEC`.
pub(crate) const EXEC_COUNT: Field = Field::bits(13, 0);
pub(crate) const PRED_EXEC_RESERVED: Field = Field::bits(23, 14);
pub(crate) const VIRTUAL_XCC_ID_SELECT: Field = Field::bits(31, 24);

/// The header of an `INDIRECT_BUFFER`, whose body has three dwords.
pub(crate) const INDIRECT_BUFFER_HEADER: u32 =
    HEADER_TYPE.with(PACKET_TYPE3) | HEADER_COUNT.with(3 - 1) | HEADER_OPCODE.with(INDIRECT_BUFFER);
// The fields of the last of those dwords.
pub(crate) const IB_SIZE: Field = Field::bits(19, 0);
pub(crate) const IB_VALID: Field = Field::bit(23);

// The fields of `EVENT_WRITE`.
const EVENT_TYPE: Field = Field::bits(5, 0);
const EVENT_TYPE_CS_PARTIAL_FLUSH: u32 = 7;
const EVENT_INDEX: Field = Field::bits(11, 8);
const EVENT_INDEX_CS_PARTIAL_FLUSH: u32 = 4;
/// The only body of an `EVENT_WRITE` that is accepted.
pub(crate) const CS_PARTIAL_FLUSH: u32 =
    EVENT_TYPE.with(EVENT_TYPE_CS_PARTIAL_FLUSH) | EVENT_INDEX.with(EVENT_INDEX_CS_PARTIAL_FLUSH);

// The fields of the control dword of `COPY_DATA`. On gfx12, the cache policies are temporal hints.
const SRC_SEL: Field = Field::bits(3, 0);
const SRC_SEL_MEM_MAPPED_REGISTER: u32 = 0;
const SRC_SEL_GPU_CLOCK_COUNT: u32 = 9;
const DST_SEL: Field = Field::bits(11, 8);
const DST_SEL_TC_L2: u32 = 2;
const DST_SEL_MEMORY: u32 = 5;
const SRC_CACHE_POLICY: Field = Field::bits(14, 13);
const DST_CACHE_POLICY: Field = Field::bits(26, 25);
const CACHE_POLICY_LRU: u32 = 0;
const CACHE_POLICY_STREAM: u32 = 1;
const TEMPORAL_LU: u32 = 3;
const COUNT_SEL_64_BITS_OF_DATA: Field = Field::bit(16);
const WR_CONFIRM: Field = Field::bit(20);

/// The control dword of a `COPY_DATA` from the GPU's clock.
pub(crate) const COPY_TIMESTAMP_CONTROL: u32 = SRC_SEL.with(SRC_SEL_GPU_CLOCK_COUNT)
    | DST_SEL.with(DST_SEL_MEMORY)
    | COUNT_SEL_64_BITS_OF_DATA.mask()
    | WR_CONFIRM.mask();

/// Whether a control dword is accepted in a `COPY_DATA` from a register. It must be the one that
/// aqlprofile uses, and may also wait for the write to be confirmed.
pub(crate) fn is_copy_register_control(arch: Arch, control: u32) -> bool {
    control & !WR_CONFIRM.mask() == copy_register_control(arch)
}

/// Whether the write of a `COPY_DATA` is done before the next packet begins.
pub(crate) fn confirms_write(control: u32) -> bool {
    WR_CONFIRM.is_set(control)
}

fn copy_register_control(arch: Arch) -> u32 {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            copy_register_to(DST_SEL_MEMORY, CACHE_POLICY_STREAM)
        }
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 => {
            copy_register_to(DST_SEL_TC_L2, CACHE_POLICY_LRU)
        }
        Arch::Gfx120 => copy_register_to(DST_SEL_TC_L2, TEMPORAL_LU),
    }
}

fn copy_register_to(dst_sel: u32, cache_policy: u32) -> u32 {
    SRC_SEL.with(SRC_SEL_MEM_MAPPED_REGISTER)
        | DST_SEL.with(dst_sel)
        | SRC_CACHE_POLICY.with(cache_policy)
        | DST_CACHE_POLICY.with(cache_policy)
}

/// The bits of `COHER_CNTL` that invalidate the vector L1, L2, the scalar cache and the instruction
/// cache.
const COHER_CNTL_INVALIDATIONS: u32 =
    Field::bits(23, 22).mask() | Field::bit(27).mask() | Field::bit(29).mask();
/// The fields `GLI_INV`, `GLK_INV`, `GLV_INV`, `GL1_INV` and `GL2_INV` of `GCR_CNTL`.
const GCR_CNTL_INVALIDATIONS: u32 =
    Field::bits(1, 0).mask() | Field::bits(9, 7).mask() | Field::bit(14).mask();

/// What an `ACQUIRE_MEM` does to the caches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheAction {
    WriteBack,
    Invalidate,
}

/// Decodes the body of an `ACQUIRE_MEM`, unless it lacks the form that the packet has on `arch`.
pub(crate) fn decode_acquire_mem(arch: Arch, body: &[u32]) -> Option<CacheAction> {
    // The five dwords in the middle are the size and the base of the range, and the poll interval.
    let invalidations = match (arch.is_cdna(), body) {
        (true, [coher_cntl, _, _, _, _, _]) => coher_cntl & COHER_CNTL_INVALIDATIONS,
        (false, [0, _, _, _, _, _, gcr_cntl]) => gcr_cntl & GCR_CNTL_INVALIDATIONS,
        _ => return None,
    };
    Some(if invalidations == 0 {
        CacheAction::WriteBack
    } else {
        CacheAction::Invalidate
    })
}
