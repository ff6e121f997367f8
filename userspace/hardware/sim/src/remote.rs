//! The simulator's devices, for a process other than the one that it runs in.
//!
//! A process *attaches* over a connection to the simulator's [socket](crate::socket), and hands it
//! its own file `/proc/PID/mem`. The simulator can then read the argument of an ioctl as the kernel
//! would. Opening a device gives the process a file in memory, which it maps as it would the
//! device. When the connection closes, the process has ended as far as the simulator is concerned.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gpmu_uapi::{DeviceFile, Errno, Mapping, Reservation, System};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::SimError;
use crate::ioctl::Ioctl;
use crate::kfd::OtherProcess;
use crate::machine::{Device, Machine};

/// The line with which a client of the socket asks to attach. The simulator answers with one byte.
pub(crate) const ATTACH_LINE: &str = "attach\n";
/// Every message is padded to this size, so that a file that comes with it cannot be misplaced.
const MESSAGE_BYTES: usize = 160;

#[derive(Serialize, Deserialize)]
enum Call {
    /// The first call, which comes with the process's memory.
    Attach {
        pid: u32,
        is_intercepted: bool,
    },
    /// Opens a device, named relative to `/dev`. The answer comes with the file to map.
    Open(String),
    Close(u32),
    Ioctl {
        handle: u32,
        request: u32,
        argument: u64,
    },
    /// Lets the firmware do whatever is due.
    Advance,
}

#[derive(Default, Serialize, Deserialize)]
struct Answer {
    errno: i32,
    handle: u32,
    firmware: Firmware,
}

/// The state of the firmware of a process's queues.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Firmware {
    /// When it next has something to do, if it is working on a packet.
    pub(crate) next_ns: Option<u64>,
    /// A number that changes whenever a wait for KFD's events should end.
    pub(crate) interrupts: u64,
}

fn send(
    stream: &UnixStream,
    message: &impl Serialize,
    file: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut bytes = [b' '; MESSAGE_BYTES];
    serde_json::to_writer(&mut bytes[..], message)?;
    let descriptors: Vec<_> = file.iter().map(AsRawFd::as_raw_fd).collect();
    let control = [ControlMessage::ScmRights(&descriptors)];
    let control = &control[..descriptors.len()];
    loop {
        let data = [IoSlice::new(&bytes)];
        match sendmsg::<()>(
            stream.as_raw_fd(),
            &data,
            control,
            MsgFlags::MSG_NOSIGNAL,
            None,
        ) {
            Err(Errno::EINTR) => continue,
            result => return Ok(result.map(drop)?),
        }
    }
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<(T, Option<File>)> {
    let mut bytes = [0; MESSAGE_BYTES];
    let mut control = nix::cmsg_space!(i32);
    let flags = MsgFlags::MSG_WAITALL | MsgFlags::MSG_CMSG_CLOEXEC;
    let mut file = None;
    loop {
        let mut data = [IoSliceMut::new(&mut bytes)];
        let message = match recvmsg::<()>(stream.as_raw_fd(), &mut data, Some(&mut control), flags)
        {
            Err(Errno::EINTR) => continue,
            result => result?,
        };
        for control_message in message.cmsgs()? {
            if let ControlMessageOwned::ScmRights(descriptors) = control_message {
                for descriptor in descriptors {
                    // SAFETY: The kernel has just made the descriptor, and nothing else owns it.
                    file = Some(File::from(unsafe { OwnedFd::from_raw_fd(descriptor) }));
                }
            }
        }
        // At the end of the stream the bytes are still zeros, which are no JSON.
        return Ok((serde_json::from_slice(&bytes)?, file));
    }
}

/// Serves a process that has asked to attach, until it closes the connection.
pub(crate) fn serve(machine: &Machine, mut stream: &UnixStream) -> io::Result<()> {
    io::Write::write_all(&mut stream, b"\n")?;
    let (
        Call::Attach {
            pid,
            is_intercepted,
        },
        Some(memory),
    ) = receive(stream)?
    else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let memory = Arc::new(memory);
    let machine = machine.for_process(OtherProcess {
        pid,
        memory: memory.clone(),
        is_intercepted,
    });
    send(stream, &Answer::default(), None)?;

    let mut devices = std::collections::HashMap::<u32, Device>::new();
    loop {
        let (call, _no_file) = receive(stream)?;
        let mut answer = Answer::default();
        let mut file = None;
        let result = match call {
            Call::Attach { .. } => Err(Errno::EINVAL),
            Call::Open(path) => machine.open_device(&path).map(|device| {
                answer.handle = device.handle();
                file = Some(device.file());
                devices.insert(answer.handle, device);
            }),
            Call::Close(handle) => devices.remove(&handle).map(drop).ok_or(Errno::EBADF),
            Call::Ioctl {
                handle,
                request,
                argument,
            } => {
                let ioctl = Ioctl {
                    request,
                    argument,
                    memory: &*memory,
                };
                let device = devices.get(&handle).ok_or(Errno::EBADF);
                device.and_then(|device| device.answer(&ioctl))
            }
            Call::Advance => {
                answer.firmware = Firmware {
                    next_ns: machine.process().advance(),
                    interrupts: machine.process().interrupts(),
                };
                Ok(())
            }
        };
        answer.errno = result.err().map_or(0, |errno| errno as i32);
        send(stream, &answer, file.as_deref().map(File::as_fd))?;
    }
}

/// The connection of one attached process.
pub(crate) struct Connection(Mutex<UnixStream>);

/// A device that an attached process has opened.
pub(crate) struct OpenedDevice {
    pub(crate) handle: u32,
    /// The file to map in the device's place.
    pub(crate) file: File,
}

impl Connection {
    /// Attaches the process `pid`, whose `memory` the caller has opened.
    pub(crate) fn attach(
        socket: &Path,
        pid: u32,
        memory: &File,
        is_intercepted: bool,
    ) -> io::Result<Self> {
        let mut stream = UnixStream::connect(socket)?;
        io::Write::write_all(&mut stream, ATTACH_LINE.as_bytes())?;
        io::Read::read_exact(&mut stream, &mut [0])?;
        send(
            &stream,
            &Call::Attach {
                pid,
                is_intercepted,
            },
            Some(memory.as_fd()),
        )?;
        receive::<Answer>(&stream)?;
        Ok(Self(Mutex::new(stream)))
    }

    /// Makes a call. If the simulator has gone, so has the device.
    fn call(&self, call: &Call) -> Result<(Answer, Option<File>), Errno> {
        let stream = self.0.lock();
        let exchange = send(&stream, call, None).and_then(|()| receive::<Answer>(&stream));
        match exchange {
            Ok((answer, _)) if answer.errno != 0 => Err(Errno::from_raw(answer.errno)),
            Ok(answered) => Ok(answered),
            Err(_) => Err(Errno::ENODEV),
        }
    }

    pub(crate) fn open(&self, path: &str) -> Result<OpenedDevice, Errno> {
        let (answer, file) = self.call(&Call::Open(path.into()))?;
        Ok(OpenedDevice {
            handle: answer.handle,
            file: file.ok_or(Errno::EMFILE)?,
        })
    }

    /// Has the simulator answer an ioctl, whose argument it finds in the process's memory.
    pub(crate) fn ioctl(&self, handle: u32, request: u32, argument: u64) -> Result<(), Errno> {
        self.call(&Call::Ioctl {
            handle,
            request,
            argument,
        })
        .map(drop)
    }

    pub(crate) fn advance(&self) -> Result<Firmware, Errno> {
        Ok(self.call(&Call::Advance)?.0.firmware)
    }
}

/// Opens the memory of a process, which `pid` names as a directory of `/proc` does.
pub(crate) fn open_memory(pid: impl std::fmt::Display) -> io::Result<File> {
    let path = format!("/proc/{pid}/mem");
    File::options().read(true).write(true).open(path)
}

/// The devices of a simulator in another process, as this process sees them. It has no sysfs.
pub struct Attached(Arc<Connection>);

impl Attached {
    /// Attaches this process to the simulator that listens at `socket`.
    pub fn new(socket: &Path) -> Result<Self, SimError> {
        let attach =
            || Connection::attach(socket, std::process::id(), &open_memory("self")?, false);
        let connection = attach().map_err(|error| {
            let socket = socket.display();
            SimError(format!(
                "cannot attach to the simulator at {socket}: {error}"
            ))
        })?;
        Ok(Self(Arc::new(connection)))
    }
}

impl System for Attached {
    fn read_bytes(&self, _path: &str) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _path: &str) -> io::Result<Vec<String>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn open(&self, path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Ok(Arc::new(RemoteFile {
            device: self.0.open(path)?,
            connection: self.0.clone(),
        }))
    }

    fn lock_file(&self, _device: &str) -> Option<PathBuf> {
        None
    }

    fn is_simulated(&self) -> bool {
        true
    }
}

struct RemoteFile {
    connection: Arc<Connection>,
    device: OpenedDevice,
}

impl DeviceFile for RemoteFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        self.connection
            .ioctl(self.device.handle, request, argument as u64)
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        place.map(&self.device.file, offset)
    }

    fn descriptor(&self) -> u32 {
        self.device.handle
    }

    /// The simulator cannot see a doorbell being rung, so its firmware runs while the client
    /// sleeps.
    fn pause(&self, duration: Duration) {
        // If the simulator has gone, the job never completes, and the next ioctl fails.
        let _ = self.connection.advance();
        if !duration.is_zero() {
            std::thread::sleep(duration);
            let _ = self.connection.advance();
        }
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        // If the simulator has gone, there is nothing to close.
        let _ = self.connection.call(&Call::Close(self.device.handle));
    }
}
