//! Each process's use of a GPU, from `fdinfo` and from KFD.

use std::sync::Arc;

use gpmu_telemetry::Processes;
use serde_json::json;

use crate::common::{Tree, column, corpus_file, rows};

const SECOND_NS: u64 = 1_000_000_000;

/// Writes one DRM client, which process 7 has open twice and process 8 once.
fn write_shared_client(procfs: &Tree, busy_ns: u64) {
    let fdinfo = format!(
        "drm-driver:\tamdgpu\n\
         drm-client-id:\t9\n\
         drm-pdev:\t0000:03:00.0\n\
         drm-memory-vram:\t3 MiB\n\
         drm-engine-gfx:\t{busy_ns} ns\n"
    );
    for file in ["7/fdinfo/4", "7/fdinfo/5", "8/fdinfo/4"] {
        procfs.write(file, &fdinfo);
    }
}

#[test]
fn a_client_with_several_descriptors_counts_once() {
    let procfs = Tree::new();
    let sysfs = Tree::new();
    let host = Arc::new(gpmu_uapi::Host::new(sysfs.root()));
    let mut processes = Processes::new(procfs.root(), host);

    write_shared_client(&procfs, SECOND_NS);
    let first = processes.scan(0);
    write_shared_client(&procfs, SECOND_NS + SECOND_NS / 2);
    let second = processes.scan(SECOND_NS);

    // A share of time takes two scans.
    assert_eq!(first[0].busy_percent, None);
    assert_eq!(second.len(), 1);
    assert_eq!(second[0].pid, 7);
    assert_eq!(second[0].busy_percent, Some(50.0));
    assert_eq!(second[0].vram_bytes, Some(3 << 20));
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_fdinfo_and_kfds_figures_come_with_the_cgroup() {
    // Process 41 is a DRM client, and only KFD knows process 42.
    let fdinfo = std::fs::read(corpus_file("counters/sysfs/fdinfo/amdgpu-2024-10.txt")).unwrap();
    let procfs = Tree::new();
    procfs.write("41/fdinfo/3", fdinfo);
    procfs.write("41/cgroup", "1:cpu:/old\n0::/kubepods/pod:1\n");
    let sysfs = Tree::new();
    let node = "class/kfd/kfd/topology/nodes/1";
    sysfs.write(
        &format!("{node}/properties"),
        "simd_count 8\nlocation_id 1024\n",
    );
    sysfs.write(&format!("{node}/gpu_id"), "77\n");
    sysfs.write("class/kfd/kfd/proc/42/vram_77", "4096\n");

    let found = rows(&[
        "--sysfs",
        sysfs.root(),
        "telemetry",
        "-p",
        "--procfs",
        procfs.root(),
    ]);

    assert_eq!(column(&found, "pid"), json!([41, 42]));
    assert_eq!(column(&found, "vram_bytes"), json!([44564 * 1024, 4096]));
    assert_eq!(column(&found, "gtt_bytes"), json!([2392 * 1024, null]));
    assert_eq!(column(&found, "engine_compute_ns"), json!([46464671, null]));
    assert_eq!(column(&found, "kfd"), json!([false, true]));
    assert_eq!(column(&found, "cgroup"), json!(["/kubepods/pod:1", null]));
}
