//! Metrics in `gpmu stat -m`, `explain`, `list`, `serve` and `top`, on simulated GPUs.

mod common;

use std::process::Command;

use common::{
    GPMU, Server, Tree, assert_contains, assert_near, column, digit_runs, exit_code_of, number,
    parse_rows, rows_of, run, run_json, stderr, stderr_of, stdout, stdout_of, string, wait_until,
    words,
};
use gpmu_corpus::wait::RunInTime;
use serde_json::{Value, json};

#[test]
fn the_default_metrics_are_measured_and_show_an_imbalance_of_engines() {
    for chip in ["gfx1201", "gfx942", "gfx1030"] {
        let line = format!("--sim {chip} stat gpmu sim run --se-weights 1,2,3,4 --ms 20");

        let output = run_json(&words(&line));

        let metrics = parse_rows(&output);
        assert!(metrics.len() >= 8, "{metrics:?}");
        for row in &metrics {
            assert!(row["value"].as_f64() > Some(0.0), "{row}");
        }
        assert_contains(stderr(&output), "waves on amdgpu_pmu: imbalanced");
    }
}

#[test]
fn even_work_is_called_balanced() {
    let messages = stderr_of("--sim gfx1201 stat -e sq_waves --by wgp gpmu sim run --ms 5");

    assert_contains(messages, "balanced: all 32");
}

#[test]
fn a_metric_by_engine_uses_that_engines_counts_and_size() {
    let metrics = rows_of(
        "--sim gfx90a stat -m waves,occupancy_percent,l2_hit_percent --by se \
         gpmu sim run --se-weights 1,3 --ms 20",
    );

    // The first two metrics have a row for each of the 8 engines. L2 belongs to no engine.
    assert_eq!(metrics.len(), 17);
    let waves = &metrics[..8];
    let occupancy = &metrics[8..16];
    let l2_hits = &metrics[16];
    assert_eq!(column(&waves[..2], "value"), json!([2000, 6000]));
    let lighter = number(&occupancy[0]["value"]);
    let heavier = number(&occupancy[1]["value"]);
    assert_near(heavier / lighter, 3.0, 0.01);
    assert_near(heavier, 50.0, 1.0);
    assert_eq!(l2_hits["se"], Value::Null);
}

#[test]
fn an_expression_may_leave_a_dimension_unreduced() {
    let share = "share=reduce(sq_waves,sum,[DIMENSION_SHADER_ARRAY,DIMENSION_WGP])/waves";
    let line = format!("--sim gfx1201 stat -m {share} gpmu sim run --se-weights 1,2,3,4 --ms 5");

    let shares = rows_of(&line);

    assert_eq!(column(&shares, "se"), json!([0, 1, 2, 3]));
    for (row, expected) in shares.iter().zip([0.1, 0.2, 0.3, 0.4]) {
        assert_near(number(&row["value"]), expected, 0.5e-6);
    }
}

#[test]
fn repeats_give_the_mean_and_the_extremes_in_every_format() {
    for format in ["json", "csv", "table"] {
        // Each run adds a line to a file, and so starts 10, 20 and then 30 waves.
        let tree = Tree::new();
        let runs = tree.at("runs");
        let script = format!("echo >>{runs}; {GPMU} sim run --ms 5 --waves $(wc -l <{runs})0");
        let line = format!("--sim gfx1201 --format {format} stat -r 3 -e sq_waves sh -c");
        let mut arguments = words(&line);
        arguments.push(&script);

        let printed = stdout(&run(&arguments));

        // The columns are the mean, the standard deviation, the extremes and the number of runs.
        assert_eq!(
            digit_runs(&printed)[..5],
            ["20", "10", "10", "30", "3"],
            "{printed}"
        );
    }
}

#[test]
fn an_rdc_field_that_one_gpu_lacks_has_a_reason_there_and_works_on_the_other() {
    for line in [
        "list --kind field 804",
        "stat -m 804 gpmu sim run --gpu 1 --ms 5",
    ] {
        let fields = rows_of(&format!("--sim gfx1201,gfx942 {line}"));

        assert_eq!(column(&fields, "field_id"), json!([804, 804]));
        let reason = string(&fields[0]["reason"]);
        assert_contains(reason, "gfx1201 has no counter sq_valu_mfma_busy_cycles");
        assert_eq!(fields[1]["reason"], Value::Null);
    }
}

#[test]
fn a_metric_on_a_gpu_that_does_not_exist_is_wrong_usage() {
    assert_eq!(
        exit_code_of("--sim gfx1201 stat -m 800 --gpu 1 true"),
        Some(2)
    );
}

/// Returns the value of the first series on a Prometheus page that starts with `series`.
fn series_value(page: &str, series: &str) -> Option<f64> {
    let line = page.lines().find(|line| line.starts_with(series))?;
    line.rsplit(' ').next()?.parse().ok()
}

/// Serves `metrics` under steady work, and returns the median of one series over five rounds.
fn median_under_load(metrics: &str, series: &str) -> f64 {
    const ROUNDS: usize = 5;
    let line = format!("--sim gfx90a serve -m {metrics} --sample-interval 1 --window 20");
    let server = Server::start(&words(&line));
    let _load = server.load();

    // A value that has not been seen before is from a new round.
    let mut values = Vec::new();
    wait_until("five rounds", || {
        let value = series_value(&server.get("/metrics"), series).unwrap_or(0.0);
        if value > 0.0 && !values.contains(&value) {
            values.push(value);
        }
        values.len() == ROUNDS
    });
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}

#[test]
fn multiplexing_does_not_change_a_rate() {
    let explanation = stdout_of("explain --arch gfx90a rdc");
    assert!(
        explanation.ends_with("that is 6 groups, which are multiplexed.\n"),
        "{explanation}"
    );

    let fields = [
        ("806", "gpmu_rdc_eval_mem_r_bw{"),
        ("808", "gpmu_rdc_eval_flops_16{"),
    ];
    for (field, series) in fields {
        let multiplexed = median_under_load("rdc", series);
        let alone = median_under_load(field, series);

        assert_near(multiplexed / alone, 1.0, 0.01);
    }
}

#[test]
fn a_long_window_holds_up_no_other_field() {
    let line = "--sim gfx942 serve -m 803,853 --window 853=60000 --sample-interval 50";
    let server = Server::start(&words(line));

    let page = server.wait_for_metrics("gpmu_rdc_elapsed_cycles{");

    assert_contains(
        page,
        "name=\"RDC_FI_PROF_SIMD_UTILIZATION\",status=\"unavailable\",\
         reason=\"its first window has not ended\"",
    );
}

#[test]
fn a_field_is_counted_over_its_window() {
    let elapsed = rows_of("--sim gfx942 stat -m 803 --window 40");

    // Field 803 is the elapsed cycles, and 40 ms at 2.1 GHz are 84 million.
    assert_near(number(&elapsed[0]["value"]) / 84e6, 1.0, 0.01);
}

#[test]
fn a_users_definition_and_constant_are_used_and_explained() {
    // The file is as an editor on Windows saves it.
    let definition = [
        "\u{feff}Lanes:",
        "  architectures:",
        "    gfx12:",
        "      expression: reduce(SQ_WAVES,sum)*wave_front_size*k",
        "",
    ];
    let tree = Tree::new();
    tree.write("mine.yaml", definition.join("\r\n"));
    let file = tree.at("mine.yaml");
    let options = format!("--sim gfx1201 --definitions {file} --constant k=2");

    let lanes = rows_of(&format!(
        "{options} stat -m lanes gpmu sim run --waves 10 --ms 5"
    ));
    let facts = rows_of(&format!("{options} explain Lanes"));

    assert_eq!(lanes[0]["value"], 10 * 32 * 2);
    assert_eq!(
        column(&facts[1..], "name"),
        json!(["Lanes", "sq_waves", "k", "wave_front_size"])
    );
    assert_eq!(facts[2]["group"], 1);
    assert_eq!(facts[3]["text"], "from --constant");
}

#[test]
fn an_error_in_an_expression_points_at_its_place() {
    let output = run(&["--sim", "gfx1201", "stat", "-m", "1 + wavez", "true"]);

    assert_eq!(output.status.code(), Some(2));
    let message = stderr(&output);
    assert!(message.ends_with("1 + wavez\ngpmu:       ^\n"), "{message}");
}

/// A tmux server with a socket of its own, which serves as a terminal.
struct Terminal {
    tree: Tree,
}

impl Terminal {
    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-S", &self.tree.at("socket")]);
        stdout(&tmux.args(arguments).output_in_time().unwrap())
    }

    /// Waits until the screen shows all of these texts.
    fn wait_for(&self, texts: &[&str]) {
        wait_until(&texts.join(", "), || {
            let screen = self.tmux(&["capture-pane", "-p"]);
            texts.iter().all(|text| screen.contains(text))
        });
    }
}

#[test]
#[ignore = "needs tmux"]
fn top_fills_a_small_terminal_and_obeys_its_keys() {
    let terminal = Terminal { tree: Tree::new() };
    let top = format!(
        "GPMU_CONFIG=/dev/null timeout --foreground 200 {GPMU} --sim gfx1201,gfx942 top -I 100"
    );

    terminal.tmux(&["new", "-d", "-x", "80", "-y", "24", &top]);
    terminal.wait_for(&["2 GPUs"]);
    terminal.tmux(&["send-keys", "Enter"]);
    terminal.wait_for(&[
        "se=3",
        "simulated",
        "by wgp",
        "junction",
        "lds conflict",
        "2.0 GiB",
        "q quit",
    ]);

    // These keys choose the next GPU and the next metric.
    terminal.tmux(&["send-keys", "Right", "m"]);
    terminal.wait_for(&["xcc=7", "gfx942", "valu_busy_percent"]);

    terminal.tmux(&["send-keys", "q"]);
    wait_until("top to end", || {
        terminal.tmux(&["list-sessions"]).is_empty()
    });
}
