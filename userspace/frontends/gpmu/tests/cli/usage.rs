//! Exit statuses, and the syntax of arguments.

use crate::common::{assert_contains, exit_code_of, number, rows_of, run, stderr_of};

fn exit_code_of_stat(arguments: &[&str]) -> Option<i32> {
    let output = run(&[&["--sim", "gfx1201", "stat"], arguments].concat());
    output.status.code()
}

#[test]
fn stat_passes_on_the_programs_exit_status() {
    assert_eq!(exit_code_of_stat(&["sh", "-c", "exit 7"]), Some(7));
    // As in a shell, a signal gives 128 and its number.
    assert_eq!(exit_code_of_stat(&["sh", "-c", "kill -TERM $$"]), Some(143));
}

#[test]
fn a_program_that_cannot_start_gives_status_1() {
    assert_eq!(exit_code_of_stat(&["/no/such/program"]), Some(1));
}

#[test]
fn an_engine_gpu_or_chip_that_does_not_exist_gives_status_2() {
    assert_eq!(exit_code_of_stat(&["-e", "sq_waves,se=5", "true"]), Some(2));
    assert_eq!(
        exit_code_of_stat(&["-e", "grbm_count,se=0", "true"]),
        Some(2)
    );
    assert_eq!(exit_code_of_stat(&["--gpu", "1", "true"]), Some(2));
    assert_eq!(exit_code_of("--sim gfx9999 devices"), Some(2));
}

#[test]
fn a_time_is_in_milliseconds_unless_it_has_a_unit() {
    for interval in ["200", "200ms", "0.2s"] {
        let readings = rows_of(&format!("--sim gfx1201 telemetry -I {interval} -n 2"));

        assert!(number(&readings[1]["time_s"]) >= 0.2, "{interval}");
    }
}

#[test]
fn a_time_that_is_out_of_range_is_refused_with_the_range() {
    let lines = [
        "telemetry -I 0",
        "telemetry -I nan",
        "top -I 1",
        "record --ring 2h",
        "stat --window 1d",
    ];
    for line in lines {
        assert_contains(stderr_of(line), "give a time from");
    }
}
