//! The columns of the tables that have a row for each family, operator or step.

use gpmu_analysis::groups::{GemmRate, GroupTimes, OUTSIDE_STEPS, OperatorTimes};
use gpmu_analysis::steps::{StepSummary, StepTimes};

use super::breakdown::add_parts;
use super::word::word;
use crate::group_by::Group;
use crate::table::{Detail, Link, Schema, Unit};

/// The kernels of one family or one GPU. `label` heads the column of their names.
pub(crate) fn groups(label: &str) -> Schema<'static, GroupTimes> {
    let mut schema = Schema::<GroupTimes>::default();
    schema
        .add("name", Unit::Name, |group| group.name.clone())
        .label(label)
        .help("The family, or the GPU.");
    schema
        .add("kernels", Unit::Number, |group| group.kernels)
        .help("The number of different kernels.");
    schema
        .add("calls", Unit::Number, |group| group.calls)
        .help("The number of their dispatches.");
    schema
        .add("total_ns", Unit::Nanoseconds, |group| group.total_ns)
        .label("total")
        .help("The sum of the durations.");
    schema
        .add("time_percent", Unit::Percent, |group| group.time_percent)
        .label("time %")
        .help("That sum as a share of the time of all kernels.");
    schema
        .add("top_kernel", Unit::Kernel, |group| group.top_kernel.clone())
        .detail(Detail::Extra)
        .help("The kernel with the most time.");
    schema
}

/// One operator with one set of inputs.
pub(crate) fn operators() -> Schema<'static, OperatorTimes> {
    let mut schema = Schema::<OperatorTimes>::default();
    schema
        .add("name", Unit::Name, |row| row.name.clone())
        .label("operator")
        .help("The innermost operator around the launch, or else the call of RCCL or HIP.");
    schema
        .add("inputs", Unit::Code, |row| row.inputs.clone())
        .help("Its tensors, if shapes were recorded. `.T` marks one that is transposed in memory.");
    schema
        .add("calls", Unit::Number, |row| row.calls)
        .help("The number of its calls that launched something themselves.");
    schema
        .add("total_ns", Unit::Nanoseconds, |row| row.total_ns)
        .label("total")
        .help("The time of the kernels, copies and fills that they launched.");
    schema
        .add("time_percent", Unit::Percent, |row| row.time_percent)
        .label("time %")
        .help("That time as a share of the time of all rows.");
    add_gemm(&mut schema);
    schema
        .add("family", Unit::Text, |row| row.family.clone())
        .detail(Detail::Extra)
        .help("The family that most of the time is in.");
    schema
        .add("kernel_calls", Unit::Number, |row| row.kernel_calls)
        .label("launched")
        .detail(Detail::Extra)
        .help("The number of the kernels, copies and fills.");
    schema.link(|row| Some(Link::Group(Group::Operator(row.label()))));
    schema
}

fn gemm(row: &OperatorTimes) -> Option<&GemmRate> {
    row.gemm.as_ref()
}

fn add_gemm(schema: &mut Schema<'static, OperatorTimes>) {
    schema
        .add("tflop_per_s", Unit::Number, |row| gemm(row)?.tflop_per_s)
        .label("TFLOP/s")
        .help("Of a GEMM, the operations of all calls divided by the time of all their work.");
    schema
        .add("peak_percent", Unit::Percent, |row| gemm(row)?.peak_percent)
        .label("peak %")
        .help("That rate as a share of the peak.");
    schema
        .add("peak_tflop_per_s", Unit::Number, |row| {
            gemm(row)?.peak_tflop_per_s
        })
        .detail(Detail::Hidden)
        .help("The GPU's dense peak for the type of the elements, at its highest clock.");
    schema
        .add("mean_tflop_per_s", Unit::Number, |row| {
            gemm(row)?.mean_tflop_per_s
        })
        .detail(Detail::Hidden)
        .help("The mean of the rates of the single calls, which is what TraceLens gives.");
    schema
        .add("batch", Unit::Number, |row| Some(gemm(row)?.size.batch))
        .detail(Detail::Hidden)
        .help("The number of products in a call.");
    schema
        .add("m", Unit::Number, |row| Some(gemm(row)?.size.m))
        .detail(Detail::Hidden)
        .help("The rows of each product.");
    schema
        .add("n", Unit::Number, |row| Some(gemm(row)?.size.n))
        .detail(Detail::Hidden)
        .help("Its columns.");
    schema
        .add("k", Unit::Number, |row| Some(gemm(row)?.size.k))
        .detail(Detail::Hidden)
        .help("The length of each of its sums.");
    schema
        .add("flop", Unit::Number, |row| Some(gemm(row)?.size.flop()))
        .detail(Detail::Hidden)
        .help("The operations of one call: 2·M·N·K for each product, and M·N more for an addend.");
    schema
        .add("status", Unit::Text, |row| Some(gemm(row)?.status.name()))
        .help("How far the rate can be trusted.");
    schema
        .add("reason", Unit::Sentence, |row| gemm(row)?.reason)
        .detail(Detail::Hidden)
        .help("The reason for that status.");
}

/// One step on one GPU.
pub(crate) fn steps() -> Schema<'static, StepTimes> {
    let mut schema = Schema::<StepTimes>::default();
    schema
        .add("step", Unit::Identifier, |row| row.step)
        .help("The number of the step, from 1, as `--steps` takes it.");
    schema
        .add("name", Unit::Name, |row| match row.step {
            Some(_) => row.name.clone(),
            None => Some(OUTSIDE_STEPS.into()),
        })
        .help("The step's scope. The last row of a GPU may have the kernels that are in no step.");
    schema
        .add("gpu", Unit::Name, |row| row.gpu.clone())
        .label("GPU")
        .help("The GPU.");
    schema
        .add("calls", Unit::Number, |row| row.calls)
        .help("The number of dispatches.");
    schema
        .add("total_ns", Unit::Nanoseconds, |row| row.total_ns)
        .label("kernel time")
        .help("The sum of their durations.");
    add_parts(&mut schema, |row| row.parts);
    schema
        .add("energy_j", Unit::Number, |row| row.energy_j)
        .label("energy (J)")
        .help("The energy of the span, if at least three readings of the sensor fall in it.");
    schema
        .add("gap_ns", Unit::Nanoseconds, |row| row.gap_ns)
        .label("gap before")
        .detail(Detail::Extra)
        .help("The time from the end of the previous step's work to the start of the span.");
    schema
        .add("offset_ns", Unit::Nanoseconds, |row| row.offset_ns)
        .label("at")
        .detail(Detail::Extra)
        .help("The start of the span, counted from the start of the input as `--from` is.");
    schema
        .add("host_ns", Unit::Nanoseconds, |row| row.host_ns)
        .label("on the host")
        .detail(Detail::Extra)
        .help("The length of the step's scope.");
    schema.link(|row| row.step.map(Link::Step));
    schema
}

/// The steps of one GPU, in brief.
pub(crate) fn step_summaries() -> Schema<'static, StepSummary> {
    let mut schema = Schema::<StepSummary>::default();
    schema
        .add("gpu", Unit::Name, |row| row.gpu.clone())
        .label("GPU")
        .help("The GPU.");
    schema
        .add("steps", Unit::Number, |row| row.steps)
        .help("The number of steps that have work on it.");
    schema
        .add("calls", Unit::Number, |row| row.calls)
        .label("calls in each")
        .help("The median number of dispatches in a step.");
    schema
        .add("first_ns", Unit::Nanoseconds, |row| row.first_ns)
        .label("first")
        .help("The span of the first step, which often warms up.");
    schema
        .add("median_ns", Unit::Nanoseconds, |row| row.median_ns)
        .label("median")
        .help("The median span of a step.");
    schema
        .add("max_ns", Unit::Nanoseconds, |row| row.max_ns)
        .label("longest")
        .help("The longest span of a step.");
    schema
        .add("gap_ns", Unit::Nanoseconds, |row| row.gap_ns)
        .label("gap between")
        .help("The median gap between two steps.");
    schema
        .add("source", Unit::Text, |row| word(row.source))
        .label("found from")
        .help("`annotations`, `annotations_without_launches`, `named_kernel` or `kernel_order`.");
    schema
}
