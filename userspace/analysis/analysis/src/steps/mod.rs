//! The steps of a run: the iterations of a training loop, or the tokens of a model that generates.
//!
//! Steps come from the program's annotations where it has any, and work then belongs to the step
//! that launched it. Otherwise they come from the repeating order of each GPU's kernels, and work
//! belongs to the step in which it started.

mod period;
mod times;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use foldhash::HashMap;
use gpmu_profile::{Name, Profile, Scope};
use regex::Regex;
use serde::Serialize;

pub use self::times::{
    StepSummary, StepTimes, step_summaries, step_times, step_times_without_energy,
};
use crate::schedule::{GpuWork, Schedule, Source, Work};

/// The names of the scopes that are steps. The first pattern that any scope matches is used. They
/// are those of PyTorch's profiler, and then those of vLLM, of SGLang and of people.
static STEP_NAMES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"^ProfilerStep#[0-9]+$",
        r"(?ix) ^execute_([0-9]+_)?context_
            | ^((train|training|decode|eval|warm_?up)[_\ ])?(step|iter|iteration|token)
              ([\ _\#:=-]*[0-9]+|\[.*\])?$",
    ];
    patterns.into_iter().flat_map(Regex::new).collect()
});

/// What the steps of a run were found from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepSource {
    /// Each step is a scope, and has the work that was launched in it.
    Annotations,
    /// Each step is a scope. No launch was traced, so it has the work that started in it.
    AnnotationsWithoutLaunches,
    /// Each step starts with a kernel that the user named.
    NamedKernel,
    /// The order of the kernels repeats.
    KernelOrder,
    /// Each step is a debug label of a Vulkan queue, and has the work that ran in it.
    Labels,
}

/// One step of one process or GPU.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// The position among the steps of that process or GPU, from 1.
    pub(crate) number: u32,
    /// The name of the scope, if the step is one.
    pub(crate) name: Option<Name>,
    /// Whether it is a scope of the host, and not a label or a run of kernels on the GPU.
    pub(crate) is_on_host: bool,
    pub(crate) time: Range<u64>,
}

/// The steps of a run. They still hold after a part of the run has been selected.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    source: Option<StepSource>,
    /// The steps of each process that annotated them, in order.
    of_process: BTreeMap<u32, Vec<Step>>,
    /// The steps of each GPU, by its name, if they were found from its kernels.
    of_gpu: BTreeMap<String, Vec<Step>>,
}

impl Steps {
    /// Finds the steps. `pattern` matches the names of the scopes that are steps, or else of the
    /// kernels that start one.
    pub fn find(schedule: &Schedule<'_>, pattern: Option<&Regex>) -> Self {
        let profile = schedule.profile;
        let patterns = match pattern {
            Some(pattern) => std::slice::from_ref(pattern),
            None if profile.scopes.is_empty() => &[],
            None => STEP_NAMES.as_slice(),
        };
        let mut steps = Self::default();
        let of_host = if profile.launched_ns.iter().any(|&ns| ns != 0) {
            StepSource::Annotations
        } else {
            StepSource::AnnotationsWithoutLaunches
        };
        for source in [of_host, StepSource::Labels] {
            for pattern in patterns {
                steps.of_process = annotated_steps(profile, pattern, source);
                if !steps.of_process.is_empty() {
                    steps.source = Some(source);
                    return steps;
                }
            }
        }
        for gpu in &schedule.gpus {
            let (source, bounds_ns) = match pattern {
                Some(pattern) => (
                    StepSource::NamedKernel,
                    named_bounds(schedule, gpu, pattern),
                ),
                None => (StepSource::KernelOrder, repeating_bounds(schedule, gpu)),
            };
            if bounds_ns.len() > 1 {
                let name = profile.gpus[usize::from(gpu.gpu)].name.clone();
                steps.of_gpu.insert(name, steps_between(&bounds_ns));
                steps.source = Some(source);
            }
        }
        steps
    }

    /// Returns what the steps were found from, unless none were.
    pub fn source(&self) -> Option<StepSource> {
        self.source
    }

    /// Returns the most steps that any process or GPU has.
    pub fn count(&self) -> usize {
        let lists = self.of_process.values().chain(self.of_gpu.values());
        lists.map(Vec::len).max().unwrap_or(0)
    }

    /// Returns a function that gives the step of a piece of one GPU's work.
    pub(crate) fn on_gpu<'s>(
        &'s self,
        schedule: &'s Schedule<'_>,
        gpu: u16,
    ) -> impl Fn(&Work) -> Option<&'s Step> {
        let of_gpu = self
            .of_gpu
            .get(&schedule.profile.gpus[usize::from(gpu)].name);
        let of_only_process = match self.of_process.len() {
            1 => self.of_process.values().next(),
            _ => None,
        };
        move |work| {
            if let Some(steps) = of_gpu {
                return step_at(steps, work.start_ns);
            }
            let steps = match schedule.host.process_of(schedule.thread_of(work)) {
                Some(pid) => self.of_process.get(&pid).or(self.of_process.get(&0))?,
                None => of_only_process?,
            };
            match self.source? {
                StepSource::Annotations => step_at(steps, schedule.launch_of(work)?.ns),
                _ => step_at(steps, work.start_ns),
            }
        }
    }

    /// Returns the number of the step of each of a profile's dispatches that is in one.
    pub fn of_each_dispatch(&self, schedule: &Schedule<'_>) -> Vec<Option<u32>> {
        let mut numbers = vec![None; schedule.profile.dispatches.len()];
        for gpu in &schedule.gpus {
            let step_of = self.on_gpu(schedule, gpu.gpu);
            for work in &gpu.work {
                if work.source == Source::Dispatch {
                    numbers[work.index as usize] = step_of(work).map(|step| step.number);
                }
            }
        }
        numbers
    }

    /// Tells which of a profile's dispatches and copies are in the steps with these numbers.
    pub fn select(&self, schedule: &Schedule<'_>, numbers: RangeInclusive<u32>) -> SelectedWork {
        let mut selected = SelectedWork {
            dispatches: vec![false; schedule.profile.dispatches.len()],
            copies: vec![false; schedule.profile.transfers.len()],
        };
        for gpu in &schedule.gpus {
            let step_of = self.on_gpu(schedule, gpu.gpu);
            for work in &gpu.work {
                let flags = match work.source {
                    Source::Dispatch => &mut selected.dispatches,
                    Source::Copy => &mut selected.copies,
                    Source::LeftOut => continue,
                };
                flags[work.index as usize] =
                    step_of(work).is_some_and(|step| numbers.contains(&step.number));
            }
        }
        selected
    }
}

/// A flag for each of a profile's dispatches and copies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SelectedWork {
    /// Whether each dispatch is selected.
    pub dispatches: Vec<bool>,
    /// Whether each copy is selected.
    pub copies: Vec<bool>,
}

fn step_at(steps: &[Step], ns: u64) -> Option<&Step> {
    let begun = steps.partition_point(|step| step.time.start <= ns);
    steps[..begun].last().filter(|step| ns < step.time.end)
}

fn steps_between(bounds_ns: &[u64]) -> Vec<Step> {
    let numbered = (1..).zip(bounds_ns.windows(2));
    let steps = numbered.map(|(number, bounds)| Step {
        number,
        name: None,
        is_on_host: false,
        time: bounds[0]..bounds[1],
    });
    steps.collect()
}

/// Tests names against a pattern, each only once.
struct NameMatcher<'a> {
    profile: &'a Profile,
    pattern: &'a Regex,
    known: HashMap<Name, bool>,
}

impl<'a> NameMatcher<'a> {
    fn new(profile: &'a Profile, pattern: &'a Regex) -> Self {
        Self {
            profile,
            pattern,
            known: HashMap::default(),
        }
    }

    fn matches(&mut self, name: Name) -> bool {
        let test = || self.pattern.is_match(self.profile.names.get(name));
        *self.known.entry(name).or_insert_with(test)
    }
}

/// Returns the outermost scopes of each process that match. A step holds for all threads of its
/// process, since PyTorch launches the backward pass from another thread.
fn annotated_steps(
    profile: &Profile,
    pattern: &Regex,
    source: StepSource,
) -> BTreeMap<u32, Vec<Step>> {
    let mut matcher = NameMatcher::new(profile, pattern);
    let mut scopes: Vec<&Scope> = profile.scopes.iter().collect();
    scopes.retain(|scope| scope.is_label() == (source == StepSource::Labels));
    scopes.retain(|scope| scope.end_ns > scope.start_ns && matcher.matches(scope.name));
    scopes.sort_by_key(|scope| (scope.start_ns, Reverse(scope.end_ns)));

    let mut of_process: BTreeMap<u32, Vec<Step>> = BTreeMap::new();
    for scope in scopes {
        let steps = of_process.entry(scope.pid).or_default();
        if steps.last().is_none_or(|last| scope.end_ns > last.time.end) {
            steps.push(Step {
                number: steps.len() as u32 + 1,
                name: Some(scope.name),
                is_on_host: !scope.is_label(),
                time: scope.start_ns..scope.end_ns,
            });
        }
    }
    of_process
}

/// Returns the start of each kernel that matches, and then the end of time.
fn named_bounds(schedule: &Schedule<'_>, gpu: &GpuWork, pattern: &Regex) -> Vec<u64> {
    let mut matcher = NameMatcher::new(schedule.profile, pattern);
    let mut bounds_ns = Vec::new();
    for work in &gpu.work {
        if work.source == Source::Dispatch && matcher.matches(schedule.name_of(work)) {
            bounds_ns.push(work.start_ns);
        }
    }
    bounds_ns.push(u64::MAX);
    bounds_ns
}

/// Returns the start of each repetition of a GPU's kernels, and then the end of the last. Queues
/// interleave by chance, so only the one with the most kernels is looked at.
fn repeating_bounds(schedule: &Schedule<'_>, gpu: &GpuWork) -> Vec<u64> {
    let profile = schedule.profile;
    let queue_of = |work: &Work| {
        let launch = profile.launch(&profile.dispatches[work.index as usize]);
        (launch.pid, launch.queue)
    };
    let kernels = gpu.work.iter();
    let kernels = kernels.filter(|work| work.source == Source::Dispatch);
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for work in kernels.clone() {
        *counts.entry(queue_of(work)).or_default() += 1;
    }
    let Some((busiest, _)) = counts.into_iter().max_by_key(|&(_, count)| count) else {
        return Vec::new();
    };
    let kernels = Vec::from_iter(kernels.filter(|work| queue_of(work) == busiest));
    let names = Vec::from_iter(kernels.iter().map(|work| schedule.name_of(work)));
    let gap_before = |position: usize| {
        let previous = kernels[position.saturating_sub(1)];
        kernels[position].start_ns.saturating_sub(previous.end_ns)
    };
    let bounds = period::bounds(&names, &gap_before).into_iter();
    bounds
        .map(|position| kernels.get(position).map_or(u64::MAX, |work| work.start_ns))
        .collect()
}
