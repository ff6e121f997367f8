//! Capturing a program's thread traces, through Mesa or rocprofv3. `gpmu record` and `gpmu mcp` both use it.

pub(crate) mod rocprof;
mod vulkan;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use self::rocprof::Att;
use self::vulkan::Vulkan;

/// What to capture.
#[derive(clap::Args)]
#[command(next_help_heading = "Thread traces, which go into a folder")]
pub(crate) struct Options {
    /// Capture each submit of a Vulkan program through Mesa's RADV
    #[arg(long, group = "tracer", requires = "command")]
    pub(crate) vulkan: bool,
    /// Capture the kernels of a HIP program through rocprofv3
    #[arg(long, group = "tracer", requires = "command", alias = "att")]
    pub(crate) thread_trace: bool,
    /// For a long-lived program: capture only for a while after each SIGUSR1
    #[arg(long, requires = "tracer")]
    pub(crate) on_trigger: bool,
    /// How long that is
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = crate::time::seconds)]
    pub(crate) window: Duration,
    /// For a program that presents: capture one frame after each SIGUSR1, which costs nothing between
    #[arg(long, requires = "vulkan")]
    pub(crate) frames: bool,
    /// Capture this frame
    #[arg(long, value_name = "N", requires = "vulkan")]
    pub(crate) frame: Option<u32>,
    /// Trace only the lifetimes of waves, which makes far less data
    #[arg(long, requires = "vulkan")]
    pub(crate) no_instructions: bool,
    /// Keep at most so many captures
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub(crate) max_captures: usize,
    /// The trace buffer's size
    #[arg(long, value_name = "MIB", requires = "tracer", value_parser = clap::value_parser!(u32).range(1..4096))]
    pub(crate) buffer: Option<u32>,
    /// Trace only the kernels that match
    #[arg(short, long, value_name = "REGEX", requires = "thread_trace")]
    pub(crate) kernel: Option<String>,
    /// The CU whose instructions are traced
    #[arg(long, value_name = "N", requires = "thread_trace")]
    pub(crate) cu: Option<u8>,
    /// Sample the activity counters too, which only Instinct has
    #[arg(long, requires = "thread_trace")]
    pub(crate) activity: bool,
    /// Stream these counters too
    #[arg(
        long,
        value_name = "COUNTER",
        value_delimiter = ',',
        requires = "thread_trace"
    )]
    pub(crate) spm: Vec<String>,
    /// Pass this on to rocprofv3, as in --rocprof=--att-shader-engine-mask=0xf
    #[arg(
        long,
        value_name = "ARGUMENT",
        requires = "thread_trace",
        allow_hyphen_values = true
    )]
    pub(crate) rocprof: Vec<OsString>,
}

enum Tracer {
    Vulkan(Vulkan),
    Att(Att),
}

/// A capture that is going on.
pub(crate) struct Capture {
    tracer: Tracer,
    folder: PathBuf,
}

impl Capture {
    /// Makes the folder, and the command that runs the program. With `force`, the folder may have files, which stay.
    pub(crate) fn prepare(
        options: &Options,
        folder: &Path,
        force: bool,
        words: &[OsString],
    ) -> Result<(Self, Command)> {
        let program = words.first().context("name a program to run")?;
        ensure!(
            rocprof::which(program.as_ref()).is_some(),
            "cannot run {program:?}: there is no such program"
        );
        let is_free = force
            || folder
                .read_dir()
                .map_or(true, |mut files| files.next().is_none());
        ensure!(
            is_free,
            "{} is not empty; name another folder with -o, or add --force",
            folder.display()
        );
        let folder = std::path::absolute(folder)?;
        let (tracer, command) = if options.vulkan {
            let (vulkan, command) = Vulkan::new(options, &folder, words);
            (Tracer::Vulkan(vulkan), command)
        } else {
            let (att, command) = Att::new(options, &folder, words)?;
            (Tracer::Att(att), command)
        };
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        Ok((Self { tracer, folder }, command))
    }

    /// The program has started.
    pub(crate) fn follow(&mut self, child: &mut Child) -> Result<()> {
        match &mut self.tracer {
            Tracer::Vulkan(vulkan) => vulkan.follow(child)?,
            Tracer::Att(att) => att.pid = child.id(),
        }
        Ok(())
    }

    /// Captures now, and says what that does.
    pub(crate) fn trigger(&mut self) -> Result<String> {
        match &mut self.tracer {
            Tracer::Vulkan(vulkan) => vulkan.trigger(),
            Tracer::Att(att) => att.trigger(),
        }
    }

    /// Whether rocprofv3 is still inside the program.
    pub(crate) fn is_attached(&mut self) -> bool {
        if let Tracer::Att(att) = &mut self.tracer {
            att.is_attached()
        } else {
            false
        }
    }

    /// Once the program has ended: how many runs the folder has, or why it has none.
    pub(crate) fn finish(self) -> Result<usize> {
        let why = match self.tracer {
            Tracer::Vulkan(vulkan) => vulkan.finish(),
            Tracer::Att(att) => att.finish(),
        };
        match gpmu_profile::open(&self.folder).map_or(0, |profile| profile.runs.len()) {
            0 => {
                // It goes only if it is empty.
                let _ = std::fs::remove_dir(&self.folder);
                bail!("nothing was captured: {why}")
            }
            runs => Ok(runs),
        }
    }
}
