//! What a formula may know of a GPU: its chip, its constants and its peaks.

use std::collections::{BTreeMap, BTreeSet};

use pmu_core::block::Scope;
use pmu_core::chip::{Arch, CHIPS};
use pmu_core::event::Event;

/// The length of the time that the counts are for.
pub(crate) const DURATION: &str = "duration_s";
const MEMORY_PEAK: &str = "peak_memory_gb_per_s";
/// Ends the source of a memory peak that has been divided.
const DIVIDED: &str = "memory partitions";
/// The constants that a GPU may lack, and that are no misspelling for all that.
pub(crate) const KNOWN_CONSTANTS: [&str; 15] = [
    DURATION,
    MEMORY_PEAK,
    "peak_fp16_per_cu_cycle",
    "peak_fp32_per_cu_cycle",
    "peak_fp64_per_cu_cycle",
    "simd_count",
    "simd_per_cu",
    "array_count",
    "simd_arrays_per_engine",
    "cu_per_simd_array",
    "wave_front_size",
    "max_waves_per_simd",
    "lds_size_in_kb",
    "max_engine_clk_fcompute",
    "gpu_id",
];

/// Dense operations in each cycle of a CU, for FP16, FP32 and FP64, from AMD's CDNA white papers.
const OPERATIONS: [(&str, [f64; 3]); 6] = [
    ("gfx908", [1024.0, 256.0, 64.0]),
    ("gfx90a", [1024.0, 256.0, 256.0]),
    ("gfx940", [2048.0, 256.0, 256.0]),
    ("gfx941", [2048.0, 256.0, 256.0]),
    ("gfx942", [2048.0, 256.0, 256.0]),
    ("gfx950", [4096.0, 256.0, 128.0]),
];

/// The memory of Instinct products: PCI device ids, name, and GB/s for one PCI device.
const PRODUCTS: [(&[u32], &str, f64); 6] = [
    (&[0x738c], "MI100", 1228.8),
    (
        &[0x7408, 0x740c, 0x740f],
        "MI210, or one die of an MI250",
        1638.4,
    ),
    (&[0x74a0], "MI300A", 5324.8),
    (&[0x74a1, 0x74b5], "MI300X", 5324.8),
    (&[0x74a5, 0x74b9], "MI325X", 6000.0),
    (&[0x75a0, 0x75a3], "MI350X or MI355X", 8000.0),
];

/// A number that is known of a GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// The number.
    pub value: f64,
    /// Where it comes from.
    pub source: String,
}

/// A GPU or partition, live or recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// Its compiler target, such as `gfx942`.
    pub target: String,
    /// The counters that an input has of it, in lower case. `None` where they can be counted at will.
    pub recorded: Option<BTreeSet<String>>,
    constants: BTreeMap<String, Constant>,
}

impl Gpu {
    /// A GPU of which only the chip is known.
    pub fn new(target: &str) -> Self {
        let mut gpu = Self {
            target: target.to_ascii_lowercase(),
            ..Self::default()
        };
        if let Some(cdna) = gpu.arch().map(Arch::is_cdna) {
            let source = format!("the architecture of {}", gpu.target);
            gpu.set("simd_per_cu", if cdna { 4.0 } else { 2.0 }, &source);
            gpu.set("wave_front_size", if cdna { 64.0 } else { 32.0 }, &source);
            gpu.set(
                "simd_arrays_per_engine",
                if cdna { 1.0 } else { 2.0 },
                &source,
            );
        }
        let operations = OPERATIONS.iter().find(|(name, _)| *name == gpu.target);
        for (bits, each) in [16, 32, 64]
            .into_iter()
            .zip(operations.into_iter().flat_map(|(_, each)| *each))
        {
            let source = format!(
                "AMD's white paper for {}: its fastest unit, without sparsity",
                gpu.target
            );
            gpu.set(&format!("peak_fp{bits}_per_cu_cycle"), each, &source);
        }
        gpu
    }

    /// Adds KFD's properties, or others under their names, and the memory's peak that follows from them.
    pub fn with_properties<'a>(
        mut self,
        properties: impl IntoIterator<Item = (&'a str, f64)>,
        source: &str,
    ) -> Self {
        properties
            .into_iter()
            .for_each(|(name, value)| self.set(name, value, source));
        if let Some((peak, source)) = self.memory_peak() {
            self.set(MEMORY_PEAK, peak, &source);
        }
        self.divide_memory_peak();
        self
    }

    /// In the modes NPS2 and up, a partition reaches only its share of the memory channels.
    fn divide_memory_peak(&mut self) {
        let partitions = self.value("memory_partitions").unwrap_or(1.0);
        let Some(whole) = self.constant(MEMORY_PEAK).cloned() else {
            return;
        };
        if partitions > 1.0 && !whole.source.ends_with(DIVIDED) {
            self.set(
                MEMORY_PEAK,
                whole.value / partitions,
                &format!("{}; 1 of {partitions} {DIVIDED}", whole.source),
            );
        }
    }

    pub(crate) fn family(&self) -> Option<&str> {
        if self.target.len() == 7 {
            self.target.get(..5)
        } else {
            None
        }
    }

    pub(crate) fn has_recorded(&self, counter: &str) -> bool {
        self.recorded
            .as_ref()
            .is_some_and(|recorded| recorded.contains(counter))
    }

    /// Whether it is an APU.
    pub(crate) fn is_integrated(&self) -> bool {
        CHIPS
            .iter()
            .any(|chip| chip.integrated && chip.to_string() == self.target)
    }

    fn memory_peak(&self) -> Option<(f64, String)> {
        let get = |name| self.value(name).filter(|&value| value > 0.0);
        let product = get("device_id")
            .and_then(|id| PRODUCTS.iter().find(|(ids, ..)| ids.contains(&(id as u32))));
        if let Some((_, name, peak)) = product {
            return Some((
                *peak,
                format!("AMD's data sheet for the {name}; its partitions share it"),
            ));
        }
        // An APU's driver gives a clock that says little of the system's memory.
        let transfers = match self.arch()? {
            _ if self.is_integrated() => return None,
            Arch::Gfx90a => 2.0,
            Arch::Gfx942 | Arch::Gfx950 => 4.0,
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 16.0,
        };
        let (bits, mhz) = (get("width")?, get("mem_clk_max")?);
        Some((
            bits * mhz * transfers / 8000.0,
            format!("{bits} bits × {mhz} MHz × {transfers} transfers in a cycle"),
        ))
    }

    /// The architecture whose formulas hold for it. Some chips that cannot be counted on have one.
    pub fn arch(&self) -> Option<Arch> {
        match self.target.as_str() {
            "gfx906" | "gfx908" => Some(Arch::Gfx90a),
            "gfx940" | "gfx941" => Some(Arch::Gfx942),
            target => CHIPS
                .iter()
                .find(|chip| chip.to_string() == target)
                .map(|chip| chip.arch),
        }
    }

    /// Whether it is an Instinct. Where the chip is not known, the names of its counters may tell.
    pub fn is_cdna(&self) -> Option<bool> {
        let has = |block: &str| {
            self.recorded
                .iter()
                .flatten()
                .any(|name| name.starts_with(block))
        };
        self.arch()
            .map(Arch::is_cdna)
            .or((has("tcc_") != has("gl2c_")).then(|| has("tcc_")))
    }

    /// How many instances the counter with this name has, if its constants tell.
    pub fn instances(&self, counter: &str) -> Option<usize> {
        let ratio = |over, under| Some(self.value(over)? / self.value(under)?);
        let scope = if counter.starts_with("grbm_") {
            Scope::Xcc
        } else {
            Event::by_name(counter)?.block.spec(self.arch()?)?.scope
        };
        let count = match scope {
            Scope::Xcc if self.arch().is_some_and(|arch| !arch.has_xccs()) => Some(1.0),
            Scope::Xcc => self
                .value("num_xcc")
                .or(self.is_cdna().filter(|&cdna| !cdna).map(|_| 1.0)),
            Scope::Engine => ratio("array_count", "simd_arrays_per_engine"),
            Scope::Wgp => self.value("simd_count").map(|simds| simds / 4.0),
            Scope::Cu => ratio("simd_count", "simd_per_cu"),
            Scope::Array | Scope::Channel => None,
        };
        count
            .filter(|&count| count >= 1.0)
            .map(|count| count as usize)
    }

    /// Sets a constant.
    pub fn set(&mut self, name: &str, value: f64, source: &str) {
        self.constants.insert(
            name.to_ascii_lowercase(),
            Constant {
                value,
                source: source.into(),
            },
        );
    }

    /// A constant, by its name in lower case.
    pub fn constant(&self, name: &str) -> Option<&Constant> {
        self.constants.get(name)
    }

    /// A constant's value.
    pub fn value(&self, name: &str) -> Option<f64> {
        self.constant(name).map(|constant| constant.value)
    }

    /// Every constant.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &Constant)> {
        self.constants
            .iter()
            .map(|(name, constant)| (name.as_str(), constant))
    }
}
