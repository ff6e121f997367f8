//! Finds the columns of a table of dispatches, by the names that each tool and version gives them.

use std::collections::BTreeSet;

use crate::csv::{Column, ColumnRange, Header};
use crate::import::formats::time_columns::{END, START, TimeColumns};
use crate::import::part::{Part, Source};

type Aliases = &'static [&'static str];

pub(super) const KERNEL_NAME: Aliases = &["kernel_name", "kernelname"];
const GPU: Aliases = &["agent_id", "gpu_id", "gpu-id"];
const QUEUE: Aliases = &["queue_id", "queue-id"];
const PID: Aliases = &["process_id", "pid"];
const TID: Aliases = &["thread_id", "tid"];
const WORKGROUP_X: Aliases = &["workgroup_size_x", "workgroup_size", "wgr"];
const WORKGROUP_Y: Aliases = &["workgroup_size_y"];
const WORKGROUP_Z: Aliases = &["workgroup_size_z"];
const LDS: Aliases = &[
    "lds_block_size",
    "group_segment_size",
    "lds_per_workgroup",
    "lds",
];
const SCRATCH: Aliases = &[
    "scratch_size",
    "private_segment_size",
    "scratch_per_workitem",
    "scr",
];
const VGPR: Aliases = &["vgpr_count", "arch_vgpr", "vgpr"];
const AGPR: Aliases = &["accum_vgpr_count", "accum_vgpr"];
const SGPR: Aliases = &["sgpr_count", "sgpr"];
const WAVE_SIZE: Aliases = &["wave_size"];
const DISPATCH_ID: Aliases = &["dispatch_id", "index"];
const CORRELATION: Aliases = &["correlation_id"];
const GRID_X: Aliases = &["grid_size_x", "grid_size", "grd"];
const GRID_Y: Aliases = &["grid_size_y"];
const GRID_Z: Aliases = &["grid_size_z"];
const LAUNCHED: Aliases = &["dispatchns"];
const COUNTER_NAME: Aliases = &["counter_name"];
const COUNTER_VALUE: Aliases = &["counter_value"];
const UNUSED: Aliases = &[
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

/// In a wide table, every column that is not one of these is a counter.
#[rustfmt::skip]
const NOT_COUNTERS: &[Aliases] = &[
    KERNEL_NAME, GPU, QUEUE, PID, TID, WORKGROUP_X, WORKGROUP_Y, WORKGROUP_Z,
    LDS, SCRATCH, VGPR, AGPR, SGPR, WAVE_SIZE,
    DISPATCH_ID, CORRELATION, GRID_X, GRID_Y, GRID_Z, START, END, LAUNCHED,
    COUNTER_NAME, COUNTER_VALUE, UNUSED,
];

/// The counter that sums whichever level counter of the SQ is collected with it.
const ACCUMULATOR: &str = "sq_accum_prev_hires";

/// The columns of a table of dispatches.
pub(super) struct DispatchColumns {
    pub(super) id: Column,
    pub(super) correlation: Column,
    pub(super) grid: [Column; 3],
    pub(super) times: Option<TimeColumns>,
    /// The time at which the host launched the kernel, which only rocprof gives.
    pub(super) launched: Option<Column>,
    pub(super) launch: LaunchColumns,
    /// All of `launch`, as ranges of neighbours, which are quicker to copy than single cells.
    pub(super) launch_ranges: Vec<ColumnRange>,
    pub(super) counters: CounterLayout,
}

/// The columns that make up a [`Launch`](crate::Launch).
pub(super) struct LaunchColumns {
    pub(super) kernel_name: Column,
    pub(super) gpu: Column,
    pub(super) queue: Column,
    pub(super) pid: Column,
    pub(super) tid: Column,
    pub(super) workgroup: [Column; 3],
    pub(super) lds_bytes: Column,
    pub(super) scratch_bytes: Column,
    pub(super) vgpr: Column,
    pub(super) agpr: Column,
    pub(super) sgpr: Column,
    pub(super) wave_size: Column,
}

/// The way in which a table gives counters.
pub(super) enum CounterLayout {
    /// The table is a kernel trace.
    None,
    /// Each row has the name and the value of one counter.
    Long { name: Column, value: Column },
    /// Each of these columns is a counter. There is at least one.
    Wide(Vec<WideCounter>),
}

pub(super) struct WideCounter {
    pub(super) column: Column,
    /// The index of the counter among the part's columns.
    pub(super) index_in_part: u32,
}

impl DispatchColumns {
    /// Finds the columns, and adds the counters of a wide table to the part.
    pub(super) fn find(header: &Header, part: &mut Part) -> Self {
        let launch = LaunchColumns::find(header);
        Self {
            id: header.column(DISPATCH_ID),
            correlation: header.column(CORRELATION),
            grid: [GRID_X, GRID_Y, GRID_Z].map(|names| header.column(names)),
            times: TimeColumns::are_in(header).then(|| TimeColumns::find(header)),
            launched: header.find(LAUNCHED),
            launch_ranges: ColumnRange::cover(launch.all()),
            launch,
            counters: CounterLayout::find(header, part),
        }
    }
}

impl LaunchColumns {
    fn find(header: &Header) -> Self {
        Self {
            kernel_name: header.column(KERNEL_NAME),
            gpu: header.column(GPU),
            queue: header.column(QUEUE),
            pid: header.column(PID),
            tid: header.column(TID),
            workgroup: [WORKGROUP_X, WORKGROUP_Y, WORKGROUP_Z].map(|names| header.column(names)),
            lds_bytes: header.column(LDS),
            scratch_bytes: header.column(SCRATCH),
            vgpr: header.column(VGPR),
            agpr: header.column(AGPR),
            sgpr: header.column(SGPR),
            wave_size: header.column(WAVE_SIZE),
        }
    }

    /// Returns every field. Rows that agree in all of these are taken to have the same launch.
    fn all(&self) -> Vec<Column> {
        let mut all = vec![self.kernel_name, self.gpu, self.queue, self.pid, self.tid];
        all.extend(self.workgroup);
        all.extend([self.lds_bytes, self.scratch_bytes]);
        all.extend([self.vgpr, self.agpr, self.sgpr, self.wave_size]);
        all
    }
}

impl CounterLayout {
    fn find(header: &Header, part: &mut Part) -> Self {
        if let (Some(name), Some(value)) = (header.find(COUNTER_NAME), header.find(COUNTER_VALUE)) {
            return Self::Long { name, value };
        }
        let columns = wide_columns(header);
        let accumulated = accumulator_name(&columns, part.source);
        let mut counters = Vec::new();
        for (column, name) in columns {
            let name = match &accumulated {
                Some(accumulated) if name == ACCUMULATOR => accumulated,
                // The accumulator is all that the merged file lacks.
                _ if part.source == Source::Supplement => continue,
                _ => name,
            };
            counters.push(WideCounter {
                column,
                index_in_part: part.counter_column(name),
            });
        }
        if counters.is_empty() {
            Self::None
        } else {
            Self::Wide(counters)
        }
    }
}

/// Returns the name for the accumulator of a table, which is that of the level counter that it
/// sums. A file of merged passes has several level counters, so there it does not tell which.
fn accumulator_name(columns: &[(Column, &str)], source: Source) -> Option<String> {
    if source == Source::MergedPasses {
        return None;
    }
    let mut names = columns.iter().map(|(_, name)| name);
    let level = names.find(|name| name.starts_with("sq_") && name.contains("level"))?;
    Some(format!("{level}_accum"))
}

pub(super) fn has_counter_columns(header: &Header) -> bool {
    header.has(COUNTER_NAME) || !wide_columns(header).is_empty()
}

/// Returns the columns that are each a counter, with their names.
fn wide_columns(header: &Header) -> Vec<(Column, &str)> {
    // rocprofv3 writes no wide tables. Its own have `Kind` or `Counter_Name`, and no `gpu_id`.
    let is_of_rocprofv3 = header.has(&["kind"]) || header.has(COUNTER_NAME);
    if is_of_rocprofv3 || !header.has(&["gpu_id", "gpu-id"]) {
        return Vec::new();
    }
    let mut seen = BTreeSet::new();
    let mut columns = Vec::new();
    for (column, name) in header.columns() {
        // A name that comes again is the same counter in another pass.
        if is_counter(name) && seen.insert(name) {
            columns.push((column, name));
        }
    }
    columns
}

/// Whether the column of a wide table with this name, in lower case, is a counter.
pub(crate) fn is_counter(name: &str) -> bool {
    // rocprofiler-compute repeats some columns for each pass, with its number: `queue_id_2`.
    let without_pass = name
        .trim_end_matches(|character: char| character.is_ascii_digit())
        .trim_end_matches('_');
    let mut known = NOT_COUNTERS.iter().copied().flatten();
    !known.any(|&known| known == name || known == without_pass)
}
