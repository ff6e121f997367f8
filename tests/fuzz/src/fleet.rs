//! The targets for what the exporter reads beside the sensors: the kubelet's answer, the kernel's
//! texts about processes and resets, and the account of a job.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gpmu_fleet::job::Account;
use gpmu_fleet::{Gpu, kubelet, slurm};
use gpmu_sim::Machine;
use gpmu_telemetry::{Monitor, Options};
use gpmu_uapi::{now_ns, recoveries};

/// Puts gRPC's header before a message.
fn framed(message: &[u8]) -> Vec<u8> {
    let length = (message.len() as u32).to_be_bytes();
    [&[0], &length[..], message].concat()
}

/// Runs the input as a whole answer, and as the message within one.
pub(crate) fn kubelet(bytes: &[u8]) -> bool {
    let _ = kubelet::parse_answer(bytes);
    let Ok(allocations) = kubelet::parse_answer(&framed(bytes)) else {
        return false;
    };
    assert!(allocations.iter().all(|each| !each.device_ids.is_empty()));
    true
}

/// Encodes a field of Protocol Buffers that has fewer than 128 bytes.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    const LENGTH_DELIMITED: u8 = 2;
    [
        &[(number << 3) | LENGTH_DELIMITED, content.len() as u8],
        content,
    ]
    .concat()
}

pub(crate) fn kubelet_seeds() -> Vec<Vec<u8>> {
    let devices = [field(1, b"amd.com/gpu"), field(2, b"0000:03:00.0")].concat();
    let claim = [field(2, b"gpu.amd.com"), field(4, b"gpu-1-128")].concat();
    let container = [
        field(1, b"main"),
        field(2, &devices),
        field(5, &field(4, &claim)),
    ]
    .concat();
    let pod = [field(1, b"train"), field(2, b"ml"), field(3, &container)].concat();
    vec![field(1, &pod)]
}

/// Runs the input as a process's control groups, as the title of `slurmstepd`, and as a uevent.
pub(crate) fn kernel_text(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let ids = [
        slurm::parse_cgroups(&text).map(|group| group.id),
        slurm::parse_step_title(&text),
    ];
    for id in ids.into_iter().flatten() {
        assert!(id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    }
    recoveries::reset_device(bytes).is_some() || ids.iter().any(Option::is_some)
}

pub(crate) fn kernel_text_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "0::/system.slice/slurmstepd.scope/job_123/step_0/user/task_0\n",
        "0::/system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0\n",
        "4:devices:/slurm/uid_1000/job_123/step_0\n0::/\n",
        "slurmstepd: [123.batch]\0",
        "DEVPATH=/devices/pci0000:00/0000:03:00.0/drm/card1\0WEDGED=none\0",
    ];
    seeds.map(Vec::from).into()
}

/// One reading of a whole and of a partitioned GPU.
static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let machine = Machine::new(&["gfx1201,gfx942-cpx"]).expect("the models exist");
    let monitor = Monitor::start(Arc::new(machine), &Options::default());
    monitor.wait(Duration::from_secs(10));
    monitor.devices().into_iter().map(Gpu::new).collect()
});

/// Reads an account, advances it, and sums it up.
pub(crate) fn job(bytes: &[u8]) -> bool {
    let Ok(mut account) = Account::parse(bytes, Path::new("job")) else {
        return false;
    };
    account.advance(&GPUS, now_ns());
    for summary in account.summaries() {
        assert!((0.0..=100.0).contains(&summary.sampled_percent));
    }
    true
}

pub(crate) fn job_seeds() -> Vec<Vec<u8>> {
    let id = "7".parse().expect("it is an id");
    let account = Account::open(&id, Some("ada".into()), &GPUS, &[0, 2], true);
    vec![serde_json::to_vec(&account).expect("an account is JSON")]
}
