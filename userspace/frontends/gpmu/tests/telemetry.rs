//! `gpmu telemetry`, on real sysfs trees and on the cases that users reported of other tools.

mod common;

use std::sync::Arc;

use common::{Tree, column, rows, run, text};
use gpmu_corpus::Corpus;
use gpmu_telemetry::{Processes, Quantity};
use serde_json::{Value, json};

fn read(tree: &Tree) -> Vec<Value> {
    rows(&["--sysfs", tree.root(), "telemetry"])
}

/// A `gpu_metrics` table in which only these members are available.
fn table(revision: [u8; 2], size: u16, members: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0xff; size.into()];
    for (offset, value) in [(0, &size.to_le_bytes()[..]), (2, &revision)]
        .iter()
        .chain(members)
    {
        bytes[*offset..][..value.len()].copy_from_slice(value);
    }
    bytes
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_tree_gives_lacts_values() {
    const SAME: [(&str, &str); 14] = [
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
    let (corpus, mut compared) = (Corpus::open(), 0);
    for file in corpus.list("counters/sysfs/drm") {
        let Some(name) = file.to_str().unwrap().strip_suffix(".tar.gz") else {
            continue;
        };
        let (tree, lact) = (
            Tree::new(),
            corpus.json(format!("{name}.lact-expected.json")),
        );
        corpus.unpack(file.to_str().unwrap(), tree.0.path());
        let [ours] = &read(&tree)[..] else {
            panic!("{name} has not one GPU")
        };
        for (pointer, column) in SAME {
            if let Some(expected) = lact.pointer(pointer).and_then(Value::as_f64) {
                // LACT cuts clocks to whole megahertz.
                let value = ours[column].as_f64().map(|value| {
                    if column.ends_with("mhz") {
                        value.trunc()
                    } else {
                        value
                    }
                });
                assert_eq!(value, Some(expected), "{name}: {column}");
                compared += 1;
            }
        }
        assert_eq!(
            ours["integrated"],
            ["phoenix", "strixpoint", "vangogh"]
                .iter()
                .any(|apu| name.ends_with(apu)),
            "{name}"
        );
        assert_eq!(
            (&ours["state"], &ours["reason"]),
            (&json!("awake"), &Value::Null),
            "{name}"
        );
        assert!(
            !ours["throttle_reasons"].to_string().contains("thermal"),
            "{name}"
        );
    }
    assert_eq!(compared, 132);
}

#[test]
fn a_missing_clock_is_null_beside_a_valid_temperature() {
    let tree = Tree::new();
    tree.write(
        &(tree.card(3) + "/gpu_metrics"),
        table([2, 1], 120, &[(4, &4550u16.to_le_bytes())]),
    );
    let row = &read(&tree)[0];
    assert_eq!(
        [
            &row["temperature_edge_c"],
            &row["clock_gfx_mhz"],
            &row["power_w"]
        ],
        [&json!(45.5), &Value::Null, &Value::Null]
    );
    let page = common::Server::start(&["--sysfs", tree.root(), "serve"]);
    let page = common::eventually("a reading", || {
        Some(page.get("/metrics")).filter(|page| page.contains("} 45.5\n"))
    });
    assert!(!page.contains("clock"), "{page}");
}

#[test]
fn a_cold_gpu_is_not_thermally_throttled_but_a_hot_one_is() {
    let reasons = |celsius: u16| {
        let (tree, hot) = (Tree::new(), celsius.to_le_bytes());
        let members: [(usize, &[u8]); 3] = [
            (6, &hot),
            (68, &2u32.to_le_bytes()),
            (112, &(1u64 << 36).to_le_bytes()),
        ];
        tree.write(
            &(tree.card(3) + "/gpu_metrics"),
            table([1, 3], 120, &members),
        );
        let row = read(&tree).remove(0);
        json!([row["throttled"], row["throttle_reasons"]])
    };
    assert_eq!(
        [reasons(37), reasons(108)],
        [json!([false, null]), json!([true, "thermal"])]
    );
}

#[test]
fn energy_residencies_and_partitions_of_an_instinct_are_followed() {
    let tree = Tree::new();
    let file = tree.card(3) + "/gpu_metrics";
    for partition in 0..2 {
        let properties = format!(
            "simd_count 608\ngfx_target_version 90402\nlocation_id {}\n",
            0x300 + partition
        );
        tree.write(
            &format!("class/kfd/kfd/topology/nodes/{partition}/properties"),
            properties,
        );
    }
    let write = |energy: u64, at_cap: u32| {
        let members: [(usize, &[u8]); 4] = [
            (16, &energy.to_le_bytes()),
            (40, &at_cap.to_le_bytes()),
            (312, &[20, 0, 0, 0]),
            (480, &[70, 0, 0, 0]),
        ];
        tree.write(&file, table([1, 6], 1664, &members));
    };
    write(10 << 16, 5);
    assert_eq!(column(&read(&tree), "gpu_busy_percent"), json!([20, 70]));
    let options = gpmu_telemetry::Options {
        period: std::time::Duration::from_millis(5),
        ..Default::default()
    };
    let monitor =
        gpmu_telemetry::Monitor::start(Arc::new(gpmu_uapi::Host::new(tree.root())), &options);
    let sensors = || monitor.reports().remove(0).sensors;
    common::eventually("10 J", || {
        sensors()
            .get(Quantity::Energy)
            .filter(|&joules| joules == 10.0)
    });
    write((10 << 16) + 65_536, 5);
    common::eventually("11 J", || {
        sensors()
            .get(Quantity::Energy)
            .filter(|&joules| joules == 11.0)
    });
    let mut at_cap = 5;
    common::eventually("throttling", || {
        at_cap += 1;
        write(11 << 16, at_cap);
        (0..2000).find_map(|_| sensors().throttle?.limits().next())
    });
}

#[test]
fn a_sleeping_gpu_has_no_file_opened_and_a_stuck_one_is_named() {
    let tree = Tree::new();
    let (asleep, stuck) = (tree.card(1), tree.card(2));
    tree.write(&format!("{asleep}/power/runtime_status"), "suspended\n");
    for file in [
        "gpu_busy_percent",
        "gpu_metrics",
        "hwmon/hwmon0/temp1_input",
        "mem_info_vram_used",
        "current_link_speed",
        "pp_dpm_sclk",
    ] {
        tree.block(&format!("{asleep}/{file}"));
    }
    tree.block(&format!("{stuck}/hwmon/hwmon1/power1_average"));
    tree.write(&(tree.card(3) + "/gpu_busy_percent"), "7\n");
    let rows = read(&tree);
    assert_eq!(
        (column(&rows, "state"), column(&rows, "gpu_busy_percent")),
        (json!(["asleep", "late", "awake"]), json!([null, null, 7]))
    );
    assert!(
        rows[1]["reason"]
            .as_str()
            .unwrap()
            .contains("card2/device/hwmon/hwmon1/power1_average")
    );
}

#[test]
fn errors_of_all_blocks_and_pcie_traffic_are_read_and_a_warning_leaves_json_alone() {
    let tree = Tree::new();
    let device = tree.card(1);
    tree.write(
        &format!("{device}/ras/umc_err_count"),
        "ue: 1\r\nce: 17\r\nde: 2\r\n",
    );
    tree.write(&format!("{device}/ras/gfx_err_count"), "ue: 0\nce: 3\n");
    tree.write(&format!("{device}/pcie_bw"), "300 100 256\n");
    tree.write(&format!("{device}/gpu_busy_percent/unreadable"), "");
    let output = run(&[
        "--sysfs",
        tree.root(),
        "--format",
        "json",
        "telemetry",
        "--pcie",
    ]);
    let row = &serde_json::from_slice::<Value>(&output.stdout).unwrap()[0];
    assert_eq!(
        [
            "ecc_correctable",
            "ecc_uncorrectable",
            "ecc_deferred",
            "pcie_bytes_per_s"
        ]
        .map(|name| row[name].as_u64().unwrap()),
        [20, 1, 2, 102_400]
    );
    assert!(text(&output.stderr).contains("warning: the GPU at 0000:01:00.0: gpu_busy_percent"));
    assert_eq!(read(&tree)[0]["pcie_bytes_per_s"], Value::Null);
}

#[test]
fn an_integrated_gpu_is_left_out_only_beside_a_discrete_one() {
    let chips = |line| column(&rows(&common::words(line)), "arch");
    assert_eq!(chips("--sim gfx1151 telemetry"), json!(["gfx1151"]));
    assert_eq!(chips("--sim gfx1103,gfx1201 telemetry"), json!(["gfx1201"]));
    assert_eq!(
        chips("--sim gfx1103,gfx1201 telemetry --integrated"),
        json!(["gfx1201", "gfx1103"])
    );
}

#[test]
fn a_client_with_two_descriptors_counts_once() {
    let (proc, sys) = (Tree::new(), Tree::new());
    let write = |ns: u64| {
        let info = format!(
            "drm-driver:\tamdgpu\ndrm-client-id:\t9\ndrm-pdev:\t0000:03:00.0\ndrm-memory-vram:\t3 MiB\ndrm-engine-gfx:\t{ns} ns\n"
        );
        ["7/fdinfo/4", "7/fdinfo/5", "8/fdinfo/4"]
            .iter()
            .for_each(|file| proc.write(file, &info));
    };
    let mut processes = Processes::new(proc.root(), Arc::new(gpmu_uapi::Host::new(sys.root())));
    write(1_000_000_000);
    assert_eq!(processes.scan(0)[0].busy_percent, None);
    write(1_500_000_000);
    let [usage] = &processes.scan(1_000_000_000)[..] else {
        panic!("not one process")
    };
    assert_eq!(
        (usage.pid, usage.busy_percent, usage.vram_bytes),
        (7, Some(50.0), Some(3 << 20))
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_fdinfo_and_kfds_figures_come_with_the_cgroup() {
    let (corpus, proc, sys) = (Corpus::open(), Tree::new(), Tree::new());
    proc.write(
        "41/fdinfo/3",
        std::fs::read(corpus.path("counters/sysfs/fdinfo/amdgpu-2024-10.txt")).unwrap(),
    );
    proc.write("41/cgroup", "1:cpu:/old\n0::/kubepods/pod:1\n");
    sys.write(
        "class/kfd/kfd/topology/nodes/1/properties",
        "simd_count 8\nlocation_id 1024\n",
    );
    sys.write("class/kfd/kfd/topology/nodes/1/gpu_id", "77\n");
    sys.write("class/kfd/kfd/proc/42/vram_77", "4096\n");
    let rows = rows(&[
        "--sysfs",
        sys.root(),
        "telemetry",
        "-p",
        "--procfs",
        proc.root(),
    ]);
    let columns = [
        "pid",
        "vram_bytes",
        "gtt_bytes",
        "engine_compute_ns",
        "kfd",
        "cgroup",
    ]
    .map(|name| column(&rows, name));
    let expected = json!([
        [41, 42],
        [44564 * 1024, 4096],
        [2392 * 1024, null],
        [46464671, null],
        [false, true],
        ["/kubepods/pod:1", null]
    ]);
    assert_eq!(json!(columns), expected);
}

#[test]
fn the_docs_list_every_quantity() {
    let row = |quantity: Quantity| {
        let theirs = quantity.amd_export().map_or(String::new(), |export| {
            format!("`{}`", export.name.split('{').next().unwrap())
        });
        format!(
            "| `{}` | {} | `gpmu_{}` | {theirs} |\n",
            quantity.column(),
            quantity.help(),
            quantity.export().name
        )
    };
    let table = format!(
        "| Column | Meaning | Prometheus | With `--names amd` |\n|---|---|---|---|\n{}",
        Quantity::ALL.map(row).concat()
    );
    gpmu_corpus::docs::check_generated("docs/telemetry.md", "quantities", &table);
}
