//! Declares the series of the sensors that have no column, such as one for each XGMI link.

use gpmu_telemetry::{Sensors, XgmiLink};

use crate::exposition::{Family, FamilyType};
use crate::families::{Naming, amd_family, rescale};

/// One value of a detail.
pub(crate) struct Element {
    /// The position of the link, the stack or the XCC. A detail without a label has only one value.
    pub(crate) index: usize,
    pub(crate) value: f64,
}

/// How a detail is exported under one of the namings.
struct Export {
    name: &'static str,
    /// The label that holds the index of each element.
    label: Option<&'static str>,
    /// The factor from the sensor's unit to the family's.
    scale: f64,
}

const fn single(name: &'static str, scale: f64) -> Export {
    Export {
        name,
        label: None,
        scale,
    }
}

const fn indexed(name: &'static str, label: &'static str, scale: f64) -> Export {
    Export {
        name,
        label: Some(label),
        scale,
    }
}

struct Detail {
    help: &'static str,
    family_type: FamilyType,
    gpmu: Export,
    amd: Option<Export>,
    read: fn(&Sensors) -> Vec<Element>,
}

const KIB_PER_BYTE: f64 = 1.0 / 1024.0;

const XCC_BUSY: Detail = Detail {
    help: "Time in which an XCC had work",
    family_type: FamilyType::Gauge,
    gpmu: indexed("gpmu_xcc_busy_ratio", "xcc", 0.01),
    amd: Some(indexed("gpu_gfx_busy_instantaneous", "xcc_index", 1.0)),
    read: |sensors| by_position(sensors.xcc_busy.iter().copied().map(Some)),
};

const OF_DEVICE: [Detail; 9] = [
    Detail {
        help: "Bytes read over an XGMI link",
        family_type: FamilyType::Counter,
        gpmu: indexed("gpmu_xgmi_read_bytes_total", "link", 1.0),
        amd: Some(indexed("gpu_xgmi_link_rx", "link_index", KIB_PER_BYTE)),
        read: |sensors| by_link(sensors, |link| link.read_bytes),
    },
    Detail {
        help: "Bytes written over an XGMI link",
        family_type: FamilyType::Counter,
        gpmu: indexed("gpmu_xgmi_written_bytes_total", "link", 1.0),
        amd: Some(indexed("gpu_xgmi_link_tx", "link_index", KIB_PER_BYTE)),
        read: |sensors| by_link(sensors, |link| link.written_bytes),
    },
    Detail {
        help: "Whether an XGMI link is up",
        family_type: FamilyType::Gauge,
        gpmu: indexed("gpmu_xgmi_link_up", "link", 1.0),
        amd: None,
        read: |sensors| by_link(sensors, |link| link.is_up.map(u64::from)),
    },
    Detail {
        help: "Temperature of an HBM stack",
        family_type: FamilyType::Gauge,
        gpmu: indexed("gpmu_temperature_hbm_celsius", "stack", 1.0),
        amd: Some(indexed("gpu_hbm_temperature", "hbm_index", 1.0)),
        read: |sensors| by_position(sensors.hbm_temperatures.iter().copied()),
    },
    Detail {
        help: "The highest rate of one PCIe lane",
        family_type: FamilyType::Gauge,
        gpmu: single("gpmu_pcie_lane_max_transfers_per_second", 1e9),
        amd: Some(single("pcie_max_speed", 1.0)),
        read: |sensors| by_position([sensors.pcie_max_speed]),
    },
    Detail {
        help: "Times that the PCIe link had to recover",
        family_type: FamilyType::Counter,
        gpmu: single("gpmu_pcie_recoveries_total", 1.0),
        amd: Some(single("pcie_recovery_count", 1.0)),
        read: |sensors| count(sensors.pcie_errors.recoveries),
    },
    Detail {
        help: "Times that a PCIe packet was sent again so often that the link was trained anew",
        family_type: FamilyType::Counter,
        gpmu: single("gpmu_pcie_replay_rollovers_total", 1.0),
        amd: Some(single("pcie_replay_rollover_count", 1.0)),
        read: |sensors| count(sensors.pcie_errors.replay_rollovers),
    },
    Detail {
        help: "PCIe packets that the GPU refused as damaged",
        family_type: FamilyType::Counter,
        gpmu: single("gpmu_pcie_naks_sent_total", 1.0),
        amd: Some(single("pcie_nack_sent_count", 1.0)),
        read: |sensors| count(sensors.pcie_errors.naks_sent),
    },
    Detail {
        help: "PCIe packets of the GPU that were refused as damaged",
        family_type: FamilyType::Counter,
        gpmu: single("gpmu_pcie_naks_received_total", 1.0),
        amd: Some(single("pcie_nack_received_count", 1.0)),
        read: |sensors| count(sensors.pcie_errors.naks_received),
    },
];

fn by_position(values: impl IntoIterator<Item = Option<f64>>) -> Vec<Element> {
    let mut elements = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        if let Some(value) = value {
            elements.push(Element { index, value });
        }
    }
    elements
}

fn count(count: Option<u64>) -> Vec<Element> {
    by_position([count.map(|count| count as f64)])
}

fn by_link(sensors: &Sensors, read: fn(&XgmiLink) -> Option<u64>) -> Vec<Element> {
    let mut elements = Vec::new();
    for link in &sensors.xgmi {
        if let Some(value) = read(link) {
            elements.push(Element {
                index: link.index,
                value: value as f64,
            });
        }
    }
    elements
}

/// How one detail is exported.
pub(crate) struct DetailSeries {
    pub(crate) family: Family,
    pub(crate) label: Option<&'static str>,
    scale: f64,
    read: fn(&Sensors) -> Vec<Element>,
}

impl DetailSeries {
    /// Returns the series of what is measured of a whole device.
    pub(crate) fn of_device(naming: &Naming) -> Vec<Self> {
        let details = OF_DEVICE.iter();
        details.map(|detail| Self::new(detail, naming)).collect()
    }

    /// Returns the series of the busy share of each XCC, which belongs to its partition.
    pub(crate) fn of_xccs(naming: &Naming) -> Self {
        Self::new(&XCC_BUSY, naming)
    }

    fn new(detail: &Detail, naming: &Naming) -> Self {
        let own_family = Family {
            name: detail.gpmu.name.into(),
            family_type: detail.family_type,
            help: detail.help.into(),
        };
        let (family, export) = match (naming, &detail.amd) {
            (Naming::Amd { prefix, .. }, Some(amd)) => {
                (amd_family(prefix, amd.name, detail.help), amd)
            }
            _ => (own_family, &detail.gpmu),
        };
        Self {
            family,
            label: export.label,
            scale: export.scale,
            read: detail.read,
        }
    }

    /// Returns the values in the family's unit.
    pub(crate) fn read(&self, sensors: &Sensors) -> Vec<Element> {
        let mut elements = (self.read)(sensors);
        for element in &mut elements {
            element.value = rescale(element.value, self.scale);
        }
        elements
    }
}
