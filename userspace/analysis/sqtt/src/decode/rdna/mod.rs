//! The token loop of gfx10 and later.
//!
//! This is the decoder's hottest code, and three things make it fast:
//!
//! - It is compiled once for each generation. `LAYOUT` is an index into [`LAYOUTS`], so every field
//!   of a token is read with a constant shift and mask.
//! - The common tokens are stepped over by constants, and the commonest are told by their bits.
//! - The end of the stream and the limit of the clock are checked once for a long run of tokens.

mod events;

use super::bytes::{WORD_BYTES, bits_at_nibble, wide_bits_at_nibble, word_at_byte};
use super::decoder::Decoder;
use super::sink::{PROGRESS_BYTES, Sink, Stop};
use super::slot::Phase;
use crate::event::{Category, Event, MAX_TIME};
use crate::generation::Generation;
use crate::header::Header;
use crate::layout::ops::{Effect, Op, OpTable, op_table};
use crate::layout::rdna::*;
use crate::layout::register::USER_DATA_2;
use crate::layout::token::{Entry, Pattern, Table, Token, first_entry, shortest_pattern};
use crate::record::{Pipe, Record, SLOTS_PER_SIMD, Wave};

const WORD_NIBBLES: usize = 2 * WORD_BYTES;
/// The commonest tokens of a busy engine have this bit, and those of an idle engine lack it. It
/// only chooses which tests are tried.
const BUSY_TOKEN_BIT: u64 = 0b10;
/// No token is longer. So a token that starts this far from the stream's end is not cut off.
const MAX_TOKEN_NIBBLES: usize = 32;
/// A run of tokens that are read without checks has at most this many nibbles.
const MAX_RUN_NIBBLES: usize = 2 * PROGRESS_BYTES;
/// Every token but a timestamp adds less than 2^16 cycles. So a run that starts before this cycle
/// can take the clock past [`MAX_TIME`] only with a timestamp.
const UNCHECKED_END_TIME: u64 = MAX_TIME - MAX_RUN_NIBBLES as u64 * (1 << u16::BITS);

/// Reads all the tokens of a stream whose generation has the layout `LAYOUTS[LAYOUT]`.
pub(super) fn read_tokens<const LAYOUT: usize, S: Sink>(decoder: &mut Decoder<'_, S>) {
    let header = decoder.header;
    let stream = decoder.stream;
    let mut reader = RdnaReader::<LAYOUT, S> {
        decoder,
        stream,
        ops: &op_table(header.generation, header.bits),
        recent_slots: &mut RecentSlots::default(),
        first_slot: SLOTS_PER_SIMD * usize::from(header.target.simd),
        position: 2 * Header::SIZE,
        time: 0,
    };
    let stop = reader.read_all().err();
    let time = reader.time;
    let offset = match stop {
        Some(_) => reader.position / 2,
        None => stream.len(),
    };
    if LAYOUTS[LAYOUT].has_late_ready {
        for slot in decoder.slots.iter_mut() {
            events::drop_unsettled(slot, time);
        }
    }
    decoder.stop(offset, time.min(MAX_TIME), stop);
}

/// A kind of token whose pattern and entry are known when the loop is compiled.
#[derive(Clone, Copy)]
struct KnownToken {
    pattern: Pattern,
    entry: Entry,
}

/// The state of the token loop. Every method is inlined, and the arrays are behind references, so
/// that the other fields stay in registers.
struct RdnaReader<'r, 'a, const LAYOUT: usize, S> {
    decoder: &'r mut Decoder<'a, S>,
    stream: &'a [u8],
    ops: &'r OpTable,
    recent_slots: &'r mut RecentSlots,
    /// The index among the decoder's slots of the traced SIMD's first.
    first_slot: usize,
    /// The offset of the next token, in nibbles.
    position: usize,
    /// The cycle of the latest token.
    time: u64,
}

impl<const LAYOUT: usize, S: Sink> RdnaReader<'_, '_, LAYOUT, S> {
    const LAYOUT: &'static Layout = &LAYOUTS[LAYOUT];
    const TABLE: &'static Table = &TABLES[LAYOUT];
    const IS_GFX1250: bool = matches!(Self::LAYOUT.generation, Generation::Gfx1250);

    const ALU_EXEC: KnownToken = Self::known(Token::AluExec);
    const VALU: KnownToken = Self::known(Token::Valu);
    const READY: KnownToken = Self::known(Token::Ready);
    const INST: KnownToken = Self::known(Token::Inst);
    const SHORT_TIME: KnownToken = Self::known(Token::ShortTime);
    const VMEM_EXEC: KnownToken = Self::known(Token::VmemExec);
    const IMMEDIATE: KnownToken = Self::known(Token::Immediate);
    const PADDING: KnownToken = Self::known(Token::Padding);
    const UTILIZATION: KnownToken = Self::known(Token::Utilization);
    const IMMEDIATE_MASK: KnownToken = Self::known(Token::ImmediateMask);
    const MISC: KnownToken = Self::known(Token::Misc);
    const TIMESTAMP: KnownToken = Self::known(Token::Timestamp);

    const fn known(token: Token) -> KnownToken {
        KnownToken {
            pattern: shortest_pattern(Self::TABLE, token),
            entry: first_entry(Self::TABLE, token),
        }
    }

    #[inline(always)]
    fn read_all(&mut self) -> Result<(), Stop> {
        let end = 2 * self.stream.len();
        let mut reported_bytes = 0;
        while self.position < end {
            let bits = bits_at_nibble(self.stream, self.position);
            let entry = Self::TABLE[usize::from(bits as u8)];
            if self.time + entry.delta(bits) > MAX_TIME {
                return Err(Stop::Clock);
            }
            if self.position + usize::from(entry.nibbles) > end {
                let is_padding = bits == 0;
                return if is_padding { Ok(()) } else { Err(Stop::Cut) };
            }

            let safe_end = if self.time < UNCHECKED_END_TIME {
                end.saturating_sub(MAX_TOKEN_NIBBLES)
            } else {
                0
            };
            let run_end = safe_end.min(self.position + MAX_RUN_NIBBLES);
            self.read_run(bits, &self.stream[..run_end / 2 + WORD_BYTES - 1]);

            if self.position / 2 >= reported_bytes + PROGRESS_BYTES || self.position >= end {
                reported_bytes = self.position.min(end) / 2;
                self.decoder.sink.progress(reported_bytes);
            }
        }
        Ok(())
    }

    /// Returns the kind of a token. For the most frequent kinds, tests of bits are quicker than a
    /// jump through the table. More tests would slow the other kinds by more than they save.
    #[inline(always)]
    fn identify(bits: u64, entry: &Entry) -> Token {
        if bits & BUSY_TOKEN_BIT != 0 {
            if Self::ALU_EXEC.pattern.matches(bits) {
                return Token::AluExec;
            } else if Self::VALU.pattern.matches(bits) {
                return Token::Valu;
            } else if Self::INST.pattern.matches(bits) {
                return Token::Inst;
            }
        } else if Self::PADDING.pattern.matches(bits) {
            return Token::Padding;
        } else if Self::SHORT_TIME.pattern.matches(bits) {
            return Token::ShortTime;
        }
        entry.token
    }

    /// Reads the token in `bits`, and then without checks those whose first word is in `run`, a
    /// prefix of the stream. Returns early if the clock comes so near its limit that the checks are
    /// needed again.
    #[inline(always)]
    fn read_run(&mut self, mut bits: u64, run: &[u8]) {
        loop {
            let start = self.position;
            let entry = &Self::TABLE[usize::from(bits as u8)];
            match Self::identify(bits, entry) {
                Token::Valu => self.valu(bits),
                Token::Inst => self.inst(bits),
                Token::Immediate => self.immediate(bits),
                Token::ImmediateMask => self.immediate_mask(bits),
                Token::Ready => self.ready(bits),
                Token::AluExec => self.alu_exec(bits),
                Token::VmemExec => self.vmem_exec(bits),
                Token::ShortTime => {
                    self.advance(Self::SHORT_TIME.entry, bits);
                    self.time += SHORT_TIME_BIAS;
                }
                Token::Padding => self.skip_padding(bits, run),
                Token::Utilization => self.advance(Self::UTILIZATION.entry, bits),
                Token::Other => self.advance(*entry, bits),
                Token::Timestamp => {
                    self.timestamp();
                    if self.time >= UNCHECKED_END_TIME {
                        return;
                    }
                }
                Token::Misc => self.misc(bits),
                Token::WaveStart | Token::LongWaveStart => self.wave_start(*entry, bits),
                Token::WaveEnd => {
                    self.advance(*entry, bits);
                    let place = Self::LAYOUT.end_place.get(bits);
                    self.decoder.wave_end(self.time, place);
                }
                token => {
                    self.advance(*entry, bits);
                    rare_token::<LAYOUT, S>(self.decoder, token, start, self.time);
                }
            }
            let Some(word) = word_at_byte(run, self.position / 2) else {
                return;
            };
            bits = word >> (self.position % 2 * 4);
        }
    }

    /// Steps over a token. If `entry` is a constant, the processor can go on to the next token as
    /// soon as it has predicted this one's kind, without waiting for the table.
    #[inline(always)]
    fn advance(&mut self, entry: Entry, bits: u64) {
        self.position += usize::from(entry.nibbles);
        self.time += entry.delta(bits);
    }

    /// Steps over a padding token, and over those after it. They are most of the stream of an
    /// engine that is nearly idle.
    ///
    /// Padding usually reaches to the end of a packet, which is also the end of a word. Stepping by
    /// words lets the processor go on without waiting for a count of zeros.
    #[inline(always)]
    fn skip_padding(&mut self, bits: u64, run: &[u8]) {
        let nibbles_before = self.position % WORD_NIBBLES;
        if bits << (4 * nibbles_before) != 0 {
            self.advance(Self::PADDING.entry, bits);
            return;
        }
        self.position += WORD_NIBBLES - nibbles_before;
        while word_at_byte(run, self.position / 2) == Some(0) {
            self.position += WORD_NIBBLES;
        }
    }

    /// Returns the index among the decoder's slots of a wave slot of the traced SIMD.
    #[inline(always)]
    fn slot_index(&self, slot_in_simd: u64) -> usize {
        // The remainder changes no index, but saves the bounds check.
        (self.first_slot + slot_in_simd as usize) % Wave::SLOTS
    }

    #[inline(always)]
    fn valu(&mut self, bits: u64) {
        self.advance(Self::VALU.entry, bits);
        let slot_in_simd = if Self::IS_GFX1250 {
            let code = VALU_CODE.get(bits) as usize;
            self.time += u64::from(VALU_CODE_DELTA[code]);
            self.recent_slots.take_rank(VALU_CODE_RANK[code]).into()
        } else {
            Self::LAYOUT.valu_slot.get(bits)
        };
        let index = self.slot_index(slot_in_simd);
        if ensure_running(self.decoder, index, self.time) {
            events::push_issued(&mut self.decoder.slots[index], self.time, 1, Category::Valu);
            self.decoder.flush_if_full(index);
        }
    }

    #[inline(always)]
    fn inst(&mut self, bits: u64) {
        self.advance(Self::INST.entry, bits);
        let slot_in_simd = Self::LAYOUT.inst_slot.get(bits);
        let op_number = Self::LAYOUT.inst_op.get(bits);
        if Self::IS_GFX1250 && RANKED_OPS.contains(&op_number) {
            self.recent_slots.move_to_front(slot_in_simd as u8);
        }
        let index = self.slot_index(slot_in_simd);
        let op = self.ops[op_number as usize];
        match op.effect {
            Effect::Issue if ensure_running(self.decoder, index, self.time) => {
                let slot = &mut self.decoder.slots[index];
                events::push_issued(slot, self.time, op.cycles.into(), op.category);
                self.decoder.flush_if_full(index);
            }
            Effect::OtherSimd => {
                let event = Event::new(self.time, op.cycles.into(), 0, op.category);
                self.decoder.sink.record(Record::OtherSimd(event));
            }
            _ => rare_op::<LAYOUT, S>(self.decoder, index, op, self.time),
        }
    }

    #[inline(always)]
    fn immediate(&mut self, bits: u64) {
        self.advance(Self::IMMEDIATE.entry, bits);
        self.end_wait(Self::LAYOUT.immediate_slot.get(bits));
    }

    #[inline(always)]
    fn immediate_mask(&mut self, bits: u64) {
        self.advance(Self::IMMEDIATE_MASK.entry, bits);
        for slot_in_simd in SetBits(SLOT_MASK.get(bits)) {
            self.end_wait(slot_in_simd);
        }
    }

    #[inline(always)]
    fn end_wait(&mut self, slot_in_simd: u64) {
        let index = self.slot_index(slot_in_simd);
        if ensure_running(self.decoder, index, self.time) {
            events::push_immediate(&mut self.decoder.slots[index], self.time);
            self.decoder.flush_if_full(index);
        }
    }

    #[inline(always)]
    fn ready(&mut self, bits: u64) {
        self.advance(Self::READY.entry, bits);
        for slot_in_simd in SetBits(SLOT_MASK.get(bits)) {
            let index = self.slot_index(slot_in_simd);
            events::apply_ready(&mut self.decoder.slots[index], Self::LAYOUT, self.time);
        }
    }

    #[inline(always)]
    fn alu_exec(&mut self, bits: u64) {
        self.advance(Self::ALU_EXEC.entry, bits);
        if ALU_EXEC_SALU.is_set(bits) {
            self.record_exec(Pipe::Salu);
        }
        if ALU_EXEC_VALU.is_set(bits) {
            self.record_exec(Pipe::Valu);
        }
    }

    #[inline(always)]
    fn vmem_exec(&mut self, bits: u64) {
        self.advance(Self::VMEM_EXEC.entry, bits);
        let is_vmem = VMEM_EXEC_IS_VMEM.is_set(bits);
        self.record_exec(if is_vmem { Pipe::Vmem } else { Pipe::Lds });
    }

    #[inline(always)]
    fn record_exec(&mut self, pipe: Pipe) {
        let time = self.time;
        self.decoder.sink.record(Record::Exec { time, pipe });
    }

    /// Handles a timestamp, which either advances the shader clock or reads the realtime clock.
    #[inline(always)]
    fn timestamp(&mut self) {
        let bits = wide_bits_at_nibble(self.stream, self.position) as u64;
        self.advance(Self::TIMESTAMP.entry, bits);
        let value = Self::LAYOUT.timestamp_value.get(bits);
        let has_lost_flag = Self::LAYOUT.timestamp_packets_lost.is_set(bits);
        if !Self::LAYOUT.timestamp_is_realtime.is_set(bits) {
            self.time += value;
            if has_lost_flag {
                self.decoder.packets_lost(self.time.min(MAX_TIME));
            }
        } else if !has_lost_flag {
            // A timestamp with both flags is neither a reading nor a loss.
            self.decoder.sink.record(Record::Realtime {
                time: self.time,
                ticks: value,
            });
        }
    }

    #[inline(always)]
    fn misc(&mut self, bits: u64) {
        self.advance(Self::MISC.entry, bits);
        let time = self.time;
        if MISC_CONTEXT_SAVE.is_set(bits) {
            self.decoder.announce_context_save();
        } else if Self::LAYOUT.misc_packets_lost.is_set(bits) {
            self.decoder.packets_lost(time);
        } else if Self::LAYOUT.misc_spm_sample.is_set(bits) {
            self.decoder.sink.record(Record::SpmSample { time });
        }
    }

    #[inline(always)]
    fn wave_start(&mut self, entry: Entry, bits: u64) {
        self.advance(entry, bits);
        let place = Self::LAYOUT.start_place.get(bits);
        let count = START_COUNT.get(bits);
        if !CONTEXT_COUNTS.contains(&count) {
            let queue = Self::LAYOUT.start_queue.get(bits) as u8;
            self.decoder.wave_start(self.time, place, queue);
        } else if SAVE_COUNTS.contains(&count) {
            self.decoder.save_context(self.time, place);
        } else if RESTORE_COUNTS.contains(&count) {
            self.decoder.restore_context(self.time, place);
        }
        if entry.token == Token::LongWaveStart && Self::LAYOUT.generation >= Generation::Gfx12 {
            self.skip_extension_bytes();
        }
    }

    #[inline(always)]
    fn skip_extension_bytes(&mut self) {
        while self.position + 2 <= 2 * self.stream.len()
            && START_EXTENSION.is_set(bits_at_nibble(self.stream, self.position))
        {
            self.position += 2;
        }
    }
}

/// Prepares a slot for an instruction's token at `time`, and returns whether the token counts. The
/// instructions of the trap handler do not.
#[inline(always)]
fn ensure_running<S: Sink>(decoder: &mut Decoder<'_, S>, index: usize, time: u64) -> bool {
    decoder.slots[index].phase == Phase::Running || make_running(decoder, index, time)
}

#[cold]
fn make_running<S: Sink>(decoder: &mut Decoder<'_, S>, index: usize, time: u64) -> bool {
    let slot = &mut decoder.slots[index];
    match slot.phase {
        // The wave's next token ends its barrier.
        Phase::AtBarrier => {
            events::end_barrier(slot, time);
            slot.left_barrier_at = Some(time);
        }
        // The wave's start may have been among the lost packets. AMD's decoder does this only on
        // gfx9, so for these chips the rule is inferred.
        Phase::Empty if decoder.summary.losses > 0 => decoder.begin_wave_without_start(index, time),
        _ => return false,
    }
    true
}

/// Handles an inst token that is not a plain instruction of a running wave.
#[inline(never)]
fn rare_op<const LAYOUT: usize, S: Sink>(
    decoder: &mut Decoder<'_, S>,
    index: usize,
    op: Op,
    time: u64,
) {
    if op.effect == Effect::Nothing {
        return;
    }
    let is_running = ensure_running(decoder, index, time);
    let slot = &mut decoder.slots[index];
    match op.effect {
        Effect::Barrier if is_running => {
            events::push_immediate(slot, time);
            if LAYOUTS[LAYOUT].has_early_barrier {
                slot.phase = Phase::AtBarrier;
            }
        }
        Effect::SetPc if is_running => {
            events::push_issued(slot, time, op.cycles.into(), op.category);
            slot.walk.await_pc_for(slot.events.len());
        }
        Effect::EnterTrap if is_running || slot.phase == Phase::SaveAnnounced => {
            slot.enter_trap_handler(time);
        }
        Effect::LeaveTrap if slot.has_live_wave() => slot.leave_trap_handler(time + 1),
        _ => return,
    }
    decoder.flush_if_full(index);
}

/// Handles the kinds of token that are too rare to be worth inlining. `start` is in nibbles.
#[inline(never)]
fn rare_token<const LAYOUT: usize, S: Sink>(
    decoder: &mut Decoder<'_, S>,
    token: Token,
    start: usize,
    time: u64,
) {
    let layout = &LAYOUTS[LAYOUT];
    let wide_bits = wide_bits_at_nibble(decoder.stream, start);
    let bits = wide_bits as u64;
    match token {
        Token::NewPc => {
            let first_slot = SLOTS_PER_SIMD * usize::from(decoder.header.target.simd);
            let index = first_slot + NEW_PC_SLOT.get(bits) as usize;
            decoder.new_pc(index, 4 * layout.new_pc_words.get_wide(wide_bits));
        }
        Token::ShaderData | Token::ShortShaderData if !layout.shader_data_invalid.is_set(bits) => {
            let place = layout.shader_data_place.get(bits);
            let mut value = layout.shader_data_value.get(bits) as u32;
            if token == Token::ShortShaderData {
                value &= SHORT_SHADER_DATA_MASK;
            }
            decoder
                .sink
                .record(Record::ShaderData { time, place, value });
        }
        Token::Register => {
            let queue = REGISTER_QUEUE.get(bits) as u8;
            let address = REGISTER_ADDRESS.get(bits) as u16;
            let value = REGISTER_VALUE.get(bits) as u32;
            // On gfx10, writes of user data have the compute flag too, as AMD's decoder notes.
            if REGISTER_IS_COMPUTE.is_set(bits) && address < USER_DATA_2 {
                decoder.registers.write_compute(queue, address, value);
            } else {
                decoder.write_register(time, queue, address, value);
            }
        }
        Token::Initiator if INITIATOR_KIND.get(bits) == INITIATOR_DISPATCH => {
            decoder.dispatch(time, INITIATOR_QUEUE.get(bits) as u8);
        }
        Token::Unknown => {
            let (count, _first_offset) = decoder.summary.unknown.get_or_insert((0, start / 2));
            *count += 1;
        }
        _ => {}
    }
}

/// On gfx1250, the wave slots that issued vector instructions last, with the latest first. A valu
/// token names its slot by the rank in this list. This is from AMD's decoder, and no capture has
/// confirmed it.
#[derive(Default)]
struct RecentSlots {
    slots: [u8; 6],
}

impl RecentSlots {
    /// Returns the slot with this rank, which thereby becomes the latest.
    #[inline]
    fn take_rank(&mut self, rank: u8) -> u8 {
        let slot = self.slots[usize::from(rank)];
        self.move_to_front(slot);
        slot
    }

    /// Makes a slot the latest. If it was not in the list, the oldest slot drops out.
    fn move_to_front(&mut self, slot: u8) {
        let oldest = self.slots.len() - 1;
        let rank = self.slots.iter().position(|&recent| recent == slot);
        self.slots.copy_within(..rank.unwrap_or(oldest), 1);
        self.slots[0] = slot;
    }
}

/// Iterates over the numbers of the bits that are set in a mask, from the lowest.
struct SetBits(u64);

impl Iterator for SetBits {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        if self.0 == 0 {
            return None;
        }
        let lowest = self.0.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest.into())
    }
}
