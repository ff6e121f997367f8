//! The captures that are being shown, and the reading of their thread traces in the background.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use gpmu_metrics::Library;
use gpmu_profile::Profile;
use gpmu_session::Session;
use parking_lot::Mutex;

use crate::draw::recording::RecordingTracks;
use crate::draw::series::SeriesPlots;
use crate::run::LoadedRun;

/// A capture to show.
pub struct Input {
    /// What the page calls the capture.
    pub name: String,
    /// The capture's content. Its thread traces are read in the background.
    pub profile: Profile,
    /// The definitions of the metrics to work out.
    pub library: Library,
}

impl Input {
    pub(crate) fn into_session(self) -> Session {
        Session::new(self.name, self.profile, Arc::new(self.library))
    }
}

/// Everything that the server shows.
pub(crate) struct Content {
    /// One capture, or a baseline and then the capture to compare with it.
    pub(crate) captures: Vec<Arc<Capture>>,
    /// The only folder from which source files are read.
    pub(crate) source_folder: Option<PathBuf>,
}

impl Content {
    /// Returns the same content, with all that has been added to the recordings that are growing.
    pub(crate) fn refreshed(&self) -> Self {
        let refresh = |capture: &Arc<Capture>| match capture.session.refreshed() {
            Some(session) => Capture::new(session),
            None => Arc::clone(capture),
        };
        Self {
            captures: self.captures.iter().map(refresh).collect(),
            source_folder: self.source_folder.clone(),
        }
    }
}

/// How far the reading of a run has come.
pub(crate) enum RunState<'a> {
    /// The run is being read. The progress goes from 0 to 1.
    Reading {
        progress: f64,
    },
    Loaded(&'a LoadedRun),
}

/// The place of one run, which is filled when the page first opens that run.
#[derive(Default)]
struct RunCache {
    /// Whether a thread has been started to read the run.
    is_requested: AtomicBool,
    loaded: OnceLock<LoadedRun>,
}

/// An open capture, with what has been worked out from it so far.
pub(crate) struct Capture {
    pub(crate) session: Session,
    /// There is one cache for each of the session's runs, in the same order.
    runs: Vec<RunCache>,
    recording_tracks: OnceLock<RecordingTracks>,
    /// The plots that were drawn last, which serve until the page moves far from their time.
    series_plots: Mutex<Option<Arc<SeriesPlots>>>,
}

impl Capture {
    /// Takes a capture, and starts to read the run that the page will ask for first.
    pub(crate) fn new(session: Session) -> Arc<Self> {
        let capture = Arc::new(Self {
            runs: session.runs().iter().map(|_| RunCache::default()).collect(),
            session,
            recording_tracks: OnceLock::new(),
            series_plots: Mutex::new(None),
        });
        if let Some(index) = capture.session.default_run_index() {
            capture.start_reading(index);
        }
        capture
    }

    /// Returns a run, and first reads it or waits for the thread that does. `index` must be that of
    /// one of the session's runs.
    pub(crate) fn wait_for_run(&self, index: usize) -> &LoadedRun {
        self.runs[index].loaded.get_or_init(|| {
            let trace = self.session.runs()[index].load();
            LoadedRun::new(Arc::clone(trace))
        })
    }

    /// Returns a run if it has been read, and otherwise has it read in the background. `index` must
    /// be that of one of the session's runs.
    pub(crate) fn poll_run(self: &Arc<Self>, index: usize) -> RunState<'_> {
        self.start_reading(index);
        match self.runs[index].loaded.get() {
            Some(run) => RunState::Loaded(run),
            None => RunState::Reading {
                progress: self.session.runs()[index].progress(),
            },
        }
    }

    fn start_reading(self: &Arc<Self>, index: usize) {
        if self.runs[index].is_requested.swap(true, Ordering::Relaxed) {
            return;
        }
        let capture = Arc::clone(self);
        let reader = thread::Builder::new().spawn(move || {
            capture.wait_for_run(index);
        });
        if reader.is_err() {
            // The system has no thread to spare, so the page has to do without a progress bar.
            self.wait_for_run(index);
        }
    }

    /// Returns the tracks of the capture's timeline.
    pub(crate) fn recording_tracks(&self) -> &RecordingTracks {
        self.recording_tracks
            .get_or_init(|| RecordingTracks::new(self.session.profile()))
    }

    /// Returns the plots of the capture's counters and sensors, for a picture of `times`.
    pub(crate) fn series_plots(&self, times: &Range<u64>) -> Arc<SeriesPlots> {
        let origin_ns = self.recording_tracks().origin_ns;
        let mut latest = self.series_plots.lock();
        latest.take_if(|plots| !plots.resolution.suits(times));
        let read = || Arc::new(SeriesPlots::new(self.session.profile(), origin_ns, times));
        Arc::clone(latest.get_or_insert_with(read))
    }
}
