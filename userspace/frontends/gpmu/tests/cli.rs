//! The real binary, on simulated GPUs and on copies of real sysfs trees.

mod common;

use common::{GPMU, column, rows, run, text, words};
use gpmu_corpus::Corpus;
use serde_json::{Value, json};
use std::path::Path;

#[test]
fn stat_by_engine_is_exact_and_labelled() {
    let counted = rows(&[
        "--sim",
        "gfx1201",
        "stat",
        "-e",
        "sq_waves",
        "--by",
        "SE",
        GPMU,
        "sim",
        "run",
        "--se-weights",
        "1,2,3,4",
        "--ms",
        "5",
    ]);
    assert_eq!(column(&counted, "value"), json!([3200, 6400, 9600, 12800]));
    assert_eq!(column(&counted, "se"), json!([0, 1, 2, 3]));
    assert!(
        counted
            .iter()
            .all(|row| row["status"] == "measured" && row["simulated"] == true)
    );
}

#[test]
fn stat_splits_only_inside_an_events_own_selection() {
    let events = "amdgpu_pmu/sq_waves,se=1,by_se/,sq_waves/se=2/,grbm_gui_active";
    let counted = rows(&[
        "--sim", "gfx1201", "stat", "-e", events, "--by", "sa", GPMU, "sim", "run", "--ms", "5",
    ]);
    assert_eq!(column(&counted[..3], "value"), json!([4000, 4000, 1000]));
    assert_eq!(column(&counted, "sa"), json!([0, 1, null, null]));
}

#[test]
fn an_event_is_counted_on_the_gpus_that_have_it() {
    let output = run(&[
        "--sim",
        "gfx1201,gfx90a",
        "--format",
        "csv",
        "stat",
        "-e",
        "tcc_hit",
        "true",
    ]);
    assert_eq!(
        text(&output.stdout)
            .lines()
            .skip(1)
            .map(|line| &line[..22])
            .collect::<Vec<_>>(),
        [",amdgpu_pmu_1,tcc_hit,"]
    );
    assert!(text(&output.stderr).contains("does not exist on gfx12.0"));
}

#[test]
fn json_and_csv_have_the_same_columns_and_keep_stdout_to_themselves() {
    let arguments = [
        "--sim",
        "gfx1201",
        "stat",
        "-I",
        "20",
        "-e",
        "grbm_count",
        "sh",
        "-c",
        "echo noise; sleep 0.1",
    ];
    let objects = rows(&arguments);
    let csv = text(&run(&[&["--format", "csv"], &arguments[..]].concat()).stdout);
    let names: Vec<&str> = objects[0]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    assert_eq!(csv.lines().next().unwrap(), names.join(","));
    assert!(objects.len() > 1 && !csv.contains("noise") && csv.matches("status").count() == 1);
}

#[test]
fn a_label_stays_text() {
    let arguments = [
        "--sim",
        "gfx1201",
        "stat",
        "-e",
        "sq_waves,name==1+\"1\x1b[2J",
        "true",
    ];
    assert!(text(&run(&arguments).stdout).contains("=1+\"1\\u{1b}[2J"));
    assert!(
        text(&run(&[&["--format", "csv"], &arguments[..]].concat()).stdout).contains("\"'=1+\"\"1")
    );
}

#[test]
fn exit_statuses() {
    let status = |arguments: &[&str]| {
        run(&[&["--sim", "gfx1201", "stat"], arguments].concat())
            .status
            .code()
    };
    assert_eq!(status(&["sh", "-c", "exit 7"]), Some(7));
    assert_eq!(status(&["sh", "-c", "kill -TERM $$"]), Some(143));
    assert_eq!(status(&["/no/such/program"]), Some(1));
    assert_eq!(status(&["-e", "sq_waves,se=5", "true"]), Some(2));
    assert_eq!(status(&["-e", "grbm_count,se=0", "true"]), Some(2));
    assert_eq!(status(&["--gpu", "1", "true"]), Some(2));
    assert_eq!(run(&["--sim", "gfx9999", "devices"]).status.code(), Some(2));
}

#[test]
fn list_shows_a_chips_events_and_their_dimensions() {
    let listed = rows(&["--sim", "gfx1030,gfx1201", "list", "sq_waves"]);
    assert_eq!(
        column(&listed, "dimensions"),
        json!(["xcc se", "xcc se sa wgp"])
    );
}

fn hardware_test(gpus: &str) -> (Option<i32>, String) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let output = run(&[
        "--sim",
        gpus,
        "doctor",
        "--hardware",
        "--report",
        report.path().to_str().unwrap(),
    ]);
    (
        output.status.code(),
        std::fs::read_to_string(report).unwrap(),
    )
}

#[test]
fn the_hardware_test_passes_on_every_architecture() {
    let (status, report) =
        hardware_test("gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201,gfx1103");
    assert_eq!(
        (
            status,
            report.matches("sq_waves counted 4096 of 4096").count()
        ),
        (Some(0), 8),
        "{report}"
    );
    assert!(
        report
            .lines()
            .next()
            .unwrap()
            .ends_with("test of simulated hardware")
    );
}

#[test]
fn the_hardware_test_fails_on_a_gpu_that_hides_other_processes_waves() {
    let (status, report) = hardware_test("gfx1201+hide-waves");
    assert_eq!(status, Some(1));
    assert!(
        report.contains("FAILED: sq_waves counted 0 of 4096") && report.ends_with("ok: stopped\n"),
        "{report}"
    );
}

#[test]
fn the_hardware_test_goes_no_further_after_a_hang() {
    let (status, report) = hardware_test("gfx1201+hang,gfx1201");
    assert_eq!(
        (status, report.matches("step:").count()),
        (Some(1), 3),
        "{report}"
    );
}

fn devices_in(sysfs: &Path) -> Vec<Value> {
    rows(&["--sysfs", sysfs.to_str().unwrap(), "devices"])
}

#[test]
#[ignore = "needs the corpus"]
fn real_kfd_topologies_give_the_expected_devices() {
    let corpus = Corpus::open();
    let expected = corpus.json("counters/expected/kfd.json");
    for (archive, arch) in [
        ("mi210-xgmi", json!("gfx90a")),
        ("mi300x-cpx", json!("gfx942")),
        ("vega-old-kernel", Value::Null),
    ] {
        let (sysfs, archive) = (
            tempfile::tempdir().unwrap(),
            format!("sysfs/kfd/{archive}.tar.gz"),
        );
        corpus.unpack(
            &format!("counters/{archive}"),
            &sysfs.path().join("class/kfd/kfd/topology"),
        );
        let (found, expected) = (devices_in(sysfs.path()), &expected[&archive]);
        let mut nodes = expected["nodes"].as_array().unwrap().clone();
        nodes.sort_by_key(|node| {
            (
                node["location_id"].as_u64(),
                node["drm_render_minor"].as_u64(),
            )
        });
        assert_eq!(found.len(), nodes.len(), "{archive}");
        for (index, (device, node)) in found.iter().zip(nodes).enumerate() {
            let location = node["location_id"].as_u64().unwrap();
            assert_eq!(
                device["pci_address"],
                format!("0000:{:02x}:{:02x}.0", location >> 8, (location >> 3) & 31)
            );
            assert_eq!(
                device["render_node"],
                format!("/dev/dri/renderD{}", node["drm_render_minor"])
            );
            assert_eq!(
                (&device["arch"], &device["simd_count"]),
                (&arch, &node["simd_count"])
            );
            assert_eq!(
                device["partition"],
                json!((arch == "gfx942").then_some(location & 7))
            );
            let name = if index == 0 {
                "amdgpu_pmu".into()
            } else {
                format!("amdgpu_pmu_{index}")
            };
            assert_eq!(device["pmu"], json!(arch.is_string().then_some(name)));
        }
        let mut addresses: Vec<_> = found.iter().map(|device| &device["pci_address"]).collect();
        addresses.dedup();
        assert_eq!(
            json!(addresses.len()),
            expected["physical_gpus"],
            "{archive}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_apus_are_found_with_kfd_and_without() {
    let corpus = Corpus::open();
    for (name, arch, kfd_id) in [
        ("phoenix", "gfx1103", 35218),
        ("strixpoint", "gfx1150", 59419),
    ] {
        let sysfs = tempfile::tempdir().unwrap();
        corpus.unpack(
            &format!("counters/sysfs/drm/{name}.tar.gz"),
            &sysfs.path().join("class/drm"),
        );
        std::fs::create_dir(sysfs.path().join("class/kfd")).unwrap();
        std::fs::rename(
            sysfs.path().join("class/drm/kfd"),
            sysfs.path().join("class/kfd/kfd"),
        )
        .unwrap();
        let found = devices_in(sysfs.path());
        assert_eq!(
            ["arch", "kfd_id", "integrated"].map(|key| column(&found, key)),
            [json!([arch]), json!([kfd_id]), json!([true])]
        );
        std::fs::remove_dir_all(sysfs.path().join("class/kfd")).unwrap();
        assert_eq!(column(&devices_in(sysfs.path()), "arch"), json!([arch]));
    }
}

#[test]
fn a_time_takes_a_unit() {
    for interval in ["200", "200ms", "0.2s"] {
        let readings = rows(&["--sim", "gfx1201", "telemetry", "-I", interval, "-n", "2"]);
        assert!(readings[1]["time_s"].as_f64() >= Some(0.2), "{interval}");
    }
    for line in [
        "telemetry -I 0",
        "telemetry -I nan",
        "top -I 1",
        "record --ring 2h",
        "stat --window 1d",
    ] {
        assert!(
            text(&run(&words(line)).stderr).contains("give a time from"),
            "{line}"
        );
    }
}
