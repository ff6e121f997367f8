//! The target for code objects and offload bundles, with their metadata, DWARF and machine code.

use gpmu_code::dwarf::DebugInfo;
use gpmu_code::occupancy::Occupancy;
use gpmu_code::{CodeObject, bundle, name};
use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::Instruction;

// Only the start of the code is looked at, so that one input stays quick.
const MAX_SECTIONS: usize = 4;
const MAX_BYTES_PER_SECTION: usize = 256;
const INSTRUCTION_ALIGNMENT: usize = 4;

fn check_kernels(object: &CodeObject) {
    for kernel in &object.kernels {
        name::short(&kernel.symbol);
        name::key(&kernel.symbol);
        if let Ok(occupancy) = Occupancy::compute(&object.chip, &kernel.resources) {
            assert!(occupancy.waves_per_simd <= occupancy.max_waves_per_simd);
        }
    }
}

fn check_addresses(object: &CodeObject) {
    let debug_info = DebugInfo::load(object).ok();
    let generation = Generation::of_chip(&object.chip);
    for (start, code) in object.code().take(MAX_SECTIONS) {
        let length = code.len().min(MAX_BYTES_PER_SECTION);
        for offset in (0..length).step_by(INSTRUCTION_ALIGNMENT) {
            let address = start + offset as u64;
            if let Some(function) = object.function_at(address) {
                assert!(function.range.contains(&address));
            }
            if let Some(debug_info) = &debug_info {
                debug_info.stack(address);
            }
            let decoded =
                generation.and_then(|generation| Instruction::decode(generation, &code[offset..]));
            if let Some(instruction) = decoded {
                instruction.target(address);
            }
        }
    }
}

pub(crate) fn run(bytes: &[u8]) -> bool {
    let mut objects = Vec::new();
    // A damaged bundle still gives the objects that come before the damage.
    let _ = bundle::for_each_code_object(bytes, &mut |bytes| {
        if let Ok(object) = CodeObject::from_bytes("", bytes) {
            objects.push(object);
        }
    });
    for object in &objects {
        check_kernels(object);
        check_addresses(object);
    }
    !objects.is_empty()
}
