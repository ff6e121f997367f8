//! Splits a block of CSV into rows and fields, without copying them.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use super::delimiters::{Delimiters, QUOTE};
use super::error::RowError;
use super::header::{Column, ColumnRange};
use super::numbers;

/// The words by which tools say that a cell has no value.
const MISSING: [&[u8]; 6] = [b"", b"nan", b"n/a", b"na", b"none", b"null"];
/// A warning quotes at most so many characters of a timestamp.
const MAX_QUOTED_CHARACTERS: usize = 40;

/// The way in which the rows of a file are written.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// The number of columns in the header.
    pub(super) width: usize,
    /// The column whose text may have quotes that are not doubled.
    pub(super) raw_quotes: Option<Column>,
}

/// A cursor over the rows of a block, which gives the cells of the row that it is at.
pub(crate) struct Row<'a> {
    block: &'a [u8],
    dialect: Dialect,
    delimiters: Delimiters<'a>,
    /// The bytes of each field of the current row, without the quotes around them.
    fields: Vec<Range<usize>>,
    /// The position at which the next row starts. It is past the block if that has no last line
    /// end.
    next_start: usize,
    /// The number of rows that have been split, with the blank ones and the current one.
    rows_split: usize,
    /// The index of the first row in which [`Row::text`] met bytes that are not valid text.
    first_invalid_text: Cell<Option<usize>>,
}

impl<'a> Row<'a> {
    /// Makes a cursor that stands before the first row.
    pub(super) fn new(block: &'a [u8], dialect: Dialect) -> Self {
        Self {
            block,
            dialect,
            delimiters: Delimiters::new(block, dialect.separator),
            fields: Vec::new(),
            next_start: 0,
            rows_split: 0,
            first_invalid_text: Cell::new(None),
        }
    }

    /// Moves to the next row that is not blank, and returns whether there is one.
    pub(crate) fn advance(&mut self) -> bool {
        while self.next_start < self.block.len() {
            self.split();
            self.rows_split += 1;
            if self.fields.len() != self.dialect.width {
                if let Some(column) = self.dialect.raw_quotes {
                    self.split_around_raw_quotes(column);
                }
            }
            if self.has_content_from(0) {
                return true;
            }
        }
        false
    }

    /// Splits the next row into its fields.
    fn split(&mut self) {
        // This is the hot loop of an import. As locals, these stay in registers.
        let block = self.block;
        let mut delimiters = self.delimiters;
        let mut start = self.next_start;
        let mut fields = std::mem::take(&mut self.fields);
        let separator = Some(delimiters.separator);
        let byte_at = |position: usize| block.get(position).copied();

        fields.clear();
        loop {
            let mut position = delimiters.next();
            // Most fields have no quotes, and end at a separator.
            while byte_at(position) == separator {
                fields.push(start..position);
                start = position + 1;
                position = delimiters.next();
            }
            let mut quoted = None;
            if position == start && byte_at(position) == Some(QUOTE) {
                quoted = Some(start + 1..delimiters.closing_quote());
                position = delimiters.next();
            }
            // A quote anywhere else has no meaning.
            while byte_at(position) == Some(QUOTE) {
                position = delimiters.next();
            }
            fields.push(quoted.unwrap_or(start..position));
            start = position + 1;
            if byte_at(position) != separator {
                break;
            }
        }

        self.next_start = start;
        self.delimiters = delimiters;
        self.fields = fields;
    }

    /// Splits a row again whose quotes have upset the count of its fields.
    ///
    /// rocprofv3 puts quotes around a name, but does not double the quotes in it:
    ///
    /// ```text
    /// "MARKER_CORE","load "a","b"",51,100,200
    /// ```
    ///
    /// The columns after the name hold no separators, so they are counted back from the end of the
    /// row, and the name is all that is left. If that is not in quotes, the row stays as it is.
    #[cold]
    fn split_around_raw_quotes(&mut self, Column(column): Column) {
        let Some(start) = self.fields.get(column).map(|field| field.start) else {
            return;
        };
        let mut end = (self.next_start - 1).min(self.block.len());
        let mut later_fields = Vec::new();
        for _ in column + 1..self.dialect.width {
            let rest = &self.block[start.min(end)..end];
            let Some(offset) = memchr::memrchr(self.dialect.separator, rest) else {
                return;
            };
            let separator = start + offset;
            later_fields.push(self.without_quotes(separator + 1..end));
            end = separator;
        }
        let has_opening_quote = start > 0 && self.block.get(start - 1) == Some(&QUOTE);
        if has_opening_quote && end > start && self.block[end - 1] == QUOTE {
            self.fields.truncate(column);
            self.fields.push(start..end - 1);
            self.fields.extend(later_fields.into_iter().rev());
        }
    }

    fn without_quotes(&self, field: Range<usize>) -> Range<usize> {
        match self.block[field.clone()] {
            [QUOTE, .., QUOTE] => field.start + 1..field.end - 1,
            _ => field,
        }
    }

    /// Whether any field from this index on is not blank.
    #[inline(always)]
    fn has_content_from(&self, first: usize) -> bool {
        (first..self.fields.len()).any(|index| !self.bytes(Column(index)).is_empty())
    }

    /// Returns the number of rows of the block, with the blank ones, that lie before this one.
    pub(crate) fn index(&self) -> usize {
        self.rows_split.saturating_sub(1)
    }

    pub(super) fn rows_split(&self) -> usize {
        self.rows_split
    }

    pub(super) fn first_invalid_text(&self) -> Option<usize> {
        self.first_invalid_text.get()
    }

    /// Returns the part of the block that follows this row.
    pub(super) fn rest(&self) -> &'a [u8] {
        self.block.get(self.next_start..).unwrap_or_default()
    }

    /// Fails unless the row has a field for each column, as its fields may otherwise have shifted.
    /// Blank fields after the last column do not count.
    #[inline(always)]
    pub(crate) fn check_width(&self) -> Result<(), RowError> {
        let fields = self.fields.len();
        let columns = self.dialect.width;
        if fields < columns || self.has_content_from(columns) {
            return Err(RowError::Width { fields, columns });
        }
        Ok(())
    }

    /// Returns the bytes of a cell, without the blanks around them. Doubled quotes stay doubled.
    #[inline]
    pub(crate) fn bytes(&self, Column(index): Column) -> &'a [u8] {
        match self.fields.get(index) {
            Some(field) => self.block[field.clone()].trim_ascii(),
            None => &[],
        }
    }

    /// Returns neighbouring cells as they are written, from the start of the first one's content to
    /// the end of the last one's.
    #[inline]
    pub(crate) fn raw_bytes(&self, columns: ColumnRange) -> &'a [u8] {
        let first = self.fields.get(columns.first);
        let last = self.fields.get(columns.last);
        match (first, last) {
            (Some(first), Some(last)) => &self.block[first.start..last.end],
            _ => &[],
        }
    }

    /// Returns the text of a cell. If it has invalid bytes, the reader gives a warning at its end.
    pub(crate) fn text(&self, column: Column) -> Cow<'a, str> {
        let decoded = gpmu_text::decode_lossy(self.bytes(column));
        if decoded.warning.is_some() && self.first_invalid_text.get().is_none() {
            self.first_invalid_text.set(Some(self.index()));
        }
        if decoded.text.contains('"') {
            decoded.text.replace("\"\"", "\"").into()
        } else {
            decoded.text
        }
    }

    /// Returns the text of every cell.
    pub(super) fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        (0..self.fields.len()).map(|index| self.text(Column(index)))
    }

    /// Parses a cell as an integer, which may have a label before it, as `Agent 4` has.
    #[inline(always)]
    pub(crate) fn integer(&self, column: Column) -> Option<u64> {
        let field = self.fields.get(column.0)?;
        numbers::plain_integer(self.block, field)
            .or_else(|| numbers::lenient_integer(self.bytes(column)))
    }

    /// Parses a cell as an integer in decimal, or in hexadecimal after `0x`.
    pub(crate) fn address(&self, column: Column) -> Option<u64> {
        match self.text(column).to_lowercase().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => self.integer(column),
        }
    }

    /// Parses a cell as nanoseconds. A mean over passes has a fraction, which is rounded.
    #[inline(always)]
    pub(crate) fn timestamp(&self, column: Column) -> Result<u64, RowError> {
        match self.integer(column) {
            Some(ns) => Ok(ns),
            None => self.fractional_timestamp(column),
        }
    }

    #[cold]
    fn fractional_timestamp(&self, column: Column) -> Result<u64, RowError> {
        numbers::fractional_timestamp(self.bytes(column)).ok_or_else(|| {
            let text = self.text(column);
            RowError::Timestamp(text.chars().take(MAX_QUOTED_CHARACTERS).collect())
        })
    }

    /// Parses a cell as a finite number.
    pub(crate) fn real(&self, column: Column) -> Result<f64, RowError> {
        numbers::real(self.bytes(column), self.dialect.separator)
    }

    /// Whether a cell is empty, or says in words that it has no value.
    pub(crate) fn is_missing(&self, column: Column) -> bool {
        let cell = self.bytes(column);
        MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
    }
}
