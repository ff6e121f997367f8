//! Writes streams, for tests and for the simulator's samples.

use crate::code::Load;
use crate::event::Category;
use crate::generation::Generation;
use crate::header::Header;
use crate::layout::ops::{Effect, Op, op_table};
use crate::layout::rdna::{self, Layout};
use crate::layout::token::{Row, Token};
use crate::layout::{gfx9, register};
use crate::record::Place;

/// The two words of user data with which a stream says that no GPU wrote it.
pub const SYNTHETIC: [u32; 2] = [u32::from_le_bytes(*b"gpmu"), u32::from_le_bytes(*b"SYNT")];

/// A stream that is being written. It traces CU 0, and from gfx10 on only SIMD 0 of that.
///
/// Everything happens at the time that was last given to [`at`](Self::at). If the generation has no
/// token for something, the method for it writes nothing.
#[derive(Clone, Debug)]
pub struct Encoder {
    generation: Generation,
    /// The stream so far, with four bits in each element.
    nibbles: Vec<u8>,
    /// The time that a decoder has reached after the tokens so far.
    written_time: u64,
    /// The time of the next token.
    now: u64,
}

impl Encoder {
    /// Starts a stream with its header.
    pub fn new(generation: Generation) -> Self {
        let mut encoder = Self {
            generation,
            nibbles: Vec::new(),
            written_time: 0,
            now: 0,
        };
        let header = match encoder.rdna_layout() {
            Some(layout) => {
                rdna::HEADER_TYPE.put(rdna::HEADER_TOKEN)
                    | rdna::HEADER_VERSION.put(*layout.header_versions.end())
            }
            None => u64::from_le_bytes(Header::for_gfx9(0, 0)).into(),
        };
        encoder.write_bits(header, 8 * Header::SIZE as u8);
        encoder
    }

    /// Moves the clock forward to `time`. On gfx9, times are rounded down to a multiple of 4.
    pub fn at(&mut self, time: u64) -> &mut Self {
        self.now = self.now.max(time);
        self
    }

    /// Writes one word of a driver's marker.
    pub fn user_data(&mut self, value: u32) -> &mut Self {
        self.write_register(register::USER_DATA_2, value)
    }

    /// Says where a code object is loaded, as rocprofv3 does.
    pub fn load(&mut self, load: Load) -> &mut Self {
        for (kinds, value) in [
            (register::KINDS_OF_SIZE, load.size),
            (register::KINDS_OF_BASE, load.base),
            (register::KINDS_OF_ID, load.object),
        ] {
            self.write_code_object_record(kinds.low, value as u32);
            self.write_code_object_record(kinds.high, (value >> 32) as u32);
        }
        self.write_code_object_record(register::KIND_COMMIT, 0)
    }

    /// Dispatches the kernel at `address`, which must be a multiple of 256.
    pub fn dispatch(&mut self, address: u64, workgroup: [u32; 3]) -> &mut Self {
        let program = address >> register::PGM_SHIFT;
        self.write_register(register::COMPUTE_PGM_LO, program as u32);
        self.write_register(register::COMPUTE_PGM_HI, (program >> 32) as u32);
        for (address, size) in register::COMPUTE_NUM_THREAD.zip(workgroup) {
            self.write_register(address, size);
        }
        if self.generation == Generation::Gfx9 {
            return self.write_register(register::COMPUTE_DISPATCH_INITIATOR, 1);
        }
        let kind = rdna::INITIATOR_KIND.put(rdna::INITIATOR_DISPATCH);
        self.write_token(Token::Initiator, kind)
    }

    /// Starts a wave of the latest dispatch.
    pub fn wave_start(&mut self, place: Place) -> &mut Self {
        self.write_wave_start(place, 0)
    }

    /// Ends a wave.
    pub fn wave_end(&mut self, place: Place) -> &mut Self {
        let fields = match self.rdna_layout() {
            Some(layout) => layout.end_place.put(place),
            None => gfx9::PLACE.put(place),
        };
        self.write_token(Token::WaveEnd, fields)
    }

    /// Switches a wave out and restores it. The wave is then in the trap handler until it
    /// [resumes](Self::resume).
    pub fn switch_context(&mut self, place: Place) -> &mut Self {
        let announcement = match self.generation {
            Generation::Gfx9 => gfx9::MISC_KIND.put(gfx9::MISC_CONTEXT_SAVE),
            _ => rdna::MISC_CONTEXT_SAVE.put(1),
        };
        self.write_token(Token::Misc, announcement);
        self.write_wave_start(place, rdna::SAVE_COUNTS[0]);
        self.wave_end(place);
        self.restore(place)
    }

    /// Restores a wave's context. The wave is then in the trap handler until it
    /// [resumes](Self::resume).
    pub fn restore(&mut self, place: Place) -> &mut Self {
        self.write_wave_start(place, rdna::RESTORE_COUNTS[0])
    }

    /// Makes a wave arrive at `s_barrier`, on gfx10 and gfx11.
    pub fn barrier(&mut self, place: Place) -> &mut Self {
        self.write_rdna_op(place, Effect::Barrier, Category::Immediate)
    }

    /// Makes a wave return from the trap handler. A [new PC](Self::new_pc) should follow.
    pub fn resume(&mut self, place: Place) -> &mut Self {
        match self.generation {
            Generation::Gfx9 => self.write_gfx9_inst(place, gfx9::CLASS_SET_PC),
            _ => self.write_rdna_op(place, Effect::LeaveTrap, Category::Context),
        }
    }

    /// Says that a wave has an instruction that cannot issue yet.
    pub fn ready(&mut self, place: Place) -> &mut Self {
        match self.generation {
            Generation::Gfx9 => self.write_gfx9_status(place, gfx9::STATUS_STALLED),
            _ => self.write_token(Token::Ready, rdna::SLOT_MASK.put(1 << (place.slot % 32))),
        }
    }

    /// Makes a wave issue the shortest instruction of a category. For an immediate, this is the end
    /// of the wait.
    pub fn issue(&mut self, place: Place, category: Category) -> &mut Self {
        let Some(layout) = self.rdna_layout() else {
            return self.issue_on_gfx9(place, category);
        };
        let slot = place.slot.into();
        match category {
            Category::Immediate => {
                self.write_token(Token::Immediate, layout.immediate_slot.put(slot))
            }
            // The valu token of gfx1250 cannot name every slot, so an inst token is used there.
            Category::Valu if self.generation != Generation::Gfx1250 => {
                self.write_token(Token::Valu, layout.valu_slot.put(slot))
            }
            _ => self.write_rdna_op(place, Effect::Issue, category),
        }
    }

    /// Makes a wave issue a vector instruction of several cycles, such as a WMMA, from gfx10 on.
    /// Nothing is written if no op of the generation takes that long.
    pub fn issue_long_valu(&mut self, place: Place, cycles: u16) -> &mut Self {
        self.write_first_op(place, |op| {
            op.effect == Effect::Issue && op.category == Category::Valu && op.cycles == cycles
        })
    }

    fn issue_on_gfx9(&mut self, place: Place, category: Category) -> &mut Self {
        if category == Category::Immediate {
            return self.write_gfx9_status(place, gfx9::STATUS_IMMEDIATE);
        }
        let mut classes = gfx9::INST_CLASSES.iter();
        let class = classes.position(|class| class.category == category);
        self.write_gfx9_status(place, gfx9::STATUS_ISSUED);
        self.write_gfx9_inst(place, class.unwrap_or(gfx9::CLASS_MESSAGE))
    }

    /// Makes a wave issue a call, a return or an indirect jump. A [new PC](Self::new_pc) should
    /// follow.
    pub fn set_pc(&mut self, place: Place) -> &mut Self {
        if self.generation != Generation::Gfx9 {
            return self.write_rdna_op(place, Effect::SetPc, Category::Salu);
        }
        self.write_gfx9_status(place, gfx9::STATUS_ISSUED);
        self.write_gfx9_inst(place, gfx9::CLASS_SET_PC)
    }

    /// Gives the address to which a wave jumped.
    pub fn new_pc(&mut self, place: Place, address: u64) -> &mut Self {
        let words = address / 4;
        let fields = match self.rdna_layout() {
            Some(layout) => {
                rdna::NEW_PC_SLOT.put(place.slot.into()) | layout.new_pc_words.put(words)
            }
            None => gfx9::TRACED_PLACE.put(place) | gfx9::NEW_PC_WORDS.put(words),
        };
        self.write_token(Token::NewPc, fields)
    }

    /// Says that the vector ALU starts an instruction.
    pub fn execute(&mut self) -> &mut Self {
        self.write_token(Token::AluExec, rdna::ALU_EXEC_VALU.put(1))
    }

    /// Says that the other SIMD uses a memory pipe.
    pub fn other_simd(&mut self, category: Category) -> &mut Self {
        self.write_rdna_op(Place::default(), Effect::OtherSimd, category)
    }

    /// Makes a wave run `s_ttracedata`.
    pub fn shader_data(&mut self, place: Place, value: u32) -> &mut Self {
        let value = value.into();
        let fields = match self.rdna_layout() {
            Some(layout) => {
                layout.shader_data_place.put(place) | layout.shader_data_value.put(value)
            }
            None => gfx9::PLACE.put(place) | gfx9::SHADER_DATA_VALUE.put(value),
        };
        self.write_token(Token::ShaderData, fields)
    }

    /// Writes a reading of the realtime clock.
    pub fn realtime(&mut self, ticks: u64) -> &mut Self {
        if let Some(layout) = self.rdna_layout() {
            let fields = layout.timestamp_is_realtime.put(1) | layout.timestamp_value.put(ticks);
            return self.write_token(Token::Timestamp, fields);
        }
        let low = ticks as u32;
        let high = (ticks >> 32) as u32;
        for word in [register::REALTIME_FOLLOWS, low, high, low] {
            self.write_register(register::USER_DATA_3, word);
        }
        self
    }

    /// Writes a sample of four performance counters of CU 0.
    pub fn perfmon(&mut self, bank: u8, counts: [u16; 4]) -> &mut Self {
        let mut fields = gfx9::PERFMON_BANK.put(bank.into());
        for (field, count) in gfx9::PERFMON_COUNTS.into_iter().zip(counts) {
            fields |= field.put(count.into());
        }
        self.write_token(Token::Perfmon, fields)
    }

    /// Says that tokens were lost.
    pub fn lost(&mut self) -> &mut Self {
        match self.rdna_layout() {
            None => self.write_token(Token::Misc, gfx9::MISC_KIND.put(gfx9::MISC_PACKETS_LOST)),
            Some(layout) if self.generation == Generation::Gfx10 => {
                self.write_token(Token::Misc, layout.misc_packets_lost.put(1))
            }
            Some(layout) => {
                self.write_token(Token::Timestamp, layout.timestamp_packets_lost.put(1))
            }
        }
    }

    /// Returns the stream so far, padded to a whole byte.
    pub fn finish(&self) -> Vec<u8> {
        let pairs = self.nibbles.chunks(2);
        pairs
            .map(|pair| pair[0] | (pair.get(1).unwrap_or(&0) << 4))
            .collect()
    }

    /// Returns the layout of the stream's generation, unless that is gfx9.
    fn rdna_layout(&self) -> Option<&'static Layout> {
        let mut layouts = rdna::LAYOUTS.iter();
        layouts.find(|layout| layout.generation == self.generation)
    }

    fn find_row(&self, token: Token) -> Option<Row> {
        let lists = match self.rdna_layout() {
            Some(layout) => layout.rows,
            None => &[gfx9::ROWS],
        };
        let mut newest_first = lists.iter().rev().copied().flatten();
        newest_first.find(|row| row.token == token).copied()
    }

    fn write_bits(&mut self, bits: u128, count: u8) {
        for shift in (0..count).step_by(4) {
            self.nibbles.push((bits >> shift) as u8 & 0xf);
        }
    }

    /// Writes a token with these fields. If more time has passed than its delta can hold, tokens
    /// that only advance the clock are written first.
    fn write_token(&mut self, token: Token, fields: u128) -> &mut Self {
        let Some(row) = self.find_row(token) else {
            return self;
        };
        let cycles_per_unit = match self.generation {
            Generation::Gfx9 => gfx9::CLOCK_STEP,
            _ => 1,
        };
        let mut delta = (self.now - self.written_time) / cycles_per_unit;
        self.written_time += delta * cycles_per_unit;
        while delta > row.delta.max() {
            delta -= self.write_time_token(delta);
        }
        let bits = u128::from(row.pattern.value) | row.delta.put(delta) | fields;
        self.write_bits(bits, row.bits);
        self
    }

    /// Writes a token that advances the clock by at most `delta`, and returns by how much it does.
    fn write_time_token(&mut self, delta: u64) -> u64 {
        let layout = self.rdna_layout();
        let token = match layout {
            Some(_) => Token::Timestamp,
            None => Token::Misc,
        };
        let Some(row) = self.find_row(token) else {
            return delta;
        };
        let field = layout.map_or(row.delta, |layout| layout.timestamp_value);
        let flag = layout.map_or(0, |layout| layout.timestamp_is_delta.put(1));
        let step = delta.min(field.max());
        let bits = u128::from(row.pattern.value) | flag | field.put(step);
        self.write_bits(bits, row.bits);
        step
    }

    /// Writes to a register of queue 0.
    fn write_register(&mut self, address: u16, value: u32) -> &mut Self {
        let is_compute = address < register::USER_DATA_2;
        let address = address.into();
        let value = value.into();
        if self.generation != Generation::Gfx9 {
            let fields = rdna::REGISTER_IS_COMPUTE.put(is_compute.into())
                | rdna::REGISTER_ADDRESS.put(address)
                | rdna::REGISTER_VALUE.put(value);
            return self.write_token(Token::Register, fields);
        }
        // The decoder adds 1 to this micro engine and keeps the low bit, which gives 0.
        let queue = gfx9::REGISTER_ME.put(1);
        if is_compute {
            let fields = gfx9::COMPUTE_REGISTER_ADDRESS.put(address)
                | gfx9::COMPUTE_REGISTER_VALUE.put(value);
            self.write_token(Token::ComputeRegister, queue | fields)
        } else {
            let fields = gfx9::REGISTER_ADDRESS.put(address) | gfx9::REGISTER_VALUE.put(value);
            self.write_token(Token::Register, queue | fields)
        }
    }

    fn write_code_object_record(&mut self, kind: usize, payload: u32) -> &mut Self {
        let header = register::RECORD_OPCODE.put(register::OPCODE_CODE_OBJECT)
            | register::RECORD_KIND.put(kind as u64);
        self.user_data(header as u32).user_data(payload)
    }

    /// Writes a wave start. gfx9 takes any count above 64 for a save or a restore, so the counts of
    /// later generations serve there too.
    fn write_wave_start(&mut self, place: Place, count: u64) -> &mut Self {
        let fields = match self.rdna_layout() {
            Some(layout) => layout.start_place.put(place) | rdna::START_COUNT.put(count),
            None => gfx9::PLACE.put(place) | gfx9::START_COUNT.put(count),
        };
        self.write_token(Token::WaveStart, fields)
    }

    /// Writes an inst token with the first op that has this effect and category.
    fn write_rdna_op(&mut self, place: Place, effect: Effect, category: Category) -> &mut Self {
        self.write_first_op(place, |op| op.effect == effect && op.category == category)
    }

    fn write_first_op(&mut self, place: Place, is_wanted: impl Fn(&Op) -> bool) -> &mut Self {
        let Some(layout) = self.rdna_layout() else {
            return self;
        };
        let number = op_table(self.generation, 0).iter().position(is_wanted);
        let Some(number) = number else {
            return self;
        };
        let fields = layout.inst_slot.put(place.slot.into()) | layout.inst_op.put(number as u64);
        self.write_token(Token::Inst, fields)
    }

    /// Writes an issue token that has a status for one wave.
    fn write_gfx9_status(&mut self, place: Place, status: u64) -> &mut Self {
        let statuses = status << (gfx9::STATUS_BITS * u32::from(place.slot % 16));
        let fields = gfx9::ISSUE_SIMD.put(place.simd.into()) | gfx9::ISSUE_STATUSES.put(statuses);
        self.write_token(Token::Issue, fields)
    }

    fn write_gfx9_inst(&mut self, place: Place, class: usize) -> &mut Self {
        let fields = gfx9::TRACED_PLACE.put(place) | gfx9::INST_CLASS.put(class as u64);
        self.write_token(Token::Inst, fields)
    }
}
