//! An open `/dev/kfd`. It decodes each ioctl, and leaves the work to its [`Process`].

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use gpmu_uapi::kfd::{
    AcquireVm, Allocate, CreateQueue, DOORBELLS_SIZE, DestroyQueue, Free, Map, Unmap,
};
use gpmu_uapi::{Call, DeviceFile, Errno, Mapping, Reservation, now_ns};
use parking_lot::Mutex;

use super::process::{Process, ProcessDevice};
use crate::bitfield::{join_dwords, split_dwords};
use crate::gpu::sleep_until;
use crate::ioctl::{answer, require};

// An offset for `mmap` says what is mapped, and of which GPU. The names are those of `kfd_priv.h`.
const KFD_MMAP_TYPE_DOORBELL: u64 = 3 << 62;
const KFD_MMAP_GPU_ID_SHIFT: u32 = 46;

/// Returns the offset at which a process's doorbells for a GPU are mapped.
fn doorbells_offset(gpu_id: u32) -> u64 {
    KFD_MMAP_TYPE_DOORBELL | (u64::from(gpu_id) << KFD_MMAP_GPU_ID_SHIFT)
}

/// The two halves of the handle by which KFD names a buffer.
struct BufferHandle {
    gpu_id: u32,
    /// The buffer's handle in the render node.
    buffer: u32,
}

impl BufferHandle {
    fn decode(handle: u64) -> Self {
        let [buffer, gpu_id] = split_dwords(handle);
        Self { gpu_id, buffer }
    }

    fn encode(&self) -> u64 {
        join_dwords(self.buffer, self.gpu_id)
    }

    /// Fails unless a list of GPUs holds only the one on which the buffer is.
    ///
    /// # Safety
    ///
    /// `gpu_ids` must be valid for reading `count` ids.
    unsafe fn check_gpu_list(&self, gpu_ids: u64, count: u32) -> Result<(), Errno> {
        require(count == 1)?;
        // SAFETY: The caller guarantees the list, which has one id.
        let gpu_id = unsafe { (gpu_ids as *const u32).read() };
        require(gpu_id == self.gpu_id)
    }
}

/// An open `/dev/kfd`.
pub(crate) struct KfdFile {
    process: Arc<Process>,
    /// The GPUs that were acquired through this file. A pause on this file lets only their queues
    /// advance.
    acquired: Mutex<Vec<Arc<ProcessDevice>>>,
}

impl KfdFile {
    pub(crate) fn new(process: Arc<Process>) -> Self {
        Self {
            process,
            acquired: Mutex::default(),
        }
    }

    fn acquire_vm(&self, request: AcquireVm) -> Result<(), Errno> {
        let device = self.process.acquire_vm(request)?;
        self.acquired.lock().push(device);
        Ok(())
    }

    fn allocate(&self, request: Allocate) -> Result<Allocate, Errno> {
        let buffer = self.process.device(request.gpu_id)?.allocate(&request)?;
        let handle = BufferHandle {
            gpu_id: request.gpu_id,
            buffer: buffer.handle,
        };
        Ok(Allocate {
            handle: handle.encode(),
            offset: buffer.mmap_offset,
            ..request
        })
    }

    /// # Safety
    ///
    /// The request's list of GPUs must be valid for reading.
    unsafe fn map(&self, request: Map) -> Result<Map, Errno> {
        let handle = BufferHandle::decode(request.handle);
        // SAFETY: The caller guarantees the list.
        unsafe { handle.check_gpu_list(request.gpu_ids, request.count) }?;
        self.process.device(handle.gpu_id)?.map(handle.buffer)?;
        Ok(Map { done: 1, ..request })
    }

    /// # Safety
    ///
    /// The request's list of GPUs must be valid for reading.
    unsafe fn unmap(&self, request: Unmap) -> Result<Unmap, Errno> {
        let handle = BufferHandle::decode(request.handle);
        // SAFETY: The caller guarantees the list.
        unsafe { handle.check_gpu_list(request.gpu_ids, request.count) }?;
        self.process.device(handle.gpu_id)?.unmap(handle.buffer)?;
        Ok(Unmap { done: 1, ..request })
    }

    fn free(&self, request: Free) -> Result<(), Errno> {
        let handle = BufferHandle::decode(request.handle);
        self.process.device(handle.gpu_id)?.free(handle.buffer)
    }

    fn create_queue(&self, request: CreateQueue) -> Result<CreateQueue, Errno> {
        let queue = self.process.create_queue(request)?;
        Ok(CreateQueue {
            id: queue.id,
            doorbell_offset: doorbells_offset(request.gpu_id) | queue.doorbell as u64,
            ..request
        })
    }

    fn destroy_queue(&self, request: DestroyQueue) -> Result<(), Errno> {
        self.process.destroy_queue(request.id)
    }

    fn advance_queues(&self) {
        for device in self.acquired.lock().iter() {
            device.advance_queues();
        }
    }
}

impl DeviceFile for KfdFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: This only ever gets the caller's argument, whose addresses the caller guarantees.
        let map = |request| unsafe { self.map(request) };
        // SAFETY: This only ever gets the caller's argument, whose addresses the caller guarantees.
        let unmap = |request| unsafe { self.unmap(request) };
        // SAFETY: Only one arm runs. Its handler takes the structure of that arm's request, and the
        // caller guarantees that `argument` points to that structure.
        unsafe {
            match request {
                AcquireVm::REQUEST => answer(argument, |request| self.acquire_vm(request)),
                Allocate::REQUEST => answer(argument, |request| self.allocate(request)),
                Free::REQUEST => answer(argument, |request| self.free(request)),
                Map::REQUEST => answer(argument, map),
                Unmap::REQUEST => answer(argument, unmap),
                CreateQueue::REQUEST => answer(argument, |request| self.create_queue(request)),
                DestroyQueue::REQUEST => answer(argument, |request| self.destroy_queue(request)),
                _ => Err(Errno::ENOTTY),
            }
        }
    }

    /// Maps a GPU's doorbells, which are all that can be mapped through this file.
    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let gpu_id = u32::from((offset >> KFD_MMAP_GPU_ID_SHIFT) as u16);
        require(offset == doorbells_offset(gpu_id) && place.size() == DOORBELLS_SIZE)?;
        self.process.device(gpu_id)?.mmap_doorbells(place)
    }

    /// No ioctl takes this file's descriptor, so any number will do.
    fn descriptor(&self) -> u32 {
        0
    }

    /// Ringing a doorbell is a plain store, which the simulator cannot see happen. So the simulated
    /// firmware runs while its client sleeps.
    fn pause(&self, duration: Duration) {
        let end_ns = now_ns() + duration.as_nanos() as u64;
        self.advance_queues();
        sleep_until(end_ns);
        self.advance_queues();
    }
}
