//! The times and the occupancy of kernels, and the times of scopes.

use std::collections::{BTreeSet, HashMap};

use gpmu_analysis::kernels::{self, KernelTimes};
use gpmu_analysis::resources::{ResourceUsage, resource_usage};
use gpmu_analysis::scopes::ScopeTree;
use gpmu_code::occupancy::Resources;

use crate::columns;
use crate::error::Error;
use crate::filter::NameFilter;
use crate::session::Session;
use crate::table::{Detail, Link, Schema, Table, TableId};

/// The columns that say how the durations of dispatches are distributed.
pub(crate) const SPREAD_COLUMNS: [&str; 6] =
    ["mean_ns", "min_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns"];

/// How kernels would be launched, where that differs from what the capture says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WhatIfLaunch {
    /// The work-items in a workgroup.
    pub workgroup: Option<u32>,
    /// The bytes of LDS that the launch adds to the kernel's own.
    pub extra_lds_bytes: Option<u32>,
}

/// A kernel's times, with its resources if those are known.
struct KernelOverview {
    times: KernelTimes,
    usage: ResourceUsage,
}

impl Session {
    /// Returns the times of the kernels, the longest first.
    pub fn kernel_times(&self, filter: NameFilter<'_>) -> Table {
        let mut times = kernels::times(self.kernel_profile());
        times.retain(|kernel| filter.matches(&kernel.name));
        let mut table = columns::kernels::times().table(TableId::Kernels, &times);
        hide_spread_of_single_calls(&mut table, &times);
        table
    }

    /// Returns the rows of [`Session::kernel_times`], with the columns of the occupancy too.
    pub fn kernel_overview(&self, filter: NameFilter<'_>) -> Table {
        let profile = self.kernel_profile();
        let mut usages = HashMap::new();
        for usage in resource_usage(profile) {
            usages.entry(usage.name.clone()).or_insert(usage);
        }
        let mut overviews = Vec::new();
        for times in kernels::times(profile) {
            if filter.matches(&times.name) {
                let usage = usages.remove(&times.name).unwrap_or_default();
                overviews.push(KernelOverview { times, usage });
            }
        }

        let mut schema = Schema::<KernelOverview>::default();
        schema.include(columns::kernels::times(), |kernel| &kernel.times);
        let mut resources = columns::kernels::resources();
        resources.show_only(&["waves_per_simd", "limiter"]);
        schema.include(resources, |kernel| &kernel.usage);
        schema.link(|kernel| Some(Link::Kernel(kernel.times.name.clone())));
        let mut table = schema.table(TableId::Kernels, &overviews);
        table.set_detail(&["p90_ns", "stddev_ns"], Detail::Hidden);
        table
    }

    /// Returns the times of the scopes, each after the scope that contains it.
    pub fn scope_times(&self) -> Table {
        let profile = self.kernel_profile();
        let times = ScopeTree::new(profile).times(profile);
        columns::kernels::scopes().table(TableId::Scopes, &times)
    }

    /// Returns the resources of the kernels, and how many of their waves fit on a SIMD.
    ///
    /// A capture without dispatches gives the kernels of its code objects. If the user named a
    /// chip, only the kernels that can run on it are given.
    pub fn occupancy(&self, filter: NameFilter<'_>, launch: WhatIfLaunch) -> Result<Table, Error> {
        let mut usages = Vec::new();
        for mut usage in resource_usage(self.kernel_profile()) {
            if !filter.matches(&usage.name) {
                continue;
            }
            if launch != WhatIfLaunch::default() {
                usage = usage.launched_with(launch.workgroup, launch.extra_lds_bytes.unwrap_or(0));
            }
            if let Some(chip) = self.arch() {
                usage = usage.on_chip(chip);
                if usage.arch.as_ref().is_some_and(|arch| arch != chip) {
                    continue;
                }
            }
            usages.push(usage);
        }
        if usages.is_empty() {
            return Err(Error::NoResources {
                input: self.name().to_owned(),
                chip: self.arch().map(str::to_owned),
            });
        }
        Ok(occupancy_table(&usages))
    }
}

/// Returns the occupancy of a kernel that the user describes by its resources, with no capture.
pub fn occupancy_of(chip: &str, resources: &Resources) -> Result<Table, Error> {
    let usage = ResourceUsage::new("kernel", chip, resources).on_chip(chip);
    if let Some(reason) = usage.reason {
        return Err(Error::ImpossibleResources { reason });
    }
    Ok(occupancy_table(&[usage]))
}

/// Hides the mean and the percentiles if each kernel ran once, since all would repeat its total.
pub(crate) fn hide_spread_of_single_calls<'a>(
    table: &mut Table,
    kernels: impl IntoIterator<Item = &'a KernelTimes>,
) {
    if kernels.into_iter().all(|kernel| kernel.calls == 1) {
        table.set_detail(&SPREAD_COLUMNS, Detail::Hidden);
    }
}

/// Makes the table, with a note for each reason why an occupancy is missing or uncertain.
pub(crate) fn occupancy_table(usages: &[ResourceUsage]) -> Table {
    let mut table = columns::kernels::occupancy().table(TableId::Occupancy, usages);
    // One number of workgroups would be wrong for the other calls of such a kernel.
    if usages
        .iter()
        .any(|usage| usage.min_workgroups != usage.max_workgroups)
    {
        table.set_detail(&["workgroups"], Detail::Hidden);
        table.set_detail(&["min_workgroups", "max_workgroups"], Detail::Extra);
    }
    let reasons: BTreeSet<&String> = usages.iter().flat_map(|usage| &usage.reason).collect();
    for reason in reasons {
        table.notes.push(format!("note: {reason}"));
    }
    table
}
