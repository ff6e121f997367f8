//! The small inputs of `tests/cases`. Each stands for a kind of fault that real files have.

mod common;

use std::fmt::Write;

use common::{Tree, checkout, column, other, run, text, words};
use serde_json::{Value, json};

/// What gpmu answered.
struct Answer {
    json: Value,
    warnings: String,
}

impl Answer {
    fn rows(&self) -> &[Value] {
        self.json.as_array().unwrap()
    }

    fn column(&self, name: &str) -> Value {
        column(self.rows(), name)
    }

    /// The row of a counter or metric.
    fn metric(&self, name: &str) -> &Value {
        self.rows()
            .iter()
            .find(|row| row["metric"] == name)
            .unwrap_or_else(|| panic!("{name}: {}", self.json))
    }
}

fn case(name: &str) -> String {
    checkout("tests/cases").join(name).display().to_string()
}

/// Runs a command line in which `@` stands for the input.
fn ask(input: &str, line: &str) -> Answer {
    let line = line.replace('@', input);
    let output = run(&[&["--format", "json"], &words(&line)[..]].concat());
    let json =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{line}: {output:?}"));
    Answer {
        json,
        warnings: text(&output.stderr),
    }
}

fn assert_measured(row: &Value, expected: f64) {
    assert_eq!(row["status"], "measured", "{row}");
    assert!(
        (row["value"].as_f64().unwrap() - expected).abs() <= 1e-3 * expected,
        "{row}"
    );
}

fn assert_mentions(said: impl ToString, wanted: &str) {
    let said = said.to_string();
    assert!(said.contains(wanted), "{wanted:?} is not in {said}");
}

/// A scratch copy of some cases.
fn copy_of(names: &[&str]) -> Tree {
    let tree = Tree::new();
    for name in names {
        other("cp", &["-r", &format!("{}/.", case(name)), tree.root()]);
    }
    tree
}

fn read(name: &str) -> String {
    std::fs::read_to_string(case(name)).unwrap()
}

#[test]
fn a_quantity_in_several_rows_is_counted_once() {
    assert_measured(
        &ask(&case("long-channels"), "kernels @ -m l2_hit_percent").json[0],
        90.0,
    );
    assert_measured(
        ask(&case("long-sum-and-channels"), "kernels @ --counters").metric("tcc_hit"),
        900.0,
    );

    let replay = ask(&case("replay-csv"), "kernels @ -m waves,valu_per_wave");
    assert_measured(replay.metric("waves"), 512.0);
    assert_measured(replay.metric("valu_per_wave"), 100.0);
    assert_eq!(replay.column("calls"), json!([1, 1]));
}

#[test]
fn replays_are_told_from_instances_where_times_are_lost() {
    let tree = Tree::new();
    let rows = [
        "SQ_WAVES,200",
        "SQ_WAVES,312",
        "SQ_INSTS_VALU,9",
        "SQ_WAVES,200",
        "SQ_WAVES,312",
    ];
    let rows = rows.map(|row| format!("1,k,5E+12,5E+12,{row}\n")).concat();
    let header = "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value";
    tree.write("counter_collection.csv", format!("{header}\n{rows}"));
    assert_measured(
        ask(tree.root(), "kernels @ --counters").metric("sq_waves"),
        512.0,
    );
}

#[test]
fn a_sum_over_perfs_intervals_is_suspect_if_one_is_lost() {
    let tree = Tree::new();
    tree.write(
        "perf.txt",
        read("perf/summary.txt").replace(",136,", ",about 136,"),
    );
    let answer = ask(tree.root(), "kernels @ --by gpu --counters");
    assert_eq!(answer.metric("sq_waves")["status"], "suspect");
    assert_mentions(answer.warnings, "line 3 is left out");
}

#[test]
fn a_row_whose_fields_have_shifted_is_no_scope() {
    let tree = Tree::new();
    let header =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    let rows = "MARKER_CORE_API,good,1,1,1,5000,6000\nMARKER_CORE_API,a,b,1,1,2,7000,8000\n";
    tree.write("1_marker_api_trace.csv", format!("{header}\n{rows}"));
    let answer = ask(tree.root(), "export @ --table scopes");
    assert_eq!(answer.column("name"), json!(["good"]));
    assert_mentions(answer.warnings, "row 3 is left out");
}

#[test]
fn each_pass_may_have_its_own_kernel_trace() {
    let report = ask(&case("traced-passes"), "report @");
    assert_eq!(report.json["summary"]["dispatches"], 4);
    assert!(report.json["summary"]["busy_percent"].as_f64().unwrap() > 99.0);
    assert_eq!(report.warnings, "");
    assert_measured(
        &ask(&case("traced-passes"), "kernels @ -m l2_hit_percent").json[0],
        90.0,
    );
}

#[test]
fn perfs_summaries_repeats_runs_and_pmus_are_told_apart() {
    let total = |name: &str| ask(&case(name), "kernels @ --by gpu --counters");
    let duration_ns =
        |name: &str| ask(&case(name), "report @").json["summary"]["duration_ns"].clone();

    assert_measured(total("perf/summary.txt").metric("sq_waves"), 235.0);
    assert_eq!(duration_ns("perf/summary.txt"), 258_814_377);
    assert_measured(total("perf/twice.txt").metric("grbm_gui_active"), 1000.0);
    assert_eq!(duration_ns("perf/twice.txt"), 500_000_000);
    assert_eq!(duration_ns("perf/append.txt"), 400_000_000);
    assert_mentions(total("perf/append.txt").warnings, "several runs");
    assert_eq!(
        total("perf/nomerge.txt").column("gpu"),
        json!(["amdgpu_pmu", "amdgpu_pmu1"])
    );
}

#[test]
fn passes_are_joined_by_gpu_and_not_by_the_order_of_pids() {
    let answer = ask(
        &case("ranks-passes"),
        "kernels @ --by gpu -m l2_hit_percent",
    );
    assert_eq!(answer.column("gpu"), json!(["Agent 1", "Agent 2"]));
    assert_measured(&answer.json[0], 90.0);
    assert_measured(&answer.json[1], 10.0);
}

#[test]
fn each_way_to_number_agents_is_heeded() {
    let trace = read("agent-absolute/1_kernel_trace.csv");
    for [big, small] in [
        ["Agent 2", "Agent 3"],
        ["Agent 1", "Agent 2"],
        ["GPU 0", "GPU 1"],
    ] {
        let tree = copy_of(&["agent-absolute"]);
        tree.write(
            "1_kernel_trace.csv",
            trace.replace("Agent 2", big).replace("Agent 3", small),
        );
        let answer = ask(tree.root(), "occupancy @");
        assert_eq!(answer.column("name"), json!(["on_big", "on_small"]));
        assert_eq!(
            answer.column("arch"),
            json!(["gfx1100", "gfx1036"]),
            "{big}"
        );
    }
}

#[test]
fn two_hosts_have_two_gpus_and_two_clocks() {
    let report = ask(&case("two-hosts"), "report @");
    let summary = &report.json["summary"];
    assert_mentions(&summary["gpus"], "hosta: Agent 1");
    assert_mentions(&summary["gpus"], "hostb: Agent 1");
    assert_eq!(summary["kernel_span_ns"], 10_000_000);
    assert_eq!(summary["busy_percent"], 100.0);
    assert_mentions(report.warnings, "2 hosts");
}

#[test]
fn a_kernel_trace_takes_the_counters_of_other_runs() {
    let tree = copy_of(&["traced-passes"]);
    let trace = read("traced-passes/pmc_1/101_kernel_trace.csv").replace(",1005", ",901005");
    tree.write(
        "7_agent_info.csv",
        read("traced-passes/pmc_1/101_agent_info.csv"),
    );
    // The second trace numbers its dispatches in another way.
    for trace in [trace.clone(), trace.replace(",0,101,", ",0,101,7")] {
        tree.write("7_kernel_trace.csv", trace);
        let summary = &ask(tree.root(), "report @").json["summary"];
        assert_eq!(summary["dispatches"], 4);
        assert_eq!(summary["duration_ns"], 3_990_000);
        assert_measured(
            &ask(tree.root(), "kernels @ -m l2_hit_percent").json[0],
            90.0,
        );
    }
}

#[test]
fn runs_that_are_days_apart_are_laid_end_to_end() {
    let tree = copy_of(&["two-hosts/hosta"]);
    tree.write(
        "51_kernel_trace.csv",
        read("two-hosts/hostb/50_kernel_trace.csv"),
    );
    let report = ask(tree.root(), "report @");
    assert_eq!(report.json["summary"]["duration_ns"], 20_000_000);
    assert_mentions(report.warnings, "another run");
}

#[test]
fn a_container_shows_the_memory_of_a_process_once() {
    let answer = ask(&case("pidns"), "--sysfs @/sys telemetry -p --procfs @/proc");
    let vram = answer
        .rows()
        .iter()
        .filter_map(|row| row["vram_bytes"].as_u64());
    assert_eq!(vram.sum::<u64>(), 1 << 30, "{}", answer.json);
}

#[test]
fn values_from_a_source_that_is_known_to_be_wrong_are_not_measured() {
    let gated = &ask(&case("rdna-auto"), "kernels @ -m valu_per_wave").json[0];
    assert_eq!(gated["status"], "unavailable");
    assert_mentions(&gated["reason"], "profile_standard");
    assert_mentions(
        &ask(&case("rdna-auto"), "report @").json["coverage"],
        "profile_standard",
    );

    assert_measured(
        &ask(&case("rdna-fetch0"), "kernels @ -m fetch_size_kib").json[0],
        16_384.0,
    );
    assert_eq!(
        ask(&case("rdna-fetch0"), "kernels @ --counters").metric("fetch_size")["status"],
        "suspect"
    );
    assert_mentions(
        &ask(&case("static-lds"), "occupancy @").json[0]["reason"],
        "LDS that is set at launch",
    );
}

#[test]
fn sensors_are_null_or_right_on_chips_with_quirks() {
    let sensors = |name: &str| ask(&case(name), "--sysfs @/sys telemetry");
    let mi250 = sensors("mi250");
    assert!(mi250.json[0]["power_w"].as_f64().unwrap() > 0.0);
    assert_eq!(mi250.json[1]["power_w"], Value::Null);
    assert_eq!(sensors("fan-65535").json[0]["fan_rpm"], Value::Null);

    let expected = [
        ("renoir-mclk", "power_w", 18.0),
        ("renoir-mclk", "clock_memory_mhz", 800.0),
        ("aca", "ecc_correctable", 10.0),
        ("aca", "ecc_uncorrectable", 2.0),
        ("aca", "ecc_deferred", 1.0),
        ("pcie-bridge", "pcie_speed_gt_per_s", 8.0),
        ("pcie-bridge", "pcie_lanes", 8.0),
        ("deck-clock", "clock_gfx_mhz", 1600.0),
    ];
    for (name, column, value) in expected {
        assert_eq!(
            sensors(name).json[0][column].as_f64(),
            Some(value),
            "{name}: {column}"
        );
    }
}

#[test]
fn a_partition_has_its_share_of_the_memorys_peak() {
    assert_measured(
        &ask(&case("nps4"), "kernels @ -m read_peak_percent").json[0],
        75.1,
    );
}

#[test]
fn tritons_lds_is_read_and_stored() {
    let tree = Tree::new();
    let stored = tree.at("triton.gpmu");
    assert!(
        run(&["export", &case("triton"), "-o", &stored])
            .status
            .success()
    );
    for input in [case("triton"), case("triton/tile.hsaco"), stored] {
        let answer = ask(&input, "occupancy @");
        assert_eq!(answer.column("waves_per_simd"), json!([1]), "{input}");
        assert_eq!(answer.warnings, "");
    }
}

#[test]
fn fractions_of_nanoseconds_are_times() {
    assert_eq!(
        ask(&case("fraction"), "kernels @").json[0]["total_ns"],
        60_000
    );
}

#[test]
fn a_rate_uses_only_the_dispatches_that_have_a_time() {
    let tree = copy_of(&["fraction"]);
    let rows = "0,k,2,256,256,15000,5000000000000,5000000010000\n1,k,2,256,256,990000,0,0\n\
        2,k,2,256,256,990000,5000000090000,5000000080000\n";
    tree.write(
        "pmc_perf.csv",
        format!("Index,KernelName,gpu-id,grd,wgr,GRBM_COUNT,BeginNs,EndNs\n{rows}"),
    );
    let answer = ask(tree.root(), "kernels @ -m clock_mhz");
    assert_eq!(
        answer.json[0]["value"].as_f64().map(f64::round),
        Some(1500.0)
    );
    assert_eq!(answer.json[0]["status"], "scaled");
    assert_mentions(answer.warnings, "impossible times");
}

#[test]
fn a_late_end_keeps_its_duration_and_gets_a_warning() {
    let answer = ask(&case("late-end"), "kernels @");
    assert_eq!(
        answer
            .rows()
            .iter()
            .filter_map(|row| row["total_ns"].as_u64())
            .sum::<u64>(),
        38_000_000
    );
    assert_mentions(answer.warnings, "stamped late");
}

#[test]
fn the_names_of_scopes_may_have_quotes() {
    let report = ask(&case("roctx-quotes"), "report @");
    let scopes = report.json["scopes"].as_array().unwrap();
    assert_eq!(
        column(scopes, "name"),
        json!([
            "plain",
            r#"{"op": "mm", "n": 4}"#,
            r#"a 5" disk"#,
            "after",
            "last"
        ])
    );
    assert_eq!(column(scopes, "total_ns"), json!(vec![1_000_000; 5]));
}

#[test]
fn pc_samples_are_read_from_csv_and_json() {
    let sample = |index: u32, issued: u8| {
        let snapshot = json!({"stall_reason": "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT"});
        let pc = json!({"code_object_id": 2, "code_object_offset": 4096 + 4 * index});
        json!({"record": {"pc": pc, "wave_issued": issued, "snapshot": snapshot}, "inst_index": index})
    };
    let process = json!({
        "strings": {"pc_sample_instructions": ["s_wait_loadcnt 0x0", "v_add_f32_e32 v0, v1, v0"]},
        "buffer_records": {"pc_sample_stochastic": [sample(0, 0), sample(0, 0), sample(0, 0), sample(1, 1)]},
    });
    let tree = Tree::new();
    tree.write(
        "1_results.json",
        json!({"rocprofiler-sdk-tool": [process]}).to_string(),
    );
    for input in [case("pcs"), tree.root().into()] {
        let stats = ask(&input, "trace stats @");
        assert_eq!(stats.column("hits"), json!([3, 1]), "{input}");
        assert_mentions(
            &ask(&input, "report @").json["findings"][0]["title"],
            "s_wait_loadcnt",
        );
    }
}

#[test]
fn each_file_that_is_not_read_is_named() {
    let tree = copy_of(&["two-hosts/hosta"]);
    let trace = read("two-hosts/hosta/50_kernel_trace.csv");
    tree.write("51_kernel_trace.csv", "");
    tree.write("52_kernel_trace.csv.zst", b"\x28\xb5\x2f\xfd\x04\x00");
    tree.write("53_kernel_trace.csv", trace.replace("Kernel_Name", "Name"));
    tree.write(
        "step.pt.trace.json",
        r#"{"schemaVersion": 1, "traceEvents": []}"#,
    );
    let warnings = ask(tree.root(), "kernels @").warnings;
    let expected = [
        ("51_kernel", "empty"),
        ("52_kernel", "zstd"),
        ("53_kernel", "Kernel_Name"),
        ("step.pt", "PyTorch"),
    ];
    for (file, why) in expected {
        assert!(
            warnings
                .lines()
                .any(|line| line.contains(file) && line.contains(why)),
            "{file}: {warnings}"
        );
    }

    assert!(
        run(&["export", &case("fraction"), "-o", &tree.at("other.gpmu")])
            .status
            .success()
    );
    assert_mentions(
        ask(tree.root(), "kernels @").warnings,
        "50_kernel_trace.csv",
    );
}

#[test]
fn calls_alone_are_said_not_to_be_analysed() {
    let tree = Tree::new();
    let header =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    tree.write(
        "1_rccl_api_trace.csv",
        format!("{header}\nRCCL_API,ncclAllReduce,1,1,1,100,200\n"),
    );
    let report = ask(tree.root(), "report @");
    assert_mentions(report.warnings, "are not analysed");
    assert_mentions(
        &report.json["coverage"],
        "nothing that a finding could be built on",
    );
}

#[test]
fn a_stray_quote_in_a_large_file_costs_one_row() {
    const ROWS: u64 = 300_000;
    for name in ["gemm", "\"gemm\""] {
        let mut table =
            "Kernel_Name,Start_Timestamp,End_Timestamp\ngemm,5,10\n\"stray,15,20\n".to_owned();
        for row in 0..ROWS {
            let start_ns = 5_000_000_000 + 10 * row;
            writeln!(table, "{name},{start_ns},{}", start_ns + 5).unwrap();
        }
        let tree = Tree::new();
        tree.write("kernel_trace.csv", table);
        let answer = ask(tree.root(), "kernels @");
        assert_eq!(answer.column("calls"), json!([ROWS + 1]));
        assert_mentions(answer.warnings, "row 3 is left out");
    }
}

#[test]
fn a_comma_before_three_digits_is_ambiguous() {
    for separator in ["\t", ";"] {
        let table = "Dispatch_Id|Kernel_Name|Counter_Name|Counter_Value\n1|k|SQ_WAVES|1,234\n1|k|VALUBusy|12,5\n";
        let tree = Tree::new();
        tree.write("counter_collection.csv", table.replace('|', separator));
        let answer = ask(tree.root(), "kernels @ --counters");
        assert_eq!(answer.column("value"), json!([12.5]));
        assert_mentions(answer.warnings, "ambiguous");
    }
}
