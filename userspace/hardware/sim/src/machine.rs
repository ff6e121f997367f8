//! A machine with simulated GPUs, and its device files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use gpmu_uapi::{DeviceFile, Errno, System, now_ns};
use pmu_core::event::Event;
use pmu_core::protocol::{MAX_GPUS, PciAddress};

use crate::fault::Fault;
use crate::gpu::{Gpu, State, lock, sleep_until};
use crate::kfd::{KfdFile, Process};
use crate::model::{MODELS, Model};
use crate::render::RenderFile;
use crate::sysfs;
use crate::workload::Workload;

/// How long a program lingers when nothing polls, and at most.
const LINGER_NS: u64 = 30_000_000;
const LONGEST_LINGER_NS: u64 = 3_000_000_000;

/// A request that the simulator cannot meet.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SimError(pub String);

/// Simulated GPUs, as one process sees them.
#[derive(Clone)]
pub struct Machine {
    /// In the order of their PMUs.
    gpus: Arc<[Arc<Gpu>]>,
    process: Arc<Process>,
    last_descriptor: Arc<AtomicU32>,
    lock_directory: Option<PathBuf>,
}

/// Reads `[COUNTx]MODEL[+MISHAP…]`.
fn parse(text: &str) -> Result<(usize, &'static Model, Vec<Fault>), SimError> {
    let mut parts = text.split('+').map(str::trim);
    let first = parts.next().unwrap_or_default();
    let counted = first
        .split_once(['x', 'X'])
        .and_then(|(count, name)| Some((count.parse().ok()?, name)));
    let (count, name) = counted.unwrap_or((1, first));
    let model = Model::by_name(name).ok_or_else(|| {
        let names: Vec<&str> = MODELS.iter().map(|model| model.names[0]).collect();
        SimError(format!(
            "{name:?} is no simulated GPU; choose from {}",
            names.join(", ")
        ))
    })?;
    let mishap = |name| {
        Fault::by_name(name)
            .ok_or_else(|| SimError(format!("{name:?} is no fault; see 'gpmu sim fault --help'")))
    };
    Ok((count, model, parts.map(mishap).collect::<Result<_, _>>()?))
}

impl Machine {
    /// A machine with these GPUs, each written as `[COUNTx]MODEL[+FAULT…]`, in PCI order. An entry
    /// may hold several, with commas between them.
    pub fn new(list: &[impl AsRef<str>]) -> Result<Self, SimError> {
        let (mut gpus, mut bus) = (Vec::new(), 0);
        for text in list
            .iter()
            .flat_map(|entry| entry.as_ref().split(','))
            .filter(|text| !text.trim().is_empty())
        {
            let (count, model, mishaps) = parse(text)?;
            if count
                .saturating_mul(model.partitions.into())
                .saturating_add(gpus.len())
                > MAX_GPUS
            {
                return Err(SimError(format!(
                    "at most {MAX_GPUS} GPUs and partitions can be simulated"
                )));
            }
            for _ in 0..count {
                bus += 1;
                for partition in 0..model.partitions {
                    // Render nodes run against PCI order, to catch anything that goes by position.
                    let minor = 127 + (MAX_GPUS - gpus.len()) as u32;
                    let gpu = Gpu::new(
                        *model,
                        PciAddress {
                            domain: 0,
                            location: bus << 8,
                        },
                        partition,
                        minor,
                    );
                    mishaps
                        .iter()
                        .for_each(|&mishap| gpu.lock().inject(mishap, u64::MAX / 2));
                    gpus.push(Arc::new(gpu));
                }
            }
        }
        if gpus.is_empty() {
            return Err(SimError("name a GPU to simulate, such as gfx1201".into()));
        }
        gpus.sort_by_key(|gpu| gpu.model.chip().is_some_and(|chip| chip.integrated));
        Ok(Self {
            gpus: gpus.into(),
            process: Arc::default(),
            last_descriptor: Arc::default(),
            lock_directory: None,
        })
    }

    /// Keeps the GPUs' lock files in `directory`, so that they exclude another machine that does.
    pub fn with_locks_in(self, directory: PathBuf) -> Self {
        Self {
            lock_directory: Some(directory),
            ..self
        }
    }

    /// The same GPUs, as another process sees them.
    pub fn other_process(&self) -> Self {
        Self {
            process: Arc::default(),
            ..self.clone()
        }
    }

    fn gpu(&self, index: usize) -> Result<&Gpu, SimError> {
        let last = self.gpus.len() - 1;
        self.gpus
            .get(index)
            .map(|gpu| &**gpu)
            .ok_or_else(|| SimError(format!("there is no simulated GPU {index} (max: {last})")))
    }

    /// Runs a workload on the GPU with this PMU index. With `linger`, it returns only when a poll
    /// after its end has been reported, as a real program's teardown would allow.
    pub fn run(&self, index: usize, workload: &Workload, linger: bool) -> Result<(), SimError> {
        self.run_as(std::process::id(), index, workload, linger)
            .map(drop)
    }

    /// The same, on behalf of the process `pid`. Returns when the last wave ended.
    pub(crate) fn run_as(
        &self,
        pid: u32,
        index: usize,
        workload: &Workload,
        linger: bool,
    ) -> Result<u64, SimError> {
        let gpu = self.gpu(index)?;
        let end_ns = gpu.lock().start(pid, workload)?;
        sleep_until(end_ns + if linger { LINGER_NS } else { 0 });
        // The second poll shows that the agent is done with the first.
        let polls_pending = || {
            let inner = gpu.lock();
            inner.state().counting && inner.board.latches[0] < end_ns
        };
        while linger && polls_pending() && now_ns() < end_ns + LONGEST_LINGER_NS {
            sleep_until(now_ns() + LINGER_NS / 10);
        }
        Ok(end_ns)
    }

    /// What a workload adds to each event that does not follow the clock.
    pub fn truth(&self, index: usize, workload: &Workload) -> Result<Vec<(String, u64)>, SimError> {
        let model = self.gpu(index)?.model;
        let truth = crate::board::truth(&model, workload).map_err(SimError)?;
        Ok(Event::names(model.arch())
            .filter_map(|(name, event)| Some((name.to_owned(), truth(event)?)))
            .collect())
    }

    /// Makes something go wrong. Some mishaps last for `duration_ns`.
    pub fn inject(&self, index: usize, mishap: Fault, duration_ns: u64) -> Result<(), SimError> {
        self.gpu(index)
            .map(|gpu| gpu.lock().inject(mishap, duration_ns))
    }

    /// What each GPU is being used for.
    pub fn states(&self) -> Vec<State> {
        self.gpus.iter().map(|gpu| gpu.lock().state()).collect()
    }
}

pub(crate) fn lock_file(directory: &Path, device: &str) -> Option<PathBuf> {
    Some(directory.join(format!("{}.lock", device.rsplit('/').next()?)))
}

impl System for Machine {
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        sysfs::read(&self.gpus, path)
            .map(Vec::from)
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        sysfs::list(&self.gpus, path).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        if path == "kfd" {
            return Ok(Arc::new(KfdFile::new(self.process.clone())));
        }
        let gpu = self.gpus.iter().find(|gpu| {
            path == format!("dri/renderD{}", gpu.render_minor) && gpu.lock().is_present()
        });
        let descriptor = self.last_descriptor.fetch_add(1, Ordering::Relaxed);
        let file = Arc::new(RenderFile::new(
            gpu.ok_or(Errno::ENOENT)?.clone(),
            descriptor,
        ));
        let mut renders = lock(&self.process.renders);
        renders.retain(|_, file| file.strong_count() > 0);
        renders.insert(descriptor, Arc::downgrade(&file));
        Ok(file)
    }

    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        let path = lock_file(self.lock_directory.as_ref()?, device)?;
        // Whoever cannot create it may still be able to lock one that is there.
        let _ = std::fs::File::options()
            .append(true)
            .create(true)
            .open(&path);
        path.exists().then_some(path)
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
