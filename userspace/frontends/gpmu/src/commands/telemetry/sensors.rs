//! The table of sensors, with a row for each GPU or partition.

use std::sync::Arc;

use gpmu_record::counting::pmu_name;
use gpmu_session::table::{Detail, Schema, Unit};
use gpmu_telemetry::{
    DeviceReport, Health, Identity, Limit, Monitor, Quantity, Report, State, Verdict, XgmiLink,
};

use crate::commands::{inventory, non_empty};

/// A GPU or partition, with what is known of its whole device.
pub(super) struct SensorRow<'a> {
    report: Report<'a>,
    identity: Arc<Identity>,
    health: Health,
}

/// Returns the rows of the GPUs and partitions with these numbers, or of all if there are none.
pub(super) fn rows<'a>(
    monitor: &'a Monitor,
    numbers: &[usize],
    is_for_people: bool,
) -> Vec<SensorRow<'a>> {
    let is_named = |report: &Report<'_>| numbers.contains(&report.index);
    let mut rows = Vec::new();
    for device in monitor.devices() {
        let DeviceReport {
            partitions,
            identity,
            health,
            ..
        } = device;
        let has_named = partitions.iter().any(is_named);
        for report in partitions {
            let is_wanted = if numbers.is_empty() {
                !is_for_people || has_own_column(&report)
            } else {
                is_named(&report) || (is_for_people && has_named && report.first)
            };
            if is_wanted {
                let identity = Arc::clone(&identity);
                rows.push(SensorRow {
                    report,
                    identity,
                    health,
                });
            }
        }
    }
    rows
}

/// A device's sensors are shown with its first partition. For people, another partition is worth a
/// column only if it has a value of its own.
fn has_own_column(report: &Report<'_>) -> bool {
    let mut quantities = Quantity::ALL.into_iter();
    report.first || quantities.any(|quantity| report.sensors.get(quantity).is_some())
}

/// Returns why a report lacks some or all of its values, if it does.
pub(super) fn reason(report: &Report<'_>) -> Option<String> {
    match &report.state {
        State::Awake if report.first => non_empty(&report.sensors.problems.join("; ")),
        State::Awake => Some("the device's sensors are shown with its first partition".into()),
        State::Asleep => Some("it is suspended, and reading its sensors would wake it".into()),
        State::Late(file) => Some(format!("{file} has not answered")),
        State::Absent => Some("sysfs has no directory for its PCI device".into()),
    }
}

/// Returns the names of the limits that hold the clocks down, if the device reports its limits.
fn active_limits(report: &Report<'_>) -> Option<Vec<&'static str>> {
    let throttle = report.sensors.throttle?;
    Some(throttle.limits().map(Limit::name).collect())
}

fn unit_of(quantity: Quantity) -> Unit {
    match quantity {
        Quantity::Busy | Quantity::MemoryBusy | Quantity::Fan => Unit::Percent,
        Quantity::VramUsed | Quantity::VramTotal | Quantity::GttUsed | Quantity::GttTotal => {
            Unit::Bytes
        }
        _ => Unit::Number,
    }
}

pub(super) fn schema<'a>() -> Schema<'a, SensorRow<'a>> {
    let mut schema = Schema::<SensorRow<'_>>::default();
    schema.include(report_schema(), |row| &row.report);
    add_health(&mut schema);
    add_identity(&mut schema);
    schema
}

fn add_health(schema: &mut Schema<'_, SensorRow<'_>>) {
    schema.add("health", Unit::Text, |row| row.health.verdict.name());
    schema.add("health_reason", Unit::Text, |row| {
        (row.health.verdict != Verdict::Healthy).then_some(row.health.code)
    });
    schema.add("retired_pages", Unit::Number, |row| {
        Some(row.report.sensors.retired_pages?.total())
    });
    for (name, label, is_up) in [
        ("xgmi_links_up", "XGMI links up", true),
        ("xgmi_links_down", "XGMI links down", false),
    ] {
        schema
            .add(name, Unit::Number, move |row| {
                count_links(&row.report.sensors.xgmi, is_up)
            })
            .label(label);
    }
    schema
        .add("xgmi_read_bytes", Unit::Bytes, |row| {
            sum_links(&row.report.sensors.xgmi, |link| link.read_bytes)
        })
        .label("XGMI bytes read");
    schema
        .add("xgmi_written_bytes", Unit::Bytes, |row| {
            sum_links(&row.report.sensors.xgmi, |link| link.written_bytes)
        })
        .label("XGMI bytes written");
}

/// Returns how many links are up, or how many are down, if the GPU says.
fn count_links(links: &[XgmiLink], is_up: bool) -> Option<u64> {
    sum_links(links, |link| Some(u64::from(link.is_up? == is_up)))
}

fn sum_links(links: &[XgmiLink], value: impl Fn(&XgmiLink) -> Option<u64>) -> Option<u64> {
    links.iter().filter_map(value).reduce(u64::saturating_add)
}

fn add_identity(schema: &mut Schema<'_, SensorRow<'_>>) {
    schema.add("model", Unit::Text, |row| row.identity.model.clone());
    schema
        .add("uuid", Unit::Text, |row| row.identity.uuid())
        .label("UUID");
    schema.add("serial", Unit::Text, |row| row.identity.serial.clone());
    schema.add("driver", Unit::Text, |row| row.identity.driver.clone());
    schema
        .add("vbios", Unit::Text, |row| row.identity.vbios.clone())
        .label("VBIOS");
}

fn report_schema<'a>() -> Schema<'a, Report<'a>> {
    let mut schema = Schema::<Report<'_>>::default();
    schema.add("pmu", Unit::Text, |report| {
        pmu_name(report).map(|name| name.to_string())
    });
    schema.add("arch", Unit::Text, |report| {
        report.node.target.map(|target| target.to_string())
    });
    schema
        .add("pci_address", Unit::Text, |report| {
            report.node.address.to_string()
        })
        .label("PCI address");
    schema.add("partition", Unit::Identifier, |report| {
        inventory::partition(report.node)
    });
    schema.add("integrated", Unit::Flag, |report| report.integrated);
    schema.add("state", Unit::Text, |report| report.state.name());
    for quantity in Quantity::ALL {
        // The label is the column's name, which ends in the unit, and which `record --when` takes.
        schema
            .add(quantity.column(), unit_of(quantity), move |report| {
                report.sensors.get(quantity)
            })
            .label(quantity.column());
    }
    schema.add("energy_source", Unit::Text, |report| {
        report.sensors.energy_source.map(|source| source.name())
    });
    schema.add("throttled", Unit::Flag, |report| {
        active_limits(report).map(|limits| !limits.is_empty())
    });
    schema.add("throttle_reasons", Unit::Text, |report| {
        non_empty(&active_limits(report)?.join(" "))
    });
    schema
        .add("gpu_metrics_revision", Unit::Text, |report| {
            let (format, content) = report.sensors.revision?;
            Some(format!("{format}.{content}"))
        })
        .label("gpu_metrics revision");
    schema
        .add("reason", Unit::Sentence, reason)
        .detail(Detail::Hidden);
    schema
}
