//! The types and constants of ROCr's headers, under their names there less the prefix.

use std::ffi::c_void;

use crate::packet::Packet;
use crate::runtime::QueueHandle;

/// An `hsa_status_t`.
pub(crate) type Status = u32;
pub(crate) const STATUS_SUCCESS: Status = 0;

/// Every cooperative queue of a GPU is the same one, which belongs to ROCr.
pub(crate) const QUEUE_TYPE_COOPERATIVE: u32 = 2;
pub(crate) const AMD_QUEUE_PRIORITY_NORMAL: u32 = 1;

/// The function through which a tool gives ROCr the packets for the hardware's queue.
pub(crate) type PacketWriter = unsafe extern "C" fn(*const Packet, u64);
/// The function to which ROCr gives a queue's packets, their number, the index of the first, the
/// tool's data, and the writer.
pub(crate) type PacketHandler =
    unsafe extern "C" fn(*const Packet, u64, u64, *mut c_void, PacketWriter);
/// The function that ROCr calls with each handle of a list, and with the caller's data.
pub(crate) type Visitor = unsafe extern "C" fn(u64, *mut c_void) -> Status;

/// The start of an `hsa_queue_t`.
#[repr(C)]
pub(crate) struct QueueHeader {
    pub(crate) kind: u32,
    pub(crate) features: u32,
    pub(crate) base_address: *mut c_void,
    pub(crate) doorbell_signal: u64,
    /// The number of packets that the ring holds.
    pub(crate) size: u32,
}

/// An `hsa_amd_profiling_dispatch_time_t`, or the same for a copy.
#[repr(C)]
#[derive(Default)]
pub(crate) struct ProfilingTime {
    pub(crate) start: u64,
    pub(crate) end: u64,
}

/// An `hsa_amd_queue_create_desc_t` of version 1, with the parameters of a compute queue.
#[repr(C)]
pub(crate) struct QueueDescription {
    pub(crate) version: u16,
    pub(crate) flags: u16,
    pub(crate) engine_type: u8,
    pub(crate) reserved_header: [u8; 3],
    pub(crate) queue_size_bytes: u32,
    pub(crate) priority: u32,
    pub(crate) callback: *mut c_void,
    pub(crate) callback_data: *mut c_void,
    pub(crate) queue: QueueHandle,
    pub(crate) cu_mask: *const u32,
    pub(crate) queue_type: u32,
    pub(crate) private_segment_size: u32,
    pub(crate) cu_mask_count: u32,
    pub(crate) reserved_parameters: [u32; 3],
    pub(crate) traffic_class: u32,
    pub(crate) reserved: [u8; 20],
}

const _: () = assert!(size_of::<QueueDescription>() == 96);

impl QueueDescription {
    pub(crate) const VERSION: u16 = 1;
    const ENGINE_COMPUTE: u8 = 0;
    /// These flags put the ring and its descriptor into the GPU's memory. The program's ring is
    /// never read by the GPU, so they are left out.
    const PLACEMENT_FLAGS: u16 = 0b11;

    /// Returns whether this describes a compute queue, with nothing that the tracer does not know.
    pub(crate) fn is_plain_compute_queue(&self) -> bool {
        self.engine_type == Self::ENGINE_COMPUTE
            && self.flags & !Self::PLACEMENT_FLAGS == 0
            && self.queue_size_bytes.is_power_of_two()
            && self.traffic_class == 0
            && self.reserved_header == [0; 3]
            && self.reserved_parameters == [0; 3]
            && self.reserved == [0; 20]
    }
}
