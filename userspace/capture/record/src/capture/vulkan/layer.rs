//! Serves the Vulkan layer during a capture: takes the names of pipelines, and hands out triggers.

use std::io::{self, BufReader, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use gpmu_wire::vulkan::Job;
use gpmu_wire::{Answer, Notice, Question, Report, frame};
use parking_lot::Mutex;
use procfs::process::Process;

use super::probe::try_to_present;
use super::state::{State, Trigger};
use crate::builtin::{Library, Peer, Socket, warnings};
use crate::child::Environment;

/// The layer asks for triggers every 20 ms. One that is late still gets a short window.
const DELIVERY_TIME: Duration = Duration::from_millis(500);

/// The layer's files and its socket. Dropping this refuses further connections.
pub(super) struct LayerServer {
    library: Library,
    socket: Arc<Socket>,
}

impl LayerServer {
    pub(super) fn start(job: Job, state: &Arc<Mutex<State>>) -> io::Result<Self> {
        let server = Self {
            library: Library::vulkan_layer(job)?,
            socket: Arc::new(Socket::bind()?),
        };
        let probe = match job {
            Job::Trigger => server.library.add_vulkan_probe()?,
            _ => PathBuf::new(),
        };
        let socket = Arc::clone(&server.socket);
        let state = Arc::clone(state);
        thread::Builder::new().spawn(move || {
            while let Ok(peer) = socket.accept() {
                if let Some(peer) = peer {
                    let connection = Connection::new(peer, Arc::clone(&state), probe.clone());
                    // Without a thread the connection is closed, and the process goes on alone.
                    let _ = thread::Builder::new().spawn(|| connection.serve());
                }
            }
        })?;
        Ok(server)
    }

    /// Returns the variables that make a program load the layer.
    pub(super) fn environment(&self) -> Environment {
        let mut environment = self.library.environment.clone();
        environment.push((gpmu_wire::ADDRESS_VARIABLE, self.socket.name.clone().into()));
        environment
    }
}

impl Drop for LayerServer {
    fn drop(&mut self) {
        self.socket.close();
    }
}

/// The connection of one device, or of an instance that is about to be made.
struct Connection {
    peer: Peer,
    state: Arc<Mutex<State>>,
    probe: PathBuf,
    last_trigger: Option<Trigger>,
    /// Whether the device is acting on that trigger.
    is_busy: bool,
    /// How many captures had been saved when it got that trigger.
    earlier_captures: usize,
}

impl Connection {
    fn new(peer: Peer, state: Arc<Mutex<State>>, probe: PathBuf) -> Self {
        Self {
            peer,
            state,
            probe,
            last_trigger: None,
            is_busy: false,
            earlier_captures: 0,
        }
    }

    fn serve(mut self) {
        let names = process_names(self.peer.pid);
        self.state.lock().program_names.extend(names);
        let has_said_goodbye = self.run().is_ok();
        if self.is_busy && !has_said_goodbye {
            let mut state = self.state.lock();
            state.take_announced_files();
            state.was_cut_short |= state.files.seen == self.earlier_captures;
        }
        self.set_busy(false);
    }

    /// Serves the layer until its goodbye.
    fn run(&mut self) -> io::Result<()> {
        let mut input = BufReader::new(self.peer.stream.try_clone()?);
        loop {
            match frame::read(&mut input)?.message {
                Report::Hello { version, .. } if version != gpmu_wire::VERSION => return Ok(()),
                Report::Goodbye => return Ok(()),
                Report::PipelineName { hash, name } => {
                    self.state.lock().pipelines.insert(hash, name);
                }
                Report::Notice(notice) => self.pass_on(&notice),
                Report::Question(question) => {
                    let mut bytes = Vec::new();
                    frame::write(&mut bytes, &self.answer(&question)?, &[]);
                    self.peer.stream.write_all(&bytes)?;
                }
                _ => {}
            }
        }
    }

    fn pass_on(&self, notice: &Notice) {
        let state = self.state.lock();
        // If RADV has said why it saves nothing, the layer's guess would only mislead.
        if matches!(notice, Notice::CaptureRepeated(_)) && state.stderr.last_failure.is_some() {
            return;
        }
        state
            .log
            .warn(warnings::of_notice(notice, self.peer.pid as u32));
    }

    fn answer(&mut self, question: &Question) -> io::Result<Answer> {
        match question {
            Question::CanPresent => {
                let outcome = try_to_present(&self.probe, self.peer.pid);
                let mut state = self.state.lock();
                if let Err(cause) = &outcome {
                    let cause = format!("a headless swapchain does not work here ({cause})");
                    state.fallback_cause = Some(cause);
                }
                Ok(Answer::CanPresent(outcome.is_ok()))
            }
            Question::Trigger => {
                let latest = self.state.lock().trigger;
                let is_new = std::mem::replace(&mut self.last_trigger, latest) != latest;
                let is_fresh = |trigger: &Trigger| {
                    is_new && trigger.time.elapsed() < trigger.window.max(DELIVERY_TIME)
                };
                let window = latest.filter(is_fresh).map(|trigger| trigger.window);
                self.set_busy(window.is_some());
                Ok(Answer::Trigger(window))
            }
            Question::Captures => {
                let mut state = self.state.lock();
                state.take_announced_files();
                if !state.stderr.is_radv_enabled {
                    state.take_unannounced_files();
                }
                Ok(Answer::Captures(state.files.seen))
            }
            Question::Gpu(_) | Question::Queue { .. } | Question::Kernel(_) => {
                Err(io::ErrorKind::InvalidData.into())
            }
        }
    }

    fn set_busy(&mut self, is_busy: bool) {
        let was_busy = std::mem::replace(&mut self.is_busy, is_busy);
        let mut state = self.state.lock();
        self.earlier_captures = state.files.seen;
        state.busy_devices = state.busy_devices + usize::from(is_busy) - usize::from(was_busy);
    }
}

/// Returns the file names of a process's program and of its first argument. Mesa names a capture
/// after one of them.
fn process_names(pid: i32) -> Vec<String> {
    let Ok(process) = Process::new(pid) else {
        return Vec::new();
    };
    let first_argument = process.cmdline().unwrap_or_default().into_iter().next();
    let paths = process
        .exe()
        .into_iter()
        .chain(first_argument.map(PathBuf::from));
    paths
        .filter_map(|path| Some(path.file_name()?.to_string_lossy().into()))
        .collect()
}
