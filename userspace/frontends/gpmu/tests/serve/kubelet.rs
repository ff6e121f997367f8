//! Runs `tests/kubelet/server.py`, a kubelet's pod-resources service, on a socket of the test's
//! own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use gpmu_corpus::wait::{WaitInTime, in_time};
use serde_json::{Value, json};

use crate::common::{Tree, checkout};

pub struct Kubelet {
    folder: Tree,
    server: Option<Child>,
}

/// Returns a pod whose container `main` has these devices of AMD's device plugin.
pub fn pod(namespace: &str, name: &str, device_ids: &[&str]) -> Value {
    let topology = json!({ "nodes": [{ "ID": 1 }] });
    let devices = json!({
        "resource_name": "amd.com/gpu",
        "device_ids": device_ids,
        "topology": topology,
    });
    let container = json!({
        "name": "main",
        "devices": [devices],
        "cpu_ids": [2, 3],
        "memory": [{ "memory_type": "memory", "size": 1 << 30, "topology": topology }],
    });
    json!({ "name": name, "namespace": namespace, "containers": [container] })
}

impl Kubelet {
    /// Starts a kubelet that has no pods.
    pub fn start() -> Self {
        let mut kubelet = Self {
            folder: Tree::new(),
            server: None,
        };
        kubelet.assign(&[]);
        kubelet.restart();
        kubelet
    }

    pub fn socket(&self) -> String {
        self.folder.at("kubelet.sock")
    }

    pub fn assign(&self, pods: &[Value]) {
        self.answer(&json!({ "pod_resources": pods }).to_string());
    }

    /// Has the server answer with this text, which may also be `refuse` or `hang`.
    pub fn answer(&self, text: &str) {
        self.folder.write("pods", text);
    }

    pub fn restart(&mut self) {
        self.stop();
        let mut server = Command::new(std::env::var("GPMU_PYTHON").unwrap())
            .arg(checkout("tests/kubelet/server.py"))
            .args([self.socket(), self.folder.at("pods")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        self.server = Some(server);
        let line = in_time("the kubelet to listen", || lines.next());
        assert_eq!(line.unwrap().unwrap(), "listening");
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            drop(server.stdin.take());
            let _ = server.wait_in_time();
        }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.stop();
    }
}
