//! Writes events to the recorder's file.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LockResult, Once, RwLock};

/// The environment variable in which `gpmu record` gives its children the path of the event file.
pub const VARIABLE: &str = "GPMU_EVENTS";
/// The name of an event is cut off after this many characters.
pub const MAX_NAME: usize = 1024;

const NS_PER_SECOND: u64 = 1_000_000_000;

/// Whether it is known that nothing is recording. It is false until [`VARIABLE`] has been read, so
/// that a single load of it decides the common case.
static KNOWN_IDLE: AtomicBool = AtomicBool::new(false);
/// The event file, while something is recording.
static EVENT_FILE: RwLock<Option<EventFile>> = RwLock::new(None);
/// The number of events that could not be written, and that no later one has reported yet.
static LOST: AtomicU64 = AtomicU64::new(0);

struct EventFile {
    file: File,
    /// The size that this process may not write a file beyond, if there is such a limit.
    size_limit: Option<u64>,
}

impl EventFile {
    /// Appends a line, and returns whether all of it was written.
    fn append(&self, line: &str) -> bool {
        // A write that starts at the limit would end the program with SIGXFSZ.
        let is_at = |limit| self.file.metadata().is_ok_and(|file| file.len() >= limit);
        if self.size_limit.is_some_and(is_at) {
            return false;
        }
        // The line goes out in a single write, so that the lines of two threads cannot mix.
        let written = (&self.file).write(line.as_bytes());
        written.is_ok_and(|bytes| bytes == line.len())
    }
}

fn file_size_limit() -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: The call writes one `rlimit` through the pointer, which points to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
}

/// Takes a lock even if a thread panicked while holding it, since this library must never end the
/// program. The data under its locks is valid at every step.
pub(crate) fn ignore_poison<Guard>(result: LockResult<Guard>) -> Guard {
    match result {
        Ok(guard) => guard,
        Err(poisoned) => poisoned.into_inner(),
    }
}

/// Sends later events to the file at `path`. If that cannot be opened, they are not recorded.
pub(crate) fn connect(path: &Path) {
    set_event_file(File::options().append(true).open(path).ok());
}

/// Stops recording events.
pub(crate) fn disconnect() {
    set_event_file(None);
}

fn set_event_file(file: Option<File>) {
    let mut event_file = ignore_poison(EVENT_FILE.write());
    KNOWN_IDLE.store(file.is_none(), Relaxed);
    *event_file = file.map(|file| EventFile {
        file,
        size_limit: file_size_limit(),
    });
}

/// Returns whether events are being recorded.
#[inline]
pub fn is_recording() -> bool {
    !KNOWN_IDLE.load(Relaxed) && look_for_recorder()
}

/// Connects to the file in [`VARIABLE`] on the first call, and returns whether a file is open.
#[cold]
fn look_for_recorder() -> bool {
    static READ_ENVIRONMENT: Once = Once::new();
    READ_ENVIRONMENT.call_once(follow_environment);
    !KNOWN_IDLE.load(Relaxed)
}

/// Sends later events to the file that [`VARIABLE`] names now. The tracer has a copy of this
/// library, and calls this when a program begins or ends to record itself.
#[doc(hidden)]
pub fn follow_environment() {
    match std::env::var_os(VARIABLE) {
        Some(path) => connect(Path::new(&path)),
        None => disconnect(),
    }
}

/// Reads `CLOCK_BOOTTIME`, which is the clock of recordings and of rocprofv3.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: The call writes one `timespec` through the pointer, which points to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * NS_PER_SECOND + time.tv_nsec as u64
}

/// Records an event of the calling thread, at the present time.
///
/// `kind` is the event's `type`. `members` holds further members of its JSON object, each with a
/// comma before it, such as `,"gpu":0`. `docs/recording.md` lists the types and their members.
pub fn send(kind: &str, name: &str, members: &str) {
    if !is_recording() {
        return;
    }
    let pid = std::process::id();
    // SAFETY: `gettid` takes no arguments and cannot fail.
    let tid = unsafe { libc::gettid() };
    let ns = now_ns();
    let mut line =
        format!(r#"{{"type":"{kind}","ns":{ns},"pid":{pid},"tid":{tid}{members},"name":""#);
    push_escaped(&mut line, name);
    let lost = LOST.swap(0, Relaxed);
    if lost == 0 {
        line.push_str("\"}\n");
    } else {
        // The first line end parts this event from any that was written only in part.
        line = format!("\n{line}\",\"lost\":{lost}}}\n");
    }

    // A failure is only counted, because a full disk must not disturb the program.
    if let Some(event_file) = ignore_poison(EVENT_FILE.read()).as_ref() {
        if !event_file.append(&line) {
            LOST.fetch_add(lost + 1, Relaxed);
        }
    }
}

/// Appends the first [`MAX_NAME`] characters of `name` as the contents of a JSON string.
fn push_escaped(line: &mut String, name: &str) {
    for character in name.chars().take(MAX_NAME) {
        if character == '"' || character == '\\' || character < ' ' {
            // Writing to a String cannot fail.
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
}
