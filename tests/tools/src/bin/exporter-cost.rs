//! `exporter-cost GPMU PYTHON KUBELET`: the time of a scrape and the exporter's memory, on 64
//! partitions whose pods keep changing. KUBELET is the script of the tests' kubelet.
//!
//! The GPUs are files. Real sensors take their own time to answer, which a scrape does not wait
//! for.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use gpmu_test_tools::node::write_sysfs;
use gpmu_test_tools::{mib, sorted_times_ms};
use nix::sys::socket::{setsockopt, sockopt};
use procfs::process::Process;
use serde_json::json;

const GPUS: usize = 8;
const PARTITIONS: usize = 8;
const WARM_UP_SCRAPES: usize = 1000;
const SCRAPES: usize = 10_000;
/// All pods are replaced after this many scrapes.
const SCRAPES_PER_GENERATION: usize = 50;
const SLOW_CLIENTS: usize = 500;
const SCRAPES_BESIDE_SLOW_CLIENTS: usize = 200;

/// The target for the 99th percentile of a scrape's time.
const TARGET_SCRAPE_MS: f64 = 5.0;
const TARGET_RESIDENT_MIB: f64 = 30.0;
/// More growth than this after the warm-up is taken for a leak.
const MAX_GROWTH_MIB: f64 = 1.0;

const REQUEST: &[u8] = b"GET /metrics HTTP/1.0\r\n\r\n";

/// A child that is ended when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The file from which the kubelet answers.
struct Pods {
    path: PathBuf,
    generation: usize,
}

impl Pods {
    /// Gives every partition a pod with a name that none has had before.
    fn replace(&mut self) -> Result<()> {
        self.generation += 1;
        let mut pods = Vec::new();
        for gpu in 0..GPUS {
            for partition in 0..PARTITIONS {
                let id = match partition {
                    0 => format!("0000:{:02x}:00.0", gpu + 1),
                    _ => format!("amdgpu_xcp_{}", gpu * (PARTITIONS - 1) + partition - 1),
                };
                let devices = json!([{ "resource_name": "amd.com/gpu", "device_ids": [id] }]);
                pods.push(json!({
                    "name": format!("inference-{:08}-{gpu}{partition}", self.generation),
                    "namespace": "production",
                    "containers": [{ "name": "server", "devices": devices }],
                }));
            }
        }
        let draft = self.path.with_extension("new");
        fs::write(&draft, json!({ "pod_resources": pods }).to_string())?;
        Ok(fs::rename(draft, &self.path)?)
    }
}

fn start_kubelet(python: &str, script: &str, socket: &Path, pods: &Pods) -> Result<Running> {
    let mut command = Command::new(python);
    command.arg(script).arg(socket).arg(&pods.path);
    let mut kubelet = Running(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?,
    );
    let stdout = kubelet
        .0
        .stdout
        .take()
        .context("the kubelet has no stdout")?;
    let line = BufReader::new(stdout).lines().next();
    ensure!(line.is_some(), "the kubelet did not start");
    Ok(kubelet)
}

struct Exporter {
    child: Running,
    address: String,
}

impl Exporter {
    fn start(gpmu: &str, sysfs: &Path, socket: &Path, names: &str) -> Result<Self> {
        let mut command = Command::new(gpmu);
        command.arg("--sysfs").arg(sysfs);
        command.args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "-I",
            "100",
            "--names",
            names,
        ]);
        command.args(["--workloads", "--kubelet"]).arg(socket);
        let mut child = Running(command.stderr(Stdio::piped()).spawn()?);
        let stderr = child
            .0
            .stderr
            .take()
            .context("the exporter has no stderr")?;
        for line in BufReader::new(stderr).lines() {
            if let Some((_, url)) = line?.split_once("http://") {
                let address = url.trim_end_matches("/metrics").to_owned();
                return Ok(Self { child, address });
            }
        }
        bail!("the exporter did not say where it listens")
    }

    fn resident_mib(&self) -> Result<f64> {
        let status = Process::new(self.child.0.id() as i32)?.status()?;
        Ok(mib(status.vmrss.unwrap_or(0)))
    }
}

fn scrape(address: &str, reply: &mut Vec<u8>) -> Result<()> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(REQUEST)?;
    reply.clear();
    stream.read_to_end(reply)?;
    ensure!(reply.starts_with(b"HTTP/1.0 200"), "a scrape was refused");
    Ok(())
}

/// What a run of scrapes has shown.
struct Run {
    /// The time of each scrape, in ascending order.
    times_ms: Vec<f64>,
    /// How many generations of pods were seen.
    generations: usize,
    last_reply: Vec<u8>,
}

impl Run {
    fn percentile_ms(&self, percent: usize) -> f64 {
        self.times_ms[self.times_ms.len() * percent / 100]
    }
}

fn scrape_while_pods_change(address: &str, pods: &mut Pods, scrapes: usize) -> Result<Run> {
    let mut times_ms = Vec::new();
    let mut first_pods = BTreeSet::new();
    let mut reply = Vec::new();
    for _ in 0..scrapes / SCRAPES_PER_GENERATION {
        pods.replace()?;
        times_ms.extend(sorted_times_ms(SCRAPES_PER_GENERATION, || {
            scrape(address, &mut reply)
        })?);
        let text = String::from_utf8_lossy(&reply);
        first_pods.extend(
            text.split('"')
                .find(|value| value.starts_with("inference-"))
                .map(str::to_owned),
        );
    }
    times_ms.sort_by(f64::total_cmp);
    Ok(Run {
        times_ms,
        generations: first_pods.len(),
        last_reply: reply,
    })
}

/// Returns the median time to fetch the same bytes from a server that has them ready.
fn bare_transfer_ms(bytes: Vec<u8>) -> Result<f64> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read_exact(&mut [0; REQUEST.len()]);
            let _ = stream.write_all(&bytes);
        }
    });
    let mut reply = Vec::new();
    let times = sorted_times_ms(WARM_UP_SCRAPES, || scrape(&address, &mut reply))?;
    Ok(times[times.len() / 2])
}

/// Connects clients of which half never finish their request, and half never take their answer.
fn connect_slow_clients(address: &str) -> Result<Vec<TcpStream>> {
    const SMALL_BUFFER_BYTES: usize = 1024;
    let mut clients = Vec::new();
    for number in 0..SLOW_CLIENTS {
        let mut client = TcpStream::connect(address)?;
        setsockopt(&client, sockopt::RcvBuf, &SMALL_BUFFER_BYTES)?;
        let length = if number % 2 == 0 {
            REQUEST.len() / 2
        } else {
            REQUEST.len()
        };
        client.write_all(&REQUEST[..length])?;
        clients.push(client);
    }
    Ok(clients)
}

/// Measures one exporter, and returns whether it met the targets.
fn measure(exporter: &Exporter, pods: &mut Pods) -> Result<bool> {
    let address = &exporter.address;
    scrape_while_pods_change(address, pods, WARM_UP_SCRAPES)?;
    let warm_mib = exporter.resident_mib()?;
    let run = scrape_while_pods_change(address, pods, SCRAPES)?;
    let final_mib = exporter.resident_mib()?;

    let text = String::from_utf8_lossy(&run.last_reply);
    let holders = text
        .lines()
        .filter(|line| line.starts_with("gpmu_workload_info"));
    ensure!(
        holders.count() == GPUS * PARTITIONS,
        "some partitions have no pod"
    );
    let median_ms = run.percentile_ms(50);
    let p99_ms = run.percentile_ms(99);
    println!(
        "    a scrape of {} KiB: median {median_ms:.2} ms, 99% {p99_ms:.2} ms (target \
         {TARGET_SCRAPE_MS}); {:.1} times a bare transfer",
        run.last_reply.len() / 1024,
        median_ms / bare_transfer_ms(run.last_reply.clone())?
    );
    println!(
        "    {warm_mib:.1} MiB, and {final_mib:.1} after {SCRAPES} scrapes that saw {} sets of \
         pods (target {TARGET_RESIDENT_MIB})",
        run.generations
    );

    let _slow_clients = connect_slow_clients(address)?;
    let crowded = scrape_while_pods_change(address, pods, SCRAPES_BESIDE_SLOW_CLIENTS)?;
    let crowded_mib = exporter.resident_mib()?;
    println!(
        "    beside {SLOW_CLIENTS} slow clients: all answered, median {:.2} ms; \
         {crowded_mib:.1} MiB",
        crowded.percentile_ms(50)
    );
    Ok(p99_ms < TARGET_SCRAPE_MS
        && final_mib.max(crowded_mib) < TARGET_RESIDENT_MIB
        && final_mib < warm_mib + MAX_GROWTH_MIB)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, python, script] = &arguments[..] else {
        bail!("usage: exporter-cost GPMU PYTHON KUBELET");
    };
    let root = tempfile::tempdir()?;
    let sysfs = root.path().join("sys");
    let socket = root.path().join("kubelet.sock");
    write_sysfs(&sysfs)?;
    let mut pods = Pods {
        path: root.path().join("pods"),
        generation: 0,
    };
    pods.replace()?;
    let _kubelet = start_kubelet(python, script, &socket, &pods)?;

    println!("the exporter on 64 partitions with a pod each, from files");
    let mut has_met_targets = true;
    for names in ["gpmu", "amd"] {
        println!("  --names {names}");
        let exporter = Exporter::start(gpmu, &sysfs, &socket, names)?;
        has_met_targets &= measure(&exporter, &mut pods)?;
    }
    ensure!(has_met_targets, "a target was missed");
    Ok(())
}
