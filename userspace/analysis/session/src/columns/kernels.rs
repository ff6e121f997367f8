//! The columns of the tables that have a row for each kernel or scope.

use gpmu_analysis::kernels::{DurationStats, KernelTimes};
use gpmu_analysis::report::{EngineBalance, KernelRow, Roofline};
use gpmu_analysis::resources::ResourceUsage;
use gpmu_analysis::scopes::ScopeTimes;
use gpmu_analysis::values::Value;

use super::word::word;
use crate::group_by::Group;
use crate::table::{Detail, Link, Schema, Unit};

/// How the durations of a set of dispatches are distributed.
pub(crate) fn durations() -> Schema<'static, DurationStats> {
    let mut schema = Schema::<DurationStats>::default();
    schema
        .add("mean_ns", Unit::Nanoseconds, |stats| stats.mean_ns)
        .label("mean")
        .help("The mean duration of a dispatch.");
    schema
        .add("min_ns", Unit::Nanoseconds, |stats| stats.min_ns)
        .label("min")
        .detail(Detail::Extra)
        .help("The shortest dispatch.");
    schema
        .add("p50_ns", Unit::Nanoseconds, |stats| stats.p50_ns)
        .label("p50")
        .help("The median dispatch.");
    schema
        .add("p90_ns", Unit::Nanoseconds, |stats| stats.p90_ns)
        .label("p90")
        .detail(Detail::Extra)
        .help("The 90th percentile of the durations.");
    schema
        .add("p99_ns", Unit::Nanoseconds, |stats| stats.p99_ns)
        .label("p99")
        .detail(Detail::Extra)
        .help("The 99th percentile of the durations.");
    schema
        .add("max_ns", Unit::Nanoseconds, |stats| stats.max_ns)
        .label("max")
        .help("The longest dispatch.");
    schema
        .add("stddev_ns", Unit::Nanoseconds, |stats| stats.stddev_ns)
        .label("stddev")
        .detail(Detail::Extra)
        .help("The standard deviation of the durations.");
    schema
}

/// The times of a kernel.
pub(crate) fn times() -> Schema<'static, KernelTimes> {
    let mut schema = Schema::<KernelTimes>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel")
        .help("The kernel's name, as the profiler gave it.");
    schema
        .add("calls", Unit::Number, |kernel| kernel.calls)
        .help("The number of dispatches, including those without a time.");
    schema
        .add("total_ns", Unit::Nanoseconds, |kernel| kernel.total_ns)
        .label("total")
        .help("The sum of the durations.");
    schema
        .add("time_percent", Unit::Percent, |kernel| kernel.time_percent)
        .label("time %")
        .help("The kernel's share of the time of all kernels.");
    schema.include(durations(), |kernel| &kernel.spread);
    schema.link(|kernel| Some(Link::Kernel(kernel.name.clone())));
    schema
}

/// The times of a kernel, with its weightiest finding.
pub(crate) fn top_kernels() -> Schema<'static, KernelRow> {
    let mut schema = Schema::<KernelRow>::default();
    schema.include(times(), |kernel| &kernel.times);
    schema
        .add("bottleneck", Unit::Text, |kernel| kernel.bottleneck)
        .help("The kind of the kernel's weightiest finding.");
    schema.link(|kernel| Some(Link::Kernel(kernel.times.name.clone())));
    schema
}

/// A kernel's name, with what it needs of a CU and how many of its waves fit.
pub(crate) fn occupancy() -> Schema<'static, ResourceUsage> {
    let mut schema = Schema::<ResourceUsage>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel")
        .help("The kernel's name.");
    schema.include(resources(), |kernel| kernel);
    schema.link(|kernel| Some(Link::Kernel(kernel.name.clone())));
    schema
}

/// What a kernel needs of a CU, and how many of its waves fit.
pub(crate) fn resources() -> Schema<'static, ResourceUsage> {
    let mut schema = Schema::<ResourceUsage>::default();
    schema
        .add("arch", Unit::Text, |kernel| kernel.arch.clone())
        .detail(Detail::Extra)
        .help("The chip that the occupancy is worked out for.");
    schema
        .add("workgroups", Unit::Number, |kernel| kernel.workgroups)
        .detail(Detail::Extra)
        .help("The workgroups in the kernel's longest dispatch.");
    schema
        .add("workgroup", Unit::Number, |kernel| kernel.workgroup)
        .help("The work-items in a workgroup.");
    schema
        .add("vgpr", Unit::Number, |kernel| kernel.vgpr)
        .label("VGPRs")
        .help("The vector registers of a wave.");
    schema
        .add("agpr", Unit::Number, |kernel| kernel.agpr)
        .label("AGPRs")
        .help("The accumulation registers of a wave.");
    schema
        .add("sgpr", Unit::Number, |kernel| kernel.sgpr)
        .label("SGPRs")
        .detail(Detail::Extra)
        .help("The scalar registers of a wave.");
    schema
        .add("lds_bytes", Unit::Bytes, |kernel| kernel.lds_bytes)
        .label("LDS")
        .help("The bytes of LDS of a workgroup.");
    schema
        .add("scratch_bytes", Unit::Bytes, |kernel| kernel.scratch_bytes)
        .label("scratch")
        .help("The bytes of scratch memory of a work-item.");
    schema
        .add("vgpr_spills", Unit::Number, |kernel| kernel.vgpr_spills)
        .label("VGPR spills")
        .detail(Detail::Extra)
        .help("The vector registers that the compiler spilled.");
    schema
        .add("sgpr_spills", Unit::Number, |kernel| kernel.sgpr_spills)
        .label("SGPR spills")
        .detail(Detail::Extra)
        .help("The scalar registers that the compiler spilled.");
    schema
        .add("waves_per_simd", Unit::Number, |kernel| {
            kernel.waves_per_simd
        })
        .label("waves/SIMD")
        .help("The theoretical occupancy: how many of the kernel's waves fit on a SIMD.");
    schema
        .add("max_waves_per_simd", Unit::Number, |kernel| {
            kernel.max_waves_per_simd
        })
        .label("slots")
        .detail(Detail::Extra)
        .help("The wave slots of a SIMD.");
    schema
        .add("limiter", Unit::Text, |kernel| word(kernel.limiter))
        .help("What keeps more waves from fitting: `waves`, `registers` or `shared_mem`.");
    schema
        .add("save_vgprs", Unit::Number, |kernel| kernel.save_vgprs)
        .detail(Detail::Hidden)
        .help("The vector registers to save for one more wave.");
    schema
        .add("save_sgprs", Unit::Number, |kernel| kernel.save_sgprs)
        .detail(Detail::Hidden)
        .help("The scalar registers to save for one more wave.");
    schema
        .add("save_lds_bytes", Unit::Bytes, |kernel| {
            kernel.save_lds_bytes
        })
        .detail(Detail::Hidden)
        .help("The bytes of LDS to save for one more wave.");
    schema
        .add("advice", Unit::Sentence, |kernel| kernel.advice.clone())
        .help("What to save for one more wave, in words.");
    schema
        .add("reason", Unit::Sentence, |kernel| kernel.reason.clone())
        .detail(Detail::Hidden)
        .help("Why the occupancy is missing or uncertain.");
    schema
        .add("min_workgroups", Unit::Number, |kernel| {
            kernel.min_workgroups
        })
        .detail(Detail::Hidden)
        .help("The fewest workgroups in any of the kernel's dispatches.");
    schema
        .add("max_workgroups", Unit::Number, |kernel| {
            kernel.max_workgroups
        })
        .detail(Detail::Hidden)
        .help("The most workgroups in any of them.");
    schema
}

/// One counter or metric of one kernel, scope or GPU.
pub(crate) fn values(unit_of_names: Unit) -> Schema<'static, Value> {
    let mut schema = Schema::<Value>::default();
    schema
        .add("name", unit_of_names, |value| value.name.clone())
        .help("The kernel, scope or GPU that the value belongs to.");
    schema
        .add("gpu", Unit::Text, |value| value.gpu.clone())
        .label("GPU")
        .help("The GPU on which it was counted.");
    schema
        .add("calls", Unit::Number, |value| value.calls)
        .detail(Detail::Extra)
        .help("The dispatches of the kernel, or how often the scope was entered.");
    schema
        .add("metric", Unit::Text, |value| value.metric.clone())
        .help("The counter or metric.");
    schema
        .add("value", Unit::Number, |value| value.value)
        .detail(Detail::Essential)
        .help("The value for the mean call.");
    schema
        .add("unit", Unit::Text, |value| value.unit.clone())
        .help("The value's unit. A plain count has none.");
    schema
        .add("total", Unit::Number, |value| value.total)
        .help("The sum over all calls, if the value is a count.");
    schema
        .add("min", Unit::Number, |value| value.min)
        .detail(Detail::Extra)
        .help("The least value of a dispatch, if each dispatch was counted.");
    schema
        .add("max", Unit::Number, |value| value.max)
        .detail(Detail::Extra)
        .help("The greatest value of a dispatch, if each dispatch was counted.");
    schema
        .add("status", Unit::Text, |value| value.status)
        .help("How far the value can be trusted.");
    schema
        .add("reason", Unit::Sentence, |value| value.reason.clone())
        .detail(Detail::Hidden)
        .help("Why the status is not `measured`.");
    schema.link(|value| Some(Link::Metric(value.metric.clone())));
    schema
}

/// How a kernel's work was spread over the shader engines.
pub(crate) fn balance() -> Schema<'static, EngineBalance> {
    let mut schema = Schema::<EngineBalance>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel")
        .help("The kernel's name.");
    schema
        .add("gpu", Unit::Text, |kernel| kernel.gpu.clone())
        .label("GPU")
        .help("The GPU on which it ran.");
    schema
        .add("counter", Unit::Text, |kernel| kernel.counter.clone())
        .detail(Detail::Hidden)
        .help("The counter that stands for the work.");
    schema
        .add("verdict", Unit::Sentence, |kernel| kernel.verdict.clone())
        .help("Whether the engines had equal shares, and if not, which had most.");
    schema
        .add("percent", Unit::Percent, |kernel| kernel.percent.clone())
        .detail(Detail::Hidden)
        .help("Each engine's share of the counter.");
    schema.link(|kernel| Some(Link::Kernel(kernel.name.clone())));
    schema
}

/// A kernel under the roofline of its main precision.
pub(crate) fn roofline() -> Schema<'static, Roofline> {
    let mut schema = Schema::<Roofline>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel")
        .help("The kernel's name.");
    schema
        .add("precision", Unit::Text, |kernel| kernel.precision)
        .help("The precision in which the kernel does most operations.");
    schema
        .add("flop_per_byte", Unit::Number, |kernel| kernel.flop_per_byte)
        .label("FLOP/byte")
        .help("The arithmetic intensity: operations for each byte of memory traffic.");
    schema
        .add("tflop_per_s", Unit::Number, |kernel| kernel.tflop_per_s)
        .label("TFLOP/s")
        .help("The rate that the kernel reached.");
    schema
        .add("peak_tflop_per_s", Unit::Number, |kernel| {
            kernel.peak_tflop_per_s
        })
        .label("peak TFLOP/s")
        .detail(Detail::Extra)
        .help("The chip's peak in that precision.");
    schema
        .add("peak_gb_per_s", Unit::Number, |kernel| kernel.peak_gb_per_s)
        .label("peak GB/s")
        .detail(Detail::Extra)
        .help("The peak bandwidth of the chip's memory.");
    schema
        .add("roof", Unit::Text, |kernel| kernel.roof)
        .help("The lower roof at the kernel's intensity: `memory` or `compute`.");
    schema
        .add("roof_percent", Unit::Percent, |kernel| kernel.roof_percent)
        .label("% of roof")
        .help("The kernel's rate as a share of that roof.");
    schema.link(|kernel| Some(Link::Kernel(kernel.name.clone())));
    schema
}

/// The times of a scope, and of the kernels that it launched.
pub(crate) fn scopes() -> Schema<'static, ScopeTimes> {
    let mut schema = Schema::<ScopeTimes>::default();
    schema
        .add("name", Unit::Name, |scope| scope.name.clone())
        .label("scope")
        .help("The names from the outermost scope to this one, with `/` between them.");
    schema
        .add("calls", Unit::Number, |scope| scope.calls)
        .help("How often the scope was entered.");
    schema
        .add("total_ns", Unit::Nanoseconds, |scope| scope.total_ns)
        .label("total")
        .help("The time that the host spent in the scope.");
    schema
        .add("kernel_calls", Unit::Number, |scope| scope.kernel_calls)
        .label("dispatches")
        .help("The dispatches that were launched inside the scope.");
    schema
        .add("kernel_ns", Unit::Nanoseconds, |scope| scope.kernel_ns)
        .label("kernel time")
        .help("The sum of the durations of those dispatches.");
    schema.link(|scope| {
        let has_kernels = scope.kernel_calls.is_some_and(|calls| calls > 0);
        has_kernels.then(|| Link::Group(Group::Scope(scope.name.clone())))
    });
    schema
}
