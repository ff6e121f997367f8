//! A run: the files of one capture, which have been sorted but not yet decoded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpmu_code::CodeObject;
use gpmu_sqtt::Load;

use super::listing::Listing;
use super::spm::Spm;
use super::vulkan::Vulkan;
use crate::input::InputFile;

/// How much of a run to keep when it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The instructions and their totals. The memory for these does not grow with the trace.
    Totals,
    /// Every event too.
    Events,
}

/// The raw tokens of one shader engine.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    pub(crate) se: u32,
    pub(crate) file: InputFile,
    /// The bytes of the file that are the stream.
    pub(crate) range: Range<usize>,
}

/// One capture, which is usually of one dispatch.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The number in the names of the run's files, which is usually the dispatch id.
    pub number: u32,
    /// The number of the GPU in those names.
    pub agent: Option<u64>,
    /// The path of the run's folder or file.
    pub origin: String,
    pub(crate) streams: Vec<Stream>,
    /// The code objects, by the ids that addresses have.
    pub(crate) objects: BTreeMap<u64, Arc<CodeObject>>,
    /// The addresses at which the code objects were loaded, if a file gives them.
    pub(crate) loads: Vec<Load>,
    /// The files that hold a listing, the best first: `code.json`, and then statistics in CSV.
    pub(crate) listings: Vec<InputFile>,
    /// The files of the run's `ui_output` folder, by their names in lower case.
    pub(crate) ui_files: BTreeMap<String, InputFile>,
    /// For a run of PC sampling, what was found at each instruction.
    pub(crate) pc_samples: Option<Arc<Listing>>,
    /// The chip that the profiler's list of GPUs gives for the run.
    pub(crate) chip: Option<String>,
    pub(crate) spm: Option<Arc<Spm>>,
    pub(crate) vulkan: Option<Arc<Vulkan>>,
    /// The folder of the files that were unpacked, which has to live as long as the run.
    pub(crate) scratch: Option<Arc<gpmu_scratch::Folder>>,
}

impl Run {
    /// Returns the chip. A code object names it best, unless it was compiled for a whole family.
    pub(super) fn exact_chip(&self) -> Option<String> {
        let compiled_for = || self.objects.values().map(|object| &object.chip);
        let exact = compiled_for().find(|chip| !gpmu_code::target::is_generic(chip));
        let family = compiled_for().next();
        exact.or(self.chip.as_ref()).or(family).cloned()
    }
}
