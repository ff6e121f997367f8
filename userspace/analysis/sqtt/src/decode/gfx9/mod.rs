//! The token loop of gfx9.
//!
//! Nearly all tokens are of three kinds: issue, inst, and misc tokens that only advance the clock.
//! A fast loop reads those for as long as they come. Any other token is read through the table,
//! with all checks.

mod events;

use self::events::IssueRotation;
use super::bytes::bits_at_byte;
use super::decoder::Decoder;
use super::sink::{PROGRESS_BYTES, Sink, Stop};
use super::slot::Phase;
use crate::event::MAX_TIME;
use crate::header::Header;
use crate::layout::gfx9::*;
use crate::layout::register::COMPUTE_DISPATCH_INITIATOR;
use crate::layout::token::{Entry, Row, Token, find_row};
use crate::record::{Record, SLOTS_PER_SIMD, Wave};

const ISSUE_ROW: Row = find_row(ROWS, Token::Issue);
const INST_ROW: Row = find_row(ROWS, Token::Inst);
const MISC_ROW: Row = find_row(ROWS, Token::Misc);
/// The bits that tell a time token, which is a misc token that only advances the clock.
const TIME_TOKEN_MASK: u64 = MISC_ROW.pattern.mask as u64 | MISC_KIND.put(u64::MAX) as u64;
const TIME_TOKEN: u64 = MISC_ROW.pattern.value as u64 | MISC_KIND.put(MISC_TIME) as u64;
/// Multiplying the 16 bits of a misc token by this gives four of them in a row.
const FOUR_TIMES: u64 = 0x0001_0001_0001_0001;

/// No token is longer, and the fast loop reads this many bytes at a time.
const MAX_TOKEN_BYTES: usize = 8;
/// One round of the fast loop reads at most four tokens, which add 4,080 cycles. So before this
/// cycle, it cannot take the clock past [`MAX_TIME`].
const FAST_LOOP_END_TIME: u64 = MAX_TIME - (1 << 12);
/// The timestamp of a time reset is taken to come within this many bytes.
const MAX_BYTES_TO_TIMESTAMP: usize = 128;

/// Reads all the tokens of a gfx9 stream.
pub(super) fn read_tokens<S: Sink>(decoder: &mut Decoder<'_, S>) {
    let mut reader = Gfx9Reader {
        stream: decoder.stream,
        decoder,
        offset: Header::SIZE,
        time: 0,
        rotation: IssueRotation::INITIAL,
        timestamp_base: None,
    };
    let stop = reader.read_all().err();
    // After a corrupt timestamp, the clock can be beyond the limit.
    let end = reader.time.min(MAX_TIME);
    reader.decoder.stop(reader.offset, end, stop);
}

/// The state of the token loop. Every method is inlined, so that the fields stay in registers.
struct Gfx9Reader<'d, 'a, S> {
    decoder: &'d mut Decoder<'a, S>,
    stream: &'a [u8],
    /// The byte offset of the next token.
    offset: usize,
    /// The cycle of the latest token.
    time: u64,
    rotation: IssueRotation,
    /// The value that a timestamp would have had in cycle 0. The first timestamp fixes it.
    timestamp_base: Option<u64>,
}

impl<S: Sink> Gfx9Reader<'_, '_, S> {
    #[inline(always)]
    fn read_all(&mut self) -> Result<(), Stop> {
        let mut next_progress = self.offset;
        while self.offset < self.stream.len() {
            if self.offset >= next_progress {
                self.decoder.sink.progress(self.offset);
                next_progress = self.offset + PROGRESS_BYTES;
            }
            let fast_end = self.stream.len().min(next_progress + MAX_TOKEN_BYTES);
            self.read_common_tokens(fast_end);
            self.read_any_token()?;
        }
        self.decoder.sink.progress(self.offset);
        Ok(())
    }

    /// The fast loop: reads issue, inst and time tokens until another kind comes, or until fewer
    /// than eight bytes are left before `end`.
    #[inline(always)]
    fn read_common_tokens(&mut self, end: usize) {
        let stream = &self.stream[..end];
        while let Some(&bytes) = stream.get(self.offset..).and_then(<[u8]>::first_chunk) {
            if self.time >= FAST_LOOP_END_TIME {
                break;
            }
            let bits = self.skip_time_token(u64::from_le_bytes(bytes));
            if ISSUE_ROW.pattern.matches(bits) {
                self.advance(ISSUE_ROW, bits);
                self.issue(bits);
            } else if INST_ROW.pattern.matches(bits) {
                self.advance(INST_ROW, bits);
                self.inst(bits);
            } else if bits & TIME_TOKEN_MASK == TIME_TOKEN {
                self.advance(MISC_ROW, bits);
                self.skip_quiet_time(stream);
            } else {
                break;
            }
        }
    }

    /// Steps over a time token if `bits` start with one, and returns the bits of the next token.
    ///
    /// Two tokens in five are time tokens, in no order that a processor could predict. So this
    /// multiplies by 0 or 1, which is quicker than a branch.
    #[inline(always)]
    fn skip_time_token(&mut self, bits: u64) -> u64 {
        let count = u64::from(bits & TIME_TOKEN_MASK == TIME_TOKEN);
        self.offset += count as usize * usize::from(MISC_ROW.bits / 8);
        self.time += count * CLOCK_STEP * MISC_ROW.delta.get(bits);
        bits >> (count * u64::from(MISC_ROW.bits))
    }

    /// Steps over time tokens four at a time. They are most of the stream of a CU that is nearly
    /// idle.
    #[inline(always)]
    fn skip_quiet_time(&mut self, stream: &[u8]) {
        while let Some(&bytes) = stream.get(self.offset..).and_then(<[u8]>::first_chunk) {
            let bits = u64::from_le_bytes(bytes);
            let are_time_tokens = bits & (FOUR_TIMES * TIME_TOKEN_MASK) == FOUR_TIMES * TIME_TOKEN;
            if !are_time_tokens || self.time >= FAST_LOOP_END_TIME {
                break;
            }
            for shift in (0..u64::BITS).step_by(MISC_ROW.bits.into()) {
                self.advance(MISC_ROW, bits >> shift);
            }
        }
    }

    /// Steps over a token whose row is a constant. The processor can then go on to the next token
    /// as soon as it has predicted this one's kind, without waiting for the table.
    #[inline(always)]
    fn advance(&mut self, row: Row, bits: u64) {
        self.offset += usize::from(row.bits / 8);
        self.time += CLOCK_STEP * row.delta.get(bits);
    }

    /// Reads one token of any kind, unless it is cut off or would take the clock too far.
    #[inline(always)]
    fn read_any_token(&mut self) -> Result<(), Stop> {
        let bits = bits_at_byte(self.stream, self.offset);
        let entry = entry_for(bits);
        let next_offset = self.offset + usize::from(entry.nibbles / 2);
        let time = self.time + CLOCK_STEP * entry.delta(bits);
        if time > MAX_TIME {
            return Err(Stop::Clock);
        }
        if next_offset > self.stream.len() {
            return Err(Stop::Cut);
        }
        self.offset = next_offset;
        self.time = time;
        match entry.token {
            Token::Issue => self.issue(bits),
            Token::Inst => self.inst(bits),
            Token::Misc if MISC_KIND.get(bits) == MISC_TIME_RESET => self.reset_time()?,
            token => rare_token(self.decoder, token, bits, time),
        }
        Ok(())
    }

    /// Handles an issue token, which has a status for each wave slot of one SIMD.
    #[inline(always)]
    fn issue(&mut self, bits: u64) {
        const STATUS_MASK: u64 = (1 << STATUS_BITS) - 1;
        let first_slot = SLOTS_PER_SIMD * ISSUE_SIMD.get(bits) as usize;
        let mut statuses = ISSUE_STATUSES.get(bits);
        while statuses != 0 {
            let slot_in_simd = statuses.trailing_zeros() / STATUS_BITS;
            let shift = slot_in_simd * STATUS_BITS;
            // The remainder changes no index, but saves the bounds check.
            let index = (first_slot + slot_in_simd as usize) % Wave::SLOTS;
            let slot = &mut self.decoder.slots[index];
            if slot.phase == Phase::Running {
                events::apply_status(slot, (statuses >> shift) & STATUS_MASK, self.time);
                self.decoder.flush_if_full(index);
            }
            statuses &= !(STATUS_MASK << shift);
        }
    }

    /// Handles an inst token, which gives the class of a wave's oldest open event.
    #[inline(always)]
    fn inst(&mut self, bits: u64) {
        let index = TRACED_PLACE.get(bits).slot_index();
        let class = INST_CLASS.get(bits) as usize;
        let slot = &mut self.decoder.slots[index];
        if slot.phase == Phase::Running && slot.open_count > 0 {
            let simd = TRACED_PLACE.simd.get(bits);
            events::close_event(slot, simd, class, self.time, &mut self.rotation);
        } else {
            inst_without_open_event(self.decoder, index, class, self.time);
        }
    }

    /// Handles a time reset, after which the clock is given by the next timestamp token. Timestamp
    /// tokens have no other effect.
    #[inline(always)]
    fn reset_time(&mut self) -> Result<(), Stop> {
        let Some(timestamp) = find_timestamp(self.stream, self.offset)? else {
            return Ok(());
        };
        let base_if_first = timestamp.wrapping_sub(self.time).wrapping_add(CLOCK_STEP);
        let base = self.timestamp_base.unwrap_or(base_if_first);
        self.timestamp_base = Some(base);
        let elapsed = timestamp.wrapping_sub(base);
        // A timestamp from before the base is ignored.
        if elapsed as i64 > 0 {
            self.time = elapsed / CLOCK_STEP * CLOCK_STEP;
        }
        Ok(())
    }
}

#[inline(always)]
fn entry_for(bits: u64) -> Entry {
    TABLE[usize::from(bits as u8)]
}

/// Looks ahead from a time reset for its timestamp. There is none if another reset comes first.
///
/// If the stream ends where the timestamp is still due, the time of the tokens between is not
/// known, so the stream counts as cut at the reset.
#[cold]
fn find_timestamp(stream: &[u8], start: usize) -> Result<Option<u64>, Stop> {
    let mut offset = start;
    while offset + MAX_TOKEN_BYTES <= stream.len() {
        let bits = bits_at_byte(stream, offset);
        let entry = entry_for(bits);
        match entry.token {
            Token::Misc if MISC_KIND.get(bits) == MISC_TIME_RESET => return Ok(None),
            Token::Timestamp => return Ok(Some(TIMESTAMP_VALUE.get(bits))),
            _ => offset += usize::from(entry.nibbles / 2),
        }
    }
    if stream.len() - start > MAX_BYTES_TO_TIMESTAMP {
        Ok(None)
    } else {
        Err(Stop::Cut)
    }
}

/// Handles an inst token that closes no event. Both cases are also in AMD's decoder.
#[cold]
fn inst_without_open_event<S: Sink>(
    decoder: &mut Decoder<'_, S>,
    index: usize,
    class: usize,
    time: u64,
) {
    let slot = &mut decoder.slots[index];
    if slot.phase == Phase::InTrapHandler && class == CLASS_SET_PC {
        // gfx9 has no class of its own for the return from the trap handler.
        slot.leave_trap_handler(time + CLOCK_STEP);
    } else if !slot.has_live_wave() && class != CLASS_MESSAGE {
        // The wave's start was lost, or is from before the trace. A message is left out, since it
        // may be the `s_endpgm` of the wave that has just ended (inferred).
        decoder.begin_wave_without_start(index, time);
    }
}

/// Handles the kinds of token that are too rare to be worth inlining.
#[inline(never)]
fn rare_token<S: Sink>(decoder: &mut Decoder<'_, S>, token: Token, bits: u64, time: u64) {
    let place = PLACE.get(bits);
    match token {
        Token::WaveStart if START_COUNT.get(bits) > MAX_START_COUNT => {
            decoder.save_or_restore_context(time, place);
        }
        Token::WaveStart => decoder.wave_start(time, place, START_QUEUE.get(bits) as u8),
        Token::WaveEnd => decoder.wave_end(time, place),
        Token::Misc if MISC_KIND.get(bits) == MISC_PACKETS_LOST => decoder.packets_lost(time),
        Token::Misc if MISC_KIND.get(bits) == MISC_CONTEXT_SAVE => decoder.announce_context_save(),
        Token::NewPc => {
            let index = TRACED_PLACE.get(bits).slot_index();
            decoder.new_pc(index, 4 * NEW_PC_WORDS.get(bits));
        }
        Token::Register => {
            let address = REGISTER_ADDRESS.get(bits) as u16;
            let value = REGISTER_VALUE.get(bits) as u32;
            decoder.write_register(time, register_queue(bits), address, value);
        }
        Token::ComputeRegister => {
            let queue = register_queue(bits);
            let address = COMPUTE_REGISTER_ADDRESS.get(bits) as u16;
            let value = COMPUTE_REGISTER_VALUE.get(bits) as u32;
            if address == COMPUTE_DISPATCH_INITIATOR {
                decoder.dispatch(time, queue);
            } else {
                decoder.registers.write_compute(queue, address, value);
            }
        }
        Token::ShaderData => {
            let value = SHADER_DATA_VALUE.get(bits) as u32;
            decoder
                .sink
                .record(Record::ShaderData { time, place, value });
        }
        // As in AMD's decoder, only the first shader array counts. Its CUs report one clock step
        // after another, so each sample is moved back to the time of the first.
        Token::Perfmon if !PLACE.array.is_set(bits) => decoder.sink.record(Record::Perfmon {
            time: time.saturating_sub(CLOCK_STEP * u64::from(place.cu)),
            cu: place.cu,
            bank: PERFMON_BANK.get(bits) as u8,
            counts: PERFMON_COUNTS.map(|count| count.get(bits) as u16),
        }),
        _ => {}
    }
}

/// Returns the queue of a register token, numbered as in a wave start.
#[inline]
fn register_queue(bits: u64) -> u8 {
    let micro_engine = (REGISTER_ME.get(bits) + 1) % 2;
    (4 * micro_engine + REGISTER_PIPE.get(bits)) as u8
}
