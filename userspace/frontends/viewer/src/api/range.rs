//! The route `range`: the kernels and the metrics of a selected time, or of one step.

use gpmu_session::{GroupBy, breakdown};
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::part::{PartRequest, keep_first_rows};
use super::table::Table;
use crate::error::Result;

/// The table of a selection has this many kernels.
pub(super) const LISTED_KERNELS: usize = 30;

/// What happened in a part of a recording. A table that has nothing to say has no rows.
#[derive(Serialize, TS)]
pub(super) struct RangeTables {
    /// The kernels that started in it, as `gpmu kernels` gives them.
    kernels: Table,
    /// The metrics of all work of each GPU, as `gpmu kernels --by gpu` gives them.
    metrics: Table,
    /// Where the time of each GPU went, as `gpmu breakdown` gives it.
    breakdown: Table,
}

pub(super) fn range(context: &Context<'_>, request: PartRequest) -> Result<RangeTables> {
    let subset = request.subset();
    let part = context.capture.part(&subset);
    let times = context.capture.times(&subset, GroupBy::Kernel);
    let mut kernels = times.as_ref().clone();
    keep_first_rows(&mut kernels, LISTED_KERNELS, "The view Kernels has them.");
    Ok(RangeTables {
        kernels: Table::new(&kernels.titled("Kernels")),
        metrics: Table::new(&part.gpu_metrics()?),
        breakdown: Table::new(&breakdown::gpus_table(&part.breakdown(0))),
    })
}
