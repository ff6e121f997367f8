//! Putting the files of a folder together. They may be other formats of the same run, other passes
//! of the same program, or other processes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::input::Entry;
use crate::{Count, Counter, Device, Dispatch, Launch, Name, Profile, Scope, Transfer};

/// What rocprofv3 puts before the kind of a file: `1234` of `1234_kernel_trace.csv`.
pub(super) fn prefix(name: &str) -> String {
    let kinds = ["agent_info", "kernel_trace", "counter_collection", "results"];
    kinds.iter().find_map(|kind| name.rsplit_once(kind)).map_or("", |(prefix, _)| prefix).into()
}

/// A counter's name as the model has it, and whether it is that of one channel.
pub(super) fn counter_name(written: &str) -> (String, bool) {
    let name = written.trim().to_lowercase();
    let whole = name.split('[').next().unwrap_or_default();
    (whole.strip_suffix("_sum").unwrap_or(whole).into(), name.contains('['))
}

/// The counters of one dispatch in one file.
pub(super) struct Counted {
    pub(super) dispatch: Dispatch,
    pub(super) values: Vec<(u32, f64)>,
}

/// The numbers that may stand for a GPU, and its index.
type Agent = (Vec<u64>, u16);

pub(super) struct Run {
    pub(super) profile: Profile,
    /// The GPUs that files call by a number, for each folder and prefix.
    agents: HashMap<(PathBuf, String), Vec<Agent>>,
    /// The folders of rocprofiler-compute, in which `pmc_perf.csv` has what the other files have.
    merged: BTreeSet<PathBuf>,
    /// The calls of the program: thread, correlation number and time.
    calls: Vec<(u32, u32, u64)>,
    /// The times of each file's first dispatch.
    firsts: HashSet<(u64, u64)>,
    /// The dispatches by number and kernel, as far as they are indexed, and the counters that each has.
    by_id: HashMap<(u32, Name), Vec<u32>>,
    counted: Vec<Vec<u32>>,
    passes: u32,
}

impl Run {
    pub(super) fn new(entries: &[Entry]) -> Self {
        let merged = entries
            .iter()
            .filter(|entry| entry.name() == "pmc_perf.csv")
            .map(|entry| entry.folder().into())
            .collect();
        let (profile, agents, calls, firsts, by_id, counted) = Default::default();
        Self { profile, agents, merged, calls, firsts, by_id, counted, passes: 0 }
    }

    pub(super) fn is_merged(&self, folder: &Path) -> bool {
        self.merged.contains(folder)
    }

    /// Notes a GPU that `entry` describes, with the numbers that may stand for it, likeliest first.
    pub(super) fn add_agent(&mut self, entry: &Entry, numbers: Vec<u64>, device: Device) {
        let index = self.profile.add_gpu(device);
        self.agents.entry((entry.folder().into(), prefix(&entry.name()))).or_default().push((numbers, index));
    }

    /// The GPU that `entry` calls by this number.
    pub(super) fn agent(&mut self, entry: &Entry, number: u64) -> u16 {
        let list = |prefix| self.agents.get(&(entry.folder().into(), prefix));
        let agents = list(prefix(&entry.name())).or(list(String::new())).map_or(&[][..], Vec::as_slice);
        let named =
            (0..4).find_map(|rank| agents.iter().find(|(numbers, _)| numbers.get(rank) == Some(&number)));
        let only = agents.first().filter(|_| agents.len() == 1);
        let known = named.or(only).map(|(_, index)| *index);
        known.unwrap_or_else(|| {
            self.profile.add_gpu(Device { name: format!("Agent {number}"), ..Device::default() })
        })
    }

    pub(super) fn new_pass(&mut self) -> u32 {
        self.passes += 1;
        self.passes
    }

    pub(super) fn counter(&mut self, written: &str, pass: u32) -> u32 {
        self.profile.add_counter(Counter { name: counter_name(written).0, pass })
    }

    /// Takes back the dispatches from `first` on, if they are another format of those of an earlier file.
    pub(super) fn drop_if_repeated(&mut self, first: usize) {
        let earliest = self.profile.dispatches[first..]
            .iter()
            .filter(|one| one.end_ns != 0)
            .map(|one| (one.start_ns, one.end_ns))
            .min();
        if earliest.is_some_and(|times| !self.firsts.insert(times)) {
            self.profile.dispatches.truncate(first);
            self.profile.launched_ns.truncate(first);
        }
    }

    /// Adds the counters of a file. Each dispatch is one that is known if it has that one's times,
    /// or if it has its number, kernel and size and brings other counters. Otherwise it is new.
    pub(super) fn join(&mut self, all: Vec<Counted>, may_add: bool) {
        let profile = &mut self.profile;
        for (index, dispatch) in profile.dispatches.iter().enumerate().skip(self.counted.len()) {
            self.by_id.entry((dispatch.id, profile.launch(dispatch).name)).or_default().push(index as u32);
        }
        self.counted.resize(profile.dispatches.len(), Vec::new());
        let size = |dispatch: &Dispatch| {
            dispatch.grid.iter().fold(1u64, |size, &along| size.saturating_mul(along.into()))
        };
        let (mut taken, mut fresh) = (HashSet::default(), Vec::new());
        for Counted { dispatch, values } in all {
            let candidates =
                self.by_id.get(&(dispatch.id, profile.launch(&dispatch).name)).into_iter().flatten().copied();
            let mut candidates = candidates.take(1024).filter(|index| !taken.contains(index));
            let is_itself = |&index: &u32| {
                dispatch.end_ns != 0 && profile.dispatches[index as usize].start_ns == dispatch.start_ns
            };
            let is_replay = |&index: &u32| {
                let (known, had) = (&profile.dispatches[index as usize], &self.counted[index as usize]);
                size(known) == size(&dispatch)
                    && values.iter().any(|(counter, _)| had.binary_search(counter).is_err())
            };
            let Some(index) = candidates.clone().find(is_itself).or_else(|| candidates.find(is_replay))
            else {
                fresh.extend(may_add.then_some((dispatch, values)));
                continue;
            };
            taken.insert(index);
            // Older kernel traces lack the registers.
            let (known, &Launch { vgpr, agpr, sgpr, .. }) =
                (*profile.launch(&profile.dispatches[index as usize]), profile.launch(&dispatch));
            if known.vgpr.is_none() {
                profile.dispatches[index as usize].launch =
                    profile.add_launch(Launch { vgpr, agpr, sgpr, ..known });
            }
            add_values(profile, &mut self.counted[index as usize], index, values);
        }
        for (dispatch, values) in fresh {
            let (index, mut had) = (profile.dispatches.len() as u32, Vec::new());
            self.by_id.entry((dispatch.id, profile.launch(&dispatch).name)).or_default().push(index);
            profile.dispatches.push(dispatch);
            add_values(profile, &mut had, index, values);
            self.counted.push(had);
        }
    }

    /// Adds a call of the program. Those of ROCTx are scopes, and the others may have launched a kernel.
    pub(super) fn add_call(
        &mut self,
        domain: &str,
        name: &str,
        [pid, tid, correlation]: [u32; 3],
        [start_ns, end_ns]: [u64; 2],
    ) {
        let is = |start: &str| domain.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
        if is("MARKER_CORE") && name != "roctxGetThreadId" {
            let name = self.profile.names.add(name);
            self.profile.scopes.push(Scope { name, pid, tid, start_ns, end_ns: end_ns.max(start_ns) });
        } else if !is("MARKER") {
            self.calls.push((tid, correlation, start_ns));
        }
    }

    pub(super) fn add_transfer(&mut self, direction: &str, [start_ns, end_ns]: [u64; 2], bytes: Option<u64>) {
        let direction = self.profile.names.add(direction.to_lowercase().trim_start_matches("memory_copy_"));
        self.profile.transfers.push(Transfer { direction, start_ns, end_ns: end_ns.max(start_ns), bytes });
    }

    pub(super) fn finish(mut self) -> Profile {
        let profile = &mut self.profile;
        self.calls.sort_unstable();
        for index in (0..profile.dispatches.len()).filter(|_| !self.calls.is_empty()) {
            let dispatch = profile.dispatches[index];
            // A kernel may have the number of an inner call that was not traced; the one around that comes before it.
            let tid = profile.launch(&dispatch).tid;
            let before = self.calls.partition_point(|call| (call.0, call.1) <= (tid, dispatch.correlation));
            if let Some(call) =
                self.calls[..before].last().filter(|call| call.0 == tid && call.2 <= dispatch.start_ns)
            {
                profile.launched_ns.resize(profile.launched_ns.len().max(index + 1), 0);
                profile.launched_ns[index] = call.2;
            }
        }
        // Several formats of one run repeat these.
        profile.scopes.sort_by_key(|scope| (scope.start_ns, scope.end_ns, scope.tid, scope.name));
        profile.scopes.dedup();
        profile
            .transfers
            .sort_by_key(|one| (one.start_ns, one.end_ns, one.direction, std::cmp::Reverse(one.bytes)));
        profile.transfers.dedup_by_key(|one| (one.start_ns, one.end_ns, one.direction));
        self.profile
    }
}

/// Sums the values of each counter, which may be those of its instances, unless the dispatch `had` it.
fn add_values(profile: &mut Profile, had: &mut Vec<u32>, dispatch: u32, mut values: Vec<(u32, f64)>) {
    values.sort_by_key(|(counter, _)| *counter);
    values.retain(|(counter, _)| had.binary_search(counter).is_err());
    for same in values.chunk_by(|a, b| a.0 == b.0) {
        profile.counts.push(Count {
            dispatch,
            counter: same[0].0,
            value: same.iter().map(|(_, value)| value).sum(),
        });
        had.push(same[0].0);
    }
    had.sort_unstable();
}
