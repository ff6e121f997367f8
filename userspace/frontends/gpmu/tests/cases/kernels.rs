//! The times, resources, scopes and PC samples of kernels.

use serde_json::{Value, json};

use crate::common::{Tree, array, assert_contains, column, integer_sum, run_ok, stderr_of};
use crate::{ask, case};

#[test]
fn occupancy_says_that_a_kernel_trace_lacks_dynamic_lds() {
    let answer = ask(&case("static-lds"), "occupancy @");

    assert_contains(&answer.json[0]["reason"], "LDS that is set at launch");
}

#[test]
fn tritons_lds_is_read_from_its_metadata_and_kept_in_a_recording() {
    let tree = Tree::new();
    let recording = tree.at("triton.gpmu");
    run_ok(&["export", &case("triton"), "-o", &recording]);

    for input in [case("triton"), case("triton/tile.hsaco"), recording] {
        let answer = ask(&input, "occupancy @");

        assert_eq!(answer.column("waves_per_simd"), json!([1]), "{input}");
        assert_eq!(answer.warnings, "");
    }
}

#[test]
fn a_timestamp_may_have_a_fraction_of_a_nanosecond() {
    let answer = ask(&case("fraction"), "kernels @");

    assert_eq!(answer.json[0]["total_ns"], 60_000);
}

#[test]
fn a_dispatch_with_a_late_end_keeps_its_duration_and_gets_a_warning() {
    let answer = ask(&case("late-end"), "kernels @");

    assert_eq!(integer_sum(answer.rows(), "total_ns"), 38_000_000);
    assert_contains(answer.warnings, "stamped late");
}

#[test]
fn the_names_of_scopes_may_have_quotes() {
    let report = ask(&case("roctx-quotes"), "report @");

    let scopes = array(&report.json["scopes"]);
    let names = [
        "plain",
        r#"{"op": "mm", "n": 4}"#,
        r#"a 5" disk"#,
        "after",
        "last",
    ];
    assert_eq!(column(scopes, "name"), json!(names));
    assert_eq!(column(scopes, "total_ns"), json!(vec![1_000_000; 5]));
}

/// Returns a stochastic PC sample of the instruction with this index, as rocprofv3's JSON has it.
fn pc_sample(index: u32, was_issued: bool) -> Value {
    let stall_reason = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT";
    json!({
        "record": {
            "pc": {"code_object_id": 2, "code_object_offset": 4096 + 4 * index},
            "wave_issued": u8::from(was_issued),
            "snapshot": {"stall_reason": stall_reason},
        },
        "inst_index": index,
    })
}

#[test]
fn pc_samples_are_read_from_csv_and_json() {
    let stalled = pc_sample(0, false);
    let issued = pc_sample(1, true);
    let process = json!({
        "strings": {"pc_sample_instructions": ["s_wait_loadcnt 0x0", "v_add_f32_e32 v0, v1, v0"]},
        "buffer_records": {"pc_sample_stochastic": [stalled, stalled, stalled, issued]},
    });
    let tree = Tree::new();
    let results = json!({"rocprofiler-sdk-tool": [process]});
    tree.write("1_results.json", results.to_string());

    for input in [&case("pcs"), tree.root()] {
        let stats = ask(input, "trace stats @");
        let report = ask(input, "report @");

        assert_eq!(stats.column("hits"), json!([3, 1]), "{input}");
        assert_contains(&report.json["findings"][0]["evidence"], "s_wait_loadcnt");
    }
}

#[test]
fn pc_samples_that_cannot_be_read_are_not_called_too_few() {
    let header = "Sample_Timestamp,Instruction\n";
    let tree = Tree::new();
    tree.write("empty.csv", header);
    tree.write("damaged.csv", format!("{header}5 000 000,s_nop 0\n"));

    let empty = stderr_of(&format!("trace stats {}", tree.at("empty.csv")));
    let damaged = stderr_of(&format!("trace stats {}", tree.at("damaged.csv")));

    assert_contains(empty, "sample more often");
    assert_contains(damaged, "row 2 is left out: its Sample_Timestamp");
}
