//! Writes the samples of a recording as chunks of polls, and keeps their summaries up to date.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::{Result, Transaction, params};

use crate::model::Span;
use crate::polls::OwnedPoll;
use crate::polls::layout::Layout;
use crate::polls::stored::NOT_MERGED;
use crate::polls::summary::{OpenWindow, WINDOWS_NS};
use crate::profile::Profile;
use crate::sampled::PollQuery;
use crate::series::{Kind, NotePriority, QualityNote};

/// A chunk has at most this many polls. One large value widens its field in all of them.
const MAX_CHUNK_POLLS: usize = 128;
/// Summaries wait for this many before they are written. Until then, a reader uses finer ones.
const SUMMARY_CHUNK_POLLS: usize = 32;
/// A new layout costs as much as several polls. So one of this many latest is used again, if its
/// records are longer than need be by at most one part in `WASTE_DIVISOR`, and a word.
const REMEMBERED_LAYOUTS: usize = 16;
const WASTE_DIVISOR: usize = 8;

/// What has to be remembered of the polls from one append to the next.
#[derive(Clone, Default)]
pub(super) struct PollWriter {
    /// The groups, by the indices of their series.
    groups: BTreeMap<Vec<usize>, GroupWriter>,
    next_layout: i64,
}

#[derive(Clone)]
struct GroupWriter {
    layouts: WrittenLayouts,
    summaries: [SummaryWriter; WINDOWS_NS.len()],
}

#[derive(Clone)]
struct SummaryWriter {
    window_ns: u64,
    open: OpenWindow,
    /// The summaries that are complete, and have not been written.
    closed: Vec<OwnedPoll>,
    layouts: WrittenLayouts,
}

/// The latest layouts that are in the file, the oldest first.
#[derive(Clone, Default)]
struct WrittenLayouts(Vec<WrittenLayout>);

#[derive(Clone)]
struct WrittenLayout {
    id: i64,
    layout: Arc<Layout>,
}

impl PollWriter {
    /// Inserts the samples of a profile. After an error, this writer must not be used again.
    pub(super) fn insert(&mut self, sql: &Transaction<'_>, profile: &Profile) -> Result<()> {
        let priorities = Vec::from_iter(profile.doubts.iter().map(QualityNote::priority));
        for group in profile.poll_groups(PollQuery::default(), |_| true) {
            let series = group.series();
            let kind = profile.series[series[0]].key.kind;
            let writer = self.groups.entry(series.into());
            let writer = writer.or_insert_with(|| GroupWriter::new(kind));
            let mut chunks = ChunkWriter {
                sql,
                series,
                next_layout: &mut self.next_layout,
            };

            let mut polls = Vec::new();
            let mut outcome = Ok(());
            group.visit(|poll| {
                if outcome.is_err() {
                    return;
                }
                polls.push(OwnedPoll {
                    span: poll.span(),
                    values: poll.values().clone(),
                });
                if polls.len() == MAX_CHUNK_POLLS {
                    outcome = writer.insert(&mut chunks, &polls, &priorities);
                    polls.clear();
                }
            });
            outcome?;
            writer.insert(&mut chunks, &polls, &priorities)?;
        }
        Ok(())
    }

    /// Inserts the summaries that are still waiting, at the end of a recording.
    pub(super) fn finish(mut self, sql: &Transaction<'_>) -> Result<()> {
        for (series, group) in &mut self.groups {
            let mut chunks = ChunkWriter {
                sql,
                series,
                next_layout: &mut self.next_layout,
            };
            for summary in &mut group.summaries {
                summary.closed.extend(summary.open.close());
                summary.flush(&mut chunks)?;
            }
        }
        Ok(())
    }
}

impl GroupWriter {
    fn new(kind: Kind) -> Self {
        Self {
            layouts: WrittenLayouts::default(),
            summaries: WINDOWS_NS.map(|window_ns| SummaryWriter {
                window_ns,
                open: OpenWindow::new(window_ns, kind),
                closed: Vec::new(),
                layouts: WrittenLayouts::default(),
            }),
        }
    }

    fn insert(
        &mut self,
        chunks: &mut ChunkWriter<'_>,
        polls: &[OwnedPoll],
        priorities: &[NotePriority],
    ) -> Result<()> {
        let has_no_number = |poll: &OwnedPoll| poll.values.values.iter().any(|v| v.is_nan());
        if polls.iter().any(has_no_number) {
            let cause = "the value of a sample is not a number";
            return Err(rusqlite::Error::ToSqlConversionFailure(cause.into()));
        }
        chunks.insert(polls, NOT_MERGED, &mut self.layouts)?;
        for summary in &mut self.summaries {
            for poll in polls {
                summary.closed.extend(summary.open.add(poll, priorities));
            }
            if summary.closed.len() >= SUMMARY_CHUNK_POLLS {
                summary.flush(chunks)?;
            }
        }
        Ok(())
    }
}

impl SummaryWriter {
    fn flush(&mut self, chunks: &mut ChunkWriter<'_>) -> Result<()> {
        let polls = std::mem::take(&mut self.closed);
        chunks.insert(&polls, self.window_ns, &mut self.layouts)
    }
}

/// Inserts the chunks of one group.
struct ChunkWriter<'a> {
    sql: &'a Transaction<'a>,
    series: &'a [usize],
    next_layout: &'a mut i64,
}

impl ChunkWriter<'_> {
    /// Inserts some polls as one chunk, unless there are none.
    fn insert(
        &mut self,
        polls: &[OwnedPoll],
        window_ns: u64,
        layouts: &mut WrittenLayouts,
    ) -> Result<()> {
        let Some(span) = polls.iter().map(|poll| poll.span).reduce(Span::union) else {
            return Ok(());
        };
        let WrittenLayout { id, layout } = self.layout_for(polls, layouts)?;
        let mut insert = self
            .sql
            .prepare_cached("INSERT INTO polls (end_ns, span_ns, record) VALUES (?, ?, ?)")?;
        let mut record = Vec::new();
        for poll in polls {
            layout.pack(&poll.values, &mut record);
            insert.execute(params![poll.span.end_ns, poll.span.length_ns(), record])?;
        }
        let first_poll = self.sql.last_insert_rowid() + 1 - polls.len() as i64;
        let mut insert = self.sql.prepare_cached(
            "INSERT INTO chunks (layout, window_ns, first_poll, polls, start_ns, end_ns)
             VALUES (?, ?, ?, ?, ?, ?)",
        )?;
        insert.execute((
            id,
            window_ns,
            first_poll,
            polls.len(),
            span.start_ns,
            span.end_ns,
        ))?;
        Ok(())
    }

    /// Returns a layout that holds some polls, and inserts it if it is new.
    fn layout_for(
        &mut self,
        polls: &[OwnedPoll],
        WrittenLayouts(written): &mut WrittenLayouts,
    ) -> Result<WrittenLayout> {
        let smallest = Layout::for_polls(polls, None);
        let max_bytes = smallest.bytes + smallest.bytes / WASTE_DIVISOR + size_of::<u64>();
        let suitable = written
            .iter()
            .filter(|known| known.layout.bytes <= max_bytes && known.layout.can_hold(&smallest));
        if let Some(known) = suitable.min_by_key(|known| known.layout.bytes) {
            return Ok(known.clone());
        }

        // A value that hovers round the limit of a width keeps the wider field.
        let latest = written.last().map(|known| &*known.layout);
        let widened = Layout::for_polls(polls, latest);
        let layout = if widened.bytes <= max_bytes {
            widened
        } else {
            smallest
        };
        let new = WrittenLayout {
            id: self.insert_layout(&layout)?,
            layout: Arc::new(layout),
        };
        if written.len() == REMEMBERED_LAYOUTS {
            written.remove(0);
        }
        written.push(new.clone());
        Ok(new)
    }

    fn insert_layout(&mut self, layout: &Layout) -> Result<i64> {
        let id = *self.next_layout;
        *self.next_layout += 1;
        let mut insert = self.sql.prepare_cached(
            "INSERT INTO layouts (
               layout, series, is_real, value_at, value_bytes, lost_at, lost_bytes,
               doubt_at, doubt_bytes)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for (series, fields) in self.series.iter().zip(&layout.fields) {
            insert.execute(params![
                id,
                series,
                fields.is_real,
                fields.value.at,
                fields.value.bytes,
                fields.lost.at,
                fields.lost.bytes,
                fields.note.at,
                fields.note.bytes,
            ])?;
        }
        Ok(id)
    }
}
