//! Finds the files of a `ui_output` folder, and reads those that add to raw streams too.

use std::collections::BTreeMap;

use gpmu_sqtt::Generation;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::trace::model::Trace;
use crate::trace::run::Run;

/// No GPU has this many shader engines, so a file that names a later one is ignored.
pub(super) const MAX_ENGINES: u32 = 1024;
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const INDEX_FILE: &str = "filenames.json";

/// For each engine, a list of files. Each is an array that starts with the file's name.
pub(super) type FileLists = BTreeMap<u32, Vec<Vec<Value>>>;

/// The content of `filenames.json`.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Index {
    /// The major version of the chip, such as 9.
    gfxip: u32,
    counter_names: Option<Vec<String>>,
    pub(super) shaderdata_filenames: Option<FileLists>,
    pub(super) other_simd_filenames: Option<FileLists>,
}

impl Index {
    pub(super) fn read(run: &Run, problems: &mut Vec<String>) -> Self {
        read_json(run, INDEX_FILE, problems).unwrap_or_default()
    }
}

/// Parses a file of the folder. One that is missing is no problem, but one that is damaged is.
pub(super) fn read_json<T: DeserializeOwned>(
    run: &Run,
    name: &str,
    problems: &mut Vec<String>,
) -> Option<T> {
    let file = run.ui_files.get(&name.to_lowercase())?;
    match file.parse_json() {
        Ok(content) => Some(content),
        Err(why) => {
            problems.push(file.warning(why));
            None
        }
    }
}

/// Splits a name such as `se3_perfcounter.json` into its engine and the rest.
pub(super) fn split_engine(name: &str) -> Option<(u32, &str)> {
    let (se, rest) = name.strip_prefix("se")?.split_once('_')?;
    let se = se.parse().ok()?;
    (se < MAX_ENGINES).then_some((se, rest))
}

/// Takes from the folder what raw streams lack: the names of counters, and the source files. It
/// also sets the generation, for a run that has nothing better to tell it.
pub(in crate::trace) fn read_metadata(run: &Run, trace: &mut Trace) {
    let index = Index::read(run, &mut trace.problems);
    trace.counter_names = index.counter_names.unwrap_or_default();
    trace.generation = Generation::of_chip(&format!("gfx{}", index.gfxip));
    if let Some(snapshots) = read_json(run, "snapshots.json", &mut trace.problems) {
        read_sources(run, "", &snapshots, trace);
    }
}

/// Reads the source files below one folder of `snapshots.json`. There each folder is an object, and
/// each file is the name of its copy. serde limits the depth of the recursion.
fn read_sources(run: &Run, folder_path: &str, folder: &Value, trace: &mut Trace) {
    let Some(children) = folder.as_object() else {
        return;
    };
    for (name, child) in children {
        let path = if folder_path.is_empty() || folder_path.ends_with('/') {
            format!("{folder_path}{name}")
        } else {
            format!("{folder_path}/{name}")
        };
        match child.as_str() {
            Some(copy) => read_source(run, path, copy, trace),
            None => read_sources(run, &path, child, trace),
        }
    }
}

fn read_source(run: &Run, path: String, copy: &str, trace: &mut Trace) {
    let Some(file) = run.ui_files.get(&copy.to_lowercase()) else {
        return;
    };
    let Ok(source) = gpmu_text::read_text_lossy(&file.path, MAX_SOURCE_BYTES) else {
        return;
    };
    if let Some(warning) = source.warning {
        trace.problems.push(file.warning(warning));
    }
    trace.sources.insert(path, source.text.into_owned());
}
