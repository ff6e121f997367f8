//! The ioctls of the compute driver, KFD, from `include/uapi/linux/kfd_ioctl.h`.

use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;

use crate::ioctl::{Call, IOW, IOWR, call, constants, interface, request_number};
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
    IOC_ALLOC_MEM_FLAGS_EXT_COHERENT: u32 = 1 << 24;
    IOC_ALLOC_MEM_FLAGS_UNCACHED: u32 = 1 << 25;
    IOC_ALLOC_MEM_FLAGS_COHERENT: u32 = 1 << 26;
    IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE: u32 = 1 << 28;
    IOC_ALLOC_MEM_FLAGS_PUBLIC: u32 = 1 << 29;
    IOC_ALLOC_MEM_FLAGS_EXECUTABLE: u32 = 1 << 30;
    IOC_ALLOC_MEM_FLAGS_WRITABLE: u32 = 1 << 31;
    IOC_EVENT_HW_EXCEPTION: u32 = 3;
    IOC_WAIT_RESULT_COMPLETE: u32 = 0;
    IOC_WAIT_RESULT_TIMEOUT: u32 = 1;
    IOC_PROFILER_PMC: u32 = 0;
    IOC_PROFILER_VERSION: u32 = 2;
}

/// The flags that [`Space::allocate`] accepts. With none of them does KFD touch the process's own
/// memory, as it does with `USERPTR`.
const SAFE_ALLOCATION_FLAGS: u32 = IOC_ALLOC_MEM_FLAGS_VRAM
    | IOC_ALLOC_MEM_FLAGS_GTT
    | IOC_ALLOC_MEM_FLAGS_PUBLIC
    | IOC_ALLOC_MEM_FLAGS_EXT_COHERENT
    | IOC_ALLOC_MEM_FLAGS_UNCACHED
    | IOC_ALLOC_MEM_FLAGS_COHERENT
    | IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE
    | IOC_ALLOC_MEM_FLAGS_EXECUTABLE
    | IOC_ALLOC_MEM_FLAGS_WRITABLE;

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
    struct CreateEvent = "struct kfd_ioctl_create_event_args" {
        page_offset: u64 = "event_page_offset",
        trigger_data: u32 = "event_trigger_data",
        kind: u32 = "event_type",
        auto_reset: u32 = "auto_reset",
        node: u32 = "node_id",
        id: u32 = "event_id",
        slot: u32 = "event_slot_index",
    }
    struct WaitEvents = "struct kfd_ioctl_wait_events_args" {
        events: u64 = "events_ptr",
        count: u32 = "num_events",
        wait_for_all: u32 = "wait_for_all",
        timeout_ms: u32 = "timeout",
        result: u32 = "wait_result",
    }
    struct EventData = "struct kfd_event_data" {
        reset_type: u32 = "hw_exception_data.reset_type",
        reset_cause: u32 = "hw_exception_data.reset_cause",
        memory_lost: u32 = "hw_exception_data.memory_lost",
        reset_gpu_id: u32 = "hw_exception_data.gpu_id",
        fault_address: u64 = "memory_exception_data.va",
        fault_gpu_id: u32 = "memory_exception_data.gpu_id",
        fault_type: u32 = "memory_exception_data.ErrorType",
        extension: u64 = "kfd_event_data_ext",
        id: u32 = "event_id",
        pad: u32 = "pad",
    }
    struct SetXnackMode = "struct kfd_ioctl_set_xnack_mode_args" {
        enabled: i32 = "xnack_enabled",
    }
    struct Profiler = "struct kfd_ioctl_profiler_args" {
        operation: u32 = "op",
        gpu_id: u32 = "pmc.gpu_id",
        lock: u32 = "pmc.lock",
        perfcount_enable: u32 = "pmc.perfcount_enable",
    }
    call "AMDKFD_IOC_CREATE_QUEUE" = (IOWR, b'K', 0x02) CreateQueue -> CreateQueue;
    call "AMDKFD_IOC_DESTROY_QUEUE" = (IOWR, b'K', 0x03) DestroyQueue -> ();
    call "AMDKFD_IOC_CREATE_EVENT" = (IOWR, b'K', 0x08) CreateEvent -> CreateEvent;
    call "AMDKFD_IOC_WAIT_EVENTS" = (IOWR, b'K', 0x0c) WaitEvents -> WaitEvents;
    call "AMDKFD_IOC_ACQUIRE_VM" = (IOW, b'K', 0x15) AcquireVm -> ();
    call "AMDKFD_IOC_ALLOC_MEMORY_OF_GPU" = (IOWR, b'K', 0x16) Allocate -> Allocate;
    call "AMDKFD_IOC_FREE_MEMORY_OF_GPU" = (IOW, b'K', 0x17) Free -> ();
    call "AMDKFD_IOC_MAP_MEMORY_TO_GPU" = (IOWR, b'K', 0x18) Map -> Map;
    call "AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU" = (IOWR, b'K', 0x19) Unmap -> Unmap;
    call "AMDKFD_IOC_SET_XNACK_MODE" = (IOWR, b'K', 0x21) SetXnackMode -> SetXnackMode;
    call "AMDKFD_IOC_PROFILER" = (IOWR, b'K', 0x28) Profiler -> Profiler;
}

/// The profiler ioctl as AMD's DKMS driver has it. Its number differs, and a further member makes
/// its union larger and aligns that to 8 bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
struct DkmsProfiler {
    operation: u32,
    pad: u32,
    gpu_id: u32,
    lock: u32,
    perfcount_enable: u32,
    rest_of_union: [u32; 5],
}

// SAFETY: The structure holds only integers, and the request number encodes its size.
unsafe impl Call for DkmsProfiler {
    const REQUEST: u32 = request_number(IOWR, b'K', 0x86, size_of::<DkmsProfiler>());
    type Output = DkmsProfiler;
}

/// An event that KFD signals when any GPU that this process can use is reset.
pub struct ResetEvent {
    kfd: Arc<dyn DeviceFile>,
    id: u32,
}

impl ResetEvent {
    /// Returns the id of the GPU that has been reset, if one has been since the event was created.
    /// KFD has then stopped this process's queues on every GPU, for good.
    pub fn reset_gpu(&self) -> Result<Option<u32>, Errno> {
        let mut event = EventData {
            id: self.id,
            ..EventData::default()
        };
        let request = WaitEvents {
            events: (&raw mut event) as u64,
            count: 1,
            ..WaitEvents::default()
        };
        // SAFETY: The list of one event outlives the call, and any bytes are valid for it.
        let waited = unsafe { call(&*self.kfd, request) }?;
        Ok((waited.result == IOC_WAIT_RESULT_COMPLETE).then_some(event.reset_gpu_id))
    }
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

    /// Allocates memory with the given `IOC_ALLOC_MEM_FLAGS_`, and maps it for the GPU. A flag
    /// that this module does not define fails with `EINVAL`.
    pub fn allocate(&self, size: usize, flags: u32) -> Result<Buffer, Errno> {
        if flags & !SAFE_ALLOCATION_FLAGS != 0 {
            return Err(Errno::EINVAL);
        }
        let reservation = Reservation::new(size)?;
        let address = reservation.address();
        let request = Allocate {
            address,
            size: size as u64,
            gpu_id: self.gpu_id,
            flags,
            ..Allocate::default()
        };
        // SAFETY: With the flags that were checked above, the address is only a name in
        // the GPU's address space.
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

    /// Creates an event that tells of resets from now on. It lasts as long as the process.
    pub fn watch_resets(&self) -> Result<ResetEvent, Errno> {
        let request = CreateEvent {
            kind: IOC_EVENT_HW_EXCEPTION,
            ..CreateEvent::default()
        };
        // SAFETY: The argument holds no address.
        let created = unsafe { call(&*self.kfd, request) }?;
        Ok(ResetEvent {
            kfd: self.kfd.clone(),
            id: created.id,
        })
    }

    /// Sets whether this process's waves retry after a page fault. KFD refuses once the process has
    /// a queue.
    pub fn set_xnack(&self, enabled: bool) -> Result<(), Errno> {
        let request = SetXnackMode {
            enabled: enabled.into(),
        };
        // SAFETY: The argument holds no address.
        unsafe { call(&*self.kfd, request) }?;
        Ok(())
    }

    /// Takes KFD's profiler lock until the process ends, and has every queue of the GPU counted.
    /// This needs `CAP_PERFMON`, and fails with `ENOTTY` if the driver has no such call.
    ///
    /// **In Linux 7.2 and 7.3 this deadlocks the GPU's queue manager as soon as any process has a
    /// queue**, and nothing tells a driver that has the fix from one that does not.
    pub fn count_all_queues(&self) -> Result<(), Errno> {
        let version = Profiler {
            operation: IOC_PROFILER_VERSION,
            ..Profiler::default()
        };
        // The version comes back at the start of the union, which shows that the layout is right.
        // SAFETY: The argument holds no address.
        let answer = unsafe { call(&*self.kfd, version) };
        if answer.is_ok_and(|answer| answer.gpu_id != 0) {
            let request = Profiler {
                operation: IOC_PROFILER_PMC,
                gpu_id: self.gpu_id,
                lock: 1,
                perfcount_enable: 1,
            };
            // SAFETY: The argument holds no address.
            return unsafe { call(&*self.kfd, request) }.map(drop);
        }

        let version = DkmsProfiler {
            operation: IOC_PROFILER_VERSION,
            ..DkmsProfiler::default()
        };
        // SAFETY: The argument holds no address.
        let answer = unsafe { call(&*self.kfd, version) };
        if !answer.is_ok_and(|answer| answer.gpu_id != 0) {
            return Err(Errno::ENOTTY);
        }
        let request = DkmsProfiler {
            operation: IOC_PROFILER_PMC,
            gpu_id: self.gpu_id,
            lock: 1,
            perfcount_enable: 1,
            ..DkmsProfiler::default()
        };
        // SAFETY: With this operation, the argument holds no address.
        unsafe { call(&*self.kfd, request) }.map(drop)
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
