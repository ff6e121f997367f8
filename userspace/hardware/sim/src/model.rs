//! The GPUs that can be simulated.

use gpmu_uapi::drm::DeviceInfo;
use pmu_core::chip::{Arch, Chip};

/// The shape of a GPU, as its driver would report it.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// Its names. The first is the one to show.
    pub names: &'static [&'static str],
    /// KFD's `gfx_target_version`.
    pub target: u32,
    /// The PCI device id.
    pub device_id: u32,
    /// The graphics core version that the compute rings report; 0 where the kernel has none.
    pub core: u32,
    /// The XCCs in each partition.
    pub xccs: u8,
    /// The partitions of one PCI device.
    pub partitions: u8,
    /// For each engine and array, the CUs that are present.
    pub cus: &'static [&'static [u16]],
    /// The CU positions in an array.
    pub positions: u8,
    /// The L2 channels in each XCC.
    pub channels: u8,
    /// The GL1C instances in each array.
    pub gl1cs: u8,
    /// The highest shader clock; 0 where the kernel does not say.
    pub clock_khz: u64,
}

const FULL_8: &[u16] = &[0xff, 0xff];
const FULL_10: &[u16] = &[0x3ff, 0x3ff];

const fn model(
    names: &'static [&'static str],
    (target, device_id, core): (u32, u32, u32),
    cus: &'static [&'static [u16]],
    positions: u8,
    channels: u8,
    clock_khz: u64,
) -> Model {
    Model {
        names,
        target,
        device_id,
        core,
        xccs: 1,
        partitions: 1,
        cus,
        positions,
        channels,
        gl1cs: 4,
        clock_khz,
    }
}

const MI300X: Model = Model {
    xccs: 8,
    ..model(
        &["gfx942", "mi300x"],
        (90402, 0x74a1, 0x090403),
        &[&[0x3ff], &[0x3fd], &[0x3ff], &[0x1ff]],
        10,
        16,
        2_100_000,
    )
};

/// The first nine are what real devices reported, as recorded in Mesa's `amdgpu_devices.c`. The
/// others have the unit counts of real products, and invented positions for their fused-off CUs.
pub static MODELS: &[Model] = &[
    model(
        &["gfx1201", "navi48"],
        (120001, 0x7550, 0x0c0001),
        &[FULL_8; 4],
        8,
        32,
        2_460_000,
    ),
    model(
        &["gfx1100", "navi31"],
        (110000, 0x744c, 0x0b0000),
        &[FULL_8; 6],
        8,
        24,
        2_371_000,
    ),
    model(
        &["gfx1102", "navi33"],
        (110002, 0x7480, 0x0b0002),
        &[FULL_8; 2],
        8,
        8,
        2_356_000,
    ),
    model(
        &["gfx1103", "phoenix"],
        (110003, 0x15bf, 0x0b0001),
        &[&[0x3f, 0x3f]],
        6,
        4,
        2_700_000,
    ),
    model(
        &["gfx1150", "strix1"],
        (110500, 0x150e, 0x0b0500),
        &[FULL_8],
        8,
        4,
        2_900_000,
    ),
    model(
        &["gfx1030", "navi21"],
        (100300, 0x73bf, 0x0a0300),
        &[FULL_10, &[0, 0], FULL_10, FULL_10],
        10,
        16,
        2_475_000,
    ),
    model(
        &["gfx1033", "vangogh"],
        (100303, 0x163f, 0),
        &[&[0xff]],
        8,
        4,
        0,
    ),
    model(
        &["gfx1035", "rembrandt"],
        (100305, 0x1681, 0x0a0303),
        &[&[0x3f, 0x3f]],
        6,
        4,
        2_200_000,
    ),
    model(
        &["gfx1036", "raphael_mendocino"],
        (100306, 0x164e, 0x0a0306),
        &[&[0x3]],
        2,
        2,
        200_000,
    ),
    model(
        &["gfx1151", "strix_halo"],
        (110501, 0x1586, 0x0b0501),
        &[FULL_10; 2],
        10,
        8,
        2_900_000,
    ),
    model(
        &["gfx1151-32cu"],
        (110501, 0x1586, 0x0b0501),
        &[&[0x3fc, 0x0ff], &[0x3cf, 0x33f]],
        10,
        8,
        2_800_000,
    ),
    model(
        &["gfx90a", "mi210"],
        (90010, 0x740f, 0x090402),
        &[
            &[0x3ffe],
            &[0x1fff],
            &[0x3ff7],
            &[0x3fbf],
            &[0x3ffd],
            &[0x2fff],
            &[0x1fff],
            &[0x3eff],
        ],
        14,
        32,
        1_700_000,
    ),
    MI300X,
    Model {
        names: &["gfx942-cpx", "mi300x-cpx"],
        xccs: 1,
        partitions: 8,
        ..MI300X
    },
    Model {
        xccs: 8,
        ..model(
            &["gfx950", "mi355x"],
            (90500, 0x75a3, 0x090500),
            &[&[0x1fe], &[0x0ff], &[0x1ef], &[0x1fb]],
            9,
            16,
            2_400_000,
        )
    },
];

/// The GPU's constant clock, for timestamps.
pub(crate) const TIMESTAMP_KHZ: u32 = 100_000;

impl Model {
    /// The model with this name.
    pub fn by_name(name: &str) -> Option<&'static Model> {
        MODELS.iter().find(|model| {
            model
                .names
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
        })
    }

    pub(crate) fn chip(&self) -> Option<&'static Chip> {
        Chip::by_target(self.target)
    }

    pub(crate) fn arch(&self) -> Arch {
        self.chip().map_or(Arch::Gfx120, |chip| chip.arch)
    }

    /// The clock that its counters run at.
    pub fn running_khz(&self) -> u64 {
        if self.clock_khz == 0 {
            1_600_000
        } else {
            self.clock_khz
        }
    }

    pub(crate) fn cycles(&self, ns: u64) -> u64 {
        (u128::from(ns) * u128::from(self.running_khz()) / 1_000_000) as u64
    }

    pub(crate) fn lds_kib(&self) -> u64 {
        if self.arch() == Arch::Gfx950 { 160 } else { 64 }
    }

    pub(crate) fn arrays_per_engine(&self) -> usize {
        self.cus.first().map_or(1, |arrays| arrays.len())
    }

    /// The CUs of one array. Each XCC has different ones fused off.
    pub(crate) fn mask(&self, xcc: u8, se: usize, sa: usize) -> u16 {
        self.cus[(se + usize::from(xcc)) % self.cus.len()][sa]
    }

    pub(crate) fn cus_per_xcc(&self) -> u32 {
        self.cus
            .iter()
            .flat_map(|arrays| arrays.iter())
            .map(|mask| mask.count_ones())
            .sum()
    }

    /// The answer to `AMDGPU_INFO_DEV_INFO`, which describes only the first XCC.
    pub fn device_info(&self) -> DeviceInfo {
        let mut cu_bitmap = [[0; 4]; 4];
        for (se, arrays) in self.cus.iter().enumerate() {
            for (sa, &mask) in arrays.iter().enumerate() {
                cu_bitmap[se % 4][sa + arrays.len() * (se / 4)] = mask.into();
            }
        }
        DeviceInfo {
            device_id: self.device_id,
            engines: self.cus.len() as u32,
            arrays_per_engine: self.arrays_per_engine() as u32,
            timestamp_khz: TIMESTAMP_KHZ,
            max_engine_khz: self.clock_khz,
            active_cus: self.cus_per_xcc() * u32::from(self.xccs * self.partitions),
            cu_bitmap,
            ids_flags: self.chip().is_some_and(|chip| chip.integrated).into(),
            first_address: 0x10000,
            last_address: 1 << 47,
            address_alignment: 4096,
            cus_per_array: self.positions.into(),
            channels: self.channels.into(),
            ..DeviceInfo::default()
        }
    }
}
