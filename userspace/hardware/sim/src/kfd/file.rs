//! An open `/dev/kfd`. It decodes each ioctl, and leaves the work to its [`Process`].

use std::ffi::c_void;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use gpmu_uapi::kfd::{
    self, AcquireVm, Allocate, CreateEvent, CreateQueue, DestroyQueue, EventData, Free, Map,
    Profiler, SetXnackMode, Unmap, WaitEvents,
};
use gpmu_uapi::{DeviceFile, Errno, Mapping, Reservation, now_ns};
use parking_lot::Mutex;

use super::device::ProcessDevice;
use super::process::Process;
use super::runtime;
use crate::bitfield::{join_dwords, split_dwords};
use crate::gpu::sleep_until;
use crate::ioctl::{Ioctl, Numbered, OwnMemory, require};

const KFD_IOC_PROFILER_VERSION_NUM: u32 = 1;
/// The most events that one wait may name.
const MAX_WAITED_EVENTS: u32 = 4096;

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
    fn check_gpu_list(&self, ioctl: &Ioctl<'_>, gpu_ids: u64, count: u32) -> Result<(), Errno> {
        require(count == 1 && ioctl.read::<u32>(gpu_ids)? == self.gpu_id)
    }
}

/// An open `/dev/kfd`.
pub(crate) struct KfdFile {
    process: Arc<Process>,
    /// The file through which another process maps what this one holds.
    pub(crate) file: Arc<File>,
    pub(crate) descriptor: u32,
    /// The GPUs that were acquired through this file. A pause on this file lets only their queues
    /// advance.
    acquired: Mutex<Vec<Arc<ProcessDevice>>>,
}

impl KfdFile {
    pub(crate) fn new(process: Arc<Process>, descriptor: u32) -> Result<Self, Errno> {
        Ok(Self {
            file: process.open_kfd()?,
            descriptor,
            process,
            acquired: Mutex::default(),
        })
    }

    /// Answers an ioctl, whichever process has made it.
    pub(crate) fn answer(&self, ioctl: &Ioctl<'_>) -> Result<(), Errno> {
        match ioctl.number() {
            AcquireVm::NUMBER => ioctl.answer(|request| self.acquire_vm(request)),
            Allocate::NUMBER => ioctl.answer(|request| self.allocate(request)),
            Free::NUMBER => ioctl.answer(|request| self.free(request)),
            Map::NUMBER => ioctl.answer(|request| self.map(ioctl, request)),
            Unmap::NUMBER => ioctl.answer(|request| self.unmap(ioctl, request)),
            CreateQueue::NUMBER => ioctl.answer(|request| self.create_queue(request)),
            DestroyQueue::NUMBER => ioctl.answer(|request| self.destroy_queue(request)),
            CreateEvent::NUMBER => ioctl.answer(|request| self.create_event(request)),
            WaitEvents::NUMBER => ioctl.answer(|request| self.look_at_events(ioctl, request)),
            SetXnackMode::NUMBER => ioctl.answer(|request| self.set_xnack_mode(request)),
            Profiler::NUMBER => ioctl.answer(|request| self.profiler(request)),
            _ => runtime::answer(&self.process, ioctl),
        }
    }

    fn acquire_vm(&self, request: AcquireVm) -> Result<(), Errno> {
        let device = self.process.acquire_vm(request)?;
        self.acquired.lock().push(device);
        Ok(())
    }

    fn allocate(&self, request: Allocate) -> Result<Allocate, Errno> {
        let device = self.process.device(request.gpu_id)?;
        let buffer = device.allocate(&request, self.process.other.as_ref())?;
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

    fn map(&self, ioctl: &Ioctl<'_>, request: Map) -> Result<Map, Errno> {
        let handle = BufferHandle::decode(request.handle);
        handle.check_gpu_list(ioctl, request.gpu_ids, request.count)?;
        self.process.device(handle.gpu_id)?.map(handle.buffer)?;
        Ok(Map { done: 1, ..request })
    }

    fn unmap(&self, ioctl: &Ioctl<'_>, request: Unmap) -> Result<Unmap, Errno> {
        let handle = BufferHandle::decode(request.handle);
        handle.check_gpu_list(ioctl, request.gpu_ids, request.count)?;
        self.process.device(handle.gpu_id)?.unmap(handle.buffer)?;
        Ok(Unmap { done: 1, ..request })
    }

    fn free(&self, request: Free) -> Result<(), Errno> {
        let handle = BufferHandle::decode(request.handle);
        self.process.device(handle.gpu_id)?.free(handle.buffer)
    }

    fn create_queue(&self, request: CreateQueue) -> Result<CreateQueue, Errno> {
        let queue = self.process.create_queue(request)?;
        // Another process maps the file itself, and no file reaches as far as KFD's own offsets.
        let doorbells = match self.process.other {
            Some(_) => self.process.device(request.gpu_id)?.doorbells_offset,
            None => doorbells_offset(request.gpu_id),
        };
        Ok(CreateQueue {
            id: queue.id,
            doorbell_offset: doorbells | queue.doorbell,
            ..request
        })
    }

    fn destroy_queue(&self, request: DestroyQueue) -> Result<(), Errno> {
        self.process.destroy_queue(request.id)
    }

    fn create_event(&self, request: CreateEvent) -> Result<CreateEvent, Errno> {
        let last_reset = self.process.last_reset();
        self.process.events.lock().create(request, last_reset)
    }

    /// Answers a wait for events at once. Whoever wants it to last holds the call back until then.
    fn look_at_events(&self, ioctl: &Ioctl<'_>, request: WaitEvents) -> Result<WaitEvents, Errno> {
        require(request.count <= MAX_WAITED_EVENTS)?;
        let last_reset = self.process.last_reset();
        let events = self.process.events.lock();
        let mut result = kfd::IOC_WAIT_RESULT_TIMEOUT;
        for index in 0..u64::from(request.count) {
            let address = request
                .events
                .wrapping_add(index * size_of::<EventData>() as u64);
            if let Some(data) = events.signalled(ioctl.read(address)?, last_reset)? {
                ioctl.write(address, size_of::<EventData>(), &data)?;
                result = kfd::IOC_WAIT_RESULT_COMPLETE;
            }
        }
        Ok(WaitEvents { result, ..request })
    }

    /// A negative mode only asks for the present one.
    fn set_xnack_mode(&self, request: SetXnackMode) -> Result<SetXnackMode, Errno> {
        let mode = (request.enabled >= 0).then_some(request.enabled > 0);
        let enabled = self.process.set_xnack(mode)?.into();
        Ok(SetXnackMode { enabled })
    }

    /// Behaves as a driver in which this call does not deadlock.
    fn profiler(&self, request: Profiler) -> Result<Profiler, Errno> {
        match request.operation {
            // The version shares its place with the GPU's id.
            kfd::IOC_PROFILER_VERSION => Ok(Profiler {
                gpu_id: KFD_IOC_PROFILER_VERSION_NUM,
                ..request
            }),
            kfd::IOC_PROFILER_PMC => {
                require(request.lock == request.perfcount_enable)?;
                let device = self.process.device(request.gpu_id);
                device
                    .map_err(|_| Errno::EINVAL)?
                    .set_profiler_lock(request.lock == 1)?;
                Ok(request)
            }
            _ => Err(Errno::EINVAL),
        }
    }

    fn advance_queues(&self) {
        for device in self.acquired.lock().iter() {
            self.process.advance_device(device);
        }
    }
}

impl DeviceFile for KfdFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        // SAFETY: The memory serves only this ioctl, whose addresses the caller guarantees.
        let memory = unsafe { OwnMemory::new() };
        self.answer(&Ioctl {
            request,
            argument: argument as u64,
            memory: &memory,
        })
    }

    /// Maps a GPU's doorbells, which are all that can be mapped through this file.
    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        let gpu_id = u32::from((offset >> KFD_MMAP_GPU_ID_SHIFT) as u16);
        require(offset == doorbells_offset(gpu_id))?;
        self.process.device(gpu_id)?.mmap_doorbells(place)
    }

    fn descriptor(&self) -> u32 {
        self.descriptor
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
