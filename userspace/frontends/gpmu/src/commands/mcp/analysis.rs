//! The tools that read captures.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use gpmu_analysis::report::{Report, usual_values};
use gpmu_analysis::scopes::Tree;
use gpmu_analysis::tally::{By, tallies};
use gpmu_analysis::trace::costs::{self, Mode};
use gpmu_analysis::trace::{Selection, Study, counters, occupancy, summary};
use gpmu_analysis::values::Evaluator;
use gpmu_analysis::{diff, kernels, resources, trace};
use gpmu_code::{name, objdump};
use gpmu_export::table::{Cell, row as cells, rows};
use gpmu_metrics::Library;
use gpmu_profile::Profile;
use gpmu_profile::trace::Detail;
use serde_json::{Value, json};

use super::tools::Call;
use crate::output::row;

/// How many captures stay in memory.
const KEPT: usize = 4;
const TOP: usize = 5;

/// A capture, with one of its runs.
struct Capture {
    profile: Profile,
    study: Option<Study>,
}

impl Capture {
    fn read(path: &Path, number: Option<u32>) -> Result<Self> {
        ensure!(
            path.is_file() || path.is_dir(),
            "{path:?} is no file or folder; give the argument path"
        );
        let mut profile = gpmu_profile::open(path)?;
        let run = profile
            .runs
            .iter()
            .filter(|run| number.is_none_or(|number| number == run.number))
            .rev()
            .max_by_key(|run| run.bytes());
        ensure!(
            run.is_some() || number.is_none(),
            "there is no such run; open lists them"
        );
        let study: Option<Study> = run.map(|run| run.read(Detail::Events).into());
        if let Some(study) = study.as_ref().filter(|_| profile.dispatches.is_empty()) {
            occupancy::add_dispatches(&mut profile, study);
        }
        profile.simulated |= study.as_ref().is_some_and(|study| study.synthetic);
        Ok(Self { profile, study })
    }

    fn study(&self) -> Result<&Study> {
        self.study
            .as_ref()
            .context("this capture has no thread trace; try kernels or counters")
    }

    fn figures(&self, call: &Call) -> Result<Vec<costs::Figures>> {
        let range = call
            .from
            .or(call.to)
            .map(|_| call.from.unwrap_or(0)..call.to.unwrap_or(u64::MAX));
        Ok(costs::figures(
            self.study()?,
            &Selection {
                wave: call.wave,
                range,
                ..Selection::default()
            },
            Mode::Sum,
            true,
        ))
    }

    fn isa(&self, call: &Call, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Vec<Cell>>> {
        if let Some(study) = &self.study {
            return Ok(rows(
                costs::stats(study, &self.figures(call)?, true)
                    .iter()
                    .filter(|stat| is_wanted(stat.function.as_deref().unwrap_or_default())),
            ));
        }
        let mut functions = self.profile.code.iter().flat_map(|object| {
            object
                .functions
                .iter()
                .map(move |function| (object, function))
        });
        let (object, function) = functions
            .find(|(_, function)| is_wanted(&name::demangle(&function.symbol)))
            .context("the capture has no code for such a kernel")?;
        let lines = objdump::list(object, function.range.clone()).map_err(anyhow::Error::msg)?;
        Ok(lines
            .iter()
            .map(|line| row!("vaddr" => line.address, "text" => line.text, "source" => line.source))
            .collect())
    }

    fn counters(
        &self,
        call: &Call,
        library: &Library,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Vec<Cell>>> {
        let (profile, mut found) = (&self.profile, Vec::new());
        for source in self
            .study
            .as_ref()
            .map_or(Ok(Vec::new()), |study| counters::counters(study))
            .map_err(anyhow::Error::msg)?
        {
            for one in source.derive(&[("definitions".into(), call.definitions.clone())])? {
                found.push(match one.value {
                    Ok(value) => cells(&source.spread(&one.name, &value, None)),
                    Err(error) => row!("name" => one.name, "error" => error.to_string()),
                });
            }
        }
        let (evaluator, by) = (
            Evaluator::new(profile, library),
            if profile.dispatches.is_empty() {
                By::Gpu
            } else {
                By::Kernel
            },
        );
        for tally in tallies(profile, &Tree::new(profile), by)
            .iter()
            .filter(|tally| is_wanted(&tally.name))
        {
            found.extend(rows(
                usual_values(&evaluator, tally)
                    .into_iter()
                    .chain(evaluator.counters(tally)),
            ));
        }
        Ok(found)
    }
}

/// The captures that were asked for last.
#[derive(Default)]
pub(super) struct Opened(Vec<(PathBuf, Option<u32>, Arc<Capture>)>);

impl Opened {
    fn get(&mut self, path: &Path, run: Option<u32>) -> Result<Arc<Capture>> {
        let known = self
            .0
            .iter()
            .position(|(own, number, _)| own == path && *number == run)
            .map(|index| self.0.remove(index).2);
        self.0.truncate(KEPT - 1);
        let capture = known.map_or_else(|| Capture::read(path, run).map(Arc::new), Ok)?;
        self.0.insert(0, (path.into(), run, capture.clone()));
        Ok(capture)
    }

    fn diff(&mut self, call: &Call, capture: &Capture) -> Result<Vec<Vec<Cell>>> {
        let baseline = self.get(&call.baseline, call.run)?;
        let Some((a, b)) = baseline.study.as_ref().zip(capture.study.as_ref()) else {
            return Ok(rows(diff::kernels(
                &baseline.profile,
                &capture.profile,
                diff::USUAL_THRESHOLD,
            )));
        };
        let mut moved = trace::diff::instructions(a, b);
        trace::diff::rank(&mut moved);
        Ok(rows(moved))
    }

    pub(super) fn answer(&mut self, tool: &str, call: &Call, library: &Library) -> Result<Value> {
        self.0
            .retain(|(path, ..)| tool != "open" || *path != call.path);
        let capture = self.get(&call.path, call.run)?;
        let (profile, is_wanted) = (&capture.profile, |name: &str| {
            call.kernel.as_ref().is_none_or(|part| name.contains(part))
        });
        let mut answer = match tool {
            "open" => call.page(
                profile
                    .runs
                    .iter()
                    .map(|run| row!("run" => run.number, "bytes" => run.bytes()))
                    .collect(),
            ),
            "summary" => {
                let mut report = Report::new(profile, library, TOP).with_traces(
                    capture
                        .study
                        .iter()
                        .map(|study| summary::overview(study, TOP))
                        .collect(),
                    1,
                );
                report.findings.truncate(2 * TOP);
                json!({"summary": report.summary, "findings": report.findings, "kernels": report.kernels, "trace": report.traces.first().map(|one| &one.summary)})
            }
            "kernels" => {
                let demands = resources::demands(profile);
                let demand = |name: &str| {
                    demands
                        .iter()
                        .find(|one| one.name == name)
                        .map(cells)
                        .unwrap_or_default()
                };
                call.page(
                    kernels::times(profile)
                        .iter()
                        .filter(|one| is_wanted(&one.name))
                        .map(|one| [cells(one), demand(&one.name)].concat())
                        .collect(),
                )
            }
            "hotspots" => call.page(rows(costs::costliest(
                capture.study()?,
                &capture.figures(call)?,
                usize::MAX,
            ))),
            "source" => call.page(rows(costs::by_source(
                capture.study()?,
                &capture.figures(call)?,
            ))),
            "isa" => call.page(capture.isa(call, is_wanted)?),
            "counters" => call.page(capture.counters(call, library, is_wanted)?),
            "diff" => call.page(self.diff(call, &capture)?),
            _ => bail!("there is no tool {tool:?}"),
        };
        let problems: Vec<_> = profile
            .problems
            .iter()
            .chain(capture.study.iter().flat_map(|study| &study.problems))
            .take(TOP)
            .collect();
        (answer["run"], answer["simulated"]) = (
            capture.study.as_ref().map(|study| study.run).into(),
            profile.simulated.into(),
        );
        answer["problems"] = json!((!problems.is_empty()).then_some(problems));
        Ok(answer)
    }
}
