//! The compute driver: `include/uapi/linux/kfd_ioctl.h`.
//!
//! `AMDKFD_IOC_PROFILER` is left out on purpose. In Linux 7.2 and 7.3 its counter operation takes
//! the queue manager's mutex twice as soon as any process has a queue.

use std::sync::Arc;

use crate::call::{BOTH, WRITE, call, constants, interface};
use crate::{DeviceFile, Errno, Mapping, Reservation};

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

/// The size of a process's doorbells for one GPU, which can only be mapped whole (`kfd_doorbell.c`).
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
    call "AMDKFD_IOC_CREATE_QUEUE" = (BOTH, b'K', 0x02) CreateQueue -> CreateQueue;
    call "AMDKFD_IOC_DESTROY_QUEUE" = (BOTH, b'K', 0x03) DestroyQueue -> ();
    call "AMDKFD_IOC_ACQUIRE_VM" = (WRITE, b'K', 0x15) AcquireVm -> ();
    call "AMDKFD_IOC_ALLOC_MEMORY_OF_GPU" = (BOTH, b'K', 0x16) Allocate -> Allocate;
    call "AMDKFD_IOC_FREE_MEMORY_OF_GPU" = (WRITE, b'K', 0x17) Free -> ();
    call "AMDKFD_IOC_MAP_MEMORY_TO_GPU" = (BOTH, b'K', 0x18) Map -> Map;
    call "AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU" = (BOTH, b'K', 0x19) Unmap -> Unmap;
}

/// This process's address space on one GPU.
#[derive(Clone)]
pub struct Space {
    kfd: Arc<dyn DeviceFile>,
    render: Arc<dyn DeviceFile>,
    gpu_id: u32,
}

/// GPU memory, which is freed when this is dropped.
pub struct Buffer {
    space: Space,
    handle: u64,
    offset: u64,
    address: u64,
    /// Keeps the addresses from other use until the CPU maps them.
    place: Option<Reservation>,
}

impl Space {
    /// Hands the address space of `render` to KFD. That lasts until the process ends, and KFD
    /// accepts no other file for the GPU, so keep the result.
    pub fn acquire(
        kfd: Arc<dyn DeviceFile>,
        render: Arc<dyn DeviceFile>,
        gpu_id: u32,
    ) -> Result<Self, Errno> {
        // SAFETY: The argument holds no address.
        unsafe {
            call(
                &*kfd,
                AcquireVm {
                    render: render.descriptor(),
                    gpu_id,
                },
            )
        }?;
        Ok(Self {
            kfd,
            render,
            gpu_id,
        })
    }

    /// Allocates memory and maps it for the GPU.
    pub fn allocate(&self, size: usize, flags: u32) -> Result<Buffer, Errno> {
        let place = Reservation::new(size)?;
        let (address, gpu_id) = (place.address(), self.gpu_id);
        // SAFETY: Without the USERPTR flag, which this crate does not define, the address is only a
        // name in the GPU's address space.
        let made = unsafe {
            call(
                &*self.kfd,
                Allocate {
                    address,
                    size: size as u64,
                    gpu_id,
                    flags,
                    ..Allocate::default()
                },
            )
        }?;
        let buffer = Buffer {
            space: self.clone(),
            handle: made.handle,
            offset: made.offset,
            address,
            place: Some(place),
        };
        // SAFETY: The list of one id outlives the call, which only reads it.
        unsafe {
            call(
                &*self.kfd,
                Map {
                    handle: made.handle,
                    gpu_ids: (&raw const gpu_id) as u64,
                    count: 1,
                    done: 0,
                },
            )
        }?;
        Ok(buffer)
    }

    /// Creates a queue. Returns its id, and the offset for [`doorbell`](Self::doorbell).
    pub fn create_queue(&self, queue: CreateQueue) -> Result<(u32, u64), Errno> {
        // SAFETY: KFD looks the addresses up among the GPU's buffers, and holds on to those.
        let made = unsafe {
            call(
                &*self.kfd,
                CreateQueue {
                    gpu_id: self.gpu_id,
                    ..queue
                },
            )
        }?;
        Ok((made.id, made.doorbell_offset))
    }

    /// Maps the doorbells. Returns them, and the place of a queue's in them.
    pub fn doorbell(&self, offset: u64) -> Result<(Mapping, usize), Errno> {
        let within = offset % DOORBELLS_SIZE as u64;
        Ok((
            self.kfd
                .mmap(offset - within, Reservation::new(DOORBELLS_SIZE)?)?,
            within as usize,
        ))
    }

    /// Takes a queue off the GPU.
    pub fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        // SAFETY: The argument holds no address.
        unsafe { call(&*self.kfd, DestroyQueue { id, pad: 0 }) }
    }

    /// Sleeps while the GPU works.
    pub fn pause(&self, duration: std::time::Duration) {
        self.kfd.pause(duration);
    }
}

impl Buffer {
    /// Its address on the GPU.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Maps it for the CPU, at the same address. This works once.
    pub fn map(&mut self) -> Result<Mapping, Errno> {
        self.space
            .render
            .mmap(self.offset, self.place.take().ok_or(Errno::EEXIST)?)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Space { kfd, gpu_id, .. } = &self.space;
        let unmap = Unmap {
            handle: self.handle,
            gpu_ids: std::ptr::from_ref(gpu_id) as u64,
            count: 1,
            done: 0,
        };
        // KFD refuses both while a queue still uses the buffer; it is then freed with the process.
        // SAFETY: The list of one id outlives the call, which only reads it.
        unsafe {
            let _ = call(&**kfd, unmap);
            let _ = call(
                &**kfd,
                Free {
                    handle: self.handle,
                },
            );
        }
    }
}
