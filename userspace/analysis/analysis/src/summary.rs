//! The summary of a whole profile.

use std::collections::BTreeMap;

use gpmu_profile::{Device, Dispatch, Profile};
use serde::Serialize;

use crate::kernels::{DurationStats, KernelTimes};
use crate::math::{percent, union_of};
use crate::system::{ENERGY, Sensor};

/// A profile as a whole: the `summary` of a report.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ProfileSummary {
    /// The facts that the profile has about itself, such as `command`, `host` and `mode`.
    #[serde(flatten)]
    pub about: BTreeMap<String, String>,
    /// Whether any of the profile comes from the simulator.
    pub simulated: bool,
    /// The GPUs that ran kernels, or all if none did, each with its chip and product.
    pub gpus: Option<String>,
    /// The length of the whole profile, in nanoseconds.
    pub duration_ns: Option<u64>,
    /// The number of different kernels.
    pub kernels: usize,
    /// The number of dispatches, with or without a time.
    pub dispatches: usize,
    /// The sum of the durations of all dispatches, in nanoseconds.
    pub kernel_ns: Option<u64>,
    /// The time from the start of the first dispatch to the end of the last, in nanoseconds.
    pub kernel_span_ns: Option<u64>,
    /// The time in which at least one kernel ran, summed over the GPUs, in nanoseconds.
    pub busy_ns: Option<u64>,
    /// The busy time as a percentage of `kernel_span_ns`, averaged over the GPUs that ran kernels.
    pub busy_percent: Option<f64>,
    /// The distribution of the durations of all dispatches.
    #[serde(flatten)]
    pub spread: DurationStats,
    /// The energy that all GPUs used, in joules.
    pub energy_j: Option<f64>,
}

impl ProfileSummary {
    pub(crate) fn new(profile: &Profile, kernels: &[KernelTimes], sensors: &[Sensor]) -> Self {
        let kernel_totals = kernels.iter().filter_map(|kernel| kernel.total_ns);
        let dispatches = profile.dispatches.iter();
        let mut durations: Vec<u64> = dispatches.filter_map(Dispatch::duration_ns).collect();
        let spread = DurationStats::of(&mut durations);
        // A large profile needs the memory again for the spans of its dispatches.
        drop(durations);
        let activity = Activity::of(profile);
        let calls = kernels.iter().map(|kernel| kernel.calls as usize);
        Self {
            about: profile.about.clone(),
            simulated: profile.simulated,
            gpus: describe_gpus(profile),
            duration_ns: profile.span_ns().map(|(start, end)| end - start),
            kernels: kernels.len(),
            dispatches: calls.fold(0, usize::saturating_add),
            kernel_ns: kernel_totals.reduce(u64::saturating_add),
            kernel_span_ns: activity.map(|activity| activity.span_ns),
            busy_ns: activity.map(|activity| activity.busy_ns),
            busy_percent: activity.and_then(Activity::busy_percent),
            spread,
            energy_j: energy_j(sensors),
        }
    }
}

/// How busy the GPUs were with kernels.
#[derive(Clone, Copy)]
struct Activity {
    /// The time from the start of the first dispatch to the end of the last.
    span_ns: u64,
    /// The time in which any kernel ran, summed over the GPUs.
    busy_ns: u64,
    /// The number of GPUs that have a dispatch with a time.
    gpus: usize,
}

impl Activity {
    /// The activity of a profile, if any of its dispatches has a time.
    fn of(profile: &Profile) -> Option<Self> {
        let mut spans_of_gpu: BTreeMap<u16, Vec<(u64, u64)>> = BTreeMap::new();
        let mut first_start_ns = u64::MAX;
        let mut last_end_ns = 0;
        for dispatch in &profile.dispatches {
            if dispatch.duration_ns().is_none() {
                continue;
            }
            let spans = spans_of_gpu
                .entry(profile.launch(dispatch).gpu)
                .or_default();
            spans.push((dispatch.start_ns, dispatch.end_ns));
            first_start_ns = first_start_ns.min(dispatch.start_ns);
            last_end_ns = last_end_ns.max(dispatch.end_ns);
        }
        let gpus = spans_of_gpu.len();
        if gpus == 0 {
            return None;
        }
        // A dispatch that began before the selected time still keeps its GPU busy.
        if !profile.has_only_some_kernels() {
            for other in &profile.other_dispatches {
                let start_ns = other.start_ns.max(first_start_ns);
                let end_ns = other.end_ns.min(last_end_ns);
                match spans_of_gpu.get_mut(&other.gpu) {
                    Some(spans) if start_ns < end_ns => spans.push((start_ns, end_ns)),
                    _ => {}
                }
            }
        }
        let mut busy_ns: u64 = 0;
        for spans in spans_of_gpu.into_values() {
            busy_ns = busy_ns.saturating_add(union_of(spans));
        }
        Some(Self {
            span_ns: last_end_ns - first_start_ns,
            busy_ns,
            gpus,
        })
    }

    fn busy_percent(self) -> Option<f64> {
        percent(self.busy_ns as f64, self.span_ns as f64 * self.gpus as f64)
    }
}

fn energy_j(sensors: &[Sensor]) -> Option<f64> {
    sensors
        .iter()
        .filter(|sensor| sensor.name == ENERGY)
        .filter_map(|sensor| sensor.increase)
        .reduce(|sum, joules| sum + joules)
}

/// Lists the GPUs that ran kernels, or all GPUs of a profile that has no kernels.
fn describe_gpus(profile: &Profile) -> Option<String> {
    let mut descriptions = Vec::new();
    for (index, device) in profile.gpus.iter().enumerate() {
        let mut launches = profile.launches.iter();
        let ran_kernels = launches.any(|launch| usize::from(launch.gpu) == index);
        if ran_kernels || profile.launches.is_empty() {
            descriptions.push(describe_gpu(device));
        }
    }
    let list = descriptions.join(", ");
    (!list.is_empty()).then_some(list)
}

/// The name of a GPU, and in brackets its chip and its product, as far as those add to the name.
fn describe_gpu(device: &Device) -> String {
    let mut details = vec![device.gpu.target.as_str()];
    details.extend(device.product.as_deref());
    details.retain(|detail| !detail.is_empty() && *detail != device.name);
    if details.is_empty() {
        device.name.clone()
    } else {
        format!("{} ({})", device.name, details.join(", "))
    }
}
