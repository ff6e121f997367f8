//! Finds which rank the others wait for in collectives.
//!
//! A collective's kernel starts when its own rank arrives, but can finish only when the last rank
//! has. So the kernels of one collective end together, and differ in their starts:
//!
//! ```text
//! rank 0   |.........####|      waits 9 for rank 2
//! rank 1        |....####|      waits 4 for rank 2
//! rank 2            |####|      arrives last
//! ```
//!
//! That they end together is used twice. It shows whether the right kernels have been paired, and
//! it gives the offset between the clocks of two machines.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpmu_profile::{Collective, Name};
use gpmu_text::thousands;

use crate::math::median;
use crate::schedule::{Schedule, Source, WorkKind};

/// The ends of one collective are at most this far apart, or this fraction of its duration.
const END_TOLERANCE_NS: i128 = 50_000;
const END_TOLERANCE_DIVISOR: i128 = 10;
/// An offset between two clocks is believed if it is this many times the scatter of the ends.
const OFFSET_SCATTERS: i128 = 3;
/// So few collectives end alike by chance, and tell nothing about the clocks.
const MIN_COLLECTIVES_FOR_OFFSET: usize = 3;
/// These operations are between two ranks, and not among a whole group.
const POINT_TO_POINT: [&str; 2] = ["send", "recv"];

/// One GPU's part in the waiting within collectives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CollectiveWaits {
    /// The number of its collectives that were paired with those of other GPUs.
    pub collectives: u64,
    /// The number of those at which it arrived last.
    pub last_arrivals: u64,
    /// The time that it waited for later GPUs.
    pub waited_ns: u64,
    /// The time that the other GPUs together waited for it.
    pub delayed_others_ns: u64,
    /// Whether the others waited longer for it than for any other GPU.
    pub is_slowest: bool,
}

pub(super) struct Pairing {
    /// The waits of each of the schedule's GPUs.
    pub(super) waits: Vec<Option<CollectiveWaits>>,
    /// Says how many collectives could not be paired, if any could not.
    pub(super) note: Option<String>,
    /// Whether a group whose collectives were paired has ranks that are not in the input.
    pub(super) lacks_ranks: bool,
}

/// The kernel of a collective. Its times are signed, so that an offset can move them.
#[derive(Clone, Copy)]
struct Kernel {
    start_ns: i128,
    end_ns: i128,
    operation: Option<Name>,
}

impl Kernel {
    fn tolerance_ns(&self) -> i128 {
        END_TOLERANCE_NS.max((self.end_ns - self.start_ns) / END_TOLERANCE_DIVISOR)
    }
}

/// The collectives of one GPU in one group of ranks, in order of start. There is at least one.
struct Member {
    /// The position of the GPU among the schedule's.
    position: usize,
    kernels: Vec<Kernel>,
}

pub(super) fn pair_collectives(schedule: &Schedule<'_>) -> Pairing {
    let mut waits: Vec<Option<CollectiveWaits>> = vec![None; schedule.gpus.len()];
    let mut pairable = 0;
    let mut lacks_ranks = false;
    for (group, members) in groups_of(schedule) {
        if members.len() < 2 {
            continue;
        }
        // A group's name lists its ranks, with commas between them.
        let name = group.map_or("", |group| schedule.profile.names.get(group));
        lacks_ranks |= name.split(',').count() > members.len();
        pairable += members
            .iter()
            .map(|member| member.kernels.len())
            .sum::<usize>();
        for kernels in pair_in_order(&members).unwrap_or_else(|| pair_by_time(&members)) {
            add_collective(&members, &kernels, &mut waits);
        }
    }

    let slowest = waits.iter_mut().flatten();
    if let Some(slowest) = slowest.max_by_key(|waits| waits.delayed_others_ns) {
        slowest.is_slowest = slowest.delayed_others_ns > 0;
    }
    let paired: u64 = waits.iter().flatten().map(|waits| waits.collectives).sum();
    let unpaired = pairable as u64 - paired;
    let note = (unpaired > 0).then(|| {
        format!(
            "Of {} kernels of collectives, {} end with none on the other GPUs, so their waiting is \
             not known.",
            thousands(pairable as u64),
            thousands(unpaired)
        )
    });
    Pairing {
        waits,
        note,
        lacks_ranks,
    }
}

/// Sorts the collectives by their group of ranks. Those that name no group are taken for one.
fn groups_of(schedule: &Schedule<'_>) -> BTreeMap<Option<Name>, Vec<Member>> {
    let profile = schedule.profile;
    let collectives = profile.collectives.iter();
    let described: HashMap<u32, &Collective> = collectives
        .map(|collective| (collective.dispatch, collective))
        .collect();

    let mut groups: BTreeMap<Option<Name>, Vec<Member>> = BTreeMap::new();
    for (position, gpu) in schedule.gpus.iter().enumerate() {
        let mut of_group: BTreeMap<Option<Name>, Vec<Kernel>> = BTreeMap::new();
        for work in &gpu.work {
            if work.kind != WorkKind::Communication || work.source != Source::Dispatch {
                continue;
            }
            let collective = described.get(&work.index);
            let operation = collective.map(|collective| collective.operation);
            if operation.is_some_and(|name| POINT_TO_POINT.contains(&profile.names.get(name))) {
                continue;
            }
            let group = collective.map(|collective| collective.group);
            of_group.entry(group).or_default().push(Kernel {
                start_ns: work.start_ns.into(),
                end_ns: work.end_ns.into(),
                operation,
            });
        }
        for (group, kernels) in of_group {
            let members = groups.entry(group).or_default();
            members.push(Member { position, kernels });
        }
    }
    groups
}

/// Pairs the first collectives of all members, then the second ones, and so on, if that makes them
/// end together. Each list of the result has a kernel of each member, on the first member's clock.
fn pair_in_order(members: &[Member]) -> Option<Vec<Vec<Kernel>>> {
    let reference = &members.first()?.kernels;
    let mut collectives = vec![Vec::new(); reference.len()];
    for member in members {
        let offset_ns = clock_offset(reference, &member.kernels)?;
        for (kernels, kernel) in collectives.iter_mut().zip(&member.kernels) {
            kernels.push(Kernel {
                start_ns: kernel.start_ns - offset_ns,
                end_ns: kernel.end_ns - offset_ns,
                ..*kernel
            });
        }
    }
    Some(collectives)
}

/// Returns how far the clock of `other` is ahead, unless the two lists are not the same
/// collectives. Medians are used, because the root of a broadcast does not wait for the others.
fn clock_offset(reference: &[Kernel], other: &[Kernel]) -> Option<i128> {
    let pairs = reference.iter().zip(other);
    if reference.len() != other.len() || pairs.clone().any(|(a, b)| a.operation != b.operation) {
        return None;
    }
    let mut differences = Vec::from_iter(pairs.map(|(a, b)| b.end_ns - a.end_ns));
    let mut offset_ns = median(&mut differences)?;
    if reference.len() < MIN_COLLECTIVES_FOR_OFFSET {
        offset_ns = 0;
    }
    let deviations = differences.iter().map(|ns| (ns - offset_ns).abs());
    let scatter_ns = median(&mut Vec::from_iter(deviations))?;
    let tolerances = reference.iter().map(Kernel::tolerance_ns);
    if scatter_ns > median(&mut Vec::from_iter(tolerances))? {
        return None;
    }
    let is_real = offset_ns.abs() > END_TOLERANCE_NS.max(OFFSET_SCATTERS * scatter_ns);
    Some(if is_real { offset_ns } else { 0 })
}

/// Pairs the kernels that end together on the clocks as they are. The traces of the members may
/// thus begin and end at different collectives.
fn pair_by_time(members: &[Member]) -> Vec<Vec<Kernel>> {
    let mut by_end = Vec::from_iter(members.iter().map(|member| member.kernels.clone()));
    for kernels in &mut by_end {
        kernels.sort_by_key(|kernel| kernel.end_ns);
    }
    // What comes before a kernel that has been paired cannot be paired any more.
    let mut remaining = Vec::from_iter(by_end.iter().map(Vec::as_slice));
    let mut collectives = Vec::new();
    for reference in by_end.first().into_iter().flatten() {
        let partners = remaining
            .iter()
            .map(|kernels| partner_in(kernels, reference));
        let Some(partners) = partners.collect::<Option<Vec<usize>>>() else {
            continue;
        };
        let mut kernels = Vec::new();
        for (rest, partner) in remaining.iter_mut().zip(partners) {
            kernels.push(rest[partner]);
            *rest = &rest[partner + 1..];
        }
        collectives.push(kernels);
    }
    collectives
}

/// Returns the position of the kernel that overlaps `reference` and ends with it.
fn partner_in(by_end: &[Kernel], reference: &Kernel) -> Option<usize> {
    let later = by_end.partition_point(|kernel| kernel.end_ns < reference.end_ns);
    let distance_ns = |position: usize| (by_end[position].end_ns - reference.end_ns).abs();
    let neighbours = later.saturating_sub(1)..by_end.len().min(later + 1);
    let nearest = neighbours.min_by_key(|&position| distance_ns(position))?;
    let kernel = &by_end[nearest];
    let overlaps = kernel.start_ns <= reference.end_ns && reference.start_ns <= kernel.end_ns;
    let is_near = distance_ns(nearest) <= reference.tolerance_ns().max(kernel.tolerance_ns());
    (overlaps && is_near && kernel.operation == reference.operation).then_some(nearest)
}

/// `kernels` has the kernel of each member.
fn add_collective(members: &[Member], kernels: &[Kernel], waits: &mut [Option<CollectiveWaits>]) {
    let arrivals = members.iter().zip(kernels);
    let Some((last, latest)) = arrivals.clone().max_by_key(|(_, kernel)| kernel.start_ns) else {
        return;
    };
    let mut delay_ns: u64 = 0;
    for (member, kernel) in arrivals {
        let of_member = waits[member.position].get_or_insert_default();
        of_member.collectives += 1;
        // A kernel that ended before the last one started did not wait for it.
        if kernel.end_ns >= latest.start_ns {
            let waited_ns = (latest.start_ns - kernel.start_ns) as u64;
            of_member.waited_ns = of_member.waited_ns.saturating_add(waited_ns);
            delay_ns = delay_ns.saturating_add(waited_ns);
        }
    }
    let of_last = waits[last.position].get_or_insert_default();
    of_last.last_arrivals += 1;
    of_last.delayed_others_ns = of_last.delayed_others_ns.saturating_add(delay_ns);
}
