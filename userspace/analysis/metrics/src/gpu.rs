//! What a formula may know of a GPU: its chip, its constants and its peaks.
//!
//! The constants have the names of KFD's properties in sysfs, such as `simd_count`.

use std::collections::{BTreeMap, BTreeSet};

use pmu_core::block::Scope;
use pmu_core::chip::{Arch, CHIPS, Chip};
use pmu_core::event::Event;

use crate::data_sheets::{self, CHANNELS_BEFORE_XCCS, CHANNELS_PER_XCC, L2_CHANNELS, RDNA_RATES};

/// The constant that is the length of the time that the counts are for.
pub(crate) const DURATION: &str = "duration_s";
const MEMORY_PEAK: &str = "peak_memory_gb_per_s";
/// Ends the source of a memory peak that has been divided among partitions. A recording keeps the
/// source, so this shows that a stored peak must not be divided again.
const DIVIDED_SUFFIX: &str = "memory partitions";

/// The constants that describe a GPU, apart from the peaks of its chip.
const PROPERTIES: [&str; 12] = [
    DURATION,
    MEMORY_PEAK,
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

/// The constants that a formula may name even if the GPU lacks them. The formula then has no value,
/// but it is not misspelt.
pub(crate) fn known_constants() -> impl Iterator<Item = &'static str> {
    PROPERTIES.into_iter().chain(data_sheets::constant_names())
}

/// A WGP has two CUs with two SIMDs each.
const SIMDS_PER_WGP: f64 = 4.0;

/// A number that is known of a GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// The number.
    pub value: f64,
    /// Where the number comes from, in words.
    pub source: String,
}

/// A GPU or partition, live or recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// The compiler target, such as `gfx942`. It is empty if it is not known.
    pub target: String,
    /// The counters that a recording has of the GPU, in lower case. It is `None` for a live GPU, on
    /// which any counter can be opened.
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
        gpu.set_architecture_constants();
        gpu.set_peaks_of_chip();
        gpu
    }

    /// The Instinct that a trace describes by its product's name, the start of its chip's name,
    /// such as `gfx94`, and its number of CUs. It has a clock only if the data sheets leave no
    /// doubt.
    ///
    /// ```
    /// use gpmu_metrics::{Gpu, peaks};
    ///
    /// let mi300x = Gpu::of_instinct("", "gfx94", 304).unwrap();
    /// assert_eq!(peaks::theoretical("bf16_tflop_per_s", &mi300x).unwrap().round(), 1307.0);
    /// let mi350x_or_mi355x = Gpu::of_instinct("", "gfx95", 256).unwrap();
    /// assert_eq!(peaks::theoretical("bf16_tflop_per_s", &mi350x_or_mi355x), None);
    /// ```
    pub fn of_instinct(product: &str, family: &str, cus: u32) -> Option<Self> {
        let candidates = data_sheets::find_instincts(product, family, cus);
        let first = candidates.first()?;
        let mut gpu = Self::new(first.chip);
        if cus > 0 {
            let simds = f64::from(cus) * gpu.value("simd_per_cu")?;
            gpu.set("simd_count", simds, "the trace");
        }
        if candidates
            .iter()
            .all(|other| other.peak_mhz == first.peak_mhz)
        {
            let source = format!("the data sheet of the {}", first.name);
            gpu.set("max_engine_clk_fcompute", first.peak_mhz.into(), &source);
        }
        Some(gpu)
    }

    fn set_architecture_constants(&mut self) {
        let Some(arch) = self.arch() else {
            return;
        };
        let source = format!("the architecture of {}", self.target);
        if arch.is_cdna() {
            self.set("simd_per_cu", 4.0, &source);
            self.set("wave_front_size", 64.0, &source);
            self.set("simd_arrays_per_engine", 1.0, &source);
        } else {
            self.set("simd_per_cu", 2.0, &source);
            self.set("wave_front_size", 32.0, &source);
            self.set("simd_arrays_per_engine", 2.0, &source);
        }
    }

    fn set_peaks_of_chip(&mut self) {
        let source = format!("AMD's white paper for {}, without sparsity", self.target);
        for (name, rate) in data_sheets::cdna_rates(&self.target) {
            self.set(name, rate.into(), &source);
        }
        if self.is_cdna() == Some(false) {
            let source = format!("the architecture of {}", self.target);
            for (name, rate) in RDNA_RATES {
                self.set(name, rate.into(), &source);
            }
        }
    }

    /// The peak of the memory in GB/s, if a data sheet gives it.
    fn product_memory_peak(&self) -> Option<Constant> {
        let device_id = self.positive("device_id")? as u32;
        let simds = self.positive("simd_count").unwrap_or(0.0);
        let product = data_sheets::find_product(device_id, simds)?;
        let mut source = format!("the data sheet of the {}", product.name);
        if self.arch().is_some_and(Arch::has_xccs) {
            source.push_str("; its partitions share it");
        }
        Some(Constant {
            value: product.gb_per_s,
            source,
        })
    }

    /// The number of channels of L2. `constant` gives the constants of this GPU.
    pub(crate) fn l2_channels(&self, constant: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
        match self.arch()? {
            Arch::Gfx90a if self.target == "gfx906" => None,
            Arch::Gfx90a => Some(CHANNELS_BEFORE_XCCS),
            Arch::Gfx942 | Arch::Gfx950 => Some(CHANNELS_PER_XCC * constant("num_xcc")?),
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => constant(L2_CHANNELS),
        }
    }

    /// Adds KFD's properties, or others under their names, and the peak of the memory that follows
    /// from them.
    pub fn with_properties<'a>(
        mut self,
        properties: impl IntoIterator<Item = (&'a str, f64)>,
        source: &str,
    ) -> Self {
        for (name, value) in properties {
            self.set(name, value, source);
        }
        // A Radeon's own bus tells best, since boards differ. An Instinct's driver may give a part.
        let of_product = self.product_memory_peak();
        let of_bus = self.bus_memory_peak();
        let peak = if self.is_cdna() == Some(false) {
            of_bus.or(of_product)
        } else {
            of_product.or(of_bus)
        };
        if let Some(peak) = peak {
            self.set(MEMORY_PEAK, peak.value, &peak.source);
        }
        self.divide_memory_peak();
        self
    }

    /// A constant, unless it is 0, which drivers report for a value that they do not know.
    pub(crate) fn positive(&self, name: &str) -> Option<f64> {
        self.value(name).filter(|&value| value > 0.0)
    }

    /// The peak of the memory in GB/s, from the width and the clock of its bus.
    fn bus_memory_peak(&self) -> Option<Constant> {
        // An APU's driver gives a clock that says little of the system's memory.
        if self.is_integrated() {
            return None;
        }
        let transfers = match self.arch()? {
            Arch::Gfx90a => 2.0,
            Arch::Gfx942 | Arch::Gfx950 => 4.0,
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 16.0,
        };
        let bits = self.positive("width")?;
        let mhz = self.positive("mem_clk_max")?;
        let megabits_per_gigabyte = 8000.0;
        Some(Constant {
            value: bits * mhz * transfers / megabits_per_gigabyte,
            source: format!("{bits} bits × {mhz} MHz × {transfers} transfers in a cycle"),
        })
    }

    /// In the modes NPS2 and up, a partition reaches only its share of the memory channels.
    fn divide_memory_peak(&mut self) {
        let partitions = self.value("memory_partitions").unwrap_or(1.0);
        let Some(peak) = self.constants.get_mut(MEMORY_PEAK) else {
            return;
        };
        if partitions > 1.0 && !peak.source.ends_with(DIVIDED_SUFFIX) {
            peak.value /= partitions;
            peak.source += &format!("; 1 of {partitions} {DIVIDED_SUFFIX}");
        }
    }

    /// The chip, if it is one that can be counted on.
    fn chip(&self) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.to_string() == self.target)
    }

    /// Whether the GPU is an APU.
    pub fn is_integrated(&self) -> bool {
        self.chip().is_some_and(|chip| chip.integrated)
    }

    /// The name under which a file has definitions for the chip's whole family: `gfx11` for
    /// `gfx1100`. The chips of `gfx9` have none, because they number their events differently.
    pub(crate) fn family(&self) -> Option<&str> {
        if self.target.len() != "gfx1100".len() {
            return None;
        }
        self.target.get(.."gfx11".len())
    }

    /// The architecture whose formulas hold for the GPU. Some chips that cannot be counted on have
    /// one too.
    pub fn arch(&self) -> Option<Arch> {
        match self.target.as_str() {
            "gfx906" | "gfx908" => Some(Arch::Gfx90a),
            "gfx940" | "gfx941" => Some(Arch::Gfx942),
            _ => Some(self.chip()?.arch),
        }
    }

    /// Whether the GPU is an Instinct. Where the chip is not known, the names of the recorded
    /// counters may tell: L2 is TCC on CDNA, and GL2C on RDNA.
    pub fn is_cdna(&self) -> Option<bool> {
        if let Some(arch) = self.arch() {
            return Some(arch.is_cdna());
        }
        let recorded = self.recorded.as_ref()?;
        let has_tcc = recorded.iter().any(|name| name.starts_with("tcc_"));
        let has_gl2c = recorded.iter().any(|name| name.starts_with("gl2c_"));
        (has_tcc != has_gl2c).then_some(has_tcc)
    }

    /// Whether the GPU is that of a recording that has this counter, whose name is in lower case.
    pub(crate) fn has_recorded(&self, counter: &str) -> bool {
        let recorded = self.recorded.as_ref();
        recorded.is_some_and(|recorded| recorded.contains(counter))
    }

    fn xcc_count(&self) -> Option<f64> {
        if self.arch().is_some_and(|arch| !arch.has_xccs()) {
            return Some(1.0);
        }
        let is_rdna = self.is_cdna() == Some(false);
        self.value("num_xcc").or(is_rdna.then_some(1.0))
    }

    /// How many instances the counter with this name has, if the constants tell.
    pub fn instances(&self, counter: &str) -> Option<usize> {
        let scope = if counter.starts_with("grbm_") {
            Scope::Xcc
        } else {
            Event::by_name(counter)?.block.spec(self.arch()?)?.scope
        };
        let count = match scope {
            Scope::Xcc => self.xcc_count()?,
            Scope::Engine => self.value("array_count")? / self.value("simd_arrays_per_engine")?,
            Scope::Wgp => self.value("simd_count")? / SIMDS_PER_WGP,
            Scope::Cu => self.value("simd_count")? / self.value("simd_per_cu")?,
            Scope::Channel => self.l2_channels(&|name| self.value(name))?,
            Scope::Array => return None,
        };
        (count >= 1.0).then_some(count as usize)
    }

    /// Sets a constant. `source` says where its value comes from.
    pub fn set(&mut self, name: &str, value: f64, source: &str) {
        let constant = Constant {
            value,
            source: source.into(),
        };
        self.constants.insert(name.to_ascii_lowercase(), constant);
    }

    /// The constant with this name, which is in lower case.
    pub fn constant(&self, name: &str) -> Option<&Constant> {
        self.constants.get(name)
    }

    /// The value of the constant with this name, which is in lower case.
    pub fn value(&self, name: &str) -> Option<f64> {
        self.constant(name).map(|constant| constant.value)
    }

    /// Every constant, in order of name.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &Constant)> {
        self.constants
            .iter()
            .map(|(name, constant)| (name.as_str(), constant))
    }
}
