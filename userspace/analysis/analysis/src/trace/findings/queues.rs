//! The findings about memory instructions that cannot issue, because the queue of their unit is
//! full.

use super::access::{self, WIDEST_BYTES};
use super::group::{Costs, Group};
use crate::findings::Diagnosis;
use crate::trace::classes::StallClass;

/// A shorter mean stall, in cycles, is the ordinary arbitration between waves and no full queue.
const MIN_MEAN_STALL: f64 = 8.0;

/// The instructions that fill a queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Traffic {
    Lds,
    Loads,
    Stores,
}

pub(super) fn queue_findings(costs: &Costs<'_>) -> Vec<Diagnosis> {
    let groups = costs.groups(|line| {
        let traffic = match costs.class(line) {
            StallClass::Lds => Traffic::Lds,
            StallClass::Vmem if access::is_store(costs.line(line)) => Traffic::Stores,
            StallClass::Vmem => Traffic::Loads,
            _ => return None,
        };
        let stats = &costs.stats[line];
        Some((traffic, stats.exposed().min(stats.stall?)))
    });
    let groups = groups.iter();
    groups
        .filter_map(|(traffic, group)| finding(costs, *traffic, group))
        .collect()
}

fn finding(costs: &Costs<'_>, traffic: Traffic, group: &Group) -> Option<Diagnosis> {
    let mut stall = 0.0;
    let mut hits = 0.0;
    for (line, _) in group.lines() {
        stall += costs.stats[line].stall?;
        hits += costs.stats[line].hits as f64;
    }
    let mean_stall = stall / hits;
    if mean_stall < MIN_MEAN_STALL {
        return None;
    }
    let (kind, title, noun) = match traffic {
        Traffic::Lds => (
            "lds-fifo",
            "LDS instructions stall on a full queue",
            "instruction",
        ),
        Traffic::Loads => ("vmem-fifo", "Vector loads stall on a full queue", "load"),
        Traffic::Stores => ("vmem-fifo", "Vector stores stall on a full queue", "store"),
    };
    let mut evidence = costs.evidence(group, noun);
    evidence.record("mean_stall_cycles", mean_stall);
    evidence.say(format!(
        "On average, one stalls for {mean_stall:.0} cycles before it issues."
    ));

    let mut next_step = String::new();
    if group.fraction_where(|line| access::is_narrow(costs.line(line))) > 0.5 {
        next_step = format!("Use fewer and wider {noun}s, of {WIDEST_BYTES} bytes for each lane. ");
    }
    next_step += match traffic {
        Traffic::Lds => "Spread them out between other work, and check for bank conflicts.",
        Traffic::Loads | Traffic::Stores => {
            "Spread them out between other work instead of issuing them in a burst, and let \
             neighbouring lanes use neighbouring addresses."
        }
    };
    Some(costs.finding(group, kind, title, evidence, &next_step))
}
