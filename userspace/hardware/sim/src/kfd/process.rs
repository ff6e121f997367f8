//! What KFD keeps for a process: its memory and its queues on each GPU.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use gpmu_uapi::kfd::{self, AcquireVm, Allocate, CreateQueue, DOORBELLS_SIZE};
use gpmu_uapi::{Errno, Mapping, Reservation};
use parking_lot::Mutex;

use super::firmware::{NOT_RUNG, Queue};
use super::rules;
use crate::ioctl::require;
use crate::memory::{Access, Buffer};
use crate::render::RenderFile;

/// Consecutive queues get doorbells that are this many apart, so that a client cannot get away with
/// assuming any order.
const DOORBELL_STRIDE: usize = 37;

/// What KFD keeps for a process, whichever of the process's files of `/dev/kfd` is used.
#[derive(Default)]
pub(crate) struct Process {
    /// The process's open render nodes, by descriptor.
    render_files: Mutex<HashMap<u32, Weak<RenderFile>>>,
    /// The GPUs whose address spaces KFD has acquired, by `gpu_id`.
    devices: Mutex<HashMap<u32, Arc<ProcessDevice>>>,
    last_queue_id: AtomicU32,
}

impl Process {
    /// Notes a render node that the process has opened, so that it can be named by its descriptor.
    pub(crate) fn add_render_file(&self, descriptor: u32, file: &Arc<RenderFile>) {
        let mut files = self.render_files.lock();
        files.retain(|_, file| file.strong_count() > 0);
        files.insert(descriptor, Arc::downgrade(file));
    }

    fn render_file(&self, descriptor: u32) -> Option<Arc<RenderFile>> {
        self.render_files.lock().get(&descriptor)?.upgrade()
    }

    pub(super) fn device(&self, gpu_id: u32) -> Result<Arc<ProcessDevice>, Errno> {
        let devices = self.devices.lock();
        devices.get(&gpu_id).cloned().ok_or(Errno::ENODEV)
    }

    /// Takes over the address space of a render node. No other file of that GPU is accepted later.
    pub(super) fn acquire_vm(&self, request: AcquireVm) -> Result<Arc<ProcessDevice>, Errno> {
        let render = self.render_file(request.render).ok_or(Errno::EINVAL)?;
        require(render.gpu.gpu_id == request.gpu_id)?;

        let mut devices = self.devices.lock();
        if let Some(device) = devices.get(&request.gpu_id) {
            if !Arc::ptr_eq(&device.render, &render) {
                return Err(Errno::EBUSY);
            }
            return Ok(device.clone());
        }
        let device = Arc::new(ProcessDevice {
            render,
            doorbells: Buffer::new(DOORBELLS_SIZE as u64)?,
            queues: Mutex::default(),
            allocations: Mutex::default(),
        });
        devices.insert(request.gpu_id, device.clone());
        Ok(device)
    }

    pub(super) fn create_queue(&self, request: CreateQueue) -> Result<NewQueue, Errno> {
        let device = self.device(request.gpu_id).map_err(|_| Errno::EINVAL)?;
        let render = &device.render;
        render.check_present()?;
        rules::check_new_queue(&request, &render.gpu.model, &render.space.lock())?;

        let id = self.last_queue_id.fetch_add(1, Ordering::Relaxed) + 1;
        let doorbell = (id as usize * DOORBELL_STRIDE * size_of::<u64>()) % DOORBELLS_SIZE;
        device.doorbells.gpu_view.store(doorbell, NOT_RUNG)?;

        let mut queues = device.queues.lock();
        let mut gpu = render.gpu.lock();
        gpu.open_queues += 1;
        queues.insert(id, Queue::new(request, doorbell, gpu.resets));
        Ok(NewQueue { id, doorbell })
    }

    pub(super) fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        let devices: Vec<Arc<ProcessDevice>> = self.devices.lock().values().cloned().collect();
        for device in devices {
            let removed = device.queues.lock().remove(&id);
            if removed.is_some() {
                device.render.gpu.lock().open_queues -= 1;
                return Ok(());
            }
        }
        Err(Errno::EINVAL)
    }
}

/// A queue that has just been created.
pub(super) struct NewQueue {
    pub(super) id: u32,
    /// The byte offset of the queue's doorbell among those of the process.
    pub(super) doorbell: usize,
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

/// What a process has on one GPU.
///
/// The locks are taken in this order: `queues`, `allocations`, the GPU's, and the render
/// node's `space`.
pub(super) struct ProcessDevice {
    render: Arc<RenderFile>,
    doorbells: Buffer,
    /// The queues, by their ids.
    queues: Mutex<HashMap<u32, Queue>>,
    /// The buffers, by their handles in the render node.
    allocations: Mutex<HashMap<u32, Allocation>>,
}

impl ProcessDevice {
    pub(super) fn allocate(&self, request: &Allocate) -> Result<NewBuffer, Errno> {
        self.render.check_present()?;
        let in_vram = request.flags & kfd::IOC_ALLOC_MEM_FLAGS_VRAM != 0;
        let in_gtt = request.flags & kfd::IOC_ALLOC_MEM_FLAGS_GTT != 0;
        require(in_vram != in_gtt)?;

        let mut allocations = self.allocations.lock();
        let mut space = self.render.space.lock();
        let handle = space.create_buffer(request.size)?;
        let mmap_offset = space.mmap_offset(handle)?;
        let allocation = Allocation {
            address: request.address,
            access: Access {
                writable: request.flags & kfd::IOC_ALLOC_MEM_FLAGS_WRITABLE != 0,
                executable: request.flags & kfd::IOC_ALLOC_MEM_FLAGS_EXECUTABLE != 0,
            },
            is_mapped: false,
        };
        allocations.insert(handle, allocation);
        Ok(NewBuffer {
            handle,
            mmap_offset,
        })
    }

    pub(super) fn map(&self, handle: u32) -> Result<(), Errno> {
        let mut allocations = self.allocations.lock();
        let allocation = allocations.get_mut(&handle).ok_or(Errno::ENOMEM)?;
        let mut space = self.render.space.lock();
        space.map(handle, allocation.address, allocation.access)?;
        allocation.is_mapped = true;
        Ok(())
    }

    pub(super) fn unmap(&self, handle: u32) -> Result<(), Errno> {
        let queues = self.queues.lock();
        let mut allocations = self.allocations.lock();
        let allocation = allocations.get_mut(&handle).ok_or(Errno::ENOMEM)?;
        if queues.values().any(|queue| queue.uses(allocation.address)) {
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

    pub(super) fn mmap_doorbells(&self, place: Reservation) -> Result<Mapping, Errno> {
        self.doorbells.mmap(place)
    }

    /// Lets the firmware do whatever is due on each queue.
    pub(super) fn advance_queues(&self) {
        for queue in self.queues.lock().values_mut() {
            let mut gpu = self.render.gpu.lock();
            let space = self.render.space.lock();
            queue.advance(&mut gpu, &space, &self.doorbells.gpu_view);
        }
    }
}
