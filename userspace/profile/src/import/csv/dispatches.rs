//! Tables with a row for each dispatch, or for each dispatch and counter.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::reader::Reader;
use super::row::Row;
use super::{END, START, left_out, times};
use crate::import::run::{Counted, Run, counter_name};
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
    &["lds_block_size", "group_segment_size", "lds_per_workgroup", "lds"],
    &["scratch_size", "private_segment_size", "scratch_per_workitem", "scr"],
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
    let known =
        [NAME, START, END, LAUNCHED, OTHERS].into_iter().chain(LAUNCH).chain(DISPATCH).chain(LONG).flatten();
    // rocprofiler-compute repeats some columns for each pass, with its number.
    let is_known = |name: &str| {
        known.clone().any(|known| {
            [name, name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_')].contains(known)
        })
    };
    let is_wide = reader.column(&["kind"]).or(reader.column(LONG[0])).is_none()
        && reader.column(&["gpu_id", "gpu-id"]).is_some();
    let columns = reader.header.iter().enumerate().filter(|(_, name)| is_wide && !is_known(name));
    let mut columns: Vec<(usize, (String, bool))> =
        columns.map(|(column, name)| (column, counter_name(name))).collect();
    // A counter's channels are summed, unless its sum is there too.
    let mut wholes: HashMap<String, usize> = HashMap::default();
    columns
        .iter()
        .filter(|(_, (_, is_channel))| !is_channel)
        .for_each(|(column, (name, _))| _ = wholes.entry(name.clone()).or_insert(*column));
    columns.retain(|(column, (name, _))| wholes.get(name).is_none_or(|whole| whole == column));
    columns.into_iter().map(|(column, _)| column).collect()
}

pub(super) fn has_counters(reader: &Reader) -> bool {
    reader.column(LONG[0]).is_some() || !wide(reader).is_empty()
}

#[inline(always)]
fn number(row: &Row<'_>, column: Option<usize>) -> Option<u32> {
    row.integer(column?).map(|value| value.min(u32::MAX.into()) as u32)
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
}

impl Seen {
    fn text(&mut self, row: &Row<'_>, column: usize) -> u32 {
        self.texts.get(row.bytes(column)).copied().unwrap_or_else(|| {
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
            self.key.extend_from_slice(&(span.len() as u32).to_le_bytes());
        }
        self.shapes.get(&self.key[..]).copied().unwrap_or_else(|| {
            let (next, name) = (self.shapes.len() as u32, self.text(row, columns.name));
            self.new_shapes.push((name, columns.launch.map(|column| number(row, column))));
            self.shapes.insert(self.key[..].into(), next);
            next
        })
    }

    fn publish(&mut self, run: &mut Run, entry: &Entry) {
        self.names.extend(self.new_texts.drain(..).map(|text| run.profile.names.add(&text)));
        for (name, [gpu, queue, pid, tid, x, y, z, lds_bytes, scratch_bytes, vgpr, agpr, sgpr, wave]) in
            self.new_shapes.drain(..)
        {
            let (name, gpu) = (self.names[name as usize], run.agent(entry, gpu.unwrap_or(0).into()));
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
            self.launches.push(run.profile.add_launch(launch));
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
        if row.width() < self.width || (self.width..row.width()).any(|column| !row.bytes(column).is_empty()) {
            return Err(format!("it has {} fields, and the header {}", row.width(), self.width));
        }
        if row.bytes(0).eq_ignore_ascii_case(b"total") && self.name != 0 {
            return Err("it is a spreadsheet's total".into());
        }
        let [start_ns, end_ns] = match self.times.map(|columns| times(row, columns)) {
            // Some collections of counters have no real times.
            Some(Ok([start, end])) if start == end && self.has_counters() => [0, 0],
            Some(Err(why)) if self.has_counters() => {
                block.untimed.get_or_insert((row.number, why));
                [0, 0]
            }
            times => times.transpose()?.unwrap_or_default(),
        };
        if let Some((name, value)) = self.long {
            let value = row.real(value).ok_or_else(|| format!("{:?} is no number", row.text(value)))?;
            block.values.push(vec![(seen.text(row, name), value)]);
        } else if self.has_counters() {
            block.values.push(
                (0..)
                    .zip(&self.wide)
                    .filter_map(|(position, &column)| Some((position, row.real(column)?)))
                    .collect(),
            );
        }
        let at = |index: usize| number(row, self.dispatch[index]);
        let (id, correlation, launch) = (at(0), at(1), seen.shape(row, self));
        let grid = [at(2).unwrap_or(0), at(3).unwrap_or(1), at(4).unwrap_or(1)];
        let (id, correlation) = (id.or(correlation).unwrap_or(0), correlation.unwrap_or(0));
        block.dispatches.push(Dispatch { start_ns, end_ns, launch, id, correlation, grid });
        block.launched_ns.extend(self.launched.map(|column| row.integer(column).unwrap_or(0)));
        Ok(())
    }

    fn block(&self, seen: &mut Seen, row: &mut Row<'_>) -> Block {
        let mut block = Block::default();
        while row.advance() {
            if let Err(why) = self.row(seen, row, &mut block) {
                block.problems.extend((block.problems.len() < 100).then_some((row.number, why)));
            }
        }
        block
    }
}

pub(super) fn import(run: &mut Run, entry: &Entry, reader: Reader) -> Result<(), String> {
    let (name, launch) = (reader.column(NAME).unwrap_or_default(), LAUNCH.map(|names| reader.column(names)));
    let mut of_launch: Vec<usize> = launch.into_iter().flatten().chain([name]).collect();
    of_launch.sort_unstable();
    let mut columns = Columns {
        width: reader.header.len(),
        name,
        times: reader.column(START).zip(reader.column(END)).map(Into::into),
        launched: reader.column(LAUNCHED),
        launch,
        of_launch: of_launch.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..=run[run.len() - 1]).collect(),
        dispatch: DISPATCH.map(|names| reader.column(names)),
        long: reader.column(LONG[0]).zip(reader.column(LONG[1])),
        wide: wide(&reader),
    };
    let mut names: Vec<String> = columns.wide.iter().map(|&column| reader.header[column].clone()).collect();
    let (is_merged, is_extra) =
        (entry.name() == "pmc_perf.csv", run.is_merged(entry.folder()) && entry.name() != "pmc_perf.csv");
    // The accumulator sums the level counter beside it. That is all that the merged file lacks.
    let level = names
        .iter()
        .find(|name| name.starts_with("sq_") && name.contains("level"))
        .filter(|_| !is_merged)
        .map(|level| format!("{level}_accum"));
    match (level.zip(reader.column(&[ACCUMULATOR])), is_extra) {
        (Some((level, column)), true) => (names, columns.wide) = (vec![level], vec![column]),
        (Some((level, _)), false) => {
            names.iter_mut().filter(|name| *name == ACCUMULATOR).for_each(|name| name.clone_from(&level))
        }
        (None, true) => return Ok(()),
        (None, false) => {}
    }
    // The merged file does not say which counters were counted together.
    let own = run.new_pass();
    let counter = |run: &mut Run, name: &str| {
        let pass = if is_merged { run.new_pass() } else { own };
        run.counter(name, pass)
    };
    let wide: Vec<u32> = names.iter().map(|name| counter(run, name)).collect();
    let (first, mut counted, mut positions, mut long) =
        (run.profile.dispatches.len(), Vec::<Counted>::new(), HashMap::default(), HashMap::default());
    let outcome = reader.read(
        |seen, row| columns.block(seen, row),
        |seen, mut block: Block, first_row| {
            seen.publish(run, entry);
            block
                .problems
                .iter()
                .for_each(|(row, why)| run.profile.problem(left_out(entry, first_row + row, why)));
            if let Some((row, why)) = block.untimed.filter(|_| !is_extra) {
                run.profile.problem(format!(
                    "{}, row {} and maybe others have no times: {why}",
                    entry.shown.display(),
                    first_row + row
                ));
            }
            block
                .dispatches
                .iter_mut()
                .for_each(|dispatch| dispatch.launch = seen.launches[dispatch.launch as usize]);
            if !columns.has_counters() {
                let mut launched = block.launched_ns.into_iter();
                return block
                    .dispatches
                    .into_iter()
                    .for_each(|dispatch| run.profile.add_dispatch(dispatch, launched.next()));
            }
            for (dispatch, values) in block.dispatches.into_iter().zip(block.values) {
                let launch = run.profile.launch(&dispatch);
                let key = (dispatch.id, launch.name, if is_merged { 0 } else { launch.pid }, launch.gpu);
                let position = if columns.long.is_some() {
                    *positions.entry(key).or_insert(counted.len())
                } else {
                    counted.len()
                };
                counted.extend((position == counted.len()).then(|| Counted { dispatch, values: Vec::new() }));
                for (number, value) in values {
                    let Some(&name) = seen.names.get(number as usize).filter(|_| columns.long.is_some())
                    else {
                        counted[position].values.push((wide[number as usize], value));
                        continue;
                    };
                    let index = *long.entry(name).or_insert_with(|| {
                        let name = run.profile.names.get(name).to_owned();
                        counter(run, &name)
                    });
                    // In the merged file, a counter that comes again is from another pass, not another instance.
                    let values = &mut counted[position].values;
                    if !is_merged || values.iter().all(|(known, _)| *known != index) {
                        values.push((index, value));
                    }
                }
            }
        },
    );
    run.drop_if_repeated(first);
    if columns.has_counters() {
        run.join(counted, !is_extra);
    }
    outcome
}
