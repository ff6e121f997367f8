//! The ioctls that only ROCm's runtime makes, while it starts. Names are those of `kfd_ioctl.h`.

use gpmu_uapi::{Errno, now_ns, suspended_ns};
use pmu_core::chip::Arch;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::process::Process;
use crate::ioctl::{Ioctl, ioctl_number};
use crate::memory::{ADDRESS_LIMIT, FIRST_ADDRESS};
use crate::model::timestamp_ticks;

const fn kfd_ioctl(number: u8) -> u32 {
    ioctl_number(b'K', number)
}

const GET_VERSION: u32 = kfd_ioctl(0x01);
const SET_MEMORY_POLICY: u32 = kfd_ioctl(0x04);
const GET_CLOCK_COUNTERS: u32 = kfd_ioctl(0x05);
const UPDATE_QUEUE: u32 = kfd_ioctl(0x07);
const DESTROY_EVENT: u32 = kfd_ioctl(0x09);
const SET_EVENT: u32 = kfd_ioctl(0x0a);
const RESET_EVENT: u32 = kfd_ioctl(0x0b);
const SET_SCRATCH_BACKING_VA: u32 = kfd_ioctl(0x11);
const GET_TILE_CONFIG: u32 = kfd_ioctl(0x12);
const SET_TRAP_HANDLER: u32 = kfd_ioctl(0x13);
const GET_PROCESS_APERTURES_NEW: u32 = kfd_ioctl(0x14);
const SET_CU_MASK: u32 = kfd_ioctl(0x1a);
const AVAILABLE_MEMORY: u32 = kfd_ioctl(0x23);
const RUNTIME_ENABLE: u32 = kfd_ioctl(0x25);

/// The major and the minor version of the ioctls that are simulated.
const VERSION: [u32; 2] = [1, 14];
const NS_PER_SECOND: u64 = 1_000_000_000;

// The apertures of LDS and of scratch memory, as `kfd_flat_memory.c` has them from gfx9 on.
const LDS_BASE: u64 = 1 << 48;
const SCRATCH_BASE: u64 = 2 << 48;
const APERTURE_BYTES: u64 = 1 << 32;

/// `struct kfd_ioctl_get_clock_counters_args`, without the id of the GPU.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct ClockCounters {
    gpu_ticks: u64,
    cpu_ns: u64,
    system_ns: u64,
    system_hz: u64,
}

/// `struct kfd_ioctl_get_process_apertures_new_args`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct AperturesRequest {
    address: u64,
    count: u32,
    pad: u32,
}

/// `struct kfd_process_device_apertures`. Each aperture is its first and its last address.
#[repr(C)]
#[derive(IntoBytes, Immutable)]
struct Apertures {
    lds: [u64; 2],
    scratch: [u64; 2],
    gpuvm: [u64; 2],
    gpu_id: u32,
    pad: u32,
}

/// `struct kfd_ioctl_get_available_memory_args`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct AvailableMemory {
    bytes: u64,
    gpu_id: u32,
    pad: u32,
}

/// `struct kfd_ioctl_get_tile_config_args`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct TileConfig {
    table_addresses: [u64; 2],
    table_lengths: [u32; 2],
    gpu_id: u32,
    gb_addr_config: u32,
    banks: u32,
    ranks: u32,
}

/// Describes the layout of images. From gfx9 on there are no tables, but only `GB_ADDR_CONFIG`.
fn tile_config(process: &Process, request: TileConfig) -> Result<TileConfig, Errno> {
    let device = process.device(request.gpu_id)?;
    // Any value will do that AMD's addrlib accepts for the generation.
    let gb_addr_config = match device.render.gpu.model.arch() {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 0x2a11_4042,
        Arch::Gfx103 => 0x444,
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 0x545,
    };
    Ok(TileConfig {
        table_lengths: [0; 2],
        gb_addr_config,
        ..request
    })
}

fn clock_counters(_request: ClockCounters) -> Result<ClockCounters, Errno> {
    let now = now_ns();
    Ok(ClockCounters {
        gpu_ticks: timestamp_ticks(now),
        cpu_ns: now,
        system_ns: now + suspended_ns(),
        system_hz: NS_PER_SECOND,
    })
}

/// Lists the apertures of each GPU. A request with no room asks only for their number.
fn apertures(
    process: &Process,
    ioctl: &Ioctl<'_>,
    request: AperturesRequest,
) -> Result<AperturesRequest, Errno> {
    let mut list = Vec::new();
    for gpu in process.gpus() {
        list.push(Apertures {
            lds: [LDS_BASE, LDS_BASE + APERTURE_BYTES - 1],
            scratch: [SCRATCH_BASE, SCRATCH_BASE + APERTURE_BYTES - 1],
            gpuvm: [FIRST_ADDRESS, ADDRESS_LIMIT - 1],
            gpu_id: gpu.gpu_id,
            pad: 0,
        });
    }
    if request.count > 0 {
        list.truncate(request.count as usize);
        ioctl.write(request.address, usize::MAX, &list[..])?;
    }
    Ok(AperturesRequest {
        count: list.len() as u32,
        ..request
    })
}

fn available_memory(process: &Process, request: AvailableMemory) -> Result<AvailableMemory, Errno> {
    let device = process.device(request.gpu_id)?;
    Ok(AvailableMemory {
        bytes: device.render.gpu.model.vram_bytes(),
        ..request
    })
}

/// Answers an ioctl, or fails with `ENOTTY` if it is none of these.
pub(super) fn answer(process: &Process, ioctl: &Ioctl<'_>) -> Result<(), Errno> {
    match ioctl.number() {
        GET_VERSION => ioctl.answer(|()| Ok(VERSION)),
        GET_CLOCK_COUNTERS => ioctl.answer(clock_counters),
        GET_PROCESS_APERTURES_NEW => ioctl.answer(|request| apertures(process, ioctl, request)),
        AVAILABLE_MEMORY => ioctl.answer(|request| available_memory(process, request)),
        GET_TILE_CONFIG => ioctl.answer(|request| tile_config(process, request)),
        DESTROY_EVENT => ioctl.answer(|id| process.events.lock().destroy(id)),
        SET_EVENT => {
            process.interrupt(1);
            Ok(())
        }
        // These concern only the execution of kernels, which is not simulated.
        SET_MEMORY_POLICY
        | UPDATE_QUEUE
        | RESET_EVENT
        | SET_SCRATCH_BACKING_VA
        | SET_TRAP_HANDLER
        | SET_CU_MASK
        | RUNTIME_ENABLE => Ok(()),
        _ => Err(Errno::ENOTTY),
    }
}
