//! Reads a run into a trace, from whichever of its sources is best.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;

use gpmu_sqtt::Generation;

use super::listing::Listing;
use super::model::Trace;
use super::program::Program;
use super::run::{Detail, Run};
use super::{listing_files, streams, ui};

impl Run {
    /// Returns the number of bytes that reading the run goes through, to show progress against.
    pub fn bytes(&self) -> u64 {
        if self.streams.is_empty() {
            let wave_files = ui::wave_files(self);
            wave_files.iter().map(|wave| wave.file.size).sum()
        } else {
            let streams = self.streams.iter();
            streams.map(|stream| stream.range.len() as u64).sum()
        }
    }

    /// Returns the run with only about the first `bytes` of its streams, which are quick to read.
    /// There is none if the run has no raw streams, or no more bytes than that.
    pub fn beginning(&self, bytes: u64) -> Option<Self> {
        if self.streams.is_empty() || self.bytes() <= bytes {
            return None;
        }
        // Streams that are cut to the same share end at about the same time.
        let share = bytes as f64 / self.bytes() as f64;
        let mut beginning = self.clone();
        for stream in &mut beginning.streams {
            let length = (share * stream.range.len() as f64) as usize;
            stream.range.end = stream.range.start + length;
        }
        Some(beginning)
    }

    /// Reads the run. What is damaged or missing is named in the trace's problems.
    pub fn read(&self, detail: Detail) -> Trace {
        self.read_with(detail, &AtomicU64::new(0))
    }

    /// Reads the run as [`Run::read`] does, and adds the bytes that it has read to `progress`.
    pub fn read_with(&self, detail: Detail, progress: &AtomicU64) -> Trace {
        let mut trace = Trace {
            run: self.number,
            chip: self.exact_chip(),
            has_stalls: true,
            realtime_hz: self.vulkan.as_ref().and_then(|vulkan| vulkan.realtime_hz),
            vulkan: self.vulkan.clone(),
            spm: self.spm.clone(),
            ..Trace::default()
        };
        ui::read_metadata(self, &mut trace);
        let listing = match &self.pc_samples {
            Some(samples) => Listing::clone(samples),
            None => listing_files::read_first(&self.listings, &mut trace.problems),
        };
        let of_chip = trace.chip.as_deref().and_then(Generation::of_chip);
        trace.generation = streams::generation(self).or(of_chip).or(trace.generation);

        let program = Program::new(self, listing, trace.generation.unwrap_or(Generation::Gfx9));
        trace.marker_names = program.marker_names();
        if self.streams.is_empty() {
            ui::read(&program, detail, progress, &mut trace);
        } else {
            streams::read(&program, detail, progress, &mut trace);
        }
        leave_out_untraced_waves(&mut trace);
        number_waves(&mut trace);
        trace
    }
}

/// Removes the waves of the engines on which no instruction was traced.
///
/// A capture can trace instructions on only some of its engines. The others still tell when the
/// waves of the chosen SIMD began and ended, and those would count as waves that did nothing. A
/// capture with no instructions at all keeps its waves, as their lifetimes are all that it has.
fn leave_out_untraced_waves(trace: &mut Trace) {
    let mut is_traced = vec![false; trace.engines.len()];
    for wave in &trace.waves {
        is_traced[usize::from(wave.engine)] |= !wave.events.is_empty();
    }
    let mut untraced = BTreeSet::new();
    for wave in &trace.waves {
        if !is_traced[usize::from(wave.engine)] {
            untraced.insert(trace.se(wave));
        }
    }
    if untraced.is_empty() || !is_traced.contains(&true) {
        return;
    }
    trace
        .waves
        .retain(|wave| is_traced[usize::from(wave.engine)]);
    let engines: Vec<String> = untraced.iter().map(u32::to_string).collect();
    trace.problems.push(format!(
        "run {}: instructions were not traced on SE {}, so the waves there count for occupancy \
         and are left out of all other figures",
        trace.run,
        engines.join(", ")
    ));
}

/// Sorts the waves, and numbers those of each wave slot.
fn number_waves(trace: &mut Trace) {
    let waves = &mut trace.waves;
    waves.sort_by_key(|wave| (wave.engine, wave.begin, wave.place.simd, wave.place.slot));
    let mut next_ids = BTreeMap::new();
    for wave in waves {
        let next_id = next_ids.entry((wave.engine, wave.place)).or_insert(0);
        wave.id = *next_id;
        *next_id += 1;
    }
}
