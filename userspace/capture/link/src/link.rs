//! The connection to the recorder, with the reports that wait to be sent.
//!
//! Reports wait in a buffer, so a slow recorder never holds up the program. If the buffer is full,
//! dispatches and copies are only counted. If the recorder has gone, the link is closed, and takes
//! everything without doing anything.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;
use std::{env, process};

use gpmu_wire::{Answer, Loss, Notice, Question, Report, frame};

use crate::os;

/// So much may wait, not counting code objects. It holds about 300,000 dispatches.
pub const BUFFER_BYTES: usize = 16 << 20;
/// An empty buffer gives back all its memory but this much.
const KEPT_CAPACITY_BYTES: usize = 1 << 20;
/// A recorder that takes longer than this to read or to answer a question is given up.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// `gpmu sim exec` sets this variable for its program.
const SIMULATOR_VARIABLE: &str = "GPMU_SIM";

/// Something that is described to each recorder once.
#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    /// A GPU, by its id.
    Gpu(u32),
    /// A code object, by its id.
    Code(u32),
    /// A kernel, by its id.
    Kernel(u32),
}

/// A connection to the recorder. The default is a closed one.
#[derive(Default)]
pub struct Link {
    socket: Option<UnixStream>,
    buffer: Vec<u8>,
    /// The start of the buffer has been sent already.
    sent_bytes: usize,
    /// How much code has been put into the buffer since it was last empty.
    code_bytes: usize,
    described: HashSet<Subject>,
    /// The losses that have not been reported yet.
    losses: BTreeMap<Loss, u64>,
    /// Whether the last report has been queued.
    has_said_goodbye: bool,
}

impl Link {
    /// Connects to the recorder that the environment names. Without one, the link is closed.
    pub fn from_environment() -> Self {
        match env::var(gpmu_wire::ADDRESS_VARIABLE) {
            Ok(name) => connect(&name).map_or_else(|_| Self::default(), Self::new),
            Err(_) => Self::default(),
        }
    }

    /// Makes a link of a socket that does not block.
    pub fn new(socket: UnixStream) -> Self {
        let mut link = Self {
            socket: Some(socket),
            ..Self::default()
        };
        link.send(&Report::Hello {
            version: gpmu_wire::VERSION,
            pid: process::id(),
            is_simulated: env::var_os(SIMULATOR_VARIABLE).is_some(),
        });
        link.flush();
        link
    }

    /// Returns whether the recorder is still connected.
    pub fn is_open(&self) -> bool {
        self.socket.is_some()
    }

    /// Returns whether reports still reach the recorder.
    pub fn takes_reports(&self) -> bool {
        self.is_open() && !self.has_said_goodbye
    }

    /// Returns how much waits to be sent.
    pub fn unsent_bytes(&self) -> usize {
        self.buffer.len() - self.sent_bytes
    }

    /// Queues a report that must not be lost. Such reports are few.
    pub fn send(&mut self, report: &Report) {
        if self.takes_reports() {
            frame::write(&mut self.buffer, report, &[]);
        }
    }

    /// Queues a dispatch or a copy, if there is room.
    pub fn send_event(&mut self, report: &Report) {
        if self.unsent_bytes() < BUFFER_BYTES + self.code_bytes {
            self.send(report);
        } else {
            self.lose(Loss::BufferFull, 1);
        }
    }

    /// Queues something that the user should know of.
    pub fn notify(&mut self, notice: Notice) {
        self.send(&Report::Notice(notice));
    }

    /// Counts things that are missing from the recording.
    pub fn lose(&mut self, loss: Loss, count: usize) {
        if count > 0 {
            *self.losses.entry(loss).or_default() += count as u64;
        }
    }

    /// Returns whether the recorder has yet to hear of a subject. The caller then describes it.
    pub fn is_new(&mut self, subject: Subject) -> bool {
        self.takes_reports() && self.described.insert(subject)
    }

    /// Queues a report with the code that belongs to it.
    pub fn send_code(&mut self, report: &Report, code: &[u8]) {
        if self.takes_reports() {
            frame::write(&mut self.buffer, report, code);
            self.code_bytes += code.len();
        }
    }

    /// Sends as much as the socket takes at once, and notices if the recorder has gone. Returns
    /// whether anything was sent.
    pub fn flush(&mut self) -> bool {
        // Losses wait for an empty buffer, so that their reports cannot pile up in a full one.
        if self.buffer.is_empty() {
            self.report_losses();
        }
        match self.check_recorder().and_then(|()| self.send_buffer()) {
            Ok(has_sent) => has_sent,
            Err(_) => {
                *self = Self::default();
                false
            }
        }
    }

    /// Asks a question, and waits for the answer. If none comes, the link is closed.
    pub fn ask(&mut self, question: Question) -> Option<Answer> {
        self.send(&Report::Question(question));
        let answer = self.wait_for_answer().ok();
        if answer.is_none() {
            *self = Self::default();
        }
        answer
    }

    /// Queues the last report. The link should be dropped once that has been sent.
    pub fn say_goodbye(&mut self) {
        self.report_losses();
        self.send(&Report::Goodbye);
        self.has_said_goodbye = true;
    }

    /// Sends a last notice, as far as that can be done without waiting.
    pub fn close_with(mut self, notice: Notice) {
        self.notify(notice);
        self.say_goodbye();
        self.flush();
    }

    fn report_losses(&mut self) {
        for (loss, count) in std::mem::take(&mut self.losses) {
            self.send(&Report::Lost(loss, count));
        }
    }

    fn socket(&self) -> io::Result<&UnixStream> {
        self.socket.as_ref().ok_or(ErrorKind::NotConnected.into())
    }

    /// The recorder says nothing unasked, so there is something to read only if it has gone.
    fn check_recorder(&self) -> io::Result<()> {
        match self.socket()?.read(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            _ => Err(ErrorKind::ConnectionAborted.into()),
        }
    }

    fn send_buffer(&mut self) -> io::Result<bool> {
        let mut has_sent = false;
        while self.unsent_bytes() > 0 {
            match os::send(self.socket()?, &self.buffer[self.sent_bytes..]) {
                Ok(bytes) => self.sent_bytes += bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
            has_sent = true;
        }
        // Moving the rest costs no more than sending the start did.
        if self.sent_bytes >= self.unsent_bytes() {
            self.buffer.drain(..self.sent_bytes);
            self.sent_bytes = 0;
        }
        if self.buffer.is_empty() {
            self.buffer.shrink_to(KEPT_CAPACITY_BYTES);
            self.code_bytes = 0;
        }
        Ok(has_sent)
    }

    fn wait_for_answer(&mut self) -> io::Result<Answer> {
        self.socket()?.set_nonblocking(false)?;
        self.send_buffer()?;
        if self.unsent_bytes() > 0 {
            return Err(ErrorKind::TimedOut.into());
        }
        let mut socket = self.socket()?;
        let answer = frame::read(&mut socket)?.message;
        socket.set_nonblocking(true)?;
        Ok(answer)
    }
}

fn connect(name: &str) -> io::Result<UnixStream> {
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    // Anyone can take the name of a recorder that has ended, and would be sent the program's code.
    if !os::is_trusted(&socket) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    socket.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    socket.set_write_timeout(Some(ANSWER_TIMEOUT))?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
