//! amdgpu's `gpu_metrics` file, in every revision.
//!
//! The offsets are those of `struct gpu_metrics_v*` in Linux's `kgd_pp_interface.h`.

/// A member of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(
    missing_docs,
    reason = "`Field::names` gives the kernel's name of each"
)]
pub enum Field {
    Edge,
    Hotspot,
    Memory,
    GfxActivity,
    UmcActivity,
    Power,
    Energy,
    GfxClock,
    MemoryClock,
    FanSpeed,
    Voltage,
    Throttle,
    LinkWidth,
    LinkSpeed,
    PcieBandwidth,
    PcieReplays,
    /// The time spent at each limit so far.
    PowerResidency,
    ThermalResidency,
    /// The busy share of each XCC of the first partition. The next partition's follow after a stride.
    XccBusy,
}

use Field::*;

/// A member's offset, and the size and number of its elements.
pub type Member = (Field, usize, usize, usize);

impl Field {
    /// What the kernel calls it, or how the names of its elements start or end.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Edge => &["temperature_edge", "temperature_gfx"],
            Hotspot => &["temperature_hotspot"],
            Memory => &["temperature_mem"],
            GfxActivity => &["average_gfx_activity"],
            UmcActivity => &["average_umc_activity"],
            Power => &[
                "average_socket_power",
                "curr_socket_power",
                "current_socket_power",
            ],
            Energy => &["energy_accumulator"],
            GfxClock => &["current_gfxclk", "average_gfxclk_frequency"],
            MemoryClock => &["current_uclk", "average_uclk_frequency"],
            FanSpeed => &["current_fan_speed"],
            Voltage => &["voltage_gfx", "average_gfx_voltage"],
            Throttle => &["indep_throttle_status"],
            LinkWidth => &["pcie_link_width"],
            LinkSpeed => &["pcie_link_speed"],
            PcieBandwidth => &["pcie_bandwidth_inst"],
            PcieReplays => &["pcie_replay_count_acc"],
            PowerResidency => &["ppt_residency_acc", "throttle_residency_spl"],
            ThermalResidency => &[
                "prochot_residency_acc",
                "socket_thm_residency_acc",
                "throttle_residency_prochot",
                "throttle_residency_thm_core",
            ],
            XccBusy => &["xcp_stats"],
        }
    }
}

const fn short(field: Field, offset: usize) -> Member {
    (field, offset, 2, 1)
}

const fn long(field: Field, offset: usize) -> Member {
    (field, offset, 8, 1)
}

/// What all tables of MI300 and later start with.
const INSTINCT: [Member; 5] = [
    short(Hotspot, 4),
    short(Memory, 6),
    short(Power, 10),
    short(GfxActivity, 12),
    short(UmcActivity, 14),
];

fn instinct(energy: usize, link: usize, bandwidth: usize, clocks: usize) -> Vec<Member> {
    let link = [
        short(LinkWidth, link),
        short(LinkSpeed, link + 2),
        long(PcieBandwidth, bandwidth),
        long(PcieReplays, bandwidth + 16),
    ];
    [
        &INSTINCT[..],
        &link,
        &[
            long(Energy, energy),
            (GfxClock, clocks, 2, 8),
            short(MemoryClock, clocks + 40),
        ],
    ]
    .concat()
}

fn residencies(at: usize, partitions: usize) -> Vec<Member> {
    vec![
        (ThermalResidency, at, 4, 1),
        (PowerResidency, at + 4, 4, 1),
        (ThermalResidency, at + 8, 4, 3),
        (XccBusy, partitions, 4, 8),
    ]
}

/// The members of a revision with a fixed layout.
///
/// Format 2's activity is left out: it is in percent on some APUs, and in hundredths on others.
#[rustfmt::skip]
pub fn layout(revision: (u8, u8)) -> Option<Vec<Member>> {
    let radeon = |at: usize| vec![
        short(Edge, at), short(Hotspot, at + 2), short(Memory, at + 4), short(GfxActivity, at + 12),
        short(UmcActivity, at + 14), short(Power, at + 18), short(GfxClock, 54), short(MemoryClock, 58), short(FanSpeed, 72),
    ];
    let v1_1 = || [radeon(4), vec![long(Energy, 24), short(LinkWidth, 74), short(LinkSpeed, 76)]].concat();
    let v2_1 = || vec![short(Edge, 4), short(Power, 40), short(GfxClock, 76), short(MemoryClock, 80)];
    let parts = match revision {
        (1, 0) => [radeon(16), vec![(Energy, 36, 4, 1), (LinkWidth, 74, 1, 1), (LinkSpeed, 75, 1, 1)]],
        (1, 1 | 2) => [v1_1(), vec![]],
        (1, 3) => [v1_1(), vec![short(Voltage, 106), long(Throttle, 112)]],
        (1, 4) => [instinct(24, 48, 72, 240), vec![]],
        (1, 5) => [instinct(88, 112, 136, 312), vec![]],
        (1, 6) => [instinct(16, 60, 88, 264), residencies(36, 312)],
        (1, 7 | 8) => [instinct(24, 68, 96, 296), residencies(44, 344)],
        (2, 0) => [vec![short(Edge, 16), short(Power, 44)], vec![short(GfxClock, 80), short(MemoryClock, 84)]],
        (2, 1) => [v2_1(), vec![]],
        (2, 2 | 3) => [v2_1(), vec![long(Throttle, 120)]],
        (2, 4) => [v2_1(), vec![long(Throttle, 120), short(Voltage, 156)]],
        (3, 0) => [
            vec![short(Edge, 4), short(GfxActivity, 42), (Power, 112, 4, 1), short(GfxClock, 174), short(MemoryClock, 186)],
            vec![(ThermalResidency, 228, 4, 1), (PowerResidency, 232, 4, 3), (ThermalResidency, 244, 4, 3)],
        ],
        _ => return None,
    };
    Some(parts.concat())
}

/// The size of one partition's statistics.
pub fn partition_stride(revision: (u8, u8)) -> Option<usize> {
    [((1, 6), 168), ((1, 7), 232), ((1, 8), 440)]
        .into_iter()
        .find(|(known, _)| *known == revision)
        .map(|(_, size)| size)
}

/// Revision 1.9's numbers for its attributes (`enum amdgpu_metrics_attr_id`).
#[rustfmt::skip]
const ATTRIBUTES: [(u64, Field); 18] = [
    (0, Hotspot), (1, Memory), (3, Power), (4, GfxActivity), (5, UmcActivity), (7, Energy), (10, ThermalResidency),
    (11, PowerResidency), (12, ThermalResidency), (13, ThermalResidency), (14, ThermalResidency), (16, LinkWidth),
    (17, LinkSpeed), (23, PcieBandwidth), (25, PcieReplays), (33, GfxClock), (37, MemoryClock), (40, XccBusy),
];

fn integer(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let bytes = bytes.get(offset..offset.checked_add(size)?)?;
    Some(
        bytes
            .iter()
            .rev()
            .fold(0, |value, &byte| (value << 8) | u64::from(byte)),
    )
}

/// Revision 1.9 is a count, and then packed attributes: a tag, and the values that it describes.
fn attributes(bytes: &[u8]) -> Vec<Member> {
    let (mut members, mut offset) = (Vec::new(), 8);
    for _ in 0..integer(bytes, 4, 4).unwrap_or(0) {
        let Some(tag) = integer(bytes, offset, 8) else {
            break;
        };
        // The types are u8, s8, u16, s16 and so on. After an unknown one, nothing can be found.
        let Some(&size) = [1, 2, 4, 8].get((tag >> 21) as usize & 7) else {
            break;
        };
        let (id, count) = ((tag >> 10) & 0x3ff, tag as usize & 0x3ff);
        members.extend(
            ATTRIBUTES
                .iter()
                .filter(|(known, _)| *known == id)
                .map(|&(_, field)| (field, offset + 8, size, count)),
        );
        offset += 8 + size * count;
    }
    members
}

/// A table.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    /// Its format and content revision.
    pub revision: (u8, u8),
    bytes: &'a [u8],
    members: Vec<Member>,
}

impl<'a> Table<'a> {
    /// Reads the header. A table that is cut short has the members that are left.
    pub fn new(bytes: &'a [u8]) -> Result<Self, String> {
        let &[low, high, format, content, ..] = bytes else {
            return Err("it is too short".into());
        };
        let (revision, size) = (
            (format, content),
            usize::from(u16::from_le_bytes([low, high])),
        );
        let bytes = bytes.get(..size).unwrap_or(bytes);
        let members = if revision == (1, 9) {
            Some(attributes(bytes))
        } else {
            layout(revision)
        };
        let members = members.ok_or_else(|| {
            format!("revision {format}.{content} is unknown; a newer gpmu may read it")
        })?;
        Ok(Self {
            revision,
            bytes,
            members,
        })
    }

    /// Whether it is an APU's, which has temperatures in hundredths and power in milliwatts.
    pub fn is_apu(&self) -> bool {
        self.revision.0 > 1
    }

    fn elements(&self, field: Field, shift: usize) -> impl Iterator<Item = u64> + '_ {
        self.members
            .iter()
            .filter(move |member| member.0 == field)
            .flat_map(move |&(_, offset, size, count)| {
                let absent = u64::MAX >> (64 - 8 * size);
                (0..count).filter_map(move |index| {
                    integer(self.bytes, offset + shift + index * size, size)
                        .filter(|&value| value != absent)
                })
            })
    }

    /// The elements of a member that are available.
    pub fn all(&self, field: Field) -> impl Iterator<Item = u64> + '_ {
        self.elements(field, 0)
    }

    /// A member's value; for one that each XCC has, their mean.
    pub fn get(&self, field: Field) -> Option<f64> {
        mean(self.all(field))
    }

    /// How busy one of so many partitions is, in percent.
    pub fn partition_busy(&self, partition: usize, partitions: usize) -> Option<f64> {
        if let Some(stride) = partition_stride(self.revision) {
            return mean(self.elements(XccBusy, partition * stride));
        }
        let xccs: Vec<u64> = self.all(XccBusy).collect();
        let each = xccs
            .len()
            .checked_div(partitions)
            .filter(|&each| each > 0 && each * partitions == xccs.len())?;
        mean(xccs.chunks(each).nth(partition)?.iter().copied())
    }
}

fn mean(values: impl Iterator<Item = u64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| {
        (sum + value as f64, count + 1.0)
    });
    (count > 0.0).then(|| sum / count)
}
