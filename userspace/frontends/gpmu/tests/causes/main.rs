//! Why a kernel is slow: the counter panels, the findings, and how people get to read them.

#[path = "../common/mod.rs"]
mod common;

mod advice;
mod page;
mod panels;
mod rocprof_compute;
mod width;

use std::fmt::Write;

use common::{Tree, array, json_report};
use serde_json::Value;

/// rocprofiler-compute's workload of a vector copy, with a folder for each GPU.
const VCOPY: &str = "counters/collections/rocprofiler-compute/vcopy";
/// A matrix product without tiles, on an MI210.
const MAT_MULT: &str = "counters/collections/mat_mult-gfx90a/raw";
const FLASH_ATTENTION: &str = "traces/ui_only/gfx950_flydsl_flash_attn";

/// A dispatch of a made-up workload. The default one lasts a millisecond and fills the GPU.
struct Dispatch<'a> {
    kernel: &'a str,
    workgroups: u32,
    vgprs: u32,
    lds_bytes: u32,
    counters: &'a [(&'a str, f64)],
}

impl Default for Dispatch<'_> {
    fn default() -> Self {
        Self {
            kernel: "kernel",
            workgroups: 104_000,
            vgprs: 32,
            lds_bytes: 0,
            counters: &[],
        }
    }
}

/// The cycles of a made-up dispatch.
const CYCLES: f64 = 1_700_000.0;
/// The CUs of the made-up GPU.
const CUS: f64 = 104.0;

/// Writes rocprofiler-compute's files for one dispatch on an MI210.
fn workload(dispatch: &Dispatch<'_>) -> Tree {
    let mut header = String::from(
        "Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
         Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Start_Timestamp,End_Timestamp",
    );
    let mut row = format!(
        "0,{},0,{},256,{},0,{},0,32,1000000,2000000",
        dispatch.kernel,
        256 * dispatch.workgroups,
        dispatch.lds_bytes,
        dispatch.vgprs
    );
    for (name, value) in dispatch.counters {
        write!(header, ",{name}").unwrap();
        write!(row, ",{value}").unwrap();
    }

    let tree = Tree::new();
    tree.write("pmc_perf.csv", format!("{header}\n{row}\n"));
    tree.write(
        "sysinfo.csv",
        "gpu_model,gpu_arch,cu_per_gpu,simd_per_cu,se_per_gpu,wave_size,max_waves_per_cu,\
         max_sclk,hbm_bw\n\
         MI200,gfx90a,104,4,8,64,32,1700,1638.4\n",
    );
    tree
}

fn findings(input: &str) -> Vec<Value> {
    array(&json_report(input)["findings"]).to_vec()
}
