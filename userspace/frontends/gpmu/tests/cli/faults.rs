//! Counting without the module, on simulated GPUs that go wrong or are set up differently.

use serde_json::Value;

use crate::common::{
    GPMU, Tree, assert_contains, assert_lacks, number, parse_rows, run_json, stderr, string,
};

/// What `gpmu stat` has printed.
struct Stat {
    rows: Vec<Value>,
    log: String,
    /// What `gpmu sim status` said of the first GPU at the end of the script.
    gpu: Value,
}

/// Counts while a shell runs `script`, in which `sim` stands for `gpmu sim`.
fn stat(gpus: &str, settings: &str, what: &str, script: &str) -> Stat {
    let tree = Tree::new();
    let config = tree.at("agent.toml");
    let status = tree.at("status.json");
    std::fs::write(&config, settings).unwrap();
    let script =
        format!("sim() {{ '{GPMU}' --format json sim \"$@\"; }}; {script}; sim status >'{status}'");
    let mut arguments = vec!["--sim", gpus, "--config", &config, "stat"];
    arguments.extend(what.split(' '));
    arguments.extend(["sh", "-c", &script]);

    let output = run_json(&arguments);

    assert!(output.status.success(), "{output:?}");
    let states: Value = serde_json::from_slice(&std::fs::read(status).unwrap()).unwrap();
    assert_eq!(states[0]["violations"], Value::Null);
    Stat {
        rows: parse_rows(&output),
        log: stderr(&output),
        gpu: states[0].clone(),
    }
}

#[test]
fn after_one_gpu_is_reset_every_gpu_counts_again() {
    let script = "sim fault reset; sleep 2; sim run; sim run --gpu 1";

    let Stat { rows, log, .. } = stat("2xgfx942", "", "-e sq_waves", script);

    for row in &rows {
        assert_eq!(row["count"], 32000, "{row}");
        assert_eq!(row["status"], "scaled", "{row}");
    }
    assert_contains(&log, "amdgpu_pmu: it was reset");
    assert_contains(&log, "amdgpu_pmu_1: another GPU was reset");
}

#[test]
fn resets_of_another_gpu_are_never_blamed_on_the_polls() {
    let script =
        "for _ in 1 2 3 4 5; do sim fault reset --gpu 1; sleep 0.3; done; sleep 3; sim run";

    let Stat { rows, .. } = stat("2xgfx942", "", "-e amdgpu_pmu/sq_waves/", script);

    assert_eq!(rows[0]["count"], 32000, "{}", rows[0]);
}

#[test]
fn hidden_waves_make_a_count_suspect_whenever_they_begin() {
    let from_the_start = "sim fault hide-waves; sim run";
    let in_the_middle = "sim run; sim fault hide-waves; sim run";
    for chip in ["gfx942", "gfx1201"] {
        for script in [from_the_start, in_the_middle] {
            let events = "-e sq_waves,ta_total_wavefronts,grbm_gui_active";

            let Stat { rows, .. } = stat(chip, "", events, script);

            for row in &rows[..2] {
                assert_eq!(row["status"], "suspect", "{chip}: {row}");
                assert_contains(string(&row["reason"]), "stayed at 0 while waves ran");
            }
            assert_eq!(rows[2]["status"], "measured", "{chip}: {}", rows[2]);
        }
    }
}

#[test]
fn a_lost_power_state_is_lost_time_and_is_taken_again() {
    let script = "sim run --ms 2000 & sleep 0.5; sim fault refuse-power --ms 100; wait";

    let Stat { rows, gpu, .. } = stat("gfx1030", "", "-m occupancy_percent", script);

    let occupancy = &rows[0];
    assert_eq!(occupancy["status"], "scaled", "{occupancy}");
    assert_contains(string(&occupancy["reason"]), "power state");
    assert!(
        (number(&occupancy["value"]) - 50.0).abs() < 2.0,
        "{occupancy}"
    );
    assert_eq!(gpu["stable_power"], true);
}

#[test]
fn a_users_power_level_is_kept_unless_the_settings_override_it() {
    let count_with = |settings| stat("gfx1201+manual-power", settings, "-e gl2c_req", "sim run");

    let kept = count_with("");
    let overridden = count_with("override_power_level = true\npower_level = 'standard'");

    assert_contains(&kept.log, "your power level 'manual' is kept");
    assert_eq!(kept.gpu["stable_power"], false);
    assert_eq!(kept.rows[0]["status"], "suspect");

    assert_contains(&overridden.log, "(profile_standard)");
    assert_contains(&overridden.log, "the level is 'auto', not 'manual'");
    assert_eq!(overridden.rows[0]["status"], "measured");
}

#[test]
fn polls_invalidate_no_cache_and_one_session_preempts_once() {
    for chip in ["gfx90a", "gfx942", "gfx950", "gfx1201"] {
        let Stat { gpu, .. } = stat(chip, "", "-e sq_waves", "sim run");

        assert_eq!(gpu["cache_invalidations"], 0, "{gpu}");
        assert_eq!(gpu["preemptions"], gpu["queues"], "{gpu}");
    }
}

#[test]
fn the_xnack_setting_keeps_a_job_from_being_time_sliced() {
    let count_with = |settings| stat("gfx942+xnack-job", settings, "-e sq_waves", "true");

    assert_eq!(count_with("").gpu["time_sliced"], true);
    assert_eq!(count_with("xnack = true").gpu["time_sliced"], false);
}

#[test]
fn the_profiler_ioctl_shows_waves_that_are_otherwise_hidden() {
    let settings = "profiler_ioctl = true";

    let Stat { rows, log, .. } = stat("gfx942+hide-waves", settings, "-e sq_waves", "sim run");

    assert_eq!(rows[0]["value"], 32000);
    assert_eq!(rows[0]["status"], "measured");
    assert_lacks(log, "stayed at 0");
}

#[test]
fn under_isolation_a_radeon_is_counted_through_kfd() {
    let Stat { rows, gpu, .. } = stat("gfx1201+isolation", "", "-e sq_waves", "sim run");

    assert_eq!(rows[0]["value"], 32000);
    assert_eq!(gpu["queues"], 1);
}

#[test]
fn no_l2_traffic_is_missed_on_a_card_with_channels_fused_off() {
    let count_on = |gpu| stat(gpu, "", "-e gl2c_req", "sim run").rows[0]["value"].clone();

    assert_eq!(count_on("gfx1100+fused-l2"), count_on("gfx1100"));
}
