//! Which table a table is.

use serde::Serialize;

/// What a table is about. A front end that treats one table specially matches on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TableId {
    /// The facts of a whole capture, in one row.
    Summary,
    /// The findings, the weightiest first.
    Findings,
    /// The times of each kernel.
    Kernels,
    /// The parts of each GPU's time.
    Breakdown,
    /// How long each GPU waited for the others in collectives.
    CollectiveWaits,
    /// The latency of each GPU's launches, and the time that its host waited for it.
    HostTimes,
    /// The gaps of each GPU, by their size.
    GapSizes,
    /// The gaps of each GPU, by their cause.
    GapCauses,
    /// The longest gaps.
    Gaps,
    /// The time of the host in each function of HIP, HSA and RCCL.
    Calls,
    /// The times of each family of kernels.
    Families,
    /// The times of each operator and shape.
    Operators,
    /// The times of each step.
    Steps,
    /// The steps of each GPU, in brief.
    StepSummaries,
    /// The resources and the theoretical occupancy of each kernel.
    Occupancy,
    /// Counters and metrics, with a row for each value.
    Values,
    /// The metrics of each kernel, with a column for each metric.
    KernelMetrics,
    /// The metrics of each scope, with a column for each metric.
    ScopeMetrics,
    /// The calls of one kernel.
    KernelCalls,
    /// What each shader engine counted of one kernel.
    Engines,
    /// How evenly each kernel's work was spread over the shader engines.
    Balance,
    /// Each kernel's place under its roofline.
    Roofline,
    /// One counter panel of one kernel.
    Panel,
    /// Every figure of some panels, with a row for each.
    PanelValues,
    /// The roofs of one kernel.
    Roofs,
    /// The channels of L2.
    Channels,
    /// Memory copies, by direction.
    Copies,
    /// The times of each scope.
    Scopes,
    /// The sensors over a whole recording.
    Sensors,
    /// The instructions of a function in a code object.
    Listing,
    /// Each kernel in two captures.
    KernelChanges,
    /// The totals of two captures.
    TotalChanges,
    /// Each metric of each kernel in two captures.
    MetricChanges,
    /// Each instruction in two thread traces.
    InstructionChanges,
    /// Each class of instructions in two thread traces.
    ClassChanges,
    /// The runs of a thread-trace capture.
    Runs,
    /// The cycles of each instruction, in order of address.
    Instructions,
    /// The instructions with the most exposed latency, or the most PC samples.
    Hotspots,
    /// The cycles of equal stretches of the code.
    Histogram,
    /// The cycles of each line of source.
    SourceLines,
    /// The cycles of each class of instructions.
    Classes,
    /// The traced waves.
    Waves,
    /// The instructions that one wave executed.
    Events,
    /// Each wait, with the memory instructions that it waited for.
    Dependencies,
    /// The branches, and how often each was taken.
    Branches,
    /// The loops, and the cycles of their iterations.
    Loops,
    /// How busy each pipe of a SIMD was.
    Pipes,
    /// The cycles that waves spent in each state.
    States,
    /// The waves that were resident, on all CUs.
    ResidentWaves,
    /// The mean number of waves in each bin of time.
    WavesOverTime,
    /// The dispatches in a thread trace.
    Dispatches,
    /// The scopes and points that waves marked.
    Markers,
    /// The estimated latency of each memory instruction.
    MemoryLatency,
    /// The counters of a thread trace.
    TraceCounters,
    /// A list that no front end treats specially, such as what a live command prints.
    Plain,
}
