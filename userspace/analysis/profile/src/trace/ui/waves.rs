//! Reads the wave files of a `ui_output` folder, such as `se0_sm1_sl2_wv3.json`.

use std::sync::atomic::{AtomicU64, Ordering};

use gpmu_sqtt::{Category, Event, MAX_TIME, Place};
use rayon::prelude::*;
use serde::Deserialize;

use super::folder::split_engine;
use crate::error::ReadError;
use crate::input::InputFile;
use crate::trace::model::Wave;
use crate::trace::run::Run;

/// These masks keep a damaged file's SIMD and slot within what a CU has.
const SIMD_MASK: u8 = 3;
const SLOT_MASK: u8 = 31;

pub(in crate::trace) struct WaveFile<'a> {
    se: u32,
    pub(in crate::trace) file: &'a InputFile,
}

/// A wave as its file has it. The site of each event is a line number of the listing plus 1, or 0
/// for an event that has no line.
pub(super) struct ListedWave {
    pub(super) se: u32,
    pub(super) wave: Wave,
}

#[derive(Deserialize)]
struct WaveJson {
    wave: WaveRecord,
}

#[derive(Deserialize)]
struct WaveRecord {
    begin: u64,
    end: u64,
    #[serde(default)]
    cu: u8,
    simd: u8,
    slot: u8,
    instructions: Option<Vec<EventRow>>,
}

/// An event, which the file has as an array of these fields in this order.
#[derive(Deserialize)]
struct EventRow {
    time: i64,
    category: u32,
    stall: i64,
    duration: i64,
    line: i64,
}

impl EventRow {
    fn event(&self) -> Event {
        let site = u32::try_from(self.line).map_or(0, |line| line.saturating_add(1));
        let event = Event::new(
            clamp_cycles(self.time),
            clamp_cycles(self.duration),
            clamp_cycles(self.stall.min(self.duration)),
            Category::from_number(self.category),
        );
        event.with_site(site)
    }
}

/// Brings a number from a file into the range that times have.
pub(super) fn clamp_cycles(cycles: i64) -> u64 {
    u64::try_from(cycles).unwrap_or(0).min(MAX_TIME)
}

/// Finds the wave files by their names, because the folder's index sometimes lists none.
pub(in crate::trace) fn wave_files(run: &Run) -> Vec<WaveFile<'_>> {
    let mut files = Vec::new();
    for (name, file) in &run.ui_files {
        match split_engine(name) {
            Some((se, rest)) if rest.starts_with("sm") => files.push(WaveFile { se, file }),
            _ => {}
        }
    }
    files
}

/// Reads all wave files, on all cores.
pub(super) fn read_waves(
    run: &Run,
    progress: &AtomicU64,
    problems: &mut Vec<String>,
) -> Vec<ListedWave> {
    let files = wave_files(run);
    let results: Vec<Result<Wave, ReadError>> = files
        .par_iter()
        .map(|wave| read_wave(wave.file, progress))
        .collect();
    let mut waves = Vec::new();
    for (WaveFile { se, file }, result) in files.into_iter().zip(results) {
        match result {
            Ok(wave) => waves.push(ListedWave { se, wave }),
            Err(why) => problems.push(file.warning(why)),
        }
    }
    waves
}

fn read_wave(file: &InputFile, progress: &AtomicU64) -> Result<Wave, ReadError> {
    progress.fetch_add(file.size, Ordering::Relaxed);
    let record = file.parse_json::<WaveJson>()?.wave;
    let rows = record.instructions.unwrap_or_default();
    Ok(Wave {
        place: Place {
            cu: record.cu,
            simd: record.simd & SIMD_MASK,
            slot: record.slot & SLOT_MASK,
        },
        begin: record.begin.min(MAX_TIME),
        end: record.end.max(record.begin).min(MAX_TIME),
        complete: true,
        events: rows.iter().map(EventRow::event).collect(),
        ..Wave::default()
    })
}
