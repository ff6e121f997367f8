//! Turns a dispatch packet into work for the simulated GPU.
//!
//! No kernel is executed. The number of waves is exact, and the kernel's registers and LDS limit
//! how many of them a CU holds. Its duration and its instructions are invented from a hash of its
//! code, so a kernel behaves the same in every run.
//!
//! A kernel that has no branch and reads no argument, as that of the hardware test, gets the
//! instructions that it really has. Each of its vector memory instructions is taken for a load of
//! one cache line for each lane.

use std::hash::{DefaultHasher, Hash, Hasher};

use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::{Class, Instruction};
use pmu_core::chip::Arch;
use zerocopy::IntoBytes;

use super::aql::{expect, u64_at};
use crate::bitfield::Field;
use crate::error::Violation;
use crate::kernel::{Kernel, Resources, Shape};
use crate::memory::AddressSpace;
use crate::mix::Mix;
use crate::model::Model;
use crate::workload::{Kind, Workload};

// The fields of `hsa_kernel_dispatch_packet_t`. Offsets count dwords.
const SETUP_DIMENSIONS: Field = Field::bits(17, 16);
const WORKGROUP_SIZE_XY: usize = 1;
const WORKGROUP_SIZE_Z: usize = 2;
const LOW_HALF: Field = Field::bits(15, 0);
const HIGH_HALF: Field = Field::bits(31, 16);
pub(super) const GRID_SIZE_X: usize = 3;
const GROUP_SEGMENT_SIZE: usize = 7;
pub(super) const KERNEL_OBJECT: usize = 8;
pub(super) const KERNARG_ADDRESS: usize = 10;
const MAX_WORKGROUP_SIZE: u64 = 1024;

// The fields of `kernel_descriptor_t`, from LLVM's `AMDHSAKernelDescriptor.h`.
const DESCRIPTOR_DWORDS: usize = 16;
const DESCRIPTOR_ALIGNMENT_BYTES: u64 = 64;
const CODE_ALIGNMENT_BYTES: u64 = 256;
pub(super) const KERNEL_CODE_ENTRY_BYTE_OFFSET: usize = 4;
const COMPUTE_PGM_RSRC1: usize = 12;
const GRANULATED_WORKITEM_VGPR_COUNT: Field = Field::bits(5, 0);
const KERNEL_CODE_PROPERTIES: usize = 14;
const ENABLE_WAVEFRONT_SIZE32: Field = Field::bit(10);

/// Only this much of a kernel's code is looked at.
const MAX_CODE_BYTES: u64 = 1024;
const KINDS: [Kind; 4] = [Kind::Balanced, Kind::Compute, Kind::Memory, Kind::Lds];
// A kernel takes the first of these times to start. Then each wave takes from the second to the
// third.
const LAUNCH_NS: u64 = 3000;
const SHORTEST_WAVE_NS: u64 = 4000;
const LONGEST_WAVE_NS: u64 = 20_000;
/// A wave that only computes, with no branch, takes this time instead.
const TRIVIAL_WAVE_NS: u64 = 2000;
const LONGEST_KERNEL_NS: u64 = 1_000_000_000;

/// The work of one dispatch.
pub(super) struct Dispatch {
    pub(super) workload: Workload,
    pub(super) shape: Shape,
}

/// Workgroups that have the same size.
#[derive(Clone, Copy)]
struct Workgroups {
    count: u64,
    size: u64,
}

/// Returns the waves of a grid. Its last workgroup in each dimension may be a partial one, and each
/// workgroup is rounded up to whole waves.
fn count_waves(grid: [u64; 3], workgroup: [u64; 3], lanes: u64) -> u64 {
    let mut kinds = vec![Workgroups { count: 1, size: 1 }];
    for (items, size) in grid.into_iter().zip(workgroup) {
        let mut extended = Vec::new();
        for kind in kinds {
            extended.push(Workgroups {
                count: kind.count.saturating_mul(items / size),
                size: kind.size * size,
            });
            extended.push(Workgroups {
                count: kind.count,
                size: kind.size * (items % size),
            });
        }
        kinds = extended;
    }
    let waves = kinds
        .iter()
        .map(|kind| kind.count.saturating_mul(kind.size.div_ceil(lanes)));
    waves.fold(0, u64::saturating_add)
}

/// Returns the start of the code of the kernel whose descriptor is at `address`.
fn fetch_code(
    space: &AddressSpace,
    address: u64,
    descriptor: &[u32],
) -> Result<Vec<u32>, Violation> {
    let entry = address.wrapping_add(u64_at(descriptor, KERNEL_CODE_ENTRY_BYTE_OFFSET));
    let is_aligned = address % DESCRIPTOR_ALIGNMENT_BYTES == 0 && entry % CODE_ALIGNMENT_BYTES == 0;
    expect(is_aligned, "a kernel is misaligned")?;
    let mapping = space.mapping_at(entry).ok_or(Violation::PageFault(entry))?;
    let bytes = MAX_CODE_BYTES.min(mapping.end - entry);
    space.fetch(entry, bytes as usize / size_of::<u32>())
}

/// Returns what each wave executes, if the code shows that without being run.
fn count_instructions(mut code: &[u8], arch: Arch, lanes: u64) -> Option<Mix> {
    let generation = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => Generation::Gfx9,
        Arch::Gfx103 => Generation::Gfx10,
        Arch::Gfx110 | Arch::Gfx115 => Generation::Gfx11,
        Arch::Gfx120 => Generation::Gfx12,
    };
    let mut mix = Mix::empty();
    loop {
        let instruction = Instruction::decode(generation, code)?;
        match instruction.class {
            Class::End => return Some(mix),
            Class::Valu => mix.valu += 1,
            Class::Salu => mix.salu += 1,
            Class::Flat | Class::Vmem => {
                mix.loads += 1;
                mix.l2_reads += lanes;
                mix.memory_reads += lanes;
            }
            Class::Wait | Class::Immediate | Class::Silent => {}
            _ => return None,
        }
        code = code.get(instruction.size.into()..)?;
    }
}

/// Checks a dispatch packet and its kernel, and works out what it has the GPU do.
pub(super) fn decode(
    space: &AddressSpace,
    packet: &[u32],
    model: &Model,
) -> Result<Dispatch, Violation> {
    let workgroup = [
        LOW_HALF.get(packet[WORKGROUP_SIZE_XY]),
        HIGH_HALF.get(packet[WORKGROUP_SIZE_XY]),
        LOW_HALF.get(packet[WORKGROUP_SIZE_Z]),
    ]
    .map(u64::from);
    let workgroup_size: u64 = workgroup.iter().product();
    let is_valid =
        SETUP_DIMENSIONS.get(packet[0]) > 0 && (1..=MAX_WORKGROUP_SIZE).contains(&workgroup_size);
    expect(
        is_valid,
        "a dispatch has no dimensions, or a bad workgroup size",
    )?;
    let grid = [0, 1, 2].map(|dimension| u64::from(packet[GRID_SIZE_X + dimension]));

    let address = u64_at(packet, KERNEL_OBJECT);
    let descriptor = space.read(address, DESCRIPTOR_DWORDS)?;
    let code = fetch_code(space, address, &descriptor)?;
    let is_wave32 = ENABLE_WAVEFRONT_SIZE32.is_set(descriptor[KERNEL_CODE_PROPERTIES]);
    let lanes = if is_wave32 { 32 } else { 64 };
    // The descriptor counts registers in fours for RDNA's wave64, and otherwise in eights.
    let vgpr_unit = if is_wave32 || model.arch().is_cdna() {
        8
    } else {
        4
    };
    let vgpr_units = GRANULATED_WORKITEM_VGPR_COUNT.get(descriptor[COMPUTE_PGM_RSRC1]) + 1;
    let resources = Resources {
        vgprs: vgpr_units * vgpr_unit,
        lds_bytes: packet[GROUP_SEGMENT_SIZE],
        workgroup_size: workgroup_size as u32,
        wave_lanes: lanes,
    };

    let mut hasher = DefaultHasher::new();
    code.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let workload = Workload {
        kind: KINDS[random.usize(..KINDS.len())],
        ..Workload::even(count_waves(grid, workgroup, lanes.into()), LAUNCH_NS)
    };
    let mut kernel = Kernel::new(workload, resources);
    let mut shape = Shape::of_kernel(&kernel, model);
    let mut wave_ns = random.u64(SHORTEST_WAVE_NS..=LONGEST_WAVE_NS);
    if let Some(mix) = count_instructions(code.as_bytes(), model.arch(), lanes.into()) {
        if mix.loads == 0 {
            wave_ns = TRIVIAL_WAVE_NS;
        }
        shape.mix = mix;
        shape.is_mix_per_wave = true;
    }

    // The CUs take as many waves as they hold, round after round.
    let cus = u64::from(model.cus_per_xcc()) * u64::from(model.xccs);
    let rounds = kernel.workload.waves.div_ceil(cus * shape.resident_waves);
    let waves_ns = rounds.saturating_mul(wave_ns);
    kernel.workload.duration_ns += waves_ns.min(LONGEST_KERNEL_NS);
    Ok(Dispatch {
        workload: kernel.workload,
        shape,
    })
}

#[cfg(test)]
mod tests {
    use super::count_waves;

    #[test]
    fn each_workgroup_is_rounded_up_to_whole_waves() {
        assert_eq!(count_waves([256_000, 1, 1], [256, 1, 1], 64), 4000);
        assert_eq!(count_waves([256_000, 1, 1], [256, 1, 1], 32), 8000);
        // Three workgroups of 100 take two waves each, and the last one of 10 takes one.
        assert_eq!(count_waves([310, 1, 1], [100, 1, 1], 64), 7);
        // The workgroups have 16 x 16, 4 x 16, 16 x 5 and 4 x 5 items, and there are two layers.
        assert_eq!(
            count_waves([20, 21, 2], [16, 16, 1], 64),
            2 * (4 + 1 + 2 + 1)
        );
        assert_eq!(count_waves([0, 1, 1], [64, 1, 1], 64), 0);
    }
}
