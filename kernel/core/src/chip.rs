//! The chips whose counters are known, and the architectures that they belong to.

use core::fmt;

/// A family of chips that share counter registers and event numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arch {
    /// CDNA 2: MI200.
    Gfx90a,
    /// CDNA 3: MI300.
    Gfx942,
    /// CDNA 4: MI350.
    Gfx950,
    /// RDNA 2.
    Gfx103,
    /// RDNA 3.
    Gfx110,
    /// RDNA 3.5.
    Gfx115,
    /// RDNA 4.
    Gfx120,
}

impl Arch {
    /// Every architecture, in the order of the catalogue's columns.
    pub const ALL: [Arch; 7] = [
        Arch::Gfx90a,
        Arch::Gfx942,
        Arch::Gfx950,
        Arch::Gfx103,
        Arch::Gfx110,
        Arch::Gfx115,
        Arch::Gfx120,
    ];

    /// The architecture's name in the documentation.
    pub const fn name(self) -> &'static str {
        match self {
            Arch::Gfx90a => "gfx90a",
            Arch::Gfx942 => "gfx942",
            Arch::Gfx950 => "gfx950",
            Arch::Gfx103 => "gfx10.3",
            Arch::Gfx110 => "gfx11.0",
            Arch::Gfx115 => "gfx11.5",
            Arch::Gfx120 => "gfx12.0",
        }
    }

    /// Whether engines hold CUs directly, with no arrays or WGPs between.
    pub const fn is_cdna(self) -> bool {
        matches!(self, Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950)
    }

    /// Whether a GPU is built from several XCCs, which only a KFD queue can address.
    pub const fn has_xccs(self) -> bool {
        matches!(self, Arch::Gfx942 | Arch::Gfx950)
    }

    /// Whether counting on this architecture rests on something that has no precedent in AMD's own
    /// tools: parts of the register sequence on gfx10.3, and `FORCE_EN` on CDNA.
    pub const fn is_experimental(self) -> bool {
        matches!(self, Arch::Gfx103) || self.is_cdna()
    }
}

/// A chip, or several chips that share one compiler target.
#[derive(Debug, PartialEq, Eq)]
pub struct Chip {
    /// KFD's `gfx_target_version`.
    pub target: u32,
    /// The architecture, which decides the counter registers and event numbers.
    pub arch: Arch,
    /// Whether the GPU is integrated into a CPU.
    pub integrated: bool,
    /// The versions of the graphics core that use this target, as `0xMMmmrr` for the major version,
    /// the minor version and the revision.
    pub cores: &'static [u32],
}

const fn discrete(target: u32, arch: Arch, cores: &'static [u32]) -> Chip {
    Chip {
        target,
        arch,
        integrated: false,
        cores,
    }
}

const fn integrated(target: u32, arch: Arch, cores: &'static [u32]) -> Chip {
    Chip {
        target,
        arch,
        integrated: true,
        cores,
    }
}

/// The supported chips. The pairs of target and core are those of Linux's `kfd_device.c`.
pub static CHIPS: &[Chip] = &[
    discrete(90010, Arch::Gfx90a, &[0x090402]),
    discrete(90402, Arch::Gfx942, &[0x090403, 0x090404]),
    discrete(90500, Arch::Gfx950, &[0x090500]),
    discrete(100300, Arch::Gfx103, &[0x0a0300]),
    discrete(100301, Arch::Gfx103, &[0x0a0302]),
    discrete(100302, Arch::Gfx103, &[0x0a0304]),
    integrated(100303, Arch::Gfx103, &[0x0a0301]),
    discrete(100304, Arch::Gfx103, &[0x0a0305]),
    integrated(100305, Arch::Gfx103, &[0x0a0303]),
    integrated(100306, Arch::Gfx103, &[0x0a0306, 0x0a0307]),
    discrete(110000, Arch::Gfx110, &[0x0b0000]),
    discrete(110001, Arch::Gfx110, &[0x0b0003]),
    discrete(110002, Arch::Gfx110, &[0x0b0002]),
    integrated(110003, Arch::Gfx110, &[0x0b0001, 0x0b0004]),
    integrated(110500, Arch::Gfx115, &[0x0b0500]),
    integrated(110501, Arch::Gfx115, &[0x0b0501]),
    integrated(110502, Arch::Gfx115, &[0x0b0502]),
    integrated(110503, Arch::Gfx115, &[0x0b0503]),
    integrated(110504, Arch::Gfx115, &[0x0b0504, 0x0b0506]),
    discrete(120000, Arch::Gfx120, &[0x0c0000]),
    discrete(120001, Arch::Gfx120, &[0x0c0001]),
];

impl Chip {
    /// The chip with this `gfx_target_version`.
    pub fn by_target(target: u32) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.target == target)
    }

    /// The chip with this graphics core version.
    pub fn by_core(core: u32) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.cores.contains(&core))
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Target(self.target).fmt(f)
    }
}

/// A `gfx_target_version`, supported or not, which prints as the compiler names it: `gfx90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(pub u32);

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The minor version and the stepping each take two decimal digits, so 90010 is 9, 0 and 10.
        let major = self.0 / 10000;
        let minor = self.0 / 100 % 100;
        let stepping = self.0 % 100;
        write!(f, "gfx{major}{minor:x}{stepping:x}")
    }
}
