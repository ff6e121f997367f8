//! Adds what the traced processes report to the profile, and says at the end what is missing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use gpmu_code::occupancy::Resources;
use gpmu_code::{CodeObject, name};
use gpmu_metrics::Gpu;
use gpmu_profile::{CopyOrigin, Count, Counter, Device, Dispatch, Launch, Name, Profile, Transfer};
use gpmu_text::thousands;
use gpmu_wire::{Direction, Loss, Notice, Report, Times};

use super::connection::{Counts, Message};
use super::warnings;
use crate::MAX_STORED;

/// All groups are counted in the one run of the program.
const PASS: u32 = 1;

/// A kernel that a process has described.
#[derive(Clone, Copy)]
struct Kernel {
    name: Name,
    /// What the kernel's code object says that it uses.
    compiled: Option<Resources>,
}

/// What one process has described, by the ids that it gave.
#[derive(Default)]
struct Process {
    pid: u32,
    /// The index of each GPU in the profile.
    gpus: HashMap<u32, u16>,
    code: HashMap<u32, Arc<CodeObject>>,
    kernels: HashMap<u32, Kernel>,
    has_queue: bool,
    has_said_goodbye: bool,
}

/// The groups that have been counted for a kernel.
struct CountedGroups {
    counted: BTreeSet<usize>,
    wanted: usize,
}

/// What the traced processes have reported.
#[derive(Default)]
pub struct Intake {
    /// The GPUs of this machine, for those that the profile does not have yet.
    devices: Vec<Device>,
    /// The processes that are connected, by the numbers of their connections.
    processes: HashMap<usize, Process>,
    has_process: bool,
    has_queue: bool,
    /// Whether a process has said why it is not traced.
    has_excuse: bool,
    has_dispatch: bool,
    losses: BTreeMap<Loss, u64>,
    groups: HashMap<Name, CountedGroups>,
    /// How many dispatches lack counters for each cause.
    count_faults: BTreeMap<String, u64>,
}

impl Intake {
    /// Makes an intake for a machine that has these GPUs.
    pub fn new(devices: Vec<Device>) -> Self {
        Self {
            devices,
            ..Self::default()
        }
    }

    /// Takes a message of the connection with this number.
    pub fn add(&mut self, connection: usize, message: Message, profile: &mut Profile) {
        let process = self.processes.entry(connection).or_default();
        match message {
            Message::Report(report) => self.add_report(connection, report, profile),
            Message::Code(id, object) => {
                process.code.insert(id, profile.add_code(*object));
            }
            Message::Counted(dispatch, counts) => {
                if let Some(kernel) = process.add_dispatch(&dispatch, profile) {
                    self.has_dispatch = true;
                    self.add_counts(kernel, counts, profile);
                }
            }
            Message::Problem(problem) => profile.problem(problem),
            Message::Closed => {
                if process.has_queue && !process.has_said_goodbye {
                    profile.problem(warnings::of_sudden_end(process.pid));
                }
                self.processes.remove(&connection);
            }
        }
    }

    fn add_report(&mut self, connection: usize, report: Report, profile: &mut Profile) {
        let process = self.processes.entry(connection).or_default();
        match report {
            Report::Hello {
                pid, is_simulated, ..
            } => {
                process.pid = pid;
                profile.simulated |= is_simulated;
                self.has_process = true;
            }
            Report::Queue => {
                process.has_queue = true;
                self.has_queue = true;
            }
            Report::Gpu { id, chip } => {
                let device = describe_gpu(&self.devices, id, &chip);
                process.gpus.insert(id, profile.add_gpu(device));
            }
            Report::Kernel { id, symbol, code } => process.add_kernel(id, &symbol, code, profile),
            Report::Dispatch(dispatch) => {
                self.has_dispatch |= process.add_dispatch(&dispatch, profile).is_some();
            }
            Report::Copy(copy) => process.add_copy(&copy, profile),
            Report::Lost(loss, count) => {
                let total = self.losses.entry(loss).or_default();
                *total = total.saturating_add(count);
            }
            Report::Notice(notice) => {
                self.has_excuse |= !matches!(notice, Notice::CountingAbandoned(_));
                profile.problem(warnings::of_notice(&notice, process.pid));
            }
            Report::Goodbye => process.has_said_goodbye = true,
            // The connection deals with these.
            Report::Code { .. } | Report::Question(_) => {}
        }
    }

    /// Gives counts to the profile's last dispatch, which is one of `kernel`.
    fn add_counts(&mut self, kernel: Name, counts: Counts, profile: &mut Profile) {
        let dispatch = profile.dispatches.len() as u32 - 1;
        for (name, sum) in counts.values {
            let counter = profile.add_counter(Counter { name, pass: PASS });
            profile.counts.push(Count {
                dispatch,
                counter,
                value: sum as f64,
            });
        }
        let groups = self.groups.entry(kernel).or_insert(CountedGroups {
            counted: BTreeSet::new(),
            wanted: counts.group_count,
        });
        groups.counted.insert(counts.group);
        if let Some(cause) = counts.fault {
            *self.count_faults.entry(cause).or_default() += 1;
        }
    }

    /// Says what is missing, once all connections have closed.
    pub fn finish(&self, is_counting: bool, profile: &mut Profile) {
        // A program may also report its kernels itself, as those of the simulator do.
        if !self.has_queue && !self.has_excuse && profile.launches.is_empty() {
            profile.problem(if self.has_process {
                warnings::NO_QUEUE
            } else {
                warnings::NO_PROCESS
            });
        }
        for (&loss, &count) in &self.losses {
            profile.problem(warnings::of_loss(loss, count));
        }
        for (cause, &count) in &self.count_faults {
            profile.problem(format!(
                "{} dispatches lack counters: {cause}",
                thousands(count)
            ));
        }
        if is_counting && self.groups.is_empty() && !profile.launches.is_empty() {
            profile.problem(if self.has_dispatch {
                "no dispatch was counted; check --kernel, --calls and --gpu"
            } else {
                "no dispatch was counted, as the program reports its kernels itself; sample the \
                 counters with --mode trace"
            });
        }
        let kernels = self.groups.values();
        let short = Vec::from_iter(kernels.filter(|groups| groups.counted.len() < groups.wanted));
        if let Some(wanted) = short.iter().map(|groups| groups.wanted).max() {
            profile.problem(format!(
                "the counters need {wanted} calls of a kernel, so {} of the {} kernels lack some; \
                 ask for fewer with -m, or use --tracer rocprofv3, which runs the program again",
                short.len(),
                self.groups.len()
            ));
        }
    }
}

impl Process {
    fn add_kernel(&mut self, id: u32, symbol: &str, code: Option<u32>, profile: &mut Profile) {
        let object = code.and_then(|code| self.code.get(&code));
        let mut kernels = object.iter().flat_map(|object| &object.kernels);
        let compiled = kernels.find(|kernel| name::plain(&kernel.symbol) == name::plain(symbol));
        let kernel = Kernel {
            name: profile.names.add(&name::demangle(symbol)),
            compiled: compiled.map(|kernel| kernel.resources),
        };
        self.kernels.insert(id, kernel);
    }

    /// Adds a dispatch, and returns the name of its kernel.
    fn add_dispatch(&self, report: &gpmu_wire::Dispatch, profile: &mut Profile) -> Option<Name> {
        let Some((kernel, &gpu)) = self
            .kernels
            .get(&report.kernel)
            .zip(self.gpus.get(&report.gpu))
        else {
            profile.problem("a tracer sent a dispatch of an unknown kernel or GPU");
            return None;
        };
        let launch = profile.add_launch(Launch {
            name: kernel.name,
            gpu,
            queue: report.queue,
            pid: self.pid,
            tid: report.origin.tid,
            workgroup: report.shape.workgroup,
            lds_bytes: Some(report.shape.lds_bytes),
            scratch_bytes: Some(report.shape.scratch_bytes),
            vgpr: kernel.compiled.map(|used| used.vgpr),
            agpr: kernel.compiled.map(|used| used.agpr),
            sgpr: kernel.compiled.map(|used| used.sgpr),
            wave: kernel.compiled.and_then(|used| used.wave),
        });
        let times = report.times.filter(are_valid).unwrap_or_default();
        let dispatch = Dispatch {
            start_ns: times.start_ns,
            end_ns: times.end_ns,
            launch,
            id: report.id,
            correlation: 0,
            grid: report.shape.grid,
        };
        profile.add_dispatch(dispatch, storable(report.origin.launched_ns));
        Some(kernel.name)
    }

    fn add_copy(&self, report: &gpmu_wire::Copy, profile: &mut Profile) {
        if !are_valid(&report.times) {
            profile.problem("a tracer sent a copy whose times are not valid");
            return;
        }
        let copy = Transfer {
            direction: profile.names.add(direction_name(report.direction)),
            start_ns: report.times.start_ns,
            end_ns: report.times.end_ns,
            bytes: storable(report.bytes),
        };
        let mut origin = CopyOrigin::default();
        origin.gpu = report.gpu.and_then(|id| self.gpus.get(&id).copied());
        origin.tid = report.origin.tid;
        origin.launched_ns = storable(report.origin.launched_ns);
        profile.add_copy(copy, origin);
    }
}

fn storable(number: u64) -> Option<u64> {
    (number <= MAX_STORED).then_some(number)
}

fn are_valid(times: &Times) -> bool {
    times.start_ns <= times.end_ns && times.end_ns <= MAX_STORED
}

fn direction_name(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToHost => "host_to_host",
        Direction::HostToDevice => "host_to_device",
        Direction::DeviceToHost => "device_to_host",
        Direction::DeviceToDevice => "device_to_device",
    }
}

/// Describes the GPU with an id of KFD's. The recorder's sysfs may not have it.
fn describe_gpu(devices: &[Device], id: u32, chip: &str) -> Device {
    let has_id = |device: &&Device| device.gpu.value("gpu_id") == Some(id.into());
    devices
        .iter()
        .find(has_id)
        .cloned()
        .unwrap_or_else(|| Device {
            name: format!("GPU {id}"),
            product: None,
            gpu: Gpu::new(chip).with_properties([("gpu_id", id.into())], "ROCr"),
        })
}
