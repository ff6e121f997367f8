//! The GPUs that can be simulated.

use gpmu_uapi::PAGE;
use gpmu_uapi::drm::{DeviceInfo, IDS_FLAGS_FUSION};
use pmu_core::chip::{Arch, Chip};

use crate::memory::{ADDRESS_LIMIT, FIRST_ADDRESS};

/// The rate of the GPU's constant clock, which timestamps read.
pub(crate) const TIMESTAMP_KHZ: u32 = 100_000;
/// The shader clock of a model for which the kernel reports none.
const FALLBACK_CLOCK_KHZ: u64 = 1_600_000;
pub(crate) const NS_PER_MS: u64 = 1_000_000;
/// What the GPU's clock reads when the CPU's reads 0. The two clocks are unrelated.
const TIMESTAMP_ORIGIN_TICKS: u64 = 0x1234_5678_9000;
/// `cu_bitmap` has a row for each of this many shader engines. Further engines use more columns.
const CU_BITMAP_ROWS: usize = 4;

/// Returns what the GPU's constant clock reads at a time of the monotonic clock.
pub(crate) fn timestamp_ticks(time_ns: u64) -> u64 {
    TIMESTAMP_ORIGIN_TICKS + time_ns / (NS_PER_MS / u64::from(TIMESTAMP_KHZ))
}

/// The shape of a GPU, as its driver would report it.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The names by which the model can be chosen. The first is the one to show.
    pub names: &'static [&'static str],
    /// KFD's `gfx_target_version`.
    pub target: u32,
    /// The PCI device id.
    pub device_id: u32,
    /// The version of the graphics core that the compute rings report, or 0 if the kernel has none.
    pub core: u32,
    /// The number of XCCs in each partition.
    pub xccs: u8,
    /// The number of partitions of one PCI device.
    pub partitions: u8,
    /// For each shader engine and each of its arrays, a mask of the CUs that are present.
    pub cus: &'static [&'static [u16]],
    /// The number of CUs that an array has room for, including those that are fused off.
    pub positions: u8,
    /// The number of L2 channels in each XCC.
    pub channels: u8,
    /// The number of GL1C instances in each array.
    pub gl1cs: u8,
    /// The highest shader clock, or 0 if the kernel does not say.
    pub clock_khz: u64,
}

/// The shape of a CU, as KFD reports it.
pub(crate) struct CuShape {
    pub(crate) simds: u64,
    pub(crate) waves_per_simd: u64,
    pub(crate) wave_lanes: u64,
}

impl Model {
    /// Returns the model with this name, in upper or lower case.
    pub fn by_name(name: &str) -> Option<&'static Model> {
        MODELS.iter().find(|model| model.has_name(name))
    }

    fn has_name(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|known_name| known_name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn display_name(&self) -> &'static str {
        self.names[0]
    }

    /// Returns the architecture. A model of an unknown target behaves as gfx12 does.
    pub(crate) fn arch(&self) -> Arch {
        Chip::by_target(self.target).map_or(Arch::Gfx120, |chip| chip.arch)
    }

    pub(crate) fn is_integrated(&self) -> bool {
        Chip::by_target(self.target).is_some_and(|chip| chip.integrated)
    }

    /// Returns the clock at which the counters run.
    pub fn running_khz(&self) -> u64 {
        if self.clock_khz == 0 {
            FALLBACK_CLOCK_KHZ
        } else {
            self.clock_khz
        }
    }

    /// Returns how many cycles of that clock fit into a time.
    pub(crate) fn cycles_in(&self, ns: u64) -> u64 {
        let cycles = u128::from(ns) * u128::from(self.running_khz()) / u128::from(NS_PER_MS);
        cycles as u64
    }

    /// Returns the size of one CU's LDS.
    pub(crate) fn lds_kib(&self) -> u64 {
        if self.arch() == Arch::Gfx950 { 160 } else { 64 }
    }

    /// Returns the size of the GPU's memory, which is invented.
    pub(crate) fn vram_bytes(&self) -> u64 {
        let gib = if self.arch().is_cdna() { 192 } else { 16 };
        gib << 30
    }

    /// Returns the size of the vector registers of one CU's SIMDs together.
    pub(crate) fn vgpr_kib_per_cu(&self) -> u64 {
        match self.target {
            90010 | 90402 | 90500 => 512,
            110000 | 110001 | 110501 | 120000 | 120001 => 384,
            _ => 256,
        }
    }

    pub(crate) fn cu_shape(&self) -> CuShape {
        match self.arch() {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => CuShape {
                simds: 4,
                waves_per_simd: 8,
                wave_lanes: 64,
            },
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => CuShape {
                simds: 2,
                waves_per_simd: 16,
                wave_lanes: 32,
            },
        }
    }

    /// Returns the model of the same product in its other partition mode, if it has one.
    pub(crate) fn repartitioned(&self) -> Option<&'static Model> {
        let mut models = MODELS.iter();
        models
            .find(|other| other.device_id == self.device_id && other.partitions != self.partitions)
    }

    /// Returns the `AMDGPU_FAMILY_` of the generation's discrete chips.
    fn family(&self) -> u32 {
        match self.arch() {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 141,
            Arch::Gfx103 => 143,
            Arch::Gfx110 => 145,
            Arch::Gfx115 => 150,
            Arch::Gfx120 => 152,
        }
    }

    /// Returns the number of shader engines in each XCC, including those that are fused off.
    pub(crate) fn engines(&self) -> usize {
        self.cus.len()
    }

    pub(crate) fn arrays_per_engine(&self) -> usize {
        self.cus.first().map_or(1, |arrays| arrays.len())
    }

    /// Returns the CUs of one array. The engines' masks are rotated for each XCC, so that each XCC
    /// has different CUs fused off.
    pub(crate) fn cu_mask(&self, xcc: u8, se: usize, sa: usize) -> u16 {
        self.cus[(se + usize::from(xcc)) % self.engines()][sa]
    }

    pub(crate) fn cus_per_xcc(&self) -> u32 {
        let masks = self.cus.iter().copied().flatten();
        masks.map(|mask| mask.count_ones()).sum()
    }

    /// Returns the answer to `AMDGPU_INFO_DEV_INFO`, whose CU masks describe only the first XCC.
    pub fn device_info(&self) -> DeviceInfo {
        let mut cu_bitmap = [[0; 4]; CU_BITMAP_ROWS];
        for (se, arrays) in self.cus.iter().enumerate() {
            for (sa, &mask) in arrays.iter().enumerate() {
                let column = sa + arrays.len() * (se / CU_BITMAP_ROWS);
                cu_bitmap[se % CU_BITMAP_ROWS][column] = mask.into();
            }
        }
        DeviceInfo {
            device_id: self.device_id,
            family: self.family(),
            engines: self.engines() as u32,
            arrays_per_engine: self.arrays_per_engine() as u32,
            timestamp_khz: TIMESTAMP_KHZ,
            max_engine_khz: self.clock_khz,
            active_cus: self.cus_per_xcc() * u32::from(self.xccs * self.partitions),
            cu_bitmap,
            ids_flags: if self.is_integrated() {
                IDS_FLAGS_FUSION
            } else {
                0
            },
            first_address: FIRST_ADDRESS,
            last_address: ADDRESS_LIMIT,
            address_alignment: PAGE as u32,
            cus_per_array: self.positions.into(),
            channels: self.channels.into(),
            ..DeviceInfo::default()
        }
    }
}

// Shader engines of two arrays each.
const ARRAYS_OF_6_CUS: &[u16] = &[0x3f, 0x3f];
const ARRAYS_OF_8_CUS: &[u16] = &[0xff, 0xff];
const ARRAYS_OF_10_CUS: &[u16] = &[0x3ff, 0x3ff];
const FUSED_OFF_ENGINE: &[u16] = &[0, 0];

const MI300X: Model = Model {
    names: &["gfx942", "mi300x"],
    target: 90402,
    device_id: 0x74a1,
    core: 0x090403,
    xccs: 8,
    partitions: 1,
    cus: &[&[0x3ff], &[0x3fd], &[0x3ff], &[0x1ff]],
    positions: 10,
    channels: 16,
    gl1cs: 4,
    clock_khz: 2_100_000,
};

/// Every model.
///
/// The first nine are what real devices reported, as recorded in Mesa's `amdgpu_devices.c`. The
/// others have the unit counts of real products, and invented positions for their fused-off CUs.
pub static MODELS: &[Model] = &[
    Model {
        names: &["gfx1201", "navi48"],
        target: 120001,
        device_id: 0x7550,
        core: 0x0c0001,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_8_CUS; 4],
        positions: 8,
        channels: 32,
        gl1cs: 4,
        clock_khz: 2_460_000,
    },
    Model {
        names: &["gfx1100", "navi31"],
        target: 110000,
        device_id: 0x744c,
        core: 0x0b0000,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_8_CUS; 6],
        positions: 8,
        channels: 24,
        gl1cs: 4,
        clock_khz: 2_371_000,
    },
    Model {
        names: &["gfx1102", "navi33"],
        target: 110002,
        device_id: 0x7480,
        core: 0x0b0002,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_8_CUS; 2],
        positions: 8,
        channels: 8,
        gl1cs: 4,
        clock_khz: 2_356_000,
    },
    Model {
        names: &["gfx1103", "phoenix"],
        target: 110003,
        device_id: 0x15bf,
        core: 0x0b0001,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_6_CUS],
        positions: 6,
        channels: 4,
        gl1cs: 4,
        clock_khz: 2_700_000,
    },
    Model {
        names: &["gfx1150", "strix1"],
        target: 110500,
        device_id: 0x150e,
        core: 0x0b0500,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_8_CUS],
        positions: 8,
        channels: 4,
        gl1cs: 4,
        clock_khz: 2_900_000,
    },
    Model {
        names: &["gfx1030", "navi21"],
        target: 100300,
        device_id: 0x73bf,
        core: 0x0a0300,
        xccs: 1,
        partitions: 1,
        cus: &[
            ARRAYS_OF_10_CUS,
            FUSED_OFF_ENGINE,
            ARRAYS_OF_10_CUS,
            ARRAYS_OF_10_CUS,
        ],
        positions: 10,
        channels: 16,
        gl1cs: 4,
        clock_khz: 2_475_000,
    },
    Model {
        names: &["gfx1033", "vangogh"],
        target: 100303,
        device_id: 0x163f,
        core: 0,
        xccs: 1,
        partitions: 1,
        cus: &[&[0xff]],
        positions: 8,
        channels: 4,
        gl1cs: 4,
        clock_khz: 0,
    },
    Model {
        names: &["gfx1035", "rembrandt"],
        target: 100305,
        device_id: 0x1681,
        core: 0x0a0303,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_6_CUS],
        positions: 6,
        channels: 4,
        gl1cs: 4,
        clock_khz: 2_200_000,
    },
    Model {
        names: &["gfx1036", "raphael_mendocino"],
        target: 100306,
        device_id: 0x164e,
        core: 0x0a0306,
        xccs: 1,
        partitions: 1,
        cus: &[&[0x3]],
        positions: 2,
        channels: 2,
        gl1cs: 4,
        clock_khz: 200_000,
    },
    Model {
        names: &["gfx1151", "strix_halo"],
        target: 110501,
        device_id: 0x1586,
        core: 0x0b0501,
        xccs: 1,
        partitions: 1,
        cus: &[ARRAYS_OF_10_CUS; 2],
        positions: 10,
        channels: 8,
        gl1cs: 4,
        clock_khz: 2_900_000,
    },
    Model {
        names: &["gfx1151-32cu"],
        target: 110501,
        device_id: 0x1586,
        core: 0x0b0501,
        xccs: 1,
        partitions: 1,
        cus: &[&[0x3fc, 0x0ff], &[0x3cf, 0x33f]],
        positions: 10,
        channels: 8,
        gl1cs: 4,
        clock_khz: 2_800_000,
    },
    Model {
        names: &["gfx90a", "mi210"],
        target: 90010,
        device_id: 0x740f,
        core: 0x090402,
        xccs: 1,
        partitions: 1,
        cus: &[
            &[0x3ffe],
            &[0x1fff],
            &[0x3ff7],
            &[0x3fbf],
            &[0x3ffd],
            &[0x2fff],
            &[0x1fff],
            &[0x3eff],
        ],
        positions: 14,
        channels: 32,
        gl1cs: 4,
        clock_khz: 1_700_000,
    },
    MI300X,
    Model {
        names: &["gfx942-cpx", "mi300x-cpx"],
        xccs: 1,
        partitions: 8,
        ..MI300X
    },
    Model {
        names: &["gfx950", "mi355x"],
        target: 90500,
        device_id: 0x75a3,
        core: 0x090500,
        xccs: 8,
        partitions: 1,
        cus: &[&[0x1fe], &[0x0ff], &[0x1ef], &[0x1fb]],
        positions: 9,
        channels: 16,
        gl1cs: 4,
        clock_khz: 2_400_000,
    },
];
