//! Parses one block of a table of dispatches. This is the hot loop of an import.
//!
//! A worker cannot touch the part, so it numbers the texts and the launches that it meets by
//! itself. Each block carries those that are new to its worker, and the assembler translates the
//! numbers.

use foldhash::HashMap;

use super::columns::{CounterLayout, DispatchColumns, LaunchColumns, WideCounter};
use crate::csv::{Column, MAX_ROW_WARNINGS, Row, RowError};
use crate::import::part::CounterValue;
use crate::model::{Dispatch, Launch, Name, Span};

/// What a block holds. Its texts and launches have the numbers of the worker that parsed it.
#[derive(Default)]
pub(super) struct ParsedBlock {
    /// The texts and the launches that the worker had not met before, in the order of their
    /// numbers.
    pub(super) new_texts: Vec<String>,
    pub(super) new_launches: Vec<NewLaunch>,
    /// Whether a row calls its agent `GPU 0`, and not `Agent 2`.
    pub(super) numbers_only_gpus: bool,

    /// The dispatch of each row that could be read.
    pub(super) dispatches: Vec<Dispatch>,
    /// Each of these lists is either empty, or has an entry for each of those dispatches.
    pub(super) launched_ns: Vec<u64>,
    pub(super) long_values: Vec<LongValue>,
    pub(super) wide_values: Vec<Vec<CounterValue>>,

    pub(super) left_out: Vec<RowFault>,
    /// The first row whose counters are kept without its times.
    pub(super) first_without_times: Option<RowFault>,
    /// The first row of a wide table of which one value is left out.
    pub(super) first_with_lost_value: Option<RowFault>,
}

pub(super) struct NewLaunch {
    /// The worker's number for the kernel's name.
    pub(super) kernel_name: u32,
    /// The number by which the file calls the GPU.
    pub(super) gpu_number: u32,
    /// The launch, with neither its name nor its GPU set.
    pub(super) launch: Launch,
}

/// The counter of one row of a long table.
pub(super) struct LongValue {
    /// The worker's number for the counter's name.
    pub(super) counter_name: u32,
    pub(super) value: f64,
}

pub(super) struct RowFault {
    /// The index of the row in its block.
    pub(super) index: usize,
    pub(super) why: RowError,
}

impl RowFault {
    fn new(row: &Row<'_>, why: RowError) -> Self {
        let index = row.index();
        Self { index, why }
    }
}

/// What one worker remembers from block to block.
#[derive(Default)]
pub(super) struct BlockParser {
    /// The number of each text, by the bytes of its cell.
    texts: HashMap<Box<[u8]>, u32>,
    /// The number of each launch, by the bytes of its cells, which are quicker to look up than to
    /// parse.
    launches: HashMap<Box<[u8]>, u32>,
    /// The buffer in which the key of each row's launch is built.
    launch_key: Vec<u8>,
}

impl BlockParser {
    pub(super) fn parse_block(
        &mut self,
        columns: &DispatchColumns,
        row: &mut Row<'_>,
    ) -> ParsedBlock {
        let mut block = ParsedBlock::default();
        while row.advance() {
            if let Err(why) = self.parse_row(columns, row, &mut block) {
                if block.left_out.len() < MAX_ROW_WARNINGS {
                    block.left_out.push(RowFault::new(row, why));
                }
            }
        }
        block
    }

    #[inline(always)]
    fn parse_row(
        &mut self,
        columns: &DispatchColumns,
        row: &Row<'_>,
        block: &mut ParsedBlock,
    ) -> Result<(), RowError> {
        row.check_width()?;
        let says_total = row.bytes(Column::FIRST).eq_ignore_ascii_case(b"total");
        if says_total && columns.launch.kernel_name != Column::FIRST {
            return Err(RowError::Rule("it is a spreadsheet's total"));
        }
        let span = parse_times(columns, row, block)?;
        match &columns.counters {
            CounterLayout::None => {}
            &CounterLayout::Long { name, value } => {
                let value = row.real(value)?;
                let counter_name = self.text_number(row, name, block);
                block.long_values.push(LongValue {
                    counter_name,
                    value,
                });
            }
            CounterLayout::Wide(counters) => parse_wide_values(counters, row, block),
        }

        let correlation = number(row, columns.correlation);
        let dispatch = Dispatch {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            launch: self.launch_number(columns, row, block),
            id: number(row, columns.id).or(correlation).unwrap_or(0),
            correlation: correlation.unwrap_or(0),
            grid: dimensions(row, columns.grid),
        };
        block.dispatches.push(dispatch);
        if let Some(column) = columns.launched {
            block.launched_ns.push(row.integer(column).unwrap_or(0));
        }
        Ok(())
    }

    /// Returns the worker's number for the text of a cell.
    fn text_number(&mut self, row: &Row<'_>, column: Column, block: &mut ParsedBlock) -> u32 {
        let bytes = row.bytes(column);
        if let Some(&number) = self.texts.get(bytes) {
            return number;
        }
        let number = self.texts.len() as u32;
        self.texts.insert(bytes.into(), number);
        block.new_texts.push(row.text(column).into());
        number
    }

    /// Returns the worker's number for the launch of a row.
    #[inline(always)]
    fn launch_number(
        &mut self,
        columns: &DispatchColumns,
        row: &Row<'_>,
        block: &mut ParsedBlock,
    ) -> u32 {
        self.launch_key.clear();
        for &range in &columns.launch_ranges {
            let bytes = row.raw_bytes(range);
            self.launch_key.extend_from_slice(bytes);
            // The length keeps the cells `1` and `23` apart from `12` and `3`.
            let length = bytes.len() as u32;
            self.launch_key.extend_from_slice(&length.to_le_bytes());
        }
        match self.launches.get(self.launch_key.as_slice()) {
            Some(&number) => number,
            None => self.add_launch(&columns.launch, row, block),
        }
    }

    /// Parses a launch that the worker has not met before, and returns its number.
    #[cold]
    fn add_launch(
        &mut self,
        columns: &LaunchColumns,
        row: &Row<'_>,
        block: &mut ParsedBlock,
    ) -> u32 {
        let label = row.bytes(columns.gpu).get(..3).unwrap_or_default();
        block.numbers_only_gpus |= label.eq_ignore_ascii_case(b"gpu");
        let new_launch = NewLaunch {
            kernel_name: self.text_number(row, columns.kernel_name, block),
            gpu_number: number(row, columns.gpu).unwrap_or(0),
            launch: Launch {
                name: Name::default(),
                gpu: 0,
                queue: number(row, columns.queue).unwrap_or(0),
                pid: number(row, columns.pid).unwrap_or(0),
                tid: number(row, columns.tid).unwrap_or(0),
                workgroup: dimensions(row, columns.workgroup),
                lds_bytes: number(row, columns.lds_bytes),
                scratch_bytes: number(row, columns.scratch_bytes),
                vgpr: number(row, columns.vgpr),
                agpr: number(row, columns.agpr),
                sgpr: number(row, columns.sgpr),
                wave: number(row, columns.wave_size),
            },
        };
        block.new_launches.push(new_launch);
        let next_number = self.launches.len() as u32;
        let key = self.launch_key.as_slice().into();
        self.launches.insert(key, next_number);
        next_number
    }
}

/// Parses the times of a row, which are 0 if the table has none. Counters are of use even without
/// their times, so only a row of a kernel trace fails for those.
#[inline(always)]
fn parse_times(
    columns: &DispatchColumns,
    row: &Row<'_>,
    block: &mut ParsedBlock,
) -> Result<Span, RowError> {
    let Some(times) = columns.times else {
        return Ok(Span::default());
    };
    match times.parse(row) {
        Err(why) if !matches!(columns.counters, CounterLayout::None) => {
            let fault = RowFault::new(row, why);
            block.first_without_times.get_or_insert(fault);
            Ok(Span::default())
        }
        outcome => outcome,
    }
}

fn parse_wide_values(counters: &[WideCounter], row: &Row<'_>, block: &mut ParsedBlock) {
    let mut values = Vec::new();
    for counter in counters {
        if row.is_missing(counter.column) {
            continue;
        }
        match row.real(counter.column) {
            Ok(value) => values.push(CounterValue {
                column: counter.index_in_part,
                value,
            }),
            Err(why) => {
                let fault = RowFault::new(row, why);
                block.first_with_lost_value.get_or_insert(fault);
            }
        }
    }
    block.wide_values.push(values);
}

/// Parses a cell as a number, which saturates.
#[inline(always)]
fn number(row: &Row<'_>, column: Column) -> Option<u32> {
    let value = row.integer(column)?;
    Some(value.min(u32::MAX.into()) as u32)
}

/// Parses the size of a grid or a workgroup. Some tools give only the total, which is then taken to
/// lie along x. Without even that, x is 0 for unknown.
#[inline(always)]
fn dimensions(row: &Row<'_>, [x, y, z]: [Column; 3]) -> [u32; 3] {
    [
        number(row, x).unwrap_or(0),
        number(row, y).unwrap_or(1),
        number(row, z).unwrap_or(1),
    ]
}
