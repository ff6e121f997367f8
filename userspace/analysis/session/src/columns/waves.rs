//! The columns of the thread-trace tables that are about runs, waves and pipes.

use gpmu_analysis::trace::counters::CounterStats;
use gpmu_analysis::trace::markers::Marker;
use gpmu_analysis::trace::occupancy::{Occupancy, TracedDispatch};
use gpmu_analysis::trace::pipes::Utilisation;
use gpmu_analysis::trace::summary::RunSummary;
use gpmu_analysis::trace::waves::{EventRow, StateRow, WaveRow};

use super::instructions;
use super::word::word;
use crate::table::{Detail, Link, Schema, Unit};

/// One run of a thread-trace capture.
pub(crate) fn runs() -> Schema<'static, RunSummary> {
    let mut schema = Schema::<RunSummary>::default();
    schema
        .add("run", Unit::Identifier, |run| run.run)
        .help("The run's number, which is usually its dispatch id.");
    schema
        .add("arch", Unit::Text, |run| run.arch.clone())
        .help("The chip, or else the generation of the trace's format.");
    schema
        .add("engines", Unit::Number, |run| run.engines)
        .detail(Detail::Extra)
        .help("The shader engines that were traced.");
    schema
        .add("waves", Unit::Number, |run| run.waves)
        .help("The waves on all CUs of those engines.");
    schema
        .add("traced_waves", Unit::Number, |run| run.traced_waves)
        .help("The waves whose instructions were traced.");
    schema
        .add("events", Unit::Number, |run| run.events)
        .help("The instructions that those waves executed.");
    schema.add("cycles", Unit::Cycles, |run| run.cycles).help(
        "The cycles from the first wave's start to the last one's end, on the engine that \
             took longest.",
    );
    schema
        .add("clock_mhz", Unit::Number, |run| run.clock_mhz)
        .label("MHz")
        .detail(Detail::Extra)
        .help("The shader clock during the run.");
    schema
        .add("tokens", Unit::Sentence, |run| run.tokens)
        .help("What the trace was set to capture.");
    schema
        .add("kernels", Unit::Kernel, |run| run.kernels.clone())
        .help("The kernels that ran.");
    schema.link(|run| Some(Link::Run(run.run)));
    schema
}

/// One traced wave.
pub(crate) fn waves() -> Schema<'static, WaveRow> {
    let mut schema = Schema::<WaveRow>::default();
    schema
        .add("wave", Unit::Identifier, |wave| wave.wave)
        .help("The wave's number, as `--wave` takes it.");
    schema
        .add("se", Unit::Identifier, |wave| wave.se)
        .label("SE")
        .help("The shader engine.");
    schema
        .add("cu", Unit::Identifier, |wave| wave.cu)
        .label("CU")
        .help("The CU or WGP.");
    schema
        .add("simd", Unit::Identifier, |wave| wave.simd)
        .label("SIMD")
        .help("The SIMD.");
    schema
        .add("slot", Unit::Identifier, |wave| wave.slot)
        .help("The wave slot.");
    schema
        .add("id", Unit::Identifier, |wave| wave.id)
        .detail(Detail::Extra)
        .help("The wave's position among those that ran in its slot.");
    schema
        .add("begin", Unit::Cycles, |wave| wave.begin)
        .help("The cycle in which the wave started.");
    schema
        .add("end", Unit::Cycles, |wave| wave.end)
        .detail(Detail::Extra)
        .help("The cycle in which it ended.");
    schema
        .add("cycles", Unit::Cycles, |wave| wave.cycles)
        .help("The cycles between the two.");
    schema
        .add("instructions", Unit::Number, |wave| wave.instructions)
        .help("The instructions that it executed.");
    schema
        .add("without_pc", Unit::Number, |wave| wave.without_pc)
        .label("without PC")
        .help("The instructions among them whose address is not known.");
    schema
        .add("contexts", Unit::Number, |wave| wave.contexts)
        .detail(Detail::Extra)
        .help("How often the wave was switched out.");
    schema
        .add("complete", Unit::Flag, |wave| wave.complete)
        .detail(Detail::Essential)
        .help("Whether the trace has the wave from its start to its end.");
    schema
        .add("kernel", Unit::Kernel, |wave| wave.kernel.clone())
        .help("The wave's kernel.");
    schema
}

/// One instruction that a wave executed.
pub(crate) fn events() -> Schema<'static, EventRow> {
    let mut schema = Schema::<EventRow>::default();
    schema
        .add("wave", Unit::Identifier, |event| event.wave)
        .help("The wave's number.");
    schema
        .add("time", Unit::Cycles, |event| event.time)
        .help("The cycle in which the wave first tried the instruction.");
    schema
        .add("duration", Unit::Cycles, |event| event.duration)
        .help("The instruction's latency, which includes its stall.");
    schema
        .add("stall", Unit::Cycles, |event| event.stall)
        .help("The cycles until it issued.");
    schema
        .add("idle", Unit::Cycles, |event| event.idle)
        .help("The cycles since the wave's earlier instructions ended.");
    schema
        .add("category", Unit::Text, |event| event.category)
        .help("The kind of instruction, as the trace's token gives it.");
    schema.include(instructions::identity(), |event| &event.named);
    schema
}

/// One pipe of one SIMD.
pub(crate) fn pipes() -> Schema<'static, Utilisation> {
    let mut schema = Schema::<Utilisation>::default();
    schema
        .add("se", Unit::Identifier, |pipe| pipe.se)
        .label("SE")
        .help("The shader engine.");
    schema
        .add("simd", Unit::Identifier, |pipe| pipe.simd)
        .label("SIMD")
        .help("The SIMD.");
    schema
        .add("pipe", Unit::Text, |pipe| word(pipe.pipe))
        .help("The pipe, such as `valu` or `matrix`.");
    schema
        .add("cycles", Unit::Cycles, |pipe| pipe.cycles)
        .help("The cycles in which the SIMD had a wave.");
    schema
        .add("busy", Unit::Cycles, |pipe| pipe.busy)
        .help("The cycles in which the pipe was busy.");
    schema
        .add("busy_percent", Unit::Percent, |pipe| pipe.busy_percent)
        .label("busy %")
        .help("The busy cycles as a share of all.");
    schema
        .add("bubbles", Unit::Number, |pipe| pipe.bubbles)
        .help("The gaps between the pipe's first use and its last.");
    schema
        .add("bubble_cycles", Unit::Cycles, |pipe| pipe.bubble_cycles)
        .detail(Detail::Extra)
        .help("The cycles of all those gaps.");
    schema
        .add("longest_bubble", Unit::Cycles, |pipe| pipe.longest_bubble)
        .help("The cycles of the longest gap.");
    schema
        .add("longest_bubble_begin", Unit::Cycles, |pipe| {
            pipe.longest_bubble_begin
        })
        .label("at cycle")
        .help("The cycle in which that gap began.");
    schema
}

/// The time that waves spent in one state.
pub(crate) fn states() -> Schema<'static, StateRow> {
    let mut schema = Schema::<StateRow>::default();
    schema
        .add("state", Unit::Text, |state| state.state)
        .help("`idle`, `exec`, `wait` or `stall`.");
    schema
        .add("cycles", Unit::Cycles, |state| state.cycles)
        .help("The cycles that the traced waves spent in the state.");
    schema
        .add("share_percent", Unit::Percent, |state| state.share_percent)
        .label("share %")
        .with_bar()
        .help("The state's share of the time of all traced waves.");
    schema
}

/// The waves that ran in one place, or of one kernel.
pub(crate) fn resident_waves() -> Schema<'static, Occupancy> {
    let mut schema = Schema::<Occupancy>::default();
    schema
        .add("se", Unit::Identifier, |group| group.se)
        .label("SE")
        .help("The shader engine.");
    schema
        .add("cu", Unit::Identifier, |group| group.cu)
        .label("CU")
        .help("The CU or WGP.");
    schema
        .add("simd", Unit::Identifier, |group| group.simd)
        .label("SIMD")
        .help("The SIMD.");
    schema
        .add("slot", Unit::Identifier, |group| group.slot)
        .help("The wave slot.");
    schema
        .add("waves", Unit::Number, |group| group.waves)
        .help("The number of waves.");
    schema
        .add("begin", Unit::Cycles, |group| group.begin)
        .help("The cycle in which the first wave started.");
    schema
        .add("end", Unit::Cycles, |group| group.end)
        .help("The cycle in which the last wave ended.");
    schema
        .add("mean_cycles", Unit::Cycles, |group| group.mean_cycles)
        .help("The lifetime of the mean wave.");
    schema
        .add("mean_waves", Unit::Number, |group| group.mean_waves)
        .help("How many waves were resident at once, on average.");
    schema
        .add("max_waves", Unit::Number, |group| group.max_waves)
        .help("How many waves were resident at once, at most.");
    schema
        .add("mean_waves_per_simd", Unit::Number, |group| {
            group.mean_waves_per_simd
        })
        .label("per SIMD")
        .help("The achieved occupancy: the mean for each SIMD that ran a wave.");
    schema
        .add("kernel", Unit::Kernel, |group| group.kernel.clone())
        .help("The kernel of the waves.");
    schema
}

/// One dispatch in a thread trace.
pub(crate) fn dispatches() -> Schema<'static, TracedDispatch> {
    let mut schema = Schema::<TracedDispatch>::default();
    schema
        .add("kernel", Unit::Kernel, |dispatch| dispatch.kernel.clone())
        .help("The kernel's name.");
    schema
        .add("waves", Unit::Number, |dispatch| dispatch.waves)
        .help("The dispatch's waves on the traced engines.");
    schema
        .add("engines", Unit::Number, |dispatch| dispatch.engines)
        .help("The traced engines on which it ran.");
    schema
        .add("begin", Unit::Cycles, |dispatch| dispatch.begin)
        .help("The cycle in which its first wave started.");
    schema
        .add("end", Unit::Cycles, |dispatch| dispatch.end)
        .help("The cycle in which its last wave ended.");
    schema
        .add("cycles", Unit::Cycles, |dispatch| dispatch.cycles)
        .help("The cycles that it took on the slowest engine.");
    schema
        .add("duration_ns", Unit::Nanoseconds, |dispatch| {
            dispatch.duration_ns
        })
        .label("duration")
        .help("Its duration, if the trace has a realtime clock.");
    schema
        .add("workgroup", Unit::Identifier, |dispatch| {
            dispatch.workgroup.map(Vec::from)
        })
        .help("The three sides of its workgroup.");
    schema
}

/// A scope or a point that a wave marked with `s_ttracedata`.
pub(crate) fn markers() -> Schema<'static, Marker> {
    let mut schema = Schema::<Marker>::default();
    schema
        .add("se", Unit::Identifier, |marker| marker.se)
        .label("SE")
        .help("The shader engine.");
    schema
        .add("cu", Unit::Identifier, |marker| marker.cu)
        .label("CU")
        .help("The CU or WGP.");
    schema
        .add("simd", Unit::Identifier, |marker| marker.simd)
        .label("SIMD")
        .help("The SIMD.");
    schema
        .add("slot", Unit::Identifier, |marker| marker.slot)
        .help("The wave slot.");
    schema
        .add("begin", Unit::Cycles, |marker| marker.begin)
        .help("The cycle of the point, or in which the scope was entered.");
    schema
        .add("end", Unit::Cycles, |marker| marker.end)
        .help("The cycle in which the scope was left.");
    schema
        .add("depth", Unit::Number, |marker| marker.depth)
        .help("The number of scopes around the marker.");
    schema
        .add("id", Unit::Identifier, |marker| marker.id)
        .help("The marker's number.");
    schema
        .add("name", Unit::Name, |marker| marker.name.clone())
        .help("The marker's name.");
    schema
        .add("payload", Unit::Identifier, |marker| marker.payload.clone())
        .help("The values that followed the marker.");
    schema
}

/// A counter of a thread trace, over all its samples.
pub(crate) fn counters() -> Schema<'static, CounterStats> {
    let mut schema = Schema::<CounterStats>::default();
    schema
        .add("source", Unit::Text, |counter| counter.source)
        .help("`perfmon` for the trace's own samples, or `spm` for streaming counters.");
    schema
        .add("name", Unit::Text, |counter| counter.name.clone())
        .label("counter")
        .help("The counter, or the name of a derived one.");
    schema
        .add("values", Unit::Number, |counter| counter.values)
        .help("The number of values, over time and over the units of the GPU.");
    schema
        .add("sum", Unit::Number, |counter| counter.sum)
        .help("The sum of the values.");
    schema
        .add("mean", Unit::Number, |counter| counter.mean)
        .help("Their mean.");
    schema
        .add("min", Unit::Number, |counter| counter.min)
        .help("The least value.");
    schema
        .add("max", Unit::Number, |counter| counter.max)
        .help("The greatest value.");
    schema
}
