//! Runs kernels and copies on the simulator, and reports them to a recorder as rocprofv3 would.
//!
//! The reports go to the file of events, whose format `docs/recording.md` has. If nothing is
//! recording, they are dropped.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_scope::{now_ns, send};
use gpmu_sim::Workload;
use gpmu_sim::socket::{self, Reply, Request};

pub(super) const NS_PER_MS: u64 = 1_000_000;

/// Every simulated kernel has workgroups of this many work-items, in this many waves.
const WORKGROUP_SIZE: u64 = 256;
const WAVES_PER_WORKGROUP: u64 = 4;
/// Every simulated copy moves this much, and takes this long.
const COPY_BYTES: u64 = 64 << 20;
const COPY_DURATION: Duration = Duration::from_millis(3);

/// The resources that a kernel claims to use.
#[derive(Clone, Copy)]
pub(super) struct KernelResources {
    pub(super) vgprs: u32,
    pub(super) lds_bytes: u32,
}

/// A workload that is run as one dispatch of a kernel.
pub(super) struct SimulatedDispatch<'a> {
    pub(super) name: &'a str,
    /// The number of the GPU's PMU.
    pub(super) gpu: usize,
    pub(super) workload: Workload,
    pub(super) resources: Option<KernelResources>,
    /// Whether to return only a few polls after the last wave, so that perf has seen all of it.
    pub(super) linger: bool,
}

impl SimulatedDispatch<'_> {
    /// Runs the kernel on the simulator at `socket`, and waits for its end.
    pub(super) fn run(self, socket: &Path) -> Result<()> {
        let gpu = self.gpu;
        let duration_ns = self.workload.duration_ns;
        let workgroups = self.workload.waves.div_ceil(WAVES_PER_WORKGROUP);
        let grid = (workgroups * WORKGROUP_SIZE).min(u32::MAX.into());

        let launched_ns = now_ns();
        let request = Request::Run {
            gpu,
            workload: self.workload,
            linger: self.linger,
        };
        let Reply::Ran(monotonic_end_ns) = socket::ask(socket, &request)? else {
            bail!("the simulator ran nothing");
        };
        // Events are on CLOCK_BOOTTIME, which includes the time spent suspended.
        let end_ns = monotonic_end_ns + gpmu_uapi::suspended_ns();

        let mut members = vec![
            ("launched_ns", launched_ns),
            ("start_ns", end_ns.saturating_sub(duration_ns)),
            ("end_ns", end_ns),
            ("gpu", gpu as u64),
            ("grid", grid),
            ("workgroup", WORKGROUP_SIZE),
        ];
        if let Some(resources) = self.resources {
            members.push(("vgpr", resources.vgprs.into()));
            members.push(("lds_bytes", resources.lds_bytes.into()));
        }
        send_simulated("kernel", self.name, &members);
        Ok(())
    }
}

/// Takes the time of a copy in this direction, and reports it.
pub(super) fn copy(direction: &str) {
    let start_ns = now_ns();
    thread::sleep(COPY_DURATION);
    let members = [
        ("start_ns", start_ns),
        ("end_ns", now_ns()),
        ("bytes", COPY_BYTES),
    ];
    send_simulated("copy", direction, &members);
}

/// Sends an event that has these further members, and is marked as simulated.
fn send_simulated(kind: &str, name: &str, members: &[(&str, u64)]) {
    let mut json = String::new();
    for (key, value) in members {
        json += &format!(r#","{key}":{value}"#);
    }
    json += r#","simulated":true"#;
    send(kind, name, &json);
}
