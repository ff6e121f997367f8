//! `gpmu occupancy`.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::resources::{Demand, demands};
use gpmu_code::occupancy::Resources;
use gpmu_export::table::rows;

use super::one_of;
use crate::context::Context;
use crate::input::Hints;
use crate::{Usage, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A code object, a HIP program, a recording, or a profiler's output. Without one, give --arch and the figures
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
    #[arg(long, value_parser = one_of([("cu", true), ("wgp", false)]), ignore_case = true, conflicts_with = "input")]
    mode: Option<bool>,
    #[command(flatten)]
    hints: Hints,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (chip, [vgpr, agpr, sgpr, lds_bytes]) = (
        arguments.hints.arch.as_deref(),
        [
            arguments.vgpr,
            arguments.agpr,
            arguments.sgpr,
            arguments.lds,
        ]
        .map(Option::unwrap_or_default),
    );
    let (mut found, simulated) = match &arguments.input {
        Some(path) => {
            let mut profile = arguments.hints.open(context, path)?;
            crate::input::add_traced_kernels(&mut profile);
            (demands(&profile), profile.simulated)
        }
        None => {
            let (workgroup, cu_mode) = (
                arguments.workgroup.unwrap_or(256),
                arguments.mode == Some(true),
            );
            let demand = Demand::new(
                "kernel",
                chip.unwrap_or_default(),
                &Resources {
                    vgpr,
                    agpr,
                    sgpr,
                    lds_bytes,
                    workgroup,
                    wave: arguments.wave,
                    cu_mode,
                },
            );
            (
                vec![
                    demand
                        .reason
                        .clone()
                        .map_or(Ok(demand), |why| Err(Usage(why)))?,
                ],
                false,
            )
        }
    };
    if arguments.input.is_some() && arguments.lds.or(arguments.workgroup).is_some() {
        found = found
            .into_iter()
            .map(|demand| demand.launched_with(arguments.workgroup, lds_bytes))
            .collect();
    }
    if let Some(chip) = chip {
        found = found
            .into_iter()
            .map(|demand| demand.on_chip(chip))
            .collect();
    }
    found.retain(|demand| {
        chip.is_none_or(|chip| demand.arch.as_ref().is_none_or(|own| own == chip))
    });
    anyhow::ensure!(
        !found.is_empty(),
        "it has no kernel whose resources are known{}",
        chip.map_or(String::new(), |chip| format!(" on {chip}"))
    );
    output::print_labelled(
        context.format(),
        &["save_vgprs", "save_sgprs", "save_lds_bytes", "reason"],
        rows(found),
        simulated,
    )
}
