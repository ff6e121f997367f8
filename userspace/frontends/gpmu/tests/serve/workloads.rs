//! The labels of pods and jobs.

use std::io::Write;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::common::{Server, Tree, words};
use crate::kubelet::{Kubelet, pod};
use crate::page::Page;

const INFO: &str = "gpmu_gpu_info";
const SOURCE_UP: &str = "gpmu_workload_source_up";

fn serve(gpus: &str, kubelet: &Kubelet) -> Server {
    let socket = kubelet.socket();
    Server::start(&words(&format!(
        "{gpus} serve -I 100 --workloads --kubelet {socket}"
    )))
}

/// Waits until the GPUs and partitions have these values of a label.
fn wait_for_labels(server: &Server, label: &str, expected: &[&str]) -> Page {
    Page::when(server, &format!("{label} {expected:?}"), |page| {
        page.labels(INFO, label) == expected
    })
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn labels_follow_pods_as_they_come_and_go() {
    let kubelet = Kubelet::start();
    let server = serve("--sim 3xgfx942", &kubelet);
    Page::when_value(&server, SOURCE_UP, &[("source", "kubelet")], 1.0);

    let mut other_vendor = pod("net", "router", &["0000:02:00.0"]);
    other_vendor["containers"][0]["devices"][0]["resource_name"] = "intel.com/sriov".into();
    kubelet.assign(&[
        pod("ml", "a", &["0000:01:00.0", "0000:03:00.0"]),
        other_vendor,
    ]);
    let page = wait_for_labels(&server, "pod", &["a", "-", "a"]);
    for series in page
        .0
        .iter()
        .filter(|series| series.label("gpu") == Some("2"))
    {
        let labels = ["namespace", "pod", "container"].map(|label| series.label(label));
        assert_eq!(labels, ["ml", "a", "main"].map(Some), "{series:?}");
    }

    let odd_name = "b\"} 1\n\\n{{x}} ü";
    kubelet.assign(&[pod("ml", odd_name, &["0000:03:00.0"])]);
    wait_for_labels(&server, "pod", &["-", "-", odd_name]);

    kubelet.assign(&[]);
    let page = wait_for_labels(&server, "pod", &["-"; 3]);
    assert!(
        page.0
            .iter()
            .all(|series| series.label("namespace").is_none())
    );
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn each_partition_has_its_pod_and_the_device_only_a_pod_that_has_all() {
    let kubelet = Kubelet::start();
    let server = serve("--sim 2xgfx942-cpx", &kubelet);

    let second_gpu: Vec<String> = (7..14)
        .map(|number| format!("amdgpu_xcp_{number}"))
        .collect();
    let mut second_gpu: Vec<&str> = second_gpu.iter().map(String::as_str).collect();
    second_gpu.push("0000:02:00.0");
    // The simulator's render nodes count down from 255, so this is partition 5.
    let claim = json!({ "driver_name": "gpu.amd.com", "device_name": "gpu-6-250" });
    let container =
        json!({ "name": "main", "dynamic_resources": [{ "claim_resources": [claim] }] });
    kubelet.assign(&[
        pod("ml", "first", &["0000:01:00.0"]),
        pod("ml", "xcp", &["amdgpu_xcp_1", "amdgpu_xcp_63"]),
        json!({ "name": "dra", "namespace": "ml", "containers": [container] }),
        pod("ml", "all", &second_gpu),
    ]);

    let first_gpu = ["first", "-", "xcp", "-", "-", "dra", "-", "-"];
    let expected = [first_gpu, ["all"; 8]].concat();
    let page = wait_for_labels(&server, "pod", &expected);
    assert_eq!(page.labels("gpmu_gpu_busy_ratio", "pod"), expected);
    assert_eq!(page.labels("gpmu_power_watts", "pod"), ["-", "all"]);
    assert_eq!(page.values("gpmu_workload_unmatched_devices"), [1.0]);

    server.run("sim fault reset --gpu 3");
    let incident = "gpmu_gpu_incident_timestamp_seconds";
    let page = Page::when(&server, "the reset", |page| {
        !page.values(incident).is_empty()
    });
    assert_eq!(page.labels(incident, "pod"), first_gpu);
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn a_gpu_whose_partitions_are_hidden_is_not_billed_to_the_pod_of_the_first() {
    let sysfs = Tree::new();
    let card = sysfs.card(0xc1);
    sysfs.write(&format!("{card}/current_compute_partition"), "CPX\n");
    sysfs.write(&format!("{card}/gpu_busy_percent"), "40\n");
    let kubelet = Kubelet::start();
    kubelet.assign(&[pod("ml", "first", &["0000:C1:00.0"])]);

    let server = serve(&format!("--sysfs {}", sysfs.root()), &kubelet);
    let page = Page::when(&server, "the pod and the sensors", |page| {
        page.labels(INFO, "pod") == ["first"] && page.values("gpmu_gpu_busy_ratio") == [0.4]
    });
    assert_eq!(page.labels("gpmu_gpu_busy_ratio", "pod"), ["-"]);
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn a_shared_gpu_keeps_one_series_and_lists_its_holders() {
    let kubelet = Kubelet::start();
    kubelet.assign(&["a", "b"].map(|name| pod("ml", name, &["0000:01:00.0"])));
    let server = serve("--sim gfx1201", &kubelet);

    let page = wait_for_labels(&server, "namespace", &["ml"]);
    assert_eq!(page.labels(INFO, "pod"), ["-"]);
    assert_eq!(page.labels("gpmu_workload_info", "pod"), ["a", "b"]);
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn the_series_go_on_without_labels_while_the_kubelet_is_down() {
    let mut kubelet = Kubelet::start();
    let server = serve("--sim gfx1201", &kubelet);
    let failures: [fn(&mut Kubelet); 4] = [
        |kubelet| kubelet.answer("refuse"),
        |kubelet| kubelet.answer("hang"),
        |kubelet| kubelet.assign(&[pod("ml", &"x".repeat(5 << 20), &[])]),
        Kubelet::stop,
    ];
    for fail in failures {
        kubelet.assign(&[pod("ml", "a", &["0000:01:00.0"])]);
        wait_for_labels(&server, "pod", &["a"]);

        fail(&mut kubelet);
        let page = Page::when_value(&server, SOURCE_UP, &[("source", "kubelet")], 0.0);
        assert_eq!(page.labels(INFO, "pod"), ["-"]);
    }
    kubelet.restart();
    wait_for_labels(&server, "pod", &["a"]);
}

#[test]
fn a_socket_that_is_no_kubelet_is_a_source_that_is_down() {
    let tree = Tree::new();
    let socket = tree.at("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    let line = format!("--sim gfx1201 serve -I 100 --workloads=kubelet --kubelet {socket}");
    let server = Server::start(&words(&line));
    // A second connection shows that the first has been given up.
    for connection in listener.incoming().take(2) {
        let _ = connection
            .unwrap()
            .write_all(b"HTTP/1.1 404 Not Found\r\n\r\n");
    }
    let page = Page::of(&server);
    assert_eq!(page.labels(SOURCE_UP, "source"), ["kubelet"]);
    assert_eq!(page.values(SOURCE_UP), [0.0]);
}

#[test]
fn a_partition_has_the_job_of_the_processes_on_it() {
    let procfs = Tree::new();
    let root = procfs.root();
    let line = format!("--sim gfx942-cpx serve -I 50 -p --workloads slurm --procfs {root}");
    let server = Server::start(&words(&line));

    let v2 = "0::/system.slice/slurmstepd.scope/job_41/step_0/user/task_0\n";
    let v1 = "5:devices:/slurm/uid_54321/job_42/step_0\n0::/system.slice/slurmd.service\n";
    let loads = [(1, v2), (2, v1), (3, "0::/user.slice\n")].map(|(gpu, cgroups)| {
        let load = server.load_gpu(gpu);
        let pid = load.child.id();
        procfs.write(&format!("{pid}/status"), "Uid:\t0\t0\t0\t0\n");
        procfs.write(&format!("{pid}/cgroup"), cgroups);
        load
    });

    let page = wait_for_labels(
        &server,
        "job_id",
        &["-", "41", "42", "-", "-", "-", "-", "-"],
    );
    assert_eq!(page.labels(INFO, "job_user")[1..3], ["root", "54321"]);
    let pid = loads[1].child.id().to_string();
    let process = page.one("gpmu_process_vram_bytes", &[("pid", &pid)]);
    assert_eq!(process.label("job_id"), Some("42"));
    assert_eq!(page.labels("gpmu_power_watts", "job_id"), ["-"]);
    assert_eq!(page.values(SOURCE_UP), [1.0]);
}

#[test]
fn a_started_job_labels_its_gpus_although_it_has_no_process() {
    let jobs = Tree::new();
    let option = format!("--jobs {}", jobs.root());
    let line = format!("--sim 2xgfx1201 serve -I 50 --workloads=slurm {option}");
    let server = Server::start(&words(&line));

    server.run(&format!("job start 7 --gpu 1 --user ada {option}"));
    let page = wait_for_labels(&server, "job_id", &["-", "7"]);
    assert_eq!(page.labels("gpmu_power_watts", "job_user"), ["-", "ada"]);

    server.run(&format!("job stop 7 {option}"));
    wait_for_labels(&server, "job_id", &["-", "-"]);
}

#[test]
fn without_the_option_there_are_no_labels_of_workloads() {
    let jobs = Tree::new();
    let option = format!("--jobs {}", jobs.root());
    let server = Server::start(&words(&format!("--sim gfx1201 serve -I 20 {option}")));
    server.run(&format!("job start 7 {option}"));
    crate::jobs::wait_until_sampled(&server, "7", &jobs, 0.1);

    let page = server.get("/metrics");
    assert!(
        !page.contains("job_id") && !page.contains("workload"),
        "{page}"
    );
}
