//! What sysfs shows of simulated GPUs: KFD's topology and processes, and each PCI device.
//!
//! Nothing is stored. The content of a file is worked out when it is read.

mod device;
mod topology;

use std::sync::Arc;

use self::device::{DeviceFiles, PROCESS_VRAM_BYTES};
use crate::gpu::Gpu;

const KFD_NODES: &str = "class/kfd/kfd/topology/nodes";
const KFD_PROCESSES: &str = "class/kfd/kfd/proc";
const DRM: &str = "class/drm";

/// Returns the content of a file, named relative to `/sys`, if it exists.
pub(crate) fn read(gpus: &[Arc<Gpu>], path: &str) -> Option<String> {
    if let Some((node, file)) = split_below(path, KFD_NODES) {
        return topology::read(gpus, node, file);
    }
    if let Some((pid, file)) = split_below(path, KFD_PROCESSES) {
        return read_process_file(gpus, pid, file);
    }
    let (card, rest) = split_below(path, DRM)?;
    let files = DeviceFiles::of(find_card(gpus, card)?);
    files.read(below_device_link(rest)?)
}

/// Returns the sorted names in a directory, named relative to `/sys`, if it exists.
pub(crate) fn list(gpus: &[Arc<Gpu>], path: &str) -> Option<Vec<String>> {
    let mut names = match path {
        KFD_NODES => topology::node_names(gpus),
        KFD_PROCESSES => process_names(gpus),
        DRM => cards(gpus).map(card_name).collect(),
        _ => {
            let (card, rest) = split_below(path, DRM)?;
            let files = DeviceFiles::of(find_card(gpus, card)?);
            files.list(below_device_link(rest)?)
        }
    };
    names.sort();
    names.dedup();
    Some(names)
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
