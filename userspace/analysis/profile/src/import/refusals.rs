//! The kinds of file that are known but not read, each with what to do instead.

use super::formats::{TimeColumns, has_kernel_names};
use crate::csv::Header;
use crate::error::ReadError;
use crate::input::InputFile;

/// The reason why a file is not read. Each message follows the file's name, and so calls it "it".
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("its format is unknown")]
    UnknownFormat,
    /// The file is of a kind that is known. The message has the remedy.
    #[error("{0}")]
    Unsupported(&'static str),
    #[error(transparent)]
    Unreadable(ReadError),
}

/// A way in which a file shows that it is of a kind that is not read.
enum Clue {
    Magic(&'static [u8]),
    Extension(&'static str),
    /// The head of the file has this text.
    Text(&'static str),
    Test(fn(&InputFile) -> bool),
}

const RDF: &str = "it is in AMD's RDF container, which AMD's own drivers write; gpmu reads the \
    .rgp files of Mesa's RADV, so open it in Radeon GPU Profiler";
const ZSTD: &str = "zstd is not unpacked; run 'zstd -d' on it";
const XZ: &str = "xz is not unpacked; run 'xz -d' on it";
const BZIP2: &str = "bzip2 is not unpacked; run 'bzip2 -d' on it";
const SEVEN_ZIP: &str = "7z is not unpacked; run '7z x' on it";
const PERF_DATA: &str =
    "perf.data is not read; use 'perf stat -x, -I 100 -o FILE', or 'gpmu record'";
const PERF_TABLE: &str = "perf's table for people is not read; run 'perf stat' with -x, or -j";
const PARQUET: &str = "Parquet is not read; give the file that it was made from";
const OTF2: &str = "OTF2 is not read; run rocprofv3 with --output-format csv or rocpd";
const NSIGHT: &str = "the reports of NVIDIA's Nsight are not read";
const WORKLOAD_EXTRA: &str = "it has only settings or summaries of rocprofiler-compute; the \
    counters are in pmc_perf.csv";
const CARRIAGE_RETURNS: &str =
    "its lines end in a carriage return alone; save it with LF or CRLF line ends";

/// The first row whose clue a file shows gives the reason.
const REFUSED_FILES: &[(Clue, &str)] = &[
    (Clue::Magic(b"AMD_RDF "), RDF),
    (Clue::Magic(b"RTA_DATA"), RDF),
    (Clue::Magic(b"\x28\xb5\x2f\xfd"), ZSTD),
    (Clue::Magic(b"\xfd7zXZ\0"), XZ),
    (Clue::Magic(b"BZh"), BZIP2),
    (Clue::Magic(b"7z\xbc\xaf"), SEVEN_ZIP),
    (Clue::Magic(b"PERFILE2"), PERF_DATA),
    (Clue::Magic(b"PAR1"), PARQUET),
    (Clue::Extension(".otf2"), OTF2),
    (Clue::Extension(".nsys-rep"), NSIGHT),
    (Clue::Extension(".ncu-rep"), NSIGHT),
    (Clue::Text("Performance counter stats for"), PERF_TABLE),
    (Clue::Test(is_workload_extra), WORKLOAD_EXTRA),
    (Clue::Test(is_blank), "it is empty"),
    (Clue::Test(has_only_carriage_returns), CARRIAGE_RETURNS),
];

/// The files and the folder that rocprofiler-compute keeps beside its counters.
const WORKLOAD_EXTRAS: [&str; 5] = [
    "pmc_dispatch_info.csv",
    "pmc_kernel_top.csv",
    "profiling_config.yaml",
    "log.txt",
    "perfmon",
];

fn is_workload_extra(file: &InputFile) -> bool {
    let name = file.name();
    let mut extras = WORKLOAD_EXTRAS.iter();
    extras.any(|extra| name == *extra || file.folder().ends_with(extra))
}

fn is_blank(file: &InputFile) -> bool {
    file.head.trim_ascii_start().is_empty()
}

/// Such a file would be read as one long header, and so silently give no rows.
fn has_only_carriage_returns(file: &InputFile) -> bool {
    !file.is_binary() && file.head.trim_ascii_end().contains(&b'\r') && !file.head.contains(&b'\n')
}

/// Fails if a file that has the signature of no format is of a kind that is not read.
pub(super) fn check_file(file: &InputFile) -> Result<(), Refusal> {
    let name = file.name();
    for (clue, why) in REFUSED_FILES {
        let is_shown = match clue {
            Clue::Magic(bytes) => file.head.starts_with(bytes),
            Clue::Extension(extension) => name.ends_with(extension),
            Clue::Text(text) => file.head_contains(text),
            Clue::Test(test) => test(file),
        };
        if is_shown {
            return Err(Refusal::Unsupported(why));
        }
    }
    Ok(())
}

/// Fails for a table that would otherwise pass for one of dispatches, and give wrong figures.
pub(super) fn check_table(header: &Header) -> Result<(), Refusal> {
    // The row of each counter would count as a dispatch of its own.
    let has_half_of_pair = header.has(&["counter_name"]) != header.has(&["counter_value"]);
    if has_half_of_pair && has_kernel_names(header) {
        return Err(Refusal::Unsupported(
            "it has only one of Counter_Name and Counter_Value; use the profiler's own file",
        ));
    }
    Ok(())
}

/// Says what a table lacks that no format has recognised.
pub(super) fn explain_unknown_table(header: &Header) -> Refusal {
    let why = if header.has(&["totaldurationns", "sum(ns)"]) {
        "it has only statistics; give the trace that they were made from"
    } else if has_kernel_names(header) {
        "it has kernels, but neither counters nor the columns Start_Timestamp and End_Timestamp"
    } else if header.has(&["allocation_size", "alloc_flags"]) {
        "allocations of memory are not analysed"
    } else if TimeColumns::are_in(header) {
        "it lists no kernels, copies or markers; a kernel trace has the column Kernel_Name"
    } else {
        return Refusal::UnknownFormat;
    };
    Refusal::Unsupported(why)
}
