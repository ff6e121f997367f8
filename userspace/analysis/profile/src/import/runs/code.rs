//! Gives each run the code objects that lie near its streams, and the addresses of their loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_sqtt::Load;

use super::key::{RunKey, number_after};
use crate::input::InputFile;
use crate::trace::Run;

/// The size of a load that gives none and whose file is missing.
const DEFAULT_LOAD_BYTES: u64 = 1 << 30;

/// A row of `code_objects.csv`.
pub(in crate::import) struct ListedLoad {
    /// The load, whose size is 0 if the row gives none.
    pub(in crate::import) load: Load,
    /// The path of the code object's file on the machine of the capture.
    pub(in crate::import) path: String,
}

impl ListedLoad {
    fn file_name(&self) -> String {
        let name = self.path.rsplit(['/', '\\']).next();
        name.unwrap_or_default().to_lowercase()
    }
}

/// The code objects of one folder, by the names of their files.
type ObjectsByName = BTreeMap<String, Arc<CodeObject>>;

/// The code objects and the loads of each folder of an input.
#[derive(Default)]
pub(in crate::import) struct CodeFiles {
    objects: BTreeMap<PathBuf, ObjectsByName>,
    loads: BTreeMap<PathBuf, Vec<ListedLoad>>,
}

impl CodeFiles {
    pub(in crate::import) fn add_object(&mut self, file: &InputFile, object: Arc<CodeObject>) {
        let of_folder = self.objects.entry(file.folder().into()).or_default();
        of_folder.insert(file.name(), object);
    }

    pub(in crate::import) fn add_loads(&mut self, file: &InputFile, loads: Vec<ListedLoad>) {
        let of_folder = self.loads.entry(file.folder().into()).or_default();
        of_folder.extend(loads);
    }

    /// Sets the code objects and the loads of a run.
    pub(super) fn give_to(&self, key: &RunKey, run: &mut Run) {
        let no_objects = ObjectsByName::new();
        let objects = near(&self.objects, &key.folder).unwrap_or(&no_objects);
        run.objects = objects_by_id(objects, &key.prefix);

        let Some(loads) = near(&self.loads, &key.folder) else {
            return;
        };
        for listed in loads {
            let mut load = listed.load;
            if let Some(object) = objects.get(&listed.file_name()) {
                run.objects.insert(load.object, object.clone());
            }
            if load.size == 0 {
                let object = run.objects.get(&load.object);
                let extent = object.and_then(|object| code_extent(object));
                load.size = extent.unwrap_or(DEFAULT_LOAD_BYTES);
            }
            load.size = load.size.min(room_before_next(load.base, loads));
            run.loads.push(load);
        }
    }
}

/// Returns what a folder has, or else what the one above it has. Streams in the folder of their
/// host may have their code above them.
fn near<'a, T>(by_folder: &'a BTreeMap<PathBuf, T>, folder: &Path) -> Option<&'a T> {
    let in_folder = by_folder.get(folder);
    in_folder.or_else(|| by_folder.get(folder.parent()?))
}

/// Returns the code objects whose names give their ids. Each process numbers its own, so if some
/// have the run's pid as their prefix, only those are taken.
fn objects_by_id(objects: &ObjectsByName, pid: &str) -> BTreeMap<u64, Arc<CodeObject>> {
    let is_of_process = |name: &String| name.split('_').next() == Some(pid);
    let process_has_some = objects.keys().any(is_of_process);
    let mut by_id = BTreeMap::new();
    for (name, object) in objects {
        if process_has_some && !is_of_process(name) {
            continue;
        }
        if let Some(id) = number_after(name, "code_object_id_") {
            by_id.insert(id, object.clone());
        }
    }
    by_id
}

/// Returns the distance from an address to the next load above it.
fn room_before_next(base: u64, loads: &[ListedLoad]) -> u64 {
    let bases = loads.iter().map(|other| other.load.base);
    let next = bases.filter(|&other| other > base).min();
    next.map_or(u64::MAX, |next| next - base)
}

/// Returns the address at which the code of a code object ends, if it has any.
pub(in crate::import) fn code_extent(object: &CodeObject) -> Option<u64> {
    let sections = object.code();
    sections
        .map(|(start, code)| start + code.len() as u64)
        .max()
}
