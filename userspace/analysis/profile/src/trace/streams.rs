//! A trace from raw streams.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, SeekFrom};
use std::sync::atomic::AtomicU64;

use gpmu_sqtt::{Generation, Header, Stop, Summary};
use gpmu_text::thousands;

use super::integrity::NARROW_WRAP;
use super::program::Program;
use super::sinks::{Away, Keeper, Kept, Named, kernel_index};
use super::{Detail, Kernel, Perfmon, Run, Stream, Trace, lines, on_all_cores};

const BLOCK: usize = 32;
const LARGER_BUFFER: &str = "either the file is damaged, or the trace buffer filled and rocprofv3 needs a larger --att-buffer-size";

pub(super) fn generation(run: &Run) -> Option<Generation> {
    run.streams.iter().find_map(|stream| {
        let (mut file, mut head) = (
            std::fs::File::open(&stream.file.path).ok()?,
            [0; Header::SIZE],
        );
        file.seek(SeekFrom::Start(stream.range.start as u64))
            .and_then(|_| file.read_exact(&mut head))
            .ok()?;
        Some(Header::parse(&head).ok()?.generation)
    })
}

fn decode<const EVENTS: bool>(
    stream: &Stream,
    program: &Program<'_>,
    progress: &AtomicU64,
) -> Result<(Summary, Kept), String> {
    let file = stream.file.map()?;
    let bytes = file.get(stream.range.clone()).unwrap_or_default();
    if bytes.len() < Header::SIZE {
        return Err(format!(
            "it stops at byte {}, before its header is complete, so it holds nothing",
            bytes.len()
        ));
    }
    let mut keeper = Keeper::<EVENTS>::new(
        &file,
        stream.range.start,
        program.run.vulkan.as_deref(),
        progress,
    );
    let summary =
        gpmu_sqtt::decode(bytes, program, &mut keeper).map_err(|error| error.to_string())?;
    let is_whole = summary.stop.is_none() && summary.started <= keeper.kept.ended;
    match keeper
        .kept
        .integrity
        .fault(program.run.vulkan.is_some(), is_whole)
    {
        Some(why) => Err(format!(
            "the stream of SE {} is damaged and is rejected, because {why}; capture it again",
            stream.se
        )),
        None => Ok((summary, keeper.kept)),
    }
}

/// What is wrong with a stream that could be read.
fn faults(summary: &Summary, kept: &Kept, bytes: usize) -> Vec<String> {
    let place = format!("byte {} (cycle {})", summary.offset, summary.end);
    let unfinished = summary
        .started
        .saturating_sub(kept.ended)
        .max(summary.incomplete);
    let ending = match summary.stop {
        Some(Stop::Clock) => Some(format!(
            "it is damaged: decoding stopped at {place}, where the clock runs away"
        )),
        // Hardware writes whole blocks, and the last one can end inside a token that tells nothing.
        Some(Stop::Cut) if unfinished == 0 && [0, Header::SIZE].contains(&(bytes % BLOCK)) => None,
        Some(Stop::Cut) => Some(format!(
            "it is cut short: decoding stopped at {place}, inside a token; {LARGER_BUFFER}"
        )),
        None if unfinished > 0 && summary.losses == 0 => Some(format!(
            "it is cut short: it stopped at {place}, before {unfinished} of its waves had ended; {LARGER_BUFFER}"
        )),
        None => None,
    };
    let lost = (summary.losses > 0).then(|| {
        format!(
            "the hardware lost packets ({} times), so events are missing and later addresses may be wrong; trace fewer engines, SIMDs or counters",
            summary.losses
        )
    });
    let unknown = summary.unknown.map(|(count, offset)| {
        format!("it is damaged: {count} patterns are no token, the first at byte {offset}")
    });
    let joined = (kept.integrity.joins > 0).then(|| {
        "it is several captures joined together, so its realtime clock is not used".into()
    });
    [ending, lost, unknown, joined]
        .into_iter()
        .flatten()
        .collect()
}

/// What the streams lack as a whole.
fn gaps(all: &Summary, has_code: bool, has_sites: bool) -> Option<String> {
    let (events, unplaced) = (thousands(all.events), thousands(all.unplaced));
    Some(match all {
        Summary { started: 0, waves: 0, .. } => {
            "the trace is empty: no wave started on a traced engine; trace more with --att-shader-engine-mask, or check the kernel filter".into()
        }
        Summary { waves: 0, started, .. } => format!(
            "no wave ran on the traced CU, though {started} ran elsewhere; choose a CU that 'gpmu trace occupancy --by cu' lists with \
             --att-target-cu and --att-simd-select, or launch more workgroups"
        ),
        Summary { events: 0, .. } => "the capture has waves but no instruction tokens, so it gives only their lifetimes".into(),
        Summary { unplaced: 1.., .. } if !has_code => format!(
            "none of the {events} events has an address, because the code is missing; put the code objects (*.out) or \
             code.json beside the streams, and code_objects.csv if the streams lack load addresses"
        ),
        Summary { unplaced: 1.., .. } if !has_sites => format!(
            "none of the {events} events has an address; either the code is missing from the code objects given, \
             or the streams lack load addresses (give them in code_objects.csv), or the streams are damaged"
        ),
        Summary { unplaced: 1.., .. } => format!(
            "{unplaced} of the {events} events have no address; either a stream is damaged, or some code is \
             missing or is not what ran"
        ),
        Summary { mismatches: 1.., .. } => format!(
            "{} instructions did not fit the events and were stepped over, so addresses near them may be wrong; \
             either a stream is damaged, or the code is not what ran",
            all.mismatches
        ),
        _ => return None,
    })
}

/// A CU that is idle sends no samples. Adds one of zeros where each such gap starts.
fn close_gaps(perfmons: &mut Vec<Perfmon>, interval: u64) {
    let (mut last, mut zeros) = (BTreeMap::new(), Vec::new());
    let zero = |sample: Perfmon| Perfmon {
        time: sample.time + interval,
        counts: [0; 4],
        ..sample
    };
    for &sample in perfmons.iter() {
        zeros.extend(
            last.insert((sample.cu, sample.bank), sample)
                .map(zero)
                .filter(|zero| zero.time < sample.time),
        );
    }
    perfmons.extend(zeros.into_iter().chain(last.into_values().map(zero)));
}

/// Gives the readings of gfx11 their missing high bits, from a tick that is known to be near.
fn widen(readings: &mut [(u64, u64)], near: Option<u64>, generation: Option<Generation>) {
    let Some(mut near) = near
        .or(readings.first().map(|&(_, tick)| tick))
        .filter(|_| generation == Some(Generation::Gfx11))
    else {
        return;
    };
    for (_, tick) in readings {
        *tick |= near.saturating_add(NARROW_WRAP / 2).saturating_sub(*tick) & !(NARROW_WRAP - 1);
        near = *tick;
    }
}

/// A wave that was restored from before the trace has no entry, so its first address tells its kernel.
fn name_restored_waves(trace: &mut Trace) {
    for wave in trace
        .waves
        .iter_mut()
        .filter(|wave| wave.kernel == 0 && wave.contexts > 0)
    {
        let Some(first) = wave.events.iter().find(|event| event.site() != 0) else {
            continue;
        };
        let function = &*trace.lines[first.site() as usize].function;
        if let Some(kernel) = trace
            .kernels
            .iter()
            .position(|kernel| kernel.name == function)
        {
            wave.kernel = kernel as u16;
        }
    }
}

pub(super) fn read(
    run: &Run,
    program: &Program<'_>,
    detail: Detail,
    progress: &AtomicU64,
    trace: &mut Trace,
) {
    // RADV writes an empty stream for an engine that had nothing to say.
    let is_silent = |stream: &Stream| run.vulkan.is_some() && stream.range.is_empty();
    let mut streams: Vec<&Stream> = run
        .streams
        .iter()
        .filter(|stream| !is_silent(stream))
        .take(u16::MAX.into())
        .collect();
    if streams.is_empty() {
        trace.problems.push(format!(
            "{}: its thread trace is empty, so no work ran on the GPU while it was captured",
            run.origin
        ));
    }
    streams.sort_by_key(|stream| std::cmp::Reverse(stream.range.len()));
    let decode = if detail == Detail::Events {
        decode::<true>
    } else {
        decode::<false>
    };
    let mut decoded: Vec<_> = on_all_cores(&streams, |stream| decode(stream, program, progress))
        .into_iter()
        .zip(streams)
        .collect();
    decoded.sort_by_key(|(_, stream)| stream.se);
    let sites = decoded
        .iter()
        .flat_map(|(result, _)| result)
        .flat_map(|(summary, kept)| {
            summary
                .sites
                .iter()
                .zip(&kept.totals)
                .skip(1)
                .filter(|(_, cost)| cost.hits > 0)
                .map(|(&pc, _)| pc)
        });
    lines::build(program, sites.collect(), trace);
    let (mut all, mut entries, mut index) = (
        Summary::default(),
        vec![Named::default()],
        HashMap::from([(Named::default(), 0)]),
    );
    let mut draws = 0;
    let mut away = Away::default();
    for (result, stream) in decoded {
        let faults = result.as_ref().map_or_else(
            |why| vec![why.clone()],
            |(summary, kept)| faults(summary, kept, stream.range.len()),
        );
        trace.problems.extend(
            faults
                .iter()
                .map(|fault| format!("{}: {fault}", stream.file.shown.display())),
        );
        let Ok((
            summary,
            Kept {
                totals,
                mut engine,
                occupancy,
                waves,
                kernels,
                synthetic,
                integrity,
                markers,
                away: own,
                ..
            },
        )) = result
        else {
            continue;
        };
        let lines: Vec<u32> = (0..)
            .zip(&summary.sites)
            .map(|(site, &pc)| trace.line_at(pc).filter(|_| site > 0).unwrap_or(0))
            .collect();
        lines
            .iter()
            .zip(totals)
            .for_each(|(&line, cost)| trace.totals[line as usize] += cost);
        let kernels: Vec<u16> = kernels
            .into_iter()
            .map(|entry| kernel_index(&mut index, &mut entries, entry))
            .collect();
        for mut wave in waves {
            wave.events
                .iter_mut()
                .for_each(|event| *event = event.at(lines[event.site() as usize]));
            (wave.engine, wave.kernel) = (
                trace.engines.len() as u16,
                kernels[usize::from(wave.kernel)],
            );
            trace.waves.push(wave);
        }
        (engine.se, engine.end) = (stream.se, summary.end);
        engine.lifetimes = occupancy.map_or(Vec::new(), |occupancy| occupancy.finish(summary.end));
        engine
            .lifetimes
            .iter_mut()
            .for_each(|life| life.set_kernel(kernels[usize::from(life.kernel())]));
        engine
            .launches
            .iter_mut()
            .for_each(|launch| launch.kernel = kernels[usize::from(launch.kernel)]);
        summary
            .perfmon_interval
            .inspect(|&interval| close_gaps(&mut engine.perfmons, interval));
        engine.perfmons.sort();
        engine.realtime.retain(|_| integrity.joins == 0);
        widen(
            &mut engine.realtime,
            run.vulkan
                .as_ref()
                .and_then(|vulkan| vulkan.calibration)
                .map(|(_, tick)| tick)
                .or(run.spm.as_ref().and_then(|spm| spm.ticks.first().copied())),
            trace.generation,
        );
        away.count += own.count;
        away.cycles = away.cycles.saturating_add(own.cycles);
        draws += markers.iter().map(|markers| markers.draws).sum::<u64>();
        engine.other_simd.shrink_to_fit();
        trace.engines.push(engine);
        trace.synthetic |= synthetic;
        trace.realtime_hz = summary.realtime_hz.or(trace.realtime_hz);
        trace.perfmon_interval = summary.perfmon_interval.or(trace.perfmon_interval);
        (all.started, all.waves, all.events) = (
            all.started + summary.started,
            all.waves + summary.waves,
            all.events + summary.events,
        );
        (all.unplaced, all.mismatches) = (
            all.unplaced + summary.unplaced,
            all.mismatches + summary.mismatches,
        );
    }
    trace.kernels = entries
        .into_iter()
        .map(|(entry, name)| Kernel {
            entry,
            name: name.map_or_else(|| program.kernel_name(entry), |name| name.to_string()),
            metadata: program.metadata(entry),
        })
        .collect();
    all.events -= away.count;
    name_restored_waves(trace);
    if away.count > 0 {
        trace.problems.push(format!(
            "run {}: traced waves were switched out or in a trap handler {} times, for {} cycles in all; \
             no instruction is charged for that time",
            run.number,
            thousands(away.count),
            thousands(away.cycles)
        ));
    }
    trace.problems.extend(
        gaps(&all, program.has_code(), trace.lines.len() > 1)
            .filter(|_| !trace.engines.is_empty())
            .map(|gap| format!("run {}: {gap}", run.number)),
    );
    let graphics = "has draws. Only compute waves can be followed, so those of draws are wrongly counted for the last compute kernel";
    trace
        .problems
        .extend((draws > 0).then(|| format!("run {} {graphics}", run.number)));
    let unverified = trace
        .generation
        .filter(|generation| !generation.is_verified());
    trace.problems.extend(unverified.map(|generation| {
        format!(
            "the decoding of {} has not been compared with a real capture",
            generation.name()
        )
    }));
}
