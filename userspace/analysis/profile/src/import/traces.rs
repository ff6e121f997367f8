//! Sorts the files of thread traces into runs, by their folders and the numbers in their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_sqtt::{Header, Load};

use super::merge::Parts;
use super::part::Writer;
use crate::input::Entry;
use crate::trace::listing::Listing;
use crate::trace::{Run, Spm, Stream};

/// The size of a load that gives none and has no file.
const DEFAULT_SIZE: u64 = 1 << 30;

/// Which run a file belongs to, as far as its path says.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    number: Option<u32>,
    agent: Option<u64>,
    /// Orders runs that have no number by their content, the largest first, and keeps them apart.
    rank: (u64, usize),
    folder: PathBuf,
    /// What the names of its streams start with: the process, or for rocprofv2 the kernel.
    prefix: String,
}

/// The number that follows a word in a name.
fn after<T: std::str::FromStr>(name: &str, word: &str) -> Option<T> {
    name.rsplit_once(word)?
        .1
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

/// The run of a file that is named after it, or is in a folder that is.
fn key_of(entry: &Entry) -> Key {
    let folder = entry.folder();
    let outer = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let (name, folder) = match entry.name() {
        name if name.contains("dispatch_") => (name, folder),
        _ if outer.contains("dispatch_") => (outer, folder.parent().unwrap_or(folder)),
        _ => (outer, folder),
    };
    let number = after(&name, "dispatch_").or_else(|| after(&name, "run_"));
    Key {
        number,
        agent: after(&name, "agent_"),
        folder: folder.into(),
        ..Key::default()
    }
}

/// Whether a file or folder is one that a stream beside it may need.
pub(super) fn accompanies(stream: &str, name: &str) -> bool {
    let number = stream
        .split_once("_shader_engine_")
        .and_then(|(_, rest)| after::<u32>(rest, "_"));
    name.contains("code_object")
        || name == "code.json"
        || (name.contains("ui_output") && number.is_some() && after(name, "dispatch_") == number)
}

/// The PC samples of one process.
struct Sampling {
    entry: Entry,
    listing: Listing,
}

/// The chip of a run: that of the agent in the names of its files, or the only one that is listed beside them.
fn chip_of(key: &Key, parts: &Parts) -> Option<String> {
    let is_near = |writer: &Writer| {
        key.folder.starts_with(&writer.folder) || writer.folder.starts_with(&key.folder)
    };
    let of_files = parts
        .agents
        .iter()
        .filter(|(writer, _)| is_near(writer))
        .flat_map(|(_, agents)| agents);
    let of_parts = parts
        .parts
        .iter()
        .filter(|part| is_near(&part.writer))
        .flat_map(|part| &part.agents);
    let agents: Vec<_> = of_files.chain(of_parts).collect();
    let is_named = |agent: &&&super::agents::Agent| {
        key.agent.is_some()
            && [
                agent.handle,
                agent.device.gpu.value("gpu_id").map(|id| id as u64),
            ]
            .contains(&key.agent)
    };
    let first = agents.first().filter(|first| {
        agents
            .iter()
            .all(|agent| agent.device.gpu.target == first.device.gpu.target)
    });
    let agent = agents.iter().find(is_named).or(first)?;
    Some(agent.device.gpu.target.clone()).filter(|chip| !chip.is_empty())
}

#[derive(Default)]
pub(super) struct Gatherer {
    runs: BTreeMap<Key, Run>,
    /// The code objects of each folder, by the names of their files.
    objects: BTreeMap<PathBuf, BTreeMap<String, Arc<CodeObject>>>,
    loads: BTreeMap<PathBuf, Vec<(Load, String)>>,
    listings: Vec<Entry>,
    spm: Vec<(Key, Spm)>,
    samples: Vec<Sampling>,
}

impl Gatherer {
    /// Adds `<pid>_<agent>_shader_engine_<se>_<run>.att`, `<kernel>_se<se>.att`, or a stream of any other name.
    pub(super) fn add_stream(&mut self, entry: &Entry) {
        let name = entry.name();
        let (prefix, agent, se, number) = match name.split_once("_shader_engine_") {
            Some((owner, rest)) => (
                owner.rsplit_once('_').map_or("", |(pid, _)| pid),
                after(owner, "_"),
                after(&name, "_shader_engine_"),
                after(rest, "_"),
            ),
            None => (
                name.rsplit_once("_se").map_or(&*name, |(kernel, _)| kernel),
                None,
                after(&name, "_se"),
                None,
            ),
        };
        let se = se
            .or(Header::parse(&entry.head)
                .ok()
                .and_then(|header| header.se)
                .map(u32::from))
            .unwrap_or(0);
        let key = Key {
            number,
            agent,
            folder: entry.folder().into(),
            prefix: prefix.into(),
            ..Key::default()
        };
        self.runs.entry(key).or_default().streams.push(Stream {
            se,
            file: entry.clone(),
            range: 0..entry.size as usize,
        });
    }

    /// Adds a run that is one file. Mesa names it after its submit or its frame.
    pub(super) fn add_run(&mut self, entry: &Entry, run: Run) {
        let number = after(&entry.name(), "submit").or_else(|| after(&entry.name(), "frame"));
        self.runs.insert(
            Key {
                number,
                folder: entry.shown.clone(),
                ..Key::default()
            },
            run,
        );
    }

    pub(super) fn add_object(&mut self, entry: &Entry, object: Arc<CodeObject>) {
        self.objects
            .entry(entry.folder().into())
            .or_default()
            .insert(entry.name(), object);
    }

    pub(super) fn add_loads(&mut self, entry: &Entry, loads: Vec<(Load, String)>) {
        self.loads
            .entry(entry.folder().into())
            .or_default()
            .extend(loads);
    }

    pub(super) fn add_listing(&mut self, entry: &Entry) {
        self.listings.push(entry.clone());
    }

    pub(super) fn add_samples(&mut self, entry: &Entry, listing: Listing) {
        self.samples.push(Sampling {
            entry: entry.clone(),
            listing,
        });
    }

    /// Makes a run of each process's PC samples. The JSON has addresses, so it goes before the CSV.
    fn add_sampled_runs(&mut self, unread: &mut BTreeMap<PathBuf, String>) {
        let mut samples = std::mem::take(&mut self.samples);
        samples.sort_by_key(|sampling| !sampling.entry.start().starts_with(b"{"));
        let has_traces = !self.runs.is_empty();
        let mut in_json = std::collections::BTreeSet::new();
        for (index, Sampling { entry, listing }) in samples.into_iter().enumerate() {
            let writer = Writer::of(&entry);
            if has_traces {
                let why = "its PC samples are left out beside a thread trace; name the file itself";
                unread.insert(entry.shown, why.into());
                continue;
            }
            if entry.start().starts_with(b"{") {
                in_json.insert(writer.clone());
            } else if in_json.contains(&writer) {
                continue;
            }
            let total: u64 = listing.rows.values().map(|row| row.cost.hits).sum();
            let prefix = writer.prefix.trim_end_matches('_').to_owned();
            let key = Key {
                number: None,
                agent: None,
                folder: writer.folder,
                prefix,
                rank: (u64::MAX - total, index),
            };
            self.runs.insert(
                key,
                Run {
                    pc_samples: Some(Arc::new(listing)),
                    ..Run::default()
                },
            );
        }
    }

    pub(super) fn add_spm(&mut self, entry: &Entry, (agent, number, spm): (u64, u32, Spm)) {
        self.spm.push((
            Key {
                number: Some(number),
                agent: Some(agent),
                folder: entry.folder().into(),
                ..Key::default()
            },
            spm,
        ));
    }

    /// The runs that agree with what a file's path says, in the nearest folder that has any; or else a new one.
    ///
    /// rocprofv3 puts `ui_output_*` in the output folder, and the streams in a folder of their host below it.
    fn owners(&mut self, key: Key) -> Vec<&mut Run> {
        let same = |ours: Option<u64>, theirs: Option<u64>| {
            ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
        };
        let distance = |run: &Key| {
            let agrees = same(key.agent, run.agent)
                && same(key.number.map(Into::into), run.number.map(Into::into));
            let is_above = key.folder.starts_with(&run.folder);
            let is_host = run
                .folder
                .parent()
                .is_some_and(|parent| key.folder.starts_with(parent));
            let depth = run.folder.components().count();
            match key.number {
                _ if !agrees => None,
                _ if key.folder == run.folder => Some(0),
                Some(_) if is_above => Some(2 * (key.folder.components().count() - depth)),
                _ if run.folder.parent() == Some(&key.folder) => Some(1),
                // A sibling folder is another capture, unless the file is in a folder that is named after the run.
                Some(_) if is_host && key.agent.is_none() => Some(usize::MAX),
                _ => None,
            }
        };
        let has_data = |run: &Run| !run.streams.is_empty();
        let reach = |(own, run): (&Key, &Run)| {
            distance(own).filter(|&distance| distance % 2 == 0 || has_data(run))
        };
        let nearest = self.runs.iter().filter_map(reach).min().unwrap_or_else(|| {
            self.runs.insert(key.clone(), Run::default());
            0
        });
        self.runs
            .iter_mut()
            .filter(|(own, run)| reach((own, run)) == Some(nearest))
            .map(|(_, run)| run)
            .collect()
    }

    fn give_code(&self, folder: &Path, prefix: &str, run: &mut Run) {
        let no_objects = BTreeMap::new();
        // Streams in the folder of their host may have their code above them.
        let near = || folder.ancestors().take(2);
        let objects = near()
            .find_map(|folder| self.objects.get(folder))
            .unwrap_or(&no_objects);
        let loads = near()
            .find_map(|folder| self.loads.get(folder))
            .map_or(&[][..], Vec::as_slice);
        // Each process numbers its own code objects.
        let own = |name: &&String| name.split('_').next() == Some(prefix);
        let (others, own): (Vec<_>, Vec<_>) = objects.iter().partition(|(name, _)| !own(name));
        let named = if own.is_empty() { others } else { own };
        run.objects = named
            .into_iter()
            .filter_map(|(name, object)| Some((after(name, "code_object_id_")?, object.clone())))
            .collect();
        for (load, file) in loads {
            let file = file
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_lowercase();
            run.objects.extend(
                objects
                    .get(&file)
                    .map(|object| (load.object, object.clone())),
            );
            let extent = run.objects.get(&load.object).and_then(|object| {
                object
                    .code()
                    .map(|(start, code)| start + code.len() as u64)
                    .max()
            });
            let next = loads
                .iter()
                .filter_map(|(other, _)| other.base.checked_sub(load.base))
                .filter(|&gap| gap > 0)
                .min();
            let size = Some(load.size)
                .filter(|&size| size > 0)
                .or(extent)
                .unwrap_or(DEFAULT_SIZE);
            run.loads.push(Load {
                size: size.min(next.unwrap_or(u64::MAX)),
                ..*load
            });
        }
    }

    /// The runs. The files of their `ui_output` folders are taken off the list of those that are `unread`.
    pub(super) fn finish(
        mut self,
        entries: &[Entry],
        parts: &Parts,
        unread: &mut BTreeMap<PathBuf, String>,
    ) -> Vec<Run> {
        let mut listings = std::mem::take(&mut self.listings);
        listings.sort_by_key(|entry| !entry.start().starts_with(b"{"));
        let mut folders = BTreeMap::<&Path, BTreeMap<String, Entry>>::new();
        for entry in &listings {
            folders.extend(
                entry
                    .start()
                    .starts_with(b"{")
                    .then(|| (entry.folder(), BTreeMap::new())),
            );
        }
        for entry in entries {
            let Some(files) = folders.get_mut(entry.folder()) else {
                continue;
            };
            let name = entry.name();
            if name.ends_with(".json") || name.starts_with("source_") {
                unread.remove(&entry.shown);
            }
            files.insert(name, entry.clone());
        }
        for entry in &listings {
            for run in self.owners(key_of(entry)) {
                run.listings.push(entry.clone());
                if let Some(files) = folders.get(entry.folder()).filter(|_| run.ui.is_empty()) {
                    run.ui = files.clone();
                }
            }
        }
        for (key, spm) in std::mem::take(&mut self.spm) {
            // A capture of the whole device has one set of counters, whatever the dispatch.
            let has_match = self.runs.keys().any(|run| run.number == key.number);
            let (key, spm) = (
                Key {
                    agent: None,
                    number: key.number.filter(|_| has_match || self.runs.len() != 1),
                    ..key
                },
                Arc::new(spm),
            );
            self.owners(key)
                .into_iter()
                .for_each(|run| _ = run.spm.get_or_insert(spm.clone()));
        }
        self.add_sampled_runs(unread);
        let mut unnumbered = self
            .runs
            .keys()
            .filter_map(|key| key.number)
            .max()
            .unwrap_or(0);
        let finish = |(key, mut run): (Key, Run)| {
            if run.vulkan.is_none() {
                self.give_code(&key.folder, &key.prefix, &mut run);
                run.chip = chip_of(&key, parts);
            }
            unnumbered = unnumbered.saturating_add(key.number.is_none().into());
            Run {
                number: key.number.unwrap_or(unnumbered),
                agent: key.agent,
                origin: key.folder.display().to_string(),
                ..run
            }
        };
        self.runs.clone().into_iter().map(finish).collect()
    }
}
