//! The registers that control the counters, and the values that are written to them.
//!
//! Addresses count dwords. Names, addresses and fields are from Linux's `gc_*_offset.h` and
//! `gc_*_sh_mask.h`. The values are those that aqlprofile writes.

pub(super) mod control;
mod generation;
mod slots;

pub use self::control::{
    COMPUTE_PERFCOUNT_ENABLE, CP_PERFMON_CNTL, GRBM_GFX_INDEX, SQ_PERFCOUNTER_CTRL,
    SQ_PERFCOUNTER_CTRL2, SQ_PERFCOUNTER_MASK, SQG_PERFCOUNTER_CTRL, SQG_PERFCOUNTER_CTRL2,
};
pub(super) use self::generation::CuAddressing;
pub use self::generation::Generation;
pub use self::slots::{Slot, slots};
