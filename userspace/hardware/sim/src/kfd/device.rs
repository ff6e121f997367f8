//! What a process has on one GPU: its memory, its queues and their doorbells.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpmu_uapi::kfd::{self, Allocate, CreateQueue, DOORBELLS_SIZE};
use gpmu_uapi::{Errno, Mapping, Reservation, now_ns};
use parking_lot::Mutex;

use super::firmware::{NOT_RUNG, Progress, Queue};
use super::rules;
use crate::ioctl::{has_ended, require};
use crate::memory::Access;
use crate::render::RenderFile;

// The kinds of memory that only ROCm's runtime allocates.
const IOC_ALLOC_MEM_FLAGS_USERPTR: u32 = 1 << 2;
const IOC_ALLOC_MEM_FLAGS_DOORBELL: u32 = 1 << 3;
const IOC_ALLOC_MEM_FLAGS_MMIO_REMAP: u32 = 1 << 4;
/// The flags that say which kind of memory is wanted. Exactly one of them must be set.
const MEMORY_KINDS: u32 = 0b1_1111;
/// The place of the page of registers in the file behind `/dev/kfd`.
const MMIO_OFFSET: u64 = 0;

/// Consecutive queues get doorbells that are this many apart, so that a client cannot get away with
/// assuming any order.
const DOORBELL_STRIDE: u64 = 37;

/// A process other than the one that the simulator runs in.
pub(crate) struct OtherProcess {
    pub(crate) pid: u32,
    /// The process's file `/proc/PID/mem`.
    pub(crate) memory: Arc<File>,
    /// Whether it knows nothing of the simulator. Its descriptors then mean nothing here.
    pub(crate) is_intercepted: bool,
}

/// A buffer that has just been allocated.
pub(super) struct NewBuffer {
    pub(super) handle: u32,
    pub(super) mmap_offset: u64,
}

struct Allocation {
    address: u64,
    access: Access,
    is_mapped: bool,
}

struct DeviceQueue {
    firmware: Queue,
    /// The place of the queue's doorbell in the file behind `/dev/kfd`.
    doorbell_offset: u64,
    has_xnack: bool,
}

/// What a process has on one GPU.
///
/// The locks are taken in this order: `queues`, `allocations`, the GPU's, and the render
/// node's `space`.
pub(super) struct ProcessDevice {
    pub(super) render: Arc<RenderFile>,
    /// The file behind `/dev/kfd`, which holds this GPU's doorbells at `doorbells_offset`.
    kfd_file: Arc<File>,
    pub(super) doorbells_offset: u64,
    /// The queues, by their ids.
    queues: Mutex<HashMap<u32, DeviceQueue>>,
    /// The buffers, by their handles in the render node.
    allocations: Mutex<HashMap<u32, Allocation>>,
    holds_profiler_lock: AtomicBool,
}

impl ProcessDevice {
    pub(super) fn new(render: Arc<RenderFile>, kfd_file: Arc<File>, doorbells_offset: u64) -> Self {
        Self {
            render,
            kfd_file,
            doorbells_offset,
            queues: Mutex::default(),
            allocations: Mutex::default(),
            holds_profiler_lock: AtomicBool::new(false),
        }
    }

    /// Allocates a buffer for this process, or for `other`.
    pub(super) fn allocate(
        &self,
        request: &Allocate,
        other: Option<&OtherProcess>,
    ) -> Result<NewBuffer, Errno> {
        self.render.check_present()?;
        let mut allocations = self.allocations.lock();
        let mut space = self.render.space.lock();
        let buffer = match (request.flags & MEMORY_KINDS, other) {
            (kfd::IOC_ALLOC_MEM_FLAGS_VRAM | kfd::IOC_ALLOC_MEM_FLAGS_GTT, _) => {
                let handle = space.create_buffer(request.size)?;
                NewBuffer {
                    handle,
                    mmap_offset: space.mmap_offset(handle)?,
                }
            }
            // For a user pointer, the request's offset is the address on the CPU.
            (IOC_ALLOC_MEM_FLAGS_USERPTR, Some(other)) => NewBuffer {
                handle: space.adopt_buffer(other.memory.clone(), request.offset, request.size)?,
                mmap_offset: request.offset,
            },
            // Only kernels would reach these two through the GPU's address, so any memory will do.
            (IOC_ALLOC_MEM_FLAGS_DOORBELL | IOC_ALLOC_MEM_FLAGS_MMIO_REMAP, Some(_)) => NewBuffer {
                handle: space.create_buffer(request.size)?,
                mmap_offset: MMIO_OFFSET,
            },
            _ => return Err(Errno::EINVAL),
        };
        let allocation = Allocation {
            address: request.address,
            access: Access {
                writable: request.flags & kfd::IOC_ALLOC_MEM_FLAGS_WRITABLE != 0,
                executable: request.flags & kfd::IOC_ALLOC_MEM_FLAGS_EXECUTABLE != 0,
            },
            is_mapped: false,
        };
        allocations.insert(buffer.handle, allocation);
        Ok(buffer)
    }

    pub(super) fn map(&self, handle: u32) -> Result<(), Errno> {
        let mut allocations = self.allocations.lock();
        let allocation = allocations.get_mut(&handle).ok_or(Errno::ENOMEM)?;
        if !allocation.is_mapped {
            let mut space = self.render.space.lock();
            space.map(handle, allocation.address, allocation.access)?;
            allocation.is_mapped = true;
        }
        Ok(())
    }

    pub(super) fn unmap(&self, handle: u32) -> Result<(), Errno> {
        let queues = self.queues.lock();
        let mut allocations = self.allocations.lock();
        let allocation = allocations.get_mut(&handle).ok_or(Errno::ENOMEM)?;
        if queues
            .values()
            .any(|queue| queue.firmware.uses(allocation.address))
        {
            return Err(Errno::EBUSY);
        }
        if allocation.is_mapped {
            self.render.space.lock().unmap(allocation.address);
            allocation.is_mapped = false;
        }
        Ok(())
    }

    pub(super) fn free(&self, handle: u32) -> Result<(), Errno> {
        let mut allocations = self.allocations.lock();
        let allocation = allocations.get(&handle).ok_or(Errno::EINVAL)?;
        if allocation.is_mapped {
            return Err(Errno::EBUSY);
        }
        allocations.remove(&handle);
        self.render.space.lock().destroy_buffer(handle);
        Ok(())
    }

    /// Maps the doorbells for the CPU of this process.
    pub(super) fn mmap_doorbells(&self, place: Reservation) -> Result<Mapping, Errno> {
        require(place.size() == DOORBELLS_SIZE)?;
        place.map(&*self.kfd_file, self.doorbells_offset)
    }

    /// Creates a queue, and returns the byte offset of its doorbell among the doorbells.
    pub(super) fn create_queue(
        &self,
        id: u32,
        request: CreateQueue,
        has_xnack: bool,
    ) -> Result<u64, Errno> {
        let render = &self.render;
        render.check_present()?;
        rules::check_new_queue(&request, &render.gpu.model, &render.space.lock())?;

        let index = u64::from(id) * DOORBELL_STRIDE;
        let doorbell = (index * size_of::<u64>() as u64) % DOORBELLS_SIZE as u64;
        let doorbell_offset = self.doorbells_offset + doorbell;
        self.kfd_file
            .write_all_at(&NOT_RUNG.to_ne_bytes(), doorbell_offset)
            .map_err(|_| Errno::ENOMEM)?;

        let queue = DeviceQueue {
            firmware: Queue::new(request),
            doorbell_offset,
            has_xnack,
        };
        self.queues.lock().insert(id, queue);
        render.gpu.lock().add_queue(has_xnack);
        Ok(doorbell)
    }

    /// Destroys a queue, and returns whether it was on this GPU.
    pub(super) fn destroy_queue(&self, id: u32) -> bool {
        let Some(queue) = self.queues.lock().remove(&id) else {
            return false;
        };
        self.render.gpu.lock().remove_queue(queue.has_xnack);
        true
    }

    pub(super) fn has_queues(&self) -> bool {
        !self.queues.lock().is_empty()
    }

    /// Takes or gives up the profiler lock, which has every queue of the GPU counted.
    pub(super) fn set_profiler_lock(&self, is_wanted: bool) -> Result<(), Errno> {
        let banks = &mut self.render.gpu.lock().banks;
        match (is_wanted, self.holds_profiler_lock.load(Relaxed)) {
            (true, true) => return Err(Errno::EALREADY),
            (true, false) if banks.enables_all_queues => return Err(Errno::EBUSY),
            (false, false) => return Err(Errno::EINVAL),
            (true, false) | (false, true) => {}
        }
        banks.catch_up(now_ns());
        banks.enables_all_queues = is_wanted;
        self.holds_profiler_lock.store(is_wanted, Relaxed);
        Ok(())
    }

    /// Reads a doorbell. It is read from the file, since a mapping would fault after a reset.
    fn read_doorbell(&self, offset: u64) -> u64 {
        let mut bytes = [0; size_of::<u64>()];
        match self.kfd_file.read_exact_at(&mut bytes, offset) {
            Ok(()) => u64::from_ne_bytes(bytes),
            Err(_) => NOT_RUNG,
        }
    }

    /// Lets the firmware do whatever is due on each queue. A violation hangs the GPU.
    pub(super) fn advance_queues(&self, other: Option<&OtherProcess>) -> Progress {
        let mut progress = Progress::default();
        for queue in self.queues.lock().values_mut() {
            let doorbell = self.read_doorbell(queue.doorbell_offset);
            let mut gpu = self.render.gpu.lock();
            let space = self.render.space.lock();
            let outcome = queue
                .firmware
                .advance(&mut gpu, &space, doorbell, &mut progress);
            if let Some((other, end_ns)) = other.zip(progress.kernels_end_ns) {
                gpu.note_work(other.pid, end_ns);
            }
            // The kernel takes a process's queues off the GPU before its memory goes.
            if let Err(violation) = outcome {
                if !other.is_some_and(|other| has_ended(&other.memory)) {
                    gpu.hang(&violation);
                }
                break;
            }
        }
        progress
    }
}

impl Drop for ProcessDevice {
    fn drop(&mut self) {
        // This fails if the process does not hold the lock.
        let _ = self.set_profiler_lock(false);
        let mut gpu = self.render.gpu.lock();
        for queue in self.queues.get_mut().values() {
            gpu.remove_queue(queue.has_xnack);
        }
    }
}
