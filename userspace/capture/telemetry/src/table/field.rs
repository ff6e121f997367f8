//! The members of `gpu_metrics` that are read, with the kernel's names and numbers for them.

/// A member of the table. Temperatures are in degrees Celsius, or on an APU in hundredths of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The temperature at the edge of the die, or of an APU's graphics core.
    Edge,
    /// The temperature of the hottest spot.
    Hotspot,
    /// The temperature of the memory.
    Memory,
    /// How busy the graphics core is, in percent.
    GfxActivity,
    /// How busy the memory controller is, in percent.
    UmcActivity,
    /// The power of the socket, in watts, or on an APU in milliwatts.
    Power,
    /// The running total of energy.
    Energy,
    /// The shader clock in MHz. An Instinct has one for each XCC.
    GfxClock,
    /// The memory clock in MHz.
    MemoryClock,
    /// The speed of the fan in rpm.
    FanSpeed,
    /// The voltage of the graphics core in mV.
    Voltage,
    /// The throttle status, whose bits mean the same on every chip.
    Throttle,
    /// The lanes of the PCIe link.
    LinkWidth,
    /// The speed of the PCIe link, in tenths of GT/s.
    LinkSpeed,
    /// The present PCIe traffic.
    PcieBandwidth,
    /// The running total of PCIe packets that were sent again.
    PcieReplays,
    /// The running totals of the time spent at each limit on power.
    PowerResidency,
    /// The running totals of the time spent at each limit on temperature.
    ThermalResidency,
    /// How busy each XCC of the first partition is. The next partition's follow after a
    /// [stride](super::partition_stride).
    XccBusy,
}

/// How the kernel refers to a field.
struct KernelField {
    field: Field,
    /// The members of `struct gpu_metrics_v*`.
    names: &'static [&'static str],
    /// The values of `enum amdgpu_metrics_attr_id`, by which revision 1.9 tags its attributes.
    attribute_ids: &'static [u64],
}

const fn kernel_field(
    field: Field,
    attribute_ids: &'static [u64],
    names: &'static [&'static str],
) -> KernelField {
    KernelField {
        field,
        names,
        attribute_ids,
    }
}

#[rustfmt::skip]
const KERNEL_FIELDS: [KernelField; 19] = [
    kernel_field(Field::Edge, &[], &["temperature_edge", "temperature_gfx"]),
    kernel_field(Field::Hotspot, &[0], &["temperature_hotspot"]),
    kernel_field(Field::Memory, &[1], &["temperature_mem"]),
    kernel_field(Field::GfxActivity, &[4], &["average_gfx_activity"]),
    kernel_field(Field::UmcActivity, &[5], &["average_umc_activity"]),
    kernel_field(Field::Power, &[3], &[
        "average_socket_power", "curr_socket_power", "current_socket_power",
    ]),
    kernel_field(Field::Energy, &[7], &["energy_accumulator"]),
    kernel_field(Field::GfxClock, &[33], &["current_gfxclk", "average_gfxclk_frequency"]),
    kernel_field(Field::MemoryClock, &[37], &["current_uclk", "average_uclk_frequency"]),
    kernel_field(Field::FanSpeed, &[], &["current_fan_speed"]),
    kernel_field(Field::Voltage, &[], &["voltage_gfx", "average_gfx_voltage"]),
    kernel_field(Field::Throttle, &[], &["indep_throttle_status"]),
    kernel_field(Field::LinkWidth, &[16], &["pcie_link_width"]),
    kernel_field(Field::LinkSpeed, &[17], &["pcie_link_speed"]),
    kernel_field(Field::PcieBandwidth, &[23], &["pcie_bandwidth_inst"]),
    kernel_field(Field::PcieReplays, &[25], &["pcie_replay_count_acc"]),
    kernel_field(Field::PowerResidency, &[11], &["ppt_residency_acc", "throttle_residency_spl"]),
    kernel_field(Field::ThermalResidency, &[10, 12, 13, 14], &[
        "prochot_residency_acc", "socket_thm_residency_acc",
        "throttle_residency_prochot", "throttle_residency_thm_core",
    ]),
    kernel_field(Field::XccBusy, &[40], &["xcp_stats"]),
];

impl Field {
    /// Returns the names that the field has in the kernel's structures. Where the field spans
    /// several consecutive members, the first of them is named.
    pub fn names(self) -> &'static [&'static str] {
        let row = KERNEL_FIELDS.iter().find(|row| row.field == self);
        row.map_or(&[], |row| row.names)
    }

    /// Returns the field that an attribute of revision 1.9 belongs to.
    pub(super) fn of_attribute(id: u64) -> Option<Self> {
        let mut rows = KERNEL_FIELDS.iter();
        let row = rows.find(|row| row.attribute_ids.contains(&id))?;
        Some(row.field)
    }
}
