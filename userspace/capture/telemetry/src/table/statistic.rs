//! The members of `gpu_metrics` that are read element by element, beside the
//! [fields](super::Field).
//!
//! The offsets are those of `struct gpu_metrics_v*` in Linux's `kgd_pp_interface.h`.

use super::Place;

/// A member of the table that gives no [`Quantity`](crate::Quantity).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    /// The temperature of each HBM stack, in degrees Celsius.
    HbmTemperature,
    /// How often the firmware has looked at its limits, to add to the residency counters.
    Ticks,
    PcieRecoveries,
    PcieReplayRollovers,
    PcieNaksSent,
    PcieNaksReceived,
    /// The running total of KiB read over each XGMI link.
    XgmiRead,
    /// The running total of KiB written over each XGMI link.
    XgmiWritten,
    /// 1 for each XGMI link that is up, and 0 for each that is down.
    XgmiStatus,
}

/// A statistic as the kernel declares it.
struct Declaration {
    statistic: Statistic,
    /// The value of `enum amdgpu_metrics_attr_id`, by which revision 1.9 tags it.
    attribute_id: u64,
    /// The size of each element in bytes.
    size: usize,
    count: usize,
    /// The offset in each of the revisions 1.1 to 1.8, or [`NONE`].
    offsets: [usize; 8],
}

/// The header is at offset 0, so that can stand for a member that a revision lacks.
const NONE: usize = 0;

const fn declare<T>(
    statistic: Statistic,
    attribute_id: u64,
    count: usize,
    offsets: [usize; 8],
) -> Declaration {
    Declaration {
        statistic,
        attribute_id,
        size: size_of::<T>(),
        count,
        offsets,
    }
}

#[rustfmt::skip]
const DECLARATIONS: [Declaration; 9] = {
    use Statistic::*;
    [
        //                                   id count  1.1   1.2   1.3   1.4   1.5   1.6   1.7   1.8
        declare::<u16>(HbmTemperature,      48, 4, [  88,   88,   88, NONE, NONE, NONE, NONE, NONE]),
        declare::<u32>(Ticks,                9, 1, [NONE, NONE, NONE, NONE, NONE,   32,   40,   40]),
        declare::<u64>(PcieRecoveries,      24, 1, [NONE, NONE, NONE,   80,  144,   96,  104,  104]),
        declare::<u64>(PcieReplayRollovers, 26, 1, [NONE, NONE, NONE,   96,  160,  112,  120,  120]),
        declare::<u32>(PcieNaksSent,        27, 1, [NONE, NONE, NONE, NONE,  168,  120,  128,  128]),
        declare::<u32>(PcieNaksReceived,    28, 1, [NONE, NONE, NONE, NONE,  172,  124,  132,  132]),
        declare::<u64>(XgmiRead,            29, 8, [NONE, NONE, NONE,  104,  176,  128,  136,  136]),
        declare::<u64>(XgmiWritten,         30, 8, [NONE, NONE, NONE,  168,  240,  192,  200,  200]),
        declare::<u16>(XgmiStatus,          31, 8, [NONE, NONE, NONE, NONE, NONE, NONE,  264,  264]),
    ]
};

impl Statistic {
    fn declaration(self) -> Option<&'static Declaration> {
        DECLARATIONS.iter().find(|row| row.statistic == self)
    }

    /// Returns the id by which revision 1.9 tags the statistic.
    pub(super) fn attribute_id(self) -> Option<u64> {
        Some(self.declaration()?.attribute_id)
    }

    /// Returns where the statistic is in a revision with a fixed layout, if that has it.
    pub(super) fn fixed_place(self, revision: (u8, u8)) -> Option<Place> {
        let (1, content) = revision else {
            return None;
        };
        let declaration = self.declaration()?;
        let column = usize::from(content).checked_sub(1)?;
        let offset = *declaration.offsets.get(column)?;
        (offset != NONE).then_some(Place {
            offset,
            size: declaration.size,
            count: declaration.count,
        })
    }
}

#[cfg(test)]
mod tests {
    use gpmu_corpus::Corpus;

    use super::*;

    const KERNEL_NAMES: [(Statistic, &str); DECLARATIONS.len()] = [
        (Statistic::HbmTemperature, "temperature_hbm"),
        (Statistic::Ticks, "accumulation_counter"),
        (Statistic::PcieRecoveries, "pcie_l0_to_recov_count_acc"),
        (
            Statistic::PcieReplayRollovers,
            "pcie_replay_rover_count_acc",
        ),
        (Statistic::PcieNaksSent, "pcie_nak_sent_count_acc"),
        (Statistic::PcieNaksReceived, "pcie_nak_rcvd_count_acc"),
        (Statistic::XgmiRead, "xgmi_read_data_acc"),
        (Statistic::XgmiWritten, "xgmi_write_data_acc"),
        (Statistic::XgmiStatus, "xgmi_link_status"),
    ];

    #[test]
    #[ignore = "needs the corpus"]
    fn every_statistic_is_where_the_compiler_puts_it() {
        let rows = Corpus::open().csv("counters/sysfs/gpu_metrics/layouts.csv");
        let mut found = 0;
        for content in 0..=8 {
            let revision = format!("1.{content}");
            for (statistic, name) in KERNEL_NAMES {
                let row = rows
                    .iter()
                    .find(|row| row["revision"] == revision && row["field"] == name);
                let expected = row.map(|row| Place {
                    offset: row["offset"].parse().unwrap(),
                    size: row["element_size"].parse().unwrap(),
                    count: row["count"].parse().unwrap(),
                });
                let place = statistic.fixed_place((1, content));
                assert_eq!(place, expected, "{name} in {revision}");
                found += usize::from(place.is_some());
            }
        }
        assert_eq!(found, 36);
    }
}
