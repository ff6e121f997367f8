//! Runs kernels and copies on the simulator, and reports them to a recorder as rocprofv3 would.
//!
//! The reports go to the file of events, whose format `docs/recording.md` has. If nothing is
//! recording, they are dropped.

use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_scope::{now_ns, send};
use gpmu_sim::socket::{self, Client, Reply, Request};
use gpmu_sim::{Kernel, Resources, Workload};

pub(super) const NS_PER_MS: u64 = 1_000_000;

/// Every simulated kernel has workgroups of this many work-items, in this many waves.
const WORKGROUP_SIZE: u64 = 256;
const WAVES_PER_WORKGROUP: u64 = 4;
/// Every simulated copy moves this much, and takes this long.
const COPY_BYTES: u64 = 64 << 20;
const COPY_DURATION: Duration = Duration::from_millis(3);

/// A kernel that has been launched, and has yet to run.
pub(super) struct Launch {
    name: &'static str,
    kernel: Kernel,
    launched_ns: u64,
}

impl Launch {
    /// Launches a kernel now, which places it in the scopes that are open.
    pub(super) fn new(name: &'static str, workload: Workload, vgprs: u32, lds_bytes: u32) -> Self {
        let resources = Resources::new(vgprs, lds_bytes, WORKGROUP_SIZE as u32);
        Self {
            name,
            kernel: Kernel::new(workload, resources),
            launched_ns: now_ns(),
        }
    }
}

/// Runs kernels back to back on a GPU of the simulator at `socket`, and waits for their end.
pub(super) fn run_launches(socket: &Path, gpu: usize, launches: &[Launch]) -> Result<()> {
    let kernels: Vec<Kernel> = launches
        .iter()
        .map(|launch| launch.kernel.clone())
        .collect();
    let times = Client(socket).run_kernels(gpu, kernels)?;
    for (launch, time) in launches.iter().zip(times) {
        let kernel = &launch.kernel;
        let mut members = kernel_members(gpu, kernel.workload.waves, launch.launched_ns, time);
        members.push(("vgpr", kernel.resources.vgprs.into()));
        members.push(("lds_bytes", kernel.resources.lds_bytes.into()));
        send_simulated("kernel", launch.name, &members);
    }
    Ok(())
}

/// Runs a workload as a kernel whose resources are not known, and waits for its end. With `linger`
/// it waits for a few polls more, so that perf has seen all of it.
pub(super) fn run_workload(
    socket: &Path,
    gpu: usize,
    name: &str,
    workload: Workload,
    linger: bool,
) -> Result<()> {
    let waves = workload.waves;
    let duration_ns = workload.duration_ns;
    let launched_ns = now_ns();
    let request = Request::Run {
        gpu,
        workload,
        linger,
    };
    let Reply::Ran(end_ns) = socket::ask(socket, &request)? else {
        bail!("the simulator ran nothing");
    };
    let time = end_ns.saturating_sub(duration_ns)..end_ns;
    send_simulated(
        "kernel",
        name,
        &kernel_members(gpu, waves, launched_ns, time),
    );
    Ok(())
}

/// Returns what every kernel's event has. `time` is on the simulator's clock.
fn kernel_members(
    gpu: usize,
    waves: u64,
    launched_ns: u64,
    time: Range<u64>,
) -> Vec<(&'static str, u64)> {
    // Events are on CLOCK_BOOTTIME, which includes the time spent suspended.
    let suspended_ns = gpmu_uapi::suspended_ns();
    let workgroups = waves.div_ceil(WAVES_PER_WORKGROUP);
    vec![
        ("launched_ns", launched_ns),
        ("start_ns", time.start + suspended_ns),
        ("end_ns", time.end + suspended_ns),
        ("gpu", gpu as u64),
        ("grid", (workgroups * WORKGROUP_SIZE).min(u32::MAX.into())),
        ("workgroup", WORKGROUP_SIZE),
    ]
}

/// Takes the time of a copy to or from a GPU, and reports it.
pub(super) fn copy(gpu: usize, direction: &str) {
    let start_ns = now_ns();
    thread::sleep(COPY_DURATION);
    let members = [
        ("start_ns", start_ns),
        ("end_ns", now_ns()),
        ("gpu", gpu as u64),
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
