//! The nodes of KFD's topology. Node 0 is the CPU.

use std::sync::Arc;

use crate::gpu::Gpu;

const CPU_PROPERTIES: &str = "cpu_cores_count 2\nsimd_count 0\n";
const AMD_VENDOR_ID: u64 = 0x1002;
const KHZ_PER_MHZ: u64 = 1000;

pub(super) fn node_names(gpus: &[Arc<Gpu>]) -> Vec<String> {
    (0..=gpus.len()).map(|node| node.to_string()).collect()
}

/// Returns the content of a file in a node's directory.
pub(super) fn read(gpus: &[Arc<Gpu>], node: &str, file: &str) -> Option<String> {
    if node == "0" && file == "properties" {
        return Some(CPU_PROPERTIES.into());
    }
    // The nodes run against the order of the PMUs: node 1 is the last GPU.
    let node: usize = node.parse().ok()?;
    let gpu = gpus.get(gpus.len().checked_sub(node)?)?;
    if !gpu.is_present() {
        return None;
    }
    match file {
        "properties" => Some(properties(gpu)),
        "gpu_id" => Some(format!("{}\n", gpu.gpu_id)),
        _ => None,
    }
}

fn properties(gpu: &Gpu) -> String {
    let model = &gpu.model;
    let cu = model.cu_shape();
    let xccs = u64::from(model.xccs);
    let cus = u64::from(model.cus_per_xcc()) * xccs;
    let arrays_per_engine = model.arrays_per_engine() as u64;
    let arrays = model.engines() as u64 * arrays_per_engine * xccs;
    // KFD puts a partition's number where the PCI function would be.
    let location = u64::from(gpu.address.location) | u64::from(gpu.partition);
    let properties = [
        ("cpu_cores_count", 0),
        ("simd_count", cus * cu.simds),
        ("max_waves_per_simd", cu.waves_per_simd),
        ("lds_size_in_kb", model.lds_kib()),
        ("wave_front_size", cu.wave_lanes),
        ("array_count", arrays),
        ("simd_arrays_per_engine", arrays_per_engine),
        ("cu_per_simd_array", model.positions.into()),
        ("simd_per_cu", cu.simds),
        ("gfx_target_version", model.target.into()),
        ("vendor_id", AMD_VENDOR_ID),
        ("device_id", model.device_id.into()),
        ("location_id", location),
        ("domain", 0),
        ("drm_render_minor", gpu.render_minor.into()),
        ("max_engine_clk_fcompute", model.running_khz() / KHZ_PER_MHZ),
        ("num_xcc", xccs),
    ];
    let mut text = String::new();
    for (name, value) in properties {
        text += &format!("{name} {value}\n");
    }
    text
}
