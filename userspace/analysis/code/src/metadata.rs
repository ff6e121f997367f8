//! Reads the MessagePack note in which a compiler describes the kernels of a code object.
//!
//! The note has two forms. HSA code objects, as HIP makes them, list `amdhsa.kernels`. PAL code
//! objects, as Vulkan drivers write them, list `amdpal.pipelines` with the hardware stages of each.
//! Where the two name a field differently, both keys are tried.

use rmpv::Value;

use crate::occupancy::Resources;

/// A note that nests deeper than this is damaged. The limit protects the parser's stack.
const MAX_DEPTH: usize = 32;

/// A kernel or shader, as its compiler describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// The symbol of the kernel's function.
    pub symbol: String,
    /// The registers and LDS that the kernel uses. The workgroup size is the one that the kernel
    /// requires, or else the largest that it allows.
    pub resources: Resources,
    /// The private memory of each work-item.
    pub scratch_bytes: u32,
    /// How many vector registers the compiler spilled, if it says so.
    pub vgpr_spills: Option<u32>,
    /// How many scalar registers the compiler spilled, if it says so.
    pub sgpr_spills: Option<u32>,
}

/// The contents of the note.
#[derive(Debug, Default)]
pub(crate) struct Metadata {
    pub(crate) chip: Option<String>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) pipeline_hash: Option<[u64; 2]>,
}

impl Metadata {
    /// Parses the note of a code object whose ELF header names `header_chip`.
    pub(crate) fn parse(mut note: &[u8], header_chip: Option<&str>) -> Option<Self> {
        let root = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH).ok()?;

        let mut kernels = Vec::new();
        for kernel in elements(&root["amdhsa.kernels"]) {
            kernels.push(parse_kernel(kernel, header_chip));
        }
        let pipelines = elements(&root["amdpal.pipelines"]);
        for pipeline in pipelines {
            let Some(stages) = pipeline[".hardware_stages"].as_map() else {
                continue;
            };
            for (_name, stage) in stages {
                // Every shader uses VGPRs, so a count of 0 means that the writer did not know the
                // shader's resources.
                if stage[".vgpr_count"].as_u64().is_some_and(|count| count > 0) {
                    kernels.push(parse_kernel(stage, header_chip));
                }
            }
        }

        let target = root["amdhsa.target"].as_str();
        Some(Self {
            chip: target.and_then(chip_of_target).map(String::from),
            kernels,
            pipeline_hash: pipelines.first().and_then(pipeline_hash),
        })
    }
}

/// Returns `gfx942` for a target such as `amdgcn-amd-amdhsa--gfx942:xnack-`.
fn chip_of_target(target: &str) -> Option<&str> {
    let (_triple, chip_and_features) = target.split_once("--")?;
    chip_and_features.split(':').next()
}

fn pipeline_hash(pipeline: &Value) -> Option<[u64; 2]> {
    let hash = &pipeline[".internal_pipeline_hash"];
    Some([hash[0].as_u64()?, hash[1].as_u64()?])
}

fn parse_kernel(map: &Value, chip: Option<&str>) -> Kernel {
    let symbol = map[".name"].as_str().or(map[".entry_point"].as_str());
    let scratch_bytes =
        number(map, ".private_segment_fixed_size").or(number(map, ".scratch_memory_size"));
    Kernel {
        symbol: symbol.unwrap_or_default().into(),
        resources: parse_resources(map, chip),
        scratch_bytes: scratch_bytes.unwrap_or(0),
        vgpr_spills: number(map, ".vgpr_spill_count"),
        sgpr_spills: number(map, ".sgpr_spill_count"),
    }
}

fn parse_resources(map: &Value, chip: Option<&str>) -> Resources {
    let agpr = number(map, ".agpr_count").unwrap_or(0);
    let mut vgpr = number(map, ".vgpr_count").unwrap_or(0);
    // On the chips after gfx908, `.vgpr_count` includes the accumulation registers.
    if chip != Some("gfx908") {
        vgpr = vgpr.saturating_sub(agpr);
    }
    let lds_bytes = number(map, ".group_segment_fixed_size").or(number(map, ".lds_size"));
    let workgroup = product(map, ".reqd_workgroup_size")
        .or(product(map, ".threadgroup_dimensions"))
        .or(number(map, ".max_flat_workgroup_size"));
    let wgp_mode = &map[".workgroup_processor_mode"];
    Resources {
        vgpr,
        agpr,
        sgpr: number(map, ".sgpr_count").unwrap_or(0),
        lds_bytes: lds_bytes.unwrap_or(0),
        workgroup: workgroup.unwrap_or(0),
        wave: number(map, ".wavefront_size"),
        cu_mode: wgp_mode.as_u64() == Some(0) || wgp_mode.as_bool() == Some(false),
    }
}

/// Returns the elements of an array. Any other value has none.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(map: &Value, key: &str) -> Option<u32> {
    u32::try_from(map[key].as_u64()?).ok()
}

/// Returns the product of an array of dimensions.
fn product(map: &Value, key: &str) -> Option<u32> {
    let dimensions = elements(&map[key]).iter().filter_map(Value::as_u64);
    u32::try_from(dimensions.reduce(u64::saturating_mul)?).ok()
}
