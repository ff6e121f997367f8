//! Tells from the path of a file which process wrote it.
//!
//! rocprofv3 writes several files for each process, such as `1234_kernel_trace.csv` and
//! `1234_agent_info.csv`. They share a folder and a prefix.

use std::path::PathBuf;

use crate::input::InputFile;

/// The kinds of file that rocprofv3 writes, as they follow the prefix.
const FILE_KINDS: [&str; 13] = [
    "agent_info",
    "kernel_trace",
    "counter_collection",
    "marker_api_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "rccl_api_trace",
    "memory_copy_trace",
    "pc_sampling",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "regions_trace",
    "results",
];

/// Returns `1234_` for `1234_kernel_trace.csv`, and nothing for a name that is not rocprofv3's.
fn prefix(name: &str) -> &str {
    let split = FILE_KINDS.iter().find_map(|kind| name.rsplit_once(kind));
    split.map_or("", |(prefix, _)| prefix)
}

/// Whether `sibling` describes the GPUs that the CSV file `named` refers to.
pub(super) fn lists_gpus_of(named: &str, sibling: &str) -> bool {
    let is_agent_info = sibling.ends_with("agent_info.csv") && prefix(sibling) == prefix(named);
    is_agent_info || sibling == "sysinfo.csv" || sibling == "roofline.csv"
}

/// The process that wrote a file, as far as the file's path tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Producer {
    pub(super) folder: PathBuf,
    pub(super) prefix: String,
}

impl Producer {
    pub(super) fn of(file: &InputFile) -> Self {
        Self {
            folder: file.folder().into(),
            prefix: prefix(&file.name()).into(),
        }
    }

    /// Returns the producer of the files in the same folder that have no prefix.
    pub(super) fn without_prefix(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            prefix: String::new(),
        }
    }

    /// Whether the prefix is a pid, as it is unless the user names the files.
    pub(super) fn is_named_by_pid(&self) -> bool {
        self.prefix.trim_end_matches('_').parse::<u32>().is_ok()
    }
}
