//! Where each field is, in the revisions of `gpu_metrics` that have a fixed layout.
//!
//! The offsets are those of `struct gpu_metrics_v*` in Linux's `kgd_pp_interface.h`.

use super::field::Field::{self, *};

/// Where a field is in a table. A field can have several such members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberLayout {
    /// The field that the member holds.
    pub field: Field,
    /// The offset of the first element, in bytes from the start of the table.
    pub offset: usize,
    /// The size of each element in bytes: 1, 2, 4 or 8.
    pub size: usize,
    /// The number of elements.
    pub count: usize,
}

/// Describes `count` consecutive integers of type `T`.
const fn array<T>(field: Field, offset: usize, count: usize) -> MemberLayout {
    MemberLayout {
        field,
        offset,
        size: size_of::<T>(),
        count,
    }
}

/// Describes one integer of type `T`.
const fn member<T>(field: Field, offset: usize) -> MemberLayout {
    array::<T>(field, offset, 1)
}

/// The tables of Instincts have room for this many XCCs.
const MAX_XCCS: usize = 8;

/// Describes what revisions 1.0 to 1.3 share. Only the block of temperatures and activities moves.
const fn discrete(temperatures: usize) -> [MemberLayout; 9] {
    [
        member::<u16>(Edge, temperatures),
        member::<u16>(Hotspot, temperatures + 2),
        member::<u16>(Memory, temperatures + 4),
        member::<u16>(GfxActivity, temperatures + 12),
        member::<u16>(UmcActivity, temperatures + 14),
        member::<u16>(Power, temperatures + 18),
        member::<u16>(GfxClock, 54),
        member::<u16>(MemoryClock, 58),
        member::<u16>(FanSpeed, 72),
    ]
}

const V1_0: &[MemberLayout] = &[
    member::<u32>(Energy, 36),
    member::<u8>(LinkWidth, 74),
    member::<u8>(LinkSpeed, 75),
];
const FROM_V1_1: &[MemberLayout] = &[
    member::<u64>(Energy, 24),
    member::<u16>(LinkWidth, 74),
    member::<u16>(LinkSpeed, 76),
];
const V1_3: &[MemberLayout] = &[member::<u16>(Voltage, 106), member::<u64>(Throttle, 112)];

/// The offsets of the blocks that move between the revisions for MI300 and later.
struct InstinctOffsets {
    energy: usize,
    link: usize,
    bandwidth: usize,
    clocks: usize,
}

const fn instinct(offsets: InstinctOffsets) -> [MemberLayout; 12] {
    [
        member::<u16>(Hotspot, 4),
        member::<u16>(Memory, 6),
        member::<u16>(Power, 10),
        member::<u16>(GfxActivity, 12),
        member::<u16>(UmcActivity, 14),
        member::<u16>(LinkWidth, offsets.link),
        member::<u16>(LinkSpeed, offsets.link + 2),
        member::<u64>(PcieBandwidth, offsets.bandwidth),
        member::<u64>(PcieReplays, offsets.bandwidth + 16),
        member::<u64>(Energy, offsets.energy),
        array::<u16>(GfxClock, offsets.clocks, MAX_XCCS),
        member::<u16>(MemoryClock, offsets.clocks + 40),
    ]
}

const V1_4: &[MemberLayout] = &instinct(InstinctOffsets {
    energy: 24,
    link: 48,
    bandwidth: 72,
    clocks: 240,
});
const V1_5: &[MemberLayout] = &instinct(InstinctOffsets {
    energy: 88,
    link: 112,
    bandwidth: 136,
    clocks: 312,
});
const V1_6: &[MemberLayout] = &instinct(InstinctOffsets {
    energy: 16,
    link: 60,
    bandwidth: 88,
    clocks: 264,
});
const V1_6_STATISTICS: &[MemberLayout] = &[
    member::<u32>(ThermalResidency, 36),
    member::<u32>(PowerResidency, 40),
    array::<u32>(ThermalResidency, 44, 3),
    array::<u32>(XccBusy, 312, MAX_XCCS),
];
const FROM_V1_7: &[MemberLayout] = &instinct(InstinctOffsets {
    energy: 24,
    link: 68,
    bandwidth: 96,
    clocks: 296,
});
const FROM_V1_7_STATISTICS: &[MemberLayout] = &[
    member::<u32>(ThermalResidency, 44),
    member::<u32>(PowerResidency, 48),
    array::<u32>(ThermalResidency, 52, 3),
    array::<u32>(XccBusy, 344, MAX_XCCS),
];

// Format 2 also has the activity of the graphics core. It is left out, because it is in percent on
// some APUs and in hundredths of a percent on others.
const V2_0: &[MemberLayout] = &[
    member::<u16>(Edge, 16),
    member::<u16>(Power, 44),
    member::<u16>(GfxClock, 80),
    member::<u16>(MemoryClock, 84),
];
const FROM_V2_1: &[MemberLayout] = &[
    member::<u16>(Edge, 4),
    member::<u16>(Power, 40),
    member::<u16>(GfxClock, 76),
    member::<u16>(MemoryClock, 80),
];
const FROM_V2_2: &[MemberLayout] = &[member::<u64>(Throttle, 120)];
const V2_4: &[MemberLayout] = &[member::<u16>(Voltage, 156)];

const V3_0: &[MemberLayout] = &[
    member::<u16>(Edge, 4),
    member::<u16>(GfxActivity, 42),
    member::<u32>(Power, 112),
    member::<u16>(GfxClock, 174),
    member::<u16>(MemoryClock, 186),
    member::<u32>(ThermalResidency, 228),
    array::<u32>(PowerResidency, 232, 3),
    array::<u32>(ThermalResidency, 244, 3),
];

/// Returns the members of a format and content revision, if it is known and has a fixed layout.
pub fn fixed_layout(revision: (u8, u8)) -> Option<Vec<MemberLayout>> {
    let parts: &[&[MemberLayout]] = match revision {
        (1, 0) => &[&discrete(16), V1_0],
        (1, 1 | 2) => &[&discrete(4), FROM_V1_1],
        (1, 3) => &[&discrete(4), FROM_V1_1, V1_3],
        (1, 4) => &[V1_4],
        (1, 5) => &[V1_5],
        (1, 6) => &[V1_6, V1_6_STATISTICS],
        (1, 7 | 8) => &[FROM_V1_7, FROM_V1_7_STATISTICS],
        (2, 0) => &[V2_0],
        (2, 1) => &[FROM_V2_1],
        (2, 2 | 3) => &[FROM_V2_1, FROM_V2_2],
        (2, 4) => &[FROM_V2_1, FROM_V2_2, V2_4],
        (3, 0) => &[V3_0],
        _ => return None,
    };
    Some(parts.concat())
}

/// Returns the size of one partition's statistics, in the revisions that have an array of those.
pub fn partition_stride(revision: (u8, u8)) -> Option<usize> {
    match revision {
        (1, 6) => Some(168),
        (1, 7) => Some(232),
        (1, 8) => Some(440),
        _ => None,
    }
}
