//! `gpmu view`.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use gpmu_viewer::{Input, Viewer};

use crate::child::Run;
use crate::context::Context;
use crate::input::Hints;
use crate::{Usage, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// A second one, to compare with the first
    other: Option<PathBuf>,
    /// The port, on loopback [default: any that is free]
    #[arg(
        short,
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true
    )]
    port: u16,
    /// Show the source files that the capture names, from this folder
    #[arg(long, visible_alias = "source-dir", value_name = "DIR")]
    source: Option<PathBuf>,
    /// Only print the address, and start no browser
    #[arg(long, alias = "no-browser")]
    no_open: bool,
    #[command(flatten)]
    hints: Hints,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if let Some(folder) = &arguments.source {
        ensure!(
            folder.is_dir(),
            Usage(format!("--source {}: it is not a folder", folder.display()))
        );
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, arguments.port)).with_context(|| {
        format!(
            "cannot listen on port {}; choose another with --port",
            arguments.port
        )
    })?;
    let open = |path: &PathBuf| {
        let name = path
            .canonicalize()
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .unwrap_or_else(|| path.display().to_string());
        Ok(Input {
            name,
            profile: arguments.hints.open(context, path)?,
            library: context.definitions().library()?,
        })
    };
    let inputs = [&arguments.input]
        .into_iter()
        .chain(&arguments.other)
        .map(open)
        .collect::<Result<_>>()?;
    let (mut run, port) = (Run::start(&[], None, false)?, listener.local_addr()?.port());
    let address = gpmu_viewer::serve(
        listener,
        Viewer {
            inputs,
            sources: arguments.source.clone(),
        },
    )?;
    writeln!(std::io::stdout(), "{address}")?;
    output::say(format_args!(
        "open that address; from another machine, first run: ssh -L {port}:127.0.0.1:{port} HOST. Ctrl-C stops"
    ));
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
        && std::env::var_os("SSH_CONNECTION").is_none();
    if has_screen && !arguments.no_open && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        // The address has been printed, so a missing browser is no failure.
        let _ = Command::new("xdg-open")
            .arg(&address)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    run.wait(None)?;
    Ok(())
}
