//! The targets for what the Vulkan layer reads inside a program: SPIR-V, and RADV's assembly.

use gpmu_vulkan::assembly::machine_code;
use gpmu_vulkan::spirv::{Specialization, WorkgroupSizes};

/// The code in the seed's listing has this many bytes.
const CODE_BYTES: u64 = 20;

pub(crate) fn spirv(input: &[u8]) -> bool {
    let word = |bytes: &[u8]| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    let code = Vec::from_iter(input.chunks_exact(size_of::<u32>()).map(word));
    let values = Specialization::from([(0, 128u32.to_ne_bytes().into()), (1, vec![1])]);
    WorkgroupSizes::parse(&code).of(b"main", &values).is_some()
}

/// Returns a module for each way to give the size of a workgroup.
pub(crate) fn spirv_seeds() -> Vec<Vec<u8>> {
    const HEADER: [u32; 5] = [0x0723_0203, 0x1_0600, 0, 10, 0];
    let main = u32::from_le_bytes(*b"main");
    // Each is an opcode with its operands.
    let entry_point: &[u32] = &[15, 5, 1, main, 0];
    let local_size: &[u32] = &[16, 1, 17, 64, 1, 1];
    let local_size_id: &[u32] = &[331, 1, 38, 2, 3, 3];
    let spec_id: &[u32] = &[71, 2, 1, 0];
    let built_in: &[u32] = &[71, 4, 11, 25];
    let spec_constant: &[u32] = &[50, 9, 2, 32];
    let constant: &[u32] = &[43, 9, 3, 1];
    let vector: &[u32] = &[51, 8, 4, 2, 3, 3];
    let modules = [
        vec![entry_point, local_size],
        vec![entry_point, local_size_id, spec_id, spec_constant, constant],
        vec![
            entry_point,
            local_size,
            spec_id,
            built_in,
            spec_constant,
            constant,
            vector,
        ],
    ];

    let mut seeds = Vec::new();
    for instructions in modules {
        let mut words = HEADER.to_vec();
        for instruction in instructions {
            words.push(((instruction.len() as u32) << 16) | instruction[0]);
            words.extend(&instruction[1..]);
        }
        seeds.push(words.into_iter().flat_map(u32::to_le_bytes).collect());
    }
    seeds
}

pub(crate) fn assembly(input: &[u8]) -> bool {
    let code = machine_code(&String::from_utf8_lossy(input), CODE_BYTES);
    assert!(
        code.as_ref()
            .is_none_or(|code| code.len() as u64 == CODE_BYTES)
    );
    code.is_some()
}

pub(crate) fn assembly_seeds() -> Vec<Vec<u8>> {
    let listing = "BB0:\n\ts_mov_b32 s0, 0x12345 ; be8000ff 00012345\n\ts_nop 0 ; bf800000\n\
        \t(then repeated 2 times)\n";
    vec![listing.into()]
}
