//! Checks that the encoding and the line ends of a file change no result, and that a file which is
//! not valid text is never misread in silence.

use gpmu_profile::{Error, Profile};

/// A sample of each kind of text file. Each has the letter é once, in a name that is kept.
const KERNEL_TRACE: &str = "Kernel_Name,Start_Timestamp,End_Timestamp\nblur,1,4\ncafé,5,9\n";
const MARKER_TRACE: &str =
    "Domain,Function,Start_Timestamp,End_Timestamp\nMARKER_CORE_API,café,5,9\n";
const RESULTS_JSON: &str = r#"{"rocprofiler-sdk-tool": [{
    "kernel_symbols": [{"kernel_name": "café"}],
    "buffer_records": {"kernel_dispatch": [{"start_timestamp": 5, "end_timestamp": 9}]}}]}"#;
const PERF_STAT: &str = "4096,,amdgpu_pmu/café/,500,100.00,,\n64,,amdgpu_pmu/b/,500,100.00,,\n";

fn open(content: &[u8]) -> Result<Profile, Error> {
    let folder = gpmu_scratch::folder().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, content).unwrap();
    gpmu_profile::open(&path)
}

/// Returns the names, the events and the warnings of a file, as text to compare.
fn content_of(file: &[u8]) -> String {
    let profile = open(file).unwrap();
    let mut names = Vec::new();
    for launch in &profile.launches {
        names.push(profile.names.get(launch.name));
    }
    for scope in &profile.scopes {
        names.push(profile.names.get(scope.name));
    }
    format!(
        "{names:?} {:?} {:?} {:?} {:?}",
        profile.dispatches, profile.scopes, profile.series, profile.problems
    )
}

fn as_latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[test]
fn byte_order_marks_and_crlf_change_nothing() {
    for clean in [KERNEL_TRACE, MARKER_TRACE, RESULTS_JSON, PERF_STAT] {
        let expected = content_of(clean.as_bytes());
        assert!(expected.contains("café"), "{expected}");

        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let little_endian: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big_endian: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for variant in [windows.as_bytes(), &little_endian, &big_endian] {
            assert_eq!(content_of(variant), expected);
        }
    }
}

#[test]
fn invalid_text_is_named_with_its_remedy() {
    const REMEDY: &str = "save the file as UTF-8";
    let cases = [
        (KERNEL_TRACE, "input, row 3: "),
        (MARKER_TRACE, "input, row 2: "),
        (PERF_STAT, "input: "),
    ];
    for (text, place) in cases {
        let problems = open(&as_latin1(text)).unwrap().problems;
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert!(problems[0].contains(place), "{problems:?}");
        assert!(problems[0].contains(REMEDY), "{problems:?}");
    }

    let error = open(&as_latin1(RESULTS_JSON)).unwrap_err();
    assert!(error.why.contains(REMEDY), "{error}");

    let marked = format!("\u{feff}{KERNEL_TRACE}");
    let mut utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lone_surrogate = 0xd800_u16;
    utf16.extend(lone_surrogate.to_le_bytes());
    let problems = open(&utf16).unwrap().problems;
    assert!(problems.concat().contains(REMEDY), "{problems:?}");
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_are_refused() {
    for text in [KERNEL_TRACE, PERF_STAT] {
        let error = open(text.replace('\n', "\r").as_bytes()).unwrap_err();
        assert!(error.why.contains("save it with LF or CRLF"), "{error}");
    }
}
