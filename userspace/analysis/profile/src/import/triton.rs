//! The JSON file that Triton keeps beside each kernel in its cache.
//!
//! Triton sets a kernel's LDS at launch, so the code object says that it uses none.

use gpmu_code::CodeObject;
use serde::Deserialize;

use crate::input::Entry;

#[derive(Default, Deserialize)]
struct Target {
    warp_size: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    /// LDS, in bytes.
    shared: u32,
    num_warps: u32,
    warp_size: Option<u32>,
    #[serde(default)]
    target: Target,
}

/// The name of the file that would describe the code object with this name.
pub(super) fn companion(code_object: &str) -> Option<String> {
    code_object
        .strip_suffix(".hsaco")
        .map(|stem| format!("{stem}.json"))
}

impl Metadata {
    pub(super) fn read(entry: &Entry) -> Result<Self, String> {
        entry.json().map_err(|why| {
            format!("it is not Triton's description of the code object beside it: {why}")
        })
    }

    pub(super) fn apply(&self, object: &mut CodeObject) {
        for kernel in &mut object.kernels {
            let resources = &mut kernel.resources;
            resources.lds_bytes = resources.lds_bytes.saturating_add(self.shared);
            if let Some(lanes) = self.warp_size.or(self.target.warp_size).or(resources.wave) {
                resources.workgroup = self.num_warps.saturating_mul(lanes);
            }
        }
    }
}
