//! Names the targets that code is compiled for.
//!
//! A target is a chip, such as `gfx942`, or a generic target, such as `gfx11-generic`, whose code
//! runs on a whole family of chips. An ELF header gives the target as a machine number in the low
//! byte of `e_flags`. The numbers are LLVM's `EF_AMDGPU_MACH_AMDGCN_*`.

/// The machine number and the name of each chip.
const MACHINES: [(u8, &str); 34] = [
    (0x2c, "gfx900"),
    (0x2d, "gfx902"),
    (0x2e, "gfx904"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x31, "gfx909"),
    (0x32, "gfx90c"),
    (0x33, "gfx1010"),
    (0x34, "gfx1011"),
    (0x35, "gfx1012"),
    (0x36, "gfx1030"),
    (0x37, "gfx1031"),
    (0x38, "gfx1032"),
    (0x39, "gfx1033"),
    (0x3d, "gfx1035"),
    (0x3e, "gfx1034"),
    (0x3f, "gfx90a"),
    (0x40, "gfx940"),
    (0x41, "gfx1100"),
    (0x43, "gfx1150"),
    (0x44, "gfx1103"),
    (0x45, "gfx1036"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x48, "gfx1200"),
    (0x49, "gfx1250"),
    (0x4a, "gfx1151"),
    (0x4b, "gfx941"),
    (0x4c, "gfx942"),
    (0x4e, "gfx1201"),
    (0x4f, "gfx950"),
    (0x55, "gfx1152"),
    (0x57, "gfx1154"),
    (0x58, "gfx1153"),
];

struct GenericTarget {
    machine: u8,
    name: &'static str,
    /// The chips that run the target's code, from LLVM's AMDGPU guide. The first has the limits
    /// that LLVM assumes for the target.
    chips: &'static [&'static str],
}

const GENERIC_TARGETS: [GenericTarget; 6] = [
    GenericTarget {
        machine: 0x51,
        name: "gfx9-generic",
        chips: &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    },
    GenericTarget {
        machine: 0x5f,
        name: "gfx9-4-generic",
        chips: &["gfx942", "gfx950"],
    },
    GenericTarget {
        machine: 0x52,
        name: "gfx10-1-generic",
        chips: &["gfx1010", "gfx1011", "gfx1012", "gfx1013"],
    },
    GenericTarget {
        machine: 0x53,
        name: "gfx10-3-generic",
        chips: &[
            "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
        ],
    },
    GenericTarget {
        machine: 0x54,
        name: "gfx11-generic",
        chips: &[
            "gfx1102", "gfx1100", "gfx1101", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
            "gfx1154",
        ],
    },
    GenericTarget {
        machine: 0x59,
        name: "gfx12-generic",
        chips: &["gfx1200", "gfx1201"],
    },
];

/// Mesa's names for the families, and their chips. A later family is named after its chip, as
/// `GFX1201` is.
const MESA_FAMILIES: [(&str, &str); 26] = [
    ("VEGA10", "gfx900"),
    ("RAVEN", "gfx902"),
    ("VEGA12", "gfx904"),
    ("VEGA20", "gfx906"),
    ("RAVEN2", "gfx909"),
    ("RENOIR", "gfx90c"),
    ("NAVI10", "gfx1010"),
    ("NAVI12", "gfx1011"),
    ("NAVI14", "gfx1012"),
    ("NAVI21", "gfx1030"),
    ("NAVI22", "gfx1031"),
    ("NAVI23", "gfx1032"),
    ("VANGOGH", "gfx1033"),
    ("NAVI24", "gfx1034"),
    ("REMBRANDT", "gfx1035"),
    ("RAPHAEL_MENDOCINO", "gfx1036"),
    ("NAVI31", "gfx1100"),
    ("NAVI32", "gfx1101"),
    ("NAVI33", "gfx1102"),
    ("PHOENIX", "gfx1103"),
    ("PHOENIX2", "gfx1103"),
    ("GFX1103_R1", "gfx1103"),
    ("GFX1103_R2", "gfx1103"),
    ("STRIX1", "gfx1150"),
    ("STRIX_HALO", "gfx1151"),
    ("KRACKAN1", "gfx1152"),
];

fn find_generic(name: &str) -> Option<&'static GenericTarget> {
    GENERIC_TARGETS.iter().find(|target| target.name == name)
}

/// Returns the name of the chip or generic target with this machine number.
pub(crate) fn name_of_machine(machine: u8) -> Option<&'static str> {
    if let Some((_, chip)) = MACHINES.iter().find(|(number, _)| *number == machine) {
        return Some(chip);
    }
    GENERIC_TARGETS
        .iter()
        .find(|target| target.machine == machine)
        .map(|target| target.name)
}

/// Returns the machine number of a chip.
pub(crate) fn machine_of_chip(chip: &str) -> Option<u8> {
    let &(machine, _) = MACHINES.iter().find(|(_, name)| *name == chip)?;
    Some(machine)
}

/// Returns the chip of a family that Mesa names, such as `NAVI31`.
pub fn chip_of_mesa_family(family: &str) -> Option<String> {
    if let Some(&(_, chip)) = MESA_FAMILIES.iter().find(|(name, _)| *name == family) {
        return Some(chip.into());
    }
    let number = family.strip_prefix("GFX")?;
    let is_chip = number.len() == 4 && number.bytes().all(|digit| digit.is_ascii_digit());
    is_chip.then(|| format!("gfx{number}"))
}

/// Returns whether a target stands for a family of chips.
pub fn is_generic(target: &str) -> bool {
    find_generic(target).is_some()
}

/// Returns whether code that was compiled for `target` runs on `chip`.
pub fn runs_on(target: &str, chip: &str) -> bool {
    target == chip || find_generic(target).is_some_and(|generic| generic.chips.contains(&chip))
}

/// Returns the chip whose limits hold for a target. For a generic target, that is the least capable
/// chip of its family.
pub(crate) fn least_capable_chip(target: &str) -> &str {
    find_generic(target).map_or(target, |generic| generic.chips[0])
}
