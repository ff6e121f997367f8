//! Reads CSV as profilers write it and as spreadsheets save it. It knows nothing of GPUs.
//!
//! [`Reader::open`] finds the separator and the [`Header`], which gives each [`Column`] by name.
//! [`Reader::read_rows`] then visits each [`Row`], or [`read_in_parallel`] parses blocks of rows on
//! all cores.
//!
//! The rows are split here and not by the `csv` crate, for two reasons. A kernel trace can be
//! gigabytes, and splitting it and parsing its integers takes that crate over twice as long. And
//! that crate lets a stray quote swallow all the rows up to the next quote, where here it costs one
//! row. A test holds the splitter to that crate's results on well-formed files.

mod delimiters;
mod error;
mod header;
mod numbers;
mod parallel;
mod reader;
mod row;
#[cfg(test)]
mod tests;

pub(crate) use self::error::RowError;
pub(crate) use self::header::{Column, ColumnRange, Header};
pub(crate) use self::parallel::{BlockOrigin, read_in_parallel};
pub(crate) use self::reader::{MAX_ROW_WARNINGS, Reader};
pub(crate) use self::row::Row;
