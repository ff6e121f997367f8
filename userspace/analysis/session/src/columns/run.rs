//! The columns of the tables that describe a whole run of a program.

use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::ProfileSummary;
use gpmu_analysis::system::{Sensor, Transfers};

use crate::table::{Detail, Schema, Unit};

/// The figures of a whole capture.
pub(crate) fn summary() -> Schema<'static, ProfileSummary> {
    let mut schema = Schema::<ProfileSummary>::default();
    schema
        .add("gpus", Unit::Text, |summary| summary.gpus.clone())
        .label("GPUs")
        .help("The GPUs that ran kernels, with their chips.");
    schema
        .add("duration_ns", Unit::Nanoseconds, |summary| {
            summary.duration_ns
        })
        .label("duration")
        .help("The time from the first event of the capture to the last.");
    schema
        .add("kernels", Unit::Number, |summary| summary.kernels)
        .help("The number of different kernels.");
    schema
        .add("dispatches", Unit::Number, |summary| summary.dispatches)
        .help("The number of dispatches.");
    schema
        .add("kernel_ns", Unit::Nanoseconds, |summary| summary.kernel_ns)
        .label("kernel time")
        .help("The sum of the durations of all dispatches.");
    schema
        .add("kernel_span_ns", Unit::Nanoseconds, |summary| {
            summary.kernel_span_ns
        })
        .label("kernel span")
        .help("The time from the start of the first dispatch to the end of the last.");
    schema
        .add("busy_ns", Unit::Nanoseconds, |summary| summary.busy_ns)
        .label("busy time")
        .help("The time in which a kernel was running, summed over the GPUs.");
    schema
        .add("busy_percent", Unit::Percent, |summary| {
            summary.busy_percent
        })
        .label("busy %")
        .help("The busy time as a share of the kernel span, on the GPUs that ran kernels.");
    schema
        .add("mean_ns", Unit::Nanoseconds, |summary| {
            summary.spread.mean_ns
        })
        .label("mean dispatch")
        .help("The mean duration of a dispatch.");
    schema
        .add("min_ns", Unit::Nanoseconds, |summary| summary.spread.min_ns)
        .label("min dispatch")
        .help("The shortest dispatch.");
    schema
        .add("p50_ns", Unit::Nanoseconds, |summary| summary.spread.p50_ns)
        .label("p50 dispatch")
        .help("The median dispatch.");
    schema
        .add("p90_ns", Unit::Nanoseconds, |summary| summary.spread.p90_ns)
        .label("p90 dispatch")
        .help("The 90th percentile of the durations.");
    schema
        .add("p99_ns", Unit::Nanoseconds, |summary| summary.spread.p99_ns)
        .label("p99 dispatch")
        .help("The 99th percentile of the durations.");
    schema
        .add("max_ns", Unit::Nanoseconds, |summary| summary.spread.max_ns)
        .label("max dispatch")
        .help("The longest dispatch.");
    schema
        .add("stddev_ns", Unit::Nanoseconds, |summary| {
            summary.spread.stddev_ns
        })
        .label("stddev")
        .detail(Detail::Hidden)
        .help("The standard deviation of the durations.");
    schema
        .add("energy_j", Unit::Number, |summary| summary.energy_j)
        .label("energy (J)")
        .help("The energy that the GPUs used, in joules.");
    schema
}

/// Something that stands out, with its evidence and what to do about it.
pub(crate) fn findings() -> Schema<'static, Diagnosis> {
    let mut schema = Schema::<Diagnosis>::default();
    schema
        .add("kind", Unit::Text, |row| row.finding.kind)
        .help("The kind of finding, such as `memory-bound`.");
    schema
        .add("kernel", Unit::Kernel, |row| row.finding.kernel.clone())
        .help("The kernel that the finding is about, if it is about one.");
    schema
        .add("title", Unit::Sentence, |row| row.finding.title.clone())
        .help("The finding, in one sentence.");
    schema
        .add("evidence", Unit::Sentence, |row| {
            row.finding.evidence.clone()
        })
        .help("The numbers that show it.");
    schema
        .add("next_step", Unit::Sentence, |row| {
            row.finding.next_step.clone()
        })
        .help("What to try.");
    schema
        .add("weight_percent", Unit::Percent, |row| {
            row.finding.weight_percent
        })
        .label("weight %")
        .help(
            "The most that could be gained, as a share of the whole capture. Findings are ranked \
             by it.",
        );
    schema
        .add("instruction", Unit::Identifier, |row| {
            row.finding.instruction.map(|(run, line)| vec![run, line])
        })
        .detail(Detail::Hidden)
        .help("In a thread trace, the run and the index of the instruction.");
    schema
        .add("gain_percent", Unit::Percent, |row| row.gain_percent)
        .label("gain %")
        .help("The most that could be gained, as a share of the kernel's own time.");
    schema
}

/// The memory copies in one direction.
pub(crate) fn copies() -> Schema<'static, Transfers> {
    let mut schema = Schema::<Transfers>::default();
    schema
        .add("direction", Unit::Text, |copies| copies.direction.clone())
        .help("The direction, such as `host_to_device`.");
    schema
        .add("calls", Unit::Number, |copies| copies.calls)
        .help("The number of copies.");
    schema
        .add("total_ns", Unit::Nanoseconds, |copies| copies.total_ns)
        .label("total")
        .help("The sum of their durations.");
    schema
        .add("bytes", Unit::Bytes, |copies| copies.bytes)
        .help("The sum of their sizes, if every size is known.");
    schema
        .add("gb_per_s", Unit::Number, |copies| copies.gb_per_s)
        .label("GB/s")
        .help("The bytes divided by the total time.");
    schema
}

/// One sensor over a whole recording.
pub(crate) fn sensors() -> Schema<'static, Sensor> {
    let mut schema = Schema::<Sensor>::default();
    schema
        .add("device", Unit::Text, |sensor| sensor.device.clone())
        .help("The GPU, or `host`.");
    schema
        .add("name", Unit::Text, |sensor| sensor.name.clone())
        .label("sensor")
        .help("The sensor's name, which ends in its unit.");
    schema
        .add("mean", Unit::Number, |sensor| sensor.mean)
        .help("The mean of the readings.");
    schema
        .add("min", Unit::Number, |sensor| sensor.min)
        .help("The lowest reading.");
    schema
        .add("max", Unit::Number, |sensor| sensor.max)
        .help("The highest reading.");
    schema
        .add("increase", Unit::Number, |sensor| sensor.increase)
        .help("How much a running total, such as energy or errors, rose.");
    schema
}
