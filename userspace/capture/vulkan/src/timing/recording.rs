//! Writes timestamps into one of the program's command buffers, and notes what they are for.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ash::vk;
use gpmu_wire::{Direction, Loss};
use parking_lot::Mutex;

use super::buffers::{Buffers, Place};
use super::labels::LabelEvent;
use super::script::{Chunk, Script, Slot, Source};
use super::storage::{Contents, QUERIES_PER_SLOT, SLOTS, Storage};
use super::timeline::{Groups, Item, Work};
use crate::driver::{Commands, Use};
use crate::shaders::Shader;

/// A command that keeps the GPU busy.
pub(crate) enum Command {
    /// A dispatch of so many workgroups along each axis.
    Dispatch([u32; 3]),
    /// A dispatch whose workgroups are given in a buffer.
    Indirect {
        arguments: vk::Buffer,
        offset: u64,
    },
    Copy {
        from: Place,
        to: Place,
        bytes: Option<u64>,
    },
    FillBuffer {
        filled: vk::Buffer,
        offset: u64,
        size: u64,
    },
    FillImage,
    /// A command that is only counted.
    Other,
    /// The rest of a render pass that has been counted.
    ResumeRendering,
}

/// A timestamp that has yet to be written.
pub(crate) struct Timestamp<'a> {
    commands: Commands<'a>,
    pool: vk::QueryPool,
    query: u32,
}

impl Timestamp<'_> {
    /// Has the GPU note when all earlier commands have ended. On RADV, later ones do not wait.
    pub(crate) fn write(self) {
        let Commands { vk, buffer } = self.commands;
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: `Commands` may write timestamps. The query is this one's alone, and is reset
        // before each execution.
        unsafe { vk.cmd_write_timestamp(buffer, stage, self.pool, self.query) };
    }
}

/// The chunk that a command buffer is filling.
struct OpenChunk {
    chunk: Arc<Chunk>,
    /// The chunk's index among the script's sources.
    source: usize,
}

/// What the layer knows of a command buffer.
pub(crate) struct Recording {
    /// Whether its pool allows timestamps.
    can_be_timed: bool,
    /// Whether anybody wants to know what it does.
    is_wanted: bool,
    pub(crate) script: Script,
    /// The compute shader that is bound, if the layer knows that.
    pub(crate) shader: Option<Arc<Shader>>,
    open: Option<OpenChunk>,
}

impl Recording {
    pub(super) fn new(can_be_timed: bool) -> Self {
        Self {
            can_be_timed,
            is_wanted: true,
            script: Script::default(),
            shader: None,
            open: None,
        }
    }

    pub(super) fn restart(&mut self, is_wanted: bool) {
        *self = Self {
            is_wanted,
            ..Self::new(self.can_be_timed)
        };
    }

    pub(crate) fn add_label(&mut self, event: LabelEvent) {
        if self.is_wanted {
            self.script.items.push(Item::Label(event));
        }
    }

    /// Notes a command and writes its first timestamp. Returns the second, for after the command.
    pub(super) fn add_command<'a>(
        &mut self,
        storage: &Storage,
        buffers: &Mutex<Buffers>,
        commands: Commands<'a>,
        command: Command,
    ) -> Option<Timestamp<'a>> {
        if !self.is_wanted {
            return None;
        }
        let mut work = self.work_of(buffers, &command)?;
        let (chunk, slot) = match self.next_slot(storage) {
            Ok(place) => place,
            Err(loss) => {
                self.script.items.push(Item::Work(work, Err(loss)));
                return None;
            }
        };
        if let Command::Indirect { arguments, offset } = command {
            let is_readable = buffers.lock().is_readable(arguments);
            if is_readable && copy_groups(storage, commands, &chunk, slot, arguments, offset) {
                work = self.dispatch(Groups::Read);
            }
        }
        let timestamp = |number| Timestamp {
            commands,
            pool: chunk.pool.handle,
            query: slot.index * QUERIES_PER_SLOT + number,
        };
        self.script.items.push(Item::Work(work, Ok(slot)));
        timestamp(0).write();
        Some(timestamp(1))
    }

    fn dispatch(&self, groups: Groups) -> Work {
        let shader = self.shader.clone().unwrap_or_default();
        Work::Dispatch { shader, groups }
    }

    /// Describes a command, or else only counts it.
    fn work_of(&mut self, buffers: &Mutex<Buffers>, command: &Command) -> Option<Work> {
        let copy = |direction, bytes| Work::Copy { direction, bytes };
        match *command {
            Command::Dispatch(groups) => Some(self.dispatch(Groups::Given(groups))),
            Command::Indirect { .. } => Some(self.dispatch(Groups::Unknown)),
            Command::Copy { from, to, bytes } => {
                Some(copy(buffers.lock().direction(from, to), bytes))
            }
            Command::FillBuffer {
                filled,
                offset,
                size,
            } => {
                let bytes = buffers.lock().filled_bytes(filled, offset, size);
                Some(copy(Direction::Fill, bytes))
            }
            Command::FillImage => Some(copy(Direction::Fill, None)),
            Command::Other => {
                self.script.other_commands += 1;
                None
            }
            Command::ResumeRendering => {
                self.script.resumes_rendering = true;
                None
            }
        }
    }

    fn next_slot(&mut self, storage: &Storage) -> Result<(Arc<Chunk>, Slot), Loss> {
        if !self.can_be_timed {
            return Err(Loss::NoTimestamps);
        }
        let has_room = |open: &OpenChunk| open.chunk.used_slots.load(Relaxed) < SLOTS;
        let open = match self.open.take().filter(has_room) {
            Some(open) => open,
            None => {
                let chunk = Arc::new(Chunk {
                    pool: storage.pool().ok_or(Loss::NoQueries)?,
                    used_slots: AtomicU32::new(0),
                    groups: OnceLock::new(),
                });
                let source = self.script.add_source(Source::Queries(Arc::clone(&chunk)));
                OpenChunk { chunk, source }
            }
        };
        let open = self.open.insert(open);
        let slot = Slot {
            source: open.source,
            index: open.chunk.used_slots.fetch_add(1, Relaxed),
        };
        Ok((Arc::clone(&open.chunk), slot))
    }

    /// Notes a secondary, and saves the times that it would overwrite.
    pub(super) fn add_secondary(
        &mut self,
        storage: &Storage,
        commands: Commands<'_>,
        next: &Script,
    ) {
        // A secondary with timestamps has dispatches or copies, so it is outside any render pass.
        if self.script.is_overwritten_by(next) && !next.resumes_rendering {
            self.script.save_before(next, storage, commands);
        }
        self.script.append(next);
    }
}

/// Has the GPU copy the arguments of an indirect dispatch to the chunk's page. Returns false if
/// there is no room for one.
fn copy_groups(
    storage: &Storage,
    commands: Commands<'_>,
    chunk: &Chunk,
    slot: Slot,
    arguments: vk::Buffer,
    offset: u64,
) -> bool {
    let page = match chunk.groups.get() {
        Some(page) => page,
        None => match storage.page() {
            Some(page) => chunk.groups.get_or_init(|| page),
            None => return false,
        },
    };
    let in_page = Contents::GROUPS_OFFSET + u64::from(slot.index) * Contents::GROUPS_BYTES;
    let region = vk::BufferCopy {
        src_offset: offset,
        dst_offset: page.offset + in_page,
        size: Contents::GROUPS_BYTES,
    };
    // The program's barriers order the arguments only against the stage that reads them for the
    // dispatch. These two put the copy within that stage.
    commands.barrier(Use::INDIRECT, Use::COPY);
    // SAFETY: The dispatch reads the same bytes, and the buffer was made with the usage for a copy.
    unsafe {
        commands
            .vk
            .cmd_copy_buffer(commands.buffer, arguments, page.buffer, &[region])
    };
    commands.barrier(Use::COPY, Use::INDIRECT);
    true
}
