//! Where a chip's sensors differ from what amdgpu documents.

use gpmu_uapi::discover::number;
use pmu_core::chip::Target;

use crate::sysfs::Files;

/// One way in which a chip's sensors mislead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// The first die reports the power and the cap of the whole module, and the second reports 0 for both.
    PowerOnFirstDie,
    /// `gpu_metrics` has the power in watts, except with old firmware, where it is the usual milliwatts.
    TablePowerInWatts,
    /// The memory clock in `gpu_metrics` is no frequency. `pp_dpm_mclk` has the right one.
    TableMemoryClockIsWrong,
    /// The shader clock in hwmon stays at its lowest level. `gpu_metrics` has the right one.
    HwmonClockIsStale,
}

/// A chip is known by its target where KFD drives it, and otherwise by its PCI id.
struct Row {
    target: u32,
    pci_ids: &'static [u32],
    quirks: &'static [Quirk],
}

const CHIPS: [Row; 3] = [
    // MI250 and MI250X
    Row {
        target: 90010,
        pci_ids: &[0x7408, 0x740c],
        quirks: &[Quirk::PowerOnFirstDie],
    },
    // Renoir, Lucienne, Cezanne and Barcelo
    Row {
        target: 90012,
        pci_ids: &[0x1636, 0x164c, 0x1638, 0x15e7],
        quirks: &[Quirk::TablePowerInWatts, Quirk::TableMemoryClockIsWrong],
    },
    // Van Gogh, in the Steam Deck
    Row {
        target: 100303,
        pci_ids: &[0x163f, 0x1435],
        quirks: &[Quirk::HwmonClockIsStale],
    },
];

/// The quirks of a device. Reading its PCI id does not wake it.
pub(crate) fn of(target: Option<Target>, files: &Files<'_>) -> &'static [Quirk] {
    let pci_id: Option<u32> = files.text("device").and_then(|text| number(&text));
    let is_the_chip = |row: &&Row| {
        target == Some(Target(row.target)) || pci_id.is_some_and(|id| row.pci_ids.contains(&id))
    };
    CHIPS.iter().find(is_the_chip).map_or(&[], |row| row.quirks)
}
