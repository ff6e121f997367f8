//! What each step of the hardware test measures, and the verdict that follows from that.
//!
//! A verdict depends on nothing but the chip and the evidence, so a report can be judged again
//! without the GPU.

use std::ops::RangeInclusive;

use pmu_core::block::Scope;
use pmu_core::chip::Chip;
use serde::{Deserialize, Serialize};

use super::checks::{self, Expected};
use crate::clock::NS_PER_US;
use crate::fault::Fault;
use crate::shape::Shape;

const PLAUSIBLE_CLOCKS_MHZ: RangeInclusive<u64> = 1..=5000;
/// Other programs may add this fraction to a count. With more, the count proves nothing.
const BACKGROUND_DIVISOR: u64 = 4;

/// What a step has found in words, or what is wrong.
pub type Verdict = Result<String, Fault>;

/// What each instance of a block has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The count of each instance.
    pub instances: Vec<u64>,
    /// The time that the counts cover.
    pub duration_ns: u64,
}

impl Counts {
    pub(super) fn total(&self) -> u64 {
        self.instances.iter().copied().fold(0, u64::saturating_add)
    }
}

/// What a step has measured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// The step has only to finish.
    Done {
        /// What it did.
        text: String,
    },
    /// The driver's description of the GPU.
    Shape(Shape),
    /// The cycles of each XCC.
    Clock(Counts),
    /// An event was counted while the test gave the GPU no work.
    Idle {
        /// The event's name.
        event: String,
        /// What it counted.
        counts: Counts,
    },
    /// An event was counted while another process ran the test kernel.
    Kernel {
        /// The event's name.
        event: String,
        /// The waves that were launched.
        waves: u64,
        /// What the event counted just before, which is the work of other programs.
        idle: Counts,
        /// What it counted during the kernel.
        busy: Counts,
    },
    /// The cycles of each position of an L2 channel.
    L2Channels {
        /// What each position counted.
        cycles: Counts,
        /// A bit for each position that the driver says is fused off.
        fused: u64,
    },
    /// Many events were polled while kernels ran back to back.
    Soak {
        /// How long that went on.
        duration_ns: u64,
        /// How many polls there were.
        polls: u64,
        /// The polls in which a counter overflowed or made no sense.
        spoilt_polls: u64,
        /// The time that the slowest poll took.
        longest_poll_ns: u64,
        /// The waves of all kernels.
        launched_waves: u64,
        /// What `sq_waves` counted.
        counted_waves: u64,
    },
    /// The median times of the test kernel. They are 0 if the firmware gave none.
    Timing {
        /// The time during the soak.
        counting_ns: u64,
        /// The time after the session had ended.
        not_counting_ns: u64,
    },
}

impl Evidence {
    /// Says what the evidence shows of a GPU that is built from `chip`.
    pub fn judge(&self, chip: &'static Chip) -> Verdict {
        match self {
            Self::Done { text } => Ok(text.clone()),
            Self::Shape(shape) => judge_shape(shape, chip),
            Self::Clock(cycles) => judge_clock(cycles),
            Self::Idle { event, counts } => Ok(format!(
                "{} instances read; {event} counted {}",
                counts.instances.len(),
                counts.total()
            )),
            Self::Kernel {
                event,
                waves,
                idle,
                busy,
            } => judge_kernel(chip, event, *waves, idle, busy),
            Self::L2Channels { cycles, fused } => judge_l2_channels(&cycles.instances, *fused),
            &Self::Soak {
                duration_ns,
                polls,
                spoilt_polls,
                longest_poll_ns,
                launched_waves,
                counted_waves,
            } => {
                let finding = format!(
                    "{polls} polls in {:.1} s, the slowest of {} us; \
                     sq_waves counted {counted_waves} of {launched_waves} launched",
                    duration_ns as f64 / 1e9,
                    longest_poll_ns / NS_PER_US
                );
                if spoilt_polls > 0 {
                    return Err(Fault::failed(format!(
                        "{finding}; {spoilt_polls} polls lost a counter"
                    )));
                }
                compare(finding, counted_waves, launched_waves)
            }
            &Self::Timing {
                counting_ns,
                not_counting_ns,
            } => Ok(describe_timing(counting_ns, not_counting_ns)),
        }
    }
}

fn judge_shape(shape: &Shape, chip: &'static Chip) -> Verdict {
    let topology = shape.topology(chip)?;
    let cus = if chip.arch.has_xccs() {
        "positions of CUs"
    } else {
        "CUs"
    };
    Ok(format!(
        "{chip} with {} XCCs, {} shader engines, {} {cus} and {} L2 channels; CU masks {:x?}",
        topology.xccs(),
        topology.count(Scope::Engine),
        topology.count(Scope::Cu),
        topology.count(Scope::Channel),
        topology.cu_masks()
    ))
}

fn judge_clock(cycles: &Counts) -> Verdict {
    let duration_ns = cycles.duration_ns.max(1);
    let to_mhz = |count: &u64| count.saturating_mul(NS_PER_US) / duration_ns;
    let clocks_mhz: Vec<u64> = cycles.instances.iter().map(to_mhz).collect();
    let finding = format!("grbm_count rises at {clocks_mhz:?} MHz");
    let is_plausible = |mhz| PLAUSIBLE_CLOCKS_MHZ.contains(mhz);
    if clocks_mhz.is_empty() || !clocks_mhz.iter().all(is_plausible) {
        return Err(Fault::failed(format!(
            "{finding}, which no GPU's clock does"
        )));
    }
    Ok(finding)
}

fn judge_kernel(chip: &Chip, event: &str, waves: u64, idle: &Counts, busy: &Counts) -> Verdict {
    let checks = checks::for_arch(chip.arch);
    let Some(check) = checks.iter().find(|check| check.name == event) else {
        return Err(Fault::failed(format!(
            "this gpmu does not test {chip} with {event}"
        )));
    };
    let count = busy.total();
    let expected = match check.expected {
        Expected::PerWave(per_wave) => waves.saturating_mul(per_wave),
        Expected::AtLeast(least) if count >= least => {
            return Ok(format!("{event} counted {count}"));
        }
        Expected::AtLeast(least) => {
            return Err(Fault::failed(format!(
                "{event} counted {count}, and at least {least} were expected; \
                 {} does not see other processes' work",
                check.counter.block.name()
            )));
        }
    };

    let active = busy.instances.iter().filter(|&&count| count > 0).count();
    let finding = format!(
        "{event} counted {count} of {expected} launched, in {active} of {} instances",
        busy.instances.len()
    );
    // On a desktop, the compositor's work must not pass for that of the test.
    let background = u128::from(idle.total()) * u128::from(busy.duration_ns)
        / u128::from(idle.duration_ns.max(1));
    if background > u128::from(expected / BACKGROUND_DIVISOR) {
        return Err(Fault::failed(format!(
            "{finding}, but about {background} are other programs'; close those and try again"
        )));
    }
    compare(finding, count, expected)
}

/// Adds to `finding` what is wrong with a count that should be `expected`, if anything is.
fn compare(finding: String, count: u64, expected: u64) -> Verdict {
    if count < expected {
        return Err(Fault::failed(format!(
            "{finding}; this block misses other processes' work, so its counts cannot be trusted"
        )));
    }
    if count - expected > expected / BACKGROUND_DIVISOR {
        return Err(Fault::failed(format!(
            "{finding}; either this block counts too much, or another program has used the GPU"
        )));
    }
    Ok(finding)
}

fn judge_l2_channels(cycles: &[u64], fused: u64) -> Verdict {
    let positions = 0..cycles.len();
    let silent: Vec<usize> = positions.clone().filter(|&at| cycles[at] == 0).collect();
    let is_fused = |&at: &usize| at < u64::BITS as usize && (fused >> at) & 1 == 1;
    let fused: Vec<usize> = positions.filter(is_fused).collect();
    let live = cycles.len() - silent.len();
    let finding = format!("{live} of {} channels count cycles", cycles.len());

    if silent.len() != fused.len() || live == 0 {
        return Err(Fault::failed(format!(
            "{finding}: {silent:?} are silent, and the driver says that {fused:?} are fused off"
        )));
    }
    if silent.is_empty() {
        return Ok(finding);
    }
    let numbering = if silent == fused {
        "the index is a channel's position"
    } else {
        "the index is not a channel's position"
    };
    Ok(format!(
        "{finding}: {silent:?} are silent and {fused:?} are fused off, so {numbering}"
    ))
}

fn describe_timing(counting_ns: u64, not_counting_ns: u64) -> String {
    if counting_ns == 0 || not_counting_ns == 0 {
        return "the firmware gave no times".into();
    }
    // A whole number has no sign at 0, so a change too small to show is never "-0.0%".
    let tenths = ((counting_ns as f64 / not_counting_ns as f64 - 1.0) * 1000.0).round() as i64;
    format!(
        "the kernel takes {} us with counting and {} us without, which is {:+.1}%",
        counting_ns / NS_PER_US,
        not_counting_ns / NS_PER_US,
        tenths as f64 / 10.0
    )
}
