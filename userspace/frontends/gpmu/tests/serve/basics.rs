//! The exporter's page and its server, scraped by hand.

use std::net::TcpStream;

use crate::common::{Server, Tree, eventually, parse_rows, words};
use crate::page::Page;

/// Returns the lines of `page` that are samples of the family `name`.
fn samples<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("{name}{{");
    page.lines()
        .filter(|line| line.starts_with(&start))
        .collect()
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
    server.wait_for_metrics("} 0.11\n");

    tree.block(&format!("{stuck}/mem_busy_percent"));
    let late = r#"source="class/drm/card1/device/mem_busy_percent"} 1"#;
    assert_eq!(
        samples(&server.wait_for_metrics(late), "gpmu_gpu_busy_ratio"),
        [r#"gpmu_gpu_busy_ratio{gpu="1",partition="0",pci_address="0000:02:00.0"} 0.57"#]
    );
}

/// Waits until the server's first simulated GPU has no queue, and returns the jobs that it has run.
fn jobs_once_idle(server: &Server) -> u64 {
    eventually("no queue", || {
        let gpus = parse_rows(&server.run("--format json sim status"));
        let jobs = gpus[0]["jobs"].as_u64().unwrap();
        (gpus[0]["queues"] == 0).then_some(jobs)
    })
}

#[test]
fn the_gpu_is_left_alone_without_metrics() {
    let server = Server::start(&words("--sim gfx942 serve"));
    server.wait_for_metrics("gpmu_power_watts{");
    assert_eq!(jobs_once_idle(&server), 0);
}

#[test]
fn the_gpu_is_left_alone_between_windows() {
    let line = "--sim gfx942 serve -m default --sample-interval 600000";
    let server = Server::start(&words(line));
    server.wait_for_metrics("gpmu_metric_clock_mhz{");
    assert_ne!(jobs_once_idle(&server), 0);
}

#[test]
fn amds_names_have_amds_units() {
    let line = "--sim gfx942 serve --names amd --prefix amd_ -m 803";
    let server = Server::start(&words(line));
    let field = r#"amd_gpu_prof_grbm_count{gpu_id="0",gpu_partition_id="0",hostname="#;
    let page = server.wait_for_metrics(field);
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

#[test]
fn an_idle_gpu_has_an_occupancy_of_0_but_no_hit_rate() {
    let metrics = "-m default,800 -m spare=100-occupancy_percent";
    let server = Server::start(&words(&format!("--sim gfx942,gfx1201 serve {metrics}")));
    let page = Page::when(&server, "the first windows", |page| {
        page.select("gpmu_status_info", &[("code", "pending")])
            .is_empty()
    });

    for family in [
        "gpmu_metric_occupancy_percent",
        "gpmu_rdc_occupancy_percent",
    ] {
        assert_eq!(page.values(family), [0.0, 0.0], "{family}");
    }
    for name in ["l2_hit_percent", "spare"] {
        assert_eq!(page.values(&format!("gpmu_metric_{name}")), [0.0; 0]);
        let status = page.one("gpmu_status_info", &[("gpu", "0"), ("name", name)]);
        assert_eq!(status.label("code"), Some("division-by-zero"));
        assert!(
            status
                .label("reason")
                .unwrap()
                .starts_with("division by zero: ")
        );
    }
}

#[test]
fn a_busy_gpu_whose_clock_counter_is_silent_does_not_pass_for_idle() {
    // On CDNA the agent may notice the silence first, while a round waits for KFD to settle.
    let line = "--sim gfx1201+silence-grbm serve -m occupancy_percent --sample-interval 100";
    let server = Server::start(&words(line));
    let _load = server.load();
    let page = Page::when(&server, "a window with work", |page| {
        !page
            .select("gpmu_status_info", &[("code", "division-by-zero")])
            .is_empty()
    });
    assert_eq!(page.values("gpmu_metric_occupancy_percent"), [0.0; 0]);
}

#[test]
fn short_reasons_leave_out_the_sentences() {
    let server = Server::start(&words("--sim gfx1201 serve -m 804 --short-reasons"));
    let page = Page::when(&server, "a status", |page| {
        !page
            .select("gpmu_status_info", &[("code", "unsupported")])
            .is_empty()
    });
    assert_eq!(page.one("gpmu_status_info", &[]).label("reason"), None);
}
