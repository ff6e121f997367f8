//! Every reason why a value is not simply measured, with its text and its rank.
//!
//! The texts appear in JSON, CSV and recordings, so they are part of the public interface.

use pmu_core::cause::Cause;
use thiserror::Error;

use super::causes::Causes;

/// The reason why a value is scaled, estimated, suspect or unavailable. It prints as the `reason`
/// column.
#[derive(Clone, Debug, PartialEq, Error)]
#[non_exhaustive]
pub enum Reason {
    // A part of the time, or of the dispatches, was not counted.
    /// The module or the agent reported these causes of lost time.
    #[error("{0}")]
    Interrupted(Causes),
    /// The span is so short that it holds no poll, and no cause was reported.
    #[error("no poll of the counter fell into this time")]
    NoPoll,
    /// perf's running time fell short, but no cause was reported inside the span.
    #[error("time was lost just before this interval")]
    LostBeforeInterval,
    /// The samples of a recording leave gaps, and none of them says why.
    #[error("it was not counted all the time")]
    GapsInSamples,
    /// An imported line of `perf stat` has no count.
    #[error("perf did not count it")]
    PerfDidNotCount,
    /// An imported line of `perf stat` ran for less than 100% of its time.
    #[error("perf counted it for a part of the time")]
    PerfCountedPart,
    /// Only some of a kernel's dispatches have the counter, or all the inputs of the metric.
    #[error("it was counted for {counted} of {total} dispatches")]
    SomeDispatches {
        /// The dispatches that were used.
        counted: u64,
        /// All the dispatches.
        total: u64,
    },
    /// A rate needs a duration as well as its inputs, and only some dispatches have both.
    #[error("it was counted for {counted} of {total} dispatches that also have a time")]
    SomeTimedDispatches {
        /// The dispatches that were used.
        counted: u64,
        /// All the dispatches.
        total: u64,
    },
    /// No dispatch has all the inputs of the metric, but the dispatches are comparable.
    #[error("its inputs are from different dispatches of the same kernel and size")]
    InputsFromSimilarDispatches,

    // The value is a share of what was counted for several kernels or scopes.
    /// The mean call is shorter than one poll.
    #[error("it is shorter than a poll, so it has a share of each by time")]
    ShorterThanPoll,
    /// Most polls that hold this kernel or scope hold another as well.
    #[error("it shares most of its polls with others")]
    SharedPolls,
    /// Other kernels or scopes ran at the same time.
    #[error("it overlaps others, so it has a share by time")]
    OverlapsOthers,
    /// Kernels were assigned to scopes by the time at which they started on the GPU.
    #[error("the input does not say when kernels were launched, so their start stands in")]
    LaunchTimesUnknown,
    /// The recording has scopes but no kernels.
    #[error("there are no kernels, so it has what was counted while it was open")]
    ScopeWithoutKernels,

    // The value was counted, but may be wrong.
    /// A live count is 0, and the agent does not hold the stable power state.
    #[error(
        "without the stable power state this counter may read zero whatever happens; set \
         stable_power = true, or write profile_standard to the GPU's \
         power_dpm_force_performance_level"
    )]
    UnstablePower,
    /// A recorded count of a Radeon is 0, and the default power level stops that counter.
    #[error(
        "at the performance level 'auto' this GPU gates the counter's clock, so it reads zero \
         whatever happens; write profile_standard to the GPU's \
         power_dpm_force_performance_level and collect again"
    )]
    PowerGated,
    /// The gate has the inner objection, and [`Reason::PowerGated`] applies as well.
    #[error("{}; also, {}", .0, Reason::PowerGated)]
    AlsoPowerGated(Box<Reason>),
    /// One CU counted 0 on a GPU whose `cu` term numbers positions, fused off or not.
    #[error("this CU may be fused off; amdgpu does not say which are")]
    MaybeFusedOff,
    /// A metric of one engine divides by its CUs, and the engines differ in size.
    #[error("amdgpu does not say how many CUs this engine has, so the mean stands in")]
    MeanCuCount,
    /// A formula asks for the least or greatest instance, and only their sum was recorded.
    #[error("only the sum of {name} is known, so the mean of its {instances} instances stands in")]
    MeanOfInstances {
        /// The counter, or the text of the expression.
        name: String,
        /// How many instances the sum covers.
        instances: usize,
    },
    /// No dispatch has all the inputs of the metric, and the dispatches are not comparable.
    #[error("its inputs are from different dispatches, which differ in kernel or size")]
    InputsFromDissimilarDispatches,
    /// The imported output of `perf stat -I` is damaged.
    #[error("lines of perf's output could not be read, so intervals may be missing")]
    PerfLinesLost,
    /// `sq_waves` is 0 for a dispatch.
    #[error("a dispatch launches at least one wave, but none was counted")]
    NoWaves,
    /// A count of instructions or of wave cycles is 0, although waves ran.
    #[error("waves were launched, but none of their instructions or cycles were counted")]
    NoInstructions,
    /// Every SQ counter is 0, although the GPU had work for most of the time.
    #[error("the GPU was busy, but its shader counters counted nothing")]
    SilentShaders,
    /// In some polls, the shader counters did not see waves that another block saw.
    #[error(
        "shader counters stayed at 0 while waves ran, so they may not see other processes' \
         queues; run 'gpmu doctor --hardware'"
    )]
    HiddenWaves,
    /// The count of reads from memory is 0, although L2 missed often.
    #[error("L2 missed, but no read from memory was counted")]
    NoFetch,
    /// The count is negative or absurdly large.
    #[error("no counter can have this value; it has wrapped round, or was not read")]
    ImpossibleCount,
    /// AMD's profiler derived the value with a formula that is wrong on this chip.
    #[error("{0}")]
    WrongFormula(WrongFormula),
    /// A percentage lies outside 0 to 100 by more than skew between counters explains.
    #[error("{metric} comes to {value:.1}, and a share lies between 0 and 100%")]
    PercentOutOfRange {
        /// The built-in metric or RDC field.
        metric: String,
        /// The impossible value.
        value: f64,
    },
    /// A metric is negative.
    #[error("{metric} comes to {value:.1}, and cannot be below 0")]
    Negative {
        /// The built-in metric or RDC field.
        metric: String,
        /// The impossible value.
        value: f64,
    },
    /// A metric is above what the hardware can do.
    #[error(
        "{metric} comes to {value:.0} {unit}, above {peak}; its inputs do not cover the same \
         time, as happens with short kernels"
    )]
    AbovePeak {
        /// The built-in metric or RDC field.
        metric: String,
        /// The impossible value.
        value: f64,
        /// The unit of the value.
        unit: String,
        /// The limit that the value exceeds.
        peak: Peak,
    },

    // There is no value.
    /// A sensor reads outside its physical range.
    #[error("the sensor gives {value}, outside its range of {min} to {max}")]
    SensorOutOfRange {
        /// The reading.
        value: f64,
        /// The least possible reading.
        min: f64,
        /// The greatest possible reading.
        max: f64,
    },
    /// A running total reads all ones, is negative, or is not a number.
    #[error("the sensor gives {value}, which stands for no reading")]
    SensorWithoutReading {
        /// The reading.
        value: f64,
    },
    /// An input of the metric is 0 and suspect, so the gate refuses to build on it.
    #[error("{counter} is a suspect 0: {reason}")]
    SuspectZero {
        /// The input.
        counter: String,
        /// The reason why the input is suspect.
        reason: Box<Reason>,
    },
    /// The formula was given no count for one of its inputs.
    #[error("{counter} was not counted")]
    InputNotCounted {
        /// The input.
        counter: String,
    },
    /// The formula uses `duration_s`, and no count has a duration.
    #[error("the time that the counts are for is not known")]
    DurationUnknown,
    /// The formula uses a constant that the GPU's description lacks.
    #[error("{name} is not known for this GPU; give it with --constant {name}=N")]
    ConstantUnknown {
        /// The constant.
        name: String,
    },
    /// The formula reduces instances, and only their sum was recorded.
    #[error("only the sum of {name} is known, not its instances")]
    CannotReduceSum {
        /// The counter, or the text of the expression.
        name: String,
    },
    /// The formula selects instances, and only their sum was recorded.
    #[error("only sums are known, not instances")]
    CannotSelectFromSum,
    /// The formula divides by 0.
    #[error("division by zero: {divisor} is 0")]
    DivisionByZero {
        /// The name or text of the divisor.
        divisor: String,
        /// Whether the dividend is 0 too, as when nothing has happened.
        is_dividend_zero: bool,
    },
    /// The difference of two counts from different passes is negative.
    #[error(
        "inconsistent across passes: {difference} is below 0, and its counts are of different \
         times"
    )]
    InconsistentPasses {
        /// The name or text of the subtraction.
        difference: String,
    },
    /// The result is not finite.
    #[error("it overflows")]
    Overflow,
    /// The formula selects only positions at which the GPU has no unit.
    #[error("it selects no unit that exists")]
    NoUnitSelected,
    /// One number was wanted, and the formula leaves dimensions.
    #[error("it has a value for each unit; reduce it to one")]
    NotReduced,
    /// The polls of a kernel or scope all hold others too, so a ratio of its counts would be the
    /// same for each of them.
    #[error(
        "it has hardly a poll to itself, so this would only be the mean of all that ran in its \
         polls; use 'gpmu record --mode counters', or 'gpmu kernels --by gpu' for that mean"
    )]
    MeanOfMix,
    /// The sampler has only just started.
    #[error("its first window has not ended")]
    FirstWindowPending,
    /// A live GPU lacks something that the metric needs. The text is the compiler's message.
    #[error("unsupported: {0}")]
    UnsupportedByGpu(String),
    /// A recording lacks something that the metric needs. The text is the compiler's message.
    #[error("{0}")]
    UnsupportedByInput(String),
    /// Counting or evaluating failed with this error message.
    #[error("{0}")]
    Failed(String),

    // The reason came from outside.
    /// A recording holds this text, which [`Reason::from_stored`] does not recognise.
    #[error("{0}")]
    Stored(String),
    /// A quality was given without a reason.
    #[error("no reason is known")]
    Unknown,
}

/// A limit of the hardware that no metric can exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum Peak {
    /// The highest shader clock.
    #[error("the highest clock of this GPU")]
    Clock,
    /// The highest rate of floating-point operations.
    #[error("the peak of this GPU")]
    Arithmetic,
    /// The highest bandwidth of the memory, or of the Infinity Cache before it.
    #[error("the peak of this GPU's memory")]
    Memory,
    /// The most waves that a CU holds.
    #[error("the wave slots of a CU")]
    WaveSlots,
    /// The highest bandwidth of LDS or of a cache.
    #[error("the peak of that level of memory")]
    Cache,
}

/// A derived value of AMD's profilers whose formula is wrong on some chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum WrongFormula {
    /// `FETCH_SIZE` on gfx950.
    #[error(
        "AMD's FETCH_SIZE takes the 128-byte reads of gfx950 for 64; collect TCC_EA0_RDREQ_32B, \
         _64B and _128B"
    )]
    FetchSizeOnGfx950,
    /// `FETCH_SIZE` on gfx12.
    #[error(
        "AMD's FETCH_SIZE leaves out the 256-byte reads of gfx12; collect GL2C_EA_RDREQ with its \
         _32B, _64B and _128B"
    )]
    FetchSizeOnGfx12,
    /// `FETCH_SIZE` on gfx115x.
    #[error(
        "AMD's FETCH_SIZE is reported to be too low on gfx115x; collect GL2C_EA_RDREQ_32B, _64B, \
         _96B and _128B"
    )]
    FetchSizeOnGfx115,
    /// `WRITE_SIZE` on gfx12.
    #[error("AMD's WRITE_SIZE leaves out the 256-byte writes of gfx12")]
    WriteSizeOnGfx12,
}

/// How much a reason tells the user. When spans of time are added up, the reason with the greatest
/// rank is the one that is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rank {
    /// The reason says little more than the quality does.
    Vague,
    /// A span was partly or wholly missed, for no reported cause.
    UnexplainedGap,
    /// The counters were restarted, which loses very little time.
    Restart,
    /// The reason has no more particular rank.
    Ordinary,
    /// The events were multiplexed, which loses most of their time.
    Multiplexing,
    /// The agent, the GPU or a counter failed.
    Fault,
    /// A zero may be true or false.
    PossiblyFalse,
    /// The value contradicts other counts or the limits of the hardware, or its input is damaged.
    Contradiction,
    /// The power state stops the counter. This explains contradictions, and it has a remedy.
    PowerState,
}

/// The reasons without fields that the recorder and the importers store with a sample.
const STORED_WITH_SAMPLES: [Reason; 12] = [
    Reason::NoPoll,
    Reason::LostBeforeInterval,
    Reason::PerfDidNotCount,
    Reason::PerfCountedPart,
    Reason::PerfLinesLost,
    Reason::UnstablePower,
    Reason::MaybeFusedOff,
    Reason::NoInstructions,
    Reason::SilentShaders,
    Reason::HiddenWaves,
    Reason::NoFetch,
    Reason::ImpossibleCount,
];

pub(super) fn rank_of_cause(cause: Cause) -> Rank {
    match cause {
        Cause::Restarted => Rank::Restart,
        Cause::Multiplexed => Rank::Multiplexing,
        _ => Rank::Fault,
    }
}

impl Reason {
    /// The reason that prints as `text`, which was stored with a sample of a recording.
    ///
    /// The reasons that a sample can have get their variant back, and with it their rank. Any other
    /// text becomes [`Reason::Stored`].
    pub fn from_stored(text: &str) -> Self {
        if let Some(causes) = Causes::from_text(text) {
            return Self::Interrupted(causes);
        }
        STORED_WITH_SAMPLES
            .into_iter()
            .find(|reason| reason.to_string() == text)
            .unwrap_or_else(|| Self::Stored(text.into()))
    }

    /// How much the reason tells the user.
    ///
    /// ```
    /// use gpmu_metrics::Reason;
    /// use pmu_core::cause::Cause;
    ///
    /// let reset = Reason::from_stored("the GPU was reset");
    /// assert_eq!(reset, Reason::from(Cause::Reset));
    /// assert!(reset.rank() > Reason::from(Cause::Multiplexed).rank());
    /// ```
    pub fn rank(&self) -> Rank {
        match self {
            Self::Unknown
            | Self::GapsInSamples
            | Self::LostBeforeInterval
            | Self::PerfDidNotCount => Rank::Vague,
            Self::NoPoll => Rank::UnexplainedGap,
            Self::PerfCountedPart => Rank::Multiplexing,
            Self::Interrupted(causes) => {
                let ranks = causes.iter().map(rank_of_cause);
                ranks.max().unwrap_or(Rank::Vague)
            }
            Self::Failed(_) => Rank::Fault,
            Self::MaybeFusedOff => Rank::PossiblyFalse,
            Self::PerfLinesLost
            | Self::NoWaves
            | Self::NoInstructions
            | Self::SilentShaders
            | Self::HiddenWaves
            | Self::NoFetch
            | Self::ImpossibleCount
            | Self::WrongFormula(_)
            | Self::PercentOutOfRange { .. }
            | Self::Negative { .. }
            | Self::AbovePeak { .. }
            | Self::SensorOutOfRange { .. }
            | Self::SensorWithoutReading { .. } => Rank::Contradiction,
            Self::UnstablePower | Self::PowerGated | Self::AlsoPowerGated(_) => Rank::PowerState,
            Self::SuspectZero { reason, .. } => reason.rank(),
            _ => Rank::Ordinary,
        }
    }
}

impl From<Cause> for Reason {
    fn from(cause: Cause) -> Self {
        Self::Interrupted(cause.into())
    }
}
