//! What one file says of one process, before it is put together with the other files of an input.

use std::path::PathBuf;

use foldhash::HashMap;

use super::agents::{Agent, Numbering};
use crate::input::Entry;
use crate::{Dispatch, Profile, Scope, Transfer};

/// No kernel runs this long from the very start of its clock; its start was not recorded.
const LONGEST_FROM_ZERO_NS: u64 = 60_000_000_000;

/// What rocprofv3 puts at the end of the names of its files.
const KINDS: [&str; 13] = [
    "agent_info",
    "kernel_trace",
    "counter_collection",
    "marker_api_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "rccl_api_trace",
    "memory_copy_trace",
    "pc_sampling",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "regions_trace",
    "results",
];

/// What rocprofv3 puts before the kind of a file: `1234_` of `1234_kernel_trace.csv`.
pub(super) fn prefix(name: &str) -> String {
    KINDS
        .iter()
        .find_map(|kind| name.rsplit_once(kind))
        .map_or("", |(prefix, _)| prefix)
        .into()
}

/// The files that one process wrote share a folder and a prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Writer {
    pub(super) folder: PathBuf,
    pub(super) prefix: String,
}

impl Writer {
    pub(super) fn of(entry: &Entry) -> Self {
        Self {
            folder: entry.folder().into(),
            prefix: prefix(&entry.name()),
        }
    }

    /// Whether the prefix is a pid, as it is unless the user names the files.
    pub(super) fn is_named_by_pid(&self) -> bool {
        self.prefix.trim_end_matches('_').parse::<u32>().is_ok()
    }
}

/// How a file gives a counter. Where it gives one in several forms, the first here is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Form {
    /// `TCC_HIT_sum`.
    Sum,
    /// `TCC_HIT`, which is also the sum.
    Plain,
    /// `TCC_HIT[3]`.
    Channel(u32),
}

/// A counter as a file names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Column {
    /// Its name in the model: in lower case, and without `_sum`.
    pub(super) name: String,
    pub(super) form: Form,
}

impl Column {
    pub(super) fn parse(written: &str) -> Self {
        let written = written.trim().to_lowercase();
        if let Some((name, index)) = written.split_once('[') {
            let numbers = index
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|digits| digits.parse::<u32>().ok());
            let channel = numbers.fold(0u32, |channel, number| {
                channel.wrapping_mul(1024).wrapping_add(number)
            });
            return Self {
                name: name.trim_end_matches("_sum").into(),
                form: Form::Channel(channel),
            };
        }
        match written.strip_suffix("_sum") {
            Some(name) => Self {
                name: name.into(),
                form: Form::Sum,
            },
            None => Self {
                name: written,
                form: Form::Plain,
            },
        }
    }
}

/// The value of one column for one dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    /// An index of the columns of its part or, once it is merged, of the whole input.
    pub(super) column: u32,
    pub(super) value: f64,
}

/// A call of the program, which may have launched a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) tid: u32,
    pub(super) correlation: u32,
    pub(super) start_ns: u64,
}

/// How much a part tells. Of several that hold the same run, the first here leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Database,
    Json,
    /// rocprofiler-compute's `pmc_perf.csv`, which has all its passes.
    Merged,
    #[default]
    Csv,
    /// A file beside that one. It only adds counters to dispatches that are known.
    Supplement,
}

/// The dispatches of a kernel trace, or those of a collection of counters, with what came in the same file.
#[derive(Default)]
pub(super) struct Part {
    pub(super) shown: PathBuf,
    pub(super) writer: Writer,
    pub(super) source: Source,
    /// The name of its machine, if the file gives it.
    pub(super) host: Option<String>,
    /// Its events. Until it is merged, the GPU of a launch is an index of `gpu_numbers`.
    pub(super) profile: Profile,
    /// The numbers by which the file calls its GPUs.
    pub(super) gpu_numbers: Vec<u64>,
    pub(super) numbering: Numbering,
    /// The GPUs, if the file describes them itself.
    pub(super) agents: Vec<Agent>,
    pub(super) columns: Vec<Column>,
    column_index: HashMap<Column, u32>,
    /// What was counted for each dispatch. It is empty for a kernel trace.
    pub(super) readings: Vec<Vec<Reading>>,
    pub(super) calls: Vec<Call>,
    /// Whether its LDS leaves out what is set at launch.
    pub(super) has_only_static_lds: bool,
}

impl Part {
    pub(super) fn new(entry: &Entry, source: Source) -> Self {
        Self {
            shown: entry.shown.clone(),
            writer: Writer::of(entry),
            source,
            ..Self::default()
        }
    }

    /// An empty part of the same file and process.
    pub(super) fn sibling(&self) -> Self {
        Self {
            shown: self.shown.clone(),
            writer: self.writer.clone(),
            source: self.source,
            host: self.host.clone(),
            numbering: self.numbering,
            agents: self.agents.clone(),
            ..Self::default()
        }
    }

    pub(super) fn warn(&mut self, text: impl std::fmt::Display) {
        self.profile
            .problem(format!("{}: {text}", self.shown.display()));
    }

    /// The index of the GPU that the file calls by this number. The 4,096th stands for all later ones.
    pub(super) fn gpu(&mut self, number: u64) -> u16 {
        const MOST: usize = 4096;
        if let Some(index) = self.gpu_numbers.iter().position(|&known| known == number) {
            return index as u16;
        }
        if self.gpu_numbers.len() < MOST {
            self.gpu_numbers.push(number);
        }
        self.gpu_numbers.len() as u16 - 1
    }

    pub(super) fn column(&mut self, written: &str) -> u32 {
        let column = Column::parse(written);
        *self
            .column_index
            .entry(column)
            .or_insert_with_key(|column| {
                self.columns.push(column.clone());
                self.columns.len() as u32 - 1
            })
    }

    /// Adds a dispatch of a collection of counters, and returns its index.
    pub(super) fn add_counted(&mut self, dispatch: Dispatch) -> usize {
        self.profile.dispatches.push(dispatch);
        self.readings.push(Vec::new());
        self.readings.len() - 1
    }

    /// Adds a call of the program. Those of ROCTx are scopes, and the others may have launched a kernel.
    pub(super) fn add_call(
        &mut self,
        domain: &str,
        name: &str,
        [pid, tid, correlation]: [u32; 3],
        [start_ns, end_ns]: [u64; 2],
    ) {
        let is = |start: &str| {
            domain
                .get(..start.len())
                .is_some_and(|own| own.eq_ignore_ascii_case(start))
        };
        if is("MARKER_CORE") && name != "roctxGetThreadId" {
            let name = self.profile.names.add(name);
            self.profile.scopes.push(Scope {
                name,
                pid,
                tid,
                start_ns,
                end_ns: end_ns.max(start_ns),
            });
        } else if !is("MARKER") {
            self.calls.push(Call {
                tid,
                correlation,
                start_ns,
            });
        }
    }

    pub(super) fn add_transfer(
        &mut self,
        direction: &str,
        [start_ns, end_ns]: [u64; 2],
        bytes: Option<u64>,
    ) {
        let direction = self
            .profile
            .names
            .add(direction.to_lowercase().trim_start_matches("memory_copy_"));
        self.profile.transfers.push(Transfer {
            direction,
            start_ns,
            end_ns: end_ns.max(start_ns),
            bytes,
        });
    }

    /// Takes the times off the dispatches whose times cannot be: a missing time is not a time.
    pub(super) fn drop_impossible_times(&mut self) {
        let has_counters = !self.readings.is_empty();
        let mut dropped = 0;
        let mut example = None;
        for dispatch in &mut self.profile.dispatches {
            let Dispatch {
                start_ns, end_ns, ..
            } = *dispatch;
            let lacks_start = start_ns == 0 && end_ns > LONGEST_FROM_ZERO_NS;
            if start_ns < end_ns && end_ns <= i64::MAX as u64 && !lacks_start {
                continue;
            }
            dispatch.start_ns = 0;
            dispatch.end_ns = 0;
            // Some collections of counters have no real times at all, which is no fault.
            if start_ns != end_ns || !has_counters {
                dropped += 1;
                example.get_or_insert(format!(
                    "dispatch {} runs from {start_ns} to {end_ns}",
                    dispatch.id
                ));
            }
        }
        if let Some(example) = example.filter(|_| self.source != Source::Supplement) {
            self.warn(format_args!(
                "{example}; {dropped} in all have impossible times, and count as calls without a time"
            ));
        }
    }
}
