//! The MessagePack note in which a compiler describes its kernels, in HSA's form and in PAL's.

use rmpv::Value;

use crate::occupancy::Resources;

const MAX_DEPTH: usize = 32;

/// A kernel or shader, as its compiler describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// Its function's symbol.
    pub symbol: String,
    /// What it uses. The workgroup is the one that it requires, or else the largest that it allows.
    pub resources: Resources,
    /// Private memory for each work-item.
    pub scratch_bytes: u32,
    /// Vector registers that did not fit.
    pub vgpr_spills: Option<u32>,
    /// Scalar registers that did not fit.
    pub sgpr_spills: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Metadata {
    pub(crate) chip: Option<String>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) pipeline_hash: Option<[u64; 2]>,
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn kernel(map: &Value, chip: &str) -> Kernel {
    let number = |keys: &[&str]| {
        keys.iter()
            .find_map(|&key| u32::try_from(map[key].as_u64()?).ok())
    };
    let product = |key: &str| {
        items(&map[key])
            .iter()
            .filter_map(Value::as_u64)
            .reduce(u64::saturating_mul)
            .and_then(|size| size.try_into().ok())
    };
    let (vectors, agpr) = (
        number(&[".vgpr_count"]).unwrap_or(0),
        number(&[".agpr_count"]).unwrap_or(0),
    );
    let wgp_mode = &map[".workgroup_processor_mode"];
    let resources = Resources {
        // After gfx908, the first count includes the second.
        vgpr: if chip == "gfx908" {
            vectors
        } else {
            vectors.saturating_sub(agpr)
        },
        agpr,
        sgpr: number(&[".sgpr_count"]).unwrap_or(0),
        lds_bytes: number(&[".group_segment_fixed_size", ".lds_size"]).unwrap_or(0),
        workgroup: product(".reqd_workgroup_size")
            .or(product(".threadgroup_dimensions"))
            .or(number(&[".max_flat_workgroup_size"]))
            .unwrap_or(0),
        wave: number(&[".wavefront_size"]),
        cu_mode: wgp_mode.as_u64() == Some(0) || wgp_mode.as_bool() == Some(false),
    };
    Kernel {
        symbol: [".name", ".entry_point"]
            .iter()
            .find_map(|&key| map[key].as_str())
            .unwrap_or_default()
            .into(),
        resources,
        scratch_bytes: number(&[".private_segment_fixed_size", ".scratch_memory_size"])
            .unwrap_or(0),
        vgpr_spills: number(&[".vgpr_spill_count"]),
        sgpr_spills: number(&[".sgpr_spill_count"]),
    }
}

/// `chip` is what the ELF header says.
pub(crate) fn parse(mut note: &[u8], chip: &str) -> Option<Metadata> {
    let root = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH).ok()?;
    let pipelines = items(&root["amdpal.pipelines"]);
    let stages = pipelines
        .iter()
        .filter_map(|pipeline| pipeline[".hardware_stages"].as_map())
        .flatten()
        .map(|(_, stage)| stage)
        // No shader does without registers, so its writer did not know them.
        .filter(|stage| stage[".vgpr_count"].as_u64() > Some(0));
    let hash = |pipeline: &Value| {
        Some([
            pipeline[".internal_pipeline_hash"][0].as_u64()?,
            pipeline[".internal_pipeline_hash"][1].as_u64()?,
        ])
    };
    Some(Metadata {
        chip: root["amdhsa.target"]
            .as_str()
            .and_then(|target| Some(target.split_once("--")?.1.split(':').next()?.into())),
        kernels: items(&root["amdhsa.kernels"])
            .iter()
            .chain(stages)
            .map(|map| kernel(map, chip))
            .collect(),
        pipeline_hash: pipelines.first().and_then(hash),
    })
}
