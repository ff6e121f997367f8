//! What the layer keeps of a device: its connection to the recorder, its thread, and their end.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, process};

use ash::vk;
use gpmu_link::{Link, panics};
use gpmu_wire::Notice;
use parking_lot::{Mutex, RwLock};

use crate::capture::Capturer;
use crate::driver::Queue;
use crate::functions::Next;
use crate::loader::DispatchKey;
use crate::shaders::Shaders;
use crate::timing::Timer;

/// The device's thread looks for finished work, or for a trigger, this often.
const PERIOD: Duration = Duration::from_millis(20);
/// At the end, the layer waits this long for the recorder to read more.
const RECORDER_TIMEOUT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_micros(200);
/// At `exit`, the list of devices is waited for this long. The child of a fork may find it locked.
const EXIT_LOCK_TIMEOUT: Duration = Duration::from_millis(100);
/// An exit is held up for no longer than this. If it comes from a signal handler, the interrupted
/// thread may have a lock for which a device's thread waits in vain.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

static DEVICES: RwLock<BTreeMap<DispatchKey, Arc<Device>>> = RwLock::new(BTreeMap::new());

/// What the layer does on a device.
pub(crate) enum Work {
    /// The layer does nothing.
    None,
    /// The layer names pipelines for RADV's captures, and may start and end those.
    Capture(Box<Capturer>),
    Time(Box<Timer>),
}

/// A device of the program.
pub(crate) struct Device {
    /// The functions that the layer's hooks pass their calls on to.
    pub(crate) next: Next,
    pub(crate) get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub(crate) work: Work,
    pub(crate) shaders: Shaders,
    pub(crate) link: Mutex<Link>,
    /// The family of each queue that the program has asked for.
    families: Mutex<HashMap<vk::Queue, u32>>,
    /// The child of a fork has the device in its memory, but not its thread.
    pid: u32,
    thread: Mutex<Option<JoinHandle<()>>>,
    is_ending: AtomicBool,
    has_failed: AtomicBool,
}

impl Device {
    pub(crate) fn new(
        next: Next,
        get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
        work: Work,
        shaders: Shaders,
        link: Link,
    ) -> Self {
        Self {
            next,
            get_proc_addr,
            work,
            shaders,
            link: Mutex::new(link),
            families: Mutex::default(),
            pid: process::id(),
            thread: Mutex::default(),
            is_ending: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
        }
    }

    /// Lets the hooks find the device, and starts its work.
    pub(crate) fn register(self, key: DispatchKey) {
        let device = Arc::new(self);
        if !matches!(device.work, Work::None) {
            if let Err(error) = device.start_thread() {
                device.fail(format!("it got no thread: {error}"));
            }
        }
        DEVICES.write().insert(key, device);
    }

    pub(crate) fn find(key: DispatchKey) -> Option<Arc<Self>> {
        DEVICES.read().get(&key).cloned()
    }

    pub(crate) fn unregister(key: DispatchKey) -> Option<Arc<Self>> {
        DEVICES.write().remove(&key)
    }

    fn start_thread(self: &Arc<Self>) -> io::Result<()> {
        // The driver has started by now, so this runs before the driver's own handlers.
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| {
            // SAFETY: The library is linked so that it is never unloaded.
            unsafe { libc::atexit(end_all_recordings) };
        });
        let device = Arc::clone(self);
        *self.thread.lock() = Some(gpmu_link::spawn("gpmu-vulkan", move || device.run())?);
        Ok(())
    }

    /// The device's thread.
    fn run(&self) {
        while !self.is_ending.load(Relaxed) {
            self.guard(|| match &self.work {
                Work::None => {}
                Work::Capture(capturer) => capturer.advance(&self.link),
                Work::Time(timer) => timer.collect(&self.link),
            });
            // A socket takes far less at a time than a busy program can make in one period.
            self.send_for(PERIOD, Duration::ZERO);
            thread::park_timeout(PERIOD);
        }
        self.guard(|| match &self.work {
            Work::None => {}
            Work::Capture(capturer) => capturer.finish(&self.link),
            Work::Time(timer) => timer.finish(&self.link),
        });
        self.link.lock().say_goodbye();
        self.send_for(RECORDER_TIMEOUT, RECORDER_TIMEOUT);
        *self.link.lock() = Link::default();
    }

    /// Sends what waits, for at most `time`, or until `after_progress` after the last success.
    fn send_for(&self, time: Duration, after_progress: Duration) {
        let mut deadline = Instant::now() + time;
        loop {
            let mut link = self.link.lock();
            if link.flush() {
                deadline = deadline.max(Instant::now() + after_progress);
            }
            if link.unsent_bytes() == 0 || Instant::now() > deadline {
                return;
            }
            drop(link);
            thread::sleep(POLL);
        }
    }

    /// Runs some of the layer's own code. After a panic the layer does no more on this device, and
    /// this returns `None`.
    pub(crate) fn guard<R>(&self, action: impl FnOnce() -> R) -> Option<R> {
        if self.has_failed.load(Relaxed) {
            return None;
        }
        match panics::catch(action) {
            Ok(result) => Some(result),
            Err(panic) => {
                self.fail(panic.message);
                None
            }
        }
    }

    fn fail(&self, message: String) {
        self.has_failed.store(true, Relaxed);
        std::mem::take(&mut *self.link.lock()).close_with(Notice::Panic(message));
    }

    /// Runs `action` if the layer times on this device.
    pub(crate) fn with_timer<'a, R>(&'a self, action: impl FnOnce(&'a Timer) -> R) -> Option<R> {
        match &self.work {
            Work::Time(timer) => self.guard(|| action(timer)),
            _ => None,
        }
    }

    pub(crate) fn add_queue(&self, handle: vk::Queue, family: u32) {
        self.families.lock().insert(handle, family);
    }

    pub(crate) fn queue(&self, handle: vk::Queue) -> Option<Queue> {
        let family = *self.families.lock().get(&handle)?;
        Some(Queue { handle, family })
    }

    /// Has the thread send all that has happened, and end. The program may still use the device.
    fn begin_to_end(&self) {
        self.is_ending.store(true, Relaxed);
        if let Some(thread) = &*self.thread.lock() {
            thread.thread().unpark();
        }
    }

    fn has_ended(&self) -> bool {
        self.thread
            .lock()
            .as_ref()
            .is_none_or(JoinHandle::is_finished)
    }

    /// Ends the recording, and destroys what the layer has made.
    ///
    /// # Safety
    ///
    /// The program must be destroying the device, so that it has no work left on it.
    pub(crate) unsafe fn close(&self) {
        if self.pid != process::id() {
            return;
        }
        self.begin_to_end();
        let thread = self.thread.lock().take();
        // The thread catches its panics.
        let _ = thread.map(JoinHandle::join);
        // This is done even after a failure, as the layer's own work may still be running.
        let _ = panics::catch(|| match &self.work {
            Work::None => {}
            // SAFETY: The caller guarantees that the program is done, and the thread has ended.
            Work::Capture(capturer) => unsafe { capturer.destroy() },
            // SAFETY: The same holds here.
            Work::Time(timer) => unsafe { timer.destroy() },
        });
    }
}

/// Many programs exit without destroying their devices.
extern "C" fn end_all_recordings() {
    let Some(devices) = DEVICES.try_read_for(EXIT_LOCK_TIMEOUT) else {
        return;
    };
    let of_process = devices
        .values()
        .filter(|device| device.pid == process::id());
    let open: Vec<Arc<Device>> = of_process.cloned().collect();
    drop(devices);
    for device in &open {
        device.begin_to_end();
    }
    let deadline = Instant::now() + EXIT_TIMEOUT;
    while !open.iter().all(|device| device.has_ended()) && Instant::now() < deadline {
        thread::sleep(POLL);
    }
}
