//! The file to which the program appends its events, kept small and with room to spare.
//!
//! The recorder frees the blocks behind what it has read, and reserves some ahead. So the file
//! takes a few megabytes however long the run is, and has room even if others fill its disk. If
//! `$TMPDIR` has no room from the start, the file is in memory, and its path is under `/proc`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};

/// A longer line is cut into pieces, which are then refused as invalid.
const MAX_LINE_BYTES: usize = 64 << 10;
/// This much is reserved ahead of the reading. It holds some 80,000 events.
const RESERVED_BYTES: u64 = 8 << 20;
/// Blocks are freed and reserved in steps of this size.
const STEP_BYTES: u64 = 256 << 10;

pub(super) struct EventFile {
    /// The file in `$TMPDIR`, unless it is in memory.
    temporary: Option<gpmu_scratch::File>,
    path: PathBuf,
    reader: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    unfinished_line: Vec<u8>,
    read_bytes: u64,
    /// The blocks before `freed_bytes` are freed, and those before `reserved_bytes` exist.
    freed_bytes: u64,
    reserved_bytes: u64,
    /// The size that no process may write a file beyond.
    size_limit: u64,
    has_run_out: bool,
}

impl EventFile {
    pub(super) fn create() -> io::Result<Self> {
        let has_room = |file: &gpmu_scratch::File| reserve(file.as_file(), 0).is_ok();
        let temporary = gpmu_scratch::file().ok().filter(has_room);
        let file = match &temporary {
            Some(temporary) => temporary.reopen()?,
            None => memfd_create("gpmu-events", MFdFlags::MFD_CLOEXEC)?.into(),
        };
        let path = match &temporary {
            Some(temporary) => temporary.path().into(),
            None => format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(),
        };
        let (size_limit, _hard_limit) = getrlimit(Resource::RLIMIT_FSIZE)?;
        Ok(Self {
            temporary,
            path,
            reader: BufReader::new(file),
            unfinished_line: Vec::new(),
            read_bytes: 0,
            freed_bytes: 0,
            reserved_bytes: RESERVED_BYTES,
            size_limit,
            has_run_out: false,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.temporary.is_none()
    }

    /// Replaces `line` by the next one, and returns false if no whole line has been written yet.
    pub(super) fn next_line(&mut self, line: &mut Vec<u8>) -> bool {
        let unfinished = &mut self.unfinished_line;
        let known_bytes = unfinished.len();
        // After an error the line is incomplete, and the next call tries again.
        let mut limited = self.reader.by_ref().take(MAX_LINE_BYTES as u64);
        let _ = limited.read_until(b'\n', unfinished);
        self.read_bytes += (unfinished.len() - known_bytes) as u64;
        if !unfinished.ends_with(b"\n") && unfinished.len() < MAX_LINE_BYTES {
            return false;
        }
        line.clear();
        line.append(unfinished);
        true
    }

    pub(super) fn take_unfinished_line(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unfinished_line)
    }

    /// Frees what has been read, and reserves as much again. The first time that the file has no
    /// more room, this returns the cause and the remedy.
    pub(super) fn make_room(&mut self) -> Option<&'static str> {
        let file = self.reader.get_ref();
        let whole_steps = self.read_bytes / STEP_BYTES * STEP_BYTES;
        if whole_steps > self.freed_bytes {
            let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let length = whole_steps - self.freed_bytes;
            // A file system that cannot do this keeps the blocks.
            let _ = fallocate(file, hole, self.freed_bytes as i64, length as i64);
            self.freed_bytes = whole_steps;
        }
        let wanted_bytes = self.freed_bytes + RESERVED_BYTES;
        let is_short = self.reserved_bytes < wanted_bytes;
        if is_short && (self.is_in_memory() || reserve(file, self.freed_bytes).is_ok()) {
            self.reserved_bytes = wanted_bytes;
        }

        let cause = if self.read_bytes >= self.size_limit {
            "their file has reached the limit on a file's size; raise it with 'ulimit -f'"
        } else if self.read_bytes >= self.reserved_bytes {
            "$TMPDIR is full; set it to a folder with more room"
        } else {
            return None;
        };
        let is_news = !std::mem::replace(&mut self.has_run_out, true);
        is_news.then_some(cause)
    }
}

/// Reserves blocks from an offset on. The file's size stays, so the program still appends there.
fn reserve(file: &File, offset: u64) -> nix::Result<()> {
    let flags = FallocateFlags::FALLOC_FL_KEEP_SIZE;
    fallocate(file, flags, offset as i64, RESERVED_BYTES as i64)
}
