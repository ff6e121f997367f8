//! The faults that can be injected into a simulated GPU.

use serde::{Deserialize, Serialize};

/// A fault, or a quirk that real hardware may turn out to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Jobs wait behind someone else's for a while.
    Stall,
    /// The next job hangs, and is blamed for the reset that follows.
    Hang,
    /// Someone else's job hangs, and the GPU is reset.
    Reset,
    /// The GPU loses its registers, as in a suspend.
    Suspend,
    /// The GPU disappears for a while.
    Unplug,
    /// Another profiler takes the counters.
    Reprogram,
    /// For a while, another program holds the power state at a level that is no use for profiling.
    RefusePower,
    /// The junction temperature is over its limit for a while.
    Overheat,
    /// From now on, 32-bit counters stick at all ones instead of wrapping.
    Saturate,
    /// From now on, shader counters miss other processes' waves.
    HideWaves,
}

impl Fault {
    /// Every fault, under its name on the command line.
    pub const ALL: [(&str, Fault); 10] = [
        ("stall", Fault::Stall),
        ("hang", Fault::Hang),
        ("reset", Fault::Reset),
        ("suspend", Fault::Suspend),
        ("unplug", Fault::Unplug),
        ("reprogram", Fault::Reprogram),
        ("refuse-power", Fault::RefusePower),
        ("overheat", Fault::Overheat),
        ("saturate", Fault::Saturate),
        ("hide-waves", Fault::HideWaves),
    ];

    /// Returns the fault with this name, in upper or lower case.
    pub fn by_name(name: &str) -> Option<Fault> {
        Self::ALL
            .into_iter()
            .find(|(known_name, _)| known_name.eq_ignore_ascii_case(name))
            .map(|(_, fault)| fault)
    }
}
