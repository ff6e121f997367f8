//! Memory that is shared with a GPU.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};

use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

/// The size of a page in bytes, for both the CPU and the GPU.
pub const PAGE: usize = 4096;

/// A range of this process's addresses, with no memory behind it yet.
///
/// KFD's convention is that a buffer has the same address on the CPU and the GPU, so the address
/// must be known before the buffer exists.
#[derive(Debug)]
pub struct Reservation {
    start: NonNull<c_void>,
    size: NonZeroUsize,
}

// SAFETY: A reservation owns its range, and any thread may map or unmap that range.
unsafe impl Send for Reservation {}
// SAFETY: A shared reference to a reservation gives no access to the memory in its range.
unsafe impl Sync for Reservation {}

impl Reservation {
    /// Reserves `size` bytes.
    pub fn new(size: usize) -> Result<Self, Errno> {
        let size = NonZeroUsize::new(size).ok_or(Errno::EINVAL)?;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        // SAFETY: No address is given, so the kernel picks a range that is free.
        let start = unsafe { mmap_anonymous(None, size, ProtFlags::PROT_NONE, flags) }?;
        Ok(Self { start, size })
    }

    /// Returns the first address of the range.
    pub fn address(&self) -> u64 {
        self.start.addr().get() as u64
    }

    /// Returns the size in bytes.
    pub fn size(&self) -> usize {
        self.size.get()
    }

    /// Maps `file`, from `offset` on, over the range. The file must reach to the end of the range.
    pub fn map(self, file: impl AsFd, offset: u64) -> Result<Mapping, Errno> {
        // KFD keeps flags in the top bits, so the offset may look negative.
        let offset = offset as i64;
        let start = Some(self.start.addr());
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_SHARED | MapFlags::MAP_FIXED;
        // SAFETY: This replaces only the range that `self` owns, and nothing refers into that.
        unsafe { mmap(start, self.size, access, flags, file, offset) }?;
        Ok(Mapping { range: self })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: This value owns the range, and every reference into the range has ended.
        let _ = unsafe { munmap(self.start, self.size.get()) };
    }
}

/// A type through which memory can be accessed while a device changes it.
///
/// # Safety
///
/// The type must be an atomic integer.
unsafe trait AtomicInteger {}

// SAFETY: `AtomicU32` is an atomic integer.
unsafe impl AtomicInteger for AtomicU32 {}
// SAFETY: `AtomicU64` is an atomic integer.
unsafe impl AtomicInteger for AtomicU64 {}

/// Device memory that is mapped for the CPU.
///
/// Offsets are in bytes. An access that is unaligned or out of range fails with `EFAULT`.
#[derive(Debug)]
pub struct Mapping {
    range: Reservation,
}

impl Mapping {
    /// Returns the first address of the mapping.
    pub fn address(&self) -> u64 {
        self.range.address()
    }

    /// Returns the size in bytes.
    pub fn size(&self) -> usize {
        self.range.size()
    }

    /// Returns the memory from `offset` to the end of the mapping.
    fn atomics_from<T: AtomicInteger>(&self, offset: usize) -> Result<&[T], Errno> {
        if offset % size_of::<T>() != 0 {
            return Err(Errno::EFAULT);
        }
        let start = self.range.start.as_ptr().cast::<T>();
        let count = self.size() / size_of::<T>();
        // SAFETY: The range is readable, writable and page-aligned while `self` lives. Any bytes
        // are valid for an atomic integer, and atomics allow for the device changing them.
        let atomics = unsafe { std::slice::from_raw_parts(start, count) };
        atomics.get(offset / size_of::<T>()..).ok_or(Errno::EFAULT)
    }

    fn dwords(&self, offset: usize, count: usize) -> Result<&[AtomicU32], Errno> {
        self.atomics_from(offset)?.get(..count).ok_or(Errno::EFAULT)
    }

    fn qword(&self, offset: usize) -> Result<&AtomicU64, Errno> {
        self.atomics_from(offset)?.first().ok_or(Errno::EFAULT)
    }

    /// Writes dwords.
    pub fn write(&self, offset: usize, dwords: &[u32]) -> Result<(), Errno> {
        let destinations = self.dwords(offset, dwords.len())?;
        for (destination, &dword) in destinations.iter().zip(dwords) {
            destination.store(dword, Ordering::Release);
        }
        Ok(())
    }

    /// Reads `count` dwords.
    pub fn read(&self, offset: usize, count: usize) -> Result<Vec<u32>, Errno> {
        let sources = self.dwords(offset, count)?;
        let values = sources.iter().map(|source| source.load(Ordering::Acquire));
        Ok(values.collect())
    }

    /// Writes 64 bits with one plain store, after all earlier writes, as a doorbell needs.
    pub fn store(&self, offset: usize, value: u64) -> Result<(), Errno> {
        fence(Ordering::SeqCst);
        self.qword(offset)?.store(value, Ordering::Release);
        Ok(())
    }

    /// Reads 64 bits with one load.
    pub fn load(&self, offset: usize) -> Result<u64, Errno> {
        Ok(self.qword(offset)?.load(Ordering::Acquire))
    }
}
