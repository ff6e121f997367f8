//! Past each limit of the manual, gpmu says so, within 1 GiB of address space.

mod common;

use std::io::{Cursor, Write};
use std::process::Command;

use common::{GPMU, Tree, assert_contains, run_ok, stderr};
use flate2::Compression;
use flate2::write::GzEncoder;
use gpmu_corpus::wait::RunInTime;

const ADDRESS_SPACE_KIB: u64 = 1 << 20;
/// A message must not repeat a large input.
const MAX_MESSAGE_BYTES: usize = 2000;
const KERNEL_TRACE: &str = "Kernel_Name,Start_Timestamp,End_Timestamp\nblur,1,9\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Runs a line of shell with limited memory, and returns its stderr. gpmu must neither crash nor
/// leave a temporary file.
///
/// The line's folder has `content` in the file `input`, and the synthetic thread trace in `sample`
/// if the line names that.
fn run_limited(line: &str, content: impl AsRef<[u8]>) -> String {
    let tree = Tree::new();
    let temporary = Tree::new();
    tree.write("input", content);
    if line.contains("sample") {
        run_ok(&["trace", "sample", &tree.at("sample"), "--rounds", "1"]);
    }
    let script = format!(
        "ulimit -v {ADDRESS_SPACE_KIB}; {}",
        line.replace("gpmu", GPMU)
    );

    let output = Command::new("sh")
        .args(["-c", &script])
        .current_dir(tree.root())
        .env("TMPDIR", temporary.root())
        .output_in_time()
        .unwrap();

    assert!(
        matches!(output.status.code(), Some(0..=2)),
        "{line}: {output:?}"
    );
    assert!(temporary.is_empty(), "{line}");
    stderr(&output)
}

/// Asserts that a line of shell, as [`run_limited`] runs it, names a limit in a short message.
#[track_caller]
fn assert_names_limit(line: &str, content: impl AsRef<[u8]>, limit: &str) {
    let message = run_limited(line, content);
    assert!(
        message.len() < MAX_MESSAGE_BYTES,
        "{line}: {message:.MAX_MESSAGE_BYTES$}"
    );
    assert_contains(message, limit);
}

#[test]
fn a_gzip_bomb_is_stopped_in_a_file_and_in_a_pipe() {
    // This would expand to 100,000 MiB.
    let bomb = gzip(&gzip(&[0; 1 << 20]).repeat(100_000));

    for line in ["gpmu report input", "cat input | gpmu report /dev/stdin"] {
        assert_names_limit(line, &bomb, "expands to over 200 times");
    }
}

#[test]
fn archives_are_limited_in_depth() {
    let mut nested = Vec::from(KERNEL_TRACE);
    for _ in 0..5 {
        nested = gzip(&nested);
    }

    assert_names_limit("gpmu report input", nested, "nested too deep");
}

#[test]
fn archives_are_limited_in_their_number_of_entries() {
    let mut folder = tar::Header::new_ustar();
    folder.set_entry_type(tar::EntryType::Directory);
    folder.set_size(0);
    folder.set_cksum();
    let archive = gzip(&folder.as_bytes().repeat(1000)).repeat(201);

    assert_names_limit("gpmu report input", archive, "at most 200000 files");
}

#[test]
fn a_compressed_offload_bundle_is_limited_in_size() {
    // The header is of version 3, with zstd. It claims that the bundle expands to 1 TiB.
    let mut bundle = b"CCOB\x03\0\x01\0".to_vec();
    bundle.extend([0; 8]);
    bundle.extend((1u64 << 40).to_le_bytes());
    bundle.extend([0; 16]);

    assert_names_limit("gpmu report input", bundle, "at most 536870912 bytes");
}

#[test]
fn a_row_of_csv_is_limited_in_size() {
    let unclosed_quote = format!("{KERNEL_TRACE}\"{}", "a".repeat(9 << 20));

    assert_names_limit(
        "gpmu report input",
        unclosed_quote,
        "row 3: it has over 8388608 bytes",
    );
}

#[test]
fn an_endless_device_is_not_read() {
    assert_names_limit("gpmu report /dev/zero", "", "it is a device");
}

/// Returns a zip archive with a kernel trace under each name.
fn zip_with(names: &[String]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file(name, options).unwrap();
        archive.write_all(KERNEL_TRACE.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Returns a tar archive with a symbolic link named `link`, and a kernel trace under each name.
fn tar_with(link_target: &str, names: &[String]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut link = tar::Header::new_ustar();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    archive.append_link(&mut link, "link", link_target).unwrap();
    for name in names {
        // The library's own setter refuses such names, so the bytes are written directly.
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(KERNEL_TRACE.len() as u64);
        header.set_cksum();
        archive.append(&header, KERNEL_TRACE.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_name_in_an_archive_is_never_used_as_a_path() {
    let outside = Tree::new();
    let names = [
        outside.at("a.csv"),
        format!("../../../..{}", outside.at("b.csv")),
        "link/c.csv".to_owned(),
    ];
    for archive in [zip_with(&names), tar_with(outside.root(), &names)] {
        let printed = run_limited("gpmu kernels input >&2", archive);

        assert_contains(printed, "blur");
        assert!(outside.is_empty());
    }
}

#[test]
fn files_of_settings_and_definitions_are_limited() {
    let list = "list --arch gfx942 --kind metric";
    let endless_settings = "gpmu --config /dev/zero --direct devices";
    let endless_definitions = format!("gpmu --definitions /dev/zero {list}");
    let endless_derived = "gpmu trace counters sample --derived /dev/zero";
    let definitions = format!("gpmu --definitions input {list}");

    assert_names_limit(endless_settings, "", "at most 65536 bytes");
    assert_names_limit(&endless_definitions, "", "at most 4194304 bytes");
    assert_names_limit(endless_derived, "", "at most 4194304 bytes");
    assert_names_limit(&definitions, "[".repeat(4 << 20), "nest at most");
}

#[test]
fn events_and_expressions_are_limited() {
    let stat = r#"gpmu --sim gfx1201 stat -e "$(cat input)" true"#;
    let explain = r#"gpmu explain --arch gfx1201 "$(cat input)""#;

    assert_names_limit(stat, "sq_waves,".repeat(8000), "at most 65536 bytes");
    assert_names_limit(explain, "1+".repeat(9000), "at most 16384");
    assert_names_limit(explain, "(".repeat(9000), "at most 64 deep");
}

/// Returns a file that defines the counters `a0`, `a1` and so on.
fn definitions(count: usize, expression: impl Fn(usize) -> String) -> String {
    let mut file = String::new();
    for index in 0..count {
        file += &format!("a{index} := {}\n", expression(index));
    }
    file
}

#[test]
fn derived_counters_are_limited_in_number_depth_size_and_work() {
    let line = "gpmu trace counters sample --derived input";
    let many = definitions(1001, |_| "1".into());
    let chained = definitions(100, |index| format!("a{}", index + 1));
    let costly = definitions(900, |_| "linear(33000000) * linear(33000000)".into());

    assert_names_limit(line, many, "at most 1000");
    assert_names_limit(line, chained, "at most 64 deep");
    assert_names_limit(line, "a := linear(1e12)", "a value has at most");
    assert_names_limit(line, costly, "reduce axes earlier");
}

#[test]
fn a_system_that_refuses_the_threads_gets_a_remedy() {
    // The stacks of so many threads do not fit in the address space. They are large, so that the
    // one which fails leaves room for the heap.
    let line = "RUST_MIN_STACK=400000000 RAYON_NUM_THREADS=10000 gpmu kernels input";
    assert_names_limit(line, KERNEL_TRACE, "set RAYON_NUM_THREADS");
}
