//! Reads the directory of a recording's polls: its layouts and its chunks. The polls themselves
//! stay in the file.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{Error, Result, Row};

use super::columns::reference;
use crate::model::Span;
use crate::polls::layout::{Field, Layout, SeriesFields};
use crate::polls::stored::{Chunk, NOT_MERGED, StoredGroup};
use crate::polls::summary::WINDOWS_NS;
use crate::series::Series;
use crate::sql::Database;

/// A layout, and the index of the group that has its series.
struct GroupLayout {
    layout: Arc<Layout>,
    group: usize,
}

/// The rows of one layout, as far as they have been read.
#[derive(Default)]
struct LayoutRows {
    series: Vec<usize>,
    fields: Vec<SeriesFields>,
}

/// The directory, as far as it has been read.
#[derive(Default)]
pub(super) struct Directory {
    layouts: HashMap<i64, GroupLayout>,
    groups: Vec<StoredGroup>,
}

fn damaged(cause: &'static str) -> Error {
    Error::ToSqlConversionFailure(cause.into())
}

impl Directory {
    /// Reads the layouts. Those that come before any damage are kept.
    pub(super) fn read_layouts(&mut self, database: &Database, series: &[Series]) -> Result<()> {
        let mut rows_of_layout: BTreeMap<i64, LayoutRows> = BTreeMap::new();
        let outcome = read_layout_rows(database, series, &mut rows_of_layout);
        if outcome.is_err() {
            rows_of_layout.pop_last();
        }
        let mut group_of_series: HashMap<Vec<usize>, usize> = HashMap::default();
        for (id, LayoutRows { series, fields }) in rows_of_layout {
            let group = *group_of_series.entry(series).or_insert_with_key(|series| {
                self.groups.push(StoredGroup {
                    series: series.clone(),
                    ..StoredGroup::default()
                });
                self.groups.len() - 1
            });
            let layout = Arc::new(Layout::new(fields));
            self.layouts.insert(id, GroupLayout { layout, group });
        }
        outcome
    }

    /// Reads the chunks of a file that has `file_bytes`. A chunk whose layout is lost is left out.
    pub(super) fn read_chunks(&mut self, database: &Database, file_bytes: u64) -> Result<()> {
        let mut query = database.prepare(
            "SELECT layout, window_ns, first_poll, polls, start_ns, end_ns
             FROM chunks ORDER BY rowid",
        )?;
        let mut rows = query.query([])?;
        // Every sample takes at least a byte. The file may have grown since it was measured.
        let mut samples_left = file_bytes.saturating_mul(2);
        let mut outcome = Ok(());
        while let Some(row) = rows.next()? {
            let Some(GroupLayout { layout, group }) = self.layouts.get(&row.get(0)?) else {
                outcome = Err(damaged("a chunk has no layout"));
                continue;
            };
            let chunk = Chunk {
                layout: Arc::clone(layout),
                first_poll: row.get(2)?,
                polls: row.get(3)?,
                span: Span::new(row.get(4)?, row.get(5)?),
            };
            let samples = u64::from(chunk.polls).saturating_mul(layout.fields.len() as u64);
            let remaining = samples_left.checked_sub(samples);
            samples_left = remaining.ok_or(damaged("it has more samples than the file holds"))?;

            let group = &mut self.groups[*group];
            let window_ns: u64 = row.get(1)?;
            if window_ns == NOT_MERGED {
                group.chunks.push(chunk);
            } else if let Some(level) = WINDOWS_NS.iter().position(|&ns| ns == window_ns) {
                group.summaries[level].push(chunk);
            }
        }
        outcome
    }

    /// Returns the time at which the first poll starts.
    pub(super) fn start_ns(&self) -> Option<u64> {
        let chunks = self.groups.iter().flat_map(|group| &group.chunks);
        chunks.map(|chunk| chunk.span.start_ns).min()
    }

    /// Whether the polls of each group were appended in order of time, as a recorder does.
    pub(super) fn is_in_order(&self) -> bool {
        let follows = |pair: &[Chunk]| pair[0].span.end_ns <= pair[1].span.start_ns;
        let mut groups = self.groups.iter();
        groups.all(|group| group.chunks.windows(2).all(follows))
    }

    /// Returns the groups that have any polls.
    pub(super) fn into_groups(mut self) -> Vec<StoredGroup> {
        self.groups.retain(|group| !group.chunks.is_empty());
        self.groups
    }
}

fn read_layout_rows(
    database: &Database,
    all_series: &[Series],
    rows_of_layout: &mut BTreeMap<i64, LayoutRows>,
) -> Result<()> {
    let mut query = database.prepare(
        "SELECT layout, series, is_real, value_at, value_bytes, lost_at, lost_bytes,
           doubt_at, doubt_bytes
         FROM layouts ORDER BY layout, series",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let layout = rows_of_layout.entry(row.get(0)?).or_default();
        let series: usize = reference(row, 1, all_series.len())?;
        let fields = SeriesFields {
            is_real: row.get(2)?,
            value: field_at(row, 3)?,
            lost: field_at(row, 5)?,
            note: field_at(row, 7)?,
        };
        let key = &all_series[series].key;
        let fits_group = layout.series.last().is_none_or(|&previous| {
            let previous_key = &all_series[previous].key;
            previous < series && previous_key.gpu == key.gpu && previous_key.kind == key.kind
        });
        if !fits_group || !fields.is_valid() {
            return Err(damaged("a layout is not valid"));
        }
        layout.series.push(series);
        layout.fields.push(fields);
    }
    Ok(())
}

/// Reads a field from the two columns that start at `column`.
fn field_at(row: &Row<'_>, column: usize) -> Result<Field> {
    Ok(Field {
        at: row.get(column)?,
        bytes: row.get(column + 1)?,
    })
}
