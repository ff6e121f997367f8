//! The findings about where the time of a whole run goes.

use gpmu_code::name;
use gpmu_text::{duration, thousands};

use super::evidence::Evidence;
use super::finding::Diagnosis;
use super::whole::Whole;
use crate::breakdown::{Breakdown, GapCause, GapSum, LAUNCH_SIZED_NS};

/// The gaps of one cause matter from this share of the time.
const MIN_GAP_PERCENT: f64 = 10.0;
/// Every kernel has a short gap before it, so those matter only from this share.
const MIN_LAUNCH_GAP_PERCENT: f64 = 20.0;
/// Every program copies something, and every program on several GPUs communicates. Each matters
/// when it is exposed for this share of the time in which the GPU works.
const MIN_COPY_PERCENT: f64 = 20.0;
const MIN_COMMUNICATION_PERCENT: f64 = 20.0;
/// A rank is a straggler if waiting for it costs the others this share of their time, and if they
/// wait this many times as long for it as for any other.
const MIN_STRAGGLER_PERCENT: f64 = 5.0;
const MIN_STRAGGLER_RATIO: f64 = 2.0;

/// A sentence quotes at most so many characters of a name.
const MAX_QUOTED_CHARACTERS: usize = 60;

/// How the gaps of one cause become a finding.
struct GapRule {
    cause: GapCause,
    kind: &'static str,
    title: &'static str,
    /// What the gaps have in common. It follows their number.
    circumstance: &'static str,
    next_step: &'static str,
}

const GAP_RULES: [GapRule; 5] = [
    GapRule {
        cause: GapCause::StartUp,
        kind: "idle",
        title: "The GPU is idle while the program starts up",
        circumstance: "before a tenth of the kernels have run",
        next_step: "Such pauses are usually loading, compiling or tuning. To see the rest of the \
            run, leave them out with --steps or --from.",
    },
    GapRule {
        cause: GapCause::Host,
        kind: "host-bound",
        title: "The GPU waits for the host",
        circumstance: "in which the host had not yet launched the next work",
        next_step: "Move that work off the thread that launches, load data ahead, or replay the \
            launches as a graph. A profiler that records shapes or stacks slows the host too. \
            'gpmu breakdown' lists the longest gaps.",
    },
    GapRule {
        cause: GapCause::Synchronisation,
        kind: "synchronisation",
        title: "The GPU runs dry each time that the host waits for it",
        circumstance: "after a synchronisation or a blocking copy",
        next_step: "Launch more work before waiting, read results back later or less often, as \
            with item() in PyTorch, and copy asynchronously through pinned memory. 'gpmu \
            breakdown --by call' shows the calls.",
    },
    GapRule {
        cause: GapCause::Dependency,
        kind: "idle",
        title: "The GPU does not start work that has been launched",
        circumstance: "in which the next work had been launched already",
        next_step: "That work waits for another GPU, for a callback on the host, or for kernels \
            that the trace lacks: those of another process, or those launched before the \
            profiler started. 'gpmu export' shows the gaps in Perfetto.",
    },
    GapRule {
        cause: GapCause::Unknown,
        kind: "idle",
        title: "The GPU waits for the host",
        circumstance: "too long for a launch",
        next_step: "The host's calls were not traced. Add rocprofv3's --hip-runtime-trace, or use \
            'gpmu record', and 'gpmu breakdown' then says what the host did in the gaps.",
    },
];

/// The findings about idle time, communication and copies.
pub(super) fn run_findings(whole: Whole, breakdown: &Breakdown) -> Vec<Diagnosis> {
    let mut findings = Vec::new();
    if whole.has_gaps {
        for rule in &GAP_RULES {
            findings.extend(long_gaps(whole, breakdown, rule));
        }
        findings.extend(launch_gaps(whole, breakdown.gaps_of(GapCause::Launch)));
    }
    if whole.has_all_kernels {
        findings.extend(straggler(whole, breakdown));
        // Without any compute, nothing could have hidden the communication or the copies.
        if breakdown.total().compute_ns > 0 {
            findings.extend(communication(whole, breakdown));
            findings.extend(copies(whole, breakdown));
        }
    }
    findings
}

fn quoted(name: &str) -> String {
    let mut quoted: String = name.chars().take(MAX_QUOTED_CHARACTERS).collect();
    if quoted.len() < name.len() {
        quoted.push('…');
    }
    format!("'{quoted}'")
}

fn long_gaps(whole: Whole, breakdown: &Breakdown, rule: &GapRule) -> Option<Diagnosis> {
    let gaps = breakdown.gaps_of(rule.cause);
    let percent = Some(whole.percent(gaps.total_ns)).filter(|&share| share >= MIN_GAP_PERCENT)?;
    let mut examples = breakdown.examples.iter();
    let longest = examples.find(|gap| gap.cause == rule.cause)?;

    let mut evidence = Evidence::default();
    evidence.record("long_gaps", gaps.count as f64);
    evidence.record("long_gaps_ns", gaps.total_ns as f64);
    evidence.record("longest_gap_ns", longest.duration_ns as f64);
    let count = match gaps.count {
        1 => "1 gap".to_owned(),
        count => format!("{} gaps", thousands(count)),
    };
    evidence.say(format!(
        "It is idle for {} in {count}, {}.",
        duration(gaps.total_ns),
        rule.circumstance
    ));
    evidence.say(format!(
        "The longest takes {}, and comes {} into the run, before {}.",
        duration(longest.duration_ns),
        duration(longest.offset_ns),
        quoted(&name::short(&longest.next))
    ));
    if let Some(activity) = longest.host_function.as_ref().or(longest.scope.as_ref()) {
        evidence.say(format!(
            "The host spent most of it in {}.",
            quoted(activity)
        ));
    }
    Some(Diagnosis::new(
        rule.kind,
        Some(percent),
        rule.title,
        evidence,
        rule.next_step,
    ))
}

fn launch_gaps(whole: Whole, gaps: GapSum) -> Option<Diagnosis> {
    let percent = whole.percent(gaps.total_ns);
    if percent < MIN_LAUNCH_GAP_PERCENT {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.record("launch_gaps", gaps.count as f64);
    evidence.record("launch_gaps_ns", gaps.total_ns as f64);
    evidence.say(format!(
        "{} gaps of under {} between kernels, of {} on average, take {}.",
        thousands(gaps.count),
        duration(LAUNCH_SIZED_NS),
        duration(gaps.total_ns / gaps.count),
        duration(gaps.total_ns)
    ));
    Some(Diagnosis::new(
        "launch-bound",
        Some(percent),
        "The GPU waits between short kernels",
        evidence,
        "Fuse kernels, or launch them as a graph.",
    ))
}

fn communication(whole: Whole, breakdown: &Breakdown) -> Option<Diagnosis> {
    let parts = breakdown.total();
    let exposed_ns = parts.exposed_communication_ns;
    if 100.0 * (exposed_ns as f64) < MIN_COMMUNICATION_PERCENT * parts.busy_ns() as f64 {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.record("collective_ns", parts.communication_ns as f64);
    evidence.record("exposed_communication_ns", exposed_ns as f64);
    evidence.record("compute_ns", parts.compute_ns as f64);
    evidence.say(format!(
        "Collectives take {}, with their waiting for other ranks. For {} of that no computation \
         overlaps them, and all computation takes {}.",
        duration(parts.communication_ns),
        duration(exposed_ns),
        duration(parts.compute_ns)
    ));
    let waits = breakdown.gpus.iter().filter_map(|gpu| gpu.waits);
    let waited_ns = waits
        .map(|waits| waits.waited_ns)
        .reduce(u64::saturating_add);
    let mut next_step = "Overlap the collectives with computation, and send fewer and larger \
        messages."
        .to_owned();
    match waited_ns {
        Some(ns) => {
            evidence.record("waited_ns", ns as f64);
            evidence.say(format!(
                "Of their time, {} is waiting for the last rank of those that were traced.",
                duration(ns)
            ));
        }
        None => next_step += " To see whether a rank is late, give a folder with all their traces.",
    }
    Some(Diagnosis::new(
        "communication-bound",
        Some(whole.percent(exposed_ns)),
        "The GPU waits for communication with other GPUs",
        evidence,
        next_step,
    ))
}

fn straggler(whole: Whole, breakdown: &Breakdown) -> Option<Diagnosis> {
    let slowest = breakdown.slowest()?;
    let waits = slowest.waits?;
    let mut runner_up_ns = 0;
    let mut others = 0;
    let mut others_span_ns = 0.0;
    let mut others_exposed_ns: u64 = 0;
    for gpu in &breakdown.gpus {
        if let Some(other) = gpu.waits.filter(|waits| !waits.is_slowest) {
            runner_up_ns = other.delayed_others_ns.max(runner_up_ns);
            others += 1;
            others_span_ns += gpu.parts.span_ns as f64;
            let exposed_ns = other.waited_ns.min(gpu.parts.exposed_communication_ns);
            others_exposed_ns = others_exposed_ns.saturating_add(exposed_ns);
        }
    }
    // Waiting costs nothing where computation overlaps it.
    let lost_ns = waits.delayed_others_ns.min(others_exposed_ns);
    let stands_out = waits.delayed_others_ns as f64 >= MIN_STRAGGLER_RATIO * runner_up_ns as f64;
    if others == 0
        || !stands_out
        || 100.0 * (lost_ns as f64) < MIN_STRAGGLER_PERCENT * others_span_ns
    {
        return None;
    }

    let label = slowest.label();
    let mut evidence = Evidence::default();
    evidence.record("last_arrivals", waits.last_arrivals as f64);
    evidence.record("collectives", waits.collectives as f64);
    evidence.record("delayed_others_ns", waits.delayed_others_ns as f64);
    evidence.say(format!(
        "It arrives last at {} of {} collectives, and each other GPU waits {} for it on average.",
        thousands(waits.last_arrivals),
        thousands(waits.collectives),
        duration(waits.delayed_others_ns / others)
    ));
    if breakdown.lacks_ranks {
        evidence.say("The input lacks some ranks, and one of those may be later still.");
    }
    // If the straggler kept pace, every GPU would be done sooner, and it too.
    let gain_ns = lost_ns.saturating_add(lost_ns / others);
    Some(Diagnosis::new(
        "straggler",
        Some(whole.percent(gain_ns)),
        format!("The other GPUs wait for {label} in collectives"),
        evidence,
        format!(
            "Compare {label} with the others in 'gpmu breakdown'. More compute means more work or \
             a slower GPU, and more idle time means a slower host."
        ),
    ))
}

fn copies(whole: Whole, breakdown: &Breakdown) -> Option<Diagnosis> {
    let parts = breakdown.total();
    let exposed_ns = parts.exposed_copy_ns;
    if 100.0 * (exposed_ns as f64) < MIN_COPY_PERCENT * parts.busy_ns() as f64 {
        return None;
    }
    let kernel_ns = parts.busy_ns().saturating_sub(exposed_ns);
    let mut evidence = Evidence::default();
    evidence.record("copy_ns", exposed_ns as f64);
    evidence.record("kernel_ns", kernel_ns as f64);
    evidence.say(format!(
        "Copies that nothing overlaps take {}, and kernels take {}.",
        duration(exposed_ns),
        duration(kernel_ns)
    ));
    Some(Diagnosis::new(
        "copies",
        Some(whole.percent(exposed_ns)),
        "Copies take much of the time",
        evidence,
        "Keep data on the GPU, pin host memory, and overlap copies with kernels.",
    ))
}
