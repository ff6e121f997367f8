//! A simulated `/dev/kfd`: the ioctls of `kfd_ioctl.h` that a queue needs.

mod firmware;
mod rules;

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use gpmu_uapi::kfd::*;
use gpmu_uapi::{Call, DeviceFile, Errno, Mapping, Reservation, now_ns};

use self::firmware::Queue;
use crate::gpu::{lock, sleep_until};
use crate::memory::Buffer;
use crate::render::{RenderFile, answer, require};

const DOORBELL_OFFSET: u64 = 3 << 62;
const GPU_ID_SHIFT: u32 = 46;

struct Allocation {
    address: u64,
    flags: u32,
    mapped: bool,
}

/// A process's dealings with one GPU.
struct Binding {
    render: Arc<RenderFile>,
    doorbells: Arc<Buffer>,
    allocations: Mutex<HashMap<u32, Allocation>>,
    queues: Mutex<HashMap<u32, Queue>>,
}

/// What KFD keeps for a process, whichever of its files is used.
#[derive(Default)]
pub(crate) struct Process {
    /// Its open render nodes, by descriptor.
    pub(crate) renders: Mutex<HashMap<u32, Weak<RenderFile>>>,
    bindings: Mutex<HashMap<u32, Arc<Binding>>>,
    last_queue: Mutex<u32>,
}

/// An open `/dev/kfd`.
pub(crate) struct KfdFile {
    process: Arc<Process>,
    /// The GPUs that were acquired through this file. Waiting on it lets only their queues advance.
    acquired: Mutex<Vec<Arc<Binding>>>,
}

impl KfdFile {
    pub(crate) fn new(process: Arc<Process>) -> Self {
        Self {
            process,
            acquired: Mutex::default(),
        }
    }

    fn binding(&self, gpu_id: u32) -> Result<Arc<Binding>, Errno> {
        lock(&self.process.bindings)
            .get(&gpu_id)
            .cloned()
            .ok_or(Errno::ENODEV)
    }

    fn acquire(&self, request: AcquireVm) -> Result<(), Errno> {
        let render = lock(&self.process.renders)
            .get(&request.render)
            .and_then(Weak::upgrade)
            .ok_or(Errno::EINVAL)?;
        require(render.gpu.gpu_id == request.gpu_id)?;
        let mut bindings = lock(&self.process.bindings);
        let binding = match bindings.get(&request.gpu_id) {
            Some(binding) if Arc::ptr_eq(&binding.render, &render) => binding.clone(),
            Some(_) => return Err(Errno::EBUSY),
            None => {
                let doorbells = Buffer::new(DOORBELLS_SIZE as u64)?;
                Arc::new(Binding {
                    render,
                    doorbells,
                    allocations: Mutex::default(),
                    queues: Mutex::default(),
                })
            }
        };
        bindings.insert(request.gpu_id, binding.clone());
        lock(&self.acquired).push(binding);
        Ok(())
    }

    fn allocate(&self, request: Allocate) -> Result<Allocate, Errno> {
        let binding = self.binding(request.gpu_id)?;
        binding.render.check_present()?;
        require(
            (request.flags & (IOC_ALLOC_MEM_FLAGS_VRAM | IOC_ALLOC_MEM_FLAGS_GTT)).count_ones()
                == 1,
        )?;
        let (handle, offset) = {
            let mut space = lock(&binding.render.space);
            let handle = space.create(request.size)?;
            (handle, space.offset(handle)?)
        };
        lock(&binding.allocations).insert(
            handle,
            Allocation {
                address: request.address,
                flags: request.flags,
                mapped: false,
            },
        );
        Ok(Allocate {
            handle: (u64::from(request.gpu_id) << 32) | u64::from(handle),
            offset,
            ..request
        })
    }

    /// # Safety
    ///
    /// `gpu_ids` must be valid for reading `count` ids.
    unsafe fn set_mapped(
        &self,
        handle: u64,
        gpu_ids: u64,
        count: u32,
        mapped: bool,
    ) -> Result<(), Errno> {
        let (gpu_id, handle) = ((handle >> 32) as u32, handle as u32);
        // SAFETY: The list has the one id that is read.
        require(count == 1 && unsafe { (gpu_ids as *const u32).read() } == gpu_id)?;
        let binding = self.binding(gpu_id)?;
        let (queues, mut allocations) = (lock(&binding.queues), lock(&binding.allocations));
        let allocation = allocations.get_mut(&handle).ok_or(Errno::ENOMEM)?;
        let mut space = lock(&binding.render.space);
        if mapped {
            let allows = |flag| allocation.flags & flag != 0;
            space.map(
                handle,
                allocation.address,
                allows(IOC_ALLOC_MEM_FLAGS_WRITABLE),
                allows(IOC_ALLOC_MEM_FLAGS_EXECUTABLE),
            )?;
        } else if queues.values().any(|queue| queue.uses(allocation.address)) {
            return Err(Errno::EBUSY);
        } else if allocation.mapped {
            space.unmap(allocation.address);
        }
        allocation.mapped = mapped;
        Ok(())
    }

    fn free(&self, request: Free) -> Result<(), Errno> {
        let (binding, handle) = (
            self.binding((request.handle >> 32) as u32)?,
            request.handle as u32,
        );
        let mut allocations = lock(&binding.allocations);
        if allocations.get(&handle).ok_or(Errno::EINVAL)?.mapped {
            return Err(Errno::EBUSY);
        }
        allocations.remove(&handle);
        lock(&binding.render.space).destroy(handle);
        Ok(())
    }

    fn create_queue(&self, request: CreateQueue) -> Result<CreateQueue, Errno> {
        let binding = self.binding(request.gpu_id).map_err(|_| Errno::EINVAL)?;
        binding.render.check_present()?;
        let gpu = &binding.render.gpu;
        rules::check(&request, &gpu.model, &lock(&binding.render.space))?;
        let id = {
            let mut last = lock(&self.process.last_queue);
            *last += 1;
            *last
        };
        // Doorbells are handed out in no useful order.
        let doorbell = (id as usize * 8 * 37) % DOORBELLS_SIZE;
        binding.doorbells.view.store(doorbell, u64::MAX)?;
        let mut queues = lock(&binding.queues);
        let mut inner = gpu.lock();
        inner.state.queues += 1;
        queues.insert(id, Queue::new(request, doorbell, inner.resets));
        let doorbell_offset =
            DOORBELL_OFFSET | (u64::from(request.gpu_id) << GPU_ID_SHIFT) | doorbell as u64;
        Ok(CreateQueue {
            id,
            doorbell_offset,
            ..request
        })
    }

    fn destroy_queue(&self, request: DestroyQueue) -> Result<(), Errno> {
        let bindings: Vec<_> = lock(&self.process.bindings).values().cloned().collect();
        let binding = bindings
            .iter()
            .find(|binding| lock(&binding.queues).remove(&request.id).is_some());
        binding.ok_or(Errno::EINVAL)?.render.gpu.lock().state.queues -= 1;
        Ok(())
    }

    fn advance(&self) {
        for binding in lock(&self.acquired).iter() {
            for queue in lock(&binding.queues).values_mut() {
                queue.advance(
                    &mut binding.render.gpu.lock(),
                    &lock(&binding.render.space),
                    &binding.doorbells.view,
                );
            }
        }
    }
}

impl DeviceFile for KfdFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: Each arm takes the structure of its request, and the caller vouches for that and
        // for the addresses in it.
        unsafe {
            match request {
                AcquireVm::REQUEST => answer(argument, |request| self.acquire(request)),
                Allocate::REQUEST => answer(argument, |request| self.allocate(request)),
                Free::REQUEST => answer(argument, |request| self.free(request)),
                Map::REQUEST => answer(argument, |map: Map| {
                    self.set_mapped(map.handle, map.gpu_ids, map.count, true)
                        .map(|()| Map { done: 1, ..map })
                }),
                Unmap::REQUEST => answer(argument, |unmap: Unmap| {
                    self.set_mapped(unmap.handle, unmap.gpu_ids, unmap.count, false)
                        .map(|()| Unmap { done: 1, ..unmap })
                }),
                CreateQueue::REQUEST => answer(argument, |request| self.create_queue(request)),
                DestroyQueue::REQUEST => answer(argument, |request| self.destroy_queue(request)),
                _ => Err(Errno::ENOTTY),
            }
        }
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let gpu_id = (offset >> GPU_ID_SHIFT) as u32 & 0xffff;
        require(
            offset == DOORBELL_OFFSET | (u64::from(gpu_id) << GPU_ID_SHIFT)
                && place.size() == DOORBELLS_SIZE,
        )?;
        self.binding(gpu_id)?.doorbells.mmap(place)
    }

    fn descriptor(&self) -> u32 {
        0
    }

    /// A doorbell is a plain store, so the simulated firmware gets to run while its caller sleeps.
    fn pause(&self, duration: Duration) {
        let end_ns = now_ns() + duration.as_nanos() as u64;
        self.advance();
        sleep_until(end_ns);
        self.advance();
    }
}
