//! The binary table `gpu_metrics`. The offsets are those of amdgpu's `struct gpu_metrics_vX_Y`.

use std::sync::Arc;
use std::time::Duration;

use gpmu_telemetry::{Monitor, Options, Quantity};
use serde_json::{Value, json};

use crate::common::{Server, Tree, assert_lacks, column, wait_until};
use crate::read_sensors;

/// The bytes of a table.
struct MetricsTable(Vec<u8>);

impl MetricsTable {
    /// Returns a table whose members are all ones, which says that they are not available.
    fn new(format_revision: u8, content_revision: u8, size: u16) -> Self {
        let mut table = Self(vec![0xff; size.into()]);
        table.set(0, &size.to_le_bytes());
        table.set(2, &[format_revision, content_revision]);
        table
    }

    fn set(&mut self, offset: usize, value: &[u8]) {
        self.0[offset..offset + value.len()].copy_from_slice(value);
    }

    /// Makes this the table of a device, whose folder [`Tree::card`] has returned.
    fn write(&self, sysfs: &Tree, device: &str) {
        sysfs.write(&format!("{device}/gpu_metrics"), &self.0);
    }
}

#[test]
fn a_missing_clock_is_null_beside_a_valid_temperature() {
    // An APU's table has hundredths of a degree.
    const TEMPERATURE_GFX: usize = 4;
    let mut table = MetricsTable::new(2, 1, 120);
    table.set(TEMPERATURE_GFX, &4550u16.to_le_bytes());
    let sysfs = Tree::new();
    table.write(&sysfs, &sysfs.card(3));

    let gpu = &read_sensors(&sysfs)[0];
    let exporter = Server::start(&["--sysfs", sysfs.root(), "serve"]);

    assert_eq!(gpu["temperature_edge_c"], 45.5);
    assert_eq!(gpu["clock_gfx_mhz"], Value::Null);
    assert_eq!(gpu["power_w"], Value::Null);
    assert_lacks(exporter.wait_for_metrics("} 45.5\n"), "clock");
}

/// Returns the sensors of a Radeon whose firmware claims that its hotspot throttles it.
fn sensors_with_thermal_flag(hotspot_celsius: u16) -> Value {
    const TEMPERATURE_HOTSPOT: usize = 6;
    const THROTTLE_STATUS: usize = 68;
    const INDEP_THROTTLE_STATUS: usize = 112;
    const THROTTLER_TEMP_HOTSPOT: u64 = 1 << 36;
    let mut table = MetricsTable::new(1, 3, 120);
    table.set(TEMPERATURE_HOTSPOT, &hotspot_celsius.to_le_bytes());
    table.set(THROTTLE_STATUS, &2u32.to_le_bytes());
    table.set(INDEP_THROTTLE_STATUS, &THROTTLER_TEMP_HOTSPOT.to_le_bytes());
    let sysfs = Tree::new();
    table.write(&sysfs, &sysfs.card(3));
    read_sensors(&sysfs).remove(0)
}

#[test]
fn a_cold_gpu_is_not_thermally_throttled_but_a_hot_one_is() {
    let cold = sensors_with_thermal_flag(37);
    let hot = sensors_with_thermal_flag(108);

    assert_eq!(cold["throttled"], false);
    assert_eq!(cold["throttle_reasons"], Value::Null);
    assert_eq!(hot["throttled"], true);
    assert_eq!(hot["throttle_reasons"], "thermal");
}

/// Returns the table of an MI300 whose two partitions are 20% and 70% busy. The residency counts
/// the time that the GPU has spent at its power cap.
fn instinct_table(joules: u64, power_cap_residency: u32) -> MetricsTable {
    const ENERGY_ACCUMULATOR: usize = 16;
    const ENERGY_UNITS_PER_JOULE: u64 = 1 << 16;
    const PPT_RESIDENCY: usize = 40;
    const FIRST_PARTITION_BUSY: usize = 312;
    const SECOND_PARTITION_BUSY: usize = 480;
    let energy = joules * ENERGY_UNITS_PER_JOULE;
    let mut table = MetricsTable::new(1, 6, 1664);
    table.set(ENERGY_ACCUMULATOR, &energy.to_le_bytes());
    table.set(PPT_RESIDENCY, &power_cap_residency.to_le_bytes());
    table.set(FIRST_PARTITION_BUSY, &20u32.to_le_bytes());
    table.set(SECOND_PARTITION_BUSY, &70u32.to_le_bytes());
    table
}

#[test]
fn energy_residencies_and_partitions_of_an_instinct_are_followed() {
    let sysfs = Tree::new();
    let device = sysfs.card(3);
    for partition in 0..2 {
        let location = 0x300 + partition;
        sysfs.write(
            &format!("class/kfd/kfd/topology/nodes/{partition}/properties"),
            format!("simd_count 608\ngfx_target_version 90402\nlocation_id {location}\n"),
        );
    }
    let mut residency = 5;
    instinct_table(10, residency).write(&sysfs, &device);
    let partitions = read_sensors(&sysfs);
    assert_eq!(column(&partitions, "gpu_busy_percent"), json!([20, 70]));

    let options = Options {
        period: Duration::from_millis(5),
        ..Options::default()
    };
    let monitor = Monitor::start(Arc::new(gpmu_uapi::Host::new(sysfs.root())), &options);
    let sensors = || monitor.reports().remove(0).sensors;
    wait_until("10 J", || sensors().get(Quantity::Energy) == Some(10.0));

    instinct_table(11, residency).write(&sysfs, &device);
    wait_until("11 J", || sensors().get(Quantity::Energy) == Some(11.0));

    // A step of the residency shows for only one period, so it is looked for many times.
    let active_limit = || sensors().throttle?.limits().next();
    wait_until("throttling", || {
        residency += 1;
        instinct_table(11, residency).write(&sysfs, &device);
        (0..2000).any(|_| active_limit().is_some())
    });
}
