//! Why time went uncounted, or why nothing can be counted.

macro_rules! causes {
    ($($variant:ident = $number:literal, $name:literal, $text:literal;)*) => {
        /// A reason for lost time. The numbers are part of the agent protocol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Cause {
            $(#[doc = $text] $variant = $number,)*
        }

        impl Cause {
            /// Every cause, in order of number.
            pub const ALL: [Cause; [$($number),*].len()] = [$(Cause::$variant),*];

            /// One word, for programs.
            pub const fn name(self) -> &'static str {
                match self { $(Cause::$variant => $name,)* }
            }

            /// What happened, and what to do about it.
            pub const fn text(self) -> &'static str {
                match self { $(Cause::$variant => $text,)* }
            }
        }
    };
}

causes! {
    Multiplexed = 1, "multiplexed", "more events are open than the GPU has slots, so they take turns";
    Restarted = 2, "restarted", "the counters were restarted, to change the events or to keep them from filling up";
    Saturated = 3, "saturated", "a 32-bit counter saturated";
    Overrun = 4, "overrun", "a poll came so late that a 32-bit counter may have wrapped unseen";
    NoAgent = 5, "no-agent", "the agent is not running; start it with 'systemctl start gpmu-agent', or run 'gpmu agent'";
    Stalled = 6, "stalled", "the agent did not answer in time; it may be stopped or starved of CPU";
    TimedOut = 7, "timed-out", "the GPU did not finish a poll in time";
    Reset = 8, "reset", "the GPU was reset";
    Gone = 9, "gone", "the GPU is gone; see 'dmesg | grep amdgpu'";
    Clobbered = 10, "clobbered", "the counters were cleared or reprogrammed by another profiler, a suspend or power gating";
    PowerRefused = 11, "power-refused", "the stable power state was refused; close the program that holds it, or set stable_power = false";
    Locked = 12, "locked", "another gpmu is counting on this GPU; 'gpmu doctor' names it";
    Halted = 13, "halted", "polling has stopped, because it may have hung the GPU; restart the agent to try again";
    Failed = 14, "failed", "the agent could not use the GPU; run 'gpmu doctor --hardware'";
    Nonsense = 15, "nonsense", "an impossible count or message was thrown away";
}

impl Cause {
    /// The cause with this number.
    pub fn by_number(number: u64) -> Option<Cause> {
        Self::ALL.into_iter().find(|&cause| cause as u64 == number)
    }
}

impl core::fmt::Display for Cause {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.text())
    }
}

/// How often each cause has struck a GPU. Two tallies tell what happened between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub [u64; Cause::ALL.len()]);

impl Tally {
    /// Counts one more.
    pub fn note(&mut self, cause: Cause) {
        if let Some(count) = self.0.get_mut(cause as usize - 1) {
            *count = count.wrapping_add(1);
        }
    }

    /// The causes that have struck since `earlier`.
    pub fn since(self, earlier: Tally) -> impl Iterator<Item = Cause> {
        let counts = self.0.into_iter().zip(earlier.0);
        Cause::ALL
            .into_iter()
            .zip(counts)
            .filter(|(_, (now, then))| now != then)
            .map(|(cause, _)| cause)
    }
}
