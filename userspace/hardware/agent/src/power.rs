//! RDNA's stable power state. Without it the counters' clock is gated, and many of them read zero.

use gpmu_uapi::drm::{self, Render};
use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;

use crate::context::Context;
use crate::fault::Fault;

/// Root can change the power level through sysfs at any time, so the level is read this often.
const RECHECK_INTERVAL_NS: u64 = 1_000_000_000;

/// Whether the counters of `arch` depend on the stable power state.
pub(crate) fn is_needed_on(arch: Arch) -> bool {
    match arch {
        // The start sequence ungates the counters' clock, and the GPU keeps its speed.
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => false,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => true,
    }
}

/// Watches a GPU's power state, and may hold the stable one.
///
/// amdgpu restores the earlier level when the context is freed, even if the process is killed.
pub(crate) struct PowerState {
    context: Context,
    changed_level: bool,
    /// Whether a profiling level was in force at `checked_ns`.
    is_stable: bool,
    checked_ns: u64,
}

impl PowerState {
    /// Starts watching the power state, without changing it.
    pub(crate) fn watch(render: Render) -> Result<Self, Fault> {
        let mut power = Self {
            context: Context::new(render)?,
            changed_level: false,
            is_stable: false,
            checked_ns: 0,
        };
        power.check();
        Ok(power)
    }

    /// Takes the stable power state, unless a profiling level is in force already.
    pub(crate) fn make_stable(&mut self) -> Result<(), Fault> {
        if self.is_stable {
            return Ok(());
        }
        let result = self
            .context
            .set_stable_pstate(drm::CTX_STABLE_PSTATE_STANDARD);
        self.changed_level = result.is_ok();

        // A refusal does no harm if someone else has set a profiling level in the meantime.
        self.check();
        if self.is_stable {
            return Ok(());
        }
        let reason = match result {
            Ok(()) => "it had no effect",
            Err(errno) => errno.desc(),
        };
        let detail = format!("the stable power state was refused: {reason}");
        Err(Fault::new(Cause::PowerRefused, detail))
    }

    /// Whether this value has changed the GPU's power level.
    pub(crate) fn changed_level(&self) -> bool {
        self.changed_level
    }

    /// Whether a profiling level is in force, as of at most [`RECHECK_INTERVAL_NS`] ago.
    pub(crate) fn is_stable(&mut self) -> bool {
        if now_ns() - self.checked_ns >= RECHECK_INTERVAL_NS {
            self.check();
        }
        self.is_stable
    }

    fn check(&mut self) {
        self.is_stable = self.context.has_stable_pstate();
        self.checked_ns = now_ns();
    }
}
