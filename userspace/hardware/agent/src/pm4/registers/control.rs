//! The control registers. Each address is followed by a module of the same name with its fields.

/// Chooses which instances of a block the other registers refer to.
pub const GRBM_GFX_INDEX: u32 = 0xc200;

pub(crate) mod grbm_gfx_index {
    use crate::bitfield::{Field, bit, bits};

    // gfx11.5 and gfx12 narrow some of the three indices, but do not move them. The headers of
    // gfx9 have `SH` for `SA`.
    pub(crate) const INSTANCE_INDEX: Field = bits(7, 0);
    pub(crate) const SA_INDEX: Field = bits(15, 8);
    pub(crate) const SE_INDEX: Field = bits(23, 16);
    pub(crate) const SA_BROADCAST_WRITES: u32 = bit(29);
    pub(crate) const INSTANCE_BROADCAST_WRITES: u32 = bit(30);
    pub(crate) const SE_BROADCAST_WRITES: u32 = bit(31);

    /// Writes reach every instance. The kernel expects each job to leave the register like this.
    pub(crate) const BROADCAST: u32 =
        SE_BROADCAST_WRITES | SA_BROADCAST_WRITES | INSTANCE_BROADCAST_WRITES;

    /// On RDNA, this part of `INSTANCE_INDEX` chooses a WGP. The bits below it choose the CU.
    pub(crate) const INSTANCE_WGP: Field = bits(7, 2);
}

/// Resets, starts, samples and stops the counters of all blocks at once. The headers of gfx12 call
/// this address `CP_PERFMON_CNTL_1`.
pub const CP_PERFMON_CNTL: u32 = 0xd808;

pub(crate) mod cp_perfmon_cntl {
    use crate::bitfield::{Field, bit, bits};

    const PERFMON_STATE: Field = bits(3, 0);
    pub(crate) const DISABLE_AND_RESET: u32 = PERFMON_STATE.with(0);
    pub(crate) const START_COUNTING: u32 = PERFMON_STATE.with(1);
    pub(crate) const STOP_COUNTING: u32 = PERFMON_STATE.with(2);

    /// Latches every counter into its `_LO` and `_HI` registers.
    pub(crate) const PERFMON_SAMPLE_ENABLE: u32 = bit(10);
}

/// Chooses the shader stages whose waves are counted.
pub const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
/// The counterpart of [`SQ_PERFCOUNTER_CTRL`] for the SQG block, with the same fields.
pub const SQG_PERFCOUNTER_CTRL: u32 = 0xd9d8;

pub(crate) mod sq_perfcounter_ctrl {
    use crate::bitfield::{Field, bit, bits};

    // gfx11 and later lack the stages VS, ES and LS.
    pub(crate) const PS_EN: u32 = bit(0);
    pub(crate) const VS_EN: u32 = bit(1);
    pub(crate) const GS_EN: u32 = bit(2);
    pub(crate) const ES_EN: u32 = bit(3);
    pub(crate) const HS_EN: u32 = bit(4);
    pub(crate) const LS_EN: u32 = bit(5);
    pub(crate) const CS_EN: u32 = bit(6);
    /// Only gfx9 has this field. On later chips some of its bits turn counting off for a pipe.
    pub(crate) const VMID_MASK: Field = bits(31, 16);
}

/// Chooses the CUs whose waves are counted. Only gfx9 has this register.
pub const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;

pub(crate) mod sq_perfcounter_mask {
    use crate::bitfield::{Field, bits};

    pub(crate) const SH0_MASK: Field = bits(15, 0);
    pub(crate) const SH1_MASK: Field = bits(31, 16);
}

/// Chooses whose waves are counted: those of other queues too, and from gfx11 on, which VMIDs.
pub const SQ_PERFCOUNTER_CTRL2: u32 = 0xd9e2;
/// The counterpart of [`SQ_PERFCOUNTER_CTRL2`] for the SQG block, with the same fields.
pub const SQG_PERFCOUNTER_CTRL2: u32 = 0xd9da;

pub(crate) mod sq_perfcounter_ctrl2 {
    use crate::bitfield::{Field, bit, bits};

    /// Counts the waves of queues that have not set `COMPUTE_PERFCOUNT_ENABLE`.
    pub(crate) const FORCE_EN: u32 = bit(0);
    /// gfx11 and later have this field.
    pub(crate) const VMID_EN: Field = bits(16, 1);
}

/// The fields of `SQ_PERFCOUNTERn_SELECT` that lie above the event's number, as gfx9 has them.
///
/// In the selects of every block, the event's number (`PERF_SEL`) begins at bit 0.
pub(crate) mod sq_perfcounter_select {
    use crate::bitfield::{Field, bits};

    pub(crate) const SQC_BANK_MASK: Field = bits(15, 12);
    pub(crate) const SQC_CLIENT_MASK: Field = bits(19, 16);
    pub(crate) const SIMD_MASK: Field = bits(27, 24);
}

/// Ungates the clock of the counters on gfx9.
pub(crate) const RLC_PERFMON_CLK_CNTL_GFX9: u32 = 0xdcbf;
/// Ungates the clock of the counters on gfx10.3.
pub(crate) const RLC_PERFMON_CLK_CNTL_GFX103: u32 = 0xdce4;

pub(crate) mod rlc_perfmon_clk_cntl {
    use crate::bitfield::{Field, bits};

    const PERFMON_CLOCK_STATE: Field = bits(0, 0);
    pub(crate) const CLOCK_GATED: u32 = PERFMON_CLOCK_STATE.with(0);
    pub(crate) const CLOCK_RUNNING: u32 = PERFMON_CLOCK_STATE.with(1);
}

/// Has the waves of one queue counted. Each queue has a copy of this register.
pub const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;

pub(crate) mod compute_perfcount_enable {
    use crate::bitfield::bit;

    pub(crate) const PERFCOUNT_ENABLE: u32 = bit(0);
}
