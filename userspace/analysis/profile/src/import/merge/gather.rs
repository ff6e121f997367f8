//! Gathers the parts that come from the same run of the same process into one execution.
//!
//! Timestamps have a resolution of nanoseconds, so two files that have a dispatch with the same
//! start and the same end describe the same dispatch.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::counters::CounterColumns;
use super::execution::{Execution, MAX_CANDIDATES};
use super::machines::LocatedPart;
use crate::import::part::Source;
use crate::model::{Dispatch, Launch, Span};
use crate::profile::Profile;

/// An execution, with the time that its first part covers if that has a timed dispatch.
struct Gathered {
    execution: Execution,
    span: Option<Span>,
}

/// Makes executions of the parts. Their names go into `profile`.
pub(super) fn gather(
    mut parts: Vec<LocatedPart>,
    columns: &mut CounterColumns,
    profile: &mut Profile,
) -> Vec<Execution> {
    // One file may have millions of dispatches, and alone it needs no pass over them.
    let has_several_parts = parts.len() > 1;
    if has_several_parts {
        parts.sort_by_cached_key(precedence);
    }
    let mut all_parts = parts.iter().map(|located| &located.part);
    let leading = all_parts.find(|part| !part.events.dispatches.is_empty());
    if leading.is_some_and(|part| part.has_only_static_lds) {
        profile.note_only_static_lds();
    }

    let mut gathered = Vec::new();
    for part in parts {
        let execution = Execution::new(part, columns, &mut profile.names);
        if !has_several_parts {
            return vec![execution];
        }
        add_execution(&mut gathered, execution);
    }
    gathered.into_iter().map(|item| item.execution).collect()
}

/// Orders the parts by their content. The one that tells the most comes first, and later ones of
/// the same execution only add to it.
fn precedence(LocatedPart { part, host }: &LocatedPart) -> impl Ord + use<> {
    let columns = part.columns.iter();
    let counters: Vec<String> = columns.map(|column| column.name.clone()).collect();
    let dispatches = Reverse(part.events.dispatches.len());
    let span = part.events.span();
    let place = (host.clone(), part.rank);
    (part.source, dispatches, span, counters, place)
}

/// Adds an execution to the one of which it is another file, or else as a new one.
fn add_execution(gathered: &mut Vec<Gathered>, execution: Execution) {
    let mut span = None;
    if let Some(earliest) = earliest_dispatch(&execution.events) {
        for known in gathered.iter_mut() {
            let may_have_it = known
                .span
                .is_some_and(|span| span.contains(earliest.start_ns));
            if may_have_it && is_same_execution(&known.execution, &execution, &earliest) {
                absorb(&mut known.execution, execution);
                return;
            }
        }
        span = execution.events.span();
    }
    gathered.push(Gathered { execution, span });
}

fn earliest_dispatch(events: &Profile) -> Option<Dispatch> {
    let dispatches = events.dispatches.iter();
    let timed = dispatches.filter(|dispatch| dispatch.span().is_some());
    timed.min_by_key(|dispatch| dispatch.span()).copied()
}

/// Whether `new`, whose earliest dispatch is given, is another file of the execution `known`.
fn is_same_execution(known: &Execution, new: &Execution, earliest: &Dispatch) -> bool {
    let has_other_pid = known.producer.is_named_by_pid()
        && new.producer.is_named_by_pid()
        && known.producer.prefix != new.producer.prefix;
    // Two formats may call one host differently: one by its name, and one by its folder.
    let has_other_host = known.host != new.host && known.source == new.source;
    let has_other_rank = known.rank.zip(new.rank).is_some_and(|(a, b)| a != b);
    if has_other_pid || has_other_host || has_other_rank {
        return false;
    }
    let is_other_format = new.source == Source::Perfetto && known.source != Source::Perfetto;
    if is_other_format && known.producer == new.producer {
        return true;
    }
    let new_tid = new.events.launch(earliest).tid;
    let may_be_same_thread = |tid: u32| tid == new_tid || tid == 0 || new_tid == 0;
    known.events.dispatches.iter().any(|dispatch| {
        dispatch.span() == earliest.span() && may_be_same_thread(known.events.launch(dispatch).tid)
    })
}

/// Gives an execution whatever another file of it adds: counters, registers and further events.
fn absorb(known: &mut Execution, mut other: Execution) {
    let lookup = DispatchLookup::new(&known.events);
    // The two files may number their GPUs differently, which the dispatches that they share show.
    let mut same_gpus: HashMap<u16, u16> = HashMap::default();
    for (other_index, dispatch) in other.events.dispatches.iter().enumerate() {
        let launch = other.events.launch(dispatch);
        let index = match lookup.find(known, dispatch, launch.gpu) {
            Some(index) => {
                same_gpus.insert(launch.gpu, known.launch_of(index).gpu);
                known.add_registers(index, launch);
                index
            }
            None if matches!(other.source, Source::Supplement | Source::Perfetto) => continue,
            None => {
                let gpu = same_gpus.get(&launch.gpu).copied().unwrap_or(launch.gpu);
                let launch = known.events.add_launch(Launch { gpu, ..*launch });
                let dispatch = Dispatch {
                    launch,
                    ..*dispatch
                };
                let launched_ns = other.events.launched(other_index);
                known.events.add_dispatch(dispatch, launched_ns);
                known.events.dispatches.len() - 1
            }
        };
        known.add_values(index, other.values_of(other_index));
    }
    for (copy, mut origin) in other.events.take_copies() {
        origin.gpu = origin
            .gpu
            .map(|gpu| same_gpus.get(&gpu).copied().unwrap_or(gpu));
        known.events.add_copy(copy, origin);
    }
    known.events.scopes.extend(other.events.scopes);
    known
        .events
        .append_calls(&other.events.functions, other.events.calls);
}

/// Finds the dispatches of an execution by their times, or those without times by their ids.
struct DispatchLookup {
    by_span: HashMap<Span, Vec<usize>>,
    untimed_by_id: HashMap<u32, usize>,
}

impl DispatchLookup {
    fn new(events: &Profile) -> Self {
        let mut by_span: HashMap<Span, Vec<usize>> = HashMap::default();
        let mut untimed_by_id = HashMap::default();
        for (index, dispatch) in events.dispatches.iter().enumerate() {
            if let Some(span) = dispatch.span() {
                by_span.entry(span).or_default().push(index);
            } else {
                untimed_by_id.insert(dispatch.id, index);
            }
        }
        Self {
            by_span,
            untimed_by_id,
        }
    }

    /// Returns the index in `execution` of another file's dispatch, which ran on `gpu`.
    fn find(&self, execution: &Execution, dispatch: &Dispatch, gpu: u16) -> Option<usize> {
        let Some(span) = dispatch.span() else {
            return self.untimed_by_id.get(&dispatch.id).copied();
        };
        let simultaneous = self.by_span.get(&span)?;
        for &index in simultaneous.iter().take(MAX_CANDIDATES) {
            let has_same_id = execution.events.dispatches[index].id == dispatch.id;
            if has_same_id && execution.launch_of(index).gpu == gpu {
                return Some(index);
            }
        }
        simultaneous.first().copied()
    }
}
