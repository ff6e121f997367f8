//! The text files of sysfs and hwmon, and the choice of GPUs.

use gpmu_corpus::Corpus;
use serde_json::{Value, json};

use crate::common::{Tree, assert_contains, column, parse_rows, rows_of, run_json, stderr, string};
use crate::read_sensors;

/// Each pair is a JSON pointer into the results of LACT, and our column for the same quantity.
const LACT_COLUMNS: [(&str, &str); 14] = [
    ("/temps/edge/current", "temperature_edge_c"),
    ("/temps/1/current", "temperature_edge_c"),
    ("/temps/edge/crit", "temperature_edge_limit_c"),
    ("/temps/junction/current", "temperature_junction_c"),
    ("/temps/mem/current", "temperature_memory_c"),
    ("/voltage/gpu", "voltage_gfx_mv"),
    ("/power/average", "power_w"),
    ("/power/cap_current", "power_cap_w"),
    ("/busy_percent", "gpu_busy_percent"),
    ("/clockspeed/gpu_clockspeed", "clock_gfx_mhz"),
    ("/clockspeed/vram_clockspeed", "clock_memory_mhz"),
    ("/fan/speed_current", "fan_rpm"),
    ("/vram/used", "vram_used_bytes"),
    ("/vram/total", "vram_total_bytes"),
];

const APUS: [&str; 3] = ["phoenix", "strixpoint", "vangogh"];

/// Checks each value that LACT gives for a GPU, and returns how many there are.
fn compare_with_lact(name: &str, gpu: &Value, lact: &Value) -> usize {
    let mut compared = 0;
    for (pointer, column) in LACT_COLUMNS {
        let Some(expected) = lact.pointer(pointer).and_then(Value::as_f64) else {
            continue;
        };
        let mut value = gpu[column].as_f64();
        // LACT cuts clocks to whole megahertz.
        if column.ends_with("mhz") {
            value = value.map(f64::trunc);
        }
        assert_eq!(value, Some(expected), "{name}: {column}");
        compared += 1;
    }
    compared
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_tree_gives_lacts_values() {
    let corpus = Corpus::open();
    let mut compared = 0;
    for path in corpus.list("counters/sysfs/drm") {
        let archive = path.to_str().unwrap();
        let Some(name) = archive.strip_suffix(".tar.gz") else {
            continue;
        };
        let lact = corpus.json(format!("{name}.lact-expected.json"));
        let sysfs = Tree::new();
        corpus.unpack(archive, sysfs.path());

        let gpus = read_sensors(&sysfs);

        assert_eq!(gpus.len(), 1, "{name}");
        let gpu = &gpus[0];
        compared += compare_with_lact(name, gpu, &lact);
        let is_apu = APUS.iter().any(|apu| name.ends_with(apu));
        assert_eq!(gpu["integrated"], is_apu, "{name}");
        assert_eq!(gpu["state"], "awake", "{name}");
        assert_eq!(gpu["reason"], Value::Null, "{name}");
        let is_too_hot = gpu["throttle_reasons"].to_string().contains("thermal");
        assert!(!is_too_hot, "{name}");
    }
    assert_eq!(compared, 132);
}

#[test]
fn a_sleeping_gpu_has_no_file_opened_and_a_stuck_one_is_named() {
    let sysfs = Tree::new();
    let asleep = sysfs.card(1);
    let stuck = sysfs.card(2);
    let awake = sysfs.card(3);
    sysfs.write(&format!("{asleep}/power/runtime_status"), "suspended\n");
    // If gpmu opened any of these, it would block and call the GPU late.
    let sensor_files = [
        "gpu_busy_percent",
        "gpu_metrics",
        "hwmon/hwmon0/temp1_input",
        "mem_info_vram_used",
        "current_link_speed",
        "pp_dpm_sclk",
    ];
    for file in sensor_files {
        sysfs.block(&format!("{asleep}/{file}"));
    }
    let stuck_file = "hwmon/hwmon1/power1_average";
    sysfs.block(&format!("{stuck}/{stuck_file}"));
    sysfs.write(&format!("{awake}/gpu_busy_percent"), "7\n");

    let gpus = read_sensors(&sysfs);

    assert_eq!(column(&gpus, "state"), json!(["asleep", "late", "awake"]));
    assert_eq!(column(&gpus, "gpu_busy_percent"), json!([null, null, 7]));
    assert_contains(
        string(&gpus[1]["reason"]),
        &format!("card2/device/{stuck_file}"),
    );
}

#[test]
fn errors_of_all_blocks_and_pcie_traffic_are_read_and_a_warning_leaves_json_alone() {
    let sysfs = Tree::new();
    let device = sysfs.card(1);
    let write = |file: &str, text: &str| sysfs.write(&format!("{device}/{file}"), text);
    write("ras/umc_err_count", "ue: 1\r\nce: 17\r\nde: 2\r\n");
    write("ras/gfx_err_count", "ue: 0\nce: 3\n");
    // The numbers are the packets received and sent in a second, and the size of a packet.
    write("pcie_bw", "300 100 256\n");
    // This makes the sensor a folder, which cannot be read.
    write("gpu_busy_percent/unreadable", "");

    let output = run_json(&["--sysfs", sysfs.root(), "telemetry", "--pcie"]);
    let without_pcie = &read_sensors(&sysfs)[0];

    let gpu = &parse_rows(&output)[0];
    assert_eq!(gpu["ecc_correctable"], 17 + 3);
    assert_eq!(gpu["ecc_uncorrectable"], 1);
    assert_eq!(gpu["ecc_deferred"], 2);
    assert_eq!(gpu["pcie_bytes_per_s"], (300 + 100) * 256);
    assert_contains(
        stderr(&output),
        "warning: the GPU at 0000:01:00.0: gpu_busy_percent",
    );
    assert_eq!(without_pcie["pcie_bytes_per_s"], Value::Null);
}

#[test]
fn an_integrated_gpu_is_left_out_only_beside_a_discrete_one() {
    let alone = rows_of("--sim gfx1151 telemetry");
    let beside = rows_of("--sim gfx1103,gfx1201 telemetry");
    let asked_for = rows_of("--sim gfx1103,gfx1201 telemetry --integrated");

    assert_eq!(column(&alone, "arch"), json!(["gfx1151"]));
    assert_eq!(column(&beside, "arch"), json!(["gfx1201"]));
    assert_eq!(column(&asked_for, "arch"), json!(["gfx1201", "gfx1103"]));
}
