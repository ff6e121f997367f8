//! `gpmu occupancy`: how many waves of a kernel fit on a SIMD, and what limits them.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_code::occupancy::Resources;
use gpmu_session::{NameFilter, PartFilter, WhatIfLaunch, occupancy_of};

use crate::context::Context;
use crate::input::{self, Hints};
use crate::output;

/// The work-items in a workgroup, if neither an input nor `--workgroup` says.
const DEFAULT_WORKGROUP: u32 = 256;

/// What a workgroup runs on, on RDNA.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum WorkgroupMode {
    Cu,
    Wgp,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A code object, a HIP program, a recording, or a profiler's output. Without one, give --arch
    /// and the kernel's resources
    #[arg(required_unless_present = "arch")]
    input: Option<PathBuf>,
    /// Vector registers
    #[arg(long, value_name = "N", conflicts_with = "input")]
    vgpr: Option<u32>,
    /// Accumulation registers
    #[arg(long, value_name = "N", conflicts_with = "input")]
    agpr: Option<u32>,
    /// Scalar registers, with the reserved ones
    #[arg(long, value_name = "N", conflicts_with = "input")]
    sgpr: Option<u32>,
    /// LDS for each workgroup; with an input, what a launch adds to it
    #[arg(long, value_name = "BYTES")]
    lds: Option<u32>,
    /// Work-items in a workgroup [default: the input's, or 256]
    #[arg(long, value_name = "N")]
    workgroup: Option<u32>,
    /// Lanes in a wave [default: 64 on gfx9, and otherwise 32]
    #[arg(long, value_name = "N", conflicts_with = "input")]
    wave: Option<u32>,
    /// On RDNA, whether a workgroup has a CU or a WGP [default: wgp]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "input")]
    mode: Option<WorkgroupMode>,
    #[command(flatten)]
    hints: Hints,
}

impl Arguments {
    fn resources(&self) -> Resources {
        Resources {
            vgpr: self.vgpr.unwrap_or(0),
            agpr: self.agpr.unwrap_or(0),
            sgpr: self.sgpr.unwrap_or(0),
            lds_bytes: self.lds.unwrap_or(0),
            workgroup: self.workgroup.unwrap_or(DEFAULT_WORKGROUP),
            wave: self.wave,
            cu_mode: self.mode == Some(WorkgroupMode::Cu),
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let Some(path) = &arguments.input else {
        let chip = arguments.hints.arch.as_deref().unwrap_or_default();
        let table = occupancy_of(chip, &arguments.resources())?;
        return output::print_labelled(context.format(), table, false);
    };
    let session = arguments.hints.open(context, path, PartFilter::default())?;
    let launch = WhatIfLaunch {
        workgroup: arguments.workgroup,
        extra_lds_bytes: arguments.lds,
    };
    let table = session.occupancy(NameFilter::All, launch);
    input::warn_of_damage(&session);
    output::print_labelled(context.format(), table?, session.is_simulated())
}
