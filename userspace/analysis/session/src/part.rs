//! The part of a capture that the user has chosen: a range of time or of steps, some GPUs and some
//! kernels.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use gpmu_code::name;
use gpmu_profile::Profile;
pub use gpmu_profile::selection::TimeRange;
use regex::Regex;

use crate::error::Error;

/// The number in the name of a GPU. The first PMU's name has none, and its number is 0.
static NUMBER_IN_NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b(?:amdgpu_pmu_?|Agent |GPU )([0-9]*)\b").ok());

/// Which part of a capture is wanted. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct PartFilter {
    /// Only this time.
    pub time: TimeRange,
    /// Only the steps with these numbers, which count from 1 within that time.
    pub steps: Option<RangeInclusive<u32>>,
    /// The names of the scopes that are steps, or else of the kernels that start one.
    pub step_marker: Option<Regex>,
    /// Only the kernels in whose names this is found.
    pub kernels: Option<Regex>,
    /// Only these GPUs, each by its number or its name, unless the list is empty.
    pub gpus: Vec<String>,
}

impl PartFilter {
    pub(crate) fn is_everything(&self) -> bool {
        let has_all_work = self.steps.is_none() && self.kernels.is_none();
        self.time.is_everything() && has_all_work && self.gpus.is_empty()
    }

    /// Returns whether a kernel is wanted. A name matches as it is, or demangled.
    pub(crate) fn has_kernel(&self, kernel: &str) -> bool {
        let Some(pattern) = &self.kernels else {
            return true;
        };
        pattern.is_match(kernel) || pattern.is_match(&name::demangle(kernel))
    }

    /// Keeps the wanted GPUs and kernels of a profile that has only the wanted time. It is an error
    /// if nothing is left. `input` is the capture's name.
    pub(crate) fn apply(&self, profile: &mut Profile, input: &str) -> Result<(), Error> {
        let mut input = input.to_owned();
        if !self.time.is_everything() && profile.span_ns().is_none() {
            return Err(Error::EmptyTime { input });
        }
        if !self.gpus.is_empty() {
            let mut indices = Vec::new();
            for wanted in &self.gpus {
                indices.extend(find_gpus(profile, wanted, &input)?);
            }
            profile.keep_gpus(&indices);
        }
        if let Some(pattern) = &self.kernels {
            profile.keep_kernels(pattern.as_str(), |kernel| self.has_kernel(kernel));
            if profile.dispatches.is_empty() && profile.kernel_totals.is_empty() {
                if !self.time.is_everything() || self.steps.is_some() || !self.gpus.is_empty() {
                    input = format!("the chosen part of {input}");
                }
                let pattern = pattern.as_str().to_owned();
                return Err(Error::NoSuchKernel { input, pattern });
            }
        }
        Ok(())
    }
}

fn number_in_name(name: &str) -> Option<usize> {
    match &NUMBER_IN_NAME.as_ref()?.captures(name)?[1] {
        "" => Some(0),
        digits => digits.parse().ok(),
    }
}

/// A GPU's name may start with its rank or its host, as in `rank 1: GPU 3`, which also names it.
fn is_named(name: &str, wanted: &str) -> bool {
    let (owner, _) = name.split_once(": ").unwrap_or((name, ""));
    name.eq_ignore_ascii_case(wanted) || owner.eq_ignore_ascii_case(wanted)
}

/// Returns the indices of the GPUs that the user calls `wanted`.
///
/// A number is the one in a GPU's name, as tables show it. A profiler numbers the CPUs first, so
/// its GPUs may be Agent 4 and Agent 5. They are then also 0 and 1, since that can mean no other.
fn find_gpus(profile: &Profile, wanted: &str, input: &str) -> Result<Vec<u16>, Error> {
    let names = Vec::from_iter(profile.gpus.iter().map(|device| device.name.as_str()));
    let numbers = Vec::from_iter(names.iter().map(|name| number_in_name(name)));
    let positions_are_free = numbers
        .iter()
        .flatten()
        .all(|&number| number >= names.len());
    let wanted_number: Option<usize> = wanted.trim().parse().ok();

    let mut indices = Vec::new();
    for (index, (name, number)) in names.iter().zip(numbers).enumerate() {
        let is_wanted = match wanted_number {
            Some(wanted) => number == Some(wanted) || (positions_are_free && index == wanted),
            None => is_named(name, wanted.trim()),
        };
        if is_wanted {
            indices.push(index as u16);
        }
    }
    if indices.is_empty() {
        return Err(Error::NoSuchGpu {
            input: input.into(),
            wanted: wanted.into(),
            available: if names.is_empty() {
                "none".into()
            } else {
                names.join(", ")
            },
        });
    }
    Ok(indices)
}
