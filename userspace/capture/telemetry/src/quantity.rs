//! What sensors measure, and what each quantity is called in every output.

/// A name in Prometheus, and what the column's value is multiplied by for it.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// The name, without a prefix. It may be followed by labels in braces.
    pub name: &'static str,
    /// The factor.
    pub scale: f64,
}

const PERCENT: f64 = 0.01;
const MIB: f64 = 1.0 / 1048576.0;

macro_rules! quantities {
    ($($variant:ident $column:literal $help:literal $name:literal $scale:expr $(, $amd:literal $amd_scale:expr)?;)*) => {
        /// Something that a sensor measures. Its unit ends its column's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Quantity {
            $(#[doc = $help] $variant,)*
        }

        impl Quantity {
            /// Every quantity.
            pub const ALL: [Quantity; [$($column),*].len()] = [$(Quantity::$variant),*];

            /// Its column.
            pub const fn column(self) -> &'static str {
                [$($column),*][self as usize]
            }

            /// What it is.
            pub const fn help(self) -> &'static str {
                [$($help),*][self as usize]
            }

            /// Its series in Prometheus, in base units. A counter's name ends in `_total`.
            pub const fn export(self) -> Export {
                [$(Export { name: $name, scale: $scale }),*][self as usize]
            }

            /// Its series in AMD's device-metrics-exporter.
            pub fn amd_export(self) -> Option<Export> {
                match self {
                    $(Quantity::$variant => None$(.or(Some(Export { name: $amd, scale: $amd_scale })))?,)*
                }
            }
        }
    };
}

quantities! {
    Busy "gpu_busy_percent" "Time in which the GPU had work" "gpu_busy_ratio" PERCENT, "gpu_gfx_activity" 1.0;
    MemoryBusy "memory_busy_percent" "Time in which the memory controller had work" "memory_busy_ratio" PERCENT, "gpu_umc_activity" 1.0;
    VramUsed "vram_used_bytes" "VRAM in use" "vram_used_bytes" 1.0, "gpu_used_vram" MIB;
    VramTotal "vram_total_bytes" "All VRAM" "vram_size_bytes" 1.0, "gpu_total_vram" MIB;
    GttUsed "gtt_used_bytes" "System memory in use by the GPU" "gtt_used_bytes" 1.0, "gpu_used_gtt" MIB;
    GttTotal "gtt_total_bytes" "System memory that the GPU may use" "gtt_size_bytes" 1.0, "gpu_total_gtt" MIB;
    Edge "temperature_edge_c" "Temperature at the edge of the die" "temperature_edge_celsius" 1.0, "gpu_edge_temperature" 1.0;
    Junction "temperature_junction_c" "Temperature of the hottest spot" "temperature_junction_celsius" 1.0, "gpu_junction_temperature" 1.0;
    Memory "temperature_memory_c" "Temperature of the memory" "temperature_memory_celsius" 1.0, "gpu_memory_temperature" 1.0;
    EdgeLimit "temperature_edge_limit_c" "The critical edge temperature" "temperature_edge_limit_celsius" 1.0;
    JunctionLimit "temperature_junction_limit_c" "The critical junction temperature" "temperature_junction_limit_celsius" 1.0;
    MemoryLimit "temperature_memory_limit_c" "The critical memory temperature" "temperature_memory_limit_celsius" 1.0;
    Fan "fan_percent" "The fan's drive, of its highest" "fan_ratio" PERCENT;
    FanSpeed "fan_rpm" "The fan's speed" "fan_rpm" 1.0;
    Voltage "voltage_gfx_mv" "Voltage of the graphics core" "voltage_gfx_volts" 1e-3, "gpu_gfx_voltage" 1.0;
    Power "power_w" "Power drawn; on an APU, with its CPU" "power_watts" 1.0, "gpu_power_usage" 1.0;
    PowerCap "power_cap_w" "The limit on power" "power_cap_watts" 1.0;
    Energy "energy_j" "Energy used since an arbitrary time" "energy_joules_total" 1.0, "gpu_energy_consumed" 1e6;
    Clock "clock_gfx_mhz" "The shader clock" "clock_gfx_hertz" 1e6, "gpu_clock{clock_type=\"GPU_CLOCK_TYPE_SYSTEM\"}" 1.0;
    MemoryClock "clock_memory_mhz" "The memory clock" "clock_memory_hertz" 1e6, "gpu_clock{clock_type=\"GPU_CLOCK_TYPE_MEMORY\"}" 1.0;
    PcieSpeed "pcie_speed_gt_per_s" "The rate of one PCIe lane" "pcie_lane_transfers_per_second" 1e9, "pcie_speed" 1.0;
    PcieLanes "pcie_lanes" "PCIe lanes in use" "pcie_lanes" 1.0;
    PcieBandwidth "pcie_bytes_per_s" "PCIe traffic in both directions" "pcie_bytes_per_second" 1.0, "pcie_bandwidth" 8e-6;
    PcieReplays "pcie_replays" "PCIe packets that were sent again" "pcie_replays_total" 1.0, "pcie_replay_count" 1.0;
    Correctable "ecc_correctable" "Errors that ECC corrected, in all blocks" "ecc_correctable_total" 1.0, "gpu_ecc_correct_total" 1.0;
    Uncorrectable "ecc_uncorrectable" "Errors that ECC could not correct, in all blocks" "ecc_uncorrectable_total" 1.0, "gpu_ecc_uncorrect_total" 1.0;
    Deferred "ecc_deferred" "Uncorrectable errors in data that nobody has used yet" "ecc_deferred_total" 1.0, "gpu_ecc_deferred_total" 1.0;
}
