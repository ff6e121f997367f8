//! `gpmu record`, its file, and `gpmu diff`.

mod common;

use std::process::Stdio;
use std::time::Duration;

use common::{GPMU, Tree, column, command, eventually, rows, run, text, words};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use serde_json::{Value, json};

fn record(tree: &Tree, name: &str, rest: &str) -> String {
    let output = run(&words(&format!(
        "--sim gfx1201 record -o {} {rest}",
        tree.at(name)
    )));
    assert!(output.status.success(), "{output:?}");
    tree.at(name)
}

fn report(input: &str) -> Value {
    serde_json::from_slice(&run(&["--format", "json", "report", input]).stdout).unwrap()
}

#[test]
fn the_findings_name_each_kernels_bottleneck_on_radeon_and_instinct() {
    let pairs = |rows: &[Value]| {
        rows.iter()
            .map(|row| format!("{} {}", row["name"], row["bottleneck"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    for chip in ["gfx1201", "gfx90a"] {
        let tree = Tree::new();
        assert!(
            run(&words(&format!(
                "--sim {chip} record -o {} gpmu sim app --steps 1 --scale 400",
                tree.at("a")
            )))
            .status
            .success()
        );
        let report = report(&tree.at("a"));
        assert_eq!(
            pairs(report["kernels"].as_array().unwrap()),
            pairs(&rows(&words("sim app --list"))),
            "{chip}"
        );
        assert!(
            report["summary"]["simulated"] == true
                && report["summary"]["energy_j"].as_f64() > Some(0.0)
        );
        assert!(
            report["system"]
                .as_array()
                .unwrap()
                .iter()
                .any(|sensor| sensor["name"] == "cpu_busy_percent")
        );
        assert_eq!(
            column(report["scopes"].as_array().unwrap(), "kernel_calls"),
            json!([5, 2, 3])
        );
    }
}

#[test]
fn diff_passes_noise_and_fails_a_slower_kernel() {
    let tree = Tree::new();
    let app = |name, options| {
        record(
            &tree,
            name,
            &format!("--no-counters gpmu sim app --steps 60 --scale 1 --noise 10 {options}"),
        )
    };
    let (a, b, slow) = (
        app("a", "--seed 1"),
        app("b", "--seed 2"),
        app("c", "--seed 3 --slow transpose"),
    );
    assert_eq!(run(&["diff", &a, &b]).status.code(), Some(0));
    let output = run(&["diff", &a, &slow]);
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(
        text(&output.stderr)
            .lines()
            .map(|line| &line[..27])
            .collect::<Vec<_>>(),
        ["gpmu: regression: transpose"]
    );
    assert_eq!(
        [
            run(&["diff", &slow, &a]),
            run(&["diff", "--threshold", "20", &a, &slow])
        ]
        .map(|output| output.status.code()),
        [Some(0); 2]
    );
}

#[test]
fn a_kill_at_any_moment_leaves_a_file_that_opens_and_no_child() {
    let mut random = fastrand::Rng::with_seed(11);
    for round in 0..12 {
        let tree = Tree::new();
        let script = format!(
            "echo $$ >{}; exec {GPMU} sim app --steps 9999 --scale 5",
            tree.at("pid")
        );
        let arguments = [
            "--sim",
            "gfx1201",
            "record",
            "-I",
            "1",
            "-o",
            &tree.at("a"),
            "sh",
            "-c",
            &script,
        ];
        let mut recorder = command(&arguments)
            .env("TMPDIR", tree.root())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the file", || tree.place("a").exists().then_some(()));
        let calls = || {
            rows(&["kernels", &tree.at("a")])
                .iter()
                .map(|row| row["calls"].as_u64().unwrap())
                .sum::<u64>()
        };
        let seen = if round % 3 == 0 {
            eventually("kernels", || Some(calls()).filter(|&calls| calls > 0))
        } else {
            0
        };
        std::thread::sleep(Duration::from_millis(random.u64(..500)));
        // Half of them aim at the middle of a transaction.
        (0..200_000).find(|_| round % 2 == 0 || tree.place("a-journal").exists());
        recorder
            .kill()
            .and_then(|()| recorder.wait_in_time())
            .unwrap();
        let problems = report(&tree.at("a"))["problems"].clone();
        assert!(
            calls() >= seen
                && problems.as_array().unwrap().len() == 1
                && problems.to_string().contains("cut off"),
            "{problems}"
        );
        let pid = std::fs::read_to_string(tree.place("pid")).unwrap_or_default();
        let state = || std::fs::read_to_string(format!("/proc/{}/status", pid.trim())).ok();
        eventually("the child's end", || {
            state()
                .is_none_or(|status| status.contains("zombie"))
                .then_some(())
        });
    }
}

#[test]
fn version_1_opens_whole_and_a_newer_one_is_refused() {
    let (tree, fixture) = (
        Tree::new(),
        common::checkout("userspace/frontends/gpmu/tests/data/version-1.gpmu"),
    );
    let (old, copy) = (report(fixture.to_str().unwrap()), tree.at("copy.gpmu"));
    assert_eq!(
        json!([
            old["summary"]["kernel_ns"],
            old["copies"][0]["bytes"],
            old["scopes"][1]["name"],
            old["problems"]
        ]),
        json!([140_000_000, 64 << 20, "step/forward", []])
    );
    assert_eq!(
        rows(&[
            "kernels",
            "--by",
            "gpu",
            "-m",
            "waves",
            fixture.to_str().unwrap()
        ])[0]["total"],
        224_032
    );
    assert!(
        run(&["export", fixture.to_str().unwrap(), "-o", &copy])
            .status
            .success()
    );
    assert_eq!(report(&copy), old);
    rusqlite::Connection::open(&copy)
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    assert!(
        text(&run(&["report", &copy]).stderr)
            .contains("format version 99, and this gpmu reads up to 1; upgrade gpmu")
    );
    gpmu_corpus::docs::check_generated(
        "docs/recording.md",
        "schema",
        &format!("```sql\n{}```\n", gpmu_profile::store::SCHEMA),
    );
}

/// It notes its arguments, runs the program, and writes what rocprofv3 would.
const ROCPROFV3: &str = r#"echo "$*" >"$0.arguments"
while [ "$1" != -- ]; do [ "$1" != -d ] || out=$2; [ "$1" != --pmc ] || pmc=1; shift; done
shift
"$@"; status=$?
printf 'Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\nKERNEL_DISPATCH,Agent 1,1,"scale(float*)",100,350\n' >"$out/7_kernel_trace.csv"
[ -z "$pmc" ] || printf 'Agent_Id,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\nAgent 1,1,"scale(float*)",SQ_WAVES,64\n' >"$out/7_counter_collection.csv"
exit $status"#;

#[test]
fn each_mode_runs_rocprofv3_as_it_should() {
    let tree = Tree::new();
    let rocprof = tree.script("rocprofv3", ROCPROFV3);
    let record = |mode: &str| {
        let status = format!("{GPMU} --format csv sim status; exit 7");
        let arguments = [
            "--sim",
            "gfx942",
            "record",
            "--mode",
            mode,
            "-o",
            &tree.at(mode),
            "sh",
            "-c",
            &status,
            "$(x); y",
        ];
        let output = command(&arguments)
            .env("GPMU_ROCPROFV3", &rocprof)
            .output_in_time()
            .unwrap();
        assert_eq!(output.status.code(), Some(7));
        let is_counting = !text(&output.stdout).contains(",0,0,0,false");
        (
            std::fs::read_to_string(tree.place("rocprofv3.arguments")).unwrap_or_default(),
            is_counting,
            column(&rows(&["kernels", &tree.at(mode)]), "total_ns"),
        )
    };
    assert_eq!(record("monitor"), (String::new(), true, json!([])));
    let (arguments, is_counting, times) = record("trace");
    assert!(
        is_counting
            && times == json!([250])
            && arguments.starts_with("--kernel-trace")
            && arguments.ends_with(" $(x); y\n")
            && !arguments.contains("--pmc")
    );
    let (arguments, is_counting, times) = record("counters");
    assert!(
        !is_counting && times == json!([250]) && arguments.contains("--pmc GRBM_COUNT"),
        "{arguments}"
    );
    assert_eq!(
        rows(&["kernels", "-m", "waves", &tree.at("counters")])[0]["value"],
        64
    );
}

#[test]
fn what_is_not_available_is_said_with_what_was_done_instead() {
    let tree = Tree::new();
    let output = command(&[
        "--sysfs",
        tree.root(),
        "record",
        "-o",
        &tree.at("a"),
        "/bin/true",
    ])
    .env("PATH", "")
    .env("ROCM_PATH", tree.root())
    .output_in_time()
    .unwrap();
    assert!(
        output.status.success()
            && text(&output.stderr).contains(
                "rocprofv3 is not installed, so no kernels are recorded; it records in mode monitor"
            )
    );
    assert_eq!(report(&tree.at("a"))["summary"]["mode"], "monitor");
}

#[test]
#[ignore = "needs clang-22"]
fn compiled_kernels_have_clangs_occupancy_and_are_found_in_programs() {
    let (tree, source) = (
        Tree::new(),
        common::checkout("userspace/frontends/gpmu/tests/data/kernels.hip"),
    );
    let clang = |options: &str| {
        common::other(
            "clang-22",
            &words(&format!(
                "-x hip -nogpulib -nogpuinc -O2 {} {options}",
                source.display()
            )),
        )
    };
    for chip in [
        "gfx908",
        "gfx90a",
        "gfx950",
        "gfx1010",
        "gfx1030",
        "gfx1101",
        "gfx1103",
        "gfx1201",
        "gfx1201 -mwavefrontsize64",
        "gfx1100 -mcumode",
        "gfx1250",
    ] {
        let assembly = clang(&format!(
            "--offload-device-only -S -o - --offload-arch={chip}"
        ));
        let expected: Vec<u32> = assembly
            .lines()
            .filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse().ok())
            .collect();
        clang(&format!(
            "--offload-device-only -c -o {} --offload-arch={chip}",
            tree.at("bundle")
        ));
        let found = rows(&["occupancy", &tree.at("bundle")]);
        assert_eq!(column(&found, "waves_per_simd"), json!(expected), "{chip}");
        assert!(
            found[3]["vgpr_spills"].as_u64() > Some(0)
                || found[3]["scratch_bytes"].as_u64() > Some(0),
            "{chip}"
        );
    }
    // The library has the kernels, compressed; the program only links to it.
    let (library, program) = (tree.at("libkernels.so"), tree.at("program"));
    clang(&format!(
        "-g -fPIC -c -o {library}.o --offload-arch=gfx942,gfx1201 --offload-compress"
    ));
    common::other("g++", &["-shared", "-o", &library, &format!("{library}.o")]);
    tree.write("main.c", "int main(void) { return 0; }");
    common::other(
        "gcc",
        &[
            "-o",
            &program,
            &tree.at("main.c"),
            "-Wl,--no-as-needed",
            &library,
        ],
    );
    assert_eq!(rows(&["occupancy", &library]).len(), 8);
    let recording = tree.at("a.gpmu");
    let recorded = command(&["--sim", "gfx942", "record", "-o", &recording, &program])
        .env("GPMU_ROCPROFV3", tree.script("rocprofv3", ROCPROFV3))
        .status_in_time();
    assert!(recorded.unwrap().success());
    assert_eq!(
        column(&rows(&["occupancy", &recording]), "waves_per_simd"),
        json!([8])
    );
    let lines = rows(&["isa", &recording, "-k", "scale"]);
    assert!(
        lines
            .iter()
            .all(|line| line["arch"] == "gfx942" && line["function"] == "scale(float*)")
            && lines[0]["offset"] == 0
    );
    assert!(
        lines.iter().any(
            |line| line["text"].as_str().unwrap().starts_with("global_store")
                && line["source"].as_str().unwrap().ends_with("kernels.hip:17")
        ),
        "{lines:?}"
    );
}
