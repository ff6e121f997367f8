//! The captures that are being shown, and the reading of their thread traces in the background.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use gpmu_metrics::Library;
use gpmu_profile::Profile;
use gpmu_session::details::KernelCounts;
use gpmu_session::table::Table;
use gpmu_session::{GroupBy, KernelNames, Session, Subset};
use parking_lot::Mutex;

use crate::latest::Latest;
use crate::recording::index::{Recording, RecordingIndex};
use crate::run::LoadedRun;

/// A larger run than this takes seconds to read, so its beginning is read and shown first.
const MIN_BYTES_FOR_PREVIEW: u64 = 128 << 20;
const PREVIEW_BYTES: u64 = 16 << 20;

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
pub(crate) enum RunState {
    /// The run is being read.
    Reading {
        /// The share that has been read, from 0 to 1.
        progress: f64,
        /// The beginning of a large run, once that has been read.
        preview: Option<Arc<LoadedRun>>,
    },
    Loaded,
}

/// The place of one run, which is filled when the page first opens that run.
#[derive(Default)]
struct RunCache {
    /// Whether a thread has been started to read the run.
    is_requested: AtomicBool,
    preview: Mutex<Option<Arc<LoadedRun>>>,
    loaded: OnceLock<LoadedRun>,
}

/// Whose counts the page shows.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Counted {
    /// The mean call of the kernel with this name, in a part of the capture.
    Kernel(String, Subset),
    /// The dispatch at this index.
    Call(usize),
}

/// An open capture, with what has been worked out from it so far.
pub(crate) struct Capture {
    pub(crate) session: Arc<Session>,
    /// There is one cache for each of the session's runs, in the same order.
    runs: Vec<RunCache>,
    recording: OnceLock<RecordingIndex>,
    kernel_names: OnceLock<KernelNames>,
    subset: Latest<Subset, Session>,
    times: Latest<(Subset, GroupBy), Table>,
    counts: Latest<Counted, Vec<KernelCounts>>,
}

impl Capture {
    /// Takes a capture, and starts to read the run that the page will ask for first.
    pub(crate) fn new(session: Session) -> Arc<Self> {
        let capture = Arc::new(Self {
            runs: session.runs().iter().map(|_| RunCache::default()).collect(),
            session: Arc::new(session),
            recording: OnceLock::new(),
            kernel_names: OnceLock::new(),
            subset: Latest::default(),
            times: Latest::default(),
            counts: Latest::default(),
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

    /// Says whether a run has been read, and if not has it read in the background. `index` must
    /// be that of one of the session's runs.
    pub(crate) fn poll_run(self: &Arc<Self>, index: usize) -> RunState {
        self.start_reading(index);
        match self.runs[index].loaded.get() {
            Some(_) => RunState::Loaded,
            None => RunState::Reading {
                progress: self.session.runs()[index].progress(),
                preview: self.runs[index].preview.lock().clone(),
            },
        }
    }

    fn start_reading(self: &Arc<Self>, index: usize) {
        if self.runs[index].is_requested.swap(true, Ordering::Relaxed) {
            return;
        }
        let capture = Arc::clone(self);
        let reader = thread::Builder::new().spawn(move || {
            capture.read_preview(index);
            capture.wait_for_run(index);
            capture.runs[index].preview.lock().take();
        });
        if reader.is_err() {
            // The system has no thread to spare, so the page has to do without a progress bar.
            self.wait_for_run(index);
        }
    }

    fn read_preview(&self, index: usize) {
        let run = &self.session.runs()[index];
        if run.bytes() < MIN_BYTES_FOR_PREVIEW {
            return;
        }
        if let Some(beginning) = run.read_beginning(PREVIEW_BYTES) {
            let preview = LoadedRun::new(Arc::new(beginning));
            *self.runs[index].preview.lock() = Some(Arc::new(preview));
        }
    }

    /// Returns what the capture's timeline shows.
    pub(crate) fn recording(&self) -> Recording<'_> {
        let index = self
            .recording
            .get_or_init(|| RecordingIndex::new(&self.session));
        Recording::new(self.session.profile(), index)
    }

    /// Returns the capture's own spelling of a kernel's name, if such a kernel ran.
    pub(crate) fn find_kernel(&self, name: &str) -> Option<&str> {
        let names = || KernelNames::new(self.session.kernel_profile());
        self.kernel_names.get_or_init(names).find(name)
    }

    /// Returns the session of a part of the capture.
    pub(crate) fn part(&self, subset: &Subset) -> Arc<Session> {
        if *subset == Subset::default() {
            return Arc::clone(&self.session);
        }
        self.subset
            .get(subset.clone(), || self.session.subset(subset))
    }

    /// Returns the times of the kernels of a part, or of their groups.
    pub(crate) fn times(&self, subset: &Subset, by: GroupBy) -> Arc<Table> {
        let times = || self.part(subset).overview(by);
        self.times.get((subset.clone(), by), times)
    }

    /// Returns what was counted of a kernel on each of its GPUs, or of one call.
    pub(crate) fn counts(&self, counted: &Counted) -> Arc<Vec<KernelCounts>> {
        self.counts.get(counted.clone(), || match counted {
            Counted::Kernel(name, subset) => self.part(subset).kernel_counts(name),
            Counted::Call(index) => Vec::from_iter(self.session.call_counts(*index)),
        })
    }
}
