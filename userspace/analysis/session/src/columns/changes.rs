//! The columns of the tables that compare two captures. A is the baseline.

use gpmu_analysis::diff::{
    Better, KernelChange, KernelDiff, MetricChange, MetricVerdict, TotalChange, Verdict,
};
use gpmu_analysis::trace::diff::{ClassChange, InstructionChange};

use super::word::word;
use crate::table::{Detail, Link, Schema, Trend, Unit};

/// One total of two sides, with its name.
pub(crate) struct TotalRow {
    pub(crate) name: &'static str,
    pub(crate) change: TotalChange,
}

/// One metric of one kernel on two sides.
pub(crate) struct MetricRow {
    pub(crate) kernel: KernelDiff,
    pub(crate) metric: String,
    pub(crate) better: Better,
    pub(crate) change: MetricChange,
    /// The reason why a value is not simply measured, if any is not.
    pub(crate) reason: Option<String>,
}

/// A change of fewer cycles than this for each wave is shown as 0, and so has no direction.
const MIN_CYCLES_OF_TREND: f64 = 0.5;

/// Returns the direction of a change of time, unless it may be noise.
pub(crate) fn trend_of(verdict: Verdict) -> Option<Trend> {
    match verdict {
        Verdict::Slower => Some(Trend::Worse),
        Verdict::Faster => Some(Trend::Better),
        Verdict::Added | Verdict::Removed => Some(Trend::Different),
        Verdict::Noise | Verdict::Same | Verdict::Untimed => None,
    }
}

fn trend_of_cycles(change: f64) -> Option<Trend> {
    if change.abs() < MIN_CYCLES_OF_TREND {
        None
    } else if change > 0.0 {
        Some(Trend::Worse)
    } else {
        Some(Trend::Better)
    }
}

/// The times of one kernel in two captures.
fn kernel_times() -> Schema<'static, KernelChange> {
    let mut schema = Schema::<KernelChange>::default();
    schema
        .add("name", Unit::Kernel, |kernel| kernel.name.clone())
        .label("kernel")
        .help("The kernel's name.");
    schema
        .add("calls_a", Unit::Number, |kernel| kernel.calls_a)
        .label("calls A")
        .help("The dispatches in the baseline.");
    schema
        .add("calls_b", Unit::Number, |kernel| kernel.calls_b)
        .label("calls B")
        .help("The dispatches in the other capture.");
    schema
        .add("typical_a_ns", Unit::Nanoseconds, |kernel| {
            kernel.typical_a_ns
        })
        .label("mean A")
        .help("The trimmed mean of a dispatch in the baseline.");
    schema
        .add("typical_b_ns", Unit::Nanoseconds, |kernel| {
            kernel.typical_b_ns
        })
        .label("mean B")
        .help("The trimmed mean of a dispatch in the other capture.");
    schema
        .add("change_percent", Unit::Percent, |kernel| {
            kernel.change_percent
        })
        .label("change %")
        .help("The change of that mean. Slower is positive.");
    schema
        .add("noise_percent", Unit::Percent, |kernel| {
            kernel.noise_percent
        })
        .label("noise %")
        .help("The change that noise alone could make.");
    schema
        .add("verdict", Unit::Text, |kernel| word(kernel.verdict))
        .help("`slower`, `faster`, `noise`, `same`, `added`, `removed` or `untimed`.");
    schema
}

/// One kernel on two sides.
pub(crate) fn kernels() -> Schema<'static, KernelDiff> {
    let mut schema = Schema::<KernelDiff>::default();
    schema.include(kernel_times(), |kernel| &kernel.change);
    schema
        .add("share_percent", Unit::Percent, |kernel| {
            kernel.share_percent
        })
        .label("time %")
        .help("The kernel's share of the time of all kernels, on the side where that is larger.");
    schema
        .add("judged", Unit::Flag, |kernel| kernel.is_judged)
        .help("Whether that share reaches `--min-share`, so that the kernel can fail the gate.");
    schema
        .add("name_a", Unit::Kernel, |kernel| kernel.former_name.clone())
        .label("was")
        .help("The kernel's name in the baseline, if it was renamed.");
    schema
        .add("time_a_ns", Unit::Nanoseconds, |kernel| kernel.time_a_ns)
        .detail(Detail::Hidden)
        .help("The sum of its durations in a run of the baseline.");
    schema
        .add("time_b_ns", Unit::Nanoseconds, |kernel| kernel.time_b_ns)
        .detail(Detail::Hidden)
        .help("The same on the other side.");
    schema.link(|kernel| Some(Link::Kernel(kernel.change.name.clone())));
    schema.trend(|kernel| trend_of(kernel.change.verdict));
    schema
}

/// One total of two sides.
pub(crate) fn totals() -> Schema<'static, TotalRow> {
    let mut schema = Schema::<TotalRow>::default();
    schema.add("total", Unit::Text, |row| row.name);
    schema
        .add("a_ns", Unit::Nanoseconds, |row| row.change.a_ns)
        .label("A");
    schema
        .add("b_ns", Unit::Nanoseconds, |row| row.change.b_ns)
        .label("B");
    schema
        .add("change_percent", Unit::Percent, |row| {
            row.change.change_percent
        })
        .label("change %");
    schema
        .add("noise_percent", Unit::Percent, |row| {
            row.change.noise_percent
        })
        .label("noise %");
    schema.add("verdict", Unit::Text, |row| word(row.change.verdict));
    schema.trend(|row| trend_of(row.change.verdict));
    schema
}

/// One metric of one kernel, after the columns of that kernel.
pub(crate) fn metrics() -> Schema<'static, MetricRow> {
    let mut of_kernel = kernels();
    of_kernel.show_only(&["name"]);
    let mut schema = Schema::<MetricRow>::default();
    schema.include(of_kernel, |row| &row.kernel);
    schema.include(metric_changes(), |row| row);
    schema.link(|row| Some(Link::Kernel(row.kernel.change.name.clone())));
    schema.trend(|row| match (row.change.verdict, row.better) {
        (MetricVerdict::Worse, Better::Unchanged) => Some(Trend::Different),
        (MetricVerdict::Worse, _) => Some(Trend::Worse),
        (MetricVerdict::Better, _) => Some(Trend::Better),
        _ => None,
    });
    schema
}

/// The columns that `-m` adds to those of a kernel.
pub(crate) fn metric_changes() -> Schema<'static, MetricRow> {
    let mut schema = Schema::<MetricRow>::default();
    schema
        .add("metric", Unit::Text, |row| row.metric.clone())
        .help("The metric.");
    schema
        .add("value_a", Unit::Number, |row| row.change.value_a)
        .label("A")
        .help("Its value for the mean call in the baseline, unless that is suspect.");
    schema
        .add("value_b", Unit::Number, |row| row.change.value_b)
        .label("B")
        .help("The same on the other side.");
    schema
        .add("metric_change_percent", Unit::Percent, |row| {
            row.change.change_percent
        })
        .label("change %")
        .help("The rise of the value, as a share of the baseline's.");
    schema
        .add("metric_noise_percent", Unit::Percent, |row| {
            row.change.noise_percent
        })
        .label("noise %")
        .help("The change that the differences between the runs of a side could make.");
    schema
        .add("better", Unit::Text, |row| word(row.better))
        .label("better if")
        .help("`higher`, `lower`, or `unchanged` if any change is worse.");
    schema
        .add("metric_verdict", Unit::Text, |row| word(row.change.verdict))
        .label("verdict")
        .help("`worse`, `better`, `noise`, `same` or `unavailable`.");
    schema
        .add("reason", Unit::Sentence, |row| row.reason.clone())
        .detail(Detail::Hidden)
        .help("Why a value is missing, or is not simply measured.");
    schema
}

/// One instruction in two thread traces. Its figures are for the mean wave.
pub(crate) fn instructions() -> Schema<'static, InstructionChange> {
    let mut schema = Schema::<InstructionChange>::default();
    schema
        .add("change", Unit::Text, |row| row.change)
        .help("`same`, `changed` (in its operands), `removed` or `added`.");
    schema
        .add("vaddr_a", Unit::Address, |row| row.vaddr_a)
        .label("address A")
        .detail(Detail::Extra)
        .help("The instruction's address in the baseline.");
    schema
        .add("vaddr_b", Unit::Address, |row| row.vaddr_b)
        .label("address B")
        .help("Its address in the other trace.");
    schema
        .add("text", Unit::Code, |row| row.text.clone())
        .label("instruction")
        .help("The instruction.");
    schema
        .add("text_a", Unit::Code, |row| row.text_a.clone())
        .label("instruction A")
        .detail(Detail::Hidden)
        .help("The instruction in the baseline, if its operands differ.");
    schema
        .add("hits_a", Unit::Number, |row| row.hits_a)
        .label("hits A")
        .detail(Detail::Extra)
        .help("How often a wave executed it in the baseline.");
    schema
        .add("hits_b", Unit::Number, |row| row.hits_b)
        .label("hits B")
        .detail(Detail::Extra)
        .help("How often a wave executed it in the other trace.");
    schema
        .add("stall_a", Unit::Cycles, |row| row.stall_a)
        .label("stall A")
        .help("Its stall cycles for each wave in the baseline.");
    schema
        .add("stall_b", Unit::Cycles, |row| row.stall_b)
        .label("stall B")
        .help("Its stall cycles for each wave in the other trace.");
    schema
        .add("stall_change", Unit::Cycles, |row| row.stall_change)
        .help("The change in its stall cycles, by which the rows are ranked.");
    schema
        .add("latency_a", Unit::Cycles, |row| row.latency_a)
        .label("latency A")
        .detail(Detail::Hidden)
        .help("Its latency for each wave in the baseline.");
    schema
        .add("latency_b", Unit::Cycles, |row| row.latency_b)
        .label("latency B")
        .detail(Detail::Hidden)
        .help("Its latency for each wave in the other trace.");
    schema
        .add("latency_change", Unit::Cycles, |row| row.latency_change)
        .help("The change in its latency.");
    schema.link(|row| row.line.map(Link::Instruction));
    schema.trend(|row| trend_of_cycles(row.stall_change.unwrap_or(row.latency_change)));
    schema
}

/// One class of instructions in two thread traces. Its figures are for the mean wave.
pub(crate) fn classes() -> Schema<'static, ClassChange> {
    let mut schema = Schema::<ClassChange>::default();
    schema
        .add("class", Unit::Text, |row| word(row.class))
        .detail(Detail::Hidden)
        .help("The class, such as `vmem_wait`.");
    schema
        .add("label", Unit::Text, |row| row.class.label())
        .label("class")
        .help("The class in words.");
    schema
        .add("hits_a", Unit::Number, |row| row.hits_a)
        .label("hits A")
        .detail(Detail::Extra)
        .help("The instructions of that class that a wave executed in the baseline.");
    schema
        .add("hits_b", Unit::Number, |row| row.hits_b)
        .label("hits B")
        .detail(Detail::Extra)
        .help("The same in the other trace.");
    schema
        .add("stall_a", Unit::Cycles, |row| row.stall_a)
        .label("stall A")
        .help("Their stall cycles for each wave in the baseline.");
    schema
        .add("stall_b", Unit::Cycles, |row| row.stall_b)
        .label("stall B")
        .help("The same in the other trace.");
    schema
        .add("stall_change", Unit::Cycles, |row| {
            Some(row.stall_b? - row.stall_a?)
        })
        .help("The change in their stall cycles.");
    schema
        .add("latency_a", Unit::Cycles, |row| row.latency_a)
        .label("latency A")
        .detail(Detail::Hidden)
        .help("Their latency for each wave in the baseline.");
    schema
        .add("latency_b", Unit::Cycles, |row| row.latency_b)
        .label("latency B")
        .detail(Detail::Hidden)
        .help("The same in the other trace.");
    schema
        .add("latency_change", Unit::Cycles, |row| {
            row.latency_b - row.latency_a
        })
        .help("The change in their latency, by which the rows are ranked.");
    schema.link(|row| word(row.class).map(Link::Class));
    schema.trend(|row| trend_of_cycles(row.latency_b - row.latency_a));
    schema
}
