//! What each GPU ran when, and which call of the host launched it.
//!
//! A [`Schedule`] puts the kernels, copies and fills of each GPU into one list of *work*, in order
//! of time. The [breakdown](crate::breakdown), the [steps](crate::steps) and the
//! [groups](crate::groups) of a run are all made from it.

mod energy;
mod host;
mod parts;

use gpmu_profile::{Name, Profile};

pub(crate) use self::energy::EnergyCurve;
pub use self::host::{CallId, HostCalls, process_of_each_thread};
pub use self::parts::TimeParts;
pub(crate) use self::parts::{Coverage, PartsSum};
use crate::families::{self, Families};

/// What a piece of work counts as. Where kinds overlap, the time is that of the first here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkKind {
    Compute,
    Communication,
    Copy,
}

impl WorkKind {
    /// A fill is a kernel on the CUs, and so counts as compute.
    fn of_family(family: &str) -> Self {
        match family {
            families::COLLECTIVE => Self::Communication,
            families::COPY => Self::Copy,
            _ => Self::Compute,
        }
    }
}

/// The list of the profile that a piece of work is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Dispatch,
    Copy,
    /// A dispatch that began outside the selected part, and that still keeps its GPU busy in it.
    LeftOut,
}

/// A kernel, a copy or a fill that has a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// An index into the list that `source` names.
    pub(crate) index: u32,
    pub(crate) source: Source,
    pub(crate) kind: WorkKind,
}

impl Work {
    pub(crate) fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

/// The moment at which a thread began the call that launched some work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaunchTime {
    pub(crate) tid: u32,
    pub(crate) ns: u64,
}

/// The work of one GPU, in order of start. The list is never empty.
pub(crate) struct GpuWork {
    pub(crate) gpu: u16,
    pub(crate) work: Vec<Work>,
}

/// The work of a profile's GPUs, with the families of its kernels and the calls of its host.
pub struct Schedule<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) gpus: Vec<GpuWork>,
    pub(crate) host: HostCalls<'a>,
    /// The family of each of the profile's names that is a kernel's.
    family_of_name: Vec<Option<&'a str>>,
    /// The number of copies that are in no list, because their GPU is not known.
    pub(crate) unplaced_copies: usize,
}

impl<'a> Schedule<'a> {
    /// Orders the work of each GPU.
    pub fn new(profile: &'a Profile, families: &'a Families) -> Self {
        let mut schedule = Self {
            profile,
            gpus: Vec::new(),
            host: HostCalls::new(profile),
            family_of_name: family_of_each_kernel(profile, families),
            unplaced_copies: 0,
        };
        let mut lists = schedule.dispatches_of_each_gpu();
        schedule.add_copies(&mut lists);
        for list in &mut lists {
            list.sort_unstable_by_key(|work| (work.start_ns, work.end_ns, work.index));
        }
        if !profile.has_only_some_kernels() && !profile.other_dispatches.is_empty() {
            schedule.add_left_out(&mut lists);
        }
        for (gpu, work) in (0..=u16::MAX).zip(lists) {
            if !work.is_empty() {
                schedule.gpus.push(GpuWork { gpu, work });
            }
        }
        schedule
    }

    fn dispatches_of_each_gpu(&self) -> Vec<Vec<Work>> {
        let profile = self.profile;
        let launches = profile.launches.iter();
        let kinds = Vec::from_iter(launches.map(|launch| self.kind_of_kernel(launch.name)));
        let mut lists = vec![Vec::new(); profile.gpus.len()];
        for (index, dispatch) in (0..).zip(&profile.dispatches) {
            if dispatch.duration_ns().is_some() {
                lists[usize::from(profile.launch(dispatch).gpu)].push(Work {
                    start_ns: dispatch.start_ns,
                    end_ns: dispatch.end_ns,
                    index,
                    source: Source::Dispatch,
                    kind: kinds[dispatch.launch as usize],
                });
            }
        }
        lists
    }

    /// A copy that names no GPU is that of the only one that ran kernels, if there is just one.
    fn add_copies(&mut self, lists: &mut [Vec<Work>]) {
        let profile = self.profile;
        let working = Vec::from_iter((0..lists.len()).filter(|&gpu| !lists[gpu].is_empty()));
        let only_gpu = match working[..] {
            [gpu] => Some(gpu),
            _ => None,
        };
        for (index, copy) in profile.transfers.iter().enumerate() {
            let direction = profile.names.get(copy.direction);
            if direction == "host_to_host" {
                continue;
            }
            let Some(gpu) = profile.copy_origin(index).gpu.map(usize::from).or(only_gpu) else {
                self.unplaced_copies += 1;
                continue;
            };
            lists[gpu].push(Work {
                start_ns: copy.start_ns,
                end_ns: copy.end_ns.max(copy.start_ns),
                index: index as u32,
                source: Source::Copy,
                kind: WorkKind::of_family(family_of_copy(direction)),
            });
        }
    }

    /// Adds the parts of the dispatches outside a selection that reach into the span of its work.
    fn add_left_out(&self, lists: &mut [Vec<Work>]) {
        let span_of = |list: &Vec<Work>| {
            let end_ns = list.iter().map(|work| work.end_ns).max()?;
            Some(list.first()?.start_ns..end_ns)
        };
        let spans = Vec::from_iter(lists.iter().map(span_of));
        for (index, other) in (0..).zip(&self.profile.other_dispatches) {
            let Some(span) = &spans[usize::from(other.gpu)] else {
                continue;
            };
            let start_ns = other.start_ns.max(span.start);
            let end_ns = other.end_ns.min(span.end);
            if start_ns < end_ns {
                lists[usize::from(other.gpu)].push(Work {
                    start_ns,
                    end_ns,
                    index,
                    source: Source::LeftOut,
                    kind: self.kind_of_kernel(other.name),
                });
            }
        }
        for list in lists {
            list.sort_by_key(|work| work.start_ns);
        }
    }

    fn kind_of_kernel(&self, name: Name) -> WorkKind {
        WorkKind::of_family(self.family_of_kernel(name))
    }

    pub(crate) fn family_of_kernel(&self, Name(index): Name) -> &'a str {
        self.family_of_name[index as usize].unwrap_or(families::OTHER)
    }

    /// Returns the name of a kernel, or the direction of a copy.
    pub(crate) fn name_of(&self, work: &Work) -> Name {
        let profile = self.profile;
        let index = work.index as usize;
        match work.source {
            Source::Dispatch => profile.launch(&profile.dispatches[index]).name,
            Source::Copy => profile.transfers[index].direction,
            Source::LeftOut => profile.other_dispatches[index].name,
        }
    }

    pub(crate) fn family_of(&self, work: &Work) -> &'a str {
        let name = self.name_of(work);
        match work.source {
            Source::Copy => family_of_copy(self.profile.names.get(name)),
            Source::Dispatch | Source::LeftOut => self.family_of_kernel(name),
        }
    }

    /// Returns the thread that launched some work, or 0 if that is not known.
    pub(crate) fn thread_of(&self, work: &Work) -> u32 {
        let profile = self.profile;
        let index = work.index as usize;
        match work.source {
            Source::Dispatch => profile.launch(&profile.dispatches[index]).tid,
            Source::Copy => profile.copy_origin(index).tid,
            Source::LeftOut => 0,
        }
    }

    pub(crate) fn launch_of(&self, work: &Work) -> Option<LaunchTime> {
        let index = work.index as usize;
        let ns = match work.source {
            Source::Dispatch => self.profile.launched(index)?,
            Source::Copy => self.profile.copy_origin(index).launched_ns?,
            Source::LeftOut => return None,
        };
        let tid = self.thread_of(work);
        Some(LaunchTime { tid, ns })
    }

    /// Returns the call that launched some work, if that was traced.
    pub(crate) fn call_of(&self, work: &Work) -> Option<CallId> {
        let launch = self.launch_of(work)?;
        self.host.launching_call(launch.tid, launch.ns)
    }

    /// Says why the gaps between the kernels are not the program's, if they are not.
    pub fn why_gaps_mislead(&self) -> Option<&'static str> {
        let profile = self.profile;
        let mut all_work = self.gpus.iter().flat_map(|gpu| &gpu.work).peekable();
        let has_work = all_work.peek().is_some();
        if profile.has_only_some_kernels() {
            Some("only some kernels were chosen, so the time of the others counts as idle")
        } else if !profile.counts.is_empty() || !profile.runs.is_empty() {
            Some(
                "the profiler ran the kernels one by one to count or trace them, and made the gaps",
            )
        } else if profile.has_untimed_work() {
            Some("some of the GPU's work has no times, as the warnings say, and counts as idle")
        } else if has_work && all_work.all(|work| work.kind == WorkKind::Communication) {
            Some("the trace has only collectives, so any other kernel's time counts as idle")
        } else {
            None
        }
    }
}

fn family_of_copy(direction: &str) -> &'static str {
    match direction {
        gpmu_profile::FILL => families::FILL,
        _ => families::COPY,
    }
}

fn family_of_each_kernel<'a>(profile: &Profile, families: &'a Families) -> Vec<Option<&'a str>> {
    let launched = profile.launches.iter().map(|launch| launch.name);
    let left_out = profile.other_dispatches.iter().map(|other| other.name);
    let with_totals = profile.kernel_totals.iter().map(|total| total.name);
    let mut family_of_name = vec![None; profile.names.count()];
    for name in launched.chain(left_out).chain(with_totals) {
        family_of_name[name.0 as usize].get_or_insert_with(|| families.of(profile.names.get(name)));
    }
    family_of_name
}
