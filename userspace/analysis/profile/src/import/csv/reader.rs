//! CSV as profilers write it and as spreadsheets save it, read in blocks on all cores.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Condvar, Mutex, PoisonError};

use super::row::{FreeText, MAX_FIELD_OF_LINES, Row};

const BLOCK: usize = 1 << 20;
/// The longest row.
const MAX_ROW: usize = 8 << 20;
const SEPARATORS: &[u8] = b"|\t;,";
const MAX_THREADS: usize = 16;

/// A file whose header has been read.
pub(super) struct Reader {
    /// The names of the columns, in lower case and with `_` for blanks.
    pub(super) header: Vec<String>,
    pub(super) separator: u8,
    /// The rows up to and with the header.
    pub(super) skipped: usize,
    free_text: Option<FreeText>,
    file: File,
    rest: Vec<u8>,
}

/// The last line end of a block that is not inside a field. That is one with an even number of quotes
/// before it; but if there is none near the end, a stray quote has upset the count.
fn last_row_end(block: &[u8]) -> Option<usize> {
    let mut quotes = memchr::memchr_iter(b'"', block).count();
    let mut counted_from = block.len();
    for line_end in memchr::memrchr_iter(b'\n', block)
        .take_while(|at| block.len() - at <= 2 * MAX_FIELD_OF_LINES)
    {
        quotes -= memchr::memchr_iter(b'"', &block[line_end..counted_from]).count();
        counted_from = line_end;
        if quotes % 2 == 0 {
            return Some(line_end);
        }
    }
    memchr::memrchr(b'\n', block)
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        let (mut reader, mut block) = (
            Self {
                header: Vec::new(),
                separator: b',',
                skipped: 0,
                free_text: None,
                file,
                rest: Vec::new(),
            },
            Vec::new(),
        );
        reader.next_block(&mut block)?;
        let text = block.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&block);
        let is_preamble = |line: &&[u8]| {
            // A title has one cell, and a header has more.
            let cells = line
                .split(|byte| SEPARATORS.contains(byte))
                .filter(|cell| !cell.trim_ascii().is_empty());
            cells.count() < 2 || line.starts_with(b"#")
        };
        let preamble: Vec<_> = text
            .split_inclusive(|&byte| byte == b'\n')
            .take_while(is_preamble)
            .collect();
        let text = &text[preamble.iter().map(|line| line.len()).sum()..];
        let first = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        reader.separator = SEPARATORS
            .iter()
            .copied()
            .max_by_key(|&separator| memchr::memchr_iter(separator, first).count())
            .unwrap_or(b',');
        let mut row = Row::new(text, reader.separator);
        row.advance();
        reader.header = (0..row.width())
            .map(|column| {
                row.text(column)
                    .trim_matches('"')
                    .to_lowercase()
                    .replace(' ', "_")
            })
            .collect();
        while reader.header.last().is_some_and(String::is_empty) {
            reader.header.pop();
        }
        reader.skipped = preamble.len() + 1;
        reader.rest = [text.get(row.end()..).unwrap_or_default(), &reader.rest].concat();
        Ok(reader)
    }

    /// The first column that has one of these names, in their order.
    pub(super) fn column(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.header.iter().position(|own| own == name))
    }

    /// Lets the column with one of these names have quotes that are not doubled, as rocprofv3 writes them.
    pub(super) fn allow_raw_quotes(&mut self, names: &[&str]) {
        self.free_text = self.column(names).map(|column| FreeText {
            column,
            width: self.header.len(),
        });
    }

    /// Fills `block` with whole rows. It stays empty at the end.
    fn next_block(&mut self, block: &mut Vec<u8>) -> Result<(), String> {
        block.clear();
        block.append(&mut self.rest);
        loop {
            block.reserve(BLOCK);
            if self
                .file
                .by_ref()
                .take(BLOCK as u64)
                .read_to_end(block)
                .map_err(|error| error.to_string())?
                < BLOCK
            {
                return Ok(());
            }
            if let Some(end) = last_row_end(block) {
                self.rest.extend(block.drain(end + 1..));
                return Ok(());
            }
            if block.len() > MAX_ROW {
                return Err(format!("it has over {MAX_ROW} bytes; is the file CSV?"));
            }
        }
    }

    /// Calls `parse` with each block on any thread, and then `take` with its result, in order, with the
    /// number of the block's first row. Each thread has a state of its own.
    pub(super) fn read<S: Default, T>(
        self,
        parse: impl Fn(&mut S, &mut Row<'_>) -> T + Sync,
        take: impl FnMut(&mut S, T, usize) + Send,
    ) -> Result<(), String> {
        let (separator, blocks) = (
            self.separator,
            self.file.metadata().map_or(0, |metadata| metadata.len()) as usize / BLOCK,
        );
        let free_text = self.free_text;
        let (taker, turn) = (Mutex::new((take, 0usize, self.skipped + 1)), Condvar::new());
        let source = Mutex::new((self, 0usize, Ok(())));
        let work = || {
            let (mut state, mut block) = (S::default(), Vec::new());
            loop {
                let mut guard = source.lock().unwrap_or_else(PoisonError::into_inner);
                let (reader, next, outcome) = &mut *guard;
                *outcome = outcome.clone().and_then(|()| reader.next_block(&mut block));
                if outcome.is_err() || block.is_empty() {
                    return;
                }
                let own = std::mem::replace(next, *next + 1);
                drop(guard);
                let mut row = Row::new(&block, separator).with_free_text(free_text);
                let parsed = parse(&mut state, &mut row);
                let waiting = turn.wait_while(
                    taker.lock().unwrap_or_else(PoisonError::into_inner),
                    |(_, next, _)| *next != own,
                );
                let (take, next, first_row) = &mut *waiting.unwrap_or_else(PoisonError::into_inner);
                take(&mut state, parsed, *first_row);
                (*next, *first_row) = (own + 1, *first_row + row.number.wrapping_add(1));
                turn.notify_all();
            }
        };
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_THREADS)
            .min(blocks);
        std::thread::scope(|scope| {
            // Where no thread can be had, this one does it all.
            (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
        let (.., row) = taker.into_inner().unwrap_or_else(PoisonError::into_inner);
        source
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .2
            .map_err(|why| format!("row {row}: {why}"))
    }

    /// Calls `take` with each row and its number, on this thread.
    pub(super) fn for_each(mut self, mut take: impl FnMut(&Row<'_>, usize)) -> Result<(), String> {
        let (mut block, mut first_row) = (Vec::new(), self.skipped + 1);
        while self
            .next_block(&mut block)
            .map(|()| !block.is_empty())
            .map_err(|why| format!("row {first_row}: {why}"))?
        {
            let mut row = Row::new(&block, self.separator).with_free_text(self.free_text);
            while row.advance() {
                take(&row, first_row + row.number);
            }
            first_row += row.number.wrapping_add(1);
        }
        Ok(())
    }
}
