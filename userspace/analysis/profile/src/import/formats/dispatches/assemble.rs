//! Adds the parsed blocks of a table of dispatches to its part, in the order of the file.

use foldhash::{HashMap, HashSet};

use super::columns::CounterLayout;
use super::parse::{ParsedBlock, RowFault};
use crate::csv::BlockOrigin;
use crate::import::agents::Numbering;
use crate::import::part::{CounterValue, Part, Source};
use crate::model::{Dispatch, Launch, Name};

pub(super) struct Assembler<'a> {
    part: &'a mut Part,
    layout: &'a CounterLayout,
    /// The translation of each worker's numbers.
    workers: Vec<Translation>,
    long_table: LongTable,
}

/// The part's name for each of a worker's texts, and its launch for each of the worker's launches.
#[derive(Default)]
struct Translation {
    names: Vec<Name>,
    launches: Vec<u32>,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(part: &'a mut Part, layout: &'a CounterLayout) -> Self {
        Self {
            part,
            layout,
            workers: Vec::new(),
            long_table: LongTable::default(),
        }
    }

    pub(super) fn add_block(&mut self, mut block: ParsedBlock, origin: BlockOrigin) {
        let part = &mut *self.part;
        if self.workers.len() <= origin.worker {
            self.workers
                .resize_with(origin.worker + 1, Translation::default);
        }
        let translation = &mut self.workers[origin.worker];
        translation.learn(&block, part);
        for dispatch in &mut block.dispatches {
            dispatch.launch = translation.launches[dispatch.launch as usize];
        }
        if block.numbers_only_gpus {
            part.numbering = Numbering::Gpu;
        }
        warn_of_faults(&block, origin.first_row, part);

        match self.layout {
            CounterLayout::None => {
                let mut launched_ns = block.launched_ns.into_iter();
                for dispatch in block.dispatches {
                    part.events.add_dispatch(dispatch, launched_ns.next());
                }
            }
            CounterLayout::Wide(_) => {
                for (dispatch, values) in block.dispatches.into_iter().zip(block.wide_values) {
                    let index = part.add_counted_dispatch(dispatch);
                    part.values[index] = values;
                }
            }
            CounterLayout::Long { .. } => {
                for (dispatch, long) in block.dispatches.into_iter().zip(block.long_values) {
                    let counter = translation.names[long.counter_name as usize];
                    self.long_table.add_row(part, dispatch, counter, long.value);
                }
            }
        }
    }
}

impl Translation {
    /// Adds to the part the texts and the launches that are new in a block.
    fn learn(&mut self, block: &ParsedBlock, part: &mut Part) {
        for text in &block.new_texts {
            self.names.push(part.events.names.add(text));
        }
        for new in &block.new_launches {
            let launch = Launch {
                name: self.names[new.kernel_name as usize],
                gpu: part.gpu_index(new.gpu_number.into()),
                ..new.launch
            };
            self.launches.push(part.events.add_launch(launch));
        }
    }
}

fn warn_of_faults(block: &ParsedBlock, first_row: usize, part: &mut Part) {
    let file = &part.display_path;
    for RowFault { index, why } in &block.left_out {
        part.events.problem(why.left_out(file, first_row + index));
    }
    let describe = |RowFault { index, why }: &RowFault, consequence: &str| {
        let row = first_row + index;
        format!(
            "{}, row {row} and maybe others {consequence}: {why}",
            file.display()
        )
    };
    // The times of a supplement are not used.
    if part.source != Source::Supplement {
        if let Some(fault) = &block.first_without_times {
            part.events.problem(describe(fault, "have no times"));
        }
    }
    if let Some(fault) = &block.first_with_lost_value {
        part.events.problem(describe(fault, "lose a value"));
    }
}

/// What tells the rows of one dispatch from those of others.
#[derive(PartialEq, Eq, Hash)]
struct RowGroup {
    launch: u32,
    id: u32,
    start_ns: u64,
}

/// Gathers the rows of a long table, which has one for each dispatch and counter, into dispatches.
#[derive(Default)]
struct LongTable {
    /// The part's column for the name of each counter.
    columns: HashMap<Name, u32>,
    /// The index of each dispatch in the part.
    dispatches: HashMap<RowGroup, usize>,
    /// The pairs of a dispatch without times and a column for which that has a value.
    untimed_values: HashSet<(usize, u32)>,
}

impl LongTable {
    fn add_row(&mut self, part: &mut Part, dispatch: Dispatch, counter: Name, value: f64) {
        let group = RowGroup {
            launch: dispatch.launch,
            id: dispatch.id,
            start_ns: dispatch.start_ns,
        };
        let index = *self
            .dispatches
            .entry(group)
            .or_insert_with(|| part.add_counted_dispatch(dispatch));
        let column = *self.columns.entry(counter).or_insert_with(|| {
            let written = part.events.names.get(counter).to_owned();
            part.counter_column(&written)
        });

        // A counter has a row for each of its instances, and those are added up later. A later pass
        // repeats the counter, which must not be added. Without times to tell the passes apart,
        // only the order of the rows does: the instances follow each other.
        let values = &mut part.values[index];
        if dispatch.start_ns == 0 {
            let is_first = self.untimed_values.insert((index, column));
            let follows_itself = values.last().is_some_and(|last| last.column == column);
            if !is_first && !follows_itself {
                return;
            }
        }
        values.push(CounterValue { column, value });
    }
}
