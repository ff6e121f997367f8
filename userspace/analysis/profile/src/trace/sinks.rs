//! What is kept of a stream as it is decoded.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gpmu_sqtt::{Event, Pc, Place, Record, SYNTHETIC, Sink};

use super::integrity::Integrity;
use super::radv::Markers;
use super::{Cost, Engine, Launched, Lifetime, Perfmon, ShaderData, Vulkan, Wave};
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
    /// For each place, the kernel of the wave that left it last.
    left: Vec<Option<u16>>,
    pub(super) lifetimes: Vec<Lifetime>,
}

impl Default for Occupancy {
    fn default() -> Self {
        Self {
            running: vec![0; 256 * LANES],
            left: vec![None; 256 * LANES],
            lifetimes: Vec::new(),
        }
    }
}

impl Occupancy {
    fn slot(&mut self, place: Place) -> &mut u32 {
        &mut self.running[place_index(place)]
    }

    /// A second start in a place follows an end that was lost.
    pub(super) fn start(&mut self, time: Option<u64>, place: Place, kernel: u16) {
        if *self.slot(place) == 0 {
            self.lifetimes.push(Lifetime::new(time, place, kernel));
            *self.slot(place) = self.lifetimes.len() as u32;
        }
    }

    /// A restore does not name its kernel, so the wave is taken for the one that left its place last.
    fn restore(&mut self, time: u64, place: Place) {
        if *self.slot(place) != 0 {
            return;
        }
        let earlier = self.left[place_index(place)];
        self.start(Some(time), place, earlier.unwrap_or(0));
        if let Some(life) = self.lifetimes.last_mut().filter(|_| earlier.is_some()) {
            life.mark_as_continuation();
        }
    }

    pub(super) fn end(&mut self, time: u64, place: Place) {
        self.start(None, place, 0);
        let index = std::mem::take(self.slot(place)).wrapping_sub(1);
        if let Some(life) = self.lifetimes.get_mut(index as usize) {
            life.close(time, true);
            self.left[place_index(place)] = Some(life.kernel());
        }
    }

    pub(super) fn finish(mut self, end: u64) -> Vec<Lifetime> {
        self.lifetimes
            .iter_mut()
            .filter(|life| !life.end_was_traced())
            .for_each(|life| life.close(end, false));
        self.lifetimes.sort_by_key(|life| life.span().start);
        self.lifetimes.shrink_to_fit();
        self.lifetimes
    }
}

/// A kernel's entry, and the name that markers gave it.
pub(super) type Named = (Pc, Option<Arc<str>>);

fn place_index(place: Place) -> usize {
    usize::from(place.cu) * LANES
        + gpmu_sqtt::Wave {
            place,
            ..Default::default()
        }
        .lane()
}

/// Keeps the totals of each site, and with `EVENTS` everything else.
pub(super) struct Keeper<'a, const EVENTS: bool> {
    pub(super) kept: Kept,
    reached: [u64; LANES],
    growing: Vec<Vec<Event>>,
    kernel_index: HashMap<Named, u16>,
    /// The entry and the kernel of each queue's last dispatch, and of the last wave in each place.
    dispatched: [(Pc, u16); 8],
    started: Vec<u16>,
    vulkan: Option<&'a Vulkan>,
    /// The queue that wrote the last marker.
    marked: usize,
    last_word: u32,
    /// The file, where the stream starts in it, and how much of that has been read.
    file: (&'a Mapped, usize, usize),
    progress: &'a AtomicU64,
}

/// The times that traced waves were switched out or in a trap handler.
#[derive(Clone, Copy, Default)]
pub(super) struct Away {
    pub(super) count: u64,
    pub(super) cycles: u64,
}

#[derive(Default)]
pub(super) struct Kept {
    pub(super) away: Away,
    pub(super) totals: Vec<Cost>,
    pub(super) engine: Engine,
    pub(super) occupancy: Option<Occupancy>,
    pub(super) waves: Vec<Wave>,
    /// The entry of each kernel. The first stands for an unknown one.
    pub(super) kernels: Vec<Named>,
    pub(super) markers: [Markers; 8],
    pub(super) integrity: Integrity,
    pub(super) ended: u64,
    pub(super) synthetic: bool,
}

impl<'a, const EVENTS: bool> Keeper<'a, EVENTS> {
    pub(super) fn new(
        file: &'a Mapped,
        start: usize,
        vulkan: Option<&'a Vulkan>,
        progress: &'a AtomicU64,
    ) -> Self {
        Self {
            kept: Kept {
                occupancy: EVENTS.then(Occupancy::default),
                kernels: vec![Named::default()],
                ..Kept::default()
            },
            reached: [0; LANES],
            growing: vec![Default::default(); LANES],
            kernel_index: HashMap::from([(Named::default(), 0)]),
            dispatched: Default::default(),
            started: vec![0; if EVENTS { 256 * LANES } else { 0 }],
            vulkan,
            marked: 0,
            last_word: 0,
            file: (file, start, 0),
            progress,
        }
    }

    fn kernel(&mut self, named: Named) -> u16 {
        kernel_index(&mut self.kernel_index, &mut self.kept.kernels, named)
    }

    /// The kernel of a queue's waves from now on.
    fn dispatch(&mut self, queue: u8, entry: Pc, is_new: bool) -> u16 {
        let queue = usize::from(queue & 7);
        if is_new || self.dispatched[queue].0 != entry {
            let name = self.vulkan.and_then(|vulkan| {
                self.kept.markers[self.marked].name(vulkan.pipelines.contains_key(&entry.object))
            });
            self.dispatched[queue] = (entry, self.kernel((entry, name)));
        }
        self.dispatched[queue].1
    }

    #[inline(always)]
    fn keep(&mut self, record: Record) {
        let kernel = match record {
            Record::Dispatch { queue, entry, .. } => self.dispatch(queue, entry, true),
            Record::WaveStart {
                queue,
                entry,
                place,
                ..
            } => {
                self.started[place_index(place)] = self.dispatch(queue, entry, false);
                self.started[place_index(place)]
            }
            _ => 0,
        };
        let (engine, Some(occupancy)) = (&mut self.kept.engine, &mut self.kept.occupancy) else {
            return;
        };
        match record {
            Record::WaveStart { time, place, .. } => occupancy.start(Some(time), place, kernel),
            Record::WaveRestore { time, place } => occupancy.restore(time, place),
            Record::WaveEnd { time, place } => occupancy.end(time, place),
            Record::Dispatch {
                time, workgroup, ..
            } => engine.launches.push(Launched {
                time,
                kernel,
                workgroup,
            }),
            Record::Perfmon {
                time,
                cu,
                bank,
                counts,
            } => engine.perfmons.push(Perfmon {
                time,
                cu,
                bank,
                counts,
            }),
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
        let mut reached = if wave.events == 0 {
            wave.begin
        } else {
            self.reached[lane]
        };
        for &event in events {
            let site = event.site() as usize;
            let before = reached;
            let cost = Cost::of(event, &mut reached);
            if cost.hits == 0 {
                self.kept.away.count += 1;
                self.kept.away.cycles = self.kept.away.cycles.saturating_add(reached - before);
            }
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
            let &gpmu_sqtt::Wave {
                place,
                begin,
                end,
                complete,
                contexts,
                entry,
                ..
            } = wave;
            let started = Some(self.started[place_index(place)])
                .filter(|&kernel| self.kept.kernels[usize::from(kernel)].0 == entry);
            let kernel = started.unwrap_or_else(|| self.kernel((entry, None)));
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
            Record::WaveStart { time, .. } => self.kept.integrity.wave(time),
            Record::WaveEnd { time, .. } => {
                self.kept.ended += 1;
                self.kept.integrity.wave(time);
            }
            Record::Realtime { time, ticks } => self.kept.integrity.reading(time, ticks),
            Record::UserData { value, queue, .. } => {
                self.kept.synthetic |=
                    [std::mem::replace(&mut self.last_word, value), value] == SYNTHETIC;
                if self.vulkan.is_some() && !SYNTHETIC.contains(&value) {
                    self.marked = usize::from(queue & 7);
                    self.kept.markers[self.marked].take(value);
                }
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
        self.progress
            .fetch_add((bytes - before) as u64, Ordering::Relaxed);
        self.file.2 = bytes;
    }
}
