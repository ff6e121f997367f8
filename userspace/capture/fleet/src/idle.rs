//! Gives the occupancy and the busy shares of an idle GPU the value 0.
//!
//! These metrics are means over the cycles in which the GPU had work, so a window without work
//! gives 0 / 0. For a kernel that is rightly no value. On a time line it is 0, and a gap would hide
//! idle GPUs from every mean. A hit rate has no such value, and keeps its gap.

use gpmu_collect::Observation;
use gpmu_metrics::{Qualified, Reason, builtin};

/// What the built-in metrics divide by to get a mean over the time with work.
const CYCLES_WITH_WORK: [&str; 3] = [
    "active_cycles",
    "sq_busy_cu_cycles_sum",
    "sq_busy_cycles_sum",
];

pub(crate) fn set_zero_if_idle(observation: &mut Observation) {
    let Some(Reason::DivisionByZero {
        divisor,
        is_dividend_zero: true,
    }) = observation.value.reason()
    else {
        return;
    };
    // A user's formula may do anything with the quotient, and may have a built-in metric's name.
    let about = &observation.about;
    let built_in = builtin::find(&about.name);
    let is_ours = about.id.is_some()
        || built_in.is_some_and(|metric| metric.description == about.description);
    if is_ours && CYCLES_WITH_WORK.contains(&divisor.as_str()) {
        observation.value = Qualified::measured(0.0);
    }
}
