//! Maps a file into memory. All of this crate's `unsafe` code is here.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

/// The content of a file, which takes no memory until it is read.
#[derive(Debug)]
pub struct Mapped(Mmap);

impl Mapped {
    /// Maps a file for reading. The file must not change while it is mapped.
    #[expect(unsafe_code, reason = "no mapping is safe from other processes")]
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        // SAFETY: The file must not change while it is mapped, which only its owner can ensure.
        // Every reader checks each access, so a change gives wrong bytes, or SIGBUS if the file
        // shrinks.
        let mapping = unsafe { Mmap::map(&file) }?;
        Ok(Self(mapping))
    }

    /// Gives back the memory of a range that has been read. Reading the range again still works.
    #[expect(unsafe_code, reason = "this advice loses data in a private mapping")]
    pub(crate) fn release(&self, range: Range<usize>) {
        if range.is_empty() || range.end > self.len() {
            return;
        }
        let Self(mapping) = self;
        let advice = UncheckedAdvice::DontNeed;
        // SAFETY: The mapping is shared and read-only, so its pages come back from the file
        // unchanged. A failure only leaves the pages in memory.
        let _ = unsafe { mapping.unchecked_advise_range(advice, range.start, range.len()) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Gives back the pages of a file that is read from its start to its end, and reports the progress.
pub(crate) struct ReadPages<'a> {
    file: &'a Mapped,
    released_until: usize,
}

impl<'a> ReadPages<'a> {
    /// The pages are given back in steps of this size.
    const STEP_BYTES: usize = 4 << 20;

    pub(crate) fn new(file: &'a Mapped) -> Self {
        Self {
            file,
            released_until: 0,
        }
    }

    /// Learns that all before `offset` has been read.
    #[inline]
    pub(crate) fn advance_to(&mut self, offset: usize) {
        if offset >= self.released_until + Self::STEP_BYTES {
            self.file.release(self.released_until..offset);
            gpmu_progress::advance((offset - self.released_until) as u64);
            self.released_until = offset;
        }
    }
}
