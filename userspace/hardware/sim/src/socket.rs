//! How `gpmu sim` reaches a simulator in another process: one line of JSON each way, over a Unix socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_uapi::{DeviceFile, Errno, System};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Fault, Machine, SimError, State, Workload};

/// Names the socket to the children of `gpmu --sim`.
pub const VARIABLE: &str = "GPMU_SIM";
const SYSFS_PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);
const MAX_LINE: u64 = 1 << 20;

/// Something for the simulator to do. `gpu` is the index of a PMU.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(
    missing_docs,
    reason = "the fields are the arguments of the methods named"
)]
pub enum Request {
    /// [`Machine::run`]
    Run {
        gpu: usize,
        workload: Workload,
        linger: bool,
    },
    /// [`Machine::truth`]
    Truth { gpu: usize, workload: Workload },
    /// [`Machine::inject`]
    Suffer {
        gpu: usize,
        mishap: Fault,
        duration_ns: u64,
    },
    /// [`Machine::states`]
    States,
    /// [`System::read`]
    Read { path: String },
    /// [`System::list`]
    List { path: String },
}

/// The simulator's answer.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// It has been done.
    Done,
    /// When a workload ended, on the monotonic clock.
    Ran(u64),
    /// The count of each event.
    Truth(Vec<(String, u64)>),
    /// The state of each GPU.
    States(Vec<State>),
    /// The content of a file.
    Text(String),
    /// The names in a directory.
    Names(Vec<String>),
}

fn send(mut stream: &UnixStream, value: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line)
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> std::io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn handle(machine: &Machine, client: u32, request: Request) -> Result<Reply, SimError> {
    match request {
        Request::Run {
            gpu,
            workload,
            linger,
        } => machine
            .run_as(client, gpu, &workload, linger)
            .map(Reply::Ran),
        Request::Truth { gpu, workload } => machine.truth(gpu, &workload).map(Reply::Truth),
        Request::Suffer {
            gpu,
            mishap,
            duration_ns,
        } => machine
            .inject(gpu, mishap, duration_ns)
            .map(|()| Reply::Done),
        Request::States => Ok(Reply::States(machine.states())),
        Request::Read { path } => machine
            .read(&path)
            .map(Reply::Text)
            .map_err(|error| SimError(error.to_string())),
        Request::List { path } => machine
            .list(&path)
            .map(Reply::Names)
            .map_err(|error| SimError(error.to_string())),
    }
}

/// Serves `machine` at `path` until the process ends. The socket of an earlier simulator is replaced.
pub fn serve(machine: Machine, path: &Path) -> Result<(), SimError> {
    use std::os::unix::fs::FileTypeExt;
    let cannot = |error: std::io::Error| {
        SimError(format!(
            "the simulator cannot listen at {}: {error}",
            path.display()
        ))
    };
    if path
        .symlink_metadata()
        .is_ok_and(|old| old.file_type().is_socket())
    {
        std::fs::remove_file(path).map_err(cannot)?;
    }
    let listener = UnixListener::bind(path).map_err(cannot)?;
    let accept = move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let machine = machine.clone();
            // A client that has gone, or that no thread can be found for, sees the socket close.
            let _ = std::thread::Builder::new().spawn(move || {
                let request =
                    receive(&stream).map_err(|error| SimError(format!("bad request: {error}")));
                let client =
                    getsockopt(&stream, PeerCredentials).map_or(0, |peer| peer.pid() as u32);
                let reply = request.and_then(|request| handle(&machine, client, request));
                send(&stream, &reply.map_err(|error| error.0))
            });
        }
    };
    std::thread::Builder::new()
        .name("sim".into())
        .spawn(accept)
        .map(drop)
        .map_err(cannot)
}

/// Asks the simulator at `path`.
pub fn ask(path: &Path, request: &Request) -> Result<Reply, SimError> {
    let stream = UnixStream::connect(path).map_err(|error| {
        SimError(format!(
            "no simulator is at {} ({error}); run this under 'gpmu --sim GPU stat', or set 'simulate' in the agent's configuration",
            path.display()
        ))
    })?;
    // A stopped agent must not hang those who only want to read its sysfs.
    let patience =
        matches!(request, Request::Read { .. } | Request::List { .. }).then_some(SYSFS_PATIENCE);
    let reply: Result<Reply, String> = (stream.set_read_timeout(patience))
        .and_then(|()| send(&stream, request))
        .and_then(|()| receive(&stream))
        .map_err(|_| SimError("the simulator ended without answering".into()))?;
    reply.map_err(SimError)
}

/// The sysfs of the simulator that listens at this path. Its devices cannot be opened from here.
pub struct Remote(pub PathBuf);

impl System for Remote {
    fn read_bytes(&self, path: &str) -> std::io::Result<Vec<u8>> {
        match ask(&self.0, &Request::Read { path: path.into() }) {
            Ok(Reply::Text(text)) => Ok(text.into()),
            _ => Err(std::io::ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, path: &str) -> std::io::Result<Vec<String>> {
        match ask(&self.0, &Request::List { path: path.into() }) {
            Ok(Reply::Names(names)) => Ok(names),
            _ => Err(std::io::ErrorKind::NotFound.into()),
        }
    }

    fn open(&self, _path: &str) -> Result<Arc<dyn DeviceFile>, Errno> {
        Err(Errno::ENOENT)
    }

    fn lock_file(&self, device: &str) -> Option<PathBuf> {
        crate::machine::lock_file(self.0.parent()?, device)
    }

    fn is_simulated(&self) -> bool {
        true
    }
}
