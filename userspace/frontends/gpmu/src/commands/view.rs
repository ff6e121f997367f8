//! `gpmu view`: a capture in the browser.

use std::fs::File;
use std::io::{IsTerminal, Write, stdout};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use gpmu_record::child::Supervisor;
use gpmu_session::{PartFilter, Session};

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

/// The address is printed once the captures are open, or after this long. A mistake in the
/// arguments thus ends the command before it has printed any.
const MAX_SILENCE: Duration = Duration::from_millis(500);

/// Returns what the page calls some captures: the name of each one's file or folder, even if the
/// path is `.`, with as many of the folders above it as tell them apart.
fn display_names(paths: &[&PathBuf]) -> Vec<String> {
    let absolute = |path: &&PathBuf| path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
    let paths = Vec::from_iter(paths.iter().map(absolute));
    let mut length = 1;
    if let [first, second] = paths.as_slice() {
        let pairs = first.iter().rev().zip(second.iter().rev());
        if first != second {
            length += pairs.take_while(|(a, b)| a == b).count();
        }
    }
    let ending = |path: &PathBuf| {
        let skipped = path.iter().count().saturating_sub(length);
        PathBuf::from_iter(path.iter().skip(skipped))
    };
    let endings = paths.iter().map(ending);
    endings.map(|path| path.display().to_string()).collect()
}

/// Returns whether a person at this machine's screen is waiting for the page.
fn is_at_a_desktop() -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    let has_screen = is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    has_screen && !is_set("SSH_CONNECTION") && stdout().is_terminal()
}

/// Starts a browser. Every user can read a program's arguments, so the browser is given a file that
/// only this user can read, and that leads on to the address. The file has to be kept until then.
fn open_browser(address: &str) -> Result<gpmu_scratch::Folder> {
    let folder = gpmu_scratch::folder()?;
    let path = folder.path().join("gpmu.html");
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?;
    writeln!(
        file,
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={address}\">"
    )?;
    opener::open_browser(&path)?;
    Ok(folder)
}

/// Prints the address, and returns the folder that a browser was started on, if one was.
fn announce(
    arguments: &Arguments,
    address: &str,
    port: u16,
) -> Result<Option<gpmu_scratch::Folder>> {
    writeln!(stdout(), "{address}")?;
    output::say(format_args!(
        "open that address; from another machine, first run: ssh -L {port}:127.0.0.1:{port} \
         HOST. Ctrl-C stops"
    ));
    if arguments.no_open || !is_at_a_desktop() {
        return Ok(None);
    }
    // The address has been printed, so a missing browser is no failure.
    Ok(open_browser(address).ok())
}

fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if let Some(folder) = &arguments.source {
        ensure!(
            folder.is_dir(),
            Usage(format!("--source {}: it is not a folder", folder.display()))
        );
    }
    let listener = listen(arguments.port)?;
    let port = listener.local_addr()?.port();
    let paths = Vec::from_iter([&arguments.input].into_iter().chain(&arguments.other));
    let names = display_names(&paths);
    let source = arguments.source.clone();
    let server = gpmu_viewer::serve_while_opening(listener, names.join(" and "), source)?;
    let address = server.address.as_str();

    let (opened, announced) = thread::scope(|scope| -> Result<_> {
        let (is_opening, has_opened) = mpsc::channel::<()>();
        let herald = thread::Builder::new().spawn_scoped(scope, move || {
            let is_slow = has_opened.recv_timeout(MAX_SILENCE) == Err(RecvTimeoutError::Timeout);
            is_slow.then(|| announce(arguments, address, port))
        })?;
        let opened = open_all(context, arguments, &paths, names);
        drop(is_opening);
        Ok((opened, herald.join().unwrap_or(None)))
    })?;
    let sessions = opened?;

    output::end_progress();
    let mut supervisor = Supervisor::new(&stderr_log())?;
    let address = address.to_owned();
    server.show(sessions);
    let _browser_folder = announced.unwrap_or_else(|| announce(arguments, &address, port))?;
    supervisor.wait()?;
    Ok(())
}

fn open_all(
    context: &Context,
    arguments: &Arguments,
    paths: &[&PathBuf],
    names: Vec<String>,
) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    for (path, name) in paths.iter().zip(names) {
        let hints = &arguments.hints;
        let session = hints.open_with_metrics(context, path, PartFilter::default())?;
        sessions.push(session.named(name));
    }
    Ok(sessions)
}
