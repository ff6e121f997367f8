//! The importers and exporters, on real profiles and on files as people save them.

mod common;

use std::io::Write;

use common::{Tree, column, python, rows, run, text};
use gpmu_corpus::Corpus;
use serde_json::{Value, json};

const TRACE: &str =
    "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,Agent 1,1,5,1,\"<script>f(a, \"\"b\"\")\",2,0,1000
KERNEL_DISPATCH,Agent 1,1,5,2,=g,4,10,20
";

fn path(corpus: &Corpus, name: &str) -> String {
    corpus
        .path(&format!("counters/{name}"))
        .to_str()
        .unwrap()
        .into()
}

fn sum(rows: &[Value], name: &str) -> u64 {
    rows.iter().filter_map(|row| row[name].as_u64()).sum()
}

fn metric(input: &str, name: &str) -> f64 {
    rows(&["kernels", input, "-m", name])[0]["value"]
        .as_f64()
        .unwrap_or_else(|| panic!("{input} has no {name}"))
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_trace_gives_the_expected_calls_and_times() {
    let (corpus, mut compared) = (Corpus::open(), 0);
    for (file, expected) in corpus
        .json("counters/expected/traces.json")
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, one)| one["dispatches"].is_u64())
    {
        let kernels = rows(&["kernels", &path(&corpus, file)]);
        assert_eq!(sum(&kernels, "calls"), expected["dispatches"], "{file}");
        for (ours, theirs) in kernels
            .iter()
            .zip(expected["top"].as_array().into_iter().flatten())
        {
            ["name", "calls", "total_ns", "min_ns", "max_ns"]
                .iter()
                .for_each(|key| assert_eq!(ours[key], theirs[key], "{file}"));
            assert_eq!(
                json!([kernels.len(), sum(&kernels, "total_ns")]),
                json!([expected["unique_names"], expected["total_ns"]]),
                "{file}"
            );
        }
        for (ours, theirs) in kernels.iter().zip(
            expected["amd_top_kernels_view_us"]
                .as_array()
                .into_iter()
                .flatten(),
        ) {
            assert_eq!(
                json!([
                    ours["name"],
                    ours["calls"],
                    ours["total_ns"].as_f64().unwrap() / 1e3
                ]),
                json!(theirs.as_array().unwrap()[..3])
            );
        }
        for (ours, theirs) in kernels.iter().zip(
            expected["amd_stats_file"]
                .as_str()
                .map(|stats| corpus.csv(&format!("counters/{stats}")))
                .unwrap_or_default(),
        ) {
            assert_eq!(
                [ours["calls"].to_string(), ours["total_ns"].to_string()],
                [&*theirs["Calls"], &theirs["TotalDurationNs"]]
            );
        }
        let counters = expected["counter_sums"]
            .as_object()
            .map(|sums| (sums, rows(&["kernels", "--counters", &path(&corpus, file)])));
        for (name, total, counters) in counters.iter().flat_map(|(sums, ours)| {
            sums.iter()
                .map(move |(name, total)| (name, total.as_f64().unwrap(), ours))
        }) {
            let own = counters
                .iter()
                .filter(|row| row["metric"] == name.to_lowercase().trim_end_matches("_sum"));
            let ours: f64 = own
                .map(|row| row["value"].as_f64().unwrap() * row["calls"].as_f64().unwrap())
                .sum();
            assert!(
                (ours - total).abs() <= 1e-6 * total,
                "{file}: {name} is {ours}, not {total}"
            );
        }
        compared += 1;
    }
    assert!(compared >= 35, "{compared}");
}

#[test]
#[ignore = "needs the corpus"]
fn the_passes_and_formats_of_a_folder_are_one_run() {
    let corpus = Corpus::open();
    let calls = |name| sum(&rows(&["kernels", &path(&corpus, name)]), "calls");
    assert_eq!(
        [
            "rocprofv3/hip-course-counters",
            "rocprofv3/hip-course-trace",
            "rocprof-v1/laplacian",
            "collections/mat_mult-gfx90a/raw"
        ]
        .map(calls),
        [1, 1, 1004, 1]
    );
    assert!(metric(&path(&corpus, "rocprof-v1/laplacian"), "read_gb_per_s") > 100.0);
    let raw = path(&corpus, "collections/mat_mult-gfx90a/raw");
    assert_eq!(
        [
            metric(&raw, "Wavefronts"),
            metric(&raw, "SALUInsts"),
            metric(&raw, "FETCH_SIZE")
        ],
        [8385.0, 776.0, 1559.8125]
    );
    assert!((100.0..2000.0).contains(&metric(&raw, "vmem_latency_cycles")));
    let report: Value =
        serde_json::from_slice(&run(&["--format", "json", "report", &raw]).stdout).unwrap();
    assert_eq!(
        json!([
            report["roofline"][0]["precision"],
            report["roofline"][0]["peak_gb_per_s"]
        ]),
        json!(["fp32", 1638.4])
    );
}

/// The kernel copies 8 MiB three times. L2 may keep some of it after the first.
#[test]
#[ignore = "needs the corpus"]
fn a_copy_moves_its_size_on_every_instinct() {
    let corpus = Corpus::open();
    for folder in corpus.list("counters/collections/rocprofiler-compute/vcopy") {
        let folder = folder.to_str().unwrap();
        let counters = rows(&["kernels", "--counters", folder]);
        let writes = counters
            .iter()
            .find(|row| row["metric"] == "tcc_ea_wrreq_64b" || row["metric"] == "tcc_ea0_wrreq_64b")
            .unwrap();
        assert_eq!(
            json!([writes["calls"], writes["max"], metric(folder, "waves")]),
            json!([3, (8 << 20) / 64, 16384.0]),
            "{folder}"
        );
        // One collection counted more 64-byte writes in one pass than writes in another.
        let size = &rows(&["kernels", folder, "-m", "write_size_kib"])[0];
        match size["value"].as_f64() {
            Some(kib) => assert!((4096.0..=8192.0).contains(&kib), "{folder}"),
            None => assert!(folder.ends_with("MI300X_A1_rocpd"), "{folder}: {size}"),
        }
    }
}

#[test]
fn a_file_gives_the_same_however_it_was_saved_or_packed() {
    let (tree, gzip) = (Tree::new(), |bytes: &[u8]| {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed
            .write_all(bytes)
            .and_then(|()| packed.finish())
            .unwrap()
    });
    let (header, body) = TRACE.split_once('\n').unwrap();
    let (mut tar, mut zip, mut member) = (
        tar::Builder::new(Vec::new()),
        zip::ZipWriter::new(std::io::Cursor::new(Vec::new())),
        tar::Header::new_gnu(),
    );
    member.set_size(TRACE.len() as u64);
    tar.append_data(&mut member, "run/a.csv", TRACE.as_bytes())
        .unwrap();
    zip.start_file("../../a.csv", zip::write::SimpleFileOptions::default())
        .and_then(|()| Ok(zip.write_all(TRACE.as_bytes())?))
        .unwrap();
    let variants: [Vec<u8>; 9] = [
        TRACE.into(),
        format!("\u{feff}{}", TRACE.replace('\n', "\r\n")).into(),
        format!(
            "\n{}\n\n,,,,,,,,\n{}",
            header.to_uppercase(),
            body.trim_end()
        )
        .into(),
        format!("sep=;\n{}", TRACE.replace(',', ";").replace("; ", ", ")).into(),
        TRACE.replace(',', "\t").replace("\t ", ", ").into(),
        format!("\u{feff}{TRACE}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        gzip(TRACE.as_bytes()),
        gzip(&tar.into_inner().unwrap()),
        zip.finish().unwrap().into_inner(),
    ];
    for (number, bytes) in variants.iter().enumerate() {
        tree.write("input", bytes);
        let kernels = rows(&["kernels", &tree.at("input")]);
        assert_eq!(
            json!([column(&kernels, "name"), column(&kernels, "total_ns")]),
            json!([["<script>f(a, \"b\")", "=g"], [1000, 10]]),
            "variant {number}"
        );
    }
}

#[test]
fn what_a_spreadsheet_adds_is_never_taken_for_data() {
    let (tree, header) = (
        Tree::new(),
        "Dispatch_Id,Agent_Id,Kernel_Name,VGPR_Count,SGPR_Count,Counter_Name,Counter_Value,A,B\n",
    );
    let row = "1,1,blur,8,16,SQ_WAVES,64,1,9\n";
    let read = |content: String| {
        tree.write("a.csv", content);
        let output = run(&[
            "--format",
            "csv",
            "kernels",
            "--counters",
            &tree.at("a.csv"),
        ]);
        (text(&output.stdout), text(&output.stderr))
    };
    let (clean, _) = read(format!("{header}{row}"));
    assert!(clean.contains("sq_waves,64"), "{clean}");
    assert_eq!(
        read(format!("My run,,,\n,,,\n{}{row}", header.replace('_', " "))).0,
        clean
    );
    let (kept, said) = read(format!("{header}{row}Total,1,,8,16,,64,1,9\n"));
    assert!(
        kept == clean && said.contains("row 3 is left out"),
        "{said}"
    );
    assert!(
        read(format!("Run,of today\n{header}{row}"))
            .1
            .contains("format is unknown")
    );
    for thousands in ["\"6,000\"", "6.000", "6 000"] {
        let said = read(format!(
            "Kernel_Name,Start_Timestamp,End_Timestamp\nblur,0,{thousands}\n"
        ))
        .1;
        assert!(said.contains("is no whole number"), "{thousands}: {said}");
    }
    let perf = "1,,amdgpu_pmu/sq_waves/,9,100.00,,\n\"3,200\",,amdgpu_pmu/sq_waves/,9,100.00,,\n";
    assert!(read(perf.into()).1.contains("line 2 is left out"));
}

#[test]
fn bad_rows_are_named_and_the_rest_is_read_across_blocks() {
    let tree = Tree::new();
    let good = "KERNEL_DISPATCH,1,1,5,3,\"two\nlines\",6,30,31\n".repeat(100_000);
    tree.write(
        "a.csv",
        format!("{TRACE}{good}KERNEL_DISPATCH,1,1,5,3,h,6,8.8E+15,9\nKERNEL_DISPATCH,1"),
    );
    let output = run(&["--format", "json", "kernels", &tree.at("a.csv")]);
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()[0]["total_ns"],
        100_000
    );
    let said = text(&output.stderr);
    assert!(
        said.contains("a.csv, row 100004 is left out: the timestamp \"8.8E+15\"")
            && said.contains("row 100005 is left out: it has 2 fields"),
        "{said}"
    );
    for (content, words) in [
        ("", "it is empty"),
        ("hello\n", "format is unknown"),
        ("Name,Calls,TotalDurationNs\n", "only statistics"),
    ] {
        tree.write("b", content);
        let output = run(&["report", &tree.at("b")]);
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn a_counter_of_three_dispatches_has_its_mean_and_extremes_in_every_format() {
    let tree = Tree::new();
    tree.write("a.csv", "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,SQ_WAVES,10\n2,k,SQ_WAVES,2.0e+01\n3,k,SQ_WAVES,30\n");
    for format in ["json", "csv", "table"] {
        let output = text(
            &run(&[
                "--format",
                format,
                "kernels",
                "--counters",
                &tree.at("a.csv"),
            ])
            .stdout,
        );
        let numbers: Vec<&str> = output
            .rsplit("sq_waves")
            .next()
            .unwrap()
            .split(|c: char| !c.is_ascii_digit())
            .filter(|word| !word.is_empty())
            .collect();
        assert_eq!(numbers, ["20", "60", "10", "30"], "{output}");
    }
}

#[test]
fn roctx_ranges_get_the_kernels_that_they_launched_in_csv_and_json() {
    let tree = Tree::new();
    let calls =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n";
    tree.write(
        "csv/1_kernel_trace.csv",
        TRACE.replace(",10,20", ",510,520"),
    );
    tree.write(
        "csv/1_marker_api_trace.csv",
        format!("{calls}MARKER_CORE_RANGE_API,launch,5,5,3,100,200\nMARKER_CORE_API,wait,5,5,5,500,600\n"),
    );
    tree.write(
        "csv/1_hip_api_trace.csv",
        format!("{calls}HIP_RUNTIME_API,hipLaunchKernel,5,5,4,110,120\n"),
    );
    let record = |id: u32, start: u32, end: u32| json!({"thread_id": 5, "correlation_id": {"internal": id}, "start_timestamp": start, "end_timestamp": end});
    let process = json!({
        "strings": {"marker_api": [{"key": 3, "value": "launch"}, {"key": 5, "value": "wait"}]},
        "counters": [{"id": {"handle": 9}, "name": "SQ_WAVES"}],
        "buffer_records": {"kernel_dispatch": [record(4, 510, 520)], "marker_api": [record(3, 100, 200), record(5, 500, 600)], "hip_api": [record(4, 110, 120)]},
        "callback_records": {"counter_collection": [{"dispatch_data": record(4, 510, 520), "records": [{"counter_id": {"handle": 9}, "value": 1.0}, {"counter_id": {"handle": 9}, "value": 2.0}]}]},
    });
    tree.write(
        "a.json",
        json!({"rocprofiler-sdk-tool": [process]}).to_string(),
    );
    for input in ["csv", "a.json"] {
        assert_eq!(
            column(
                &rows(&["kernels", "--by", "scope", &tree.at(input)]),
                "kernel_ns"
            ),
            json!([10, 0]),
            "{input}"
        );
    }
    assert_eq!(metric(&tree.at("a.json"), "waves"), 3.0);
}

#[test]
fn names_stay_text_and_no_output_is_replaced_unasked() {
    let tree = Tree::new();
    tree.write("a.csv", TRACE);
    let (input, page) = (tree.at("a.csv"), tree.at("a.html"));
    assert!(run(&["report", &input, "-o", &page]).status.success());
    let html = std::fs::read_to_string(&page).unwrap();
    assert!(
        html.contains("&lt;script&gt;f(a, &quot;b&quot;)")
            && html.contains("<svg")
            && !html.contains("<script")
            && !html.contains("http:")
    );
    assert!(text(&run(&["export", &input]).stdout).contains(",'=g,"));
    for command in [
        &["report", &input][..],
        &["export", &input, "--to", "perfetto"],
        &["export", &input, "--to", "gpmu"],
        &["record"],
    ] {
        let output = run(&[command, &["-o", &page]].concat());
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains("add --force"),
            "{output:?}"
        );
    }
    assert_eq!(std::fs::read_to_string(&page).unwrap(), html);
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn perfettos_schema_and_duckdb_read_the_exports() {
    const PERFETTO: &str = "import sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
data = open(sys.argv[1], 'rb').read()
trace = Trace.FromString(data)
trace.DiscardUnknownFields()
assert trace.ByteSize() == len(data)
names, tracks, begun, slices, values = {}, {}, {}, [], 0
for packet in trace.packet:
    names.update((name.iid, name.name) for name in packet.interned_data.event_names)
    event, tracks[packet.track_descriptor.uuid] = packet.track_event, packet.track_descriptor
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        assert event.track_uuid not in begun
        begun[event.track_uuid] = names[event.name_iid], packet.timestamp
    elif event.type == TrackEvent.TYPE_SLICE_END:
        name, start = begun.pop(event.track_uuid)
        slices.append((name[:8], packet.timestamp - start, tracks[event.track_uuid].name))
    elif event.type == TrackEvent.TYPE_COUNTER:
        values += tracks[event.track_uuid].HasField('counter')
print(slices[:2], values > 100)";
    const DUCKDB: &str = "import sys, duckdb
print(duckdb.execute('select name, count(*), sum(duration_ns), count(pid) from read_parquet(?) group by 1 order by 3 desc limit 1', [sys.argv[1] + 'dispatches.parquet']).fetchall(),
  duckdb.execute('select sum(value) from read_parquet(?) where name = ?', [sys.argv[1] + 'samples.parquet', 'sq_waves']).fetchall())";
    let (tree, fixture) = (
        Tree::new(),
        common::checkout("userspace/frontends/gpmu/tests/data/version-1.gpmu"),
    );
    tree.write("a.csv", TRACE);
    let export = |input: &str, output: &str, format| {
        Some(tree.at("") + output)
            .filter(|output| {
                run(&["export", input, "-o", output, "--to", format])
                    .status
                    .success()
            })
            .unwrap()
    };
    let lanes = python(PERFETTO, &[&export(&tree.at("a.csv"), "a", "perfetto")]);
    assert_eq!(
        lanes,
        "[('<script>', 1000, 'Queue 1'), ('=g', 10, 'Queue 1, lane 2')] False\n"
    );
    let fixture = fixture.to_str().unwrap();
    assert_eq!(
        python(PERFETTO, &[&export(fixture, "b", "perfetto")]),
        "[('gemm', 40000000, 'Queue 0'), ('transpos', 25000000, 'Queue 0')] True\n"
    );
    assert_eq!(
        python(DUCKDB, &[&export(fixture, "tables/", "parquet")]),
        "[('gemm', 1, 40000000, 1)] [(224032.0,)]\n"
    );
}
