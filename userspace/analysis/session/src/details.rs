//! The tables that an interactive front end shows beside what the user has chosen: one kernel, or
//! one range of a thread trace.

use gpmu_analysis::resources::{ResourceUsage, resource_usage};
use gpmu_analysis::trace::costs::{self, InstructionStats};
use gpmu_profile::trace::Trace;

use crate::error::Error;
use crate::filter::NameFilter;
use crate::group_by::GroupBy;
use crate::kernels::occupancy_table;
use crate::session::Session;
use crate::table::{Detail, Table};
use crate::trace::hotspot_section;
use crate::values::ValueQuery;

/// A kernel's occupancy is shown for at most this many of the ways in which it was launched, since
/// they stand side by side.
const MAX_LAUNCHES: usize = 4;

impl Session {
    /// Returns the occupancy of one kernel, and the metrics of its mean call. Either table is empty
    /// if the capture lacks its data.
    pub fn kernel_details(&self, name: &str) -> Result<[Table; 2], Error> {
        let launches: Vec<ResourceUsage> = resource_usage(self.kernel_profile())
            .into_iter()
            .filter(|usage| usage.name == name)
            .take(MAX_LAUNCHES)
            .collect();
        let mut occupancy = occupancy_table(&launches);
        occupancy.set_detail(&["name"], Detail::Hidden);

        let metrics = self.values(&ValueQuery {
            by: Some(GroupBy::Kernel),
            filter: NameFilter::Exactly(name),
            report_metrics: true,
            ..ValueQuery::default()
        })?;
        Ok([
            occupancy.titled("Occupancy").sideways(),
            metrics.titled("Metrics of the mean call"),
        ])
    }
}

/// Returns the `top` costliest instructions, given the costs of all lines of a trace.
///
/// The caller passes the costs so that it can choose how they are summed, and use them again.
pub fn costliest_instructions(trace: &Trace, costs: &[InstructionStats], top: usize) -> Table {
    hotspot_section(&costs::costliest(trace, costs, top))
}
