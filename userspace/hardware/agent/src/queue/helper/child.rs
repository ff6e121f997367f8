//! The helper's side: it creates a KFD queue, and runs on it what the agent sends.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use gpmu_uapi::System;
use pmu_core::chip::Arch;

use super::messages::{Channel, Failure, NextJob, Reply, Request};
use crate::fault::Fault;
use crate::pm4::Job;
use crate::queue::backend::{KernelQueue, Queue};
use crate::queue::client::KfdClient;
use crate::queue::kfd::KfdQueue;
use crate::queue::spec::QueueSpec;

/// Acts as a helper on the devices of `system`, until the agent closes this process's standard
/// input. A [`HelperCommand`](super::HelperCommand) must start a program that calls this.
pub fn serve(system: &dyn System) -> io::Result<()> {
    // The process was started as /proc/self/exe, and would show as "exe" among the GPU's clients.
    nix::sys::prctl::set_name(c"gpmu-queue")?;
    // A reset is expected to kill the helper, which should then leave no core dump.
    nix::sys::prctl::set_dumpable(false)?;
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    match answer_requests(system, &mut Channel::new(socket.into())) {
        Err(error) if has_agent_gone(&error) => Ok(()),
        outcome => outcome,
    }
}

fn has_agent_gone(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}

fn answer_requests(system: &dyn System, channel: &mut Channel) -> io::Result<()> {
    let Request::Open(spec) = channel.receive()? else {
        return Err(io::Error::other("the first request opens no queue"));
    };
    let mut helper = match Helper::open(system, &spec) {
        Ok(helper) => helper,
        Err(fault) => return channel.send(&Reply::Failed(Failure::new(fault, false))),
    };
    let results = helper.queue.results_range();
    channel.send(&Reply::Opened { results })?;
    loop {
        let reply = match helper.answer(channel.receive()?) {
            Ok(reply) => reply,
            Err(fault) => Reply::Failed(Failure::new(fault, helper.queue.is_bystander())),
        };
        channel.send_with_dwords(&reply, &std::mem::take(&mut helper.unsent_results))?;
    }
}

struct Helper {
    queue: KfdQueue,
    arch: Arch,
    last_job: Option<Job>,
    /// The dwords that follow the next reply.
    unsent_results: Vec<u32>,
}

impl Helper {
    fn open(system: &dyn System, spec: &QueueSpec) -> Result<Self, Fault> {
        let client = KfdClient::connect(system, spec)?;
        Ok(Self {
            queue: KfdQueue::new(client, spec)?,
            arch: spec.arch()?,
            last_job: None,
            unsent_results: Vec::new(),
        })
    }

    fn answer(&mut self, request: Request) -> Result<Reply, Fault> {
        match request {
            Request::Open(_) => Err(Fault::failed("its helper has a queue already")),
            Request::Run { job, deadline_ns } => self.run(job, deadline_ns),
            Request::RunKernel { waves } => {
                let ticks = self.queue.run_kernel(waves)?;
                Ok(Reply::KernelFinished { ticks })
            }
        }
    }

    fn run(&mut self, next_job: Option<NextJob>, deadline_ns: u64) -> Result<Reply, Fault> {
        let must_submit = next_job.is_some();
        if let Some(NextJob::Packets(packets)) = next_job {
            // The packets are checked again, since nothing else stands between them and the GPU.
            let checked = Job::checked(self.arch, self.queue.results_range(), packets);
            self.last_job = Some(checked?);
        }
        let Some(job) = &self.last_job else {
            return Err(Fault::failed("its helper was given no job"));
        };
        if must_submit {
            self.queue.submit(job)?;
        }
        let has_finished = self.queue.wait(deadline_ns)?;
        if !has_finished {
            return Ok(Reply::StillRunning);
        }
        let written = job.written();
        let dword_count = (written.end - written.start) as usize / size_of::<u32>();
        self.unsent_results = self.queue.read_results(written.start, dword_count)?;
        Ok(Reply::Finished {
            address: written.start,
            dword_count,
        })
    }
}
