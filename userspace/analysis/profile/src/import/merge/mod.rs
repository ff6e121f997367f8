//! Putting the files of an input together.
//!
//! Files may be other formats of the same run, other passes of the same program, other processes, or
//! other machines. Their names do not tell which, so this goes by what is in them:
//!
//! 1. [`machines`] finds the host of each part, and the GPU behind each of its numbers.
//! 2. [`executions`] makes one execution of the parts that have the same dispatches at the same times.
//! 3. [`passes`] gives the counters of a replay to the dispatches that it repeats.
//! 4. [`timeline`] puts what is left on one clock.
//!
//! Each step orders its work by content, so neither pids nor the order of files change the result.

mod executions;
mod machines;
mod overlap;
mod passes;
mod timeline;

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;

use self::machines::Machines;
use super::agents::Agent;
use super::part::{Call, Column, Form, Part, Reading, Writer};
use crate::{Count, Counter, Profile};

/// What the importers have read so far.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) parts: Vec<Part>,
    /// The GPUs of the files that list nothing else.
    pub(super) agents: BTreeMap<Writer, Vec<Agent>>,
}

/// The counters of a whole input, in each form in which a file gives them.
#[derive(Default)]
struct Columns {
    columns: Vec<Column>,
    /// The pass in which each was first counted.
    passes: Vec<u32>,
    index: HashMap<Column, u32>,
    last_pass: u32,
}

impl Columns {
    fn new_pass(&mut self) -> u32 {
        self.last_pass += 1;
        self.last_pass
    }

    fn add(&mut self, column: &Column, pass: u32) -> u32 {
        *self.index.entry(column.clone()).or_insert_with(|| {
            self.columns.push(column.clone());
            self.passes.push(pass);
            self.columns.len() as u32 - 1
        })
    }

    /// Adds each counter of one dispatch to the profile once: its sum if a file gives that, or else the
    /// sum of its channels.
    fn publish(&self, profile: &mut Profile, dispatch: u32, mut readings: Vec<Reading>) {
        let column = |reading: &Reading| &self.columns[reading.column as usize];
        readings.sort_by_key(|reading| (&column(reading).name, column(reading).form));
        for forms in readings.chunk_by(|a, b| column(a).name == column(b).name) {
            let best = &forms[0];
            let value = match column(best).form {
                Form::Sum | Form::Plain => best.value,
                Form::Channel(_) => forms.iter().map(|reading| reading.value).sum(),
            };
            let counter = Counter {
                name: column(best).name.clone(),
                pass: self.passes[best.column as usize],
            };
            let counter = profile.add_counter(counter);
            profile.counts.push(Count {
                dispatch,
                counter,
                value,
            });
        }
    }
}

/// Notes when each dispatch was launched, from the calls of its process. `calls` are sorted.
fn find_launches(profile: &mut Profile, calls: &[Call]) {
    for index in 0..profile.dispatches.len() {
        let dispatch = profile.dispatches[index];
        let tid = profile.launch(&dispatch).tid;
        // A kernel may have the number of an inner call that was not traced. The call around that comes before it.
        let after = calls
            .partition_point(|call| (call.tid, call.correlation) <= (tid, dispatch.correlation));
        let call = calls[..after]
            .last()
            .filter(|call| call.tid == tid && call.start_ns <= dispatch.start_ns);
        if let Some(call) = call {
            profile
                .launched_ns
                .resize(profile.launched_ns.len().max(index + 1), 0);
            profile.launched_ns[index] = call.start_ns;
        }
    }
}

impl Parts {
    /// The GPUs that were listed by the process that wrote a file, or else beside it.
    pub(super) fn agents_of(&self, writer: &Writer) -> &[Agent] {
        let unnamed = Writer {
            folder: writer.folder.clone(),
            prefix: String::new(),
        };
        let beside = || {
            self.agents
                .range(&unnamed..)
                .next()
                .filter(|(other, _)| other.folder == writer.folder)
        };
        self.agents
            .get(writer)
            .or_else(|| Some(beside()?.1))
            .map_or(&[], Vec::as_slice)
    }

    /// The files that have calls of the program, and nothing else.
    pub(super) fn with_only_calls(&self) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .filter(|part| !part.calls.is_empty() && part.profile.span_ns().is_none())
    }

    fn note_launches(&mut self) {
        let mut calls: BTreeMap<Writer, Vec<Call>> = BTreeMap::new();
        for part in self.parts.iter_mut().filter(|part| !part.calls.is_empty()) {
            calls
                .entry(part.writer.clone())
                .or_default()
                .append(&mut part.calls);
        }
        for calls in calls.values_mut() {
            calls.sort_unstable();
        }
        for part in &mut self.parts {
            // Files that were renamed have lost their prefix.
            let unnamed = Writer {
                folder: part.writer.folder.clone(),
                prefix: String::new(),
            };
            if let Some(calls) = calls.get(&part.writer).or(calls.get(&unnamed)) {
                find_launches(&mut part.profile, calls);
            }
        }
    }

    /// Adds all parts to a profile that has no dispatches yet. `root` is the path of the input.
    pub(super) fn merge_into(mut self, profile: &mut Profile, root: &Path) {
        for part in &mut self.parts {
            part.drop_impossible_times();
            for problem in std::mem::take(&mut part.profile.problems) {
                profile.problem(problem);
            }
            profile.about.append(&mut part.profile.about);
        }
        self.note_launches();
        let mut machines = Machines::default();
        let located = machines.locate(&mut self, root);
        let mut columns = Columns::default();
        let mut executions = executions::gather(located, &mut columns, profile);
        passes::join(&mut executions, &machines, profile);
        for execution in &executions {
            overlap::warn_of_late_ends(execution, profile);
        }
        timeline::align(&mut executions, profile);
        timeline::publish(executions, &machines, &columns, profile);
    }
}
