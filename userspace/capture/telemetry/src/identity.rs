//! What a GPU is: its names, its numbers and its modes. None of these files wakes it.

use std::fs;
use std::sync::LazyLock;

use gpmu_uapi::{System, discover};

use crate::sysfs::DeviceFiles;

const DRIVER_DIRECTORY: &str = "module/amdgpu";
const KERNEL_RELEASE: &str = "/proc/sys/kernel/osrelease";

/// libdrm's list of marketing names. Its lines are like `744C, C8, AMD Radeon RX 7900 XTX`.
static MARKETING_NAMES: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/usr/share/libdrm/amdgpu.ids").unwrap_or_default());

/// The identity of a PCI device. What the device does not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The PCI device id.
    pub device_id: Option<u16>,
    /// The serial number of the chip.
    pub unique_id: Option<u64>,
    /// The serial number of the board.
    pub serial: Option<String>,
    /// The name of the product, such as `AMD Instinct MI300X`.
    pub model: Option<String>,
    /// The part number of the board, such as `102-G30211-0C`.
    pub part_number: Option<String>,
    /// The version of AMD's own build of amdgpu, or else the release of the kernel.
    pub driver: Option<String>,
    /// The version of the VBIOS.
    pub vbios: Option<String>,
    /// The compute partition mode in lower case, such as `cpx`.
    pub compute_partition: Option<String>,
    /// The memory partition mode in lower case, such as `nps4`.
    pub memory_partition: Option<String>,
}

impl Identity {
    /// Returns the chip's UUID as ROCm writes it, and as `ROCR_VISIBLE_DEVICES` takes it.
    pub fn uuid(&self) -> Option<String> {
        Some(format!("GPU-{:016x}", self.unique_id?))
    }

    /// Returns whether the mode divides the GPU into several partitions.
    pub fn is_partitioned(&self) -> bool {
        let mode = self.compute_partition.as_deref();
        matches!(mode, Some("dpx" | "tpx" | "qpx" | "cpx"))
    }

    /// Reads the identity again. A file that gives nothing, as during a reset, changes nothing.
    pub(crate) fn update(&mut self, system: &dyn System, files: &mut DeviceFiles<'_>) {
        let device_id = files.text("device").and_then(|id| discover::number(&id));
        let unique_id = files.text("unique_id").and_then(|id| parse_hex(&id));
        replace(&mut self.device_id, device_id);
        replace(&mut self.unique_id, unique_id.filter(|&id| id != 0));
        replace(&mut self.serial, files.name("serial_number"));
        replace(&mut self.model, files.name("product_name"));
        replace(&mut self.part_number, files.name("product_number"));
        replace(&mut self.driver, driver_version(system));
        replace(&mut self.vbios, files.name("vbios_version"));
        replace(
            &mut self.compute_partition,
            files.text("current_compute_partition"),
        );
        replace(
            &mut self.memory_partition,
            files.text("current_memory_partition"),
        );

        // Only the boards of servers carry their names.
        if self.model.is_none() {
            let revision = files.text("revision").and_then(|id| discover::number(&id));
            if let Some((device_id, revision)) = self.device_id.zip(revision) {
                self.model = marketing_name(&MARKETING_NAMES, device_id, revision);
            }
        }
    }
}

fn replace<T>(value: &mut Option<T>, new: Option<T>) {
    if new.is_some() {
        *value = new;
    }
}

fn parse_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

fn driver_version(system: &dyn System) -> Option<String> {
    let version = match system.read(&format!("{DRIVER_DIRECTORY}/version")) {
        Ok(version) => version,
        // The kernel's own amdgpu has no version. A copy of some GPU's files has no such directory,
        // and this machine's kernel says nothing about that GPU.
        Err(_) => {
            system.list(DRIVER_DIRECTORY).ok()?;
            fs::read_to_string(KERNEL_RELEASE).ok()?
        }
    };
    Some(version.trim().into())
}

fn marketing_name(list: &str, device_id: u16, revision: u8) -> Option<String> {
    for line in list.lines() {
        let fields: Vec<&str> = line.splitn(3, ',').collect();
        let [listed_device, listed_revision, name] = fields[..] else {
            continue;
        };
        if parse_hex(listed_device) == Some(device_id.into())
            && parse_hex(listed_revision) == Some(revision.into())
        {
            return Some(name.trim().into());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_revision_tells_the_products_of_one_chip_apart() {
        let list = "# device_id,\trevision_id,\tproduct_name\n\n1.0.0\n\
                    744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT\n";
        let name = marketing_name(list, 0x744c, 0xcc);
        assert_eq!(name.as_deref(), Some("AMD Radeon RX 7900 XT"));
        assert_eq!(marketing_name(list, 0x744c, 0xce), None);
    }
}
