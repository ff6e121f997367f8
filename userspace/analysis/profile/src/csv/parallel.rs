//! Parses the blocks of a large file on all cores, and merges the results in the order of the file.
//!
//! Each worker takes the next block, parses it, and hands in the result. A result that is early is
//! parked, and whichever worker hands in the missing one merges both:
//!
//! ```text
//! worker 0   parses block 0 ................ merges 0, then 1
//! worker 1   parses block 1 .. parks 1 .. parses block 2 ........ merges 2
//! ```
//!
//! So no worker ever waits for another one's result. If one panics, the others run to the end of
//! the file, and the panic then reaches the caller.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::reader::{BLOCK_BYTES, Blocks, Progress, Reader};
use super::row::{Dialect, Row};
use crate::error::ReadError;

/// Reading and merging are serial, which limits how many workers are of use.
const MAX_WORKERS: usize = 16;

/// The origin of the result of a block.
#[derive(Clone, Copy)]
pub(crate) struct BlockOrigin {
    /// The worker that parsed the block, counted from 0.
    pub(crate) worker: usize,
    /// The number in the file of the block's first row, to which [`Row::index`] is added.
    pub(crate) first_row: usize,
}

/// Calls `parse` with each block, on any thread, and then `merge` with its result, in order.
///
/// Each worker has a state `S` of its own, which lasts from one of its blocks to the next.
pub(crate) fn read_in_parallel<S: Default, T: Send>(
    reader: Reader,
    warnings: &mut Vec<String>,
    parse: impl Fn(&mut S, &mut Row<'_>) -> T + Sync,
    merge: impl FnMut(T, BlockOrigin) + Send,
) -> Result<(), ReadError> {
    let whole_blocks = reader.blocks.file_size as usize / BLOCK_BYTES;
    let dialect = reader.dialect;
    let source = Mutex::new(BlockSource {
        blocks: reader.blocks,
        next_block: 0,
        outcome: Ok(()),
    });
    let merger = Mutex::new(Merger {
        merge,
        progress: reader.progress,
        next_block: 0,
        parked: BTreeMap::new(),
    });

    let run = |worker| run_worker(worker, dialect, &source, &parse, &merger);
    if whole_blocks < 2 {
        run(0);
    } else {
        let workers = rayon::current_num_threads().min(MAX_WORKERS);
        rayon::in_place_scope(|scope| {
            for worker in 1..workers.min(whole_blocks) {
                scope.spawn(move |_| run(worker));
            }
            run(0);
        });
    }

    let progress = merger.into_inner().progress;
    progress.finish(source.into_inner().outcome, warnings)
}

fn run_worker<S: Default, T>(
    worker: usize,
    dialect: Dialect,
    source: &Mutex<BlockSource>,
    parse: &impl Fn(&mut S, &mut Row<'_>) -> T,
    merger: &Mutex<Merger<T, impl FnMut(T, BlockOrigin)>>,
) {
    let mut state = S::default();
    let mut block = Vec::new();
    loop {
        let Some(number) = source.lock().take_block(&mut block) else {
            return;
        };
        let mut row = Row::new(&block, dialect);
        let result = parse(&mut state, &mut row);
        let parsed = Parsed {
            result,
            worker,
            rows: row.rows_split(),
            first_invalid_text: row.first_invalid_text(),
        };
        merger.lock().hand_in(number, parsed);
    }
}

/// Deals out the blocks of the file, and numbers them.
struct BlockSource {
    blocks: Blocks,
    next_block: usize,
    /// After an error, no more blocks are read.
    outcome: Result<(), ReadError>,
}

impl BlockSource {
    /// Fills `block` and returns its number, unless the file has ended or failed.
    fn take_block(&mut self, block: &mut Vec<u8>) -> Option<usize> {
        if self.outcome.is_ok() {
            self.outcome = self.blocks.read_into(block);
        }
        if self.outcome.is_err() || block.is_empty() {
            return None;
        }
        self.next_block += 1;
        Some(self.next_block - 1)
    }
}

/// A block that has been parsed.
struct Parsed<T> {
    result: T,
    worker: usize,
    rows: usize,
    first_invalid_text: Option<usize>,
}

/// Puts the results back into the order of the file.
struct Merger<T, F> {
    merge: F,
    progress: Progress,
    /// The number of the block that has to be merged next.
    next_block: usize,
    /// The results that came before that block's, by the numbers of their blocks.
    parked: BTreeMap<usize, Parsed<T>>,
}

impl<T, F: FnMut(T, BlockOrigin)> Merger<T, F> {
    fn hand_in(&mut self, number: usize, parsed: Parsed<T>) {
        self.parked.insert(number, parsed);
        while let Some(parsed) = self.parked.remove(&self.next_block) {
            let origin = BlockOrigin {
                worker: parsed.worker,
                first_row: self.progress.next_row,
            };
            (self.merge)(parsed.result, origin);
            self.progress
                .advance(parsed.rows, parsed.first_invalid_text);
            self.next_block += 1;
        }
    }
}
