//! Opens a CSV file, finds its header, and cuts the rest into blocks of whole rows.
//!
//! Only one block for each thread is in memory at a time, however large the file is.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gpmu_text::InvalidText;

use super::delimiters::{LINE_END, MAX_MULTILINE_BYTES, QUOTE};
use super::error::RowError;
use super::header::Header;
use super::row::{Dialect, Row};
use crate::error::ReadError;
use crate::input::InputFile;

pub(super) const BLOCK_BYTES: usize = 1 << 20;
const MAX_ROW_BYTES: usize = 8 << 20;
/// The possible separators. Of two that a header has equally often, the later one is taken.
const SEPARATORS: &[u8] = b"|\t;,";
/// At most so many faulty rows are remembered, which is more than a profile shows.
pub(crate) const MAX_ROW_WARNINGS: usize = 100;

/// A CSV file whose header has been read.
pub(crate) struct Reader {
    header: Header,
    pub(super) dialect: Dialect,
    pub(super) blocks: Blocks,
    pub(super) progress: Progress,
}

impl Reader {
    /// Opens a file, and reads up to its header. Titles, comments and blank rows are skipped.
    pub(crate) fn open(file: &InputFile) -> Result<Self, ReadError> {
        let mut blocks = Blocks {
            file: file.open_text()?,
            file_size: file.size,
            carried: Vec::new(),
        };
        let mut block = Vec::new();
        blocks.read_into(&mut block)?;

        let mut progress = Progress {
            file: file.display_path.clone(),
            next_row: 1,
            first_invalid_text: None,
        };
        let mut table = &block[..];
        for line in lines(&block).take_while(|line| is_preamble(line)) {
            table = &table[line.len()..];
            progress.next_row += 1;
        }

        let mut dialect = Dialect {
            separator: most_frequent_separator(lines(table).next().unwrap_or_default()),
            width: 0,
            raw_quotes: None,
        };
        let mut row = Row::new(table, dialect);
        row.advance();
        let header = Header::new(row.texts());
        dialect.width = header.width();
        progress.advance(1, row.first_invalid_text());
        blocks.carried = [row.rest(), &blocks.carried].concat();
        Ok(Self {
            header,
            dialect,
            blocks,
            progress,
        })
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    pub(crate) fn into_header(self) -> Header {
        self.header
    }

    /// Lets the column with one of these names have quotes that are not doubled, as rocprofv3
    /// writes them.
    pub(crate) fn allow_raw_quotes(&mut self, names: &[&str]) {
        self.dialect.raw_quotes = self.header.find(names);
    }

    /// Calls `visit` with each row, on this thread. A row that it refuses is named in `warnings`.
    pub(crate) fn read_rows(
        mut self,
        warnings: &mut Vec<String>,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), RowError>,
    ) -> Result<(), ReadError> {
        let mut block = Vec::new();
        loop {
            let outcome = self.blocks.read_into(&mut block);
            if outcome.is_err() || block.is_empty() {
                return self.progress.finish(outcome, warnings);
            }
            let mut row = Row::new(&block, self.dialect);
            while row.advance() {
                match visit(&row) {
                    Err(why) if warnings.len() < MAX_ROW_WARNINGS => {
                        let number = self.progress.next_row + row.index();
                        warnings.push(why.left_out(self.progress.file(), number));
                    }
                    _ => {}
                }
            }
            self.progress
                .advance(row.rows_split(), row.first_invalid_text());
        }
    }
}

/// Splits text into lines, each with its line end.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == LINE_END)
}

/// Whether a line before the header is blank, a comment or a title. A title has one cell, and a
/// header has more.
fn is_preamble(line: &[u8]) -> bool {
    let cells = line.split(|byte| SEPARATORS.contains(byte));
    let filled_cells = cells.filter(|cell| !cell.trim_ascii().is_empty());
    line.starts_with(b"#") || filled_cells.count() < 2
}

fn most_frequent_separator(header: &[u8]) -> u8 {
    let separators = SEPARATORS.iter().copied();
    let most_frequent = separators.max_by_key(|&separator| count(separator, header));
    most_frequent.unwrap_or(b',')
}

fn count(byte: u8, text: &[u8]) -> usize {
    memchr::memchr_iter(byte, text).count()
}

/// Counts the rows that have been read, so that messages can give their numbers.
pub(super) struct Progress {
    /// The path by which messages call the file.
    file: PathBuf,
    /// The number of the first row of the next block. The first row of the file is row 1.
    pub(super) next_row: usize,
    /// The number of the first row that has bytes which are not valid text.
    first_invalid_text: Option<usize>,
}

impl Progress {
    fn file(&self) -> &Path {
        &self.file
    }

    /// Moves past a block of so many rows. `invalid_text` is the index of one of them.
    pub(super) fn advance(&mut self, rows: usize, invalid_text: Option<usize>) {
        if let Some(index) = invalid_text {
            self.first_invalid_text.get_or_insert(self.next_row + index);
        }
        self.next_row += rows;
    }

    /// Warns of invalid text, and gives the error that ended the reading its row.
    pub(super) fn finish(
        self,
        outcome: Result<(), ReadError>,
        warnings: &mut Vec<String>,
    ) -> Result<(), ReadError> {
        if let Some(row) = self.first_invalid_text {
            warnings.push(format!("{}, row {row}: {InvalidText}", self.file.display()));
        }
        outcome.map_err(|cause| ReadError::AtRow {
            row: self.next_row,
            cause: Box::new(cause),
        })
    }
}

/// The part of a file that has not been read yet.
pub(super) struct Blocks {
    file: File,
    pub(super) file_size: u64,
    /// The bytes that were read from the file, but follow the last whole row of the previous block.
    carried: Vec<u8>,
}

impl Blocks {
    /// Fills `block` with the next whole rows. At the end of the file it is left empty.
    pub(super) fn read_into(&mut self, block: &mut Vec<u8>) -> Result<(), ReadError> {
        block.clear();
        block.append(&mut self.carried);
        loop {
            block.reserve(BLOCK_BYTES);
            let mut next_bytes = self.file.by_ref().take(BLOCK_BYTES as u64);
            let bytes = next_bytes.read_to_end(block)?;
            gpmu_progress::advance(bytes as u64);
            let is_end_of_file = bytes < BLOCK_BYTES;
            if is_end_of_file {
                return Ok(());
            }
            if let Some(end) = last_row_end(block) {
                self.carried.extend(block.drain(end + 1..));
                return Ok(());
            }
            if block.len() > MAX_ROW_BYTES {
                return Err(ReadError::RowTooLong {
                    limit: MAX_ROW_BYTES,
                });
            }
        }
    }
}

/// Returns the position of the last line end of a block that is not inside a quoted field.
///
/// That is a line end with an even number of quotes before it. If there is none within the length
/// that a field may have, a stray quote has upset the count, and the very last line end is taken.
fn last_row_end(block: &[u8]) -> Option<usize> {
    let mut quotes_before = count(QUOTE, block);
    let mut counted_until = block.len();
    for line_end in memchr::memrchr_iter(LINE_END, block) {
        if block.len() - line_end > 2 * MAX_MULTILINE_BYTES {
            break;
        }
        quotes_before -= count(QUOTE, &block[line_end..counted_until]);
        counted_until = line_end;
        if quotes_before % 2 == 0 {
            return Some(line_end);
        }
    }
    memchr::memrchr(LINE_END, block)
}
