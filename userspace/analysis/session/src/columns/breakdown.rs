//! The columns of the tables that say where the time of a run went.

use gpmu_analysis::breakdown::{CallTimes, GapSum, GapsOfCause, GapsOfSize, GpuBreakdown, LongGap};
use gpmu_analysis::schedule::TimeParts;

use super::word::word;
use crate::table::{Detail, Link, Schema, Unit};

/// Adds the span of some work, and its four parts.
pub(super) fn add_parts<T: 'static>(
    schema: &mut Schema<'static, T>,
    parts: fn(&T) -> Option<TimeParts>,
) {
    schema
        .add("span_ns", Unit::Nanoseconds, move |row| {
            Some(parts(row)?.span_ns)
        })
        .label("span")
        .help("The time from the first kernel or copy to the last. The next four add up to it.");
    schema
        .add("compute_ns", Unit::Nanoseconds, move |row| {
            Some(parts(row)?.compute_ns)
        })
        .label("compute")
        .help("The time in which a kernel or a fill ran that neither communicates nor copies.");
    schema
        .add("exposed_communication_ns", Unit::Nanoseconds, move |row| {
            Some(parts(row)?.exposed_communication_ns)
        })
        .label("exposed comm.")
        .help("The time in which a collective ran, and no compute.");
    schema
        .add("exposed_copy_ns", Unit::Nanoseconds, move |row| {
            Some(parts(row)?.exposed_copy_ns)
        })
        .label("exposed copies")
        .help("The time in which only copies ran.");
    schema
        .add("idle_ns", Unit::Nanoseconds, move |row| {
            Some(parts(row)?.idle_ns)
        })
        .label("idle")
        .help("The time in which nothing ran.");
}

/// Where the time of one GPU went.
pub(crate) fn gpus() -> Schema<'static, GpuBreakdown> {
    let mut schema = Schema::<GpuBreakdown>::default();
    schema
        .add("gpu", Unit::Name, |row| row.gpu.clone())
        .label("GPU")
        .help("The GPU. If the input has several ranks, its name starts with its rank.");
    add_parts(&mut schema, |row| Some(row.parts));
    schema
        .add("idle_percent", Unit::Percent, |row| {
            100.0 * row.parts.idle_ns as f64 / row.parts.span_ns as f64
        })
        .label("idle %")
        .help("The idle time as a share of the span.");
    schema
        .add("communication_ns", Unit::Nanoseconds, |row| {
            row.parts.communication_ns
        })
        .label("all comm.")
        .detail(Detail::Extra)
        .help("The time in which a collective ran, exposed or not.");
    schema
        .add("energy_j", Unit::Number, |row| row.energy_j)
        .label("energy (J)")
        .help("The energy of the span, if at least three readings of the sensor fall in it.");
    schema
        .add("rank", Unit::Identifier, |row| row.rank)
        .detail(Detail::Hidden)
        .help("The rank of the process that used the GPU.");
    add_host_times(&mut schema);
    add_waits(&mut schema);
    schema
        .add("status", Unit::Text, |row| row.status.name())
        .detail(Detail::Hidden)
        .help("`suspect` if the gaps between the kernels are not the program's, or `measured`.");
    schema
        .add("reason", Unit::Sentence, |row| row.reason)
        .detail(Detail::Hidden)
        .help("The reason for that status.");
    schema.link(|row| Some(Link::Gpu(row.gpu.clone())));
    schema
}

fn add_host_times(schema: &mut Schema<'static, GpuBreakdown>) {
    schema
        .add("launch_latency_ns", Unit::Nanoseconds, |row| {
            row.host.launch_latency_ns
        })
        .label("launch latency")
        .help("The median time from a launch to the start of its work, while the GPU was idle.");
    schema
        .add("queue_delay_ns", Unit::Nanoseconds, |row| {
            row.host.queue_delay_ns
        })
        .label("queue delay")
        .help("The same median over all launches, which shows how far the host runs ahead.");
    schema
        .add("synchronisations", Unit::Number, |row| {
            row.host.synchronisations
        })
        .help("How often the threads that launch on the GPU synchronised, or copied and waited.");
    schema
        .add("synchronisation_ns", Unit::Nanoseconds, |row| {
            row.host.synchronisation_ns
        })
        .label("time in them")
        .help("The time that they spent in those calls.");
}

fn add_waits(schema: &mut Schema<'static, GpuBreakdown>) {
    schema
        .add("collectives", Unit::Number, |row| {
            Some(row.waits?.collectives)
        })
        .help("The collectives that were paired with those of other GPUs.");
    schema
        .add("last_arrivals", Unit::Number, |row| {
            Some(row.waits?.last_arrivals)
        })
        .label("arrived last")
        .help("The number of those at which the GPU arrived last.");
    schema
        .add("waited_ns", Unit::Nanoseconds, |row| {
            Some(row.waits?.waited_ns)
        })
        .label("waited")
        .help("The time that it waited for later GPUs in them.");
    schema
        .add("delayed_others_ns", Unit::Nanoseconds, |row| {
            Some(row.waits?.delayed_others_ns)
        })
        .label("others waited for it")
        .help("The time that all other GPUs together waited for it.");
    schema
        .add("slowest", Unit::Flag, |row| Some(row.waits?.is_slowest))
        .help("Whether the others waited longer for it than for any other.");
}

fn gap_sum() -> Schema<'static, GapSum> {
    let mut schema = Schema::<GapSum>::default();
    schema
        .add("gaps", Unit::Number, |gaps| gaps.count)
        .help("The number of gaps.");
    schema
        .add("total_ns", Unit::Nanoseconds, |gaps| gaps.total_ns)
        .label("total")
        .help("The sum of their lengths.");
    schema
}

/// The gaps of one GPU in a class of sizes.
pub(crate) fn gap_sizes() -> Schema<'static, GapsOfSize> {
    let mut schema = Schema::<GapsOfSize>::default();
    schema
        .add("gpu", Unit::Name, |row| row.gpu.clone())
        .label("GPU")
        .help("The GPU.");
    schema
        .add("from_ns", Unit::Nanoseconds, |row| row.from_ns)
        .label("from")
        .help("The gaps are at least this long.");
    schema
        .add("to_ns", Unit::Nanoseconds, |row| row.to_ns)
        .label("to")
        .help("They are shorter than this.");
    schema.include(gap_sum(), |row| &row.gaps);
    schema
        .add("span_percent", Unit::Percent, |row| row.span_percent)
        .label("span %")
        .help("That sum as a share of the GPU's span.");
    schema
}

/// The gaps of one GPU that have one cause.
pub(crate) fn gap_causes() -> Schema<'static, GapsOfCause> {
    let mut schema = Schema::<GapsOfCause>::default();
    schema
        .add("gpu", Unit::Name, |row| row.gpu.clone())
        .label("GPU")
        .help("The GPU.");
    schema
        .add("cause", Unit::Text, |row| word(row.cause))
        .help("`launch`, `synchronisation`, `host`, `dependency`, `start_up` or `unknown`.");
    schema.include(gap_sum(), |row| &row.gaps);
    schema
        .add("span_percent", Unit::Percent, |row| row.span_percent)
        .label("span %")
        .help("That sum as a share of the GPU's span.");
    schema
}

/// One gap, with what the host was doing.
pub(crate) fn gaps() -> Schema<'static, LongGap> {
    let mut schema = Schema::<LongGap>::default();
    schema
        .add("gpu", Unit::Name, |gap| gap.gpu.clone())
        .label("GPU")
        .help("The GPU.");
    schema
        .add("offset_ns", Unit::Nanoseconds, |gap| gap.offset_ns)
        .label("at")
        .help("The start of the gap, counted from the start of the input as `--from` is.");
    schema
        .add("duration_ns", Unit::Nanoseconds, |gap| gap.duration_ns)
        .label("length")
        .help("The length of the gap.");
    schema
        .add("cause", Unit::Text, |gap| word(gap.cause))
        .help("Why the GPU was idle.");
    schema
        .add("host_function", Unit::Name, |gap| gap.host_function.clone())
        .label("the host was in")
        .help("The innermost function that the host spent at least half of the gap in.");
    schema
        .add("host_percent", Unit::Percent, |gap| gap.host_percent)
        .label("for %")
        .detail(Detail::Extra)
        .help("The share of the gap that it spent there.");
    schema
        .add("scope", Unit::Name, |gap| gap.scope.clone())
        .detail(Detail::Extra)
        .help("The innermost scope that was open for at least half of the gap.");
    schema
        .add("next", Unit::Kernel, |gap| gap.next.clone())
        .detail(Detail::Extra)
        .help("The kernel, or the direction of the copy, that ended the gap.");
    schema.link(|gap| {
        let end_ns = gap.offset_ns.saturating_add(gap.duration_ns);
        Some(Link::Time {
            gpu: gap.gpu.clone(),
            offsets_ns: gap.offset_ns..end_ns,
        })
    });
    schema
}

/// The calls of one function of the host.
pub(crate) fn calls() -> Schema<'static, CallTimes> {
    let mut schema = Schema::<CallTimes>::default();
    schema
        .add("name", Unit::Name, |row| row.name.clone())
        .label("function")
        .help("The function.");
    schema
        .add("api", Unit::Text, |row| row.api)
        .label("API")
        .help("`hip`, `hsa`, `rccl` or `other`.");
    schema
        .add("calls", Unit::Number, |row| row.calls)
        .help("The number of its calls, on all threads.");
    schema
        .add("total_ns", Unit::Nanoseconds, |row| row.total_ns)
        .label("total")
        .help("The sum of their durations, with those of any calls within them.");
    schema
        .add("mean_ns", Unit::Nanoseconds, |row| {
            row.total_ns as f64 / row.calls as f64
        })
        .label("mean")
        .help("The mean call.");
    schema
        .add("max_ns", Unit::Nanoseconds, |row| row.max_ns)
        .label("max")
        .help("The longest call.");
    schema
}
