//! The quantities that sensors measure, and the name that each has in every output.
//!
//! The enum is released, so it cannot gain a variant. A new sensor is a field of `Sensors`.

/// A quantity's series in Prometheus.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// The name of the series, without a prefix. Labels in braces may follow it.
    pub name: &'static str,
    /// The factor that converts a value from the unit of its column to that of the series.
    pub scale: f64,
}

const fn export(name: &'static str, scale: f64) -> Export {
    Export { name, scale }
}

const RATIO_PER_PERCENT: f64 = 0.01;
const MIB_PER_BYTE: f64 = 1.0 / (1024.0 * 1024.0);

/// Defines [`Quantity`] and its methods from one list, so that they cannot get out of step.
macro_rules! quantities {
    ($($variant:ident {
        column: $column:literal,
        help: $help:literal,
        export: $export:expr,
        amd_export: $amd_export:expr,
    })*) => {
        /// Something that a sensor measures. The name of its column ends with its unit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Quantity {
            $(#[doc = $help] $variant,)*
        }

        impl Quantity {
            /// Every quantity, in the order of the columns.
            pub const ALL: [Self; [$($column),*].len()] = [$(Self::$variant),*];

            /// Returns the name of the quantity's column in JSON and CSV.
            pub const fn column(self) -> &'static str {
                match self {
                    $(Self::$variant => $column,)*
                }
            }

            /// Returns a description for people.
            pub const fn help(self) -> &'static str {
                match self {
                    $(Self::$variant => $help,)*
                }
            }

            /// Returns the quantity's series in Prometheus, which is in base units. The name of a
            /// counter ends in `_total`.
            pub const fn export(self) -> Export {
                match self {
                    $(Self::$variant => $export,)*
                }
            }

            /// Returns the quantity's series in AMD's device-metrics-exporter, if it has one.
            pub fn amd_export(self) -> Option<Export> {
                match self {
                    $(Self::$variant => $amd_export,)*
                }
            }
        }
    };
}

quantities! {
    Busy {
        column: "gpu_busy_percent",
        help: "Time in which the GPU had work",
        export: export("gpu_busy_ratio", RATIO_PER_PERCENT),
        amd_export: Some(export("gpu_gfx_activity", 1.0)),
    }
    MemoryBusy {
        column: "memory_busy_percent",
        help: "Time in which the memory controller had work",
        export: export("memory_busy_ratio", RATIO_PER_PERCENT),
        amd_export: Some(export("gpu_umc_activity", 1.0)),
    }
    VramUsed {
        column: "vram_used_bytes",
        help: "VRAM in use",
        export: export("vram_used_bytes", 1.0),
        amd_export: Some(export("gpu_used_vram", MIB_PER_BYTE)),
    }
    VramTotal {
        column: "vram_total_bytes",
        help: "All VRAM",
        export: export("vram_size_bytes", 1.0),
        amd_export: Some(export("gpu_total_vram", MIB_PER_BYTE)),
    }
    GttUsed {
        column: "gtt_used_bytes",
        help: "System memory in use by the GPU",
        export: export("gtt_used_bytes", 1.0),
        amd_export: Some(export("gpu_used_gtt", MIB_PER_BYTE)),
    }
    GttTotal {
        column: "gtt_total_bytes",
        help: "System memory that the GPU may use",
        export: export("gtt_size_bytes", 1.0),
        amd_export: Some(export("gpu_total_gtt", MIB_PER_BYTE)),
    }
    Edge {
        column: "temperature_edge_c",
        help: "Temperature at the edge of the die",
        export: export("temperature_edge_celsius", 1.0),
        amd_export: Some(export("gpu_edge_temperature", 1.0)),
    }
    Junction {
        column: "temperature_junction_c",
        help: "Temperature of the hottest spot",
        export: export("temperature_junction_celsius", 1.0),
        amd_export: Some(export("gpu_junction_temperature", 1.0)),
    }
    Memory {
        column: "temperature_memory_c",
        help: "Temperature of the memory",
        export: export("temperature_memory_celsius", 1.0),
        amd_export: Some(export("gpu_memory_temperature", 1.0)),
    }
    EdgeLimit {
        column: "temperature_edge_limit_c",
        help: "The critical edge temperature",
        export: export("temperature_edge_limit_celsius", 1.0),
        amd_export: None,
    }
    JunctionLimit {
        column: "temperature_junction_limit_c",
        help: "The critical junction temperature",
        export: export("temperature_junction_limit_celsius", 1.0),
        amd_export: None,
    }
    MemoryLimit {
        column: "temperature_memory_limit_c",
        help: "The critical memory temperature",
        export: export("temperature_memory_limit_celsius", 1.0),
        amd_export: None,
    }
    Fan {
        column: "fan_percent",
        help: "The fan's drive, of its highest",
        export: export("fan_ratio", RATIO_PER_PERCENT),
        amd_export: None,
    }
    FanSpeed {
        column: "fan_rpm",
        help: "The fan's speed",
        export: export("fan_rpm", 1.0),
        amd_export: None,
    }
    Voltage {
        column: "voltage_gfx_mv",
        help: "Voltage of the graphics core",
        export: export("voltage_gfx_volts", 1e-3),
        amd_export: Some(export("gpu_gfx_voltage", 1.0)),
    }
    Power {
        column: "power_w",
        help: "Power drawn; on an APU, with its CPU",
        export: export("power_watts", 1.0),
        amd_export: Some(export("gpu_power_usage", 1.0)),
    }
    PowerCap {
        column: "power_cap_w",
        help: "The limit on power",
        export: export("power_cap_watts", 1.0),
        amd_export: None,
    }
    Energy {
        column: "energy_j",
        help: "Energy used since an arbitrary time",
        export: export("energy_joules_total", 1.0),
        amd_export: Some(export("gpu_energy_consumed", 1e6)),
    }
    Clock {
        column: "clock_gfx_mhz",
        help: "The shader clock",
        export: export("clock_gfx_hertz", 1e6),
        amd_export: Some(export("gpu_clock{clock_type=\"GPU_CLOCK_TYPE_SYSTEM\"}", 1.0)),
    }
    MemoryClock {
        column: "clock_memory_mhz",
        help: "The memory clock",
        export: export("clock_memory_hertz", 1e6),
        amd_export: Some(export("gpu_clock{clock_type=\"GPU_CLOCK_TYPE_MEMORY\"}", 1.0)),
    }
    PcieSpeed {
        column: "pcie_speed_gt_per_s",
        help: "The rate of one PCIe lane",
        export: export("pcie_lane_transfers_per_second", 1e9),
        amd_export: Some(export("pcie_speed", 1.0)),
    }
    PcieLanes {
        column: "pcie_lanes",
        help: "PCIe lanes in use",
        export: export("pcie_lanes", 1.0),
        amd_export: None,
    }
    PcieBandwidth {
        column: "pcie_bytes_per_s",
        help: "PCIe traffic in both directions",
        export: export("pcie_bytes_per_second", 1.0),
        amd_export: Some(export("pcie_bandwidth", 8e-6)),
    }
    PcieReplays {
        column: "pcie_replays",
        help: "PCIe packets that were sent again",
        export: export("pcie_replays_total", 1.0),
        amd_export: Some(export("pcie_replay_count", 1.0)),
    }
    Correctable {
        column: "ecc_correctable",
        help: "Errors that ECC corrected, in all blocks",
        export: export("ecc_correctable_total", 1.0),
        amd_export: Some(export("gpu_ecc_correct_total", 1.0)),
    }
    Uncorrectable {
        column: "ecc_uncorrectable",
        help: "Errors that ECC could not correct, in all blocks",
        export: export("ecc_uncorrectable_total", 1.0),
        amd_export: Some(export("gpu_ecc_uncorrect_total", 1.0)),
    }
    Deferred {
        column: "ecc_deferred",
        help: "Uncorrectable errors in data that nobody has used yet",
        export: export("ecc_deferred_total", 1.0),
        amd_export: Some(export("gpu_ecc_deferred_total", 1.0)),
    }
}
