//! `gpmu job`, held against the simulator's own account of its energy.

use std::ops::RangeInclusive;
use std::process::Output;

use gpmu_corpus::wait::RunInTime;
use serde_json::{Value, json};

use crate::common::{
    Server, Tree, assert_contains, assert_near, column, number, parse_rows, run_line, stderr,
    stdout, wait_until, words,
};
use crate::page::Page;

const GIB: f64 = (1u64 << 30) as f64;

/// A simulator that outlives any exporter, and a folder for the accounts.
struct Node {
    simulator: Server,
    jobs: Tree,
}

impl Node {
    fn new(gpus: &str) -> Self {
        Self {
            simulator: Server::start(&["--sim", gpus, "serve"]),
            jobs: Tree::new(),
        }
    }

    fn start_exporter(&self) -> Server {
        self.start_exporter_with("-I 20")
    }

    fn start_exporter_with(&self, options: &str) -> Server {
        let line = format!("serve {options} --jobs {}", self.jobs.root());
        Server::start_command(self.simulator.client(&line))
    }

    fn job(&self, line: &str) -> Output {
        self.simulator
            .run(&format!("job {line} --jobs {}", self.jobs.root()))
    }

    fn stop(&self, id: &str) -> Vec<Value> {
        parse_rows(&self.job(&format!("stop {id} --format json")))
    }

    /// Runs `action`, and returns the simulator's energy just before and just after.
    fn energy_around(&self, action: impl FnOnce()) -> RangeInclusive<f64> {
        let energy =
            || number(&parse_rows(&self.simulator.run("sim energy --format json"))[0]["energy_j"]);
        let before = energy();
        action();
        before..=energy()
    }

    /// Runs a job on the first GPU, and checks its energy against the simulator's.
    fn check_energy(&self, work: impl FnOnce()) -> Value {
        let start = self.energy_around(|| drop(self.job("start 1")));
        work();
        let mut rows = Vec::new();
        let end = self.energy_around(|| rows = self.stop("1"));

        let least = 0.99 * (end.start() - start.end());
        let most = 1.01 * (end.end() - start.start());
        let energy = number(&rows[0]["energy_j"]);
        assert!(
            (least..most).contains(&energy),
            "{least} to {most}: {}",
            rows[0]
        );
        rows.remove(0)
    }
}

/// Waits until an exporter has sampled a job for this many seconds.
pub fn wait_until_sampled(simulator: &Server, id: &str, jobs: &Tree, seconds: f64) {
    let line = format!("job show {id} --format json --jobs {}", jobs.root());
    wait_until("samples", || {
        let row = &parse_rows(&simulator.run(&line))[0];
        number(&row["duration_s"]) * number(&row["sampled_percent"]) / 100.0 >= seconds
    });
}

#[test]
fn a_jobs_energy_is_the_simulators_also_across_a_restart() {
    let node = Node::new("gfx942");
    let mut exporter = Some(node.start_exporter());
    let row = node.check_energy(|| {
        node.simulator.run("sim run --ms 1500");
        // The exporter is killed, and all of the next workload falls into the gap.
        exporter.as_mut().unwrap().child.kill().unwrap();
        node.simulator.run("sim run --ms 700");
        exporter = Some(node.start_exporter());
        node.simulator.run("sim run --ms 2500");
    });

    assert_eq!(
        [&row["energy_source"], &row["energy_status"]],
        ["counter", "measured"]
    );
    assert!(number(&row["energy_j"]) > 675.0 * 4.7, "{row}");
    assert!(number(&row["sampled_percent"]) < 95.0, "{row}");
    assert_eq!(row["resets"], 0);
}

#[test]
fn without_an_exporter_the_counters_of_the_gpu_still_tell() {
    let node = Node::new("gfx942+correctable-error");
    let row = node.check_energy(|| {
        node.simulator.run("sim fault overheat --ms 400");
        node.simulator.run("sim fault correctable-error");
        node.simulator.run("sim run --ms 1000");
    });

    assert_near(number(&row["throttled_thermal_s"]), 0.4, 0.1);
    assert_eq!([&row["ecc_correctable"], &row["ecc_uncorrectable"]], [1, 0]);
    for column in ["busy_percent", "peak_vram_bytes", "peak_power_w", "resets"] {
        assert!(row[column].is_null(), "{column} in {row}");
    }
    assert_contains(&row["reason"], "run 'gpmu serve'");
}

#[test]
fn a_radeons_energy_needs_samples_and_a_gap_makes_it_an_estimate() {
    let node = Node::new("gfx1201");
    let _load = node.simulator.load();
    node.simulator.wait_for_metrics("\"} 270\n");

    node.job("start alone");
    assert_eq!(column(&node.stop("alone"), "energy_j"), json!([null]));

    let mut exporter = None;
    let row = node.check_energy(|| {
        std::thread::sleep(std::time::Duration::from_millis(600));
        exporter = Some(node.start_exporter());
        wait_until("enough samples", || {
            let rows = parse_rows(&node.job("show 1 --format json"));
            number(&rows[0]["sampled_percent"]) > 75.0
        });
    });
    assert_eq!(
        [&row["energy_source"], &row["energy_status"]],
        ["integrated-power", "estimated"]
    );
    assert_near(number(&row["mean_power_w"]), 270.0, 0.01);
    assert_near(number(&row["busy_percent"]), 100.0, 0.01);
}

#[test]
fn a_job_on_some_partitions_gets_their_use_and_the_trouble_of_their_gpu() {
    let jobs = Tree::new();
    let option = format!("--jobs {}", jobs.root());
    let line = format!(
        "--sim gfx942-cpx serve -I 20 -m gpu_active_percent --sample-interval 200 {option}"
    );
    let server = Server::start(&words(&line));
    let _loads = [0, 2].map(|gpu| server.load_gpu(gpu));
    let busy = "gpmu_gpu_busy_ratio";
    Page::when(&server, "the work", |page| {
        page.values(busy).iter().sum::<f64>() == 2.0
    });

    server.run(&format!("job start 5 --gpu 2-3 {option}"));
    let show = format!("job show 5 --format json {option}");
    wait_until("windows", || {
        let rows = parse_rows(&server.run(&show));
        rows.iter()
            .all(|row| row["windows"].as_u64() >= Some(2) && row["peak_vram_bytes"].is_number())
    });
    server.run("sim fault uncorrectable-error");
    server.run("sim fault reset");
    let rows = parse_rows(&server.run(&format!("job stop 5 --format json {option}")));

    assert_eq!(column(&rows, "gpu"), json!([2, 3]));
    assert_near(number(&rows[0]["busy_percent"]), 100.0, 0.01);
    assert_near(number(&rows[0]["metric_gpu_active_percent"]), 100.0, 1.0);
    assert_eq!(number(&rows[0]["peak_vram_bytes"]), 2.0 * GIB);
    for name in [
        "busy_percent",
        "metric_gpu_active_percent",
        "peak_vram_bytes",
    ] {
        assert_eq!(number(&rows[1][name]), 0.0, "{name}");
    }
    assert_eq!(column(&rows, "ecc_uncorrectable"), json!([1, null]));
    assert_eq!(column(&rows, "resets"), json!([1, null]));
    assert_eq!(column(&rows, "shared"), json!([true, null]));
    assert_contains(&rows[0]["reason"], "those of the whole GPU");
    let for_people = server.run(&format!("job show 5 {option}"));
    assert_contains(stderr(&for_people), "a count is that of one window");
}

#[test]
fn an_exporter_that_ends_leaves_its_last_windows_in_the_account() {
    let jobs = Tree::new();
    let option = format!("--jobs {}", jobs.root());
    // The exporter ends long before its second interval.
    let line = format!("--sim gfx1201 serve -I 600000 -m waves --sample-interval 300 {option}");
    let server = Server::start(&words(&line));
    server.run(&format!("job start 1 {option}"));
    // No two windows of the work have the same count, and the second has begun during the job.
    let _load = server.load();
    let mut counts = Vec::new();
    wait_until("two windows", || {
        counts.extend(Page::of(&server).values("gpmu_metric_waves"));
        counts.retain(|&count| count > 0.0);
        counts.dedup();
        counts.len() >= 2
    });
    drop(server);

    let rows = parse_rows(&run_line(&format!("job show 1 --format json {option}")));
    assert!(rows[0]["metric_waves"].as_f64() > Some(0.0), "{rows:?}");
}

#[test]
fn a_reset_that_ends_a_job_is_that_jobs_and_not_the_next_ones() {
    let node = Node::new("gfx1201");
    let _exporter = node.start_exporter_with("-I 1000");
    node.job("start hung");
    wait_until_sampled(&node.simulator, "hung", &node.jobs, 0.1);
    node.simulator.run("sim fault reset");
    let hung = node.stop("hung");

    node.job("start next");
    wait_until_sampled(&node.simulator, "next", &node.jobs, 0.1);
    let next = node.stop("next");

    assert_eq!([&hung[0]["resets"], &next[0]["resets"]], [1, 0]);
}

#[test]
fn a_job_whose_end_no_exporter_saw_says_that_a_reset_may_be_missing() {
    let node = Node::new("gfx1201");
    let exporter = node.start_exporter_with("-I 1000");
    node.job("start 1");
    wait_until_sampled(&node.simulator, "1", &node.jobs, 0.1);
    drop(exporter);
    node.simulator.run("sim fault reset");
    let rows = node.stop("1");

    assert_eq!(rows[0]["resets"], 0);
    assert_contains(&rows[0]["reason"], "a reset in that time may be missing");
}

/// Runs `gpmu job` as slurmd runs a prolog or an epilog. It must succeed.
fn as_slurmd(node: &Node, script: &str, line: &str, variables: &[(&str, &str)]) -> Output {
    let mut command = node.simulator.client(line);
    command.env("GPMU_JOBS", node.jobs.root());
    command.env("SLURM_SCRIPT_CONTEXT", format!("{script}_slurmd"));
    command.envs(variables.iter().copied());
    let output = command.output_in_time().unwrap();
    assert!(output.status.success(), "{output:?}");
    output
}

#[test]
fn the_prolog_and_the_epilog_need_no_arguments() {
    let node = Node::new("4xgfx942");
    let job = [
        ("SLURM_JOB_ID", "4711"),
        ("SLURM_JOB_USER", "ada"),
        ("SLURM_JOB_GPUS", "1,3"),
    ];
    as_slurmd(&node, "prolog", "job start", &job);
    let rows = parse_rows(&as_slurmd(&node, "epilog", "job stop --format json", &job));

    assert_eq!(
        column(&rows, "pci_address"),
        json!(["0000:02:00.0", "0000:04:00.0"])
    );
    assert_eq!([&rows[0]["job_id"], &rows[0]["user"]], ["4711", "ada"]);
    // The summary is kept, in case the epilog's output is lost.
    assert_eq!(node.stop("4711"), rows);
    assert_contains(stdout(&node.job("show 4711")), "Job 4711 of ada");
}

#[test]
fn neither_a_job_without_gpus_nor_an_error_drains_the_node() {
    let node = Node::new("gfx942");
    let without_gpus = [("SLURM_JOB_ID", "1")];
    as_slurmd(&node, "prolog", "job start", &without_gpus);
    let summary = as_slurmd(&node, "epilog", "job stop --format json", &without_gpus);
    assert_eq!(stdout(&summary).trim(), "[]");
    assert!(node.jobs.is_empty());

    let unknown_gpu = [("SLURM_JOB_ID", "2"), ("SLURM_JOB_GPUS", "0-99999999999")];
    let output = as_slurmd(&node, "prolog", "job start", &unknown_gpu);
    assert_contains(stderr(&output), "there is no GPU 1");
}

#[test]
fn a_second_start_loses_nothing_and_a_stopped_id_can_be_used_again() {
    let node = Node::new("2xgfx942");
    node.job("start 1 --gpu 0");
    assert_contains(stderr(&node.job("start 1 --gpu 1")), "started before");
    assert_eq!(column(&node.stop("1"), "gpu"), json!([0]));

    node.job("start 1 --gpu 1");
    assert_eq!(column(&node.stop("1"), "gpu"), json!([1]));
}

#[test]
fn a_damaged_account_is_named_and_harms_no_other() {
    let node = Node::new("gfx942");
    node.jobs.write("bad.running.json", "{\"version\": 1,");
    node.jobs.write("new.running.json", "{\"version\": 2}");
    let _exporter = node.start_exporter();
    node.job("start good");
    wait_until_sampled(&node.simulator, "good", &node.jobs, 0.1);

    let output = node.job("show --format json");
    assert_eq!(column(&parse_rows(&output), "job_id"), json!(["good"]));
    assert_contains(stderr(&output), "bad.running.json is damaged");
    assert_contains(
        stderr(&output),
        "new.running.json was written by a newer gpmu",
    );
    assert_eq!(node.jobs.read("bad.running.json"), "{\"version\": 1,");
}

#[test]
fn mistakes_get_their_remedies() {
    let cases = [
        ("job start ../etc", 2, "letters, digits"),
        ("job start 1 --gpu one", 2, "such as 0,4-7"),
        ("--sim gfx942 job start 1", 2, "set GPMU_SIM"),
        ("job stop 1", 1, "has no job 1"),
    ];
    for (line, status, remedy) in cases {
        let output = run_line(line);
        assert_eq!(output.status.code(), Some(status), "{line}");
        assert_contains(stderr(&output), remedy);
    }
}
