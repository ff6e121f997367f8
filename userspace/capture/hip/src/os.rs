//! The system calls that Rust's library lacks.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr;

use gpmu_wire::Origin;

/// Returns the calling thread and the present time.
pub(crate) fn origin() -> Origin {
    thread_local! {
        /// The thread's id, or 0 until it is known. A system call for each launch would be slow.
        static TID: Cell<u32> = const { Cell::new(0) };
    }
    if TID.get() == 0 {
        // SAFETY: `gettid` takes no arguments and cannot fail.
        TID.set(unsafe { libc::gettid() } as u32);
    }
    Origin {
        tid: TID.get(),
        launched_ns: gpmu_scope::now_ns(),
    }
}

/// Writes to a socket. Unlike `write`, this raises no SIGPIPE if the other side has gone.
pub(crate) fn send(socket: &UnixStream, bytes: &[u8]) -> io::Result<usize> {
    let start = bytes.as_ptr().cast();
    // SAFETY: The call reads at most `bytes.len()` bytes from `start`.
    let sent = unsafe { libc::send(socket.as_raw_fd(), start, bytes.len(), libc::MSG_NOSIGNAL) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// Returns whether the other side of a socket belongs to this user, or to root.
pub(crate) fn is_trusted(socket: &UnixStream) -> bool {
    let mut peer = libc::ucred {
        pid: 0,
        uid: libc::uid_t::MAX,
        gid: 0,
    };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    let value = (&raw mut peer).cast();
    let descriptor = socket.as_raw_fd();
    // SAFETY: The call writes at most `size` bytes to `peer`. If it fails, `peer` is nobody.
    unsafe {
        libc::getsockopt(
            descriptor,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            value,
            &mut size,
        )
    };
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    peer.uid == 0 || peer.uid == unsafe { libc::geteuid() }
}

/// Takes the lock on a file, unless another open file has it.
pub(crate) fn try_lock(file: &File) -> bool {
    // SAFETY: The descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) == 0 }
}

pub(crate) fn unlock(file: &File) {
    // SAFETY: The descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) };
}

/// Runs `action` with all signals blocked, so that a thread which it starts never takes a signal
/// that is meant for the program.
pub(crate) fn with_signals_blocked<R>(action: impl FnOnce() -> R) -> R {
    let mut all = MaybeUninit::uninit();
    let mut before = MaybeUninit::uninit();
    // SAFETY: The call fills the set that it is given.
    unsafe { libc::sigfillset(all.as_mut_ptr()) };
    // SAFETY: `all` has been filled, and the call fills `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr()) };
    let result = action();
    // SAFETY: `before` has been filled.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// Returns a symbol of a library, if the program has loaded that library.
pub(crate) fn symbol_if_loaded(library: &CStr, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: The name ends in a NUL. With `RTLD_NOLOAD`, no code is loaded or run. The handle is
    // never closed, so that the symbol stays valid.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    if handle.is_null() {
        return None;
    }
    // SAFETY: The handle is open, and the name ends in a NUL.
    let symbol = unsafe { libc::dlsym(handle, name.as_ptr()) };
    (!symbol.is_null()).then_some(symbol)
}

/// Returns the first symbol of this name among the libraries that are loaded for all to see.
pub(crate) fn global_symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: The name ends in a NUL.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!symbol.is_null()).then_some(symbol)
}

/// Returns whether two addresses of code are in the same library.
pub(crate) fn is_same_library(first: *const c_void, second: *const c_void) -> bool {
    library_base(first) == library_base(second)
}

fn library_base(address: *const c_void) -> *mut c_void {
    let mut info = libc::Dl_info {
        dli_fname: ptr::null(),
        dli_fbase: ptr::null_mut(),
        dli_sname: ptr::null(),
        dli_saddr: ptr::null_mut(),
    };
    // SAFETY: The call does not follow `address`, and writes one `Dl_info`.
    unsafe { libc::dladdr(address, &mut info) };
    info.dli_fbase
}
