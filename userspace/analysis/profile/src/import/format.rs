//! Telling what a file is, by its content.

use gpmu_code::bundle;

use super::{csv, perf, rgp};
use crate::input::Entry;
use crate::store;

pub(super) const KNOWN: &str = "gpmu reads its own recordings, the output of rocprofv3, rocprof, rocprofiler-compute and 'perf stat -x', thread traces and code objects";
pub(super) const UNKNOWN: &str = "its format is unknown";

/// What a file is. Files are imported in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    Recording,
    Csv(csv::Table),
    Rocpd,
    Json,
    Perf,
    Code,
    Rgp,
    Stream,
    Listing,
}

/// How a format that is known and not read shows itself.
enum Sign {
    Start(&'static [u8]),
    Ending(&'static str),
    /// Text near the start of the file.
    Text(&'static str),
}

const PERFETTO: &str =
    "Perfetto traces are not read; run rocprofv3 with --output-format csv or rocpd";
const CHROME: &str = "traces of PyTorch's profiler and others in Chrome's JSON are not read; run the program under \
    'rocprofv3 --kernel-trace' or 'gpmu record'";
const NSIGHT: &str = "the reports of NVIDIA's Nsight are not read";

const REFUSED: [(Sign, &str); 16] = [
    (
        Sign::Start(b"\x28\xb5\x2f\xfd"),
        "zstd is not unpacked; run 'zstd -d' on it",
    ),
    (
        Sign::Start(b"\xfd7zXZ\0"),
        "xz is not unpacked; run 'xz -d' on it",
    ),
    (
        Sign::Start(b"BZh"),
        "bzip2 is not unpacked; run 'bzip2 -d' on it",
    ),
    (
        Sign::Start(b"7z\xbc\xaf"),
        "7z is not unpacked; run '7z x' on it",
    ),
    (
        Sign::Start(b"PERFILE2"),
        "perf.data is not read; use 'perf stat -x, -I 100 -o FILE', or 'gpmu record'",
    ),
    (
        Sign::Start(b"PAR1"),
        "Parquet is not read; give the file that it was made from",
    ),
    (Sign::Ending(".pftrace"), PERFETTO),
    (Sign::Ending(".perfetto-trace"), PERFETTO),
    (Sign::Ending(".proto"), PERFETTO),
    (
        Sign::Ending(".otf2"),
        "OTF2 is not read; run rocprofv3 with --output-format csv or rocpd",
    ),
    (Sign::Ending(".nsys-rep"), NSIGHT),
    (Sign::Ending(".ncu-rep"), NSIGHT),
    (Sign::Text("\"traceEvents\""), CHROME),
    (Sign::Text("\"deviceProperties\""), CHROME),
    (Sign::Text("\"schemaVersion\""), CHROME),
    (
        Sign::Text("Performance counter stats for"),
        "perf's table for people is not read; run 'perf stat' with -x, or -j",
    ),
];

/// What rocprofiler-compute keeps beside its counters.
const OF_WORKLOADS: [&str; 6] = [
    "pmc_dispatch_info.csv",
    "pmc_kernel_top.csv",
    "roofline.csv",
    "profiling_config.yaml",
    "log.txt",
    "perfmon",
];

/// The format, or why the file is not read.
pub(super) fn recognise(entry: &Entry) -> Result<Format, String> {
    let head = &entry.head[..];
    let start = entry.start();
    let name = entry.name();
    let has = |text: &str| memchr::memmem::find(head, text.as_bytes()).is_some();
    if let Some(readable) = rgp::recognise(head) {
        return readable.map(|()| Format::Rgp);
    }
    let is_json = start.starts_with(b"{");
    let is_listing =
        is_json && (name == "code.json" || start[1..].trim_ascii_start().starts_with(b"\"code\""));
    let shows = |sign: &Sign| match sign {
        Sign::Start(bytes) => head.starts_with(bytes),
        Sign::Ending(ending) => name.ends_with(ending),
        Sign::Text(text) => has(text),
    };
    let refusal = REFUSED
        .iter()
        .find(|(sign, _)| shows(sign))
        .map(|(_, why)| *why);
    match refusal {
        _ if store::is_one(head) => Ok(Format::Recording),
        _ if head.starts_with(b"SQLite format 3\0") => Ok(Format::Rocpd),
        _ if head.starts_with(b"\x7fELF") || bundle::is_one(head) => Ok(Format::Code),
        _ if is_json && has("\"rocprofiler-sdk-tool\"") => Ok(Format::Json),
        _ if name.ends_with(".att") => Ok(Format::Stream),
        _ if is_listing => Ok(Format::Listing),
        Some(why) => Err(why.into()),
        None if OF_WORKLOADS.iter().any(|own| name == *own || entry.folder().ends_with(own)) => {
            Err("it has only settings or summaries of rocprofiler-compute; the counters are in pmc_perf.csv"
                .into())
        }
        None if gpmu_sqtt::Header::parse(head).is_ok() && head.contains(&0) => Ok(Format::Stream),
        None if start.is_empty() => Err("it is empty".into()),
        None => match csv::recognise(entry) {
            Ok(table) => Ok(Format::Csv(table)),
            Err(_) if perf::is_one(head) => Ok(Format::Perf),
            Err(why) => Err(why.unwrap_or(UNKNOWN.into())),
        },
    }
}
