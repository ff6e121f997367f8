//! What a GPU is, whether it is healthy, and GPUs that come and go.

use std::fs;

use crate::common::{Server, Tree, assert_near, words};
use crate::page::Page;

const RESETS: &str = "gpmu_gpu_resets_total";
const UNCORRECTABLE: &str = "gpmu_ecc_uncorrectable_total";

fn wait_for_health(server: &Server, gpu: &str, verdict: &str, reason: &str) -> Page {
    let labels = [("gpu", gpu), ("verdict", verdict), ("reason", reason)];
    Page::when_value(server, "gpmu_gpu_health_info", &labels, 1.0)
}

/// Serves a copy of sysfs that has one GPU, and returns the server and the GPU's folder.
fn serve_card(sysfs: &Tree, options: &str) -> (Server, String) {
    let card = sysfs.card(1);
    sysfs.write(&format!("{card}/gpu_busy_percent"), "0\n");
    let line = format!("--sysfs {} serve -I 20 {options}", sysfs.root());
    let server = Server::start(&words(&line));
    Page::when_value(&server, "gpmu_gpu_busy_ratio", &[], 0.0);
    (server, card)
}

/// Returns a page of a reading that began after this call did.
fn after_a_whole_reading(server: &Server, sysfs: &Tree, card: &str) -> Page {
    let show_busy = |percent: u8| {
        sysfs.write(&format!("{card}/gpu_busy_percent"), percent.to_string());
        Page::when_value(
            server,
            "gpmu_gpu_busy_ratio",
            &[],
            f64::from(percent) / 100.0,
        )
    };
    show_busy(50);
    show_busy(0)
}

#[test]
fn the_info_series_has_the_identity_as_the_files_spell_it() {
    let sysfs = Tree::new();
    let card = sysfs.card(1);
    for (file, content) in [
        ("unique_id", "8A3B00000000C0DE\r\n"),
        ("serial_number", "\u{feff}692251001124\n"),
        ("product_name", "AMD Instinct \"MI300X\" OAM\n"),
        ("product_number", "\n"),
        ("vbios_version", "113-M3000100-102\n\0\0"),
    ] {
        sysfs.write(&format!("{card}/{file}"), content);
    }
    sysfs.write("module/amdgpu/version", "6.14.14\n");
    let server = Server::start(&["--sysfs", sysfs.root(), "serve"]);

    let identity = [
        ("uuid", "GPU-8a3b00000000c0de"),
        ("serial", "692251001124"),
        ("model", "AMD Instinct \"MI300X\" OAM"),
        ("driver", "6.14.14"),
        ("vbios", "113-M3000100-102"),
    ];
    let page = Page::when_value(&server, "gpmu_gpu_info", &identity, 1.0);
    assert_eq!(page.labels("gpmu_gpu_info", "part_number"), ["-"]);
}

#[test]
fn each_fault_gives_its_verdict_on_its_gpu_alone() {
    let server = Server::start(&words("--sim 6xgfx942 serve -I 20"));
    let cases = [
        ("uncorrectable-error", "failed", "uncorrectable-errors"),
        ("reset", "degraded", "reset"),
        ("xgmi-down", "degraded", "xgmi-down"),
        ("overheat --ms 600000", "degraded", "overheating"),
        ("unplug --ms 600000", "failed", "gone"),
    ];
    for (gpu, (fault, verdict, reason)) in cases.into_iter().enumerate() {
        wait_for_health(&server, &gpu.to_string(), "healthy", "none");
        server.run(&format!("sim fault {fault} --gpu {gpu}"));
        wait_for_health(&server, &gpu.to_string(), verdict, reason);
    }

    let page = wait_for_health(&server, "5", "healthy", "none");
    assert_eq!(
        page.values("gpmu_gpu_healthy"),
        [0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    );
    let retired = page.one("gpmu_retired_pages", &[("gpu", "0"), ("state", "reserved")]);
    assert_eq!(retired.value, 1.0);
    let links = page.select("gpmu_xgmi_link_up", &[("gpu", "2")]);
    let up: Vec<f64> = links.iter().map(|link| link.value).collect();
    assert_eq!(up, [1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0]);
}

#[test]
fn a_reset_counts_once_although_it_leaves_two_traces() {
    let server = Server::start(&words("--sim gfx942-cpx,gfx1201 serve -I 20"));
    wait_for_health(&server, "0", "healthy", "none");
    wait_for_health(&server, "8", "healthy", "none");
    let mut energy = 0.0;
    for count in [1.0, 2.0] {
        server.run("sim fault reset --gpu 3");
        server.run("sim fault reset --gpu 8");
        Page::when(&server, "the resets", |page| {
            page.values(RESETS) == [count; 2]
        });
        // The energy goes on rising, although the GPU's counter has fallen.
        for _ in 0..3 {
            let total = |page: &Page| page.values("gpmu_energy_joules_total")[0];
            let page = Page::when(&server, "a later reading", |page| total(page) != energy);
            assert!(total(&page) > energy);
            assert_eq!(page.values(RESETS), [count; 2]);
            energy = total(&page);
        }
    }
}

#[test]
fn a_new_core_dump_is_a_reset_on_a_kernel_that_announces_none() {
    let sysfs = Tree::new();
    let (server, card) = serve_card(&sysfs, "");
    for count in [1.0, 2.0] {
        sysfs.write(&format!("{card}/devcoredump/data"), "");
        assert_eq!(
            after_a_whole_reading(&server, &sysfs, &card).values(RESETS),
            [count]
        );
        fs::remove_dir_all(sysfs.path().join(&card).join("devcoredump")).unwrap();
        assert_eq!(
            after_a_whole_reading(&server, &sysfs, &card).values(RESETS),
            [count]
        );
    }
}

#[test]
fn the_counters_of_traffic_and_throttling_rise_by_what_has_happened() {
    let server = Server::start(&words("--sim gfx942 serve -I 200"));
    wait_for_health(&server, "0", "healthy", "none");
    server.run("sim fault overheat --ms 300");
    server.run("sim run --ms 500");

    // A busy simulated GPU reads 20,000,000 KiB a second on each link, and writes half as much.
    let link = [("link", "1")];
    let page = Page::when(&server, "the end of the work", |page| {
        let read = page.select("gpmu_xgmi_read_bytes_total", &link);
        read.iter().any(|series| series.value >= 10e6 * 1024.0)
    });
    assert_near(
        page.one("gpmu_xgmi_read_bytes_total", &link).value,
        10e6 * 1024.0,
        2048.0,
    );
    assert_near(
        page.one("gpmu_xgmi_written_bytes_total", &link).value,
        5e6 * 1024.0,
        2048.0,
    );
    let hot = page.one("gpmu_throttled_seconds_total", &[("reason", "thermal")]);
    assert_near(hot.value, 0.3, 0.1);
}

#[test]
fn ecc_is_read_seldom_but_at_once_after_an_event() {
    let sysfs = Tree::new();
    let counts = "class/drm/card1/device/ras/umc_err_count";
    let events = "class/drm/card1/device/ras/event_state";
    sysfs.write(counts, "ue: 0\nce: 0\n");
    sysfs.write(
        events,
        "current seqno: 0\nFatal Error: count:0, last_seqno:0\n",
    );
    let (server, card) = serve_card(&sysfs, "--ecc-interval 1h");

    sysfs.write(counts, "ue: 2\nce: 0\n");
    sysfs.write(
        events,
        "current seqno: 5\nFatal Error: count:0, last_seqno:0\n",
    );
    assert_eq!(
        after_a_whole_reading(&server, &sysfs, &card).values(UNCORRECTABLE),
        [0.0]
    );

    sysfs.write(
        events,
        "current seqno: 6\nFatal Error: count:1, last_seqno:6\n",
    );
    assert_eq!(
        after_a_whole_reading(&server, &sysfs, &card).values(UNCORRECTABLE),
        [2.0]
    );
}

#[test]
fn ecc_counts_do_not_fall_while_the_driver_gives_none() {
    let sysfs = Tree::new();
    let (server, card) = serve_card(&sysfs, "--ecc-interval 1");
    sysfs.write(&format!("{card}/ras/gfx_err_count"), "ue: 1\nce: 0\n");
    sysfs.write(&format!("{card}/ras/umc_err_count"), "ue: 2\nce: 0\n");
    Page::when_value(&server, UNCORRECTABLE, &[], 3.0);

    sysfs.write(
        &format!("{card}/ras/umc_err_count"),
        "Query currently inaccessible\n",
    );
    assert_eq!(
        after_a_whole_reading(&server, &sysfs, &card).values(UNCORRECTABLE),
        [3.0]
    );
}

#[test]
fn a_page_that_is_not_yet_retired_degrades_the_gpu() {
    let sysfs = Tree::new();
    let (server, card) = serve_card(&sysfs, "--ecc-interval 1");
    let retired = "0x00000001 : 0x00001000 : R\r\n".repeat(3000);
    let pages = retired + "0x00000002 : 0x00001000 : P\r\n";
    sysfs.write(&format!("{card}/ras/gpu_vram_bad_pages"), pages);

    let page = wait_for_health(&server, "0", "degraded", "bad-pages");
    assert_eq!(page.values("gpmu_retired_pages"), [3000.0, 1.0, 0.0]);
}

#[test]
fn gpus_that_appear_and_vanish_are_followed() {
    let sysfs = Tree::new();
    let server = Server::start(&["--sysfs", sysfs.root(), "serve", "-I", "20"]);
    let plug = |bus: u8| {
        let card = sysfs.card(bus);
        sysfs.write(&format!("{card}/gpu_busy_percent"), bus.to_string());
    };
    plug(1);
    plug(2);
    Page::when_value(&server, "gpmu_gpu_busy_ratio", &[("gpu", "1")], 0.02);

    // The third GPU shows that the others have been looked for again.
    fs::remove_dir_all(sysfs.path().join("class/drm/card1")).unwrap();
    plug(3);
    let page = Page::when_value(&server, "gpmu_gpu_busy_ratio", &[("gpu", "2")], 0.03);
    assert_eq!(page.labels("gpmu_gpu_busy_ratio", "gpu"), ["1", "2"]);
    wait_for_health(&server, "0", "failed", "gone");

    // It comes back as another card.
    sysfs.write("class/drm/card9/device/gpu_busy_percent", "9");
    sysfs.write(
        "class/drm/card9/device/uevent",
        "PCI_SLOT_NAME=0000:01:00.0\n",
    );
    sysfs.write("class/drm/card9/device/vendor", "0x1002\n");
    let page = Page::when_value(&server, "gpmu_gpu_busy_ratio", &[("gpu", "0")], 0.09);
    assert_eq!(page.values("gpmu_gpu_healthy"), [1.0; 3]);
}

#[test]
fn a_repartitioned_gpu_gets_new_series_and_metrics_and_keeps_its_totals() {
    let line = "--sim gfx942 serve -I 20 -m clock_mhz --sample-interval 600000";
    let server = Server::start(&words(line));
    let has_partitions = |count: usize, mode: &str| {
        Page::when(&server, mode, |page| {
            page.labels("gpmu_gpu_info", "compute_partition") == vec![mode; count]
                && page.values("gpmu_gpu_busy_ratio").len() == count
                && page.values("gpmu_metric_clock_mhz").len() == count
        })
    };
    has_partitions(1, "spx");
    server.run("sim fault reset");
    Page::when_value(&server, RESETS, &[], 1.0);

    for (count, mode) in [(8, "cpx"), (1, "spx")] {
        // KFD refuses for as long as the last window's queue exists.
        crate::common::wait_until("the repartition", || {
            let output = server.client("sim fault repartition").output().unwrap();
            output.status.success()
        });
        assert_eq!(has_partitions(count, mode).values(RESETS), [1.0]);
    }
}
