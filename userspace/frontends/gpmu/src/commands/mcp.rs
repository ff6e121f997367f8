//! `gpmu mcp`: the Model Context Protocol server, on stdin and stdout.

use std::io::{self, BufReader};
use std::sync::Arc;

use anyhow::Result;
use gpmu_mcp::Settings;
use gpmu_session::Options;

use crate::context::{Context, stderr_log};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Let clients start programs, with the profile_start tool
    #[arg(long, alias = "allow-exec")]
    allow_run: bool,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let definitions = context.definitions();
    let settings = Settings {
        session: Options {
            constants: definitions.constants().to_vec(),
            library: Arc::new(definitions.library()?),
            families: Arc::new(definitions.families()?),
            ..Options::default()
        },
        allow_run: arguments.allow_run,
        log: stderr_log(),
    };
    let requests = BufReader::new(io::stdin());
    Ok(gpmu_mcp::serve(settings, requests, io::stdout())?)
}
