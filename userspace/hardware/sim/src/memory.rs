//! Buffers, and the address space in which a GPU sees them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use gpmu_uapi::{Errno, Mapping, PAGE, Reservation};
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};
use zerocopy::IntoBytes;

use crate::bitfield::{join_dwords, split_dwords};
use crate::error::Violation;
use crate::ioctl::{UserMemory, require};

/// The lowest address at which the GPU can map a buffer.
pub(crate) const FIRST_ADDRESS: u64 = 0x10000;
/// The end of the GPU's address space.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 47;

/// Returns an empty file in memory. A device is mapped through such a file, which has no memory
/// behind the parts that nobody has touched.
pub(crate) fn memory_file() -> Result<Arc<File>, Errno> {
    let descriptor = memfd_create(c"gpmu-sim", MFdFlags::MFD_CLOEXEC)?;
    Ok(Arc::new(File::from(descriptor)))
}

/// Where a buffer's memory is.
enum Backing {
    /// The memory is a part of the render node's file, which the simulated GPU has mapped.
    Device {
        file: Arc<File>,
        offset: u64,
        gpu_view: Mapping,
    },
    /// The memory is another process's own, from `address` on. KFD calls this a user pointer.
    Process { memory: Arc<File>, address: u64 },
}

/// Memory that the CPU and the simulated GPU share.
struct Buffer {
    size: u64,
    backing: Backing,
}

impl Buffer {
    fn check_range(&self, offset: u64, dwords: usize) -> Result<(), Errno> {
        let end = offset + (dwords * size_of::<u32>()) as u64;
        require(offset % size_of::<u32>() as u64 == 0 && end <= self.size)
    }

    fn read(&self, offset: u64, count: usize) -> Result<Vec<u32>, Errno> {
        self.check_range(offset, count)?;
        match &self.backing {
            Backing::Device { gpu_view, .. } => gpu_view.read(offset as usize, count),
            Backing::Process { memory, address } => {
                let mut dwords = vec![0u32; count];
                UserMemory::read(&**memory, address + offset, dwords.as_mut_bytes())?;
                Ok(dwords)
            }
        }
    }

    fn write(&self, offset: u64, dwords: &[u32]) -> Result<(), Errno> {
        self.check_range(offset, dwords.len())?;
        match &self.backing {
            Backing::Device { gpu_view, .. } => gpu_view.write(offset as usize, dwords),
            Backing::Process { memory, address } => {
                UserMemory::write(&**memory, address + offset, dwords.as_bytes())
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Backing::Device { file, offset, .. } = &self.backing {
            let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            // If this fails, the memory is freed with the file.
            let _ = fallocate(&**file, punch, *offset as i64, self.size as i64);
        }
    }
}

/// What the GPU may do with a mapped buffer, apart from reading it.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) writable: bool,
    pub(crate) executable: bool,
}

/// A buffer that is mapped for the GPU.
struct Region {
    buffer: Arc<Buffer>,
    access: Access,
}

/// An address of the GPU, after translation.
struct Translated<'a> {
    buffer: &'a Buffer,
    offset: u64,
    access: Access,
}

/// The buffers of one open render node, and where the GPU sees them.
pub(crate) struct AddressSpace {
    /// Holds the buffers, one after another. A buffer's offset for `mmap` is its place here.
    file: Arc<File>,
    file_bytes: u64,
    /// The buffers, by their handles.
    buffers: HashMap<u32, Arc<Buffer>>,
    last_handle: u32,
    /// The mapped buffers, by their first addresses.
    regions: BTreeMap<u64, Region>,
}

fn check_size(size: u64) -> Result<(), Errno> {
    require(size > 0 && size % PAGE as u64 == 0 && size < ADDRESS_LIMIT)
}

impl AddressSpace {
    pub(crate) fn new() -> Result<Self, Errno> {
        Ok(Self {
            file: memory_file()?,
            // No buffer has the offset 0, which a client might take for granted.
            file_bytes: PAGE as u64,
            buffers: HashMap::new(),
            last_handle: 0,
            regions: BTreeMap::new(),
        })
    }

    /// Returns the file through which another process maps the buffers.
    pub(crate) fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    fn add_buffer(&mut self, size: u64, backing: Backing) -> u32 {
        self.last_handle = self.last_handle.wrapping_add(1);
        let buffer = Arc::new(Buffer { size, backing });
        self.buffers.insert(self.last_handle, buffer);
        self.last_handle
    }

    /// Creates a buffer, and returns its handle.
    pub(crate) fn create_buffer(&mut self, size: u64) -> Result<u32, Errno> {
        check_size(size)?;
        let offset = self.file_bytes;
        let end = offset.checked_add(size).ok_or(Errno::ENOMEM)?;
        self.file.set_len(end).map_err(|_| Errno::ENOMEM)?;
        let backing = Backing::Device {
            file: self.file.clone(),
            offset,
            gpu_view: Reservation::new(size as usize)?.map(&*self.file, offset)?,
        };
        self.file_bytes = end;
        Ok(self.add_buffer(size, backing))
    }

    /// Makes a buffer of another process's `memory` at `address`, and returns its handle.
    pub(crate) fn adopt_buffer(
        &mut self,
        memory: Arc<File>,
        address: u64,
        size: u64,
    ) -> Result<u32, Errno> {
        check_size(size)?;
        require(address % PAGE as u64 == 0 && address < ADDRESS_LIMIT)?;
        Ok(self.add_buffer(size, Backing::Process { memory, address }))
    }

    pub(crate) fn destroy_buffer(&mut self, handle: u32) {
        self.buffers.remove(&handle);
    }

    fn buffer(&self, handle: u32) -> Result<&Arc<Buffer>, Errno> {
        self.buffers.get(&handle).ok_or(Errno::ENOENT)
    }

    pub(crate) fn buffer_size(&self, handle: u32) -> Result<u64, Errno> {
        Ok(self.buffer(handle)?.size)
    }

    /// Returns the offset at which [`mmap`](Self::mmap) maps a buffer.
    pub(crate) fn mmap_offset(&self, handle: u32) -> Result<u64, Errno> {
        match self.buffer(handle)?.backing {
            Backing::Device { offset, .. } => Ok(offset),
            Backing::Process { .. } => Err(Errno::EPERM),
        }
    }

    /// Maps a buffer, or its start, for the CPU of this process.
    pub(crate) fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let mut handles = self.buffers.keys().copied();
        let handle = handles.find(|&handle| self.mmap_offset(handle) == Ok(offset));
        let size = self.buffer_size(handle.ok_or(Errno::EINVAL)?)?;
        require(place.size() as u64 <= size)?;
        place.map(&*self.file, offset)
    }

    /// Maps a whole buffer for the GPU.
    pub(crate) fn map(&mut self, handle: u32, address: u64, access: Access) -> Result<(), Errno> {
        let buffer = self.buffer(handle)?.clone();
        let end = address.checked_add(buffer.size).ok_or(Errno::EINVAL)?;
        require(address >= FIRST_ADDRESS && end <= ADDRESS_LIMIT)?;
        require(address % PAGE as u64 == 0)?;
        // Regions do not overlap each other, so only the last that begins before `end` can be in
        // the way.
        if let Some((start, region)) = self.regions.range(..end).next_back() {
            require(start + region.buffer.size <= address)?;
        }
        self.regions.insert(address, Region { buffer, access });
        Ok(())
    }

    pub(crate) fn unmap(&mut self, address: u64) {
        self.regions.remove(&address);
    }

    /// Returns the addresses of the mapped buffer that holds `address`.
    pub(crate) fn mapping_at(&self, address: u64) -> Option<Range<u64>> {
        let translated = self.translate(address).ok()?;
        let start = address - translated.offset;
        Some(start..start + translated.buffer.size)
    }

    fn translate(&self, address: u64) -> Result<Translated<'_>, Violation> {
        let Some((start, region)) = self.regions.range(..=address).next_back() else {
            return Err(Violation::PageFault(address));
        };
        let offset = address - start;
        if offset >= region.buffer.size {
            return Err(Violation::PageFault(address));
        }
        Ok(Translated {
            buffer: &region.buffer,
            offset,
            access: region.access,
        })
    }

    pub(crate) fn read(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Violation> {
        let Translated { buffer, offset, .. } = self.translate(address)?;
        buffer
            .read(offset, dwords)
            .map_err(|_| Violation::PageFault(address))
    }

    pub(crate) fn read_u64(&self, address: u64) -> Result<u64, Violation> {
        let dwords = self.read(address, 2)?;
        Ok(join_dwords(dwords[0], dwords[1]))
    }

    /// Reads packets or code, which must be mapped as executable.
    pub(crate) fn fetch(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Violation> {
        if !self.translate(address)?.access.executable {
            return Err(Violation::PageFault(address));
        }
        self.read(address, dwords)
    }

    pub(crate) fn write(&self, address: u64, dwords: &[u32]) -> Result<(), Violation> {
        let translated = self.translate(address)?;
        if !translated.access.writable {
            return Err(Violation::PageFault(address));
        }
        translated
            .buffer
            .write(translated.offset, dwords)
            .map_err(|_| Violation::PageFault(address))
    }

    pub(crate) fn write_u64(&self, address: u64, value: u64) -> Result<(), Violation> {
        self.write(address, &split_dwords(value))
    }
}
