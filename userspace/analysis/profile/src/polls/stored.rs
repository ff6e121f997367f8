//! The polls of a recording that have been left in its file, and are read when they are needed.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Statement;

use super::layout::{Layout, Record};
use super::summary::WINDOWS_NS;
use crate::model::Span;
use crate::sql::Database;

/// A chunk of polls that are not merged has this length of window.
pub(crate) const NOT_MERGED: u64 = 0;

const READ_POLLS: &str = "SELECT end_ns, span_ns, record FROM polls WHERE id BETWEEN ? AND ?";

/// The polls of one group that were written together, and have consecutive ids.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub(crate) layout: Arc<Layout>,
    pub(crate) first_poll: i64,
    pub(crate) polls: u32,
    /// The time from the start of the first poll to the end of the last.
    pub(crate) span: Span,
}

/// The chunks of one group.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredGroup {
    /// The indices of the group's series in the profile.
    pub(crate) series: Vec<usize>,
    /// The chunks of the polls themselves, in order of time.
    pub(crate) chunks: Vec<Chunk>,
    /// The chunks of the summaries for each of [`WINDOWS_NS`].
    pub(crate) summaries: [Vec<Chunk>; WINDOWS_NS.len()],
    /// If a part of the profile has been selected, the exact span of the polls that are in it.
    pub(crate) selected: Option<SelectedPolls>,
}

/// The polls of a group that a selection keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SelectedPolls {
    /// The earliest and the latest end that such a poll has.
    pub(crate) ends: Span,
    /// The start of the first.
    pub(crate) start_ns: u64,
}

/// Some chunks, of which only the polls that end in `ends` are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub(crate) chunks: &'a [Chunk],
    pub(crate) ends: Span,
}

impl<'a> Stretch<'a> {
    /// Leaves out the chunks that have no poll which ends in `ends`.
    pub(crate) fn new(chunks: &'a [Chunk], ends: Span) -> Self {
        let chunks = &chunks[chunks.partition_point(|chunk| chunk.span.end_ns < ends.start_ns)..];
        let chunks = &chunks[..chunks.partition_point(|chunk| chunk.span.start_ns <= ends.end_ns)];
        Self { chunks, ends }
    }

    /// Returns the polls of the chunks, which can be a few more than are wanted.
    pub(crate) fn polls(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.polls)).sum()
    }
}

impl StoredGroup {
    /// Returns the time from the start of the first poll to the end of the last.
    pub(crate) fn span(&self) -> Option<Span> {
        if let Some(selected) = self.selected {
            return Some(Span::new(selected.start_ns, selected.ends.end_ns));
        }
        Some(self.chunks.first()?.span.union(self.chunks.last()?.span))
    }

    /// Returns, in order of time, the stretches that have the polls which end in `ends`.
    ///
    /// They are summaries, if any have windows of at most `max_window_ns`. The latest polls may
    /// have no such summary yet, so finer summaries follow, and then the polls themselves.
    pub(crate) fn stretches(&self, mut ends: Span, max_window_ns: u64) -> Vec<Stretch<'_>> {
        if let Some(selected) = self.selected {
            // A summary would reach beyond the selection.
            return vec![Stretch::new(&self.chunks, ends.intersection(selected.ends))];
        }
        let mut stretches = Vec::new();
        for (chunks, window_ns) in self.summaries.iter().zip(WINDOWS_NS).rev() {
            if window_ns > max_window_ns {
                continue;
            }
            let Some(last) = chunks.last() else {
                continue;
            };
            stretches.push(Stretch::new(chunks, ends));
            let next_window_ns = (last.span.end_ns / window_ns + 1) * window_ns;
            ends.start_ns = ends.start_ns.max(next_window_ns);
        }
        stretches.push(Stretch::new(&self.chunks, ends));
        stretches
    }
}

/// The file that has the polls.
pub(crate) struct PollFile {
    /// The path that a warning names.
    display_path: PathBuf,
    /// There is a connection for each thread that may read at the same time. They stay open, so the
    /// file can be read even after it has been replaced.
    connections: Vec<Mutex<Database>>,
    /// The number of the profile's notes, which the polls refer to.
    note_count: usize,
    /// The number of polls that could not be read, by the first poll of their chunk.
    unreadable: Mutex<BTreeMap<i64, u32>>,
}

// A profile may be used inside `catch_unwind`. A panic during a read only ends a transaction that
// has changed nothing, so these locks need no poisoning.
impl UnwindSafe for PollFile {}
impl RefUnwindSafe for PollFile {}

impl fmt::Debug for PollFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display_path.fmt(formatter)
    }
}

impl PollFile {
    /// `connections` has at least one.
    pub(crate) fn new(
        display_path: PathBuf,
        connections: Vec<Database>,
        note_count: usize,
    ) -> Self {
        Self {
            display_path,
            connections: connections.into_iter().map(Mutex::new).collect(),
            note_count,
            unreadable: Mutex::default(),
        }
    }

    /// Shows `visit` each poll of some stretches. A poll that is damaged is left out and counted.
    pub(crate) fn read(&self, stretches: &[Stretch<'_>], visit: &mut dyn FnMut(Span, Record<'_>)) {
        let free = self.connections.iter().find_map(Mutex::try_lock);
        let database = free.unwrap_or_else(|| self.connections[0].lock());
        // Without a transaction, each chunk would take the file's lock anew.
        let _transaction = database.begin();
        let mut query = database.prepare(READ_POLLS).ok();
        let mut buffer = Vec::new();
        for stretch in stretches {
            for chunk in stretch.chunks {
                let mut intact = 0;
                let mut visit_wanted = |span: Span, record: Record<'_>| {
                    intact += 1;
                    if stretch.ends.contains(span.end_ns) {
                        visit(span, record);
                    }
                };
                if let Some(query) = &mut query {
                    // The polls that an error leaves unread are counted below.
                    let _ = self.read_chunk(query, chunk, &mut buffer, &mut visit_wanted);
                }
                if intact < chunk.polls {
                    let mut unreadable = self.unreadable.lock();
                    unreadable.insert(chunk.first_poll, chunk.polls - intact);
                }
                gpmu_progress::advance(chunk.polls.into());
            }
        }
    }

    fn read_chunk(
        &self,
        query: &mut Statement<'_>,
        chunk: &Chunk,
        buffer: &mut Vec<u8>,
        visit: &mut impl FnMut(Span, Record<'_>),
    ) -> rusqlite::Result<()> {
        let last_poll = chunk.first_poll.saturating_add(i64::from(chunk.polls) - 1);
        let mut rows = query.query([chunk.first_poll, last_poll])?;
        for _ in 0..chunk.polls {
            let Some(row) = rows.next()? else {
                break;
            };
            let end_ns: u64 = row.get(0)?;
            let span = Span::new(end_ns.saturating_sub(row.get(1)?), end_ns);
            let bytes = row.get_ref(2)?.as_blob()?;
            let record = chunk.layout.check(bytes, self.note_count, buffer);
            match record {
                Some(record) if chunk.span.union(span) == chunk.span => visit(span, record),
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns a warning if any of the polls that were asked for could not be read.
    pub(crate) fn problem(&self) -> Option<String> {
        let polls: u64 = self
            .unreadable
            .lock()
            .values()
            .copied()
            .map(u64::from)
            .sum();
        (polls > 0).then(|| {
            format!(
                "{}: {polls} of its polls are damaged or missing, and are left out",
                self.display_path.display()
            )
        })
    }
}

/// The polls that a profile has left in its file.
#[derive(Clone, Debug)]
pub(crate) struct StoredPolls {
    pub(crate) file: Arc<PollFile>,
    /// Each group has at least one poll.
    pub(crate) groups: Vec<StoredGroup>,
}
