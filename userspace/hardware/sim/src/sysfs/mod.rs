//! What sysfs shows of simulated GPUs: KFD's topology and processes, and each PCI device.
//!
//! Nothing is stored. The content of a file is worked out when it is read.

mod device;
mod table;
mod topology;

use std::sync::Arc;

use self::device::{Conditions, DeviceFiles, PROCESS_VRAM_BYTES};
use crate::gpu::{Gpu, partitions_of};

const KFD_NODES: &str = "class/kfd/kfd/topology/nodes";
const KFD_PROCESSES: &str = "class/kfd/kfd/proc";
const DRM: &str = "class/drm";
const PLATFORM_DEVICES: &str = "devices/platform";
const DRIVER_VERSION: &str = "module/amdgpu/version";
/// amdgpu makes this many platform devices for each GPU, for its partitions after the first.
const PLATFORM_DEVICES_PER_GPU: u16 = 7;

/// Returns the content of a file, named relative to `/sys`, if it exists.
pub(crate) fn read(gpus: &[Arc<Gpu>], path: &str) -> Option<Vec<u8>> {
    if path == DRIVER_VERSION {
        return Some(b"simulated\n".into());
    }
    if let Some((node, file)) = split_below(path, KFD_NODES) {
        return topology::read(gpus, node, file).map(String::into_bytes);
    }
    if let Some((pid, file)) = split_below(path, KFD_PROCESSES) {
        return read_process_file(gpus, pid, file).map(String::into_bytes);
    }
    let (card, rest) = split_below(path, DRM)?;
    let partitions = partitions_of(gpus, find_card(gpus, card)?);
    match below_device_link(rest)? {
        "gpu_metrics" => table::read(&partitions, &Conditions::of(&partitions)),
        file => DeviceFiles::of(&partitions).read(file),
    }
}

/// Returns the sorted names in a directory, named relative to `/sys`, if it exists.
pub(crate) fn list(gpus: &[Arc<Gpu>], path: &str) -> Option<Vec<String>> {
    if let Some((device, "drm")) = split_below(path, PLATFORM_DEVICES) {
        let gpu = gpus
            .iter()
            .find(|gpu| platform_device(gpu).as_deref() == Some(device))?;
        return Some(vec![card_name(gpu)]);
    }
    let mut names = match path {
        KFD_NODES => topology::node_names(gpus),
        KFD_PROCESSES => process_names(gpus),
        DRM => cards(gpus).map(card_name).collect(),
        PLATFORM_DEVICES => gpus.iter().filter_map(|gpu| platform_device(gpu)).collect(),
        _ => {
            let (card, rest) = split_below(path, DRM)?;
            let files = DeviceFiles::of(&partitions_of(gpus, find_card(gpus, card)?));
            files.list(below_device_link(rest)?)
        }
    };
    names.sort();
    names.dedup();
    Some(names)
}

/// Returns the name of a partition's platform device. The first partition has the PCI device
/// instead.
fn platform_device(gpu: &Gpu) -> Option<String> {
    let position = u16::from(gpu.partition.checked_sub(1)?);
    let earlier_gpus = gpu.bus() - 1;
    let number = earlier_gpus * PLATFORM_DEVICES_PER_GPU + position;
    Some(format!("amdgpu_xcp_{number}"))
}

/// Splits `<directory>/<entry>/<rest>` into the entry and the rest.
fn split_below<'a>(path: &'a str, directory: &str) -> Option<(&'a str, &'a str)> {
    let inside = path.strip_prefix(directory)?.strip_prefix('/')?;
    inside.split_once('/')
}

/// Turns a path in a card's directory into one in the directory of its PCI device.
fn below_device_link(path: &str) -> Option<&str> {
    Some(path.strip_prefix("device")?.trim_start_matches('/'))
}

/// Returns the GPUs that have a PCI directory, which only a device's first partition has.
fn cards(gpus: &[Arc<Gpu>]) -> impl Iterator<Item = &Gpu> {
    gpus.iter()
        .map(Arc::as_ref)
        .filter(|gpu| gpu.partition == 0 && gpu.is_present())
}

fn card_name(gpu: &Gpu) -> String {
    format!("renderD{}", gpu.render_minor)
}

fn find_card<'a>(gpus: &'a [Arc<Gpu>], name: &str) -> Option<&'a Gpu> {
    cards(gpus).find(|gpu| card_name(gpu) == name)
}

fn process_names(gpus: &[Arc<Gpu>]) -> Vec<String> {
    let mut names = Vec::new();
    for gpu in gpus {
        for pid in gpu.lock().processes() {
            names.push(pid.to_string());
        }
    }
    names
}

/// Reads `vram_<gpu_id>`, which a process has for each GPU that it is using.
fn read_process_file(gpus: &[Arc<Gpu>], pid: &str, file: &str) -> Option<String> {
    let pid: u32 = pid.parse().ok()?;
    let gpu = gpus
        .iter()
        .find(|gpu| file == format!("vram_{}", gpu.gpu_id))?;
    if !gpu.lock().processes().contains(&pid) {
        return None;
    }
    Some(PROCESS_VRAM_BYTES.to_string())
}
