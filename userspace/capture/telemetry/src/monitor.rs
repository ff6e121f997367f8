//! Reads every GPU in the background, with one thread for each PCI device.
//!
//! A sysfs read can block for as long as a GPU does not answer. That then holds up only the GPU's
//! own thread: callers still get the other GPUs at once, and are told which file is late.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use parking_lot::{Condvar, Mutex};

use crate::device::{DeviceReader, PCIE_BANDWIDTH_FILE};
use crate::hwmon::Hwmon;
use crate::quirks;
use crate::sensors::Sensors;
use crate::sysfs::{DeviceFiles, PendingRead};

/// A file whose read takes longer than this is late.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// `pcie_bw` always takes a second, so it gets a second more.
const PCIE_BANDWIDTH_TIMEOUT: Duration = Duration::from_secs(2);

/// What a [`Monitor`] reads, and how often.
#[derive(Clone, Debug)]
pub struct Options {
    /// The time from the start of one reading to the start of the next.
    pub period: Duration,
    /// Whether to keep integrated GPUs even when there is a discrete one.
    pub integrated: bool,
    /// Whether to read `pcie_bw`, which takes a second.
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

/// Whether a GPU's sensors could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// The sensors have been read.
    Awake,
    /// The GPU is suspended, and reading its sensors would wake it.
    Asleep,
    /// The file with this path has not answered.
    Late(String),
    /// The GPU's directory in sysfs is missing.
    Absent,
}

impl State {
    /// The name of every state.
    pub const NAMES: [&str; 4] = ["awake", "asleep", "late", "absent"];

    /// Returns the name that outputs use for the state.
    pub fn name(&self) -> &'static str {
        let [awake, asleep, late, absent] = Self::NAMES;
        match self {
            Self::Awake => awake,
            Self::Asleep => asleep,
            Self::Late(_) => late,
            Self::Absent => absent,
        }
    }
}

/// The latest that is known of a GPU or a partition.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    /// The position among all GPUs and partitions, which is also the number of the PMU if there is
    /// one.
    pub index: usize,
    /// The GPU or partition.
    pub node: &'a Node,
    /// Whether the GPU shares a chip with the CPU.
    pub integrated: bool,
    /// Whether this is the first partition of its PCI device, which carries that device's sensors.
    pub first: bool,
    /// Whether `sensors` has values.
    pub state: State,
    /// The values. They are never older than a period and a second.
    pub sensors: Sensors,
}

/// A GPU that is not partitioned, or one partition of a GPU.
#[derive(Clone)]
struct Partition {
    /// See [`Report::index`].
    index: usize,
    node: Node,
}

/// A PCI device.
struct Device {
    /// The device's partitions, of which there is at least one.
    partitions: Vec<Partition>,
    /// The device's directory, relative to `/sys`.
    directory: String,
    is_integrated: bool,
    pending_read: Mutex<Option<PendingRead>>,
}

impl Device {
    fn find_all(system: &dyn System) -> Vec<Self> {
        let mut partitions = Vec::new();
        for (index, node) in discover::nodes(system).into_iter().enumerate() {
            partitions.push(Partition { index, node });
        }
        partitions
            .chunk_by(|a, b| a.node.address == b.node.address)
            .map(|partitions| Self::new(system, partitions))
            .collect()
    }

    fn new(system: &dyn System, partitions: &[Partition]) -> Self {
        let node = &partitions[0].node;
        let directory = match &node.directory {
            Some(directory) => directory.clone(),
            None => format!("bus/pci/devices/{}", node.address),
        };
        let pending_read = Mutex::new(None);
        // The name of a GPU says nothing: an Instinct with 256 CUs calls itself "Radeon Graphics".
        let is_integrated = match node.chip() {
            Some(chip) => chip.integrated,
            None => {
                let mut files = DeviceFiles::new(system, &directory, &pending_read);
                Hwmon::find(&mut files).is_some_and(|hwmon| hwmon.is_apu())
            }
        };
        Self {
            partitions: partitions.to_vec(),
            directory,
            is_integrated,
            pending_read,
        }
    }

    fn files<'a>(&'a self, system: &'a dyn System) -> DeviceFiles<'a> {
        DeviceFiles::new(system, &self.directory, &self.pending_read)
    }

    fn reader(&self, system: &dyn System, options: &Options) -> DeviceReader {
        let quirks = quirks::find(self.partitions[0].node.target, &mut self.files(system));
        let nodes = self.partitions.iter().map(|partition| &partition.node);
        let numbers = nodes.map(|node| node.partition).collect();
        DeviceReader::new(quirks, numbers, options.pcie)
    }

    fn read(&self, system: &dyn System, reader: &mut DeviceReader) -> Reading {
        let mut files = self.files(system);
        // Every PCI device has this file.
        if files.text("vendor").is_none() {
            return Reading::without_values(State::Absent);
        }
        match reader.read(&mut files) {
            Some(by_partition) => Reading {
                state: State::Awake,
                by_partition,
            },
            None => Reading::without_values(State::Asleep),
        }
    }

    /// Returns the latest reading, unless there is none yet or the next one is stuck in a file.
    fn unless_late(&self, latest: Option<Reading>) -> Reading {
        let pending = self.pending_read.lock().clone();
        let is_stuck = pending.as_ref().is_some_and(is_overdue);
        match latest {
            Some(reading) if !is_stuck => reading,
            _ => {
                let directory = self.directory.trim_start_matches("./");
                let file = pending.map(|read| read.file).unwrap_or_default();
                Reading::without_values(State::Late(format!("{directory}/{file}")))
            }
        }
    }
}

fn is_overdue(read: &PendingRead) -> bool {
    let timeout = if read.file == PCIE_BANDWIDTH_FILE {
        PCIE_BANDWIDTH_TIMEOUT
    } else {
        READ_TIMEOUT
    };
    read.since.elapsed() > timeout
}

/// The result of reading a device once.
#[derive(Clone)]
struct Reading {
    state: State,
    /// The sensors of each partition. This is empty unless the device is awake.
    by_partition: Vec<Sensors>,
}

impl Reading {
    fn without_values(state: State) -> Self {
        Self {
            state,
            by_partition: Vec::new(),
        }
    }
}

/// What the threads and the monitor tell each other.
struct Latest {
    /// The latest reading of each device. `None` asks the device's thread to read it at once.
    readings: Vec<Option<Reading>>,
    is_stopped: bool,
}

struct Shared {
    devices: Vec<Device>,
    /// This lock is never held during a read of sysfs.
    latest: Mutex<Latest>,
    /// Wakes the callers that wait for readings.
    reading_done: Condvar,
    /// Wakes the threads, to read at once or to stop.
    wake_threads: Condvar,
}

impl Shared {
    /// Reads one device once in each period, until the monitor is dropped.
    fn poll_device(&self, index: usize, system: &dyn System, options: &Options) {
        let device = &self.devices[index];
        let mut reader = device.reader(system, options);
        loop {
            let start = Instant::now();
            let reading = device.read(system, &mut reader);

            let mut latest = self.latest.lock();
            latest.readings[index] = Some(reading);
            self.reading_done.notify_all();
            let rest_of_period = options.period.saturating_sub(start.elapsed());
            let is_idle =
                |latest: &mut Latest| !latest.is_stopped && latest.readings[index].is_some();
            self.wake_threads
                .wait_while_for(&mut latest, is_idle, rest_of_period);
            if latest.is_stopped {
                return;
            }
        }
    }
}

/// Keeps the sensors of every GPU up to date, until it is dropped.
pub struct Monitor {
    shared: Arc<Shared>,
    left_out: usize,
}

// The locks of parking_lot do not give these traits. The data under them is valid at every step, so
// a panic cannot leave a monitor broken.
impl UnwindSafe for Monitor {}
impl RefUnwindSafe for Monitor {}

impl Monitor {
    /// Finds the GPUs, and starts reading them.
    pub fn start(system: Arc<dyn System>, options: &Options) -> Self {
        let mut devices = Device::find_all(&*system);
        let found = devices.len();
        let has_discrete = devices.iter().any(|device| !device.is_integrated);
        if has_discrete && !options.integrated {
            devices.retain(|device| !device.is_integrated);
        }
        let kept = devices.len();

        let shared = Arc::new(Shared {
            devices,
            latest: Mutex::new(Latest {
                readings: vec![None; kept],
                is_stopped: false,
            }),
            reading_done: Condvar::new(),
            wake_threads: Condvar::new(),
        });
        for index in 0..kept {
            let shared = Arc::clone(&shared);
            let system = Arc::clone(&system);
            let options = options.clone();
            // If the thread cannot be started, its device stays late. No thread is ever joined,
            // since it may be stuck in a read.
            let _ = std::thread::Builder::new()
                .name("sensors".into())
                .spawn(move || shared.poll_device(index, &*system, &options));
        }
        Self {
            shared,
            left_out: found - kept,
        }
    }

    /// Returns how many integrated GPUs are left out because there is a discrete one.
    pub fn left_out(&self) -> usize {
        self.left_out
    }

    /// Waits until every GPU has been read once, but no longer than `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let mut latest = self.shared.latest.lock();
        let is_unread = |latest: &mut Latest| latest.readings.iter().any(Option::is_none);
        self.shared
            .reading_done
            .wait_while_for(&mut latest, is_unread, timeout);
    }

    /// Has every GPU read again at once, and waits for that no longer than `timeout`.
    pub fn refresh(&self, timeout: Duration) {
        self.shared.latest.lock().readings.fill(None);
        self.shared.wake_threads.notify_all();
        self.wait(timeout);
    }

    /// Returns the latest report on each GPU and partition, without waiting.
    pub fn reports(&self) -> Vec<Report<'_>> {
        let readings = self.shared.latest.lock().readings.clone();
        let mut reports = Vec::new();
        for (device, latest) in self.shared.devices.iter().zip(readings) {
            let reading = device.unless_late(latest);
            let mut sensors = reading.by_partition.into_iter();
            for (position, partition) in device.partitions.iter().enumerate() {
                reports.push(Report {
                    index: partition.index,
                    node: &partition.node,
                    integrated: device.is_integrated,
                    first: position == 0,
                    state: reading.state.clone(),
                    sensors: sensors.next().unwrap_or_default(),
                });
            }
        }
        reports
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.shared.latest.lock().is_stopped = true;
        self.shared.wake_threads.notify_all();
    }
}
