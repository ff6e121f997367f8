//! The steps that every capture goes through, whichever tool traces and whoever runs the program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::att::AttTracer;
use super::options::{CaptureOptions, Tracer};
use super::vulkan::VulkanTracer;
use crate::child;
use crate::error::Error;
use crate::log::Log;

enum ActiveTracer {
    Vulkan(VulkanTracer),
    Att(AttTracer),
}

/// A capture in progress.
pub(super) struct Capture {
    tracer: ActiveTracer,
    folder: PathBuf,
}

impl Capture {
    /// Creates the folder, and returns the capture with the command that runs the program. The
    /// caller starts that command, and then calls [`follow`](Self::follow).
    pub(super) fn prepare(options: &CaptureOptions, log: &Log) -> Result<(Self, Command), Error> {
        let mut command = child::command(&options.command).ok_or(Error::NoProgram)?;
        child::find_program(command.get_program())?;
        if !options.force && has_files(&options.folder) {
            return Err(Error::FolderNotEmpty(options.folder.clone()));
        }

        // The program may change its working directory before the tracer writes.
        let folder = std::path::absolute(&options.folder)?;
        let tracer = match &options.tracer {
            Tracer::Vulkan(vulkan) => {
                let tracer = VulkanTracer::new(options, vulkan, &folder, &mut command, log)?;
                ActiveTracer::Vulkan(tracer)
            }
            Tracer::Rocprofv3(att) => {
                ActiveTracer::Att(AttTracer::new(options, att, &folder, &mut command, log)?)
            }
        };
        if let Err(cause) = fs::create_dir_all(&folder) {
            let path = folder;
            return Err(Error::Create { path, cause });
        }
        Ok((Self { tracer, folder }, command))
    }

    /// Connects the tracer to the program, which has just been started.
    pub(super) fn follow(&mut self, program: &mut Child) {
        if let ActiveTracer::Att(att) = &mut self.tracer {
            att.follow(program);
        }
    }

    /// Captures now, and returns a sentence that tells the user what will be captured.
    pub(super) fn trigger(&mut self) -> Result<String, Error> {
        match &mut self.tracer {
            ActiveTracer::Vulkan(vulkan) => vulkan.trigger(),
            ActiveTracer::Att(att) => att.trigger(),
        }
    }

    /// Tells the user of what has gone wrong since the last call.
    pub(super) fn poll(&mut self) {
        if let ActiveTracer::Att(att) = &mut self.tracer {
            att.poll();
        }
    }

    /// Returns whether the tracer is still busy with the last trigger.
    pub(super) fn is_busy(&mut self) -> bool {
        match &mut self.tracer {
            ActiveTracer::Vulkan(vulkan) => vulkan.is_capturing(),
            ActiveTracer::Att(att) => att.is_attached(),
        }
    }

    /// Collects the last traces once the program has ended, and returns how many runs the folder
    /// has. It is an error if there are none.
    pub(super) fn finish(self, has_program_failed: bool) -> Result<usize, Error> {
        let reason_if_empty = match self.tracer {
            ActiveTracer::Vulkan(vulkan) => vulkan.finish(),
            ActiveTracer::Att(att) => att.finish(has_program_failed),
        };
        let runs = gpmu_profile::open(&self.folder).map_or(0, |profile| profile.runs.len());
        if runs == 0 {
            // This removes the folder only if it is empty.
            let _ = fs::remove_dir(&self.folder);
            return Err(Error::NothingCaptured(reason_if_empty));
        }
        Ok(runs)
    }
}

fn has_files(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some())
}
