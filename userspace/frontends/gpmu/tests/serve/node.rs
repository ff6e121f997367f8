//! `top`, `telemetry` and `doctor` on a machine with 64 partitions.

use serde_json::json;

use crate::common::{
    GPMU, Tree, assert_contains, assert_lacks, column, command, eventually, other, rows_of, stderr,
    stdout, words,
};
use crate::kubelet::{Kubelet, pod};

const NODE: &str = "--sim 7xgfx942-cpx,gfx942-cpx+uncorrectable-error";

/// Returns all that a command shows on a terminal of 80 columns.
fn shown_by(line: &str) -> String {
    let output = command(&words(line)).env("COLUMNS", "80").output().unwrap();
    stderr(&output) + &stdout(&output)
}

#[test]
fn telemetry_and_doctor_fit_one_screen_and_show_the_gpu_that_differs() {
    let telemetry = shown_by(&format!("{NODE} telemetry"));
    let doctor = shown_by(&format!("{NODE} doctor"));
    for screen in [&telemetry, &doctor] {
        assert!(screen.lines().count() < 24, "{screen}");
        assert!(
            screen.lines().all(|line| line.chars().count() <= 80),
            "{screen}"
        );
    }
    let last_gpu = telemetry.lines().find(|line| line.starts_with("56-63"));
    assert_contains(last_gpu.unwrap(), "failed");
    assert_contains(&doctor, "0000:08:00.0: the GPU has had uncorrectable");
    assert_contains(&doctor, "likewise GPUs 1-63");
}

#[test]
fn programs_get_every_partition_and_people_can_ask_for_one() {
    let rows = rows_of(&format!("{NODE} telemetry"));
    assert_eq!(rows.len(), 64);
    assert_eq!(
        column(&rows[55..57], "health"),
        json!(["healthy", "failed"])
    );
    assert_eq!(
        column(&rows[55..58], "xgmi_links_up"),
        json!([null, 7, null])
    );

    let rows = rows_of(&format!("{NODE} telemetry --gpu 9"));
    assert_eq!(column(&rows, "pmu"), json!(["amdgpu_pmu_9"]));
    // The sensors of the whole device are with its first partition.
    let text = shown_by(&format!("{NODE} telemetry --gpu 9"));
    assert_contains(&text, "amdgpu_pmu_8");
    assert_contains(&text, "power_w");
}

/// A tmux server of the test's own, with one window.
struct Tmux(Tree);

impl Tmux {
    fn start(line: &str) -> Self {
        let tmux = Self(Tree::new());
        let line = format!("GPMU_CONFIG=/dev/null {GPMU} {line}");
        tmux.run(&["-u", "new", "-d", "-x", "80", "-y", "24", &line]);
        tmux
    }

    fn run(&self, arguments: &[&str]) -> String {
        let socket = self.0.at("socket");
        other(
            "tmux",
            &[&["-f", "/dev/null", "-S", &socket], arguments].concat(),
        )
    }

    /// Presses keys, and returns the screen once it shows a text.
    fn press(&self, keys: &str, wanted: &str) -> String {
        for key in keys.split_whitespace() {
            self.run(&["send-keys", key]);
        }
        eventually(wanted, || {
            Some(self.run(&["capture-pane", "-p"])).filter(|screen| screen.contains(wanted))
        })
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux and GPMU_PYTHON"]
fn top_opens_on_all_gpus_and_drills_into_one() {
    let kubelet = Kubelet::start();
    kubelet.assign(&[pod("ml", "\x1b[2Jtrainer", &["amdgpu_xcp_8"])]);
    let top = Tmux::start(&format!("{NODE} top --kubelet {}", kubelet.socket()));

    let screen = top.press("", "failed");
    assert_contains(&screen, "8 GPUs, 64 partitions");
    assert_eq!(screen.matches("Simulated mi300x").count(), 8, "{screen}");

    top.press("Right", "of GPUs 8-15");
    let screen = top.press("", "[2Jtrainer");
    assert_contains(screen, "8 GPUs, 64 partitions");
    top.press("", "gpmu[");

    top.press("Down Down Enter", "GPU 10 (11/64)");
    let screen = top.press("", "shader_busy_percent");
    assert_contains(screen, "held by ml/");

    top.press("o", "8 GPUs");
    top.run(&["resize-window", "-x", "200", "-y", "50"]);
    let screen = top.press("", " 63 ");
    assert_contains(&screen, "CPX NPS1");
    assert_lacks(&screen, "of GPUs");

    // No size of the terminal ends it.
    for (columns, lines) in [("1", "1"), ("20", "3"), ("300", "2"), ("80", "24")] {
        top.run(&["resize-window", "-x", columns, "-y", lines]);
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    let screen = top.press("Left Left", "of GPUs 56-63");
    assert_contains(screen, "failed: uncorrectable-errors");
}
