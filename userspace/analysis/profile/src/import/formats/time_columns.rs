//! The columns with the start and the end of an event, which several kinds of CSV file share.

use crate::csv::{Column, Header, Row, RowError};
use crate::model::{MAX_NS, Span};

pub(super) const START: &[&str] = &["start_timestamp", "beginns"];
pub(super) const END: &[&str] = &["end_timestamp", "endns"];

#[derive(Clone, Copy)]
pub(in crate::import) struct TimeColumns {
    start: Column,
    end: Column,
}

impl TimeColumns {
    pub(in crate::import) fn are_in(header: &Header) -> bool {
        header.has(START) && header.has(END)
    }

    pub(super) fn find(header: &Header) -> Self {
        Self {
            start: header.column(START),
            end: header.column(END),
        }
    }

    /// Parses the times of a row, which may be in the wrong order.
    #[inline(always)]
    pub(super) fn parse(self, row: &Row<'_>) -> Result<Span, RowError> {
        Ok(Span {
            start_ns: row.timestamp(self.start)?,
            end_ns: row.timestamp(self.end)?,
        })
    }

    /// Parses the times of a row, and fails if they cannot be true.
    pub(super) fn parse_checked(self, row: &Row<'_>) -> Result<Span, RowError> {
        let span = self.parse(row)?;
        let Span { start_ns, end_ns } = span;
        if start_ns > end_ns || end_ns > MAX_NS {
            return Err(RowError::ImpossibleTimes { start_ns, end_ns });
        }
        Ok(span)
    }
}
