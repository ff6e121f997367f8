//! `gpmu job`, which tells what a job has used of its GPUs. It is made for Slurm's prolog and
//! epilog.

mod gpus;
mod table;

use std::env;

use anyhow::{Result, bail, ensure};
use gpmu_fleet::Gpu;
use gpmu_fleet::job::{Account, JobError, JobId, Started};
use gpmu_uapi::now_ns;

use self::gpus::GpuList;
use crate::backend::Backend;
use crate::context::Context;
use crate::output;
use crate::sensors::{self, JobsOption};
use crate::usage::Usage;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Start adding up what a job uses
    Start {
        /// Give the job this id
        #[arg(env = "SLURM_JOB_ID", hide_env_values = true)]
        id: JobId,
        /// Count these GPUs or partitions, such as 0,4-7 [default: all, or in Slurm's prolog none]
        #[arg(
            long,
            value_name = "LIST",
            env = "SLURM_JOB_GPUS",
            hide_env_values = true
        )]
        gpu: Option<GpuList>,
        /// Name the job's user
        #[arg(
            long,
            value_name = "NAME",
            env = "SLURM_JOB_USER",
            hide_env_values = true
        )]
        user: Option<String>,
        #[command(flatten)]
        jobs: JobsOption,
    },
    /// Stop a job, and show what it has used of each GPU
    Stop {
        /// Stop the job with this id
        #[arg(env = "SLURM_JOB_ID", hide_env_values = true)]
        id: JobId,
        #[command(flatten)]
        jobs: JobsOption,
    },
    /// Show what jobs have used, whether they run or have stopped
    Show {
        /// Show only the job with this id
        id: Option<JobId>,
        #[command(flatten)]
        jobs: JobsOption,
    },
}

/// Returns whether this process is a part of a prolog or an epilog that slurmd runs.
fn is_run_by_slurmd() -> bool {
    env::var("SLURM_SCRIPT_CONTEXT").is_ok_and(|context| context.ends_with("_slurmd"))
}

pub(crate) fn run(context: &Context, command: Command) -> Result<()> {
    let outcome = match command {
        Command::Start {
            id,
            gpu,
            user,
            jobs,
        } => start(context.backend(), &id, gpu, user, &jobs),
        Command::Stop { id, jobs } => stop(context, &id, &jobs),
        Command::Show { id, jobs } => return show(context, id, &jobs),
    };
    match outcome {
        // Slurm would drain the node if its prolog or its epilog failed.
        Err(error) if is_run_by_slurmd() => {
            output::warn(format_args!("this job has no summary: {error:#}"));
            Ok(())
        }
        outcome => outcome,
    }
}

/// Reads every GPU once.
fn read_gpus(backend: &Backend, integrated: bool) -> Result<Vec<Gpu>> {
    if backend.has_own_simulator()? {
        bail!(Usage(
            "a simulator of this command would end with it; start one with 'gpmu --sim GPU serve', \
             and set GPMU_SIM as that says"
                .into()
        ));
    }
    sensors::read_once(backend, integrated)
}

fn start(
    backend: &Backend,
    id: &JobId,
    list: Option<GpuList>,
    user: Option<String>,
    jobs: &JobsOption,
) -> Result<()> {
    let list = match list {
        Some(list) => list,
        // Slurm names the GPUs of every job that has any.
        None if is_run_by_slurmd() => GpuList::Only(Vec::new()),
        None => GpuList::All,
    };
    if list == GpuList::Only(Vec::new()) {
        output::say(format_args!("job {id} has no GPUs"));
        return Ok(());
    }
    let gpus = read_gpus(backend, list != GpuList::All)?;
    ensure!(
        !gpus.is_empty(),
        "no AMD GPU was found; for a simulated one, set GPMU_SIM as 'gpmu --sim GPU serve' says"
    );
    let indices = list.select(&gpus)?;
    let account = Account::open(id, user, &gpus, &indices, backend.is_simulated()?);
    if jobs.store().start(id, &account)? == Started::Before {
        output::warn(format_args!(
            "job {id} has been started before, and goes on"
        ));
    }
    Ok(())
}

fn stop(context: &Context, id: &JobId, jobs: &JobsOption) -> Result<()> {
    let store = jobs.store();
    // A job without GPUs has no account, and its epilog need not read any.
    match store.get(id) {
        Err(JobError::Unknown { .. }) if is_run_by_slurmd() => {
            return table::print(context.format(), &[]);
        }
        account => account?,
    };
    let backend = context.backend();
    let is_simulated = backend.is_simulated()?;
    let end_ns = now_ns();
    let gpus = read_gpus(backend, true)?;
    let account = store.stop(id, |account| {
        if account.is_current(is_simulated) {
            account.advance(&gpus, end_ns);
        } else {
            output::warn(format_args!(
                "job {id} is of an earlier boot or of other GPUs, so it ends at its last reading"
            ));
        }
    })?;
    table::print(context.format(), &[account])
}

fn show(context: &Context, id: Option<JobId>, jobs: &JobsOption) -> Result<()> {
    let store = jobs.store();
    if let Some(id) = id {
        return table::print(context.format(), &[store.get(&id)?]);
    }
    let mut accounts = Vec::new();
    for account in store.all()? {
        match account {
            Ok(account) => accounts.push(account),
            Err(error) => output::warn(error),
        }
    }
    if accounts.is_empty() {
        output::say("there is no job; 'gpmu job start' starts one");
    }
    table::print(context.format(), &accounts)
}
