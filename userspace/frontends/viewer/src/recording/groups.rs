//! The tracks of a recording, in a group for each thread and each GPU.
//!
//! The GPUs come first, so that they can be compared, and then the threads in the order of their
//! GPUs. A group's tracks are indexed when it is first drawn, so a folded one costs little.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use gpmu_analysis::schedule::process_of_each_thread;
use gpmu_profile::{Api, Launch, Profile};

use super::items::Items;
use crate::destination::{Item, ItemKind};
use crate::draw::track::{self, MAX_DEPTH, Track, TrackSpan};

const ALL_KINDS: [ItemKind; 5] = [
    ItemKind::Step,
    ItemKind::Scope,
    ItemKind::HostCall,
    ItemKind::Dispatch,
    ItemKind::Copy,
];

/// Whose items a group holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Owner {
    /// The scopes of a whole process.
    Process(u32),
    Thread(u32),
    /// The Python functions of a thread. Their stacks are deep, so they have a group of their own.
    Python(u32),
    Gpu(u16),
    /// The copies that name no GPU, in a recording of several.
    UnknownGpu,
}

/// The kinds of track in a group, from top to bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    Steps,
    /// The debug labels of a Vulkan queue.
    Labels(u32),
    Queue(u32),
    Copies,
    Scopes,
    Python,
    Operators,
    Runtime,
}

impl Layer {
    pub(crate) fn kind(self) -> ItemKind {
        match self {
            Self::Steps => ItemKind::Step,
            Self::Queue(_) => ItemKind::Dispatch,
            Self::Copies => ItemKind::Copy,
            Self::Labels(_) | Self::Scopes => ItemKind::Scope,
            Self::Python | Self::Operators | Self::Runtime => ItemKind::HostCall,
        }
    }

    fn label(self) -> String {
        match self {
            Self::Steps => "steps".into(),
            Self::Labels(queue) => format!("labels, queue {queue}"),
            Self::Queue(queue) => format!("kernels, queue {queue}"),
            Self::Copies => "copies".into(),
            Self::Scopes => "scopes".into(),
            Self::Python => "functions".into(),
            Self::Operators => "operators".into(),
            Self::Runtime => "runtime calls".into(),
        }
    }
}

/// One row of spans. A span's id is the index of its item.
pub(crate) struct LayerTrack {
    pub(crate) layer: Layer,
    pub(crate) label: String,
    pub(crate) track: Track,
}

/// The tracks of one thread, process or GPU.
pub(crate) struct TrackGroup {
    pub(crate) owner: Owner,
    pub(crate) heading: String,
    /// The GPU, or those that the thread's process launched on.
    gpus: BTreeSet<u16>,
    /// The indices of the items of each layer.
    pub(crate) layers: BTreeMap<Layer, Vec<u32>>,
    tracks: OnceLock<Vec<LayerTrack>>,
}

impl TrackGroup {
    /// Returns whether the group belongs to any of some GPUs, or to none at all. An empty list
    /// stands for all GPUs.
    pub(crate) fn is_shown_with(&self, gpus: &[u16]) -> bool {
        gpus.is_empty() || self.gpus.is_empty() || gpus.iter().any(|gpu| self.gpus.contains(gpu))
    }

    /// Returns the tracks. The items of a layer are stacked so that none hides another.
    pub(crate) fn tracks(&self, items: Items<'_>) -> &[LayerTrack] {
        self.tracks.get_or_init(|| {
            let layers = self.layers.iter();
            layers
                .flat_map(|(&layer, indices)| stack_layer(items, layer, indices))
                .collect()
        })
    }

    /// Returns the position of the track that has an item.
    pub(crate) fn track_of(&self, items: Items<'_>, item: Item) -> Option<usize> {
        let start_ns = items.times(item)?.start;
        self.tracks(items).iter().position(|row| {
            row.layer.kind() == item.kind && row.track.position_of(start_ns, item.index).is_some()
        })
    }
}

fn stack_layer(items: Items<'_>, layer: Layer, indices: &[u32]) -> Vec<LayerTrack> {
    let kind = layer.kind();
    let mut spans = Vec::with_capacity(indices.len());
    for &index in indices {
        if let Some(times) = items.times(Item { kind, index }) {
            // A mark has no length, and would not be seen.
            let times = times.start..times.end.max(times.start.saturating_add(1));
            spans.push(TrackSpan { times, id: index });
        }
    }
    track::sort_outermost_first(&mut spans);
    let mut tracks = Vec::new();
    for (depth, spans) in track::stack(spans) {
        let label = match depth {
            0 => layer.label(),
            MAX_DEPTH => "all deeper ones".into(),
            _ => String::new(),
        };
        let track = Track::new(spans);
        tracks.push(LayerTrack {
            layer,
            label,
            track,
        });
    }
    tracks
}

/// All groups of a recording, in the order of its timeline.
pub(crate) struct TrackGroups {
    pub(crate) groups: Vec<TrackGroup>,
    index_of_owner: HashMap<Owner, usize>,
    /// The one GPU that ran kernels, if there is just one. A copy that names no GPU is then its.
    places: Places,
}

/// What is needed to tell the group of an item that does not name its GPU.
struct Places {
    only_gpu: Option<u16>,
    /// A launch of each queue, by the thread id of its labels.
    label_queues: BTreeMap<u32, Launch>,
}

impl TrackGroups {
    pub(crate) fn new(items: Items<'_>) -> Self {
        let profile = items.profile;
        let working = BTreeSet::from_iter(profile.launches.iter().map(|launch| launch.gpu));
        let only_gpu = match working.len() {
            1 => working.first().copied(),
            _ => None,
        };
        let places = Places {
            only_gpu,
            label_queues: profile.launches_by_label_thread(),
        };
        let mut owners = BTreeMap::<Owner, BTreeMap<Layer, Vec<u32>>>::new();
        for item in items.all(&ALL_KINDS) {
            if items.times(item).is_some() {
                let (owner, layer) = place(items, item, &places);
                let layers = owners.entry(owner).or_default();
                layers.entry(layer).or_default().push(item.index);
            }
        }

        let processes = Processes::new(profile);
        let mut groups = Vec::new();
        for (owner, layers) in owners {
            groups.push(TrackGroup {
                owner,
                heading: processes.heading(owner),
                gpus: processes.gpus_of(owner),
                layers,
                tracks: OnceLock::new(),
            });
        }
        groups.sort_by_key(|group| {
            let first_gpu = group.gpus.first().copied().or(only_gpu);
            let thread = match group.owner {
                Owner::Gpu(_) | Owner::UnknownGpu => None,
                Owner::Process(_) => Some(0),
                Owner::Python(tid) | Owner::Thread(tid) => Some(tid),
            };
            let gpu = first_gpu.unwrap_or(u16::MAX);
            (thread.is_some(), gpu, thread, group.owner)
        });
        Self {
            index_of_owner: groups.iter().map(|group| group.owner).zip(0..).collect(),
            groups,
            places,
        }
    }

    /// Returns the index of an owner's group, if it has one.
    pub(crate) fn of_owner(&self, owner: Owner) -> Option<usize> {
        self.index_of_owner.get(&owner).copied()
    }

    /// Returns the index of an item's group, if the item exists and has a time.
    pub(crate) fn of_item(&self, items: Items<'_>, item: Item) -> Option<usize> {
        items.times(item)?;
        let (owner, _) = place(items, item, &self.places);
        self.of_owner(owner)
    }
}

fn place(items: Items<'_>, item: Item, places: &Places) -> (Owner, Layer) {
    let profile = items.profile;
    let index = item.index as usize;
    let of_gpu = |gpu: Option<u16>| {
        gpu.or(places.only_gpu)
            .map_or(Owner::UnknownGpu, Owner::Gpu)
    };
    match item.kind {
        ItemKind::Step => {
            let name = &items.steps.steps[index].gpu;
            let gpu = profile.gpus.iter().position(|gpu| gpu.name == *name);
            (of_gpu(gpu.map(|gpu| gpu as u16)), Layer::Steps)
        }
        ItemKind::Scope => match profile.scopes[index] {
            scope if scope.tid == 0 => (Owner::Process(scope.pid), Layer::Scopes),
            scope => match places.label_queues.get(&scope.tid) {
                Some(launch) => (Owner::Gpu(launch.gpu), Layer::Labels(launch.queue)),
                None => (Owner::Thread(scope.tid), Layer::Scopes),
            },
        },
        ItemKind::HostCall => {
            let function = profile.function(&profile.calls[index]);
            match function.api {
                Api::Python => (Owner::Python(function.tid), Layer::Python),
                Api::Operator => (Owner::Thread(function.tid), Layer::Operators),
                _ => (Owner::Thread(function.tid), Layer::Runtime),
            }
        }
        ItemKind::Dispatch => {
            let launch = profile.launch(&profile.dispatches[index]);
            (Owner::Gpu(launch.gpu), Layer::Queue(launch.queue))
        }
        ItemKind::Copy => (of_gpu(profile.copy_origin(index).gpu), Layer::Copies),
    }
}

/// Which process each thread is in, and which GPUs each process used.
struct Processes<'a> {
    profile: &'a Profile,
    of_thread: HashMap<u32, u32>,
    /// A thread whose process is not known stands for its own process here.
    gpus: HashMap<u32, BTreeSet<u16>>,
}

impl<'a> Processes<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut processes = Self {
            profile,
            of_thread: HashMap::from_iter(process_of_each_thread(profile)),
            gpus: HashMap::new(),
        };
        for launch in &profile.launches {
            let pid = match launch.pid {
                0 => processes.process_of(launch.tid),
                pid => pid,
            };
            processes.gpus.entry(pid).or_default().insert(launch.gpu);
        }
        processes
    }

    fn process_of(&self, tid: u32) -> u32 {
        self.of_thread.get(&tid).copied().unwrap_or(tid)
    }

    fn gpus_of(&self, owner: Owner) -> BTreeSet<u16> {
        let pid = match owner {
            Owner::Gpu(gpu) => return BTreeSet::from([gpu]),
            Owner::UnknownGpu => return BTreeSet::new(),
            Owner::Process(pid) => pid,
            Owner::Python(tid) | Owner::Thread(tid) => self.process_of(tid),
        };
        self.gpus.get(&pid).cloned().unwrap_or_default()
    }

    /// Returns a heading such as `rank 1: thread 4711`. No two owners have the same.
    fn heading(&self, owner: Owner) -> String {
        let gpus = &self.profile.gpus;
        let title = match owner {
            Owner::Gpu(gpu) => return gpus[usize::from(gpu)].name.clone(),
            Owner::UnknownGpu => return "Copies that name no GPU".into(),
            Owner::Process(pid) => format!("process {pid}"),
            Owner::Python(tid) => format!("Python of thread {tid}"),
            Owner::Thread(tid) => format!("thread {tid}"),
        };
        let used = Vec::from_iter(self.gpus_of(owner));
        let rank = used.first().and_then(|&gpu| gpus[usize::from(gpu)].rank());
        match (rank, used.as_slice()) {
            (Some(rank), _) => format!("rank {rank}: {title}"),
            (None, &[gpu]) if self.gpus.len() > 1 => {
                format!("{title}, which launches on {}", gpus[usize::from(gpu)].name)
            }
            _ => title,
        }
    }
}
