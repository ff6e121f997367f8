//! The tables that an interactive front end shows beside what the user has chosen: one kernel, or
//! one range of a thread trace.

use gpmu_analysis::panels::KernelPanels;
use gpmu_analysis::report::default_values;
use gpmu_analysis::resources::resource_usage;
use gpmu_analysis::scopes::ScopeTree;
use gpmu_analysis::tally::{Tally, TallyBy, chosen_tallies, dispatch_tallies, first_names};
use gpmu_analysis::trace::classes::ClassRow;
use gpmu_analysis::trace::costs::{self, InstructionStats};
use gpmu_analysis::values::{Evaluator, Value};
use gpmu_metrics::panel::Panel;
use gpmu_profile::trace::Trace;

use crate::columns;
use crate::error::Error;
use crate::filter::NameFilter;
use crate::group_by::GroupBy;
use crate::kernels::occupancy_table;
use crate::session::Session;
use crate::table::{Detail, Schema, Table, TableId, Unit};
use crate::trace::hotspot_section;
use crate::values::{ValueQuery, pivot, values_table};

/// A kernel's occupancy is shown for at most this many of the ways in which it was launched, since
/// they stand side by side.
const MAX_LAUNCHES: usize = 4;

/// All that was counted of one kernel's mean call on one GPU, or of one call.
#[derive(Clone, Debug)]
pub struct KernelCounts {
    /// The figures of every panel.
    pub panels: KernelPanels,
    /// The metrics that a report shows.
    pub metrics: Table,
    /// Every counter that was collected.
    pub counters: Table,
    /// The count of each shader engine. It has no rows unless they were counted apart.
    pub engines: Table,
}

impl KernelCounts {
    fn new(evaluator: &Evaluator<'_>, tally: &Tally) -> Self {
        let table = |values: Vec<Value>, title: &str| {
            let mut table = values_table(&values, Unit::Kernel);
            table.set_detail(&["name", "gpu", "calls"], Detail::Hidden);
            table.titled(title)
        };
        Self {
            panels: KernelPanels::of_tally(evaluator, tally, Panel::ALL),
            metrics: table(default_values(evaluator, tally), "Metrics"),
            counters: table(evaluator.counters(tally), "Collected counters"),
            engines: engines_table(tally),
        }
    }
}

fn engines_table(tally: &Tally) -> Table {
    let (counter, engines) = Evaluator::engines(tally).unwrap_or_default();
    let mean = engines.iter().map(|(_, count)| count).sum::<f64>() / engines.len() as f64;
    let mut schema = Schema::<(String, f64)>::default();
    schema.add("engine", Unit::Text, |(name, _)| name.clone());
    schema
        .add("of_mean", Unit::Number, |(_, count)| count / mean)
        .label("times the mean")
        .with_bar()
        .help("The engine's count, divided by that of the mean engine.");
    let table = schema.table(TableId::Engines, &engines);
    table.titled(format!("Balance of {counter} across the shader engines"))
}

impl Session {
    /// Returns the occupancy of one kernel, with a row for each of the first ways in which it was
    /// launched. A note counts the others.
    pub fn kernel_occupancy(&self, name: &str) -> Table {
        let mut launches = resource_usage(self.kernel_profile());
        launches.retain(|usage| usage.name == name);
        let unshown = launches.len().saturating_sub(MAX_LAUNCHES);
        launches.truncate(MAX_LAUNCHES);
        let mut table = occupancy_table(&launches);
        table.set_detail(&["name"], Detail::Hidden);
        if unshown > 0 {
            table.notes.push(format!(
                "The kernel was launched in {unshown} more ways, which 'gpmu occupancy' lists."
            ));
        }
        table.titled("Occupancy").sideways()
    }

    /// Returns the metrics of one kernel's mean call.
    pub fn kernel_metrics(&self, name: &str) -> Result<Table, Error> {
        let metrics = self.values(&ValueQuery {
            by: Some(GroupBy::Kernel),
            filter: NameFilter::Exactly(name),
            report_metrics: true,
            ..ValueQuery::default()
        })?;
        Ok(metrics.titled("Metrics of the mean call"))
    }

    /// Returns the metrics of all work of each GPU, side by side.
    pub fn gpu_metrics(&self) -> Result<Table, Error> {
        let values = self.value_rows(&ValueQuery {
            by: Some(GroupBy::Gpu),
            report_metrics: true,
            ..ValueQuery::default()
        })?;
        Ok(pivot(TableId::ScopeMetrics, &values).titled("Metrics"))
    }

    /// Returns what was counted of a kernel's mean call, on each of its GPUs.
    pub fn kernel_counts(&self, name: &str) -> Vec<KernelCounts> {
        let profile = self.kernel_profile();
        let mut tallies = chosen_tallies(profile, &ScopeTree::default(), TallyBy::Kernel, |all| {
            first_names(all.iter().copied().filter(|tally| tally.name == name), 1)
        });
        tallies.retain(|tally| tally.name == name);
        tallies.sort_by_key(|tally| tally.gpu);
        let evaluator = Evaluator::new(profile, self.library());
        let counts = tallies.iter();
        counts
            .map(|tally| KernelCounts::new(&evaluator, tally))
            .collect()
    }

    /// Returns what was counted of the dispatch at an index, if there is one.
    pub fn call_counts(&self, index: usize) -> Option<KernelCounts> {
        let profile = self.kernel_profile();
        let tallies = dispatch_tallies(profile, profile.dispatches.get(index)?.id);
        let mut tallies = tallies.iter();
        let tally = tallies.find(|tally| tally.dispatch_index() == Some(index))?;
        let evaluator = Evaluator::new(profile, self.library());
        Some(KernelCounts::new(&evaluator, tally))
    }
}

/// Returns the `top` costliest instructions, given the costs of all lines of a trace.
///
/// The caller passes the costs so that it can choose how they are summed, and use them again.
pub fn costliest_instructions(trace: &Trace, costs: &[InstructionStats], top: usize) -> Table {
    hotspot_section(&costs::costliest(trace, costs, top))
}

/// Returns a row for each class of instructions, with only the columns that fit beside a listing.
pub fn class_shares(classes: &[ClassRow]) -> Table {
    let mut schema = columns::instructions::classes();
    schema.show_only(&["label", "latency", "stall", "share_percent"]);
    let table = schema.table(TableId::Classes, classes);
    table.titled("Stalls by class")
}
