//! How `gpmu sim` reaches a simulator in another process.
//!
//! A client connects to a Unix socket, sends one line of JSON, and gets one line of JSON back. A
//! client that wants to use the devices [attaches](crate::remote) instead.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use gpmu_uapi::{DeviceFile, Errno, System, discover};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use pmu_core::protocol::PciAddress;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::SimError;
use crate::fault::Fault;
use crate::gpu::{Disturbance, State};
use crate::kernel::Kernel;
use crate::machine::{Machine, lock_file_path};
use crate::package::DeviceEnergy;
use crate::quirk::Quirk;
use crate::remote::{self, ATTACH_LINE};
use crate::workload::Workload;

/// The environment variable that gives the socket's path to the children of `gpmu --sim`.
pub const VARIABLE: &str = "GPMU_SIM";

/// A stopped agent must not hang a client that only wants to read its sysfs.
const SYSFS_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Something for the simulator to do.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// Runs a workload, as [`Machine::run`] does. The reply is [`Reply::Ran`].
    Run {
        /// The index of the GPU's PMU.
        gpu: usize,
        /// The work to run.
        workload: Workload,
        /// Whether to reply only when a poll after the workload's end has been reported.
        linger: bool,
    },
    /// Asks for a workload's counts, as [`Machine::truth`] does. The reply is [`Reply::Truth`].
    Truth {
        /// The index of the GPU's PMU.
        gpu: usize,
        /// The work whose counts are wanted. It is not run.
        workload: Workload,
    },
    /// Injects a fault, as [`Machine::inject`] does. The reply is [`Reply::Done`].
    Suffer {
        /// The index of the GPU's PMU.
        gpu: usize,
        /// The fault to inject.
        mishap: Fault,
        /// How long the fault lasts, if it is of a kind that lasts for a while.
        duration_ns: u64,
    },
    /// Asks for [`Machine::states`]. The reply is [`Reply::States`].
    States,
    /// Reads a file, as [`System::read`] does. The reply is [`Reply::Text`].
    Read {
        /// The file's path, relative to `/sys`.
        path: String,
    },
    /// Lists a directory, as [`System::list`] does. The reply is [`Reply::Names`].
    List {
        /// The directory's path, relative to `/sys`.
        path: String,
    },
}

/// The simulator's answer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// The request has been carried out.
    Done,
    /// The workload ended at this time, in nanoseconds on the monotonic clock.
    Ran(u64),
    /// The name and the count of each event.
    Truth(Vec<(String, u64)>),
    /// The state of each GPU.
    States(Vec<State>),
    /// The content of a file.
    Text(String),
    /// The names in a directory.
    Names(Vec<String>),
}

/// The requests that a [`Client`] makes. Each has a reply of its own type.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ClientRequest {
    RunKernels { gpu: usize, kernels: Vec<Kernel> },
    Linger { gpu: usize },
    Apply { gpu: usize, quirk: String },
    Describe { gpu: usize },
    Disturbances,
    Energies,
    ReadBytes { path: String },
    AnnouncedResets { address: String },
}

/// Which GPU a PMU index stands for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) model: String,
    pub(crate) render_minor: u32,
}

/// The line that the simulator sends back.
#[derive(Serialize, Deserialize)]
enum Response<T> {
    Ok(T),
    /// The message of a [`SimError`].
    Err(String),
}

fn send(mut stream: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line)
}

fn receive_line(stream: &UnixStream) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE_BYTES)).read_line(&mut line)?;
    Ok(line)
}

/// Serves `machine` at `path`, on other threads, until the process ends. The socket of an earlier
/// simulator is replaced.
pub fn serve(machine: Machine, path: &Path) -> Result<(), SimError> {
    start_server(machine, path).map_err(|error| {
        let path = path.display();
        SimError(format!("the simulator cannot listen at {path}: {error}"))
    })
}

fn start_server(machine: Machine, path: &Path) -> io::Result<()> {
    let old_file = path.symlink_metadata();
    if old_file.is_ok_and(|metadata| metadata.file_type().is_socket()) {
        std::fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    thread::Builder::new()
        .name("sim".into())
        .spawn(move || accept_clients(&machine, &listener))?;
    Ok(())
}

/// Gives each client a thread, since a request to run a workload takes as long as the workload.
fn accept_clients(machine: &Machine, listener: &UnixListener) {
    while let Ok((stream, _address)) = listener.accept() {
        let machine = machine.clone();
        // If no thread can be started, the client sees the socket close.
        let _ = thread::Builder::new().spawn(move || serve_client(&machine, &stream));
    }
}

fn serve_client(machine: &Machine, stream: &UnixStream) {
    // This fails only if the client has gone.
    let _ = try_serve_client(machine, stream);
}

fn try_serve_client(machine: &Machine, stream: &UnixStream) -> io::Result<()> {
    let line = receive_line(stream)?;
    if line == ATTACH_LINE {
        return remote::serve(machine, stream);
    }
    let pid = getsockopt(stream, PeerCredentials).map_or(0, |peer| peer.pid() as u32);
    let Ok(request) = serde_json::from_str(&line) else {
        return respond(stream, answer_request(machine, pid, &line));
    };
    match request {
        ClientRequest::RunKernels { gpu, kernels } => {
            respond(stream, machine.run_kernels(pid, gpu, &kernels))
        }
        ClientRequest::Linger { gpu } => respond(stream, machine.linger(gpu)),
        ClientRequest::Apply { gpu, quirk } => {
            let known = Quirk::by_name(&quirk).ok_or(SimError(format!("{quirk:?} is no quirk")));
            respond(stream, known.and_then(|quirk| machine.apply(gpu, quirk)))
        }
        ClientRequest::Describe { gpu } => {
            let description = machine.gpu(gpu).map(|gpu| Description {
                model: gpu.model.display_name().into(),
                render_minor: gpu.render_minor,
            });
            respond(stream, description)
        }
        ClientRequest::Disturbances => respond(stream, Ok(machine.disturbances())),
        ClientRequest::Energies => respond(stream, Ok(machine.energies())),
        ClientRequest::ReadBytes { path } => {
            respond(stream, machine.read_bytes(&path).map_err(sysfs_error))
        }
        ClientRequest::AnnouncedResets { address } => {
            let address = discover::pci_address(&address).unwrap_or_default();
            respond(stream, Ok(machine.announced_resets(address)))
        }
    }
}

fn respond(stream: &UnixStream, outcome: Result<impl Serialize, SimError>) -> io::Result<()> {
    let response = match outcome {
        Ok(reply) => Response::Ok(reply),
        Err(SimError(message)) => Response::Err(message),
    };
    send(stream, &response)
}

/// Answers the [`Request`] in `line`, which comes from the process `pid`.
fn answer_request(machine: &Machine, pid: u32, line: &str) -> Result<Reply, SimError> {
    let request =
        serde_json::from_str(line).map_err(|error| SimError(format!("bad request: {error}")))?;
    match request {
        Request::Run {
            gpu,
            workload,
            linger,
        } => {
            let end_ns = machine.run_for_process(pid, gpu, &workload, linger)?;
            Ok(Reply::Ran(end_ns))
        }
        Request::Truth { gpu, workload } => Ok(Reply::Truth(machine.truth(gpu, &workload)?)),
        Request::Suffer {
            gpu,
            mishap: fault,
            duration_ns,
        } => {
            machine.inject(gpu, fault, duration_ns)?;
            Ok(Reply::Done)
        }
        Request::States => Ok(Reply::States(machine.states())),
        Request::Read { path } => machine.read(&path).map(Reply::Text).map_err(sysfs_error),
        Request::List { path } => machine.list(&path).map(Reply::Names).map_err(sysfs_error),
    }
}

fn sysfs_error(error: io::Error) -> SimError {
    SimError(error.to_string())
}

/// Sends a request to the simulator at `path`, and waits for the reply.
pub fn ask(path: &Path, request: &Request) -> Result<Reply, SimError> {
    let reads_sysfs = matches!(request, Request::Read { .. } | Request::List { .. });
    exchange(path, request, reads_sysfs.then_some(SYSFS_TIMEOUT))
}

fn exchange<T: DeserializeOwned>(
    path: &Path,
    request: &impl Serialize,
    timeout: Option<Duration>,
) -> Result<T, SimError> {
    let stream = UnixStream::connect(path).map_err(|error| {
        SimError(format!(
            "no simulator is at {} ({error}); run this under 'gpmu --sim GPU stat', \
             or set 'simulate' in the agent's configuration",
            path.display()
        ))
    })?;
    let talk = || -> io::Result<Response<T>> {
        stream.set_read_timeout(timeout)?;
        send(&stream, request)?;
        Ok(serde_json::from_str(&receive_line(&stream)?)?)
    };
    match talk() {
        Ok(Response::Ok(reply)) => Ok(reply),
        Ok(Response::Err(message)) => Err(SimError(message)),
        Err(_) => Err(SimError("the simulator ended without answering".into())),
    }
}

/// Makes the requests that [`Request`] has no variant for, to the simulator that listens at this
/// path. A GPU is named by the index of its PMU.
pub struct Client<'a>(pub &'a Path);

impl Client<'_> {
    /// Runs kernels back to back, and returns when each ran, on the monotonic clock.
    pub fn run_kernels(
        &self,
        gpu: usize,
        kernels: Vec<Kernel>,
    ) -> Result<Vec<Range<u64>>, SimError> {
        exchange(self.0, &ClientRequest::RunKernels { gpu, kernels }, None)
    }

    /// Returns when a poll after the end of all work on the GPU has been reported, as the teardown
    /// of a real program would allow.
    pub fn linger(&self, gpu: usize) -> Result<(), SimError> {
        exchange(self.0, &ClientRequest::Linger { gpu }, None)
    }

    /// Gives the GPU the [`Quirk`] with this name.
    pub fn apply(&self, gpu: usize, quirk: &str) -> Result<(), SimError> {
        let quirk = quirk.into();
        exchange(self.0, &ClientRequest::Apply { gpu, quirk }, None)
    }

    /// Asks for [`Machine::disturbances`].
    pub fn disturbances(&self) -> Result<Vec<Disturbance>, SimError> {
        exchange(self.0, &ClientRequest::Disturbances, None)
    }

    /// Asks for [`Machine::energies`].
    pub fn energies(&self) -> Result<Vec<DeviceEnergy>, SimError> {
        exchange(self.0, &ClientRequest::Energies, None)
    }

    pub(crate) fn describe(&self, gpu: usize) -> Result<Description, SimError> {
        exchange(self.0, &ClientRequest::Describe { gpu }, None)
    }
}

/// The sysfs of the simulator that listens at this path. Its devices cannot be opened from here.
pub struct Remote(pub PathBuf);

impl Remote {
    fn socket_path(&self) -> &Path {
        &self.0
    }
}

impl System for Remote {
    fn read_bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let request = ClientRequest::ReadBytes { path: path.into() };
        let bytes = exchange(self.socket_path(), &request, Some(SYSFS_TIMEOUT));
        bytes.map_err(|_| io::ErrorKind::NotFound.into())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        match ask(self.socket_path(), &Request::List { path: path.into() }) {
            Ok(Reply::Names(names)) => Ok(names),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn open(&self, _path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Err(Errno::ENOENT)
    }

    /// The simulator keeps its lock files beside its socket.
    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        lock_file_path(self.socket_path().parent()?, device)
    }

    fn announced_resets(&self, address: PciAddress) -> u64 {
        let address = address.to_string();
        let request = ClientRequest::AnnouncedResets { address };
        exchange(self.socket_path(), &request, Some(SYSFS_TIMEOUT)).unwrap_or(0)
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
