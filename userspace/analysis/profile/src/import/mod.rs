//! The importers. All files of an input go into one profile, and each is either used or named.

mod agents;
pub(crate) mod csv;
mod format;
mod json;
mod merge;
mod part;
mod perf;
mod rgp;
mod rocpd;
mod samples;
mod traces;
mod triton;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_code::{CodeObject, bundle};

use self::format::{Format, KNOWN, UNKNOWN, recognise};
use self::merge::Parts;
use self::traces::Gatherer;
use crate::input::{Entry, Input};
use crate::{Error, Profile, store};

const UI_FILES: [&str; 4] = [
    "filenames.json",
    "occupancy.json",
    "realtime.json",
    "snapshots.json",
];
/// A warning names at most so many files.
const MOST_NAMED: usize = 200;

/// Reads the files of one input.
struct Importer<'a> {
    root: &'a Path,
    entries: BTreeMap<(&'a Path, String), &'a Entry>,
    profile: Profile,
    parts: Parts,
    traces: Gatherer,
    /// The files that were not read, with the reason.
    unread: BTreeMap<PathBuf, String>,
}

impl Importer<'_> {
    fn beside(&self, entry: &Entry, name: &str) -> Option<Entry> {
        let folder = entry.folder();
        let entries: &BTreeMap<(&Path, String), &Entry> = &self.entries;
        entries
            .get(&(folder, name.to_owned()))
            .map(|&found| found.clone())
    }

    fn triton_metadata(&mut self, code: &Entry) -> Option<triton::Metadata> {
        let entry = self.beside(code, &triton::companion(&code.name())?)?;
        self.unread.remove(&entry.shown);
        triton::Metadata::read(&entry)
            .map_err(|why| self.unread.insert(entry.shown, why))
            .ok()
    }

    fn code(&mut self, entry: &Entry) -> Result<(), String> {
        let origin = entry.shown.display().to_string();
        let file = entry.map()?;
        let metadata = self.triton_metadata(entry);
        let mut found = 0;
        bundle::visit(&file, &mut |bytes| {
            found += 1;
            match CodeObject::parse(&origin, bytes) {
                Ok(mut object) => {
                    if let Some(metadata) = &metadata {
                        metadata.apply(&mut object);
                    }
                    self.traces.add_object(entry, self.profile.add_code(object));
                }
                Err(why) => self.profile.problem(format!("{origin}: {why}")),
            }
        })?;
        if found == 0 {
            Err(bundle::why_empty(&file).into())
        } else {
            Ok(())
        }
    }

    fn json(&mut self, entry: &Entry) -> Result<(), String> {
        for listing in json::import(&mut self.parts, entry)? {
            self.traces.add_samples(entry, listing);
        }
        for spm in crate::trace::spm::from_json(entry)? {
            self.traces.add_spm(entry, spm);
        }
        Ok(())
    }

    fn file(&mut self, entry: &Entry, format: Format) -> Result<(), String> {
        match format {
            Format::Recording => {}
            Format::Rgp => self
                .traces
                .add_run(entry, rgp::import(&mut self.profile, entry)?),
            Format::Stream => self.traces.add_stream(entry),
            Format::Listing | Format::Csv(csv::Table::Instructions) => {
                self.traces.add_listing(entry)
            }
            Format::Csv(csv::Table::Loads) => {
                let loads = csv::loads(entry, &mut |why| self.profile.problem(why))?;
                self.traces.add_loads(entry, loads);
            }
            Format::Csv(csv::Table::Samples) => {
                let listing = csv::samples(entry, &mut |why| self.profile.problem(why))?;
                self.traces.add_samples(entry, listing);
            }
            Format::Csv(table) => {
                let has_merged = self.beside(entry, csv::MERGED).is_some();
                csv::import(&mut self.parts, &mut self.profile, entry, table, has_merged)?;
            }
            Format::Rocpd => rocpd::import(&mut self.parts, entry)?,
            Format::Json => self.json(entry)?,
            Format::Perf => perf::import(&mut self.profile, entry)?,
            Format::Code => self.code(entry)?,
        }
        Ok(())
    }
}

/// The warnings that name the files that were not read, one for each reason.
fn name_unread(unread: &BTreeMap<PathBuf, String>, root: &Path) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    for (path, why) in unread {
        by_reason.entry(why).or_default().push(path);
    }
    let warning = |(why, paths): (&str, Vec<&Path>)| {
        if let [only] = paths[..] {
            return format!("{} is not read: {why}", only.display());
        }
        let name = |path: &&Path| {
            path.strip_prefix(root)
                .unwrap_or(path)
                .display()
                .to_string()
        };
        let names: Vec<String> = paths.iter().take(MOST_NAMED).map(name).collect();
        let more = if paths.len() > MOST_NAMED {
            " and more"
        } else {
            ""
        };
        format!(
            "{}: {} files are not read ({}{more}); of each, {why}",
            root.display(),
            paths.len(),
            names.join(", ")
        )
    };
    by_reason.into_iter().map(warning).collect()
}

/// Adds the files beside a single one that describe its GPUs, its kernels or a stream's code.
fn add_companions(input: &mut Input, path: &Path, format: Format) {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let own = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    for sibling in folder.read_dir().into_iter().flatten().flatten() {
        let name = sibling.file_name().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz");
        let describes = match format {
            Format::Stream => traces::accompanies(&own, name),
            Format::Listing => {
                (name.ends_with(".json") && name.starts_with("se"))
                    || name.starts_with("source_")
                    || UI_FILES.contains(&name)
            }
            Format::Code => triton::companion(&own).is_some_and(|companion| companion == name),
            Format::Csv(_) => {
                name == "sysinfo.csv"
                    || (name.ends_with("agent_info.csv")
                        && part::prefix(name) == part::prefix(&own))
            }
            _ => false,
        };
        if describes && Some(&*sibling.file_name()) != path.file_name() {
            // It is only a help, so its absence is no problem.
            let _ = input.add(&path.with_file_name(sibling.file_name()), 1);
        }
    }
}

/// Opens the one recording of an input, and names whatever else the input has.
fn open_recording(input: &Input, recording: &Entry, root: &Path) -> Result<Profile, Error> {
    let mut profile =
        store::load(&recording.path).map_err(|error| Error::new(&recording.shown, error.why))?;
    let why = format!(
        "a recording is read alone, and {} is one; name the file itself",
        recording.shown.display()
    );
    let others = input
        .entries
        .iter()
        .filter(|entry| entry.shown != recording.shown);
    let unread = others
        .map(|entry| (entry.shown.clone(), why.clone()))
        .collect();
    for warning in name_unread(&unread, root) {
        profile.problem(warning);
    }
    Ok(profile)
}

/// Reads a file, a folder or an archive. What is damaged is left out, and named in the profile's problems.
pub fn open(path: &Path) -> Result<Profile, Error> {
    let mut input = Input::new();
    input
        .add(path, 0)
        .map_err(|error| Error::new(path, error))?;
    let is_single = input.entries.len() == 1;
    if let Some(Ok(format)) = input
        .entries
        .first()
        .filter(|_| is_single && path.is_file())
        .map(recognise)
    {
        add_companions(&mut input, path, format);
    }
    let scratch = input.scratch.take().map(Arc::new);
    let mut importer = Importer {
        root: path,
        entries: input
            .entries
            .iter()
            .map(|entry| ((entry.folder(), entry.name()), entry))
            .collect(),
        profile: Profile::default(),
        parts: Parts::default(),
        traces: Gatherer::default(),
        unread: BTreeMap::new(),
    };
    let mut files = Vec::new();
    for entry in &input.entries {
        match recognise(entry) {
            Ok(format) => files.push((format, entry)),
            Err(why) => drop(importer.unread.insert(entry.shown.clone(), why)),
        }
    }
    files.sort_by_key(|(format, _)| *format);
    match files[..] {
        [(Format::Recording, _), (Format::Recording, _), ..] => {
            return Err(Error::new(path, "it has several recordings; name one"));
        }
        [(Format::Recording, recording), ..] => return open_recording(&input, recording, path),
        _ => {}
    }
    let mut first_failure = None;
    for &(format, entry) in &files {
        if let Err(why) = importer.file(entry, format) {
            importer
                .profile
                .problem(format!("{}: {why}", entry.shown.display()));
            first_failure.get_or_insert(why);
        }
    }

    let Importer {
        root,
        mut profile,
        parts,
        traces,
        mut unread,
        ..
    } = importer;
    let only_calls: Vec<String> = parts
        .with_only_calls()
        .map(|part| {
            format!(
                "{}: its {} calls of HIP, HSA or RCCL are not analysed, as they only tell when kernels were \
                 launched; add the kernel trace of the same run",
                part.shown.display(),
                part.calls.len()
            )
        })
        .collect();
    profile.runs = traces.finish(&input.entries, &parts, &mut unread);
    parts.merge_into(&mut profile, root);
    for run in &mut profile.runs {
        run.scratch = scratch.clone();
    }
    for problem in &input.problems {
        profile.problem(problem);
    }

    let is_empty = profile.dispatches.is_empty()
        && profile.code.is_empty()
        && profile.runs.is_empty()
        && profile.span_ns().is_none();
    if is_empty {
        let reasons: BTreeSet<&String> = unread.values().collect();
        let refusal = reasons.first().map(|&why| {
            if why == UNKNOWN {
                format!("{why}; {KNOWN}")
            } else {
                why.clone()
            }
        });
        if let Some(why) = first_failure.or(refusal).filter(|_| is_single) {
            return Err(Error::new(path, why));
        }
        if files.is_empty() {
            let mut lines = vec![format!("it has no file that can be read; {KNOWN}")];
            lines.extend(name_unread(&unread, root));
            return Err(Error::new(path, lines.join("\n")));
        }
        if let Some(problem) = profile.problems.first() {
            return Err(Error::new(
                path,
                format!("nothing could be read: {problem}"),
            ));
        }
    }
    if profile.dispatches.is_empty() {
        for warning in only_calls {
            profile.problem(warning);
        }
    }
    // These come first, so that the limit on problems cannot hide them.
    profile.problems.splice(..0, name_unread(&unread, root));
    Ok(profile)
}
