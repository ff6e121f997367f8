//! A machine with simulated GPUs, and its device files.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use gpmu_uapi::{DeviceFile, Errno, System, now_ns};
use parking_lot::RwLock;
use pmu_core::event::Event;
use pmu_core::protocol::{MAX_GPUS, PciAddress};

use crate::error::SimError;
use crate::fault::Fault;
use crate::gpu::{Disturbance, Gpu, PCI_BUS_SHIFT, State, mean_busy_s, partitions_of, sleep_until};
use crate::ioctl::Ioctl;
use crate::kernel::Kernel;
use crate::kfd::{Driver, KfdFile, OtherProcess, Process};
use crate::model::{MODELS, Model};
use crate::package::{DeviceEnergy, Package};
use crate::quirk::Quirk;
use crate::render::RenderFile;
use crate::sysfs;
use crate::truth::GroundTruth;
use crate::workload::Workload;

// A program that lingers stays for at least the first of these times after its last wave, and for
// at most the second. In between, it looks at this interval whether it has been polled.
const MIN_LINGER_NS: u64 = 30_000_000;
const MAX_LINGER_NS: u64 = 3_000_000_000;
const LINGER_CHECK_INTERVAL_NS: u64 = 3_000_000;

/// The duration of the faults that a GPU has from the start.
const FOREVER_NS: u64 = u64::MAX / 2;
/// Render nodes are numbered from this on.
const FIRST_RENDER_MINOR: usize = 128;

/// Simulated GPUs, as one process sees them.
#[derive(Clone)]
pub struct Machine {
    /// The GPUs and partitions, in the order of their PMUs. There is at least one.
    gpus: Arc<RwLock<Vec<Arc<Gpu>>>>,
    kfd: Arc<Driver>,
    process: Arc<Process>,
    next_descriptor: Arc<AtomicU32>,
    lock_directory: Option<PathBuf>,
}

// A panic cannot leave the simulator's state worse than an injected fault could.
impl UnwindSafe for Machine {}
impl RefUnwindSafe for Machine {}

/// One entry of a list of GPUs: `[COUNTx]MODEL[+FAULT…]`.
struct GpuSpec {
    count: usize,
    model: &'static Model,
    faults: Vec<Fault>,
    quirks: Vec<Quirk>,
}

impl GpuSpec {
    fn parse(text: &str) -> Result<Self, SimError> {
        let mut parts = text.split('+').map(str::trim);
        let mut model_name = parts.next().unwrap_or_default();
        let mut count = 1;
        // The name of a model may itself have an x in it, as gfx1201 does.
        if let Some((prefix, rest)) = model_name.split_once(['x', 'X']) {
            if let Ok(number) = prefix.parse() {
                count = number;
                model_name = rest;
            }
        }
        let mut spec = Self {
            count,
            model: parse_model(model_name)?,
            faults: Vec::new(),
            quirks: Vec::new(),
        };
        for name in parts {
            match Quirk::by_name(name) {
                Some(Quirk::Repartition) => spec.model = repartitioned(spec.model)?,
                Some(quirk) => spec.quirks.push(quirk),
                None => spec.faults.push(parse_fault(name)?),
            }
        }
        Ok(spec)
    }
}

fn parse_model(name: &str) -> Result<&'static Model, SimError> {
    Model::by_name(name).ok_or_else(|| {
        let names: Vec<&str> = MODELS.iter().map(Model::display_name).collect();
        let choices = names.join(", ");
        SimError(format!(
            "{name:?} is no simulated GPU; choose from {choices}"
        ))
    })
}

fn repartitioned(model: &Model) -> Result<&'static Model, SimError> {
    let name = model.display_name();
    let other = model.repartitioned();
    other.ok_or_else(|| SimError(format!("{name} has no other partition mode; use gfx942")))
}

fn parse_fault(name: &str) -> Result<Fault, SimError> {
    Fault::by_name(name)
        .ok_or_else(|| SimError(format!("{name:?} is no fault; see 'gpmu sim fault --help'")))
}

/// Puts GPUs on a PCI bus each, in the order in which they are added.
#[derive(Default)]
struct PciBuses {
    gpus: Vec<Arc<Gpu>>,
    last_bus: u16,
    kfd: Arc<Driver>,
}

impl PciBuses {
    fn add(&mut self, spec: &GpuSpec) -> Result<(), SimError> {
        let new_partitions = spec.count.saturating_mul(spec.model.partitions.into());
        if new_partitions.saturating_add(self.gpus.len()) > MAX_GPUS {
            let message = format!("at most {MAX_GPUS} GPUs and partitions can be simulated");
            return Err(SimError(message));
        }
        for _ in 0..spec.count {
            self.last_bus += 1;
            let address = PciAddress {
                domain: 0,
                location: self.last_bus << PCI_BUS_SHIFT,
            };
            let package = Package::new(spec.model);
            for partition in 0..spec.model.partitions {
                // Render nodes run against the PCI order, to catch any code that goes by position.
                let render_minor = FIRST_RENDER_MINOR + (MAX_GPUS - 1 - self.gpus.len());
                let gpu = Gpu::new(
                    *spec.model,
                    address,
                    partition,
                    render_minor as u32,
                    Arc::clone(&package),
                    self.kfd.resets.clone(),
                );
                for &fault in &spec.faults {
                    gpu.lock().inject(fault, FOREVER_NS);
                }
                for &quirk in &spec.quirks {
                    if partition == 0 || !quirk.is_of_package() {
                        gpu.lock().apply(quirk);
                    }
                }
                self.gpus.push(Arc::new(gpu));
            }
        }
        Ok(())
    }
}

impl Machine {
    /// Returns a machine with these GPUs, in PCI order.
    ///
    /// Each GPU is written as `[COUNTx]MODEL[+FAULT…]`. An entry of the list may hold several, with
    /// commas between them.
    pub fn new(list: &[impl AsRef<str>]) -> Result<Self, SimError> {
        let mut buses = PciBuses::default();
        for entry in list {
            for text in entry.as_ref().split(',') {
                if !text.trim().is_empty() {
                    buses.add(&GpuSpec::parse(text)?)?;
                }
            }
        }
        let mut gpus = buses.gpus;
        if gpus.is_empty() {
            return Err(SimError("name a GPU to simulate, such as gfx1201".into()));
        }
        // The PMUs of discrete GPUs come first.
        gpus.sort_by_key(|gpu| gpu.model.is_integrated());
        Ok(Self {
            gpus: Arc::new(RwLock::new(gpus)),
            process: Arc::new(Process::new(buses.kfd.clone(), None)),
            kfd: buses.kfd,
            next_descriptor: Arc::default(),
            lock_directory: None,
        })
    }

    /// Keeps the GPUs' lock files in `directory`, so that counting here excludes counting on any
    /// other machine that keeps its locks there.
    pub fn with_locks_in(mut self, directory: PathBuf) -> Self {
        self.lock_directory = Some(directory);
        self
    }

    /// Returns the same GPUs, as another process sees them.
    pub fn other_process(&self) -> Self {
        Self {
            process: Arc::new(Process::new(self.kfd.clone(), None)),
            ..self.clone()
        }
    }

    /// Returns the same GPUs, as a process sees them that really is another.
    pub(crate) fn for_process(&self, other: OtherProcess) -> Self {
        Self {
            process: Arc::new(Process::new(self.kfd.clone(), Some(other))),
            ..self.clone()
        }
    }

    pub(crate) fn process(&self) -> &Process {
        &self.process
    }

    pub(crate) fn gpu(&self, index: usize) -> Result<Arc<Gpu>, SimError> {
        let gpus = self.gpus.read();
        let Some(gpu) = gpus.get(index) else {
            let last = gpus.len() - 1;
            return Err(SimError(format!(
                "there is no simulated GPU {index} (max: {last})"
            )));
        };
        Ok(gpu.clone())
    }

    /// Runs a workload to its end, on the GPU with this PMU index.
    ///
    /// With `linger`, the call returns only when a poll after the workload's end has been reported,
    /// as the teardown of a real program would allow.
    pub fn run(&self, index: usize, workload: &Workload, linger: bool) -> Result<(), SimError> {
        self.run_for_process(std::process::id(), index, workload, linger)?;
        Ok(())
    }

    /// Does what [`run`](Self::run) does, on behalf of the process `pid`. Returns when the last
    /// wave ended.
    pub(crate) fn run_for_process(
        &self,
        pid: u32,
        index: usize,
        workload: &Workload,
        linger: bool,
    ) -> Result<u64, SimError> {
        let gpu = self.gpu(index)?;
        let end_ns = gpu.lock().launch(pid, workload)?;
        if linger {
            linger_until_polled(&gpu, end_ns);
        } else {
            sleep_until(end_ns);
        }
        Ok(end_ns)
    }

    /// Runs kernels back to back on behalf of the process `pid`, and returns when each ran.
    pub(crate) fn run_kernels(
        &self,
        pid: u32,
        index: usize,
        kernels: &[Kernel],
    ) -> Result<Vec<Range<u64>>, SimError> {
        let times = self.gpu(index)?.lock().launch_in_turn(pid, kernels)?;
        sleep_until(times.last().map_or(0, |time| time.end));
        Ok(times)
    }

    /// Waits until a poll after the end of all work on a GPU has been reported.
    pub(crate) fn linger(&self, index: usize) -> Result<(), SimError> {
        let gpu = self.gpu(index)?;
        let end_ns = gpu.lock().work_ends_ns;
        linger_until_polled(&gpu, end_ns);
        Ok(())
    }

    /// Returns the name of each event that does not follow the clock, with what a workload adds to
    /// it on the GPU with this PMU index.
    pub fn truth(&self, index: usize, workload: &Workload) -> Result<Vec<(String, u64)>, SimError> {
        let model = self.gpu(index)?.model;
        let truth = GroundTruth::new(&model, workload)?;
        let mut counts = Vec::new();
        for (name, event) in Event::names(model.arch()) {
            if let Some(count) = truth.count(event) {
                counts.push((name.to_owned(), count));
            }
        }
        Ok(counts)
    }

    /// Makes something go wrong on the GPU with this PMU index. A fault that lasts for a while
    /// lasts for `duration_ns`.
    pub fn inject(&self, index: usize, fault: Fault, duration_ns: u64) -> Result<(), SimError> {
        let target = self.gpu(index)?;
        if fault != Fault::Reset {
            target.lock().inject(fault, duration_ns);
            return Ok(());
        }
        // A reset takes all the partitions of a GPU.
        let gpus = self.gpus.read();
        let partitions = partitions_of(&gpus, &target);
        for partition in &partitions {
            partition.lock().inject(fault, duration_ns);
        }
        target.package.note_full_reset(mean_busy_s(&partitions));
        Ok(())
    }

    /// Gives the GPU with this PMU index a quirk.
    pub fn apply(&self, index: usize, quirk: Quirk) -> Result<(), SimError> {
        let gpu = self.gpu(index)?;
        if quirk == Quirk::Repartition {
            return self.repartition(&gpu);
        }
        gpu.lock().apply(quirk);
        Ok(())
    }

    /// Puts the partitions of another mode in the place of those of `old`'s device. The first keeps
    /// its index and its render node, and any others come after all GPUs, as their PMUs do.
    fn repartition(&self, old: &Gpu) -> Result<(), SimError> {
        let model = repartitioned(&old.model)?;
        if self.kfd.has_clients() {
            let message = "KFD has a client, so no GPU can be partitioned anew; close all events";
            return Err(SimError(message.into()));
        }
        let new_partition = |partition, render_minor| {
            let resets = self.kfd.resets.clone();
            Arc::new(Gpu::new(
                *model,
                old.address,
                partition,
                render_minor,
                Arc::clone(&old.package),
                resets,
            ))
        };

        let mut gpus = self.gpus.write();
        old.package.retire(mean_busy_s(&partitions_of(&gpus, old)));
        for gpu in gpus.iter_mut().filter(|gpu| gpu.address == old.address) {
            gpu.lock().remove();
            if gpu.partition == 0 {
                *gpu = new_partition(0, gpu.render_minor);
            }
        }
        gpus.retain(|gpu| gpu.address != old.address || gpu.partition == 0);
        for partition in 1..model.partitions {
            let mut minors = (FIRST_RENDER_MINOR..FIRST_RENDER_MINOR + MAX_GPUS).rev();
            let is_free = |&minor: &usize| gpus.iter().all(|gpu| gpu.render_minor != minor as u32);
            if let Some(minor) = minors.find(is_free) {
                gpus.push(new_partition(partition, minor as u32));
            }
        }
        Ok(())
    }

    /// Returns what each GPU is being used for.
    pub fn states(&self) -> Vec<State> {
        self.gpus.read().iter().map(|gpu| gpu.state()).collect()
    }

    /// Returns what counting has cost the other work on each GPU.
    pub fn disturbances(&self) -> Vec<Disturbance> {
        let gpus = self.gpus.read();
        gpus.iter().map(|gpu| gpu.disturbance()).collect()
    }

    /// Returns the energy that each PCI device has used since the machine was made.
    pub fn energies(&self) -> Vec<DeviceEnergy> {
        let gpus = self.gpus.read();
        let mut energies = Vec::new();
        for (index, gpu) in gpus.iter().enumerate() {
            if gpu.partition == 0 {
                let totals = gpu.package.totals(mean_busy_s(&partitions_of(&gpus, gpu)));
                energies.push(DeviceEnergy {
                    gpu: index,
                    joules: gpu.package.energy_j(totals),
                });
            }
        }
        energies
    }

    /// Opens a device, named relative to `/dev`.
    pub(crate) fn open_device(&self, path: &str) -> Result<Device, Errno> {
        let descriptor = self.next_descriptor.fetch_add(1, Ordering::Relaxed);
        if path == "kfd" {
            return Ok(Device::Kfd(Arc::new(KfdFile::new(
                self.process.clone(),
                descriptor,
            )?)));
        }
        let gpus = self.gpus.read();
        let gpu = gpus
            .iter()
            .find(|gpu| path == format!("dri/renderD{}", gpu.render_minor) && gpu.is_present())
            .ok_or(Errno::ENOENT)?;
        let file = Arc::new(RenderFile::new(gpu.clone(), descriptor)?);
        self.process.add_render_file(descriptor, &file);
        Ok(Device::Render(file))
    }
}

/// An open device.
pub(crate) enum Device {
    Kfd(Arc<KfdFile>),
    Render(Arc<RenderFile>),
}

impl Device {
    /// Returns the number by which an ioctl names this file.
    pub(crate) fn handle(&self) -> u32 {
        match self {
            Self::Kfd(kfd) => kfd.descriptor,
            Self::Render(render) => render.descriptor,
        }
    }

    /// Returns the file that another process maps in the device's place.
    pub(crate) fn file(&self) -> Arc<File> {
        match self {
            Self::Kfd(kfd) => kfd.file.clone(),
            Self::Render(render) => render.space.lock().file(),
        }
    }

    pub(crate) fn answer(&self, ioctl: &Ioctl<'_>) -> Result<(), Errno> {
        match self {
            Self::Kfd(kfd) => kfd.answer(ioctl),
            Self::Render(render) => render.answer(ioctl),
        }
    }
}

/// Waits until the agent has reported the work that ends at `end_ns`, or has stopped counting.
fn linger_until_polled(gpu: &Gpu, end_ns: u64) {
    sleep_until(end_ns + MIN_LINGER_NS);
    while is_report_pending(gpu, end_ns) && now_ns() < end_ns + MAX_LINGER_NS {
        sleep_until(now_ns() + LINGER_CHECK_INTERVAL_NS);
    }
}

fn is_report_pending(gpu: &Gpu, end_ns: u64) -> bool {
    let banks = &gpu.lock().banks;
    // The second poll shows that the agent is done with the first.
    banks.is_counting() && !banks.has_latched_twice_since(end_ns)
}

/// Returns the path of a device's lock file in `directory`.
pub(crate) fn lock_file_path(directory: &Path, device: &str) -> Option<PathBuf> {
    let device_name = device.rsplit('/').next()?;
    Some(directory.join(format!("{device_name}.lock")))
}

impl System for Machine {
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let bytes = sysfs::read(&self.gpus.read(), path).ok_or(io::ErrorKind::NotFound)?;
        Ok(bytes)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let names = sysfs::list(&self.gpus.read(), path).ok_or(io::ErrorKind::NotFound)?;
        Ok(names)
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Ok(match self.open_device(path)? {
            Device::Kfd(kfd) => kfd,
            Device::Render(render) => render,
        })
    }

    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        let path = lock_file_path(self.lock_directory.as_ref()?, device)?;
        // A user who cannot create the file may still be able to lock one that is there.
        let _ = std::fs::File::options()
            .append(true)
            .create(true)
            .open(&path);
        path.exists().then_some(path)
    }

    fn announced_resets(&self, address: PciAddress) -> u64 {
        let gpus = self.gpus.read();
        let gpu = gpus.iter().find(|gpu| gpu.address == address);
        gpu.map_or(0, |gpu| gpu.package.lock().resets)
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
