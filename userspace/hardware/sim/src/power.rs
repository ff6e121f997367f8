//! A GPU's power level, as `amdgpu_ctx.c` lets contexts set it.

use gpmu_uapi::drm::{CTX_STABLE_PSTATE_NONE, CTX_STABLE_PSTATE_PEAK};
use gpmu_uapi::{Errno, now_ns};

use crate::ioctl::require;

/// What `power_dpm_force_performance_level` shows for each `CTX_STABLE_PSTATE_` value.
const LEVEL_NAMES: [&str; 5] = [
    "auto",
    "profile_standard",
    "profile_min_sclk",
    "profile_min_mclk",
    "profile_peak",
];

#[derive(Default)]
pub(crate) struct PowerLevel {
    /// One of the `CTX_STABLE_PSTATE_` values.
    pstate: u32,
    /// Whether the user's level `manual` is in force, which contexts see as no stable state.
    is_manual: bool,
    /// The context that has set the level.
    owner: Option<u32>,
    refused_until_ns: u64,
}

impl PowerLevel {
    pub(crate) fn pstate(&self) -> u32 {
        self.pstate
    }

    /// Whether a profiling level is in force.
    pub(crate) fn is_stable(&self) -> bool {
        self.pstate != CTX_STABLE_PSTATE_NONE
    }

    pub(crate) fn level_name(&self) -> &'static str {
        if self.is_manual {
            return "manual";
        }
        LEVEL_NAMES[self.pstate as usize]
    }

    pub(crate) fn set_pstate(&mut self, context_id: u32, pstate: u32) -> Result<(), Errno> {
        require(pstate <= CTX_STABLE_PSTATE_PEAK)?;
        let has_other_owner = self.owner.is_some_and(|owner| owner != context_id);
        if has_other_owner || now_ns() < self.refused_until_ns {
            return Err(Errno::EBUSY);
        }
        if pstate != self.pstate {
            self.owner = Some(context_id);
            self.pstate = pstate;
            self.is_manual = false;
        }
        Ok(())
    }

    /// Undoes what a context that is being freed has set. amdgpu goes back to `auto`, and not to a
    /// level that the user had set before.
    pub(crate) fn release(&mut self, context_id: u32) {
        if self.owner == Some(context_id) {
            self.owner = None;
            self.pstate = CTX_STABLE_PSTATE_NONE;
        }
    }

    /// Does what writing `manual` to sysfs does, which overrides any context.
    pub(crate) fn set_manual(&mut self) {
        self.owner = None;
        self.pstate = CTX_STABLE_PSTATE_NONE;
        self.is_manual = true;
    }

    /// Has another program hold a level that is no use for profiling, until `until_ns`.
    pub(crate) fn take_over(&mut self, until_ns: u64) {
        self.owner = None;
        self.pstate = CTX_STABLE_PSTATE_NONE;
        self.refused_until_ns = until_ns;
    }
}
