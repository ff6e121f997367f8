//! The constants of a live GPU, for formulas.

use gpmu_metrics::Gpu;
use gpmu_uapi::discover::Node;
use pmu_core::block::Scope;
use pmu_core::topology::Topology;

/// Adds the two properties of KFD's that follow from a topology.
fn with_topology(gpu: Gpu, topology: &Topology) -> Gpu {
    let cus = topology.count(Scope::Cu) as f64;
    let engines = topology.count(Scope::Engine) as f64;
    let simds_per_cu = gpu.value("simd_per_cu").unwrap_or(1.0);
    let arrays_per_engine = gpu.value("simd_arrays_per_engine").unwrap_or(1.0);
    let properties = [
        ("simd_count", cus * simds_per_cu),
        ("array_count", engines * arrays_per_engine),
    ];
    gpu.with_properties(properties, "amdgpu's device query")
}

/// Returns what formulas may know of a GPU: KFD's properties, or without KFD what its topology
/// tells.
pub fn describe(node: &Node, topology: Option<&Topology>) -> Gpu {
    let target = node.target.map(|target| target.to_string());
    let mut gpu = Gpu::new(&target.unwrap_or_default());
    // The topology of a chip with XCCs includes the CUs that are fused off.
    if let Some(topology) = topology.filter(|topology| !topology.arch().has_xccs()) {
        gpu = with_topology(gpu, topology);
    }
    let properties = node
        .properties
        .iter()
        .map(|(name, &value)| (name.as_str(), value as f64));
    let gpu_id = node.gpu_id.map(|id| ("gpu_id", id.into()));
    gpu.with_properties(properties.chain(gpu_id), "KFD's topology in sysfs")
}
