//! Answering another program's system calls in its place, with seccomp's notifications.
//!
//! This is how the simulator stands behind the devices of a program that knows nothing of it. Only
//! the opening of files and the ioctls of KFD and DRM are intercepted. It needs Linux 5.19.

use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc::{self, seccomp_data, sock_filter};
use nix::sys::prctl::set_no_new_privs;

/// The `AUDIT_ARCH_` number of this machine's system calls. Those of other ABIs pass.
const AUDIT_ARCH: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

/// The byte of an ioctl's request number that names its driver.
const IOCTL_TYPE_MASK: u32 = 0xff00;
const KFD_TYPE: u32 = (b'K' as u32) << 8;
const DRM_TYPE: u32 = (b'd' as u32) << 8;

/// A system call that is waiting for its answer.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Intercepted {
    id: u64,
    /// The thread that made the call.
    pub thread: u32,
    /// What the thread asks for.
    pub call: SystemCall,
}

/// The arguments of an intercepted call. Addresses are those of the calling process.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum SystemCall {
    /// `openat`, which the C library uses for every way of opening a file.
    Open {
        /// The address of the path.
        path: u64,
        /// Whether the flags have `O_CLOEXEC`.
        close_on_exec: bool,
    },
    /// An `ioctl` whose request number is one of KFD's or DRM's.
    Ioctl {
        /// The caller's file descriptor.
        descriptor: i32,
        /// The request number.
        request: u32,
        /// The address of the argument.
        argument: u64,
    },
}

/// The answer to an intercepted call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Answer<'a> {
    /// The kernel carries the call out as usual.
    Continue,
    /// The call returns 0, or fails.
    Return(Result<(), Errno>),
    /// The call returns a new descriptor for this file.
    File(BorrowedFd<'a>),
}

/// Receives the intercepted calls. It is readable when one is waiting, and hangs up when no thread
/// is left whose calls are intercepted.
#[derive(Debug)]
pub struct Listener(OwnedFd);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: operand,
    }
}

fn load(offset: usize) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

/// Skips `if_equal` statements if the loaded value equals `value`, and otherwise `if_not`.
fn compare(value: u32, if_equal: u8, if_not: u8) -> sock_filter {
    sock_filter {
        jt: if_equal,
        jf: if_not,
        ..statement(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value)
    }
}

fn filter(audit_arch: u32) -> [sock_filter; 11] {
    // Both architectures are little-endian, so this is the low half of the second argument.
    let request_offset = offset_of!(seccomp_data, args) + size_of::<u64>();
    [
        load(offset_of!(seccomp_data, arch)),
        compare(audit_arch, 0, 7),
        load(offset_of!(seccomp_data, nr)),
        compare(libc::SYS_openat as u32, 6, 0),
        compare(libc::SYS_ioctl as u32, 0, 4),
        load(request_offset),
        statement(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, IOCTL_TYPE_MASK),
        compare(KFD_TYPE, 2, 0),
        compare(DRM_TYPE, 1, 0),
        statement(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW),
        statement(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF),
    ]
}

impl Listener {
    /// Intercepts the calls of this thread, and of every thread and process that it starts from now
    /// on. Another thread must answer them. None of them can gain privileges any more.
    pub fn for_this_thread() -> Result<Self, Errno> {
        let mut statements = filter(AUDIT_ARCH.ok_or(Errno::ENOSYS)?);
        let program = libc::sock_fprog {
            len: statements.len() as u16,
            filter: statements.as_mut_ptr(),
        };
        // A signal must not restart a call that is being answered, which would carry it out twice.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        set_no_new_privs()?;
        let operation = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: `program` describes the statements, and the kernel only reads both.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &program) };
        let descriptor = Errno::result(result)?;
        // SAFETY: The descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }))
    }

    /// Takes the next call. Fails with `ENOENT` if its thread has been killed meanwhile.
    pub fn receive(&self) -> Result<Intercepted, Errno> {
        let mut notification = libc::seccomp_notif {
            id: 0,
            pid: 0,
            flags: 0,
            data: seccomp_data {
                nr: 0,
                arch: 0,
                instruction_pointer: 0,
                args: [0; 6],
            },
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
        // SAFETY: The request takes this structure, for which any bytes are valid.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &mut notification) })?;

        let [first, second, third, ..] = notification.data.args;
        let call = if libc::c_long::from(notification.data.nr) == libc::SYS_openat {
            SystemCall::Open {
                path: second,
                close_on_exec: third as i32 & libc::O_CLOEXEC != 0,
            }
        } else {
            SystemCall::Ioctl {
                descriptor: first as i32,
                request: second as u32,
                argument: third,
            }
        };
        Ok(Intercepted {
            id: notification.id,
            thread: notification.pid,
            call,
        })
    }

    /// Answers a call. A caller that has been killed meanwhile needs no answer, and is no error.
    pub fn answer(&self, intercepted: &Intercepted, answer: Answer<'_>) -> Result<(), Errno> {
        let id = intercepted.id;
        let result = match answer {
            Answer::Continue => self.respond(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Return(Ok(())) => self.respond(id, 0, 0),
            Answer::Return(Err(errno)) => self.respond(id, -(errno as i32), 0),
            // The caller may have run out of descriptors.
            Answer::File(file) => self
                .send_file(intercepted, file)
                .or_else(|errno| self.respond(id, -(errno as i32), 0)),
        };
        match result {
            Err(Errno::ENOENT) => Ok(()),
            other => other,
        }
    }

    fn respond(&self, id: u64, error: i32, flags: u32) -> Result<(), Errno> {
        let response = libc::seccomp_notif_resp {
            id,
            val: 0,
            error,
            flags,
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
        // SAFETY: The request takes this structure, and only reads it.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &response) }).map(drop)
    }

    fn send_file(&self, intercepted: &Intercepted, file: BorrowedFd<'_>) -> Result<(), Errno> {
        let close_on_exec = matches!(
            intercepted.call,
            SystemCall::Open {
                close_on_exec: true,
                ..
            }
        );
        let addition = libc::seccomp_notif_addfd {
            id: intercepted.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: The request takes this structure, and only reads it.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &addition) }).map(drop)
    }
}
