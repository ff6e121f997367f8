//! Pins what every command prints, as a table, as JSON and as CSV.
//!
//! The inputs are all our own: a recording of the simulator, synthetic thread traces, and the small
//! files of `tests/cases`. A table may change freely. JSON and CSV are released, so their snapshots
//! may only gain columns. To accept a change, run the tests with `INSTA_UPDATE=always`.

mod common;

use std::fmt::Write;
use std::process::Output;

use common::{Tree, checkout, command, other, text, words};
use gpmu_corpus::wait::RunInTime;

const FORMATS: [&str; 3] = ["table", "json", "csv"];

/// A folder with the inputs. Commands run inside it, so that no absolute path is printed.
struct Inputs {
    tree: Tree,
}

impl Inputs {
    fn new() -> Self {
        let tree = Tree::new();
        let copies = [
            ("tests/cases", "cases"),
            (
                "userspace/frontends/gpmu/tests/data/version-1.gpmu",
                "app.gpmu",
            ),
        ];
        for (source, name) in copies {
            let source = checkout(source);
            other("cp", &["-r", source.to_str().unwrap(), &tree.at(name)]);
        }
        Self { tree }
    }

    /// Adds synthetic thread traces. `slower` has the kernel of `gfx942`, with a longer loop.
    fn with_traces(self) -> Self {
        for arguments in [
            "gfx942 --engines 2 --iterations 3",
            "slower --engines 2 --iterations 4",
            "gfx1201 --engines 1 --iterations 3 --arch gfx1201",
            "two-runs/first --engines 1 --iterations 3 --name first",
            "two-runs/second --engines 1 --iterations 2 --name second",
        ] {
            let output = self.run(&format!("trace sample --rounds 1 {arguments}"));
            assert!(output.status.success(), "{output:?}");
        }
        self
    }

    /// Adds a kernel trace in which `gemm` takes about this long, and `copy` about 5 µs.
    fn with_kernel_trace(self, name: &str, gemm_ns: u64) -> Self {
        let mut table = String::from("Kernel_Name,Start_Timestamp,End_Timestamp\n");
        for call in 0..20 {
            let start_ns = 5_000_000_000 + call * 1_000_000;
            let noise_ns = call * 37 % 101;
            let gemm_end_ns = start_ns + gemm_ns + noise_ns;
            let copy_end_ns = gemm_end_ns + 5_000 + noise_ns;
            writeln!(table, "gemm,{start_ns},{gemm_end_ns}").unwrap();
            writeln!(table, "copy,{gemm_end_ns},{copy_end_ns}").unwrap();
        }
        self.tree.write(name, table);
        self
    }

    fn run(&self, line: &str) -> Output {
        command(&words(line))
            .current_dir(self.tree.root())
            .output_in_time()
            .unwrap()
    }

    /// Returns the commands as a terminal would show them. Messages go only with tables.
    fn transcript(&self, format: &str, lines: &[&str]) -> String {
        let mut transcript = String::new();
        for line in lines {
            let output = self.run(&format!("--format {format} {line}"));
            writeln!(transcript, "$ gpmu {line}").unwrap();
            transcript += &text(&output.stdout);
            if format == "table" {
                transcript += &text(&output.stderr);
            }
            writeln!(transcript, "[{}]\n", output.status).unwrap();
        }
        transcript
    }

    fn check(&self, name: &str, lines: &[&str]) {
        for format in FORMATS {
            check_snapshot(&format!("{name}.{format}"), &self.transcript(format, lines));
        }
    }
}

fn check_snapshot(name: &str, content: &str) {
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, content);
    });
}

#[test]
fn devices_events_and_metrics() {
    Inputs::new().check(
        "catalogue",
        &[
            "--sim gfx1201,gfx942 devices",
            "--sim gfx1103 devices --units",
            "--sysfs cases/mi250/sys devices",
            "list --arch gfx1201 wave",
            "list --arch gfx942 --kind metric",
            "list --arch gfx942 --kind field",
            "explain --arch gfx1201 l2_hit_percent occupancy_percent",
            "explain --arch gfx942 memory_peak_percent",
            "explain --arch gfx942 no_such_metric",
        ],
    );
}

#[test]
fn the_simulator() {
    Inputs::new().check(
        "simulator",
        &[
            "sim list",
            "sim app --list",
            "--sim gfx1103 sim truth --waves 1000",
            "--sim gfx1201 sim status",
        ],
    );
}

#[test]
fn sensors_and_processes() {
    Inputs::new().check(
        "telemetry",
        &[
            "--sysfs cases/aca/sys telemetry",
            "--sysfs cases/fan-65535/sys telemetry",
            "--sysfs cases/mi250/sys telemetry",
            "--sysfs cases/pidns/sys telemetry -p --procfs cases/pidns/proc",
        ],
    );
}

#[test]
fn a_recording() {
    Inputs::new().check(
        "recording",
        &[
            "report app.gpmu",
            "kernels app.gpmu",
            "kernels app.gpmu --by scope",
            "kernels app.gpmu --by gpu",
            "kernels app.gpmu --counters --top 2",
            "kernels app.gpmu --by scope -m l2_hit_percent,waves",
            "kernels app.gpmu -m default --top 3",
            "occupancy app.gpmu",
            "export app.gpmu",
            "export app.gpmu --table copies",
            "export app.gpmu --table scopes",
        ],
    );
}

#[test]
fn the_files_of_other_profilers() {
    Inputs::new().check(
        "imports",
        &[
            "report cases/traced-passes",
            "report cases/rdna-auto",
            "report cases/pcs",
            "kernels cases/two-hosts",
            "kernels cases/ranks-passes --counters",
            "kernels cases/nps4 -m default",
            "kernels cases/rdna-fetch0 -m fetch_size_kib",
            "kernels cases/roctx-quotes --by scope",
            "kernels cases/perf/summary.txt --counters",
            "export cases/replay-csv --table counts",
            "export cases/perf/summary.txt --table samples",
            "trace hotspots cases/pcs",
            "occupancy cases/static-lds",
            "occupancy cases/triton",
            "occupancy --arch gfx942 --vgpr 130 --lds 8192",
            "isa cases/triton",
            "report no-such-file",
        ],
    );
}

#[test]
fn differences() {
    let inputs = Inputs::new()
        .with_traces()
        .with_kernel_trace("before/kernel_trace.csv", 100_000)
        .with_kernel_trace("after/kernel_trace.csv", 120_000);
    inputs.check(
        "diff",
        &[
            "diff before after",
            "diff after before",
            "diff before after --threshold 25",
            "diff app.gpmu before",
            "diff gfx942 slower --top 6",
            "diff gfx942 slower --kernels",
        ],
    );
}

#[test]
fn the_reports_of_thread_traces() {
    Inputs::new().with_traces().check(
        "trace-reports",
        &[
            "report gfx942 --top 3",
            "report two-runs --top 1",
            "kernels two-runs",
            "occupancy gfx1201",
            "export gfx942",
            "trace runs two-runs",
            "trace dispatches two-runs",
            "trace hotspots two-runs --top 2",
        ],
    );
}

#[test]
fn the_instructions_of_thread_traces() {
    Inputs::new().with_traces().check(
        "trace-instructions",
        &[
            "trace stats gfx942",
            "trace stats gfx942 --by source --hidden",
            "trace stats gfx1201 --by source --mode mean",
            "trace stats gfx942 --mode max --wave 1 --range 900:1400",
            "trace hotspots gfx942 --top 4",
            "trace hotspots gfx1201 --bins 4",
            "trace events gfx942 --wave 0 --range 0:1200",
            "trace deps gfx942",
            "trace branches gfx1201",
            "trace loops gfx942",
            "trace flame gfx942 --by source",
        ],
    );
}

#[test]
fn the_waves_of_thread_traces() {
    Inputs::new().with_traces().check(
        "trace-waves",
        &[
            "trace waves gfx942 --se 1 --simd 0",
            "trace pipes gfx942 --se 0 --simd 0",
            "trace states gfx1201",
            "trace states gfx942 --bins 2",
            "trace occupancy gfx942",
            "trace occupancy gfx1201 --by cu",
            "trace occupancy gfx942 --by se --bins 2",
            "trace occupancy gfx942 --bins 2",
            "trace markers gfx942",
            "trace memory gfx942",
            "trace counters gfx942",
            "trace counters gfx942 -e peak:=max[BUSY_CU_CYCLES] --samples",
            "trace counters gfx942 --raw --se 0 --range 500:600",
            "trace counters gfx1201",
        ],
    );
}

/// These commands print times, which differ from run to run, so only their columns are pinned.
#[test]
fn the_columns_of_live_commands() {
    let inputs = Inputs::new();
    let mut columns = String::new();
    for line in [
        "stat -e sq_waves -- gpmu sim run --ms 10",
        "stat --by se -e sq_waves -m l2_hit_percent -- gpmu sim run --ms 10",
        "stat -r 2 -m l2_hit_percent -- gpmu sim run --ms 10",
        "stat -I 20 -n 1 -e sq_waves",
        "stat --sample -m occupancy_percent",
        "telemetry",
        "doctor",
    ] {
        let json = inputs.run(&format!("--sim gfx1201 --format json {line}"));
        let rows: Vec<serde_json::Map<_, _>> = serde_json::from_slice(&json.stdout).expect(line);
        let names: Vec<&str> = rows[0].keys().map(String::as_str).collect();
        let names = names.join(",");

        let csv = inputs.run(&format!("--sim gfx1201 --format csv {line}"));
        assert_eq!(text(&csv.stdout).lines().next(), Some(names.as_str()));
        writeln!(columns, "$ gpmu {line}\n{names}\n").unwrap();
    }
    check_snapshot("live-columns", &columns);
}
