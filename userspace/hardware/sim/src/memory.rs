//! Buffers, and the address space in which a GPU sees them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use gpmu_uapi::{Errno, Mapping, PAGE, Reservation};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::bitfield::split_dwords;
use crate::error::Violation;
use crate::ioctl::require;

/// The lowest address at which the GPU can map a buffer.
pub(crate) const FIRST_ADDRESS: u64 = 0x10000;
/// The end of the GPU's address space.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 47;
/// A buffer's offset for `mmap` is its handle, shifted by this. A buffer must be smaller than the
/// distance between two such offsets.
const HANDLE_SHIFT: u32 = 32;

/// Memory that the CPU and the simulated GPU share.
pub(crate) struct Buffer {
    file: File,
    /// The mapping through which the simulated GPU reaches the memory.
    pub(crate) gpu_view: Mapping,
}

impl Buffer {
    pub(crate) fn new(size: u64) -> Result<Self, Errno> {
        require(size > 0 && size % PAGE as u64 == 0 && size < 1 << HANDLE_SHIFT)?;
        let file = File::from(memfd_create(c"gpmu-sim", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(size).map_err(|_| Errno::ENOMEM)?;
        let gpu_view = Reservation::new(size as usize)?.map(&file, 0)?;
        Ok(Self { file, gpu_view })
    }

    fn size(&self) -> u64 {
        self.gpu_view.size() as u64
    }

    /// Maps the buffer, or its start, for the CPU.
    pub(crate) fn mmap(&self, place: Reservation) -> Result<Mapping, Errno> {
        require(place.size() <= self.gpu_view.size())?;
        place.map(&self.file, 0)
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
    memory: &'a Mapping,
    offset: usize,
    access: Access,
}

/// The buffers of one open render node, and where the GPU sees them.
#[derive(Default)]
pub(crate) struct AddressSpace {
    /// The buffers, by their handles.
    buffers: HashMap<u32, Arc<Buffer>>,
    last_handle: u32,
    /// The mapped buffers, by their first addresses.
    regions: BTreeMap<u64, Region>,
}

impl AddressSpace {
    /// Creates a buffer, and returns its handle.
    pub(crate) fn create_buffer(&mut self, size: u64) -> Result<u32, Errno> {
        self.last_handle += 1;
        let buffer = Arc::new(Buffer::new(size)?);
        self.buffers.insert(self.last_handle, buffer);
        Ok(self.last_handle)
    }

    pub(crate) fn destroy_buffer(&mut self, handle: u32) {
        self.buffers.remove(&handle);
    }

    fn buffer(&self, handle: u32) -> Result<&Arc<Buffer>, Errno> {
        self.buffers.get(&handle).ok_or(Errno::ENOENT)
    }

    pub(crate) fn buffer_size(&self, handle: u32) -> Result<u64, Errno> {
        Ok(self.buffer(handle)?.size())
    }

    /// Returns the offset at which [`mmap`](Self::mmap) maps a buffer.
    pub(crate) fn mmap_offset(&self, handle: u32) -> Result<u64, Errno> {
        self.buffer(handle)?;
        Ok(u64::from(handle) << HANDLE_SHIFT)
    }

    /// Maps a buffer for the CPU.
    pub(crate) fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let handle = (offset >> HANDLE_SHIFT) as u32;
        require(self.mmap_offset(handle) == Ok(offset))?;
        self.buffer(handle)?.mmap(place)
    }

    /// Maps a whole buffer for the GPU.
    pub(crate) fn map(&mut self, handle: u32, address: u64, access: Access) -> Result<(), Errno> {
        let buffer = self.buffer(handle)?.clone();
        let end = address.checked_add(buffer.size()).ok_or(Errno::EINVAL)?;
        require(address >= FIRST_ADDRESS && end <= ADDRESS_LIMIT)?;
        require(address % PAGE as u64 == 0)?;
        // Regions do not overlap each other, so only the last that begins before `end` can be in
        // the way.
        if let Some((start, region)) = self.regions.range(..end).next_back() {
            require(start + region.buffer.size() <= address)?;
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
        let start = address - translated.offset as u64;
        Some(start..start + translated.memory.size() as u64)
    }

    fn translate(&self, address: u64) -> Result<Translated<'_>, Violation> {
        let Some((start, region)) = self.regions.range(..=address).next_back() else {
            return Err(Violation::PageFault(address));
        };
        let offset = address - start;
        if offset >= region.buffer.size() {
            return Err(Violation::PageFault(address));
        }
        Ok(Translated {
            memory: &region.buffer.gpu_view,
            offset: offset as usize,
            access: region.access,
        })
    }

    pub(crate) fn read(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Violation> {
        let Translated { memory, offset, .. } = self.translate(address)?;
        memory
            .read(offset, dwords)
            .map_err(|_| Violation::PageFault(address))
    }

    pub(crate) fn read_u64(&self, address: u64) -> Result<u64, Violation> {
        let Translated { memory, offset, .. } = self.translate(address)?;
        memory
            .load(offset)
            .map_err(|_| Violation::PageFault(address))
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
            .memory
            .write(translated.offset, dwords)
            .map_err(|_| Violation::PageFault(address))
    }

    pub(crate) fn write_u64(&self, address: u64, value: u64) -> Result<(), Violation> {
        self.write(address, &split_dwords(value))
    }
}
