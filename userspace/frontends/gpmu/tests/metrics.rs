//! `gpmu stat -m`, `explain`, `list` and `top`, on simulated GPUs.

mod common;

use std::process::Command;

use common::{GPMU, Server, Tree, column, eventually, rows, run, text, words};
use gpmu_corpus::wait::RunInTime;
use serde_json::{Value, json};

#[test]
fn the_default_set_is_measured_and_gives_a_verdict() {
    for chip in ["gfx1201", "gfx942", "gfx1030"] {
        let output = run(&[
            &["--sim", chip][..],
            &words("--format json stat gpmu sim run --se-weights 1,2,3,4 --ms 20"),
        ]
        .concat());
        let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            rows.len() >= 8 && rows.iter().all(|row| row["value"].as_f64() > Some(0.0)),
            "{rows:?}"
        );
        assert!(text(&output.stderr).contains("waves on amdgpu_pmu: imbalanced"));
    }
    assert!(
        text(
            &run(&words(
                "--sim gfx1201 stat -e sq_waves --by wgp gpmu sim run --ms 5"
            ))
            .stderr
        )
        .contains("balanced: all 32")
    );
}

#[test]
fn metrics_by_level_use_that_units_own_counts_and_size() {
    let rows = rows(&words(
        "--sim gfx90a stat -m waves,occupancy_percent,l2_hit_percent --by se gpmu sim run --se-weights 1,3 --ms 20",
    ));
    assert_eq!(column(&rows[..2], "value"), json!([2000, 6000]));
    let occupancy = |index: usize| rows[8 + index]["value"].as_f64().unwrap();
    assert!(
        (occupancy(1) / occupancy(0) - 3.0).abs() < 0.01 && (occupancy(1) - 50.0).abs() < 1.0,
        "{rows:?}"
    );
    assert_eq!((rows.len(), &rows[16]["se"]), (17, &Value::Null));
}

#[test]
fn an_expression_may_leave_dimensions_of_its_own() {
    let line = "--sim gfx1201 stat -m share=reduce(sq_waves,sum,[DIMENSION_SHADER_ARRAY,DIMENSION_WGP])/waves gpmu sim run --se-weights 1,2,3,4 --ms 5";
    let rows = rows(&words(line));
    let shares: Vec<f64> = rows
        .iter()
        .map(|row| (row["value"].as_f64().unwrap() * 1e6).round() / 1e6)
        .collect();
    assert_eq!(
        (column(&rows, "se"), shares),
        (json!([0, 1, 2, 3]), vec![0.1, 0.2, 0.3, 0.4])
    );
}

#[test]
fn repeats_give_the_mean_and_the_extremes_in_every_format() {
    for format in ["json", "csv", "table"] {
        let tree = Tree::new();
        let script = format!(
            "echo >>{0}/n; {GPMU} sim run --ms 5 --waves $(wc -l <{0}/n)0",
            tree.root()
        );
        let output = text(
            &run(&[
                "--sim", "gfx1201", "--format", format, "stat", "-r", "3", "-e", "sq_waves", "sh",
                "-c", &script,
            ])
            .stdout,
        );
        let numbers: Vec<&str> = output
            .split(|c: char| !c.is_ascii_digit())
            .filter(|word| !word.is_empty())
            .take(5)
            .collect();
        assert_eq!(numbers, ["20", "10", "10", "30", "3"], "{output}");
    }
}

#[test]
fn support_is_per_gpu_with_the_reason() {
    for line in [
        "--sim gfx1201,gfx942 list --kind field 804",
        "--sim gfx1201,gfx942 stat -m 804 gpmu sim run --gpu 1 --ms 5",
    ] {
        let rows = rows(&words(line));
        assert!(
            rows[0]["reason"]
                .as_str()
                .unwrap()
                .contains("gfx1201 has no counter sq_valu_mfma_busy_cycles")
        );
        assert_eq!(
            (column(&rows, "field_id"), &rows[1]["reason"]),
            (json!([804, 804]), &Value::Null)
        );
    }
    assert_eq!(
        run(&words("--sim gfx1201 stat -m 800 --gpu 1 true"))
            .status
            .code(),
        Some(2)
    );
}

/// The median of a series over several rounds, in steady work.
fn sampled(metrics: &str, series: &str) -> f64 {
    let server = Server::start(&[
        "--sim",
        "gfx90a",
        "serve",
        "-m",
        metrics,
        "--sample-interval",
        "1",
        "--window",
        "20",
    ]);
    let _load = server.load();
    let mut values = Vec::new();
    eventually("five rounds", || {
        let value = server
            .get("/metrics")
            .lines()
            .find(|line| line.starts_with(series))?
            .rsplit(' ')
            .next()?
            .parse::<f64>()
            .ok();
        values.extend(value.filter(|&value| value > 0.0 && !values.contains(&value)));
        (values.len() == 5).then_some(())
    });
    values.sort_by(f64::total_cmp);
    values[2]
}

#[test]
fn rates_do_not_change_with_the_number_of_groups() {
    let explained = text(&run(&words("explain --arch gfx90a rdc")).stdout);
    assert!(
        explained.ends_with("that is 6 groups, which take turns.\n"),
        "{explained}"
    );
    for (field, series) in [
        ("806", "gpmu_rdc_eval_mem_r_bw{"),
        ("808", "gpmu_rdc_eval_flops_16{"),
    ] {
        let ratio = sampled("rdc", series) / sampled(field, series);
        assert!((ratio - 1.0).abs() < 0.01, "{field}: {ratio}");
    }
}

#[test]
fn a_long_window_holds_up_no_other_field() {
    let server = Server::start(&words(
        "--sim gfx942 serve -m 803,853 --window 853=60000 --sample-interval 50",
    ));
    let page = eventually("the short window", || {
        Some(server.get("/metrics")).filter(|page| page.contains("gpmu_rdc_elapsed_cycles{"))
    });
    assert!(page.contains("name=\"RDC_FI_PROF_SIMD_UTILIZATION\",status=\"unavailable\",reason=\"its first window has not ended\""));
    let cycles = rows(&words("--sim gfx942 stat -m 803 --window 40"))[0]["value"]
        .as_f64()
        .unwrap();
    assert!((cycles / 84e6 - 1.0).abs() < 0.01, "{cycles}");
}

#[test]
fn a_users_file_and_constant_are_used_and_explained() {
    let tree = Tree::new();
    tree.write("mine.yaml", "\u{feff}Lanes:\r\n  architectures:\r\n    gfx12:\r\n      expression: reduce(SQ_WAVES,sum)*wave_front_size*k\r\n");
    let options = format!(
        "--sim gfx1201 --definitions {}/mine.yaml --constant k=2",
        tree.root()
    );
    assert_eq!(
        rows(&words(&format!(
            "{options} stat -m lanes gpmu sim run --waves 10 --ms 5"
        )))[0]["value"],
        640
    );
    let facts = rows(&words(&format!("{options} explain Lanes")));
    assert_eq!(
        column(&facts[1..], "name"),
        json!(["Lanes", "sq_waves", "k", "wave_front_size"])
    );
    assert_eq!(
        (&facts[2]["group"], &facts[3]["text"]),
        (&json!(1), &json!("from --constant"))
    );
    let output = run(&["--sim", "gfx1201", "stat", "-m", "1 + wavez", "true"]);
    assert!(
        output.status.code() == Some(2)
            && text(&output.stderr).ends_with("1 + wavez\ngpmu:       ^\n"),
        "{output:?}"
    );
}

#[test]
#[ignore = "needs tmux"]
fn top_fills_a_small_terminal_and_obeys_its_keys() {
    let tree = Tree::new();
    let tmux = |arguments: &[&str]| {
        text(
            &Command::new("tmux")
                .args(["-u", "-S"])
                .arg(tree.place("socket"))
                .args(arguments)
                .output_in_time()
                .unwrap()
                .stdout,
        )
    };
    let top = format!(
        "GPMU_CONFIG=/dev/null timeout --foreground 200 {GPMU} --sim gfx1201,gfx942 top -I 100"
    );
    tmux(&["new", "-d", "-x", "80", "-y", "24", &top]);
    let shows = |words: &[&str]| {
        eventually(words[0], || {
            words
                .iter()
                .all(|word| tmux(&["capture-pane", "-p"]).contains(word))
                .then_some(())
        })
    };
    shows(&[
        "se=3",
        "simulated",
        "by wgp",
        "junction",
        "lds conflict",
        "2.0 GiB",
        "q quit",
    ]);
    tmux(&["send-keys", "Right", "m"]);
    shows(&["xcc=7", "gfx942", "valu_busy_percent"]);
    tmux(&["send-keys", "q"]);
    eventually("the end", || {
        tmux(&["list-sessions"]).is_empty().then_some(())
    });
}
