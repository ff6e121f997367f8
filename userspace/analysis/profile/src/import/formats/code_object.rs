//! Code objects: alone, in an offload bundle, or inside a HIP program or library.
//!
//! Triton sets a kernel's LDS at launch, so its code object says that it uses none. The true figure
//! is in the JSON file that Triton keeps beside each `.hsaco` in its cache, which is read too.

use gpmu_code::CodeObject;
use gpmu_code::bundle::{self, NoCodeError};
use serde::Deserialize;

use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::input::InputFile;

const ELF_MAGIC: &[u8] = b"\x7fELF";

pub(super) const FORMAT: Format = Format {
    signs: &[
        Sign::Signature(|file| file.head.starts_with(ELF_MAGIC)),
        Sign::Signature(|file| bundle::is_bundle(&file.head)),
    ],
    import,
    is_companion: Some(|named, sibling| triton_file_name(named).as_deref() == Some(sibling)),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let origin = file.display_path.display().to_string();
    let bytes = file.map()?;
    let triton = read_triton_metadata(import, file);
    let mut has_code = false;
    let outcome = bundle::for_each_code_object(&bytes, &mut |elf| {
        has_code = true;
        match CodeObject::from_bytes(&origin, elf) {
            Ok(object) => add_object(import, file, object, triton.as_ref()),
            Err(why) => import.profile.problem(file.warning(why)),
        }
    });
    outcome.map_err(ReadError::format)?;
    if !has_code {
        return Err(ReadError::format(NoCodeError::diagnose(&bytes)));
    }
    Ok(())
}

fn add_object(
    import: &mut Import<'_>,
    file: &InputFile,
    mut object: CodeObject,
    triton: Option<&TritonMetadata>,
) {
    if let Some(triton) = triton {
        triton.apply(&mut object);
    }
    let object = import.profile.add_code(object);
    import.runs.code.add_object(file, object);
}

#[derive(Deserialize)]
struct TritonMetadata {
    /// The LDS, in bytes.
    shared: u32,
    num_warps: u32,
    warp_size: Option<u32>,
    #[serde(default)]
    target: TritonTarget,
}

#[derive(Default, Deserialize)]
struct TritonTarget {
    warp_size: Option<u32>,
}

impl TritonMetadata {
    fn apply(&self, object: &mut CodeObject) {
        for kernel in &mut object.kernels {
            let resources = &mut kernel.resources;
            resources.lds_bytes = resources.lds_bytes.saturating_add(self.shared);
            if let Some(lanes) = self.warp_size.or(self.target.warp_size).or(resources.wave) {
                resources.workgroup = self.num_warps.saturating_mul(lanes);
            }
        }
    }
}

/// Returns the name of the file in which Triton would describe the code object with this name.
fn triton_file_name(code_object: &str) -> Option<String> {
    let stem = code_object.strip_suffix(".hsaco")?;
    Some(format!("{stem}.json"))
}

fn read_triton_metadata(import: &mut Import<'_>, code: &InputFile) -> Option<TritonMetadata> {
    let file = import.sibling(code, &triton_file_name(&code.name())?)?;
    match file.parse_json() {
        Ok(metadata) => {
            import.unread.mark_as_used(file);
            Some(metadata)
        }
        Err(why) => {
            let why = format!("it is not Triton's description of the code object beside it: {why}");
            import.unread.add(file, why);
            None
        }
    }
}
