//! The register values and packet fields that differ between generations, with one row for each.

use pmu_core::chip::Arch;

use super::control::cp_perfmon_cntl::{DISABLE_AND_RESET, PERFMON_SAMPLE_ENABLE, STOP_COUNTING};
use super::control::sq_perfcounter_ctrl::{
    CS_EN, ES_EN, GS_EN, HS_EN, LS_EN, PS_EN, VMID_MASK, VS_EN,
};
use super::control::sq_perfcounter_ctrl2::VMID_EN;
use super::control::sq_perfcounter_mask::{SH0_MASK, SH1_MASK};
use super::control::sq_perfcounter_select::{SIMD_MASK, SQC_BANK_MASK, SQC_CLIENT_MASK};
use super::control::{RLC_PERFMON_CLK_CNTL_GFX9, RLC_PERFMON_CLK_CNTL_GFX103};
use crate::pm4::packet::{acquire_mem, copy_data};

/// How `GRBM_GFX_INDEX` names a CU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CuAddressing {
    /// The index holds the shader engine, and the CU's number in that engine.
    WithinEngine,
    /// The index holds the shader engine, the shader array, the WGP, and the CU's number in that
    /// WGP.
    WithinWgp,
}

/// What differs between generations, apart from the addresses of the slots.
#[derive(Clone, Copy, Debug)]
pub struct Generation {
    /// The address of `RLC_PERFMON_CLK_CNTL`, which ungates the clock of the counters. There is
    /// none from gfx11 on, where the register is privileged.
    pub clock_control: Option<u32>,
    /// The value of `SQ_PERFCOUNTER_CTRL` that counts every shader stage.
    pub(crate) sq_perfcounter_ctrl: u32,
    /// The value of `SQ_PERFCOUNTER_MASK` that counts every CU, where that register exists.
    pub(crate) sq_perfcounter_mask: Option<u32>,
    /// The value of `SQ_PERFCOUNTER_CTRL2` without `FORCE_EN`, which is its value after a reset.
    pub(crate) sq_perfcounter_ctrl2: u32,
    /// Whether aqlprofile sets `FORCE_EN` even to count a dispatch on that dispatch's own queue.
    pub(crate) forces_own_queue: bool,
    /// What `SQ_PERFCOUNTERn_SELECT` holds beside the event's number.
    pub(crate) sq_select_masks: u32,
    /// Whether each SQ counter is zeroed after its select. PAL does so on gfx11, to cure counters
    /// that are stuck at all ones.
    pub(crate) zeroes_sq_counters: bool,
    /// The value of `CP_PERFMON_CNTL` that stops the counters.
    pub(crate) cp_perfmon_cntl_stop: u32,
    /// The control dword of a `COPY_DATA` from a counter's register to memory.
    pub(crate) copy_data_control: u32,
    /// The `GCR_CNTL` of the `ACQUIRE_MEM` that writes the results back from L2. There is none
    /// where the copies go straight to memory.
    pub(crate) results_flush: Option<u32>,
    pub(crate) cu_addressing: CuAddressing,
}

const ALL_STAGES_BEFORE_GFX11: u32 = PS_EN | VS_EN | GS_EN | ES_EN | HS_EN | LS_EN | CS_EN;

const COPY_32_BIT_REGISTER: u32 = copy_data::SRC_SEL.with(copy_data::SRC_SEL_MEM_MAPPED_REGISTER)
    | copy_data::COUNT_SEL.with(copy_data::COUNT_SEL_32_BITS_OF_DATA);

const GFX9: Generation = Generation {
    clock_control: Some(RLC_PERFMON_CLK_CNTL_GFX9),
    sq_perfcounter_ctrl: ALL_STAGES_BEFORE_GFX11 | VMID_MASK.all_ones(),
    sq_perfcounter_mask: Some(SH0_MASK.all_ones() | SH1_MASK.all_ones()),
    sq_perfcounter_ctrl2: 0,
    forces_own_queue: false,
    sq_select_masks: SQC_BANK_MASK.all_ones() | SQC_CLIENT_MASK.all_ones() | SIMD_MASK.all_ones(),
    zeroes_sq_counters: false,
    cp_perfmon_cntl_stop: STOP_COUNTING,
    copy_data_control: COPY_32_BIT_REGISTER
        | copy_data::DST_SEL.with(copy_data::DST_SEL_MEMORY)
        | copy_data::SRC_CACHE_POLICY.with(copy_data::CACHE_POLICY_STREAM)
        | copy_data::DST_CACHE_POLICY.with(copy_data::CACHE_POLICY_STREAM)
        | copy_data::WR_CONFIRM.with(copy_data::WR_CONFIRM_WAIT_FOR_CONFIRMATION),
    // aqlprofile's flush also invalidates the caches that are being measured. The results are in
    // uncached memory, so it is enough to wait for each write, as RADV does.
    results_flush: None,
    cu_addressing: CuAddressing::WithinEngine,
};

const GFX103: Generation = Generation {
    clock_control: Some(RLC_PERFMON_CLK_CNTL_GFX103),
    sq_perfcounter_ctrl: ALL_STAGES_BEFORE_GFX11,
    sq_perfcounter_mask: None,
    sq_perfcounter_ctrl2: 0,
    forces_own_queue: false,
    // Linux's header for gfx10.3 does not list this field, but aqlprofile and Mesa both set it.
    sq_select_masks: SQC_BANK_MASK.all_ones(),
    zeroes_sq_counters: false,
    // Mesa and PAL both avoid STOP_COUNTING while SQ counters are in use, as a hardware bug.
    cp_perfmon_cntl_stop: DISABLE_AND_RESET,
    copy_data_control: COPY_32_BIT_REGISTER
        | copy_data::DST_SEL.with(copy_data::DST_SEL_TC_L2)
        | copy_data::SRC_CACHE_POLICY.with(copy_data::CACHE_POLICY_LRU)
        | copy_data::DST_CACHE_POLICY.with(copy_data::CACHE_POLICY_LRU),
    results_flush: Some(acquire_mem::GL2_WB | acquire_mem::SEQ.with(acquire_mem::SEQ_FORWARD)),
    cu_addressing: CuAddressing::WithinWgp,
};

const GFX11: Generation = Generation {
    clock_control: None,
    sq_perfcounter_ctrl: PS_EN | GS_EN | HS_EN | CS_EN,
    sq_perfcounter_ctrl2: VMID_EN.all_ones(),
    forces_own_queue: true,
    sq_select_masks: 0,
    zeroes_sq_counters: true,
    cp_perfmon_cntl_stop: STOP_COUNTING,
    ..GFX103
};

const GFX12: Generation = Generation {
    zeroes_sq_counters: false,
    cp_perfmon_cntl_stop: STOP_COUNTING | PERFMON_SAMPLE_ENABLE,
    copy_data_control: COPY_32_BIT_REGISTER
        | copy_data::DST_SEL.with(copy_data::DST_SEL_TC_L2)
        | copy_data::SRC_TEMPORAL.with(copy_data::TEMPORAL_LU)
        | copy_data::DST_TEMPORAL.with(copy_data::TEMPORAL_LU),
    ..GFX11
};

impl Generation {
    /// Returns the generation of `arch`.
    pub const fn of(arch: Arch) -> Self {
        match arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => GFX9,
            Arch::Gfx103 => GFX103,
            Arch::Gfx110 | Arch::Gfx115 => GFX11,
            Arch::Gfx120 => GFX12,
        }
    }
}
