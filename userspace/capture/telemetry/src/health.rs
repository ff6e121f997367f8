//! Gives one verdict on a GPU's health, with its reason.

use std::time::Duration;

use crate::quantity::Quantity;
use crate::sensors::Sensors;
use crate::state::State;
use crate::throttle::Limit;

/// A GPU is taken to be hung when one of its files has not answered for this long.
const HANG_TIME: Duration = Duration::from_secs(10);
/// A GPU counts as degraded for this long after a reset.
const RESET_MEMORY: Duration = Duration::from_secs(15 * 60);

/// Whether a GPU is fit for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Nothing is known against the GPU.
    Healthy,
    /// The GPU's sensors cannot be read at present.
    Unknown,
    /// The GPU works, but should be looked at.
    Degraded,
    /// The GPU should get no more work.
    Failed,
}

impl Verdict {
    /// Returns the name that outputs use for the verdict.
    pub fn name(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Unknown => "unknown",
            Self::Degraded => "degraded",
            Self::Failed => "failed",
        }
    }
}

/// The verdict on a GPU, and the gravest reason for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The verdict.
    pub verdict: Verdict,
    /// The reason as a short code, for programs. It never changes.
    pub code: &'static str,
    /// The reason as a clause, for people.
    pub text: &'static str,
}

const fn health(verdict: Verdict, code: &'static str, text: &'static str) -> Health {
    Health {
        verdict,
        code,
        text,
    }
}

/// What a verdict rests on.
pub(crate) struct Evidence<'a> {
    pub(crate) state: &'a State,
    /// The sensors of the whole device.
    pub(crate) sensors: &'a Sensors,
    /// For how long the file that is being read has not answered.
    pub(crate) silence: Duration,
    pub(crate) since_reset: Option<Duration>,
}

struct Rule {
    health: Health,
    applies: fn(&Evidence<'_>) -> bool,
}

const HEALTHY: Health = health(Verdict::Healthy, "none", "nothing is known against the GPU");

/// The rules, from the gravest on. The first that applies gives the verdict.
const RULES: [Rule; 10] = [
    Rule {
        health: health(Verdict::Failed, "gone", "the GPU has left sysfs"),
        applies: |gpu| *gpu.state == State::Absent,
    },
    Rule {
        health: health(
            Verdict::Failed,
            "hung",
            "a sensor has not answered for 10 seconds",
        ),
        applies: |gpu| gpu.silence >= HANG_TIME,
    },
    Rule {
        health: health(
            Verdict::Failed,
            "uncorrectable-errors",
            "the GPU has had uncorrectable ECC errors since the driver was loaded",
        ),
        applies: |gpu| gpu.sensors.get(Quantity::Uncorrectable) > Some(0.0),
    },
    Rule {
        health: health(
            Verdict::Degraded,
            "reset",
            "the GPU was reset in the last 15 minutes",
        ),
        applies: |gpu| gpu.since_reset.is_some_and(|time| time < RESET_MEMORY),
    },
    Rule {
        health: health(Verdict::Degraded, "xgmi-down", "an XGMI link is down"),
        applies: |gpu| {
            gpu.sensors
                .xgmi
                .iter()
                .any(|link| link.is_up == Some(false))
        },
    },
    Rule {
        health: health(
            Verdict::Degraded,
            "bad-pages",
            "a page of VRAM has had an uncorrectable error, and is not yet out of use",
        ),
        applies: |gpu| {
            let pages = gpu.sensors.retired_pages.unwrap_or_default();
            pages.pending + pages.failed > 0
        },
    },
    Rule {
        health: health(
            Verdict::Degraded,
            "overheating",
            "heat holds the clocks down",
        ),
        applies: |gpu| gpu.sensors.throttle.unwrap_or_default().at(Limit::Thermal) == Some(true),
    },
    Rule {
        health: health(Verdict::Unknown, "late", "a sensor has not answered yet"),
        applies: |gpu| matches!(gpu.state, State::Late(_)),
    },
    Rule {
        health: health(
            Verdict::Unknown,
            "asleep",
            "the GPU is suspended, and reading its sensors would wake it",
        ),
        applies: |gpu| *gpu.state == State::Asleep,
    },
    Rule {
        health: health(
            Verdict::Unknown,
            "no-sensors",
            "the GPU gives neither its load, nor its power, nor a temperature",
        ),
        applies: |gpu| {
            let vital = [
                Quantity::Busy,
                Quantity::Power,
                Quantity::Edge,
                Quantity::Junction,
            ];
            vital
                .iter()
                .all(|&sensor| gpu.sensors.get(sensor).is_none())
        },
    },
];

impl Health {
    /// Returns every verdict with each of its reasons, in the order in which they are tried.
    pub fn all() -> impl Iterator<Item = Self> {
        RULES.iter().map(|rule| rule.health).chain([HEALTHY])
    }

    pub(crate) fn judge(evidence: &Evidence<'_>) -> Self {
        let rule = RULES.iter().find(|rule| (rule.applies)(evidence));
        rule.map_or(HEALTHY, |rule| rule.health)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(state: State, silence_s: u64, since_reset_s: Option<u64>) -> &'static str {
        let mut sensors = Sensors::default();
        sensors.set(Quantity::Power, Some(100.0));
        let evidence = Evidence {
            state: &state,
            sensors: &sensors,
            silence: Duration::from_secs(silence_s),
            since_reset: since_reset_s.map(Duration::from_secs),
        };
        Health::judge(&evidence).code
    }

    #[test]
    fn a_late_gpu_is_hung_only_after_a_while() {
        assert_eq!(code(State::Late("file".into()), 2, None), "late");
        assert_eq!(code(State::Late("file".into()), 10, None), "hung");
    }

    #[test]
    fn a_reset_is_forgotten_after_a_while() {
        assert_eq!(code(State::Awake, 0, Some(899)), "reset");
        assert_eq!(code(State::Awake, 0, Some(900)), "none");
    }
}
