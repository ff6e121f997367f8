//! The short code of each reason. Unlike its text, a code has no figures and never changes.

use pmu_core::cause::Cause;

use super::reason::{Reason, rank_of_cause};

impl Reason {
    /// The reason in a word or a few, for programs.
    ///
    /// ```
    /// use gpmu_metrics::Reason;
    ///
    /// let reason = Reason::from_stored("the GPU was reset");
    /// assert_eq!(reason.code(), "reset");
    /// ```
    pub fn code(&self) -> &'static str {
        match self {
            Self::Interrupted(causes) => {
                let gravest = causes.iter().max_by_key(|&cause| rank_of_cause(cause));
                gravest.map_or("unknown", Cause::name)
            }
            Self::SuspectZero { reason, .. } => reason.code(),
            Self::NoPoll => "no-poll",
            Self::LostBeforeInterval => "lost-time",
            Self::GapsInSamples => "gaps",
            Self::PerfDidNotCount | Self::InputNotCounted { .. } => "not-counted",
            Self::PerfCountedPart => "partly-counted",
            Self::SomeDispatches { .. } => "some-dispatches",
            Self::SomeTimedDispatches { .. } => "some-timed-dispatches",
            Self::InputsFromSimilarDispatches => "similar-dispatches",
            Self::ShorterThanPoll => "shorter-than-poll",
            Self::SharedPolls => "shared-polls",
            Self::OverlapsOthers => "overlap",
            Self::LaunchTimesUnknown => "no-launch-times",
            Self::ScopeWithoutKernels => "no-kernels",
            Self::UnstablePower => "unstable-power",
            Self::PowerGated | Self::AlsoPowerGated(_) => "power-gated",
            Self::MaybeFusedOff => "maybe-fused-off",
            Self::MeanCuCount => "mean-cu-count",
            Self::MeanOfInstances { .. } => "mean-of-instances",
            Self::InputsFromDissimilarDispatches => "dissimilar-dispatches",
            Self::PerfLinesLost => "lines-lost",
            Self::NoWaves => "no-waves",
            Self::NoInstructions => "no-instructions",
            Self::SilentShaders => "silent-shaders",
            Self::HiddenWaves => "hidden-waves",
            Self::NoFetch => "no-fetch",
            Self::ImpossibleCount => "impossible-count",
            Self::WrongFormula(_) => "wrong-formula",
            Self::PercentOutOfRange { .. }
            | Self::Negative { .. }
            | Self::SensorOutOfRange { .. } => "out-of-range",
            Self::AbovePeak { .. } => "above-peak",
            Self::SensorWithoutReading { .. } => "no-reading",
            Self::DurationUnknown => "no-duration",
            Self::ConstantUnknown { .. } => "no-constant",
            Self::CannotReduceSum { .. } | Self::CannotSelectFromSum => "only-sums",
            Self::DivisionByZero { .. } => "division-by-zero",
            Self::InconsistentPasses { .. } => "inconsistent-passes",
            Self::Overflow => "overflow",
            Self::NoUnitSelected => "no-unit",
            Self::NotReduced => "not-reduced",
            Self::MeanOfMix => "mean-of-mix",
            Self::FirstWindowPending => "pending",
            Self::UnsupportedByGpu(_) | Self::UnsupportedByInput(_) => "unsupported",
            Self::Failed(_) => "failed",
            Self::Stored(_) | Self::Unknown => "unknown",
        }
    }
}
