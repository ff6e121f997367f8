//! What is worth doing something about in a trace. `docs/traces.md` has the thresholds.

use gpmu_profile::trace::{Line, Trace};
use gpmu_sqtt::isa::{Class, Counter};
use gpmu_text::thousands;

use super::costs::InstructionStats;
use super::deps::Dependency;
use crate::findings::Finding;

/// The least share of the cycles that were not hidden.
const LEAST_SHARE: f64 = 0.03;
const MOST_WAITS: usize = 5;
const MOST_LOADS: usize = 3;

fn name(line: &Line) -> String {
    let file = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let source = line.stack.first().map_or(String::new(), |frame| {
        format!(" ({}:{})", file(&frame.file), frame.line)
    });
    let address = line
        .address()
        .map_or(String::new(), |pc| format!(" at {:#x}", pc.vaddr));
    format!("'{}'{address}{source}", line.shown())
}

/// Such as "1,200 cycles that nothing hid, 40% of all such".
fn share(trace: &Trace, cycles: f64, whole: f64, has_hidden: bool) -> String {
    let (cycles, percent) = (thousands(cycles as u64), 100.0 * cycles / whole);
    if has_hidden {
        format!("{cycles} cycles that no other work hid, {percent:.1}% of all such")
    } else {
        let unit = if trace.samples.is_some() {
            "samples"
        } else {
            "cycles"
        };
        format!("{cycles} {unit}, {percent:.1}% of the whole")
    }
}

/// What a wait waits for, as far as its counters alone tell. Samples and totals have no dependencies.
fn awaited_class(wait: &Line) -> Option<Class> {
    let waits_for = |counter| wait.instruction.waits_for(counter).is_some();
    let has_own_counters = wait
        .text
        .as_deref()
        .is_some_and(|text| text.contains("dscnt"));
    if waits_for(Counter::Load) || waits_for(Counter::Store) {
        None
    } else if waits_for(Counter::Scalar) {
        Some(Class::Smem)
    } else {
        // Before gfx12, one counter stands for both LDS and scalar loads.
        has_own_counters.then_some(Class::Lds)
    }
}

fn wait(
    trace: &Trace,
    index: usize,
    dependencies: &[Dependency],
    cost: String,
    severity: f64,
) -> Finding {
    let line = &trace.lines[index];
    if line.instruction.class == Class::Barrier {
        let next = "Even out the work before it, give the SIMD waves of another workgroup, or use fewer barriers by double buffering.";
        return Finding::new(
            "barrier",
            severity,
            format!("Waves wait for each other at {}", name(line)),
            format!("It takes {cost}."),
            next,
        );
    }
    if line.instruction.class == Class::End {
        let next = "Store results earlier, or give each wave more work.";
        return Finding::new(
            "store-drain",
            severity,
            format!("Waves wait for their stores at {}", name(line)),
            format!("It takes {cost}."),
            next,
        );
    }
    let mut loads: Vec<&Dependency> = dependencies
        .iter()
        .filter(|one| one.lines.0 as usize == index)
        .collect();
    loads.sort_by_key(|one| std::cmp::Reverse((one.stall, one.count)));
    let load = |one: &&Dependency| {
        format!(
            "{}, issued {:.0} cycles before it",
            name(&trace.lines[one.lines.1 as usize]),
            one.mean_lead
        )
    };
    let behind = loads
        .iter()
        .take(MOST_LOADS)
        .map(load)
        .collect::<Vec<_>>()
        .join("; ");
    let more = loads
        .len()
        .checked_sub(MOST_LOADS)
        .filter(|&more| more > 0)
        .map_or(String::new(), |more| format!("; and {more} more"));
    let source = loads
        .first()
        .map(|one| trace.lines[one.lines.1 as usize].instruction.class);
    let (kind, what, next) = match source.or_else(|| awaited_class(line)) {
        Some(Class::Lds) => (
            "lds-wait",
            "LDS",
            "Read from LDS earlier, put independent work between the read and its use, and check for bank conflicts.",
        ),
        Some(Class::Smem) => (
            "scalar-wait",
            "a scalar load",
            "Load arguments and constants earlier, or give each wave more work.",
        ),
        _ => (
            "memory-wait",
            "memory",
            "Issue the load earlier, for instance one iteration ahead, or run more waves on the SIMD.",
        ),
    };
    let evidence = if loads.is_empty() {
        format!("It takes {cost}.")
    } else {
        format!("It takes {cost}. It waits for {behind}{more}.")
    };
    Finding::new(
        kind,
        severity,
        format!("Waves wait for {what} at {}", name(line)),
        evidence,
        next,
    )
}

/// The findings, from the sums of all lines and from the dependencies.
pub fn findings(
    trace: &Trace,
    figures: &[InstructionStats],
    dependencies: &[Dependency],
) -> Vec<Finding> {
    let (whole, has_hidden) = (
        figures
            .iter()
            .map(InstructionStats::exposed)
            .sum::<f64>()
            .max(1.0),
        figures.iter().any(|one| one.hidden.is_some()),
    );
    let of = |classes: &'static [Class]| {
        (1..figures.len())
            .filter(move |&index| classes.contains(&trace.lines[index].instruction.class))
    };
    let mut waits: Vec<usize> = of(&[Class::Wait, Class::Barrier, Class::End])
        .filter(|&index| figures[index].exposed() >= LEAST_SHARE * whole)
        .collect();
    waits.sort_by(|&a, &b| figures[b].exposed().total_cmp(&figures[a].exposed()));
    let mut found = Vec::new();
    for index in waits.into_iter().take(MOST_WAITS) {
        let cycles = figures[index].exposed();
        found.push((
            index,
            wait(
                trace,
                index,
                dependencies,
                share(trace, cycles, whole, has_hidden),
                cycles / whole,
            ),
        ));
    }
    let queues: [(_, _, &[Class], _); 2] = [
        (
            "lds-fifo",
            "LDS",
            &[Class::Lds],
            "Spread the LDS instructions out between other work, use wider ones, and check for bank conflicts.",
        ),
        (
            "vmem-fifo",
            "vector memory",
            &[Class::Vmem, Class::Flat],
            "Spread the memory instructions out between other work, and use wider, coalesced ones.",
        ),
    ];
    for (kind, what, classes, next) in queues {
        let stall = |index: usize| figures[index].stall.unwrap_or(0.0);
        let (cycles, hits) = (
            of(classes).map(stall).sum::<f64>(),
            of(classes)
                .map(|index| figures[index].hits as f64)
                .sum::<f64>(),
        );
        let (all, exposed) = (
            figures.iter().map(InstructionStats::weight).sum::<f64>(),
            of(classes)
                .map(|index| figures[index].exposed().min(stall(index)))
                .sum::<f64>(),
        );
        // A few cycles are the ordinary turn-taking of waves.
        let worst = of(classes)
            .max_by(|&a, &b| stall(a).total_cmp(&stall(b)))
            .filter(|_| cycles >= LEAST_SHARE * all && cycles >= 8.0 * hits);
        let Some(worst) = worst else { continue };
        let evidence = format!(
            "They stall for {:.0} cycles each, {:.1}% of all wave time, which is how a full FIFO shows. The worst is {}.",
            cycles / hits,
            100.0 * cycles / all,
            name(&trace.lines[worst])
        );
        found.push((
            worst,
            Finding::new(
                kind,
                exposed / whole,
                format!("Instructions for {what} cannot issue"),
                evidence,
                next,
            ),
        ));
    }
    let place = |(index, finding): (usize, Finding)| {
        let kernel = Some(trace.lines[index].function.to_string()).filter(|name| !name.is_empty());
        Finding {
            kernel,
            instruction: Some((trace.run, index as u32)),
            ..finding
        }
    };
    let mut found: Vec<Finding> = found.into_iter().map(place).collect();
    crate::findings::rank(&mut found);
    found
}
