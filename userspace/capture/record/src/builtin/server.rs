//! The socket to which the traced processes connect.

use std::collections::HashMap;
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, process, thread};

use gpmu_profile::{Device, Profile};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::geteuid;

use super::connection::{self, Message};
use super::intake::Intake;
use super::library::Library;
use super::plan::Plan;
use crate::child::Environment;

/// So many messages wait for the recorder. Any more wait in the processes that sent them.
const WAITING_MESSAGES: usize = 1 << 16;
/// At most so many are taken at a time, so that a busy program cannot hold up the other sources.
const MAX_MESSAGES_PER_DRAIN: usize = 500_000;
/// A process that does not read its answer for this long is cut off.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// A message, with the number of its connection.
struct Numbered {
    connection: usize,
    message: Message,
}

/// The built-in tracer, as a source of a recording.
pub(crate) struct BuiltinTracer {
    library: Library,
    /// The socket's name. It is abstract, so that no limit on a path's length applies.
    name: String,
    /// This is `None` once the recording has ended.
    listener: Option<UnixListener>,
    /// The open connections, by their numbers.
    connections: HashMap<usize, Arc<UnixStream>>,
    connection_count: usize,
    sender: SyncSender<Numbered>,
    messages: Receiver<Numbered>,
    plan: Arc<Plan>,
    intake: Intake,
}

impl BuiltinTracer {
    /// Gets ready for processes on a machine that has these GPUs. Nothing is counted yet.
    pub(crate) fn start(devices: Vec<Device>) -> io::Result<Self> {
        let name = format!("gpmu-{}-{:016x}", process::id(), fastrand::u64(..));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        let (sender, messages) = mpsc::sync_channel(WAITING_MESSAGES);
        Ok(Self {
            library: Library::install()?,
            name,
            listener: Some(listener),
            connections: HashMap::new(),
            connection_count: 0,
            sender,
            messages,
            plan: Arc::default(),
            intake: Intake::new(devices),
        })
    }

    /// Has the processes count for each dispatch. None may have been started yet.
    pub(crate) fn count(&mut self, plan: Plan) {
        self.plan = Arc::new(plan);
    }

    fn is_counting(&self) -> bool {
        !self.plan.gpus.is_empty()
    }

    /// Returns the variables that a program needs to be traced.
    pub(crate) fn environment(&self) -> Environment {
        let counts = u8::from(self.is_counting()).to_string();
        let mut environment = self.library.environment();
        environment.push((gpmu_wire::ADDRESS_VARIABLE, self.name.clone().into()));
        environment.push((gpmu_wire::COUNTS_VARIABLE, counts.into()));
        environment
    }

    /// Takes new processes, and moves what has arrived into the profile.
    pub(crate) fn drain(&mut self, profile: &mut Profile) {
        self.accept(profile);
        for _ in 0..MAX_MESSAGES_PER_DRAIN {
            let Ok(numbered) = self.messages.try_recv() else {
                return;
            };
            self.take(numbered, profile);
        }
    }

    /// Takes all that has been sent, cuts off the processes that still run, and says what is
    /// missing.
    pub(crate) fn finish(&mut self, profile: &mut Profile) {
        self.accept(profile);
        self.listener = None;
        for socket in self.connections.values() {
            // What is in the socket can still be read. This fails only if it is closed already.
            let _ = socket.shutdown(Shutdown::Read);
        }
        while !self.connections.is_empty() {
            // There is a sender, so this cannot fail.
            if let Ok(numbered) = self.messages.recv() {
                self.take(numbered, profile);
            }
        }
        self.intake.finish(self.is_counting(), profile);
    }

    fn take(&mut self, numbered: Numbered, profile: &mut Profile) {
        if matches!(numbered.message, Message::Closed) {
            self.connections.remove(&numbered.connection);
        }
        self.intake
            .add(numbered.connection, numbered.message, profile);
    }

    fn accept(&mut self, profile: &mut Profile) {
        while let Some(Ok((socket, _))) = self.listener.as_ref().map(UnixListener::accept) {
            // Every user can reach an abstract socket.
            let peer = getsockopt(&socket, sockopt::PeerCredentials);
            if !peer.is_ok_and(|peer| peer.uid() == geteuid().as_raw()) {
                profile.problem("a process of another user is not traced");
            } else if let Err(error) = self.serve(Arc::new(socket)) {
                profile.problem(format!("a process is not traced: {error}"));
            }
        }
    }

    fn serve(&mut self, socket: Arc<UnixStream>) -> io::Result<()> {
        socket.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let connection = self.connection_count;
        let stream = Arc::clone(&socket);
        let plan = Arc::clone(&self.plan);
        let sender = self.sender.clone();
        thread::Builder::new()
            .name("tracer".into())
            .spawn(move || {
                connection::serve(&*stream, &*stream, &plan, |message| {
                    // This fails only if the recording is over.
                    let _ = sender.send(Numbered {
                        connection,
                        message,
                    });
                });
            })?;
        self.connection_count += 1;
        self.connections.insert(connection, socket);
        Ok(())
    }
}

impl Drop for BuiltinTracer {
    /// A process stops counting when its connection closes, which must not come long after the
    /// GPUs have been given up.
    fn drop(&mut self) {
        for socket in self.connections.values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
