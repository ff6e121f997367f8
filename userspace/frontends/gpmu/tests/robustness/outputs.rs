//! Outputs that fail, and outputs that would destroy something.

use std::fs::File;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::process::Stdio;

use gpmu_corpus::wait::{RunInTime, WaitInTime};

use crate::common::{
    Tree, assert_contains, closed_pipe, data_file, integer_sum, json_report, other, parse_rows,
    rows, stderr, stdout,
};
use crate::{Running, UNTIL_STOPPED, assert_status, gpmu_in, kernel_trace, measure};

fn full_disk() -> Stdio {
    File::create("/dev/full").unwrap().into()
}

fn copy_recording(tree: &Tree, name: &str) -> Vec<u8> {
    let bytes = std::fs::read(data_file("version-2.gpmu")).unwrap();
    tree.write(name, &bytes);
    bytes
}

#[test]
fn the_program_outlives_a_failed_output_of_stat() {
    for output in [closed_pipe, full_disk] {
        let tree = Tree::new();
        let mut stat = measure(&tree, "stat -e sq_waves -I 20", UNTIL_STOPPED);
        let running = Running::start(&tree, stat.stdout(output()));
        running.wait_for_message("waiting for the program, which goes on");

        assert_eq!(running.stop(), Some(7));
        assert_contains(tree.read("messages"), "intervals are lost");
    }
}

#[test]
fn every_command_that_runs_a_program_passes_on_its_status_without_any_output() {
    for line in [
        "stat -e sq_waves",
        "stat -e sq_waves -r 2",
        "stat -e sq_waves -o /dev/full",
        "record --mode monitor",
        "record --mode monitor -o -",
        "record --ring 1",
    ] {
        for output in [closed_pipe, full_disk] {
            let tree = Tree::new();
            let mut gpmu = measure(&tree, line, "sleep 0.1; touch ended; exit 7");

            let status = gpmu
                .stdout(output())
                .stderr(output())
                .spawn()
                .unwrap()
                .wait_in_time();

            assert_eq!(status.unwrap().code(), Some(7), "{line}");
            assert!(tree.has("ended"), "{line}");
        }
    }
}

#[test]
fn a_verdict_outlives_a_closed_pipe() {
    let tree = Tree::new();
    tree.write("a.csv", kernel_trace("blur", 1000));
    tree.write("b.csv", kernel_trace("blur", 2000));
    for (line, verdict) in [("diff a.csv b.csv", 3), ("--sysfs tmp doctor", 1)] {
        let read = gpmu_in(&tree, line).output_in_time();
        let unread = gpmu_in(&tree, line).stdout(closed_pipe()).output_in_time();

        assert_status(&read.unwrap(), verdict);
        assert_status(&unread.unwrap(), verdict);
    }
}

#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    let tree = Tree::new();
    tree.block("pipe");
    let pipe = tree.place("pipe");
    let reader = std::thread::spawn(move || std::fs::read(pipe).unwrap());

    let output = measure(
        &tree,
        "record -f -o pipe",
        "$GPMU sim app --steps 1 --scale 50",
    )
    .output_in_time();

    assert_status(&output.unwrap(), 0);
    assert!(tree.place("pipe").metadata().unwrap().file_type().is_fifo());
    tree.write("received", reader.join().unwrap());
    assert!(integer_sum(&rows(&["kernels", &tree.at("received")]), "calls") > 0);
}

#[test]
fn a_link_is_followed_to_a_file_or_a_device() {
    let input = data_file("version-2.gpmu");
    for line in [
        "--sim gfx1201 record -f -o link true".into(),
        "--sim gfx1201 stat -e sq_waves -o link true".into(),
        format!("report {input} -f -o link"),
        format!("export {input} --to=gpmu -f -o link"),
        format!("export {input} --to perfetto -f -o link"),
    ] {
        for target in ["target", "/dev/null"] {
            let tree = Tree::new();
            tree.write("target", "");
            symlink(target, tree.place("link")).unwrap();

            let output = gpmu_in(&tree, &line).output_in_time().unwrap();

            assert_status(&output, 0);
            assert!(tree.place("link").is_symlink(), "{line}");
            let written = tree.place("link").metadata().unwrap();
            assert!(
                written.len() > 0 || written.file_type().is_char_device(),
                "{line}"
            );
        }
    }
}

#[test]
fn no_command_writes_over_its_input_or_unasked_over_a_capture() {
    for (line, reason) in [
        (
            "--sim gfx1201 stat -e sq_waves -o a.gpmu true",
            "a.gpmu is a capture",
        ),
        ("report a.gpmu -f -o a.gpmu", "is an input"),
        ("report a.gpmu -f -o ./tmp/../a.gpmu", "is an input"),
        ("export a.gpmu --to csv -f -o a.gpmu", "is an input"),
        ("export a.gpmu -k gemm -f -o a.gpmu", "is an input"),
        ("--sim gfx1201 record -f -o a.gpmu ./missing", "missing"),
        ("--sim gfx1201 record -f -o a.gpmu ./broken", "broken"),
        (
            "--sim gfx1201 record --ring 1 -f -o a.gpmu ./broken",
            "broken",
        ),
    ] {
        let tree = Tree::new();
        let original = copy_recording(&tree, "a.gpmu");
        // This is found as a program, and then cannot be started.
        tree.write("text", "#!/no/such/shell\n");
        other("install", &[&tree.at("text"), &tree.at("broken")]);

        let output = gpmu_in(&tree, line).output_in_time().unwrap();

        assert!(!output.status.success(), "{line}");
        assert_contains(stderr(&output), reason);
        assert!(
            std::fs::read(tree.place("a.gpmu")).unwrap() == original,
            "{line}"
        );
    }
}

#[test]
fn stat_may_write_over_its_own_output() {
    for format in ["table", "csv", "json"] {
        for what in ["-e sq_waves", "-e sq_waves -I 20", "-m waves"] {
            let tree = Tree::new();
            let line = format!("--format {format} stat {what} -o values");
            for _ in 0..2 {
                let output = measure(&tree, &line, "true").output_in_time();
                assert_status(&output.unwrap(), 0);
            }
            assert_contains(tree.read("values"), "waves");
        }
    }
}

#[test]
fn a_recording_that_is_being_written_is_not_replaced() {
    let tree = Tree::new();
    let script = format!("$GPMU sim app --steps 1 --scale 50; {UNTIL_STOPPED}");
    let first = Running::start(&tree, &mut measure(&tree, "record -f", &script));

    let second = measure(&tree, "record -f", "touch second")
        .output_in_time()
        .unwrap();

    assert_status(&second, 1);
    assert_contains(stderr(&second), "profile.gpmu");
    assert!(!tree.has("second"));
    assert_eq!(first.stop(), Some(7));
    let report = json_report(&tree.at("profile.gpmu"));
    assert_eq!(report["summary"]["kernel_ns"], 140_000_000);
}

#[test]
fn a_folder_that_is_missing_is_an_error_before_the_program_starts() {
    for line in ["record --ring 5", "record", "stat -e sq_waves"] {
        let tree = Tree::new();
        let line = format!("{line} -o missing/a.gpmu");

        let output = measure(&tree, &line, "touch started")
            .output_in_time()
            .unwrap();

        assert_status(&output, 1);
        assert_contains(stderr(&output), "missing/a.gpmu");
        assert!(!tree.has("started"), "{line}");
    }
}

#[test]
fn a_dash_is_stdout() {
    let tree = Tree::new();
    copy_recording(&tree, "a.gpmu");
    for (line, wanted) in [
        ("--sim gfx1201 stat -e sq_waves -o - true", "sq_waves"),
        ("--sim gfx1201 record -o - echo noise", "SQLite format 3"),
        ("report a.gpmu -o -", "gemm"),
        ("export a.gpmu -o -", "gemm"),
        ("export a.gpmu --to=gpmu -o -", "SQLite format 3"),
    ] {
        let output = gpmu_in(&tree, line).output_in_time().unwrap();

        assert_status(&output, 0);
        assert_contains(stdout(&output), wanted);
        assert!(!stdout(&output).starts_with("noise"));
        assert!(!tree.has("-"), "{line}");
    }
}

#[test]
fn of_a_repeated_flag_the_last_wins() {
    let line = "--sim gfx1201 --format json stat -e sq_waves -I 10 -I 60000 sleep 0.2";

    let output = gpmu_in(&Tree::new(), line).output_in_time().unwrap();

    assert_eq!(parse_rows(&output).len(), 1);
}
