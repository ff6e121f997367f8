//! Named scopes for `gpmu record`. When nothing records, a scope costs two loads.
//!
//! ```
//! let _step = gpmu_scope::scope("step");
//! gpmu_scope::mark("loaded");
//! ```
//!
//! Each event is one line of JSON, appended to the file that `GPMU_EVENTS` names. So none is lost
//! when the program crashes, and there is no thread or buffer for `fork` to break.

mod c;
mod session;

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, PoisonError, RwLock};

pub use crate::session::{init, report, shutdown};

/// Names the file of events to the children of `gpmu record`.
pub const VARIABLE: &str = "GPMU_EVENTS";
/// Names are cut to so many characters.
pub const MAX_NAME: usize = 1024;

/// Nothing records, and that has been checked.
static OFF: AtomicBool = AtomicBool::new(false);
static EVENTS: RwLock<Option<File>> = RwLock::new(None);

fn connect(path: Option<&Path>) {
    let file = path.and_then(|path| File::options().append(true).open(path).ok());
    let mut events = EVENTS.write().unwrap_or_else(PoisonError::into_inner);
    OFF.store(file.is_none(), Relaxed);
    *events = file;
}

#[cold]
fn look_for_recorder() -> bool {
    static LOOKED: Once = Once::new();
    LOOKED.call_once(|| connect(std::env::var_os(VARIABLE).as_deref().map(Path::new)));
    !OFF.load(Relaxed)
}

/// Whether scopes go anywhere.
#[inline]
pub fn is_recording() -> bool {
    !OFF.load(Relaxed) && look_for_recorder()
}

/// `CLOCK_BOOTTIME`, which is the clock of recordings and of rocprofv3.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: The call writes one timespec, and `time` is one.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Sends an event of this thread, now. `members` are further members of its JSON object, each after
/// a comma; `docs/recording.md` lists them.
pub fn send(kind: &str, name: &str, members: &str) {
    if !is_recording() {
        return;
    }
    // SAFETY: The call has no arguments, and cannot fail.
    let (pid, tid) = (std::process::id(), unsafe { libc::gettid() });
    let mut line = format!(
        "{{\"type\":\"{kind}\",\"ns\":{},\"pid\":{pid},\"tid\":{tid}{members},\"name\":\"",
        now_ns()
    );
    for character in name.chars().take(MAX_NAME) {
        match character {
            '"' | '\\' | ..' ' => _ = write!(line, "\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line.push_str("\"}\n");
    // A recorder that has gone must not disturb the program.
    let _ = EVENTS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()
        .map(|mut file| file.write(line.as_bytes()));
}

/// An open scope. It ends when it is dropped, on the thread that began it.
#[must_use = "a scope ends when it is dropped"]
pub struct Scope {
    began: bool,
    thread_bound: PhantomData<*const ()>,
}

/// Begins a scope. The kernels that this thread launches until its end belong to it.
#[inline]
pub fn scope(name: &str) -> Scope {
    let began = is_recording();
    if began {
        send("begin", name, "");
    }
    Scope {
        began,
        thread_bound: PhantomData,
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if self.began {
            send("end", "", "");
        }
    }
}

/// Marks a moment.
#[inline]
pub fn mark(name: &str) {
    if is_recording() {
        send("mark", name, "");
    }
}
