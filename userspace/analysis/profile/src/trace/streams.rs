//! Reads a trace from raw streams.
//!
//! The streams are decoded in parallel, and each numbers the sites and kernels that it meets on its
//! own. The lines are then built from the addresses that ran in any of them, and each stream is
//! added to the trace with its numbers translated.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::AtomicU64;

use gpmu_sqtt::{Generation, Header, NotATrace, Pc, Summary};
use rayon::prelude::*;

use super::integrity::{ClockFault, Expectations, GFX11_WRAP_TICKS};
use super::kernel_table::KernelTable;
use super::lines;
use super::model::{Engine, Kernel, NO_LINE, Perfmon, Trace, UNKNOWN_KERNEL};
use super::program::Program;
use super::run::{Detail, Run, Stream};
use super::sink::{KernelKey, ReadPosition, StreamData, StreamSink};
use super::stream_warnings::{RunTotals, stream_warnings};

/// A wave refers to its engine with 16 bits.
const MAX_STREAMS: usize = u16::MAX as usize;

/// The reason for which nothing of a stream is used.
#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it stops at byte {0}, before its header is complete, so it holds nothing")]
    NoHeader(usize),
    #[error(transparent)]
    NotATrace(#[from] NotATrace),
    #[error("the stream of SE {se} is damaged and is rejected, because {fault}; capture it again")]
    Rejected { se: u32, fault: ClockFault },
}

struct DecodedStream {
    summary: Summary,
    data: StreamData,
}

/// A stream, and what came of decoding it.
struct Outcome<'a> {
    stream: &'a Stream,
    /// The stream's place in the order in which decoding began.
    rank: usize,
    decoded: Result<DecodedStream, StreamError>,
}

/// Returns the generation that the first stream with a valid header has.
pub(super) fn generation(run: &Run) -> Option<Generation> {
    run.streams.iter().find_map(generation_of_stream)
}

fn generation_of_stream(stream: &Stream) -> Option<Generation> {
    let mut file = File::open(&stream.file.path).ok()?;
    let mut header = [0; Header::SIZE];
    file.seek(SeekFrom::Start(stream.range.start as u64)).ok()?;
    file.read_exact(&mut header).ok()?;
    Some(Header::parse(&header).ok()?.generation)
}

/// Fills a trace from the streams of the program's run.
pub(super) fn read(program: &Program<'_>, detail: Detail, progress: &AtomicU64, trace: &mut Trace) {
    let run = program.run;
    let outcomes = decode_all(program, detail, progress);
    if outcomes.is_empty() {
        trace.problems.push(format!(
            "{}: its thread trace is empty, so no work ran on the GPU while it was captured",
            run.origin
        ));
    }
    lines::build(program, executed_addresses(&outcomes), trace);

    let mut kernels = KernelTable::new(KernelKey::default());
    let mut totals = RunTotals::default();
    for Outcome {
        stream, decoded, ..
    } in outcomes
    {
        match decoded {
            Ok(decoded) => {
                let DecodedStream { summary, data } = &decoded;
                for warning in stream_warnings(summary, data, stream.range.len()) {
                    trace.problems.push(stream.file.warning(warning));
                }
                totals.add(summary, data);
                add_stream(run, stream.se, decoded, &mut kernels, trace);
            }
            Err(why) => trace.problems.push(stream.file.warning(why)),
        }
    }

    let kernels = kernels.into_kernels().into_iter();
    trace.kernels = kernels.map(|key| describe_kernel(program, key)).collect();
    name_restored_waves(trace);
    let warnings = totals.warnings(trace, program.has_code());
    trace.problems.extend(warnings);
}

/// Decodes the streams on all cores, and returns them in the order of their engines.
fn decode_all<'a>(program: &Program<'a>, detail: Detail, progress: &AtomicU64) -> Vec<Outcome<'a>> {
    let run = program.run;
    // RADV writes an empty stream for an engine that had nothing to trace.
    let is_used = |stream: &&Stream| run.vulkan.is_none() || !stream.range.is_empty();
    let mut streams: Vec<&Stream> = run.streams.iter().filter(is_used).collect();
    streams.truncate(MAX_STREAMS);
    // The longest streams go first, so that no core is left with a long one at the end. Unlike
    // `par_iter`, `par_bridge` hands them out in this order.
    streams.sort_by_key(|stream| Reverse(stream.range.len()));

    let decode = match detail {
        Detail::Totals => decode::<false>,
        Detail::Events => decode::<true>,
    };
    // An engine without instructions has a short stream, which keeps no core for long.
    let longest = streams.first().map_or(0, |stream| stream.range.len());
    let long_streams = streams.partition_point(|stream| 2 * stream.range.len() > longest);
    let has_spare_core = long_streams < rayon::current_num_threads();
    let queue = streams.into_iter().enumerate().par_bridge();
    let mut outcomes: Vec<Outcome<'a>> = queue
        .map(|(rank, stream)| Outcome {
            stream,
            rank,
            decoded: decode(stream, program, progress, has_spare_core),
        })
        .collect();
    outcomes.sort_by_key(|outcome| (outcome.stream.se, outcome.rank));
    outcomes
}

fn decode<const KEEP_EVENTS: bool>(
    stream: &Stream,
    program: &Program<'_>,
    progress: &AtomicU64,
    has_spare_core: bool,
) -> Result<DecodedStream, StreamError> {
    let file = stream.file.map()?;
    let bytes = file.get(stream.range.clone()).unwrap_or_default();
    if bytes.len() < Header::SIZE {
        return Err(StreamError::NoHeader(bytes.len()));
    }
    let position = ReadPosition {
        file: &file,
        stream_start: stream.range.start,
        bytes_done: 0,
        progress,
    };
    let vulkan = program.run.vulkan.as_deref();
    let mut sink = StreamSink::<KEEP_EVENTS>::new(position, vulkan, has_spare_core);
    let summary = gpmu_sqtt::decode(bytes, program, &mut sink)?;
    let data = sink.finish();

    let expected = Expectations {
        clock_is_steady: vulkan.is_some(),
        is_complete: summary.stop.is_none() && summary.started <= data.waves_ended,
    };
    match data.clocks.verify(expected) {
        Ok(()) => Ok(DecodedStream { summary, data }),
        Err(fault) => Err(StreamError::Rejected {
            se: stream.se,
            fault,
        }),
    }
}

/// Returns the addresses of the instructions that ran in any stream.
fn executed_addresses(outcomes: &[Outcome<'_>]) -> BTreeSet<Pc> {
    let mut addresses = Vec::new();
    for DecodedStream { summary, data } in outcomes.iter().flat_map(|outcome| &outcome.decoded) {
        // The first site stands for no address.
        for (&pc, cost) in summary.sites.iter().zip(&data.totals).skip(1) {
            if cost.hits > 0 {
                addresses.push(pc);
            }
        }
    }
    BTreeSet::from_iter(addresses)
}

/// Adds a stream's totals, waves and engine to a trace that has its lines.
fn add_stream(
    run: &Run,
    se: u32,
    DecodedStream { summary, data }: DecodedStream,
    kernels: &mut KernelTable<KernelKey>,
    trace: &mut Trace,
) {
    let line_of_site = lines_of_sites(&summary.sites, trace);
    for (&line, cost) in line_of_site.iter().zip(data.totals) {
        trace.totals[line as usize] += cost;
    }
    let stream_kernels = data.kernels.into_kernels().into_iter();
    let kernel_indices: Vec<u16> = stream_kernels.map(|key| kernels.add(key)).collect();
    let kernel_in_trace = |in_stream: u16| kernel_indices[usize::from(in_stream)];

    let engine_index = trace.engines.len() as u16;
    let translated = data.waves.into_par_iter().map(|mut wave| {
        for event in &mut wave.events {
            *event = event.with_site(line_of_site[event.site() as usize]);
        }
        wave.engine = engine_index;
        wave.kernel = kernel_in_trace(wave.kernel);
        wave
    });
    trace.waves.par_extend(translated);

    let mut engine = Engine {
        se,
        end: summary.end,
        ..data.engine
    };
    if let Some(occupancy) = data.occupancy {
        engine.lifetimes = occupancy.finish(summary.end);
    }
    for lifetime in &mut engine.lifetimes {
        lifetime.set_kernel(kernel_in_trace(lifetime.kernel()));
    }
    for launch in &mut engine.launches {
        launch.kernel = kernel_in_trace(launch.kernel);
    }
    if let Some(interval) = summary.perfmon_interval {
        add_idle_samples(&mut engine.perfmons, interval);
    }
    engine.perfmons.sort();
    if data.clocks.is_joined() {
        engine.realtime.clear();
    }
    if trace.generation == Some(Generation::Gfx11) {
        widen_gfx11_ticks(&mut engine.realtime, known_tick(run));
    }
    engine.other_simd.shrink_to_fit();

    trace.engines.push(engine);
    trace.synthetic |= data.is_synthetic;
    trace.realtime_hz = summary.realtime_hz.or(trace.realtime_hz);
    trace.perfmon_interval = summary.perfmon_interval.or(trace.perfmon_interval);
}

/// Returns the trace's line for each site of a stream. The first site stands for no address.
fn lines_of_sites(sites: &[Pc], trace: &Trace) -> Vec<u32> {
    let mut lines = vec![NO_LINE; sites.len()];
    for (line, &pc) in lines.iter_mut().zip(sites).skip(1) {
        *line = trace.line_at(pc).unwrap_or(NO_LINE);
    }
    lines
}

/// A CU that is idle sends no samples, so this adds one of zeros where each such gap starts.
fn add_idle_samples(samples: &mut Vec<Perfmon>, interval: u64) {
    let zeros_after = |sample: Perfmon| Perfmon {
        time: sample.time + interval,
        counts: [0; 4],
        ..sample
    };
    let mut latest = BTreeMap::new();
    let mut added = Vec::new();
    for &sample in samples.iter() {
        if let Some(previous) = latest.insert((sample.cu, sample.bank), sample) {
            let zeros = zeros_after(previous);
            if zeros.time < sample.time {
                added.push(zeros);
            }
        }
    }
    samples.extend(added);
    samples.extend(latest.into_values().map(zeros_after));
}

/// Returns a realtime tick with all its bits from about the time of the capture, if it has one.
fn known_tick(run: &Run) -> Option<u64> {
    let calibration = run.vulkan.as_ref().and_then(|vulkan| vulkan.calibration);
    match calibration {
        Some((_ns, tick)) => Some(tick),
        None => run.spm.as_ref()?.ticks.first().copied(),
    }
}

/// Gives the readings of gfx11, which have only 36 bits, their high bits. Each gets those that put
/// it nearest to the reading before it, and the first those that put it nearest to `known_tick`.
fn widen_gfx11_ticks(readings: &mut [(u64, u64)], known_tick: Option<u64>) {
    let mut previous = known_tick;
    for (_cycle, tick) in readings {
        let near = previous.unwrap_or(*tick);
        let upper_limit = near.saturating_add(GFX11_WRAP_TICKS / 2);
        *tick |= upper_limit.saturating_sub(*tick) & !(GFX11_WRAP_TICKS - 1);
        previous = Some(*tick);
    }
}

fn describe_kernel(program: &Program<'_>, KernelKey { entry, label }: KernelKey) -> Kernel {
    let name = match label {
        Some(label) if !program.has_given_name(entry) => label.to_string(),
        _ => program.kernel_name(entry),
    };
    Kernel {
        entry,
        name,
        metadata: program.kernel_metadata(entry),
    }
}

/// A wave that was restored from before the trace has no entry, so the function of its first
/// address tells its kernel.
fn name_restored_waves(trace: &mut Trace) {
    for wave in &mut trace.waves {
        if wave.kernel != UNKNOWN_KERNEL || wave.contexts == 0 {
            continue;
        }
        let Some(first) = wave.events.iter().find(|event| event.site() != NO_LINE) else {
            continue;
        };
        let function = &*trace.lines[first.site() as usize].function;
        let mut kernels = trace.kernels.iter();
        if let Some(index) = kernels.position(|kernel| kernel.name == function) {
            wave.kernel = index as u16;
        }
    }
}
