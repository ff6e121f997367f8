//! What AMD publishes of its chips and products: the rates of their units, and their memory.

/// The chips that have a column in [`CU_RATES`].
const CDNA_CHIPS: [&[&str]; 4] = [
    &["gfx908"],
    &["gfx90a"],
    &["gfx940", "gfx941", "gfx942"],
    &["gfx950"],
];

/// Stands for a type of operation that a chip lacks.
const NO: u32 = 0;

/// The dense operations or the bytes of one CU in one cycle, from AMD's CDNA white papers. The
/// first three rows are those of the fastest unit. The counters take a packed instruction for one,
/// so the rate of the vector ALU is that of instructions that are not packed.
#[rustfmt::skip]
const CU_RATES: [(&str, [u32; CDNA_CHIPS.len()]); 12] = [
    ("peak_fp16_per_cu_cycle",          [1024, 1024, 2048,  4096]),
    ("peak_fp32_per_cu_cycle",          [ 256,  256,  256,   256]),
    ("peak_fp64_per_cu_cycle",          [  64,  256,  256,   128]),
    ("peak_bf16_per_cu_cycle",          [ 512, 1024, 2048,  4096]),
    ("peak_fp8_per_cu_cycle",           [  NO,   NO, 4096,  8192]),
    ("peak_fp6_fp4_per_cu_cycle",       [  NO,   NO,   NO, 16384]),
    ("peak_int8_per_cu_cycle",          [1024, 1024, 4096,  8192]),
    ("peak_valu_per_cu_cycle",          [ 128,  128,  128,   128]),
    ("peak_valu_fp64_per_cu_cycle",     [  64,  128,  128,   128]),
    ("lds_bytes_per_cu_cycle",          [ 128,  128,  128,   256]),
    ("vector_cache_bytes_per_cu_cycle", [  64,   64,  128,   128]),
    ("l2_bytes_per_channel_cycle",      [  64,  128,  128,   128]),
];

/// The bytes that each level of RDNA moves in one cycle, as rocprofiler-compute has them.
pub(crate) const RDNA_RATES: [(&str, u32); 3] = [
    ("lds_bytes_per_cu_cycle", 128),
    ("vector_cache_bytes_per_cu_cycle", 128),
    ("l2_bytes_per_channel_cycle", 128),
];

/// The channels of L2 on an MI100 or one die of an MI200, and in one XCC of a later Instinct.
pub(crate) const CHANNELS_BEFORE_XCCS: f64 = 32.0;
pub(crate) const CHANNELS_PER_XCC: f64 = 16.0;
/// The constant that has the channels of L2 of any other chip.
pub(crate) const L2_CHANNELS: &str = "l2_channel_count";

/// A GPU whose memory bandwidth a data sheet gives.
pub(crate) struct Product {
    pub(crate) name: &'static str,
    pci_device_ids: &'static [u32],
    /// The product has at least this many SIMDs, where a smaller one has the same PCI id.
    min_simds: u32,
    /// The bandwidth of one PCI device.
    pub(crate) gb_per_s: f64,
}

const fn product(name: &'static str, pci_device_ids: &'static [u32], gb_per_s: f64) -> Product {
    Product {
        name,
        pci_device_ids,
        min_simds: 0,
        gb_per_s,
    }
}

/// An APU is here only if its memory is soldered on and always the same. A Radeon is here for the
/// files of profilers, which lack its bus.
const PRODUCTS: [Product; 11] = [
    product("MI100", &[0x738c], 1228.8),
    product(
        "MI210, or one die of an MI250",
        &[0x7408, 0x740c, 0x740f],
        1638.4,
    ),
    product("MI300A", &[0x74a0], 5324.8),
    product("MI300X", &[0x74a1, 0x74b5], 5324.8),
    product("MI325X", &[0x74a5, 0x74b9], 6000.0),
    product("MI350X or MI355X", &[0x75a0, 0x75a3], 8000.0),
    Product {
        min_simds: 192,
        ..product("Radeon RX 7900 XTX", &[0x744c], 960.0)
    },
    Product {
        min_simds: 112,
        ..product("Radeon RX 9070 or 9070 XT", &[0x7550], 640.0)
    },
    // The Radeon 8040S has half the CUs of the 8050S, and a narrower bus.
    Product {
        min_simds: 64,
        ..product("Radeon 8050S or 8060S", &[0x1586], 256.0)
    },
    product("Steam Deck LCD", &[0x163f], 88.0),
    product("Steam Deck OLED", &[0x1435], 102.4),
];

/// The names of the constants that a chip has peaks under.
pub(crate) fn constant_names() -> impl Iterator<Item = &'static str> {
    CU_RATES.into_iter().map(|(name, _)| name)
}

/// The constants of [`CU_RATES`] that a chip has. A chip without a column has none.
pub(crate) fn cdna_rates(target: &str) -> Vec<(&'static str, u32)> {
    let Some(column) = CDNA_CHIPS.iter().position(|chips| chips.contains(&target)) else {
        return Vec::new();
    };
    let rates = CU_RATES.map(|(name, rates)| (name, rates[column]));
    rates.into_iter().filter(|&(_, rate)| rate != NO).collect()
}

pub(crate) fn find_product(pci_device_id: u32, simds: f64) -> Option<&'static Product> {
    PRODUCTS.iter().find(|product| {
        product.pci_device_ids.contains(&pci_device_id) && simds >= product.min_simds.into()
    })
}

/// An Instinct, for the traces that give only the name of a GPU and the number of its CUs.
pub(crate) struct Instinct {
    pub(crate) name: &'static str,
    pub(crate) chip: &'static str,
    /// The CUs of one device. An MI250 or MI250X has two devices.
    cus: u32,
    pub(crate) peak_mhz: u32,
}

const fn instinct(name: &'static str, chip: &'static str, cus: u32, peak_mhz: u32) -> Instinct {
    Instinct {
        name,
        chip,
        cus,
        peak_mhz,
    }
}

/// A name comes before any shorter one that it starts with.
const INSTINCTS: [Instinct; 9] = [
    instinct("MI100", "gfx908", 120, 1502),
    instinct("MI210", "gfx90a", 104, 1700),
    instinct("MI250X", "gfx90a", 110, 1700),
    instinct("MI250", "gfx90a", 104, 1700),
    instinct("MI300A", "gfx942", 228, 2100),
    instinct("MI300X", "gfx942", 304, 2100),
    instinct("MI325X", "gfx942", 304, 2100),
    instinct("MI350X", "gfx950", 256, 2200),
    instinct("MI355X", "gfx950", 256, 2400),
];

/// Returns the Instinct that a product's name has. If it has none, as where the driver knows no
/// name, all are returned whose chip starts with `family` and that have so many CUs.
pub(crate) fn find_instincts(product: &str, family: &str, cus: u32) -> Vec<&'static Instinct> {
    if let Some(named) = INSTINCTS.iter().find(|known| product.contains(known.name)) {
        return vec![named];
    }
    let is_alike = |known: &&Instinct| known.chip.starts_with(family) && known.cus == cus;
    INSTINCTS.iter().filter(is_alike).collect()
}
