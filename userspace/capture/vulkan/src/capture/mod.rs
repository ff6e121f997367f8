//! Has RADV capture a thread trace after each trigger, in a program that presents nothing.
//!
//! RADV starts a capture at a present that finds Mesa's trigger file, and ends it at the next
//! present. So the layer presents twice, to a swapchain that nobody sees:
//!
//! ```text
//! Idle ── a trigger ──► Armed ── the program submits: present ──► Tracing
//!   ▲                                                                │
//!   └────────────── RADV has saved ◄── the window ends: present ◄────┘
//! ```
//!
//! If its buffer was too small, RADV saves nothing, doubles the buffer and traces on. The layer
//! then tries a shorter window, since a trace that is never ended would slow the program for good.

pub(crate) mod failure;
mod presenter;
pub(crate) mod probe;
mod swapchain;
mod turn;

use std::env;
use std::ffi::{CStr, c_void};
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ash::khr::swapchain::DeviceFn;
use gpmu_link::Link;
use gpmu_wire::vulkan::{Job, TRIGGER_VARIABLE};
use gpmu_wire::{Answer, Notice, Question};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use self::failure::Failure;
use self::presenter::Presenter;
use self::turn::Turn;
use crate::driver::{Driver, Queue};

/// A window that RADV has not saved is tried again this often, each time shorter by this factor.
const MAX_REPEATS: u32 = 4;
const SHORTENING: u32 = 4;
/// The layer waits this long for the program's other threads to leave the queues.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);
/// If the queues or the GPU were busy, the layer tries again after this long.
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The time in which submits are captured.
#[derive(Clone, Copy)]
struct Window {
    length: Duration,
    end: Instant,
}

impl Window {
    fn from_now(length: Duration) -> Self {
        let now = Instant::now();
        Self {
            length,
            end: now.checked_add(length).unwrap_or(now),
        }
    }

    fn has_ended(self) -> bool {
        Instant::now() >= self.end
    }
}

#[derive(Clone, Copy)]
struct Trace {
    queue: Queue,
    window: Window,
    /// Whether a present of the program's own has ended it.
    was_saved: bool,
    repeats: u32,
    /// A repeated window begins anew with the program's next submit, if that comes in time.
    awaits_submit: bool,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Idle,
    Armed(Window),
    Tracing(Trace),
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// The layer leaves the queues alone until then.
    retry: Option<Instant>,
    presenters: Vec<Presenter>,
    /// These have failed, and may still be in use. They are kept until the device is destroyed.
    abandoned: Vec<Presenter>,
}

/// The captures of one device.
pub(crate) struct Capturer {
    job: Job,
    driver: Driver,
    functions: DeviceFn,
    trigger_file: PathBuf,
    /// The program's calls share this, and the layer has it alone while it presents.
    queues: RwLock<()>,
    state: Mutex<State>,
}

fn saved_captures(link: &Mutex<Link>) -> Option<usize> {
    match link.lock().ask(Question::Captures)? {
        Answer::Captures(count) => Some(count),
        _ => None,
    }
}

impl Capturer {
    pub(crate) fn new(job: Job, driver: Driver, load: impl Fn(&CStr) -> *const c_void) -> Self {
        Self {
            job,
            driver,
            functions: DeviceFn::load(load),
            trigger_file: env::var_os(TRIGGER_VARIABLE).unwrap_or_default().into(),
            queues: RwLock::default(),
            state: Mutex::default(),
        }
    }

    pub(crate) fn share_queues(&self) -> RwLockReadGuard<'_, ()> {
        self.queues.read()
    }

    /// Starts or ends a capture, if that is due before the program submits to a queue.
    pub(crate) fn before_submit(&self, queue: Queue, link: &Mutex<Link>) {
        if self.job == Job::Submits {
            // Mesa 25 names a file by the second, so this submit would overwrite the last one's.
            saved_captures(link);
        }
        if self.job != Job::Trigger || !self.driver.gpu.runs_shaders(queue.family) {
            return;
        }
        let state = &mut *self.state.lock();
        if let Phase::Tracing(trace) = state.phase {
            if trace.window.has_ended() && !trace.awaits_submit {
                self.end(state, trace, link);
            }
        }
        match &mut state.phase {
            &mut Phase::Armed(window) => self.start(state, queue, window, link),
            Phase::Tracing(trace) if trace.awaits_submit => {
                trace.awaits_submit = false;
                trace.window = Window::from_now(trace.window.length);
            }
            Phase::Idle | Phase::Tracing(_) => {}
        }
    }

    /// Takes note of a present of the program's own, at which RADV ends any capture.
    pub(crate) fn before_present(&self, link: &Mutex<Link>) {
        // That capture needs the names of its pipelines.
        link.lock().flush();
        if let Phase::Tracing(trace) = &mut self.state.lock().phase {
            trace.was_saved = true;
        }
    }

    /// Asks for a trigger, or ends a window in which the program has fallen silent.
    pub(crate) fn advance(&self, link: &Mutex<Link>) {
        if self.job != Job::Trigger {
            return;
        }
        // The program's submits take the state's lock, so that is not held during the question.
        if matches!(self.state.lock().phase, Phase::Idle) {
            let answer = link.lock().ask(Question::Trigger);
            if let Some(Answer::Trigger(Some(length))) = answer {
                self.state.lock().phase = Phase::Armed(Window::from_now(length));
            }
            return;
        }
        let state = &mut *self.state.lock();
        match state.phase {
            Phase::Armed(window) if window.has_ended() => {
                state.phase = Phase::Idle;
                if state.retry.take().is_some() {
                    fail(state, Failure::NeverIdle, link);
                }
            }
            Phase::Tracing(trace) if trace.window.has_ended() => self.end(state, trace, link),
            Phase::Idle | Phase::Armed(_) | Phase::Tracing(_) => {}
        }
    }

    /// Ends a capture early, as the device or the process is about to go.
    pub(crate) fn finish(&self, link: &Mutex<Link>) {
        let state = &mut *self.state.lock();
        state.retry = None;
        if let Phase::Tracing(trace) = state.phase {
            let repeats = MAX_REPEATS;
            self.end(state, Trace { repeats, ..trace }, link);
        }
        state.phase = Phase::Idle;
    }

    fn start(&self, state: &mut State, queue: Queue, window: Window, link: &Mutex<Link>) {
        let path = &self.trigger_file;
        let _turn = Turn::take(path);
        let outcome = match File::create(path) {
            Ok(_) => self.present(state, queue),
            Err(error) => Err(Failure::NoTriggerFile(error)),
        };
        // Mesa has removed the file if it has seen it.
        let was_ignored = fs::remove_file(path).is_ok();
        match outcome {
            Ok(false) => {}
            Ok(true) if was_ignored => fail(state, Failure::TriggerIgnored, link),
            Ok(true) => {
                // Waiting for the queue has taken a part of the window.
                state.phase = Phase::Tracing(Trace {
                    queue,
                    window: Window::from_now(window.length),
                    was_saved: false,
                    repeats: 0,
                    awaits_submit: false,
                });
            }
            Err(cause) => fail(state, cause, link),
        }
    }

    fn end(&self, state: &mut State, trace: Trace, link: &Mutex<Link>) {
        let _turn = Turn::take(&self.trigger_file);
        // The answer also shows that the recorder has the names of all pipelines.
        let earlier_captures = saved_captures(link);
        match self.present(state, trace.queue) {
            Ok(true) => {}
            Ok(false) => return,
            Err(cause) => return fail(state, cause, link),
        }
        if saved_captures(link) > earlier_captures || trace.was_saved {
            state.phase = Phase::Idle;
        } else if trace.repeats < MAX_REPEATS {
            let length = trace.window.length / SHORTENING;
            link.lock().notify(Notice::CaptureRepeated(length));
            state.phase = Phase::Tracing(Trace {
                window: Window {
                    length,
                    ..Window::from_now(trace.window.length)
                },
                repeats: trace.repeats + 1,
                awaits_submit: true,
                ..trace
            });
        } else {
            // RADV may be tracing still. A trace with nothing in it fits any buffer.
            let _ = self.present(state, trace.queue);
            fail(state, Failure::NeverSaved, link);
        }
    }

    /// Presents on a queue. Returns false if that has to wait, as the program is using the queues
    /// or the GPU is busy.
    fn present(&self, state: &mut State, queue: Queue) -> Result<bool, Failure> {
        if state.retry.is_some_and(|retry| Instant::now() < retry) {
            return Ok(false);
        }
        let known = state
            .presenters
            .iter()
            .position(|presenter| presenter.queue == queue);
        let mut presenter = match known {
            Some(index) => state.presenters.swap_remove(index),
            None => Presenter::new(&self.driver, queue)?,
        };
        let mut outcome = Ok(false);
        if let Some(_alone) = self.queues.try_write_for(LOCK_TIMEOUT) {
            // SAFETY: The lock keeps the program from all queues, and the job has the extensions.
            unsafe {
                outcome = presenter.wait_until_idle(&self.driver);
                if let Ok(true) = outcome {
                    outcome = presenter
                        .present(&self.driver, &self.functions)
                        .map(|()| true);
                }
            }
        }
        match outcome {
            Ok(has_presented) => {
                state.retry = (!has_presented).then(|| Instant::now() + RETRY_DELAY);
                state.presenters.push(presenter);
                Ok(has_presented)
            }
            Err(failure) => {
                state.abandoned.push(presenter);
                Err(failure)
            }
        }
    }

    /// # Safety
    ///
    /// Nothing else may use the device, now or later.
    pub(crate) unsafe fn destroy(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        for presenter in state.presenters.into_iter().chain(state.abandoned) {
            // SAFETY: The caller guarantees the queues, and an idle device uses no presenter.
            unsafe {
                self.driver.wait_until_idle();
                presenter.destroy(&self.driver, &self.functions);
            }
        }
    }
}

fn fail(state: &mut State, cause: Failure, link: &Mutex<Link>) {
    state.phase = Phase::Idle;
    link.lock().notify(Notice::CaptureFailed(cause.to_string()));
}
