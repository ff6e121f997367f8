//! A machine whose GPUs are files: eight MI300X of eight partitions each.

use std::path::Path;

use anyhow::{Context, Result};
use gpmu_uapi::System;

/// Copies a file or folder of a simulated machine's sysfs to the same path below `root`.
fn copy_tree(system: &dyn System, path: &str, root: &Path) -> Result<()> {
    if let Ok(bytes) = system.read_bytes(path) {
        let copy = root.join(path);
        std::fs::create_dir_all(copy.parent().context("the file has no folder")?)?;
        std::fs::write(copy, bytes)?;
        return Ok(());
    }
    for name in system.list(path).unwrap_or_default() {
        copy_tree(system, &format!("{path}/{name}"), root)?;
    }
    Ok(())
}

/// Writes the sysfs of the machine into `root`.
pub fn write_sysfs(root: &Path) -> Result<()> {
    const KFD_NODES: &str = "class/kfd/kfd/topology/nodes";
    const DRM: &str = "class/drm";
    const PLATFORM: &str = "devices/platform";
    let machine = gpmu_sim::Machine::new(&["8xgfx942-cpx"])?;
    for node in machine.list(KFD_NODES)? {
        copy_tree(&machine, &format!("{KFD_NODES}/{node}/properties"), root)?;
        copy_tree(&machine, &format!("{KFD_NODES}/{node}/gpu_id"), root)?;
    }
    for card in machine.list(DRM)? {
        copy_tree(&machine, &format!("{DRM}/{card}/device"), root)?;
        copy_tree(&machine, &format!("{DRM}/{card}/device/gpu_metrics"), root)?;
    }
    for device in machine.list(PLATFORM)? {
        let folder = format!("{PLATFORM}/{device}/drm");
        for node in machine.list(&folder)? {
            std::fs::create_dir_all(root.join(&folder).join(node))?;
        }
    }
    Ok(())
}
