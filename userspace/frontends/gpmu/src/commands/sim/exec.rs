//! `gpmu sim exec`, which runs an unmodified ROCm program on a simulated GPU.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use gpmu_record::child::{self, Supervisor};
use gpmu_sim::socket::{self, Client};

use crate::context::{Context, stderr_log};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show the program this GPU, by the number of its PMU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
    /// Return when the program ends, instead of a few polls after its last wave
    #[arg(long)]
    no_linger: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let socket = context.backend().simulator_socket()?;
    let topology_folder = gpmu_scratch::folder()?;
    // The supervisor has a thread, which must not be among those whose calls are intercepted.
    let supervisor = Supervisor::new(&stderr_log())?.tied();
    let run_program = || {
        output::say(
            "the GPU is simulated, and executes no kernel: the program's results are wrong, \
             and every count but that of waves is invented",
        );
        let mut command = child::command(&arguments.program);
        if let Some(command) = &mut command {
            command.env(socket::VARIABLE, &socket);
        }
        supervisor.run(command)
    };
    let status = gpmu_sim::exec::run(&socket, arguments.gpu, topology_folder.path(), run_program)??;
    if !arguments.no_linger {
        Client(&socket).linger(arguments.gpu)?;
    }
    Ok(status)
}
