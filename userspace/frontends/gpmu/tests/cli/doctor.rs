//! `gpmu doctor --hardware`, on simulated GPUs that work and that are faulty.

use crate::common::{assert_contains, run};

struct HardwareTest {
    exit_code: Option<i32>,
    report: String,
}

fn hardware_test(gpus: &str) -> HardwareTest {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let output = run(&["--sim", gpus, "doctor", "--hardware", "--report", path]);
    HardwareTest {
        exit_code: output.status.code(),
        report: std::fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn the_hardware_test_passes_on_every_architecture() {
    let gpus = "gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201,gfx1103";

    let HardwareTest { exit_code, report } = hardware_test(gpus);

    assert_eq!(exit_code, Some(0), "{report}");
    let exact_counts = report.matches("sq_waves counted 4096 of 4096").count();
    assert_eq!(exact_counts, 8, "{report}");
    let title = report.lines().next().unwrap();
    assert!(title.ends_with("test of simulated hardware"), "{title}");
}

#[test]
fn the_hardware_test_fails_on_a_gpu_that_hides_other_processes_waves() {
    let HardwareTest { exit_code, report } = hardware_test("gfx1201+hide-waves");

    assert_eq!(exit_code, Some(1), "{report}");
    assert_contains(&report, "FAILED: sq_waves counted 0 of 4096");
    assert!(report.ends_with("ok: stopped\n"), "{report}");
}

#[test]
fn the_hardware_test_goes_no_further_after_a_hang() {
    let HardwareTest { exit_code, report } = hardware_test("gfx1201+hang,gfx1201");

    assert_eq!(exit_code, Some(1), "{report}");
    assert_eq!(report.matches("step:").count(), 3, "{report}");
}
