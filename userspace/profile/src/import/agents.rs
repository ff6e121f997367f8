//! GPUs as profilers describe them.

use std::collections::BTreeMap;

use gpmu_metrics::Gpu;
use pmu_core::chip::Target;

use super::run::Run;
use crate::Device;
use crate::input::Entry;

/// A GPU's properties as text, by their names in lower case.
pub(super) type Properties = BTreeMap<String, String>;

pub(super) fn from_json(agent: &serde_json::Value) -> Properties {
    let text = |value: &serde_json::Value| match value {
        serde_json::Value::String(text) => text.clone(),
        _ => ["handle", "uCode", "uCodeSDMA"]
            .iter()
            .find_map(|inner| value.get(inner))
            .unwrap_or(value)
            .to_string(),
    };
    agent.as_object().into_iter().flatten().map(|(name, value)| (name.to_lowercase(), text(value))).collect()
}

fn number(properties: &Properties, names: &[&str]) -> Option<f64> {
    names
        .iter()
        .find_map(|&name| properties.get(name)?.trim().replace(',', ".").parse().ok())
        .filter(|value: &f64| value.is_finite())
}

/// Adds an agent of rocprofv3, if it is a GPU. `keys` name the properties by which other files refer to it.
pub(super) fn add(run: &mut Run, entry: &Entry, properties: &Properties, keys: &[&str]) {
    let get = |name| number(properties, &[name]);
    if get("simd_count") > Some(0.0) {
        let target = get("gfx_target_version").map(|version| Target(version as u32).to_string());
        let numbers = properties.keys().filter_map(|name| Some((name.as_str(), get(name)?)));
        let device = Device {
            name: format!("Agent {}", get("logical_node_id").unwrap_or_default()),
            product: properties.get("product_name").filter(|name| !name.is_empty()).cloned(),
            gpu: Gpu::new(&target.unwrap_or_default())
                .with_properties(numbers, "the profiler's list of agents"),
        };
        run.add_agent(
            entry,
            keys.iter().filter_map(|&key| number(properties, &[key])).map(|key| key as u64).collect(),
            device,
        );
    }
}

/// Adds the GPU of rocprofiler-compute's `sysinfo.csv`.
pub(super) fn add_sysinfo(run: &mut Run, entry: &Entry, properties: &Properties) {
    let (get, text) = (
        |names: &[&str]| number(properties, names),
        |names: &[&str]| names.iter().find_map(|&name| properties.get(name)).cloned(),
    );
    let gpu = Gpu::new(text(&["gpu_arch", "gpu_soc"]).unwrap_or_default().trim());
    let simds =
        get(&["cu_per_gpu", "numcu"]).zip(get(&["simd_per_cu", "numsimd"])).map(|(cus, each)| cus * each);
    let constants = [
        ("simd_count", simds),
        (
            "array_count",
            get(&["se_per_gpu", "numse"])
                .map(|engines| engines * gpu.value("simd_arrays_per_engine").unwrap_or(1.0)),
        ),
        ("max_engine_clk_fcompute", get(&["max_sclk", "sclk"])),
        ("num_xcc", get(&["num_xcd"])),
        ("device_id", get(&["gpu_chip_id"])),
        ("peak_memory_gb_per_s", get(&["hbm_bw", "hbmbw"])),
    ];
    let gpu = gpu.with_properties(
        constants.into_iter().filter_map(|(name, value)| Some((name, value.filter(|&value| value > 0.0)?))),
        "sysinfo.csv",
    );
    run.profile.about.extend(text(&["command"]).map(|command| ("command".into(), command)));
    run.add_agent(entry, Vec::new(), Device { name: gpu.target.clone(), product: text(&["gpu_model"]), gpu });
}
