//! The exporters under a real Prometheus, with the alerts and the dashboards.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use gpmu_corpus::wait::WaitInTime;
use serde_json::{Value, json};

use crate::common::{Server, Tree, array, checkout, eventually, string, text, words};
use crate::kubelet::{Kubelet, pod};

/// Runs promtool with `input` on its stdin, and asserts that it has no objection.
fn assert_promtool_accepts(arguments: &[&str], input: &str) {
    let mut child = Command::new("promtool")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    drop(stdin);
    let output = child.wait_with_output_in_time().unwrap();
    let said = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.success(), "{arguments:?}: {said}");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_rules() {
    // A process chooses its own name, so that name has to be escaped.
    let sysfs = Tree::new();
    let procfs = Tree::new();
    sysfs.card(3);
    procfs.write(
        "5/fdinfo/1",
        "drm-driver: amdgpu\ndrm-client-id: 1\ndrm-pdev: 0000:03:00.0\ndrm-engine-gfx: 1 ns\n",
    );
    procfs.write("5/comm", "a\"} 1\n\\b\n");
    let server = Server::start(&[
        "--sysfs",
        sysfs.root(),
        "serve",
        "-p",
        "--procfs",
        procfs.root(),
    ]);
    let page = server.wait_for_metrics(r#"name="a\"} 1\n\\b""#);
    assert_promtool_accepts(&["check", "metrics"], &page);

    let server = Server::start(&words("--sim gfx1201,gfx950 serve -m default,rdc"));
    let page = server.wait_for_metrics("gpmu_rdc_cpf_cpf_tciu_stall{");
    assert_promtool_accepts(&["check", "metrics"], &page);

    let line = "--sim gfx1201,gfx90a,gfx942-cpx serve --names amd -m rdc --workloads";
    let server = Server::start(&words(line));
    let page = server.wait_for_metrics("gpu_prof_grbm_count{");
    assert_promtool_accepts(&["check", "metrics"], &page);

    let rules = checkout("packaging/prometheus/alerts.yaml");
    assert_promtool_accepts(&["check", "rules", rules.to_str().unwrap()], "");
    let rule_tests = checkout("tests/alerts_test.yaml");
    assert_promtool_accepts(&["test", "rules", rule_tests.to_str().unwrap()], "");
}

/// Starts a Prometheus that scrapes `targets`, has our alerts, and keeps its files in `tree`.
fn start_prometheus(tree: &Tree, targets: &[&str]) -> Server {
    let config = json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": [checkout("packaging/prometheus/alerts.yaml")],
        "scrape_configs": [{ "job_name": "gpmu", "static_configs": [{ "targets": targets }] }],
    });
    tree.write("config", config.to_string());

    let free_port = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = free_port.local_addr().unwrap().to_string();
    drop(free_port);
    let child = Command::new("prometheus")
        .args(["--config.file=config", "--storage.tsdb.path=data"])
        .arg(format!("--web.listen-address={address}"))
        .current_dir(tree.root())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let prometheus = Server {
        child,
        address,
        simulator: String::new(),
    };
    eventually("Prometheus", || {
        TcpStream::connect(&prometheus.address).ok()
    });
    prometheus
}

/// Asks Prometheus until `expression` has a result, and returns that.
fn query(prometheus: &Server, expression: &str) -> Vec<Value> {
    let escapes: Vec<String> = expression
        .bytes()
        .map(|byte| format!("%{byte:02x}"))
        .collect();
    let path = format!("/api/v1/query?query={}", escapes.concat());
    eventually(expression, || {
        let reply: Value = serde_json::from_str(&prometheus.get(&path)).ok()?;
        let result = reply["data"]["result"].as_array()?;
        (!result.is_empty()).then(|| result.clone())
    })
}

/// Waits until an alert fires, and returns the labels of each of its instances.
fn firing(prometheus: &Server, alert: &str, count: usize) -> Vec<Value> {
    let selector = format!(r#"ALERTS{{alertname="{alert}", alertstate="firing"}}"#);
    query(prometheus, &format!("count({selector}) == {count}"));
    let alerts = query(prometheus, &selector).into_iter();
    alerts.map(|alert| alert["metric"].clone()).collect()
}

#[test]
#[ignore = "needs prometheus and promtool and GPMU_PYTHON"]
fn prometheus_scrapes_a_fleet_and_its_alerts_name_the_right_pods() {
    const ODD_NAME: &str = "a\"} 1\n\\b{{ü}}";
    let kubelet = Kubelet::start();
    kubelet.assign(&[
        pod("ml", "trainer", &["0000:01:00.0"]),
        pod("ml", ODD_NAME, &["0000:02:00.0"]),
    ]);
    let workloads = format!("--workloads --kubelet {}", kubelet.socket());
    let fleet = [
        ("2xgfx942", workloads.as_str()),
        ("gfx1201", ""),
        ("gfx1100+overheat", ""),
    ];
    let exporters = fleet.map(|(gpus, options)| {
        let line =
            format!("--sim {gpus} serve -p -I 200 -m default --sample-interval 500 {options}");
        Server::start(&words(&line))
    });
    let [node, busy, overheated] = &exporters;
    let _load = busy.load();
    let tree = Tree::new();
    let targets = exporters.each_ref().map(|exporter| &*exporter.address);
    let prometheus = start_prometheus(&tree, &targets);
    query(&prometheus, "count(gpmu_gpu_info) == 4");
    query(&prometheus, "count(gpmu_workload_info) == 2");

    // The pod that was reset is gone at once, and another has its GPU.
    node.run("sim fault reset --gpu 0");
    node.run("sim fault uncorrectable-error --gpu 1");
    node.wait_for_metrics(r#"kind="reset""#);
    let page = node.wait_for_metrics(r#"kind="uncorrectable-error""#);
    assert_promtool_accepts(&["check", "metrics"], &page);
    kubelet.assign(&[pod("web", "next", &["0000:01:00.0", "0000:02:00.0"])]);
    query(&prometheus, r#"count(gpmu_gpu_info{pod="next"}) == 2"#);

    let reset = &firing(&prometheus, "GpuReset", 1)[0];
    assert_eq!(
        [&reset["gpu"], &reset["namespace"], &reset["pod"]],
        ["0", "ml", "trainer"]
    );
    assert_eq!(reset["instance"], node.address);
    let error = &firing(&prometheus, "GpuUncorrectableErrors", 1)[0];
    assert_eq!([&error["gpu"], &error["pod"]], ["1", ODD_NAME]);

    let alerts = query(&prometheus, r#"ALERTS{alertname="GpuThrottled"}"#);
    assert_eq!(alerts.len(), 1);
    assert_eq!(alerts[0]["metric"]["instance"], overheated.address);

    let dashboard = std::fs::read(checkout("packaging/prometheus/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let panels = array(&dashboard["panels"]);
    assert!(panels.len() >= 30);
    for target in panels.iter().flat_map(|panel| array(&panel["targets"])) {
        let expression = string(&target["expr"])
            .replace("$instance", ".*")
            .replace("$__rate_interval", "1m");
        query(&prometheus, &expression);
    }
}

/// What AMD's GPU dashboard plots of every GPU, and of an MI200 and an MI300 besides.
const PLOTTED_OF_ALL: &str = "gpu_package_power gpu_average_package_power gpu_health gpu_used_vram \
    gpu_total_vram gpu_energy_consumed gpu_gfx_activity gpu_gfx_busy_instantaneous pcie_max_speed \
    gpu_junction_temperature gpu_memory_temperature gpu_ecc_correct_total gpu_ecc_uncorrect_umc";
const PLOTTED_OF_MI200: &str = "gpu_hbm_temperature";
const PLOTTED_OF_MI300: &str = "pcie_bandwidth pcie_recovery_count pcie_replay_count \
    pcie_replay_rollover_count pcie_nack_sent_count pcie_nack_received_count";

#[test]
#[ignore = "needs prometheus"]
fn amds_dashboard_finds_each_gpu_by_its_variables() {
    let hosts = [
        ("gfx1201", "NA", "gpu_edge_temperature", "Simulated navi48"),
        ("gfx90a", "NA", PLOTTED_OF_MI200, "102-D67305-00"),
        ("gfx942", "0", PLOTTED_OF_MI300, "102-G30211-0C"),
    ];
    let exporters = hosts.map(|(gpu, ..)| {
        let line = format!("--sim {gpu} serve -I 200 --names amd --prefix amd_ --cluster lab");
        let mut command = crate::common::command(&words(&line));
        command.env("NODE_NAME", format!("host-{gpu}"));
        Server::start_command(command)
    });
    let tree = Tree::new();
    let prometheus = start_prometheus(&tree, &exporters.each_ref().map(|each| &*each.address));

    for (gpu, partition, plotted, card_model) in hosts {
        let place = format!(r#"hostname="host-{gpu}", gpu_id="0""#);
        let selector =
            format!(r#"{{cluster_name="lab", {place}, gpu_partition_id="{partition}"}}"#);
        let labels = &query(&prometheus, &selector)[0]["metric"];
        for label in [
            "card_series",
            "card_vendor",
            "driver_version",
            "vbios_version",
        ] {
            assert!(labels[label].is_string(), "{label} in {labels}");
        }
        let uuid = string(&labels["gpu_uuid"]);
        query(
            &prometheus,
            &format!(r#"count(amd_gpu_health{{gpu_uuid="{uuid}"}}) == 1"#),
        );

        let selector = format!(r#"gpu_uuid="{uuid}", card_model="{card_model}", {place}"#);
        for name in PLOTTED_OF_ALL
            .split_whitespace()
            .chain(plotted.split_whitespace())
        {
            query(&prometheus, &format!("amd_{name}{{{selector}}}"));
        }
        for clock_type in ["system", "memory", "GPU_CLOCK_TYPE_SYSTEM"] {
            query(
                &prometheus,
                &format!(r#"amd_gpu_clock{{{selector}, clock_type="{clock_type}"}}"#),
            );
        }
    }
}
