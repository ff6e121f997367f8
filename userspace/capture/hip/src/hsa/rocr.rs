//! The real ROCr behind the trait [`Runtime`].
//!
//! Each block here calls a function of ROCr's as its header declares it. That the function exists
//! follows from there being a [`Rocr`], and that the handles are valid from the trait's contract.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::{ptr, slice};

use super::table::{self, GetInfo, Tables};
use super::types::{ProfilingTime, STATUS_SUCCESS, Status};
use crate::packet::{Packet, Signal};
use crate::runtime::{Agent, Buffer, Gpu, QueueHandle, Runtime};

const SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;
const AGENT_INFO_NAME: u32 = 0;
const AGENT_NAME_BYTES: usize = 64;
const AGENT_INFO_DEVICE: u32 = 0x11;
const AMD_AGENT_INFO_DRIVER_UID: u32 = 0xa112;
const DEVICE_TYPE_CPU: u32 = 0;
const DEVICE_TYPE_GPU: u32 = 1;
/// A signal with this attribute raises no interrupt, and takes none of KFD's few events.
const AMD_SIGNAL_AMD_GPU_ONLY: u64 = 1;
const AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1;
/// The pool for kernels' arguments is system memory that the GPU does not cache.
const AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT: u32 = 1;
const AMD_MEMORY_POOL_EXECUTABLE_FLAG: u32 = 1 << 2;

/// The function that ROCr calls for a marker packet, with the hardware's queue and an index.
pub(crate) type MarkerHandler = unsafe extern "C" fn(*const Packet, QueueHandle, u64);

pub(crate) struct Rocr {
    ticks_per_second: u64,
    /// This is `None` if ROCr has no marker packets.
    marker_handler: Option<MarkerHandler>,
}

/// Returns an attribute of an object of ROCr's.
///
/// # Safety
///
/// `handle` must be valid for `get_info`, and the attribute must have the type `T`.
pub(super) unsafe fn info<T>(
    get_info: GetInfo,
    handle: u64,
    attribute: u32,
    mut value: T,
) -> Option<T> {
    // SAFETY: The caller guarantees that the call writes one `T`.
    let status = unsafe { get_info(handle, attribute, (&raw mut value).cast()) };
    (status == STATUS_SUCCESS).then_some(value)
}

/// Appends a handle to the `Vec<u64>` that `list` points to.
pub(super) unsafe extern "C" fn collect(handle: u64, list: *mut c_void) -> Status {
    // SAFETY: Whoever gives this function to ROCr gives it such a list, and does not touch that.
    unsafe { &mut *list.cast::<Vec<u64>>() }.push(handle);
    STATUS_SUCCESS
}

/// Returns times that ROCr has given, unless they are its way of saying that there are none.
fn valid_ticks(status: Status, time: ProfilingTime) -> Option<Range<u64>> {
    let is_valid = status == STATUS_SUCCESS && time.start != 0 && time.start <= time.end;
    is_valid.then_some(time.start..time.end)
}

impl Rocr {
    pub(crate) fn new(tables: &Tables, marker_handler: MarkerHandler) -> Self {
        let mut frequency: u64 = 0;
        let value = (&raw mut frequency).cast();
        // SAFETY: The tables have been read, and the attribute has 64 bits.
        unsafe { table::SYSTEM_GET_INFO.original()(SYSTEM_INFO_TIMESTAMP_FREQUENCY, value) };
        Self {
            ticks_per_second: frequency.max(1),
            marker_handler: tables.has_markers().then_some(marker_handler),
        }
    }

    fn device_type(&self, Agent(agent): Agent) -> Option<u32> {
        // SAFETY: The attribute has 32 bits. ROCr refuses an agent that is not valid.
        unsafe {
            info(
                table::AGENT_GET_INFO.original(),
                agent,
                AGENT_INFO_DEVICE,
                0,
            )
        }
    }

    fn uncached_pool(&self) -> Option<u64> {
        let mut agents: Vec<u64> = Vec::new();
        // SAFETY: `collect` gets the list that it expects.
        unsafe { table::ITERATE_AGENTS.original()(collect, (&raw mut agents).cast()) };
        let mut pools: Vec<u64> = Vec::new();
        for agent in agents.into_iter().map(Agent) {
            if self.device_type(agent) == Some(DEVICE_TYPE_CPU) {
                let list = (&raw mut pools).cast();
                // SAFETY: The agent is ROCr's, and `collect` gets the list that it expects.
                unsafe { table::ITERATE_MEMORY_POOLS.original()(agent, collect, list) };
            }
        }
        pools.into_iter().find(|&pool| {
            let attribute = AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
            // SAFETY: The pool is ROCr's, and the attribute has 32 bits.
            let flags = unsafe { info(table::MEMORY_POOL_GET_INFO.original(), pool, attribute, 0) };
            flags.is_some_and(|flags: u32| flags & AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0)
        })
    }
}

impl Runtime for Rocr {
    fn create_signal(&self) -> Option<Signal> {
        let mut signal = Signal(0);
        let no_consumers = ptr::null_mut();
        let attributes = AMD_SIGNAL_AMD_GPU_ONLY;
        // SAFETY: The call writes one signal.
        let status =
            unsafe { table::SIGNAL_CREATE.original()(1, 0, no_consumers, attributes, &mut signal) };
        (status == STATUS_SUCCESS).then_some(signal)
    }

    fn destroy_signal(&self, signal: Signal) {
        // SAFETY: The signal is valid, and is not used again.
        unsafe { table::SIGNAL_DESTROY.original()(signal) };
    }

    fn signal_value(&self, signal: Signal) -> i64 {
        // SAFETY: The signal is valid.
        unsafe { table::SIGNAL_LOAD_SCACQUIRE.original()(signal) }
    }

    fn set_signal(&self, signal: Signal, value: i64) {
        // SAFETY: The signal is valid.
        unsafe { table::SIGNAL_STORE_SCRELEASE.original()(signal, value) }
    }

    fn dispatch_ticks(&self, agent: Agent, signal: Signal) -> Option<Range<u64>> {
        let mut time = ProfilingTime::default();
        // SAFETY: The handles are valid, and the call writes one time.
        let status = unsafe { table::GET_DISPATCH_TIME.original()(agent, signal, &mut time) };
        valid_ticks(status, time)
    }

    fn copy_ticks(&self, signal: Signal) -> Option<Range<u64>> {
        let mut time = ProfilingTime::default();
        // SAFETY: The signal is valid, and the call writes one time.
        let status = unsafe { table::GET_ASYNC_COPY_TIME.original()(signal, &mut time) };
        valid_ticks(status, time)
    }

    fn ticks_per_second(&self) -> u64 {
        self.ticks_per_second
    }

    fn gpu(&self, agent: Agent) -> Option<Gpu> {
        if self.device_type(agent)? != DEVICE_TYPE_GPU {
            return None;
        }
        // SAFETY: There is a `Rocr`.
        let get_info = unsafe { table::AGENT_GET_INFO.original() };
        // SAFETY: The agent is valid, and the attribute has 32 bits.
        let id = unsafe { info(get_info, agent.0, AMD_AGENT_INFO_DRIVER_UID, 0) }?;
        // SAFETY: The agent is valid, and the attribute has that many bytes.
        let name = unsafe { info(get_info, agent.0, AGENT_INFO_NAME, [0; AGENT_NAME_BYTES]) }?;
        let chip = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Some(Gpu {
            agent,
            id,
            chip: chip.to_string_lossy().into(),
        })
    }

    fn backlog(&self, queue: QueueHandle) -> Range<u64> {
        // SAFETY: The queue is valid.
        let read_index = unsafe { table::LOAD_READ_INDEX.original()(queue) };
        // SAFETY: The queue is valid.
        let write_index = unsafe { table::LOAD_WRITE_INDEX.original()(queue) };
        read_index..write_index
    }

    fn marker(&self, queue_number: u32) -> Option<Packet> {
        Some(Packet::marker(self.marker_handler? as usize, queue_number))
    }

    fn allocate(&self, gpu: Agent, dwords: usize) -> Option<Box<dyn Buffer>> {
        let pool = self.uncached_pool()?;
        let bytes = dwords.checked_mul(size_of::<u32>())?;
        let mut start = ptr::null_mut();
        let mut allocate = |flags| {
            // SAFETY: The pool is ROCr's, and the call writes one pointer.
            unsafe { table::MEMORY_POOL_ALLOCATE.original()(pool, bytes, flags, &mut start) }
        };
        // A ROCr that refuses the flag is one whose memory is all executable.
        let flags = [AMD_MEMORY_POOL_EXECUTABLE_FLAG, 0];
        flags
            .into_iter()
            .find(|&flags| allocate(flags) == STATUS_SUCCESS)?;
        let buffer = PoolBuffer { start, dwords };
        // SAFETY: The list has one agent, and the memory has just been allocated.
        let status =
            unsafe { table::AGENTS_ALLOW_ACCESS.original()(1, &gpu, ptr::null_mut(), start) };
        (status == STATUS_SUCCESS).then(|| Box::new(buffer) as Box<dyn Buffer>)
    }
}

/// Memory from one of ROCr's pools.
struct PoolBuffer {
    start: *mut c_void,
    dwords: usize,
}

// SAFETY: The buffer owns its memory, which any thread may use and free.
unsafe impl Send for PoolBuffer {}

impl Buffer for PoolBuffer {
    fn address(&self) -> u64 {
        self.start as u64
    }

    fn dwords(&mut self) -> &mut [u32] {
        // SAFETY: The memory is this buffer's alone, starts on a page, and was cleared by the
        // kernel. The trait's contract keeps the GPU off the parts that are used.
        unsafe { slice::from_raw_parts_mut(self.start.cast(), self.dwords) }
    }
}

impl Drop for PoolBuffer {
    fn drop(&mut self) {
        // SAFETY: The memory came from a pool. After a shutdown, ROCr only refuses the call.
        unsafe { table::MEMORY_POOL_FREE.original()(self.start) };
    }
}
