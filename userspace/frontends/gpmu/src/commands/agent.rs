//! `gpmu agent`, which programs the counters for the module, and the helper that holds its queues.

use std::path::Path;

use anyhow::Result;
use gpmu_agent::helper;
use gpmu_agent::service::Service;
use gpmu_sim::remote::Attached;
use gpmu_uapi::Host;

use crate::backend::Backend;
use crate::context::Context;

pub(crate) fn run(context: &Context) -> Result<()> {
    // Connect first, so that even a bad configuration is explained in the kernel's log.
    let service = Service::connect()?;
    let outcome = serve(context.backend(), &service);
    if let Err(error) = &outcome {
        service.log(&format!("{error:#}"));
        // `modprobe` waits for the agent, and no GPU is going to be added.
        service.set_ready();
    }
    outcome
}

fn serve(backend: &Backend, service: &Service) -> Result<()> {
    let config = backend.config()?;
    if backend.serve_simulator_at(&config.sim_socket)? {
        service.log("all GPUs and counts are simulated");
    }
    service.serve(&backend.direct_system()?, &backend.settings()?)?;
    Ok(())
}

/// Holds a KFD queue for the parent process, on a real GPU or on the simulator at `socket`.
pub(crate) fn run_helper(socket: Option<&Path>) -> Result<()> {
    match socket {
        Some(socket) => helper::serve(&Attached::new(socket)?)?,
        None => helper::serve(&Host::new("/sys"))?,
    }
    Ok(())
}
