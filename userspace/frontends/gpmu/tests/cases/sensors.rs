//! Trees of sysfs and procfs whose files mislead.

use serde_json::Value;

use crate::common::{integer_sum, number};
use crate::{ask, case};

fn sensors(name: &str) -> Value {
    ask(&case(name), "--sysfs @/sys telemetry").json
}

#[test]
fn a_container_shows_the_memory_of_a_process_once() {
    // KFD knows the process by the host's pid, and procfs by the container's.
    let answer = ask(&case("pidns"), "--sysfs @/sys telemetry -p --procfs @/proc");

    let vram_bytes = integer_sum(answer.rows(), "vram_bytes");
    assert_eq!(vram_bytes, 1 << 30, "{}", answer.json);
}

#[test]
fn only_the_first_die_of_an_mi250_has_a_power_reading() {
    let dies = sensors("mi250");

    assert!(number(&dies[0]["power_w"]) > 0.0);
    assert_eq!(dies[1]["power_w"], Value::Null);
}

#[test]
fn a_fan_at_65535_rpm_has_no_reading() {
    assert_eq!(sensors("fan-65535")[0]["fan_rpm"], Value::Null);
}

#[test]
fn sensors_are_right_on_chips_with_quirks() {
    let expected = [
        ("renoir-mclk", "power_w", 18.0),
        ("renoir-mclk", "clock_memory_mhz", 800.0),
        ("aca", "ecc_correctable", 10.0),
        ("aca", "ecc_uncorrectable", 2.0),
        ("aca", "ecc_deferred", 1.0),
        ("pcie-bridge", "pcie_speed_gt_per_s", 8.0),
        ("pcie-bridge", "pcie_lanes", 8.0),
        ("deck-clock", "clock_gfx_mhz", 1600.0),
    ];
    for (name, column, value) in expected {
        let actual = sensors(name)[0][column].as_f64();

        assert_eq!(actual, Some(value), "{name}: {column}");
    }
}
