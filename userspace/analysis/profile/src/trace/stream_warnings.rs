//! Words what is wrong with the streams of a run, each time with the likely cause and the remedy.

use gpmu_sqtt::{Generation, Header, Stop, Summary};
use gpmu_text::thousands;

use super::model::Trace;
use super::sink::{Interruptions, StreamData};

/// The hardware writes a stream in blocks of this size.
const BLOCK_BYTES: usize = 32;
const CUT_SHORT_REMEDY: &str = "either the file is damaged, or the trace buffer filled and \
    rocprofv3 needs a larger --att-buffer-size";

/// Returns what is wrong with a stream of `bytes` that could be decoded.
pub(super) fn stream_warnings(summary: &Summary, data: &StreamData, bytes: usize) -> Vec<String> {
    let mut warnings = Vec::from_iter(early_end(summary, data, bytes));
    if summary.losses > 0 {
        warnings.push(format!(
            "the hardware lost packets ({} times), so events are missing and later addresses may \
             be wrong; trace fewer engines, SIMDs or counters",
            summary.losses
        ));
    }
    if let Some((count, offset)) = summary.unknown {
        warnings.push(format!(
            "it is damaged: {count} patterns are no token, the first at byte {offset}"
        ));
    }
    if data.clocks.is_joined() {
        let warning = "it is several captures joined together, so its realtime clock is not used";
        warnings.push(warning.into());
    }
    warnings
}

/// Returns the warning for a stream that ends too early, if this one does.
fn early_end(summary: &Summary, data: &StreamData, bytes: usize) -> Option<String> {
    let position = format!("byte {} (cycle {})", summary.offset, summary.end);
    let never_ended = summary.started.saturating_sub(data.waves_ended);
    let unfinished = never_ended.max(summary.incomplete);
    let has_whole_blocks = [0, Header::SIZE].contains(&(bytes % BLOCK_BYTES));
    match summary.stop {
        Some(Stop::Clock) => Some(format!(
            "it is damaged: decoding stopped at {position}, where the clock runs away"
        )),
        // The last block can end inside a token that tells nothing.
        Some(Stop::Cut) if unfinished == 0 && has_whole_blocks => None,
        Some(Stop::Cut) => Some(format!(
            "it is cut short: decoding stopped at {position}, inside a token; {CUT_SHORT_REMEDY}"
        )),
        None if unfinished > 0 && summary.losses == 0 => Some(format!(
            "it is cut short: it stopped at {position}, before {unfinished} of its waves had \
             ended; {CUT_SHORT_REMEDY}"
        )),
        None => None,
    }
}

/// Sums over all streams of a run, from which its warnings follow.
#[derive(Default)]
pub(super) struct RunTotals {
    /// The waves that started anywhere in a traced engine.
    waves_started: u64,
    /// The waves whose instructions were traced.
    waves_traced: u64,
    /// The events that are instructions.
    events: u64,
    events_without_address: u64,
    /// The instructions that the decoder had to step over to keep up with the events.
    mismatches: u64,
    interruptions: Interruptions,
    has_draws: bool,
}

impl RunTotals {
    pub(super) fn add(&mut self, summary: &Summary, data: &StreamData) {
        let Interruptions { count, cycles } = data.interruptions;
        self.waves_started += summary.started;
        self.waves_traced += summary.waves;
        self.events += summary.events.saturating_sub(count);
        self.events_without_address += summary.unplaced;
        self.mismatches += summary.mismatches;
        self.interruptions.count += count;
        self.interruptions.cycles = self.interruptions.cycles.saturating_add(cycles);
        self.has_draws |= data.markers.iter().any(|markers| markers.has_draws);
    }

    /// Returns the warnings about the run as a whole. `has_code` says that it came with any code.
    pub(super) fn warnings(&self, trace: &Trace, has_code: bool) -> Vec<String> {
        let run = trace.run;
        let mut warnings = Vec::new();
        if self.interruptions.count > 0 {
            warnings.push(format!(
                "run {run}: traced waves were switched out or in a trap handler {} times, for {} \
                 cycles in all; no instruction is charged for that time",
                thousands(self.interruptions.count),
                thousands(self.interruptions.cycles)
            ));
        }
        // If every stream was rejected, their own warnings say all there is to say.
        if !trace.engines.is_empty() {
            let shortfall = self.missing_events();
            if let Some(why) = shortfall.or_else(|| self.missing_addresses(trace, has_code)) {
                warnings.push(format!("run {run}: {why}"));
            }
        }
        if self.has_draws {
            warnings.push(format!(
                "run {run} has draws. Only compute waves can be followed, so those of draws are \
                 wrongly counted for the last compute kernel"
            ));
        }
        warnings.extend(trace.generation.and_then(unverified_generation));
        warnings
    }

    fn missing_events(&self) -> Option<String> {
        let why = if self.waves_traced == 0 && self.waves_started == 0 {
            "the trace is empty: no wave started on a traced engine; trace more with \
             --att-shader-engine-mask, or check the kernel filter"
                .into()
        } else if self.waves_traced == 0 {
            format!(
                "no wave ran on the traced CU, though {} ran elsewhere; choose a CU that 'gpmu \
                 trace occupancy --by cu' lists with --att-target-cu and --att-simd-select, or \
                 launch more workgroups",
                self.waves_started
            )
        } else if self.events == 0 {
            "the capture has waves but no instruction tokens, so it gives only their lifetimes"
                .into()
        } else {
            return None;
        };
        Some(why)
    }

    fn missing_addresses(&self, trace: &Trace, has_code: bool) -> Option<String> {
        let events = thousands(self.events);
        let some_are_missing = self.events_without_address > 0;
        let has_any_address = trace.lines.len() > 1;
        let why = if some_are_missing && !has_code {
            format!(
                "none of the {events} events has an address, because the code is missing; put the \
                 code objects (*.out) or code.json beside the streams, and code_objects.csv if \
                 the streams lack load addresses"
            )
        } else if some_are_missing && !has_any_address {
            format!(
                "none of the {events} events has an address; either the code is missing from the \
                 code objects given, or the streams lack load addresses (give them in \
                 code_objects.csv), or the streams are damaged"
            )
        } else if some_are_missing {
            format!(
                "{} of the {events} events have no address; either a stream is damaged, or some \
                 code is missing or is not what ran",
                thousands(self.events_without_address)
            )
        } else if self.mismatches > 0 {
            format!(
                "{} instructions did not fit the events and were stepped over, so addresses near \
                 them may be wrong; either a stream is damaged, or the code is not what ran",
                self.mismatches
            )
        } else {
            return None;
        };
        Some(why)
    }
}

fn unverified_generation(generation: Generation) -> Option<String> {
    if generation.is_verified() {
        return None;
    }
    let name = generation.name();
    Some(format!(
        "the decoding of {name} has not been compared with a real capture"
    ))
}
