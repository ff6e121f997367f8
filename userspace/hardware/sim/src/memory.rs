//! Buffers, and the address space in which a GPU sees them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::sync::Arc;

use gpmu_uapi::{Errno, Mapping, PAGE, Reservation};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::command::Violation;

/// A buffer's offset for `mmap` is its handle, shifted.
const OFFSET_SHIFT: u32 = 32;

/// Memory that the CPU and the simulated GPU share.
pub(crate) struct Buffer {
    file: File,
    pub(crate) view: Mapping,
}

impl Buffer {
    pub(crate) fn new(size: u64) -> Result<Arc<Self>, Errno> {
        if size == 0 || size % PAGE as u64 != 0 || size >= 1 << OFFSET_SHIFT {
            return Err(Errno::EINVAL);
        }
        let file = File::from(memfd_create(c"gpmu-sim", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(size).map_err(|_| Errno::ENOMEM)?;
        Ok(Arc::new(Self {
            view: Reservation::new(size as usize)?.map(&file, 0)?,
            file,
        }))
    }

    pub(crate) fn mmap(&self, place: Reservation) -> Result<Mapping, Errno> {
        if place.size() > self.view.size() {
            Err(Errno::EINVAL)
        } else {
            place.map(&self.file, 0)
        }
    }
}

struct Region {
    buffer: Arc<Buffer>,
    writable: bool,
    executable: bool,
}

/// The buffers of one open render node, and where the GPU sees them.
#[derive(Default)]
pub(crate) struct Space {
    buffers: HashMap<u32, Arc<Buffer>>,
    last_handle: u32,
    regions: BTreeMap<u64, Region>,
}

impl Space {
    pub(crate) fn create(&mut self, size: u64) -> Result<u32, Errno> {
        self.last_handle += 1;
        self.buffers.insert(self.last_handle, Buffer::new(size)?);
        Ok(self.last_handle)
    }

    pub(crate) fn destroy(&mut self, handle: u32) {
        self.buffers.remove(&handle);
    }

    fn buffer(&self, handle: u32) -> Result<&Arc<Buffer>, Errno> {
        self.buffers.get(&handle).ok_or(Errno::ENOENT)
    }

    pub(crate) fn size(&self, handle: u32) -> Result<u64, Errno> {
        Ok(self.buffer(handle)?.view.size() as u64)
    }

    pub(crate) fn offset(&self, handle: u32) -> Result<u64, Errno> {
        self.buffer(handle)
            .map(|_| u64::from(handle) << OFFSET_SHIFT)
    }

    pub(crate) fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let handle = (offset >> OFFSET_SHIFT) as u32;
        if self.offset(handle) != Ok(offset) {
            Err(Errno::EINVAL)
        } else {
            self.buffer(handle)?.mmap(place)
        }
    }

    /// Maps a whole buffer for the GPU.
    pub(crate) fn map(
        &mut self,
        handle: u32,
        address: u64,
        writable: bool,
        executable: bool,
    ) -> Result<(), Errno> {
        let end = address
            .checked_add(self.size(handle)?)
            .filter(|&end| end <= 1 << 47)
            .ok_or(Errno::EINVAL)?;
        let overlaps = self
            .regions
            .range(..end)
            .next_back()
            .is_some_and(|(start, region)| start + region.buffer.view.size() as u64 > address);
        if address < 0x10000 || address % PAGE as u64 != 0 || overlaps {
            return Err(Errno::EINVAL);
        }
        self.regions.insert(
            address,
            Region {
                buffer: self.buffer(handle)?.clone(),
                writable,
                executable,
            },
        );
        Ok(())
    }

    pub(crate) fn unmap(&mut self, address: u64) {
        self.regions.remove(&address);
    }

    /// The start and size of the mapping that holds `address`.
    pub(crate) fn extent(&self, address: u64) -> Option<(u64, u64)> {
        self.find(address)
            .ok()
            .map(|(region, offset)| (address - offset as u64, region.buffer.view.size() as u64))
    }

    fn find(&self, address: u64) -> Result<(&Region, usize), Violation> {
        let found = self
            .regions
            .range(..=address)
            .next_back()
            .map(|(start, region)| (region, (address - start) as usize));
        found
            .filter(|(region, offset)| *offset < region.buffer.view.size())
            .ok_or(Violation::PageFault(address))
    }

    pub(crate) fn read(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Violation> {
        let (region, offset) = self.find(address)?;
        region
            .buffer
            .view
            .read(offset, dwords)
            .map_err(|_| Violation::PageFault(address))
    }

    pub(crate) fn read_u64(&self, address: u64) -> Result<u64, Violation> {
        let (region, offset) = self.find(address)?;
        region
            .buffer
            .view
            .load(offset)
            .map_err(|_| Violation::PageFault(address))
    }

    /// Reads packets or code.
    pub(crate) fn fetch(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Violation> {
        if self.find(address)?.0.executable {
            self.read(address, dwords)
        } else {
            Err(Violation::PageFault(address))
        }
    }

    pub(crate) fn write(&self, address: u64, dwords: &[u32]) -> Result<(), Violation> {
        let (region, offset) = self.find(address)?;
        let written = region.writable && region.buffer.view.write(offset, dwords).is_ok();
        if written {
            Ok(())
        } else {
            Err(Violation::PageFault(address))
        }
    }
}
