//! One run of a thread-trace capture, which is read only when a question needs it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use gpmu_analysis::trace::TraceAnalysis;
use gpmu_profile::trace::{Detail, Run};

/// Which clock the times of a trace are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clocks {
    /// Each shader engine counts cycles from the start of its own trace.
    PerEngine,
    /// All engines are on the clock of the one that started first.
    Aligned,
}

/// What is remembered of a run after it was read, even if its events were dropped.
#[derive(Debug)]
struct ReadNotes {
    problems: Vec<String>,
    is_synthetic: bool,
}

/// One run: the thread trace of, usually, one dispatch.
///
/// A run can take gigabytes once it is decoded. It therefore stays in memory only if someone asks
/// for that with [`TraceRun::load`]. A question about the whole capture reads the other runs a few
/// at a time, and drops those before it reads the next.
#[derive(Debug)]
pub struct TraceRun {
    run: Run,
    notes: OnceLock<ReadNotes>,
    /// Whether `load` was called. `loaded` is then set, or a thread is working on it.
    is_kept: AtomicBool,
    loaded: OnceLock<Arc<TraceAnalysis>>,
    /// The bytes that `load` has read so far.
    loaded_bytes: AtomicU64,
}

impl TraceRun {
    pub(crate) fn new(run: Run) -> Self {
        Self {
            run,
            notes: OnceLock::new(),
            is_kept: AtomicBool::new(false),
            loaded: OnceLock::new(),
            loaded_bytes: AtomicU64::new(0),
        }
    }

    /// Returns the number in the names of the run's files, which is usually its dispatch id.
    pub fn number(&self) -> u32 {
        self.run.number
    }

    /// Returns the size of the run's streams.
    pub fn bytes(&self) -> u64 {
        self.run.bytes()
    }

    /// Reads the run anew, and does not keep it.
    pub fn read(&self, detail: Detail, clocks: Clocks) -> TraceAnalysis {
        self.read_counting(detail, clocks, &AtomicU64::new(0))
    }

    fn read_counting(&self, detail: Detail, clocks: Clocks, bytes: &AtomicU64) -> TraceAnalysis {
        let mut trace = self.run.read_with(detail, bytes);
        self.notes.get_or_init(|| ReadNotes {
            problems: trace.problems.clone(),
            is_synthetic: trace.synthetic,
        });
        if clocks == Clocks::Aligned {
            trace.align_clocks();
        }
        TraceAnalysis::from(trace)
    }

    /// Returns the run with every event and aligned clocks, and keeps it in memory.
    ///
    /// The first call reads the run. A call from another thread waits for that one.
    pub fn load(&self) -> &Arc<TraceAnalysis> {
        self.is_kept.store(true, Ordering::Relaxed);
        self.loaded.get_or_init(|| {
            Arc::new(self.read_counting(Detail::Events, Clocks::Aligned, &self.loaded_bytes))
        })
    }

    /// Reads only about the first `bytes` of a larger run, for a first look while it loads.
    pub fn read_beginning(&self, bytes: u64) -> Option<TraceAnalysis> {
        let mut trace = self.run.beginning(bytes)?.read(Detail::Events);
        trace.align_clocks();
        Some(TraceAnalysis::from(trace))
    }

    /// Returns the run if [`TraceRun::load`] has finished, and never waits.
    pub fn loaded(&self) -> Option<&Arc<TraceAnalysis>> {
        self.loaded.get()
    }

    /// Returns how far [`TraceRun::load`] has come, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.loaded_bytes.load(Ordering::Relaxed) as f64 / self.bytes().max(1) as f64
    }

    /// Returns what [`TraceRun::load`] would, but keeps the run only if it is kept anyway.
    pub fn events(&self) -> Arc<TraceAnalysis> {
        if self.is_kept.load(Ordering::Relaxed) {
            Arc::clone(self.load())
        } else {
            Arc::new(self.read(Detail::Events, Clocks::Aligned))
        }
    }

    /// Returns what was damaged or missing. The list is empty until the run has been read.
    pub fn problems(&self) -> &[String] {
        self.notes.get().map_or(&[], |notes| &notes.problems)
    }

    /// Returns whether the run has been read, and proved to be made by the simulator.
    pub(crate) fn is_synthetic(&self) -> bool {
        self.notes.get().is_some_and(|notes| notes.is_synthetic)
    }
}
