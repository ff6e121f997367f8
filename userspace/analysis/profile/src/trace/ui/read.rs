//! Puts a trace together from the files of a `ui_output` folder and from the listing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::AtomicU64;

use gpmu_sqtt::Pc;

use super::lifetimes::read_lifetimes;
use super::records::read_records;
use super::waves::{ListedWave, read_waves};
use crate::trace::cost::Cost;
use crate::trace::kernel_table::KernelTable;
use crate::trace::lines;
use crate::trace::listing::{ListedInstruction, Listing};
use crate::trace::model::{Engine, Kernel, NO_LINE, Trace, UNKNOWN_KERNEL, Wave};
use crate::trace::program::Program;
use crate::trace::run::Detail;

/// Fills a trace from the folder and the listing of the program's run.
pub(in crate::trace) fn read(
    program: &Program<'_>,
    detail: Detail,
    progress: &AtomicU64,
    trace: &mut Trace,
) {
    // The wave files are by far the largest, and a full listing has the totals without them.
    let mut waves = Vec::new();
    if detail == Detail::Events || !has_full_totals(&program.listing) {
        waves = read_waves(program.run, progress, &mut trace.problems);
    }
    build_lines(program, &mut waves, trace);

    let mut engines = BTreeMap::new();
    for listed in &waves {
        engines.entry(listed.se).or_default();
    }
    let mut kernels = KernelTable::new(program.kernel_name(Pc::default()));
    if detail == Detail::Events {
        read_lifetimes(program, &mut engines, &mut kernels, &mut trace.problems);
        read_records(program.run, &mut engines, trace);
    }
    for wave in waves {
        add_wave(wave, &mut engines, &mut kernels, trace);
    }

    for name in kernels.into_kernels() {
        let first_line = trace.lines.iter().find(|line| *line.function == name);
        trace.kernels.push(Kernel {
            entry: first_line.map(|line| line.pc).unwrap_or_default(),
            name,
            metadata: None,
        });
    }
    for (se, engine) in engines {
        trace.engines.push(Engine { se, ..engine });
    }
    set_totals(program, trace);
}

fn has_full_totals(listing: &Listing) -> bool {
    let mut instructions = listing.instructions.values();
    listing.has_stalls && instructions.any(|instruction| instruction.cost.hits > 0)
}

/// Builds the trace's lines, and makes the site of each of the waves' events an index of those.
fn build_lines(program: &Program<'_>, waves: &mut [ListedWave], trace: &mut Trace) {
    let listing = &program.listing;
    let mut sites = BTreeSet::new();
    for event in waves.iter().flat_map(|listed| &listed.wave.events) {
        sites.insert(event.site());
    }
    let address_of = |site: &u32| address_of_site(listing, *site);
    let mut addresses: BTreeSet<Pc> = sites.iter().filter_map(address_of).collect();
    for (&pc, instruction) in &listing.instructions {
        if instruction.cost.hits > 0 {
            addresses.insert(pc);
        }
    }
    lines::build(program, addresses, trace);

    let mut line_of_site = HashMap::new();
    for site in sites {
        let line = address_of(&site).and_then(|pc| trace.line_at(pc));
        line_of_site.insert(site, line.unwrap_or(NO_LINE));
    }
    for event in waves.iter_mut().flat_map(|listed| &mut listed.wave.events) {
        *event = event.with_site(line_of_site[&event.site()]);
    }
}

/// Returns the address of a site of a [`ListedWave`], if that is an instruction of the listing.
fn address_of_site(listing: &Listing, site: u32) -> Option<Pc> {
    let line_number = u64::from(site.checked_sub(1)?);
    let pc = *listing.line_addresses.get(&line_number)?;
    listing.instructions.contains_key(&pc).then_some(pc)
}

/// Adds a wave to the trace. Its kernel is the function of its first event.
fn add_wave(
    ListedWave { se, mut wave }: ListedWave,
    engines: &mut BTreeMap<u32, Engine>,
    kernels: &mut KernelTable<String>,
    trace: &mut Trace,
) {
    let first_line = wave.events.first().map(|&event| trace.line(event));
    wave.kernel = match first_line {
        Some(line) if !line.function.is_empty() => kernels.add(line.function.to_string()),
        _ => UNKNOWN_KERNEL,
    };
    wave.engine = engines.range(..se).count() as u16;
    if let Some(engine) = engines.get_mut(&se) {
        engine.end = engine.end.max(wave.end);
    }
    trace.waves.push(wave);
}

/// Sets the totals from the waves, or from the listing where the wave files are not all there.
fn set_totals(program: &Program<'_>, trace: &mut Trace) {
    for (event, cost) in trace.waves.iter().flat_map(Wave::costs) {
        trace.totals[event.site() as usize] += cost;
    }

    // The first line has no address, and so is not in the listing.
    let mut listed: Vec<Option<&ListedInstruction>> = vec![None];
    for line in &trace.lines[1..] {
        listed.push(program.listing.instructions.get(&line.pc));
    }
    let samples = listed.iter().map(|row| row.and_then(|row| row.samples));
    if trace.waves.is_empty() && samples.clone().any(|samples| samples.is_some()) {
        trace.samples = Some(samples.map(Option::unwrap_or_default).collect());
    }

    let listed_costs = listed.iter().map(|row| row.map(|row| row.cost));
    let listed_totals: Vec<Cost> = listed_costs.map(Option::unwrap_or_default).collect();
    let wave_hits = total_hits(&trace.totals);
    let listed_hits = total_hits(&listed_totals);
    let run = trace.run;
    if listed_hits > wave_hits {
        trace.totals = listed_totals;
        trace.has_stalls = program.listing.has_stalls;
        if wave_hits > 0 {
            trace.problems.push(format!(
                "run {run}: its wave files have {wave_hits} of its {listed_hits} events; only the \
                 totals cover them all"
            ));
        }
    } else if wave_hits == 0 && trace.spm.is_none() {
        trace.problems.push(format!(
            "run {run}: it has no instructions, so no wave ran on the traced CU; choose another \
             with --att-target-cu, or launch more workgroups"
        ));
    }
}

fn total_hits(costs: &[Cost]) -> u64 {
    let hits = costs.iter().map(|cost| cost.hits);
    hits.fold(0, u64::saturating_add)
}
