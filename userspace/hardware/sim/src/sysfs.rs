//! What sysfs shows of simulated GPUs: KFD's topology and processes, and sensors that follow the load.

use std::fmt::Write;
use std::sync::Arc;

use gpmu_uapi::now_ns;

use crate::gpu::Gpu;

const NODES: &str = "class/kfd/kfd/topology/nodes";
const PROCESSES: &str = "class/kfd/kfd/proc";
const DRM: &str = "class/drm";
const HWMON: &str = "hwmon/hwmon0";
/// What each process holds, and what is in use without any.
const PROCESS_VRAM: u64 = 2 << 30;
const IDLE_VRAM: u64 = 64 << 20;

fn properties(gpu: &Gpu) -> String {
    let (model, cdna) = (&gpu.model, gpu.model.arch().is_cdna());
    let (xccs, simds_per_cu) = (u64::from(model.xccs), if cdna { 4 } else { 2 });
    let all = [
        ("cpu_cores_count", 0),
        (
            "simd_count",
            u64::from(model.cus_per_xcc()) * xccs * simds_per_cu,
        ),
        ("max_waves_per_simd", if cdna { 8 } else { 16 }),
        ("lds_size_in_kb", model.lds_kib()),
        ("wave_front_size", if cdna { 64 } else { 32 }),
        (
            "array_count",
            (model.cus.len() * model.arrays_per_engine()) as u64 * xccs,
        ),
        ("simd_arrays_per_engine", model.arrays_per_engine() as u64),
        ("cu_per_simd_array", model.positions.into()),
        ("simd_per_cu", simds_per_cu),
        ("gfx_target_version", model.target.into()),
        ("vendor_id", 0x1002),
        ("device_id", model.device_id.into()),
        (
            "location_id",
            u64::from(gpu.address.location) | u64::from(gpu.partition),
        ),
        ("domain", 0),
        ("drm_render_minor", gpu.render_minor.into()),
        ("max_engine_clk_fcompute", model.running_khz() / 1000),
        ("num_xcc", xccs),
    ];
    all.iter().fold(String::new(), |mut text, (name, value)| {
        let _ = writeln!(text, "{name} {value}");
        text
    })
}

/// The files of a PCI device's directory.
fn sensors(gpu: &Gpu) -> Vec<(String, String)> {
    let (mut inner, now, cdna) = (gpu.lock(), now_ns(), gpu.model.arch().is_cdna());
    let (load, hot, users) = (
        inner.board.load(now),
        now < inner.hot_until,
        inner.users().len() as u64,
    );
    let between = |idle: f64, full: f64| ((idle + (full - idle) * load) as u64).to_string();
    let (cap_w, mhz) = (
        if cdna { 750.0 } else { 300.0 },
        gpu.model.running_khz() as f64 / 1e3,
    );
    let own = [
        ("vendor", "0x1002".into()),
        (
            "uevent",
            format!("DRIVER=amdgpu\nPCI_SLOT_NAME={}", gpu.address),
        ),
        ("power/runtime_status", "active".into()),
        ("gpu_busy_percent", between(0.0, 100.0)),
        ("mem_busy_percent", between(0.0, 45.0)),
        (
            "mem_info_vram_used",
            (IDLE_VRAM + users * PROCESS_VRAM).to_string(),
        ),
        (
            "mem_info_vram_total",
            (if cdna { 192u64 } else { 16 } << 30).to_string(),
        ),
        ("current_link_speed", "32.0 GT/s PCIe".into()),
        ("current_link_width", "16".into()),
        ("ras/umc_err_count", "ue: 0\nce: 0".into()),
    ];
    let hwmon = [
        ("temp2_label", "junction".into()),
        (
            "temp2_input",
            if hot {
                "111000".into()
            } else {
                between(41e3, 83e3)
            },
        ),
        ("temp2_crit", "110000".into()),
        ("temp3_label", "mem".into()),
        ("temp3_input", between(44e3, 72e3)),
        ("power1_average", between(0.06e6 * cap_w, 0.9e6 * cap_w)),
        ("power1_cap", (cap_w * 1e6).to_string()),
        (
            "freq1_input",
            if inner.board.stable_power {
                (mhz * 1e6).to_string()
            } else {
                between(500e6, mhz * 1e6)
            },
        ),
        ("freq2_input", "1258000000".into()),
    ];
    let radeon = [
        ("temp1_input", between(37e3, 64e3)),
        ("in0_input", between(700.0, 1050.0)),
        ("fan1_input", between(0.0, 1900.0)),
        ("pwm1", between(0.0, 120.0)),
    ];
    let hwmon = hwmon
        .into_iter()
        .chain(radeon.into_iter().filter(|_| !cdna));
    let hwmon = hwmon.map(|(name, text)| (format!("{HWMON}/{name}"), text));
    own.into_iter()
        .map(|(name, text)| (name.into(), text))
        .chain(hwmon)
        .collect()
}

fn below<'a>(path: &'a str, directory: &str) -> Option<(&'a str, &'a str)> {
    path.strip_prefix(directory)?
        .strip_prefix('/')?
        .split_once('/')
}

/// Only a device's first partition has a PCI directory.
fn cards(gpus: &[Arc<Gpu>]) -> impl Iterator<Item = (String, &Gpu)> {
    let present = gpus
        .iter()
        .filter(|gpu| gpu.partition == 0 && gpu.lock().is_present());
    present.map(|gpu| (format!("renderD{}", gpu.render_minor), &**gpu))
}

/// The files of the device that `path` is in, and the rest of the path.
fn device<'a>(gpus: &[Arc<Gpu>], path: &'a str) -> Option<(Vec<(String, String)>, &'a str)> {
    let (card, rest) = below(path, DRM)?;
    Some((
        sensors(cards(gpus).find(|(name, _)| name == card)?.1),
        rest.strip_prefix("device")?.trim_start_matches('/'),
    ))
}

pub(crate) fn read(gpus: &[Arc<Gpu>], path: &str) -> Option<String> {
    if let Some((node, file)) = below(path, NODES) {
        // Node 0 is the CPU.
        let gpu = || {
            gpus.get(gpus.len().checked_sub(node.parse().ok()?)?)
                .filter(|gpu| gpu.lock().is_present())
        };
        return match (node, file) {
            ("0", "properties") => Some("cpu_cores_count 2\nsimd_count 0\n".into()),
            (_, "properties") => gpu().map(|gpu| properties(gpu)),
            (_, "gpu_id") => gpu().map(|gpu| format!("{}\n", gpu.gpu_id)),
            _ => None,
        };
    }
    if let Some((pid, file)) = below(path, PROCESSES) {
        let gpu = gpus
            .iter()
            .find(|gpu| file == format!("vram_{}", gpu.gpu_id))?;
        return gpu
            .lock()
            .users()
            .contains_key(&pid.parse().ok()?)
            .then(|| PROCESS_VRAM.to_string());
    }
    let (files, wanted) = device(gpus, path)?;
    files
        .into_iter()
        .find(|(name, _)| name == wanted)
        .map(|(_, text)| text + "\n")
}

pub(crate) fn list(gpus: &[Arc<Gpu>], path: &str) -> Option<Vec<String>> {
    let mut names: Vec<String> = match path {
        NODES => (0..=gpus.len()).map(|node| node.to_string()).collect(),
        DRM => cards(gpus).map(|(name, _)| name).collect(),
        PROCESSES => gpus
            .iter()
            .flat_map(|gpu| gpu.lock().users().clone().into_keys())
            .map(|pid| pid.to_string())
            .collect(),
        _ => {
            let (files, directory) = device(gpus, path)?;
            let inside = files.iter().filter_map(|(name, _)| {
                name.strip_prefix(directory)?
                    .trim_start_matches('/')
                    .split('/')
                    .next()
            });
            inside.map(String::from).collect()
        }
    };
    names.sort();
    names.dedup();
    Some(names)
}
