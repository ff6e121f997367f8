//! The agent's side: a queue whose jobs a helper process runs.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use gpmu_uapi::now_ns;
use nix::sys::signal::Signal;
use pmu_core::cause::Cause;

use super::command::HelperCommand;
use super::messages::{Channel, NextJob, Reply, Request};
use crate::fault::Fault;
use crate::pm4::{Job, JobId};
use crate::queue::backend::{KernelQueue, Queue, RESULT_AREAS_BYTES};
use crate::queue::kfd::KERNEL_TIMEOUT_NS;
use crate::queue::spec::QueueSpec;

/// How long a helper may take to answer, beyond any wait that it was asked for. Creating and
/// destroying a queue wait for the GPU's scheduler, to which KFD gives 9 s.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(12);

/// A helper that has been started. Dropping this ends it.
struct Process {
    /// There is none once the helper has ended, or has been given up.
    child: Option<Child>,
    channel: Channel,
    read_timeout: Duration,
}

impl Process {
    fn spawn(command: &HelperCommand) -> io::Result<Self> {
        let (socket, helpers_socket) = UnixStream::pair()?;
        socket.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let child = Command::new(&command.program)
            .arg0("gpmu")
            .args(&command.arguments)
            .stdin(OwnedFd::from(helpers_socket))
            .stdout(Stdio::null())
            // Ctrl-C must leave the helper alive, since it has yet to stop the counters.
            .process_group(0)
            .spawn()?;
        Ok(Self {
            child: Some(child),
            channel: Channel::new(socket),
            read_timeout: Duration::ZERO,
        })
    }

    /// Sends a request that has the helper wait for up to `wait_ns`, and returns the reply.
    fn exchange(&mut self, request: &Request, wait_ns: u64) -> Result<Reply, Fault> {
        // Whole seconds keep the time-out the same from poll to poll.
        let wait = Duration::from_secs(Duration::from_nanos(wait_ns).as_secs() + 1);
        self.try_exchange(request, wait + ANSWER_TIMEOUT)
            .map_err(|error| self.explain(&error))
    }

    fn try_exchange(&mut self, request: &Request, timeout: Duration) -> io::Result<Reply> {
        if timeout != self.read_timeout {
            self.channel.stream().set_read_timeout(Some(timeout))?;
            self.read_timeout = timeout;
        }
        self.channel.send(request)?;
        self.channel.receive()
    }

    /// Ends a helper whose socket has failed, and returns what happened to it.
    fn explain(&mut self, error: &io::Error) -> Fault {
        if error.kind() == ErrorKind::WouldBlock {
            self.abandon();
            return Fault::new(Cause::Halted, "its helper process hangs in the driver");
        }
        match self.end() {
            Some(status) if status.signal() == Some(Signal::SIGBUS as i32) => {
                Fault::new(Cause::Reset, "it was reset, which unmapped its doorbell")
            }
            Some(status) => Fault::failed(format!("its helper process ended with {status}")),
            None => Fault::failed(format!("its helper process does not answer: {error}")),
        }
    }

    /// Has the helper end, and returns its status, unless that takes too long.
    fn end(&mut self) -> Option<ExitStatus> {
        self.child.as_ref()?;
        // The helper sees the end of its input, and its own end of the socket closes as it exits.
        let mut stream = self.channel.stream();
        let closed = stream
            .shutdown(Shutdown::Write)
            .and_then(|()| io::copy(&mut stream, &mut io::sink()));
        if closed.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.abandon();
        }
        self.child.take()?.wait().ok()
    }

    /// Kills the helper without waiting for it, since a process in a driver may never end.
    fn abandon(&mut self) {
        if let Some(mut child) = self.child.take() {
            // If either fails, the helper stays until this process ends.
            let _ = child.kill();
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

pub(crate) struct HelperQueue {
    process: Process,
    results: Range<u64>,
    /// The job that has been submitted, but not sent. It goes with the wait that follows.
    unsent_job: Option<NextJob>,
    last_job: Option<JobId>,
    /// What the last job has written, from `written_address` on.
    written: Vec<u32>,
    written_address: u64,
    is_bystander: bool,
}

fn unexpected_reply() -> Fault {
    Fault::failed("its helper process gave an answer of the wrong kind")
}

impl HelperQueue {
    pub(crate) fn start(command: &HelperCommand, spec: QueueSpec) -> Result<Self, Fault> {
        let process = Process::spawn(command)
            .map_err(|error| Fault::failed(format!("starting a helper process: {error}")))?;
        let mut queue = Self {
            process,
            results: 0..0,
            unsent_job: None,
            last_job: None,
            written: Vec::new(),
            written_address: 0,
            is_bystander: false,
        };
        let Reply::Opened { results } = queue.ask(&Request::Open(spec), 0)? else {
            return Err(unexpected_reply());
        };
        queue.results = results;
        Ok(queue)
    }

    fn ask(&mut self, request: &Request, wait_ns: u64) -> Result<Reply, Fault> {
        match self.process.exchange(request, wait_ns)? {
            Reply::Failed(failure) => {
                self.is_bystander = failure.is_bystander;
                Err(failure.into_fault())
            }
            reply => Ok(reply),
        }
    }
}

impl Queue for HelperQueue {
    fn results_range(&self) -> Range<u64> {
        self.results.clone()
    }

    fn read_results(&self, gpu_address: u64, dwords: usize) -> Result<Vec<u32>, Fault> {
        let first = gpu_address.wrapping_sub(self.written_address) as usize / size_of::<u32>();
        match self.written.get(first..first.saturating_add(dwords)) {
            Some(results) => Ok(results.to_vec()),
            None => Err(Fault::failed("its helper process sent too few results")),
        }
    }

    fn submit(&mut self, job: &Job) -> Result<(), Fault> {
        let is_same = self.last_job.replace(job.id()) == Some(job.id());
        self.unsent_job = Some(if is_same {
            NextJob::Same
        } else {
            NextJob::Packets(job.packets().to_vec())
        });
        Ok(())
    }

    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault> {
        let job = self.unsent_job.take();
        let wait_ns = deadline_ns.saturating_sub(now_ns());
        match self.ask(&Request::Run { job, deadline_ns }, wait_ns)? {
            Reply::Finished {
                address,
                dword_count,
            } if dword_count <= RESULT_AREAS_BYTES / size_of::<u32>() => {
                self.written_address = address;
                self.written.resize(dword_count, 0);
                let received = self.process.channel.receive_dwords(&mut self.written);
                received.map_err(|error| self.process.explain(&error))?;
                Ok(true)
            }
            Reply::StillRunning => Ok(false),
            _ => Err(unexpected_reply()),
        }
    }

    fn is_bystander(&self) -> bool {
        self.is_bystander
    }
}

impl KernelQueue for HelperQueue {
    fn run_kernel(&mut self, waves: u32) -> Result<u64, Fault> {
        match self.ask(&Request::RunKernel { waves }, KERNEL_TIMEOUT_NS)? {
            Reply::KernelFinished { ticks } => Ok(ticks),
            _ => Err(unexpected_reply()),
        }
    }
}
