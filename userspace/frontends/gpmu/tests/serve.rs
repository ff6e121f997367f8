//! `gpmu serve`, scraped by hand and by a real Prometheus.

mod common;

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use common::{Server, Tree, checkout, eventually, text, words};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use serde_json::{Value, json};

/// Returns the lines of `page` that are samples of the family `name`.
fn samples<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("{name}{{");
    page.lines()
        .filter(|line| line.starts_with(&start))
        .collect()
}

/// Scrapes until the page contains `wanted`, and returns that page.
fn scrape_until(server: &Server, wanted: &str) -> String {
    eventually(wanted, || {
        let page = server.get("/metrics");
        page.contains(wanted).then_some(page)
    })
}

#[test]
fn eight_gpus_of_two_partitions_are_sixteen_series() {
    let tree = Tree::new();
    for bus in 1..=8 {
        let card = tree.card(bus);
        tree.write(&format!("{card}/hwmon/hwmon0/power1_input"), "100000000");
        for partition in 0..2 {
            let location = 256 * u32::from(bus) + partition;
            tree.write(
                &format!("class/kfd/kfd/topology/nodes/{bus}{partition}/properties"),
                format!("simd_count 608\ngfx_target_version 90402\nlocation_id {location}\n"),
            );
        }
    }
    let server = Server::start(&["--sysfs", tree.root(), "serve"]);
    let page = eventually("all readings", || {
        let page = server.get("/metrics");
        (!page.contains("gpmu_source_late")).then_some(page)
    });
    assert_eq!(samples(&page, "gpmu_gpu_info").len(), 16);
    // A sum of power must not count a device twice.
    assert_eq!(samples(&page, "gpmu_power_watts").len(), 8);
}

#[test]
fn a_scrape_answers_while_a_file_blocks_and_names_it() {
    let tree = Tree::new();
    let stuck = tree.card(1);
    let healthy = tree.card(2);
    tree.write(&format!("{stuck}/gpu_busy_percent"), "11");
    tree.write(&format!("{healthy}/gpu_busy_percent"), "57");
    let server = Server::start(&["--sysfs", tree.root(), "serve", "-I", "20"]);
    scrape_until(&server, "} 0.11\n");

    tree.block(&format!("{stuck}/mem_busy_percent"));
    let late = r#"source="class/drm/card1/device/mem_busy_percent"} 1"#;
    assert_eq!(
        samples(&scrape_until(&server, late), "gpmu_gpu_busy_ratio"),
        [r#"gpmu_gpu_busy_ratio{gpu="1",partition="0",pci_address="0000:02:00.0"} 0.57"#]
    );
}

/// Waits until the server's first simulated GPU has no queue, and returns the jobs that it has run.
fn jobs_once_idle(server: &Server) -> u64 {
    eventually("no queue", || {
        let output = common::command(&words("--format json sim status"))
            .env("GPMU_SIM", &server.simulator)
            .output_in_time()
            .unwrap();
        let gpus: Value = serde_json::from_slice(&output.stdout).unwrap();
        let jobs = gpus[0]["jobs"].as_u64().unwrap();
        (gpus[0]["queues"] == 0).then_some(jobs)
    })
}

#[test]
fn the_gpu_is_left_alone_without_metrics() {
    let server = Server::start(&words("--sim gfx942 serve"));
    scrape_until(&server, "gpmu_power_watts{");
    assert_eq!(jobs_once_idle(&server), 0);
}

#[test]
fn the_gpu_is_left_alone_between_windows() {
    let line = "--sim gfx942 serve -m default --sample-interval 600000";
    let server = Server::start(&words(line));
    scrape_until(&server, "gpmu_metric_clock_mhz{");
    assert_ne!(jobs_once_idle(&server), 0);
}

#[test]
fn amds_names_have_amds_units() {
    let line = "--sim gfx942 serve --names amd --prefix amd_ -m 803";
    let server = Server::start(&words(line));
    let field = r#"amd_gpu_prof_grbm_count{gpu_id="0",gpu_partition_id="0",hostname="#;
    let page = scrape_until(&server, field);
    let expected = [
        ("amd_gpu_used_vram", "64"),
        ("amd_gpu_junction_temperature", "41"),
        ("amd_gpu_power_usage", "45"),
    ];
    for (name, value) in expected {
        let sample = samples(&page, name)[0];
        assert_eq!(sample.rsplit(' ').next(), Some(value), "{sample}");
    }
}

#[test]
fn bad_requests_are_refused_and_do_no_harm() {
    let server = Server::start(&words("--sim gfx1201 serve"));
    let _idle = TcpStream::connect(&server.address).unwrap();
    let cases = [
        ("\x01\x02\r\n\r\n", "400"),
        ("GET /../etc HTTP/1.0\r\n\r\n", "404"),
        ("PUT / HTTP/1.0\r\n\r\n", "405"),
        (
            "POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
            "413",
        ),
        ("GET /healthz HTTP/1.0\r\n\r\n", "200"),
    ];
    for (request, status) in cases {
        let reply = server.send(request.as_bytes());
        assert_eq!(reply.split(' ').nth(1), Some(status), "{request:?}");
    }
}

#[test]
fn idle_clients_do_not_shut_out_a_scrape() {
    let server = Server::start(&words("--sim gfx1201 serve"));
    let _idle: Vec<TcpStream> = (0..gpmu_http::MAX_CONNECTIONS)
        .map(|_| TcpStream::connect(&server.address).unwrap())
        .collect();
    assert_eq!(samples(&server.get("/metrics"), "gpmu_gpu_info").len(), 1);
}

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
    let page = scrape_until(&server, r#"name="a\"} 1\n\\b""#);
    assert_promtool_accepts(&["check", "metrics"], &page);

    let server = Server::start(&words("--sim gfx1201,gfx950 serve -m default,rdc"));
    let page = scrape_until(&server, "gpmu_rdc_cpf_cpf_tciu_stall{");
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

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_three_exporters_and_answers_the_dashboard() {
    let exporters = ["gfx1201", "2xgfx90a", "gfx1100+overheat"].map(|gpus| {
        let line = format!("--sim {gpus} serve -p -I 200 -m default --sample-interval 500");
        Server::start(&words(&line))
    });
    let [busy, _, overheated] = &exporters;
    let _load = busy.load();
    let tree = Tree::new();
    let targets = exporters.each_ref().map(|exporter| &*exporter.address);
    let prometheus = start_prometheus(&tree, &targets);
    query(&prometheus, "count(gpmu_gpu_info) == 4");

    let dashboard = std::fs::read(checkout("packaging/prometheus/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(panels.len() >= 12);
    for panel in panels {
        for target in panel["targets"].as_array().unwrap() {
            let expression = target["expr"].as_str().unwrap();
            let expression = expression
                .replace("$instance", ".*")
                .replace("$__rate_interval", "1m");
            query(&prometheus, &expression);
        }
    }

    let alerts = query(&prometheus, r#"ALERTS{alertname="GpuThrottled"}"#);
    assert_eq!(alerts.len(), 1);
    assert_eq!(alerts[0]["metric"]["instance"], overheated.address);
}
