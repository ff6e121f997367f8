//! What KFD demands of a new queue: `set_queue_properties_from_user()` in `kfd_chardev.c`, and
//! `kfd_queue_acquire_buffers()` in `kfd_queue.c`, as of Linux 7.3.

use gpmu_uapi::Errno;
use gpmu_uapi::kfd::*;

use crate::memory::Space;
use crate::model::Model;
use crate::render::require;

const PAGE: u64 = gpmu_uapi::PAGE as u64;
const END_OF_PIPE_SIZE: u64 = 4096;

/// The sizes of one XCC's control stack, whole save area and debug area.
fn save_area(model: &Model) -> [u64; 3] {
    let (cus, gfx9) = (u64::from(model.cus_per_xcc()), model.target < 100100);
    let waves = if gfx9 {
        (cus * 40).min(model.cus.len() as u64 * 512)
    } else {
        cus * 32
    };
    let vector_registers = match model.target {
        90010 | 90402 | 90500 => 512 << 10,
        110000 | 110001 | 110501 | 120000 | 120001 => 384 << 10,
        _ => 256 << 10,
    };
    let per_cu = vector_registers + (16 << 10) + (model.lds_kib() << 10) + (4 << 10);
    let mut stack = (40 + waves * if gfx9 { 8 } else { 12 } + 8).next_multiple_of(PAGE);
    if model.target / 10000 == 10 {
        stack = stack.min(0x7000);
    }
    [
        stack,
        stack + (cus * per_cu).next_multiple_of(PAGE),
        (waves * 32).next_multiple_of(64),
    ]
}

pub(super) fn check(queue: &CreateQueue, model: &Model, space: &Space) -> Result<(), Errno> {
    require(
        queue.percentage & 0xff <= MAX_QUEUE_PERCENTAGE && queue.priority <= MAX_QUEUE_PRIORITY,
    )?;
    require(
        [queue.ring_size, queue.metadata_size]
            .iter()
            .all(|&size| size == 0 || size.is_power_of_two()),
    )?;
    if queue.kind != IOC_QUEUE_TYPE_COMPUTE_AQL {
        return Err(Errno::EOPNOTSUPP);
    }
    // An address must lie in the first page of a mapping of exactly the expected size.
    let whole = |address: u64, size: u64| {
        require(space.extent(address) == Some((address / PAGE * PAGE, size.next_multiple_of(PAGE))))
    };
    whole(queue.write_pointer, PAGE)?;
    whole(queue.read_pointer, PAGE)?;
    whole(
        queue.ring,
        u64::from(queue.ring_size.max(MIN_QUEUE_RING_SIZE)) + u64::from(queue.metadata_size),
    )?;
    if queue.eop != 0 {
        require((END_OF_PIPE_SIZE..1 << 32).contains(&queue.eop_size))?;
        whole(queue.eop, queue.eop_size)?;
    }
    let [stack, total, debug] = save_area(model);
    require(
        u64::from(queue.control_stack_size) == stack && u64::from(queue.save_area_size) >= total,
    )?;
    whole(
        queue.save_area,
        (u64::from(queue.save_area_size) + debug) * u64::from(model.xccs),
    )
}
