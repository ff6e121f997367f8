//! The profile. All its times are nanoseconds on one clock, which for live data is `CLOCK_BOOTTIME`.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use gpmu_code::CodeObject;
use gpmu_metrics::Gpu;

use crate::{QualityNote, Sample, Series, SeriesKey};

const MAX_PROBLEMS: usize = 50;
/// The fact that a profile has if its launches lack the LDS that is set at launch.
const LDS_FACT: &str = "lds";

/// Stands for a text in [`Names`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(pub u32);

/// Texts, each kept once.
#[derive(Clone, Debug, Default)]
pub struct Names {
    texts: Vec<Arc<str>>,
    index: HashMap<Arc<str>, Name>,
}

impl Names {
    /// The name of a text.
    pub fn add(&mut self, text: &str) -> Name {
        self.index.get(text).copied().unwrap_or_else(|| {
            let (name, text) = (Name(self.texts.len() as u32), Arc::<str>::from(text));
            self.texts.push(text.clone());
            self.index.insert(text, name);
            name
        })
    }

    /// The text of a name.
    pub fn get(&self, name: Name) -> &str {
        self.texts.get(name.0 as usize).map_or("", |text| text)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.texts.len()
    }
}

/// A GPU or partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// What its source calls it, such as `amdgpu_pmu` or `Agent 2`.
    pub name: String,
    /// The product's name, if that is known.
    pub product: Option<String>,
    /// Its chip, which is empty if unknown, and its constants.
    pub gpu: Gpu,
}

/// What many dispatches have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The kernel.
    pub name: Name,
    /// An index of the profile's GPUs.
    pub gpu: u16,
    /// The queue.
    pub queue: u32,
    /// The process, or 0.
    pub pid: u32,
    /// The thread that launched it, or 0.
    pub tid: u32,
    /// Work-items in a workgroup, along each axis; 0 if unknown.
    pub workgroup: [u32; 3],
    /// LDS for each workgroup.
    pub lds_bytes: Option<u32>,
    /// Private memory for each work-item.
    pub scratch_bytes: Option<u32>,
    /// Vector registers, as the profiler gives them: rounded up, and perhaps padded.
    pub vgpr: Option<u32>,
    /// Accumulation registers.
    pub agpr: Option<u32>,
    /// Scalar registers.
    pub sgpr: Option<u32>,
    /// Lanes in a wave.
    pub wave: Option<u32>,
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// When it started. Both times are 0 if they are not known.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// An index of the profile's launches.
    pub launch: u32,
    /// Its number in its process.
    pub id: u32,
    /// The number of the call that launched it.
    pub correlation: u32,
    /// Work-items along each axis; 0 if unknown.
    pub grid: [u32; 3],
}

impl Dispatch {
    /// How long it ran, if that is known.
    pub fn duration_ns(&self) -> Option<u64> {
        self.end_ns
            .checked_sub(self.start_ns)
            .filter(|_| self.end_ns != 0)
    }
}

/// Something that a profiler gives for each dispatch: a counter's sum over its instances, or a metric.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// Its name, in lower case and without `_sum`.
    pub name: String,
    /// Counters with the same number come from one run of the program.
    pub pass: u32,
}

/// The value of a [`Counter`] for a [`Dispatch`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    /// An index of the profile's dispatches.
    pub dispatch: u32,
    /// An index of its counters.
    pub counter: u32,
    /// The value.
    pub value: f64,
}

/// A copy of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Such as `host_to_device`.
    pub direction: Name,
    /// When it started.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// Its size, if that is known.
    pub bytes: Option<u64>,
}

/// A range of time that the program named. A mark has no length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// Its name.
    pub name: Name,
    /// Its process.
    pub pid: u32,
    /// Its thread, or 0 for a range of the whole process.
    pub tid: u32,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
}

/// Everything that is known of one run. Indices between its parts are always valid.
#[derive(Debug, Default)]
pub struct Profile {
    /// Facts such as `command`, `host` and `mode`.
    pub about: BTreeMap<String, String>,
    /// Whether any of it comes from the simulator.
    pub simulated: bool,
    /// What could not be read or recorded.
    pub problems: Vec<String>,
    /// The GPUs.
    pub gpus: Vec<Device>,
    /// The names of kernels, scopes and directions.
    pub names: Names,
    /// What dispatches have in common.
    pub launches: Vec<Launch>,
    /// The runs of kernels.
    pub dispatches: Vec<Dispatch>,
    /// When each dispatch was launched. It is 0, or past the end, where that is not known.
    pub launched_ns: Vec<u64>,
    /// What was counted for each dispatch.
    pub counters: Vec<Counter>,
    /// The values of those.
    pub counts: Vec<Count>,
    /// Copies of memory.
    pub transfers: Vec<Transfer>,
    /// Scopes and marks.
    pub scopes: Vec<Scope>,
    /// What was measured over time.
    pub series: Vec<Series>,
    /// Why samples are not simply measured.
    pub doubts: Vec<QualityNote>,
    /// Code objects, each once.
    pub code: Vec<Arc<CodeObject>>,
    /// Thread traces, by number.
    pub runs: Vec<crate::trace::Run>,
    launch_index: HashMap<Launch, u32>,
    counter_index: HashMap<String, u32>,
    series_index: HashMap<SeriesKey, u32>,
    code_index: HashMap<String, u32>,
}

/// The position of `key`'s item in `items`, to which it is added if it is new.
fn intern<K: Hash + Eq + Clone, T>(
    index: &mut HashMap<K, u32>,
    items: &mut Vec<T>,
    key: &K,
    item: impl FnOnce() -> T,
) -> u32 {
    index.get(key).copied().unwrap_or_else(|| {
        index.insert(key.clone(), items.len() as u32);
        items.push(item());
        items.len() as u32 - 1
    })
}

impl Profile {
    /// Notes a problem, unless there are too many already.
    pub fn problem(&mut self, text: impl ToString) {
        let text = if self.problems.len() < MAX_PROBLEMS {
            text.to_string()
        } else {
            "there are more problems".into()
        };
        if !self.problems.contains(&text) {
            self.problems.push(text);
        }
    }

    /// The index of a GPU. KFD's id tells which it is, or else its name. The 65,535th stands for all later ones.
    pub fn add_gpu(&mut self, device: Device) -> u16 {
        let id = |device: &Device| device.gpu.value("gpu_id").filter(|&id| id != 0.0);
        let is_same = |known: &Device| {
            id(known)
                .zip(id(&device))
                .map_or(known.name == device.name, |(known, new)| known == new)
        };
        let index = self
            .gpus
            .iter()
            .position(is_same)
            .unwrap_or(self.gpus.len())
            .min(u16::MAX.into());
        match self.gpus.get_mut(index) {
            None => self.gpus.push(device),
            Some(known) if known.gpu.target.is_empty() => *known = device,
            Some(_) => {}
        }
        index as u16
    }

    /// The index of a launch.
    pub fn add_launch(&mut self, launch: Launch) -> u32 {
        intern(&mut self.launch_index, &mut self.launches, &launch, || {
            launch
        })
    }

    /// Lets launches be changed in place. Those that are added later may then repeat earlier ones.
    pub(crate) fn forget_launch_index(&mut self) {
        self.launch_index.clear();
    }

    /// Whether the LDS of its launches leaves out what is set at launch, as the CSV of ROCm 7 does.
    pub fn has_only_static_lds(&self) -> bool {
        self.about.contains_key(LDS_FACT)
    }

    pub(crate) fn note_only_static_lds(&mut self) {
        self.about.insert(
            LDS_FACT.into(),
            "only what is declared at compile time".into(),
        );
    }

    /// The index of a counter. It keeps the pass that it had first.
    pub fn add_counter(&mut self, counter: Counter) -> u32 {
        intern(
            &mut self.counter_index,
            &mut self.counters,
            &counter.name.clone(),
            || counter,
        )
    }

    /// The index of a series.
    pub fn add_series(&mut self, key: &SeriesKey) -> usize {
        intern(&mut self.series_index, &mut self.series, key, || Series {
            key: key.clone(),
            samples: Vec::new(),
        }) as usize
    }

    /// Adds a sample to its series.
    pub fn add_sample(&mut self, key: &SeriesKey, sample: Sample) {
        let index = self.add_series(key);
        self.series[index].samples.push(sample);
    }

    /// The index of a doubt.
    pub fn add_quality_note(&mut self, doubt: QualityNote) -> u16 {
        let index = self
            .doubts
            .iter()
            .position(|known| *known == doubt)
            .unwrap_or(self.doubts.len())
            .min(u16::MAX.into());
        self.doubts
            .extend((index == self.doubts.len()).then_some(doubt));
        index as u16
    }

    /// Adds a code object, unless one with its checksum is there, and returns the one that is.
    pub fn add_code(&mut self, object: CodeObject) -> Arc<CodeObject> {
        let index = intern(
            &mut self.code_index,
            &mut self.code,
            &object.checksum.clone(),
            || Arc::new(object),
        );
        self.code[index as usize].clone()
    }

    /// Adds a dispatch, with when it was launched if that is known.
    pub fn add_dispatch(&mut self, dispatch: Dispatch, launched_ns: Option<u64>) {
        if let Some(ns) = launched_ns {
            self.launched_ns.resize(self.dispatches.len(), 0);
            self.launched_ns.push(ns);
        }
        self.dispatches.push(dispatch);
    }

    /// What a dispatch has in common with others.
    pub fn launch(&self, dispatch: &Dispatch) -> &Launch {
        &self.launches[dispatch.launch as usize]
    }

    /// When the dispatch at this index was launched.
    pub fn launched(&self, index: usize) -> Option<u64> {
        self.launched_ns.get(index).copied().filter(|&ns| ns != 0)
    }

    /// The first and the last moment of anything in it.
    pub fn span_ns(&self) -> Option<(u64, u64)> {
        let dispatches = self
            .dispatches
            .iter()
            .filter(|one| one.duration_ns().is_some())
            .map(|one| (one.start_ns, one.end_ns));
        let samples = self.series.iter().filter_map(|series| {
            Some((
                series.samples.first()?.start_ns,
                series.samples.last()?.end_ns,
            ))
        });
        let others = self
            .scopes
            .iter()
            .map(|one| (one.start_ns, one.end_ns))
            .chain(self.transfers.iter().map(|one| (one.start_ns, one.end_ns)));
        dispatches
            .chain(samples)
            .chain(others)
            .reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
            .map(|(start, end)| (start, end.max(start)))
    }

    /// Takes over the kernels, copies, scopes and problems of a profile of the same run.
    pub fn absorb(&mut self, other: Profile) {
        // A profiler that does not give KFD's id can mean only one GPU, if there is only one.
        let is_alone = self.gpus.len() == 1
            && other
                .launches
                .iter()
                .all(|launch| launch.gpu == other.launches[0].gpu);
        let launches = other.launches.iter().map(|launch| {
            let device = &other.gpus[usize::from(launch.gpu)];
            let is_ours =
                is_alone && ["", &self.gpus[0].gpu.target].contains(&device.gpu.target.as_str());
            let (name, gpu) = (
                self.names.add(other.names.get(launch.name)),
                if is_ours {
                    0
                } else {
                    self.add_gpu(device.clone())
                },
            );
            self.add_launch(Launch {
                name,
                gpu,
                ..*launch
            })
        });
        let (launches, first): (Vec<u32>, _) = (launches.collect(), self.dispatches.len() as u32);
        for (index, dispatch) in other.dispatches.iter().enumerate() {
            self.add_dispatch(
                Dispatch {
                    launch: launches[dispatch.launch as usize],
                    ..*dispatch
                },
                other.launched(index),
            );
        }
        let counters: Vec<u32> = other
            .counters
            .iter()
            .map(|counter| self.add_counter(counter.clone()))
            .collect();
        self.counts.extend(other.counts.iter().map(|one| Count {
            dispatch: first + one.dispatch,
            counter: counters[one.counter as usize],
            ..*one
        }));
        let mut name = |name| self.names.add(other.names.get(name));
        self.transfers
            .extend(other.transfers.iter().map(|one| Transfer {
                direction: name(one.direction),
                ..*one
            }));
        self.scopes.extend(other.scopes.iter().map(|one| Scope {
            name: name(one.name),
            ..*one
        }));
        other
            .problems
            .iter()
            .for_each(|problem| self.problem(problem));
        if other.has_only_static_lds() {
            self.note_only_static_lds();
        }
    }

    /// Takes away all that has a time, and keeps the tables that it refers to.
    pub fn clear_events(&mut self) {
        (
            self.dispatches,
            self.launched_ns,
            self.counts,
            self.transfers,
            self.scopes,
        ) = Default::default();
        self.series
            .iter_mut()
            .for_each(|series| series.samples.clear());
    }
}
