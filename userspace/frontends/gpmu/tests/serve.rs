//! `gpmu serve`, scraped by hand and by a real Prometheus.

mod common;

use std::io::Write;
use std::process::{Command, Stdio};

use common::{Server, Tree, checkout, eventually, text, words};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use serde_json::Value;

fn series<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    page.lines()
        .filter(|line| {
            line.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('{'))
        })
        .collect()
}

fn page_with(server: &Server, wanted: &str) -> String {
    eventually(wanted, || {
        Some(server.get("/metrics")).filter(|page| page.contains(wanted))
    })
}

fn promtool(arguments: &[&str], input: &str) -> Result<(), String> {
    let mut child = Command::new("promtool")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output_in_time().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(text(&output.stdout) + &text(&output.stderr))
    }
}

#[test]
fn eight_gpus_of_two_partitions_are_sixteen_series() {
    let tree = Tree::new();
    for (bus, partition) in (1..=8).flat_map(|bus| [(bus, 0), (bus, 1)]) {
        tree.write(
            &(tree.card(bus) + "/hwmon/hwmon0/power1_input"),
            "100000000",
        );
        let properties = format!(
            "simd_count 608\ngfx_target_version 90402\nlocation_id {}\n",
            256 * u32::from(bus) + partition
        );
        tree.write(
            &format!("class/kfd/kfd/topology/nodes/{bus}{partition}/properties"),
            properties,
        );
    }
    let server = Server::start(&["--sysfs", tree.root(), "serve"]);
    let page = eventually("all readings", || {
        Some(server.get("/metrics")).filter(|page| !page.contains("gpmu_source_late"))
    });
    // A sum of power must not count a device twice.
    assert_eq!(
        (
            series(&page, "gpmu_gpu_info").len(),
            series(&page, "gpmu_power_watts").len()
        ),
        (16, 8)
    );
}

#[test]
fn a_scrape_answers_while_a_file_blocks_and_names_it() {
    let tree = Tree::new();
    let stuck = tree.card(1);
    tree.write(&format!("{stuck}/gpu_busy_percent"), "11");
    tree.write(&(tree.card(2) + "/gpu_busy_percent"), "57");
    let server = Server::start(&["--sysfs", tree.root(), "serve", "-I", "20"]);
    page_with(&server, "} 0.11\n");
    tree.block(&format!("{stuck}/mem_busy_percent"));
    let page = page_with(
        &server,
        "source=\"class/drm/card1/device/mem_busy_percent\"} 1",
    );
    assert_eq!(
        series(&page, "gpmu_gpu_busy_ratio"),
        ["gpmu_gpu_busy_ratio{gpu=\"1\",partition=\"0\",pci_address=\"0000:02:00.0\"} 0.57"]
    );
}

#[test]
fn the_gpu_is_left_alone_without_metrics_and_between_windows() {
    for (options, is_used) in [("", false), ("-m default --sample-interval 600000", true)] {
        let server = Server::start(&words(&format!("--sim gfx942 serve {options}")));
        page_with(
            &server,
            if is_used {
                "gpmu_metric_clock_mhz{"
            } else {
                "gpmu_power_watts{"
            },
        );
        let status = || {
            common::command(&words("--format json sim status"))
                .env("GPMU_SIM", &server.simulator)
                .output_in_time()
                .unwrap()
                .stdout
        };
        let idle = eventually("no queue", || {
            Some(serde_json::from_slice::<Value>(&status()).unwrap()[0].clone())
                .filter(|gpu| gpu["queues"] == 0)
        });
        assert_eq!(idle["jobs"] != 0, is_used);
    }
}

#[test]
fn amds_names_have_amds_units() {
    let server = Server::start(&words(
        "--sim gfx942 serve --names amd --prefix amd_ -m 803",
    ));
    let page = page_with(
        &server,
        "amd_gpu_prof_grbm_count{gpu_id=\"0\",gpu_partition_id=\"0\",hostname=",
    );
    let values = [
        "amd_gpu_used_vram",
        "amd_gpu_junction_temperature",
        "amd_gpu_power_usage",
    ]
    .map(|name| series(&page, name)[0].rsplit(' ').next().unwrap());
    assert_eq!(values, ["64", "41", "45"]);
}

#[test]
fn bad_requests_are_refused_and_do_no_harm() {
    let server = Server::start(&words("--sim gfx1201 serve"));
    let _idle = std::net::TcpStream::connect(&server.address).unwrap();
    let status = |request: &str| {
        server
            .send(request.as_bytes())
            .chars()
            .skip(9)
            .take(3)
            .collect::<String>()
    };
    let requests = [
        "\x01\x02\r\n\r\n",
        "GET /../etc HTTP/1.0\r\n\r\n",
        "PUT / HTTP/1.0\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
        "GET /healthz HTTP/1.0\r\n\r\n",
    ];
    assert_eq!(requests.map(status), ["400", "404", "405", "413", "200"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_rules() {
    let (sys, proc) = (Tree::new(), Tree::new());
    sys.card(3);
    proc.write(
        "5/fdinfo/1",
        "drm-driver: amdgpu\ndrm-client-id: 1\ndrm-pdev: 0000:03:00.0\ndrm-engine-gfx: 1 ns\n",
    );
    proc.write("5/comm", "a\"} 1\n\\b\n");
    let hostile = Server::start(&[
        "--sysfs",
        sys.root(),
        "serve",
        "-p",
        "--procfs",
        proc.root(),
    ]);
    assert_eq!(
        promtool(
            &["check", "metrics"],
            &page_with(&hostile, r#"name="a\"} 1\n\\b""#)
        ),
        Ok(())
    );
    let server = Server::start(&words("--sim gfx1201,gfx950 serve -m default,rdc"));
    assert_eq!(
        promtool(
            &["check", "metrics"],
            &page_with(&server, "gpmu_rdc_cpf_cpf_tciu_stall{")
        ),
        Ok(())
    );
    assert_eq!(
        promtool(
            &[
                "check",
                "rules",
                checkout("packaging/prometheus/alerts.yaml")
                    .to_str()
                    .unwrap()
            ],
            ""
        ),
        Ok(())
    );
    assert_eq!(
        promtool(
            &[
                "test",
                "rules",
                checkout("tests/alerts_test.yaml").to_str().unwrap()
            ],
            ""
        ),
        Ok(())
    );
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_three_exporters_and_answers_the_dashboard() {
    let start = |gpus: &str| {
        Server::start(&words(&format!(
            "--sim {gpus} serve -p -I 200 -m default --sample-interval 500"
        )))
    };
    let exporters = ["gfx1201", "2xgfx90a", "gfx1100+overheat"].map(start);
    let _load = exporters[0].load();
    let (tree, targets) = (
        Tree::new(),
        exporters.each_ref().map(|exporter| &exporter.address),
    );
    let scrape = serde_json::json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": [checkout("packaging/prometheus/alerts.yaml")],
        "scrape_configs": [{ "job_name": "gpmu", "static_configs": [{ "targets": targets }] }],
    });
    tree.write("config", scrape.to_string());
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let options = [
        "--config.file=config",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ]
    .map(String::from);
    let child = Command::new("prometheus")
        .args(options)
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
        std::net::TcpStream::connect(&prometheus.address).ok()
    });
    let query = |text: &str| {
        let encoded = text
            .bytes()
            .map(|byte| format!("%{byte:02x}"))
            .collect::<Vec<_>>()
            .concat();
        let reply: Value =
            serde_json::from_str(&prometheus.get(&format!("/api/v1/query?query={encoded}")))
                .ok()?;
        reply["data"]["result"]
            .as_array()
            .filter(|result| !result.is_empty())
            .cloned()
    };
    eventually("four GPUs", || query("count(gpmu_gpu_info) == 4"));
    let dashboard: Value = serde_json::from_slice(
        &std::fs::read(checkout("packaging/prometheus/dashboard.json")).unwrap(),
    )
    .unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(panels.len() >= 12);
    for target in panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let text = target["expr"]
            .as_str()
            .unwrap()
            .replace("$instance", ".*")
            .replace("$__rate_interval", "1m");
        eventually(&text, || query(&text));
    }
    let alerts = eventually("the alert", || query("ALERTS{alertname=\"GpuThrottled\"}"));
    assert_eq!(
        alerts
            .iter()
            .map(|alert| alert["metric"]["instance"].as_str().unwrap())
            .collect::<Vec<_>>(),
        [targets[2]]
    );
}
