//! What is kept of a stream as it is decoded.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use gpmu_sqtt::{Event, Pc, Place, Record, SYNTHETIC, Sink};

use super::{Cost, Engine, Launched, Lifetime, Perfmon, ShaderData, Wave};
use crate::Mapped;

const LANES: usize = gpmu_sqtt::Wave::LANES;

/// The index of a kernel, which is added if it is new. Past 65,535 kernels, it is the unknown one.
pub(super) fn kernel_index<K: Clone + Eq + std::hash::Hash>(
    index: &mut HashMap<K, u16>,
    kernels: &mut Vec<K>,
    kernel: K,
) -> u16 {
    match (index.get(&kernel), u16::try_from(kernels.len())) {
        (Some(&known), _) => known,
        (None, Ok(next)) => {
            kernels.push(kernel.clone());
            *index.entry(kernel).or_insert(next)
        }
        (None, Err(_)) => 0,
    }
}

/// Pairs the starts and ends of waves.
pub(super) struct Occupancy {
    /// For each place, 1 more than the index of its wave's lifetime.
    running: Vec<u32>,
    pub(super) lifetimes: Vec<Lifetime>,
}

impl Default for Occupancy {
    fn default() -> Self {
        Self { running: vec![0; 256 * LANES], lifetimes: Vec::new() }
    }
}

impl Occupancy {
    fn slot(&mut self, place: Place) -> &mut u32 {
        &mut self.running
            [usize::from(place.cu) * LANES + gpmu_sqtt::Wave { place, ..Default::default() }.lane()]
    }

    /// A second start in a place restores the wave's context, or follows an end that was lost.
    pub(super) fn start(&mut self, time: Option<u64>, place: Place, kernel: u16) {
        if *self.slot(place) == 0 {
            self.lifetimes.push(Lifetime::new(time, place, kernel));
            *self.slot(place) = self.lifetimes.len() as u32;
        }
    }

    pub(super) fn end(&mut self, time: u64, place: Place) {
        self.start(None, place, 0);
        let index = std::mem::take(self.slot(place)).wrapping_sub(1);
        self.lifetimes.get_mut(index as usize).into_iter().for_each(|life| life.close(time, true));
    }

    pub(super) fn finish(mut self, end: u64) -> Vec<Lifetime> {
        self.lifetimes.iter_mut().filter(|life| !life.seen()[1]).for_each(|life| life.close(end, false));
        self.lifetimes.sort_by_key(|life| life.span().start);
        self.lifetimes.shrink_to_fit();
        self.lifetimes
    }
}

/// Keeps the totals of each site, and with `EVENTS` everything else.
pub(super) struct Keeper<'a, const EVENTS: bool> {
    pub(super) kept: Kept,
    reached: [u64; LANES],
    growing: Vec<Vec<Event>>,
    kernel_index: HashMap<Pc, u16>,
    last_kernel: (Pc, u16),
    last_word: u32,
    /// The file, where the stream starts in it, and how much of that has been read.
    file: (&'a Mapped, usize, usize),
    progress: &'a AtomicU64,
}

#[derive(Default)]
pub(super) struct Kept {
    pub(super) totals: Vec<Cost>,
    pub(super) engine: Engine,
    pub(super) occupancy: Option<Occupancy>,
    pub(super) waves: Vec<Wave>,
    /// The entry of each kernel. The first stands for an unknown one.
    pub(super) kernels: Vec<Pc>,
    pub(super) ended: u64,
    pub(super) synthetic: bool,
}

impl<'a, const EVENTS: bool> Keeper<'a, EVENTS> {
    pub(super) fn new(file: &'a Mapped, start: usize, progress: &'a AtomicU64) -> Self {
        Self {
            kept: Kept {
                occupancy: EVENTS.then(Occupancy::default),
                kernels: vec![Pc::default()],
                ..Kept::default()
            },
            reached: [0; LANES],
            growing: vec![Default::default(); LANES],
            kernel_index: HashMap::from([(Pc::default(), 0)]),
            last_kernel: Default::default(),
            last_word: 0,
            file: (file, start, 0),
            progress,
        }
    }

    fn kernel(&mut self, entry: Pc) -> u16 {
        if entry != self.last_kernel.0 {
            self.last_kernel = (entry, kernel_index(&mut self.kernel_index, &mut self.kept.kernels, entry));
        }
        self.last_kernel.1
    }

    #[inline(always)]
    fn keep(&mut self, record: Record) {
        let kernel = match record {
            Record::WaveStart { entry, .. } | Record::Dispatch { entry, .. } => self.kernel(entry),
            _ => 0,
        };
        let (engine, Some(occupancy)) = (&mut self.kept.engine, &mut self.kept.occupancy) else { return };
        match record {
            Record::WaveStart { time, place, .. } => occupancy.start(Some(time), place, kernel),
            Record::WaveEnd { time, place } => occupancy.end(time, place),
            Record::Dispatch { time, workgroup, .. } => {
                engine.launches.push(Launched { time, kernel, workgroup })
            }
            Record::Perfmon { time, cu, bank, counts } => {
                engine.perfmons.push(Perfmon { time, cu, bank, counts })
            }
            Record::Realtime { time, ticks } => match engine.realtime.last_mut() {
                Some((last, earlier)) if *last == time => *earlier = earlier.midpoint(ticks),
                _ => engine.realtime.push((time, ticks)),
            },
            Record::ShaderData { time, place, value } => {
                engine.shader_data.push(ShaderData { time, place, value })
            }
            Record::OtherSimd(event) => engine.other_simd.push(event),
            Record::Exec { pipe, .. } => engine.executions[pipe as usize] += 1,
            Record::SpmSample { time } => engine.spm_samples.push(time),
            Record::Lost { time } => engine.losses.push(time),
            _ => {}
        }
    }
}

impl<const EVENTS: bool> Sink for Keeper<'_, EVENTS> {
    fn events(&mut self, wave: &gpmu_sqtt::Wave, events: &[Event]) {
        let (lane, totals) = (wave.lane(), &mut self.kept.totals);
        let mut reached = if wave.events == 0 { wave.begin } else { self.reached[lane] };
        for &event in events {
            let (site, cost) = (event.site() as usize, Cost::of(event, &mut reached));
            if site >= totals.len() {
                totals.resize(site + 1, Cost::default());
            }
            totals[site] += cost;
        }
        self.reached[lane] = reached;
        if EVENTS {
            self.growing[lane].extend_from_slice(events);
        }
    }

    fn wave(&mut self, wave: &gpmu_sqtt::Wave) {
        if EVENTS {
            let (&gpmu_sqtt::Wave { place, begin, end, complete, contexts, .. }, kernel) =
                (wave, self.kernel(wave.entry));
            let events = std::mem::take(&mut self.growing[wave.lane()]).into_boxed_slice();
            self.kept.waves.push(Wave {
                engine: 0,
                kernel,
                place,
                id: 0,
                begin,
                end,
                complete,
                contexts,
                events,
            });
        }
    }

    #[inline(always)]
    fn record(&mut self, record: Record) {
        match record {
            Record::WaveEnd { .. } => self.kept.ended += 1,
            Record::UserData { value, .. } => {
                self.kept.synthetic |= [std::mem::replace(&mut self.last_word, value), value] == SYNTHETIC
            }
            _ => {}
        }
        if EVENTS {
            self.keep(record);
        }
    }

    fn progress(&mut self, bytes: usize) {
        let (file, start, before) = self.file;
        file.release(start + before..start + bytes);
        self.progress.fetch_add((bytes - before) as u64, Ordering::Relaxed);
        self.file.2 = bytes;
    }
}
