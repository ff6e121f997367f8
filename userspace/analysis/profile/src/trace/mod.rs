//! Thread traces. A [`Run`] names its files, and reads them only when it is asked for its [`Trace`].

mod clocks;
mod integrity;
mod lines;
pub(crate) mod listing;
mod markers;
mod model;
mod program;
mod radv;
mod sinks;
pub(crate) mod spm;
mod streams;
mod ui;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use gpmu_code::CodeObject;
use gpmu_sqtt::{Generation, Load};

pub use self::listing::STALL_REASONS;
pub use self::markers::{MarkerKind, MarkerNames};
pub use self::model::*;
use self::program::Program;
pub use self::radv::Vulkan;
pub use self::spm::{Spm, SpmCounter};
#[allow(deprecated)]
pub use crate::compat::{USUAL_HZ, on_all_cores};
use crate::input::Entry;

/// The realtime clock's rate where a capture does not give it.
pub const DEFAULT_REALTIME_HZ: u64 = 100_000_000;

/// How much of a run to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The instructions and their totals. The memory for these does not grow with the trace.
    Totals,
    /// Every event too.
    Events,
}

/// The tokens of one engine.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub(crate) se: u32,
    pub(crate) file: Entry,
    /// Its bytes in that file.
    pub(crate) range: Range<usize>,
}

/// One capture: usually one dispatch.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// Its number in the names of its files, which is usually the dispatch id.
    pub number: u32,
    /// Its GPU's number in those names.
    pub agent: Option<u64>,
    /// Its folder or file.
    pub origin: String,
    pub(crate) streams: Vec<Stream>,
    pub(crate) objects: BTreeMap<u64, Arc<CodeObject>>,
    pub(crate) loads: Vec<Load>,
    /// `code.json` and statistics in CSV, the best first.
    pub(crate) listings: Vec<Entry>,
    /// The files of its `ui_output` folder, by name.
    pub(crate) ui: BTreeMap<String, Entry>,
    /// For a run of PC sampling, what was found at each instruction.
    pub(crate) pc_samples: Option<Arc<listing::Listing>>,
    /// The chip that the profiler's list of GPUs gives for it.
    pub(crate) chip: Option<String>,
    pub(crate) spm: Option<Arc<Spm>>,
    pub(crate) vulkan: Option<Arc<Vulkan>>,
    /// Keeps what was unpacked.
    pub(crate) scratch: Option<Arc<gpmu_scratch::Folder>>,
}

impl Run {
    /// A code object names the chip best, unless it was compiled for a whole family.
    fn exact_chip(&self) -> Option<String> {
        let mut compiled = self.objects.values().map(|object| &object.chip);
        let exact = compiled
            .clone()
            .find(|chip| !gpmu_code::target::is_generic(chip));
        exact.or(self.chip.as_ref()).or(compiled.next()).cloned()
    }

    /// The bytes that reading it goes through.
    pub fn bytes(&self) -> u64 {
        let of_waves = ui::wave_files(self)
            .filter(|_| self.streams.is_empty())
            .map(|(_, file)| file.size);
        self.streams
            .iter()
            .map(|stream| stream.range.len() as u64)
            .chain(of_waves)
            .sum()
    }

    /// Reads it. What is damaged or missing is named in the trace's problems.
    pub fn read(&self, detail: Detail) -> Trace {
        self.read_with(detail, &AtomicU64::new(0))
    }

    /// The same, adding the bytes that have been read to `progress`.
    pub fn read_with(&self, detail: Detail, progress: &AtomicU64) -> Trace {
        let mut trace = Trace {
            run: self.number,
            spm: self.spm.clone(),
            has_stalls: true,
            ..Trace::default()
        };
        (trace.realtime_hz, trace.vulkan) = (
            self.vulkan.as_ref().and_then(|vulkan| vulkan.realtime_hz),
            self.vulkan.clone(),
        );
        ui::describe(self, &mut trace);
        let listing = match &self.pc_samples {
            Some(samples) => listing::Listing::clone(samples),
            None => listing::first_of(&self.listings, &mut trace.problems),
        };
        trace.chip = self.exact_chip();
        trace.generation = streams::generation(self)
            .or(trace.chip.as_deref().and_then(Generation::of_chip))
            .or(trace.generation);
        let program = Program::new(self, listing, trace.generation.unwrap_or(Generation::Gfx9));
        trace.marker_names = program.marker_names();
        if self.streams.is_empty() {
            ui::read(self, &program, detail, progress, &mut trace);
        } else {
            streams::read(self, &program, detail, progress, &mut trace);
        }
        trace.leave_out_untraced_waves();
        trace.number_waves();
        trace
    }
}
