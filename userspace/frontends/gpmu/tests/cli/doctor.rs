//! `gpmu doctor --hardware`, on simulated GPUs that work and that are faulty.

use serde_json::{Value, json};

use crate::common::{
    Tree, assert_contains, assert_lacks, parse_rows, rows_where, run, run_json, stderr, stdout,
    string,
};

struct HardwareTest {
    exit_code: Option<i32>,
    findings: Vec<Value>,
    text: String,
    json_path: String,
    _tree: Tree,
}

impl HardwareTest {
    fn on(gpus: &str) -> Self {
        let tree = Tree::new();
        let path = tree.at("report.txt");
        let test = ["doctor", "--hardware", "--soak", "30ms", "--report", &path];
        let output = run_json(&[&["--sim", gpus], &test[..]].concat());
        Self {
            exit_code: output.status.code(),
            findings: parse_rows(&output),
            text: std::fs::read_to_string(&path).unwrap(),
            json_path: tree.at("report.json"),
            _tree: tree,
        }
    }

    fn failed_steps(&self) -> Vec<String> {
        let problems = rows_where(&self.findings, "status", "problem");
        let checks = problems.iter().map(|row| string(&row["check"]).to_owned());
        checks.collect()
    }

    /// Edits the JSON report, and returns the findings of its replay.
    fn replay_edited(&self, edit: impl FnOnce(&mut Value)) -> Vec<Value> {
        let text = std::fs::read_to_string(&self.json_path).unwrap();
        let mut report = serde_json::from_str(&text).unwrap();
        edit(&mut report);
        std::fs::write(&self.json_path, report.to_string()).unwrap();
        parse_rows(&run_json(&["doctor", "--replay", &self.json_path]))
    }
}

#[test]
fn the_hardware_test_passes_on_every_architecture() {
    let test = HardwareTest::on("gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201,gfx1103");

    let text = &test.text;
    assert_eq!(test.exit_code, Some(0), "{text}");
    for exact_count in [
        "sq_waves counted 4096 of 4096",
        "sq_insts_valu counted 131072 of 131072",
        "ta_total_wavefronts counted 32768 of 32768",
        "us without, which is +0.0%",
    ] {
        assert_eq!(text.matches(exact_count).count(), 8, "{text}");
    }
    let title = text.lines().next().unwrap();
    assert!(title.ends_with("test of simulated hardware"), "{title}");
}

fn assert_silence_is_caught(chip: &str, blocks: &[&str]) {
    for block in blocks {
        let test = HardwareTest::on(&format!("{chip}+silence-{block}"));

        assert_eq!(test.exit_code, Some(1), "{}", test.text);
        let failed = test.failed_steps();
        assert!(failed[0].ends_with(&format!("block {block}")), "{failed:?}");
        let blames_another =
            |step: &String| step.contains("block") && !step.ends_with(&format!(" {block}"));
        assert!(!failed.iter().any(blames_another), "{failed:?}");
    }
}

#[test]
fn each_silent_block_of_an_instinct_is_named() {
    let blocks = ["GRBM", "CPC", "CPF", "SPI", "SQ", "TA", "TD", "TCP", "TCC"];
    assert_silence_is_caught("gfx942", &blocks);
}

#[test]
fn each_silent_block_of_a_radeon_is_named() {
    let blocks = [
        "GRBM", "CPC", "CPF", "SPI", "SQ", "SQG", "TA", "TD", "TCP", "GL1C", "GL2C",
    ];
    assert_silence_is_caught("gfx1100", &blocks);
}

#[test]
fn a_gpu_that_hides_other_processes_waves_fails_and_is_still_stopped() {
    let test = HardwareTest::on("gfx1201+hide-waves");

    assert_eq!(test.exit_code, Some(1), "{}", test.text);
    assert_contains(&test.text, "FAILED: sq_waves counted 0 of 4096");
    assert!(test.text.ends_with("ok: stopped\n"), "{}", test.text);
}

#[test]
fn the_test_settles_how_l2_channels_that_are_fused_off_are_numbered() {
    let test = HardwareTest::on("gfx1100+fused-l2");

    assert_eq!(test.exit_code, Some(0), "{}", test.text);
    assert_contains(&test.text, "24 of 28 channels count cycles");
    assert_contains(&test.text, "the index is a channel's position");
}

#[test]
fn only_a_virtual_function_that_has_its_xccs_to_itself_is_tested() {
    let test = HardwareTest::on("gfx942+virtual-function,gfx1100+virtual-function");

    assert_contains(&test.text, "note: it is an SR-IOV virtual function");
    assert_eq!(
        test.failed_steps(),
        ["simulated amdgpu_pmu_1: query the driver"]
    );
}

#[test]
fn the_hardware_test_goes_no_further_after_a_hang() {
    let test = HardwareTest::on("gfx1201+hang,gfx1201");

    assert_eq!(test.exit_code, Some(1), "{}", test.text);
    assert_eq!(test.text.matches("step:").count(), 3, "{}", test.text);
}

#[test]
fn a_replay_judges_the_counts_of_a_report_again() {
    let test = HardwareTest::on("gfx942+silence-td");
    assert_eq!(test.replay_edited(|_| ()), test.findings);

    let findings = test.replay_edited(|report| {
        let steps = report["gpus"][0]["steps"].as_array_mut().unwrap();
        for step in steps.iter_mut() {
            if step["evidence"]["kind"] == "l2_channels" {
                step["evidence"]["cycles"]["instances"][17] = json!(0);
            }
        }
        steps[0]["evidence"]["engines"] = json!(9);
        steps.push(json!({"name": "more", "outcome": "unfinished", "detail": ""}));
    });

    let problems = json!(rows_where(&findings, "status", "problem")).to_string();
    assert_contains(&problems, "not understood: 8 XCCs, 9 engines");
    assert_contains(&problems, "td_load_wavefront counted 0 of 32768");
    assert_contains(&problems, "[17] are silent");
    assert_contains(&problems, "the test ended during this step");
    assert_lacks(&problems, "sq_waves");
}

#[test]
fn a_file_that_is_no_report_is_refused_with_the_place_and_a_remedy() {
    let tree = Tree::new();
    let path = tree.at("report.json");
    for (content, expected) in [
        (
            "gpmu 0.1.0 on Linux",
            "at line 1 column 1; give the .json file",
        ),
        (r#"{"format": 2}"#, "it has format 2"),
    ] {
        std::fs::write(&path, content).unwrap();

        let output = run(&["doctor", "--replay", &path]);

        assert_eq!(output.status.code(), Some(1));
        assert_contains(stderr(&output), "report.json");
        assert_contains(stderr(&output), expected);
    }
}

#[test]
fn people_get_one_line_for_the_checks_that_many_partitions_pass() {
    let arguments = ["--sim", "2xgfx942-cpx", "doctor"];

    let text = stdout(&run(&arguments));
    let rows = parse_rows(&run_json(&arguments));

    assert_eq!(rows_where(&rows, "check", "counting").len(), 16);
    assert_eq!(text.matches("grbm_count rises").count(), 1, "{text}");
    assert_contains(&text, "on amdgpu_pmu; likewise GPUs 1-15");
    assert_contains(&text, "is experimental; likewise GPUs 1-15");
    assert_eq!(text.matches("-> gpmu doctor --hardware").count(), 1);
}
