//! Receives what the decoder finds in one stream, and keeps as much of it as was asked for.
//!
//! The decoder calls this for every event and record, so nothing here allocates or hashes for each.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gpmu_sqtt::{Event, Pc, Record, SYNTHETIC, Sink};

use super::cost::Cost;
use super::integrity::ClockCheck;
use super::kernel_table::KernelTable;
use super::model::{Engine, Launched, Perfmon, ShaderData, UNKNOWN_KERNEL, Wave};
use super::occupancy::{ENGINE_SLOTS, OccupancyTracker, engine_slot};
use super::radv::MarkerParser;
use super::vulkan::Vulkan;
use super::wave_store::WaveStore;
use crate::input::Mapped;

/// The wave slots of the traced CU.
const TRACED_SLOTS: usize = gpmu_sqtt::Wave::SLOTS;
/// A queue's number is `4 * me + pipe`, of which three bits are used.
const QUEUES: usize = 8;

/// The identity of a kernel in a stream.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct KernelKey {
    pub(super) entry: Pc,
    /// The name that RADV's markers gave the kernel.
    pub(super) label: Option<Arc<str>>,
}

/// The times that traced waves were switched out or in a trap handler.
#[derive(Clone, Copy, Default)]
pub(super) struct Interruptions {
    pub(super) count: u64,
    pub(super) cycles: u64,
}

/// What has been kept of one stream. Its indices of sites and kernels are the stream's own.
pub(super) struct StreamData {
    /// The cost of each site.
    pub(super) totals: Vec<Cost>,
    pub(super) interruptions: Interruptions,
    pub(super) clocks: ClockCheck,
    /// The number of waves that ended, anywhere in the engine.
    pub(super) waves_ended: u64,
    /// Whether the stream has the simulator's signature.
    pub(super) is_synthetic: bool,
    /// RADV's markers, for each queue.
    pub(super) markers: [MarkerParser; QUEUES],

    // The rest is filled only if events are kept.
    pub(super) engine: Engine,
    pub(super) occupancy: Option<OccupancyTracker>,
    pub(super) waves: Vec<Wave>,
    pub(super) kernels: KernelTable<KernelKey>,
}

/// Follows the decoder through a stream, to report its progress and to free the memory behind it.
pub(super) struct ReadPosition<'a> {
    pub(super) file: &'a Mapped,
    /// The offset of the stream in the file.
    pub(super) stream_start: usize,
    /// The bytes of the stream that have been decoded.
    pub(super) bytes_done: usize,
    /// The bytes of all streams of the run that have been decoded.
    pub(super) progress: &'a AtomicU64,
}

/// The kernel that a queue dispatched last.
#[derive(Clone, Copy, Default)]
struct QueueKernel {
    entry: Pc,
    index: u16,
}

/// Keeps the totals of each site, and with `KEEP_EVENTS` everything else too.
pub(super) struct StreamSink<'a, const KEEP_EVENTS: bool> {
    data: StreamData,
    position: ReadPosition<'a>,
    vulkan: Option<&'a Vulkan>,
    /// For each traced slot, the latest end of its wave's events.
    reached: [u64; TRACED_SLOTS],
    waves: WaveStore,
    queue_kernels: [QueueKernel; QUEUES],
    /// For each slot of the engine, the kernel of the wave that started there last.
    slot_kernels: Vec<u16>,
    /// The queue that wrote the last word of a marker, and that word.
    last_marker_queue: usize,
    last_marker_word: u32,
}

impl<'a, const KEEP_EVENTS: bool> StreamSink<'a, KEEP_EVENTS> {
    pub(super) fn new(
        position: ReadPosition<'a>,
        vulkan: Option<&'a Vulkan>,
        has_spare_core: bool,
    ) -> Self {
        let data = StreamData {
            totals: Vec::new(),
            interruptions: Interruptions::default(),
            clocks: ClockCheck::default(),
            waves_ended: 0,
            is_synthetic: false,
            markers: Default::default(),
            engine: Engine::default(),
            occupancy: KEEP_EVENTS.then(OccupancyTracker::new),
            waves: Vec::new(),
            kernels: KernelTable::new(KernelKey::default()),
        };
        let tracked_slots = if KEEP_EVENTS { ENGINE_SLOTS } else { 0 };
        Self {
            data,
            position,
            vulkan,
            reached: [0; TRACED_SLOTS],
            waves: WaveStore::new(KEEP_EVENTS && has_spare_core),
            queue_kernels: Default::default(),
            slot_kernels: vec![UNKNOWN_KERNEL; tracked_slots],
            last_marker_queue: 0,
            last_marker_word: 0,
        }
    }

    pub(super) fn finish(mut self) -> StreamData {
        self.data.waves = self.waves.finish();
        self.data
    }

    fn note_marker_word(&mut self, queue: u8, word: u32) {
        self.data.is_synthetic |= [self.last_marker_word, word] == SYNTHETIC;
        self.last_marker_word = word;
        if self.vulkan.is_some() && !SYNTHETIC.contains(&word) {
            self.last_marker_queue = usize::from(queue) % QUEUES;
            self.data.markers[self.last_marker_queue].push_word(word);
        }
    }

    /// Returns the name that RADV's markers give the kernel that is being dispatched.
    fn take_label(&mut self, entry: Pc) -> Option<Arc<str>> {
        let vulkan = self.vulkan?;
        let markers = &mut self.data.markers[self.last_marker_queue];
        let name = markers.take_dispatch_name();
        // The code object tells the pipeline better than the markers do.
        if name.is_some() || vulkan.pipelines.contains_key(&entry.object) {
            return name;
        }
        markers.bound_pipeline_name()
    }

    /// Notes a dispatch, and returns the kernel that the queue's waves have from now on.
    fn dispatch(&mut self, queue: u8, entry: Pc) -> u16 {
        let label = self.take_label(entry);
        let index = self.data.kernels.add(KernelKey { entry, label });
        self.queue_kernels[usize::from(queue) % QUEUES] = QueueKernel { entry, index };
        index
    }

    /// Returns the kernel of a wave that starts. A new entry shows a dispatch that had no record.
    #[inline]
    fn kernel_of_new_wave(&mut self, queue: u8, entry: Pc) -> u16 {
        let current = self.queue_kernels[usize::from(queue) % QUEUES];
        if current.entry == entry {
            current.index
        } else {
            self.dispatch(queue, entry)
        }
    }

    /// Passes the start, the return or the end of a wave on to the tracker of occupancy.
    #[inline(always)]
    fn track_occupancy(&mut self, record: Record) {
        match record {
            Record::WaveStart {
                time,
                place,
                queue,
                entry,
            } => {
                let kernel = self.kernel_of_new_wave(queue, entry);
                self.slot_kernels[engine_slot(place)] = kernel;
                if let Some(occupancy) = &mut self.data.occupancy {
                    occupancy.start(time, place, kernel);
                }
            }
            Record::WaveRestore { time, place } => {
                if let Some(occupancy) = &mut self.data.occupancy {
                    occupancy.restore(time, place);
                }
            }
            Record::WaveEnd { time, place } => {
                if let Some(occupancy) = &mut self.data.occupancy {
                    occupancy.end(time, place);
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn keep_record(&mut self, record: Record) {
        let engine = &mut self.data.engine;
        match record {
            Record::Dispatch {
                time,
                queue,
                entry,
                workgroup,
            } => {
                let kernel = self.dispatch(queue, entry);
                self.data.engine.launches.push(Launched {
                    time,
                    kernel,
                    workgroup,
                });
            }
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
            // Two readings of one cycle would give no slope, so they become one.
            Record::Realtime { time, ticks } => match engine.realtime.last_mut() {
                Some((cycle, earlier)) if *cycle == time => *earlier = earlier.midpoint(ticks),
                _ => engine.realtime.push((time, ticks)),
            },
            Record::ShaderData { time, place, value } => {
                engine.shader_data.push(ShaderData { time, place, value });
            }
            Record::OtherSimd(event) => engine.other_simd.push(event),
            Record::Exec { pipe, .. } => engine.executions[pipe as usize] += 1,
            Record::SpmSample { time } => engine.spm_samples.push(time),
            Record::Lost { time } => engine.losses.push(time),
            _ => self.track_occupancy(record),
        }
    }
}

impl<const KEEP_EVENTS: bool> Sink for StreamSink<'_, KEEP_EVENTS> {
    fn events(&mut self, wave: &gpmu_sqtt::Wave, events: &[Event]) {
        let slot = wave.slot_index();
        let totals = &mut self.data.totals;
        let interruptions = &mut self.data.interruptions;
        let is_first_batch = wave.events == 0;
        let mut reached = if is_first_batch {
            wave.begin
        } else {
            self.reached[slot]
        };
        for &event in events {
            let site = event.site() as usize;
            let reached_before = reached;
            let cost = Cost::of(event, &mut reached);
            // Only a trap or a context switch is no hit.
            if cost.hits == 0 {
                let cycles = reached - reached_before;
                interruptions.count += 1;
                interruptions.cycles = interruptions.cycles.saturating_add(cycles);
            }
            if site >= totals.len() {
                totals.resize(site + 1, Cost::default());
            }
            totals[site] += cost;
        }
        self.reached[slot] = reached;
        if KEEP_EVENTS {
            self.waves.add_events(slot, events);
        }
    }

    fn wave(&mut self, wave: &gpmu_sqtt::Wave) {
        if !KEEP_EVENTS {
            return;
        }
        // The kernel that was noted at the wave's start has its label, but the start may be
        // missing.
        let mut kernel = self.slot_kernels[engine_slot(wave.place)];
        if self.data.kernels.get(kernel).entry != wave.entry {
            kernel = self.data.kernels.add(KernelKey {
                entry: wave.entry,
                label: None,
            });
        }
        let kept = Wave {
            // The engine's index and the wave's id are set when all streams have been decoded.
            engine: 0,
            id: 0,
            kernel,
            place: wave.place,
            begin: wave.begin,
            end: wave.end,
            complete: wave.complete,
            contexts: wave.contexts,
            events: Box::default(),
        };
        self.waves.add_wave(wave.slot_index(), kept);
    }

    #[inline(always)]
    fn record(&mut self, record: Record) {
        match record {
            Record::WaveStart { time, .. } => self.data.clocks.note_wave(time),
            Record::WaveEnd { time, .. } => {
                self.data.waves_ended += 1;
                self.data.clocks.note_wave(time);
            }
            Record::Realtime { time, ticks } => self.data.clocks.note_reading(time, ticks),
            Record::UserData { value, queue, .. } => self.note_marker_word(queue, value),
            _ => {}
        }
        if KEEP_EVENTS {
            self.keep_record(record);
        }
    }

    fn progress(&mut self, bytes: usize) {
        let position = &mut self.position;
        let start = position.stream_start;
        let new_bytes = (bytes - position.bytes_done) as u64;
        position.progress.fetch_add(new_bytes, Ordering::Relaxed);
        gpmu_progress::advance(new_bytes);
        let decoded = start + position.bytes_done..start + bytes;
        position.file.release(decoded);
        position.bytes_done = bytes;
    }
}
