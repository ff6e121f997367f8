//! A part of a capture that is open already, for a front end in which the user chooses again and
//! again. It has the rows that `--from`, `--to`, `--steps` and `--gpu` give.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use gpmu_analysis::groups;
use gpmu_analysis::schedule::Schedule;
use gpmu_analysis::scopes::ScopeTree;
use gpmu_profile::Profile;

use crate::group_by::Group;
use crate::part::TimeRange;
use crate::session::Session;

/// Which part of an open capture is wanted. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subset {
    /// Only what starts in these nanoseconds from the start of the capture.
    pub time_ns: Option<Range<u64>>,
    /// Only the step with this number among those of the whole capture.
    pub step: Option<u32>,
    /// Only the GPUs with these indices, unless the list is empty.
    pub gpus: Vec<u16>,
    /// Only the kernels of this group.
    pub group: Option<Group>,
}

impl Session {
    /// Returns a session of a part of the capture's kernels and counters, which may be empty.
    pub fn subset(&self, subset: &Subset) -> Self {
        let whole_steps = match self.steps.get() {
            Some(steps) => steps,
            None => self.steps(&self.schedule()),
        };
        let mut profile = self.kernel_profile().clone();
        // Only an import needs the correlation ids, so they can carry each dispatch's index.
        for (index, dispatch) in (0..).zip(&mut profile.dispatches) {
            dispatch.correlation = index;
        }

        if let Some(time_ns) = &subset.time_ns {
            let from = Duration::from_nanos(time_ns.start);
            let to = Duration::from_nanos(time_ns.end);
            profile.keep_time(TimeRange::new(Some(from), Some(to)));
        }
        if let Some(step) = subset.step {
            let schedule = Schedule::new(&profile, &self.options.families);
            let selected = whole_steps.select(&schedule, step..=step);
            let description = format!("step {step}");
            profile.keep_work(selected.dispatches, &selected.copies, &description);
        }
        if !subset.gpus.is_empty() {
            profile.keep_gpus(&subset.gpus);
        }
        if let Some(group) = &subset.group {
            self.keep_group(&mut profile, group);
        }

        let dispatches = profile.dispatches.iter();
        let indices = dispatches.map(|dispatch| dispatch.correlation).collect();
        let mut session = self.with_profile(profile);
        session.indices_in_whole = Some(indices);
        session.steps = OnceLock::from(whole_steps.clone());
        session
    }

    fn keep_group(&self, profile: &mut Profile, group: &Group) {
        let families = &self.options.families;
        match group {
            Group::Family(name) => profile.keep_kernels(name, |kernel| families.of(kernel) == name),
            Group::Operator(label) => {
                let operators = groups::by_operator(&Schedule::new(profile, families));
                profile.keep_some_kernels(&operators.members(label), label);
            }
            Group::Scope(path) => {
                let members = ScopeTree::new(profile).launched_in(profile, path);
                profile.keep_some_kernels(&members, path);
            }
        }
    }

    /// Returns whether the dispatch at an index of the whole capture is in this session.
    pub(crate) fn has_dispatch_of_whole(&self, index: usize) -> bool {
        let kept = self.indices_in_whole.as_ref();
        kept.is_none_or(|kept| kept.binary_search(&(index as u32)).is_ok())
    }
}
