//! Memory that is shared with a GPU.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use crate::Errno;

/// A range of this process's addresses, with no memory behind it yet.
///
/// KFD's convention is that a buffer has the same address on the CPU and the GPU, so the address
/// must be known before the buffer exists.
#[derive(Debug)]
pub struct Reservation {
    start: NonNull<c_void>,
    size: NonZeroUsize,
}

// SAFETY: It owns its range, which belongs to no thread, and gives no access to it.
unsafe impl Send for Reservation {}
// SAFETY: As above.
unsafe impl Sync for Reservation {}

impl Reservation {
    /// Reserves `size` bytes.
    pub fn new(size: usize) -> Result<Self, Errno> {
        let size = NonZeroUsize::new(size).ok_or(Errno::EINVAL)?;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        // SAFETY: The kernel picks a free range.
        Ok(Self {
            start: unsafe { mmap_anonymous(None, size, ProtFlags::PROT_NONE, flags) }?,
            size,
        })
    }

    /// The first address.
    pub fn address(&self) -> u64 {
        self.start.addr().get() as u64
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size.get()
    }

    /// Maps `file` over the range. The file must reach to its end.
    pub fn map(self, file: impl AsFd, offset: u64) -> Result<Mapping, Errno> {
        // KFD keeps flags in the top bits, so the offset may look negative.
        let offset = offset as i64;
        let (access, flags) = (
            ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
            MapFlags::MAP_SHARED | MapFlags::MAP_FIXED,
        );
        // SAFETY: This replaces only the range that `self` owns, and nothing refers into that.
        unsafe {
            mmap(
                Some(self.start.addr()),
                self.size,
                access,
                flags,
                file,
                offset,
            )
        }?;
        Ok(Mapping(self))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: The range is this value's own, and references into it have ended.
        let _ = unsafe { munmap(self.start, self.size.get()) };
    }
}

/// Mapped device memory. Offsets are in bytes; one that is unaligned or outside is `EFAULT`.
#[derive(Debug)]
pub struct Mapping(Reservation);

impl Mapping {
    /// The first address.
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// `T` must be an atomic integer.
    fn cells<T>(&self, offset: usize, count: usize) -> Result<&[T], Errno> {
        // SAFETY: The range is readable, writable and page-aligned while `self` lives. Any bytes
        // make an atomic integer, and atomics allow for the device changing them.
        let all = unsafe {
            std::slice::from_raw_parts(self.0.start.as_ptr().cast(), self.size() / size_of::<T>())
        };
        let rest = all
            .get(offset / size_of::<T>()..)
            .filter(|_| offset % size_of::<T>() == 0);
        rest.and_then(|rest| rest.get(..count)).ok_or(Errno::EFAULT)
    }

    /// Writes dwords.
    pub fn write(&self, offset: usize, dwords: &[u32]) -> Result<(), Errno> {
        let cells = self.cells::<AtomicU32>(offset, dwords.len())?;
        cells
            .iter()
            .zip(dwords)
            .for_each(|(cell, &dword)| cell.store(dword, Ordering::Release));
        Ok(())
    }

    /// Reads `count` dwords.
    pub fn read(&self, offset: usize, count: usize) -> Result<Vec<u32>, Errno> {
        Ok(self
            .cells::<AtomicU32>(offset, count)?
            .iter()
            .map(|cell| cell.load(Ordering::Acquire))
            .collect())
    }

    /// Writes 64 bits with one plain store, after all earlier writes, as a doorbell needs.
    pub fn store(&self, offset: usize, value: u64) -> Result<(), Errno> {
        std::sync::atomic::fence(Ordering::SeqCst);
        self.cells::<AtomicU64>(offset, 1)
            .map(|cells| cells[0].store(value, Ordering::Release))
    }

    /// Reads 64 bits at once.
    pub fn load(&self, offset: usize) -> Result<u64, Errno> {
        self.cells::<AtomicU64>(offset, 1)
            .map(|cells| cells[0].load(Ordering::Acquire))
    }
}
