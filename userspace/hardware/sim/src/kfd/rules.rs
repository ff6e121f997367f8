//! What KFD demands of a new queue.
//!
//! The rules are those of `set_queue_properties_from_user()` in `kfd_chardev.c` and of
//! `kfd_queue_acquire_buffers()` in `kfd_queue.c`, as of Linux 7.3. Like KFD, they tell chips apart
//! by `gfx_target_version`.

use gpmu_uapi::Errno;
use gpmu_uapi::kfd::{self, CreateQueue};

use crate::bitfield::Field;
use crate::ioctl::require;
use crate::memory::AddressSpace;
use crate::model::Model;

const PAGE: u64 = gpmu_uapi::PAGE as u64;
const KIB: u64 = 1024;
const MIN_EOP_BUFFER_BYTES: u64 = 4096;
/// The part of `queue_percentage` that is the percentage.
const PERCENTAGE: Field = Field::bits(7, 0);

const FIRST_GFX10_TARGET: u32 = 100100;
const FIRST_GFX11_TARGET: u32 = 110000;

const SAVE_AREA_HEADER_BYTES: u64 = 40;
const CONTROL_STACK_EXTRA_BYTES: u64 = 8;
const GFX10_MAX_CONTROL_STACK_BYTES: u64 = 0x7000;
const SGPR_KIB_PER_CU: u64 = 16;
const HWREG_KIB_PER_CU: u64 = 4;
const DEBUGGER_BYTES_PER_WAVE: u64 = 32;
const DEBUGGER_BYTES_ALIGN: u64 = 64;

/// The sizes of one XCC's context save area, as `kfd_queue_ctx_save_restore_size()` works them out.
struct SaveAreaSizes {
    ctl_stack_size: u64,
    /// The control stack together with the saved state of all CUs.
    cwsr_size: u64,
    debug_memory_size: u64,
}

impl SaveAreaSizes {
    fn of(model: &Model) -> Self {
        let cus = u64::from(model.cus_per_xcc());
        let waves = max_waves(model);
        let kib_per_cu =
            model.vgpr_kib_per_cu() + SGPR_KIB_PER_CU + model.lds_kib() + HWREG_KIB_PER_CU;
        let ctl_stack_size = control_stack_bytes(model, waves);
        let debugger_bytes = waves * DEBUGGER_BYTES_PER_WAVE;
        Self {
            ctl_stack_size,
            cwsr_size: ctl_stack_size + (cus * kib_per_cu * KIB).next_multiple_of(PAGE),
            debug_memory_size: debugger_bytes.next_multiple_of(DEBUGGER_BYTES_ALIGN),
        }
    }
}

/// Returns the most waves that one XCC can hold.
fn max_waves(model: &Model) -> u64 {
    const GFX9_WAVES_PER_CU: u64 = 40;
    const GFX9_WAVES_PER_ENGINE: u64 = 512;
    const WAVES_PER_CU: u64 = 32;

    let cus = u64::from(model.cus_per_xcc());
    if model.target < FIRST_GFX10_TARGET {
        (cus * GFX9_WAVES_PER_CU).min(model.engines() as u64 * GFX9_WAVES_PER_ENGINE)
    } else {
        cus * WAVES_PER_CU
    }
}

fn control_stack_bytes(model: &Model, waves: u64) -> u64 {
    let bytes_per_wave = if model.target < FIRST_GFX10_TARGET {
        8
    } else {
        12
    };
    let bytes = SAVE_AREA_HEADER_BYTES + waves * bytes_per_wave + CONTROL_STACK_EXTRA_BYTES;
    let bytes = bytes.next_multiple_of(PAGE);
    if (FIRST_GFX10_TARGET..FIRST_GFX11_TARGET).contains(&model.target) {
        return bytes.min(GFX10_MAX_CONTROL_STACK_BYTES);
    }
    bytes
}

/// Fails unless `address` lies in the first page of a mapped buffer that has exactly `size` bytes,
/// rounded up to whole pages.
fn require_whole_buffer(space: &AddressSpace, address: u64, size: u64) -> Result<(), Errno> {
    let mapping = space.mapping_at(address).ok_or(Errno::EINVAL)?;
    require(address - mapping.start < PAGE)?;
    require(mapping.end - mapping.start == size.next_multiple_of(PAGE))
}

/// Fails as KFD would if it refuses to create this queue.
pub(super) fn check_new_queue(
    queue: &CreateQueue,
    model: &Model,
    space: &AddressSpace,
) -> Result<(), Errno> {
    require(PERCENTAGE.get(queue.percentage) <= kfd::MAX_QUEUE_PERCENTAGE)?;
    require(queue.priority <= kfd::MAX_QUEUE_PRIORITY)?;
    require(queue.ring_size == 0 || queue.ring_size.is_power_of_two())?;
    require(queue.metadata_size == 0 || queue.metadata_size.is_power_of_two())?;
    if queue.kind != kfd::IOC_QUEUE_TYPE_COMPUTE_AQL {
        return Err(Errno::EOPNOTSUPP);
    }

    require_whole_buffer(space, queue.write_pointer, PAGE)?;
    require_whole_buffer(space, queue.read_pointer, PAGE)?;
    let ring_size = u64::from(queue.ring_size.max(kfd::MIN_QUEUE_RING_SIZE));
    require_whole_buffer(
        space,
        queue.ring,
        ring_size + u64::from(queue.metadata_size),
    )?;
    if queue.eop != 0 {
        require((MIN_EOP_BUFFER_BYTES..=u32::MAX.into()).contains(&queue.eop_size))?;
        require_whole_buffer(space, queue.eop, queue.eop_size)?;
    }

    let sizes = SaveAreaSizes::of(model);
    let save_area_size = u64::from(queue.save_area_size);
    require(u64::from(queue.control_stack_size) == sizes.ctl_stack_size)?;
    require(save_area_size >= sizes.cwsr_size)?;
    let total_size = (save_area_size + sizes.debug_memory_size) * u64::from(model.xccs);
    require_whole_buffer(space, queue.save_area, total_size)
}
