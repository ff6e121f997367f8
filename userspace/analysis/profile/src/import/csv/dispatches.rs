//! Tables with a row for each dispatch, or for each dispatch and counter.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::reader::Reader;
use super::row::Row;
use super::{END, START, left_out, times};
use crate::import::agents::Numbering;
use crate::import::part::{Part, Reading, Source};
use crate::input::Entry;
use crate::{Dispatch, Launch, Name};

pub(super) const NAME: &[&str] = &["kernel_name", "kernelname"];
const ACCUMULATOR: &str = "sq_accum_prev_hires";

/// The names of each number of a launch, in every generation of every tool.
const LAUNCH: [&[&str]; 13] = [
    &["agent_id", "gpu_id", "gpu-id"],
    &["queue_id", "queue-id"],
    &["process_id", "pid"],
    &["thread_id", "tid"],
    &["workgroup_size_x", "workgroup_size", "wgr"],
    &["workgroup_size_y"],
    &["workgroup_size_z"],
    &[
        "lds_block_size",
        "group_segment_size",
        "lds_per_workgroup",
        "lds",
    ],
    &[
        "scratch_size",
        "private_segment_size",
        "scratch_per_workitem",
        "scr",
    ],
    &["vgpr_count", "arch_vgpr", "vgpr"],
    &["accum_vgpr_count", "accum_vgpr"],
    &["sgpr_count", "sgpr"],
    &["wave_size"],
];
const DISPATCH: [&[&str]; 5] = [
    &["dispatch_id", "index"],
    &["correlation_id"],
    &["grid_size_x", "grid_size", "grd"],
    &["grid_size_y"],
    &["grid_size_z"],
];
const LONG: [&[&str]; 2] = [&["counter_name"], &["counter_value"]];
const LAUNCHED: &[&str] = &["dispatchns"];
const OTHERS: &[&str] = &[
    "",
    "guid",
    "kernel_id",
    "stream_id",
    "queue-index",
    "fbar",
    "sig",
    "obj",
    "completens",
    "durationns",
    "xcc_index",
    "node",
];

/// The columns that are each a counter.
fn wide(reader: &Reader) -> Vec<usize> {
    let known = [NAME, START, END, LAUNCHED, OTHERS]
        .into_iter()
        .chain(LAUNCH)
        .chain(DISPATCH)
        .chain(LONG)
        .flatten();
    // rocprofiler-compute repeats some columns for each pass, with its number.
    let is_known = |name: &str| {
        known.clone().any(|known| {
            [
                name,
                name.trim_end_matches(|c: char| c.is_ascii_digit())
                    .trim_end_matches('_'),
            ]
            .contains(known)
        })
    };
    let is_wide = reader
        .column(&["kind"])
        .or(reader.column(LONG[0]))
        .is_none()
        && reader.column(&["gpu_id", "gpu-id"]).is_some();
    // A name that comes again is the same counter in another pass.
    let mut named = BTreeSet::new();
    let is_counter = |&column: &usize| {
        is_wide && !is_known(&reader.header[column]) && named.insert(&reader.header[column])
    };
    (0..reader.header.len()).filter(is_counter).collect()
}

pub(super) fn has_counters(reader: &Reader) -> bool {
    reader.column(LONG[0]).is_some() || !wide(reader).is_empty()
}

#[inline(always)]
fn number(row: &Row<'_>, column: Option<usize>) -> Option<u32> {
    row.integer(column?)
        .map(|value| value.min(u32::MAX.into()) as u32)
}

type Numbers = [Option<u32>; LAUNCH.len()];

/// What one thread has seen. Each list is followed by the profile's indices of those that have been taken.
#[derive(Default)]
struct Seen {
    texts: HashMap<Vec<u8>, u32>,
    new_texts: Vec<String>,
    names: Vec<Name>,
    /// By the text of a launch's columns, which is quicker to look up than to read.
    shapes: HashMap<Box<[u8]>, u32>,
    key: Vec<u8>,
    new_shapes: Vec<(u32, Numbers)>,
    launches: Vec<u32>,
    /// Whether a row calls its agent `GPU 0`, and not `Agent 2`.
    counts_only_gpus: bool,
}

impl Seen {
    fn text(&mut self, row: &Row<'_>, column: usize) -> u32 {
        self.texts
            .get(row.bytes(column))
            .copied()
            .unwrap_or_else(|| {
                let number = self.texts.len() as u32;
                self.texts.insert(row.bytes(column).into(), number);
                self.new_texts.push(row.text(column).into());
                number
            })
    }

    fn shape(&mut self, row: &Row<'_>, columns: &Columns) -> u32 {
        self.key.clear();
        for span in columns.of_launch.iter().map(|columns| row.span(columns)) {
            self.key.extend_from_slice(span);
            self.key
                .extend_from_slice(&(span.len() as u32).to_le_bytes());
        }
        self.shapes.get(&self.key[..]).copied().unwrap_or_else(|| {
            let (next, name) = (self.shapes.len() as u32, self.text(row, columns.name));
            let agent = columns.launch[0].map_or(&[][..], |column| row.bytes(column));
            self.counts_only_gpus |= agent
                .get(..3)
                .is_some_and(|start| start.eq_ignore_ascii_case(b"gpu"));
            self.new_shapes
                .push((name, columns.launch.map(|column| number(row, column))));
            self.shapes.insert(self.key[..].into(), next);
            next
        })
    }

    fn publish(&mut self, part: &mut Part) {
        if self.counts_only_gpus {
            part.numbering = Numbering::Gpu;
        }
        self.names.extend(
            self.new_texts
                .drain(..)
                .map(|text| part.profile.names.add(&text)),
        );
        for (
            name,
            [
                gpu,
                queue,
                pid,
                tid,
                x,
                y,
                z,
                lds_bytes,
                scratch_bytes,
                vgpr,
                agpr,
                sgpr,
                wave,
            ],
        ) in self.new_shapes.drain(..)
        {
            let (name, gpu) = (self.names[name as usize], part.gpu(gpu.unwrap_or(0).into()));
            let ([queue, pid, tid], workgroup) = (
                [queue, pid, tid].map(Option::unwrap_or_default),
                [x.unwrap_or(0), y.unwrap_or(1), z.unwrap_or(1)],
            );
            let launch = Launch {
                name,
                gpu,
                queue,
                pid,
                tid,
                workgroup,
                lds_bytes,
                scratch_bytes,
                vgpr,
                agpr,
                sgpr,
                wave,
            };
            self.launches.push(part.profile.add_launch(launch));
        }
    }
}

#[derive(Default)]
struct Block {
    /// Their launches are the thread's own numbers.
    dispatches: Vec<Dispatch>,
    launched_ns: Vec<u64>,
    /// For each dispatch: a text's number or a column's position, and its value.
    values: Vec<Vec<(u32, f64)>>,
    problems: Vec<(usize, String)>,
    /// The first row whose counters are kept without its times, and why.
    untimed: Option<(usize, String)>,
    /// The first row with a column of counters whose value is left out, and why.
    unreadable: Option<(usize, String)>,
}

struct Columns {
    width: usize,
    name: usize,
    times: Option<[usize; 2]>,
    launched: Option<usize>,
    launch: [Option<usize>; LAUNCH.len()],
    /// Those and the name, in runs of neighbours.
    of_launch: Vec<RangeInclusive<usize>>,
    dispatch: [Option<usize>; DISPATCH.len()],
    long: Option<(usize, usize)>,
    wide: Vec<usize>,
}

impl Columns {
    fn has_counters(&self) -> bool {
        self.long.is_some() || !self.wide.is_empty()
    }

    fn row(&self, seen: &mut Seen, row: &Row<'_>, block: &mut Block) -> Result<(), String> {
        row.check_width(self.width)?;
        if row.bytes(0).eq_ignore_ascii_case(b"total") && self.name != 0 {
            return Err("it is a spreadsheet's total".into());
        }
        let [start_ns, end_ns] = match self.times.map(|columns| times(row, columns)) {
            Some(Err(why)) if self.has_counters() => {
                block.untimed.get_or_insert((row.number, why));
                [0, 0]
            }
            times => times.transpose()?.unwrap_or_default(),
        };
        if let Some((name, value)) = self.long {
            let value = row.real(value)?;
            block.values.push(vec![(seen.text(row, name), value)]);
        } else if self.has_counters() {
            let mut values = Vec::new();
            for (position, &column) in (0..)
                .zip(&self.wide)
                .filter(|(_, column)| !row.is_missing(**column))
            {
                match row.real(column) {
                    Ok(value) => values.push((position, value)),
                    Err(why) => _ = block.unreadable.get_or_insert((row.number, why)),
                }
            }
            block.values.push(values);
        }
        let at = |index: usize| number(row, self.dispatch[index]);
        let (id, correlation, launch) = (at(0), at(1), seen.shape(row, self));
        let grid = [at(2).unwrap_or(0), at(3).unwrap_or(1), at(4).unwrap_or(1)];
        let (id, correlation) = (id.or(correlation).unwrap_or(0), correlation.unwrap_or(0));
        block.dispatches.push(Dispatch {
            start_ns,
            end_ns,
            launch,
            id,
            correlation,
            grid,
        });
        block
            .launched_ns
            .extend(self.launched.map(|column| row.integer(column).unwrap_or(0)));
        Ok(())
    }

    fn block(&self, seen: &mut Seen, row: &mut Row<'_>) -> Block {
        let mut block = Block::default();
        while row.advance() {
            if let Err(why) = self.row(seen, row, &mut block) {
                block
                    .problems
                    .extend((block.problems.len() < 100).then_some((row.number, why)));
            }
        }
        block
    }
}

impl Columns {
    fn of(reader: &Reader) -> Self {
        let name = reader.column(NAME).unwrap_or_default();
        let launch = LAUNCH.map(|names| reader.column(names));
        let mut of_launch: Vec<usize> = launch.into_iter().flatten().chain([name]).collect();
        of_launch.sort_unstable();
        Self {
            width: reader.header.len(),
            name,
            times: reader.column(START).zip(reader.column(END)).map(Into::into),
            launched: reader.column(LAUNCHED),
            launch,
            of_launch: of_launch
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| run[0]..=run[run.len() - 1])
                .collect(),
            dispatch: DISPATCH.map(|names| reader.column(names)),
            long: reader.column(LONG[0]).zip(reader.column(LONG[1])),
            wide: wide(reader),
        }
    }

    /// The name of the counter in each wide column. The accumulator sums the level counter beside it, and
    /// is named after that. It is all that a merged file lacks, so a supplement keeps no other column.
    fn name_counters(&mut self, reader: &Reader, source: Source) -> Vec<String> {
        let mut names: Vec<String> = self
            .wide
            .iter()
            .map(|&column| reader.header[column].clone())
            .collect();
        let level = names
            .iter()
            .find(|name| name.starts_with("sq_") && name.contains("level"));
        let accumulated = level
            .filter(|_| source != Source::Merged)
            .map(|level| format!("{level}_accum"));
        let accumulator = names
            .iter()
            .position(|name| name == ACCUMULATOR)
            .zip(accumulated);
        if source == Source::Supplement {
            self.wide = accumulator
                .iter()
                .map(|(position, _)| self.wide[*position])
                .collect();
            return accumulator.into_iter().map(|(_, name)| name).collect();
        }
        if let Some((position, name)) = accumulator {
            names[position] = name;
        }
        names
    }
}

/// Takes the blocks of a file into its part, in order.
struct Taker<'a> {
    part: &'a mut Part,
    entry: &'a Entry,
    columns: &'a Columns,
    /// The part's column for each wide one, and for each name in the column of counters.
    wide: Vec<u32>,
    long: HashMap<Name, u32>,
    /// The index of each dispatch that has a row for each counter, by its launch, number and start.
    counted: HashMap<(u32, u32, u64), usize>,
    /// The index and the column of each reading of a dispatch that has no start.
    untimed: HashSet<(usize, u32)>,
}

impl Taker<'_> {
    fn report(&mut self, block: &Block, first_row: usize) {
        for (row, why) in &block.problems {
            self.part
                .profile
                .problem(left_out(self.entry, first_row + row, why));
        }
        let file = self.entry.shown.display();
        if let Some((row, why)) = block
            .untimed
            .as_ref()
            .filter(|_| self.part.source != Source::Supplement)
        {
            self.part.profile.problem(format!(
                "{file}, row {} and maybe others have no times: {why}",
                first_row + row
            ));
        }
        if let Some((row, why)) = &block.unreadable {
            self.part.profile.problem(format!(
                "{file}, row {} and maybe others lose a value: {why}",
                first_row + row
            ));
        }
    }

    fn take(&mut self, seen: &mut Seen, mut block: Block, first_row: usize) {
        seen.publish(self.part);
        self.report(&block, first_row);
        let part = &mut *self.part;
        for dispatch in &mut block.dispatches {
            dispatch.launch = seen.launches[dispatch.launch as usize];
        }
        if !self.columns.has_counters() {
            let mut launched = block.launched_ns.into_iter();
            for dispatch in block.dispatches {
                part.profile.add_dispatch(dispatch, launched.next());
            }
            return;
        }
        for (dispatch, values) in block.dispatches.into_iter().zip(block.values) {
            if self.columns.long.is_none() {
                let index = part.add_counted(dispatch);
                let reading = |(position, value): (u32, f64)| Reading {
                    column: self.wide[position as usize],
                    value,
                };
                part.readings[index] = values.into_iter().map(reading).collect();
                continue;
            }
            let key = (dispatch.launch, dispatch.id, dispatch.start_ns);
            let index = *self
                .counted
                .entry(key)
                .or_insert_with(|| part.add_counted(dispatch));
            for (text, value) in values {
                let name = seen.names[text as usize];
                let column = *self.long.entry(name).or_insert_with(|| {
                    let written = part.profile.names.get(name).to_owned();
                    part.column(&written)
                });
                // Without times, only the order of rows tells a counter's instances from its repeat in a
                // later pass: the instances follow each other.
                let follows_itself = part.readings[index]
                    .last()
                    .is_some_and(|last| last.column == column);
                if dispatch.start_ns != 0 || self.untimed.insert((index, column)) || follows_itself
                {
                    part.readings[index].push(Reading { column, value });
                }
            }
        }
    }
}

pub(super) fn import(part: &mut Part, entry: &Entry, mut reader: Reader) -> Result<(), String> {
    reader.allow_raw_quotes(NAME);
    let mut columns = Columns::of(&reader);
    let names = columns.name_counters(&reader, part.source);
    if part.source == Source::Supplement && names.is_empty() {
        return Ok(());
    }
    // The CSV that is converted from a database has a Guid, and all of the LDS.
    part.has_only_static_lds =
        reader.column(&["lds_block_size"]).is_some() && reader.column(&["guid"]).is_none();
    let wide = names.iter().map(|name| part.column(name)).collect();
    let mut taker = Taker {
        part,
        entry,
        columns: &columns,
        wide,
        long: HashMap::default(),
        counted: HashMap::default(),
        untimed: HashSet::default(),
    };
    reader.read(
        |seen, row| columns.block(seen, row),
        |seen, block, first_row| taker.take(seen, block, first_row),
    )
}
