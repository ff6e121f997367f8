//! Past each limit of the manual, gpmu says so, within 1 GiB of address space.

mod common;

use std::io::Write;
use std::process::Command;

use common::{GPMU, Tree, run, text};
use flate2::{Compression, write::GzEncoder};
use gpmu_corpus::wait::RunInTime;

const KERNELS: &str = "Kernel_Name,Start_Timestamp,End_Timestamp\nblur,1,9\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

/// What a line of shell prints on stderr, with `content` in the file `input`.
fn said(line: &str, content: &[u8]) -> String {
    let (tree, temporary) = (Tree::new(), Tree::new());
    tree.write("input", content);
    if line.contains("sample") {
        run(&["trace", "sample", &tree.at("sample"), "--rounds", "1"]);
    }
    let output = Command::new("sh")
        .args([
            "-c",
            &format!("ulimit -v 1048576; {}", line.replace("gpmu", GPMU)),
        ])
        .current_dir(tree.root())
        .env("TMPDIR", temporary.root())
        .output_in_time()
        .unwrap();
    assert!(
        matches!(output.status.code(), Some(0..=2)),
        "{line}: {output:?}"
    );
    assert_eq!(temporary.0.path().read_dir().unwrap().count(), 0, "{line}");
    text(&output.stderr)
}

fn check(cases: &[(&str, Vec<u8>, &str)]) {
    for (line, content, expected) in cases {
        let said = said(line, content);
        assert!(
            said.contains(expected) && said.len() < 2000,
            "{line}: {expected}: {said:.2000}"
        );
    }
}

#[test]
fn archives_and_bundles_do_not_expand_without_bound() {
    let bomb = gzip(&gzip(&[0; 1 << 20]).repeat(100_000));
    let mut folder = tar::Header::new_ustar();
    folder.set_entry_type(tar::EntryType::Directory);
    folder.set_size(0);
    folder.set_cksum();
    let bundle = [
        &b"CCOB\x03\0\x01\0"[..],
        &[0; 8],
        &(1u64 << 40).to_le_bytes(),
        &[0; 16],
    ]
    .concat();
    check(&[
        (
            "gpmu report input",
            bomb.clone(),
            "expands to over 200 times",
        ),
        (
            "cat input | gpmu report /dev/stdin",
            bomb,
            "expands to over 200 times",
        ),
        (
            "gpmu report input",
            (0..5).fold(KERNELS.into(), |inner: Vec<u8>, _| gzip(&inner)),
            "nested too deep",
        ),
        (
            "gpmu report input",
            gzip(&folder.as_bytes().repeat(1000)).repeat(201),
            "at most 200000 files",
        ),
        ("gpmu report input", bundle, "at most 536870912 bytes"),
        (
            "gpmu report input",
            [KERNELS.as_bytes(), b"\"", &vec![b'a'; 9 << 20]].concat(),
            "row 3: it has over 8388608 bytes",
        ),
        ("gpmu report /dev/zero", vec![], "it is a device"),
    ]);
}

#[test]
fn a_name_in_an_archive_is_never_a_path() {
    let outside = Tree::new();
    let (mut zip, mut tar) = (
        zip::ZipWriter::new(std::io::Cursor::new(Vec::new())),
        tar::Builder::new(Vec::new()),
    );
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    tar.append_link(&mut header, "link", outside.root())
        .unwrap();
    for name in [
        outside.at("a.csv"),
        format!("../../../..{}", outside.at("b.csv")),
        "link/c.csv".into(),
    ] {
        zip.start_file(&name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(KERNELS.as_bytes()).unwrap();
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(KERNELS.len() as u64);
        header.set_cksum();
        tar.append(&header, KERNELS.as_bytes()).unwrap();
    }
    for archive in [
        zip.finish().unwrap().into_inner(),
        tar.into_inner().unwrap(),
    ] {
        assert!(said("gpmu kernels input >&2", &archive).contains("blur"));
        assert_eq!(outside.0.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn settings_events_and_expressions_have_their_limits() {
    let (explain, stat) = (
        "gpmu explain --arch gfx1201 \"$(cat input)\"",
        "gpmu --sim gfx1201 stat -e \"$(cat input)\" true",
    );
    let derived = "gpmu trace counters sample --derived input";
    let lines =
        |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>().into_bytes();
    check(&[
        (
            "gpmu --config /dev/zero --direct devices",
            vec![],
            "at most 65536 bytes",
        ),
        (
            "gpmu --definitions /dev/zero list --arch gfx942 --kind metric",
            vec![],
            "at most 4194304 bytes",
        ),
        (
            "gpmu --definitions input list --arch gfx942 --kind metric",
            vec![b'['; 4 << 20],
            "nest at most",
        ),
        (
            "gpmu trace counters sample --derived /dev/zero",
            vec![],
            "at most 4194304 bytes",
        ),
        (stat, "sq_waves,".repeat(8000).into(), "at most 65536 bytes"),
        (explain, "1+".repeat(9000).into(), "at most 16384"),
        (explain, "(".repeat(9000).into(), "at most 64 deep"),
        (
            derived,
            lines(1001, |n| format!("a{n} := 1\n")),
            "at most 1000",
        ),
        (
            derived,
            lines(100, |n| format!("a{n} := a{}\n", n + 1)),
            "at most 64 deep",
        ),
        (derived, "a := linear(1e12)".into(), "a value has at most"),
        (
            derived,
            lines(900, |n| {
                format!("a{n} := linear(33000000) * linear(33000000)\n")
            }),
            "reduce axes earlier",
        ),
    ]);
}
