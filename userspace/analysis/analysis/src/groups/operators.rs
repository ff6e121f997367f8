//! The time of each operator and shape, and the rate of those that multiply matrices.
//!
//! Work belongs to the innermost operator around its launch, so the rows add up to the whole. The
//! rate of a GEMM is taken over all that was launched within it, such as the copy of its bias.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use gpmu_metrics::{Quality, gate};
use gpmu_profile::{Api, Name};

use super::gemm::Gemm;
use crate::math::percent;
use crate::schedule::{CallId, Coverage, Schedule, Source, Work};

/// The name of the row of the work whose launch is not in the trace.
const NOT_TRACED: &str = "(launch not traced)";
/// A call of the runtime gives the GPU work if its name has one of these words.
const LAUNCH_WORDS: [&str; 3] = ["Launch", "Memcpy", "Memset"];

const ABOVE_PEAK: &str = "the rate is above the chip's peak for that type; the library may have \
    computed in a shorter one, such as TF32";
const INCOMPLETE: &str = "no call has all of its kernels in the chosen part of the trace";

/// One operator with one set of inputs, on all GPUs: a row of `gpmu kernels --by op`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorTimes {
    /// The operator. Where none was traced, it is the call of RCCL or HIP.
    pub name: String,
    /// The tensors that it was called with, if those were recorded.
    pub inputs: Option<String>,
    /// The family that most of its time is in.
    pub family: String,
    /// The number of its calls that gave a GPU work, if they were traced.
    pub calls: Option<u64>,
    /// The number of the kernels, copies and fills that those launched.
    pub kernel_calls: u64,
    /// The time that this work took. What overlaps within one call counts once.
    pub total_ns: u64,
    /// The work's time as a percentage of the time of all rows.
    pub time_percent: Option<f64>,
    /// The size and the rate, if the operator multiplies matrices.
    pub gemm: Option<GemmRate>,
}

impl OperatorTimes {
    /// Returns the name and the inputs as one text, which names the operator's group of dispatches.
    pub fn label(&self) -> String {
        label(&self.name, self.inputs.as_deref())
    }
}

fn label(name: &str, inputs: Option<&str>) -> String {
    match inputs {
        Some(inputs) => format!("{name} {inputs}"),
        None => name.into(),
    }
}

/// How fast a matrix multiplication ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GemmRate {
    /// The size of the multiplication.
    pub size: Gemm,
    /// The operations of all calls, divided by their time.
    pub tflop_per_s: Option<f64>,
    /// The mean of the rates of the single calls.
    pub mean_tflop_per_s: Option<f64>,
    /// The dense peak for the type of the elements, if all GPUs that ran it have the same one.
    pub peak_tflop_per_s: Option<f64>,
    /// The first rate as a percentage of that peak.
    pub peak_percent: Option<f64>,
    /// How far the rate can be trusted.
    pub status: Quality,
    /// The reason for that status, unless it is `measured`.
    pub reason: Option<&'static str>,
}

/// What the work of one row has in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct OperatorKey {
    name: Option<Name>,
    inputs: Option<Name>,
}

impl OperatorKey {
    fn of_call(schedule: &Schedule<'_>, call: CallId) -> Self {
        let function = schedule.host.function(call);
        Self {
            name: Some(function.name),
            inputs: function.inputs,
        }
    }

    fn name<'a>(&self, schedule: &Schedule<'a>) -> &'a str {
        let names = &schedule.profile.names;
        self.name.map_or(NOT_TRACED, |name| names.get(name))
    }

    fn inputs<'a>(&self, schedule: &Schedule<'a>) -> Option<&'a str> {
        self.inputs.map(|inputs| schedule.profile.names.get(inputs))
    }

    /// Returns the name and the inputs as one text.
    pub(super) fn label(&self, schedule: &Schedule<'_>) -> String {
        label(self.name(schedule), self.inputs(schedule))
    }

    fn gemm(&self, schedule: &Schedule<'_>) -> Option<Gemm> {
        Gemm::of(self.name(schedule), self.inputs(schedule)?)
    }
}

/// Tells the row and the call that each piece of work belongs to.
pub(super) struct Attribution<'s, 'a> {
    schedule: &'s Schedule<'a>,
    /// The operation of each dispatch that is known to be a collective.
    operations: HashMap<u32, Name>,
}

/// Whose some work is.
pub(super) struct Owner {
    pub(super) key: OperatorKey,
    /// The call of the runtime that launched the work.
    launch: Option<CallId>,
    /// The call that the key is made from.
    call: Option<CallId>,
}

impl<'s, 'a> Attribution<'s, 'a> {
    pub(super) fn new(schedule: &'s Schedule<'a>) -> Self {
        let collectives = schedule.profile.collectives.iter();
        let operations = collectives.map(|collective| (collective.dispatch, collective.operation));
        Self {
            schedule,
            operations: operations.collect(),
        }
    }

    pub(super) fn owner_of(&self, work: &Work) -> Owner {
        let schedule = self.schedule;
        let launch = schedule.call_of(work);
        let call = launch.map(|launch| schedule.host.operator_around(launch).unwrap_or(launch));
        let mut key = match call {
            Some(call) => OperatorKey::of_call(schedule, call),
            None => OperatorKey {
                name: None,
                inputs: None,
            },
        };
        // PyTorch's operator around every collective has one name, which tells nothing.
        if work.source == Source::Dispatch {
            key.name = self.operations.get(&work.index).copied().or(key.name);
        }
        Owner { key, launch, call }
    }
}

#[derive(Default)]
struct RowSum<'a> {
    calls: u64,
    kernel_calls: u64,
    total_ns: u64,
    ns_of_family: BTreeMap<&'a str, u64>,
}

/// The work that was launched within one call of a GEMM, on one GPU.
#[derive(Default)]
struct GemmCall {
    time: Coverage,
    launches: usize,
}

/// The calls of one GEMM whose work is all there.
#[derive(Default)]
struct GemmSum {
    calls: u64,
    total_ns: f64,
    /// The sum of one over the time of each call.
    reciprocals: f64,
    gpus: BTreeSet<u16>,
}

/// Returns a row for each operator and shape, the one with the most time first.
pub fn operator_times(schedule: &Schedule<'_>) -> Vec<OperatorTimes> {
    let attribution = Attribution::new(schedule);
    let gemm_calls = GemmCalls::new(schedule);
    let mut rows: BTreeMap<OperatorKey, RowSum<'_>> = BTreeMap::new();
    let mut gemms: HashMap<OperatorKey, GemmSum> = HashMap::default();
    for gpu in &schedule.gpus {
        let mut time_of_call: HashMap<CallId, Coverage> = HashMap::default();
        let mut work_of_gemm: BTreeMap<CallId, GemmCall> = BTreeMap::new();
        for work in gpu
            .work
            .iter()
            .filter(|work| work.source != Source::LeftOut)
        {
            let owner = attribution.owner_of(work);
            let row = rows.entry(owner.key).or_default();
            let mut added_ns = work.duration_ns();
            if let Some(call) = owner.call {
                let time = time_of_call.entry(call).or_insert_with(|| {
                    row.calls += 1;
                    Coverage::default()
                });
                let before_ns = time.ns;
                time.add(work);
                added_ns = time.ns - before_ns;
            }
            row.kernel_calls += 1;
            row.total_ns = row.total_ns.saturating_add(added_ns);
            let of_family = row
                .ns_of_family
                .entry(schedule.family_of(work))
                .or_default();
            *of_family = of_family.saturating_add(added_ns);

            for call in owner.launch.iter().flat_map(|&id| gemm_calls.around(id)) {
                let gemm = work_of_gemm.entry(call).or_default();
                gemm.time.add(work);
                gemm.launches += 1;
            }
        }
        for (call, work) in work_of_gemm {
            if work.launches >= gemm_calls.launches_within(call) && work.time.ns > 0 {
                let sum = gemms
                    .entry(OperatorKey::of_call(schedule, call))
                    .or_default();
                sum.calls += 1;
                sum.total_ns += work.time.ns as f64;
                sum.reciprocals += 1.0 / work.time.ns as f64;
                sum.gpus.insert(gpu.gpu);
            }
        }
    }
    finish_rows(schedule, rows, &gemms)
}

fn finish_rows(
    schedule: &Schedule<'_>,
    sums: BTreeMap<OperatorKey, RowSum<'_>>,
    gemms: &HashMap<OperatorKey, GemmSum>,
) -> Vec<OperatorTimes> {
    let all_ns: f64 = sums.values().map(|sum| sum.total_ns as f64).sum();
    let mut rows = Vec::new();
    for (key, sum) in sums {
        let main_family = sum.ns_of_family.into_iter().max_by_key(|&(_, ns)| ns);
        let size = key.gemm(schedule);
        rows.push(OperatorTimes {
            name: key.name(schedule).into(),
            inputs: key.inputs(schedule).map(String::from),
            family: main_family
                .map(|(family, _)| family.into())
                .unwrap_or_default(),
            calls: (sum.calls > 0).then_some(sum.calls),
            kernel_calls: sum.kernel_calls,
            total_ns: sum.total_ns,
            time_percent: percent(sum.total_ns as f64, all_ns),
            gemm: size.map(|size| GemmRate::new(schedule, size, gemms.get(&key))),
        });
    }
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}

/// The calls of a profile that are GEMMs.
struct GemmCalls<'s, 'a> {
    schedule: &'s Schedule<'a>,
    /// Whether each of the profile's functions is a GEMM.
    is_gemm: Vec<bool>,
    /// The number of launches that the host made within each such call.
    launches: HashMap<CallId, usize>,
}

impl<'s, 'a> GemmCalls<'s, 'a> {
    fn new(schedule: &'s Schedule<'a>) -> Self {
        let profile = schedule.profile;
        let mut is_gemm = Vec::new();
        let mut is_launch = Vec::new();
        for function in &profile.functions {
            let name = profile.names.get(function.name);
            let inputs = function.inputs.map(|inputs| profile.names.get(inputs));
            is_gemm.push(inputs.is_some_and(|inputs| Gemm::of(name, inputs).is_some()));
            let has_word = LAUNCH_WORDS.iter().any(|word| name.contains(word));
            is_launch.push(function.api == Api::Hip && has_word);
        }
        let mut calls = Self {
            schedule,
            is_gemm,
            launches: HashMap::default(),
        };
        let host = &schedule.host;
        let mut launches: HashMap<CallId, usize> = HashMap::default();
        for &id in host.threads().flat_map(|tid| host.native_calls(tid)) {
            if is_launch[host.call(id).function as usize] {
                for gemm in calls.around(id) {
                    *launches.entry(gemm).or_default() += 1;
                }
            }
        }
        calls.launches = launches;
        calls
    }

    fn around(&self, launch: CallId) -> impl Iterator<Item = CallId> {
        let host = &self.schedule.host;
        let ancestry = host.ancestry(launch);
        ancestry.filter(|&id| self.is_gemm[host.call(id).function as usize])
    }

    fn launches_within(&self, gemm: CallId) -> usize {
        self.launches.get(&gemm).copied().unwrap_or(0)
    }
}

impl GemmRate {
    fn new(schedule: &Schedule<'_>, size: Gemm, sum: Option<&GemmSum>) -> Self {
        /// One operation in a nanosecond is this many TFLOP/s.
        const TERA_PER_NS: f64 = 1e-3;

        let mut rate = Self {
            size,
            tflop_per_s: None,
            mean_tflop_per_s: None,
            peak_tflop_per_s: None,
            peak_percent: None,
            status: Quality::Unavailable,
            reason: Some(INCOMPLETE),
        };
        let Some(sum) = sum else {
            return rate;
        };
        let tera = rate.size.flop() * TERA_PER_NS;
        let tflop_per_s = tera * sum.calls as f64 / sum.total_ns;
        rate.tflop_per_s = Some(tflop_per_s);
        rate.mean_tflop_per_s = Some(tera * sum.reciprocals / sum.calls as f64);

        let devices = &schedule.profile.gpus;
        let peak_of = |&gpu: &u16| rate.size.peak_on(&devices[usize::from(gpu)].gpu);
        let mut peaks = Vec::from_iter(sum.gpus.iter().map(peak_of));
        peaks.dedup();
        if let [Some(peak)] = peaks[..] {
            rate.peak_tflop_per_s = Some(peak);
            rate.peak_percent = percent(tflop_per_s, peak);
        }
        let is_impossible = rate.peak_percent > Some(100.0 * gate::SKEW_FACTOR);
        rate.status = if is_impossible {
            Quality::Suspect
        } else {
            Quality::Measured
        };
        rate.reason = is_impossible.then_some(ABOVE_PEAK);
        rate
    }
}
