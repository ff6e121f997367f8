//! The profile: everything that is known of one run of a program, as tables that refer to each
//! other by index.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use gpmu_code::CodeObject;

use crate::calls::{Call, HostFunction};
use crate::model::{
    ChannelCount, Collective, CopyOrigin, Count, Counter, Device, Dispatch, KernelTotal, Launch,
    Name, Names, OtherDispatch, Scope, Span, Transfer,
};
use crate::polls::stored::{StoredGroup, StoredPolls};
use crate::series::{QualityNote, Sample, Series, SeriesKey};
use crate::trace::Run;

/// A damaged file can have a problem in every row, and nobody reads more than this many.
const MAX_PROBLEMS: usize = 50;
/// The last warning starts like this, and ends with the number of those that are not listed.
const UNLISTED_PROBLEMS: &str = "there are more problems: ";
/// The key of [`Profile::about`] which says that launches lack the LDS that is set at launch.
const STATIC_LDS_KEY: &str = "lds";
/// The key which says that the GPU did work that the profile has no times for.
const UNTIMED_WORK_KEY: &str = "untimed_work";

/// Everything that is known of one run. Indices between its tables are always valid.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Facts about the run, such as `command`, `host` and `mode`.
    pub about: BTreeMap<String, String>,
    /// Whether any of the data comes from the simulator.
    pub simulated: bool,
    /// Warnings about what could not be read or recorded.
    pub problems: Vec<String>,
    /// The GPUs.
    pub gpus: Vec<Device>,
    /// The names of kernels, scopes and functions, and the other texts that events refer to.
    pub names: Names,
    /// The configurations that dispatches share.
    pub launches: Vec<Launch>,
    /// The executions of kernels.
    pub dispatches: Vec<Dispatch>,
    /// The time at which the host launched each dispatch. Where that is not known, the entry is 0
    /// or the list ends before it; [`Profile::launched`] handles both.
    pub launched_ns: Vec<u64>,
    /// The counters that were collected for each dispatch.
    pub counters: Vec<Counter>,
    /// The values of those counters.
    pub counts: Vec<Count>,
    /// The values of single channels of L2, where a profiler gave those. A `.gpmu` file keeps only
    /// their sums, which are in `counts`.
    pub channel_counts: Vec<ChannelCount>,
    /// The memory copies.
    pub transfers: Vec<Transfer>,
    /// The origin of each copy. The list may end early; [`Profile::copy_origin`] handles that.
    pub copy_origins: Vec<CopyOrigin>,
    /// What is known of the dispatches that communicate, in order of dispatch.
    pub collectives: Vec<Collective>,
    /// The statistics of the kernels, in a profile that has no dispatches.
    pub kernel_totals: Vec<KernelTotal>,
    /// What the host's calls share.
    pub functions: Vec<HostFunction>,
    /// The host's calls.
    pub calls: Vec<Call>,
    /// The scopes and marks.
    pub scopes: Vec<Scope>,
    /// The counters and sensors that were sampled over time.
    pub series: Vec<Series>,
    /// The notes that [`Sample::doubt`] refers to.
    pub doubts: Vec<QualityNote>,
    /// The code objects, each once.
    pub code: Vec<Arc<CodeObject>>,
    /// The thread traces, in the order of their numbers.
    pub runs: Vec<Run>,
    /// The dispatches that a selection has left out, and that ran beside those that it kept.
    pub other_dispatches: Vec<OtherDispatch>,
    /// The samples that have been left in the file of a recording.
    pub(crate) stored: Option<StoredPolls>,
    /// The times that have been selected, if any have.
    pub(crate) selected_time: Option<Span>,
    /// The start of the whole input, if only a part of it has been kept.
    pub(crate) whole_start_ns: Option<u64>,
    /// The files that the profile was read from.
    pub(crate) files: Vec<PathBuf>,
    /// Whether a recorder was still writing the profile's file when that was read.
    pub(crate) is_growing: bool,
    /// The number of problems that the list had no room for.
    unlisted_problems: usize,
    launch_index: HashMap<Launch, u32>,
    function_index: HashMap<HostFunction, u32>,
    counter_index: HashMap<String, u32>,
    series_index: HashMap<SeriesKey, u32>,
    /// The index of each code object, by its checksum.
    code_index: HashMap<String, u32>,
}

impl Profile {
    /// Adds a warning, unless the profile has the same one. Past a limit, warnings are only
    /// counted.
    pub fn problem(&mut self, text: impl ToString) {
        let text = text.to_string();
        if self.problems.contains(&text) {
            return;
        }
        let unlisted = count_of_unlisted(&text);
        if self.problems.len() < MAX_PROBLEMS && unlisted.is_none() {
            self.problems.push(text);
            return;
        }
        self.problems
            .retain(|known| count_of_unlisted(known).is_none());
        self.unlisted_problems = self.unlisted_problems.saturating_add(unlisted.unwrap_or(1));
        self.problems
            .push(format!("{UNLISTED_PROBLEMS}{}", self.unlisted_problems));
    }

    /// Returns the files that the profile was read from. A member of an archive has the archive's
    /// path, joined with its own name.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Whether a recorder was still writing the profile's file when that was read.
    pub fn is_growing(&self) -> bool {
        self.is_growing
    }

    pub(crate) fn add_problems(&mut self, problems: impl IntoIterator<Item = impl ToString>) {
        for problem in problems {
            self.problem(problem);
        }
    }

    /// Returns the index of a GPU, and adds the GPU if it is new. GPUs are identified by KFD's id,
    /// or else by name. The last index that fits stands for all later GPUs.
    pub fn add_gpu(&mut self, device: Device) -> u16 {
        let found = self.gpus.iter().position(|gpu| is_same_gpu(gpu, &device));
        let index = found.unwrap_or(self.gpus.len()).min(u16::MAX.into());
        match self.gpus.get_mut(index) {
            None => self.gpus.push(device),
            // The first description did not name the chip, so this one may say more.
            Some(known) if known.gpu.target.is_empty() => *known = device,
            Some(_) => {}
        }
        index as u16
    }

    /// Returns the index of a launch, and adds the launch if it is new.
    pub fn add_launch(&mut self, launch: Launch) -> u32 {
        let index = &mut self.launch_index;
        intern(index, &mut self.launches, &launch, || launch)
    }

    /// Returns the index of a function, and adds the function if it is new.
    pub(crate) fn add_function(&mut self, function: HostFunction) -> u32 {
        let index = &mut self.function_index;
        intern(index, &mut self.functions, &function, || function)
    }

    /// Returns the function of one of this profile's calls.
    pub fn function(&self, call: &Call) -> &HostFunction {
        &self.functions[call.function as usize]
    }

    /// Takes over calls and the functions that they refer to, whose names are this profile's.
    pub(crate) fn append_calls(&mut self, functions: &[HostFunction], mut calls: Vec<Call>) {
        let mut indices = Vec::new();
        for &function in functions {
            indices.push(self.add_function(function));
        }
        for call in &mut calls {
            call.function = indices[call.function as usize];
        }
        if self.calls.is_empty() {
            // Taking the list saves a copy of it.
            self.calls = calls;
        } else {
            self.calls.append(&mut calls);
        }
    }

    /// Moves the calls of a profile that has its own names into this one.
    pub(crate) fn take_calls_of(&mut self, other: &mut Profile) {
        let mut functions = Vec::new();
        for function in std::mem::take(&mut other.functions) {
            functions.push(function.renamed(|name| self.names.add(other.names.get(name))));
        }
        other.function_index.clear();
        self.append_calls(&functions, std::mem::take(&mut other.calls));
    }

    /// Adds a copy or a fill, with its origin.
    pub fn add_copy(&mut self, copy: Transfer, origin: CopyOrigin) {
        self.copy_origins
            .resize(self.transfers.len(), CopyOrigin::default());
        self.copy_origins.push(origin);
        self.transfers.push(copy);
    }

    /// Returns what is known of the origin of the copy at this index.
    pub fn copy_origin(&self, index: usize) -> CopyOrigin {
        self.copy_origins.get(index).copied().unwrap_or_default()
    }

    /// Removes all copies, and returns each with its origin.
    pub(crate) fn take_copies(&mut self) -> Vec<(Transfer, CopyOrigin)> {
        let mut origins = std::mem::take(&mut self.copy_origins);
        origins.resize(self.transfers.len(), CopyOrigin::default());
        let copies = std::mem::take(&mut self.transfers);
        copies.into_iter().zip(origins).collect()
    }

    /// Lets launches and functions be changed in place. Those that are added later may then repeat
    /// earlier ones.
    pub(crate) fn forget_indices(&mut self) {
        self.launch_index.clear();
        self.function_index.clear();
    }

    /// Whether the LDS of the launches leaves out what is set at launch, as ROCm 7's CSV does.
    pub fn has_only_static_lds(&self) -> bool {
        self.about.contains_key(STATIC_LDS_KEY)
    }

    pub(crate) fn note_only_static_lds(&mut self) {
        let fact = "only what is declared at compile time";
        self.about.insert(STATIC_LDS_KEY.into(), fact.into());
    }

    /// Whether the GPU did work that the profile has no times for, so that it may seem idle.
    pub fn has_untimed_work(&self) -> bool {
        self.about.contains_key(UNTIMED_WORK_KEY)
    }

    /// Notes that the GPU did work that the profile has no times for.
    pub fn note_untimed_work(&mut self) {
        self.about.insert(UNTIMED_WORK_KEY.into(), "true".into());
    }

    /// Returns the index of a counter, and adds the counter if its name is new. A counter keeps the
    /// pass with which it was first added.
    pub fn add_counter(&mut self, counter: Counter) -> u32 {
        let index = &mut self.counter_index;
        let name = counter.name.clone();
        intern(index, &mut self.counters, &name, || counter)
    }

    /// Returns the index of a series, and adds an empty series if the key is new.
    pub fn add_series(&mut self, key: &SeriesKey) -> usize {
        let new_series = || Series {
            key: key.clone(),
            samples: Vec::new(),
        };
        intern(&mut self.series_index, &mut self.series, key, new_series) as usize
    }

    /// Appends a sample to the series with this key.
    pub fn add_sample(&mut self, key: &SeriesKey, sample: Sample) {
        let index = self.add_series(key);
        self.series[index].samples.push(sample);
    }

    /// Returns the index of a note, for [`Sample::doubt`], and adds the note if it is new. The last
    /// index that fits stands for all later notes.
    pub fn add_quality_note(&mut self, note: QualityNote) -> u16 {
        let found = self.doubts.iter().position(|known| *known == note);
        let index = found.unwrap_or(self.doubts.len()).min(u16::MAX.into());
        if index == self.doubts.len() {
            self.doubts.push(note);
        }
        index as u16
    }

    /// Adds a code object, unless the profile has one with the same checksum, and returns the one
    /// that the profile keeps.
    pub fn add_code(&mut self, object: CodeObject) -> Arc<CodeObject> {
        let checksum = object.checksum.clone();
        let share = || Arc::new(object);
        let index = intern(&mut self.code_index, &mut self.code, &checksum, share);
        self.code[index as usize].clone()
    }

    /// Adds a dispatch, with the time at which the host launched it if that is known.
    pub fn add_dispatch(&mut self, dispatch: Dispatch, launched_ns: Option<u64>) {
        if let Some(ns) = launched_ns {
            self.launched_ns.resize(self.dispatches.len(), 0);
            self.launched_ns.push(ns);
        }
        self.dispatches.push(dispatch);
    }

    /// Returns the configuration of one of this profile's dispatches.
    pub fn launch(&self, dispatch: &Dispatch) -> &Launch {
        &self.launches[dispatch.launch as usize]
    }

    /// Returns a launch of each queue that may have debug labels, by the thread id of those.
    pub fn launches_by_label_thread(&self) -> BTreeMap<u32, Launch> {
        let thread_of = |launch: &Launch| Scope::label_thread(launch.pid, launch.queue);
        self.launches
            .iter()
            .map(|launch| (thread_of(launch), *launch))
            .collect()
    }

    /// Returns the time at which the host launched the dispatch at this index, if that is known.
    pub fn launched(&self, index: usize) -> Option<u64> {
        self.launched_ns.get(index).copied().filter(|&ns| ns != 0)
    }

    /// Returns the first and the last moment of any dispatch, sample, scope or copy.
    pub fn span_ns(&self) -> Option<(u64, u64)> {
        self.span().map(|span| (span.start_ns, span.end_ns))
    }

    /// Returns the moment that a range of time counts from: the start of the whole input, even if
    /// only a part of it has been kept.
    pub fn origin_ns(&self) -> u64 {
        let own_start_ns = || self.span().map_or(0, |span| span.start_ns);
        self.whole_start_ns.unwrap_or_else(own_start_ns)
    }

    pub(crate) fn span(&self) -> Option<Span> {
        let dispatches = self.dispatches.iter().filter_map(Dispatch::span);
        let series = self.series.iter().filter_map(Series::span);
        let scopes = self.scopes.iter();
        let scopes = scopes.map(|scope| Span::new(scope.start_ns, scope.end_ns));
        let copies = self.transfers.iter();
        let copies = copies.map(|copy| Span::new(copy.start_ns, copy.end_ns));
        let groups = self.stored.iter().flat_map(|stored| &stored.groups);
        let series = series.chain(groups.filter_map(StoredGroup::span));
        let spans = dispatches.chain(series).chain(scopes).chain(copies);
        let whole = spans.reduce(Span::union)?;
        // A selection keeps the polls and the scopes that reach into its start.
        let earliest_ns = self.selected_time.map_or(0, |selected| selected.start_ns);
        let start_ns = whole.start_ns.max(earliest_ns);
        Some(Span::new(start_ns, whole.end_ns.max(start_ns)))
    }

    /// Makes the indices of launches and series agree with lists that have been changed in place.
    pub(crate) fn rebuild_indices(&mut self) {
        self.launch_index = self.launches.iter().copied().zip(0..).collect();
        let keys = self.series.iter().map(|series| series.key.clone());
        self.series_index = keys.zip(0..).collect();
    }

    /// Takes over the dispatches, counts, copies, scopes, calls and problems of a profile of the
    /// same run.
    pub fn absorb(&mut self, mut other: Profile) {
        let first_dispatch = self.dispatches.len() as u32;
        let launches = self.absorb_launches(&other);
        for (index, dispatch) in other.dispatches.iter().enumerate() {
            let dispatch = Dispatch {
                launch: launches[dispatch.launch as usize],
                ..*dispatch
            };
            self.add_dispatch(dispatch, other.launched(index));
        }

        let mut counters = Vec::new();
        for counter in &other.counters {
            counters.push(self.add_counter(counter.clone()));
        }
        self.counts.extend(other.counts.iter().map(|count| Count {
            dispatch: first_dispatch + count.dispatch,
            counter: counters[count.counter as usize],
            value: count.value,
        }));
        for count in &other.channel_counts {
            self.channel_counts.push(ChannelCount {
                dispatch: first_dispatch + count.dispatch,
                counter: counters[count.counter as usize],
                ..*count
            });
        }

        for collective in &other.collectives {
            let mut rename = |name: Name| self.names.add(other.names.get(name));
            let collective = Collective {
                dispatch: first_dispatch + collective.dispatch,
                operation: rename(collective.operation),
                group: rename(collective.group),
            };
            self.collectives.push(collective);
        }

        let mut same_gpus = BTreeMap::new();
        for (launch, &index) in other.launches.iter().zip(&launches) {
            same_gpus.insert(launch.gpu, self.launches[index as usize].gpu);
        }
        for (copy, mut origin) in other.take_copies() {
            let direction = self.names.add(other.names.get(copy.direction));
            origin.gpu = origin.gpu.and_then(|gpu| same_gpus.get(&gpu).copied());
            self.add_copy(Transfer { direction, ..copy }, origin);
        }
        self.take_calls_of(&mut other);
        for scope in &other.scopes {
            let name = self.names.add(other.names.get(scope.name));
            self.scopes.push(Scope { name, ..*scope });
        }
        self.add_problems(&other.problems);
        if other.has_only_static_lds() {
            self.note_only_static_lds();
        }
    }

    /// Adds the launches of another profile, and returns the index that each has in this one.
    fn absorb_launches(&mut self, other: &Profile) -> Vec<u32> {
        // A profiler may not give KFD's id. If each side has only one GPU, and their chips do not
        // differ, then those are the same GPU.
        let mut neighbours = other.launches.windows(2);
        let each_has_one_gpu =
            self.gpus.len() == 1 && neighbours.all(|pair| pair[0].gpu == pair[1].gpu);

        let mut indices = Vec::new();
        for launch in &other.launches {
            let device = &other.gpus[usize::from(launch.gpu)];
            let chip = &device.gpu.target;
            let is_our_gpu =
                each_has_one_gpu && (chip.is_empty() || *chip == self.gpus[0].gpu.target);
            let gpu = if is_our_gpu {
                0
            } else {
                self.add_gpu(device.clone())
            };
            let name = self.names.add(other.names.get(launch.name));
            indices.push(self.add_launch(Launch {
                name,
                gpu,
                ..*launch
            }));
        }
        indices
    }

    /// Removes everything that has a time, and keeps the tables that those events refer to.
    pub fn clear_events(&mut self) {
        // New lists give the memory back, which `clear` would keep.
        self.dispatches = Vec::new();
        self.launched_ns = Vec::new();
        self.counts = Vec::new();
        self.channel_counts = Vec::new();
        self.transfers = Vec::new();
        self.copy_origins = Vec::new();
        self.collectives = Vec::new();
        self.kernel_totals = Vec::new();
        self.calls = Vec::new();
        self.scopes = Vec::new();
        self.other_dispatches = Vec::new();
        self.stored = None;
        for series in &mut self.series {
            series.samples.clear();
        }
    }
}

/// Returns the number in a warning that counts unlisted ones. One profile's warnings are often
/// added to another's.
fn count_of_unlisted(problem: &str) -> Option<usize> {
    problem.strip_prefix(UNLISTED_PROBLEMS)?.parse().ok()
}

fn is_same_gpu(first: &Device, second: &Device) -> bool {
    match (first.kfd_id(), second.kfd_id()) {
        (Some(first_id), Some(second_id)) => first_id == second_id,
        _ => first.name == second.name,
    }
}

/// Returns the position in `items` of the item with this key, and adds the item if the key is new.
fn intern<K: Hash + Eq + Clone, T>(
    index: &mut HashMap<K, u32>,
    items: &mut Vec<T>,
    key: &K,
    new_item: impl FnOnce() -> T,
) -> u32 {
    if let Some(&position) = index.get(key) {
        return position;
    }
    let position = items.len() as u32;
    index.insert(key.clone(), position);
    items.push(new_item());
    position
}
