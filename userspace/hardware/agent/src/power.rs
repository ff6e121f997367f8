//! RDNA's stable power state. Without it the counters' clock is gated, and many of them read zero.

use gpmu_uapi::drm;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;

use crate::config::{PowerLevel, Settings};
use crate::context::Context;
use crate::fault::Fault;
use crate::gpu::Gpu;

const LEVEL_FILE: &str = "power_dpm_force_performance_level";

/// Whether the counters of `arch` depend on the stable power state.
pub(crate) fn is_needed_on(arch: Arch) -> bool {
    match arch {
        // The start sequence ungates the counters' clock, and the GPU keeps its speed.
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => false,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => true,
    }
}

/// What a session has done about the power level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PowerAction {
    /// A profiling level was in force already.
    FoundStable,
    /// The settings say not to take the stable power state.
    TurnedOff,
    /// The user has set this level, which amdgpu could not restore.
    KeptUsersLevel(String),
    Took {
        level: PowerLevel,
        /// The level that the user had set, and that is now lost.
        users_level: Option<String>,
    },
}

impl PowerAction {
    /// Returns what the operator should know of the action.
    pub(crate) fn announcement(&self) -> Option<String> {
        let without = "counting without the stable power state, so counters may read zero";
        match self {
            Self::FoundStable => None,
            Self::TurnedOff => Some(without.into()),
            Self::KeptUsersLevel(users_level) => Some(format!(
                "{without}: your power level '{users_level}' is kept; \
                 set it to 'auto', or set override_power_level = true"
            )),
            Self::Took { level, users_level } => {
                let mut line = format!(
                    "took the stable power state ({}), which fixes the clocks while events are \
                     open",
                    level.sysfs_name()
                );
                if let Some(users_level) = users_level {
                    line += &format!("; afterwards the level is 'auto', not '{users_level}'");
                }
                Some(line)
            }
        }
    }
}

/// Returns the GPU's power level, if the user has set one such as `manual` or `high`.
fn users_level(gpu: &Gpu) -> Option<String> {
    let level = gpu.read_device_file(LEVEL_FILE)?;
    let is_users = level != "auto" && !level.starts_with("profile_");
    is_users.then_some(level)
}

/// Watches a GPU's power state, and may hold the stable one.
///
/// amdgpu gives the level up when the context is freed, even if the process is killed.
pub(crate) struct PowerState {
    context: Context,
    action: PowerAction,
    /// Whether a profiling level was in force when the session began.
    is_stable: bool,
    /// Whether a stable state that is lost should be taken again.
    is_wanted: bool,
}

impl PowerState {
    /// Takes the stable power state, if the settings and the GPU's present level call for that.
    pub(crate) fn acquire(gpu: &Gpu, settings: &Settings) -> Result<Self, Fault> {
        let context = Context::new(gpu.open_render()?)?;
        let action = if context.has_stable_pstate() {
            PowerAction::FoundStable
        } else if !settings.config.stable_power {
            PowerAction::TurnedOff
        } else {
            match users_level(gpu) {
                Some(level) if !settings.override_power_level => PowerAction::KeptUsersLevel(level),
                users_level => take(&context, settings.power_level, users_level)?,
            }
        };
        Ok(Self {
            context,
            is_stable: matches!(action, PowerAction::FoundStable | PowerAction::Took { .. }),
            action,
            is_wanted: settings.config.stable_power,
        })
    }

    pub(crate) fn action(&self) -> &PowerAction {
        &self.action
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.is_stable
    }

    /// Fails if a profiling level has come or gone, as root can make it do through sysfs at any
    /// time. Nobody knows for how much of the last interval the counters had their clock.
    pub(crate) fn check_unchanged(&self) -> Result<(), Fault> {
        if self.context.has_stable_pstate() == self.is_stable {
            return Ok(());
        }
        if self.is_stable && self.is_wanted {
            let detail = "the stable power state was taken away";
            return Err(Fault::new(Cause::PowerRefused, detail));
        }
        Err(Fault::new(Cause::Clobbered, "its power level was changed"))
    }
}

fn take(
    context: &Context,
    level: PowerLevel,
    users_level: Option<String>,
) -> Result<PowerAction, Fault> {
    let result = context.set_stable_pstate(match level {
        PowerLevel::Peak => drm::CTX_STABLE_PSTATE_PEAK,
        PowerLevel::Standard => drm::CTX_STABLE_PSTATE_STANDARD,
    });
    let reason = match (result, context.has_stable_pstate()) {
        (Ok(()), true) => return Ok(PowerAction::Took { level, users_level }),
        // A refusal does no harm if someone else has set a profiling level in the meantime.
        (Err(_), true) => return Ok(PowerAction::FoundStable),
        (Ok(()), false) => "it had no effect",
        (Err(errno), false) => errno.desc(),
    };
    let detail = format!("the stable power state was refused: {reason}");
    Err(Fault::new(Cause::PowerRefused, detail))
}
