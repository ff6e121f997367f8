//! The reasons why time goes uncounted, or why nothing can be counted.

use core::fmt;

#[cfg(not(MODULE))]
#[allow(deprecated)]
pub use super::compat::Tally;

/// Defines [`Cause`] from rows of the form `Variant = number, "name", "text";`.
macro_rules! causes {
    ($($variant:ident = $number:literal, $name:literal, $text:literal;)*) => {
        /// A reason for lost time. The numbers are part of the agent protocol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Cause {
            $(#[doc = $text] $variant = $number,)*
        }

        impl Cause {
            /// Every cause, in order of number. The numbers start at 1 and have no holes.
            pub const ALL: [Cause; [$($number),*].len()] = [$(Cause::$variant),*];

            /// The name of the cause, for programs.
            pub const fn name(self) -> &'static str {
                match self { $(Cause::$variant => $name,)* }
            }

            /// A sentence for people, which says what happened and what to do about it.
            pub const fn text(self) -> &'static str {
                match self { $(Cause::$variant => $text,)* }
            }
        }
    };
}

// The names and texts appear in gpmu's JSON and CSV output, so they must not change.
causes! {
    Multiplexed = 1, "multiplexed",
        "more events are open than the GPU has slots, so they take turns";
    Restarted = 2, "restarted",
        "the counters were restarted, to change the events or to keep them from filling up";
    Saturated = 3, "saturated",
        "a 32-bit counter saturated";
    Overrun = 4, "overrun",
        "a poll came so late that a 32-bit counter may have wrapped unseen";
    NoAgent = 5, "no-agent",
        "the agent is not running; start it with 'systemctl start gpmu-agent', or run 'gpmu agent'";
    Stalled = 6, "stalled",
        "the agent did not answer in time; it may be stopped or starved of CPU";
    TimedOut = 7, "timed-out",
        "the GPU did not finish a poll in time";
    Reset = 8, "reset",
        "the GPU was reset";
    Gone = 9, "gone",
        "the GPU is gone; see 'dmesg | grep amdgpu'";
    Clobbered = 10, "clobbered",
        "the counters were cleared or reprogrammed by another profiler, a suspend or power gating";
    PowerRefused = 11, "power-refused",
        "the stable power state was refused; close the program that holds it, \
         or set stable_power = false";
    Locked = 12, "locked",
        "another gpmu is counting on this GPU; 'gpmu doctor' names it";
    Halted = 13, "halted",
        "polling has stopped, because it may have hung the GPU; restart the agent to try again";
    Failed = 14, "failed",
        "the agent could not use the GPU; run 'gpmu doctor --hardware'";
    Nonsense = 15, "nonsense",
        "an impossible count or message was thrown away";
}

impl Cause {
    /// The cause with this number.
    pub fn by_number(number: u64) -> Option<Cause> {
        Self::ALL.into_iter().find(|&cause| cause as u64 == number)
    }

    /// The position of the cause in [`ALL`](Self::ALL).
    const fn index(self) -> usize {
        (self as usize).saturating_sub(1)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// How often each cause has occurred on a GPU, in the order of [`Cause::ALL`]. Comparing two of
/// these tells what went wrong between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CauseCounts(pub [u64; Cause::ALL.len()]);

impl CauseCounts {
    /// Counts one more occurrence of `cause`.
    pub fn increment(&mut self, cause: Cause) {
        if let Some(count) = self.0.get_mut(cause.index()) {
            *count = count.wrapping_add(1);
        }
    }

    /// The causes that have occurred since `earlier`, in order of number.
    pub fn since(self, earlier: CauseCounts) -> impl Iterator<Item = Cause> {
        Cause::ALL
            .into_iter()
            .filter(move |cause| self.0.get(cause.index()) != earlier.0.get(cause.index()))
    }
}
