//! Sorts the files of thread traces into runs, by their folders and the numbers in their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_sqtt::{Header, Load};

use crate::input::Entry;
use crate::trace::{Run, Spm, Stream};

/// The size of a load that gives none and has no file.
const DEFAULT_SIZE: u64 = 1 << 30;

/// Which run a file belongs to, as far as its path says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    number: Option<u32>,
    agent: Option<u64>,
    folder: PathBuf,
    /// What the names of its streams start with: the process, or for rocprofv2 the kernel.
    prefix: String,
}

/// The number that follows a word in a name.
fn after<T: std::str::FromStr>(name: &str, word: &str) -> Option<T> {
    name.rsplit_once(word)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The run of a file that is named after it, or is in a folder that is.
fn key_of(entry: &Entry) -> Key {
    let folder = entry.folder();
    let outer = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (name, folder) = match entry.name() {
        name if name.contains("dispatch_") => (name, folder),
        _ if outer.contains("dispatch_") => (outer, folder.parent().unwrap_or(folder)),
        _ => (outer, folder),
    };
    let number = after(&name, "dispatch_").or_else(|| after(&name, "run_"));
    Key { number, agent: after(&name, "agent_"), folder: folder.into(), prefix: String::new() }
}

/// Whether a file or folder is one that a stream beside it may need.
pub(super) fn accompanies(stream: &str, name: &str) -> bool {
    let number = stream.split_once("_shader_engine_").and_then(|(_, rest)| after::<u32>(rest, "_"));
    name.contains("code_object")
        || name == "code.json"
        || (name.contains("ui_output") && number.is_some() && after(name, "dispatch_") == number)
}

#[derive(Default)]
pub(super) struct Gatherer {
    runs: BTreeMap<Key, Run>,
    /// The code objects of each folder, by the names of their files.
    objects: BTreeMap<PathBuf, BTreeMap<String, Arc<CodeObject>>>,
    loads: BTreeMap<PathBuf, Vec<(Load, String)>>,
    listings: Vec<Entry>,
    spm: Vec<(Key, Spm)>,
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
        let se =
            se.or(Header::parse(&entry.head).ok().and_then(|header| header.se).map(u32::from)).unwrap_or(0);
        let key = Key { number, agent, folder: entry.folder().into(), prefix: prefix.into() };
        self.runs.entry(key).or_default().streams.push(Stream {
            se,
            file: entry.clone(),
            range: 0..entry.size as usize,
        });
    }

    /// Adds a run that is one file. Mesa names it after its submit or its frame.
    pub(super) fn add_run(&mut self, entry: &Entry, run: Run) {
        let number = after(&entry.name(), "submit").or_else(|| after(&entry.name(), "frame"));
        self.runs
            .insert(Key { number, agent: None, folder: entry.shown.clone(), prefix: String::new() }, run);
    }

    pub(super) fn add_object(&mut self, entry: &Entry, object: Arc<CodeObject>) {
        self.objects.entry(entry.folder().into()).or_default().insert(entry.name(), object);
    }

    pub(super) fn add_loads(&mut self, entry: &Entry, loads: Vec<(Load, String)>) {
        self.loads.entry(entry.folder().into()).or_default().extend(loads);
    }

    pub(super) fn add_listing(&mut self, entry: &Entry) {
        self.listings.push(entry.clone());
    }

    pub(super) fn add_spm(&mut self, entry: &Entry, (agent, number, spm): (u64, u32, Spm)) {
        self.spm.push((
            Key {
                number: Some(number),
                agent: Some(agent),
                folder: entry.folder().into(),
                prefix: String::new(),
            },
            spm,
        ));
    }

    /// The runs in the nearest folder at or above a file's that agree with what its path says; or else a new one.
    fn owners(&mut self, key: Key) -> Vec<&mut Run> {
        let agrees = |run: &Key| {
            let same = |ours: Option<u64>, theirs: Option<u64>| {
                ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
            };
            let is_near =
                key.folder == run.folder || (key.number.is_some() && key.folder.starts_with(&run.folder));
            is_near
                && same(key.agent, run.agent)
                && same(key.number.map(Into::into), run.number.map(Into::into))
        };
        let folder =
            self.runs.keys().filter(|run| agrees(run)).map(|run| run.folder.clone()).max().unwrap_or_else(
                || {
                    self.runs.insert(key.clone(), Run::default());
                    key.folder.clone()
                },
            );
        self.runs
            .iter_mut()
            .filter(|(run, _)| run.folder == folder && agrees(run))
            .map(|(_, run)| run)
            .collect()
    }

    fn give_code(&self, folder: &Path, prefix: &str, run: &mut Run) {
        let no_objects = BTreeMap::new();
        let objects = self.objects.get(folder).unwrap_or(&no_objects);
        // Each process numbers its own code objects.
        let own = |name: &&String| name.split('_').next() == Some(prefix);
        let (others, own): (Vec<_>, Vec<_>) = objects.iter().partition(|(name, _)| !own(name));
        let named = if own.is_empty() { others } else { own };
        run.objects = named
            .into_iter()
            .filter_map(|(name, object)| Some((after(name, "code_object_id_")?, object.clone())))
            .collect();
        for (load, file) in self.loads.get(folder).into_iter().flatten() {
            let file = file.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
            run.objects.extend(objects.get(&file).map(|object| (load.object, object.clone())));
            let extent = run
                .objects
                .get(&load.object)
                .and_then(|object| object.code().map(|(start, code)| start + code.len() as u64).max());
            let next = self.loads[folder]
                .iter()
                .filter_map(|(other, _)| other.base.checked_sub(load.base))
                .filter(|&gap| gap > 0)
                .min();
            let size = Some(load.size).filter(|&size| size > 0).or(extent).unwrap_or(DEFAULT_SIZE);
            run.loads.push(Load { size: size.min(next.unwrap_or(u64::MAX)), ..*load });
        }
    }

    pub(super) fn finish(mut self, entries: &[Entry]) -> Vec<Run> {
        let mut listings = std::mem::take(&mut self.listings);
        listings.sort_by_key(|entry| !entry.start().starts_with(b"{"));
        let mut folders = BTreeMap::<&Path, BTreeMap<String, Entry>>::new();
        for entry in &listings {
            folders.extend(entry.start().starts_with(b"{").then(|| (entry.folder(), BTreeMap::new())));
        }
        for entry in entries {
            folders.get_mut(entry.folder()).map(|files| files.insert(entry.name(), entry.clone()));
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
                Key { agent: None, number: key.number.filter(|_| has_match || self.runs.len() != 1), ..key },
                Arc::new(spm),
            );
            self.owners(key).into_iter().for_each(|run| _ = run.spm.get_or_insert(spm.clone()));
        }
        let mut unnumbered = self.runs.keys().filter_map(|key| key.number).max().unwrap_or(0);
        let finish = |(key, mut run): (Key, Run)| {
            if run.vulkan.is_none() {
                self.give_code(&key.folder, &key.prefix, &mut run);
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
