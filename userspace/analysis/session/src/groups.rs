//! The times of kernels in groups: by family, GPU, operator or step.

use gpmu_analysis::groups::{self, GroupTimes, OperatorTimes};
use gpmu_analysis::schedule::Schedule;
use gpmu_analysis::steps::{
    StepSource, StepSummary, StepTimes, Steps, step_times, step_times_without_energy,
};
use gpmu_analysis::tally::Grouping;

use crate::columns;
use crate::filter::NameFilter;
use crate::group_by::{Group, GroupBy};
use crate::kernels::WhatIfLaunch;
use crate::session::Session;
use crate::table::{Detail, Link, Table, TableId};
use crate::values::status_notes;

/// The steps of a run, as a timeline needs them.
#[derive(Clone, Debug, Default)]
pub struct StepLayout {
    /// Each step on each GPU, without its energy, and without the work that is in no step.
    pub steps: Vec<StepTimes>,
    /// The number of the step of each dispatch that is in one.
    pub step_of_call: Vec<Option<u32>>,
    /// The reason why the gaps between the kernels are not the program's, if they are not.
    pub why_gaps_mislead: Option<&'static str>,
}

impl Session {
    pub(crate) fn schedule(&self) -> Schedule<'_> {
        Schedule::new(self.kernel_profile(), &self.options.families)
    }

    /// Returns the steps of the run. They are found once, and before any of them are left out.
    pub(crate) fn steps(&self, schedule: &Schedule<'_>) -> &Steps {
        let pattern = self.options.part.step_marker.as_ref();
        self.steps.get_or_init(|| Steps::find(schedule, pattern))
    }

    /// Returns when each step ran, and which calls it has.
    pub fn step_layout(&self) -> StepLayout {
        let schedule = self.schedule();
        let found = self.steps(&schedule);
        let mut steps = step_times_without_energy(&schedule, found);
        steps.retain(|row| row.step.is_some());
        StepLayout {
            steps,
            step_of_call: found.of_each_dispatch(&schedule),
            why_gaps_mislead: schedule.why_gaps_mislead(),
        }
    }

    /// Returns a row of times for each kernel or group. Steps and GPUs are in their order, and all
    /// others by their time.
    pub fn times(&self, by: GroupBy) -> Table {
        match by {
            GroupBy::Kernel => self.kernel_times(NameFilter::All),
            GroupBy::Scope => self.scope_times(),
            GroupBy::Gpu => gpus_table(&groups::gpu_times(&self.schedule())),
            GroupBy::Family => families_table(&groups::family_times(&self.schedule())),
            GroupBy::Operator => operators_table(&groups::operator_times(&self.schedule())),
            GroupBy::Step => self.step_times(),
        }
    }

    /// Returns the rows of [`Session::times`], and for kernels their occupancy too. If no kernel
    /// ran, the rows are those of the capture's code objects, as a program or a library has them.
    pub fn overview(&self, by: GroupBy) -> Table {
        if by != GroupBy::Kernel {
            return self.times(by);
        }
        let table = self.kernel_overview(NameFilter::All);
        if !table.is_empty() || self.indices_in_whole.is_some() {
            return table;
        }
        let compiled = self.occupancy(NameFilter::All, WhatIfLaunch::default());
        compiled.unwrap_or(table)
    }

    fn step_times(&self) -> Table {
        let schedule = self.schedule();
        let steps = self.steps(&schedule);
        let rows = step_times(&schedule, steps);
        let mut table = columns::groups::steps().table(TableId::Steps, &rows);
        if rows.windows(2).all(|pair| pair[0].gpu == pair[1].gpu) {
            table.set_detail(&["gpu"], Detail::Hidden);
        }
        let parts = || rows.iter().filter_map(|row| row.parts);
        if parts().all(|parts| parts.exposed_communication_ns == 0) {
            table.set_detail(&["exposed_communication_ns"], Detail::Hidden);
        }
        if parts().all(|parts| parts.exposed_copy_ns == 0) {
            table.set_detail(&["exposed_copy_ns"], Detail::Hidden);
        }
        let note = match steps.source() {
            Some(StepSource::KernelOrder) => Some(
                "no scope marks the steps, so they were found from the repeating order of the \
                 kernels; --step-marker names a scope or a kernel that starts one",
            ),
            Some(StepSource::AnnotationsWithoutLaunches) => Some(
                "no launch was traced, so a step has the kernels that started while its scope was \
                 open, and not those that it launched",
            ),
            _ => None,
        };
        table.notes.extend(note.map(String::from));
        if !rows.is_empty() {
            if let Some(reason) = schedule.why_gaps_mislead() {
                table.notes.push(format!("suspect: {reason}"));
            }
        }
        table
    }

    /// Returns the groups of dispatches that counts are added up in, unless `by` needs none.
    pub(crate) fn grouping(&self, by: GroupBy) -> Option<Grouping> {
        match by {
            GroupBy::Kernel | GroupBy::Scope | GroupBy::Gpu => None,
            GroupBy::Family => Some(groups::by_family(&self.schedule())),
            GroupBy::Operator => Some(groups::by_operator(&self.schedule())),
            GroupBy::Step => {
                let schedule = self.schedule();
                Some(groups::by_step(&schedule, self.steps(&schedule)))
            }
        }
    }
}

fn gpus_table(gpus: &[GroupTimes]) -> Table {
    let mut schema = columns::groups::groups("GPU");
    schema.link(|gpu| Some(Link::Gpu(gpu.name.clone())));
    schema.table(TableId::Plain, gpus)
}

/// Returns a row for each family.
pub fn families_table(families: &[GroupTimes]) -> Table {
    let mut schema = columns::groups::groups("family");
    schema.link(|family| Some(Link::Group(Group::Family(family.name.clone()))));
    schema
        .table(TableId::Families, families)
        .titled("Families of kernels")
}

/// Returns a row for each operator and shape.
pub fn operators_table(operators: &[OperatorTimes]) -> Table {
    let mut table = columns::groups::operators().table(TableId::Operators, operators);
    let rates = operators.iter().filter_map(|row| row.gemm.as_ref());
    table.notes = status_notes(rates.clone().map(|rate| (rate.status, rate.reason)), |_| "");
    if table.notes.is_empty() {
        table.set_detail(&["status"], Detail::Hidden);
    }
    let mut measured = rates.filter(|rate| rate.tflop_per_s.is_some());
    if measured.any(|rate| rate.peak_tflop_per_s.is_none()) {
        table.notes.push(
            "some rates have no peak; if the trace does not name its GPU, give --arch, and \
             --constant simd_count=N and max_engine_clk_fcompute=MHZ"
                .into(),
        );
    }
    table.titled("Top operators")
}

/// Returns a row for each GPU that has several steps.
pub fn step_summaries_table(steps: &[StepSummary]) -> Table {
    columns::groups::step_summaries()
        .table(TableId::StepSummaries, steps)
        .titled("Steps")
}
