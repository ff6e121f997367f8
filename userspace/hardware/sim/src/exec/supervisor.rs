//! Answers the intercepted system calls of a program and its children, and drives their queues.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gpmu_uapi::intercept::{Answer, Intercepted, Listener, SystemCall};
use gpmu_uapi::kfd::WaitEvents;
use gpmu_uapi::{Errno, now_ns};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::time::TimeSpec;

use crate::ioctl::{Ioctl, Numbered, has_ended};
use crate::model::NS_PER_MS;
use crate::remote::{Connection, OpenedDevice, open_memory};

/// The two paths of KFD's topology.
const TOPOLOGY_PATHS: [&str; 2] = [
    "/sys/devices/virtual/kfd/kfd/topology",
    "/sys/class/kfd/kfd/topology",
];
/// No path that is redirected is longer than this.
const MAX_PATH_BYTES: usize = 128;

// Nothing tells of a doorbell being rung, so the queues are looked at again after a tenth of the
// time for which they have been idle, within these bounds.
const IDLE_TIME_PER_LOOK: u64 = 10;
const SHORTEST_LOOK_NS: u64 = 50_000;
const LONGEST_LOOK_NS: u64 = 2_000_000;
/// A wait for events ends after this time at the latest. ROCr then looks at its signals again.
const LONGEST_WAIT_NS: u64 = 100_000_000;

/// The GPU that the program gets.
pub(super) struct Target {
    pub(super) socket: PathBuf,
    /// The GPU's render node, relative to `/dev`.
    pub(super) render_node: String,
    /// The folder that stands for KFD's topology.
    pub(super) topology: PathBuf,
}

/// An ioctl that waits for events, and has not been answered yet.
struct Wait {
    call: Intercepted,
    ioctl: DeviceIoctl,
    deadline_ns: u64,
}

/// An ioctl on one of the simulator's devices.
#[derive(Clone, Copy)]
struct DeviceIoctl {
    handle: u32,
    request: u32,
    argument: u64,
}

/// A process that has opened a device.
struct Client {
    memory: File,
    connection: Connection,
    /// The devices, by their paths relative to `/dev`. Opening one again gives the same file.
    devices: HashMap<String, OpenedDevice>,
    waits: Vec<Wait>,
    /// The number of interrupts that each thread had had when its last wait ended.
    seen_interrupts: HashMap<u32, u64>,
}

impl Client {
    fn attach(socket: &Path, pid: u32) -> io::Result<Self> {
        let memory = open_memory(pid)?;
        Ok(Self {
            connection: Connection::attach(socket, pid, &memory, true)?,
            memory,
            devices: HashMap::new(),
            waits: Vec::new(),
            seen_interrupts: HashMap::new(),
        })
    }

    fn open(&mut self, path: &str) -> Result<&File, Errno> {
        if !self.devices.contains_key(path) {
            self.devices
                .insert(path.into(), self.connection.open(path)?);
        }
        Ok(&self.devices[path].file)
    }

    /// Returns the handle of the device that a descriptor of `thread` is open on, if it is.
    fn handle_of(&self, thread: u32, descriptor: i32) -> Option<u32> {
        let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        let opened = std::fs::metadata(format!("/proc/{thread}/fd/{descriptor}")).ok();
        let opened = identity(opened?);
        let mut devices = self.devices.values();
        let device = devices.find(|device| {
            device
                .file
                .metadata()
                .is_ok_and(|file| identity(file) == opened)
        });
        Some(device?.handle)
    }

    fn carry_out(&self, ioctl: DeviceIoctl) -> Answer<'static> {
        Answer::Return(
            self.connection
                .ioctl(ioctl.handle, ioctl.request, ioctl.argument),
        )
    }

    /// Returns how long an ioctl waits for events, if that is what it does.
    fn wait_ns(&self, ioctl: DeviceIoctl) -> Option<u64> {
        let ioctl = Ioctl {
            request: ioctl.request,
            argument: ioctl.argument,
            memory: &self.memory,
        };
        if ioctl.number() != WaitEvents::NUMBER {
            return None;
        }
        let wait: WaitEvents = ioctl.read(ioctl.argument).ok()?;
        Some(LONGEST_WAIT_NS.min(u64::from(wait.timeout_ms) * NS_PER_MS))
    }

    /// Lets the firmware run, and ends the waits that are over. Returns when the firmware next has
    /// something to do, if it is working on a packet.
    fn advance(&mut self, listener: &Listener) -> Result<Option<u64>, Errno> {
        let firmware = self.connection.advance()?;
        for wait in std::mem::take(&mut self.waits) {
            let seen = self
                .seen_interrupts
                .insert(wait.call.thread, firmware.interrupts);
            if seen == Some(firmware.interrupts) && now_ns() < wait.deadline_ns {
                self.waits.push(wait);
            } else {
                listener.answer(&wait.call, self.carry_out(wait.ioctl))?;
            }
        }
        Ok(firmware.next_ns)
    }
}

/// Returns the process that a thread belongs to.
fn process_of(thread: u32) -> Option<u32> {
    let status = procfs::process::Process::new(thread as i32).and_then(|thread| thread.status());
    Some(status.ok()?.tgid as u32)
}

/// Reads a path from a thread's memory, unless it is too long to be one that is redirected.
fn read_path(thread: u32, address: u64) -> Option<String> {
    let mut bytes = [0; MAX_PATH_BYTES];
    let length = open_memory(thread)
        .ok()?
        .read_at(&mut bytes, address)
        .ok()?;
    let path = std::ffi::CStr::from_bytes_until_nul(&bytes[..length]).ok()?;
    Some(path.to_str().ok()?.to_owned())
}

fn errno_of(error: &io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::ENODEV, Errno::from_raw)
}

pub(super) struct Supervisor {
    listener: Listener,
    target: Target,
    /// The processes that have opened a device, by pid.
    clients: HashMap<u32, Client>,
    /// When a queue last had work, or a program last made an ioctl.
    active_ns: u64,
}

impl Supervisor {
    pub(super) fn new(listener: Listener, target: Target) -> Self {
        Self {
            listener,
            target,
            clients: HashMap::new(),
            active_ns: 0,
        }
    }

    /// Runs until no process is left whose calls are intercepted.
    pub(super) fn run(mut self) -> io::Result<()> {
        loop {
            let timeout = self.advance_clients()?.map(TimeSpec::from);
            let mut files = [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)];
            match ppoll(&mut files, timeout, None) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
            let events = files[0].revents().unwrap_or(PollFlags::empty());
            if events.contains(PollFlags::POLLIN) {
                match self.listener.receive() {
                    Ok(call) => self.handle(call)?,
                    Err(Errno::ENOENT | Errno::EINTR) => {}
                    Err(errno) => return Err(errno.into()),
                }
            } else if events.contains(PollFlags::POLLHUP) {
                return Ok(());
            }
        }
    }

    /// Runs the firmware of every client. Returns how long to sleep, unless that is for ever.
    fn advance_clients(&mut self) -> io::Result<Option<Duration>> {
        self.clients.retain(|_, client| !has_ended(&client.memory));
        if self.clients.is_empty() {
            return Ok(None);
        }
        let idle_ns = now_ns() - self.active_ns;
        let mut sleep_ns = (idle_ns / IDLE_TIME_PER_LOOK).clamp(SHORTEST_LOOK_NS, LONGEST_LOOK_NS);
        for client in self.clients.values_mut() {
            match client.advance(&self.listener) {
                Ok(Some(next_ns)) => {
                    self.active_ns = now_ns();
                    sleep_ns = sleep_ns.min(next_ns.saturating_sub(self.active_ns));
                }
                Ok(None) => {}
                Err(Errno::ENODEV) => return Err(io::Error::other("the simulator has ended")),
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(Some(Duration::from_nanos(sleep_ns)))
    }

    fn handle(&mut self, call: Intercepted) -> Result<(), Errno> {
        match call.call {
            SystemCall::Open { path, .. } => {
                let path = read_path(call.thread, path).unwrap_or_default();
                self.open(&call, &path)
            }
            SystemCall::Ioctl {
                descriptor,
                request,
                argument,
            } => {
                self.active_ns = now_ns();
                let client = process_of(call.thread).and_then(|pid| self.clients.get_mut(&pid));
                let handle = client
                    .as_ref()
                    .and_then(|client| client.handle_of(call.thread, descriptor));
                let Some((client, handle)) = client.zip(handle) else {
                    return self.listener.answer(&call, Answer::Continue);
                };
                let ioctl = DeviceIoctl {
                    handle,
                    request,
                    argument,
                };
                let Some(wait_ns) = client.wait_ns(ioctl) else {
                    return self.listener.answer(&call, client.carry_out(ioctl));
                };
                client.waits.push(Wait {
                    call,
                    ioctl,
                    deadline_ns: now_ns() + wait_ns,
                });
                Ok(())
            }
            _ => self.listener.answer(&call, Answer::Continue),
        }
    }

    fn open(&mut self, call: &Intercepted, path: &str) -> Result<(), Errno> {
        let path = Path::new(path);
        let mut in_topology = TOPOLOGY_PATHS
            .iter()
            .filter_map(|root| path.strip_prefix(root).ok());
        if let Some(inside) = in_topology.next() {
            return match File::open(self.target.topology.join(inside)) {
                Ok(file) => self.listener.answer(call, Answer::File(file.as_fd())),
                Err(error) => self
                    .listener
                    .answer(call, Answer::Return(Err(errno_of(&error)))),
            };
        }

        let device = path.strip_prefix("/dev").ok().and_then(Path::to_str);
        let answer = match device.unwrap_or_default() {
            device if device == "kfd" || device == self.target.render_node => {
                match open_device(&mut self.clients, &self.target, call.thread, device) {
                    Ok(file) => Answer::File(file.as_fd()),
                    Err(errno) => Answer::Return(Err(errno)),
                }
            }
            device if device.starts_with("dri/") => Answer::Return(Err(Errno::ENOENT)),
            _ => Answer::Continue,
        };
        self.listener.answer(call, answer)
    }
}

/// Opens a device for the process of `thread`, which is attached first if it has not been.
fn open_device<'a>(
    clients: &'a mut HashMap<u32, Client>,
    target: &Target,
    thread: u32,
    device: &str,
) -> Result<&'a File, Errno> {
    use std::collections::hash_map::Entry;

    let pid = process_of(thread).ok_or(Errno::ESRCH)?;
    // The process may have run another program since it was attached.
    clients.retain(|_, client| !has_ended(&client.memory));
    let client = match clients.entry(pid) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            entry.insert(Client::attach(&target.socket, pid).map_err(|error| errno_of(&error))?)
        }
    };
    client.open(device)
}
