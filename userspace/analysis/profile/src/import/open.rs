//! Imports an input from start to end, and decides whether the outcome is a profile or an error.

use std::path::Path;
use std::sync::Arc;

use super::context::Import;
use super::merge;
use super::recognise::recognise;
use super::refusals::Refusal;
use super::unread::UnreadFiles;
use crate::error::{Error, ReadError};
use crate::input::{Input, InputFile};
use crate::profile::Profile;
use crate::selection::TimeRange;
use crate::sql::SideFile;
use crate::store;

const KNOWN_FORMATS: &str = "gpmu reads its own recordings, the output of PyTorch's profiler, \
    rocprofv3, rocprof, RPD, rocprofiler-compute and 'perf stat -x', thread traces and \
    code objects";

/// Reads a file, a folder or an archive. What is damaged is left out, and is named in the profile's
/// problems. The result is an error only if nothing could be read.
pub fn open(path: &Path) -> Result<Profile, Error> {
    let mut profile = open_lazily(path, TimeRange::default())?;
    if profile.stored.is_some() {
        profile.load_samples();
    }
    Ok(profile)
}

/// Does what [`open`] does, but keeps only a range of time, and leaves the samples of a recording
/// in its file. The module [`sampled`](crate::sampled) reads them from there.
///
/// An input that has only thread traces is returned whole, since their times are not known yet.
pub fn open_lazily(path: &Path, range: TimeRange) -> Result<Profile, Error> {
    let label = format!("Reading {}", path.display());
    let _step = gpmu_progress::begin(&label, 0);
    let mut input = Input::open(path).map_err(|why| Error::new(path, why))?;
    let is_single_file = input.files.len() == 1;
    if is_single_file && path.is_file() {
        add_companions(&mut input, path);
    }

    let is_recording = |file: &&InputFile| store::is_recording(&file.head);
    let recordings: Vec<&InputFile> = input.files.iter().filter(is_recording).collect();
    match recordings[..] {
        [] => {}
        [recording] => return open_recording(recording, &input.files, path, range),
        _ => return Err(Error::new(path, "it has several recordings; name one")),
    }

    let imported = import_files(input, path, label);
    if let Some(why) = imported.failure(path, is_single_file) {
        return Err(Error::new(path, why));
    }
    let mut profile = imported.into_profile(path);
    if !profile.dispatches.is_empty() || profile.runs.is_empty() {
        profile.keep_time(range);
    }
    Ok(profile)
}

/// Returns whether a plain file holds a capture, or might: it has a format that is read, or is not
/// text. A command does not write over such a file unless it is told to.
pub fn is_capture(path: &Path) -> bool {
    let Ok(file) = InputFile::peek(path) else {
        return false;
    };
    file.is_binary() || recognise(&file).is_ok()
}

/// Adds the files beside a single one that describe its GPUs, its kernels or its code.
fn add_companions(input: &mut Input, path: &Path) {
    let recognised = input.files.first().and_then(|file| recognise(file).ok());
    let Some(is_companion) = recognised.and_then(|found| found.format.is_companion) else {
        return;
    };
    let folder = match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    let Ok(siblings) = folder.read_dir() else {
        return;
    };
    let named = path.file_name().unwrap_or_default();
    let named_in_lowercase = named.to_string_lossy().to_lowercase();
    for sibling in siblings.flatten().map(|entry| entry.file_name()) {
        let name = sibling.to_string_lossy().to_lowercase();
        if sibling != named && is_companion(&named_in_lowercase, name.trim_end_matches(".gz")) {
            input.add_companion(&path.with_file_name(sibling));
        }
    }
}

/// Opens the one recording of an input, and names whatever other files the input has.
fn open_recording(
    recording: &InputFile,
    files: &[InputFile],
    root: &Path,
    range: TimeRange,
) -> Result<Profile, Error> {
    let name = &recording.display_path;
    let mut profile = store::load(recording, range)?;
    profile.files.push(name.clone());
    for side_file in SideFile::ALL {
        profile.files.push(side_file.of(name));
    }
    let why = format!(
        "a recording is read alone, and {} is one; name the file itself",
        name.display()
    );
    let mut unread = UnreadFiles::default();
    for other in files {
        if !profile.files.contains(&other.display_path) {
            unread.add(other, &why);
        }
    }
    profile.add_problems(unread.warnings(root));
    Ok(profile)
}

/// What came of importing all files of an input.
struct Imported {
    profile: Profile,
    unread: UnreadFiles,
    /// Whether any file had a format that is read.
    has_recognised_files: bool,
    /// The first error that an importer returned.
    first_error: Option<ReadError>,
}

fn import_files(input: Input, root: &Path, label: String) -> Imported {
    let mut unread = UnreadFiles::default();
    let mut queue = Vec::new();
    for file in &input.files {
        match recognise(file) {
            Ok(recognised) => queue.push((recognised, file)),
            Err(refusal) => unread.add(file, refusal),
        }
    }
    queue.sort_by_key(|(recognised, _)| recognised.order);

    let mut import = Import::new(&input.files, unread);
    let mut first_error = None;
    let reading = gpmu_progress::begin(label, queue.iter().map(|(_, file)| file.size).sum());
    let mut bytes_read = 0;
    for (recognised, file) in &queue {
        if let Err(error) = (recognised.format.import)(&mut import, file) {
            import.profile.problem(file.warning(&error));
            first_error.get_or_insert(error);
        }
        // Only the importers of large files report their own progress.
        bytes_read += file.size;
        reading.set_done(bytes_read);
    }
    drop(reading);

    let has_recognised_files = queue.iter().any(|(_, file)| !import.unread.contains(file));
    let mut profile = import.profile;
    let mut unread = import.unread;
    profile.runs = import.runs.finish(&input.files, &import.parts, &mut unread);
    let used_files = input.files.iter().filter(|file| !unread.contains(file));
    profile.files = used_files.map(|file| file.display_path.clone()).collect();
    let scratch = input.scratch.map(Arc::new);
    for run in &mut profile.runs {
        run.scratch = scratch.clone();
    }
    merge::merge_into(&mut profile, import.parts, root);
    profile.add_problems(input.problems);
    Imported {
        profile,
        unread,
        has_recognised_files,
        first_error,
    }
}

impl Imported {
    /// Returns the reason why the input gave nothing. A profile that is empty because its files
    /// are, such as a kernel trace of a program with no kernels, is no failure.
    fn failure(&self, root: &Path, is_single_file: bool) -> Option<String> {
        let profile = &self.profile;
        let has_content = !profile.dispatches.is_empty()
            || !profile.kernel_totals.is_empty()
            || !profile.calls.is_empty()
            || !profile.code.is_empty()
            || !profile.runs.is_empty()
            || profile.span().is_some();
        if has_content {
            return None;
        }
        if is_single_file {
            if let Some(why) = self.failure_of_single_file() {
                return Some(why);
            }
        }
        if !self.has_recognised_files {
            let mut lines = vec![format!("it has no file that can be read; {KNOWN_FORMATS}")];
            lines.extend(self.unread.warnings(root));
            return Some(lines.join("\n"));
        }
        let problem = profile.problems.first()?;
        Some(format!("nothing could be read: {problem}"))
    }

    fn failure_of_single_file(&self) -> Option<String> {
        if let Some(error) = &self.first_error {
            return Some(error.to_string());
        }
        let why = self.unread.first_reason()?;
        if why == Refusal::UnknownFormat.to_string() {
            return Some(format!("{why}; {KNOWN_FORMATS}"));
        }
        Some(why.into())
    }

    fn into_profile(self, root: &Path) -> Profile {
        let mut profile = self.profile;
        if profile.dispatches.is_empty() && !profile.calls.is_empty() {
            profile.problem(format!(
                "{}: it has calls of the host, but no dispatch; trace the kernels too, with \
                 'rocprofv3 --kernel-trace' or PyTorch's ProfilerActivity.CUDA",
                root.display()
            ));
        }
        // These come first, so that the limit on problems cannot hide them.
        profile.problems.splice(..0, self.unread.warnings(root));
        profile
    }
}
