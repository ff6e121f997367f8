//! Serves the traced processes of a recording.

use std::collections::HashMap;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{io, thread};

use gpmu_profile::Profile;
use gpmu_wire::vulkan::Job;

use super::connection::{self, Message};
use super::intake::{Api, Intake, LocalGpu};
use super::library::Library;
use super::plan::Plan;
use super::socket::Socket;
use crate::child::Environment;

/// So many messages wait for the recorder. Any more wait in the processes that sent them.
const WAITING_MESSAGES: usize = 1 << 16;
/// At most so many are taken at a time, so that a busy program cannot hold up the other sources.
const MAX_MESSAGES_PER_DRAIN: usize = 500_000;

/// A message, with the number of its connection.
struct Numbered {
    connection: usize,
    message: Message,
}

/// The HIP tracer or the Vulkan layer, as a source of a recording.
pub(crate) struct BuiltinTracer {
    library: Library,
    socket: Socket,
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
    pub(crate) fn start(api: Api, gpus: Vec<LocalGpu>) -> io::Result<Self> {
        let socket = Socket::bind()?;
        socket.listener.set_nonblocking(true)?;
        let (sender, messages) = mpsc::sync_channel(WAITING_MESSAGES);
        Ok(Self {
            library: match api {
                Api::Hip => Library::hip_tracer()?,
                Api::Vulkan => Library::vulkan_layer(Job::Time)?,
            },
            socket,
            connections: HashMap::new(),
            connection_count: 0,
            sender,
            messages,
            plan: Arc::default(),
            intake: Intake::new(api, gpus),
        })
    }

    /// Has the processes count for each dispatch. None may have been started yet.
    pub(crate) fn count(&mut self, plan: Plan) {
        self.plan = Arc::new(plan);
    }

    pub(crate) fn api(&self) -> Api {
        self.intake.api()
    }

    fn is_counting(&self) -> bool {
        !self.plan.gpus.is_empty()
    }

    /// Returns the variables that a program needs to be traced.
    pub(crate) fn environment(&self) -> Environment {
        let counts = u8::from(self.is_counting()).to_string();
        let mut environment = self.library.environment.clone();
        environment.push((gpmu_wire::ADDRESS_VARIABLE, self.socket.name.clone().into()));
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
        self.socket.close();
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
        while let Ok(peer) = self.socket.accept() {
            let Some(peer) = peer else {
                profile.problem("a process of another user is not traced");
                continue;
            };
            if let Err(error) = self.serve(Arc::new(peer.stream)) {
                profile.problem(format!("a process is not traced: {error}"));
            }
        }
    }

    fn serve(&mut self, socket: Arc<UnixStream>) -> io::Result<()> {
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
