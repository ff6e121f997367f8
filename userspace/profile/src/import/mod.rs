//! The importers. Files are recognised by their content, and all of a folder goes into one profile.

mod agents;
pub(crate) mod csv;
mod json;
mod perf;
mod rgp;
mod rocpd;
mod run;
mod traces;

use std::path::Path;

use gpmu_code::{CodeObject, bundle};

use self::run::Run;
use self::traces::Gatherer;
use crate::input::{Entry, Input};
use crate::{Error, Profile, store};

const KNOWN: &str = "gpmu reads its own recordings, the output of rocprofv3, rocprof, rocprofiler-compute and 'perf stat -x', thread traces and code objects";

const UI_FILES: [&str; 4] = ["filenames.json", "occupancy.json", "realtime.json", "snapshots.json"];

/// What a file is. Files are imported in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Recording,
    Csv(csv::Table),
    Rocpd,
    Json,
    Perf,
    Code,
    Rgp,
    Stream,
    Listing,
}

/// The format, or why it cannot be read.
fn recognise(entry: &Entry) -> Result<Format, String> {
    let (head, start) = (&entry.head[..], entry.start());
    let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
    if let Some(readable) = rgp::recognise(head) {
        return readable.map(|()| Format::Rgp);
    }
    match head {
        _ if store::is_one(head) => Ok(Format::Recording),
        _ if head.starts_with(b"SQLite format 3\0") => Ok(Format::Rocpd),
        _ if head.starts_with(b"\x7fELF") || bundle::is_one(head) => Ok(Format::Code),
        _ if start.starts_with(b"{") && has("\"rocprofiler-sdk-tool\"") => Ok(Format::Json),
        _ if entry.name().ends_with(".att") => Ok(Format::Stream),
        _ if start.starts_with(b"{")
            && (entry.name() == "code.json" || start[1..].trim_ascii_start().starts_with(b"\"code\"")) =>
        {
            Ok(Format::Listing)
        }
        _ if gpmu_sqtt::Header::parse(head).is_ok() && head.contains(&0) => Ok(Format::Stream),
        _ if start.is_empty() => Err("it is empty".into()),
        _ if entry.name().ends_with(".pftrace") => {
            Err("Perfetto traces are not read; run rocprofv3 with --output-format csv or rocpd".into())
        }
        _ if head.starts_with(b"PERFILE2") => {
            Err("perf.data is not read; use 'perf stat -x, -I 100 -o FILE', or 'gpmu record'".into())
        }
        _ => csv::recognise(entry).map(Format::Csv).or_else(|why| {
            if perf::is_one(head) {
                Ok(Format::Perf)
            } else {
                Err(why.unwrap_or(format!("its format is unknown; {KNOWN}")))
            }
        }),
    }
}

fn code(profile: &mut Profile, traces: &mut Gatherer, entry: &Entry) -> Result<(), String> {
    let (origin, mut found) = (entry.shown.display().to_string(), 0);
    bundle::visit(&entry.map()?, &mut |bytes| {
        found += 1;
        match CodeObject::parse(&origin, bytes) {
            Ok(object) => traces.add_object(entry, profile.add_code(object)),
            Err(why) => profile.problem(format!("{origin}: {why}")),
        }
    })?;
    if found == 0 {
        Err("it holds no AMD GPU code; the kernels may be in one of its libraries".into())
    } else {
        Ok(())
    }
}

/// The files beside a single one that describe its GPUs, or a stream's code.
fn companions(input: &mut Input, path: &Path, format: Format) {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let own = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    for sibling in folder.read_dir().into_iter().flatten().flatten() {
        let name = sibling.file_name().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz");
        let describes = match format {
            Format::Stream => traces::accompanies(&own, name),
            Format::Listing => {
                name.ends_with(".json") && name.starts_with("se")
                    || name.starts_with("source_")
                    || UI_FILES.contains(&name)
            }
            _ => {
                name == "sysinfo.csv"
                    || (name.ends_with("agent_info.csv") && run::prefix(name) == run::prefix(&own))
            }
        };
        if describes && Some(&*sibling.file_name()) != path.file_name() {
            // It is only a help, so its absence is no problem.
            let _ = input.add(&path.with_file_name(sibling.file_name()), 1);
        }
    }
}

/// Reads a file, a folder or an archive. What is damaged is left out, and named in the profile's problems.
pub fn open(path: &Path) -> Result<Profile, Error> {
    let mut input = Input::new();
    input.add(path, 0).map_err(|error| Error::new(path, error))?;
    let is_single = input.entries.len() == 1;
    if let Some(Ok(format @ (Format::Csv(_) | Format::Stream | Format::Listing))) =
        input.entries.first().filter(|_| is_single && path.is_file()).map(recognise)
    {
        companions(&mut input, path, format);
    }
    let recognised = input.entries.iter().map(|entry| recognise(entry).map(|format| (format, entry)));
    let (mut files, mut refusals) = (Vec::new(), Vec::new());
    recognised.for_each(|file| file.map_or_else(|why| refusals.push(why), |file| files.push(file)));
    files.sort_by_key(|(format, entry)| (*format, !entry.name().starts_with("pmc_perf.csv")));
    let (mut run, mut traces) = (Run::new(&input.entries), Gatherer::default());
    for &(format, entry) in &files {
        let imported = match format {
            Format::Recording if files.len() > 1 && files[1].0 == Format::Recording => {
                return Err(Error::new(path, "it has several recordings; name one"));
            }
            Format::Recording => {
                return store::load(&entry.path).map_err(|error| Error::new(&entry.shown, error.why));
            }
            Format::Rgp => rgp::import(&mut run.profile, entry).map(|found| traces.add_run(entry, found)),
            Format::Stream => {
                traces.add_stream(entry);
                Ok(())
            }
            Format::Listing | Format::Csv(csv::Table::Instructions) => {
                traces.add_listing(entry);
                Ok(())
            }
            Format::Csv(csv::Table::Loads) => csv::loads(entry, &mut |why| run.profile.problem(why))
                .map(|loads| traces.add_loads(entry, loads)),
            Format::Csv(table) => csv::import(&mut run, entry, table),
            Format::Rocpd => rocpd::import(&mut run, entry),
            Format::Json => json::import(&mut run, entry)
                .and_then(|()| crate::trace::spm::from_json(entry))
                .map(|found| found.into_iter().for_each(|spm| traces.add_spm(entry, spm))),
            Format::Perf => perf::import(&mut run.profile, entry),
            Format::Code => code(&mut run.profile, &mut traces, entry),
        };
        if let Err(why) = imported {
            run.profile.problem(format!("{}: {why}", entry.shown.display()));
            refusals.insert(0, why);
        }
    }
    let mut profile = run.finish();
    let scratch = input.scratch.take().map(std::sync::Arc::new);
    profile.runs = traces.finish(&input.entries);
    profile.runs.iter_mut().for_each(|run| run.scratch = scratch.clone());
    input.problems.iter().for_each(|problem| profile.problem(problem));
    let is_empty = profile.dispatches.is_empty()
        && profile.code.is_empty()
        && profile.runs.is_empty()
        && profile.span_ns().is_none();
    match refusals.into_iter().next() {
        Some(why) if is_empty && is_single => Err(Error::new(path, why)),
        _ if is_empty && files.is_empty() => {
            Err(Error::new(path, format!("it has no file that can be read; {KNOWN}")))
        }
        _ if is_empty && !profile.problems.is_empty() => {
            Err(Error::new(path, format!("nothing could be read: {}", profile.problems[0])))
        }
        _ => Ok(profile),
    }
}
