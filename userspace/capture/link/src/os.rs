//! The system calls that Rust's library lacks.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::{io, ptr};

use gpmu_wire::Origin;

/// Returns the calling thread and the present time.
pub fn origin() -> Origin {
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

/// Starts a thread that never takes a signal which is meant for the program.
pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name(name.into());
    with_signals_blocked(|| builder.spawn(run))
}

fn with_signals_blocked<R>(action: impl FnOnce() -> R) -> R {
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
