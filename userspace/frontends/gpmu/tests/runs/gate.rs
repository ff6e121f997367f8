//! `gpmu diff` as a gate.

use std::fmt::Write;
use std::process::Output;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::common::*;

const PASS: i32 = 0;
const REGRESSION: i32 = 3;
const STRICT: [&str; 4] = ["--gate", "total,kernel,missing", "--min-share", "1"];

const GEMM: &str = "Cijk_Ailk_Bljk_MT128x128x32";
const COPY: &str = "__amd_rocclr_copyBuffer";

/// A program that runs the same kernels in each step.
#[derive(Clone)]
struct Workload {
    /// The name and the duration of each kernel. A duration of 0 gives a kernel without times.
    kernels: Vec<(String, f64)>,
    steps: usize,
    gap_ns: f64,
    /// The standard deviation of the logarithm of each duration and gap.
    jitter: f64,
    /// The share of the calls that take three times as long.
    outliers: f64,
}

/// Returns a number of the standard normal distribution, by Box and Muller's method.
fn normal(random: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.f64()).cos()
}

impl Workload {
    fn new() -> Self {
        let kernels = [
            ("rms_norm", 150_000.0),
            (GEMM, 1_600_000.0),
            ("gelu", 250_000.0),
            (COPY, 2000.0),
        ];
        Self {
            kernels: kernels.map(|(name, ns)| (name.into(), ns)).into(),
            steps: 30,
            gap_ns: 5000.0,
            jitter: 0.01,
            outliers: 0.0,
        }
    }

    fn with_kernel(mut self, position: usize, name: &str, ns: f64) -> Self {
        self.kernels[position] = (name.into(), ns);
        self
    }

    /// Returns the same program on a GPU that takes so many times as long.
    fn slowed(mut self, factor: f64) -> Self {
        for (_, ns) in &mut self.kernels {
            *ns *= factor;
        }
        self
    }

    /// Writes one run as rocprofv3's kernel trace, and returns its path.
    fn run(&self, tree: &Tree, seed: u64) -> String {
        // The numbers of neighbouring seeds are correlated, and those of their forks are not.
        let mut random = Rng::with_seed(seed).fork();
        let mut text = "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,\
            End_Timestamp\n"
            .to_owned();
        let mut now = 1_000_000;
        let calls = self.kernels.iter().cycle();
        for (id, (name, ns)) in (1..).zip(calls.take(self.steps * self.kernels.len())) {
            let mut noisy = |ns: f64| {
                let outlier = if random.f64() < self.outliers {
                    3.0
                } else {
                    1.0
                };
                (ns * outlier * (self.jitter * normal(&mut random)).exp()) as u64
            };
            let start = now + noisy(self.gap_ns);
            now = start + noisy(*ns);
            let times = if *ns == 0.0 {
                "0,0".to_owned()
            } else {
                format!("{start},{now}")
            };
            writeln!(text, "KERNEL_DISPATCH,1,1,{id},{name},{times}").unwrap();
        }
        let name = format!("{seed}/kernel_trace.csv");
        tree.write(&name, text);
        tree.at(&name)
    }
}

fn diff(baseline: &Workload, other: &Workload, options: &[&str]) -> Output {
    let tree = Tree::new();
    let inputs = ["diff", &baseline.run(&tree, 1), &other.run(&tree, 2)];
    run(&[&inputs[..], options].concat())
}

#[track_caller]
fn assert_status(output: &Output, status: i32) {
    let printed = stdout(output) + &stderr(output);
    assert_eq!(output.status.code(), Some(status), "{printed}");
}

#[test]
fn a_renamed_kernel_that_is_slower_fails() {
    let renamed = |ns| Workload::new().with_kernel(1, "Cijk_Ailk_Bljk_MT256x64x16", ns);
    let as_json = [&STRICT[..], &["--format", "json"]].concat();

    let slower = diff(&Workload::new(), &renamed(1.44 * 1_600_000.0), &as_json);
    let as_fast = diff(&Workload::new(), &renamed(1_600_000.0), &STRICT);

    assert_status(&slower, REGRESSION);
    let row = &parse_rows(&slower)[0];
    assert_eq!(row["name_a"], GEMM);
    assert_near(number(&row["change_percent"]), 44.0, 1.0);
    assert_status(&as_fast, PASS);
}

#[test]
fn a_pattern_pairs_kernels_that_nothing_else_would() {
    let before = Workload::new().with_kernel(1, "solve_by_rows", 1_600_000.0);
    let after = Workload::new().with_kernel(1, "solve_by_columns", 2_000_000.0);

    let unpaired = diff(&before, &after, &[]);
    let paired = diff(&before, &after, &["--pair", "rows|columns"]);

    assert_status(&unpaired, PASS);
    assert_contains(stdout(&unpaired), "'--gate missing'");
    assert_status(&paired, REGRESSION);
}

#[test]
fn a_run_that_takes_longer_fails_although_no_call_does() {
    let twice_as_often = Workload {
        steps: 60,
        ..Workload::new()
    };
    let with_gaps = Workload {
        gap_ns: 814_000.0,
        ..Workload::new()
    };
    for (other, change_percent) in [(twice_as_often, 100.0), (with_gaps, 160.0)] {
        let strict = diff(&Workload::new(), &other, &STRICT);
        let usual = diff(&Workload::new(), &other, &["--format", "json"]);

        assert_status(&strict, REGRESSION);
        assert_status(&usual, PASS);
        assert_contains(stderr(&usual), "'--gate total'");
        let row = &parse_rows(&usual)[0];
        assert_near(number(&row["total_change_percent"]), change_percent, 2.0);
        assert_eq!(row["total_verdict"], "slower");
        assert_eq!(row["regression"], false);
    }
}

#[test]
fn a_main_kernel_without_times_fails() {
    let untimed = Workload::new().with_kernel(1, GEMM, 0.0);

    let output = diff(&Workload::new(), &untimed, &STRICT);

    assert_status(&output, REGRESSION);
    assert_contains(stderr(&output), "has no times");
}

#[test]
fn a_kernel_with_a_tiny_share_does_not_fail() {
    let slower_copy = Workload::new().with_kernel(3, COPY, 2400.0);

    assert_status(&diff(&Workload::new(), &slower_copy, &STRICT), PASS);
    assert_status(&diff(&Workload::new(), &slower_copy, &[]), REGRESSION);
}

#[test]
fn traces_of_different_kernels_fail_with_a_word_about_that() {
    let tree = Tree::new();
    let before = tree.at("before");
    let after = tree.at("after");
    run_ok(&["trace", "sample", &before]);
    run_ok(&[
        "trace", "sample", &after, "--name", "blur", "--arch", "gfx1201",
    ]);

    let output = run_json(&[&["diff", &before, &after][..], &STRICT].concat());

    assert_status(&output, REGRESSION);
    assert_contains(stderr(&output), "different kernels");
    assert_contains(stderr(&output), "blur on gfx12");
    let row = &parse_rows(&output)[0];
    assert_eq!(row["same_kernels"], false);
    assert_eq!(row["regression"], true);
    assert!(integer(&row["cycles_a"]) > 0);
}

/// Has 25 kernels, whose calls vary by 10%, and of which one in 50 takes three times as long.
fn noisy_workload() -> Workload {
    let kernels = (1..=25).map(|number| {
        let name = format!("kernel_{}", char::from(b'a' + number));
        (name, 20_000.0 * f64::from(number))
    });
    Workload {
        kernels: kernels.collect(),
        steps: 20,
        jitter: 0.1,
        outliers: 0.02,
        ..Workload::new()
    }
}

/// Returns how many of so many pairs of runs fail the strict gate.
fn failures(baseline: &Workload, other: &Workload, pairs: u64) -> usize {
    let tree = Tree::new();
    let fails = |pair: &u64| {
        let before = baseline.run(&tree, 2 * pair);
        let after = other.run(&tree, 2 * pair + 1);
        let output = run(&[&["diff", &before, &after][..], &STRICT].concat());
        !output.status.success()
    };
    (0..pairs).filter(fails).count()
}

#[test]
fn noise_alone_seldom_fails_and_a_real_change_in_it_does() {
    let workload = noisy_workload();
    let one_slower = workload
        .clone()
        .with_kernel(24, "kernel_z", 1.3 * 500_000.0);

    let false_alarms = failures(&workload, &workload, 100);

    println!("{false_alarms} false alarms in 100 pairs");
    assert!(false_alarms <= 2);
    assert_eq!(failures(&workload, &one_slower, 10), 10);
    assert_eq!(failures(&workload, &workload.clone().slowed(1.15), 10), 10);
}

#[test]
fn a_mix_of_sizes_under_one_name_does_not_hide_a_change() {
    let sizes_ns = [10_000.0, 900_000.0, 40_000.0, 300_000.0];
    let workload = Workload {
        kernels: sizes_ns.map(|ns| ("convolution".into(), ns)).into(),
        steps: 5,
        jitter: 0.02,
        ..Workload::new()
    };
    let slower = workload.clone().slowed(1.2);

    let rows = parse_rows(&diff(&workload, &slower, &["--format", "json"]));

    assert_eq!(rows[0]["verdict"], "slower");
    assert_eq!(rows[0]["total_verdict"], "slower");
    assert_eq!(failures(&workload, &workload, 30), 0);
}

#[test]
fn several_runs_tell_a_drift_between_runs_from_a_change() {
    let tree = Tree::new();
    let mut seeds = 0..;
    let mut runs = |factors: [f64; 3]| {
        factors.map(|factor| {
            let workload = Workload::new().slowed(factor);
            workload.run(&tree, seeds.next().unwrap())
        })
    };
    let baselines = runs([0.94, 1.0, 1.06]).join(" ");
    let drifted = runs([1.0, 1.07, 1.12]);
    let slower = runs([1.4, 1.5, 1.6]).join(" ");
    let first = baselines.split(' ').next().unwrap();
    let status = |inputs: String| exit_code_of(&format!("diff {inputs}"));

    assert_eq!(status(format!("{first} {}", drifted[1])), Some(REGRESSION));
    let drifted = drifted.join(" ");
    assert_eq!(status(format!("{baselines} --vs {drifted}")), Some(PASS));
    assert_eq!(
        status(format!("{baselines} --vs {slower}")),
        Some(REGRESSION)
    );
    assert_eq!(status(baselines.clone()), Some(2));
}

#[test]
fn a_metric_fails_if_it_moves_the_wrong_way() {
    let tree = Tree::new();
    let with_waves = |waves: u32| {
        let name = format!("{waves}/counter_collection.csv");
        let text = format!(
            "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,\
             Start_Timestamp,End_Timestamp\n1,1,a,SQ_WAVES,{waves},1000,90000\n"
        );
        tree.write(&name, text);
        tree.at(&name)
    };
    let inputs = format!("--arch gfx942 {} {}", with_waves(64), with_waves(128));
    let with_metric = |metric| run_line(&format!("--format json diff {inputs} -m {metric}"));

    let worse = with_metric("waves:lower");
    let uncollected = with_metric("l2_hit_percent");

    assert_status(&worse, REGRESSION);
    assert_eq!(
        column(&parse_rows(&worse), "metric_change_percent"),
        json!([100])
    );
    assert_status(&with_metric("waves:higher"), PASS);
    assert_status(&with_metric("waves"), REGRESSION);
    assert_status(&uncollected, 1);
    assert_contains(stderr(&uncollected), "no kernel has l2_hit_percent");
}

#[test]
fn a_gate_that_can_compare_nothing_does_not_pass() {
    let untimed = Workload::new().slowed(0.0);

    let output = diff(&untimed, &untimed, &["--gate", "total", "--format", "json"]);

    assert_status(&output, 1);
    assert_eq!(parse_rows(&output)[0]["regression"], Value::Null);
}

#[test]
fn markdown_starts_with_the_verdict_and_keeps_names_as_text() {
    let tree = Tree::new();
    let name = "a|b<i>*c*@team";
    let before = Workload::new().with_kernel(1, name, 1_600_000.0);
    let after = Workload::new().with_kernel(1, name, 2_000_000.0);

    let output = diff(&before, &after, &["-o", &tree.at("comment.md")]);

    assert_status(&output, REGRESSION);
    let markdown = tree.read("comment.md");
    assert_contains(markdown.lines().next().unwrap(), "egression");
    assert_contains(&markdown, "| span");
    assert_lacks(&markdown, "gelu");
    assert_lacks(&markdown, name);
}
