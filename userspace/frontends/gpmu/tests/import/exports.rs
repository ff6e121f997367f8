//! The files that gpmu writes for other programs.

use crate::TRACE;
use crate::common::{
    Tree, assert_contains, assert_lacks, data_file, python, run, run_ok, stderr, stdout,
};

#[test]
fn names_stay_text_and_no_output_is_replaced_without_force() {
    let tree = Tree::new();
    tree.write("a.csv", TRACE);
    let input = tree.at("a.csv");
    let page = tree.at("a.html");

    run_ok(&["report", &input, "-o", &page]);
    let csv = stdout(&run(&["export", &input]));

    let html = tree.read("a.html");
    assert_contains(&html, "&lt;script&gt;f(a, &quot;b&quot;)");
    assert_contains(&html, "<svg");
    assert_lacks(&html, "<script");
    assert_lacks(&html, "http:");
    assert_contains(csv, ",'=g,");

    let writing_commands: [&[&str]; 4] = [
        &["report", &input],
        &["export", &input, "--to", "perfetto"],
        &["export", &input, "--to", "gpmu"],
        &["record"],
    ];
    for arguments in writing_commands {
        let output = run(&[arguments, &["-o", &page]].concat());

        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_contains(stderr(&output), "add --force");
    }
    assert_eq!(tree.read("a.html"), html);
}

/// Prints the first two slices of a trace, and whether it has over 100 values of counters.
const READ_PERFETTO: &str = "
import sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

# Every byte must belong to a field of Perfetto's schema.
data = open(sys.argv[1], 'rb').read()
trace = Trace.FromString(data)
trace.DiscardUnknownFields()
assert trace.ByteSize() == len(data)

names = {}
tracks = {}
open_slices = {}
slices = []
counter_values = 0
for packet in trace.packet:
    for name in packet.interned_data.event_names:
        names[name.iid] = name.name
    tracks[packet.track_descriptor.uuid] = packet.track_descriptor
    event = packet.track_event
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        assert event.track_uuid not in open_slices
        open_slices[event.track_uuid] = names[event.name_iid], packet.timestamp
    elif event.type == TrackEvent.TYPE_SLICE_END:
        name, start = open_slices.pop(event.track_uuid)
        slices.append((name[:8], packet.timestamp - start, tracks[event.track_uuid].name))
    elif event.type == TrackEvent.TYPE_COUNTER:
        counter_values += tracks[event.track_uuid].HasField('counter')
print(slices[:2], counter_values > 100)
";

/// Prints the longest kernel and the sum of `sq_waves`, from a folder of Parquet files.
const READ_PARQUET: &str = "
import sys, duckdb

folder = sys.argv[1]
longest_kernel = duckdb.execute(
    '''select name, count(*), sum(duration_ns), count(pid) from read_parquet(?)
       group by 1 order by 3 desc limit 1''',
    [folder + 'dispatches.parquet'],
).fetchall()
waves = duckdb.execute(
    'select sum(value) from read_parquet(?) where name = ?',
    [folder + 'samples.parquet', 'sq_waves'],
).fetchall()
print(longest_kernel, waves)
";

fn as_perfetto_reads_it(input: &str) -> String {
    let tree = Tree::new();
    let exported = tree.at("trace");
    run_ok(&["export", input, "-o", &exported, "--to", "perfetto"]);
    python(READ_PERFETTO, &[&exported])
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn perfettos_schema_reads_the_exports_of_a_kernel_trace_and_a_recording() {
    let tree = Tree::new();
    tree.write("a.csv", TRACE);

    let of_trace = as_perfetto_reads_it(&tree.at("a.csv"));
    let of_recording = as_perfetto_reads_it(&data_file("version-1.gpmu"));

    // Dispatches that overlap on one queue get separate tracks.
    assert_eq!(
        of_trace,
        "[('<script>', 1000, 'Queue 1'), ('=g', 10, 'Queue 1, lane 2')] False\n"
    );
    assert_eq!(
        of_recording,
        "[('gemm', 40000000, 'Queue 0'), ('transpos', 25000000, 'Queue 0')] True\n"
    );
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn duckdb_reads_the_parquet_tables_of_a_recording() {
    let tree = Tree::new();
    let folder = format!("{}/tables/", tree.root());

    run_ok(&[
        "export",
        &data_file("version-1.gpmu"),
        "-o",
        &folder,
        "--to",
        "parquet",
    ]);

    assert_eq!(
        python(READ_PARQUET, &[&folder]),
        "[('gemm', 1, 40000000, 1)] [(224032.0,)]\n"
    );
}
