//! The ioctls of the compute driver, KFD, from `include/uapi/linux/kfd_ioctl.h`.
//!
//! `AMDKFD_IOC_PROFILER` is left out on purpose. In Linux 7.2 and 7.3 its counter operation takes
//! the queue manager's mutex twice as soon as any process has a queue.

use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;

use crate::ioctl::{IOW, IOWR, call, constants, interface};
use crate::mapping::{Mapping, Reservation};
use crate::system::DeviceFile;

constants! {
    "KFD_";
    IOC_QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
    MAX_QUEUE_PERCENTAGE: u32 = 100;
    MAX_QUEUE_PRIORITY: u32 = 15;
    MIN_QUEUE_RING_SIZE: u32 = 1024;
    IOC_ALLOC_MEM_FLAGS_VRAM: u32 = 1;
    IOC_ALLOC_MEM_FLAGS_GTT: u32 = 1 << 1;
    IOC_ALLOC_MEM_FLAGS_UNCACHED: u32 = 1 << 25;
    IOC_ALLOC_MEM_FLAGS_COHERENT: u32 = 1 << 26;
    IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE: u32 = 1 << 28;
    IOC_ALLOC_MEM_FLAGS_EXECUTABLE: u32 = 1 << 30;
    IOC_ALLOC_MEM_FLAGS_WRITABLE: u32 = 1 << 31;
}

/// The size in bytes of a process's doorbells for one GPU. They can only be mapped all together
/// (`kfd_doorbell.c`).
pub const DOORBELLS_SIZE: usize = 8192;

interface! {
    struct CreateQueue = "struct kfd_ioctl_create_queue_args" {
        ring: u64 = "ring_base_address",
        write_pointer: u64 = "write_pointer_address",
        read_pointer: u64 = "read_pointer_address",
        doorbell_offset: u64 = "doorbell_offset",
        ring_size: u32 = "ring_size",
        gpu_id: u32 = "gpu_id",
        kind: u32 = "queue_type",
        percentage: u32 = "queue_percentage",
        priority: u32 = "queue_priority",
        id: u32 = "queue_id",
        eop: u64 = "eop_buffer_address",
        eop_size: u64 = "eop_buffer_size",
        save_area: u64 = "ctx_save_restore_address",
        save_area_size: u32 = "ctx_save_restore_size",
        control_stack_size: u32 = "ctl_stack_size",
        sdma_engine: u32 = "sdma_engine_id",
        metadata_size: u32 = "metadata_ring_size",
    }
    struct DestroyQueue = "struct kfd_ioctl_destroy_queue_args" {
        id: u32 = "queue_id",
        pad: u32 = "pad",
    }
    struct AcquireVm = "struct kfd_ioctl_acquire_vm_args" {
        render: u32 = "drm_fd",
        gpu_id: u32 = "gpu_id",
    }
    struct Allocate = "struct kfd_ioctl_alloc_memory_of_gpu_args" {
        address: u64 = "va_addr",
        size: u64 = "size",
        handle: u64 = "handle",
        offset: u64 = "mmap_offset",
        gpu_id: u32 = "gpu_id",
        flags: u32 = "flags",
    }
    struct Free = "struct kfd_ioctl_free_memory_of_gpu_args" {
        handle: u64 = "handle",
    }
    struct Map = "struct kfd_ioctl_map_memory_to_gpu_args" {
        handle: u64 = "handle",
        gpu_ids: u64 = "device_ids_array_ptr",
        count: u32 = "n_devices",
        done: u32 = "n_success",
    }
    struct Unmap = "struct kfd_ioctl_unmap_memory_from_gpu_args" {
        handle: u64 = "handle",
        gpu_ids: u64 = "device_ids_array_ptr",
        count: u32 = "n_devices",
        done: u32 = "n_success",
    }
    struct SaveAreaHeader = "struct kfd_context_save_area_header" {
        wave_state: [u32; 4] = "wave_state",
        debug_offset: u32 = "debug_offset",
        debug_size: u32 = "debug_size",
    }
    call "AMDKFD_IOC_CREATE_QUEUE" = (IOWR, b'K', 0x02) CreateQueue -> CreateQueue;
    call "AMDKFD_IOC_DESTROY_QUEUE" = (IOWR, b'K', 0x03) DestroyQueue -> ();
    call "AMDKFD_IOC_ACQUIRE_VM" = (IOW, b'K', 0x15) AcquireVm -> ();
    call "AMDKFD_IOC_ALLOC_MEMORY_OF_GPU" = (IOWR, b'K', 0x16) Allocate -> Allocate;
    call "AMDKFD_IOC_FREE_MEMORY_OF_GPU" = (IOW, b'K', 0x17) Free -> ();
    call "AMDKFD_IOC_MAP_MEMORY_TO_GPU" = (IOWR, b'K', 0x18) Map -> Map;
    call "AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU" = (IOWR, b'K', 0x19) Unmap -> Unmap;
}

/// This process's address space on one GPU.
#[derive(Clone)]
pub struct Space {
    kfd: Arc<dyn DeviceFile>,
    render: Arc<dyn DeviceFile>,
    gpu_id: u32,
}

/// What KFD says of a queue that it has created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CreatedQueue {
    /// The id to give to [`Space::destroy_queue`].
    pub id: u32,
    /// The offset to give to [`Space::map_doorbell`].
    pub doorbell_offset: u64,
}

/// The mapped doorbell of one queue.
#[derive(Debug)]
pub struct Doorbell {
    pub(crate) all_doorbells: Mapping,
    /// The byte offset of the queue's doorbell in `all_doorbells`.
    pub(crate) offset: usize,
}

/// GPU memory, which is freed when this is dropped.
pub struct Buffer {
    space: Space,
    handle: u64,
    /// The offset at which the render node maps the buffer for the CPU.
    mmap_offset: u64,
    address: u64,
    /// Keeps the buffer's addresses from other use until the CPU maps them.
    reservation: Option<Reservation>,
}

impl Space {
    /// Hands the address space of `render` to KFD.
    ///
    /// The hand-over lasts until the process ends, and KFD accepts no other file for the GPU, so
    /// the caller must keep the result.
    pub fn acquire(
        kfd: Arc<dyn DeviceFile>,
        render: Arc<dyn DeviceFile>,
        gpu_id: u32,
    ) -> Result<Self, Errno> {
        let request = AcquireVm {
            render: render.descriptor(),
            gpu_id,
        };
        // SAFETY: The argument holds no address.
        unsafe { call(&*kfd, request) }?;
        Ok(Self {
            kfd,
            render,
            gpu_id,
        })
    }

    /// Allocates memory with the given `IOC_ALLOC_MEM_FLAGS_`, and maps it for the GPU.
    pub fn allocate(&self, size: usize, flags: u32) -> Result<Buffer, Errno> {
        let reservation = Reservation::new(size)?;
        let address = reservation.address();
        let request = Allocate {
            address,
            size: size as u64,
            gpu_id: self.gpu_id,
            flags,
            ..Allocate::default()
        };
        // SAFETY: Without the USERPTR flag, which this crate does not define, the address is only a
        // name in the GPU's address space.
        let allocated = unsafe { call(&*self.kfd, request) }?;

        // The buffer is built first, so that dropping it frees the memory if mapping fails.
        let buffer = Buffer {
            space: self.clone(),
            handle: allocated.handle,
            mmap_offset: allocated.offset,
            address,
            reservation: Some(reservation),
        };
        let request = Map {
            handle: allocated.handle,
            gpu_ids: (&raw const self.gpu_id) as u64,
            count: 1,
            done: 0,
        };
        // SAFETY: The list of one id outlives the call, which only reads it.
        unsafe { call(&*self.kfd, request) }?;
        Ok(buffer)
    }

    /// Creates a queue on this GPU. The request's `gpu_id` is ignored.
    pub fn add_queue(&self, mut request: CreateQueue) -> Result<CreatedQueue, Errno> {
        request.gpu_id = self.gpu_id;
        // SAFETY: KFD looks the addresses up among the GPU's buffers, and holds on to those.
        let created = unsafe { call(&*self.kfd, request) }?;
        Ok(CreatedQueue {
            id: created.id,
            doorbell_offset: created.doorbell_offset,
        })
    }

    /// Maps the doorbell at a queue's [`doorbell_offset`](CreatedQueue::doorbell_offset).
    pub fn map_doorbell(&self, doorbell_offset: u64) -> Result<Doorbell, Errno> {
        let offset = doorbell_offset % DOORBELLS_SIZE as u64;
        let reservation = Reservation::new(DOORBELLS_SIZE)?;
        Ok(Doorbell {
            all_doorbells: self.kfd.mmap(doorbell_offset - offset, reservation)?,
            offset: offset as usize,
        })
    }

    /// Takes a queue off the GPU.
    pub fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        // SAFETY: The argument holds no address.
        unsafe { call(&*self.kfd, DestroyQueue { id, pad: 0 }) }
    }

    /// Sleeps while the GPU works.
    pub fn pause(&self, duration: Duration) {
        self.kfd.pause(duration);
    }
}

impl Doorbell {
    /// Tells the firmware that the queue's packets up to `last_packet_index` are ready.
    pub fn ring(&self, last_packet_index: u64) -> Result<(), Errno> {
        self.all_doorbells.store(self.offset, last_packet_index)
    }
}

impl Buffer {
    /// Returns the buffer's address on the GPU.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Maps the buffer for the CPU, at the same address. A second call fails with `EEXIST`.
    pub fn map(&mut self) -> Result<Mapping, Errno> {
        let reservation = self.reservation.take().ok_or(Errno::EEXIST)?;
        self.space.render.mmap(self.mmap_offset, reservation)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // KFD refuses both calls while a queue still uses the buffer. The buffer is then freed with
        // the process, so the errors are ignored.
        let unmap = Unmap {
            handle: self.handle,
            gpu_ids: (&raw const self.space.gpu_id) as u64,
            count: 1,
            done: 0,
        };
        // SAFETY: The list of one id outlives the call, which only reads it.
        let _ = unsafe { call(&*self.space.kfd, unmap) };

        let free = Free {
            handle: self.handle,
        };
        // SAFETY: The argument holds no address.
        let _ = unsafe { call(&*self.space.kfd, free) };
    }
}
