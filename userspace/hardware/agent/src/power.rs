//! RDNA's stable power state. Without it the counter clock is gated, and many counters read zero.

use gpmu_uapi::drm::{self, Render};
use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;

use crate::fault::{Doing, Fault};

/// Anyone with root can change the level through sysfs, so it is looked at this often.
const RECHECK_NS: u64 = 1_000_000_000;

/// An amdgpu context, which is freed when dropped.
pub(crate) struct Context {
    pub(crate) render: Render,
    pub(crate) id: u32,
}

impl Context {
    pub(crate) fn new(render: Render) -> Result<Self, Fault> {
        let id = render
            .context(drm::CTX_OP_ALLOC_CTX, 0, 0)
            .doing("creating a context")? as u32;
        Ok(Self { render, id })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Closing the render node would free it too.
        let _ = self.render.context(drm::CTX_OP_FREE_CTX, self.id, 0);
    }
}

/// A claim on the power state. amdgpu restores the earlier level when the context goes, even if
/// the process is killed.
pub(crate) struct Power {
    context: Context,
    /// Whether this claim changed the level.
    pub(crate) taken: bool,
    stable: bool,
    checked_ns: u64,
}

impl Power {
    /// Takes the stable state if that is `wanted`, unless a profiling level is in force already.
    pub(crate) fn new(render: Render, wanted: bool) -> Result<Self, Fault> {
        let mut power = Self {
            context: Context::new(render)?,
            taken: false,
            stable: false,
            checked_ns: 0,
        };
        if !power.check() && wanted {
            let Context { render, id } = &power.context;
            let set = render.context(
                drm::CTX_OP_SET_STABLE_PSTATE,
                *id,
                drm::CTX_STABLE_PSTATE_STANDARD,
            );
            power.taken = set.is_ok();
            if !power.check() {
                let why = set.err().map_or("it had no effect", |errno| errno.desc());
                return Err(Fault::new(
                    Cause::PowerRefused,
                    format!("the stable power state was refused: {why}"),
                ));
            }
        }
        Ok(power)
    }

    fn check(&mut self) -> bool {
        let level = self
            .context
            .render
            .context(drm::CTX_OP_GET_STABLE_PSTATE, self.context.id, 0);
        self.stable = level.is_ok_and(|level| level != drm::CTX_STABLE_PSTATE_NONE.into());
        self.checked_ns = now_ns();
        self.stable
    }

    pub(crate) fn is_stable(&mut self) -> bool {
        if now_ns() - self.checked_ns < RECHECK_NS {
            self.stable
        } else {
            self.check()
        }
    }
}
