//! What KFD keeps for a process. It is KFD's client from when it first opens `/dev/kfd` until it
//! ends, whether or not it closes the file.

use std::collections::HashMap;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use gpmu_uapi::kfd::{AcquireVm, CreateQueue, DOORBELLS_SIZE};
use gpmu_uapi::{Errno, PAGE};
use parking_lot::Mutex;

use super::device::{OtherProcess, ProcessDevice};
use super::events::Events;
use crate::gpu::Gpu;
use crate::ioctl::require;
use crate::memory::memory_file;
use crate::render::RenderFile;
use crate::resets::{LastReset, ResetLog};

/// What KFD keeps for the whole machine.
#[derive(Default)]
pub(crate) struct Driver {
    pub(crate) resets: Arc<ResetLog>,
    clients: AtomicU32,
}

impl Driver {
    /// Whether any process is a client, which keeps every GPU from being partitioned anew.
    pub(crate) fn has_clients(&self) -> bool {
        self.clients.load(Relaxed) > 0
    }
}

/// What a process has from the time that it first opens `/dev/kfd`.
struct Client {
    /// The number of resets that the machine had had by then.
    resets: u64,
    /// The memory that is mapped through `/dev/kfd`: a page of registers, and then the doorbells
    /// for each GPU.
    file: Arc<File>,
}

/// What KFD keeps for a process, whichever of the process's files of `/dev/kfd` is used.
pub(crate) struct Process {
    driver: Arc<Driver>,
    pub(crate) other: Option<OtherProcess>,
    client: Mutex<Option<Client>>,
    /// The process's open render nodes, by descriptor.
    render_files: Mutex<HashMap<u32, Weak<RenderFile>>>,
    /// The GPUs whose address spaces KFD has acquired, by `gpu_id`.
    devices: Mutex<HashMap<u32, Arc<ProcessDevice>>>,
    pub(super) events: Mutex<Events>,
    last_queue_id: AtomicU32,
    has_xnack: AtomicBool,
    /// How many times something has happened that ends a wait for events.
    interrupts: AtomicU64,
}

/// A queue that has just been created.
pub(super) struct NewQueue {
    pub(super) id: u32,
    /// The byte offset of the queue's doorbell among those of the process for that GPU.
    pub(super) doorbell: u64,
}

impl Process {
    pub(crate) fn new(driver: Arc<Driver>, other: Option<OtherProcess>) -> Self {
        Self {
            driver,
            other,
            client: Mutex::default(),
            render_files: Mutex::default(),
            devices: Mutex::default(),
            events: Mutex::default(),
            last_queue_id: AtomicU32::new(0),
            has_xnack: AtomicBool::new(false),
            interrupts: AtomicU64::new(0),
        }
    }

    /// Makes the process a client, unless it is one. Returns the file behind `/dev/kfd`.
    pub(crate) fn open_kfd(&self) -> Result<Arc<File>, Errno> {
        let mut client = self.client.lock();
        if let Some(client) = &*client {
            return Ok(client.file.clone());
        }
        let file = memory_file()?;
        file.set_len(PAGE as u64).map_err(|_| Errno::ENOMEM)?;
        *client = Some(Client {
            resets: self.last_reset().count,
            file: file.clone(),
        });
        self.driver.clients.fetch_add(1, Relaxed);
        Ok(file)
    }

    pub(super) fn last_reset(&self) -> LastReset {
        self.driver.resets.last()
    }

    /// Whether a GPU has been reset since the process became a client. None of its queues runs
    /// after that, on any GPU, even if it is created later.
    fn is_evicted(&self) -> bool {
        let client = self.client.lock();
        let resets = self.last_reset().count;
        client
            .as_ref()
            .is_some_and(|client| client.resets != resets)
    }

    /// Notes a render node that the process has opened, so that it can be named by its descriptor.
    pub(crate) fn add_render_file(&self, descriptor: u32, file: &Arc<RenderFile>) {
        let mut files = self.render_files.lock();
        files.retain(|_, file| file.strong_count() > 0);
        files.insert(descriptor, Arc::downgrade(file));
    }

    fn open_render_files(&self) -> Vec<Arc<RenderFile>> {
        let files = self.render_files.lock();
        files.values().filter_map(Weak::upgrade).collect()
    }

    /// Returns the GPUs whose render nodes the process has open.
    pub(super) fn gpus(&self) -> Vec<Arc<Gpu>> {
        let files = self.open_render_files();
        files.iter().map(|file| file.gpu.clone()).collect()
    }

    fn render_file(&self, request: AcquireVm) -> Option<Arc<RenderFile>> {
        if self
            .other
            .as_ref()
            .is_some_and(|other| other.is_intercepted)
        {
            let mut files = self.open_render_files().into_iter();
            return files.find(|file| file.gpu.gpu_id == request.gpu_id);
        }
        self.render_files.lock().get(&request.render)?.upgrade()
    }

    pub(super) fn device(&self, gpu_id: u32) -> Result<Arc<ProcessDevice>, Errno> {
        let devices = self.devices.lock();
        devices.get(&gpu_id).cloned().ok_or(Errno::ENODEV)
    }

    fn all_devices(&self) -> Vec<Arc<ProcessDevice>> {
        self.devices.lock().values().cloned().collect()
    }

    /// Takes over the address space of a render node. No other file of that GPU is accepted later.
    pub(super) fn acquire_vm(&self, request: AcquireVm) -> Result<Arc<ProcessDevice>, Errno> {
        let render = self.render_file(request).ok_or(Errno::EINVAL)?;
        require(render.gpu.gpu_id == request.gpu_id)?;

        let mut devices = self.devices.lock();
        if let Some(device) = devices.get(&request.gpu_id) {
            if !Arc::ptr_eq(&device.render, &render) {
                return Err(Errno::EBUSY);
            }
            return Ok(device.clone());
        }

        let file = self.open_kfd()?;
        let doorbells_offset = ((devices.len() + 1) * DOORBELLS_SIZE) as u64;
        let file_bytes = doorbells_offset + DOORBELLS_SIZE as u64;
        file.set_len(file_bytes).map_err(|_| Errno::ENOMEM)?;
        // Taking the doorbells away from the simulator's own process would kill the simulator.
        if self.other.is_some() {
            let mut gpu = render.gpu.lock();
            gpu.doorbell_files.retain(|file| file.strong_count() > 0);
            gpu.doorbell_files.push(Arc::downgrade(&file));
        }
        let device = Arc::new(ProcessDevice::new(render, file, doorbells_offset));
        devices.insert(request.gpu_id, device.clone());
        Ok(device)
    }

    pub(super) fn create_queue(&self, request: CreateQueue) -> Result<NewQueue, Errno> {
        let device = self.device(request.gpu_id).map_err(|_| Errno::EINVAL)?;
        let id = self.last_queue_id.fetch_add(1, Relaxed) + 1;
        let doorbell = device.create_queue(id, request, self.has_xnack.load(Relaxed))?;
        Ok(NewQueue { id, doorbell })
    }

    pub(super) fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        for device in self.all_devices() {
            let was_there = device.destroy_queue(id);
            if was_there {
                return Ok(());
            }
        }
        Err(Errno::EINVAL)
    }

    /// Sets the XNACK mode, or with `None` only asks for it.
    pub(super) fn set_xnack(&self, mode: Option<bool>) -> Result<bool, Errno> {
        let Some(is_enabled) = mode else {
            return Ok(self.has_xnack.load(Relaxed));
        };
        if self.all_devices().iter().any(|device| device.has_queues()) {
            return Err(Errno::EBUSY);
        }
        let is_supported = self.gpus().iter().all(|gpu| gpu.model.arch().is_cdna());
        if is_enabled && !is_supported {
            return Err(Errno::EPERM);
        }
        self.has_xnack.store(is_enabled, Relaxed);
        Ok(is_enabled)
    }

    /// Records something that ends a wait for events.
    pub(super) fn interrupt(&self, times: u64) {
        self.interrupts.fetch_add(times, Relaxed);
    }

    /// Returns a number that changes whenever a wait for events should end.
    pub(crate) fn interrupts(&self) -> u64 {
        self.interrupts.load(Relaxed) + self.last_reset().count
    }

    /// Lets the firmware do whatever is due on one GPU. Returns when it next has something to do,
    /// if it is working on a packet.
    pub(super) fn advance_device(&self, device: &ProcessDevice) -> Option<u64> {
        if self.is_evicted() {
            return None;
        }
        let progress = device.advance_queues(self.other.as_ref());
        self.interrupt(progress.interrupts);
        progress.next_ns
    }

    /// Does the same on every GPU.
    pub(crate) fn advance(&self) -> Option<u64> {
        let mut next_times_ns = Vec::new();
        for device in self.all_devices() {
            next_times_ns.extend(self.advance_device(&device));
        }
        next_times_ns.into_iter().min()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.client.get_mut().is_some() {
            self.driver.clients.fetch_sub(1, Relaxed);
        }
    }
}
