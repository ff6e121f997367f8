//! What some command buffers do, in order, and where the times of each command will be.
//!
//! A secondary is appended to the script of its primary, and each primary to that of its submit.
//! A command buffer that runs twice writes to the same queries twice. So before it is appended
//! again, the first results are saved to a page, and the first commands then refer to that.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ash::vk;
use gpmu_wire::Loss;

use super::storage::{
    Contents, Lease, Page, QUERIES_PER_SLOT, QueryPool, QueryResult, SLOTS, Storage,
};
use super::timeline::{Item, Reading};
use crate::driver::{Commands, Use};

/// The queries of up to [`SLOTS`] commands of one command buffer.
pub(super) struct Chunk {
    pub(super) pool: Lease<Arc<QueryPool>>,
    pub(super) used_slots: AtomicU32,
    /// The page to which the workgroups of its indirect dispatches are copied, if it has any.
    pub(super) groups: OnceLock<Lease<Page>>,
}

/// Where the results of some commands are.
#[derive(Clone)]
pub(super) enum Source {
    Queries(Arc<Chunk>),
    Saved(Arc<Lease<Page>>),
    Lost(Loss),
}

impl Source {
    /// Returns a number that is the same for two sources if one would overwrite the other.
    fn identity(&self) -> Option<usize> {
        match self {
            Self::Queries(chunk) => Some(Arc::as_ptr(chunk).addr()),
            Self::Saved(page) => Some(Arc::as_ptr(page).addr()),
            Self::Lost(_) => None,
        }
    }
}

/// The place of one command's results.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// An index into the script's sources.
    pub(super) source: usize,
    pub(super) index: u32,
}

#[derive(Default)]
pub(crate) struct Script {
    pub(super) items: Vec<Item<Slot>>,
    sources: Vec<Source>,
    /// The index of each source that a further execution would overwrite, by its identity.
    unsaved: HashMap<usize, usize>,
    /// The sources that have been saved. They are kept from other use for as long as the script.
    retired: Vec<Source>,
    /// How many commands keep the GPU busy, but are not timed.
    pub(super) other_commands: usize,
    /// Whether it resumes a render pass, in which case no command may come just before it.
    pub(super) resumes_rendering: bool,
}

impl Script {
    /// Adds a source, and returns its index.
    pub(super) fn add_source(&mut self, source: Source) -> usize {
        let index = self.sources.len();
        if let Some(identity) = source.identity() {
            self.unsaved.insert(identity, index);
        }
        self.sources.push(source);
        index
    }

    /// Returns the pools that the commands write to. It is whole only before all has been saved.
    pub(super) fn pools(&self) -> Vec<Arc<QueryPool>> {
        let mut pools = Vec::new();
        for &index in self.unsaved.values() {
            if let Source::Queries(chunk) = &self.sources[index] {
                pools.push(Arc::clone(&chunk.pool));
            }
        }
        pools
    }

    pub(super) fn is_overwritten_by(&self, next: &Self) -> bool {
        next.identities()
            .any(|identity| self.unsaved.contains_key(&identity))
    }

    /// Appends what another command buffer does. Results that it overwrites are lost, unless they
    /// have been saved.
    pub(super) fn append(&mut self, next: &Self) {
        for index in self.take_overwritten_by(next) {
            self.retire(index, Source::Lost(Loss::NoTimestamps));
        }
        let first_source = self.sources.len();
        for source in &next.sources {
            self.add_source(source.clone());
        }
        for item in &next.items {
            self.items.push(item.map(|slot| {
                Ok(Slot {
                    source: first_source + slot.source,
                    ..slot
                })
            }));
        }
        self.other_commands = self.other_commands.saturating_add(next.other_commands);
        self.resumes_rendering |= next.resumes_rendering;
    }

    fn take_overwritten_by(&mut self, next: &Self) -> Vec<usize> {
        next.identities()
            .filter_map(|identity| self.unsaved.remove(&identity))
            .collect()
    }

    /// Yields all that an execution writes to, which includes the pages that it saves to itself.
    fn identities(&self) -> impl Iterator<Item = usize> + '_ {
        self.sources.iter().filter_map(Source::identity)
    }

    fn retire(&mut self, index: usize, successor: Source) {
        let old = std::mem::replace(&mut self.sources[index], successor);
        self.retired.push(old);
    }

    /// Records commands that save the results which `next` would overwrite.
    pub(super) fn save_before(&mut self, next: &Self, storage: &Storage, commands: Commands<'_>) {
        let indices = self.take_overwritten_by(next);
        self.save(&indices, storage, commands);
    }

    /// Records commands that save all results which a later submit could overwrite.
    pub(super) fn save_all(&mut self, storage: &Storage, commands: Commands<'_>) {
        let indices = Vec::from_iter(self.unsaved.drain().map(|(_, index)| index));
        self.save(&indices, storage, commands);
    }

    fn save(&mut self, indices: &[usize], storage: &Storage, commands: Commands<'_>) {
        let first_retired = self.retired.len();
        commands.barrier(Use::ANY_WRITE, Use::ANY_ACCESS);
        for &index in indices {
            let Some(page) = storage.page() else {
                self.retire(index, Source::Lost(Loss::NoQueries));
                continue;
            };
            copy_results(commands, &self.sources[index], &page);
            self.retire(index, Source::Saved(Arc::new(page)));
        }
        commands.barrier(Use::COPY, Use::ALL_LATER);
        for source in &self.retired[first_retired..] {
            if let Source::Queries(chunk) = source {
                reset(commands, &chunk.pool, chunk.used_slots.load(Relaxed));
            }
        }
    }

    /// Returns the items with their results.
    ///
    /// # Safety
    ///
    /// All must have been saved, and the device must have finished that.
    pub(super) unsafe fn read(&self) -> Vec<Item<Reading>> {
        let read_slot = |slot: Slot| match &self.sources[slot.source] {
            Source::Saved(page) => {
                // SAFETY: The caller guarantees that the device has finished with the page.
                let ([start, end], groups) = unsafe { page.read(slot.index) };
                if start.is_available == 0 || end.is_available == 0 {
                    return Err(Loss::DispatchTimes);
                }
                Ok(Reading {
                    start_ticks: start.ticks,
                    end_ticks: end.ticks,
                    groups,
                })
            }
            Source::Queries(_) => Err(Loss::NoQueries),
            &Source::Lost(loss) => Err(loss),
        };
        self.items.iter().map(|item| item.map(read_slot)).collect()
    }
}

/// Records a reset of the queries of a pool's first slots.
pub(super) fn reset(commands: Commands<'_>, pool: &QueryPool, slots: u32) {
    let queries = slots * QUERIES_PER_SLOT;
    // SAFETY: The pool has these queries, and `Commands` may reset them.
    unsafe {
        commands
            .vk
            .cmd_reset_query_pool(commands.buffer, pool.handle, 0, queries)
    };
}

fn copy_results(commands: Commands<'_>, source: &Source, to: &Page) {
    match source {
        Source::Queries(chunk) => {
            let queries = chunk.used_slots.load(Relaxed) * QUERIES_PER_SLOT;
            // Waiting for a query that never comes would hang the GPU, so there is no such flag.
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
            // SAFETY: The pool has these queries, and a page has room for all of a pool's.
            unsafe {
                commands.vk.cmd_copy_query_pool_results(
                    commands.buffer,
                    chunk.pool.handle,
                    0,
                    queries,
                    to.buffer,
                    to.offset + Contents::TIMES_OFFSET,
                    size_of::<QueryResult>() as u64,
                    flags,
                )
            };
            if let Some(groups) = chunk.groups.get() {
                let bytes = u64::from(SLOTS) * Contents::GROUPS_BYTES;
                copy_part(commands, groups, to, Contents::GROUPS_OFFSET, bytes);
            }
        }
        Source::Saved(page) => copy_part(commands, page, to, 0, Contents::BYTES),
        Source::Lost(_) => {}
    }
}

fn copy_part(commands: Commands<'_>, from: &Page, to: &Page, offset: u64, size: u64) {
    let region = vk::BufferCopy {
        src_offset: from.offset + offset,
        dst_offset: to.offset + offset,
        size,
    };
    // SAFETY: The region is within both pages, and two pages never overlap.
    unsafe {
        commands
            .vk
            .cmd_copy_buffer(commands.buffer, from.buffer, to.buffer, &[region])
    };
}
