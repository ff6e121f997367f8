//! An execution: one run of one process, whatever files and formats it came in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;

use super::counters::CounterColumns;
use super::machines::LocatedPart;
use crate::import::part::{CounterColumn, CounterValue, Source};
use crate::import::producer::Producer;
use crate::model::{Launch, Name, Names};
use crate::profile::Profile;

/// A search among dispatches that look alike ends after so many, which bounds its time on any
/// input.
pub(super) const MAX_CANDIDATES: usize = 1024;

pub(super) struct Execution {
    /// The path by which warnings call the execution's first file.
    pub(super) display_path: PathBuf,
    pub(super) producer: Producer,
    pub(super) source: Source,
    pub(super) host: String,
    pub(super) rank: Option<u32>,
    /// The dispatches, scopes, copies and calls. Their names are those of the whole input, and
    /// their GPUs are those of the machines.
    pub(super) events: Profile,
    /// The counters of each dispatch, sorted by column. The list may end after the last dispatch
    /// that has any.
    pub(super) values: Vec<Vec<CounterValue>>,
    /// Whether the execution repeats the dispatches of another, so that its times are no part of
    /// the run.
    pub(super) is_replay: bool,
}

/// What the rows of one file have in common that are passes of the same dispatch.
#[derive(PartialEq, Eq, Hash)]
struct RowIdentity {
    pid: u32,
    gpu: u16,
    id: u32,
    kernel: Name,
}

impl Execution {
    /// Makes an execution of one part, whose names and counters are added to those of the input.
    pub(super) fn new(
        LocatedPart { mut part, host }: LocatedPart,
        columns: &mut CounterColumns,
        names: &mut Names,
    ) -> Self {
        translate_names(&mut part.events, names);
        translate_columns(&mut part.values, &part.columns, part.source, columns);
        for values in &mut part.values {
            combine_repeats(values, part.source);
        }
        let mut execution = Self {
            display_path: part.display_path,
            producer: part.producer,
            source: part.source,
            host,
            rank: part.rank,
            events: part.events,
            values: part.values,
            is_replay: false,
        };
        execution.fold_passes();
        execution
    }

    /// Returns a warning that names the execution's file.
    pub(super) fn warning(&self, text: impl std::fmt::Display) -> String {
        format!("{}: {text}", self.display_path.display())
    }

    pub(super) fn values_of(&self, dispatch: usize) -> &[CounterValue] {
        self.values.get(dispatch).map_or(&[], Vec::as_slice)
    }

    pub(super) fn launch_of(&self, dispatch: usize) -> &Launch {
        self.events.launch(&self.events.dispatches[dispatch])
    }

    /// Returns the columns that any dispatch has. The processes of one pass have the same set.
    pub(super) fn counter_set(&self) -> BTreeSet<u32> {
        let values = self.values.iter().flatten();
        values.map(|value| value.column).collect()
    }

    /// Whether `values` have a column that a dispatch lacks.
    pub(super) fn would_gain(&self, dispatch: usize, values: &[CounterValue]) -> bool {
        let held = self.values_of(dispatch);
        let find = |column| held.binary_search_by_key(&column, |value| value.column);
        values.iter().any(|value| find(value.column).is_err())
    }

    /// Gives a dispatch those of `values` whose columns it lacks.
    pub(super) fn add_values(&mut self, dispatch: usize, values: &[CounterValue]) {
        if values.is_empty() {
            return;
        }
        if self.values.len() <= dispatch {
            self.values.resize(dispatch + 1, Vec::new());
        }
        let held = &mut self.values[dispatch];
        held.extend_from_slice(values);
        // The sort is stable, so of two values of a column the one that was held stays.
        held.sort_by_key(|value| value.column);
        held.dedup_by_key(|value| value.column);
    }

    /// Gives a dispatch the registers that another file has for it. Older kernel traces lack them.
    pub(super) fn add_registers(&mut self, dispatch: usize, other: &Launch) {
        let known = *self.launch_of(dispatch);
        if known.vgpr.is_none() && other.vgpr.is_some() {
            self.events.dispatches[dispatch].launch = self.events.add_launch(Launch {
                vgpr: other.vgpr,
                agpr: other.agpr,
                sgpr: other.sgpr,
                ..known
            });
        }
    }

    /// Keeps only the dispatches for which `is_kept` has true. Only a collection of counters loses
    /// any, and none of those has collectives that would need new indices.
    pub(super) fn retain_dispatches(&mut self, is_kept: &[bool]) {
        retain_by_index(&mut self.events.dispatches, is_kept);
        retain_by_index(&mut self.events.launched_ns, is_kept);
        retain_by_index(&mut self.values, is_kept);
    }

    /// Joins the passes within one file. A row that has the id of an earlier dispatch and other
    /// counters is a replay of it, so its counters move there.
    fn fold_passes(&mut self) {
        if self.values.is_empty() {
            return;
        }
        let mut originals: HashMap<RowIdentity, Vec<usize>> = HashMap::default();
        let mut is_kept = Vec::with_capacity(self.events.dispatches.len());
        for index in 0..self.events.dispatches.len() {
            let alike = originals.entry(self.row_identity(index)).or_default();
            let original = self.original_among(alike, index);
            is_kept.push(original.is_none());
            match original {
                Some(original) => {
                    let values = std::mem::take(&mut self.values[index]);
                    self.add_values(original, &values);
                }
                None => alike.push(index),
            }
        }
        self.retain_dispatches(&is_kept);
    }

    fn row_identity(&self, dispatch: usize) -> RowIdentity {
        let launch = self.launch_of(dispatch);
        // Each pass of a merged file was a process of its own.
        let pid = match self.source {
            Source::MergedPasses => 0,
            _ => launch.pid,
        };
        RowIdentity {
            pid,
            gpu: launch.gpu,
            id: self.events.dispatches[dispatch].id,
            kernel: launch.name,
        }
    }

    /// Returns the one of the earlier dispatches with the same identity that a dispatch repeats.
    fn original_among(&self, alike: &[usize], dispatch: usize) -> Option<usize> {
        let values = self.values_of(dispatch);
        let mut candidates = alike.iter().copied().take(MAX_CANDIDATES);
        if let Some(original) = candidates.find(|&earlier| self.would_gain(earlier, values)) {
            return Some(original);
        }
        // A merged file has each dispatch once, so a repeated id is a replay even with nothing new.
        let has_id = self.events.dispatches[dispatch].id != 0;
        if self.source == Source::MergedPasses && has_id {
            return alike.first().copied();
        }
        None
    }
}

fn retain_by_index<T>(items: &mut Vec<T>, is_kept: &[bool]) {
    let mut is_kept = is_kept.iter();
    items.retain(|_| is_kept.next() == Some(&true));
}

/// Makes the names of a part's events handles of `names`.
fn translate_names(events: &mut Profile, names: &mut Names) {
    let mut translate = |name: &mut Name| *name = names.add(events.names.get(*name));
    for launch in &mut events.launches {
        translate(&mut launch.name);
    }
    for scope in &mut events.scopes {
        translate(&mut scope.name);
    }
    for copy in &mut events.transfers {
        translate(&mut copy.direction);
    }
    for collective in &mut events.collectives {
        translate(&mut collective.operation);
        translate(&mut collective.group);
    }
    for function in &mut events.functions {
        *function = function.renamed(|name| names.add(events.names.get(name)));
    }
    events.forget_indices();
}

/// Makes the columns of a part's values indices of the input's `columns`, and gives each a pass.
///
/// Counters that first appear with the same dispatch were counted together. A merged file does not
/// tell that, so there each counter is a pass of its own.
fn translate_columns(
    values: &mut [Vec<CounterValue>],
    part_columns: &[CounterColumn],
    source: Source,
    columns: &mut CounterColumns,
) {
    let mut translations: Vec<Option<u32>> = vec![None; part_columns.len()];
    for of_dispatch in values {
        let mut shared_pass = None;
        for value in of_dispatch {
            let in_part = value.column as usize;
            if let Some(column) = translations[in_part] {
                value.column = column;
                continue;
            }
            let pass = match shared_pass {
                Some(pass) if source != Source::MergedPasses => pass,
                _ => columns.new_pass(),
            };
            shared_pass = Some(pass);
            value.column = columns.add(&part_columns[in_part], pass);
            translations[in_part] = Some(value.column);
        }
    }
}

/// Sorts the values of a dispatch by column, and leaves one for each. Several values of a column
/// are its instances, which are added up; but in a merged file they are its passes, and the first
/// stays.
fn combine_repeats(values: &mut Vec<CounterValue>, source: Source) {
    values.sort_by_key(|value| value.column);
    values.dedup_by(|repeat, first| {
        let is_repeat = repeat.column == first.column;
        if is_repeat && source != Source::MergedPasses {
            first.value += repeat.value;
        }
        is_repeat
    });
}
