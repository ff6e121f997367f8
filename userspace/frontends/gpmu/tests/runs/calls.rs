//! The host's calls: from each format, tied to their kernels, stored, and exported.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::common::*;
use crate::trace::{ADD, GEMM, Trace};

const RPD: &str = include_str!("../../../../../tests/fuzz/src/rpd.sql");
const ROCPROF: &str = include_str!("../../../../../tests/fuzz/src/rocprof.sql");

/// Returns the name of the call that launched each dispatch.
fn launching_calls(input: &str) -> Value {
    let calls = rows(&["export", "--table", "calls", input]);
    let dispatches = rows(&["export", "--table", "dispatches", input]);
    let name_of = |dispatch: &Value| &find_row(&calls, "call", dispatch["call"].clone())["name"];
    dispatches.iter().map(name_of).cloned().collect()
}

fn database(tree: &Tree, name: &str, script: &str) -> String {
    let connection = Connection::open(tree.place(name)).unwrap();
    connection.execute_batch(script).unwrap();
    tree.at(name)
}

/// An operator launches one kernel, a graph launches two, and then there is a copy.
fn small_trace() -> Trace {
    let mut trace = Trace::default();
    trace.rank = Some(3);
    trace.annotation("ProfilerStep#1", 0..100);
    trace.operator("aten::mm", &[&[2, 3], &[3, 4]], 5..20);
    trace.kernel(GEMM, 15..40);
    let graph = trace.call("hipGraphLaunch", 30..35);
    trace.kernel_of(graph, ADD, 50..60);
    trace.kernel_of(graph, ADD, 60..70);
    trace.copy(80..90);
    trace.all_reduce("[2, 3]", 95..120);
    trace
}

#[test]
fn each_kernel_of_a_trace_has_its_call_and_its_operator() {
    let tree = Tree::new();
    let input = small_trace().save(&tree, "a.json");

    let dispatches = rows(&["export", "--table", "dispatches", &input]);

    let launch = "hipLaunchKernel";
    let graph = "hipGraphLaunch";
    assert_eq!(
        launching_calls(&input),
        json!([launch, graph, graph, launch])
    );
    assert_eq!(dispatches[0]["operator"], "aten::mm");
    assert_eq!(dispatches[0]["inputs"], "bf16[2,3] bf16[3,4]");
    assert_eq!(dispatches[0]["rank"], 3);
    assert_eq!(dispatches[0]["grid_x"], 1216 * 256);
}

#[track_caller]
fn assert_same_answers(first: &str, second: &str) {
    for command in [
        "breakdown",
        "breakdown --by gap",
        "breakdown --by call",
        "kernels --by op",
        "kernels --by step",
        "export --table dispatches",
        "export --table copies",
        "export --table calls",
    ] {
        let answer = |input| rows(&[&words(command)[..], &[input]].concat());
        assert!(!answer(first).is_empty(), "{command}");
        assert_eq!(answer(first), answer(second), "{command}");
    }
}

#[test]
fn a_recording_keeps_all_that_a_trace_says() {
    let tree = Tree::new();
    let input = small_trace().save(&tree, "a.json");
    let stored = tree.at("a.gpmu");

    run_ok(&["export", &input, "-o", &stored]);

    assert_same_answers(&input, &stored);
    // This file was exported from the same trace.
    assert_same_answers(&input, &data_file("version-3.gpmu"));
}

#[test]
fn rocprofv3s_calls_are_kept_and_rccl_names_its_kernels() {
    const CALLS: &str = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,\
        Start_Timestamp,End_Timestamp\n";
    let tree = Tree::new();
    tree.write(
        "1_kernel_trace.csv",
        "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,\
         Start_Timestamp,End_Timestamp\n\
         KERNEL_DISPATCH,1,1,5,1,ncclDevKernel,2,300,900\n",
    );
    for (file, row) in [
        ("rccl", "RCCL_API,ncclAllReduce,1,5,1,100,250"),
        ("hip", "HIP_RUNTIME_API,hipExtLaunchKernel,1,5,2,120,200"),
        (
            "hsa",
            "HSA_CORE_API,hsa_signal_store_screlease,1,5,3,150,160",
        ),
    ] {
        tree.write(&format!("1_{file}_api_trace.csv"), format!("{CALLS}{row}"));
    }

    let calls = rows(&["breakdown", "--by", "call", tree.root()]);
    let operators = rows(&["kernels", "--by", "op", tree.root()]);

    assert_eq!(column(&calls, "api"), json!(["rccl", "hip", "hsa"]));
    assert_eq!(launching_calls(tree.root()), json!(["hipExtLaunchKernel"]));
    assert_eq!(column(&operators, "name"), json!(["ncclAllReduce"]));
}

#[test]
fn the_databases_of_rpd_and_rocprof_tie_their_kernels_to_calls() {
    let tree = Tree::new();
    for (name, script) in [("a.rpd", RPD), ("results.db", ROCPROF)] {
        let input = database(&tree, name, script);

        let report = json_report(&input);

        assert_eq!(
            launching_calls(&input),
            json!(["hipLaunchKernel"]),
            "{name}"
        );
        assert_eq!(column(array(&report["kernels"]), "name"), json!(["saxpy"]));
        assert_eq!(report["scopes"][0]["name"], "step");
        let gpu = &report["breakdown"][0];
        assert_eq!(gpu["compute_ns"], 500, "{name}");
        assert_eq!(gpu["exposed_copy_ns"], 100, "{name}");
        assert_eq!(gpu["launch_latency_ns"], 200, "{name}");
    }
}

#[test]
fn a_copy_without_a_start_does_not_last_for_days() {
    let tree = Tree::new();
    let damage = "UPDATE COPY SET BeginNs = NULL, EndNs = 400000000000000;";
    let input = database(&tree, "results.db", &format!("{ROCPROF}{damage}"));

    let report = json_report(&input);

    assert_eq!(report["breakdown"][0]["span_ns"], 500);
    assert_contains(&report["problems"], "1 have impossible times");
}

#[test]
#[ignore = "needs the corpus"]
fn real_kernels_have_their_calls_in_each_format() {
    for file in [
        "runs/rpd-matmul/matmul_result.rpd",
        "runs/pytorch/mi210-gpu-only",
        "counters/rocprofv3/hip-course-trace/output_results.pftrace",
    ] {
        let calls = launching_calls(&corpus_file(file));

        assert!(!array(&calls).is_empty());
        for call in array(&calls) {
            assert_contains(call, "LaunchKernel");
        }
    }
}

#[test]
fn statistics_give_the_kernels_and_no_timeline() {
    let tree = Tree::new();
    tree.write(
        "1_kernel_stats.csv",
        "\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\",\"MinNs\",\"MaxNs\",\
         \"StdDev\"\n\"gemm(int, int)\",4,4000,1000.0,80.0,900,1200,141.4\n\
         \"add\",1,1000,1000.0,20.0,1000,1000,0.00000000e+00\n",
    );

    let kernels = rows(&["kernels", tree.root()]);
    let breakdown = run(&["breakdown", tree.root()]);

    assert_eq!(column(&kernels, "total_ns"), json!([4000, 1000]));
    assert_eq!(kernels[0]["max_ns"], 1200);
    assert_eq!(kernels[0]["p50_ns"], Value::Null);
    assert_eq!(stdout(&breakdown), "");
    assert_contains(stderr(&breakdown), "no kernels or copies with a start");
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn perfetto_gets_an_arrow_from_each_call_to_its_work() {
    const LIST_ARROWS: &str = "
import collections, sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
trace = Trace.FromString(open(sys.argv[1], 'rb').read())
names, ends = {}, collections.defaultdict(list)
for packet in sorted(trace.packet, key=lambda packet: packet.timestamp):
    names.update((name.iid, name.name) for name in packet.interned_data.event_names)
for packet in sorted(trace.packet, key=lambda packet: packet.timestamp):
    event = packet.track_event
    for flow in [*event.flow_ids, *event.terminating_flow_ids]:
        ends[flow].append(event.name or names[event.name_iid])
for pair in ends.values():
    print(*pair)";
    let tree = Tree::new();
    let input = small_trace().save(&tree, "a.json");
    let exported = tree.at("a.pftrace");

    run_ok(&["export", &input, "-o", &exported]);

    assert_eq!(
        python(LIST_ARROWS, &[&exported]),
        format!(
            "hipLaunchKernel {GEMM}\nhipGraphLaunch {ADD}\nhipGraphLaunch {ADD}\n\
             hipMemcpyAsync host_to_device\nhipLaunchKernel ncclDevKernel_Generic\n"
        )
    );
}
