//! Reads the tables of a recording that can have millions of rows.
//!
//! Each function looks its columns up once, since a look-up by name compares strings. If only a
//! range of time is wanted, the rows that are far from it are passed over. The caller then makes
//! the exact selection.

use rusqlite::{Result, Statement};

use super::columns::{optional_reference, or_zero, reference};
use crate::calls::Call;
use crate::model::{
    Collective, CopyOrigin, Count, Dispatch, Name, OtherDispatch, Scope, Span, Transfer,
};
use crate::profile::Profile;
use crate::selection::is_near;
use crate::series::Sample;

/// Adds events to a profile that has the tables which they refer to.
pub(super) struct EventReader<'a> {
    profile: &'a mut Profile,
    /// The time that is wanted, unless all of it is.
    time: Option<Span>,
    /// If a time is wanted, the position in the file of each dispatch that has been added.
    dispatch_rows: Vec<usize>,
    dispatch_row_count: usize,
}

impl<'a> EventReader<'a> {
    pub(super) fn new(profile: &'a mut Profile, time: Option<Span>) -> Self {
        Self {
            profile,
            time,
            dispatch_rows: Vec::new(),
            dispatch_row_count: 0,
        }
    }

    fn is_wanted(&self, span: Span) -> bool {
        self.time.is_none_or(|time| is_near(span, time))
    }

    pub(super) fn read_dispatches(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let launch = query.column_index("launch")?;
        let number = query.column_index("number")?;
        let launched_ns = query.column_index("launched_ns")?;
        let start_ns = query.column_index("start_ns")?;
        let end_ns = query.column_index("end_ns")?;
        let grid_x = query.column_index("grid_x")?;
        let grid_y = query.column_index("grid_y")?;
        let grid_z = query.column_index("grid_z")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let span = Span::new(or_zero(row, start_ns)?, or_zero(row, end_ns)?);
            if self.is_wanted(span) {
                let dispatch = Dispatch {
                    launch: reference(row, launch, self.profile.launches.len())?,
                    id: or_zero(row, number)?,
                    start_ns: span.start_ns,
                    end_ns: span.end_ns,
                    correlation: 0,
                    grid: [
                        or_zero(row, grid_x)?,
                        or_zero(row, grid_y)?,
                        or_zero(row, grid_z)?,
                    ],
                };
                self.profile.add_dispatch(dispatch, row.get(launched_ns)?);
                if self.time.is_some() {
                    self.dispatch_rows.push(self.dispatch_row_count);
                }
            }
            self.dispatch_row_count += 1;
        }
        Ok(())
    }

    /// Returns the index in the profile of the dispatch at a position in the file, if it was added.
    fn index_of_dispatch(&self, position: usize) -> Option<usize> {
        match self.time {
            Some(_) => self.dispatch_rows.binary_search(&position).ok(),
            None => Some(position),
        }
    }

    pub(super) fn read_counts(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let dispatch = query.column_index("dispatch")?;
        let counter = query.column_index("counter")?;
        let value = query.column_index("value")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let position = reference(row, dispatch, self.dispatch_row_count)?;
            if let Some(index) = self.index_of_dispatch(position) {
                self.profile.counts.push(Count {
                    dispatch: index as u32,
                    counter: reference(row, counter, self.profile.counters.len())?,
                    value: row.get(value)?,
                });
            }
        }
        Ok(())
    }

    pub(super) fn read_other_dispatches(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let name = query.column_index("name")?;
        let gpu = query.column_index("gpu")?;
        let start_ns = query.column_index("start_ns")?;
        let end_ns = query.column_index("end_ns")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            self.profile.other_dispatches.push(OtherDispatch {
                name: Name(reference(row, name, self.profile.names.count())?),
                gpu: reference(row, gpu, self.profile.gpus.len())?,
                start_ns: row.get(start_ns)?,
                end_ns: row.get(end_ns)?,
            });
        }
        Ok(())
    }

    pub(super) fn read_copies(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let direction = query.column_index("direction")?;
        let start_ns = query.column_index("start_ns")?;
        let end_ns = query.column_index("end_ns")?;
        let bytes = query.column_index("bytes")?;
        // The versions before 3 lack these columns.
        let origin_columns =
            ["gpu", "tid", "launched_ns"].map(|name| query.column_index(name).ok());
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let span = Span::new(or_zero(row, start_ns)?, or_zero(row, end_ns)?);
            if self.is_wanted(span) {
                let mut origin = CopyOrigin::default();
                if let [Some(gpu), Some(tid), Some(launched_ns)] = origin_columns {
                    origin.gpu = optional_reference(row, gpu, self.profile.gpus.len())?;
                    origin.tid = or_zero(row, tid)?;
                    origin.launched_ns = row.get(launched_ns)?;
                }
                let copy = Transfer {
                    direction: Name(reference(row, direction, self.profile.names.count())?),
                    start_ns: span.start_ns,
                    end_ns: span.end_ns.max(span.start_ns),
                    bytes: row.get(bytes)?,
                };
                self.profile.add_copy(copy, origin);
            }
        }
        Ok(())
    }

    pub(super) fn read_collectives(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let dispatch = query.column_index("dispatch")?;
        let operation = query.column_index("operation")?;
        let group = query.column_index("ranks")?;
        let names = self.profile.names.count();
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let position = reference(row, dispatch, self.dispatch_row_count)?;
            if let Some(index) = self.index_of_dispatch(position) {
                self.profile.collectives.push(Collective {
                    dispatch: index as u32,
                    operation: Name(reference(row, operation, names)?),
                    group: Name(reference(row, group, names)?),
                });
            }
        }
        Ok(())
    }

    pub(super) fn read_calls(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let function = query.column_index("function")?;
        let start_ns = query.column_index("start_ns")?;
        let end_ns = query.column_index("end_ns")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let span = Span::new(or_zero(row, start_ns)?, or_zero(row, end_ns)?);
            if self.is_wanted(span) {
                self.profile.calls.push(Call {
                    start_ns: span.start_ns,
                    end_ns: span.end_ns.max(span.start_ns),
                    function: reference(row, function, self.profile.functions.len())?,
                    correlation: 0,
                });
            }
        }
        Ok(())
    }

    /// A scope that was still open gets the end 0.
    pub(super) fn read_scopes(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let name = query.column_index("name")?;
        let pid = query.column_index("pid")?;
        let tid = query.column_index("tid")?;
        let start_ns = query.column_index("start_ns")?;
        let end_ns = query.column_index("end_ns")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let span = Span::new(or_zero(row, start_ns)?, or_zero(row, end_ns)?);
            if span.end_ns == 0 || self.is_wanted(span) {
                self.profile.scopes.push(Scope {
                    name: Name(reference(row, name, self.profile.names.count())?),
                    pid: or_zero(row, pid)?,
                    tid: or_zero(row, tid)?,
                    start_ns: span.start_ns,
                    end_ns: span.end_ns,
                });
            }
        }
        Ok(())
    }

    /// Reads the samples of version 1, which has a row for each.
    pub(super) fn read_samples(&mut self, query: &mut Statement<'_>) -> Result<()> {
        let series = query.column_index("series")?;
        let end_ns = query.column_index("end_ns")?;
        let span_ns = query.column_index("span_ns")?;
        let value = query.column_index("value")?;
        let lost_ns = query.column_index("lost_ns")?;
        let quality_note = query.column_index("doubt")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let end_ns: u64 = or_zero(row, end_ns)?;
            if self.is_wanted(Span::new(end_ns, end_ns)) {
                let series: usize = reference(row, series, self.profile.series.len())?;
                let sample = Sample {
                    start_ns: end_ns.saturating_sub(or_zero(row, span_ns)?),
                    end_ns,
                    doubt: optional_reference(row, quality_note, self.profile.doubts.len())?,
                    value: row.get(value)?,
                    lost_ns: row.get(lost_ns)?,
                };
                self.profile.series[series].samples.push(sample);
            }
        }
        Ok(())
    }
}
