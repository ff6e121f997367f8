//! `gpmu trace counters`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use gpmu_analysis::trace::counters::{self, Counters, Plotted};
use gpmu_analysis::trace::{Selection, Study};
use gpmu_metrics::MAX_FILE_BYTES;
use gpmu_metrics::tensor::{Axis, Tensor};
use gpmu_profile::trace::Detail;

use super::scope::Scope;
use crate::output::{self, Cell, Format, number, row};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// A file of 'name := expression' lines, as Compute Viewer saves them
    #[arg(short, long, value_name = "FILE")]
    derived: Option<PathBuf>,
    /// One more definition, such as 'peak := max[BUSY_CU_CYCLES]'
    #[arg(short, long, value_name = "DEFINITION")]
    expression: Vec<String>,
    /// Show every value, and not a summary
    #[arg(long)]
    samples: bool,
    /// Show the perfmon samples as each CU sent them
    #[arg(long, conflicts_with_all = ["derived", "expression", "samples"])]
    raw: bool,
}

fn raw(study: &Study, selection: &Selection) -> Vec<Vec<Cell>> {
    let engines = study
        .engines
        .iter()
        .filter(|engine| selection.se.is_none_or(|se| se == engine.se));
    let samples =
        engines.flat_map(|engine| engine.perfmons.iter().map(|sample| (engine.se, sample)));
    let rows = samples.filter(|(_, sample)| selection.range.as_ref().is_none_or(|range| range.contains(&sample.time))).flat_map(|(se, sample)| {
        let counts = (4 * usize::from(sample.bank)..).zip(sample.counts);
        counts.map(move |(index, count)| row!("name" => counters::name(study, index), "se" => se, "cu" => sample.cu, "time" => sample.time, "value" => count))
    });
    rows.collect()
}

fn rows(
    arguments: &Arguments,
    source: &Counters,
    selection: &Selection,
    name: &str,
    value: &Tensor,
) -> Vec<Vec<Cell>> {
    if !arguments.samples {
        return gpmu_export::table::rows([source.spread(name, value, selection.range.as_ref())]);
    }
    let row = |(index, time, level): (gpmu_metrics::tensor::Index, Option<f64>, _)| {
        let [xcc, se, cu] = [Axis::Xcc, Axis::Se, Axis::Instance]
            .map(|axis| (value.shape()[axis as usize] > 1).then_some(index[axis as usize]));
        row!("source" => source.source, "name" => name, "xcc" => xcc, "se" => se, "cu" => cu, "time" => number(time.map(f64::round)), "value" => number(level))
    };
    source
        .samples(value, selection.range.as_ref())
        .map(row)
        .collect()
}

pub(super) fn run(format: Format, arguments: &Arguments) -> Result<()> {
    let read = |path: &PathBuf| {
        gpmu_text::read(path, MAX_FILE_BYTES)
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let file = arguments
        .derived
        .as_ref()
        .map(|path| anyhow::Ok((path.display().to_string(), read(path)?)))
        .transpose()?;
    let given: Vec<String> = arguments
        .expression
        .iter()
        .map(|text| {
            if text.contains(":=") {
                text.clone()
            } else {
                format!("{text} := {text}")
            }
        })
        .collect();
    let files: Vec<(String, String)> = file
        .into_iter()
        .chain([("-e".into(), given.join("\n"))])
        .collect();
    let is_chosen = files.iter().any(|(_, text)| !text.is_empty());
    let mut has_counters = false;
    arguments.scope.aligned_if(!arguments.raw).print(
        format,
        &[],
        Detail::Events,
        |study, selection| {
            let sources = counters::counters(study).map_err(anyhow::Error::msg)?;
            has_counters |= !sources.is_empty();
            if arguments.raw {
                return Ok(raw(study, selection));
            }
            let (mut all, mut missing, mut found) = (Vec::new(), Vec::new(), Vec::new());
            for source in &sources {
                source.caveat.iter().for_each(output::warn);
                for Plotted { name, value, .. } in source
                    .derive(&files)?
                    .into_iter()
                    .filter(|one| !is_chosen || one.line.is_some())
                {
                    match value {
                        Ok(value) => {
                            all.extend(rows(arguments, source, selection, &name, &value));
                            found.push(name);
                        }
                        Err(error) if error.unsupported => missing.push((name, error)),
                        Err(error) => return Err(error.into()),
                    }
                }
            }
            missing.retain(|(name, _)| {
                !found.contains(name) && (found.is_empty() || !name.starts_with('_'))
            });
            if found.is_empty() && !missing.is_empty() {
                return Err(missing.swap_remove(0).1.into());
            }
            missing
                .iter()
                .for_each(|(name, error)| output::warn(format!("{name} is unavailable: {error}")));
            Ok(all)
        },
    )?;
    ensure!(
        has_counters,
        "the trace has no counters; capture it with rocprofv3's --att-activity or --att-perfcounters, or with streaming counters"
    );
    Ok(())
}
