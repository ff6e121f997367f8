//! `gpmu view`: a capture in the browser.

use std::io::{IsTerminal, Write, stdout};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use gpmu_record::child::Supervisor;
use gpmu_session::PartFilter;

use crate::context::{Context, stderr_log};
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

/// Returns what the page calls a capture: the name of its file or folder, even if the path is `.`.
fn display_name(path: &Path) -> String {
    let absolute = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    match absolute.file_name() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => path.display().to_string(),
    }
}

/// Returns whether a person at this machine's screen is waiting for the page.
fn is_at_a_desktop() -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    let has_screen = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    has_screen && !is_set("SSH_CONNECTION") && stdout().is_terminal()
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
    let port = listener.local_addr()?.port();

    let mut sessions = Vec::new();
    for path in [&arguments.input].into_iter().chain(&arguments.other) {
        let session = arguments
            .hints
            .open_with_metrics(context, path, PartFilter::default())?;
        sessions.push(session.named(display_name(path)));
    }

    output::end_progress();
    let mut supervisor = Supervisor::new(&stderr_log())?;
    let address = gpmu_viewer::serve_sessions(listener, sessions, arguments.source.clone())?;
    writeln!(stdout(), "{address}")?;
    output::say(format_args!(
        "open that address; from another machine, first run: ssh -L {port}:127.0.0.1:{port} \
         HOST. Ctrl-C stops"
    ));
    if !arguments.no_open && is_at_a_desktop() {
        // The address has been printed, so a missing browser is no failure.
        let _ = opener::open_browser(&address);
    }
    supervisor.wait()?;
    Ok(())
}
