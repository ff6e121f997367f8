//! Which capture, run and wave a request is about.

use std::sync::Arc;

use gpmu_profile::trace::Wave;
use serde::Deserialize;
use ts_rs::TS;

use crate::capture::{Capture, Content};
use crate::error::{Error, Result};
use crate::run::LoadedRun;

/// The fields that a request to any route may have.
#[derive(Clone, Copy, Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct Target {
    /// The index of the capture. The default is the last.
    capture: Option<usize>,
    /// The index of the run among the capture's thread traces. The default is the largest run.
    run: Option<usize>,
    /// The index of the chosen wave among the run's traced waves. The default is the first.
    pub(super) wave: Option<usize>,
}

/// The wave that a request is about.
#[derive(Clone, Copy)]
pub(super) struct ChosenWave<'a> {
    /// The wave's index among the run's traced waves.
    pub(super) index: usize,
    pub(super) wave: &'a Wave,
}

/// What a route's handler answers from.
pub(super) struct Context<'a> {
    pub(super) content: &'a Content,
    pub(super) capture: &'a Arc<Capture>,
    pub(super) target: Target,
}

impl<'a> Context<'a> {
    /// Finds the capture that `target` names. An index that is out of range gives the default.
    pub(super) fn new(content: &'a Content, target: Target) -> Result<Self> {
        let named = target.capture.and_then(|index| content.captures.get(index));
        let capture = named.or(content.captures.last()).ok_or(Error::NoCapture)?;
        Ok(Self {
            content,
            capture,
            target,
        })
    }

    /// Returns the index of the run that the request names, if the capture has such a run.
    pub(super) fn requested_run(&self) -> Option<usize> {
        let run_count = self.capture.session.runs().len();
        self.target.run.filter(|&index| index < run_count)
    }

    /// Returns the index of the run to answer for, or `None` if the capture has no thread trace.
    pub(super) fn run_index(&self) -> Option<usize> {
        self.requested_run()
            .or_else(|| self.capture.session.default_run_index())
    }

    /// Returns the run, and first waits for it to be read if necessary.
    pub(super) fn run(&self) -> Result<&'a LoadedRun> {
        let index = self.run_index().ok_or(Error::NoThreadTrace)?;
        Ok(self.capture.wait_for_run(index))
    }

    /// Returns the index of the chosen wave, which the run may not have.
    pub(super) fn wave_index(&self) -> usize {
        self.target.wave.unwrap_or(0)
    }

    /// Returns the chosen wave, or `None` if the run has no such wave.
    pub(super) fn chosen_wave(&self) -> Result<Option<ChosenWave<'a>>> {
        let index = self.wave_index();
        let wave = self.run()?.trace.waves.get(index);
        Ok(wave.map(|wave| ChosenWave { index, wave }))
    }
}
