//! Adds what the traced processes report to the profile, and says at the end what is missing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gpmu_metrics::Gpu;
use gpmu_profile::{Count, Counter, Device, Name, Profile};
use gpmu_text::thousands;
use gpmu_wire::{Loss, Notice, Report, vulkan};

use super::connection::{Counts, Message, chip_of};
use super::process::Process;
use super::warnings;

/// All groups are counted in the one run of the program.
const PASS: u32 = 1;

/// The interface through which the traced program uses the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Api {
    /// HIP, or anything else that goes through ROCr.
    #[default]
    Hip,
    /// Vulkan.
    Vulkan,
}

/// A GPU of this machine.
pub struct LocalGpu {
    /// The PCI address, by which Vulkan knows the GPU. ROCr knows it by the device's `gpu_id`.
    pub address: String,
    /// What the profile has, or would have, for it.
    pub device: Device,
}

/// The groups that have been counted for a kernel.
struct CountedGroups {
    counted: BTreeSet<usize>,
    wanted: usize,
}

/// What the traced processes have reported.
#[derive(Default)]
pub struct Intake {
    api: Api,
    gpus: Vec<LocalGpu>,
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
    pub fn new(api: Api, gpus: Vec<LocalGpu>) -> Self {
        Self {
            api,
            gpus,
            ..Self::default()
        }
    }

    pub(super) fn api(&self) -> Api {
        self.api
    }

    /// Takes a message of the connection with this number.
    pub fn add(&mut self, connection: usize, message: Message, profile: &mut Profile) {
        let process = self.processes.entry(connection).or_default();
        match message {
            Message::Report(report) => self.add_report(connection, report, profile),
            Message::Code(id, object) => {
                process.code.insert(id, profile.add_code(*object));
            }
            Message::Shader(shader, object) => {
                process.add_shader(&shader, object.map(|object| *object), profile);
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
                let device = describe_gpu(&self.gpus, id, &chip);
                process.gpus.insert(id, profile.add_gpu(device));
            }
            Report::VulkanGpu(gpu) => {
                let index = profile.add_gpu(describe_vulkan_gpu(&self.gpus, &gpu));
                process.gpus.insert(vulkan::GPU_ID, index);
            }
            Report::Label(label) => process.add_label(&label, profile),
            Report::Kernel { id, symbol, code } => process.add_kernel(id, &symbol, code, profile),
            Report::Dispatch(dispatch) => {
                self.has_dispatch |= process.add_dispatch(&dispatch, profile).is_some();
            }
            Report::Copy(copy) => process.add_copy(&copy, profile),
            Report::Lost(loss, count) => {
                let total = self.losses.entry(loss).or_default();
                *total = total.saturating_add(count);
                // What is unfinished comes after all that has times, and so leaves no gap.
                if !matches!(loss, Loss::Code | Loss::Unfinished) {
                    profile.note_untimed_work();
                }
            }
            Report::Notice(notice) => {
                self.has_excuse |=
                    !matches!(notice, Notice::CountingAbandoned(_) | Notice::NoCalibration);
                profile.problem(warnings::of_notice(&notice, process.pid));
            }
            Report::Goodbye => process.has_said_goodbye = true,
            // The connection deals with these.
            Report::Code { .. } | Report::Shader(_) | Report::Question(_) => {}
            // Only a capture of thread traces has these.
            Report::PipelineName { .. } => {}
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
            profile.problem(match self.api {
                Api::Hip if self.has_process => warnings::NO_QUEUE,
                Api::Hip => warnings::NO_PROCESS,
                Api::Vulkan => warnings::NO_VULKAN_DEVICE,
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

/// Describes the GPU with an id of KFD's. The recorder's sysfs may not have it.
fn describe_gpu(gpus: &[LocalGpu], id: u32, chip: &str) -> Device {
    let has_id = |gpu: &&LocalGpu| gpu.device.gpu.value("gpu_id") == Some(id.into());
    match gpus.iter().find(has_id) {
        Some(gpu) => gpu.device.clone(),
        None => Device {
            name: format!("GPU {id}"),
            product: None,
            gpu: Gpu::new(chip).with_properties([("gpu_id", id.into())], "ROCr"),
        },
    }
}

/// Describes the GPU of a Vulkan device. One that the recorder does not know, such as another
/// maker's, has no counters or sensors.
fn describe_vulkan_gpu(gpus: &[LocalGpu], gpu: &vulkan::Gpu) -> Device {
    let address = gpu.address.as_ref();
    if let Some(local) = gpus.iter().find(|local| Some(&local.address) == address) {
        let mut device = local.device.clone();
        if device.gpu.target.is_empty() {
            device.set_chip(&chip_of(gpu).unwrap_or_default());
        }
        return device;
    }
    Device {
        name: address.unwrap_or(&gpu.name).clone(),
        product: address.map(|_| gpu.name.clone()),
        gpu: Gpu::new(&chip_of(gpu).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vulkan_device_is_the_monitored_gpu_at_its_pci_address() {
        let mut profile = Profile::default();
        let mut gpus = Vec::new();
        for (name, address) in [
            ("amdgpu_pmu", "0000:03:00.0"),
            ("amdgpu_pmu_1", "0000:04:00.0"),
        ] {
            let device = Device {
                name: name.into(),
                ..Device::default()
            };
            profile.add_gpu(device.clone());
            let address = address.into();
            gpus.push(LocalGpu { address, device });
        }
        let mut intake = Intake::new(Api::Vulkan, gpus);

        for (connection, address) in ["0000:04:00.0", "0000:05:00.0"].into_iter().enumerate() {
            let gpu = vulkan::Gpu {
                name: "Radeon (RADV NAVI31)".into(),
                address: Some(address.into()),
            };
            intake.add(
                connection,
                Message::Report(Report::VulkanGpu(gpu)),
                &mut profile,
            );
        }

        let index_of = |connection| intake.processes[&connection].gpus[&vulkan::GPU_ID];
        assert_eq!([index_of(0), index_of(1)], [1, 2]);
        assert_eq!(profile.gpus[1].gpu.target, "gfx1100");
        assert_eq!(profile.gpus[2].name, "0000:05:00.0");
    }
}
