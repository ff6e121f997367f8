//! `gpmu record --vulkan` and `--thread-trace`.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;

use super::{Arguments, TICK};
use crate::capture::Capture;
use crate::child::{Run, Trigger};
use crate::output;

pub(super) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (folder, options) = (
        arguments.output.as_deref().unwrap_or("capture".as_ref()),
        &arguments.capture,
    );
    let ((mut capture, command), trigger) = (
        Capture::prepare(options, folder, arguments.force, &arguments.command)?,
        Trigger::new()?,
    );
    let mut run = Run::spawn(Some(command))?;
    run.child().map_or(Ok(()), |child| capture.follow(child))?;
    if options.on_trigger || options.frames {
        output::say(format_args!(
            "to capture, run: kill -USR1 {}",
            std::process::id()
        ));
    }
    let status = loop {
        if let Some(status) = run.wait(Some(Instant::now() + TICK / 5))? {
            break status;
        }
        match trigger.take().then(|| capture.trigger()) {
            Some(Ok(what)) => output::say(format_args!("{what}")),
            Some(Err(why)) => output::warn(format!("{why:#}")),
            None => {}
        }
    };
    match capture.finish() {
        Ok(runs) => output::say(format_args!(
            "{0} has {runs} captures; see them with: gpmu report {0}",
            folder.display()
        )),
        Err(why) if status == ExitCode::SUCCESS => return Err(why),
        Err(why) => output::warn(why),
    }
    Ok(status)
}
