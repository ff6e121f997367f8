//! The thread that reads one PCI device.
//!
//! A sysfs read can block for as long as a GPU does not answer. That then holds up only the GPU's
//! own thread: callers still get the other GPUs at once, and are told which file is late.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use gpmu_uapi::{System, now_ns};
use parking_lot::{Condvar, Mutex};

use crate::device::{DeviceReader, PCIE_BANDWIDTH_FILE, Placement, Settings};
use crate::health::{Evidence, Health};
use crate::identity::Identity;
use crate::resets::Resets;
use crate::sensors::Sensors;
use crate::state::State;
use crate::sysfs::{DeviceFiles, PendingRead};

/// A file whose read takes longer than this is late.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// `pcie_bw` always takes a second, so it gets a second more.
const PCIE_BANDWIDTH_TIMEOUT: Duration = Duration::from_secs(2);

/// The latest that is known of a device.
pub(crate) struct Latest {
    pub(crate) state: State,
    /// The sensors of each partition. This is empty unless the device is awake.
    pub(crate) by_partition: Vec<Sensors>,
    pub(crate) identity: Arc<Identity>,
    pub(crate) resets: Resets,
    pub(crate) health: Health,
}

/// The result of reading a device once.
#[derive(Clone)]
struct Reading {
    state: State,
    by_partition: Vec<Sensors>,
}

/// What the thread and its owner tell each other.
struct Mailbox {
    placement: Placement,
    /// The latest reading. `None` asks the thread to read everything at once, ECC too.
    reading: Option<Reading>,
    /// How often a reading has been asked for. One that began before the last request is of no use.
    requests: u64,
    identity: Arc<Identity>,
    resets: Resets,
    is_stopped: bool,
}

struct Shared {
    /// This lock is never held during a read of sysfs.
    mailbox: Mutex<Mailbox>,
    mailbox_changed: Condvar,
    pending_read: Mutex<Option<PendingRead>>,
}

impl Shared {
    /// Reads the device once in each period, until the poller is dropped.
    fn poll(&self, system: &dyn System, settings: &Settings) {
        let mut reader = DeviceReader::new(settings);
        let mut mailbox = self.mailbox.lock();
        while !mailbox.is_stopped {
            let start = Instant::now();
            let placement = mailbox.placement.clone();
            let requests = mailbox.requests;
            if mailbox.reading.is_none() {
                reader.expire();
            }
            drop(mailbox);

            let mut files = DeviceFiles::new(system, &placement.directory, &self.pending_read);
            let reading = match reader.read(system, &placement, &mut files) {
                Ok(by_partition) => Reading {
                    state: State::Awake,
                    by_partition,
                },
                Err(state) => Reading {
                    state,
                    by_partition: Vec::new(),
                },
            };

            mailbox = self.mailbox.lock();
            if mailbox.requests == requests {
                mailbox.reading = Some(reading);
            }
            mailbox.identity = reader.identity();
            mailbox.resets.clone_from(reader.resets());
            self.mailbox_changed.notify_all();
            let rest_of_period = settings.period.saturating_sub(start.elapsed());
            let is_idle = |mailbox: &mut Mailbox| !mailbox.is_stopped && mailbox.reading.is_some();
            self.mailbox_changed
                .wait_while_for(&mut mailbox, is_idle, rest_of_period);
        }
    }
}

/// Keeps the readings of one device up to date, until it is dropped.
pub(crate) struct Poller {
    shared: Arc<Shared>,
}

impl Poller {
    pub(crate) fn start(system: Arc<dyn System>, placement: Placement, settings: Settings) -> Self {
        let mailbox = Mailbox {
            placement,
            reading: None,
            requests: 0,
            identity: Arc::default(),
            resets: Resets::default(),
            is_stopped: false,
        };
        let shared = Arc::new(Shared {
            mailbox: Mutex::new(mailbox),
            mailbox_changed: Condvar::new(),
            pending_read: Mutex::new(None),
        });
        let for_thread = Arc::clone(&shared);
        // If the thread cannot be started, its device stays late. It is never joined, since it may
        // be stuck in a read.
        let _ = thread::Builder::new()
            .name("sensors".into())
            .spawn(move || for_thread.poll(&*system, &settings));
        Self { shared }
    }

    /// Has the device read again at once.
    pub(crate) fn request_reading(&self) {
        let mut mailbox = self.shared.mailbox.lock();
        mailbox.reading = None;
        mailbox.requests += 1;
        self.shared.mailbox_changed.notify_all();
    }

    /// Follows the device to another directory, or into another partition mode.
    pub(crate) fn move_to(&self, placement: Placement) {
        let mut mailbox = self.shared.mailbox.lock();
        if mailbox.placement != placement {
            mailbox.placement = placement;
            drop(mailbox);
            self.request_reading();
        }
    }

    /// Waits until there is a reading, but no longer than `timeout`.
    pub(crate) fn wait(&self, timeout: Duration) {
        let mut mailbox = self.shared.mailbox.lock();
        let is_unread = |mailbox: &mut Mailbox| mailbox.reading.is_none();
        self.shared
            .mailbox_changed
            .wait_while_for(&mut mailbox, is_unread, timeout);
    }

    /// Returns the latest reading, unless there is none yet or the next one is stuck in a file.
    pub(crate) fn latest(&self) -> Latest {
        let pending = self.shared.pending_read.lock().clone();
        let mailbox = self.shared.mailbox.lock();
        let reading = match &mailbox.reading {
            Some(reading) if !pending.as_ref().is_some_and(is_overdue) => reading.clone(),
            _ => {
                let directory = mailbox.placement.directory.trim_start_matches("./");
                let file = pending.as_ref().map_or("", |read| &read.file);
                Reading {
                    state: State::Late(format!("{directory}/{file}")),
                    by_partition: Vec::new(),
                }
            }
        };
        let last_reset_ns = mailbox.resets.times_ns.last();
        let health = Health::judge(&Evidence {
            state: &reading.state,
            sensors: reading.by_partition.first().unwrap_or(&Sensors::default()),
            silence: pending.map_or(Duration::ZERO, |read| read.since.elapsed()),
            since_reset: last_reset_ns.map(|&ns| Duration::from_nanos(now_ns().saturating_sub(ns))),
        });
        Latest {
            state: reading.state,
            by_partition: reading.by_partition,
            identity: Arc::clone(&mailbox.identity),
            resets: mailbox.resets.clone(),
            health,
        }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.shared.mailbox.lock().is_stopped = true;
        self.shared.mailbox_changed.notify_all();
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
