//! The state of decoding that all generations share, and what they all do with waves: start them,
//! end them, and pass their events to the sink.

use super::registers::{LoadMap, Registers};
use super::sink::{Sink, Stop, Summary};
use super::slot::{Phase, WaveSlot};
use super::stitch::Stitcher;
use crate::code::{Code, Pc};
use crate::event::{Category, Event};
use crate::generation::Generation;
use crate::header::Header;
use crate::layout::register::{ADDRESS_MASK, USER_DATA_2, USER_DATA_3};
use crate::record::{Place, Record, SLOTS_PER_SIMD, Wave};

/// A batch leaves this many of the latest events in their slot. Later tokens can still change them,
/// and the stitcher looks ahead at them.
const HELD_BACK_EVENTS: usize = 40;
/// Once a slot has this many events, the decoder stops waiting for a missing class or jump target.
/// That bounds its memory on any input.
const MAX_PENDING_EVENTS: usize = 8192;

/// Reads a whole stream, and returns the loads that it tells of.
pub(super) type LoadScan = fn(&[u8], Header) -> LoadMap;

/// The state of decoding one stream.
pub(super) struct Decoder<'a, S> {
    pub(super) stream: &'a [u8],
    pub(super) header: Header,
    pub(super) sink: &'a mut S,
    pub(super) summary: Summary,
    pub(super) registers: Registers,
    /// The wave slots of the traced CU, by [`Place::slot_index`].
    pub(super) slots: Box<[WaveSlot; Wave::SLOTS]>,
    stitcher: Stitcher<'a>,
    scan_loads: LoadScan,
    /// The result of `scan_loads`, which runs only if an address is in none of the loads so far.
    scanned_loads: Option<LoadMap>,
}

impl<'a, S: Sink> Decoder<'a, S> {
    pub(super) fn new(
        stream: &'a [u8],
        header: Header,
        code: &'a dyn Code,
        sink: &'a mut S,
        scan_loads: LoadScan,
    ) -> Self {
        let mut registers = Registers::default();
        for &load in code.loads() {
            registers.loads.insert(load);
        }
        Self {
            stream,
            header,
            sink,
            summary: Summary::default(),
            registers,
            slots: Box::new(std::array::from_fn(|_| WaveSlot::default())),
            stitcher: Stitcher::new(code, &header),
            scan_loads,
            scanned_loads: None,
        }
    }

    #[inline(always)]
    fn is_gfx9(&self) -> bool {
        self.header.generation == Generation::Gfx9
    }

    /// Translates an address in memory to one in a code object, if any is loaded there.
    fn translate(&mut self, address: u64) -> Pc {
        let address = address & ADDRESS_MASK;
        let known = self.registers.loads.translate(address);
        let unknown = Pc {
            object: 0,
            vaddr: address,
        };
        known
            .or_else(|| self.translate_with_later_loads(address))
            .unwrap_or(unknown)
    }

    /// The record of a load can come after the waves that run its code, as it does in
    /// `gfx950_wave_gemm_perfmon`. So the first unknown address makes the decoder read ahead.
    fn translate_with_later_loads(&mut self, address: u64) -> Option<Pc> {
        // This is the address of a queue whose registers the stream has not shown.
        if address == 0 {
            return None;
        }
        let scan = || (self.scan_loads)(self.stream, self.header);
        self.scanned_loads
            .get_or_insert_with(scan)
            .translate(address)
    }

    /// Returns the first instruction of the kernel that a queue is running.
    #[inline]
    fn kernel_entry(&mut self, queue: u8) -> Pc {
        if let Some(entry) = self.registers.queue(queue).cached_entry {
            return entry;
        }
        let address = self.registers.queue(queue).kernel_address();
        let entry = self.translate(address);
        self.registers.queue(queue).cached_entry = Some(entry);
        entry
    }

    pub(super) fn dispatch(&mut self, time: u64, queue: u8) {
        let entry = self.kernel_entry(queue);
        let workgroup = self.registers.queue(queue).workgroup;
        self.sink.record(Record::Dispatch {
            time,
            queue,
            entry,
            workgroup,
        });
    }

    /// Handles a write to a register that is not a compute queue's. Only user data is of interest.
    pub(super) fn write_register(&mut self, time: u64, queue: u8, address: u16, value: u32) {
        match address {
            USER_DATA_2 => self.registers.write_record_word(value),
            USER_DATA_3 if self.is_gfx9() => {
                if let Some(ticks) = self.registers.write_realtime_word(value) {
                    self.sink.record(Record::Realtime { time, ticks });
                }
            }
            USER_DATA_3 => {}
            _ => return,
        }
        self.sink.record(Record::UserData { time, queue, value });
    }

    pub(super) fn packets_lost(&mut self, time: u64) {
        self.summary.losses += 1;
        self.sink.record(Record::Lost { time });
    }

    /// Returns the index of a place's slot, if the instructions there are traced. gfx9 traces a
    /// whole CU, and later chips trace one SIMD.
    #[inline(always)]
    pub(super) fn traced_slot(&self, place: Place) -> Option<usize> {
        let target = self.header.target;
        let is_traced = place.cu == target.cu && (place.simd == target.simd || self.is_gfx9());
        is_traced.then(|| place.slot_index())
    }

    /// Handles the start of a wave, anywhere in the shader engine.
    #[inline]
    pub(super) fn wave_start(&mut self, time: u64, place: Place, queue: u8) {
        let entry = self.kernel_entry(queue);
        self.summary.started += 1;
        self.sink.record(Record::WaveStart {
            time,
            place,
            queue,
            entry,
        });
        if let Some(index) = self.traced_slot(place) {
            self.begin_wave(index, time, entry);
        }
    }

    /// Puts a new wave into a slot. If the slot still has a wave, that goes to the sink as it is.
    fn begin_wave(&mut self, index: usize, time: u64, entry: Pc) {
        self.retire(index);
        let place = Place {
            cu: self.header.target.cu,
            simd: (index / SLOTS_PER_SIMD) as u8,
            slot: (index % SLOTS_PER_SIMD) as u8,
        };
        self.slots[index].begin_wave(place, time, entry);
    }

    /// Puts a wave into a slot although its start is not in the stream. Its events have no
    /// addresses until a new-PC token gives one.
    pub(super) fn begin_wave_without_start(&mut self, index: usize, time: u64) {
        self.begin_wave(index, time, Pc::default());
    }

    /// Handles a token that says that a wave left its slot, anywhere in the shader engine.
    #[inline]
    pub(super) fn wave_end(&mut self, time: u64, place: Place) {
        self.sink.record(Record::WaveEnd { time, place });
        if let Some(index) = self.traced_slot(place) {
            self.end_traced_wave(index, time);
        }
    }

    fn end_traced_wave(&mut self, index: usize, time: u64) {
        let is_gfx9 = self.is_gfx9();
        let slot = &mut self.slots[index];
        match slot.phase {
            Phase::Empty | Phase::Ended | Phase::SwitchedOut => return,
            // On gfx9 a wave can be switched out with no token for the save itself. AMD's decoder
            // does not end a wave after an announcement either.
            Phase::SaveAnnounced if is_gfx9 => {
                slot.switch_out(time);
                self.flush_if_full(index);
                return;
            }
            Phase::Running | Phase::AtBarrier | Phase::SaveAnnounced | Phase::InTrapHandler => {}
        }
        slot.drop_open_events();
        if !is_gfx9 && slot.is_in_own_code() {
            push_implied_endpgm(&mut slot.events, time);
        }
        slot.phase = Phase::Ended;
        slot.wave.end = time.max(slot.wave.begin);
        slot.wave.complete = true;
        // A new-PC token can come after the wave's end, as AMD's decoder notes. If one is still
        // due, the wave stays until the slot gets its next wave, or the stream ends.
        if !slot.walk.awaits_pc() {
            self.retire(index);
        }
    }

    /// Handles a token that gives the address to which a wave jumped. Jumps inside the trap handler
    /// are ignored.
    pub(super) fn new_pc(&mut self, index: usize, address: u64) {
        let slot = &self.slots[index];
        if !slot.is_in_own_code() && slot.phase != Phase::Ended {
            return;
        }
        let pc = self.translate(address);
        let slot = &mut self.slots[index];
        slot.walk.supply_pc(pc, slot.events.len());
    }

    /// Passes a batch of a slot's events to the sink, if the slot has enough.
    #[inline(always)]
    pub(super) fn flush_if_full(&mut self, index: usize) {
        // The remainder changes no index, but saves the bounds check.
        let slot = &self.slots[index % Wave::SLOTS];
        if slot.events.len() >= slot.flush_at {
            self.flush_batch(index);
        }
    }

    /// Passes to the sink those of a slot's events that no later token can change.
    #[inline(never)]
    fn flush_batch(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        if slot.events.len() >= MAX_PENDING_EVENTS {
            slot.stop_waiting();
        }
        let mut settled = slot.events.len().saturating_sub(HELD_BACK_EVENTS);
        if slot.open_count > 0 {
            // Closing an event can still trim the one before it.
            settled = settled.min(slot.oldest_open.saturating_sub(1));
        }
        self.flush(index, settled);
    }

    /// Stitches up to `settled` of a slot's oldest events, and passes them to the sink.
    #[inline(never)]
    fn flush(&mut self, index: usize, settled: usize) {
        let slot = &mut self.slots[index];
        let is_complete = slot.wave.complete;
        let batch = self
            .stitcher
            .stitch(&mut slot.walk, &mut slot.events, settled, is_complete);
        if let Some(last) = batch.events.last() {
            self.sink.events(&slot.wave, batch.events);
            slot.wave.events += batch.events.len() as u64;
            if !is_complete {
                slot.wave.end = slot.wave.end.max(last.end());
            }
        }
        let consumed = batch.consumed;
        slot.drain_events(consumed);
    }

    /// Passes a slot's wave to the sink with all its remaining events, and empties the slot.
    fn retire(&mut self, index: usize) {
        let is_gfx9 = self.is_gfx9();
        let slot = &mut self.slots[index];
        if slot.phase == Phase::Empty {
            return;
        }
        if slot.has_only_context_events() {
            slot.clear();
            return;
        }
        let is_cut_off = !slot.wave.complete && slot.phase != Phase::SwitchedOut;
        if is_cut_off && is_gfx9 {
            // An event's duration is not final until the next event has its class. Dropping the
            // last one makes the events of a cut stream a prefix of those of the whole stream.
            slot.drop_open_events();
            slot.events.pop();
        }
        slot.stop_waiting();
        let remaining = slot.events.len();
        self.flush(index, remaining);

        let slot = &mut self.slots[index];
        self.sink.wave(&slot.wave);
        self.summary.waves += 1;
        self.summary.events += slot.wave.events;
        if is_cut_off {
            self.summary.incomplete += 1;
        }
        slot.clear();
    }

    /// Notes where and when a token loop ended, and why if that was before the end of the stream.
    pub(super) fn stop(&mut self, offset: usize, time: u64, reason: Option<Stop>) {
        self.summary.offset = offset.min(self.stream.len());
        self.summary.end = time;
        self.summary.stop = reason;
    }

    /// Passes the waves that are still in their slots to the sink, and returns the summary.
    pub(super) fn finish(mut self) -> Summary {
        for index in 0..Wave::SLOTS {
            self.retire(index);
        }
        Summary {
            unplaced: self.stitcher.unplaced,
            mismatches: self.stitcher.mismatches,
            sites: self.stitcher.into_addresses(),
            realtime_hz: self.registers.realtime_hz,
            perfmon_interval: self.registers.perfmon_interval,
            ..self.summary
        }
    }
}

/// From gfx10 on, `s_endpgm` has no token. As in AMD's decoder, it is given the time from the
/// wave's last event to the wave's end, if there is any.
fn push_implied_endpgm(events: &mut Vec<Event>, wave_end: u64) {
    let Some(last) = events.last() else {
        return;
    };
    let start = last.end();
    if start < wave_end {
        events.push(Event::new(start, wave_end - start, 0, Category::Message));
    }
}
