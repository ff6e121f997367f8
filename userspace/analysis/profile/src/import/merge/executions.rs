//! Executions: each is one run of one process, whatever files and formats it came in.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;

use super::Columns;
use super::machines::Located;
use crate::import::part::{Part, Reading, Source, Writer};
use crate::{Dispatch, Launch, Name, Profile, Scope, Transfer};

/// One run of one process.
pub(super) struct Execution {
    pub(super) shown: PathBuf,
    pub(super) writer: Writer,
    pub(super) source: Source,
    pub(super) host: String,
    /// Its events. Their names are those of the whole input, and their GPUs those of the machines.
    pub(super) events: Profile,
    /// What was counted for each dispatch, sorted by column. It ends after the last that has any.
    pub(super) readings: Vec<Vec<Reading>>,
    /// Whether it repeats the dispatches of another, so that its times are no part of the run.
    pub(super) is_replay: bool,
}

/// What tells a dispatch in one file of an execution from all others in another file of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Moment {
    start_ns: u64,
    end_ns: u64,
}

impl Moment {
    fn of(dispatch: &Dispatch) -> Option<Self> {
        dispatch.duration_ns().map(|_| Self {
            start_ns: dispatch.start_ns,
            end_ns: dispatch.end_ns,
        })
    }
}

/// Whether `new` has a column that `held` lacks. Both are sorted by column.
pub(super) fn brings_more(held: &[Reading], new: &[Reading]) -> bool {
    new.iter().any(|reading| {
        held.binary_search_by_key(&reading.column, |held| held.column)
            .is_err()
    })
}

fn earliest(profile: &Profile) -> Option<&Dispatch> {
    let timed = profile
        .dispatches
        .iter()
        .filter(|dispatch| dispatch.duration_ns().is_some());
    timed.min_by_key(|dispatch| (dispatch.start_ns, dispatch.end_ns))
}

/// Makes the rows of one counter one reading. They are its instances, but in a merged file its passes.
fn add_up_repeats(readings: &mut Vec<Reading>, source: Source) {
    readings.sort_by_key(|reading| reading.column);
    readings.dedup_by(|repeat, first| {
        if repeat.column == first.column && source != Source::Merged {
            first.value += repeat.value;
        }
        repeat.column == first.column
    });
}

impl Execution {
    fn new(Located { part, host }: Located, columns: &mut Columns, whole: &mut Profile) -> Self {
        let Part {
            shown,
            writer,
            source,
            mut profile,
            columns: own_columns,
            mut readings,
            ..
        } = part;
        let mut rename = |name: Name| whole.names.add(profile.names.get(name));
        for launch in &mut profile.launches {
            launch.name = rename(launch.name);
        }
        for scope in &mut profile.scopes {
            scope.name = rename(scope.name);
        }
        for transfer in &mut profile.transfers {
            transfer.direction = rename(transfer.direction);
        }
        profile.forget_launch_index();

        // Counters that first appear together were counted together. A merged file does not tell that.
        let mut indices: Vec<Option<u32>> = vec![None; own_columns.len()];
        for readings in &mut readings {
            let mut together = None;
            for reading in readings.iter_mut() {
                let own = reading.column as usize;
                reading.column = *indices[own].get_or_insert_with(|| {
                    let pass = together
                        .filter(|_| source != Source::Merged)
                        .unwrap_or_else(|| columns.new_pass());
                    together = Some(pass);
                    columns.add(&own_columns[own], pass)
                });
            }
            add_up_repeats(readings, source);
        }
        let mut execution = Self {
            shown,
            writer,
            source,
            host,
            events: profile,
            readings,
            is_replay: false,
        };
        execution.fold_replays();
        execution
    }

    pub(super) fn readings_of(&self, index: usize) -> &[Reading] {
        self.readings.get(index).map_or(&[], Vec::as_slice)
    }

    /// The columns that it has for any dispatch.
    pub(super) fn signature(&self) -> BTreeSet<u32> {
        self.readings
            .iter()
            .flatten()
            .map(|reading| reading.column)
            .collect()
    }

    /// Gives a dispatch the readings that it lacks.
    pub(super) fn add_readings(&mut self, index: usize, new: &[Reading]) {
        if new.is_empty() {
            return;
        }
        self.readings
            .resize(self.readings.len().max(index + 1), Vec::new());
        let held = &mut self.readings[index];
        held.extend_from_slice(new);
        held.sort_by_key(|reading| reading.column);
        held.dedup_by_key(|reading| reading.column);
    }

    /// Gives a dispatch the registers that another file has for it. Older kernel traces lack them.
    pub(super) fn add_registers(&mut self, index: usize, from: &Launch) {
        let known = *self.events.launch(&self.events.dispatches[index]);
        if known.vgpr.is_none() && from.vgpr.is_some() {
            let launch = Launch {
                vgpr: from.vgpr,
                agpr: from.agpr,
                sgpr: from.sgpr,
                ..known
            };
            self.events.dispatches[index].launch = self.events.add_launch(launch);
        }
    }

    /// Keeps the dispatches for which `is_kept` is true.
    pub(super) fn retain(&mut self, is_kept: &[bool]) {
        fn retain<T>(items: &mut Vec<T>, is_kept: &[bool]) {
            let mut is_kept = is_kept.iter();
            items.retain(|_| is_kept.next() == Some(&true));
        }
        retain(&mut self.events.dispatches, is_kept);
        retain(&mut self.events.launched_ns, is_kept);
        retain(&mut self.readings, is_kept);
    }

    /// One file can hold several passes. A row with the number of an earlier dispatch and other counters
    /// is a replay of it.
    fn fold_replays(&mut self) {
        if self.readings.is_empty() {
            return;
        }
        let is_merged = self.source == Source::Merged;
        let mut earlier: HashMap<(u32, u16, u32, Name), Vec<usize>> = HashMap::default();
        let mut is_kept = vec![true; self.events.dispatches.len()];
        for (index, is_kept) in is_kept.iter_mut().enumerate() {
            let dispatch = self.events.dispatches[index];
            let launch = self.events.launch(&dispatch);
            // Each pass of a merged file was a process of its own.
            let pid = if is_merged { 0 } else { launch.pid };
            let alike = earlier
                .entry((pid, launch.gpu, dispatch.id, launch.name))
                .or_default();
            let lacks =
                |first: &&usize| brings_more(self.readings_of(**first), self.readings_of(index));
            let is_numbered = |first: &&usize| is_merged && self.events.dispatches[**first].id != 0;
            let original = alike
                .iter()
                .take(super::passes::MOST_CANDIDATES)
                .find(lacks);
            match original.or(alike.first().filter(is_numbered)) {
                Some(&first) => {
                    let readings = std::mem::take(&mut self.readings[index]);
                    self.add_readings(first, &readings);
                    *is_kept = false;
                }
                None => alike.push(index),
            }
        }
        self.retain(&is_kept);
    }

    /// Whether `other`, whose earliest dispatch is `first`, is another file of this execution.
    fn is_same_as(&self, other: &Execution, first: &Dispatch) -> bool {
        let has_other_pid = self.writer.is_named_by_pid()
            && other.writer.is_named_by_pid()
            && self.writer.prefix != other.writer.prefix;
        let is_elsewhere = self.host != other.host && self.source == other.source;
        if has_other_pid || is_elsewhere {
            return false;
        }
        let theirs = other.events.launch(first);
        self.events.dispatches.iter().any(|dispatch| {
            let tid = || self.events.launch(dispatch).tid;
            Moment::of(dispatch) == Moment::of(first)
                && (tid() == theirs.tid || tid() == 0 || theirs.tid == 0)
        })
    }

    /// Takes over what another file of the same execution adds.
    fn absorb(&mut self, other: Execution) {
        let mut by_moment: HashMap<Option<Moment>, Vec<usize>> = HashMap::default();
        for (index, dispatch) in self.events.dispatches.iter().enumerate() {
            by_moment
                .entry(Moment::of(dispatch))
                .or_default()
                .push(index);
        }
        let mut untimed = HashMap::default();
        for &index in by_moment.get(&None).into_iter().flatten() {
            untimed.insert(self.events.dispatches[index].id, index);
        }
        let mut gpus: HashMap<u16, u16> = HashMap::default();
        for (index, dispatch) in other.events.dispatches.iter().enumerate() {
            let launch = other.events.launch(dispatch);
            let known = match Moment::of(dispatch) {
                None => untimed.get(&dispatch.id).copied(),
                moment => by_moment.get(&moment).and_then(|alike| {
                    let is_itself = |known: &&usize| {
                        let known = &self.events.dispatches[**known];
                        known.id == dispatch.id && self.events.launch(known).gpu == launch.gpu
                    };
                    alike
                        .iter()
                        .take(super::passes::MOST_CANDIDATES)
                        .find(is_itself)
                        .or(alike.first())
                        .copied()
                }),
            };
            let own = match known {
                Some(known) => {
                    gpus.insert(
                        launch.gpu,
                        self.events.launch(&self.events.dispatches[known]).gpu,
                    );
                    self.add_registers(known, launch);
                    known
                }
                None if other.source == Source::Supplement => continue,
                None => {
                    let gpu = gpus.get(&launch.gpu).copied().unwrap_or(launch.gpu);
                    let launch = self.events.add_launch(Launch { gpu, ..*launch });
                    self.events.add_dispatch(
                        Dispatch {
                            launch,
                            ..*dispatch
                        },
                        other.events.launched(index),
                    );
                    self.events.dispatches.len() - 1
                }
            };
            self.add_readings(own, other.readings_of(index));
        }
        self.events.scopes.extend::<Vec<Scope>>(other.events.scopes);
        self.events
            .transfers
            .extend::<Vec<Transfer>>(other.events.transfers);
    }
}

/// Makes executions of the parts. Their names go into `whole`.
pub(super) fn gather(
    mut parts: Vec<Located>,
    columns: &mut Columns,
    whole: &mut Profile,
) -> Vec<Execution> {
    if parts.len() > 1 {
        parts.sort_by_cached_key(|Located { part, host }| {
            let start = part.profile.span_ns();
            let counters: Vec<String> = part
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect();
            (
                part.source,
                Reverse(part.profile.dispatches.len()),
                start,
                counters,
                host.clone(),
            )
        });
    }
    let has_static_lds = |located: &Located| located.part.has_only_static_lds;
    let leading = parts
        .iter()
        .find(|located| !located.part.profile.dispatches.is_empty());
    if leading.is_some_and(has_static_lds) {
        whole.note_only_static_lds();
    }

    let is_alone = parts.len() == 1;
    let mut executions: Vec<Execution> = Vec::new();
    let mut spans: Vec<Option<(u64, u64)>> = Vec::new();
    for located in parts {
        let execution = Execution::new(located, columns, whole);
        let first = if is_alone {
            None
        } else {
            earliest(&execution.events).copied()
        };
        let same = first.and_then(|first| {
            let contains = |index: &usize| {
                spans[*index].is_some_and(|(start, end)| (start..=end).contains(&first.start_ns))
            };
            (0..executions.len())
                .filter(contains)
                .find(|&index| executions[index].is_same_as(&execution, &first))
        });
        match same {
            Some(index) => executions[index].absorb(execution),
            None => {
                spans.push(first.and_then(|_| execution.events.span_ns()));
                executions.push(execution);
            }
        }
    }
    executions
}
