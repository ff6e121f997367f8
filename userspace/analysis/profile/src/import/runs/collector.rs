//! Collects the pieces of thread traces while the files are imported, and then makes runs of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::code::CodeFiles;
use super::key::{Distance, RunKey, SamplingOrder};
use crate::import::agents::Agent;
use crate::import::part::Parts;
use crate::import::producer::Producer;
use crate::import::unread::UnreadFiles;
use crate::input::InputFile;
use crate::trace::{Listing, Run, Spm, Stream};

/// The streaming counters of one dispatch.
pub(in crate::import) struct SpmCapture {
    pub(in crate::import) dispatch: u32,
    pub(in crate::import) spm: Spm,
}

/// The PC samples of one process.
struct PcSamples {
    file: InputFile,
    listing: Listing,
}

/// The files of one `ui_output` folder, by name.
type UiFiles = BTreeMap<String, InputFile>;

#[derive(Default)]
pub(in crate::import) struct RunCollector {
    pub(in crate::import) code: CodeFiles,
    runs: BTreeMap<RunKey, Run>,
    // These are given to their runs at the end, when all streams are known.
    listings: Vec<InputFile>,
    spm: Vec<(RunKey, Spm)>,
    pc_samples: Vec<PcSamples>,
}

impl RunCollector {
    pub(in crate::import) fn add_stream(&mut self, key: RunKey, stream: Stream) {
        self.runs.entry(key).or_default().streams.push(stream);
    }

    /// Adds a run that came in one file, with its code.
    pub(in crate::import) fn add_whole_run(&mut self, key: RunKey, run: Run) {
        self.runs.insert(key, run);
    }

    pub(in crate::import) fn add_listing(&mut self, file: &InputFile) {
        self.listings.push(file.clone());
    }

    pub(in crate::import) fn add_spm(&mut self, file: &InputFile, capture: SpmCapture) {
        let key = RunKey {
            number: Some(capture.dispatch),
            folder: file.folder().into(),
            ..RunKey::default()
        };
        self.spm.push((key, capture.spm));
    }

    pub(in crate::import) fn add_pc_samples(&mut self, file: &InputFile, listing: Listing) {
        let file = file.clone();
        self.pc_samples.push(PcSamples { file, listing });
    }

    /// Returns the runs. `files` are all those of the input, and `parts` tell the chips.
    pub(in crate::import) fn finish(
        mut self,
        files: &[InputFile],
        parts: &Parts,
        unread: &mut UnreadFiles,
    ) -> Vec<Run> {
        self.assign_listings(files, unread);
        self.assign_spm();
        self.add_sampled_runs(unread);

        // Runs whose files give no number are numbered after all the others.
        let numbers = self.runs.keys().filter_map(|key| key.number);
        let mut last_number = numbers.max().unwrap_or(0);
        let mut runs = Vec::new();
        for (key, mut run) in self.runs {
            // An `.rgp` file has brought its own code and chip.
            if run.vulkan.is_none() {
                self.code.give_to(&key, &mut run);
                run.chip = chip_of(&key, parts);
            }
            if key.number.is_none() {
                last_number = last_number.saturating_add(1);
            }
            run.number = key.number.unwrap_or(last_number);
            run.agent = key.agent;
            run.origin = key.folder.display().to_string();
            runs.push(run);
        }
        runs
    }

    /// Gives each listing to its runs, and with a `code.json` the rest of its `ui_output` folder.
    fn assign_listings(&mut self, files: &[InputFile], unread: &mut UnreadFiles) {
        let mut listings = std::mem::take(&mut self.listings);
        // A run reads the first of its listings, and JSON tells more than CSV.
        listings.sort_by_key(|listing| !listing.is_json());
        let ui_folders = collect_ui_folders(&listings, files, unread);
        for listing in &listings {
            let ui_files = ui_folders.get(listing.folder());
            for run in self.nearest_runs(RunKey::of_listing(listing)) {
                run.listings.push(listing.clone());
                match ui_files {
                    Some(files) if run.ui_files.is_empty() => run.ui_files = files.clone(),
                    _ => {}
                }
            }
        }
    }

    fn assign_spm(&mut self) {
        for (mut key, spm) in std::mem::take(&mut self.spm) {
            // A capture of the whole device has one set of counters, whatever dispatch they name.
            let has_own_run = self.runs.keys().any(|run| run.number == key.number);
            if !has_own_run && self.runs.len() == 1 {
                key.number = None;
            }
            let spm = Arc::new(spm);
            for run in self.nearest_runs(key) {
                run.spm.get_or_insert_with(|| spm.clone());
            }
        }
    }

    /// Makes a run of the PC samples of each process, unless the input has a thread trace.
    fn add_sampled_runs(&mut self, unread: &mut UnreadFiles) {
        let mut all_samples = std::mem::take(&mut self.pc_samples);
        if !self.runs.is_empty() {
            let why = "its PC samples are left out beside a thread trace; name the file itself";
            for samples in &all_samples {
                unread.add(&samples.file, why);
            }
            return;
        }

        // Only the JSON has addresses, so the CSV of the same process is not used beside it.
        all_samples.sort_by_key(|samples| !samples.file.is_json());
        let mut has_json = BTreeSet::new();
        for (index, PcSamples { file, listing }) in all_samples.into_iter().enumerate() {
            let producer = Producer::of(&file);
            if file.is_json() {
                has_json.insert(producer.clone());
            } else if has_json.contains(&producer) {
                continue;
            }
            let instructions = listing.instructions.values();
            let samples = Reverse(instructions.map(|row| row.cost.hits).sum());
            let key = RunKey {
                sampling: Some(SamplingOrder { samples, index }),
                prefix: producer.prefix.trim_end_matches('_').into(),
                folder: producer.folder,
                ..RunKey::default()
            };
            self.runs.entry(key).or_default().pc_samples = Some(Arc::new(listing));
        }
    }

    /// Returns the nearest of the runs that a file with this key can belong to. If there is none,
    /// the file gets a new run.
    fn nearest_runs(&mut self, file: RunKey) -> Vec<&mut Run> {
        let runs = self.runs.iter();
        let distances = runs.filter_map(|(key, run)| distance(&file, key, run));
        let Some(nearest) = distances.min() else {
            return vec![self.runs.entry(file).or_default()];
        };
        self.runs
            .iter_mut()
            .filter(|(key, run)| distance(&file, key, run) == Some(nearest))
            .map(|(_, run)| run)
            .collect()
    }
}

fn distance(file: &RunKey, key: &RunKey, run: &Run) -> Option<Distance> {
    let distance = file.distance_to(key)?;
    if distance.needs_streams() && run.streams.is_empty() {
        return None;
    }
    Some(distance)
}

/// Returns the files of each folder that has a `code.json`. Its JSON files and its copies of source
/// files are read with the run, so they no longer count as unread.
fn collect_ui_folders<'a>(
    listings: &'a [InputFile],
    files: &[InputFile],
    unread: &mut UnreadFiles,
) -> BTreeMap<&'a Path, UiFiles> {
    let mut folders = BTreeMap::new();
    for listing in listings.iter().filter(|listing| listing.is_json()) {
        folders.insert(listing.folder(), UiFiles::new());
    }
    for file in files {
        let Some(ui_files) = folders.get_mut(file.folder()) else {
            continue;
        };
        let name = file.name();
        if name.ends_with(".json") || name.starts_with("source_") {
            unread.mark_as_used(file);
        }
        ui_files.insert(name, file.clone());
    }
    folders
}

/// Returns the chip of a run: that of the agent in the names of its files, or else the only chip
/// that is listed near them.
fn chip_of(key: &RunKey, parts: &Parts) -> Option<String> {
    let agents = agents_near(&key.folder, parts);
    let chip = |agent: &Agent| agent.device.gpu.target.clone();
    let named = key.agent.and_then(|number| {
        let mut agents = agents.iter();
        agents.find(|agent| has_number(agent, number))
    });
    let chips: BTreeSet<String> = match named {
        Some(agent) => BTreeSet::from([chip(agent)]),
        None => agents.into_iter().map(chip).collect(),
    };
    if chips.len() > 1 {
        return None;
    }
    chips.into_iter().find(|chip| !chip.is_empty())
}

/// The number in the name of a file is the agent's handle or KFD's id.
fn has_number(agent: &Agent, number: u64) -> bool {
    let kfd_id = agent.device.gpu.value("gpu_id").map(|id| id as u64);
    agent.handle == Some(number) || kfd_id == Some(number)
}

/// Returns the agents that are listed in a folder, above it or below it.
fn agents_near<'a>(folder: &Path, parts: &'a Parts) -> Vec<&'a Agent> {
    let is_near = |other: &Path| folder.starts_with(other) || other.starts_with(folder);
    let mut agents = Vec::new();
    for (producer, list) in &parts.agent_lists {
        if is_near(&producer.folder) {
            agents.extend(list);
        }
    }
    for part in &parts.parts {
        if is_near(&part.producer.folder) {
            agents.extend(&part.agents);
        }
    }
    agents
}
