//! Generic targets: code that is compiled once for a family of chips.

struct Family {
    /// The low byte of `e_flags`.
    machine: u8,
    name: &'static str,
    /// The chips that run it, from LLVM's AMDGPU guide. The first has the limits that LLVM assumes.
    chips: &'static [&'static str],
}

const FAMILIES: [Family; 6] = [
    Family {
        machine: 0x51,
        name: "gfx9-generic",
        chips: &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    },
    Family {
        machine: 0x5f,
        name: "gfx9-4-generic",
        chips: &["gfx942", "gfx950"],
    },
    Family {
        machine: 0x52,
        name: "gfx10-1-generic",
        chips: &["gfx1010", "gfx1011", "gfx1012", "gfx1013"],
    },
    Family {
        machine: 0x53,
        name: "gfx10-3-generic",
        chips: &[
            "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
        ],
    },
    Family {
        machine: 0x54,
        name: "gfx11-generic",
        chips: &[
            "gfx1102", "gfx1100", "gfx1101", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
        ],
    },
    Family {
        machine: 0x59,
        name: "gfx12-generic",
        chips: &["gfx1200", "gfx1201"],
    },
];

fn family(target: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.name == target)
}

pub(crate) fn generic_name(machine: u8) -> Option<&'static str> {
    FAMILIES
        .iter()
        .find(|family| family.machine == machine)
        .map(|family| family.name)
}

/// Whether a target stands for a family of chips.
pub fn is_generic(target: &str) -> bool {
    family(target).is_some()
}

/// Whether code that was compiled for a target runs on a chip.
pub fn runs_on(target: &str, chip: &str) -> bool {
    target == chip || family(target).is_some_and(|family| family.chips.contains(&chip))
}

/// The chip whose limits hold for a target: for a generic one, the least capable of its family.
pub(crate) fn least_chip(target: &str) -> &str {
    family(target).map_or(target, |family| family.chips[0])
}
