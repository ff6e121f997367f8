//! All that the layer keeps in order to time a device.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ash::vk;
use gpmu_link::{Link, Subject};
use gpmu_wire::vulkan::GPU_ID;
use gpmu_wire::{Notice, Report};
use parking_lot::{Mutex, MutexGuard, RwLock};

use super::buffers::Buffers;
use super::calibration::Calibrator;
use super::kernels::Kernels;
use super::labels::LabelEvent;
use super::queue::QueueState;
use super::recording::{Command, Recording, Timestamp};
use super::storage::Storage;
use crate::driver::{Commands, Driver, Queue};

// At the end of a recording, the layer waits for the GPU for as long as a submit ends within the
// first time, but for no longer than the second.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(1);
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);

/// A command pool of the program's.
struct Pool {
    /// Whether its command buffers can have timestamps.
    is_timed: bool,
    buffers: HashSet<vk::CommandBuffer>,
}

/// The timing of one device.
pub(crate) struct Timer {
    pub(super) driver: Arc<Driver>,
    calibrator: Option<Calibrator>,
    pub(super) storage: Storage,
    buffers: Mutex<Buffers>,
    pools: Mutex<HashMap<vk::CommandPool, Pool>>,
    recordings: RwLock<HashMap<vk::CommandBuffer, Arc<Mutex<Recording>>>>,
    queues: Mutex<HashMap<vk::Queue, Arc<QueueState>>>,
    /// Whoever holds this is the one who collects.
    kernels: Mutex<Kernels>,
    /// Without a recorder, command buffers get no more timestamps.
    has_recorder: AtomicBool,
}

impl Timer {
    pub(crate) fn new(driver: Driver, load: impl Fn(&CStr) -> *const c_void) -> Self {
        let driver = Arc::new(driver);
        Self {
            calibrator: Calibrator::new(&driver, load),
            storage: Storage::new(Arc::clone(&driver)),
            buffers: Mutex::new(Buffers::new(&driver.gpu.memory_types)),
            pools: Mutex::default(),
            recordings: RwLock::default(),
            queues: Mutex::default(),
            kernels: Mutex::default(),
            has_recorder: AtomicBool::new(true),
            driver,
        }
    }

    pub(crate) fn buffers(&self) -> MutexGuard<'_, Buffers> {
        self.buffers.lock()
    }

    pub(crate) fn add_pool(&self, handle: vk::CommandPool, info: &vk::CommandPoolCreateInfo<'_>) {
        let is_protected = info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
        let bits = self.driver.gpu.timestamp_bits(info.queue_family_index);
        let pool = Pool {
            is_timed: bits.is_some() && !is_protected,
            buffers: HashSet::new(),
        };
        self.pools.lock().insert(handle, pool);
    }

    pub(crate) fn remove_pool(&self, handle: vk::CommandPool) {
        let pool = self.pools.lock().remove(&handle);
        let buffers = Vec::from_iter(pool.into_iter().flat_map(|pool| pool.buffers));
        self.remove_command_buffers(handle, &buffers);
    }

    pub(crate) fn add_command_buffers(&self, pool: vk::CommandPool, new: &[vk::CommandBuffer]) {
        let mut pools = self.pools.lock();
        let Some(pool) = pools.get_mut(&pool) else {
            return;
        };
        pool.buffers.extend(new);
        let mut recordings = self.recordings.write();
        for &buffer in new {
            recordings.insert(buffer, Arc::new(Mutex::new(Recording::new(pool.is_timed))));
        }
    }

    pub(crate) fn remove_command_buffers(&self, pool: vk::CommandPool, old: &[vk::CommandBuffer]) {
        if let Some(pool) = self.pools.lock().get_mut(&pool) {
            for buffer in old {
                pool.buffers.remove(buffer);
            }
        }
        let mut recordings = self.recordings.write();
        for buffer in old {
            recordings.remove(buffer);
        }
    }

    pub(crate) fn recording(&self, buffer: vk::CommandBuffer) -> Option<Arc<Mutex<Recording>>> {
        self.recordings.read().get(&buffer).cloned()
    }

    /// Forgets what a command buffer had. Its queries are free once its last submit is collected.
    pub(crate) fn begin_recording(&self, buffer: vk::CommandBuffer) {
        if let Some(recording) = self.recording(buffer) {
            recording.lock().restart(self.has_recorder.load(Relaxed));
        }
    }

    fn commands(&self, buffer: vk::CommandBuffer) -> Commands<'_> {
        let vk = &self.driver.vk;
        Commands { vk, buffer }
    }

    /// Notes a command and writes its first timestamp. Returns the second, for after the command.
    ///
    /// # Safety
    ///
    /// The program must be about to record this command into the buffer.
    pub(crate) unsafe fn before(
        &self,
        buffer: vk::CommandBuffer,
        command: Command,
    ) -> Option<Timestamp<'_>> {
        let recording = self.recording(buffer)?;
        recording
            .lock()
            .add_command(&self.storage, &self.buffers, self.commands(buffer), command)
    }

    /// Returns whether a secondary would overwrite times that are already in a command buffer.
    pub(crate) fn repeats(&self, buffer: vk::CommandBuffer, secondary: vk::CommandBuffer) -> bool {
        let both = self.recording(buffer).zip(self.recording(secondary));
        both.is_some_and(|(outer, inner)| {
            outer.lock().script.is_overwritten_by(&inner.lock().script)
        })
    }

    /// Notes a secondary, and saves the times that it would overwrite.
    ///
    /// # Safety
    ///
    /// The program must be about to have the buffer execute this secondary.
    pub(crate) unsafe fn before_secondary(
        &self,
        buffer: vk::CommandBuffer,
        secondary: vk::CommandBuffer,
    ) {
        if let Some((outer, inner)) = self.recording(buffer).zip(self.recording(secondary)) {
            let commands = self.commands(buffer);
            outer
                .lock()
                .add_secondary(&self.storage, commands, &inner.lock().script);
        }
    }

    pub(super) fn queue_state(&self, queue: Queue) -> Arc<QueueState> {
        let mut queues = self.queues.lock();
        let new_state = || Arc::new(QueueState::new(&self.driver, queue));
        Arc::clone(queues.entry(queue.handle).or_insert_with(new_state))
    }

    fn all_queues(&self) -> Vec<Arc<QueueState>> {
        self.queues.lock().values().cloned().collect()
    }

    pub(crate) fn add_queue_label(&self, queue: Queue, event: LabelEvent) {
        self.queue_state(queue).add_label(event);
    }

    /// Reports the submits that have ended.
    pub(crate) fn collect(&self, link: &Mutex<Link>) {
        let mut kernels = self.kernels.lock();
        let mut link = link.lock();
        self.has_recorder.store(link.takes_reports(), Relaxed);
        for queue in self.all_queues() {
            // A device that is never used, as one that a program only looks at, is left out.
            if link.is_new(Subject::Gpu(GPU_ID)) {
                link.send(&Report::VulkanGpu(self.driver.gpu.description.clone()));
                if self.calibrator.is_none() {
                    link.notify(Notice::NoCalibration);
                }
            }
            queue.collect(
                &self.driver,
                self.calibrator.as_ref(),
                &mut kernels,
                &mut link,
            );
        }
    }

    /// Reports all that ends soon, and counts the rest as lost.
    pub(crate) fn finish(&self, link: &Mutex<Link>) {
        gpmu_link::drain(PROGRESS_TIMEOUT, FINISH_TIMEOUT, || {
            self.collect(link);
            let queues = self.all_queues();
            queues.iter().map(|queue| queue.unfinished()).sum()
        });
        for queue in self.all_queues() {
            queue.finish(&mut link.lock());
        }
    }

    /// # Safety
    ///
    /// Nothing else may use the device, now or later.
    pub(crate) unsafe fn destroy(&self) {
        // SAFETY: The caller guarantees the queues, and an idle device uses none of the objects.
        unsafe {
            self.driver.wait_until_idle();
            for queue in self.all_queues() {
                queue.destroy(&self.driver);
            }
            self.storage.destroy();
        }
    }
}
