//! `gpmu agent`.

use anyhow::Result;
use gpmu_agent::service::Service;

use crate::context::Context;

fn serve(context: &Context, service: &Service) -> Result<()> {
    let config = context.config()?;
    if let Some(machine) = context.machine()? {
        gpmu_sim::socket::serve(machine.clone(), &config.sim_socket)?;
        service.log("all GPUs and counts are simulated");
    }
    service.run(&context.own_system()?, &config);
    Ok(())
}

pub(crate) fn run(context: &Context) -> Result<()> {
    // Connect first, so that even a bad configuration is explained in the kernel's log.
    let service = Service::connect()?;
    serve(context, &service).inspect_err(|error| {
        service.log(&format!("{error:#}"));
        service.set_ready();
    })
}
