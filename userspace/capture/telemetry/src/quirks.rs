//! Lists the chips whose sensors differ from what amdgpu documents.

use pmu_core::chip::Target;

/// One way in which a chip's sensors mislead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// The first die reports the power and the cap of the whole module. The second die reports 0
    /// for both.
    PowerOnFirstDie,
    /// `gpu_metrics` has the power in watts. Only old firmware gives milliwatts, as other APUs do.
    TablePowerInWatts,
    /// The memory clock in `gpu_metrics` is no frequency. `pp_dpm_mclk` has the right one.
    TableMemoryClockIsWrong,
    /// The shader clock in hwmon stays at its lowest level. `gpu_metrics` has the right one.
    HwmonClockIsStale,
}

/// A chip with quirks. It is recognised by its target if KFD drives it, or else by its PCI id.
struct QuirkyChip {
    target: Target,
    pci_ids: &'static [u16],
    quirks: &'static [Quirk],
}

const CHIPS: [QuirkyChip; 3] = [
    // MI250 and MI250X
    QuirkyChip {
        target: Target(90010),
        pci_ids: &[0x7408, 0x740c],
        quirks: &[Quirk::PowerOnFirstDie],
    },
    // Renoir, Lucienne, Cezanne and Barcelo
    QuirkyChip {
        target: Target(90012),
        pci_ids: &[0x1636, 0x164c, 0x1638, 0x15e7],
        quirks: &[Quirk::TablePowerInWatts, Quirk::TableMemoryClockIsWrong],
    },
    // Van Gogh, in the Steam Deck
    QuirkyChip {
        target: Target(100303),
        pci_ids: &[0x163f, 0x1435],
        quirks: &[Quirk::HwmonClockIsStale],
    },
];

/// Returns the quirks of a device.
pub(crate) fn find(target: Option<Target>, pci_id: Option<u16>) -> &'static [Quirk] {
    for chip in &CHIPS {
        if target == Some(chip.target) || pci_id.is_some_and(|id| chip.pci_ids.contains(&id)) {
            return chip.quirks;
        }
    }
    &[]
}
