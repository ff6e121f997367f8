//! Reading every GPU in the background, so that one that does not answer holds up nobody.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};

use crate::device::{Hwmon, Reader};
use crate::sysfs::{Files, Pending, lock};
use crate::{Sensors, quirks};

/// A file that takes longer than this is late. `pcie_bw` gets a second more.
const PATIENCE: Duration = Duration::from_secs(1);

/// What to read, and how often.
#[derive(Clone, Debug)]
pub struct Options {
    /// From the start of one reading to the next.
    pub period: Duration,
    /// Keep integrated GPUs even when there is a discrete one.
    pub integrated: bool,
    /// Read `pcie_bw`, which takes a second.
    pub pcie: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            period: Duration::from_secs(1),
            integrated: false,
            pcie: false,
        }
    }
}

/// Why a GPU has sensor values, or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// They have been read.
    Awake,
    /// It is suspended, and reading them would wake it.
    Asleep,
    /// This file has not answered.
    Late(String),
    /// Its directory in sysfs is missing.
    Absent,
}

impl State {
    /// Every name.
    pub const NAMES: [&str; 4] = ["awake", "asleep", "late", "absent"];

    /// Its name.
    pub fn name(&self) -> &'static str {
        Self::NAMES[match self {
            State::Awake => 0,
            State::Asleep => 1,
            State::Late(_) => 2,
            State::Absent => 3,
        }]
    }
}

/// The latest that is known of a GPU or partition.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    /// Its position among all GPUs, which is its PMU's number if it has one.
    pub index: usize,
    /// Which it is.
    pub node: &'a Node,
    /// Whether it shares a chip with the CPU.
    pub integrated: bool,
    /// Whether it is the first partition of its PCI device, and so carries that device's sensors.
    pub first: bool,
    /// Whether it has values.
    pub state: State,
    /// The values. They are never older than a period and a second.
    pub sensors: Sensors,
}

struct Device {
    nodes: Vec<(usize, Node)>,
    directory: String,
    integrated: bool,
    pending: Pending,
}

impl Device {
    fn files<'a>(&'a self, system: &'a dyn System) -> Files<'a> {
        Files {
            system,
            directory: &self.directory,
            pending: &self.pending,
            problems: Default::default(),
        }
    }

    fn all(system: &dyn System) -> Vec<Device> {
        let nodes: Vec<_> = discover::nodes(system).into_iter().enumerate().collect();
        let device = |nodes: &[(usize, Node)]| {
            let first = &nodes[0].1;
            let directory = first
                .directory
                .clone()
                .unwrap_or_else(|| format!("bus/pci/devices/{}", first.address));
            let mut device = Device {
                nodes: nodes.to_vec(),
                directory,
                integrated: false,
                pending: Pending::default(),
            };
            // Names say nothing: a 256-CU Instinct calls itself "Radeon Graphics".
            let is_apu = || Hwmon::find(&device.files(system)).is_some_and(|hwmon| hwmon.is_apu());
            device.integrated = first.chip().map_or_else(is_apu, |chip| chip.integrated);
            device
        };
        nodes
            .chunk_by(|a, b| a.1.address == b.1.address)
            .map(device)
            .collect()
    }
}

struct Latest {
    /// For each device: its state, and the sensors of each partition.
    readings: Vec<Option<(State, Vec<Sensors>)>>,
    stopped: bool,
}

struct Shared {
    devices: Vec<Device>,
    latest: Mutex<Latest>,
    read: Condvar,
    stop: Condvar,
}

impl Shared {
    fn watch(&self, index: usize, system: &dyn System, options: &Options) {
        let device = &self.devices[index];
        let mut reader = Reader::new(quirks::of(device.nodes[0].1.target, &device.files(system)));
        let partitions: Vec<u8> = device
            .nodes
            .iter()
            .map(|(_, node)| node.partition)
            .collect();
        loop {
            let (files, began) = (device.files(system), Instant::now());
            let reading = match files
                .text("vendor")
                .map(|_| reader.read(&files, &partitions, options.pcie))
            {
                Some(Some(sensors)) => (State::Awake, sensors),
                Some(None) => (State::Asleep, Vec::new()),
                None => (State::Absent, Vec::new()),
            };
            let mut latest = lock(&self.latest);
            latest.readings[index] = Some(reading);
            self.read.notify_all();
            let rest = options.period.saturating_sub(began.elapsed());
            let waited = self.stop.wait_timeout_while(latest, rest, |latest| {
                !latest.stopped && latest.readings[index].is_some()
            });
            if waited.unwrap_or_else(PoisonError::into_inner).0.stopped {
                return;
            }
        }
    }
}

/// The sensors of every GPU, kept up to date by a thread for each PCI device.
pub struct Monitor {
    shared: Arc<Shared>,
    left_out: usize,
}

impl Monitor {
    /// Finds the GPUs, and starts reading them.
    pub fn start(system: Arc<dyn System>, options: &Options) -> Self {
        let mut devices = Device::all(&*system);
        let (found, has_discrete) = (
            devices.len(),
            devices.iter().any(|device| !device.integrated),
        );
        devices.retain(|device| options.integrated || !has_discrete || !device.integrated);
        let latest = Mutex::new(Latest {
            readings: vec![None; devices.len()],
            stopped: false,
        });
        let shared = Arc::new(Shared {
            devices,
            latest,
            read: Condvar::new(),
            stop: Condvar::new(),
        });
        for index in 0..shared.devices.len() {
            let (shared, system, options) = (shared.clone(), system.clone(), options.clone());
            // A device that gets no thread stays late. None is joined, since it may be stuck in a read.
            let _ = std::thread::Builder::new()
                .name("sensors".into())
                .spawn(move || shared.watch(index, &*system, &options));
        }
        Self {
            left_out: found - shared.devices.len(),
            shared,
        }
    }

    /// How many integrated GPUs it leaves out.
    pub fn left_out(&self) -> usize {
        self.left_out
    }

    /// Waits until every GPU has been read once, or for `patience`.
    pub fn wait(&self, patience: Duration) {
        let unread = |latest: &mut Latest| latest.readings.iter().any(Option::is_none);
        drop(
            self.shared
                .read
                .wait_timeout_while(lock(&self.shared.latest), patience, unread),
        );
    }

    /// Has every GPU read again now, and waits as [`wait`](Self::wait) does.
    pub fn refresh(&self, patience: Duration) {
        lock(&self.shared.latest).readings.fill(None);
        self.shared.stop.notify_all();
        self.wait(patience);
    }

    /// A report for each GPU and partition. It does not wait.
    pub fn reports(&self) -> Vec<Report<'_>> {
        let (readings, mut reports) = (lock(&self.shared.latest).readings.clone(), Vec::new());
        for (device, reading) in self.shared.devices.iter().zip(readings) {
            let pending = lock(&device.pending).clone();
            let is_late = |(name, since): &(String, Instant)| {
                since.elapsed() > PATIENCE * (1 + u32::from(name == "pcie_bw"))
            };
            let (state, sensors) = reading
                .filter(|_| !pending.as_ref().is_some_and(is_late))
                .unwrap_or_else(|| {
                    let file = pending.map_or(String::new(), |(name, _)| name);
                    (
                        State::Late(format!(
                            "{}/{file}",
                            device.directory.trim_start_matches("./")
                        )),
                        Vec::new(),
                    )
                });
            let mut sensors = sensors.into_iter();
            reports.extend(
                device
                    .nodes
                    .iter()
                    .enumerate()
                    .map(|(position, (index, node))| Report {
                        index: *index,
                        node,
                        integrated: device.integrated,
                        first: position == 0,
                        state: state.clone(),
                        sensors: sensors.next().unwrap_or_default(),
                    }),
            );
        }
        reports
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        lock(&self.shared.latest).stopped = true;
        self.shared.stop.notify_all();
    }
}
