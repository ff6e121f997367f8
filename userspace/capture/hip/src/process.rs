//! The one tracer of a process: its lock, its thread, and the end of a recording.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, process, ptr};

use gpmu_link::panics;

use crate::tracer::Tracer;

// At the end of a recording, the tracer waits this long for the GPU to finish, and then this long
// for the recorder to read. Each time starts again whenever there is progress.
const GPU_TIMEOUT: Duration = Duration::from_secs(1);
const RECORDER_TIMEOUT: Duration = Duration::from_secs(2);
/// However things go, the end of a recording holds the program up for no longer than this.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);
const DRAIN_POLL: Duration = Duration::from_micros(200);

/// A tracer with what its thread needs. It is never freed, so a reference to it stays valid.
pub(crate) struct Shared {
    /// This is `None` once the tracer has failed, or ROCr has shut down.
    tracer: Mutex<Option<Tracer>>,
    thread: OnceLock<Thread>,
    pid: u32,
    /// This is set to ask the thread to end the recording, and cleared when it has.
    is_draining: AtomicBool,
}

/// The tracer of this process, or null.
static CURRENT: AtomicPtr<Shared> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    /// Whether the thread holds the tracer's lock. ROCr, another tool or a signal handler may then
    /// call a hook, which must pass the call on and not wait for the lock.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

fn current() -> Option<&'static Shared> {
    // SAFETY: The pointer is null, or comes from a reference that lives for ever.
    unsafe { CURRENT.load(SeqCst).as_ref() }
}

/// Makes `tracer` that of this process, and starts its thread.
pub(crate) fn install(tracer: Tracer) -> io::Result<()> {
    panics::silence();
    CURRENT.store(ptr::from_ref(Shared::start(tracer)?).cast_mut(), SeqCst);
    Ok(())
}

pub(crate) fn is_installed() -> bool {
    current().is_some()
}

/// Removes the tracer, since ROCr is shutting down.
pub(crate) fn uninstall() {
    if let Some(shared) = current() {
        forget();
        *shared.lock() = None;
    }
}

/// Leaves the tracer behind. The child of a fork has no thread for it, and may find it locked.
pub(crate) extern "C" fn forget() {
    CURRENT.store(ptr::null_mut(), SeqCst);
}

/// Runs `action` on the tracer. Without a tracer, or if the action panics, this returns `None`.
pub(crate) fn with_tracer<R>(action: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
    current()?.with_tracer(action)
}

/// Has the tracer's thread advance it now.
pub(crate) fn wake() {
    if let Some(shared) = current() {
        shared.wake();
    }
}

/// Sends all that has happened to the recorder, and ends the recording. This takes no lock and no
/// memory, so a signal handler may call it.
pub(crate) extern "C" fn drain() {
    // A signal handler may have interrupted the tracer, whose thread then cannot get at it.
    if IS_INSIDE.get() {
        return;
    }
    // The child of `vfork` shares the memory, but the tracer is not its own.
    if let Some(shared) = current().filter(|shared| shared.pid == process::id()) {
        shared.drain();
    }
}

impl Shared {
    pub(crate) fn start(tracer: Tracer) -> io::Result<&'static Self> {
        let shared: &'static Self = Box::leak(Box::new(Self {
            tracer: Mutex::new(Some(tracer)),
            thread: OnceLock::new(),
            pid: process::id(),
            is_draining: AtomicBool::new(false),
        }));
        let handle = gpmu_link::spawn("gpmu-tracer", || shared.run())?;
        shared.thread.get_or_init(|| handle.thread().clone());
        Ok(shared)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Tracer>> {
        // Panics are caught under the lock, so it is never poisoned.
        match self.tracer.lock() {
            Ok(guard) => guard,
            Err(poisoned) => poisoned.into_inner(),
        }
    }

    pub(crate) fn with_tracer<R>(&self, action: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
        if IS_INSIDE.replace(true) {
            return None;
        }
        let result = run_or_fail(&mut self.lock(), action);
        IS_INSIDE.set(false);
        result
    }

    fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    pub(crate) fn drain(&self) {
        self.is_draining.store(true, SeqCst);
        self.wake();
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        while self.is_draining.load(SeqCst) && Instant::now() < deadline {
            thread::sleep(DRAIN_POLL);
        }
    }

    /// The tracer's thread. It outlives a failed tracer, so that a drain never waits in vain.
    fn run(&self) {
        loop {
            if self.is_draining.load(SeqCst) {
                self.end_recording();
                self.is_draining.store(false, SeqCst);
            }
            match self.with_tracer(|tracer| tracer.advance(Instant::now())) {
                Some(period) => thread::park_timeout(period),
                None => thread::park(),
            }
        }
    }

    fn end_recording(&self) {
        self.advance_until_none(Tracer::unfinished, GPU_TIMEOUT);
        self.with_tracer(Tracer::begin_closing);
        self.advance_until_none(Tracer::unsent_bytes, RECORDER_TIMEOUT);
        self.with_tracer(Tracer::disconnect);
    }

    /// Advances the tracer until nothing is `left`, until that has not fallen for `timeout`, or
    /// until the recorder has gone.
    fn advance_until_none(&self, left: impl Fn(&Tracer) -> usize, timeout: Duration) {
        gpmu_link::drain(timeout, DRAIN_TIMEOUT / 3, || {
            let left = self.with_tracer(|tracer| {
                tracer.advance(Instant::now());
                tracer.is_connected().then(|| left(tracer))
            });
            left.flatten().unwrap_or(0)
        });
    }
}

/// Runs `action`. If that panics, the tracer lets the program go on without it.
fn run_or_fail<R>(slot: &mut Option<Tracer>, action: impl FnOnce(&mut Tracer) -> R) -> Option<R> {
    let tracer = slot.as_mut()?;
    let message = match panics::catch(|| action(tracer)) {
        Ok(result) => return Some(result),
        Err(panic) => panic.message,
    };
    let _ = panics::catch(|| tracer.fail(message));
    std::mem::forget(slot.take());
    None
}
